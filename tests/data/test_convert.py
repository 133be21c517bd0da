import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from clusterable.data.convert import as_data, as_graph, as_points
from clusterable.data.matching import align_columns
from clusterable.data.options import find_columns
from clusterable.errors import InputError

VALUES = np.random.default_rng(0).normal(size=(6, 2))


def test_as_data_uses_all_array_columns():
    array = np.c_[np.arange(20), np.ones(20), np.arange(20) % 2]
    np.testing.assert_array_equal(as_data(array).values, array)
    np.testing.assert_array_equal(as_data(array, truth=2).values, array[:, :2])
    assert as_data([1, 2, 3]).values.shape == (3, 1)


def test_as_data_preserves_tuple_and_mixed_ids():
    ids = [(0, 1), "a", 7, (2, 3), 2.5, frozenset([1])]
    assert list(as_data(nx.path_graph(ids)).items) == ids
    index = pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]])
    assert list(as_data(pd.DataFrame(VALUES, index)).items) == list(index)
    edges = pd.DataFrame({"source": ["a", 7], "target": [7, 2]})
    assert set(as_data(edges).items) == {"a", 7, 2}


def test_truth_accepts_files_sequences_and_dicts(tmp_path):
    (tmp_path / "ordered").write_text("1\n1\n2\n")
    (tmp_path / "by_id").write_text("2 2\n0 1\n1 1\n")
    for truth in (tmp_path / "ordered", str(tmp_path / "by_id"), [1, 1, 2], {2: 2, 0: 1, 1: 1}):
        assert list(as_data(nx.path_graph(3), truth=truth).truth) == [1, 1, 2]
    with pytest.raises(InputError, match="2 labels for 3 items"):
        as_data(nx.path_graph(3), truth=[1, 2])
    with pytest.raises(InputError, match="match only 2 of the 60"):
        as_data(nx.path_graph(60), truth={0: "a", 1: "b", "x": "a"})
    assert as_data(nx.path_graph(4), truth=[0, -1, "NA", 2]).truth.count() == 2
    assert as_data(nx.path_graph(2), truth=[-1, 1]).truth.count() == 2


def test_as_data_converts_polars_frame():
    polars = pytest.importorskip("polars")
    points = as_data(polars.DataFrame({"t": ["a", "b", "a"], "x": [1.5, None, 2], "n": [4, 9, 1]}))
    np.testing.assert_array_equal(points.values, [[0, 1.5, 4], [1, np.nan, 9], [0, 2, 1]])


def test_arrow_and_polars_text_columns_match_pandas():
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    cells = {"code": ["01", "02", "03", "04"] * 2, "answer": ["no", "yes", None, "no"] * 2}
    cells |= {"side": ["l", "r", "m", "l"] * 2}
    arrow_table = arrow.table(cells | {"side": arrow.array(cells["side"]).dictionary_encode()})
    tables = (
        arrow_table,
        arrow_table.to_pandas(types_mapper=pd.ArrowDtype),
        polars.from_arrow(arrow_table),
    )
    for points in map(as_data, (pd.DataFrame(cells), *tables)):
        assert points.types == ("binary", "category") and np.isnan(points.values[2, 0])
        assert list(points.column(1)) == cells["side"]


def test_anndata_layer_selection_in_memory_on_disk_and_backed(tmp_path):
    anndata = pytest.importorskip("anndata")
    counts = sparse.csr_matrix(np.arange(12).reshape(6, 2) % 3)
    cells = anndata.AnnData(counts, layers={"scaled": VALUES}, obsm={"X_umap": VALUES})
    cells.obs["batch"] = pd.Categorical(list("aabbcc"))
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    for source in cells, path, anndata.read_h5ad(path, backed="r"):
        points = as_data(source)
        assert (points.sparse != counts).nnz == 0 and points.types == ("count", "count")
        assert list(points.annotations.batch) == list("aabbcc")
        np.testing.assert_array_equal(as_data(source, layer="scaled").values, VALUES)
        np.testing.assert_array_equal(points.embedding, VALUES)
    assert as_data(cells, layer="X_umap").originals.sparse.nnz == counts.nnz
    with pytest.raises(InputError, match="the data has 'X', 'scaled', 'X_umap'"):
        as_data(cells, layer="counts")


def test_anndata_defaults_to_pca_then_x():
    anndata = pytest.importorskip("anndata")
    cells = pd.DataFrame({"type": list("aabbcc")}, index=list("uvwxyz"))
    adata = anndata.AnnData(sparse.csr_matrix(VALUES), obs=cells)
    points = as_data(adata, truth="type")
    np.testing.assert_array_equal(points.values, VALUES)
    assert points.sparse.nnz == VALUES.size
    assert points.truth["w"] == "b"
    adata.obsm["X_pca"] = VALUES[:, :1]
    assert as_data(adata).values.shape == (6, 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "empty"),
        (pd.DataFrame(), "empty"),
        (nx.Graph(), "empty"),
        (None, "NoneType"),
        ([[1, 2], [3]], "rectangular"),
        (np.array([1j, 2]), "real numbers"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        ([[1, np.inf]], "infinite"),
        (pd.DataFrame({"x": [1, -np.inf]}), "infinite"),
        (pd.DataFrame({"x": list("abc")}), "No column is left"),
        (pd.DataFrame(VALUES, index=list("aabcde")), "repeat: 'a'"),
        (sparse.csr_array((2, 3)), "square"),
        (sparse.coo_array((10**9, 10**9)), "limit"),
        (nx.Graph([(0, 1, {"weight": np.inf})]), "infinite weight"),
        ("no-such-file.csv", "No such file"),
    ],
)
def test_as_data_rejects_invalid_input(data, message):
    with pytest.raises(InputError, match=message):
        as_data(data)


def test_wrong_kind_error_names_caller_and_expected_kind():
    with pytest.raises(InputError, match="kmeans needs points"):
        as_points(nx.path_graph(3), "kmeans")
    with pytest.raises(InputError, match="Every row has a missing value, and kmeans"):
        as_points([[1, np.nan], [np.nan, 2]], "kmeans")
    with pytest.raises(InputError, match="sbm needs a graph"):
        as_graph(VALUES, "sbm")


def test_heavy_dependencies_are_imported_lazily():
    code = "import sys, clusterable.data.distances; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pymc", "networkx", "sklearn", "numba"} & set(loaded)


def test_align_columns_matches_names_and_levels():
    table = pd.DataFrame({"x": VALUES[:, 0], "size": list("sml") * 2, "grade": list("1xy") * 2})
    fitted = as_data(table, columns=list(table))
    new = pd.DataFrame({"grade": [1, 1], "note": "a", "size": ["s", "xl"], "x": [np.nan, 3]})
    np.testing.assert_array_equal(
        align_columns(new, fitted).values, [[np.nan, 2, 0], [3, np.nan, 0]]
    )
    np.testing.assert_array_equal(align_columns(table.iloc[2], fitted).values, fitted.values[2:3])
    np.testing.assert_array_equal(align_columns(VALUES[0], as_data(VALUES)).values, VALUES[:1])
    for rows, message in (new.drop(columns="x"), "'x'"), (new.assign(x="a"), "must hold numbers"):
        with pytest.raises(InputError, match=message):
            align_columns(rows, fitted)
    with pytest.raises(InputError, match="3 columns; expected 2"):
        align_columns(np.ones((4, 3)), as_data(VALUES))


def test_align_columns_keeps_declared_levels():
    fitted = as_data(pd.DataFrame({"region": pd.Categorical(["EU", "NA"] * 3)}))
    assert align_columns(pd.DataFrame({"region": ["NA"]}), fitted).values.tolist() == [[1]]


def test_find_columns_is_linear_in_column_count():
    class CountedName(str):
        conversion_count = 0

        def __str__(self):
            CountedName.conversion_count += 1
            return super().__str__()

    names = pd.Index([CountedName(f"gene {j}") for j in range(500)], dtype=object)
    assert find_columns(list(names), names) == list(names)
    assert 0 < CountedName.conversion_count < 10 * len(names)

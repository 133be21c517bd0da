import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from clusterable.data.convert import as_data
from clusterable.data.matching import align_columns
from clusterable.errors import InputError

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.filterwarnings("ignore:Variable names are not unique")

COUNTS = np.random.default_rng(0).poisson(2, (5, 4))
BARCODES, GENES = list("vwxyz"), ["A", "B", "A", "CD3"]
FEATURE_TYPES = 3 * ["Gene Expression"] + ["Antibody Capture"]


def assert_cells_by_genes(points):
    assert (list(points.items), list(points.columns)) == (BARCODES, GENES[:3])
    np.testing.assert_array_equal(points.sparse.toarray(), COUNTS[:, :3])
    assert "1 feature" in points.notes[0]


def test_cell_ranger_directory_is_transposed(tmp_path):
    scipy.io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(COUNTS.T), "metadata_json: {}")
    with pytest.raises(InputError, match=r"barcodes\.tsv"):
        as_data(tmp_path / "matrix.mtx", kind="points")
    (tmp_path / "barcodes.tsv.gz").write_bytes(gzip.compress("\n".join(BARCODES).encode()))
    features = pd.DataFrame({"name": GENES, "type": FEATURE_TYPES})
    features.to_csv(tmp_path / "features.tsv", sep="\t", header=False)
    assert_cells_by_genes(as_data(tmp_path))
    assert_cells_by_genes(as_data(tmp_path / "matrix.mtx", kind="points"))


def test_cell_ranger_hdf5_is_transposed(tmp_path):
    matrix = sparse.csc_array(COUNTS.T)
    with h5py.File(path := tmp_path / "counts.h5", "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        file["matrix/barcodes"] = np.array(BARCODES, "S")
        file["matrix/features/name"] = np.array(GENES, "S")
        file["matrix/features/feature_type"] = np.array(FEATURE_TYPES, "S")
    assert_cells_by_genes(as_data(path))


def test_h5ad_without_root_attributes_is_read(tmp_path):
    anndata.AnnData(COUNTS).write_h5ad(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        file.attrs.clear()
    np.testing.assert_array_equal(as_data(path).values, COUNTS)


def test_components_are_read_without_valid_x(tmp_path):
    components = {"X_pca": COUNTS / 2}
    cells = anndata.AnnData(sparse.csr_matrix(np.full((5, 2), np.nan)), obsm=components)
    anndata.AnnData(obs=cells.obs, obsm=components).write_h5ad(path := tmp_path / "cells.h5ad")
    for source in cells, anndata.read_h5ad(path, backed="r"):
        np.testing.assert_array_equal(as_data(source).values, COUNTS / 2)


def test_align_columns_matches_repeated_names_in_order():
    cells = anndata.AnnData(COUNTS, var=pd.DataFrame(index=GENES))
    shuffled = cells[:, [3, 0, 1, 2]].copy()
    for new in shuffled, shuffled.to_df():
        np.testing.assert_array_equal(align_columns(new, as_data(cells)).values, COUNTS)

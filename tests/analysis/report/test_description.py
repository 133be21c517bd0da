import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import clusterable as cl
from tests.reports import make_report

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
CODES = np.arange(90) % 3
TABLE = pd.DataFrame(
    {
        "mass": 1e9 + RNG.normal(50.0 * (CODES == 1), 5),
        "depth": np.where(RNG.random(90) < 0.2, np.nan, RNG.normal(-9.0 * (CODES == 2))),
        "soil": np.where(CODES == 0, "clay", RNG.choice(["peat", "sand"], 90)),
        "site": RNG.choice(["north", "south"], 90),
        "age": RNG.normal(size=90),
    }
)


@pytest.fixture(scope="module")
def report():
    return make_report(cl.as_data(TABLE, columns=["mass", "depth", "soil"]), CODES)


def test_profiles_match_pandas(report):
    assert report.profiles.groupby("cluster")["column"].first().tolist() == [
        "soil",
        "mass",
        "depth",
    ]
    for row in report.profiles.itertuples():
        cells = TABLE[row.column] if row.level is None else (TABLE[row.column] == row.level) * 1.0
        inside, outside = cells[row.cluster == CODES], cells[row.cluster != CODES]
        pooled_std = max(
            np.sqrt((inside.var(ddof=0) + outside.var(ddof=0)) / 2), cells.std(ddof=0) / 10
        )
        difference = inside.mean() - outside.mean()
        expected = inside.mean(), difference, difference / pooled_std
        assert (row.mean, row.difference, row.effect) == pytest.approx(expected, rel=1e-6, abs=1e-5)
        assert (row.count, row.count_elsewhere) == (inside.count(), outside.count())
    assert f"from {TABLE.depth[CODES == 2].count()} of 30 rows)" in " ".join(str(report).split())
    assert "Cluster 0: soil = clay (100% against 0%)" in str(report)
    assert "Cluster 2: low depth (-" in str(report)


def test_column_with_few_values_names_no_cluster():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["iron", "copper"])
    table.loc[:99, "iron"] += 1
    table.loc[:99, "copper"] = [-3.0] * 3 + [np.nan] * 97
    report = make_report(cl.as_data(table), np.arange(200) // 100)
    assert "high iron" in str(report) and not re.search("(high|low) copper", str(report))
    copper = report.profiles.query("column == 'copper'")
    assert copper["count"].tolist() == [3, 100] and copper["effect"].isna().all()


def test_composition_matches_crosstab(report):
    np.testing.assert_array_equal(report.composition.loc["site"], pd.crosstab(TABLE.site, CODES))
    np.testing.assert_allclose(
        report.composition.loc["age"].iloc[0], TABLE.age.groupby(CODES).median()
    )


@pytest.mark.parametrize(
    "convert", [cl.as_data, cl.distances, lambda x: cl.as_data(sparse.csr_array(x), kind="points")]
)
def test_typical_item_is_most_central(convert):
    values = np.array([[0.0], [1], [2.5], [10], [14], [11.5]])
    assert make_report(convert(values), np.arange(6) // 3).typical[1].tolist() == [1, 5]


def test_graph_profiles_list_central_and_bridging_nodes():
    graph = nx.disjoint_union(nx.star_graph(4), nx.star_graph(4))
    graph.add_edge(4, 9)
    profiles = make_report(cl.as_data(graph), np.arange(10) // 5).profiles
    assert profiles.groupby(["role", "cluster"])["node"].first().tolist() == [4, 9, 0, 5]
    assert profiles.query("role == 'bridging'")["towards"].tolist() == [1, 0]


def test_loaded_pca_report_profiles_original_genes(tmp_path):
    anndata = pytest.importorskip("anndata")
    counts = sparse.csr_matrix(RNG.poisson(0.2 + 9 * np.eye(3, 40)[CODES]))
    cells = anndata.AnnData(counts, var=pd.DataFrame(index=[f"g{i}" for i in range(40)]))
    cells.obsm["X_pca"] = RNG.normal(size=(90, 2))
    make_report(cl.as_data(cells), CODES).save(tmp_path / "cells.nc")
    profiles = cl.load(tmp_path / "cells.nc").profiles
    assert profiles.groupby("cluster")["column"].first().tolist() == ["g0", "g1", "g2"]

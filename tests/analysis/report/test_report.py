import base64
import csv
import json
import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import clusterable as cl
from tests.reports import UNSAFE_STRINGS, make_blobs, make_report


@pytest.fixture(scope="module")
def report():
    points, codes = make_blobs(UNSAFE_STRINGS, columns=UNSAFE_STRINGS[1:3])
    annotations = pd.DataFrame({UNSAFE_STRINGS[1]: UNSAFE_STRINGS[:2] * 3}, points.items)
    return make_report(points.replace(annotations=annotations), codes, names=UNSAFE_STRINGS[:3:2])


def test_text_sections_are_ordered_and_escaped(report):
    text = str(report)
    parts = "Read 6 items with 2 columns", "has a gap", "The first cluster", "solid", "labels: 1.00"
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert "\x1b" not in str(make_report(*make_blobs(range(6), columns=UNSAFE_STRINGS[4:])))


def test_to_dict_returns_strict_json(report):
    values = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert (values["n"], values["sizes"], values["unlabelled"]) == (6, [3, 2], 1)
    assert values["p_value"] is None and values["clusters"][0]["z"] is None


def test_outputs_show_replicates_alpha_and_held_out_gain(tmp_path):
    report = make_report(*make_blobs(range(30), k=3))
    report.replicates[2] //= 2
    report.p_value = 0.002
    report.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    for text in str(report), page:
        assert "Across 3 replicates: k = 2 in 1, k = 3 in 2." in text
        assert "p = 0.002, with alpha = 0.01" in text and "stability" in text
        assert "0.250 nats per item (standard error 0.030)" in text
    assert f"clusterable {cl.__version__}" in page
    values = report.to_dict()
    assert values["replicate_k"] == [3, 3, 2] and values["clusters"][0]["stability"] == 0.97
    assert (values["alpha"], values["held_out_gain"]) == (0.01, 0.25)


@pytest.mark.parametrize(
    ("status", "group_count", "suffix"),
    [
        ("overlapping", 3, " in 3 separated groups"),
        ("overlapping", 1, ""),
        ("overlapping", 4, ""),
        ("dissolving", 3, ""),
    ],
)
def test_headline_counts_separated_groups(status, group_count, suffix):
    report = make_report(*make_blobs(range(20), k=4))
    report.verdict, report.merged = "ambiguous", report.labels % group_count
    report.clusters.loc[[0, 3], "status"] = status
    assert report.headline == "Ambiguous: 4 clusters" + suffix


def test_to_csv_escapes_formulas(report, tmp_path):
    report.to_csv(tmp_path / "labels.csv")
    with open(tmp_path / "labels.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert rows[:2] == [["id", "cluster", "confidence"], ["'=1+1", "'=1+1", "0.5"]]
    assert [row[0].removeprefix("'") for row in rows[1:]] == UNSAFE_STRINGS
    assert rows[5][0] == "'@x\r=2" and rows[6][1:] == ["", ""]
    make_report(*make_blobs([-3, -2, -1])).to_csv(tmp_path / "labels.csv")
    assert pd.read_csv(tmp_path / "labels.csv")["id"].tolist() == [-3, -2, -1]


@pytest.mark.filterwarnings("error")
def test_to_html_is_self_contained_and_escaped(report, tmp_path):
    report.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and "http" + "://" not in page
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    assert len(images) == page.count("src=") == 7
    words = [list(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in images]
    assert all(UNSAFE_STRINGS[1] in plot for plot in words[:2])
    assert all(UNSAFE_STRINGS[2] in plot for plot in words[:3])
    assert page.index("Meaningful: 2 clusters</h1>") < page.index("Read 6 items")


def test_repr_html_does_not_sample():
    report = make_report(*make_blobs(range(9)))
    report.get_draws = report.get_melting = None
    assert "Meaningful: 2 clusters" in report._repr_html_()


def test_suggest_returns_original_ids():
    report = make_report(*make_blobs([(0, number) for number in range(9)]))
    assert report.suggest(3)[2] == (0, 0)


def test_annotate_matches_graph_nodes_by_id():
    graph = nx.grid_2d_graph(2, 3)
    report = make_report(cl.as_data(graph), np.array([0, 0, 0, 1, 1, 1]))
    reordered = nx.Graph(list(graph.edges)[::-1])
    annotated = report.annotate(reordered)
    assert all(node[0] == cluster for node, cluster in annotated.nodes(data="cluster"))
    assert "cluster 1" in "\n".join(nx.generate_gml(annotated)) and not reordered.nodes[0, 0]
    with pytest.raises(cl.InputError, match="prefix"):
        report.annotate(annotated)


def test_annotate_matches_table_rows_by_id():
    report = make_report(*make_blobs(pd.Index(list("abcd"), name="lake")))
    by_index = report.annotate(pd.DataFrame(index=list("dba")), prefix="my_")["my_cluster"]
    by_column = report.annotate(pd.DataFrame({"lake": list("dba")}))["cluster"]
    assert by_index.tolist() == by_column.tolist() == [pd.NA, 1, 0]
    with pytest.raises(cl.InputError, match="no item 'z'"):
        report.annotate(pd.DataFrame(index=["z"]))


def test_annotate_adds_categories_to_anndata_copy(tmp_path):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(np.arange(12.0).reshape(6, 2))
    report = make_report(cl.as_data(cells), np.arange(6) % 2)
    report.noise.iloc[0] = True
    report.annotate(cells[::-1]).write_h5ad(tmp_path / "cells.h5ad")
    obs = anndata.read_h5ad(tmp_path / "cells.h5ad").obs
    assert obs["cluster"].dtype == "category" and obs["cluster"].tolist() == ["1", "0"] * 3
    assert obs["confidence"].iloc[-1] == 0.5 and obs["noise"].iloc[-1] == "True"
    assert cells.obs.columns.empty

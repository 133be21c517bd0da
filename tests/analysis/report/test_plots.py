from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

import clusterable as cl
from clusterable.analysis.report.prediction import Prediction
from clusterable.data.preprocessing.transform import Transform
from tests.reports import make_blobs, make_report

pytestmark = pytest.mark.filterwarnings("error")


def draw_plot(plot, report):
    ax = Figure().subplots()
    assert plot(report, ax=ax) is ax
    return ax


def test_coherence_plot_is_ordered_by_cluster():
    matrix = (
        draw_plot(cl.plots.coherence, make_report(*make_blobs(range(10), k=3)))
        .images[0]
        .get_array()
    )
    np.testing.assert_array_equal(matrix[3:, 3:], np.kron(np.eye(2), np.ones((3, 3))))


def test_subsample_includes_small_clusters():
    points, codes = make_blobs(range(100_000), k=29, columns=list("abc"))
    codes[5:7] = 29
    report = make_report(points, codes)
    ax = draw_plot(cl.plots.clusters, report)
    assert len(ax.collections[-1].get_offsets()) == 5000 and len(ax.texts) == 30
    assert len(np.unique(ax.collections[-1].get_edgecolors(), axis=0)) == 30
    assert draw_plot(cl.plots.coherence, report).images[0].get_array().shape == (400, 400)


def test_only_uncertain_item_is_lightened():
    report = make_report(*make_blobs(range(10)))
    scatter = draw_plot(cl.plots.clusters, report).collections[-1]
    lightened = (scatter.get_facecolors() != scatter.get_edgecolors()).any(axis=1)
    np.testing.assert_array_equal(scatter.get_offsets()[lightened], report.data.values[:1])


def test_layout_preserves_planar_distances():
    points = np.random.default_rng(0).normal(size=(12, 2))
    ax = draw_plot(cl.plots.clusters, make_report(cl.distances(points), np.arange(12) % 2))
    np.testing.assert_allclose(
        np.sort(pdist(ax.collections[-1].get_offsets())), np.sort(pdist(points))
    )


def test_layout_uses_the_transform_of_the_predictor():
    values = np.random.default_rng(0).lognormal(size=(12, 4))
    report = make_report(cl.as_data(values), np.zeros(12, int))
    transform = Transform(np.array([1, 3]), np.zeros(2), np.array([1.0, 5.0]))
    report.prediction = Prediction(SimpleNamespace(transform=transform), report.clusters.index)
    positions = draw_plot(cl.plots.clusters, report).collections[-1].get_offsets()
    expected = pdist(values[:, [1, 3]] / [1, 5])
    np.testing.assert_allclose(np.sort(pdist(positions)), np.sort(expected))


def test_neighbor_embedding_separates_high_dimensional_clusters():
    codes = np.arange(600) % 12
    values = np.random.default_rng(0).normal(size=(600, 12)) + 8 * np.eye(12)[codes]
    ax = draw_plot(cl.plots.clusters, make_report(cl.as_data(values), codes))
    scatter = ax.collections[-1]
    positions, colors = np.asarray(scatter.get_offsets()), scatter.get_edgecolors()
    neighbors = KDTree(positions).query(positions, [2])[1].ravel()
    assert (colors[neighbors] == colors).all(axis=1).mean() > 0.98


def test_embedding_is_matched_by_id():
    report = make_report(*make_blobs(list("abcde")))
    positions = {item: (code % 2, 7) for code, item in reversed(list(enumerate("abcde")))}
    scatter = cl.plots.clusters(report, Figure().subplots(), positions).collections[-1]
    assert len(np.unique(np.c_[scatter.get_offsets(), scatter.get_edgecolors()], axis=0)) == 2
    with pytest.raises(cl.InputError, match="each of the 5 items"):
        cl.plots.clusters(report, embedding=np.zeros((3, 2)))


def test_tree_cut_separates_merges_by_apart_flag():
    report = make_report(*make_blobs(range(40), k=6))
    ax = draw_plot(cl.plots.tree, report)
    positions = np.array([branch[1, 0] for branch in ax.collections[0].get_segments()])
    assert (positions > ax.lines[0].get_xdata()[0]).tolist() == report.tree["apart"].tolist()


def test_curves_match_report_values():
    report = make_report(*make_blobs(range(10)))
    assert draw_plot(cl.plots.melting, report).lines[0].get_ydata().tolist() == [0, 0.4, 1]
    assert draw_plot(cl.plots.profile, report).lines[0].get_xydata().tolist() == [[0, 1], [0.1, 2]]
    scores, needed = (line.get_ydata() for line in draw_plot(cl.plots.evidence, report).lines)
    assert np.isfinite(scores[0]) and scores[0] > needed[0] > scores[1] == 1


@pytest.mark.parametrize(
    ("data", "k"),
    [
        (np.zeros((1, 3)), 1),
        (np.ones((5, 1)), 1),
        (np.outer(np.arange(12.0), [1, 2, 3]), 2),
        (cl.distances(np.zeros((12, 2))), 2),
        (nx.empty_graph(3), 1),
        (nx.cycle_graph(600), 1),
        (nx.cycle_graph(600), 4),
    ],
)
def test_layout_is_finite_on_degenerate_data(data, k):
    data = cl.as_data(data)
    figure = make_report(data, np.arange(len(data.items)) % k).plot(Figure())
    positions = np.asarray(figure.axes[0].collections[-1].get_offsets())
    assert positions.shape == (len(data.items), 2) and np.isfinite(positions).all()

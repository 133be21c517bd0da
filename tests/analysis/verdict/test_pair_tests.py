"""The tests of a gap between two clusters of a table, and the formulas behind them."""

import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import dijkstra
from sklearn.cluster import KMeans

from clusterable.analysis.verdict.tabular import dip
from clusterable.analysis.verdict.tabular.bottleneck import Boundary, DistanceGraph
from clusterable.analysis.verdict.tabular.curvature import PairShape
from clusterable.analysis.verdict.tabular.neighbor_graph import NeighborGraph
from clusterable.data.preprocessing.neighbors import build_arc_matrix, find_neighbors


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compute_z(points, labels, first=0, second=1):
    graph = NeighborGraph(points, np.arange(len(points)), np.zeros(0, int))
    return graph.test_pair(labels.astype(np.int64), first, second).z


def build_boundary(points, mask):
    return Boundary(DistanceGraph(points, 9), np.flatnonzero(~mask), np.flatnonzero(mask))


def test_z_on_uniform_data_is_at_most_standard_normal(rng):
    samples = rng.random((300, 120, 2)) * [3, 1]
    z = np.array([compute_z(points, points[:, 0] > points[:, 0].mean()) for points in samples])
    assert np.mean(z > 1.28) < 0.13 and np.mean(z > 2.33) < 0.02 and z.max() > 1


def test_dip_counts_only_for_labels_that_follow_it(rng):
    truth = np.arange(400) % 2
    values, shuffled = rng.normal(5.0 * truth), truth ^ (rng.random(400) < 0.35)
    scores = [
        dip.compute_dip_z(values[z == 0], values[z == 1], values[:0]) for z in (truth, shuffled)
    ]
    assert scores[0] > 7 and scores[1] < 0


def test_rows_of_other_clusters_fill_dip(rng):
    first, second = rng.random(200), 2 + rng.random(200)
    assert dip.compute_dip_z(first, second, first[:0]) > 10
    assert dip.compute_dip_z(first, second, 1 + rng.random(200)) < 2.5


def test_waist_between_two_of_many_cells_is_no_dip(rng):
    points = rng.normal(size=(6000, 12))
    labels = KMeans(12, random_state=0).fit_predict(points)
    assert max(compute_z(points, labels, 0, other) for other in range(1, 12)) < 0.5


def test_discriminant_solves_ridge_system(rng):
    first, second = rng.normal(size=(25, 6)), rng.normal(1, 1, (30, 6))
    directions, _ = dip.fit_discriminants(first, second, np.array([2.0, 60.0]))
    scatter, shift = 24 * np.cov(first.T) + 29 * np.cov(second.T), second.mean(0) - first.mean(0)
    for direction, ridge in zip(directions.T, (2, 60), strict=True):
        expected = np.linalg.solve(scatter + ridge * np.eye(6), shift)
        assert direction == pytest.approx(expected / (expected @ shift))


def test_leave_one_out_correction_removes_separation_of_random_labels(rng):
    first, second = rng.normal(size=(2, 30, 40))
    directions, corrections = dip.fit_discriminants(first, second, np.array([40.0]))
    fitted = (np.r_[first, second] @ directions).ravel()
    corrected = fitted + corrections.ravel()
    assert dip.compute_dip_z(fitted[:30], fitted[30:], fitted[:0]) > -1
    assert corrected[30:].mean() - corrected[:30].mean() < 0.2


def test_rate_score_is_binomial_likelihood_ratio():
    best, null = (stats.binom.logpmf(7, 47, fraction) for fraction in (7 / 47, 0.4))
    assert dip.compare_rates(6.5, 2.0, 40.0, 3.0, 0.0) == pytest.approx(np.sqrt(2 * (best - null)))


def test_depths_are_shortest_paths_to_boundary(rng):
    points = rng.random((150, 2))
    boundary = build_boundary(points, points[:, 0] > 0.5)
    arcs = build_arc_matrix(*find_neighbors(points, 9))
    paths = dijkstra(arcs, directed=False, indices=boundary.ends.ravel())
    expected = (paths + np.tile(boundary.lengths / 2, 2)[:, None]).min(axis=0)
    assert np.abs(boundary.depths) == pytest.approx(expected, abs=0.03)
    assert ((boundary.depths > 0) == (points[:, 0] > 0.5)).all()


def test_dumbbell_has_bottleneck_and_bar_has_none(rng):
    bar = rng.random((2000, 2)) * [3, 1]
    dumbbell = bar[(np.abs(bar[:, 0] - 1.5) > 0.3) | (bar[:, 1] < 0.08)]
    scores = [
        build_boundary(x, x[:, 0] > 1.5).compute_bottleneck_z(len(x)) for x in (dumbbell, bar)
    ]
    assert scores[0] > 4 and scores[1] < 1


def test_projected_dip_of_horseshoe_is_no_gap(rng):
    angle = rng.uniform(-2.6, 2.6, 600)
    points = rng.normal(np.c_[np.sin(angle), np.cos(angle)], 0.05)
    first, second = points[angle < 0], points[angle > 0]
    assert dip.compute_dip_z(first[:, 0], second[:, 0], angle[:0]) > 5
    assert PairShape(first, second).is_curved and compute_z(points, angle > 0) < 1

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles

import clusterable as cl
from clusterable.errors import InputError
from clusterable.models.objectives.pair_sums import PairSumEnergy
from clusterable.models.pymc.target import get_target

LINE = np.array([[0.0], [1], [2], [10], [11], [15]])
HALVES = [0, 0, 0, 1, 1, 1]
DISTANCES = cdist(LINE, LINE)
DISTANCE_CASES = {
    "kmedian": ({"k": 2}, 7),
    "kcenter": ({"k": 2}, 4),
    "diameter": ({"k": 2}, 5),
    "min_sum": ({"k": 2}, 14),
    "max_cut": ({}, 14),
    "worst_pair_ratio": ({"k": 2}, 0.625),
    "variance_ratio": ({"k": 2}, 1 / 11.34375),
    "strict_separation": ({"k": 2}, 0.625),
    "exemplars": ({"price": 3}, 13),
}


@pytest.mark.parametrize("name", DISTANCE_CASES)
def test_distance_energies_match_reference_for_all_input_types(name):
    options, value = DISTANCE_CASES[name]
    words = ["a" * int(length) for length in LINE[:, 0]]
    forms = [
        (LINE, None),
        (DISTANCES, None),
        (DISTANCES, "precomputed"),
        (cl.distances(LINE), None),
    ]
    for data, metric in [*forms, (words, "edit"), (LINE, lambda x, y: abs(x - y).sum())]:
        model = getattr(cl.models, name)(data, metric=metric, **options)
        assert cl.energy(model, HALVES) == pytest.approx(value)


def test_similarity_energies_match_reference():
    for data, kernel in [(LINE, "linear"), (DISTANCES, "linear"), (LINE @ LINE.T, "precomputed")]:
        model = cl.models.kernel_kmeans(data, 2, kernel=kernel)
        assert cl.energy(model, HALVES) == pytest.approx(16)
    adjacency = (DISTANCES <= 5).astype(float)
    for data in (adjacency, nx.from_numpy_array(adjacency)):
        model = cl.models.max_sum(data, 2)
        assert [cl.energy(model, z) for z in (HALVES, [0, 0, 1, 1, 1, 1])] == [0, 2]


@pytest.mark.parametrize("n, kernel", [(200, "neighbours"), (300, "neighbours"), (300, "rbf")])
def test_kernel_kmeans_matches_formula_at_any_rank(n, kernel):
    points, truth = make_circles(n, factor=0.4, noise=0.04, random_state=0)
    model = cl.models.kernel_kmeans(points, 2, kernel=kernel)
    energy = get_target(model).energy
    assert isinstance(energy, PairSumEnergy) == ((n, kernel) == (300, "neighbours"))
    products, first, second = cl.kernel_matrix(points, kernel), truth, np.arange(n) % 2

    def compute_squares(labels):
        projection = (labels[:, None] == labels) / np.bincount(labels)[labels]
        return np.diag((np.eye(n) - projection) @ products @ (np.eye(n) - projection))

    assert cl.energy(model, first) == pytest.approx(compute_squares(first).sum())
    error = np.std(compute_squares(first) - compute_squares(second)) * np.sqrt(n)
    assert energy.gap_error(first, second) == pytest.approx(error)
    if kernel == "neighbours":
        assert cl.overlap(cl.optimize(model, random_seed=0).labels, truth) == 1


def test_kmedian_finds_optimal_medoids():
    points = np.random.default_rng(0).random((30, 2))
    distances = cdist(points, points)
    medoid_sets = np.array(list(itertools.combinations(range(30), 3)))
    best = cl.optimize(cl.models.kmedian(points, 3), random_seed=0)
    assert best.energy == pytest.approx(distances[medoid_sets].min(axis=1).sum(axis=1).min())


def test_max_sum_finds_minimum_cut():
    graph = nx.barbell_graph(12, 0)
    assert cl.optimize(cl.models.max_sum(graph, 2), random_seed=0).energy == 1


def test_exemplars_aligns_price_and_labels_by_id():
    table = pd.DataFrame({"x": LINE[:, 0] + 0.5}, index=list("abcdef"))
    price = dict(zip("fedcba", [0.5, 9, 9, 9, 9, 1], strict=True))
    best = cl.optimize(cl.models.exemplars(table, price=price), random_seed=0)
    assert best.energy == pytest.approx(1 + 3 + 0.5 + 9)
    assert list(best.labels.index) == list("abcdef")


@pytest.mark.parametrize(
    "name, data, options, message",
    [
        ("kmedian", np.triu(DISTANCES), {"metric": "precomputed"}, "not symmetric.*modularity"),
        ("min_sum", -DISTANCES, {}, "negative.*correlation"),
        ("kernel_kmeans", DISTANCES, {"kernel": "precomputed"}, "PSD.*kmedian"),
        ("max_sum", np.triu(DISTANCES), {"kernel": "precomputed"}, "not symmetric"),
        ("kcenter", nx.path_graph(4), {}, "got a graph. Use `modularity`"),
        ("diameter", np.arange(20_000.0)[:, None], {}, "diameter needs an n x n.*10,000"),
        ("kernel_kmeans", np.arange(20_000.0)[:, None], {}, "n x n.*10,000"),
        ("max_sum", np.arange(20_000.0)[:, None], {}, "n x n.*10,000"),
        ("variance_ratio", np.ones((4, 1)), {}, "total scatter of 0"),
        ("worst_pair_ratio", LINE, {"k": 1}, "at least 2"),
        ("kmedian", LINE, {"k": None}, "whole number"),
        ("kmedian", LINE, {"metrik": "edit"}, "no option 'metrik'"),
    ],
)
def test_invalid_input_raises(name, data, options, message):
    with pytest.raises(InputError, match=message):
        getattr(cl.models, name)(data, **({"k": 2} | options))


@pytest.mark.parametrize("price", [0, -1, np.nan, "high", [1, 2]])
def test_invalid_price_raises(price):
    with pytest.raises(InputError):
        cl.models.exemplars(LINE, price=price)

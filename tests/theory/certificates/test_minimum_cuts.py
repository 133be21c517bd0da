import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import clusterable as cl
from clusterable.models.partitions import enumerate_partitions


def compute_min_k_cut(weights, k):
    rows = enumerate_partitions(len(weights), k)
    return ((rows[:, :, None] != rows[:, None]) * weights).sum(axis=(1, 2)).min() / 2


@pytest.mark.parametrize("k", [1, 2, 3, 4, 8])
def test_iterated_min_cut_meets_approximation_factor(k):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        weights = np.triu(rng.exponential(size=(8, 8)) * (rng.random((8, 8)) < 0.3 + seed / 30), 1)
        weights += weights.T
        result = cl.certificates.iterated_min_cut(sparse.csr_array(weights), k)
        min_weight, labels = compute_min_k_cut(weights, k), result.labels.to_numpy()
        assert len(set(labels)) == k
        assert result.energy == pytest.approx(weights[labels[:, None] != labels].sum() / 2)
        assert result.lower_bound - 1e-12 <= min_weight <= result.energy + 1e-12
        assert result.energy <= max(2 - 2 / k, 1) * min_weight + 1e-12
        assert result.optimal or k not in (1, 2, 8)


def test_iterated_min_cut_matches_networkx():
    graph = nx.random_regular_graph(8, 60, seed=0)
    for edge, weight in zip(graph.edges, np.random.default_rng(0).random(240), strict=True):
        graph.edges[edge]["weight"] = weight
    result = cl.certificates.iterated_min_cut(graph, 2)
    assert result.energy == pytest.approx(nx.stoer_wagner(graph)[0])


def test_factor_does_not_hold_for_internal_weight():
    graph = nx.barbell_graph(5, 0)
    graph.edges[4, 5]["weight"] = 3.5
    result, total = cl.certificates.iterated_min_cut(graph, 9), graph.size("weight")
    assert (total - result.energy, total - compute_min_k_cut(nx.to_numpy_array(graph), 9)) == (
        1,
        3.5,
    )
    assert not result.optimal


def test_iterated_min_cut_rejects_negative_weights():
    with pytest.raises(cl.InputError, match="non-negative"):
        cl.certificates.iterated_min_cut(nx.Graph([(0, 1, {"weight": -1}), (1, 2)]), 2)

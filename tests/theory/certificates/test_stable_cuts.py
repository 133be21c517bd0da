import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import clusterable as cl


def compute_min_uncut(weights):
    sides = (np.arange(2 ** (len(weights) - 1))[:, None] >> np.arange(len(weights))) & 1 == 1
    return weights.sum() / 2 - ((sides @ weights) * ~sides).sum(axis=1).max()


def compute_uncut_weight(weights, labels):
    return weights[labels.to_numpy()[:, None] == labels.to_numpy()].sum() / 2


@pytest.mark.parametrize("seed", range(3))
def test_contraction_finds_max_cut_of_dense_stable_graph(seed):
    rng = np.random.default_rng(seed)
    graph = nx.complete_bipartite_graph(9, 9)
    for side in (0, 9):
        graph.add_edges_from(side + rng.permutation(9)[:6].reshape(3, 2))
    weights = nx.to_numpy_array(graph, rng.permutation(18).tolist())
    result = cl.certificates.contraction_cut(sparse.csr_array(weights), groups=4)
    across = (weights * (result.labels.to_numpy()[:, None] != result.labels.to_numpy())).sum(axis=1)
    assert (across >= 4 * 18 / 9 * (weights.sum(axis=1) - across)).all()  # the premise
    assert result.energy == compute_min_uncut(weights)


def test_contraction_does_not_certify_unstable_graph():
    graph = nx.gnp_random_graph(14, 0.5, seed=0)
    result = cl.certificates.contraction_cut(graph, groups=3, random_seed=0)
    assert result.lower_bound <= compute_min_uncut(nx.to_numpy_array(graph)) < result.energy
    assert not result.optimal
    with pytest.raises(cl.InputError, match="same positive weight"):
        cl.certificates.contraction_cut(nx.karate_club_graph())


def test_eigenvector_ratio_passes_only_maximum_cuts():
    outcomes = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        sides = np.arange(9) % 2
        weights = np.triu((1 + rng.random((9, 9))) * (1 + seed * (sides[:, None] != sides) / 4), 1)
        weights += weights.T
        result = cl.certificates.eigenvector_ratio(sparse.csr_array(weights))
        is_maximum = compute_uncut_weight(weights, result.labels) == pytest.approx(
            compute_min_uncut(weights)
        )
        assert result.passes or not (is_maximum and result.stability.upper > result.ratio)
        outcomes.add((result.passes, is_maximum))
    assert {(True, True), (False, False)} <= outcomes and (True, False) not in outcomes


def test_cut_diagonal_gives_unit_eigenvector_ratio():
    graph = nx.path_graph(6)
    diagonal = cl.certificates.cut_diagonal(graph, [0, 1] * 3)
    assert cl.certificates.eigenvector_ratio(graph, diagonal).ratio == pytest.approx(1)

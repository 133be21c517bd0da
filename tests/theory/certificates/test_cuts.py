import itertools

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from clusterable import InputError
from clusterable.theory import certificates
from clusterable.theory.certificates import stability
from clusterable.theory.certificates.definite import bound_min_eigenvalue, is_definite


def make_symmetric(matrix):
    return np.triu(matrix, 1) + np.triu(matrix, 1).T


def make_two_group_graph(half, across, inside):
    side = np.arange(2 * half) // half
    return sparse.csr_array(make_symmetric(np.where(side[:, None] == side, inside, across))), side


def draw_weights(seed, n=9):
    """Return connected weights (integer, uniform or log-uniform), with a planted cut or none."""
    rng = np.random.default_rng(seed)
    side = rng.integers(2, size=n)
    base = [rng.integers(1, 4, (n, n)), rng.random((n, n)), 10 ** rng.uniform(-4, 4, (n, n))]
    present = (rng.random((n, n)) < 0.6) | np.eye(n, k=1, dtype=bool)
    boost = np.where(side[:, None] == side, 1, rng.integers(1, 6))
    return make_symmetric(base[seed % 3] * present * boost).astype(float)


def enumerate_cuts(weights):
    cuts = np.array([(0, *rest) for rest in itertools.product((0, 1), repeat=len(weights) - 1)])
    return cuts, ((cuts[:, :, None] == cuts[:, None]) * weights).sum(axis=(1, 2)) / 2


def test_cut_stability_matches_closed_form():
    graph, side = make_two_group_graph(6, 10.0, 1.0)
    result = certificates.cut_stability(graph)
    assert result.kind == "exact"
    assert result.labels.tolist() == side.tolist()
    assert result.stability.lower == pytest.approx(10)
    assert result.local_stability == pytest.approx(12)
    assert result.edge_distinctness.lower == pytest.approx(9 / 11)
    assert result.spectral_margin == pytest.approx(2 * 65 * 11 / 13 - 55 - 1)
    assert (certificates.cut_diagonal(graph, side) == 55).all()
    assert certificates.certify_cut(graph, side).unique


def test_greedy_cut_reports_failure_above_half_n_stability():
    graph = nx.Graph()
    graph.add_edge(0, 1, weight=11)
    graph.add_weighted_edges_from((i, j, [10, 1000][i]) for i in (0, 1) for j in (2, 3, 4))
    result = certificates.cut_stability(graph)
    assert result.stability.lower == pytest.approx(30 / 11)
    assert result.labels.tolist() == [0, 0, 1, 1, 1]
    greedy = certificates.greedy_cut(graph, random_seed=0)
    assert greedy.labels[0] != greedy.labels[1]
    assert not greedy.optimal
    assert greedy.lower_bound <= 11 < greedy.energy


@pytest.mark.parametrize("signed", [False, True])
def test_certificates_agree_with_brute_force(signed):
    proved = 0
    for seed in range(45):
        weights = draw_weights(seed)
        if signed:
            weights *= make_symmetric(np.random.default_rng(seed).choice([-1, 1, 1], weights.shape))
        cuts, energies = enumerate_cuts(weights)
        best, second = np.argsort(energies)[:2]
        for index in (best, second):
            result = certificates.certify_cut(sparse.csr_array(weights), cuts[index], random_seed=0)
            assert result.energy == pytest.approx(energies[index])
            assert result.lower_bound <= energies[best] + 1e-14 * abs(weights).sum()
            assert not result.optimal or energies[index] == energies[best]
            assert not result.unique or energies[index] < energies[second]
            proved += result.optimal
    assert proved >= 10


def test_stability_matches_definition_and_bounds(monkeypatch):
    for seed in range(45):
        weights = draw_weights(seed)
        graph = sparse.csr_array(weights)
        cuts, energies = enumerate_cuts(weights)
        for labels in cuts[np.argsort(energies)[[0, 3]]]:
            exact = certificates.cut_stability(graph, labels)
            with monkeypatch.context() as patch:
                patch.setattr(stability, "MAX_EXACT_NODES", 0)
                bounded = certificates.cut_stability(graph, labels)
            for name in ("stability", "vertex_distinctness"):
                truth, bounds = getattr(exact, name).lower, getattr(bounded, name)
                assert bounds.lower <= truth
                assert truth <= bounds.upper or truth == pytest.approx(bounds.upper)
        result = certificates.cut_stability(graph)
        labels, factor = result.labels.to_numpy(), result.stability.lower
        assert not result.spectral_margin > 1e-9 or certificates.certify_cut(graph, labels).optimal
        if 1.01 < factor < np.inf:
            for fraction, stays_optimal in ((0.995, True), (1.005, False)):
                worst = weights * np.where(labels[:, None] == labels, fraction * factor, 1)
                assert (cuts[enumerate_cuts(worst)[1].argmin()] == labels).all() == stays_optimal


@pytest.mark.parametrize("algorithm", ["greedy_cut", "spectral_cut"])
def test_algorithms_certify_stable_cut_but_not_noise(algorithm):
    solve, rng = getattr(certificates, algorithm), np.random.default_rng(1)
    for _ in range(5):
        side = np.append(0, rng.integers(2, size=59))
        weights = rng.uniform(1, 2, (60, 60)) * np.where(side[:, None] == side, 1, 300)
        graph = sparse.csr_array(make_symmetric(weights))
        assert certificates.cut_stability(graph, random_seed=0).stability.lower > 60
        result = solve(graph, random_seed=0)
        assert result.unique
        assert result.labels.tolist() == side.tolist()
    noise = solve(nx.gnp_random_graph(60, 0.3, seed=0), random_seed=0)
    assert noise.kind == "bound"
    assert noise.gap > 0


def test_tied_cut_is_optimal_but_not_unique():
    result = certificates.certify_cut(nx.cycle_graph(5), [0, 1, 0, 1, 0], random_seed=0)
    assert (result.energy, result.optimal, result.unique) == (1, True, False)


def test_bipartite_graph_has_infinite_stability_and_keeps_ids():
    result = certificates.cut_stability(nx.grid_2d_graph(5, 6), random_seed=0)
    assert (result.stability.lower, result.kind) == (np.inf, "exact")
    assert result.labels.to_dict() == {(i, j): (i + j) % 2 for i in range(5) for j in range(6)}


def test_is_definite_rejects_singular_matrices():
    rng = np.random.default_rng(0)
    for _ in range(100):
        factor = rng.integers(-9, 10, (8, 7)).astype(float)
        matrix = factor @ factor.T
        assert not is_definite(matrix, abs(matrix).sum())
        assert -1e-8 < bound_min_eigenvalue(matrix, abs(matrix).sum()) <= 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: certificates.spectral_cut(nx.path_graph(3001)), "3,000 nodes"),
        (lambda: certificates.certify_cut(nx.path_graph(3), [0, 1, 2]), "two sides"),
        (lambda: certificates.cut_stability(nx.Graph([(0, 1), (2, 3)])), "2 components"),
        (lambda: certificates.greedy_cut(make_two_group_graph(2, 1.0, -1.0)[0]), "negative"),
    ],
)
def test_cut_functions_reject_invalid_input(call, message):
    with pytest.raises(InputError, match=message):
        call()

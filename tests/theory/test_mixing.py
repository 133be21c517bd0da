from itertools import product

import networkx as nx
import numpy as np
import pytest

import clusterable as cl

physics = cl.physics


def build_glauber_matrix(states):
    """Build the transition matrix by definition, for a model that enumerates every labeling."""
    differs = states.labels[:, None] != states.labels
    moves = [
        (differs.sum(axis=2) == differs[:, :, item]) * states.probabilities
        for item in range(states.labels.shape[1])
    ]
    return np.mean([move / move.sum(axis=1, keepdims=True) for move in moves], axis=0)


@pytest.mark.parametrize("beta", [0, 0.3, 1])
def test_bounds_contain_true_mixing_time(beta):
    for model in (
        cl.models.ising(nx.house_graph(), beta=beta),
        cl.models.colouring(nx.path_graph(4), 3, beta=3 * beta),
    ):
        states, result = cl.exact(model), physics.mixing_time(model)
        matrix = power = build_glauber_matrix(states)
        assert result.second_eigenvalue == pytest.approx(
            np.sort(np.linalg.eigvals(matrix).real)[-2]
        )
        steps = 1
        while np.abs(power - states.probabilities).sum(axis=1).max() / 2 > 0.25:
            power, steps = power @ matrix, steps + 1
        assert result.lower <= steps <= result.upper


def test_reducible_chain_has_infinite_mixing_time():
    assert physics.mixing_time(cl.models.bisection(nx.path_graph(4))).upper == np.inf


def test_mixing_time_supports_partition_space():
    # There are three bipartitions of three items, and one of the three updates links each pair.
    result = physics.mixing_time(cl.models.kmeans([[0.0], [1], [2]], 2, beta=0))
    assert result.second_eigenvalue == pytest.approx(0.5)


def test_influence_matches_enumerated_boundary_conditions():
    graph = nx.house_graph()
    model = cl.models.ising(graph, beta=0.4)
    states, expected = cl.exact(model), {}
    for fixed in map(np.array, product([0, 1, -1], repeat=5)):
        for u, v in product(np.flatnonzero(fixed == 0), np.flatnonzero(fixed == -1)):
            probabilities = []
            for fixed[u] in 1, 0:
                weights = states.probabilities * ((states.labels == fixed) | (fixed < 0)).all(
                    axis=1
                )
                probabilities.append(weights @ states.labels[:, v] / weights.sum())
            hops = nx.shortest_path_length(graph, u, v)
            expected[hops] = max(expected.get(hops, 0), abs(probabilities[0] - probabilities[1]))
    assert physics.spatial_mixing(model).influence.to_dict() == pytest.approx(expected)


def test_influence_decays_only_at_high_temperature():
    warm, cold = (cl.models.ising(nx.path_graph(7), beta=beta) for beta in (0.5, 10))
    assert physics.spatial_mixing(warm).rate == pytest.approx(-np.log(np.tanh(0.5)))
    assert physics.spatial_mixing(cold).rate < 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_channel_reconstruction_matches_enumeration(seed):
    channel = np.random.default_rng(seed).dirichlet([0.5] * 3, 3)
    channel[0] = 0, 0.3, 0.7
    likelihoods, expected = np.eye(3), [1.0]
    for _ in range(3):
        likelihoods = np.array([np.outer(row, row).ravel() for row in channel @ likelihoods])
        expected.append(np.abs(likelihoods[:, None] - likelihoods).sum(axis=2).max() / 2)
    result = physics.channel_reconstruction(2, channel, 3, random_seed=0)
    np.testing.assert_allclose(result.total_variation, expected, atol=0.02)


@pytest.mark.parametrize(("error", "reconstructible"), [(0.1, True), (0.25, False)])
def test_symmetric_channel_matches_tree_reconstruction(error, reconstructible):
    channel = [[1 - error, error], [error, 1 - error]]
    result = physics.channel_reconstruction(2, channel, 30, random_seed=0)
    expected = physics.tree_reconstruction(2, error, 30, size=20_000, random_seed=0)
    np.testing.assert_allclose(result.total_variation, expected.total_variation, atol=0.03)
    assert (result.kesten_stigum > 1) == (result.total_variation[-1] > 0.1) == reconstructible


def test_root_can_be_reconstructed_below_kesten_stigum_bound():
    result = physics.channel_reconstruction(60, (1 - np.eye(12)) / 11, 8, size=300, random_seed=0)
    assert result.kesten_stigum < 0.5 and result.total_variation[-1] > 0.9


@pytest.mark.parametrize("activity", [0.4, 1, 30])
def test_hard_core_log_z_matches_enumeration(activity):
    sets = np.array(list(product([0, 1], repeat=10)))
    for seed in range(4):
        graph = nx.random_regular_graph(3, 10, seed=seed)
        independent = ((sets @ nx.to_numpy_array(graph)) * sets).sum(axis=1) == 0
        log_z = np.log((float(activity) ** sets[independent].sum(axis=1)).sum())
        assert physics.hard_core_log_z(graph, activity).tolist() == pytest.approx([log_z] * 2)
        lower, upper = physics.hard_core_log_z(graph, activity, depth=4)
        assert lower <= log_z <= upper
    large = nx.random_regular_graph(3, 200, seed=0)
    lower, upper = physics.hard_core_log_z(large, activity, depth=12)
    assert (upper - lower < 0.5) == (activity < 4)  # the threshold for degree 3


@pytest.mark.parametrize("seed", range(3))
def test_spectral_colouring_recovers_regular_graph(seed):
    graph = physics.planted_colouring(90, 10, random_seed=seed)
    result, values = physics.regularity(graph), np.linalg.eigvalsh(graph.adjacency.toarray())
    assert result.links == 10 and result.epsilon == pytest.approx(np.abs(values[2:-1]).max() / 10)
    coloring = physics.spectral_colouring(graph)
    assert result.epsilon < 1 and coloring.proper
    assert cl.overlap(coloring.labels, graph.truth) == 1


def test_sparse_or_irregular_graph_fails_regularity():
    graph = physics.planted_colouring(90, 2, random_seed=0)
    assert physics.regularity(graph, graph.truth).epsilon > 1
    assert not physics.spectral_colouring(graph).proper
    assert physics.regularity(nx.petersen_graph()).links is None

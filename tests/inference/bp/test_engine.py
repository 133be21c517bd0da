import itertools

import networkx as nx
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from clusterable.errors import InputError
from clusterable.inference.bp.engine import Propagation, SweepOrder, check_size


def run_to_convergence(graph, log_factor, log_prior):
    n, k = log_prior.shape
    layout = SweepOrder(nx.to_scipy_sparse_array(graph, dtype=float), np.random.default_rng(0))
    propagation = Propagation(layout, np.ones(n), np.full((n, k), 1 / k))
    propagation.set_potentials(log_factor[None], np.zeros((k, k)), log_prior[layout.order])
    for _ in range(n if n < 20 else 4):
        propagation.run_sweep(count=True)
    return propagation, propagation.marginals[layout.positions]


@pytest.mark.parametrize(("n", "k"), [(10, 2), (7, 3), (4, 11)])
def test_propagation_matches_enumeration_on_tree(n, k):
    rng = np.random.default_rng(k)
    tree = nx.random_labeled_tree(n, seed=k)
    log_factor, log_prior = rng.normal(size=(k, k)), 2 * rng.normal(size=(n, k))
    log_factor += log_factor.T
    log_prior[0, 1:] = -np.inf
    propagation, marginals = run_to_convergence(tree, log_factor, log_prior)

    labelings = np.array(list(itertools.product(range(k), repeat=n)))
    log_weights = log_prior[np.arange(n), labelings].sum(axis=1)
    log_weights += sum(log_factor[labelings[:, i], labelings[:, j]] for i, j in tree.edges)
    weighted = softmax(log_weights)[:, None, None] * np.eye(k)[labelings]
    edges = sum(weighted[:, i].T @ np.eye(k)[labelings[:, j]] for i, j in tree.edges)
    np.testing.assert_allclose(marginals, weighted.sum(axis=0), atol=1e-12)
    np.testing.assert_allclose(propagation.get_counts()[0], edges + edges.T, atol=1e-12)
    assert propagation.compute_log_z() == pytest.approx(logsumexp(log_weights), abs=1e-10)


def test_hub_with_conflicting_leaves_does_not_underflow():
    """Half of the leaves alone give a likelihood ratio of e^50000."""
    leaf_count, strength = 5001, 20.0
    log_prior = np.zeros((leaf_count + 1, 2))
    log_prior[1:2501, 0] = log_prior[2501:, 1] = -np.inf
    propagation, marginals = run_to_convergence(
        nx.star_graph(leaf_count), strength * np.eye(2), log_prior
    )
    np.testing.assert_allclose(marginals[0], softmax([strength, 0]), rtol=1e-8)
    assert propagation.compute_log_z() == pytest.approx(
        logsumexp([2501 * strength, 2500 * strength])
    )


def test_check_size_rejects_too_many_groups():
    with pytest.raises(InputError, match="at most 64"):
        check_size(nx.to_scipy_sparse_array(nx.path_graph(100)), 65)


@pytest.mark.parametrize("log_same", [2.0, -2.0, -60.0])
def test_potts_factor_matches_full_matrix(log_same):
    k, rng = 3, np.random.default_rng(0)
    layout = SweepOrder(nx.to_scipy_sparse_array(nx.wheel_graph(7)), rng)
    log_prior, results = 30 * rng.normal(size=(7, k)), []
    for factor in log_same * np.eye(k), np.array([log_same, 0]):
        propagation = Propagation(layout, np.ones(7), np.full((7, k), 1 / k))
        propagation.set_potentials(factor[None], np.zeros((k, k)), log_prior)
        for _ in range(5):
            propagation.run_sweep()
        results.append([propagation.compute_log_z(), *np.log(propagation.marginals).ravel()])
    np.testing.assert_allclose(*results, atol=1e-8)

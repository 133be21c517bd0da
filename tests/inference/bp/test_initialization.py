import numpy as np
import pytest
from scipy.special import xlogy

from clusterable.inference.bp import initialization
from clusterable.models import simulate
from clusterable.models.partitions import compute_partition_distance

GRAPH = simulate.sbm(400, [[30, 2, 2], [2, 1, 30], [2, 30, 1]], [1, 1, 1], random_seed=0)
TRUTH = GRAPH.truth.to_numpy()


def test_group_count_equals_negative_bethe_hessian_eigenvalue_count():
    adjacency = GRAPH.adjacency.toarray()
    degrees = adjacency.sum(axis=1)
    radius = np.sqrt(degrees @ degrees / degrees.sum() - 1)
    hessians = [np.diag(r * r - 1 + degrees) - r * adjacency for r in (radius, -radius)]
    spectrum = initialization.Spectrum(GRAPH.adjacency, 2, 10, np.random.default_rng(0))
    assert spectrum.group_count == (np.linalg.eigvalsh(hessians) < 0).sum() == 3


def test_merge_groups_maximizes_likelihood():
    rng = np.random.default_rng(1)
    node_weights = rng.uniform(0.5, 1.5, 400)

    def compute_log_likelihood(labels):
        members = np.eye(6)[labels]
        edges, group_weights = members.T @ GRAPH.adjacency @ members, node_weights @ members
        links = xlogy(edges, edges).sum() / 2 - xlogy(edges.sum(axis=1), group_weights).sum()
        return links + xlogy(members.sum(axis=0), members.sum(axis=0)).sum()

    for _ in range(5):
        labels = rng.integers(6, size=400)
        options = [np.where(labels == b, a, labels) for b in range(6) for a in range(b)]
        result = initialization.merge_groups(GRAPH.adjacency, node_weights, labels, 5)
        assert compute_partition_distance(result, max(options, key=compute_log_likelihood)) == 0


def test_split_groups_recovers_merged_groups():
    rng = np.random.default_rng(2)
    spectrum = initialization.Spectrum(GRAPH.adjacency, 4, 10, rng)
    result = initialization.split_groups(
        GRAPH.adjacency, np.ones(400), np.minimum(TRUTH, 1), 3, spectrum, rng
    )
    assert compute_partition_distance(result, TRUTH) == pytest.approx(0, abs=0.02)

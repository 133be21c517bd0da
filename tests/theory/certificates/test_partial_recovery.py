import numpy as np
from scipy import sparse

import clusterable as cl
from clusterable.models.partitions import enumerate_partitions


def make_noisy_adjacency(truth, p, seed):
    flipped = np.random.default_rng(seed).random((len(truth), len(truth))) < p
    edges = np.triu((truth[:, None] == truth) ^ flipped, 1)
    return edges | edges.T


def test_proved_cluster_is_in_every_optimum():
    rows = enumerate_partitions(9)
    comembership, seen = rows[:, :, None] == rows[:, None], set()
    for seed in range(40):
        adjacency = make_noisy_adjacency(np.array([0, 0, 0, 0, 0, 0, 1, 1, 2]), seed / 150, seed)
        costs = (comembership != adjacency).sum(axis=(1, 2))
        result = cl.certificates.large_clusters(sparse.csr_array(1.0 * adjacency), 3)
        for cluster, proved in result.clusters["proved"].items():
            members = (result.labels == cluster).to_numpy()
            seen.add(
                (proved, (comembership[costs == costs.min(), members.argmax()] == members).all())
            )
    assert (True, False) not in seen and {(True, True), (False, False)} <= seen


def test_large_clusters_are_recovered_among_small_clusters():
    truth = np.concatenate([np.repeat(np.arange(3), [60, 30, 15]), 3 + np.arange(500) // 2])
    for p, kind in (0.0005, "bound"), (0.03, "estimate"):
        result = cl.certificates.large_clusters(
            sparse.csr_array(1.0 * make_noisy_adjacency(truth, p, 0)), 10
        )
        assert result.labels.tolist() == np.where(truth < 3, truth, -1).tolist()
        assert result.kind == kind


def test_noise_has_no_large_clusters():
    result = cl.certificates.large_clusters(
        sparse.csr_array(1.0 * make_noisy_adjacency(np.arange(300), 0.1, 0)), 15
    )
    assert result.clusters.empty and (result.labels == -1).all()

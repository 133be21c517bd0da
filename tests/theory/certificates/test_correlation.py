import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from clusterable import InputError
from clusterable.models.partitions import compute_partition_distance, enumerate_partitions
from clusterable.theory import certificates


def make_planted_graph(n, k, p, seed):
    truth = np.arange(n) % k
    flips = np.random.default_rng(seed).random((n, n)) < p
    edges = np.triu((truth[:, None] == truth) ^ flips, 1)
    return sparse.csr_array((edges | edges.T).astype(float)), truth


def test_star_graph_relaxation_and_rounding():
    star = nx.star_graph(3)
    relaxed = certificates.correlation_sdp(star)
    assert 1.499 < relaxed.lower_bound <= 1.5
    expected = np.eye(4) + nx.to_numpy_array(star) / 2
    np.testing.assert_allclose(relaxed.matrix, expected, atol=1e-3)
    result = certificates.mathieu_schudy(star, random_seed=0)
    assert (result.energy, result.optimal, result.unique) == (2, True, False)


def test_noiseless_relaxation_equals_input():
    graph, truth = make_planted_graph(12, 3, 0, 0)
    matrix = certificates.correlation_sdp(graph).matrix
    np.testing.assert_allclose(matrix, truth[:, None] == truth, atol=1e-3)
    assert certificates.certify_correlation(graph, truth).energy == 0


def test_certificates_agree_with_brute_force():
    partitions = enumerate_partitions(7)
    comembership = partitions[:, :, None] == partitions[:, None]
    proved = np.zeros(3)
    for seed in range(24):
        rng = np.random.default_rng(seed)
        kinds = [rng.integers(-2, 3, (7, 7)), rng.normal(size=(7, 7)), rng.standard_cauchy((7, 7))]
        upper = np.triu(kinds[seed % 3], 1) * 2.0 ** rng.integers(-30, 30)
        energies = (abs(upper) * (comembership != (upper > 0))).sum(axis=(1, 2))
        best, second = np.argsort(energies)[:2]
        for index in (best, second):
            graph = sparse.csr_array(upper + upper.T)
            result = certificates.certify_correlation(graph, partitions[index])
            assert result.energy == pytest.approx(energies[index])
            assert result.lower_bound <= energies[best] * (1 + 1e-14)
            assert not result.optimal or energies[index] == energies[best]
            assert not result.unique or energies[index] < energies[second]
            proved[seed % 3] += result.optimal
    assert (proved >= 5).all()


def test_mathieu_schudy_recovers_clusters_at_20_percent_noise():
    graph, truth = make_planted_graph(100, 3, 0.2, 0)
    result = certificates.mathieu_schudy(graph, random_seed=0)
    assert compute_partition_distance(result.labels.to_numpy(), truth) == 0
    assert result.unique


def test_mathieu_schudy_does_not_certify_noise():
    result = certificates.mathieu_schudy(make_planted_graph(30, 2, 0.5, 0)[0], random_seed=0)
    assert not result.optimal
    assert result.gap > 0


def test_mathieu_schudy_matches_triangle_free_edges():
    result = certificates.mathieu_schudy(nx.petersen_graph(), random_seed=0)
    assert result.energy == 10
    assert (result.labels.value_counts() == 2).all()


def test_noise_limits():
    limits = certificates.noise_limits(100)
    assert limits.exact_recovery == pytest.approx(0.5 - 0.08326, abs=1e-5)
    assert limits.exact_recovery_all_entries == pytest.approx(0.5 - 0.05887, abs=1e-5)
    assert limits.detection == pytest.approx(0.45)


def test_rejects_large_graph_before_allocating_matrix():
    with pytest.raises(InputError, match="at most 300"):
        certificates.mathieu_schudy(nx.path_graph(100_000))

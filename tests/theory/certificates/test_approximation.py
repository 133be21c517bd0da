import numpy as np
import pytest

import clusterable as cl
from clusterable import InputError
from clusterable.models.partitions import compute_partition_distance
from clusterable.theory import certificates

STABILITY = {"factor": 2, "error": 0.02}


def make_planted_points(sizes, seed):
    """Return compact clusters with two outliers, their labels and the k-median cost per item."""
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    offsets = rng.normal(size=(len(truth), len(sizes)))
    offsets[:2] *= 40
    cost = np.linalg.norm(offsets, axis=1).mean()
    return offsets + 400 * np.eye(len(sizes))[truth], truth, cost


@pytest.mark.parametrize("cost_is_known", [True, False])
def test_recovers_large_clusters(cost_is_known):
    for seed in range(5):
        points, truth, cost = make_planted_points([70, 50, 30], seed)
        average_cost = cost if cost_is_known else None
        result = certificates.balcan_blum_gupta(points, 3, **STABILITY, average_cost=average_cost)
        assert compute_partition_distance(result.labels.to_numpy(), truth) == 0
        assert result.bad_items <= 2


@pytest.mark.slow
def test_small_clusters_require_peeling():
    points, truth, cost = make_planted_points([100, 44, 6], 0)
    assert not certificates.balcan_blum_gupta(points, 3, **STABILITY).succeeded
    for options in {"average_cost": cost}, {}, {"objective": "kmeans"}:
        result = certificates.balcan_blum_gupta(
            points, 3, **STABILITY, **options, small_clusters=True, random_seed=0
        )
        assert compute_partition_distance(result.labels.to_numpy(), truth) <= 2 / 150


@pytest.mark.parametrize("objective", ["kmedian", "kmeans", "min_sum"])
def test_stable_instances_against_enumeration(objective):
    stability = {"factor": 120, "error": 0.08, "objective": objective}
    for seed, gap in (0, 1e4), (1, 1e4), (2, 1e4), (3, 2):
        points = (
            np.random.default_rng(seed).normal(size=(10, 2)) + gap * (np.arange(10) % 2)[:, None]
        )
        model = getattr(cl.models, objective)(points, 2)
        exact, stable = (
            cl.exact(model),
            certificates.approximation_stability(model, 120).upper < 0.08,
        )
        assert stable == (gap > 2)
        for cost in None, exact.energies.min() / 10:
            result = certificates.balcan_blum_gupta(points, 2, **stability, average_cost=cost)
            assert result.succeeded == stable
            if stable:
                assert (
                    compute_partition_distance(result.labels, exact.labels[exact.energies.argmin()])
                    == 0
                )


def test_min_sum_recovers_wide_small_cluster():
    truth = np.repeat([0, 1, 2], [300, 300, 6])
    points = np.array([0.0, 1.5, 1000])[truth] + np.random.default_rng(0).normal(0, 1e-6, 606)
    points[-3:] += 2
    stability = {"factor": 25, "error": 0.001}
    result = certificates.balcan_blum_gupta(points[:, None], 3, **stability, objective="min_sum")
    assert not certificates.balcan_blum_gupta(points[:, None], 3, **stability).succeeded
    assert result.labels.tolist() == truth.tolist()


@pytest.mark.parametrize(
    "options", [{}, {"average_cost": 0.01}, {"average_cost": 0.01, "small_clusters": True}]
)
def test_fails_on_noise(options):
    for seed in range(5):
        points = np.random.default_rng(seed).random((150, 2))
        result = certificates.balcan_blum_gupta(points, 2, **STABILITY, **options)
        assert (result.succeeded, result.labels) == (False, None)


def test_recovery_fails_for_wrong_k():
    for k in (2, 4):
        assert not certificates.balcan_blum_gupta(
            make_planted_points([50] * 3, 0)[0], k, **STABILITY
        ).succeeded


def test_rejects_vacuous_stability_parameters():
    with pytest.raises(InputError, match="every item"):
        certificates.balcan_blum_gupta(np.eye(9), 2, factor=1.1, error=0.1)

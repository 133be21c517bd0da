from itertools import product

import numpy as np
import pytest

import clusterable as cl
from clusterable.models.partitions import enumerate_partitions
from clusterable.theory.criteria.validity import compute_sum_of_squares

certificates = cl.certificates


def make_blobs(n, k, gap, seed, dimensions=2):
    rng = np.random.default_rng(seed)
    return (
        rng.normal(size=(n, dimensions)) + gap * rng.normal(size=(k, dimensions))[np.arange(n) % k]
    )


def compute_min_energy(points, k):
    return min(compute_sum_of_squares(points, row) for row in enumerate_partitions(len(points), k))


@pytest.mark.parametrize(("radius", "kind"), [(1, "exact"), (9, "bound")])
def test_center_robustness_bounds_grid_search_slope(radius, kind):
    line, centers = np.array([0.0, 1, 2, 10, 11, 15, 20, 22]), np.array([1, 12, 21])
    moves = np.array(list(product(np.linspace(-radius, radius, 20), repeat=3)))
    costs = ((line[:, None, None] - (centers + moves)) ** 2).min(axis=2).sum(axis=0)
    slope = ((costs - 18) / (18 * np.abs(moves).max(axis=1))).max()
    result = certificates.centre_robustness(line[:, None], list("aaabbbcc"), radius, random_seed=0)
    assert result.kind == kind and result.lower - 1e-9 <= slope <= result.upper + 1e-9


@pytest.mark.parametrize(("dimensions", "k", "fraction"), [(2, 2, 0.1), (2, 3, 0.2), (30, 2, 0.51)])
def test_robust_kmeans_meets_additive_bound(dimensions, k, fraction):
    for seed in range(4):
        points = make_blobs(7, k, seed, seed, dimensions)
        radius = fraction * np.linalg.norm(points - points.mean(axis=0), axis=1).max()
        result, min_energy = (
            certificates.robust_kmeans(points, k, radius),
            compute_min_energy(points, k),
        )
        assert result.labels.nunique() == k
        assert result.energy == pytest.approx(
            compute_sum_of_squares(points, result.labels.to_numpy())
        )
        assert (
            result.lower_bound <= min_energy <= result.energy + 1e-9 <= min_energy + 7 * radius**2
        )


def test_robust_kmeans_rejects_oversized_net():
    with pytest.raises(cl.InputError, match="larger radius"):
        certificates.robust_kmeans(make_blobs(100, 3, 5, 0, 10), 3, 0.01)


@pytest.mark.parametrize("k", [2, 3])
def test_separable_kmeans_meets_approximation_factor(k):
    for seed in range(5):
        points = make_blobs(8, k, 0, seed) + 30 * np.eye(3, 2)[np.arange(8) % k]
        min_energy = compute_min_energy(points, k)
        separability = min_energy / compute_min_energy(points, k - 1)
        assert separability < 1 / 37
        result = certificates.separable_kmeans(points, k, repeats=1, random_seed=seed)
        assert result.energy <= min_energy * (1 - separability) / (1 - 37 * separability)


def test_separable_kmeans_bound_holds_on_inseparable_data():
    excess = []
    for seed in range(10):
        points = make_blobs(8, 3, 0, seed)
        result = certificates.separable_kmeans(points, 3, repeats=1, random_seed=0)
        min_energy = compute_min_energy(points, 3)
        assert result.lower_bound <= min_energy and not result.optimal
        excess.append(result.energy / min_energy)
    assert max(excess) > 1.01


def test_fewer_distinct_points_than_clusters():
    points = np.repeat([[0.0], [1]], 3, axis=0)
    for result in (
        certificates.separable_kmeans(points, 3),
        certificates.robust_kmeans(points, 3, 0.1),
    ):
        assert (result.labels.nunique(), result.energy) == (3, 0)

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

import clusterable as cl


def compute_enclosing_radius(points):
    """Minimize over all spheres whose center lies in the span of the points that define them."""
    radii = []
    for size in range(1, min(points.shape[1] + 1, len(points)) + 1):
        for first, *rest in combinations(points, size):
            edges = np.reshape(rest, (-1, len(first))) - first
            center = first + np.linalg.pinv(edges) @ (edges**2).sum(axis=1) / 2
            radii.append(cdist([center], points).max())
    return min(radii)


def compute_hull_distance(first, second):
    """Return the distance between two convex hulls, which is twice the maximum margin."""
    differences = np.array([a - b for a, b in product(first, second)])
    system = np.vstack([differences.T, np.full(len(differences), 1e4)])
    weights = nnls(system, np.append(np.zeros(first.shape[1]), 1e4))[0]
    return np.linalg.norm(weights @ differences)


def list_subsets(n):
    return [np.array(mask) for mask in product([True, False], repeat=n) if any(mask)]


@pytest.mark.parametrize(("dimensions", "radius", "margin"), [(2, 1.1, 0.1), (8, 3, 0.8)])
def test_densest_ball_dominates_smaller_balls(dimensions, radius, margin):
    for seed in range(3):
        points = np.random.default_rng(seed).normal(size=(6, dimensions))
        feasible_counts = (
            s.sum()
            for s in list_subsets(6)
            if compute_enclosing_radius(points[s]) < radius - margin
        )
        result = cl.certificates.densest_ball(points, radius, margin=margin)
        assert result.count >= max(feasible_counts) > 1
        assert result.inside.tolist() == (cdist([result.centre], points)[0] < radius).tolist()


def test_densest_ball_can_miss_optimum_without_margin():
    assert cl.certificates.densest_ball([[0.0], [1.99], [9]], 1, margin=0.3).count == 1


@pytest.mark.parametrize(("dimensions", "margin"), [(2, 0.2), (12, 1.8)])
def test_best_hyperplane_dominates_planes_with_margin(dimensions, margin):
    labels = np.arange(6) % 2
    for seed in range(3):
        points = np.random.default_rng(seed).normal(size=(6, dimensions)) + 5
        sides = [(points[s & (labels == 0)], points[s & (labels == 1)]) for s in list_subsets(6)]
        best = max(
            len(a) + len(b)
            for a, b in sides
            if not len(a) * len(b) or compute_hull_distance(a, b) >= 2 * margin
        )
        result = cl.certificates.best_hyperplane(points, labels, margin=margin)
        predicted = points @ result.normal.to_numpy() + result.offset > 0
        assert result.count == (predicted == (labels == result.positive)).sum() >= best


def test_best_hyperplane_can_miss_optimum_without_margin():
    points = [[0.0], [3.3], [3.3001], [10]]
    assert cl.certificates.best_hyperplane(points, list("aabb"), margin=2).count == 3


def test_small_margin_exceeds_candidate_limit():
    points = np.random.default_rng(0).normal(size=(100, 20))
    with pytest.raises(cl.InputError, match="wider margin"):
        cl.certificates.densest_ball(points, 3, margin=1e-9)
    with pytest.raises(cl.InputError, match="wider margin"):
        cl.certificates.best_hyperplane(points, np.arange(100) % 2, margin=0.1)

"""The smallest enclosing ball and the geometric median of a set of points."""

import numpy as np

from clusterable._numba.decorators import kernel, subroutine

_MAX_STEPS = 100_000
_COINCIDENCE_TOLERANCE = 1e-10  # distance to the center, relative to the mean, that counts as 0


@kernel
def compute_cluster_cost(points: np.ndarray, use_max: bool) -> float:
    """Minimize over centers the maximum distance to `points` if `use_max`, else the sum."""
    if len(points) < 2:
        return 0.0
    return _compute_enclosing_radius(points) if use_max else _compute_median_cost(points)


@subroutine
def _compute_squared_distance(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for axis in range(len(first)):
        total += (first[axis] - second[axis]) ** 2
    return total


@subroutine
def _compute_enclosing_radius(points: np.ndarray) -> float:
    """Return the radius of the smallest ball that encloses `points`.

    Its center is a weighted mean of points on its surface. Each step moves weight from the nearest
    point with positive weight to the farthest point, until their distances are equal.
    """
    # The center is stored relative to points[0], so that rounding error scales with the radius.
    weights, center, max_squared = np.zeros(len(points)), np.zeros(points.shape[1]), 0.0
    weights[0] = 1
    for _ in range(_MAX_STEPS):
        farthest, nearest, max_squared, min_squared = 0, 0, 0.0, np.inf
        for item in range(len(points)):
            squared = 0.0
            for axis in range(len(center)):
                squared += (points[item, axis] - points[0, axis] - center[axis]) ** 2
            if squared > max_squared:
                farthest, max_squared = item, squared
            if squared < min_squared and weights[item] > 0:
                nearest, min_squared = item, squared
        if max_squared - min_squared <= 1e-14 * max_squared:
            break
        optimal_step = (max_squared - min_squared) / (
            2 * _compute_squared_distance(points[farthest], points[nearest])
        )
        step = min(optimal_step, weights[nearest])
        weights[farthest] += step
        weights[nearest] -= step
        for axis in range(len(center)):
            center[axis] += step * (points[farthest, axis] - points[nearest, axis])
    return np.sqrt(max_squared)


@subroutine
def _compute_median_cost(points: np.ndarray) -> float:
    """Run Weiszfeld's iteration, with Vardi and Zhang's step if the center is a data point."""
    center, direction = np.zeros(points.shape[1]), np.zeros(points.shape[1])
    for item in range(len(points)):
        for axis in range(len(center)):
            center[axis] += points[item, axis] / len(points)
    previous_cost, tolerance = np.inf, 0.0
    for item in range(len(points)):
        tolerance += (
            _COINCIDENCE_TOLERANCE
            * np.sqrt(_compute_squared_distance(points[item], center))
            / len(points)
        )
    for _ in range(_MAX_STEPS):
        cost, weight_sum, coincident, squared_norm = 0.0, 0.0, 0, 0.0
        direction[:] = 0.0
        for item in range(len(points)):
            distance = np.sqrt(_compute_squared_distance(points[item], center))
            cost += distance
            if distance <= tolerance:
                coincident += 1
                continue
            weight_sum += 1 / distance
            for axis in range(len(center)):
                direction[axis] += (points[item, axis] - center[axis]) / distance
        for axis in range(len(center)):
            squared_norm += direction[axis] ** 2
        if squared_norm <= coincident**2 or cost >= previous_cost:
            return min(cost, previous_cost)
        previous_cost = cost
        for axis in range(len(center)):
            center[axis] += (1 - coincident / np.sqrt(squared_norm)) * direction[axis] / weight_sum
    return previous_cost

"""k-means for data on which k clusters fit far better than k - 1 (Ostrovsky et al.)."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from clusterable.analysis.inputs import require_k, require_max_items
from clusterable.data.convert import as_points
from clusterable.errors import validate_count
from clusterable.seeds import make_rng
from clusterable.theory.certificates.centers import build_kmeans_certificate
from clusterable.theory.certificates.certificate import Certificate
from clusterable.theory.certificates.kmeans import MAX_ITEMS, bound_kmeans_energy
from clusterable.theory.certificates.nets import find_nearest_centers

_EXTRA_SEEDS = 8  # In addition to 2 k; lowers the probability that a cluster has no seed.


def separable_kmeans(
    data: Any, k: int, *, repeats: int = 10, random_seed: int | None = None
) -> Certificate:
    """Approximate the minimum k-means energy, with a guarantee if the data is separable.

    It oversamples distant seeds, greedily deletes the cheapest to remove, and moves each of the k
    remaining to the mean of the items in a ball around it. Let s = OPT_k / OPT_(k-1) be the
    separability. If s < 1/37, the energy is at most (1 - s) / (1 - 37 s) times the minimum, with a
    probability that increases as s decreases. For k = 2 that factor is v / (v - 36), with v the
    best variance ratio, and the same labels approximate the best variance ratio.

    Parameters
    ----------
    data
        At most 5,000 points.
    k
        The number of clusters.
    repeats
        Independent runs, of O(n k d + k^3 d) time each; the best is kept.
    random_seed
        Seeds the runs.

    Returns
    -------
    Certificate
        Its lower bound is that of `certify`, and does not assume separability.

    References
    ----------
    Ostrovsky, Rabani, Schulman and Swamy (2006), The effectiveness of Lloyd-type methods for the
    k-means problem.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [100.0], [101.0], [105.0]]
    >>> cl.certificates.separable_kmeans(points, 2, random_seed=0).labels.tolist()
    [0, 0, 0, 1, 1, 1]
    """
    points = as_points(data, "separable_kmeans")
    require_max_items(len(points.items), MAX_ITEMS, "separable_kmeans")
    require_k(k, len(points.items), "separable_kmeans")
    values, rng = points.values, make_rng(random_seed)
    runs = [
        fit_separable_centers(values, k, rng) for _ in range(validate_count("repeats", repeats))
    ]
    best = min(runs, key=lambda centers: find_nearest_centers(values, centers)[1])
    return build_kmeans_certificate(points.items, values, best, k, bound_kmeans_energy(values, k))


def fit_separable_centers(values: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return one run's centers; fewer than k only if there are fewer distinct points."""
    seeds = _sample_seeds(values, 2 * k + _EXTRA_SEEDS, rng)
    assignments = find_nearest_centers(values, seeds)[0]
    centers = _prune_centers(
        k, _update_centers(values, assignments, seeds), np.bincount(assignments)
    )
    center_distances = cdist(centers, centers) + np.diag(np.full(len(centers), np.inf))
    within = cdist(values, centers) <= center_distances.min(axis=1) / 3
    in_ball = within.any(axis=1)
    return _update_centers(values[in_ball], within[in_ball].argmax(axis=1), centers)


def _sample_seeds(values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw a pair with probability proportional to squared distance, then use D^2 sampling."""
    sq_distances = ((values - values.mean(axis=0)) ** 2).sum(axis=1)
    weights, nearest = sq_distances + sq_distances.mean(), np.inf
    chosen: list[int] = []
    while weights.any() and len(chosen) < count:
        chosen.append(rng.choice(len(values), p=weights / weights.sum()))
        weights = nearest = np.minimum(
            nearest, cdist(values[chosen[-1:]], values, "sqeuclidean")[0]
        )
    return values[chosen or [0]]


def _prune_centers(k: int, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Start with a center on every weighted point, and drop the cheapest until k remain."""
    centers = points
    while len(centers) > k:
        sq_distances = cdist(points, centers, "sqeuclidean")
        closest = np.partition(sq_distances, 1)
        cost_deltas = weights * (closest[:, 1] - closest[:, 0])
        removal_costs = np.bincount(sq_distances.argmin(axis=1), cost_deltas, len(centers))
        retained = np.arange(len(centers)) != removal_costs.argmin()
        centers = _update_centers(
            points, sq_distances[:, retained].argmin(axis=1), centers[retained], weights
        )
    return centers


def _update_centers(
    points: np.ndarray, assignments: np.ndarray, old_centers: np.ndarray, weights: Any = 1
) -> np.ndarray:
    """Return the mean of each center's points; a center with no points is unchanged."""
    memberships = (assignments == np.arange(len(old_centers))[:, None]) * weights
    totals = memberships.sum(axis=1, keepdims=True)
    return np.divide(memberships @ points, totals, out=old_centers.copy(), where=totals > 0)

"""Robustness of the k-means cost to center perturbations, and a search based on it."""

import math
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from clusterable.analysis.inputs import encode_clusters, require_k
from clusterable.data.convert import as_data, as_points
from clusterable.errors import InputError
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.partitions import compute_cluster_means
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Bounds
from clusterable.theory.certificates import nets
from clusterable.theory.certificates.certificate import Certificate, build_certificate

_DIRECTION_COUNT = 64


def centre_robustness(
    data: Any, labels: Any, radius: float, *, random_seed: int | None = None
) -> Bounds:
    """Bound Ben-David's slope, with distance measured by the displacement of the centers.

    Let L be the sum of squared distances from the items to the nearest cluster mean. The slope is
    the maximum of (L' - L) / (L d) when no center moves by more than d, for d up to `radius`.
    A good clustering has a small slope here, and a large one in `robustness`.

    It is exact if no such move changes an item's nearest center. Otherwise the upper bound keeps
    the assignments fixed, and the lower bound is the steepest of 64 random moves.

    Parameters
    ----------
    data
        Points.
    labels
        A clustering, whose means are the centers.
    radius
        The maximum displacement of a center, in the data's units.
    random_seed
        Seeds the moves.

    Returns
    -------
    Bounds
        The slope, per unit of distance.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.certificates.centre_robustness(points, list("aaabbb"), radius=1)
    0.375 (exact)
    """
    data, caller = as_data(data), "centre_robustness"
    values, codes = as_points(data, caller).values, encode_clusters(labels, data, caller)[0]
    if not 0 < radius < np.inf:
        raise InputError(f"radius must be positive and finite; got {radius}.")
    centers = compute_cluster_means(values, codes)
    nearest, cost = nets.find_nearest_centers(values, centers)
    if not cost:
        return Bounds(np.inf, np.inf)
    # With fixed assignments, the cost increases most if a center moves away from its items' mean.
    residual_sums = (
        compute_cluster_means(values - centers[nearest], nearest) * np.bincount(nearest)[:, None]
    )
    upper = float(2 * np.linalg.norm(residual_sums, axis=1).sum() + len(values) * radius) / cost
    closest = np.partition(cdist(values, centers), 1)
    if (closest[:, 1] - closest[:, 0] >= 2 * radius).all():
        return Bounds(upper, upper)
    moves = make_rng(random_seed).normal(size=(_DIRECTION_COUNT, *centers.shape))
    moves *= radius / np.linalg.norm(moves, axis=2, keepdims=True)
    max_cost = max(nets.find_nearest_centers(values, centers + move)[1] for move in moves)
    return Bounds(min((max_cost - cost) / (cost * radius), upper), upper)


def robust_kmeans(data: Any, k: int, radius: float) -> Certificate:
    """Find k-means labels as good as those of any centers perturbed by `radius`.

    It tries every k-subset of a net that comes within `radius` of every possible center: a grid
    or, in high dimensions, all means of a few items. The energy is at most the minimum plus
    n `radius`^2, and on (`radius`, delta)-clusterable data at most 1 + delta times the minimum.
    The running time is exponential in k. The limit is 2 million subsets, or fewer on large data:
    in practice k is 2 or 3, in two or three dimensions.

    Parameters
    ----------
    data
        Points.
    k
        The number of clusters.
    radius
        The resolution of the centers, in the data's units.

    Returns
    -------
    Certificate

    References
    ----------
    Ackerman and Ben-David (2009), Clusterability: a theoretical study.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> result = cl.certificates.robust_kmeans(points, 2, radius=0.1)
    >>> round(result.energy, 6), result.gap <= 6 * 0.1**2
    (16.0, True)
    """
    points = as_points(data, "robust_kmeans")
    n = len(points.items)
    require_k(k, n, "robust_kmeans")
    if not 0 < radius < np.inf:
        raise InputError(f"radius must be positive and finite; got {radius}.")
    values, axes, mean = nets.project_on_principal_axes(points.values)
    max_subsets = nets.compute_max_candidates(values) // k
    candidates = nets.build_net(
        nets.compute_bounding_box(values),
        radius,
        values,
        np.linalg.norm(values, axis=1).max(),
        int(math.exp((math.log(max(max_subsets, 1)) + math.lgamma(k + 1)) / k)),
        f"robust_kmeans requires a larger radius than {radius} or a smaller k than {k}",
    )
    sq_distances, count = cdist(candidates, values, "sqeuclidean"), min(k, len(candidates))
    subsets = np.array(list(combinations(range(len(candidates)), count)))
    blocks = nets.split_into_blocks(subsets, n * k)
    costs = np.concatenate([sq_distances[block].min(axis=1).sum(axis=1) for block in blocks])
    bound = (costs.min() - n * radius**2) * (1 - 1e-9)
    centers = mean + candidates[subsets[costs.argmin()]] @ axes
    return build_kmeans_certificate(points.items, points.values, centers, k, bound)


def build_kmeans_certificate(
    items: pd.Index, values: np.ndarray, centers: np.ndarray, k: int, bound: float
) -> Certificate:
    """Assign items to the nearest center, and certify the k clusters against a lower `bound`."""
    codes = canonicalize_labels(nets.find_nearest_centers(values, centers)[0])
    while True:
        sq_distances = ((values - compute_cluster_means(values, codes)[codes]) ** 2).sum(axis=1)
        if codes.max() + 1 == k:
            labels = pd.Series(canonicalize_labels(codes), items, name="cluster")
            return build_certificate(labels, float(sq_distances.sum()), max(float(bound), 0.0), 0)
        # Moving an item to a new singleton cluster never increases the energy.
        codes[np.where(np.bincount(codes)[codes] > 1, sq_distances, -1).argmax()] = codes.max() + 1

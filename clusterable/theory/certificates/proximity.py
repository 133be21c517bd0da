"""Daniely, Linial and Saks's (alpha, gamma)-clusters and clusterings: measuring and finding them.

Both use Delta(x, A), the mass-weighted mean distance from x to the set A, x included. alpha is a
set's fraction of the total mass (`min_mass` here) and gamma a ratio of such means (`ratio`).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from clusterable._numba.decorators import kernel
from clusterable.analysis.inputs import compute_item_distances, encode_clusters
from clusterable.data.convert import as_data
from clusterable.errors import InputError
from clusterable.models.encoding import canonicalize_labels, order_labels
from clusterable.models.partitions import enumerate_partitions
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Kind

MAX_MEASURED, MAX_SEARCHED, MAX_EXACT = 10_000, 1500, 9
_SAMPLE_SIZE = 6
_CLEANUP_ROUNDS = 10
_ROUNDING_FACTOR = 1 - 1e-12  # Lets a set that meets a threshold exactly pass despite rounding.


@dataclass(frozen=True, eq=False)
class AlphaGamma:
    """The largest alpha and gamma for which labels are an (alpha, gamma)-clustering.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.certificates.alpha_gamma(points, list("aaabbb")).clusters["ratio"].round(2).to_dict()
    {'a': 9.0, 'b': 3.33}
    """

    min_mass: float
    """alpha: the smallest fraction of the total mass in any cluster."""
    ratio: float
    """gamma: the minimum over items of the mean distance to another cluster over that to the item's
    own cluster."""
    clusters: pd.DataFrame = field(repr=False)
    """Each cluster's `mass`, and its `ratio` as a single cluster: the minimum mean distance to it
    from a non-member, over the maximum from a member."""
    kind: Kind = "exact"
    """Always "exact"."""


@dataclass(frozen=True, eq=False)
class AlphaGammaResults:
    """The results of a search, each verified against the definition.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.certificates.alpha_gamma_partition(points, min_mass=0.5, ratio=3.2).kind
    'exact'
    """

    table: pd.DataFrame
    """A column for each result, and a row for each item."""
    kind: Kind
    """It is "exact" if there are provably no others, and "bound" if some may have been missed."""


def alpha_gamma(data: Any, labels: Any, *, masses: Any = None, nearest: bool = False) -> AlphaGamma:
    """Measure how much nearer each item is to its own cluster than to any other, on average.

    It takes O(n^2) time and memory.

    Parameters
    ----------
    data
        Points or distances, of at most 10,000 items.
    labels
        A cluster for each item: a sequence in item order, or a Series or dict by id.
    masses
        A positive weight for each item; equal by default.
    nearest
        Use an item's minimum distance to the rest of a cluster, rather than its mean distance.

    Returns
    -------
    AlphaGamma

    References
    ----------
    Daniely, Linial and Saks (2012), Clustering is difficult only when it does not matter.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> result = cl.certificates.alpha_gamma(points, list("aaabbb"))
    >>> round(result.min_mass, 6), round(result.ratio, 6)
    (0.5, 4.5)
    """
    data = as_data(data)
    items, matrix = compute_item_distances(data, "alpha_gamma", MAX_MEASURED)
    codes, names = encode_clusters(labels, data, "alpha_gamma")
    mass = _normalize_masses(masses, items)
    members = codes[:, None] == np.arange(len(names))
    if nearest:
        others = ~np.eye(len(items), dtype=bool)
        delta = np.column_stack(
            [matrix.min(axis=1, where=others & block, initial=np.inf) for block in members.T]
        )
        delta[np.isinf(delta)] = 0  # An item alone in its block.
    else:
        delta = _compute_mean_distances(matrix, mass, codes)
    outside = delta.min(axis=0, where=~members, initial=np.inf)
    inside = delta.max(axis=0, where=members, initial=0)
    table = pd.DataFrame(
        {"mass": mass @ members, "ratio": _divide_distances(outside, inside)}, names
    )
    return AlphaGamma(float(table["mass"].min()), _compute_clustering_ratio(delta, codes), table)


def alpha_gamma_clusterings(
    data: Any,
    min_mass: float,
    ratio: float,
    *,
    masses: Any = None,
    samples: int = 10,
    random_seed: int | None = None,
) -> AlphaGammaResults:
    """Find clusterings with a minimum cluster mass, in which each item is near its own cluster.

    These are the (alpha, gamma)-clusterings with two or more clusters. Up to 9 items, every
    partition is tried. Beyond that, the search starts from each partition of some small random
    samples, and from each cut of the average-linkage tree, and reassigns items to the cluster of
    minimum mean distance. Each start takes O(n^2) time.

    Parameters
    ----------
    data
        Points or distances, of at most 1,500 items.
    min_mass
        alpha: a cluster's minimum fraction of the total mass.
    ratio
        gamma, above 1: how many times farther from any other cluster than from its own each item
        must be, on average.
    masses
        A positive weight for each item; equal by default.
    samples
        How many random samples to start from.
    random_seed
        Seeds the samples.

    Returns
    -------
    AlphaGammaResults
        Each column holds the labels of one clustering.

    References
    ----------
    Daniely, Linial and Saks (2012), Clustering is difficult only when it does not matter.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.certificates.alpha_gamma_clusterings(points, min_mass=0.5, ratio=4).table[0].tolist()
    [0, 0, 0, 1, 1, 1]
    """
    items, matrix, mass = _prepare_search_input(
        data, "alpha_gamma_clusterings", min_mass, ratio, masses
    )
    exact, rng = len(items) <= MAX_EXACT, make_rng(random_seed)
    max_k = min(int(1 / (min_mass * _ROUNDING_FACTOR)), len(items))
    candidates = (
        enumerate_partitions(len(items))
        if exact
        else _iter_candidates(matrix, mass, max_k, samples, rng)
    )
    clusterings = [
        codes
        for codes in candidates
        if codes.any()
        and np.bincount(codes, mass).min() >= min_mass * _ROUNDING_FACTOR
        and _compute_clustering_ratio(_compute_mean_distances(matrix, mass, codes), codes)
        >= ratio * _ROUNDING_FACTOR
    ]
    columns = np.array(sorted(clusterings, key=np.max), dtype=int).reshape(-1, len(items)).T
    return AlphaGammaResults(pd.DataFrame(columns, items), "exact" if exact else "bound")


def alpha_gamma_clusters(
    data: Any, min_mass: float, ratio: float, *, masses: Any = None
) -> AlphaGammaResults:
    """Find sets of mass at least `min_mass` that are much farther from non-members than members.

    These are the (alpha, gamma)-clusters, apart from the whole set. Only balls around an item are
    tried. With `ratio` above 3 in a metric, every cluster is such a ball and any two are nested or
    disjoint, so the list is complete. It takes O(n^3) time.

    Parameters
    ----------
    data
        Points or distances, of at most 1,500 items.
    min_mass
        alpha: a cluster's minimum fraction of the total mass.
    ratio
        gamma, above 1: how many times greater the mean distances from outside must be.
    masses
        A positive weight for each item; equal by default.

    Returns
    -------
    AlphaGammaResults
        Each column marks one cluster's members, the largest first.

    References
    ----------
    Daniely, Linial and Saks (2012), Clustering is difficult only when it does not matter.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> result = cl.certificates.alpha_gamma_clusters(points, min_mass=0.5, ratio=5)
    >>> result.table[0].tolist()
    [True, True, True, False, False, False]
    """
    items, matrix, mass = _prepare_search_input(
        data, "alpha_gamma_clusters", min_mass, ratio, masses
    )
    order = matrix.argsort(axis=1)
    centers, last = np.nonzero(_find_cluster_balls(matrix, mass, order, min_mass, ratio))
    balls = np.unique(order.argsort(axis=1)[centers] <= last[:, None], axis=0)
    balls = balls[np.argsort(-balls.sum(axis=1), kind="stable")]
    complete = ratio > 3 and _is_metric(matrix)
    return AlphaGammaResults(pd.DataFrame(balls.T, items), "exact" if complete else "bound")


def alpha_gamma_partition(
    data: Any, min_mass: float, ratio: float, *, masses: Any = None
) -> AlphaGammaResults:
    """Find the finest partition into `alpha_gamma_clusters`: one column of labels, or none.

    At a `ratio` of 5/2 the problem is NP-hard, and only balls are tried.

    Parameters
    ----------
    data
        Points or distances, of at most 1,500 items.
    min_mass
        alpha: a cluster's minimum fraction of the total mass.
    ratio
        gamma, above 1: how many times greater the mean distances from outside must be.
    masses
        A positive weight for each item; equal by default.

    Returns
    -------
    AlphaGammaResults

    References
    ----------
    Daniely, Linial and Saks (2012), Clustering is difficult only when it does not matter.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.certificates.alpha_gamma_partition(points, min_mass=0.5, ratio=3.2).table[0].tolist()
    [0, 0, 0, 1, 1, 1]
    """
    clusters = alpha_gamma_clusters(data, min_mass, ratio, masses=masses)
    balls, n = clusters.table.to_numpy().T, len(clusters.table)
    codes = np.full(n, -1)
    # Smallest first: a ball becomes a cluster only if smaller balls do not already cover it.
    for label, ball in reversed(list(enumerate(balls))):
        inner = codes[ball]
        if (inner < 0).any() and not np.isin(codes[~ball], inner[inner >= 0]).any():
            codes[ball] = label
    columns = {} if (codes < 0).any() else {0: canonicalize_labels(codes)}
    return AlphaGammaResults(pd.DataFrame(columns, clusters.table.index), clusters.kind)


def _prepare_search_input(
    data: Any, caller: str, min_mass: float, ratio: float, masses: Any
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    if not (0 < min_mass <= 1 and ratio > 1):
        raise InputError(
            f"{caller} requires min_mass in (0, 1] and ratio above 1; got {min_mass=}, {ratio=}."
        )
    items, matrix = compute_item_distances(data, caller, MAX_SEARCHED)
    return items, matrix, _normalize_masses(masses, items)


def _normalize_masses(masses: Any, items: pd.Index) -> np.ndarray:
    mass = np.ones(len(items)) if masses is None else order_labels(masses, items).astype(float)
    if not (np.isfinite(mass) & (mass > 0)).all():
        raise InputError(f"masses must be positive and finite; got {mass.min()} to {mass.max()}.")
    return mass / mass.sum()


def _compute_mean_distances(matrix: np.ndarray, mass: np.ndarray, codes: np.ndarray) -> np.ndarray:
    shares = mass[:, None] * (codes[:, None] == np.arange(codes.max() + 1))
    return matrix @ (shares / shares.sum(axis=0))


def _divide_distances(far: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Return far / near; 0 / 0 (coincident items in different clusters) gives 1: no separation."""
    return np.divide(far, near, out=np.where(far > 0, np.inf, 1.0), where=near > 0)


def _compute_clustering_ratio(delta: np.ndarray, codes: np.ndarray) -> float:
    members = codes[:, None] == np.arange(delta.shape[1])
    return float(
        _divide_distances(delta.min(axis=1, where=~members, initial=np.inf), delta[members]).min()
    )


def _iter_candidates(
    matrix: np.ndarray, mass: np.ndarray, max_k: int, samples: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the distinct clusterings visited by iterated reassignment from each start."""
    tree = hierarchy.linkage(squareform(matrix, checks=False), "average")
    starts = list(hierarchy.cut_tree(tree, range(1, max_k + 1)).T)
    splits = enumerate_partitions(_SAMPLE_SIZE)
    for _ in range(samples):
        columns = matrix[:, rng.choice(len(mass), _SAMPLE_SIZE, p=mass)]
        starts += [
            _compute_mean_distances(columns, np.ones(_SAMPLE_SIZE), split).argmin(axis=1)
            for split in splits[splits.max(axis=1) < max_k]
        ]
    seen = set()
    for codes in starts:
        for _ in range(_CLEANUP_ROUNDS):
            codes = canonicalize_labels(codes)
            if codes.tobytes() in seen:
                break
            seen.add(codes.tobytes())
            yield codes
            codes = _compute_mean_distances(matrix, mass, codes).argmin(axis=1)


@kernel
def _find_cluster_balls(
    matrix: np.ndarray, mass: np.ndarray, order: np.ndarray, min_mass: float, ratio: float
) -> np.ndarray:
    """Return a mask whose entry [c, m] says whether the m + 1 items nearest to c are a cluster."""
    n = len(mass)
    is_cluster = np.zeros((n, n - 1), np.bool_)
    for center in range(n):
        totals, within, ball_mass = np.zeros(n), np.zeros(n, np.bool_), 0.0
        for last in range(n - 1):
            added, next_item = order[center, last], order[center, last + 1]
            within[added] = True
            ball_mass += mass[added]
            for item in range(n):
                totals[item] += mass[added] * matrix[added, item]
            # Testing only the newest member and the next item rejects nearly every ball in O(1).
            if (
                ball_mass >= min_mass * _ROUNDING_FACTOR
                and totals[next_item] >= ratio * _ROUNDING_FACTOR * totals[added]
            ):
                inside, outside = 0.0, np.inf
                for item in range(n):
                    if within[item]:
                        inside = max(inside, totals[item])
                    else:
                        outside = min(outside, totals[item])
                is_cluster[center, last] = (
                    outside > 0 and outside >= ratio * _ROUNDING_FACTOR * inside
                )
    return is_cluster


@kernel
def _is_metric(matrix: np.ndarray) -> bool:
    n = len(matrix)
    for first in range(n):
        for middle in range(n):
            violations = 0
            for last in range(first):
                path_length = matrix[first, middle] + matrix[middle, last]
                violations += path_length < matrix[first, last] * _ROUNDING_FACTOR
            if violations:
                return False
    return True

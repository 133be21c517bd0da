"""Strict separation: every item is nearer to all of its cluster than to any other item."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from clusterable.analysis.inputs import compute_item_distances
from clusterable.errors import InputError, validate_count
from clusterable.models.encoding import canonicalize_labels
from clusterable.theory.bounds import Bounds, Kind

MAX_ITEMS = 5000


@dataclass(frozen=True, eq=False)
class StrictSeparation:
    """The most strictly separated clustering, over every number of clusters.

    Examples
    --------
    >>> import clusterable as cl
    >>> result = cl.criteria.strict_separation([[0.0], [1.0], [2.1], [3.3], [4.6]])
    >>> result.labels is None, result.ratio
    (True, 1 to inf (bound))
    """

    labels: pd.Series | None = field(repr=False)
    """Each item's cluster, or None if no clustering is strictly separated."""
    ratio: Bounds
    """The minimum over clusterings of max_i (farthest distance in i's cluster) / (nearest distance
    outside it). It is exact if below 1."""

    @property
    def kind(self) -> Kind:
        """Whether `ratio` is exact or bounded."""
        return self.ratio.kind


def strict_separation(data: Any, *, min_size: int = 2) -> StrictSeparation:
    """Find the most strictly separated clustering, over all k.

    A cluster whose members are all nearer to each other than to any other item is a node of the
    single-linkage tree, so searching that tree is exhaustive. It takes O(n^2) time and memory.

    Parameters
    ----------
    data
        Points or distances, of at most 5,000 items.
    min_size
        The minimum cluster size; at least 2, since a singleton is always separated.

    Returns
    -------
    StrictSeparation
        Ties among clusterings with two or more clusters are broken in favor of the coarsest.

    Examples
    --------
    >>> import clusterable as cl
    >>> result = cl.criteria.strict_separation([[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]])
    >>> result.labels.tolist(), result.ratio
    ([0, 0, 0, 1, 1, 1], 0.625 (exact))
    """
    items, matrix = compute_item_distances(data, "strict_separation", MAX_ITEMS)
    n = len(items)
    if n < 2 * validate_count("min_size", min_size, 2):
        raise InputError(f"min_size must be at most half of the {n} items; got {min_size}.")
    tree = hierarchy.linkage(squareform(matrix, checks=False), "single")
    ratios = np.where(tree[:, 3] >= min_size, compute_node_ratios(matrix, tree), np.inf)
    ratios[-1] = np.inf  # Exclude the root, which is a single cluster.
    best, children = np.full(2 * n - 1, np.inf), tree[:, :2].astype(int)
    for step, pair in enumerate(children):
        best[n + step] = min(ratios[step], best[pair].max())
    if best[-1] >= 1:
        return StrictSeparation(None, Bounds(1.0, float(best[-1])))
    # Assign each item to its highest ancestor whose ratio is at most the optimum.
    ancestor = np.full(2 * n - 1, -1)
    for step in reversed(range(n - 1)):
        is_selected = ancestor[n + step] < 0 and ratios[step] <= best[-1]
        ancestor[children[step]] = step if is_selected else ancestor[n + step]
    labels = pd.Series(canonicalize_labels(ancestor[:n]), items, name="cluster")
    return StrictSeparation(labels, Bounds(float(best[-1]), float(best[-1])))


def compute_separation(nearest_outside: np.ndarray, farthest_inside: np.ndarray) -> np.ndarray:
    """Return nearest_outside / farthest_inside, or 0 where nearest_outside is 0."""
    with np.errstate(divide="ignore"):
        return np.divide(
            nearest_outside,
            farthest_inside,
            out=np.zeros_like(nearest_outside),
            where=nearest_outside > 0,
        )


def compute_node_ratios(matrix: np.ndarray, tree: np.ndarray) -> np.ndarray:
    """Return each tree node's maximum over items of farthest inside / nearest outside distance."""
    n = len(matrix)
    # In leaf order a node is a contiguous range, so cumulative extrema give both distances.
    order = hierarchy.leaves_list(tree)
    ordered = matrix[np.ix_(order, order)]
    padding = np.full((n, 1), np.inf)
    before = np.minimum.accumulate(np.hstack([padding, ordered]), axis=1)
    after = np.minimum.accumulate(np.hstack([ordered, padding])[:, ::-1], axis=1)[:, ::-1]
    farthest, ranges = np.zeros(n), [(start, start + 1) for start in order.argsort()]
    min_separations = []
    for left, right in tree[:, :2].astype(int):
        (start, middle), (_, stop) = sorted([ranges[left], ranges[right]])
        between = ordered[start:middle, middle:stop]
        max_distances = np.concatenate([between.max(axis=1), between.max(axis=0)])
        farthest[start:stop] = np.maximum(farthest[start:stop], max_distances)
        nearest = np.minimum(before[start:stop, start], after[start:stop, stop])
        min_separations.append(compute_separation(nearest, farthest[start:stop]).min())
        ranges.append((start, stop))
    with np.errstate(divide="ignore"):
        return 1 / np.array(min_separations)

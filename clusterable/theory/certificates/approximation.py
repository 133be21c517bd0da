"""Balcan, Blum and Gupta's algorithm for approximation-stable k-median, k-means and min-sum.

Stability allows only a few bad items. Every other item has a low cost in its own cluster and a
high cost in any other, so the clusters have compact cores that common neighbors cannot connect.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from clusterable.analysis.inputs import compute_item_distances, require_k
from clusterable.data.containers import Distances
from clusterable.errors import InputError, format_names
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.inference.optimize.optimization import AnnealingSearch
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.energy import Energy
from clusterable.models.objectives.medoids import MedoidEnergy
from clusterable.models.objectives.pair_sums import PairSumEnergy
from clusterable.models.objectives.pairwise_inputs import build_nonempty_space
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Kind

MAX_ITEMS = 1500


@dataclass(frozen=True, eq=False)
class Recovery:
    """The clustering that approximation stability implies, or why none was found.

    Stability cannot be verified efficiently, so its consequence is checked instead: that few items
    fail to belong clearly to one cluster.

    Examples
    --------
    >>> import clusterable as cl
    >>> even = [[float(index)] for index in range(40)]
    >>> cl.certificates.balcan_blum_gupta(even, 2, factor=2, error=0.02).succeeded
    False
    """

    labels: pd.Series | None = field(repr=False)
    """Each item's cluster, or None if the data contradicts the assumption."""
    reason: str
    """A one-sentence explanation of the result."""
    bad_items: int | None
    """The number of items that do not clearly belong to one cluster; None if none were found."""
    bad_items_allowed: float
    """The maximum number of bad items in a stable instance."""
    kind: Kind = "estimate"
    """Always "estimate", since closeness to the target rests on the assumption."""

    @property
    def succeeded(self) -> bool:
        """Whether a clustering was found and it is consistent with the assumed stability."""
        return self.labels is not None


@dataclass(frozen=True)
class _Objective:
    """The constants and cost function of the stability guarantee for one objective.

    Let u = mean item cost * (factor - 1) / (error * `strictness`). A good item costs at
    most u in its own cluster, and at least `contrast` u in any other.
    """

    costs: Callable[[np.ndarray, np.ndarray], np.ndarray]  # Each item's cost in a given cluster.
    contrast: float
    power: float = 1  # A cost is a distance to this power.
    is_pairwise: bool = False  # Whether an item's cost grows with its cluster's size.
    energy: Callable[[Distances, int], Energy] | None = None

    @property
    def strictness(self) -> float:
        # Pairwise costs count each pair twice, and items that move together add their own pairs.
        return 4 * self.contrast if self.is_pairwise else self.contrast


def _compute_medoid_costs(matrix: np.ndarray, block: np.ndarray) -> np.ndarray:
    return matrix[:, block[matrix[np.ix_(block, block)].sum(axis=1).argmin()]]


def _compute_mean_costs(matrix: np.ndarray, block: np.ndarray) -> np.ndarray:
    squares = (matrix[:, block] ** 2).mean(axis=1)
    return squares - squares[block].mean() / 2


def _compute_pair_costs(matrix: np.ndarray, block: np.ndarray) -> np.ndarray:
    return matrix[:, block].sum(axis=1)


def _build_kmedian_energy(data: Distances, k: int) -> Energy:
    opening_costs = np.zeros(len(data.items))
    return MedoidEnergy(
        "kmedian", data, build_nonempty_space(data, k, None), data.matrix, opening_costs
    )


def _build_kmeans_energy(data: Distances, k: int) -> Energy:
    return PairSumEnergy(
        "kmeans", data, build_nonempty_space(data, k, None), data.matrix**2, averaged=True
    )


_OBJECTIVES = {
    "kmedian": _Objective(_compute_medoid_costs, 5, energy=_build_kmedian_energy),
    "kmeans": _Objective(_compute_mean_costs, 25, power=2, energy=_build_kmeans_energy),
    "min_sum": _Objective(_compute_pair_costs, 6, is_pairwise=True),
}


def balcan_blum_gupta(
    data: Any,
    k: int,
    *,
    factor: float,
    error: float,
    objective: str = "kmedian",
    average_cost: float | None = None,
    small_clusters: bool = False,
    random_seed: int | None = None,
) -> Recovery:
    """Recover a target that all clusterings within `factor` of the optimum are `error`-close to.

    On such data at most b = (1 + s / (factor - 1)) error n items are bad, where s is 5 for
    k-median, 25 for k-means and 24 for min-sum. Items with b common neighbors within some radius
    are joined, and each item goes to the nearest, by median distance, of the k largest components.
    Only bad items are then mislabeled, and for k-median at most a fraction `error`. Each cluster
    must have b + 2 good items, or for min-sum 3 b + 2 items. Takes O(n^3) time.

    Parameters
    ----------
    data
        Points or distances, of at most 1,500 items.
    k
        The number of clusters.
    factor, error
        The assumed stability: a factor above 1, and a fraction of the items.
    objective
        "kmedian", "kmeans" or "min_sum". Under min-sum a larger cluster must be tighter, so each
        component's radius is divided by its size.
    average_cost
        The minimum energy over n, which sets the radius. By default, the smallest feasible radius.
    small_clusters
        Greedily remove the largest neighborhoods instead, which allows clusters of any size and
        mislabels O(b) items; not for min-sum. Without `average_cost`, a search for the optimum
        estimates it. If the estimate is r times too high, the guarantee requires stability at
        `error` / r.
    random_seed
        Seeds that search.

    Returns
    -------
    Recovery

    References
    ----------
    Balcan, Blum and Gupta (2013), Clustering under approximation stability.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(90, [[0, 0], [400, 0], [0, 400]], random_seed=0)
    >>> result = cl.certificates.balcan_blum_gupta(points, 3, factor=2, error=0.02)
    >>> cl.overlap(result.labels, points.truth)
    1.0
    """
    items, matrix = compute_item_distances(data, "balcan_blum_gupta", MAX_ITEMS)
    n = len(items)
    require_k(k, n, "balcan_blum_gupta")
    if objective not in _OBJECTIVES:
        raise InputError(
            f"objective must be one of {format_names(_OBJECTIVES)}; got {objective!r}."
        )
    if not (factor > 1 and 0 < error < 1):
        raise InputError(f"Expected factor > 1 and 0 < error < 1; got {factor=}, {error=}.")
    if average_cost is not None and not average_cost >= 0:
        raise InputError(f"average_cost must be non-negative; got {average_cost}.")
    spec = _OBJECTIVES[objective]
    # Remove rounding error, so that ceil and floor preserve an exact integer.
    max_bad = round((1 + spec.strictness / (factor - 1)) * error * n, 9)
    if max_bad >= n:
        raise InputError(f"{factor=} and {error=} allow every item to be bad; decrease error.")
    cost_ratio = (factor - 1) / (spec.strictness * error)  # A good item's maximum cost / mean cost.

    def compute_radius(average: float) -> float:
        # Under min-sum the mean item cost is twice `average`, and a core can grow by 50%.
        return (6 if spec.is_pairwise else 2) * (cost_ratio * average) ** (1 / spec.power)

    if not small_clusters:
        threshold = None if average_cost is None else compute_radius(average_cost)
        codes = _join_by_common_neighbors(matrix, k, max_bad, threshold, spec.is_pairwise)
    elif spec.energy is None:
        raise InputError(f"small_clusters requires 'kmedian' or 'kmeans'; got {objective=}.")
    else:
        if average_cost is None:
            engine = CompiledKernel(spec.energy(Distances(items, matrix), k))
            average_cost = (
                max(AnnealingSearch(engine, make_rng(random_seed), cores=1).run().energy, 0) / n
            )
        codes = _peel_neighborhoods(matrix <= compute_radius(average_cost), k)
    if codes is None or len(np.unique(codes)) < k:
        return Recovery(None, f"The items do not fall into {k} tight groups.", None, max_bad)
    bad_count = _count_bad_items(matrix, codes, spec, cost_ratio)
    reason = (
        f"{bad_count} items do not clearly belong to one cluster; stability allows {int(max_bad)}."
    )
    labels = pd.Series(canonicalize_labels(codes), items, name="cluster")
    return Recovery(labels if bad_count <= max_bad else None, reason, bad_count, max_bad)


def _join_by_common_neighbors(
    matrix: np.ndarray, k: int, max_bad: float, radius: float | None, by_size: bool
) -> np.ndarray | None:
    n, min_common = len(matrix), math.ceil(max_bad)
    if k * (min_common + 2) > n:
        return None
    # A pair is joined at the smallest radius with enough common neighbors, so one single-linkage
    # tree gives the components for every radius.
    off_diagonal = matrix + np.diag(np.full(n, np.inf))
    joined_at = [
        np.partition(np.maximum(off_diagonal[i], off_diagonal[i + 1 :]), min_common - 1)[
            :, min_common - 1
        ].copy()
        for i in range(n - 1)
    ]
    tree = hierarchy.linkage(np.concatenate(joined_at), "single")
    if by_size:
        tree[:, 2] *= tree[:, 3]
    for threshold in np.unique(tree[:, 2]) if radius is None else [radius]:
        components = hierarchy.fcluster(tree, threshold, "distance")
        sizes = np.bincount(components)
        largest = np.argsort(-sizes)[:k]
        if len(largest) < k or sizes[largest[-1]] < max_bad + 2:
            continue
        if n - sizes[largest].sum() <= max_bad:
            medians = [np.median(matrix[:, components == label], axis=1) for label in largest]
            return np.argmin(medians, axis=0)
    return None


def _peel_neighborhoods(neighbors: np.ndarray, k: int) -> np.ndarray:
    codes = np.full(len(neighbors), k - 1)
    for cluster in range(k - 1):
        unassigned = codes == k - 1
        densest = (neighbors[:, unassigned].sum(axis=1) * unassigned).argmax()
        codes[unassigned & neighbors[densest]] = cluster
    return codes


def _count_bad_items(
    matrix: np.ndarray, codes: np.ndarray, spec: _Objective, cost_ratio: float
) -> int:
    costs = [spec.costs(matrix, np.flatnonzero(codes == label)) for label in np.unique(codes)]
    if spec.is_pairwise:
        members = codes == np.unique(codes)[:, None]
        assigned_cost = np.sum(costs, axis=0, where=members)
        margin = np.min(costs, axis=0, where=~members, initial=np.inf)
    else:
        assigned_cost, second_cost = np.sort(costs, axis=0)[:2]
        margin = second_cost - assigned_cost
    critical = cost_ratio * assigned_cost.mean()
    return int(((assigned_cost > critical) | (margin < spec.contrast * critical)).sum())

"""Ackerman and Ben-David's notions of clusterability, in one table."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans

from clusterable.analysis.inputs import compute_item_distances, require_k
from clusterable.data.containers import Points
from clusterable.data.convert import as_data
from clusterable.errors import InputError
from clusterable.models.partitions import compute_partition_distance, enumerate_partitions
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Bounds
from clusterable.theory.certificates.kmeans import MAX_ITEMS, bound_kmeans_energy
from clusterable.theory.certificates.landscape import EQUALITY_RTOL
from clusterable.theory.certificates.separable import fit_separable_centers
from clusterable.theory.criteria.strict import compute_node_ratios, compute_separation
from clusterable.theory.criteria.validity import compute_sum_of_squares

MAX_EXACT = 10
_RESTARTS = 40


def clusterability(
    data: Any, k: int, *, factor: float = 1.1, shift: float = 0.1, random_seed: int | None = None
) -> pd.DataFrame:
    """How well the data splits into k clusters, by each notion. The notions can disagree.

    A row has the best `value` found, proved `lower` and `upper` bounds, its `kind`, and whether
    a larger or a smaller value is `better`. With OPT_k the minimum k-means energy:

    - worst pair ratio: the maximum split / width.
    - strict separation: the minimum of max_i (farthest in i's cluster) / (nearest outside it).
    - variance ratio: OPT_1 / OPT_k - 1.
    - separability: OPT_k / OPT_(k-1).
    - centre perturbation: the maximum energy increase, as a fraction of OPT_k, when each center
      moves by `shift` times the data's root-mean-square radius and keeps its items.
    - target: the maximum distance from the optimum of a clustering within `factor` of OPT_k.

    The last four need points. All are exact up to 10 items. O(n^2 log n) time and O(n^2) memory,
    for at most 5,000 items.

    Parameters
    ----------
    data
        Points or distances.
    k
        The number of clusters.
    factor
        For target: the maximum ratio of a near-optimal energy to the minimum.
    shift
        For "centre perturbation": the center displacement, as a fraction of the data's radius.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    pandas.DataFrame
        A row for each notion.

    References
    ----------
    Ackerman and Ben-David (2009), Clusterability: a theoretical study.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> table = cl.criteria.clusterability(points, 2)
    >>> float(table["value"]["worst pair ratio"]), table["kind"]["worst pair ratio"]
    (1.6, 'exact')
    """
    data = as_data(data)
    items, matrix = compute_item_distances(data, "clusterability", MAX_ITEMS)
    require_k(k, len(items), "clusterability")
    if not (factor >= 1 and shift > 0):
        raise InputError(
            f"factor must be at least 1 and shift positive; got factor={factor}, shift={shift}."
        )
    tree = hierarchy.linkage(squareform(matrix, checks=False), "single")
    if (distinct_count := 1 + np.count_nonzero(tree[:, 2])) < k:
        raise InputError(f"k must not exceed the {distinct_count} distinct items; got {k}.")
    # A cluster of coincident items has width 0, so infinite ratios are correct.
    with np.errstate(divide="ignore"):
        rows = _compute_distance_rows(matrix, tree, k)
        if isinstance(data, Points):
            rng = make_rng(random_seed)
            rows |= _compute_kmeans_rows(data.complete().numeric().values, k, factor, shift, rng)
    columns = ["value", "lower", "upper", "kind", "better"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="notion"), columns)


def _make_row(value: float, lower: float, upper: float, better: str) -> tuple:
    return value, lower, upper, Bounds(lower, upper).kind, better


def _compute_distance_rows(matrix: np.ndarray, tree: np.ndarray, k: int) -> dict[str, tuple]:
    """Return the distance-based rows. Any clustering better than 1 is a pruning of `tree`."""
    exact = len(matrix) <= MAX_EXACT
    candidates = enumerate_partitions(len(matrix), k) if exact else hierarchy.cut_tree(tree, k).T
    same_cluster = candidates[:, :, None] == candidates[:, None]
    stacked = np.broadcast_to(matrix, same_cluster.shape)
    nearest = stacked.min(axis=2, where=~same_cluster, initial=np.inf)
    farthest = stacked.max(axis=2, where=same_cluster, initial=0)
    pair_ratio = compute_separation(nearest.min(axis=1), farthest.max(axis=1)).max()
    strict_ratio = (
        1 / compute_separation(nearest, farthest).min(axis=1).max()
        if exact
        else _score_best_pruning(matrix, tree, k)
    )
    return {
        "worst pair ratio": _make_row(
            pair_ratio, pair_ratio, pair_ratio if exact else max(pair_ratio, 1), "larger"
        ),
        "strict separation": _make_row(
            strict_ratio, strict_ratio if exact else min(strict_ratio, 1), strict_ratio, "smaller"
        ),
    }


def _score_best_pruning(matrix: np.ndarray, tree: np.ndarray, k: int) -> float:
    """Return the minimum strict separation over prunings of `tree` into k nodes, in O(n^2)."""
    # best[node][j] is the minimax ratio over prunings of the node's subtree into j + 1 clusters.
    best = [np.zeros(1)] * len(matrix)
    for (left, right), ratio in zip(
        tree[:, :2].astype(int), compute_node_ratios(matrix, tree), strict=True
    ):
        costs = np.full(len(best[left]) + len(best[right]), np.inf)
        costs[0] = ratio
        cut_counts = np.add.outer(np.arange(len(best[left])), np.arange(len(best[right])))
        np.minimum.at(costs, cut_counts + 1, np.maximum.outer(best[left], best[right]))
        best.append(costs[:k])
    return best[-1][k - 1]


def _compute_kmeans_rows(
    values: np.ndarray,
    k: int,
    factor: float,
    shift: float,
    rng: np.random.Generator,
) -> dict[str, tuple]:
    n, total = len(values), compute_sum_of_squares(values, np.zeros(len(values), int))
    exact = n <= MAX_EXACT

    def search_partitions(cluster_count: int) -> tuple[np.ndarray, np.ndarray, np.float64]:
        """Return candidate clusterings, their energies and a lower bound on the optimum."""
        if exact or cluster_count == 1:
            partitions = enumerate_partitions(n, cluster_count) if exact else np.zeros((1, n), int)
        else:
            seeds = rng.integers(2**31, size=_RESTARTS // 2)
            # Half of the initializations have a guarantee on separable data; the rest vary more.
            initial_centers = [
                fit_separable_centers(values, cluster_count, rng) for _ in range(_RESTARTS // 2)
            ]
            fits = [KMeans(cluster_count, init=centers, n_init=1) for centers in initial_centers]
            fits += [KMeans(cluster_count, random_state=seed) for seed in seeds]
            partitions = np.array([fit.fit_predict(values) for fit in fits])
        energies = np.array([compute_sum_of_squares(values, codes) for codes in partitions])
        lower_bound = (
            np.inf if exact or cluster_count == 1 else bound_kmeans_energy(values, cluster_count)
        )
        return partitions, energies, np.minimum(lower_bound, energies.min())

    partitions, energies, lower_bound = search_partitions(k)
    _, coarser, coarser_bound = search_partitions(k - 1)
    min_energy, coarser_min, optimum = energies.min(), coarser.min(), partitions[energies.argmin()]
    near_optimal = partitions[energies <= factor * min_energy * (1 + EQUALITY_RTOL)]
    target = max(compute_partition_distance(candidate, optimum) for candidate in near_optimal)
    ratio, energy_delta = total / min_energy - 1, shift**2 * total
    upper_bound = min(min_energy / coarser_bound, 1) if min_energy else 0
    return {
        "variance ratio": _make_row(ratio, ratio, total / lower_bound - 1, "larger"),
        "separability": _make_row(
            min_energy / coarser_min, lower_bound / coarser_min, upper_bound, "smaller"
        ),
        "centre perturbation": _make_row(
            energy_delta / min_energy,
            energy_delta / min_energy,
            energy_delta / lower_bound,
            "smaller",
        ),
        "target": _make_row(target, target, target, "smaller")
        if exact
        else (target, 0.0, 1 - 1 / k, "estimate", "smaller"),
    }

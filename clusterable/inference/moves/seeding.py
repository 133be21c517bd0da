"""Initial labels for the objectives on distances and similarities."""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csgraph
from scipy.spatial.distance import squareform

from clusterable._numba.decorators import kernel
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import routine
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.objectives.extremes import ExtremeEnergy, Rule
from clusterable.models.objectives.medoids import MedoidEnergy
from clusterable.models.objectives.pair_sums import CutEnergy, PairSumEnergy

MAX_ROUNDS = 8
EDGES_PER_ITEM = 30  # the most that a contraction considers


@protocol.find_initial_labels.register
def _seed_medoids(energy: MedoidEnergy, rng: np.random.Generator) -> np.ndarray:
    return _search_medoids(energy.matrix, energy.prices, energy.space.k, rng)


@protocol.find_initial_labels.register
def _seed_pair_sums(energy: PairSumEnergy, rng: np.random.Generator) -> np.ndarray:
    return _search_medoids(energy.matrix, np.zeros(energy.space.n), energy.space.k, rng)


@protocol.find_initial_labels.register
def _seed_extremes(energy: ExtremeEnergy, rng: np.random.Generator) -> np.ndarray:
    """Use single linkage, which maximizes separation, or farthest-first centers, then refined."""
    matrix, k, n = energy.matrix, energy.space.slots, energy.space.n
    if energy.rule.is_ratio and rng.random() < 0.5:
        merged = linkage(squareform(matrix, checks=False), "single")[: n - k, :2].astype(int)
        return _label_components(merged.ravel(), n + np.arange(merged.size) // 2, 2 * n - k)[:n]
    centers, nearest = np.zeros(k, int), rng.random(n) + matrix.max()
    for group in range(k):  # Gonzalez's farthest-first traversal
        centers[group] = center = nearest.argmax()
        nearest = np.minimum(nearest, matrix[center])
        nearest[center] = -1
    for _ in range(MAX_ROUNDS if energy.rule == Rule.KCENTER or rng.random() < 0.5 else 0):
        labels, old_centers = _assign_to_centers(matrix, centers), centers.copy()
        for group in range(k):
            members = np.flatnonzero(labels == group)
            centers[group] = members[matrix[np.ix_(members, members)].max(axis=1).argmin()]
        if np.array_equal(centers, old_centers):
            break
    return _assign_to_centers(matrix, centers)


@protocol.find_initial_labels.register
def _seed_cut(energy: CutEnergy, rng: np.random.Generator) -> np.ndarray:
    """Isolate the items of lowest weighted degree, or run Karger's random edge contraction."""
    k, n = energy.space.slots, energy.space.n
    if rng.random() < 0.25:
        labels = np.zeros(n, int)
        labels[np.argsort(-energy.weights.sum(axis=1))[: k - 1]] = np.arange(1, k)
        return labels
    edges = energy.weights.tocoo(copy=False)
    selected = np.flatnonzero((edges.row < edges.col) & (edges.data < 0))
    with np.errstate(over="ignore"):  # an edge of negligible weight is contracted last
        times = rng.exponential(size=len(selected)) / -edges.data[selected]
    if len(selected) > EDGES_PER_ITEM * n:
        early = np.argpartition(times, EDGES_PER_ITEM * n)[: EDGES_PER_ITEM * n]
        selected, times = selected[early], times[early]
    graph = sparse.csr_array((times, (edges.row[selected], edges.col[selected])), (n, n))
    tree = csgraph.minimum_spanning_tree(graph).tocoo()
    first = np.argsort(tree.data)[: n - k]
    components = _label_components(tree.row[first], tree.col[first], n)
    return np.minimum(rng.permutation(components.max() + 1), k - 1)[components]


def _label_components(first: np.ndarray, second: np.ndarray, node_count: int) -> np.ndarray:
    graph = sparse.csr_array((np.ones(len(first)), (first, second)), (node_count, node_count))
    return csgraph.connected_components(graph, directed=False)[1]


def _assign_to_centers(matrix: np.ndarray, centers: np.ndarray) -> np.ndarray:
    labels = matrix[centers].argmin(axis=0)
    labels[centers] = np.arange(len(centers))  # duplicate items may both be centers
    return labels


def _search_medoids(
    matrix: np.ndarray, opening_costs: np.ndarray, k: int | None, rng: np.random.Generator
) -> np.ndarray:
    order = rng.permutation(len(matrix))
    is_center = np.zeros(len(matrix), bool)
    is_center[order[: k or 1]] = True
    _refine_centers(matrix, opening_costs, k is None, order, is_center)
    return canonicalize_labels(_assign_to_centers(matrix, np.flatnonzero(is_center)))


@routine
def _update_nearest(
    item: int, center: int, distance: float, nearest: np.ndarray, distances: np.ndarray
) -> None:
    """Record `center` if it is one of the item's nearest two."""
    if distance < distances[0, item]:
        nearest[1, item], distances[1, item] = nearest[0, item], distances[0, item]
        nearest[0, item], distances[0, item] = center, distance
    elif distance < distances[1, item]:
        nearest[1, item], distances[1, item] = center, distance


@kernel
def _refine_centers(
    matrix: np.ndarray,
    opening_costs: np.ndarray,
    free_k: bool,
    order: np.ndarray,
    is_center: np.ndarray,
) -> None:
    """Swap centers while the cost decreases, as in FasterPAM; if `free_k`, also add and drop them.

    One O(n) pass evaluates a candidate against all centers, from each item's nearest two.
    """
    n = len(matrix)
    nearest, distances, loss = np.full((2, n), -1), np.empty((2, n)), np.empty(n)
    added, dropped, idle = -1, -1, 0
    for step in range(MAX_ROUNDS * n):
        for item in range(n if step == 0 or idle == 0 else 0):
            if step == 0 or (dropped >= 0 and dropped in (nearest[0, item], nearest[1, item])):
                distances[0, item] = distances[1, item] = np.inf
                for center in range(n):
                    if is_center[center]:
                        _update_nearest(item, center, matrix[item, center], nearest, distances)
            elif added >= 0:
                _update_nearest(item, added, matrix[added, item], nearest, distances)
        candidate, idle = order[step % n], idle + 1
        if idle > n:
            return
        # An existing center is given infinite distances, which yields the cost of dropping one.
        opens, energy_delta = not is_center[candidate], 0.0
        loss[:] = 0
        for item in range(n):
            distance = matrix[candidate, item] if opens else np.inf
            energy_delta += min(distance - distances[0, item], 0.0)
            loss[nearest[0, item]] += min(distance, distances[1, item]) - min(
                distance, distances[0, item]
            )
        removed, min_loss = -1, 0.0 if free_k else np.inf
        for center in range(n):
            if is_center[center] and loss[center] - opening_costs[center] < min_loss:
                removed, min_loss = center, loss[center] - opening_costs[center]
        if (opens or free_k) and energy_delta + min_loss + opens * opening_costs[candidate] < 0:
            added, dropped, idle = candidate if opens else -1, removed, 0
            is_center[candidate] = True
            if removed >= 0:
                is_center[removed] = False

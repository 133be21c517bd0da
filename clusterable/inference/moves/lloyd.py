"""A fast search for k-means optima: greedy seeding, Lloyd's iteration and center relocation."""

import numpy as np

from clusterable._numba.decorators import kernel, subroutine
from clusterable._numba.simd import WIDTH, Vector, allocate_aligned, broadcast, load, store, where
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import inline, routine
from clusterable.models.objectives.kmeans import KMeansEnergy


@protocol.find_initial_labels.register
def _find_initial_labels(energy: KMeansEnergy, rng: np.random.Generator) -> np.ndarray:
    return search_means(energy.points, energy.space.slots, 2, rng)[0]


@inline
def _compute_block_squares(
    columns: np.ndarray, first: int, centers: np.ndarray, group: int
) -> Vector:
    """Compute squared distances to one center, with one point per lane."""
    square = broadcast(0, np.float64)
    for axis in range(len(columns)):
        offset = load(columns, (axis, first)) - centers[group, axis]
        square += offset * offset
    return square


@routine
def _fill_squared_distances(
    columns: np.ndarray, centers: np.ndarray, group: int, out: np.ndarray
) -> None:
    for first in range(0, columns.shape[1], WIDTH):
        store(out, (first,), _compute_block_squares(columns, first, centers, group))


@routine
def _assign_labels(
    columns: np.ndarray, centers: np.ndarray, skip: int, labels: np.ndarray, work: np.ndarray
) -> None:
    """Label by nearest center; `work` gets the nearest and second-nearest squared distances."""
    for first in range(0, columns.shape[1], WIDTH):
        nearest = second = broadcast(np.inf, np.float64)
        chosen = broadcast(0, np.int64)
        for group in range(len(centers)):
            if group != skip:
                square = _compute_block_squares(columns, first, centers, group)
                chosen = where(square < nearest, group, chosen)
                second = np.minimum(second, np.maximum(square, nearest))
                nearest = np.minimum(square, nearest)
        store(labels, (first,), chosen)
        store(work, (0, first), nearest)
        store(work, (1, first), second)


@routine
def _seed_center(
    columns: np.ndarray,
    n: int,
    centers: np.ndarray,
    group: int,
    work: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Set a center to the best of 4 points drawn by squared distance, as in greedy k-means++."""
    nearest, square = work[0], work[2]
    total, lowest, chosen = 0.0, np.inf, 0
    for item in range(n):
        total += nearest[item]
    for _ in range(4):
        remaining, candidate = rng.random() * total, 0
        while candidate < n - 1 and remaining >= nearest[candidate]:
            remaining -= nearest[candidate]
            candidate += 1
        for axis in range(len(columns)):
            centers[group, axis] = columns[axis, candidate]
        _fill_squared_distances(columns, centers, group, square)
        cost = 0.0
        for item in range(n):
            cost += square[item] if square[item] < nearest[item] else nearest[item]
        if cost < lowest:
            lowest, chosen = cost, candidate
    for axis in range(len(columns)):
        centers[group, axis] = columns[axis, chosen]
    _fill_squared_distances(columns, centers, group, square)
    for item in range(n):
        nearest[item] = square[item] if square[item] < nearest[item] else nearest[item]


@subroutine
def _run_lloyd(
    columns: np.ndarray, n: int, centers: np.ndarray, labels: np.ndarray, work: np.ndarray
) -> float:
    """Run Lloyd's iteration until the relative decrease in energy is below 1e-4."""
    k, d = centers.shape
    energy, sums = np.inf, np.zeros((k, d))
    sizes, old_labels = np.zeros(k, np.int64), np.full(n, -1)
    while True:
        _assign_labels(columns, centers, -1, labels, work)
        previous, energy, item = energy, 0.0, 0
        for point in range(n):
            energy += work[0, point]
        _update_sums(columns, labels, old_labels, sums, sizes)
        # Duplicate points can leave a cluster empty; give it a point from a larger cluster.
        for group in range(k):
            while sizes[group] == 0:
                if sizes[labels[item]] > 1:
                    labels[item] = group
                    _update_sums(columns, labels, old_labels, sums, sizes)
                item += 1
        if not energy < previous * 0.9999:
            return energy
        _update_centers(centers, sums, sizes)


@routine
def _update_centers(centers: np.ndarray, sums: np.ndarray, sizes: np.ndarray) -> None:
    for group in range(len(centers)):
        for axis in range(centers.shape[1]):
            centers[group, axis] = sums[group, axis] / max(sizes[group], 1)


@routine
def _update_sums(
    columns: np.ndarray,
    labels: np.ndarray,
    old_labels: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Update the clusters' sums and sizes for the points that have moved."""
    for item in range(len(old_labels)):
        old, new = old_labels[item], labels[item]
        if old != new:
            old_labels[item] = new
            sizes[new] += 1
            for axis in range(len(columns)):
                sums[new, axis] += columns[axis, item]
            if old >= 0:
                sizes[old] -= 1
                for axis in range(len(columns)):
                    sums[old, axis] -= columns[axis, item]


def pad_columns(points: np.ndarray) -> np.ndarray:
    """Transpose the n x d points to d rows, zero-padded to a multiple of WIDTH."""
    n, d = points.shape
    columns = allocate_aligned((d, -(-n // WIDTH) * WIDTH), np.float64)
    columns[:, :n] = points.T
    return columns


def search_means(
    points: np.ndarray, k: int, max_failed_moves: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return the labels and cost of a low-cost k-means solution.

    After seeding, a center with a low removal cost is relocated to a high-cost region, until
    `max_failed_moves` consecutive relocations bring no improvement.
    """
    return _search_means(pad_columns(points), len(points), k, max_failed_moves, rng)


@kernel
def _search_means(
    columns: np.ndarray, n: int, k: int, max_failed_moves: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    d, padded_count = columns.shape
    centers, work = np.empty((k, d)), np.empty((3, padded_count))
    labels, loss = np.zeros(padded_count, np.int64), np.empty(k)
    start = int(rng.random() * n)
    for axis in range(d):
        centers[0, axis] = columns[axis, start]
    _fill_squared_distances(columns, centers, 0, work[0])
    for group in range(1, k):
        _seed_center(columns, n, centers, group, work, rng)
    best = _run_lloyd(columns, n, centers, labels, work)
    best_labels, best_centers, failures = labels[:n].copy(), centers.copy(), 0
    while failures < max_failed_moves and k > 1:
        centers = best_centers.copy()
        _assign_labels(columns, centers, -1, labels, work)
        loss[:] = 0
        for item in range(n):
            loss[labels[item]] += work[1, item] - work[0, item]
        relocated = 0
        for _ in range(failures % k + 1):
            for group in range(k):
                relocated = group if loss[group] < loss[relocated] else relocated
            loss[relocated] = np.inf
        _assign_labels(columns, centers, relocated, labels, work)
        _seed_center(columns, n, centers, relocated, work, rng)
        energy = _run_lloyd(columns, n, centers, labels, work)
        failures = 0 if energy < best * 0.999 else failures + 1
        if energy < best:
            best, best_labels, best_centers = energy, labels[:n].copy(), centers
    return best_labels, best


@kernel
def refine_means(columns: np.ndarray, n: int, centers: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the labels and cost of the optimum that Lloyd's iteration reaches from `centers`.

    `columns` is the result of `pad_columns` for n points.
    """
    labels = np.zeros(columns.shape[1], np.int64)
    energy = _run_lloyd(columns, n, centers, labels, np.empty((3, columns.shape[1])))
    return labels[:n], energy


@kernel
def run_lloyd_steps(
    columns: np.ndarray, n: int, centers: np.ndarray, step_count: int
) -> np.ndarray:
    """Return the labels after `step_count` steps from `centers`; clusters may be empty."""
    labels, work = np.zeros(columns.shape[1], np.int64), np.empty((2, columns.shape[1]))
    sums, sizes = np.zeros(centers.shape), np.zeros(len(centers), np.int64)
    old_labels = np.full(n, -1)
    for _ in range(step_count):
        _assign_labels(columns, centers, -1, labels, work)
        _update_sums(columns, labels, old_labels, sums, sizes)
        _update_centers(centers, sums, sizes)
    return labels[:n]

"""Nearest-neighbor search and the neighbor graph."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from clusterable._numba.decorators import kernel

MAX_TREE_COLUMNS = 6
"""Above this dimension, a k-d tree prunes too little to beat matrix products."""
BLOCK_CELLS = 2**19
"""Entries per block of dot products, chosen to fit in the CPU cache."""


def find_neighbors(
    points: np.ndarray, count: int, queries: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances and indices of the `count` nearest points to each query.

    If `queries` is None, query each point and exclude the point itself.
    """
    if queries is None:
        distances, indices = find_neighbors(points, count + 1, points)
        # With duplicate rows, a point need not be first among its own results, or be in them.
        not_self = indices != np.arange(len(points))[:, None]
        not_self[not_self.all(axis=1), -1] = False
        return distances[not_self].reshape(-1, count), indices[not_self].reshape(-1, count)
    if points.shape[1] <= MAX_TREE_COLUMNS:
        return KDTree(points).query(queries, np.arange(1, count + 1))
    center = points.mean(axis=0)
    points = points - center
    half_norms = np.einsum("ij,ij->i", points, points) / 2
    distances = np.empty((len(queries), count))
    indices = np.empty((len(queries), count), np.int64)
    block_size = max(BLOCK_CELLS // len(points), 64)
    for start in range(0, len(queries), block_size):
        rows = slice(start, start + block_size)
        block = queries[rows] - center
        _select_smallest(block @ points.T, half_norms, distances[rows], indices[rows])
        distances[rows] = 2 * distances[rows] + np.einsum("ij,ij->i", block, block)[:, None]
    return np.sqrt(np.maximum(distances, 0)), indices


def build_arc_matrix(weights: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Return the directed graph with arcs from node i to `indices[i]`, weighted by `weights[i]`."""
    n, count = indices.shape
    return sparse.csr_array((weights.ravel(), indices.ravel(), np.arange(n + 1) * count), (n, n))


def build_jaccard_graph(indices: np.ndarray) -> sparse.csr_array:
    """Return a symmetric graph weighted by the Jaccard index of the endpoints' neighborhoods."""
    arcs = build_arc_matrix(
        _compute_jaccard_weights(np.ascontiguousarray(indices, np.int64)), indices
    )
    return sparse.csr_array(arcs + arcs.T) / 2


@kernel
def _select_smallest(
    products: np.ndarray, half_norms: np.ndarray, values: np.ndarray, indices: np.ndarray
) -> None:
    """Write each row's smallest `half_norms - products`, ascending, to `values` and `indices`."""
    count = values.shape[1]
    values[:] = np.inf
    for row in range(len(products)):
        threshold = np.inf
        for column in range(len(half_norms)):
            value = half_norms[column] - products[row, column]
            if value < threshold:
                slot = count - 1
                while slot > 0 and values[row, slot - 1] > value:
                    values[row, slot] = values[row, slot - 1]
                    indices[row, slot] = indices[row, slot - 1]
                    slot -= 1
                values[row, slot], indices[row, slot] = value, column
                threshold = values[row, count - 1]


@kernel
def _compute_jaccard_weights(indices: np.ndarray) -> np.ndarray:
    """Compute each arc's Jaccard index. A point is in its own neighborhood, so none is 0."""
    n, count = indices.shape
    marked, overlaps = np.full(n, -1), np.empty((n, count))
    for point in range(n):
        marked[point] = point
        for neighbor in indices[point]:
            marked[neighbor] = point
        for rank in range(count):
            intersection = 1
            for second_neighbor in indices[indices[point, rank]]:
                intersection += marked[second_neighbor] == point
            overlaps[point, rank] = intersection / (2 * count + 2 - intersection)
    return overlaps

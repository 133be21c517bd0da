"""Compiled statistics of a graph's nodes and edges."""

import numpy as np
from scipy import sparse

from clusterable._numba.decorators import kernel

CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The `indptr`, `indices` and `data` of a CSR matrix."""


def get_csr_arrays(matrix: sparse.csr_array) -> CsrArrays:
    """Return the arrays of `matrix`, in the one set of dtypes that the kernels are compiled for."""
    return np.asarray(matrix.indptr, np.int32), np.asarray(matrix.indices, np.int32), matrix.data


@kernel
def compute_strengths(graph: CsrArrays, labels: np.ndarray) -> np.ndarray:
    """Return absolute weights by sign (positive first), target (own cluster first) and node."""
    indptr, indices, weights = graph
    result = np.zeros((2, 2, len(labels)))
    for node in range(len(labels)):
        for edge in range(indptr[node], indptr[node + 1]):
            is_external = labels[indices[edge]] != labels[node]
            result[int(weights[edge] < 0), int(is_external), node] += abs(weights[edge])
    return result


@kernel
def measure_extent(graph: CsrArrays, start: int, stop: int) -> tuple[float, int, int]:
    """Return the width, depth and largest component size of the nodes `start` to `stop` - 1.

    The width is the size of a typical node's level in a breadth-first search from a peripheral
    node. The search follows only edges that are heavy for one of their endpoints.
    """
    indptr, indices, weights = graph
    depth, queue, min_weight = np.zeros(stop, np.int32), np.empty(stop, np.int32), np.zeros(stop)
    for node in range(start, stop):
        total, squares = 1e-300, 0.0
        for edge in range(indptr[node], indptr[node + 1]):
            weight = max(weights[edge], 0.0)
            total, squares = total + weight, squares + weight**2
        min_weight[node] = squares / total / 2
    squared_widths, max_depth, max_size = 0.0, 0, 0
    for root in range(start, stop):
        if depth[root]:
            continue
        tail = 0
        for sign in -1, 1:  # the first search only finds a peripheral node
            queue[0] = queue[tail - 1] if tail else root
            depth[queue[0]], head, tail = sign, 0, 1
            while head < tail:
                node = queue[head]
                head += 1
                for edge in range(indptr[node], indptr[node + 1]):
                    other = indices[edge]
                    is_new = start <= other < stop and depth[other] * sign <= 0
                    if is_new and weights[edge] > min(min_weight[node], min_weight[other]):
                        depth[other], queue[tail] = depth[node] + sign, other
                        tail += 1
        width = 0
        for index in range(tail):
            width = width + 1 if index and depth[queue[index]] == depth[queue[index - 1]] else 1
            squared_widths += 2 * width - 1
        max_depth, max_size = max(max_depth, depth[queue[tail - 1]]), max(max_size, tail)
    return squared_widths / (stop - start), max_depth, max_size


@kernel
def run_lanczos(
    graph: CsrArrays, scales: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Tridiagonalize the positive weights, multiplied on both sides by `scales`.

    The first row of `basis` is the initial unit vector, and the others are output.
    """
    indptr, indices, weights = graph
    steps, n = basis.shape
    diagonal, off_diagonal = np.zeros(steps), np.zeros(steps)
    previous, current, scaled = np.zeros(n), np.empty(n), np.empty(n)
    for node in range(n):
        current[node] = basis[0, node]
    for step in range(steps):
        for node in range(n):
            basis[step, node], scaled[node] = current[node], current[node] * scales[node]
        projection, squares = 0.0, 0.0
        for node in range(n):
            total = 0.0
            for edge in range(indptr[node], indptr[node + 1]):
                total += max(weights[edge], 0.0) * scaled[indices[edge]]
            previous[node] = total * scales[node] - off_diagonal[step - 1] * previous[node]
            projection += previous[node] * current[node]
        for node in range(n):
            previous[node] -= projection * current[node]
            squares += previous[node] ** 2
        diagonal[step], off_diagonal[step] = projection, np.sqrt(squares)
        if squares < 1e-12:
            return diagonal[: step + 1], off_diagonal[:step]
        for node in range(n):
            previous[node] /= off_diagonal[step]
        previous, current = current, previous
    return diagonal, off_diagonal[:-1]


@kernel
def compute_neighbor_means(graph: CsrArrays, values: np.ndarray, split: int) -> np.ndarray:
    """Return two rows: the weighted mean of `values` over each node's neighbors, and its variance.

    The variance is that of redrawing the neighbors among the nodes before and from `split`.
    """
    indptr, indices, weights = graph
    n = len(values)
    result = np.zeros((2, n))
    for node in range(n):
        strength, total = 0.0, 0.0
        for edge in range(indptr[node], indptr[node + 1]):
            strength += abs(weights[edge])
            total += weights[edge] * values[indices[edge]]
        if strength == 0:
            continue
        mean, squares, first, second = total / strength, 0.0, 0.0, 0.0
        for edge in range(indptr[node], indptr[node + 1]):
            term = weights[edge] * values[indices[edge]] - abs(weights[edge]) * mean
            squares += term**2
            first += term * (indices[edge] < split)
            second += term * (indices[edge] >= split)
        squares -= first**2 / (split - (node < split)) + second**2 / (n - split - (node >= split))
        result[0, node], result[1, node] = mean, squares / strength**2
    return result


@kernel
def count_cycles(graph: CsrArrays, nodes: np.ndarray, length: int) -> np.ndarray:
    """Return, for each edge of `nodes`, the number of cycles of `length` (3 or 4) through it."""
    indptr, indices, _ = graph
    marks, edge = np.full(len(indptr), -1), 0
    for node in nodes:
        edge += indptr[node + 1] - indptr[node]
    counts, edge = np.zeros(edge, np.int64), 0
    for node in nodes:
        neighbors = indices[indptr[node] : indptr[node + 1]]
        for second in neighbors:
            marks[second] = node
        for second in neighbors:
            for third in indices[indptr[second] : indptr[second + 1]]:
                if length == 3:
                    counts[edge] += marks[third] == node
                elif third != node:
                    for fourth in indices[indptr[third] : indptr[third + 1]]:
                        counts[edge] += marks[fourth] == node and fourth != second
            edge += 1
    return counts

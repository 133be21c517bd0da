"""The test for a bottleneck between two clusters of any shape.

A row's depth is the length of its shortest path in the neighbor graph to the clusters' boundary.
The number of rows at a depth is the cross-section there, however the clusters curve. A bottleneck
is a cross-section at the boundary that is much smaller than some on each side.
"""

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtri_exp

from clusterable._numba.decorators import inline, kernel
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.tabular.dip import (
    MIN_Z,
    compare_rates,
    count_below,
    count_between,
)
from clusterable.data.preprocessing.neighbors import build_arc_matrix, find_neighbors


class DistanceGraph:
    """The symmetric nearest-neighbor graph of `points`, weighted by distance."""

    def __init__(self, points: np.ndarray, neighbor_count: int) -> None:
        distances, self.neighbors = find_neighbors(points, neighbor_count)
        self.points, self.radii = points, distances[:, -1]
        self.spacings = distances[:, min(2, neighbor_count - 1)]
        arcs = build_arc_matrix(distances + 1e-300, self.neighbors)
        graph = sparse.csr_array(arcs.maximum(arcs.T))
        self.edges = graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data


class Boundary:
    """The edges between two sets of rows, or their closest pairs if there is none."""

    def __init__(self, graph: DistanceGraph, first: np.ndarray, second: np.ndarray) -> None:
        self.graph, self.sides, n = graph, (first, second), len(graph.points)
        starts, targets, lengths = graph.edges
        degrees = starts[first + 1] - starts[first]
        edges = np.arange(degrees.sum()) + np.repeat(starts[first + 1] - degrees.cumsum(), degrees)
        is_crossing = np.bincount(second, minlength=n)[targets[edges]] > 0
        self.ends = np.array([np.repeat(first, degrees), targets[edges]])[:, is_crossing]
        self.lengths = lengths[edges[is_crossing]]
        if not is_crossing.any():
            distances, partners = find_neighbors(graph.points[second], 1, graph.points[first])
            closest = np.argsort(distances[:, 0])[:8]
            self.ends = np.array([first[closest], second[partners[closest, 0]]])
            self.lengths = distances[closest, 0]
        self.depths = np.full(n, np.inf)
        """From the midpoints of the boundary's edges, and negative on the first side."""
        _find_depths(*graph.edges, self.ends, self.lengths, self.depths)
        self.reached = [side[np.isfinite(self.depths[side])] for side in self.sides]

    def compute_bottleneck_z(self, row_count: float) -> float:
        """Score the narrowest window, allowing for its position among `row_count` rows."""
        spacing = max(np.sort(self.graph.spacings[side])[len(side) // 2] for side in self.sides)
        minimum = max(SETTINGS.min_window * spacing, 1e-9 * self.lengths.max(), 1e-200)
        widths = np.append(minimum * 1.6 ** np.arange(8), max(self.lengths.min(), minimum))
        sides = np.sort(-self.depths[self.reached[0]]), np.sort(self.depths[self.reached[1]])
        pooled = np.sort(self.depths[np.isfinite(self.depths)])
        scores, counts = np.full((2, len(widths), 3), np.inf)
        _score_windows(sides, pooled, widths, SETTINGS.bottleneck_noise, scores, counts)
        # A window of c rows has about n / (c + 4) independent positions.
        log_p_values = log_ndtr(-scores) + np.log(row_count / (counts + 4))
        return float(-ndtri_exp(min(log_p_values.min(), log_ndtr(-MIN_Z))))


@kernel
def _find_depths(
    starts: np.ndarray,
    targets: np.ndarray,
    lengths: np.ndarray,
    ends: np.ndarray,
    end_lengths: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Run Dijkstra's search on the 4,000 nearest rows. SciPy's cannot stop at a number of rows."""
    n, size, count = len(depths), np.int64(0), 0
    bounds, signs, is_end = np.empty(n), np.empty(n), np.zeros(n, np.bool_)
    heap = np.empty((len(targets) + ends.size, 2))
    bounds[:] = np.inf
    for side in range(2):
        for edge in range(len(end_lengths)):
            row, depth = ends[side, edge], end_lengths[edge] / 2
            if depth < bounds[row]:
                bounds[row], signs[row], is_end[row] = depth, 2 * side - 1, True
                size = _push_row(heap, size, depth, row)
    while size and count < 4000:
        depth, row, size = heap[0, 0], int(heap[0, 1]), _pop_row(heap, size)
        if depths[row] == np.inf:
            depths[row], count = signs[row] * depth, count + 1
            for edge in range(starts[row], starts[row + 1]):
                other = targets[edge]
                if depth + lengths[edge] < bounds[other] and not is_end[other]:
                    bounds[other], signs[other] = depth + lengths[edge], signs[row]
                    size = _push_row(heap, size, bounds[other], other)


@inline
def _push_row(heap: np.ndarray, size: np.int64, depth: float, row: int) -> np.int64:
    index = size
    while index and heap[(index - 1) // 2, 0] > depth:
        parent = (index - 1) // 2
        heap[index, 0], heap[index, 1], index = heap[parent, 0], heap[parent, 1], parent
    heap[index, 0], heap[index, 1] = depth, row
    return size + 1


@inline
def _pop_row(heap: np.ndarray, size: np.int64) -> np.int64:
    index, last = 0, size - 1
    while 2 * index + 1 < last:
        child = 2 * index + 1
        child += heap[child + 1, 0] < heap[child, 0]
        if heap[child, 0] >= heap[last, 0]:
            break
        heap[index, 0], heap[index, 1], index = heap[child, 0], heap[child, 1], child
    heap[index, 0], heap[index, 1] = heap[last, 0], heap[last, 1]
    return last


@kernel
def _score_windows(
    sides: tuple[np.ndarray, np.ndarray],
    pooled: np.ndarray,
    widths: np.ndarray,
    noise: float,
    scores: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Write each window's row count and its score against the weaker side, at three positions."""
    for index in range(len(widths)):
        for position in range(3):
            width = widths[index]
            below = width * (0.2 + 0.3 * position)
            counts[index, position] = count = count_between(pooled, -below, width - below)
            for depths, edge in ((sides[0], below), (sides[1], width - below)):
                best = -np.inf
                for unit in (width, max(width / 3, widths[0])):
                    # Where a side's cross-section is measured, in units from the window's edge.
                    for start, end in ((0, 1), (0, 3), (1, 2), (1, 5), (2, 4), (4, 8)):
                        peak = count_below(depths, edge + end * unit)
                        peak -= count_below(depths, edge + start * unit)
                        if peak:
                            score = compare_rates(count, width, peak, (end - start) * unit, noise)
                            best = max(best, score)
                scores[index, position] = min(scores[index, position], best)

"""Null models: random copies of data that keep its scale or its degrees, but no clusters."""

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable._numba.decorators import kernel
from clusterable.data.containers import Graph, Points

SWAPS_PER_EDGE = 4


def draw_uniform_box(points: Points, rng: np.random.Generator) -> Points:
    """Return uniform points with the same principal variances: the flattest unimodal null."""
    n, d = points.values.shape
    stds = np.linalg.svd(points.values - points.values.mean(axis=0), compute_uv=False) / np.sqrt(n)
    values = (rng.random((n, d)) - 0.5) * (np.pad(stds, (0, d - len(stds))) * np.sqrt(12))
    return Points(points.items, points.columns, values)


def rewire_edges(graph: Graph, rng: np.random.Generator) -> Graph:
    """Return a random simple graph with the same degrees, and the weights permuted."""
    edges = sparse.triu(graph.adjacency, format="coo")
    endpoints = np.array([edges.row, edges.col], np.int64)
    if edges.nnz > 1:
        _swap_endpoints(endpoints, len(graph.items), SWAPS_PER_EDGE * edges.nnz, rng)
    return _build_graph(graph.items, endpoints, rng.permutation(edges.data))


def shuffle_signs(graph: Graph, rng: np.random.Generator) -> Graph:
    """Return the same edges, with their signed weights permuted."""
    edges = sparse.triu(graph.adjacency, format="coo")
    return _build_graph(graph.items, np.array([edges.row, edges.col]), rng.permutation(edges.data))


def _build_graph(items: pd.Index, endpoints: np.ndarray, weights: np.ndarray) -> Graph:
    entries = (np.tile(weights, 2), (endpoints.ravel(), endpoints[::-1].ravel()))
    return Graph(items, sparse.csr_array(entries, shape=(len(items),) * 2))


@kernel
def _swap_endpoints(
    endpoints: np.ndarray, n: int, attempt_count: int, rng: np.random.Generator
) -> None:
    """Apply random double edge swaps to `endpoints`, rejecting loops and multi-edges."""
    edge_count = endpoints.shape[1]
    # CSR adjacency lists; `slot` has the index in `neighbors` of each endpoint.
    indptr = np.zeros(n + 1, np.int64)
    for node in endpoints.ravel():
        indptr[node + 1] += 1
    indptr = np.cumsum(indptr)
    offsets, slot, neighbors = (
        indptr.copy(),
        np.empty_like(endpoints),
        np.empty(2 * edge_count, np.int32),
    )
    for edge in range(edge_count):
        for side in range(2):
            slot[side, edge] = offsets[endpoints[side, edge]]
            neighbors[slot[side, edge]] = endpoints[1 - side, edge]
            offsets[endpoints[side, edge]] += 1
    for attempt in range(attempt_count):
        first, choice = attempt % edge_count, int(rng.random() * 4 * edge_count)
        second, side, second_side = choice >> 2, choice & 1, choice >> 1 & 1
        a, b = endpoints[side, first], endpoints[1 - side, first]
        c, d = endpoints[second_side, second], endpoints[1 - second_side, second]
        is_rejected = a == d or b == c
        for node, target in ((a, d), (c, b)):
            if indptr[node + 1] - indptr[node] > indptr[target + 1] - indptr[target]:
                node, target = target, node
            for neighbor in neighbors[indptr[node] : indptr[node + 1]]:
                is_rejected |= neighbor == target
        if not is_rejected:
            slot_b, slot_d = slot[1 - side, first], slot[1 - second_side, second]
            neighbors[slot[side, first]], neighbors[slot[second_side, second]] = d, b
            neighbors[slot_b], neighbors[slot_d] = c, a
            endpoints[1 - side, first], endpoints[1 - second_side, second] = d, b
            slot[1 - side, first], slot[1 - second_side, second] = slot_d, slot_b

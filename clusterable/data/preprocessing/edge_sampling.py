"""Random subsets of a graph's edges, and subsets of its components."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from clusterable.data.containers import Graph


def draw_edge_keys(graph: Graph, rng: np.random.Generator) -> sparse.csr_array:
    """Return a symmetric matrix with a uniform number in (0, 1] for each linked pair."""
    upper = sparse.csr_array(sparse.triu(graph.adjacency))
    upper.data = 1 - rng.random(upper.nnz)
    return upper + upper.T


def select_edges(graph: Graph, mask: sparse.csr_array) -> Graph:
    """Return `graph` with only the pairs that are true in the symmetric `mask`."""
    matrices = {name: getattr(graph, name) for name in ("adjacency", "arcs", "repeats")}
    return graph.replace(**{name: m * mask for name, m in matrices.items() if m is not None})


def resample_edges(graph: Graph, fraction: float, rng: np.random.Generator) -> Graph:
    """Keep each linked pair with probability `fraction`.

    If most pairs have a weight, zero is an extreme value and not a missing one. The other pairs
    then get the mean weight of their endpoints.
    """
    is_dropped = draw_edge_keys(graph, rng) > fraction
    result = select_edges(graph, (graph.adjacency != 0) > is_dropped)
    if not (graph.weighted and is_dense(graph)):
        return result
    means = result.adjacency.sum(axis=1) / np.maximum(np.diff(result.adjacency.indptr), 1)
    halves = is_dropped * (means / 2)
    return result.replace(adjacency=sparse.csr_array(result.adjacency + halves + halves.T))


def is_dense(graph: Graph) -> bool:
    """Return whether most pairs are linked."""
    return graph.adjacency.nnz > len(graph.items) ** 2 / 2


def drop_weights(graph: Graph) -> Graph:
    """Return the undirected graph of the linked pairs."""
    return Graph(graph.items, (graph.adjacency != 0).astype(float))


def find_core_nodes(adjacency: sparse.csr_array, min_size: int) -> np.ndarray:
    """Return the nodes in components of at least `min_size` nodes.

    If the smaller components have as many independent cycles, only isolated nodes are excluded.
    """
    components = connected_components(adjacency, directed=False)[1]
    sizes = np.bincount(components)
    cycle_counts = np.bincount(components, np.diff(adjacency.indptr)) / 2 - sizes + 1
    is_large = sizes >= min_size
    if cycle_counts[is_large].sum() <= cycle_counts[~is_large].sum():
        is_large = sizes > 1
    return np.flatnonzero(is_large[components])

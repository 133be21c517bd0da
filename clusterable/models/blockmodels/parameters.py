"""Validation of block model parameters, and graph sampling in O(edges) time."""

from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.models.blockmodels.description.network import (
    MAX_EDGES,
    Weights,
    choose_weight_mode,
    get_edge_matrix,
    has_count_weights,
)


def prepare_graph(
    data: Any, caller: str, directed: bool, weights: bool | Weights, sides: bool = True
) -> tuple[Graph, Weights]:
    """Return `data` as a graph without the disabled features, and its weight mode."""
    graph = as_graph(data, caller)
    if weights not in (True, False, *get_args(Weights)):
        raise InputError(f'weights must be True, False, "counts" or "ranks"; got {weights!r}.')
    notes = graph.notes
    if graph.directed and not directed:
        graph = graph.replace(arcs=None, repeats=None)
        notes = (*notes, "Directions were set aside.")
    if get_edge_matrix(graph).nnz == 0:
        raise InputError(f"{caller} needs a graph with at least one edge; got 0 edges.")
    weight_mode = (
        weights if isinstance(weights, str) else choose_weight_mode(graph) if weights else "ignored"
    )
    if weight_mode == "ignored" and np.ptp(get_edge_matrix(graph).data):
        notes += ("Edge weights were set aside: the block model uses only which pairs are linked.",)
    if weight_mode == "counts" and not has_count_weights(graph):
        values = get_edge_matrix(graph).data
        raise InputError(
            f'weights="counts" needs positive integers with a sum of at most {MAX_EDGES:,}; '
            f"got {values}, with minimum {values.min():g} and sum {values.sum():g}."
        )
    return graph.replace(
        notes=tuple(dict.fromkeys(notes)), sides=graph.sides if sides else None
    ), weight_mode


def get_edge_counts(graph: Graph, weights: Weights) -> sparse.csr_array:
    """The number of edges from each node to each node."""
    return get_edge_matrix(graph) if weights == "counts" else abs(get_edge_matrix(graph).sign())


def check_matrix(
    name: str, value: ArrayLike, k: int, directed: bool = False, signed: bool = False
) -> np.ndarray:
    """`value` as a k x k array: symmetric unless `directed`, and non-negative unless `signed`."""
    matrix = np.asarray(value, dtype=float)
    if matrix.shape != (k, k):
        raise InputError(f"{name} must be {k} x {k} for {k} groups; got shape {matrix.shape}.")
    if not (np.isfinite(matrix).all() and (signed or (matrix >= 0).all())):
        raise InputError(
            f"{name} must be finite{'' if signed else ' and non-negative'}; got {matrix}."
        )
    if not (directed or np.allclose(matrix, matrix.T)):
        raise InputError(f"{name} must be symmetric for an undirected graph; got {matrix}.")
    return matrix if directed else (matrix + matrix.T) / 2


def require_probabilities(affinity: np.ndarray, n: int) -> None:
    if affinity.max() > n:
        raise InputError(
            f"affinity must be at most n = {n}; got {affinity.max():g}, a probability above 1."
        )


def check_sizes(sizes: ArrayLike, *shape: int) -> np.ndarray:
    """Validate `sizes`, fractions or counts, and normalize it to sum to 1 along the last axis."""
    fractions = np.asarray(sizes, dtype=float)
    if fractions.shape != shape or not (np.isfinite(fractions).all() and (fractions > 0).all()):
        expected = " x ".join(map(str, shape))
        raise InputError(
            f"sizes must be {expected} positive numbers, one per group; got {fractions}."
        )
    return fractions / fractions.sum(axis=-1, keepdims=True)


def build_planted_affinity(k: int, c_in: float, c_out: float) -> np.ndarray:
    """The k x k matrix with `c_in` on the diagonal and `c_out` elsewhere."""
    return np.where(np.eye(k, dtype=bool), float(c_in), float(c_out))


def draw_edges(
    labels: np.ndarray,
    affinity: np.ndarray,
    propensity: np.ndarray | None,
    rng: np.random.Generator,
    directed: bool = False,
) -> np.ndarray:
    """Draw a graph as an edge list of shape (edges, 2).

    Without `propensity` a pair is an edge with probability affinity / n. With it, a pair has a
    Poisson number of edges with mean propensity_i propensity_j affinity / n, so rows can repeat.
    `propensity` has one row, or an outgoing and an incoming row.
    """
    if propensity is None:
        edges = _draw_bernoulli_edges(labels, affinity, directed, rng)
    else:
        edges = _draw_poisson_edges(
            labels, affinity, np.broadcast_to(propensity, (2, len(labels))), directed, rng
        )
    first, second = edges.T
    return edges[
        first != second if directed else (first < second) | (labels[first] != labels[second])
    ]


def draw_graph(
    labels: np.ndarray,
    affinity: np.ndarray,
    propensity: np.ndarray | None,
    directed: bool,
    rng: np.random.Generator,
) -> sparse.csr_array:
    """Call `draw_edges`, and return the sparse matrix of edge counts."""
    edges, n = draw_edges(labels, affinity, propensity, rng, directed), len(labels)
    matrix = sparse.csr_array((np.ones(len(edges)), edges.T), (n, n))
    return matrix if directed else matrix + matrix.T


def build_adjacency(edges: np.ndarray, n: int) -> sparse.csr_array:
    """The symmetric 0/1 matrix of an edge list."""
    ends = np.concatenate([edges, edges[:, ::-1]]).T
    return sparse.csr_array((np.ones(ends.shape[1], dtype=bool), ends), (n, n)).astype(float)


def _draw_bernoulli_edges(
    labels: np.ndarray, affinity: np.ndarray, directed: bool, rng: np.random.Generator
) -> np.ndarray:
    """Draw ordered pairs, with self-loops; only from blocks a <= b unless `directed`."""
    members = [np.flatnonzero(labels == group) for group in range(len(affinity))]
    blocks = [np.empty((0, 2), dtype=np.int64)]
    for a, b in np.argwhere(affinity if directed else np.triu(affinity)):
        cells, probability = len(members[a]) * len(members[b]), min(affinity[a, b] / len(labels), 1)
        chosen = rng.choice(cells, rng.binomial(cells, probability), replace=False)
        first, second = np.divmod(chosen, max(len(members[b]), 1))
        blocks.append(np.column_stack([members[a][first], members[b][second]]))
    return np.concatenate(blocks)


def _draw_poisson_edges(
    labels: np.ndarray,
    affinity: np.ndarray,
    propensity: np.ndarray,
    directed: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Like `_draw_bernoulli_edges`, with multi-edges."""
    k, order = len(affinity), np.argsort(labels, kind="stable")
    totals = [np.bincount(labels, row, k) for row in propensity]
    means = (affinity if directed else np.triu(affinity)) * np.outer(*totals) / len(labels)
    groups = np.divmod(np.repeat(np.arange(k * k), rng.poisson(means).ravel()), k)
    ends = []
    for row, total, group in zip(propensity, totals, groups, strict=True):
        positions = total.cumsum()[group] - rng.random(len(group)) * total[group]
        ends.append(order[np.searchsorted(row[order].cumsum(), positions).clip(max=len(order) - 1)])
    return np.column_stack(ends)

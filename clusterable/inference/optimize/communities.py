"""Multilevel community search with a free k (the Leiden algorithm; Traag et al., 2019).

It maximizes the sum of w_ij - null_weight m_i m_j over pairs i < j in the same community. With
degrees as the node weights m this is modularity; with signed weights and null_weight = 0 it is
correlation clustering.
"""

import numpy as np
from scipy import sparse

from clusterable._numba.decorators import kernel
from clusterable.models.encoding import canonicalize_labels


def find_communities(
    weights: sparse.csr_array,
    node_weights: np.ndarray,
    null_weight: float,
    rng: np.random.Generator,
    start: np.ndarray | None = None,
    rounds: int = 2,
) -> np.ndarray:
    """Return labels that no node move or merged-group move improves, in about O(edges) time."""
    labels = np.arange(len(node_weights)) if start is None else canonicalize_labels(start)
    for _ in range(rounds):
        labels = _run_leiden_pass(
            weights, node_weights.astype(float), null_weight, labels.copy(), rng
        )
    return labels


def maximize_modularity(
    weights: sparse.csr_array, resolution: float, rng: np.random.Generator
) -> np.ndarray:
    """Maximize modularity; a higher `resolution` gives smaller communities."""
    degrees = weights.sum(axis=1)
    return find_communities(weights, degrees, resolution / (degrees.sum() or 1), rng)


def contract_graph(weights: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """Return the total weight between groups, with twice the internal weight on the diagonal."""
    n = len(labels)
    member = sparse.csr_array((np.ones(n), labels, np.arange(n + 1)), (n, labels.max() + 1))
    return sparse.csr_array(member.T @ (weights @ member))


def _run_leiden_pass(
    weights: sparse.csr_array,
    node_weights: np.ndarray,
    null_weight: float,
    labels: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move nodes, contract the well-connected parts of each community, and repeat."""
    node_of = np.arange(len(node_weights))
    while True:
        n = len(node_weights)
        graph = weights.indptr.astype(np.int64), weights.indices.astype(np.int32), weights.data
        _move_nodes(
            *graph,
            node_weights,
            null_weight,
            labels,
            rng.permutation(n),
            np.zeros(n, np.int64),
            False,
        )
        labels = canonicalize_labels(labels)
        if labels.max() == n - 1:
            return labels[node_of]
        parts = np.arange(n)
        _move_nodes(*graph, node_weights, null_weight, parts, rng.permutation(n), labels, True)
        parts = canonicalize_labels(parts)
        if parts.max() == n - 1:
            parts = labels
        coarse = np.empty(parts.max() + 1, np.int64)
        coarse[parts] = labels
        weights, node_weights = contract_graph(weights, parts), np.bincount(parts, node_weights)
        labels, node_of = coarse, parts[node_of]


@kernel
def _move_nodes(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    node_weights: np.ndarray,
    null_weight: float,
    labels: np.ndarray,
    queue: np.ndarray,
    parents: np.ndarray,
    refining: bool,
) -> None:
    """Move each queued node to its best label, and enqueue its neighbors if it moves.

    If `refining`, only singleton nodes move, once each, and within their parent community.
    """
    n = len(node_weights)
    totals, sizes, neighbor_weight = np.zeros(n), np.zeros(n, np.int64), np.zeros(n)
    candidates, empty_labels = np.empty(n, np.int64), np.empty(n, np.int64)
    queued, is_candidate, empty_count = np.ones(n, np.bool_), np.zeros(n, np.bool_), 0
    for node in range(n):
        totals[labels[node]] += node_weights[node]
        sizes[labels[node]] += 1
    for label in range(n):
        if sizes[label] == 0:
            empty_labels[empty_count] = label
            empty_count += 1
    head, tail = 0, n
    while head < tail:
        node = queue[head % n]
        head, old_label, candidate_count, scale = head + 1, labels[node], 0, 0.0
        queued[node] = False
        if refining and sizes[old_label] > 1:
            continue
        for edge in range(indptr[node], indptr[node + 1]):
            neighbor = indices[edge]
            if neighbor != node and parents[neighbor] == parents[node]:
                label = labels[neighbor]
                if not is_candidate[label]:
                    is_candidate[label], candidates[candidate_count] = True, label
                    candidate_count += 1
                neighbor_weight[label] += weights[edge]
                scale += abs(weights[edge])
        totals[old_label] -= node_weights[node]
        null_scale = null_weight * node_weights[node]
        # The tolerance prevents rounding errors from making a node oscillate indefinitely.
        best_label, best_gain = (
            old_label,
            neighbor_weight[old_label] - null_scale * totals[old_label] + 1e-10 * scale,
        )
        if best_gain < 0 and sizes[old_label] > 1:
            best_label, best_gain = empty_labels[empty_count - 1], 0.0
        for index in range(candidate_count):
            label = candidates[index]
            gain = neighbor_weight[label] - null_scale * totals[label]
            if gain > best_gain:
                best_label, best_gain = label, gain
            neighbor_weight[label], is_candidate[label] = 0.0, False
        totals[best_label] += node_weights[node]
        if best_label == old_label:
            continue
        empty_count -= sizes[best_label] == 0
        labels[node] = best_label
        sizes[best_label] += 1
        sizes[old_label] -= 1
        if sizes[old_label] == 0:
            empty_labels[empty_count] = old_label
            empty_count += 1
        if not refining:
            for edge in range(indptr[node], indptr[node + 1]):
                neighbor = indices[edge]
                if not queued[neighbor] and (labels[neighbor] != best_label or weights[edge] < 0):
                    queued[neighbor], queue[tail % n] = True, neighbor
                    tail += 1

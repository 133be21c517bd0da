"""Greedy node moves for modularity, with a fixed set of clusters and a prior on their sizes."""

import numpy as np

from clusterable._numba.decorators import kernel
from clusterable.data.preprocessing.graph_statistics import CsrArrays


@kernel
def move_nodes(
    graph: CsrArrays,
    node_weights: np.ndarray,
    null_weight: float,
    offsets: np.ndarray,
    labels: np.ndarray,
) -> int:
    """Move each node to its best cluster, leaving none empty, and return the number of moves.

    The objective is that of `find_communities`, plus `offsets[label]` for each node.
    """
    indptr, indices, weights = graph
    k, move_count = len(offsets), 0
    totals, sizes, neighbor_weight = np.zeros(k), np.zeros(k, np.int64), np.zeros(k)
    for node, label in enumerate(labels):
        totals[label] += node_weights[node]
        sizes[label] += 1
    for node, old_label in enumerate(labels):
        if sizes[old_label] == 1:
            continue
        neighbors = indices[indptr[node] : indptr[node + 1]]
        for index, neighbor in enumerate(neighbors):
            neighbor_weight[labels[neighbor]] += weights[indptr[node] + index]
        totals[old_label] -= node_weights[node]
        null_scale, best_label = null_weight * node_weights[node], old_label
        best_gain = neighbor_weight[old_label] + offsets[old_label] - null_scale * totals[old_label]
        # With negative weight to its own cluster, a node may do best where it has no neighbor.
        tries_all = neighbor_weight[old_label] < 0
        for index in range(k if tries_all else len(neighbors)):
            label = index if tries_all else labels[neighbors[index]]
            gain = neighbor_weight[label] + offsets[label] - null_scale * totals[label]
            if gain > best_gain + 1e-9 and sizes[label]:
                best_label, best_gain = label, gain
        for neighbor in neighbors:
            neighbor_weight[labels[neighbor]] = 0.0
        totals[best_label] += node_weights[node]
        sizes[old_label] -= 1
        sizes[best_label] += 1
        labels[node], move_count = best_label, move_count + (best_label != old_label)
    return move_count

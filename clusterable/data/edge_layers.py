"""Edge weights as non-negative count matrices, one per direction and sign."""

import numpy as np
from scipy.sparse import csr_array

from clusterable.data.containers import Graph


def compute_weight_unit(graph: Graph) -> float:
    return float(np.abs(graph.adjacency.data).mean())


def compress_weights(weights: np.ndarray, unit: float) -> np.ndarray:
    """Divide `weights` by `unit`, with logarithmic growth above 2 so heavy edges don't dominate."""
    magnitudes = np.abs(weights) / unit
    return np.sign(weights) * np.minimum(magnitudes, 2 + 2 * np.log(np.maximum(magnitudes, 2) / 2))


def build_edge_layers(graph: Graph, unit: float, directed: bool, signed: bool) -> list[csr_array]:
    """Split the compressed weights into non-negative layers, ordered out+, out-, in+, in-."""
    arcs = graph.adjacency if graph.arcs is None or not directed else graph.arcs
    layers = []
    for rows in [arcs, csr_array(arcs.T)][: 1 + directed]:
        for sign in [1, -1][: 1 + signed]:
            weights = np.maximum(sign * compress_weights(rows.data, unit), 0)
            layers.append(csr_array((weights, rows.indices, rows.indptr), rows.shape, copy=True))
            layers[-1].eliminate_zeros()
    return layers


def encode_one_hot(labels: np.ndarray, k: int) -> csr_array:
    """Return the n x k one-hot matrix of `labels`."""
    return csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)), (len(labels), k))

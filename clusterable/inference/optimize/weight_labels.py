"""Initial labels for groups that differ only in edge weights, which agglomeration misses."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from clusterable.data.containers import Graph
from clusterable.models.blockmodels.description.network import (
    compute_normal_scores,
    get_edge_matrix,
)

EIGENVECTOR_COUNT = 3


def label_by_weights(graph: Graph, rng: np.random.Generator) -> np.ndarray:
    """Label nodes by their signs in the leading eigenvectors of the weights' normal scores."""
    scores, n = get_edge_matrix(graph).copy(), len(graph.items)
    scores.data = compute_normal_scores(scores.data)[0]
    scores = scores + scores.T
    if n <= EIGENVECTOR_COUNT + 1 or not scores.nnz:
        return np.zeros(n, int)
    degrees = np.diff(scores.indptr)
    scale = sparse.diags_array((degrees + degrees.mean()) ** -0.5)  # downweights hubs
    start = rng.standard_normal(n)
    vectors = eigsh(scale @ scores @ scale, EIGENVECTOR_COUNT, v0=start, tol=1e-2)[1]
    return (vectors > 0) @ 2 ** np.arange(EIGENVECTOR_COUNT)

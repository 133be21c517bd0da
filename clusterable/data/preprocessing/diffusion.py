"""Propagate labels and coordinates along the edges of a graph."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.linalg import LinearOperator, eigsh

from clusterable.data.preprocessing.graph_statistics import get_csr_arrays, run_lanczos

MIN_LANCZOS_STEPS, MAX_BASIS_CELLS = 12, 5e7


def propagate_labels(adjacency: sparse.csr_array, labels: np.ndarray, default: int) -> np.ndarray:
    """Replace each -1 by the label with most positive weight to the node, or else by `default`."""
    labels, k = labels.copy(), labels.max() + 1
    while len(unlabeled := np.flatnonzero(labels < 0)):
        rows = adjacency[unlabeled].tocoo()
        is_vote = (labels[rows.col] >= 0) & (rows.data > 0)
        if not is_vote.any():
            labels[unlabeled] = default
            break
        cells = rows.row[is_vote], labels[rows.col[is_vote]]
        votes = sparse.csr_array((rows.data[is_vote], cells), (len(unlabeled), k))
        is_reached = np.diff(votes.indptr) > 0
        labels[unlabeled[is_reached]] = votes.argmax(axis=1)[is_reached]
    return labels


def diffuse_indicator(
    adjacency: sparse.csr_array, degrees: np.ndarray, split: int, max_steps: int
) -> np.ndarray:
    """Smooth a step from the nodes before `split` to the others, by a random walk.

    The walk stops at the median rate at which the step decays. `degrees` sum the positive weights.
    """
    n, graph = len(degrees), get_csr_arrays(adjacency)
    scales = np.divide(1, np.sqrt(degrees), out=np.zeros(n), where=degrees > 0)
    step = np.repeat([-1 / degrees[:split].sum(), 1 / degrees[split:].sum()], [split, n - split])
    start = step * np.sqrt(degrees)
    max_steps = min(max_steps, n, int(MAX_BASIS_CELLS / n) + MIN_LANCZOS_STEPS)
    for steps in sorted({min(MIN_LANCZOS_STEPS, max_steps), max_steps}):
        basis = np.empty((steps, n), np.float32)
        basis[0] = start / np.linalg.norm(start)
        diagonal, off_diagonal = run_lanczos(graph, scales, basis)
        rates, modes = eigh_tridiagonal(1 - diagonal, -off_diagonal, check_finite=False)
        rates = np.maximum(rates, 1e-7)
        stop_rate = rates[np.searchsorted(np.cumsum(modes[0] ** 2), 0.5)]
        coefficients = modes @ (modes[0] * stop_rate / (rates + stop_rate))
        if abs(coefficients[-1]) < 0.01 * stop_rate:  # converged, as it is on expanders
            break
    return coefficients.astype(np.float32) @ basis[: len(rates)] * scales


def compute_spectral_radius(adjacency: sparse.csr_array) -> float:
    """Return the radius of the regularized modularity matrix, to about 1%.

    It exceeds 1 where the Bethe Hessian detects groups (Saade et al. 2014), whether they link
    within or across, and is at most about 1 in a random graph with any degrees.
    """
    degrees = abs(adjacency).sum(axis=1)
    mean, null_weight = max(degrees.mean(), 2), adjacency.sum() / degrees.sum() ** 2
    scales = np.sqrt(np.sqrt(mean) / (mean - 1 + degrees))

    def multiply(vector: np.ndarray) -> np.ndarray:
        vector = scales * vector
        return scales * (adjacency @ vector - null_weight * (degrees @ vector) * degrees)

    operator = LinearOperator(adjacency.shape, multiply, dtype=float)
    start = np.random.default_rng(0).normal(size=len(scales))
    return abs(eigsh(operator, 1, v0=start, tol=0.02, return_eigenvectors=False).item())


def embed_nodes(
    adjacency: sparse.csr_array, labels: np.ndarray, dimension_count: int, steps: int
) -> np.ndarray:
    """Approximate a random walk's slowest modes by those of the clusters, smoothed in `steps`."""
    n = len(labels)
    # Using the mean magnitude keeps a node with only light edges near zero in a signed graph.
    is_signed = (adjacency.data < 0).any()
    degrees = np.diff(adjacency.indptr) * 1.0 if is_signed else adjacency.sum(axis=1)
    degrees = np.maximum(degrees * (np.abs(adjacency.data).mean() if is_signed else 1), 1e-9)
    membership = sparse.csr_array((np.ones(n), labels, np.arange(n + 1)))
    roots = np.sqrt(degrees @ membership)
    blocks = (membership.T @ (adjacency @ membership)).toarray() / np.outer(roots, roots)
    projector = np.eye(len(roots)) - np.outer(roots, roots) / degrees.sum()
    modes = np.linalg.eigh(projector @ (blocks + 2 * np.eye(len(roots))) @ projector)[1]
    coordinates = (modes[:, ::-1][:, :dimension_count] / roots[:, None])[labels]
    walk = sparse.diags_array(1 / degrees) @ adjacency
    for _ in range(steps):
        coordinates += walk @ coordinates
        coordinates -= degrees @ coordinates / degrees.sum()
    return np.linalg.qr(coordinates * np.sqrt(degrees)[:, None])[0] / np.sqrt(degrees)[:, None]

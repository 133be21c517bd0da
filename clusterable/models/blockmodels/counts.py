"""Sufficient statistics and affinity estimates of a partitioned graph."""

import numpy as np
from scipy import sparse


def count_block_edges(matrix: sparse.csr_array, labels: np.ndarray, k: int = 0) -> np.ndarray:
    """The sum of the entries from each group to each group, for at least k groups.

    On a symmetric matrix the diagonal counts each edge twice.
    """
    labels = labels.astype(np.int64)
    k = max(k, int(labels.max()) + 1)
    cells = np.repeat(labels * k, np.diff(matrix.indptr)) + labels[matrix.indices]
    return np.bincount(cells, matrix.data, k * k).reshape(k, k)


def compute_propensities(
    matrix: sparse.csr_array, degree_corrected: bool, pseudocount: int = 0
) -> np.ndarray:
    """Each node's outgoing and incoming edge propensity, in two rows of mean 1.

    Under degree correction it is proportional to degree + `pseudocount`.
    """
    if not degree_corrected:
        return np.ones((2, matrix.shape[0]))
    degrees = np.array([matrix.sum(axis=1), matrix.sum(axis=0)]) + pseudocount
    return degrees / degrees.mean()


def compute_exposure(propensity: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """The expected value of `count_block_edges` at an affinity of 1."""
    sent, received = (np.bincount(labels, row, k) for row in propensity)
    self_pairs = np.bincount(labels, propensity.prod(axis=0), k)
    return (np.outer(sent, received) - np.diag(self_pairs)) / len(labels)


def fit_affinity(
    matrix: sparse.csr_array, propensity: np.ndarray, labels: np.ndarray, k: int
) -> np.ndarray:
    """The affinities at which the expected block counts equal the observed ones."""
    return count_block_edges(matrix, labels, k) / np.maximum(
        compute_exposure(propensity, labels, k), 1e-12
    )


def fit_pooled_affinity(
    matrix: sparse.csr_array, propensity: np.ndarray, levels: list[np.ndarray]
) -> np.ndarray:
    """Posterior mean affinities at level 0. `levels` has each node's labels, finest first.

    Each has an exponential prior whose mean is the affinity between the groups' parents.
    """
    labels, k = levels[0], int(levels[0].max()) + 1
    if len(levels) == 1:
        return fit_affinity(matrix, propensity, labels, k)
    parents = levels[1][np.unique(labels, return_index=True)[1]]
    prior = fit_pooled_affinity(matrix, propensity, levels[1:])[np.ix_(parents, parents)]
    exposure = compute_exposure(propensity, labels, k)
    return prior * (count_block_edges(matrix, labels, k) + 1) / (prior * exposure + 1)


def has_hubs(matrix: sparse.csr_array) -> bool:
    """Whether the degrees' index of dispersion exceeds 1 by three standard errors and by 0.05."""
    dispersion = max(row.var() / row.mean() for row in (matrix.sum(axis=0), matrix.sum(axis=1)))
    return bool(dispersion > 1 + max(3 * np.sqrt(2 / matrix.shape[0]), 0.05))

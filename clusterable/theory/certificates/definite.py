"""Eigenvalue bounds that are valid despite floating-point rounding.

Cholesky factorization is backward stable, with an error below (n + 1) eps trace(A). If it succeeds
after more than that is subtracted from the diagonal, A is positive definite in exact arithmetic.
`magnitude` is the absolute sum of the terms that A was computed from, which bounds both its trace
and its accumulated rounding error.
"""

import numpy as np
from scipy import linalg


def is_definite(matrix: np.ndarray, magnitude: float) -> bool:
    """Return True only if the symmetric `matrix` is provably positive definite."""
    shifted = matrix - _compute_rounding_bound(matrix, magnitude) * np.eye(len(matrix))
    return bool(linalg.lapack.dpotrf(shifted, overwrite_a=True)[1] == 0)


def bound_min_eigenvalue(matrix: np.ndarray, magnitude: float) -> float:
    """Return a tight lower bound on the smallest eigenvalue of the symmetric `matrix`."""
    min_eigenvalue = linalg.eigvalsh(matrix, subset_by_index=(0, 0))[0]
    magnitude += len(matrix) * abs(min_eigenvalue)
    lower_bound = min_eigenvalue - 2 * _compute_rounding_bound(matrix, magnitude)
    is_proved = is_definite(matrix - lower_bound * np.eye(len(matrix)), magnitude)
    return float(lower_bound if is_proved else -magnitude)


def _compute_rounding_bound(matrix: np.ndarray, magnitude: float) -> float:
    return float(4 * (len(matrix) + 2) * np.finfo(float).eps * magnitude)

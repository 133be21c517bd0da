"""Validation of user-supplied n x n matrices."""

import numpy as np
import pandas as pd

from clusterable.data.containers import Distances
from clusterable.data.limits import check_dense_limit
from clusterable.errors import InputError, format_names

TOLERANCE = 1e-6  # relative to the largest entry; admits single-precision rounding


def validate_symmetric(items: pd.Index, matrix: np.ndarray, noun: str) -> np.ndarray:
    """Check that `matrix` is finite and symmetric within TOLERANCE; return a symmetrized copy."""
    check_dense_limit(len(items), f"A {noun} matrix")
    if not np.isfinite(matrix).all():
        pair = _format_pair(items, np.isfinite(matrix).argmin())
        raise InputError(f"The {noun} matrix has a missing or infinite value at {pair}.")
    result = matrix - matrix.T
    if result.max() > TOLERANCE * max(matrix.max(), -matrix.min()):
        raise InputError(
            f"The {noun} matrix is not symmetric at {_format_pair(items, result.argmax())}; "
            "average it "
            "with its transpose, or pass directed weights as a graph to `modularity` or `sbm`."
        )
    np.add(matrix, matrix.T, out=result)
    result /= 2
    return result


def validate_distances(
    items: pd.Index, matrix: np.ndarray, notes: tuple[str, ...] = ()
) -> Distances:
    """Validate `matrix` and return Distances. Errors suggest a model that accepts the input."""
    matrix = validate_symmetric(items, matrix, "distance")
    tolerance = TOLERANCE * matrix.max()
    if matrix.min() < -abs(tolerance):
        raise InputError(
            f"The distance at {_format_pair(items, matrix.argmin())} is negative; "
            "signed similarities fit "
            "`correlation` as a graph, and inner products fit `kernel_kmeans`."
        )
    if matrix.diagonal().max() > tolerance:
        raise InputError(
            f"The distance from item {format_names(items[[matrix.diagonal().argmax()]])} to "
            "itself is "
            "not 0; similarities fit `kernel_kmeans` as a kernel, or `modularity` as a graph."
        )
    np.fill_diagonal(matrix, 0)
    return Distances(items, np.maximum(matrix, 0, out=matrix), notes)


def _format_pair(items: pd.Index, flat_index: int | np.integer) -> str:
    return f"({format_names(items[list(divmod(int(flat_index), len(items)))])})"

"""Matrix products on SIMD vectors with one float64 lane per label.

A vector's width is part of its type, and is given by the length of a tuple, `lanes`.
"""

from typing import Any

import numpy as np

from clusterable._numba import simd
from clusterable._numba.decorators import Integer, subroutine
from clusterable._numba.simd import Vector, load_like, store, sum_lanes

UNROLLED_WIDTH = 8


@subroutine
def multiply_matrix(
    matrices: np.ndarray, first: Integer, rows: np.ndarray, row: int, cutoff: float, lanes: Any
) -> Vector:
    """Sum the rows of `matrices` from `first` on, weighted by `rows[row]`.

    In a wide vector, weights up to `cutoff` are skipped; most are, once groups have formed.
    """
    if len(lanes) <= UNROLLED_WIDTH:
        result = load_like(matrices, first, lanes) * rows[row, 0]
        for label in range(1, len(lanes)):
            result += load_like(matrices, first + label, lanes) * rows[row, label]
        return result
    result = simd.broadcast_like(0.0, lanes)
    remaining = simd.pack_mask(load_like(rows, row, lanes) > cutoff)
    while remaining:
        label, remaining = simd.count_trailing_zeros(remaining), remaining & (remaining - 1)
        result += load_like(matrices, first + label, lanes) * rows[row, label]
    return result


@subroutine
def multiply_potts(same: float, different: float, message: Vector) -> Vector:
    """Multiply a normalized `message` by a matrix with `same` on its diagonal, else `different`."""
    if same >= different:
        return message * (same - different) + different
    # 1 - message would lose the other labels' small sum next to a probability of nearly 1.
    small = simd.where(message < 0.75, message, 0.0)
    large = message - small
    others = (sum_lanes(large) - large) + (sum_lanes(small) - small)
    return others * different + message * same


@subroutine
def add_outer(
    matrix: np.ndarray, rows: np.ndarray, row: int, vector: Vector, cutoff: float, lanes: Any
) -> None:
    """Add the outer product of `rows[row]` and `vector` to `matrix`; `cutoff` is as above."""
    if len(lanes) <= UNROLLED_WIDTH:
        for label in range(len(lanes)):
            store(matrix, label, load_like(matrix, label, lanes) + vector * rows[row, label])
        return
    remaining = simd.pack_mask(load_like(rows, row, lanes) > cutoff)
    while remaining:
        label, remaining = simd.count_trailing_zeros(remaining), remaining & (remaining - 1)
        store(matrix, label, load_like(matrix, label, lanes) + vector * rows[row, label])

"""Distances between sequences by dynamic programming, over all pairs.

Sequence i is `values[starts[i]:starts[i + 1]]`. Each function returns the upper triangle row by
row, as SciPy's `pdist` does, and keeps one row of its table at a time.
"""

import numpy as np

from clusterable._numba.decorators import kernel, subroutine


@kernel
def compute_edit_distances(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Compute the Levenshtein distances; `values` holds integer symbol codes."""
    n = len(starts) - 1
    result, row, pair = (
        np.empty(n * (n - 1) // 2),
        np.empty(_find_max_length(starts) + 1, np.int64),
        0,
    )
    for first in range(n):
        for second in range(first + 1, n):
            a, b = _get_sequence(values, starts, first), _get_sequence(values, starts, second)
            for j in range(len(b) + 1):
                row[j] = j
            for i in range(len(a)):
                diagonal, left = i, i + 1
                for j in range(len(b)):
                    left = min(min(row[j + 1], left) + 1, diagonal + (a[i] != b[j]))
                    diagonal, row[j + 1] = row[j + 1], left
            result[pair] = row[len(b)] if len(b) else len(a)
            pair += 1
    return result


@kernel
def compute_dtw_distances(values: np.ndarray, starts: np.ndarray, window: int) -> np.ndarray:
    """Minimize the sum of |a - b| over monotone paths; `values` has a row per time step."""
    n = len(starts) - 1
    result, row, pair = np.empty(n * (n - 1) // 2), np.empty(_find_max_length(starts) + 1), 0
    for first in range(n):
        for second in range(first + 1, n):
            a, b = _get_sequence(values, starts, first), _get_sequence(values, starts, second)
            radius = max(window, abs(len(a) - len(b)))  # a narrower band contains no path
            row[:] = np.inf
            row[0] = 0.0
            for i in range(len(a)):
                low = max(0, i - radius)
                diagonal, left = row[low], np.inf
                row[low] = np.inf
                for j in range(low, min(len(b), i + radius + 1)):
                    left = _compute_step_distance(a, i, b, j) + min(min(row[j + 1], diagonal), left)
                    diagonal, row[j + 1] = row[j + 1], left
            result[pair] = row[len(b)]
            pair += 1
    return result


@kernel
def compute_lcss_distances(
    values: np.ndarray, starts: np.ndarray, tolerance: float, window: int
) -> np.ndarray:
    """Compute 1 - (longest common subsequence length) / (length of the shorter series)."""
    n = len(starts) - 1
    result, row, pair = (
        np.empty(n * (n - 1) // 2),
        np.empty(_find_max_length(starts) + 1, np.int64),
        0,
    )
    for first in range(n):
        for second in range(first + 1, n):
            a, b = _get_sequence(values, starts, first), _get_sequence(values, starts, second)
            row[:] = 0
            for i in range(len(a)):
                diagonal, left = 0, 0
                for j in range(len(b)):
                    match = abs(i - j) <= window and _compute_step_distance(a, i, b, j) <= tolerance
                    left = diagonal + 1 if match else max(row[j + 1], left)
                    diagonal, row[j + 1] = row[j + 1], left
            shorter = min(len(a), len(b))
            result[pair] = (shorter - row[len(b)]) / shorter
            pair += 1
    return result


@subroutine
def _get_sequence(values: np.ndarray, starts: np.ndarray, index: int) -> np.ndarray:
    return values[starts[index] : starts[index + 1]]


@subroutine
def _find_max_length(starts: np.ndarray) -> int:
    max_length = 0
    for index in range(len(starts) - 1):
        max_length = max(max_length, starts[index + 1] - starts[index])
    return max_length


@subroutine
def _compute_step_distance(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    if a.shape[1] == 1:
        return abs(a[i, 0] - b[j, 0])
    total = 0.0
    for channel in range(a.shape[1]):
        total += (a[i, channel] - b[j, channel]) ** 2
    return np.sqrt(total)

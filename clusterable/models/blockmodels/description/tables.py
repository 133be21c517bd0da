"""Logarithms of factorials and of the number of partitions of an integer."""

import math
from functools import cache

import numpy as np
from scipy.special import gammaln, spence

from clusterable._numba.decorators import inline

# The three tables share one array, to reduce the kernels' argument count.
FACTORIAL_COUNT, EXACT_TOTALS, GRID_SIZE = 2**16, 400, 4096
EXACT_START = FACTORIAL_COUNT
GRID_START = EXACT_START + EXACT_TOTALS**2
GRID_MIN, GRID_MAX = -11.0, 4.0  # the grid's range of ln(parts / sqrt(total))


@cache
def get_log_tables() -> np.ndarray:
    """Return the cached lookup table of `log_factorial` and `log_partitions`."""
    return np.concatenate(
        [gammaln(np.arange(FACTORIAL_COUNT) + 1), _build_exact_table(), _build_asymptotic_table()]
    )


def _build_exact_table() -> np.ndarray:
    """ln q(total, parts), from q(m, n) = q(m, n - 1) + q(m - n, n)."""
    counts = np.ones((EXACT_TOTALS, EXACT_TOTALS))
    for total in range(1, EXACT_TOTALS):
        parts = np.arange(1, total + 1)
        counts[total, parts] = counts[total - parts, parts].cumsum()
        counts[total, total:] = counts[total, total]
    return np.log(counts).ravel()


def _build_asymptotic_table() -> np.ndarray:
    """Szekeres's ln f(u) and g(u), with q(m, n) = f(u) exp(g(u) sqrt(m)) / m at u = n / sqrt(m)."""
    u = np.exp(np.linspace(GRID_MIN, GRID_MAX, GRID_SIZE))
    v = np.minimum(u * u, 1.3 * u)
    for _ in range(50):
        v = u * np.sqrt(spence(np.exp(-v)))
    denominator = -np.expm1(-v) - u * u * np.exp(-v) / 2
    log_f = np.log(v / (2**1.5 * np.pi * u)) - np.log(denominator) / 2
    return np.column_stack([log_f, 2 * v / u - u * np.log(-np.expm1(-v))]).ravel()


@inline
def log_factorial(table: np.ndarray, x: int) -> float:
    if x < FACTORIAL_COUNT:
        return table[np.uint64(x)]
    return (x + 0.5) * math.log(x) - x + 0.9189385332046727 + 1 / (12 * x)


@inline
def log_integer(table: np.ndarray, x: int) -> float:
    """ln x for a positive integer x."""
    if x < FACTORIAL_COUNT:
        return table[np.uint64(x)] - table[np.uint64(x - 1)]
    return math.log(x)


@inline
def log_partitions(table: np.ndarray, total: int, parts: int) -> float:
    """ln of the number of ways to write `total` as an unordered sum of at most `parts` terms."""
    parts = min(parts, total)
    if total < EXACT_TOTALS:
        return table[np.uint64(EXACT_START + total * EXACT_TOTALS + parts)]
    if parts < 2:
        return 0.0
    log_total = log_integer(table, total)
    position = (log_integer(table, parts) - log_total / 2 - GRID_MIN) * (
        (GRID_SIZE - 1) / (GRID_MAX - GRID_MIN)
    )
    step = min(int(position), GRID_SIZE - 2)
    fraction, index = min(position - step, 1.0), GRID_START + 2 * step
    log_f = table[index] + fraction * (table[index + 2] - table[index])
    g = table[index + 1] + fraction * (table[index + 3] - table[index + 1])
    # The last term corrects Stirling's approximation of parts! (parts - 1)!.
    return log_f + g * math.sqrt(total) - log_total - 1 / (6 * parts)

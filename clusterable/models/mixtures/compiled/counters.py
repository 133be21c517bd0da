"""Levels of discrete columns, and rows of counts: both Dirichlet-multinomial."""

from clusterable._numba.decorators import inline
from clusterable._numba.simd import Vector, store
from clusterable._numba.simd_math import log, log_gamma
from clusterable.models.mixtures.compiled.state import (
    COUNTERS,
    COUNTS,
    LEVELS,
    Clusters,
    full,
    load,
)

MAX_FACTORS = 24  # multiplied before a logarithm is taken; each lies within 1e-10 and 1e10
MAX_PRODUCT_COUNT = 8  # a larger count is cheaper by ln Gamma


@inline
def compute_cost(clusters: Clusters, item: int, start: int, member: Vector) -> Vector:
    """-ln P(the row's levels and counts) in the block at cache index `start`.

    `member` is 1 in the lane of the cluster, if any, whose counters include the row.
    """
    rows, cache = clusters.rows, clusters.cache
    parents, start = clusters.priors.parents, start + COUNTERS
    total, last = full(0), rows.starts[item + 1, LEVELS]
    for first in range(rows.starts[item, LEVELS], last, MAX_FACTORS):
        numerator = denominator = full(1)
        for level in rows.levels[first : min(first + MAX_FACTORS, last)]:
            numerator *= load(cache, start + parents[level]) - member
            denominator *= load(cache, start + level) - member
        total += log(numerator / denominator)

    product, factors, depth = full(1), 0, 0
    for entry in range(rows.starts[item, COUNTS], rows.starts[item + 1, COUNTS]):
        count = rows.counts[entry]
        others = load(cache, start + rows.count_indices[entry]) - member * count
        depth += count
        if count > MAX_PRODUCT_COUNT:
            total += log_gamma(others) - log_gamma(others + count)
            continue
        for step in range(count):
            product *= others + step
        factors += count
        if factors > MAX_FACTORS - MAX_PRODUCT_COUNT:
            total, product, factors = total - log(product), full(1), 0
    if depth:
        others = load(cache, start + len(parents) - 1) - member * depth
        total += log_gamma(others + depth) - log_gamma(others) - log(product)
    return total


@inline
def _add_to_counter(clusters: Clusters, row: int, amount: Vector) -> None:
    store(clusters.cache, row, load(clusters.cache, row) + amount)


@inline
def update_statistics(clusters: Clusters, item: int, start: int, sign: Vector) -> None:
    """Add the row to the cluster whose lane of `sign` is 1, or remove it if that is -1."""
    rows, parents, start = clusters.rows, clusters.priors.parents, start + COUNTERS
    for level in rows.levels[rows.starts[item, LEVELS] : rows.starts[item + 1, LEVELS]]:
        _add_to_counter(clusters, start + level, sign)
        _add_to_counter(clusters, start + parents[level], sign)
    for entry in range(rows.starts[item, COUNTS], rows.starts[item + 1, COUNTS]):
        _add_to_counter(clusters, start + rows.count_indices[entry], sign * rows.counts[entry])
        _add_to_counter(clusters, start + len(parents) - 1, sign * rows.counts[entry])


@inline
def compute_energy(clusters: Clusters, start: int) -> Vector:
    """-ln P(all the levels and counts of each cluster)."""
    priors, total = clusters.priors, full(0)
    for counter, parent in enumerate(priors.parents):
        log_ratio = log_gamma(load(clusters.cache, start + COUNTERS + counter))
        log_ratio -= log_gamma(full(priors.empty_stats[COUNTERS + counter]))
        total += log_ratio * (1 if parent < 0 else -1)
    return total

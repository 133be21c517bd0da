"""Real columns with a variance each, or one for all: normal-inverse-gamma.

A missing cell contributes nothing. The statistics are each column's mean and cell count, then each
variance's scatter and cell count.
"""

import numpy as np

from clusterable._numba.decorators import inline
from clusterable._numba.simd import Vector, lookup, store
from clusterable._numba.simd_math import log
from clusterable.models.mixtures.compiled.state import COUNTERS, Clusters, full, load

LOG_PI = float(np.log(np.pi))


@inline
def _get_layout(clusters: Clusters, start: int) -> tuple[int, int, int]:
    """The column count, the columns per variance, and the cache index of the means."""
    d = clusters.rows.points.shape[1]
    return d, d if clusters.priors.pooled else 1, start + COUNTERS + len(clusters.priors.parents)


@inline
def compute_cost(clusters: Clusters, item: int, start: int, member: Vector) -> Vector:
    """-ln p(the row's real cells) in the block at `start`; `member` is 1 in its cluster's lane."""
    priors, cache = clusters.priors, clusters.cache
    total, sign = full(0), 1 - 2 * member
    d, group_size, means = _get_layout(clusters, start)
    for first in range(0, d, group_size):
        delta, observed = full(0), 0
        for column in range(first, first + group_size):
            value = clusters.rows.points[item, column]
            if not np.isnan(value):
                cells, offset = load(cache, means + d + column), value - load(cache, means + column)
                weight = cells + priors.mean_weight
                delta += offset * offset * weight / (weight + sign)
                total += lookup(priors.size_costs, cells - member)
                observed += 1
        if observed:
            scatter = load(cache, means + 2 * d + first)
            base_scatter = np.maximum(scatter - member * delta, 1.0)
            dof = load(cache, means + 3 * d + first) - member * observed + priors.dof
            total += ((dof + observed) * log(base_scatter + delta) - dof * log(base_scatter)) * 0.5
            if priors.pooled:  # otherwise `size_costs` includes this term
                total += lookup(priors.half_gammas, dof)
                total -= lookup(priors.half_gammas, dof + observed)
    return total


@inline
def update_statistics(clusters: Clusters, item: int, start: int, sign: Vector) -> None:
    """Add the row to the cluster whose lane of `sign` is 1, or remove it if that is -1."""
    cache = clusters.cache
    d, group_size, means = _get_layout(clusters, start)
    for column in range(d):
        value = clusters.rows.points[item, column]
        if not np.isnan(value):
            mean, cells = load(cache, means + column), load(cache, means + d + column)
            weight, scatter = cells + clusters.priors.mean_weight, means + 2 * d
            step = sign * (value - mean) / (weight + sign)
            store(cache, means + column, mean + step)
            store(cache, means + d + column, cells + sign)
            scatter += column if group_size == 1 else 0
            store(cache, scatter, load(cache, scatter) + weight * step * (value - mean))
            store(cache, scatter + d, load(cache, scatter + d) + sign)


@inline
def compute_energy(clusters: Clusters, start: int) -> Vector:
    """-ln p(all the real cells of each cluster)."""
    priors, cache, total = clusters.priors, clusters.cache, full(0)
    d, group_size, means = _get_layout(clusters, start)
    for column in range(d):
        cells = load(cache, means + d + column)
        total += (log(1 + cells / priors.mean_weight) + cells * LOG_PI) * 0.5
        if column % group_size == 0:
            dof = load(cache, means + 3 * d + column) + priors.dof
            total += dof * log(load(cache, means + 2 * d + column)) * 0.5
            total += priors.half_gammas[priors.dof] - lookup(priors.half_gammas, dof)
    return total

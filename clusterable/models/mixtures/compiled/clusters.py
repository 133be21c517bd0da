"""The combined likelihood: a row's cost in each cluster, incremental updates and the energy."""

import numpy as np

from clusterable._numba.decorators import inline, routine
from clusterable._numba.simd import get_lane, store
from clusterable.models.mixtures.compiled import correlated, counters, uncorrelated
from clusterable.models.mixtures.compiled.state import (
    BACKGROUND_COST,
    COUNTERS,
    LOG_DET,
    MISSING,
    POOLED_SIZE,
    SIZE,
    WIDTH,
    Clusters,
    Laws,
    Rows,
    Statistics,
    allocate_vectors,
    full,
    load,
    one_hot,
)


def allocate_statistics(rows: Rows, priors: Laws, slots: int, replica_count: int) -> Statistics:
    blocks, max_missing = -(-slots // WIDTH), np.diff(rows.starts[:, MISSING]).max()
    return Statistics(
        rows,
        priors,
        allocate_vectors(replica_count, blocks, len(priors.empty_stats)),
        allocate_vectors(correlated.get_scratch_size(rows.points.shape[1], max_missing) + 1),
        allocate_vectors(blocks).ravel(),
    )


@inline
def get_clusters(statistics: Statistics, replica: int, imputed: np.ndarray) -> Clusters:
    rows, priors, caches, scratch, costs = statistics
    return Clusters(rows, priors, caches[replica], imputed, scratch, costs)


@inline
def count_missing(clusters: Clusters, item: int) -> int:
    return clusters.rows.starts[item + 1, MISSING] - clusters.rows.starts[item, MISSING]


@inline
def _is_background(clusters: Clusters, label: int) -> bool:
    return label == 0 and len(clusters.rows.outlier_costs) > 0


@inline
def _compute_background_cost(clusters: Clusters, item: int, integrate: bool) -> float:
    missing_count = 0 if integrate else count_missing(clusters, item)
    return clusters.rows.outlier_costs[item] + (
        missing_count * np.log(2 * clusters.priors.imputed_bound) if missing_count else 0
    )


@routine
def clear_clusters(clusters: Clusters) -> None:
    """Empty every cluster."""
    for block in range(len(clusters.cache)):
        for statistic, value in enumerate(clusters.priors.empty_stats):
            store(clusters.cache[block], statistic, full(value))


@routine
def compute_row_costs(
    clusters: Clusters, item: int, current_label: int, first: int, last: int, integrate: bool
) -> None:
    """Set `costs` to -ln p(row | the cluster's other rows), for the labels `first` to `last`.

    `current_label` is the cluster whose statistics include the row, or -1. With `integrate`, the
    row's imputed values are integrated out; if it has any, it must be in no cluster.
    """
    priors, det_ratio = clusters.priors, 0.0
    current_label = -1 if _is_background(clusters, current_label) else current_label
    if priors.correlated and priors.pooled and current_label >= 0:
        det_ratio = correlated.compute_det_ratio(clusters, item, current_label)
    for block in range(first // WIDTH, last // WIDTH + 1):
        start, member = block * len(priors.empty_stats), one_hot(current_label - block * WIDTH)
        total = counters.compute_cost(clusters, item, start, member)
        if priors.correlated:
            total += correlated.compute_cost(clusters, item, start, member, det_ratio, integrate)
        elif clusters.rows.points.shape[1]:
            total += uncorrelated.compute_cost(clusters, item, start, member)
        store(clusters.costs, block, total)
    if _is_background(clusters, first):
        clusters.costs[0] = _compute_background_cost(clusters, item, integrate)


@routine
def update_cluster(clusters: Clusters, item: int, label: int, sign: int) -> None:
    """Add the row to a cluster's statistics (`sign` 1) or remove it (`sign` -1)."""
    priors, cache = clusters.priors, clusters.cache
    if _is_background(clusters, label):
        cache[0, BACKGROUND_COST, 0] += sign * _compute_background_cost(clusters, item, False)
        return
    block, lane = label // WIDTH, label % WIDTH
    start, signs = block * len(priors.empty_stats), one_hot(lane) * sign
    counters.update_statistics(clusters, item, start, signs)
    if priors.correlated:
        correlated.update_statistics(clusters, item, start, lane, signs)
    else:
        uncorrelated.update_statistics(clusters, item, start, signs)
    size = load(cache, start + SIZE) + signs
    store(cache, start + SIZE, size)
    if get_lane(size, lane) == 0:  # reset, so that rounding errors do not accumulate
        shared = priors.correlated and priors.pooled
        end = COUNTERS + len(priors.parents) + clusters.rows.points.shape[1]
        for statistic in range(end if shared else len(priors.empty_stats)):
            if not shared or statistic not in (LOG_DET, POOLED_SIZE):
                cache[block, statistic, lane] = priors.empty_stats[statistic]


@routine
def compute_total_cost(clusters: Clusters, last: int) -> float:
    """-ln p(rows, imputed values | labels), if no label is above `last`."""
    priors, total = clusters.priors, full(0)
    for block in range(last // WIDTH + 1):
        start = block * len(priors.empty_stats)
        total += counters.compute_energy(clusters, start)
        if priors.correlated:
            total += correlated.compute_energy(clusters, start)
        elif clusters.rows.points.shape[1]:
            total += uncorrelated.compute_energy(clusters, start)
    result = clusters.cache[0, BACKGROUND_COST, 0]
    for lane in range(WIDTH):
        result += get_lane(total, lane)
    return result


@routine
def impute_row(
    clusters: Clusters, item: int, label: int, redraw: bool, rng: np.random.Generator
) -> float:
    """ln of the density of the row's imputed values in cluster `label` over their flat prior's.

    With `redraw` they are first drawn from the cluster's predictive distribution. If one falls
    outside the prior's support the result is NaN, which fails every Metropolis test.
    """
    starts, bound, log_density = clusters.rows.starts, clusters.priors.imputed_bound, 0.0
    values = clusters.imputed[starts[item, MISSING] : starts[item + 1, MISSING]]
    if _is_background(clusters, label):
        for index in range(len(values) if redraw else 0):
            values[index] = bound * (2 * rng.random() - 1)
        return log_density
    log_density = correlated.compute_imputed_density(clusters, item, label, redraw, rng)
    for index, value in enumerate(values):
        if abs(value) > bound:
            values[index], log_density = np.sign(value) * bound, np.nan
    return log_density + len(values) * np.log(2 * bound)

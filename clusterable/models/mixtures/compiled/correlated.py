"""Real columns with a full covariance, per cluster or shared: normal-inverse-Wishart.

The inverse of the posterior's scale matrix is stored as W' diag(precisions) W, with W unit lower
triangular, so adding or removing a row is an O(d^2) update. The statistics are the means, the
precisions and W's rows. A shared matrix is replicated in all lanes of the first block.

Missing cells break conjugacy, so the statistics include an imputed value for each. For a removed
row, these can be integrated out of its cost and then redrawn.
"""

import numpy as np

from clusterable._numba.decorators import inline, routine
from clusterable._numba.simd import Vector, get_lane, lookup, store
from clusterable._numba.simd_math import log
from clusterable.models.mixtures.compiled.state import (
    COUNTERS,
    LOG_DET,
    MISSING,
    POOLED_SIZE,
    SIZE,
    WIDTH,
    Clusters,
    full,
    load,
)

LOG_PI = float(np.log(np.pi))
# Segments of d SIMD vectors in `scratch`; see `_marginalize_missing`.
OFFSETS, RESIDUALS, TEMPORARY, DIRECTIONS = range(4)


def get_scratch_size(d: int, max_missing: int) -> int:
    return (DIRECTIONS + max_missing) * d + max_missing * (max_missing + 1)


@inline
def _get_layout(clusters: Clusters, start: int) -> tuple[int, int, int]:
    """The column count, and the cache indices of the block's means and precisions."""
    d, first = clusters.rows.points.shape[1], COUNTERS + len(clusters.priors.parents)
    return d, start + first, (0 if clusters.priors.pooled else start) + first + d


@inline
def _store_offsets(clusters: Clusters, item: int, start: int) -> None:
    rows, cache, scratch = clusters.rows, clusters.cache, clusters.scratch
    d, means, _ = _get_layout(clusters, start)
    for column in range(d):
        store(scratch, column, rows.points[item, column] - load(cache, means + column))
    for index in range(rows.starts[item, MISSING], rows.starts[item + 1, MISSING]):
        store(
            scratch,
            rows.missing[index],
            clusters.imputed[index] - load(cache, means + rows.missing[index]),
        )


@inline
def _whiten_row(clusters: Clusters, item: int, start: int) -> Vector:
    """Store the residuals W (x - mean), and return the squared Mahalanobis distance."""
    _store_offsets(clusters, item, start)
    cache, scratch, square = clusters.cache, clusters.scratch, full(0)
    d, _, precisions = _get_layout(clusters, start)
    entry = precisions + d
    for row in range(d):
        residual = load(scratch, row)
        for column in range(row):
            residual += load(cache, entry + column) * load(scratch, column)
        entry += row
        store(scratch, RESIDUALS * d + row, residual)
        square += residual * residual * load(cache, precisions + row)
    return square


@inline
def _compute_inner(clusters: Clusters, start: int, first: int, second: int) -> Vector:
    """The inner product of two segments of `scratch`, weighted by the precisions."""
    d, _, precisions = _get_layout(clusters, start)
    scratch, total = clusters.scratch, full(0)
    for row in range(d):
        product = load(scratch, first * d + row) * load(scratch, second * d + row)
        total += product * load(clusters.cache, precisions + row)
    return total


@routine
def _marginalize_missing(clusters: Clusters, item: int, start: int) -> tuple[Vector, Vector]:
    """The observed cells' squared Mahalanobis distance, and ln det of the missing cells' precision.

    Each missing cell can move the residuals along a column of W; Gram-Schmidt removes these
    directions. After them `scratch` holds a row per missing cell: its direction's squared norm on
    the diagonal, the later directions' components along it, and last the residuals' component.
    """
    _whiten_row(clusters, item, start)
    rows, scratch, log_det = clusters.rows, clusters.scratch, full(0)
    d, _, precisions = _get_layout(clusters, start)
    missing = rows.missing[rows.starts[item, MISSING] : rows.starts[item + 1, MISSING]]
    for index, column in enumerate(missing):
        for row in range(d):
            entry = precisions + d + row * (row - 1) // 2 + column
            value = load(clusters.cache, entry) if row > column else full(row == column)
            store(scratch, (DIRECTIONS + index) * d + row, value)
    for index in range(len(missing)):
        segment = DIRECTIONS + index
        row_start = (DIRECTIONS + len(missing)) * d + index * (len(missing) + 1)
        norm = _compute_inner(clusters, start, segment, segment)
        store(scratch, row_start + index, norm)
        log_det += log(norm)
        for later in range(index + 1, len(missing) + 1):
            other = DIRECTIONS + later if later < len(missing) else RESIDUALS
            component = _compute_inner(clusters, start, segment, other) / norm
            store(scratch, row_start + later, component)
            for row in range(d):
                remainder = load(scratch, other * d + row) - component * load(
                    scratch, segment * d + row
                )
                store(scratch, other * d + row, remainder)
    return _compute_inner(clusters, start, RESIDUALS, RESIDUALS), log_det


@routine
def compute_det_ratio(clusters: Clusters, item: int, label: int) -> float:
    """The ratio of the shared determinant without and with the row, which is in `label`.

    It stores in `scratch` the vector by which `compute_cost` corrects other clusters' distances.
    """
    start, lane = label // WIDTH * clusters.cache.shape[1], label % WIDTH
    d, weight = clusters.rows.points.shape[1], clusters.priors.mean_weight
    weight += get_lane(load(clusters.cache, start + SIZE), lane)
    det_ratio = max(
        1 - get_lane(_whiten_row(clusters, item, start), lane) * weight / (weight - 1), 1e-300
    )
    scale = np.sqrt(weight / (weight - 1) / det_ratio)
    for row in range(d):
        residual = clusters.scratch[RESIDUALS * d + row, lane]
        store(clusters.scratch, TEMPORARY * d + row, full(scale * residual))
    return det_ratio


@inline
def compute_cost(
    clusters: Clusters, item: int, start: int, member: Vector, det_ratio: float, integrate: bool
) -> Vector:
    """-ln p(the row's real cells) in the block at `start`; `member` is 1 in its cluster's lane.

    `det_ratio` is from `compute_det_ratio`, or 0. With `integrate`, the row must be in no cluster.
    """
    priors, cache, starts = clusters.priors, clusters.cache, clusters.rows.starts
    d, n_missing = clusters.rows.points.shape[1], starts[item + 1, MISSING] - starts[item, MISSING]
    size = load(cache, start + SIZE) - member
    shrink = (size + priors.mean_weight) / (size + priors.mean_weight + 1)
    total, dof = lookup(priors.size_costs, size), size + (priors.dof + 1)
    if priors.pooled:
        pooled = int(cache[0, POOLED_SIZE, 0]) + priors.dof + (det_ratio == 0)
        total += priors.half_gammas[pooled - d] - priors.half_gammas[pooled]
        dof = full(pooled)
    total += load(cache, (0 if priors.pooled else start) + LOG_DET) * 0.5
    if integrate and n_missing:
        square, log_det = _marginalize_missing(clusters, item, start)
        total += lookup(priors.half_gammas, dof) - lookup(priors.half_gammas, dof - n_missing)
        total += (log_det + (log(shrink) - LOG_PI) * n_missing) * 0.5
        return total + (dof - n_missing) * log(1 + shrink * square) * 0.5
    square = _whiten_row(clusters, item, start)
    if det_ratio:
        component = _compute_inner(clusters, start, RESIDUALS, TEMPORARY)
        ratio = (1 - member) * (1 + shrink * (square + component * component)) + member / det_ratio
        return total + (dof * log(ratio) + np.log(det_ratio)) * 0.5
    log_ratio = log(np.maximum(1 + square * ((1 - member) * shrink - member / shrink), 1e-300))
    return total + log_ratio * (dof + member * (1 - 2 * dof)) * 0.5


@inline
def update_statistics(clusters: Clusters, item: int, start: int, lane: int, sign: Vector) -> None:
    """Add the row to the cluster whose lane of `sign` is 1, or remove it if that is -1."""
    priors, cache, scratch = clusters.priors, clusters.cache, clusters.scratch
    d, means, precisions = _get_layout(clusters, start)
    _store_offsets(clusters, item, start)
    weight = load(cache, start + SIZE) + priors.mean_weight
    step = sign / (weight + sign)
    for column in range(d):
        store(cache, means + column, load(cache, means + column) + step * load(scratch, column))
    gain = weight * step  # the scale matrix grows by this times the offsets' outer product
    if priors.pooled:
        start, gain = 0, full(get_lane(gain, lane))
        store(cache, POOLED_SIZE, load(cache, POOLED_SIZE) + get_lane(sign, lane))
        for column in range(d):
            store(scratch, column, full(scratch[column, lane]))
    ratio, slope, entry = full(1), gain, precisions + d
    for row in range(d):
        residual, precision = load(scratch, row), load(cache, precisions + row)
        for column in range(row):
            residual += load(cache, entry + column) * load(scratch, column)
        for column in range(row):
            old, earlier = load(cache, entry + column), load(scratch, TEMPORARY * d + column)
            store(cache, entry + column, old - slope * residual * earlier)
            store(scratch, TEMPORARY * d + column, earlier + precision * residual * old)
        store(scratch, TEMPORARY * d + row, precision * residual)
        new_ratio = np.maximum(ratio + gain * precision * residual * residual, 1e-300)
        inverse = 1 / new_ratio
        store(cache, precisions + row, precision * ratio * inverse)
        ratio, slope, entry = new_ratio, gain * inverse, entry + row
    store(cache, start + LOG_DET, load(cache, start + LOG_DET) + log(ratio))


@inline
def compute_energy(clusters: Clusters, start: int) -> Vector:
    """-ln p(each cluster's real cells); a shared matrix's term is divided among block 0's lanes."""
    priors, cache, d = clusters.priors, clusters.cache, clusters.rows.points.shape[1]
    size = load(cache, start + SIZE)
    total = (log(1 + size / priors.mean_weight) + size * LOG_PI) * (d / 2)
    if priors.pooled and start:
        return total
    dof = (load(cache, POOLED_SIZE) if priors.pooled else size) + priors.dof
    matrix_term = (
        dof * load(cache, start + LOG_DET) - priors.dof * priors.empty_stats[LOG_DET]
    ) * 0.5
    for row in range(d):
        matrix_term += priors.half_gammas[priors.dof - row] - lookup(priors.half_gammas, dof - row)
    return total + matrix_term / (WIDTH if priors.pooled else 1)


@routine
def compute_imputed_density(
    clusters: Clusters, item: int, label: int, redraw: bool, rng: np.random.Generator
) -> float:
    """ln p(the row's imputed values | its other cells) in a cluster that excludes the row.

    With `redraw`, they are first drawn from that distribution, a multivariate t.
    """
    rows, priors, cache = clusters.rows, clusters.priors, clusters.cache
    first, last = rows.starts[item, MISSING], rows.starts[item + 1, MISSING]
    block, lane, n_missing = label // WIDTH, label % WIDTH, last - first
    square, log_det = _marginalize_missing(clusters, item, block * cache.shape[1])
    size = cache[block, SIZE, lane]
    dof = int(cache[0, POOLED_SIZE, 0] if priors.pooled else size) + priors.dof + 1 - n_missing
    scale = 1 + 1 / (size + priors.mean_weight) + get_lane(square, lane)
    variance = scale / (2 * rng.standard_gamma(dof / 2)) if redraw else 0.0
    factors, excess = clusters.scratch[(DIRECTIONS + n_missing) * rows.points.shape[1] :, lane], 0.0
    for index in range(n_missing - 1, -1, -1):
        row = index * (n_missing + 1)
        component = factors[row + n_missing]
        if redraw:
            component = rng.standard_normal() * np.sqrt(variance / factors[row + index])
            delta = component - factors[row + n_missing]
            for later in range(index + 1, n_missing):
                delta -= factors[row + later] * factors[later * (n_missing + 1) + n_missing]
            factors[row + n_missing] = delta
            clusters.imputed[first + index] += delta
        excess += factors[row + index] * component * component
    log_density = priors.half_gammas[dof + n_missing] - priors.half_gammas[dof]
    log_density += (get_lane(log_det, lane) - n_missing * np.log(np.pi * scale)) / 2
    return log_density - (dof + n_missing) / 2 * np.log1p(excess / scale)

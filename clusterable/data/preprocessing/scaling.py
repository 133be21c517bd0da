"""Fit the `Transform` that maps a table's columns to coordinates."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from clusterable.data.preprocessing.pca import (
    compute_loadings,
    compute_principal_axes,
    estimate_signal_rank,
)
from clusterable.data.preprocessing.transform import (
    Transform,
    apply_yeo_johnson,
    impute_missing,
    normalize_rows,
)

MAX_COLUMNS = 50
"""A table with more columns is projected on its principal axes."""
MIN_AXES, MAX_AXES, MAX_FACTORS = 20, 100, 10
MAX_COUNT_COLUMNS = 2000
"""Only the most variable columns of counts are used, as in single-cell analysis."""
MIN_POWER_GAIN = 0.08
"""The nats per row (a skewness of about 1) for which a power is worth curving straight lines."""
POWERS = np.linspace(-0.75, 2.75, 16)
"""Candidate Yeo-Johnson powers. They avoid 0 and 2, where the transform is a limit."""


def fit_transform(
    matrix: Any,
    columns: np.ndarray,
    scale: np.ndarray | None = None,
    *,
    can_skew: np.ndarray | None = None,
    depth: float = 0.0,
    unit_length: bool = False,
) -> Transform:
    """Fit a transform of `columns` to a sample of rows.

    `scale` is each column's unit; by default all share one. The columns marked in `can_skew` are
    made symmetric by a power. Both have an entry for each column of `matrix`.
    """
    rows = normalize_rows(matrix, depth, unit_length)
    means, stds = compute_moments(rows)
    if depth or sparse.issparse(rows):
        columns = np.sort(columns[np.argsort(-stds[columns], kind="stable")[:MAX_COUNT_COLUMNS]])
    scale = np.full(len(stds), stds.max() or 1) if scale is None else scale
    transform = Transform(columns, means[columns], scale[columns], depth, unit_length)
    values = transform.scale_columns(matrix)
    if can_skew is not None:
        transform = replace(transform, powers=_fit_powers(values, can_skew[columns]))
        values = transform.scale_columns(matrix)
    complete, rank = np.nan_to_num(values), min(MAX_FACTORS, len(columns) - 1, len(values) // 4)
    # Many clusters need about one axis each, but each axis needs about 25 rows.
    axis_count = int(np.clip(len(values) // 25, MAX_COLUMNS, MAX_AXES))
    for _ in range(5 if np.isnan(values).any() else 1):
        variances, axes = compute_principal_axes(complete, axis_count)
        loadings = compute_loadings(complete, variances[:rank], axes[:, :rank])
        complete = impute_missing(values, loadings)
    if len(columns) <= min(MAX_COLUMNS, len(values)):
        return replace(transform, loadings=loadings)
    axis_count = max(estimate_signal_rank(complete, variances), MIN_AXES)
    return replace(transform, loadings=loadings, axes=axes[:, :axis_count])


def compute_moments(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and std. The std is exactly 0 for a constant or empty column."""
    if sparse.issparse(matrix):
        means = matrix.mean(axis=0)
        return means, np.sqrt(np.maximum((matrix * matrix).mean(axis=0) - means**2, 0))
    counts = np.maximum((~np.isnan(matrix)).sum(axis=0), 1)
    means = np.nansum(matrix, axis=0) / counts
    is_varying = np.fmax.reduce(matrix) > np.fmin.reduce(matrix)
    return means, np.sqrt(np.nansum((matrix - means) ** 2, axis=0) / counts) * is_varying


def drop_dependent_columns(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `columns` without those that are a sum or a product of others.

    The rows of `matrix` must be in random order. Their differences are scaled to unit length, so
    that neither outliers nor distant clusters can imitate a linear relation.
    """
    values = matrix[~np.isnan(matrix[:, columns]).any(axis=1)]
    if len(values) < 3 * len(columns):
        return columns
    with np.errstate(invalid="ignore", divide="ignore"):
        candidates = values, np.log(values)
    for candidate in candidates:
        differences = np.diff(np.where(np.isfinite(candidate), candidate, np.nan), axis=0)
        usable = columns[np.abs(differences[:, columns]).sum(axis=0) > 0]
        while len(usable) > 1:
            directions = differences[:, usable] / np.abs(differences[:, usable]).mean(axis=0)
            directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
            directions /= np.linalg.norm(directions, axis=0)
            variances, axes = np.linalg.eigh(directions.T @ directions)
            if variances[0] > 1e-3:  # rounding leaves less than this
                break
            # Dropping the largest coefficient leaves the other columns least correlated.
            dependent = usable[np.abs(axes[:, 0]).round(6).argmax()]
            usable, columns = usable[usable != dependent], columns[columns != dependent]
    return columns


def _fit_powers(values: np.ndarray, can_skew: np.ndarray) -> np.ndarray:
    """Return each column's maximum likelihood power, and the mean and std that it gives."""
    # A rare distant group is not skewness, and a power would pull it into the tail.
    bulk = values.clip(*np.nanquantile(values, [0.005, 0.995], axis=0))
    log_slopes = np.nanmean(np.sign(bulk) * np.log1p(np.abs(bulk)), axis=0)
    log_stds = np.log([np.nanstd(apply_yeo_johnson(bulk, p), axis=0) + 1e-12 for p in POWERS])
    log_likelihoods = np.outer(POWERS - 1, log_slopes) - log_stds
    gains = log_likelihoods.max(axis=0) + np.log(np.nanstd(bulk, axis=0) + 1e-12)
    best = POWERS[np.argmax(log_likelihoods, axis=0)]
    powers = np.where(can_skew & (gains > MIN_POWER_GAIN), best, 1)
    means, stds = compute_moments(apply_yeo_johnson(values, powers))
    return np.array([powers, means, np.where(powers == 1, 1, stds)])

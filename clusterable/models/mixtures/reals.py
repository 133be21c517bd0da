"""Gaussian columns: dequantization, point masses, Box-Cox transforms and prior scales."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import boxcox, inv_boxcox

MIN_VARIANCE_FRACTION = (
    1e-5  # minimum prior variance of a cluster, as a fraction of the column's variance
)
POWERS = (1.0, 0.5, 0.25, 0.0)
MEAN_PRIOR_STD = 10.0
"""The prior std of a cluster's mean, in standard deviations of the column. At 1, a new cluster is
so cheap that every row in a heavy tail becomes a singleton."""
MAX_CORRELATED_COLUMNS = 300  # each cluster of each replica holds a d x d matrix
MAX_SAMPLE_ROWS = 1000  # rows sampled for the neighbor distances that set the prior's scale


@dataclass(frozen=True, eq=False)
class Reals:
    """A map from some of a table's columns to the units in which the prior's scale is 1."""

    columns: np.ndarray
    piles: np.ndarray  # a point mass, which this likelihood treats as missing; or NaN
    sides: np.ndarray  # -1 or 1 if the point mass is left- or right-censored values, else 0
    shifts: np.ndarray  # this and the next two define the Box-Cox transform
    powers: np.ndarray
    floors: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    spreads: np.ndarray  # the standard deviations, after the transform
    widths: np.ndarray  # the ranges, after the transform
    correlations: np.ndarray  # the prior's within-cluster correlations

    @property
    def mean_weight(self) -> float:
        """Pseudo-observations of the prior on a mean, which is much wider than every column."""
        return float(np.min((self.scales / self.spreads) ** 2, initial=1)) / MEAN_PRIOR_STD**2

    def extract_cells(self, values: np.ndarray) -> np.ndarray:
        """These columns of the table `values`, with point masses replaced by NaN."""
        cells = values[:, self.columns]
        return np.where(cells == self.piles, np.nan, cells)

    def transform(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells in the prior's units, and each row's log Jacobian."""
        has_power, cells = self.powers != 1, cells.copy()
        positive = np.maximum(cells[:, has_power] + self.shifts[has_power], self.floors[has_power])
        cells[:, has_power] = boxcox(positive, self.powers[has_power])
        log_jacobians = np.nansum((self.powers[has_power] - 1) * np.log(positive), axis=1)
        points = np.ascontiguousarray((cells - self.centres) / self.scales)
        return points, log_jacobians - ~np.isnan(cells) @ np.log(self.scales)

    def inverse_transform(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `transform`. Values below a transform's range are clipped to it."""
        has_power, cells = self.powers != 1, points * self.scales + self.centres
        lower_bounds = boxcox(self.floors[has_power], self.powers[has_power])
        positive = inv_boxcox(np.maximum(cells[:, has_power], lower_bounds), self.powers[has_power])
        cells[:, has_power] = positive - self.shifts[has_power]
        return np.where(self.sides * (cells - self.piles) > 0, self.piles, cells)

    def with_common_scale(self) -> "Reals":
        """A copy with one scale for all columns."""
        return replace(self, scales=np.full_like(self.scales, np.sqrt(np.mean(self.scales**2))))


def find_point_mass(distinct: np.ndarray, counts: np.ndarray) -> float:
    """The mode, if it is a point mass that rounding cannot explain; otherwise NaN.

    Rounding makes adjacent values about equally frequent. A point mass exceeds three times the
    count of either neighbor by three standard errors. Heaping at round numbers is harmless, so
    it must also be 0, an end of the range, or over a tenth of the column.
    """
    mode = int(counts.argmax())
    neighbor_count = np.pad(counts, 1)[[mode, mode + 2]].max()
    is_excessive = (
        len(distinct) > 2 and counts[mode] - 3 * np.sqrt(counts[mode]) > 3 * neighbor_count
    )
    is_plausible = (
        mode in (0, len(counts) - 1) or distinct[mode] == 0 or counts[mode] > counts.sum() / 10
    )
    return float(distinct[mode]) if is_excessive and is_plausible else np.nan


def dequantize_cells(cells: np.ndarray) -> np.ndarray:
    """Distribute tied values evenly over the interval that rounds to them.

    Otherwise a cluster could collapse onto one value, where its density is unbounded. Ties are
    ordered at random, with a fixed seed.
    """
    cells, rng = cells.copy(), np.random.default_rng(0)
    for column in cells.T:
        order = np.lexsort([rng.permutation(len(column)), column])
        order = order[: np.count_nonzero(~np.isnan(column))]
        distinct, first, counts = np.unique(column[order], return_index=True, return_counts=True)
        spacings = np.diff(distinct, prepend=-np.inf, append=np.inf)
        offsets = (np.arange(len(order)) - first.repeat(counts) + 0.5) / counts.repeat(counts) - 0.5
        column[order] += offsets * np.minimum(spacings[:-1], spacings[1:]).repeat(counts)
    return cells


def fit_power(column: np.ndarray, shift: float) -> float:
    """The maximum-likelihood Box-Cox power in `POWERS` for a single Gaussian."""
    positive = column[~np.isnan(column)] + shift
    positive /= np.exp(np.log(positive).mean())  # so that the Jacobian is 1 at every power
    return min(POWERS, key=lambda power: boxcox(positive, power).var())


def compute_shift(column: np.ndarray) -> float:
    """The shift that makes the minimum's rounding interval non-negative; NaN if the minimum < 0."""
    minimum, next_value = np.unique(column)[:2]
    return max((next_value - minimum) / 2 - minimum, 0) if minimum >= 0 else np.nan


def fit_reals(
    columns: np.ndarray,
    point_masses: np.ndarray,
    sides: np.ndarray,
    shifts: np.ndarray,
    powers: np.ndarray,
    cells: np.ndarray,
) -> Reals:
    """Fit the encoder to dequantized `cells`."""
    zeros, ones = np.zeros(len(columns)), np.ones(len(columns))
    lower_bounds = np.nanmin(cells, axis=0) + shifts
    unscaled = Reals(
        columns, point_masses, sides, shifts, powers, lower_bounds, zeros, ones, ones, ones, ones
    )
    transformed = unscaled.transform(cells)[0]
    centers, stds = np.nanmean(transformed, axis=0), np.nanstd(transformed, axis=0)
    variances, correlations = _estimate_local_covariance((transformed - centers) / stds)
    scales = stds * np.sqrt(variances)
    widths = np.nanmax(transformed, axis=0) - np.nanmin(transformed, axis=0)
    return replace(
        unscaled,
        centres=centers,
        scales=scales,
        spreads=stds,
        widths=widths,
        correlations=correlations,
    )


def _estimate_local_covariance(standardized: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances and correlations of differences between rows and their sqrt(n) neighbors."""
    if not standardized.size:
        return np.zeros(0), np.zeros((0, 0))
    # Subsample in order of distance from the center, which is invariant to the row order.
    order = np.argsort(np.nansum(standardized**2, axis=1))[
        :: len(standardized) // MAX_SAMPLE_ROWS + 1
    ]
    observed = (~np.isnan(standardized[order])).astype(float)
    sample = np.nan_to_num(standardized[order])
    norms = np.sum(sample**2 + 1 - observed, axis=1)  # a missing cell adds its expected square, 1
    lengths = norms[:, None] + norms - 2 * sample @ sample.T
    np.fill_diagonal(lengths, np.inf)
    rank = min(int(np.sqrt(len(sample))), len(sample) - 1) - 1
    adjacency = (lengths <= np.partition(lengths, rank, axis=1)[:, [rank]] + 1e-9).astype(float)
    adjacency += adjacency.T
    neighbor_counts = adjacency @ observed
    totals = 2 * np.sum(sample * (sample * neighbor_counts - adjacency @ sample), axis=0)
    pair_counts = np.sum(observed * neighbor_counts, axis=0)
    variances = np.divide(totals, pair_counts, out=np.ones_like(totals), where=pair_counts > 0)
    variances, d = np.clip(variances, MIN_VARIANCE_FRACTION, 1), len(variances)
    if d > MAX_CORRELATED_COLUMNS:
        return variances, np.zeros((0, 0))
    # A small n / d, or missing cells, make the estimate noisy: shrink it toward the identity.
    products = sample.T @ (adjacency.sum(axis=1, keepdims=True) * sample - adjacency @ sample)
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-12))
    weight = len(sample) / (len(sample) + d)
    return variances, weight * products / np.outer(lengths, lengths) + (1 - weight) * np.eye(d)

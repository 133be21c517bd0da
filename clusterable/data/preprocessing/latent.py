"""Draw the continuous values behind discrete, rounded, censored and missing cells.

Such a cell says only that a value lies in an interval. The draws come from a one-population
Gaussian copula (the rank likelihood of Hoff 2007), so the encoding of a table makes no gap.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from clusterable.data.preprocessing.transform import Transform, impute_missing

MAX_LEVELS = 12
"""A column with at most this many repeated values may hold codes, whose spacing is arbitrary."""
POINT_MASS_RATIO = 3
"""A value is a point mass if it is this many times as frequent as its neighbors."""
BURN_IN_SWEEPS, SWEEPS_PER_DRAW, FITTED_ROWS = 30, 3, 2000


class LatentTable:
    """The scaled columns of a dense table, with its Gibbs state on the copula's normal scores.

    A coarse column is replaced by its normal scores. Any other keeps its values, and so its gaps,
    and each tie is spread over the resolution at which it was recorded.
    """

    def __init__(self, matrix: np.ndarray, transform: Transform, rng: np.random.Generator) -> None:
        self.matrix, self.transform = matrix, transform
        self.widths, self.is_missing = np.zeros_like(matrix), np.isnan(matrix[:, transform.kept])
        (n, d), tables = self.is_missing.shape, []
        self.is_coarse = np.zeros(d, bool)
        for index, column in enumerate(transform.kept):
            rows = ~self.is_missing[:, index]
            levels, codes, counts = np.unique(
                matrix[rows, column], return_inverse=True, return_counts=True
            )
            self.is_coarse[index] = is_coarse(levels, counts)
            if not self.is_coarse[index]:
                self.widths[rows, column] = _estimate_resolutions(levels, counts)[codes]
            tables.append((codes, counts))
        self.latent_columns = np.flatnonzero(self.is_coarse | self.is_missing.any(axis=0))
        if not len(self.latent_columns):
            return
        quantiles = np.stack([np.zeros((n, d)), np.ones((n, d))])
        for index, (codes, counts) in enumerate(tables):
            edges = np.append(0, counts.cumsum()) / len(codes)
            quantiles[:, ~self.is_missing[:, index], index] = edges[codes], edges[codes + 1]
        self.bounds = ndtri(quantiles)
        self.scores = ndtri(rng.uniform(*quantiles).clip(1e-9, 1 - 1e-9))
        rows = rng.permutation(n)[:FITTED_ROWS]
        scores, bounds = self.scores[rows], self.bounds[:, rows]
        for _ in range(BURN_IN_SWEEPS):
            # The prior adds one row with independent columns.
            scatter = scores.T @ scores + np.eye(d)
            self.precision = np.linalg.inv(scatter / np.sqrt(np.outer(*[scatter.diagonal()] * 2)))
            self._run_sweep(scores, bounds, rng)
        self.scores[rows] = scores

    @property
    def is_random(self) -> bool:
        return bool(len(self.latent_columns) or self.widths.any())

    def draw_values(self, rng: np.random.Generator) -> np.ndarray:
        """Return a complete table without ties."""
        offsets = self.widths * rng.triangular(-1, 0, 1, self.widths.shape)
        values = self.transform.scale_columns(self.matrix + offsets)
        if not len(self.latent_columns):
            return values
        scores = self.scores.copy()
        for _ in range(SWEEPS_PER_DRAW):
            self._run_sweep(scores, self.bounds, rng)
        for index in self.latent_columns:
            column, missing = values[:, index], self.is_missing[:, index]
            if self.is_coarse[index]:
                column[:] = scores[:, index] * np.nanstd(column)
            else:
                ranks = ndtr(scores[missing, index]) * (np.sum(~missing) - 1)
                column[missing] = np.interp(
                    ranks, np.arange(np.sum(~missing)), np.sort(column[~missing])
                )
        return values

    def _run_sweep(self, scores: np.ndarray, bounds: np.ndarray, rng: np.random.Generator) -> None:
        """Draw each latent column from its truncated normal conditional, in place."""
        for index in rng.permutation(self.latent_columns):
            std = self.precision[index, index] ** -0.5
            means = scores[:, index] - scores @ self.precision[index] * std**2
            lower, upper = bounds[..., index]
            low, high = ndtr((lower - means) / std), ndtr((upper - means) / std)
            quantiles = (low + (high - low) * rng.random(len(means))).clip(1e-15, 1 - 1e-15)
            scores[:, index] = np.clip(means + std * ndtri(quantiles), lower, upper)


def is_coarse(levels: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether only the order of a column's distinct `levels` is evidence.

    That holds for a few codes, for repeated values that lie on no grid, and for a column with a
    point mass at one end, such as zeros or a censoring limit.
    """
    if counts.max(initial=1) == 1:
        return False
    if len(levels) <= 3:
        return True
    spacings, total = np.diff(levels), counts.sum()
    step, excess = np.median(spacings), counts - 2 * np.sqrt(counts)
    has_end_mass = any(
        counts[end] > total / 50 and excess[end] > POINT_MASS_RATIO * counts[neighbor]
        for end, neighbor in ((0, 1), (-1, -2))
    )
    if has_end_mass:
        return True
    # An empty stretch that could hold all the codes, between two runs of a grid, is a real gap.
    outer = np.maximum(spacings[:-2], spacings[2:])
    if ((spacings[1:-1] > MAX_LEVELS * step) & (outer < 2 * step)).any():
        return False
    is_irregular = step > POINT_MASS_RATIO * spacings.min()
    repeats = total / len(levels)
    return bool(repeats >= 2 if len(levels) <= MAX_LEVELS else repeats >= 4 and is_irregular)


def _estimate_resolutions(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return, for each tied level, the radius within which other rows are as many as its own.

    That is the step of a grid, or the coarser step of the values on which people heap.
    """
    resolutions, is_tied, totals = np.zeros(len(levels)), counts > 1, np.append(0, counts.cumsum())
    centers, radii = levels[is_tied], np.full(is_tied.sum(), np.ptp(levels))
    for step in np.ptp(levels) / 2.0 ** np.arange(1, 30):  # bisection
        lower, upper = np.searchsorted(levels, [centers - radii + step, centers + radii - step])
        radii -= step * (totals[upper] - totals[lower] >= 2 * counts[is_tied])
    resolutions[is_tied] = radii
    return resolutions


def draw_missing(values: np.ndarray, loadings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the missing cells of a wide centered table from a factor model, given their rows."""
    (n, d), rank = values.shape, loadings.shape[1]
    noise_std = np.sqrt(d * np.nanmean(values**2) / (d + np.sum(loadings**2)))
    simulated = noise_std * (rng.normal(size=(n, rank)) @ loadings.T + rng.normal(size=(n, d)))
    # Matheron's rule: correct a prior draw by the conditional mean of its error.
    return simulated + impute_missing(values - simulated, loadings)


def thin_counts(matrix: Any, depth: float, rng: np.random.Generator) -> sparse.csr_array:
    """Subsample the counts of each row whose total exceeds `depth` to that expected total."""
    counts = sparse.csr_array(matrix, copy=True)
    rates = np.repeat(depth / np.maximum(counts.sum(axis=1), depth), np.diff(counts.indptr))
    counts.data = rng.binomial(counts.data.astype(np.int64), rates).astype(float)
    return counts

"""Rows of counts at uneven depth: a multinomial given each row's total.

The totals have the same log-normal distribution in all clusters, so depth never separates rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln


@dataclass(frozen=True, eq=False)
class Counts:
    """The multinomial columns, and the Dirichlet prior on their probabilities."""

    columns: np.ndarray
    prior: np.ndarray
    depth_mean: float  # mean of ln(total + 1)
    depth_spread: float  # standard deviation of ln(total + 1)

    def extract_cells(self, matrix: Any) -> sparse.csr_array:
        """These columns of `matrix`. A row with a missing count is set to zero."""
        cells = matrix[:, self.columns]
        if not sparse.issparse(cells):
            cells = np.where(np.isnan(cells).any(axis=1, keepdims=True), 0, cells)
        cells = sparse.csr_array(cells, dtype=np.int64)
        cells.eliminate_zeros()
        return cells

    def compute_common_costs(self, cells: sparse.csr_array) -> np.ndarray:
        """Each row's label-independent cost: -ln p(total) - ln(multinomial coefficient)."""
        depths = cells.sum(axis=1)
        log_depths = np.log1p(depths)
        depth_costs = log_depths + np.log(self.depth_spread * np.sqrt(2 * np.pi))
        depth_costs += ((log_depths - self.depth_mean) / self.depth_spread) ** 2 / 2
        log_coefficients = gammaln(depths + 1) - _sum_rows(cells, gammaln(cells.data + 1))
        return np.where(depths > 0, depth_costs - log_coefficients, 0)

    def compute_prior_costs(self, cells: sparse.csr_array) -> np.ndarray:
        """The remainder of each row's cost under the prior predictive distribution."""
        if not len(self.prior):
            return np.zeros(cells.shape[0])
        prior, total = self.prior[cells.indices], self.prior.sum()
        log_ratios = _sum_rows(cells, gammaln(prior + cells.data) - gammaln(prior))
        return gammaln(total + cells.sum(axis=1)) - gammaln(total) - log_ratios


def _sum_rows(cells: sparse.csr_array, entries: np.ndarray) -> np.ndarray:
    return sparse.csr_array((entries, cells.indices, cells.indptr), cells.shape).sum(axis=1)


def fit_counts(matrix: Any, columns: np.ndarray) -> Counts:
    """Center the prior on the column fractions, with a dispersion about that between rows.

    The concentration A comes from Pearson's statistic, which per degree of freedom is about
    (A + depth) / (A + 1). It is capped at the larger of the column count and the mean depth, so
    that clusters are expected to differ appreciably.
    """
    empty_encoder = Counts(columns, np.zeros(0), 0.0, 1.0)
    if not len(columns):
        return empty_encoder
    cells = empty_encoder.extract_cells(matrix)
    depths, totals = cells.sum(axis=1), cells.sum(axis=0) + 1.0
    fractions, nonzero = totals / totals.sum(), depths > 0
    if not nonzero.any():
        return Counts(columns, fractions, 0.0, 1.0)
    squares = _sum_rows(cells, cells.data / fractions[cells.indices] * cells.data)
    depths = depths[nonzero]
    overdispersion = np.mean(squares[nonzero] / depths - depths) / max(len(columns) - 1, 1) - 1
    upper_bound = max(len(columns), depths.mean())
    concentration = np.clip((depths.mean() - 1) / max(overdispersion, 1e-9) - 1, 1, upper_bound)
    log_depths = np.log1p(depths)
    # The second term is the width of the rounding interval, which remains if all totals are equal.
    std = np.sqrt(log_depths.var() + 1 / (2 * np.pi * (1 + depths.mean()) ** 2))
    return Counts(columns, concentration * fractions, float(log_depths.mean()), float(std))

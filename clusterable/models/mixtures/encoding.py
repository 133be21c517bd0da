"""Assign a likelihood to each column of a table, and encode the rows for the compiled code."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from clusterable.data.containers import Points
from clusterable.models.mixtures import censoring
from clusterable.models.mixtures.compiled.state import COUNTERS, LOG_DET, Laws, Rows
from clusterable.models.mixtures.counts import Counts, fit_counts
from clusterable.models.mixtures.levels import Levels, fit_levels
from clusterable.models.mixtures.reals import (
    Reals,
    compute_shift,
    dequantize_cells,
    find_point_mass,
    fit_power,
    fit_reals,
)

COVARIANCES = {  # whether each is correlated, and whether it is pooled
    "spherical": (False, True),
    "diagonal": (False, False),
    "shared": (True, True),
    "full": (True, False),
}
MAX_LEVELS = 16  # a numeric column with more distinct values is treated as continuous
IMPUTED_BOUND_FACTOR = (
    3.0  # bound on imputed values, as a multiple of the largest observed magnitude
)


@dataclass(frozen=True)
class LikelihoodOptions:
    """The modeling options that the column types do not determine."""

    gaussian: bool = False  # every column is Gaussian, without a transform
    rounded: bool = False  # ordered columns with few values are rounded Gaussians, so may correlate
    fit_powers: bool = False  # positive columns get a fitted Box-Cox power
    censored: bool = False  # a point mass at the end of a column's range is censored values
    multinomial: bool = False  # a row's counts are multinomial given their total


@dataclass(frozen=True, eq=False)
class Coding:
    """The likelihoods of a table's columns. It stores no rows, and also encodes new ones."""

    reals: Reals
    levels: Levels
    counts: Counts
    covariance: str = "diagonal"

    def with_covariance(self, covariance: str) -> "Coding":
        reals = self.reals.with_common_scale() if covariance == "spherical" else self.reals
        return replace(self, reals=reals, covariance=covariance)

    @cached_property
    def counter_priors(self) -> tuple[np.ndarray, np.ndarray]:
        """The parents and pseudo-counts of all counters: levels, counts, and the counts' total."""
        parents, prior, counts = self.levels.parents, self.levels.prior, self.counts.prior
        if len(counts):
            total = len(parents) + len(counts)
            parents = np.concatenate([parents, np.full(len(counts), total), [-1]])
            prior = np.concatenate([prior, counts, [counts.sum()]])
        return parents.astype(np.int32), prior

    @property
    def covariance_weight(self) -> int:
        """The weight of the prior on a cluster's covariance, in pseudo-observations.

        A full covariance has too many entries for a small cluster to estimate without the prior.
        """
        return len(self.reals.columns) if self.covariance == "full" else 1

    @property
    def scale_matrix(self) -> np.ndarray:
        return self.covariance_weight * self.reals.correlations

    def build_priors(self, n: int, imputed_bound: float) -> Laws:
        """The conjugate priors, with lookup tables for clusters of up to `n` rows."""
        (correlated, pooled), d = COVARIANCES[self.covariance], len(self.reals.columns)
        joint_dim, weight, sizes = d if correlated else 1, self.reals.mean_weight, np.arange(n + 2)
        dof = joint_dim + 1 + self.covariance_weight
        max_cells = (n + 2) * (d if pooled and not correlated else 1)
        half_gammas = gammaln(np.maximum(np.arange(dof + max_cells + 2), 1) / 2)
        size_costs = joint_dim / 2 * np.log(np.pi * (1 + 1 / (sizes + weight)))
        if not pooled:
            size_costs += half_gammas[dof + sizes + 1 - joint_dim] - half_gammas[dof + sizes + 1]
        header, real_stats = np.zeros(COUNTERS), [np.zeros(2 * d), np.ones(d), np.zeros(d)]
        if correlated:
            root = np.linalg.cholesky(self.scale_matrix)
            whitening = root.diagonal()[:, None] * np.linalg.inv(root)
            real_stats = [np.zeros(d), root.diagonal() ** -2, whitening[np.tril_indices(d, -1)]]
            header[LOG_DET] = 2 * np.log(root.diagonal()).sum()
        parents, prior = self.counter_priors
        empty_stats = np.concatenate([header, prior, *real_stats])
        return Laws(
            correlated,
            pooled,
            dof,
            weight,
            imputed_bound,
            parents,
            size_costs,
            half_gammas,
            empty_stats,
        )

    def encode_rows(
        self, matrix: Any, background: bool, cells: np.ndarray | None = None
    ) -> tuple[Rows, np.ndarray]:
        """Encode `matrix`, and return it with each row's label-independent cost.

        `cells`, if given, replaces the real columns.
        """
        table = to_dense(matrix, len(self.reals.columns) + len(self.levels.columns) > 0)
        points, log_jacobians = self.reals.transform(
            self.reals.extract_cells(table) if cells is None else cells
        )
        levels, counts = self.levels.encode_rows(table), self.counts.extract_cells(matrix)
        missing = np.isnan(points) & COVARIANCES[self.covariance][0]
        missing_starts = np.concatenate([[0], missing.sum(axis=1).cumsum()])
        outlier_costs = np.zeros(0)
        if background:  # uniform over the real columns' ranges; the prior predictive in the others
            prior, parents = self.levels.prior, self.levels.parents
            outlier_costs = ~np.isnan(points) @ np.log(self.reals.widths / self.reals.scales)
            outlier_costs += levels @ np.log(
                prior[parents] / prior
            ) + self.counts.compute_prior_costs(counts)
        rows = Rows(
            points,
            np.column_stack([missing_starts, levels.indptr, counts.indptr]).astype(np.int64),
            np.nonzero(missing)[1].astype(np.int32),
            levels.indices.astype(np.int32, copy=False),
            (counts.indices + len(self.levels.prior)).astype(np.int32),
            counts.data,
            outlier_costs,
        )
        common_costs, reals = self.counts.compute_common_costs(counts) - log_jacobians, self.reals
        if cells is not None:
            censored = table[:, reals.columns] == reals.piles
            common_costs += censoring.compute_log_densities(
                cells, censored, reals.piles, reals.sides
            )
        return rows, common_costs


def to_dense(matrix: Any, needed: bool) -> np.ndarray:
    """`matrix` as a dense array. A sparse one that is not `needed` gives zero columns."""
    if isinstance(matrix, np.ndarray):
        return matrix
    return matrix.toarray() if needed else np.zeros((matrix.shape[0], 0))


def find_count_columns(points: Points) -> np.ndarray:
    """The indices of the columns that could be multinomial given the row total.

    If most columns are counts, binary and non-negative ordinal ones are treated as low counts.
    """
    types = np.array(points.types)
    if points.sparse is not None:
        return np.flatnonzero(types != "real")
    is_count = types == "count"
    if is_count.mean() > 0.5:
        is_low_count = np.isin(types, ["binary", "ordinal"]) & ~(points.values < 0).any(axis=0)
        is_low_count[list(points.categories)] = False
        is_count |= is_low_count
    return np.flatnonzero(is_count)


def fit_encoder(points: Points, options: LikelihoodOptions) -> tuple[Coding, np.ndarray]:
    """The encoder of the non-constant columns, and the dequantized cells of the real ones."""
    count_columns = find_count_columns(points) if options.multinomial else np.zeros(0, int)
    other_columns = np.setdiff1d(np.arange(len(points.columns)), count_columns)
    table = points.values if len(other_columns) else to_dense(points.matrix, False)
    level_specs, real_specs = [], []
    for column in other_columns:
        cells, column_type = table[:, column], points.types[column]
        distinct, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if len(distinct) < 2:
            continue
        # A real column is discrete only if its values repeat, at least 4 times on average.
        has_few_values = len(distinct) <= min(
            MAX_LEVELS, np.inf if column_type != "real" else counts.sum() / 4
        )
        ordered = column_type not in ("binary", "category")
        is_discrete = (has_few_values or column_type == "ordinal") and (
            len(distinct) == 2 or not options.rounded
        )
        if options.gaussian:
            real_specs.append((column, np.nan, 0, 0.0, 1.0))
        elif is_discrete or not ordered:
            level_specs.append((column, ordered, np.nan))
        elif (point_mass := find_point_mass(distinct, counts)) in distinct[
            [0, -1]
        ] and options.censored:
            real_specs.append(
                (column, point_mass, -1 if point_mass == distinct[0] else 1, 0.0, 1.0)
            )
        else:
            if not np.isnan(point_mass):
                level_specs.append((column, False, point_mass))
            shift = compute_shift(distinct[distinct != point_mass])
            # The square root stabilizes the variance of counts; NaN requests a fitted power.
            fixed_power = 0.5 if column_type == "count" and not has_few_values else 1.0
            power = np.nan if options.fit_powers else fixed_power
            real_specs.append(
                (column, point_mass, 0, *((0.0, 1.0) if np.isnan(shift) else (shift, power)))
            )
    columns, point_masses, sides, shifts, powers = np.reshape(real_specs, (-1, 5)).T.copy()
    cells = table[:, columns.astype(int)]
    if real_specs:
        order = np.lexsort(table.T)  # so that nothing below depends on the order of the rows
        at_mass = cells[order] == point_masses
        dequantized = dequantize_cells(np.where(at_mass, np.nan, cells[order]))
        cells[order] = censoring.impute_censored(
            dequantized, at_mass & (sides != 0), point_masses, sides
        )
    for position in np.flatnonzero(np.isnan(powers)):
        powers[position] = fit_power(cells[:, position], shifts[position])
    reals = fit_reals(columns.astype(int), point_masses, sides, shifts, powers, cells)
    return Coding(
        reals, fit_levels(table, level_specs), fit_counts(points.matrix, count_columns)
    ), cells

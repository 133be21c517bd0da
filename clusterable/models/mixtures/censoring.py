"""A Tobit model: a point mass at the end of a column's range is treated as censored values.

Censored rows differ from the rest in every correlated column, so they would form a cluster if the
point mass were a separate level. Instead they get fixed values beyond the limit, drawn from a
regression on the other columns. `sides` is -1 if left-censored, 1 if right-censored, otherwise 0.
"""

from typing import Any

import numpy as np
from scipy import stats

EM_ITERATIONS = 10  # iterations of stochastic EM


def _fit_truncated_normal(
    cells: np.ndarray, column: int, censored: np.ndarray, limit: float, side: float
) -> Any:
    """The `truncnorm` parameters of a column's censored values, given the other columns."""
    standardized = (cells - np.nanmean(cells, axis=0)) / np.nanstd(cells, axis=0)
    design, observed = np.nan_to_num(standardized), ~np.isnan(cells[:, column])
    design[:, column] = 1
    gram = design[observed].T @ design[observed] + np.eye(cells.shape[1])
    values = cells[:, column] - limit
    fitted = design @ np.linalg.solve(gram, design[observed].T @ values[observed])
    std = np.std((values - fitted)[observed])
    cutoff = -fitted[censored] / std
    bounds = (-np.inf, cutoff) if side < 0 else (cutoff, np.inf)
    return *bounds, limit + fitted[censored], std


def impute_censored(
    cells: np.ndarray, censored: np.ndarray, limits: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """Return `cells` with a draw beyond the column's limit wherever `censored` is true."""
    cells, rng = np.where(censored, limits, cells), np.random.default_rng(0)
    for column in np.tile(np.flatnonzero(sides), EM_ITERATIONS):
        parameters = _fit_truncated_normal(
            cells, column, censored[:, column], limits[column], sides[column]
        )
        cells[censored[:, column], column] = stats.truncnorm.ppf(
            rng.random(len(parameters[2])), *parameters
        )
    return cells


def compute_log_densities(
    cells: np.ndarray, censored: np.ndarray, limits: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """ln density of the imputed values, by row; subtracted so that the evidence is the data's."""
    total = np.zeros(len(cells))
    for column in np.flatnonzero(sides).tolist():
        parameters = _fit_truncated_normal(
            cells, column, rows := censored[:, column], limits[column], sides[column]
        )
        total[rows] += stats.truncnorm.logpdf(cells[rows, column], *parameters)
    return total

"""A fitted transform from table values to coordinates, applicable to new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Transform:
    """The parameters of each preprocessing step. A step is skipped if its field is None or 0."""

    kept: np.ndarray
    """Indices of the columns that are used."""
    centre: np.ndarray
    scale: np.ndarray
    depth: float = 0.0
    """First step: scale each row of counts to this total and take ln(1 + count)."""
    unit_length: bool = False
    """First step: scale each row to unit norm, so that only angles matter."""
    powers: np.ndarray | None = None
    """Three rows: the Yeo-Johnson power of each scaled column, and the output's mean and std."""
    loadings: np.ndarray | None = None
    """Factor model loadings, in units of the noise std, used to impute missing values."""
    axes: np.ndarray | None = None
    """The principal axes to project on."""

    @property
    def is_nonlinear(self) -> bool:
        return self.powers is not None and bool((self.powers[0] != 1).any())

    def scale_columns(self, matrix: Any) -> np.ndarray:
        """Apply the steps before imputation and projection; missing values stay NaN."""
        matrix = normalize_rows(matrix, self.depth, self.unit_length)
        if len(self.kept) < matrix.shape[1]:
            matrix = matrix[:, self.kept]
        values = (matrix.toarray() if sparse.issparse(matrix) else matrix) - self.centre
        values /= self.scale
        if self.powers is not None:
            values = (apply_yeo_johnson(values, self.powers[0]) - self.powers[1]) / self.powers[2]
        return values

    def __call__(self, matrix: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the coordinates of the rows and their squared projection residuals."""
        n, width = matrix.shape[0], len(self.kept) if self.axes is None else self.axes.shape[1]
        points, residuals = np.empty((n, width)), np.zeros(n)
        block_size = max(BLOCK_CELLS // len(self.kept), 1)
        for start in range(0, n, block_size):
            rows = slice(start, start + block_size)
            values = impute_missing(self.scale_columns(matrix[rows]), self.loadings)
            points[rows] = values if self.axes is None else values @ self.axes
            if self.axes is not None:
                total, projected = (
                    np.einsum("ij,ij->i", block, block) for block in (values, points[rows])
                )
                residuals[rows] = np.maximum(total - projected, 0)
        return points, residuals


def normalize_rows(matrix: Any, depth: float, unit_length: bool) -> Any:
    """Apply `depth` or `unit_length` as defined in `Transform`. A sparse matrix stays sparse."""
    if not (depth or unit_length):
        return matrix
    cells = matrix if sparse.issparse(matrix) else np.nan_to_num(matrix)
    sizes = cells.sum(axis=1) / depth if depth else np.sqrt((cells * cells).sum(axis=1))
    factors = 1 / np.where(sizes > 0, sizes, 1)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(sparse.diags_array(factors) @ matrix)
        return matrix.log1p() if depth else matrix
    return np.log1p(matrix * factors[:, None]) if depth else matrix * factors[:, None]


def apply_yeo_johnson(values: np.ndarray, powers: np.ndarray | float) -> np.ndarray:
    """Apply the Yeo-Johnson transform to each column. `powers` must not be exactly 0 or 2."""
    exponents = np.where(values >= 0, powers, 2 - powers)
    return np.sign(values) * np.expm1(exponents * np.log1p(np.abs(values))) / exponents


def impute_missing(values: np.ndarray, loadings: np.ndarray | None) -> np.ndarray:
    """Replace each NaN in centered `values` by its conditional mean under the factor model."""
    missing = np.isnan(values)
    if not (rows := np.flatnonzero(missing.any(axis=1))).size:
        return values
    values = np.where(missing, 0, values)
    if loadings is not None and (rank := loadings.shape[1]):
        outer = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
        precision = (~missing[rows] @ outer).reshape(-1, rank, rank) + np.eye(rank)
        factors = np.linalg.solve(precision, (values[rows] @ loadings)[..., None])[..., 0]
        values[rows] += missing[rows] * (factors @ loadings.T)
    return values

"""One-versus-rest effect sizes of each cluster in each column of a table.

No p-values are computed: the clusters were fitted to these columns, so a test of the difference
would be significant even on noise.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.containers import Points

MAX_PROFILE_COLUMNS = 20
MAX_HEAT_MAP_COLUMNS = 30
MIN_STD_FRACTION = 0.1
"""Lower bound on the pooled std, as a fraction of the column's std. It keeps effects finite."""
MIN_COVERAGE = 0.25
"""A column has an effect only if its count is at least this fraction of the cluster's largest."""
_BLOCK_CELLS = 2**20


def build_membership(codes: np.ndarray, k: int) -> sparse.csr_array:
    """Build the (k, items) membership indicator matrix; code -1 belongs to no cluster."""
    items = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(items)), (codes[items], items)), (k, len(codes)))


class Contrast:
    """Each cluster's column means, compared with those of all the other clusters.

    A categorical column is one-hot encoded. Missing values are ignored.
    """

    def __init__(self, points: Points, codes: np.ndarray, k: int) -> None:
        self.points, self.codes, self.matrix = points, codes, points.numeric().matrix
        origin, (counts, sums, squares) = _compute_moments(self.matrix, build_membership(codes, k))
        with np.errstate(invalid="ignore", divide="ignore"):
            inside, inside_variance = _compute_mean_and_variance(counts, sums, squares)
            totals = [part.sum(axis=0) for part in (counts, sums, squares)]
            outside, outside_variance = _compute_mean_and_variance(
                totals[0] - counts, totals[1] - sums, totals[2] - squares
            )
            self.std = np.sqrt(_compute_mean_and_variance(*totals)[1])
            pooled = np.sqrt((inside_variance + outside_variance) / 2)
            self.effects = (inside - outside) / np.maximum(pooled, MIN_STD_FRACTION * self.std)
        self.inside, self.outside = inside + origin, outside + origin
        self.counts, self.outside_counts = counts.astype(int), (totals[0] - counts).astype(int)
        self.is_comparable = ~np.isnan(self.effects)
        # A mean of few values is imprecise and does not represent the cluster.
        for side in self.counts, self.outside_counts:
            largest = np.minimum(self.counts.max(axis=1), side.max(axis=1))
            self.effects[side < MIN_COVERAGE * largest[:, None]] = np.nan
        self.ranked = np.argsort(-np.abs(self.effects), axis=1, kind="stable")  # NaN is last

    def build_profiles(self, names: pd.Index) -> pd.DataFrame:
        """Tabulate each cluster's top columns, in descending order of absolute effect."""
        top_columns = self.ranked[:, :MAX_PROFILE_COLUMNS]
        rows, columns = np.repeat(np.arange(len(names)), top_columns.shape[1]), top_columns.ravel()
        inside, outside = self.inside[rows, columns], self.outside[rows, columns]
        table = self._build_headings().iloc[columns].reset_index(drop=True)
        table.insert(0, "cluster", names[rows])
        table = table.assign(mean=inside, elsewhere=outside, difference=inside - outside)
        table["effect"] = self.effects[rows, columns]
        table["count"] = self.counts[rows, columns]
        table["count_elsewhere"] = self.outside_counts[rows, columns]
        return table[self.is_comparable[rows, columns]].reset_index(drop=True)

    def build_effect_matrix(self, names: pd.Index) -> pd.DataFrame:
        """Tabulate all clusters' effects in the top columns, selected round-robin by cluster."""
        interleaved = self.ranked[:, :MAX_HEAT_MAP_COLUMNS].T.ravel()
        top_columns = pd.unique(interleaved)[:MAX_HEAT_MAP_COLUMNS]
        effects = np.nan_to_num(self.effects[:, top_columns])
        top_columns = top_columns[np.lexsort((-effects.max(axis=0), effects.argmax(axis=0)))]
        headings = [format_heading(*row) for row in self._build_headings().to_numpy()[top_columns]]
        columns = pd.Index(headings, name="difference from the rest, in deviations")
        return pd.DataFrame(self.effects[:, top_columns], names, columns)

    def compute_squared_distances(self) -> np.ndarray:
        """Return each row's squared distance to its cluster mean; a missing value counts as 1."""
        # Derived axes, such as principal components, are already scaled: do not standardize.
        is_prescaled = self.points.originals is not None or self.points.sparse is not None
        scales = np.where(self.std > 0, 1 if is_prescaled else self.std, np.inf)
        centers, result = np.nan_to_num(self.inside), np.empty(len(self.codes))
        if sparse.issparse(self.matrix):
            products = (self.matrix @ centers.T)[np.arange(len(self.codes)), self.codes]
            return self.matrix.power(2).sum(axis=1) - 2 * products
        for rows in _split_rows(self.matrix):
            deviations = (self.matrix[rows] - centers[self.codes[rows]]) / scales
            result[rows] = np.nan_to_num(deviations**2, nan=1).sum(axis=1)
        return result

    def _build_headings(self) -> pd.DataFrame:
        """Return the `column` name and any `level` for each column of `matrix`."""
        rows = []
        for position, name in enumerate(self.points.columns):
            levels = list(self.points.categories.get(position, ()))
            encoded = {"category": levels, "binary": levels[-1:]}.get(self.points.types[position])
            rows += [(name, level) for level in encoded or [None]]
        return pd.DataFrame(rows, columns=["column", "level"], dtype=object)


def format_heading(column: object, level: object) -> str:
    """Format a column name with its `level`, if any. An integer name gets the prefix "column"."""
    name = f"column {column}" if isinstance(column, int | np.integer) else str(column)
    return name if pd.isna(level) is True else f"{name} = {level}"


def _split_rows(matrix: np.ndarray) -> list[slice]:
    step = _BLOCK_CELLS // matrix.shape[1] + 1
    return [slice(start, start + step) for start in range(0, len(matrix), step)]


def _compute_moments(
    matrix: np.ndarray, membership: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Return an origin, and the count, sum and sum of squares about it by cluster and column."""
    if isinstance(matrix, sparse.csr_array):
        counts = np.outer(membership.sum(axis=1), np.ones(matrix.shape[1]))
        sums = [(membership @ power).toarray() for power in (matrix, matrix.power(2))]
        return np.zeros(matrix.shape[1]), np.array([counts, *sums])
    origin = np.nan_to_num(np.fmin.reduce(matrix))  # shift to avoid cancellation in the variance
    moments, membership = np.zeros((3, membership.shape[0], matrix.shape[1])), membership.tocsc()
    for rows in _split_rows(matrix):
        present = ~np.isnan(matrix[rows])
        values = np.where(present, matrix[rows] - origin, 0)
        moments += [membership[:, rows] @ power for power in (present, values, values**2)]
    return origin, moments


def _compute_mean_and_variance(
    counts: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means = sums / counts
    return means, np.maximum(squares / counts - means**2, 0)

"""A table as its representations share it: the numeric matrix, and the rows that are evidence."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Points
from clusterable.data.preprocessing.scaling import compute_moments


class Table:
    """`matrix` has an indicator column for each level of a category.

    Coordinates that stand for distances have no columns from which to draw latent values. They have
    a `step` instead: the distance between two levels of any discrete column behind them, or 0.
    """

    def __init__(self, points: Points, rng: np.random.Generator, step: float | None = None) -> None:
        self.points, self.step, numeric = points, step, points.numeric()
        self.matrix, self.columns = numeric.matrix, numeric.columns
        self.n, self.d = self.matrix.shape
        self.evidence, self.notes = rng.permutation(self.n), tuple[str, ...]()
        if points.sparse is None:
            keys = np.einsum(
                "ij,j->i", np.nan_to_num(self.matrix, nan=np.e), rng.uniform(1, 2, self.d)
            )
            distinct = self.evidence[~pd.Series(keys[self.evidence]).duplicated()]
            sample = self.matrix[distinct[: SETTINGS.sample_rows]]
            if 20 <= len(distinct) < self.n and _is_finely_measured(sample, len(distinct)):
                self.notes = (f"{self.n - len(distinct):,} repeated rows count once as evidence.",)
                self.evidence = distinct

    @cached_property
    def sample(self) -> Any:
        """The rows to which transforms are fitted."""
        count = np.inf if self.points.sparse is not None else 4e6 // self.d
        return self.matrix[self.evidence[: int(np.clip(count, 1000, SETTINGS.sample_rows))]]

    @cached_property
    def stds(self) -> np.ndarray:
        return compute_moments(self.sample)[1]


def _is_finely_measured(rows: np.ndarray, n: int) -> bool:
    """Return whether equal rows must be copies, since they would hardly coincide by chance."""
    columns = [np.unique(column, return_counts=True) for column in rows.T]
    spacings = (np.diff(levels) for levels, _ in columns)
    is_off_grid = any(len(steps) >= 15 and np.median(steps) > 3 * steps.min() for steps in spacings)
    collision_probability = np.prod([counts @ counts / len(rows) ** 2 for _, counts in columns])
    return is_off_grid or bool(collision_probability * n**2 < 0.1)

"""The validated arguments of one call to `assess`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clusterable.data.containers import Data
from clusterable.models.prior import Known
from clusterable.models.space import LabelSpace


@dataclass(frozen=True)
class AssessmentRequest:
    data: Data
    space: LabelSpace
    """The items that can be labeled: all but the rows without any value."""
    alpha: float
    replicate_count: int | None
    cores: int
    k: int | None = None
    known: Known = None
    labels: np.ndarray | None = None
    """The user's clustering as codes, with -1 for noise."""
    names: pd.Index | None = None
    """The user's name for each code."""

    def to_series(self, values: np.ndarray | pd.Index, name: str) -> pd.Series:
        """Index `values` by the data's ids; a row without any value gets a missing one."""
        series = pd.Series(np.asarray(values), self.space.items, name=name)
        if len(series) == len(self.data.items):
            return series
        if series.dtype.kind == "b":
            return series.reindex(self.data.items, fill_value=False)
        nullable = series.astype("Int64") if series.dtype.kind == "i" else series
        return nullable.reindex(self.data.items)

"""Node covariates, which inform the groups through a multinomial logit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from clusterable.data.containers import Graph
from clusterable.errors import InputError, format_names
from clusterable.models.assembly import add_dimension
from clusterable.models.encoding import order_labels

INTERCEPT_SCALE = 2.0


@dataclass(frozen=True, eq=False)
class Covariates:
    """Standardized columns, with a row for each node."""

    table: pd.DataFrame

    @classmethod
    def from_input(cls, covariates: Any, graph: Graph) -> "Covariates":
        """Read a table or node attribute names. Text is one-hot encoded; NaN is mean-imputed."""
        names = [covariates] if isinstance(covariates, str) else covariates
        if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
            if missing := [name for name in names if name not in graph.annotations]:
                raise InputError(
                    f"covariates must name node attributes; got {format_names(missing)}."
                )
            covariates = graph.annotations[list(names)]
        table = pd.DataFrame(covariates)
        try:
            rows = order_labels(pd.Series(range(len(table)), table.index), graph.items)
        except InputError as error:
            raise InputError(f"covariates must have one row for each node. {error}") from None
        table = pd.get_dummies(table.iloc[rows].infer_objects()).astype(float)
        if np.isinf(table.to_numpy()).any():
            raise InputError("covariates must be finite or missing; got an infinite value.")
        table = table.loc[:, table.std() > 0]
        if table.empty:
            raise InputError("covariates must have a column that varies; all are constant.")
        return cls(((table - table.mean()) / table.std()).fillna(0))

    def build_memberships(self, group_dim: str) -> pt.TensorVariable:
        """Add the logit's variables to the enclosing model; return the group probabilities."""
        columns = add_dimension("covariate", self.table.columns.astype(str).to_numpy(object))
        intercepts = pm.Normal("intercepts", 0, INTERCEPT_SCALE, dims=group_dim)
        coefficients = pm.Normal("coefficients", 0, 1, dims=(columns, group_dim))
        scores = (self.table.to_numpy()[:, :, None] * coefficients).sum(axis=1)
        return pt.special.softmax(intercepts + scores, axis=1)

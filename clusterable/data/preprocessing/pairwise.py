"""Input conversion, option validation and custom callables for distances and kernels."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from clusterable.data.containers import Points
from clusterable.data.convert import as_data, as_points
from clusterable.data.limits import check_dense_limit
from clusterable.data.options import as_unique_index
from clusterable.errors import InputError, format_names


@dataclass(frozen=True, eq=False)
class PairwiseInput:
    """Items to compare in pairs: the rows of an array, or a list of any objects."""

    items: pd.Index
    values: Any
    notes: tuple[str, ...] = ()
    truth: pd.Series | None = None


def as_pairwise_input(data: Any, caller: str, all_columns: bool = False) -> PairwiseInput:
    """Return the elements of a list, dict or Series; convert other `data` to rows of Points.

    With `all_columns`, every column of a DataFrame is used unchanged, including text and codes.
    """
    if isinstance(data, np.ndarray) and (data.dtype.kind in "OSU" or data.ndim == 3):
        data = list(data)
    if all_columns and isinstance(data, pd.DataFrame):
        if data.isna().any(axis=None):
            raise InputError(f"{caller} cannot compare rows with missing values.")
        numeric = all(dtype.kind in "biuf" for dtype in data.dtypes)
        cells = data.to_numpy(float) if numeric else list(data.to_numpy())
        objects = PairwiseInput(as_unique_index(data.index), cells)
    elif isinstance(data, Mapping):
        objects = PairwiseInput(as_unique_index(list(data)), list(data.values()))
    elif isinstance(data, pd.Series):
        objects = PairwiseInput(as_unique_index(data.index), list(data))
    elif isinstance(data, list | tuple):
        objects = PairwiseInput(pd.RangeIndex(len(data)), list(data))
    else:
        points = as_points(data, caller)
        objects = PairwiseInput(points.items, points.values, points.notes, points.truth)
    if not len(objects.items):
        raise InputError("The data is empty: there are no items.")
    check_dense_limit(len(objects.items), caller)
    return objects


def as_square_matrix(data: Any, noun: str) -> tuple[pd.Index, np.ndarray]:
    """Return the ids and values of a square array or DataFrame, with columns in row order."""
    items = None
    if isinstance(data, pd.DataFrame):
        items = as_unique_index(data.index)
        order = as_unique_index(data.columns).astype(str).get_indexer(items.astype(str))
        if isinstance(data.index, pd.RangeIndex) and (order < 0).any():
            items = as_unique_index(data.columns)
        elif (order >= 0).all() and data.shape[0] == data.shape[1]:
            data = data.iloc[:, order]
        elif not isinstance(data.columns, pd.RangeIndex):
            raise InputError(f"A {noun} matrix must have the same ids on its rows and columns.")
        data = data.to_numpy()
    points = as_data(data)
    if not isinstance(points, Points):
        raise InputError(f"A {noun} matrix must be dense; a graph fits `modularity` or `sbm`.")
    if len(points.items) != len(points.columns):
        raise InputError(f"A {noun} matrix must be square; got shape {points.values.shape}.")
    return points.items if items is None else items, points.values


def resolve_function(
    name: Any, functions: Mapping[str, Callable], options: dict, noun: str
) -> Callable:
    """Return `functions[name]` after checking that it accepts `options`."""
    if not isinstance(name, str) or name not in functions:
        available = format_names([*functions, "precomputed"], limit=30)
        raise InputError(f"There is no {noun} {name!r}; pass a function or one of {available}.")
    accepted = list(inspect.signature(functions[name]).parameters)[1:]
    if unknown := [key for key in options if key not in accepted]:
        raise InputError(
            f"The {name!r} {noun} has no option {format_names(unknown)}; "
            f"it takes {format_names(accepted) or 'none'}."
        )
    return functions[name]


def apply_to_pairs(function: Callable, values: Any, options: dict) -> np.ndarray:
    """Evaluate `function` on each pair i <= j, and on (i, i - 1) as a spot check of symmetry."""
    n = len(values)
    matrix = np.empty((n, n))
    for i, j in combinations_with_replacement(range(n), 2):
        matrix[i, j] = matrix[j, i] = function(values[i], values[j], **options)
    for i in range(1, n):
        matrix[i, i - 1] = function(values[i], values[i - 1], **options)
    return matrix

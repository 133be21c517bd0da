"""Alignment of new rows with the columns of the fitted table."""

import os
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.containers import Points
from clusterable.data.convert import as_data, is_instance_of
from clusterable.data.options import make_unique_names
from clusterable.errors import InputError, format_names


def align_columns(new: Any, fitted: Points) -> Points:
    """Convert `new` to the columns, types and category codes of `fitted`.

    Columns are matched by name, or by position if either side is unnamed. Repeated names are
    matched in order of occurrence. A level that is absent from `fitted` becomes a missing value.
    """
    points = _read_new_rows(new, fitted)
    unnamed = isinstance(points.columns, pd.RangeIndex) or isinstance(fitted.columns, pd.RangeIndex)
    positions = make_unique_names(points.columns).get_indexer(make_unique_names(fitted.columns))
    if unnamed and len(points.columns) == len(fitted.columns):
        positions = np.arange(len(fitted.columns))
    elif isinstance(fitted.columns, pd.RangeIndex):
        raise InputError(
            f"The new rows have {len(points.columns):,} columns; expected {len(fitted.columns):,}."
        )
    elif (positions < 0).any():
        raise InputError(
            f"The new rows lack the columns {format_names(fitted.columns[positions < 0])}."
        )
    if not np.array_equal(positions, np.arange(len(points.columns))):
        points = points.select(positions)
    if text_columns := sorted(points.categories.keys() - fitted.categories.keys()):
        raise InputError(
            f"Column {format_names(fitted.columns[text_columns])} must hold numbers, as "
            "fitted; got text."
        )
    values = points.values.copy() if fitted.categories else points.matrix
    for position, levels in fitted.categories.items():
        values[:, position] = _encode_levels(points.column(position), levels)
    return points.replace(
        columns=fitted.columns, values=values, types=fitted.types, categories=fitted.categories
    )


def get_read_options(fitted: Points) -> dict[str, Any]:
    """Return the `read` options that select the columns of `fitted`, whatever their values."""
    columns = None if isinstance(fitted.columns, pd.RangeIndex) else list(fitted.columns)
    if fitted.layer is not None:
        return {"layer": fitted.layer}
    return {"kind": "points", "columns": columns}


def _read_new_rows(new: Any, fitted: Points) -> Points:
    options = get_read_options(fitted)
    if isinstance(new, pd.Series) and fitted.columns.isin(new.index).all():
        new = new.to_frame().T.infer_objects()  # one row
    if isinstance(new, pd.DataFrame) and isinstance(new.columns, pd.RangeIndex):
        options = {"kind": "points", "columns": list(new.columns)}
    elif isinstance(new, pd.DataFrame):
        if not fitted.columns.is_unique:
            new, options = new.set_axis(make_unique_names(new.columns), axis=1), {}
        # As categories, text such as "NA" stays a level if it was one in `fitted`.
        text_columns = new.columns[[dtype.kind == "O" for dtype in new.dtypes]]
        declared = text_columns.intersection(fitted.columns[list(fitted.categories)])
        new = new.astype(dict.fromkeys(declared, "category")) if len(declared) else new
        options = {"kind": "points", "columns": options.get("columns") or list(new.columns)}
        if fitted.layer is None and isinstance(fitted.columns, pd.RangeIndex):
            options["missing"] = ()  # as for the array that was clustered
    elif isinstance(new, Points) or is_instance_of(new, "anndata", "AnnData"):
        options = {} if isinstance(new, Points) else {"layer": fitted.layer or "X"}
    elif isinstance(new, np.ndarray | list | tuple) or sparse.issparse(new):
        options = {"kind": "points"}
        if not sparse.issparse(new) and np.ndim(new[:1]) == 1 < len(fitted.columns):
            new = [new]
    elif not isinstance(new, str | os.PathLike) and not hasattr(new, "columns"):
        options = {}
    points = as_data(new, **options)
    if not isinstance(points, Points):
        raise InputError(f"new must be points, like the fitted data; got {type(points).__name__}.")
    return points


def _encode_levels(column: pd.Series, levels: pd.Index) -> np.ndarray:
    """Encode `column` as codes of `levels`. If it was parsed as numbers, match 1 to "1"."""
    if column.dtype == "category":
        codes = levels.astype(str).get_indexer(column.astype(str))
    else:
        numbers = pd.to_numeric(levels.astype(str), errors="coerce")
        code_by_number = {
            number: code for code, number in enumerate(numbers) if not np.isnan(number)
        }
        codes = column.map(code_by_number).fillna(-1).to_numpy()
    return np.where((codes < 0) | column.isna(), np.nan, codes)


def find_equal_rows(new: Points, fitted: Points) -> np.ndarray:
    """Return the index of an equal row of `fitted` for each row of `new`, or -1.

    Of several equal rows, the one with the same id is preferred.
    """
    hashes, fitted_hashes = _hash_rows(new.matrix), _hash_rows(fitted.matrix)
    distinct, first = np.unique(fitted_hashes, return_index=True)
    positions = np.append(first, -1)[pd.Index(distinct).get_indexer(hashes)]
    same_id = fitted.items.get_indexer(new.items)
    return np.where((same_id >= 0) & (fitted_hashes[same_id] == hashes), same_id, positions)


def _hash_rows(matrix: Any) -> np.ndarray:
    """Return a 64-bit hash of each row that is the same for dense and sparse storage."""
    cells = sparse.csr_array(matrix)
    hashes = pd.util.hash_array(np.nan_to_num(cells.data, nan=np.inf))
    hashes *= pd.util.hash_array(np.arange(cells.shape[1]))[cells.indices] | np.uint64(1)
    totals = np.append(np.uint64(0), hashes.cumsum())
    return np.diff(totals[cells.indptr])

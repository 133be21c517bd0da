"""Conversion of arrays and tables to Points, separating features from annotations."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like
from scipy import sparse

from clusterable.data import roles
from clusterable.data.column_types import infer_types
from clusterable.data.containers import Points
from clusterable.data.io.numbers import (
    find_missing_levels,
    make_type_error,
    to_numbers,
    try_cast_integer,
)
from clusterable.data.options import (
    ReadOptions,
    as_unique_index,
    find_column,
    find_columns,
    format_count,
    format_option,
    report_similar_names,
)
from clusterable.data.roles import normalize_name
from clusterable.data.table import Table
from clusterable.errors import InputError, format_names

MAX_LEVELS = 100
_BLOCK_ROWS = 4096
_DATE_PATTERN = r"\d{4}-\d\d(-\d\d.*)?|\d\d?[./-](\d\d?|[A-Za-z]{3})[./-]\d{2,4}.*|\d{4}/\d\d/.*"
_REASONS_WITHOUT_HINT = {"constant", "empty", "free text"}

Features = dict[Any, np.ndarray | pd.Categorical]


def build_points_from_array(array: Any) -> Points:
    """Convert an array to Points. Every column is a feature, and a 1-D array is one column."""
    try:
        values = np.asarray(array)
        if values.dtype.kind not in "biufO":
            raise TypeError
        if values.dtype.kind == "O":
            values = np.where(pd.isna(values), np.nan, values)
        values = values.astype(float, order="C", copy=False)
    except (TypeError, ValueError):
        raise InputError(
            f"This {type(array).__name__} is not a rectangular array of real numbers; for strings, "
            "sets or series of unequal length, compute their `distances` first."
        ) from None
    if np.ma.is_masked(array):
        values = np.where(array.mask, np.nan, values)
    if values.ndim not in (1, 2):
        raise InputError(
            "data must be a path, a table, a graph or an array with a row per item; "
            f"got a {type(array).__name__} with {values.ndim} dimensions."
        )
    if values.size == 0:
        raise InputError(f"The data is empty: the array has shape {values.shape}.")
    values = values.reshape(len(values), -1)
    columns = pd.RangeIndex(values.shape[1])
    _check_magnitudes(values, columns)
    return Points(pd.RangeIndex(len(values)), columns, values)


def as_vectors(array: Any) -> np.ndarray:
    """Convert `array` to a 2-D float array; raise on missing values."""
    values = build_points_from_array(array).values
    if np.isnan(values).any():
        raise InputError(f"Row {np.isnan(values).any(axis=1).argmax()} has a missing value (NaN).")
    return values


def build_points_from_sparse(matrix: Any) -> Points:
    """Convert a sparse matrix to CSR-backed Points."""
    if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"Sparse data must be real, 2-D and non-empty; got {matrix.dtype}, {matrix.shape}."
        )
    rows = sparse.csr_array(matrix, dtype=float, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if not (np.abs(rows.data) < 1e100).all():
        raise InputError("The sparse matrix has a missing or infinite value.")
    return Points(pd.RangeIndex(rows.shape[0]), pd.RangeIndex(rows.shape[1]), rows)


def _check_magnitudes(values: np.ndarray, columns: pd.Index) -> None:
    """Raise on infinities, and on columns whose maximum magnitude is outside 1e-100 to 1e100."""
    magnitudes = np.fmax(np.fmax.reduce(values, axis=0), -np.fmin.reduce(values, axis=0))
    if np.isinf(magnitudes).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"Column {format_names(columns[[column]])} has an infinite value in data row "
            f"{row + 1:,}."
        )
    extreme = magnitudes[(magnitudes > 1e100) | ((magnitudes < 1e-100) & (magnitudes > 0))]
    if len(extreme):
        raise InputError(
            f"A column's maximum absolute value is {extreme[0]:.2g}; rescale it to between "
            "1e-100 and 1e100."
        )


def build_points_from_table(table: Table, options: ReadOptions) -> Points:
    """Convert `table` to Points, with a note for each column that is not used as a feature."""
    options.reject_options("a table of points", "directed")
    frame, names = table.frame, table.frame.columns
    selected, dropped = find_columns(options.columns, names), find_columns(options.drop, names)
    notes = list(table.notes)
    reserved = set(dropped)
    items, truth = frame.index, None
    if options.id is None:
        id_column = _find_id_column(table, {*selected, *dropped, options.truth})
    else:
        id_column = find_column(options.id, names)
    if id_column is not None:
        items = try_cast_integer(frame[id_column])
        reserved.add(id_column)
        notes.append(f"Column {format_names([id_column])} names the items and is not a feature.")
    items = as_unique_index(items)
    if options.truth is not None:
        truth_column = find_column(options.truth, names)
        truth = frame[truth_column].set_axis(items)
        reserved.add(truth_column)
        notes.append(f"Column {truth_column!r} is the truth and is not a feature.")
    if dropped:
        notes.append(f"Dropped {_format_columns(dropped)}, as asked.")

    candidates = [name for name in names if name not in reserved]
    if options.missing is not None:
        frame = _mask_missing_codes(frame, options.missing)
        table = replace(table, frame=frame)
    if selected:
        features = {c: _convert_feature(frame[c], table) for c in selected if c not in reserved}
        discarded = [name for name in candidates if roles.ID_NAME.fullmatch(normalize_name(name))]
    else:
        features, excluded = _find_features(table, candidates)
        for reason, group in excluded.items():
            notes.append(f"Set aside {_format_columns(group)}: {reason}.")
        if set(excluded) - _REASONS_WITHOUT_HINT:
            option = format_option("columns")
            notes.append(f"To choose the features yourself, list them with {option}.")
        discarded = [*excluded["identifiers"], *excluded["row numbers"], *excluded["empty"]]
    if not features:
        raise InputError(
            f"No column is left to cluster among {format_names(names)}; name some with "
            f"{format_option('columns')}, or read an edge list with "
            f"{format_option('kind', 'graph')}."
        )
    if options.missing is None:
        for name, cells in features.items():
            if isinstance(cells, np.ndarray):
                roles.reject_missing_code(name, cells, len(features))
    reserved.update(features, discarded)
    annotations = frame[[name for name in names if name not in reserved]]
    points = _stack_features(items, features)
    for levels in points.categories.values():
        notes += report_similar_names(levels, "levels")
    missing = np.isnan(points.values)
    if missing.any():
        column_list = _format_columns(list(points.columns[missing.any(axis=0)]))
        row_count = format_count(missing.any(axis=1).sum(), "row")
        notes.append(f"Kept {row_count} with gaps in {column_list}.")
    return points.replace(
        notes=tuple(notes), truth=truth, annotations=select_annotations(annotations, items)
    )


def _mask_missing_codes(frame: pd.DataFrame, missing: Any) -> pd.DataFrame:
    """Mask the codes in `missing`: a scalar, a list, or a dict of either by column."""
    if isinstance(missing, dict):
        by_column = {find_column(name, frame.columns): codes for name, codes in missing.items()}
    else:
        by_column = dict.fromkeys(frame.columns, missing)
    columns = dict(frame.items())
    for name, codes in by_column.items():
        if texts := [str(code) for code in (codes if is_list_like(codes) else [codes])]:
            spellings = [*texts, *pd.Series(pd.to_numeric(texts, errors="coerce")).dropna()]
            columns[name] = frame[name].mask(frame[name].astype(object).isin(spellings))
    return pd.DataFrame(dict(enumerate(columns.values()))).set_axis(frame.columns, axis=1)


def select_annotations(frame: pd.DataFrame, items: pd.Index) -> pd.DataFrame:
    """Return the numeric, datetime and categorical columns of `frame`, indexed by `items`.

    Names and free text are dropped: they describe no cluster, and reports are often shared.
    """
    is_annotation = [
        column.dtype.kind in "biufM" or _try_categorical(column) is not None
        for _, column in frame.items()
    ]
    return frame.loc[:, np.array(is_annotation, bool) & ~frame.columns.duplicated()].set_axis(items)


def _encode_feature(feature: np.ndarray | pd.Categorical) -> np.ndarray:
    if isinstance(feature, pd.Categorical):
        return np.where(feature.codes < 0, np.nan, feature.codes)
    return feature


def _stack_features(items: pd.Index, features: Features) -> Points:
    levels = {j: f for j, f in enumerate(features.values()) if isinstance(f, pd.Categorical)}
    cells = [_encode_feature(feature) for feature in features.values()]
    columns = pd.Index(list(features), tupleize_cols=False)
    values = np.empty((len(items), len(cells)))
    for start in range(0, len(items), _BLOCK_ROWS):  # transpose in cache-sized blocks
        rows = slice(start, start + _BLOCK_ROWS)
        values[rows] = np.array([column[rows] for column in cells]).T
    _check_magnitudes(values, columns)
    types = list(infer_types(values))
    for j, categorical in levels.items():
        multilevel_type = "ordinal" if categorical.ordered else "category"
        types[j] = "binary" if len(categorical.categories) <= 2 else multilevel_type
    categories = {j: categorical.categories for j, categorical in levels.items()}
    return Points(items, columns, values, types=tuple(types), categories=categories)


def _format_columns(names: list[Any]) -> str:
    return f"column{'s' if len(names) > 1 else ''} {format_names(names, 12)}"


def _find_id_column(table: Table, reserved: set[Any]) -> Any:
    """Return the first unique column with an id-like name, else a unique text column 0."""
    frame = table.frame
    if table.has_index or frame.shape[1] == 1:
        return None
    first = frame.iloc[:, 0]
    names = [name for name in frame if roles.is_id_name(name, len(frame), name == first.name)]
    for name in [*names, first.name] if first.dtype.kind == "O" else names:
        column = try_cast_integer(frame[name])
        is_discrete = name not in reserved and infer_dtype(column) in ("integer", "string")
        if not (is_discrete and column.is_unique) or column.hasnans:
            continue
        if name in names or _is_zero_padded(column) or to_numbers(column, table.decimal) is None:
            return name
    return None


def _is_zero_padded(column: pd.Series) -> bool:
    """Whether `column` holds zero-padded codes such as 00123."""
    if column.dtype.kind not in "OU" or column.dtype == "category":
        return False
    cells = column.dropna().head(1000).astype(str)
    return bool(cells.str.fullmatch(r"\d+").all() and cells.str.match(r"0\d").any())


def _try_categorical(column: pd.Series) -> pd.Categorical | None:
    """Return `column` as a Categorical, or None if it has too many distinct values."""
    try:
        categorical = as_categorical(column)
    except TypeError:  # cells such as lists
        return None
    recurring = len(categorical.categories) <= max(2, int((categorical.codes >= 0).sum()) // 2)
    return categorical if recurring or column.dtype == "category" else None


def as_categorical(column: pd.Series) -> pd.Categorical:
    """Convert `column` to a Categorical, with the strings of `find_missing_levels` masked."""
    categorical = pd.Categorical(column if column.dtype == "category" else column.astype(object))
    missing_levels = find_missing_levels(column).intersection(categorical.categories)
    return categorical.remove_categories(list(missing_levels)).remove_unused_categories()


def _convert_feature(column: pd.Series, table: Table) -> np.ndarray | pd.Categorical:
    """Convert a column listed in `options.columns` to floats or a Categorical."""
    if (numbers := to_numbers(column, table.decimal)) is not None:
        return numbers
    is_free_text = _try_categorical(column) is None and column.nunique() > MAX_LEVELS
    if column.dtype.kind in "cmM" or is_free_text:
        raise make_type_error(column)
    return as_categorical(column)


def _find_features(table: Table, names: list[Any]) -> tuple[Features, dict[str, list[Any]]]:
    """Return the features in table order, and the excluded columns grouped by reason."""
    converted = {name: _classify_column(table.frame[name], table) for name in names}
    reasons = {name: reason for name, (_, reason) in converted.items() if reason}
    for fallback in ("row numbers", "constant", "missing in most rows"):
        if len(reasons) == len(names):  # with no other feature, keep these numeric columns
            numeric = {name for name in names if isinstance(converted[name][0], np.ndarray)}
            reasons = {n: r for n, r in reasons.items() if r != fallback or n not in numeric}
    features = {name: converted[name][0] for name in names if name not in reasons}
    if not table.has_header:
        encoded = {name: _encode_feature(feature) for name, feature in features.items()}
        for name in roles.find_class_columns(encoded, table.frame.columns):
            reasons[name] = "the class"
            del features[name]
    numbers = {name: cells for name, cells in features.items() if isinstance(cells, np.ndarray)}
    roles.reject_ambiguous_columns(numbers, None if table.has_header else table.frame.columns[0])
    excluded = defaultdict(list)
    for name, reason in reasons.items():
        excluded[reason].append(name)
    return features, excluded


def _classify_column(column: pd.Series, table: Table) -> tuple[Any, str | None]:
    """Return `column` as floats or a Categorical, and the reason to exclude it, if any."""
    # A float column named "sample" is a measurement, not an id.
    id_name = roles.ROW_NAMES if column.dtype.kind == "f" else roles.ID_NAME
    has_id_name = id_name.fullmatch(normalize_name(column.name)) and table.frame.shape[1] > 1
    if has_id_name or _is_zero_padded(column):
        return None, "identifiers"
    if column.dtype.kind in "cmM":
        return None, "not real numbers"
    feature: Any = to_numbers(column, table.decimal)
    if is_text := feature is None:
        if column.dropna().head(100).astype(str).str.fullmatch(_DATE_PATTERN).mean() > 0.5:
            return None, "dates"
        feature = _try_categorical(column)
        if feature is None or len(feature.categories) > MAX_LEVELS:
            return None, "free text"
    values = _encode_feature(feature)
    missing_fraction = np.isnan(values).mean()
    if missing_fraction == 1:
        return None, "empty"
    if np.fmin.reduce(values) == np.fmax.reduce(values):
        return feature, "constant"
    if missing_fraction > 0.5:
        return feature, "missing in most rows"
    if is_text:
        return feature, roles.infer_role_from_name(column.name)
    return feature, roles.infer_role(column.name, values)

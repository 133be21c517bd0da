"""Detection of columns that are not measurements: ids, dates, classes and missing-value codes.

Such a column creates spurious clusters. It is excluded if its name and values are unambiguous;
otherwise an InputError names the options that resolve it.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from clusterable.data.column_types import MAX_ORDINAL_RANGE
from clusterable.data.io.numbers import is_integer_valued
from clusterable.data.options import format_option
from clusterable.errors import InputError, format_names

ROW_NAMES = re.compile(r"row ?names?|unnamed( 0)?")
ID_NAME = re.compile(
    r"(.* )?(id|uuid)|id .*|row ?(names?|number|no)?|unnamed( \d+)?|idx|"
    r"(sample|subject|patient|participant|case|record|serial|customer|account|user|order) ?"
    r"(id|no|nr|number)|sample|subject|patient|participant|name|zip( ?code)?|post(al)? ?code|"
    r"sku|mrn|ssn|isbn|ean|upc|fips|(tele)?phone( number)?|"
)
# These also name measurements (NO, acid, refractive index), so the values must be unique.
_ID_NAME_IF_DISTINCT = re.compile(
    r".*(id|code|key|number)|(.* )?(no|nr|num|ref)|index|obs|case|record|serial|accession"
)
# Matches storeid, but not acid, paid or thyroid.
_CODE_NAME = re.compile(r".* (code|key)|\w{3,}(?<![aouy])(?<!ac|ip|ap|al|ol|um|ov|gr|br|am|ig)id")
CLASS_NAME = re.compile(
    r"(true |ground )?(class(es)?|labels?|cluster|group|target|truth|species|category|type|"
    r"cultivar|variety|batch|fold|leiden|louvain|cell ?type)( (labels?|code|no|number))?"
)
_DATE_NAME = re.compile(r"year|yr|month|dob|(.* )?(date|date ?time|time ?stamp)( .*)?")
_TIMESTAMP_NAME = re.compile(r".*(time|date|stamp|epoch|unix|created|updated).*|.* (at|on)|ts?")
_AMOUNT_NAME = re.compile(
    r".*(price|cost|income|salary|wage|pay|revenue|sales|amount|total|value|balance|spend|budget|"
    r"profit|gdp|pop|area|volume|size|count|length|distance|mileage|mass|weight|reads|views).*"
)
_CALENDAR_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?)?")
_ROLE_NAMES = {
    "identifiers": ID_NAME,
    "the class": CLASS_NAME,
    "codes": _CODE_NAME,
    "dates": _DATE_NAME,
}
_MISSING_CODE = re.compile(r"-1|-9|-?9{2,}(\.9+)?|-?9{2,}[78]|-?(8{3,}|7{3,})")
MIN_PATTERN_ROWS = 8  # shorter columns match a value pattern by chance
MIN_DISTINCT_ROWS = 30  # shorter columns are often unique by chance
WIDE_TABLE_COLUMNS = 100


def normalize_name(name: Any) -> str:
    """Convert a snake_case, camelCase or dotted column name to lower-case words."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", str(name))
    return re.sub(r"[\W_]+", " ", words).strip().lower()


def is_id_name(name: Any, row_count: int, is_first: bool = False) -> bool:
    """Whether `name` denotes ids, given that the column's `row_count` values are unique."""
    words, min_rows = normalize_name(name), MIN_PATTERN_ROWS if is_first else MIN_DISTINCT_ROWS
    is_weak_match = row_count >= min_rows and _ID_NAME_IF_DISTINCT.fullmatch(words)
    return bool(ID_NAME.fullmatch(words) or is_weak_match)


def infer_role_from_name(name: Any) -> str | None:
    """Return the role that `name` implies for a discrete column, of integers or text alike."""
    words = normalize_name(name)
    return next((role for role, pattern in _ROLE_NAMES.items() if pattern.fullmatch(words)), None)


def infer_role(name: Any, values: np.ndarray) -> str | None:
    """Return the role of a numeric column that is clearly not a measurement, else None."""
    words, has_pattern_rows = normalize_name(name), len(values) >= MIN_PATTERN_ROWS
    if words == "time" and has_pattern_rows:
        steps = np.diff(values)
        if np.allclose(steps, steps[0], rtol=0.01, atol=0):
            return "row numbers"
    if _TIMESTAMP_NAME.fullmatch(words) and _is_unix_time(values):
        return "dates"
    if not is_integer_valued(values):
        return None
    present = pd.Index(values).dropna()
    if role := infer_role_from_name(name):
        return "identifiers" if role == "codes" and present.is_unique else role
    if len(present) < MIN_PATTERN_ROWS:
        return None
    is_year = words.endswith("year") and 1800 <= present.min() <= present.max() <= 2100
    if is_year or all(_CALENDAR_DATE.fullmatch(f"{value:.0f}") for value in present):
        return "dates"
    if np.ptp(values) == len(values) - 1 and present.is_unique:
        return "row numbers"
    return "identifiers" if is_id_name(name, len(present)) and present.is_unique else None


def _is_unix_time(values: np.ndarray, earliest: float = 1e8) -> bool:
    """Whether `values` lie between `earliest` and 2039 as Unix time in s, ms, us or ns."""
    low, high = np.nanmin(values), np.nanmax(values)
    return any(earliest * unit <= low and high <= 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def find_class_columns(features: dict[Any, np.ndarray], names: pd.Index) -> list[Any]:
    """Return the first or last column of a headerless table if it holds class labels.

    The labels must be in contiguous blocks, or be the only low-cardinality integer column.
    """
    levels = {
        name: pd.unique(v[~np.isnan(v)]) for name, v in features.items() if is_integer_valued(v)
    }
    low_cardinality = [name for name in levels if 1 < len(levels[name]) <= len(features[name]) / 5]

    def is_class(name: Any) -> bool:
        distinct, values = levels[name], features[name]
        consecutive = distinct.min() in (0, 1) and np.ptp(distinct) == len(distinct) - 1
        in_blocks = np.count_nonzero(np.diff(values)) == len(distinct) - 1
        is_coded = consecutive or len(distinct) <= MAX_ORDINAL_RANGE
        return bool(is_coded and (in_blocks or len(low_cardinality) == 1))

    outer_columns = [name for name in low_cardinality if name in (names[0], names[-1])]
    return [name for name in outer_columns if is_class(name)] if len(features) > 2 else []


def reject_ambiguous_columns(features: dict[Any, np.ndarray], unnamed_first_column: Any) -> None:
    """Raise on a column of large integers that could be ids or timestamps as well as amounts."""
    large_integers = {
        name: pd.Index(values)
        for name, values in features.items()
        if len(values) >= MIN_DISTINCT_ROWS
        and is_integer_valued(values)
        and np.nanmin(values) >= 1000
    }
    for name, values in large_integers.items():
        if len(features) == 1 or _AMOUNT_NAME.fullmatch(normalize_name(name)):
            continue
        min_digits, max_digits = len(f"{values.min():.0f}"), len(f"{values.max():.0f}")
        # Coordinates come as several columns of large integers, and ids as one.
        is_single = len(large_integers) == 1 and max_digits >= 5
        is_fixed_width = min_digits == max_digits and (is_single or max_digits >= 8)
        is_id_format = is_fixed_width or (is_single and name == unnamed_first_column)
        is_time = _is_unix_time(features[name], earliest=9e8)
        if is_time or (is_id_format and values.is_unique):
            raise InputError(
                f"Column {format_names([name])} could hold {'times' if is_time else 'ids'} or "
                f"amounts; exclude it with {format_option('drop')} or {format_option('id')}, or "
                f"list the features with {format_option('columns')}."
            )


def reject_missing_code(name: Any, values: np.ndarray, column_count: int) -> None:
    """Raise on an outlying value, such as -999, that looks like a missing-value code."""
    for code in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if not _MISSING_CODE.fullmatch(f"{code:.12g}"):
            continue
        rest = values[(values != code) & ~np.isnan(values)]
        occurrences = np.count_nonzero(values == code)
        # In a wide table of counts, a single outlier may equal 999 by chance.
        is_coincidence = occurrences == 1 and (
            abs(code) < 100 or (code > 0 and column_count > WIDE_TABLE_COLUMNS)
        )
        if len(rest) < MIN_PATTERN_ROWS or np.ptp(rest) == 0 or is_coincidence:
            continue
        gap = np.abs(rest - code).min()
        # A code of three or more digits is far more frequent than any other value.
        is_point_mass = (
            abs(code) > 100 and occurrences > 2 + 3 * np.unique_counts(rest).counts.max()
        )
        if gap > np.ptp(rest) or (code <= -9 and rest.min() >= 0) or is_point_mass:
            raise InputError(
                f"In column {format_names([name])}, {code:.12g} looks like a code for a missing "
                f"value; pass missing={code:.12g} (--missing={code:.12g}) if it is, or "
                "missing=[] (--missing=) if it is a measurement."
            )

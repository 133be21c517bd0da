"""Parsing of formatted numbers: decimal commas, grouped thousands, units and missing values."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from clusterable.data.options import format_option
from clusterable.errors import InputError, format_names

_MISSING_WORDS = ("na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "<na>", "#n/a")
_MISSING_SIGNS = ("", "?", ".", "..", "-", "--", "\u2013", "\u2014", "NaN", "#DIV/0!", "#VALUE!")
MISSING = frozenset(
    [*_MISSING_SIGNS, *(f(w) for w in _MISSING_WORDS for f in (str.lower, str.upper, str.title))]
)

_MAX_ANSWER_LEVELS = 12
_BOOLEANS = {"false": 0, "true": 1}
_CURRENCY = "[$€£¥₹]"
_GROUPING = "[ '\u2019\u00a0\u202f\u2009]"
# Sign, currency, digits, then a unit: a symbol, or a short word after a space.
_NUMBER_PATTERN = re.compile(
    rf"'?(?P<sign>[-+\u2212\u2013(]?)(?P<before>{_CURRENCY}?)\s?(?P<late_sign>-?)"
    rf"(?P<digits>[.,]?\d+(?:[.,]\d+|{_GROUPING}\d{{3}})*\.?)(?P<exponent>(?:[eEdD][-+]?\d+)?)"
    rf"(?P<unit>\s?(?:%|°[CF]?|{_CURRENCY}|[kmµ]?g|[kcmµn]m|ms|ml)|\s[^\W\d]{{1,3}})?(?P<end>[-)]?)"
)
_AMBIGUOUS_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}]\d{{2,3}})*[{other}]\d{{3}})([{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}


def find_missing_levels(column: pd.Series) -> set[str]:
    """Return the strings that mean missing in a text column. A Categorical declares its own."""
    if column.dtype == "category":
        return set()
    levels = {"-"} if column.isin(["+"]).any() else set()  # a negative test result
    return {cell for cell in MISSING - levels if cell.lower() not in ("none", "nil")}


def _find_valid_marks(cell: str) -> list[str]:
    """Return the decimal marks under which `cell` is a finite number."""
    match = _NUMBER_PATTERN.fullmatch(cell)
    digits = match and re.sub(_GROUPING, "", match["digits"])
    return [mark for mark, pattern in _DIGITS.items() if digits and pattern.fullmatch(digits)]


def is_number(cell: str) -> bool:
    """Whether `cell` is a number with either decimal mark."""
    return bool(_find_valid_marks(cell)) or cell.lower().lstrip("+-") in ("inf", "infinity")


def parse_floats(cells: Iterable[object]) -> np.ndarray:
    """Parse unformatted numbers with either decimal mark; any other cell gives NaN."""
    values = pd.to_numeric([str(cell).replace(",", ".") for cell in cells], errors="coerce")
    return np.where(np.isfinite(values), values, np.nan)


def infer_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the majority decimal mark, or None if all `cells` are ambiguous, as 1,234 is."""
    votes = Counter(marks[0] for marks in map(_find_valid_marks, cells) if len(marks) == 1)
    return max(_DIGITS, key=votes.__getitem__) if votes else None


def find_decimal_mark(columns: list[list[str]]) -> str | None:
    """Infer a table's decimal mark from the first cells of its numeric columns."""
    mark = infer_decimal_mark(cell for cells in columns for cell in cells)
    for cells in columns if mark is None else []:
        ambiguous = [cell for cell in cells if "." in cell and _AMBIGUOUS_MARK.fullmatch(cell)]
        if ambiguous and any(re.fullmatch(r"[1-9]\d\d", cell) for cell in cells):
            raise InputError(
                f"The mark in {ambiguous[0]!r} could be a decimal mark or a thousands separator; "
                "save the numbers without thousands separators, or with other than three decimals."
            )
    return mark


def to_numbers(column: pd.Series, decimal: str | None = None) -> np.ndarray | None:
    """Convert `column` to floats, NaN where missing; return None if it is mostly non-numeric.

    Raise if a numeric column has stray text, mixed units or an ambiguous decimal mark.
    """
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if column.dtype.kind in "cmM" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if pd.api.types.infer_dtype(column) in ("boolean", "decimal", "integer", "floating"):
        return column.where(column.notna(), np.nan).to_numpy(dtype=float)
    cells = column.astype(object).where(column.notna(), "")
    sample = [_as_text(cell, decimal) for cell in cells.iloc[:: len(cells) // 1000 + 1]]
    if any(cell.lower() in _BOOLEANS for cell in sample):  # as pandas, R and Excel write booleans
        booleans = cells.astype(str).str.lower().map(_BOOLEANS)
        if (booleans.notna() | cells.isin(MISSING)).all():
            return booleans.to_numpy(dtype=float)
    if 2 * sum(map(is_number, sample)) < sum(cell not in MISSING for cell in sample):
        return None
    codes, distinct = pd.factorize(cells.map(lambda cell: _as_text(cell, decimal)))
    decimal = decimal or infer_decimal_mark(distinct)
    values, units = np.full(len(distinct), np.nan), set()
    for index, cell in enumerate(distinct):
        if cell in MISSING:
            continue
        try:
            values[index], unit = _parse_number(cell, decimal)
            units.add(unit)
            if len(units) > 1:
                raise ValueError("is not in the same unit as the rows above")
        except ValueError as cause:
            if _is_coded_text([level for level in distinct if level not in MISSING], len(codes)):
                return None
            raise InputError(
                f"Column {format_names([column.name])} holds numbers, but {cell[:40]!r} in data "
                f"row {(codes == index).argmax() + 1:,} {cause}; correct it, declare it with "
                f"{format_option('missing')}, or exclude the column with {format_option('drop')}."
            ) from None
    return values[codes]


def _is_coded_text(levels: list[str], row_count: int) -> bool:
    """Whether `levels` are numbered answers ("1. Yes") or alphanumeric ids ("117", "c168")."""
    if all(re.fullmatch(r"\d+\W* [^\W\d].*", level) for level in levels):
        return len(levels) <= min(_MAX_ANSWER_LEVELS, row_count / 2)
    ids = [level for level in levels if not level.isdecimal()]
    # A single trailing letter, as in "12O", is more likely a typing error.
    is_alphanumeric = all(re.fullmatch(r"(?=.*\d)(?=.*[^\W\d])[\w/-]+", level) for level in ids)
    return is_alphanumeric and (len(ids) > 2 or all(level[0].isalpha() for level in ids))


def require_numbers(column: pd.Series, decimal: str | None = None) -> np.ndarray:
    """Convert `column` to floats, or raise if it is not numeric."""
    values = to_numbers(column.astype(object) if column.dtype == "category" else column, decimal)
    if values is None:
        raise make_type_error(column)
    return values


def make_type_error(column: pd.Series) -> InputError:
    """Return the error for a `column` that must be numeric but is not."""
    example = format_names(str(cell)[:40] for cell in column.dropna().tail(1))
    return InputError(
        f"Column {format_names([column.name])} must hold real numbers; got {example}."
    )


def _as_text(cell: object, decimal: str | None) -> str:
    if isinstance(cell, float):  # with an exponent, 1.234 cannot parse as grouped thousands
        return f"{cell:.17e}".replace(".", decimal or ".")
    return str(cell).strip()


def _parse_number(cell: str, decimal: str | None) -> tuple[float, str]:
    """Return the value and unit of `cell`. The caller completes a ValueError's message."""
    if not is_number(cell):
        raise ValueError("is not a number")
    if (match := _NUMBER_PATTERN.fullmatch(cell)) is None:
        return float(cell), ""
    digits = re.sub(_GROUPING, "", match["digits"])
    if decimal is None and "," in digits and _AMBIGUOUS_MARK.fullmatch(digits):
        raise ValueError("could have a decimal comma or a thousands separator")
    if not _DIGITS[decimal := decimal or "."].fullmatch(digits):
        raise ValueError(f"does not use the decimal mark {decimal!r} of the other rows")
    normalized = digits.replace("," if decimal == "." else ".", "").replace(",", ".")
    value = float(normalized + match["exponent"].lower().replace("d", "e"))
    negative = match["sign"] not in ("", "+") or match["late_sign"] or match["end"] == "-"
    return -value if negative else value, match["before"] + (match["unit"] or "").strip()


def try_cast_integer(column: pd.Series) -> pd.Series:
    """Cast a float column to int64 if lossless; return any other column unchanged."""
    if column.dtype.kind != "f":
        return column
    values = column.to_numpy(dtype=float, na_value=np.nan)
    is_lossless = is_integer_valued(values) and (np.abs(values) < 2**53).all()
    return column.astype(np.int64) if is_lossless else column


def is_integer_valued(values: np.ndarray) -> bool:
    """Whether no value has a fractional part."""
    # The first 64 values rule out most real-valued columns without a full pass.
    return all(np.array_equal(v, np.rint(v), equal_nan=True) for v in (values[:64], values))

"""Detection of the header and the first data row in a sheet or text file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clusterable.data.io.numbers import MISSING, is_number, parse_floats
from clusterable.data.options import format_option, make_unique_names
from clusterable.errors import InputError, format_names

Row = list[str]
SAMPLE_ROWS = 200


@dataclass
class Layout:
    """The header cells, first data row index, column count and numeric column indices.

    `skipped` holds the other rows above the data, such as titles and units.
    """

    names: Row | None
    start: int
    width: int
    numeric: list[int]
    skipped: list[Row]


def find_modal_width(rows: list[Row]) -> int:
    """Return the modal number of cells per row; ties go to the largest."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def compute_numeric_fraction(cells: Sequence[str]) -> float:
    """Return the fraction of non-missing `cells` that are numbers, or NaN if all are missing."""
    present = [cell for cell in cells if cell not in MISSING]
    return sum(map(is_number, present)) / len(present) if present else np.nan


def find_numeric_columns(rows: list[Row]) -> list[int]:
    """Return the indices of the mostly numeric columns of equally long `rows`."""
    columns = zip(*rows[:40], strict=True)
    return [j for j, cells in enumerate(columns) if compute_numeric_fraction(cells) > 0.5]


def make_header_error(row: Row) -> InputError:
    """Return the error for a first row that could be either a header or data."""
    return InputError(
        f"The row {format_names(row)} could be a header or data; "
        f"set {format_option('header')} to True (yes) or False (no)."
    )


def find_layout(rows: list[Row], header: bool | None) -> Layout:
    """Locate the header and the data. Rows above the data have text in numeric columns."""
    nonblank = [index for index, row in enumerate(rows) if any(row)]
    if len(nonblank) < 2 and not any(is_number(cell) for row in rows for cell in row):
        raise InputError("The data is empty: the file has no rows of data.")
    body = [rows[index] for index in nonblank[min(len(nonblank) // 2, 20) :]]
    width = find_modal_width(body)
    body = [row for row in body if len(row) == width]
    numeric = find_numeric_columns(body)
    min_cell_count = np.median([sum(map(bool, row)) for row in body]) / 2

    def is_text_row(row: Row) -> bool:
        return compute_numeric_fraction([row[j] for j in numeric if j < len(row)]) < 0.5

    def is_data(row: Row) -> bool:
        is_filled = len(row) == width and sum(map(bool, row)) > min_cell_count
        return is_filled and not is_text_row(row) and not _is_rule(row)

    def is_header(row: Row) -> bool:
        if len(row) == width - 1 > 1:  # R omits the name of the column of row names
            return is_text_row(row) or not row[0].isdigit()
        return (len(row) == width or not row[-1]) and is_text_row(row)

    untitled = [index for index in nonblank if not _is_title(rows[index], width)]
    first = next((index for index in untitled if is_data(rows[index])), nonblank[0])
    above = [index for index in untitled if index < first]
    candidates = [index for index in above if header is not False and is_header(rows[index])]
    start = next((index for index in above if len(rows[index]) == width), first)
    header_index = None
    may_be_numeric = header is not False and all(len(rows[i]) < width for i in candidates)
    if may_be_numeric and _is_numeric_header(rows[first], body, numeric, header):
        header_index, start = first, first + 1
    elif candidates:
        # Prefer the most distinct names, then no blank line between the header and the data.
        header_index = max(
            candidates[-1:] if width == 1 else candidates,
            key=lambda i: (len(set(filter(None, rows[i]))), all(map(any, rows[i:first]))),
        )
        below = range(header_index + 1, first)
        start = next((i for i in below if not _is_units(rows[i], numeric)), first)
    elif header and not (width > 2 and is_size_row(rows[nonblank[0]])):
        header_index, start = start, start + 1
    names = None if header_index is None else list(rows[header_index])
    if names:
        names[0] = names[0].removeprefix("#") or names[0]
        if not any(row[-1] for row in body):
            names.append("")  # the rows end in a separator, so a short header lacks its last name
    skipped = [rows[index] for index in nonblank if header_index != index < start]
    return Layout(names, start, width, numeric, skipped)


def is_size_row(row: Row) -> bool:
    """Whether `row` is two counts, such as the numbers of nodes and edges."""
    return len(row) == 2 and all(map(str.isdecimal, row))


def _is_title(row: Row, width: int) -> bool:
    cells = list(filter(None, row))
    return len(cells) == 1 < width and not is_number(cells[0]) and (width > 2 or bool(row[0]))


def _is_rule(row: Row) -> bool:
    return not "".join(row).strip("-\u2013\u2014")


def _is_units(row: Row, numeric: list[int]) -> bool:
    """Whether a row below the header holds units, as opposed to data with a malformed number."""
    cells = [row[j] for j in numeric if j < len(row) and row[j] not in MISSING]
    has_number = any(re.search(r"(?<![\w^*.-])-?\d+(?![\w^/*])", cell) for cell in cells)
    is_only_cell = len(cells) == 1 == sum(cell not in MISSING for cell in row)
    return _is_rule(row) or (not has_number and (len(cells) > 1 or is_only_cell))


def _is_numeric_header(row: Row, body: list[Row], numeric: list[int], header: bool | None) -> bool:
    """Whether `row` is evenly spaced (years, wavelengths, 0 1 2) and atypical of `body`.

    Raise if only one of the two holds and `header` is None.
    """
    body = [other for other in body[:40] if other is not row]
    if not body or not numeric or len(row) != len(body[0]):
        return False
    ids = {other[0] for other in body if other[0].isdigit() or numeric[0] > 0}
    if not row[0] and all(row[1:]) and len(ids - {""}) == len(body):
        return True  # pandas leaves the name of the index blank
    labeled = [j for j in numeric if is_number(row[j])]
    values = parse_floats([row[j] for j in labeled])
    below = parse_floats(cells := [other[j] for other in body for j in labeled])
    steps, below = np.diff(values), below[~np.isnan(below)]
    if not (len(steps) and len(below) and ((steps > 0).all() or (steps < 0).all())):
        return False
    is_integer = all(row[j].isdigit() for j in labeled)
    is_years = is_integer and 1800 <= values[0] < values[-1] <= 2100
    is_regular = np.allclose(steps, steps[0], rtol=0.01, atol=0)
    is_outlying = len(body) > 3 and (abs(values - np.median(below)) > 3 * np.ptp(below)).all()
    has_names = len(labeled) < (
        len(row) if is_years else sum(row[j] not in MISSING for j in numeric)
    )
    is_above_floats = is_integer and np.mean([cell.lstrip("-").isdigit() for cell in cells]) < 0.2
    is_atypical = is_outlying or has_names or is_above_floats
    if len(values) == 2:
        return bool(is_atypical and (is_years or list(values) in ([0, 1], [1, 2])))
    if is_regular and (is_atypical or len(values) > 7):
        return True
    if header is None and (is_outlying or (is_regular and len(values) > 4)):
        raise make_header_error(row)
    return False


def make_column_names(header: Row | None, width: int) -> pd.Index:
    """Return the deduplicated header names, or 1-based positions if `header` is None."""
    if header is None:
        return pd.RangeIndex(1, width + 1)
    header = ["rownames", *header] if len(header) == width - 1 else [*header, *[""] * width][:width]
    defaults = ["unnamed", *(f"column {position}" for position in range(2, width + 1))]
    return make_unique_names(" ".join(cell.split()) or defaults[j] for j, cell in enumerate(header))

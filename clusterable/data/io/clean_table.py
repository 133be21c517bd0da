"""Conversion of parsed cells to a Table: column naming and removal of non-data rows."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from clusterable.data.io.edge_lists import find_endpoint_columns, is_name_pair
from clusterable.data.io.header import Layout, is_size_row, make_column_names, make_header_error
from clusterable.data.io.numbers import MISSING, is_number, try_cast_integer
from clusterable.data.options import format_count, normalize_text
from clusterable.data.table import Table
from clusterable.errors import InputError

_SUMMARY = re.compile(
    r"(grand )?totals?|sum|mean|average|avg|median|count|variance|m(in|ax)imum|s\.d\.|std|"
    r"st(d|andard)?\.? ?(dev|err).*"
)
# These labels may also be ids, such as a state or a first name, so the values must confirm them.
_STATISTICS = {"sd": "std", "se": "sem", "sem": "sem", "n": "count", "min": "min", "max": "max"}


def build_table(
    frame: pd.DataFrame, layout: Layout, header: bool | None, decimal: str | None
) -> Table:
    """Build a Table from the cells at and below row `layout.start`."""
    names, skipped, sizes = layout.names, layout.skipped, None
    if names is None and header is None and not layout.numeric and _has_text_header(frame):
        names, frame = [str(cell) for cell in frame.iloc[0].fillna("")], frame.iloc[1:]
    if header and re.fullmatch(rf"\d+ {len(frame)}", " ".join(names or ())):
        names, skipped = None, [*skipped, names or []]  # the header holds the node and edge counts
    frame.columns = make_column_names(names, layout.width)
    frame, notes = _clean_frame(frame, layout.numeric, decimal)
    if names is None and skipped and is_size_row(skipped[-1]):
        sizes, skipped = (int(skipped[-1][0]), int(skipped[-1][1])), skipped[:-1]
    elif names is None and header is None and _has_size_row(frame):
        sizes = int(frame.iat[0, 0]), int(frame.iat[0, -1])
        frame = frame.iloc[1:].reset_index(drop=True)
    if skipped:
        line_count, first = format_count(len(skipped), "line"), " ".join(filter(None, skipped[0]))
        notes.insert(0, f"Set aside {line_count} above the data, from {first[:60]!r}.")
    node_count = sizes[0] if sizes and sizes != frame.shape else None
    if sizes and sizes != frame.shape and sizes[1] != len(frame):
        raise InputError(f"The first line claims {sizes[1]:,} edges, but {len(frame):,} follow.")
    if sizes:
        subject = "rows and columns" if node_count is None else "nodes and edges"
        notes.append(f"The first line gives the numbers of {subject}.")
    return Table(frame, tuple(notes), names is not None, node_count=node_count, decimal=decimal)


def _has_text_header(frame: pd.DataFrame) -> bool:
    """Whether the first row of an all-text table is a header, whose cells do not recur below."""
    row, body = frame.iloc[0].fillna("").astype(str).str.strip(), frame.iloc[1:]
    if find_endpoint_columns(row) is not None:
        return True
    recurring = body.isin(list(row[row != ""])).any().sum()
    if len(row) > 2 or body.empty:
        return 2 * recurring < len(row)
    cells = pd.Series(body.to_numpy().ravel()).dropna().astype(str)
    numbered = cells.str.contains(r"\d").all()
    if recurring or (numbered and row.str.contains(r"\d").all() and not is_name_pair(*row)):
        return False
    if len(row) == 1 or numbered or is_name_pair(*row) or 20 * cells.nunique() <= len(cells):
        return True
    raise make_header_error(list(row))  # it may be an isolated edge


def _has_size_row(frame: pd.DataFrame) -> bool:
    """Whether a full-width first row holds (node, edge) or (row, column) counts."""
    if len(frame) < 4 or frame.shape[1] > 3 or any(t.kind not in "if" for t in frame.dtypes):
        return False
    first, rest = frame.iloc[0].tolist(), frame.iloc[1:, :2]
    if first == [len(rest), frame.shape[1]]:
        return True
    nodes, edges = first[0], first[-1]
    if len(first) < 2 or edges != len(rest) or first[-2] != nodes or nodes % 1:
        return False
    largest = rest.max(axis=None)
    if len(first) == 2 and edges <= nodes == largest:
        raise make_header_error(first)
    return bool(largest <= nodes)


def _clean_frame(
    frame: pd.DataFrame, numeric: Collection[int], decimal: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """Drop blank rows and columns, footnotes and totals, and strip text.

    `numeric` indexes the numeric columns, whose dtype is restored after those rows are dropped.
    """
    numeric_names, row_count = frame.columns[list(numeric)], len(frame)
    blank = frame.isna()
    if blank.any(axis=None):
        unnamed = frame.columns.astype(str).str.fullmatch(r"unnamed|(column )?\d+")
        frame = frame.loc[~blank.all(axis=1), ~(blank.all(axis=0) & unnamed)]
    footer = _find_footer(frame)
    notes = [f"Set aside a row below the data: {label[:60]!r}." for label in footer]
    frame = frame.iloc[: len(frame) - len(footer)]
    frame.index = pd.RangeIndex(len(frame))
    columns = dict(frame.items())
    for name, column in columns.items():
        if name not in numeric_names:
            if pd.api.types.infer_dtype(column) == "string":
                columns[name] = _normalize_text_column(column)
        elif column.dtype.kind != "O":
            columns[name] = try_cast_integer(column) if len(frame) < row_count else column
        elif decimal != "," or not column.astype(str).str.contains(".", regex=False).any():
            with suppress(ValueError, TypeError):  # to_numbers reports the cell later
                columns[name] = try_cast_integer(pd.to_numeric(column.mask(column.isin(MISSING))))
    return pd.DataFrame(columns, copy=False), notes


def _normalize_text_column(column: pd.Series) -> pd.Series:
    """Apply `normalize_text` to the distinct values of `column`, so that ids match."""
    codes, distinct = pd.factorize(column)
    normalized = normalize_text(distinct)
    if normalized.equals(distinct):
        return column
    return pd.Series(normalized.take(codes, fill_value=np.nan), name=column.name)


def _find_footer(frame: pd.DataFrame) -> list[str]:
    """Return the label of each trailing row that is a footnote or a summary statistic."""
    labels: list[str] = []
    for index in range(len(frame) - 1, 1, -1)[:20]:
        cells = frame.iloc[index].dropna()
        label = cells.iloc[0].strip() if isinstance(cells.iloc[0], str) else ""
        word = label.lower().rstrip(":")
        is_footnote = len(cells) == 1 < frame.shape[1] and " " in label and not is_number(label)
        is_summary = _SUMMARY.fullmatch(word) or word in (*_STATISTICS, "25%", "50%", "75%")
        if not (is_footnote or (is_summary and (frame[cells.index[0]] == label).sum() <= 1)):
            break
        labels.insert(0, label.rstrip(":"))
    while labels and not (" " in labels[0] or _SUMMARY.fullmatch(labels[0].lower())):
        statistic = _STATISTICS.get(labels[0].lower())
        if statistic and _ends_with_statistic(frame.head(len(frame) - len(labels) + 1), statistic):
            return labels
        del labels[0]
    has_totals = _ends_with_statistic(frame.head(len(frame) - len(labels)), "sum")
    return ["totals", *labels] if has_totals else labels


def _ends_with_statistic(frame: pd.DataFrame, statistic: str) -> bool:
    """Whether the last row is the `statistic` of the rows above in every numeric column."""
    last_row = frame.tail(1).dropna(axis=1)
    columns = [frame[name] for name in last_row.select_dtypes("number")]
    if statistic == "sum":  # unlabeled, so it must be exact and exceed every other row
        is_possible = all(c.iloc[-1] > 2 * c.iloc[:-1].abs().max() for c in columns)
    else:  # an edge such as Max,Ann,1 has a second text cell
        is_possible = last_row.shape[1] == len(columns) + 1
    tolerance = 1e-4 if statistic == "sum" else 0.05
    matches = (np.isclose(c.iloc[-1], c.iloc[:-1].agg(statistic), tolerance, 0) for c in columns)
    return len(frame) > 5 and bool(columns) and is_possible and all(matches)

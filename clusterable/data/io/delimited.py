"""Text delimited by commas, semicolons, tabs, pipes or spaces.

pandas parses it; the separator, decimal mark and first data row are inferred from the first lines.
"""

import csv
import io
import re
import warnings
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from clusterable.data.io.clean_table import build_table
from clusterable.data.io.edge_lists import GRAPH_COMMENT, find_endpoint_columns
from clusterable.data.io.header import (
    SAMPLE_ROWS,
    Layout,
    Row,
    compute_numeric_fraction,
    find_layout,
    find_modal_width,
    find_numeric_columns,
)
from clusterable.data.io.numbers import MISSING, find_decimal_mark, is_number
from clusterable.data.options import ReadOptions
from clusterable.data.table import Table
from clusterable.errors import InputError

SEPARATORS = ("\t", ";", "|", ",", " ")
# A marker followed directly by a word is not a comment: it may be a hashtag, color or column name.
_COMMENT = rb"(?m:^(?:[#%](?:[ #%=-].*)?|%(?:\d.*|[^\n,;\t]*)|sep=.|```\w*)$)"
_COMMENT_OR_QUOTED = _COMMENT + rb'|((?<![^\s,;|])"[^"]*(?:""[^"]*)*")'
_SAMPLE_CELLS = 8_000


def read_delimited(content: bytes, options: ReadOptions) -> Table:
    """Parse UTF-8 delimited text with LF line endings."""
    content, separator, comments = split_comments(content)
    rows = split_rows(read_head_lines(content), separator)
    layout = find_layout(rows, options.header)
    # The last leading comment is the header, unless the rows have their own.
    names = split_rows([comments.rpartition("\n")[2].lstrip("# ")], separator)[0]
    if options.header is not False and separator != " " and len(names) == layout.width:
        detected = find_layout(rows, None) if options.header else layout
        if detected.names is None and (layout.numeric or find_endpoint_columns(names)):
            layout = replace(detected, names=names)
    sample = [row for row in rows[layout.start :] if len(row) == layout.width]
    sample = sample[: _SAMPLE_CELLS // layout.width + 2]
    pairs = separator == "," and all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in sample)
    if pairs and layout.names is None and layout.skipped:
        raise InputError(
            "The file has one name above pairs of numbers, which could be two columns or one "
            "with decimal commas; name both columns, or use decimal points."
        )
    columns = {j: [row[j] for row in sample] for j in layout.numeric}
    decimal = find_decimal_mark(list(columns.values()))
    # Ids stay text where parsing would merge them: 007 and 7, or the nodes 1.1 and 1.10.
    names = layout.names or []
    nodes = [names.index(name) for name in find_endpoint_columns(names) or ()]
    if not nodes and (options.kind == "graph" or GRAPH_COMMENT.search(comments)):
        nodes = [0, 1]
    for j, cells in columns.items():
        id_pattern = r"0\d+|\d+\.\d*[1-9]\d*" if j in nodes else r"0\d+"
        if any(re.fullmatch(id_pattern, cell) for cell in cells):
            layout.numeric.remove(j)
    frame = _parse_csv(content, separator, layout, decimal)
    _check_row_boundaries(frame, content, separator, layout.start)
    return replace(build_table(frame, layout, options.header, decimal), comments=comments)


def split_comments(content: bytes) -> tuple[bytes, str, str]:
    """Return `content` with comment lines blanked, its separator, and its leading comments.

    A marked line is data if it is inside a quoted cell, or has the cell types of the other rows.
    """
    has_marker = content[:4] == b"sep=" or any(marker in content for marker in (b"#", b"%", b"`"))
    has_comment = has_marker and re.search(_COMMENT, content)
    uncommented = re.sub(_COMMENT_OR_QUOTED, rb"\1", content) if has_comment else content
    lines = [line for line in read_head_lines(uncommented) if line.strip()][:60]
    separator = _find_separator(lines, uncommented)
    if not has_comment:
        return content, separator, ""
    rows = split_rows(lines, separator)
    width = find_modal_width(rows)
    numeric = find_numeric_columns([row for row in rows if len(row) == width])

    def is_data(row: Row) -> bool:
        is_aligned = separator != " " and len(row) == width
        return is_aligned and all(row[j] in MISSING or is_number(row[j]) for j in numeric)

    def blank_comment(match: re.Match[bytes]) -> bytes:
        is_kept = match.lastindex or is_data(split_rows([match[0].decode()], separator)[0])
        return match[0] if is_kept else b""

    leading = next(re.finditer(rb"(?:\n*" + _COMMENT + rb")*", content))[0]
    is_headerless = bool(numeric) and is_data(rows[0])
    head = re.sub(_COMMENT, blank_comment if is_headerless else b"", leading)
    body = re.sub(_COMMENT_OR_QUOTED, blank_comment, content[len(leading) :])
    return head + body, separator, "" if head.strip() else leading.decode().strip()


def read_head_lines(content: bytes) -> list[str]:
    """Return the leading lines, up to SAMPLE_ROWS non-blank ones."""
    head = next(re.finditer(rb"(?:\s*+.+\n?){0,%d}" % SAMPLE_ROWS, content))[0]
    return io.StringIO(head.decode()).readlines()


def split_rows(lines: list[str], separator: str) -> list[Row]:
    """Split `lines` into rows of stripped cells."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader]


def _find_separator(lines: list[str], content: bytes) -> str:
    """Return the first separator giving most rows one width, unless spaces separate numbers."""
    numeric_fractions = {}
    for separator in SEPARATORS:
        with suppress(csv.Error):  # with the wrong separator, a row exceeds the field size limit
            rows = split_rows(lines, separator)
            rows = rows[len(rows) // 2 :]
            width = find_modal_width(rows)
            modal_rows = [row[:50] for row in rows if len(row) == width]
            if (width > 1 or separator == " ") and len(modal_rows) > 0.6 * len(rows):
                cells = [cell for row in modal_rows for cell in row]
                numeric_fractions[separator] = compute_numeric_fraction(cells)
    first = next(iter(numeric_fractions), " ")
    if first == "," and numeric_fractions.get(" ", 0) >= 0.9:  # the commas are decimal marks
        return max(numeric_fractions, key=numeric_fractions.__getitem__)
    if first == "\t" and numeric_fractions.get(" ") == 1:  # later rows may mix tabs and spaces
        names_have_spaces = any(" " in line.strip() for line in lines if line[0].isalpha())
        has_blank_cell = any(gap in content for gap in (b"\t\t", b"\t\n", b"\n\t"))
        keep_tabs = names_have_spaces or has_blank_cell or b" " not in content
        return "\t" if keep_tabs and numeric_fractions["\t"] == 1 else " "
    return first


def _check_row_boundaries(frame: pd.DataFrame, content: bytes, separator: str, start: int) -> None:
    """Raise on short space-separated rows, and on rows merged by a pair of stray quotes."""
    width = frame.shape[1]
    if separator == " " and (is_short := frame.iloc[:, -1].isna()).any():
        cell_counts = (len(line.split()) for line in content.split(b"\n")[start:])
        if any(0 < cell_count < width for cell_count in cell_counts):
            raise InputError(
                f"Data row {is_short.argmax() + 1:,} or a later one has fewer than {width} "
                "cells, which is ambiguous in space-separated text; write NA for missing values."
            )
    if b'"' not in content or start + len(frame) >= content.rstrip().count(b"\n") + 1:
        return
    for j in (j for j in range(width) if frame[j].dtype.kind == "O"):
        for index, cell in frame[j][frame[j].astype(str).str.contains("\n")].items():
            lines = re.split("\n+", separator * j + cell + separator * (width - 1 - j))
            if all(line.count(separator) >= width - 1 for line in lines):
                raise InputError(
                    f"A quotation mark in data row {index + 1:,} opens a cell that spans "
                    f'{len(lines):,} complete rows; remove it, or escape it as """".'
                )


def _parse_csv(content: bytes, separator: str, layout: Layout, decimal: str | None) -> pd.DataFrame:
    columns, numeric = range(layout.width), set(layout.numeric)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # to_numbers reports the cell
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                io.BytesIO(content),
                sep=r"\s+" if separator == " " else separator,
                skiprows=layout.start,
                names=columns,
                index_col=False,
                skipinitialspace=True,
                decimal=decimal or ".",
                # In a text column, "NA" may be a value, such as a country code.
                dtype={j: str for j in columns if j not in numeric},
                keep_default_na=False,
                na_values={j: MISSING if j in numeric else {""} for j in columns},
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if "EOF inside string" in str(error):
            raise InputError("A quotation mark in the file is never closed.") from None
        line = re.search(r"in line (\d+)", str(error))
        raise InputError(
            f"Line {int(line[1]) if line else layout.start + 1:,} has more than the {layout.width} "
            "cells of the other rows; put quotes around a cell that holds the separator."
        ) from None

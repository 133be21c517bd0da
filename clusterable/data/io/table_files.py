"""Tables in ARFF, Excel, Parquet and NumPy files."""

import io
import re
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd

from clusterable.data.containers import Data
from clusterable.data.io.clean_table import build_table
from clusterable.data.io.header import SAMPLE_ROWS, find_layout, make_column_names
from clusterable.data.io.numbers import find_decimal_mark, is_number
from clusterable.data.kind_inference import convert_table
from clusterable.data.limits import MAX_FILE_BYTES, check_cell_limit
from clusterable.data.matrices import convert_matrix
from clusterable.data.options import ReadOptions, select_part
from clusterable.data.points import build_points_from_table
from clusterable.data.table import Table
from clusterable.errors import InputError

_QUOTED_OR_COMMENT = re.compile(r"""('(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")|[ \t]*%.*""")
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{|\w+)""", re.I | re.M
)


def read_arff(content: bytes, options: ReadOptions) -> Data:
    """Read dense ARFF. SciPy's reader is not used because it rejects string attributes."""
    head, *body = re.split(r"(?im)^[ \t]*@data\b.*$", content.decode(), maxsplit=1)
    attributes = _ATTRIBUTE.findall(head)
    rows = _QUOTED_OR_COMMENT.sub(lambda match: match[1] or "", "".join(body)).strip()
    if not attributes or not rows:
        raise InputError("The data is empty: the ARFF file has no @attribute or no @data rows.")
    if rows.startswith("{"):
        raise InputError("Sparse ARFF is not supported; save the data as dense ARFF or CSV.")
    rows = re.sub(r"(?m),?[ \t]*\{1(\.0*)?\}[ \t]*$", "", rows)
    if weight := re.search(r"(?m)\{[\d.]+\}(?=[ \t]*$)", rows):
        raise InputError(
            f"ARFF instance weights are not supported; got {weight[0]}; "
            "remove the weights, or repeat the rows."
        )
    names = make_column_names(["".join(name) for *name, _ in attributes], len(attributes))
    kinds = [kind.lower() for *_, kind in attributes]
    text_columns = [j for j, kind in enumerate(kinds) if kind not in ("real", "numeric", "integer")]
    try:
        frame = pd.read_csv(
            io.StringIO(rows),
            header=None,
            sep="," if "," in rows.partition("\n")[0] else r"\s+",
            quotechar="'" if re.search(r"(?m)(^|,)\s*'", rows) else '"',
            escapechar="\\",
            skipinitialspace=True,
            na_values=["?", ""],
            keep_default_na=False,
            low_memory=False,
            dtype=dict.fromkeys(text_columns, str),
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"The rows after @data are malformed: {cause}.") from None
    if frame.shape[1] != len(names):
        raise InputError(
            f"The ARFF file declares {len(names)} attributes, but its rows have {frame.shape[1]}."
        )
    for j in text_columns:
        frame[j] = frame[j].str.strip().astype("category" if kinds[j] == "{" else object)
    table = Table(frame.set_axis(names, axis=1))
    return (
        build_points_from_table(table, options)
        if options.kind is None
        else convert_table(table, options)
    )


def read_visible_sheets(content: bytes) -> dict[str, pd.DataFrame]:
    """Return the cells of each visible, non-empty sheet of a workbook, by sheet name."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("The file is a zip archive and not an xlsx workbook; unpack it first.")
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise InputError(f"The workbook unpacks to more than {MAX_FILE_BYTES:,} bytes.")
    with pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as file:
        visible_names = [
            sheet.title for sheet in file.book.worksheets if sheet.sheet_state == "visible"
        ]
        book = file.parse(
            visible_names, header=None, dtype=object, keep_default_na=False, na_values=[""]
        )
    sheets = {name: cells.dropna(axis=1, how="all") for name, cells in book.items() if cells.size}
    if not sheets:
        raise InputError("The data is empty: the workbook has no cells.")
    return sheets


def read_excel(content: bytes, options: ReadOptions) -> Data:
    """Read one sheet of a workbook: by default the first with a numeric table."""
    sheets = read_visible_sheets(content)
    samples = [
        [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in head.to_numpy()]
        for head in (cells.head(SAMPLE_ROWS) for cells in sheets.values())
    ]
    has_numbers = [sum(any(map(is_number, row)) for row in rows) > 3 for rows in samples]
    sheet_index, notes = select_part(list(sheets), options, "sheet", int(np.argmax(has_numbers)))
    rows, cells = samples[sheet_index], list(sheets.values())[sheet_index]
    layout = find_layout(rows, options.header)
    cells = cells.iloc[layout.start :]
    head = cells.iloc[:SAMPLE_ROWS, layout.numeric].to_numpy().T
    decimal = find_decimal_mark([[c for c in column if isinstance(c, str)] for column in head])
    table = build_table(cells.infer_objects(), layout, options.header, decimal)
    return convert_table(replace(table, notes=(*notes, *table.notes)), options)


def read_parquet(content: bytes, options: ReadOptions) -> Data:
    """Read a Parquet table; a stored pandas index gives the ids."""
    from pyarrow import parquet

    metadata = parquet.read_metadata(io.BytesIO(content))
    check_cell_limit(metadata.num_rows, metadata.num_columns)
    frame = pd.read_parquet(io.BytesIO(content))
    return convert_table(
        Table(frame, has_index=not isinstance(frame.index, pd.RangeIndex)), options
    )


def read_npy(content: bytes, options: ReadOptions) -> Data:
    """Read a NumPy array without unpickling. A structured array is read as a table."""
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if np.prod(shape, dtype=float) * dtype.itemsize > len(content) and not dtype.hasobject:
        raise InputError(f"The header claims the shape {shape}, more than the file can hold.")
    array = np.load(io.BytesIO(content), allow_pickle=False)
    if array.dtype.names:
        return convert_table(Table(pd.DataFrame(array)), options)
    return convert_matrix(array, options)

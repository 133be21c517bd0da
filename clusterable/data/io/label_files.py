"""Label files, for known labels and for reference labels."""

import io
import os
from typing import Any

import numpy as np
import pandas as pd

from clusterable.data.io.delimited import split_comments, split_rows
from clusterable.data.io.numbers import find_missing_levels
from clusterable.data.io.source import load_bytes, transcode_text, wrap_read_errors
from clusterable.data.io.table_files import read_visible_sheets
from clusterable.data.io.writing import escape_formula
from clusterable.data.options import normalize_text
from clusterable.data.roles import CLASS_NAME, ID_NAME, normalize_name
from clusterable.errors import InputError, format_names


def read_known_labels(path: str | os.PathLike, items: pd.Index) -> dict[Any, Any]:
    """Read a label file as a dict by item. Raise if it has an id that is not in `items`."""
    source = repr(os.fspath(path))
    labels, unknown_ids = read_labels(path, items)
    if len(unknown_ids):
        raise InputError(
            f"{source} names {format_names(unknown_ids)}, not among the items "
            f"({format_names(items[:3])}, ...); a header line must read id,label."
        )
    if set(labels.dropna()) == {-1, 1}:
        raise InputError(f"In {source}, -1 could be a class or mean unknown; rename or blank it.")
    if (labels := mask_missing_labels(labels).dropna()).empty:
        raise InputError(f"{source} holds no labels.")
    return labels.to_dict()


def mask_missing_labels(labels: pd.Series) -> pd.Series:
    """Mask NA strings and -1 (scikit-learn's unlabeled). If labels are -1 and 1, -1 is a class."""
    missing_codes: list[Any] = [*find_missing_levels(labels)]
    if not set(labels.dropna().unique()) <= {-1, 1, *missing_codes}:
        missing_codes += [-1, "-1"]
    is_missing = labels.astype(object).isin(missing_codes)
    return labels.mask(is_missing) if is_missing.any() else labels


def read_labels(path: str | os.PathLike, items: pd.Index) -> tuple[pd.Series, pd.Series]:
    """Return the labels that a file gives to `items`, and the file's ids that match no item.

    Each row holds an id and a label, or only a label if there is one row per item. Ids are
    matched by their string form.
    """
    source = repr(os.fspath(path))
    with wrap_read_errors(source):
        cells = _parse_cells(load_bytes(path))
    if cells.empty:
        raise InputError(f"{source} holds no labels.")
    if cells.shape[1] == 1:
        if len(cells) - len(items) not in (0, 1):
            raise InputError(
                f"{source} has {len(cells):,} lines for {len(items):,} items; expected one line "
                "per item, or an id and a label on each line."
            )
        return _cast_labels(cells[0].iloc[-len(items) :]).set_axis(items), cells[0][:0]
    ids, labels = _select_columns(cells, items, source)
    positions = pd.Series(_locate_ids(ids, items), ids.index)
    matches = pd.DataFrame({"position": positions, "label": _cast_labels(labels)})[positions >= 0]
    matches = matches.drop_duplicates()
    if (conflicting := matches["position"].duplicated()).any():
        raise InputError(
            f"{source} gives two labels to {format_names(ids[matches.index[conflicting]])}."
        )
    return matches["label"].set_axis(items[matches["position"]]), ids[positions < 0]


def _parse_cells(content: bytes) -> pd.DataFrame:
    """Parse a workbook or delimited text into a DataFrame of NFC-normalized strings."""
    if content.startswith(b"PK\x03\x04"):
        sheets = list(read_visible_sheets(content).values())
        cells = sheets[0].set_axis(range(sheets[0].shape[1]), axis=1)
    else:
        content, separator, _ = split_comments(transcode_text(content))
        rows = split_rows(io.StringIO(content.decode()).readlines(), separator)
        cells = pd.DataFrame([row for row in rows if any(row)], dtype=object)
        if separator == " " and len(set(map(len, filter(any, rows)))) > 1:
            cells = pd.DataFrame([" ".join(row) for row in rows if any(row)])  # labels with spaces
    cells = cells.where(cells.notna(), "").astype(str)
    return cells.apply(normalize_text)


def _select_columns(
    cells: pd.DataFrame, items: pd.Index, source: str
) -> tuple[pd.Series, pd.Series]:
    headings = [normalize_name(cell) for cell in cells.iloc[0]]
    id_names = {"item", "node", normalize_name(items.name)}
    ids = [j for j, name in enumerate(headings) if name in id_names or ID_NAME.fullmatch(name)]
    labels = [j for j, name in enumerate(headings) if name == "known" or CLASS_NAME.fullmatch(name)]
    # Any other first line is data, so that a mistyped id is never dropped as a header.
    has_header = (0 in ids or labels) and _locate_ids(cells[0][:1], items)[0] < 0
    if cells.shape[1] > 2 and not (has_header and len(labels) == 1):
        raise InputError(
            f"{source} has {cells.shape[1]} columns; expected an id and a label, or a header that "
            "names one column 'label'."
        )
    label = labels[0] if has_header and len(labels) == 1 else 1
    cells = cells.iloc[1:] if has_header else cells
    candidates = [j for j in (ids if has_header else []) if j != label] or [int(label == 0)]
    id_column = max(candidates, key=lambda j: (_locate_ids(cells[j], items) >= 0).sum())
    return cells[id_column], cells[label]


def _cast_labels(labels: pd.Series) -> pd.Series:
    """Convert `labels` to integers if all are integer literals; mask missing labels."""
    present = mask_missing_labels(labels).notna() | (labels == "-1")
    all_integers = labels[present].str.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0+)?").all()
    values = (
        [int(x.partition(".")[0]) for x in labels[present]]
        if all_integers
        else list(labels[present])
    )
    typed = pd.Series(values, labels.index[present], dtype=object).reindex(labels.index)
    return typed.infer_objects() if present.all() else typed


def _locate_ids(ids: pd.Series, items: pd.Index) -> np.ndarray:
    """Return each id's index in `items`, or -1. Match by text, escaped text, then numeric value."""
    texts = normalize_text(pd.Index(items.map(str), dtype=object))
    if (ambiguous := ids.isin(texts[texts.duplicated()])).any():
        raise InputError(f"More than one item matches the id {format_names(ids[ambiguous])}.")
    positions = _lookup_indices(ids, texts)
    if (positions < 0).any():
        positions = np.where(
            positions < 0, _lookup_indices(ids, texts.map(escape_formula)), positions
        )
    if items.inferred_type in ("integer", "floating"):
        numbers = pd.to_numeric(ids, errors="coerce")
        numbers = numbers.where(numbers.abs() < 2**53)  # larger integers are inexact in float64
        positions = np.where(positions < 0, _lookup_indices(numbers, items), positions)
    return positions


def _lookup_indices(keys: pd.Series, index: pd.Index) -> np.ndarray:
    positions = pd.Series(np.arange(len(index)), index)[~index.duplicated(keep=False)]
    return positions.reindex(keys, fill_value=-1).to_numpy()

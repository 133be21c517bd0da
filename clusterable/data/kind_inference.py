"""Inference of whether a table holds points, an edge list or a square matrix."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from clusterable.data.containers import Data
from clusterable.data.graphs import build_graph_from_matrix
from clusterable.data.io import edge_lists
from clusterable.data.io.numbers import is_integer_valued, parse_floats, require_numbers, to_numbers
from clusterable.data.options import (
    ReadOptions,
    as_unique_index,
    find_column,
    find_columns,
    format_count,
    format_option,
)
from clusterable.data.points import build_points_from_table
from clusterable.data.preprocessing.square import validate_distances
from clusterable.data.roles import normalize_name
from clusterable.data.table import Table
from clusterable.errors import InputError, format_names

MAX_CATEGORY_LEVELS = 10


def convert_table(table: Table, options: ReadOptions) -> Data:
    """Convert `table` to Data. If `options.kind` is None, infer it or raise if ambiguous."""
    frame = table.frame
    if frame.empty:
        empty_axis = "columns" if len(frame) else "rows"
        raise InputError(f"The data is empty: the table has no {empty_axis}.")
    if not frame.columns.is_unique:
        duplicates = format_names(frame.columns[frame.columns.duplicated()].unique())
        raise InputError(f"Column names must be unique, but these repeat: {duplicates}.")
    if isinstance(frame.columns, pd.MultiIndex):
        table = replace(table, frame=frame.set_axis(frame.columns.to_flat_index(), axis=1))
    table = replace(table, frame=_convert_arrow_columns(table.frame))
    selects_columns = any(c is not None for c in (options.columns, options.id, options.truth))
    if options.kind == "points" or (options.kind is None and selects_columns and table.has_index):
        return build_points_from_table(table, options)
    uses_all_columns = options.columns is None and (options.drop is None or options.kind)
    if uses_all_columns and (square := _extract_square_matrix(table, options)):
        return _convert_square_matrix(*square, table, options)
    if options.kind == "distances":
        raise InputError(
            f"Distances must be a square matrix of numbers with the same ids on its rows and "
            f"columns, but the table has {len(frame):,} rows and {frame.shape[1]:,} columns."
        )
    declares_graph = table.node_count is not None or edge_lists.GRAPH_COMMENT.search(table.comments)
    if options.kind == "graph" or declares_graph:
        return edge_lists.convert_edge_list(table, options)
    is_edge_list = _has_endpoint_columns(table, options)
    is_selection = table.has_header and selects_columns
    if is_edge_list is False and (not is_selection or _is_text_pair_selected(table, options)):
        is_edge_list = _is_edge_list(table)
    points_option = format_option("kind", "points")
    if is_edge_list is None:
        raise InputError(
            "The first two columns could be features or edge endpoints; "
            f"pass {points_option} or {format_option('kind', 'graph')}."
        )
    if not is_edge_list:
        return build_points_from_table(table, options)
    note = f"Read as a list of edges; if the rows are points, pass {points_option}."
    return edge_lists.convert_edge_list(replace(table, notes=(*table.notes, note)), options)


def _has_endpoint_columns(table: Table, options: ReadOptions) -> bool | None:
    """Whether two columns are named like source and target; None if they hold fractions."""
    frame = table.frame
    names = find_columns(options.columns, frame.columns) or frame.columns
    if (endpoints := edge_lists.find_endpoint_columns(names)) is None:
        return False
    share_values = frame[endpoints[0]].isin(frame[endpoints[1]]).any()
    if (parse_floats(frame[endpoints].head(1000).to_numpy().ravel()) % 1 > 0).any():
        return None if share_values and not table.has_index else False
    return bool(share_values) or endpoints == list(frame.columns[:2])


def _convert_arrow_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert Arrow-backed columns to the default pandas dtypes."""
    frame = frame.copy(deep=False)
    for name in frame.columns[[isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes]]:
        frame[name] = frame[name].array.__arrow_array__().to_pandas().array
    return frame


def _is_text_pair_selected(table: Table, options: ReadOptions) -> bool:
    """Whether `options.columns` starts with the table's first two columns and both are text."""
    frame = table.frame
    first = find_columns(options.columns, frame.columns)[:2]
    return first == list(frame.columns[:2]) and all(frame[c].dtype.kind == "O" for c in first)


def _is_edge_list(table: Table) -> bool | None:
    """Whether the values of the first two columns are edge endpoints; None if ambiguous."""
    pair = table.frame.iloc[:, :2].dropna().copy()
    if pair.shape[1] < 2 or len(table.frame) < 3 or pair.empty:
        return False
    numbers = [to_numbers(column.head(1000), table.decimal) for _, column in pair.items()]
    is_narrow_file = table.frame.shape[1] <= 4 and not table.has_index
    if all(values is None for values in numbers):
        return is_narrow_file and _has_text_endpoints(pair.astype(str), table)
    is_index = all(v is not None and is_integer_valued(v) and not (v < 0).any() for v in numbers)
    if not is_index or [normalize_name(name) for name in pair] == ["x", "y"]:
        return False
    for name in pair.columns[[dtype.kind == "O" for dtype in pair.dtypes]]:
        pair[name] = require_numbers(pair[name], table.decimal)
    nodes = edge_lists.encode_nodes(pair.iloc[:, 0], pair.iloc[:, 1])
    if nodes[0].dtype.kind not in "iu":
        return False
    is_edge_list = is_narrow_file and _has_integer_endpoints(*nodes, table.has_header)
    return None if is_edge_list is False and _has_shared_ids(*nodes) else is_edge_list


def _has_text_endpoints(endpoints: pd.DataFrame, table: Table) -> bool | None:
    """Whether two text columns are endpoints rather than categories; None if ambiguous."""
    first, second = (set(column) for _, column in endpoints.items())
    shared_count, name_count, width = len(first & second), len(first | second), table.frame.shape[1]
    unique_sources = len(first) == len(endpoints)
    if name_count <= MAX_CATEGORY_LEVELS and len(endpoints) > name_count**2:  # such as yes and no
        return None if shared_count and width == 2 else False
    if shared_count < name_count / 5:  # cities and states, or employees and their managers
        is_bipartite = min(len(first), len(second)) > MAX_CATEGORY_LEVELS and not unique_sources
        return None if shared_count or (is_bipartite and width <= 3) else False
    return None if table.has_header and width > 2 and (unique_sources or width > 3) else True


def _has_shared_ids(ids: pd.Index, sources: np.ndarray, targets: np.ndarray) -> bool:
    """Whether two integer columns share values in a pattern that is typical of ids.

    Either the shared values are widely spaced, or no row has equal values despite many expected.
    """
    first, second = (np.bincount(end, minlength=len(ids)) for end in (sources, targets))
    shared = ids.to_numpy()[(first > 0) & (second > 0)]
    if len(shared) < max(len(ids) / 5, 5):
        return False
    steps = np.diff(shared)
    scattered = np.median(steps) >= 10 * np.gcd.reduce(steps)
    ties_expected = first @ second / len(sources)
    both_orders = 0.2 < (sources < targets).mean() < 0.8
    never_tie = ties_expected > 7 and both_orders and not (sources == targets).any()
    return bool(scattered or never_tie) and len(ids) > MAX_CATEGORY_LEVELS


def _has_integer_endpoints(
    ids: pd.Index, sources: np.ndarray, targets: np.ndarray, has_header: bool
) -> bool | None:
    """Whether two integer columns are endpoints rather than coordinates; None if ambiguous."""
    n, row_count = len(ids), len(sources)
    consecutive = ids[0] in (0, 1) and ids[-1] - ids[0] == n - 1
    unique_sources = np.count_nonzero(np.bincount(sources)) == row_count
    # A connected graph has a mean degree of about 2 or more; coordinates seldom repeat as often.
    if 2 * row_count < 1.7 * n and not (consecutive and not has_header):
        return False
    pairs = np.sort(sources.astype(np.int64) * n + targets)
    distinct = bool(np.diff(pairs).all())
    # Isolated nodes leave gaps in the ids; tolerate gaps if the order suggests a generated file.
    ordered = bool((sources < targets).all() or (sources[1:] >= sources[:-1]).all())
    nearly_consecutive = consecutive or (ordered and ids[0] < 10 and n >= 0.75 * ids[-1])
    simple_graph = nearly_consecutive and distinct and not unique_sources
    if has_header:
        return None if simple_graph else False
    if simple_graph and not (sources == targets).any():
        return True
    reversed_pairs = (targets.astype(np.int64) * n + sources)[sources != targets]
    reciprocity = np.isin(reversed_pairs, pairs).sum() / row_count
    return True if distinct and reciprocity > 0.3 + 10 * row_count / n**2 else None


def _extract_square_matrix(
    table: Table, options: ReadOptions
) -> tuple[pd.Index, np.ndarray] | None:
    """Return the ids and values of a symmetric matrix or one with matching labels, else None."""
    frame = table.frame
    text = list(frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]])
    if frame.shape[1] - len(frame) in (1, len(text) or 1):  # ids, and perhaps other text columns
        has_text_ids = frame.shape[1] - len(frame) == len(text)
        ids = find_column(options.id or (text if has_text_ids else frame.columns)[0], frame.columns)
        frame = frame.set_index(ids).drop(columns=text if has_text_ids else [], errors="ignore")
    n = len(frame)
    if frame.shape[1] != n or n < 2:
        return None
    rows, columns = ([_normalize_label(name) for name in axis] for axis in frame.axes)
    unlabeled_rows = frame is table.frame and not table.has_index
    is_labeled = table.has_header and not unlabeled_rows
    labels_match = is_labeled and set(rows) == set(columns) and len(set(rows)) == n
    if labels_match:
        frame = frame.iloc[:, pd.Index(columns).get_indexer(rows)]
    requested = options.kind == "distances" or (options.kind == "graph" and n > 4)
    if not (labels_match or requested or n > 3):
        return None
    numbers = [to_numbers(column, table.decimal) for _, column in frame.items()]
    if any(values is None for values in numbers):
        return None
    matrix = np.column_stack(numbers)  # type: ignore[arg-type]
    if labels_match:  # fill a blank triangle from its transpose
        blank = np.isnan(matrix)
        matrix = np.where(blank, matrix.T, matrix)
        matrix[blank & blank.T & np.eye(n, dtype=bool)] = 0
    informative = matrix.min() < matrix.max() and np.triu(matrix, 1).any()
    symmetric = informative and np.allclose(matrix, matrix.T, rtol=1e-6, atol=0)
    if not (labels_match or requested or symmetric):
        return None
    items = frame.columns if unlabeled_rows and table.has_header else frame.index
    return as_unique_index(items), matrix


def _normalize_label(name: object) -> str:
    """Normalize a label so that it matches after R's renaming: X1 for 1, a dot for a space."""
    return re.sub(r"^X(?=\d)", "", re.sub(r"\W", ".", str(name)))


def _convert_square_matrix(
    items: pd.Index, matrix: np.ndarray, table: Table, options: ReadOptions
) -> Data:
    options.reject_options("a square matrix", "drop", "truth", "missing")
    notes, n = table.notes, len(items)
    if (extra_count := table.frame.shape[1] - n - 1) > 0:
        notes += (f"Set aside {format_count(extra_count, 'text column')} beside the matrix.",)
    if options.kind == "distances":
        return validate_distances(items, matrix, notes)
    is_dense = np.count_nonzero(matrix) >= 0.9 * n * (n - 1) and len(np.unique(matrix)) > 2
    if options.kind is None and is_dense and not matrix.diagonal().any() and not (matrix < 0).any():
        raise InputError(
            "This square matrix could hold distances or edge weights, which mean the opposite; "
            f"pass {format_option('kind', 'distances')} or {format_option('kind', 'graph')}."
        )
    notes = (*notes, "Read as a square matrix of edge weights.")
    return build_graph_from_matrix(matrix, items, notes, options.directed)

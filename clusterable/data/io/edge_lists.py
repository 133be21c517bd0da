"""Conversion of an edge list to a Graph."""

import re
from typing import Any

import numpy as np
import pandas as pd

from clusterable.data.containers import Graph
from clusterable.data.graphs import WEIGHT_NAMES, build_graph, find_weight_columns
from clusterable.data.io.numbers import require_numbers, to_numbers, try_cast_integer
from clusterable.data.limits import check_item_limit
from clusterable.data.options import ReadOptions, find_columns, format_option, report_similar_names
from clusterable.data.roles import ID_NAME, ROW_NAMES, normalize_name
from clusterable.data.table import Table
from clusterable.errors import InputError, format_names

_SOURCE_NAME = re.compile(r"source|src|from|sender|origin|ego|caller|citing|follower")
_TARGET_NAME = re.compile(
    r"target|tgt|trg|de?st|destination|to|receiver|recipient|alter|callee|cited|followe[ed]"
)
# These suffixes pair endpoints only after a word of _NODE_WORDS, as in node1 or unique_id_l.
_PAIRED_SUFFIXES = {"1": "2", "a": "b", "u": "v", "i": "j", "l": "r", "left": "right"}
_NODE_WORDS = re.compile(r"node|vertex|(unique|record) id|\bid|id\b")
_TIME_NAME = re.compile(r".*(time|date|year).*|ts?|day|week|month|.* at")
# Column names that denote an edge weight.
_WEIGHT_COLUMN_NAMES = (*WEIGHT_NAMES, "w", "count", "n", "freq", "frequency", "strength", "score")
GRAPH_COMMENT = re.compile(r"^% *(a?sym|bip) |\bnodes: *\d+\s+edges:|FromNodeId", re.I | re.M)
_DIRECTION = re.compile(r"^% *a?sym |\b(un)?directed graph", re.I | re.M)
_KONECT_SIZES = re.compile(r"^% *\d+ (\d+) \1\s*$", re.M)


def find_endpoint_columns(names: Any) -> list[Any] | None:
    """Return the two columns named like a source and a target, or None."""
    by_stem, by_suffix = {}, {}
    for name in names:
        stem, node_word_count = _NODE_WORDS.subn("", normalize_name(name))
        by_stem[stem := stem.replace(" ", "")] = name
        if node_word_count:
            by_suffix[stem] = name
    sources, targets = (list(filter(p.fullmatch, by_stem)) for p in (_SOURCE_NAME, _TARGET_NAME))
    if sources and targets:
        return [by_stem[sources[0]], by_stem[targets[0]]]
    pairs = (pair for pair in _PAIRED_SUFFIXES.items() if set(pair) <= set(by_suffix))
    return next(([by_suffix[first], by_suffix[second]] for first, second in pairs), None)


def is_name_pair(*names: Any) -> bool:
    """Whether two names share a stem and have paired suffixes, such as person1 and person2."""
    first, last = (str(name).lower() for name in (names[0], names[-1]))
    stem = re.fullmatch(r"\D{3,}", first[:-1])
    return bool(stem) and first[:-1] == last[:-1] and _PAIRED_SUFFIXES.get(first[-1]) == last[-1]


def encode_nodes(first: pd.Series, second: pd.Series) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Return the sorted unique ids of two columns, and each column as indices into them."""
    columns = [try_cast_integer(column).to_numpy() for column in (first, second)]
    if all(column.dtype.kind == "i" for column in columns) and len(first):
        low, high = min(int(c.min()) for c in columns), max(int(c.max()) for c in columns)
        if low >= 0 and high < 4 * len(first):  # a lookup table is far faster than hashing
            used = np.zeros(high + 1, bool)
            for column in columns:
                used[column] = True
            node_index = np.cumsum(used, dtype=np.int32) - 1
            return pd.Index(np.flatnonzero(used)), node_index[columns[0]], node_index[columns[1]]
    if columns[0].dtype != columns[1].dtype:
        columns = [column.astype(object) for column in columns]
    codes, ids = pd.factorize(np.concatenate(columns), sort=True)
    return pd.Index(ids, tupleize_cols=False), codes[: len(first)], codes[len(first) :]


def convert_edge_list(table: Table, options: ReadOptions) -> Graph:
    """Build a Graph from one edge per row; `options.columns` names the endpoints and weight."""
    options.reject_options("an edge list", "id", "missing")
    if options.truth is not None:
        raise InputError(
            f"For an edge list, {format_option('truth')} must be the path of a file with a "
            f"node and its label on each line, such as ./labels.txt; got {options.truth!r}."
        )
    frame, notes = table.frame, list(table.notes)
    names = frame.columns.drop(find_columns(options.drop, frame.columns))
    selected = find_columns(options.columns, frame.columns) or _infer_edge_columns(table, names)
    if len(selected) not in (2, 3):
        raise InputError(
            "An edge list needs two endpoint columns and at most one weight column; "
            f"got {format_names(selected)}. Select them with {format_option('columns')}."
        )
    first, second = frame[selected[0]], frame[selected[1]]
    if first.hasnans or second.hasnans:
        row = (first.isna() | second.isna()).argmax() + 1
        raise InputError(f"The edge in data row {row:,} has a missing source or target.")
    mixed = any(pd.api.types.infer_dtype(column).startswith("mixed") for column in (first, second))
    if not table.has_index and (mixed or (first.dtype.kind == "O") != (second.dtype.kind == "O")):
        first, second = first.astype(str), second.astype(str)  # so that 7 and "7" are one node
    if bipartite_marker := re.match(r"% *bip ", table.comments):
        first, second = "left " + first.astype(str), "right " + second.astype(str)
        notes.append("The graph is bipartite, so ids are marked 'left' and 'right'.")
    items, sources, targets = encode_nodes(first, second)
    notes += report_similar_names(items, "ids")

    sizes = _KONECT_SIZES.search(table.comments)
    node_count = int(sizes[1]) if sizes else table.node_count
    if node_count is not None and items.dtype.kind == "i":
        check_item_limit(node_count)
        start = 0 if items[0] == 0 else 1
        if items[0] >= 0 and items[-1] < start + node_count:
            node_index = (items.to_numpy() - start).astype(np.int32)
            sources, targets = node_index[sources], node_index[targets]
            items = pd.RangeIndex(start, start + node_count)
        elif not sizes:
            id_range = f"{items[0]} to {items[-1]}"
            raise InputError(f"The header claims {node_count:,} nodes; got ids from {id_range}.")

    weights = None
    if len(selected) == 3:
        weights = require_numbers(frame[selected[2]], table.decimal)
        notes.append(f"Edge weights are column {selected[2]!r}.")
    if unused := [name for name in names if name not in selected]:
        notes.append(
            f"Set aside column {format_names(unused)}: neither an end nor the weight; "
            f"{format_option('columns')} names those."
        )
    sides = np.bincount(targets, minlength=len(items)) > 0
    # Disjoint sources and targets arise by chance in few edges, but rarely with many cycles.
    is_bipartite = bipartite_marker or (len(sources) >= 2 * len(items) and not sides[sources].any())
    directed = _find_direction(table) if options.directed is None else options.directed
    marked = sides if is_bipartite else None
    return build_graph(items, sources, targets, weights, notes, directed=directed, sides=marked)


def _find_direction(table: Table) -> bool | np.ndarray | None:
    """Return the direction declared by a comment, or for each edge by Gephi's Type column."""
    for name in table.frame.columns[table.frame.columns.astype(str).str.lower() == "type"]:
        edge_types = table.frame[name].astype(str).str.lower()
        if edge_types.isin(["directed", "undirected"]).all():
            return (edge_types == "directed").to_numpy(bool)
    match = _DIRECTION.search(table.comments)
    return match[0].lower().lstrip("% ").startswith(("asym", "directed")) if match else None


def _infer_edge_columns(table: Table, names: pd.Index) -> list[Any]:
    """Return the endpoint columns and any weight column: by name, or the third if headerless."""
    endpoints = find_endpoint_columns(names)
    if endpoints is None:
        row_names = len(names) > 2 and ROW_NAMES.fullmatch(normalize_name(names[0]))
        endpoints = list(names[1:3] if row_names else names[:2])
    remaining = [name for name in names if name not in endpoints]
    if weight_names := find_weight_columns(remaining, _WEIGHT_COLUMN_NAMES):
        return [*endpoints, weight_names[0]]
    for name in remaining if table.has_header else remaining[:1]:
        if ID_NAME.fullmatch(normalize_name(name)) or _TIME_NAME.fullmatch(normalize_name(name)):
            continue
        values = to_numbers(table.frame[name].head(1000), table.decimal)
        # Skip Unix times since 1973 (at least nine digits) and YYYYMMDD dates (eight).
        if values is None or np.isnan(values).all() or np.nanmin(values) >= 19_000_000:
            continue
        if not table.has_header:
            return [*endpoints, name]
        if table.frame[name].nunique() > 1:
            column_list = ",".join(map(str, [*endpoints, name]))
            raise InputError(
                f"If a larger {name!r} means a stronger edge, select it as the weight with "
                f"{format_option('columns', column_list)}; "
                f"otherwise exclude it with {format_option('drop')}. If the rows are not edges, "
                f"pass {format_option('kind', 'points')}."
            )
    return endpoints

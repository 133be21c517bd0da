"""Graph construction from arc lists, matrices, attribute tables and networkx graphs."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.containers import Graph
from clusterable.data.io.numbers import require_numbers
from clusterable.data.limits import check_item_limit
from clusterable.data.options import (
    ReadOptions,
    as_unique_index,
    find_column,
    find_columns,
    format_count,
    format_option,
)
from clusterable.data.points import select_annotations
from clusterable.errors import InputError, format_names

WEIGHT_NAMES = ("weight", "weights", "value", "sign", "rating")


def build_graph(
    items: pd.Index,
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    notes: Sequence[str] = (),
    *,
    directed: bool | np.ndarray | None = None,
    sides: np.ndarray | None = None,
) -> Graph:
    """Build a Graph from arcs whose `sources` and `targets` are indices into `items`.

    Self-loops are dropped and every node is kept. Weights are summed over repeated arcs and over
    both directions, with two exceptions: without weights or repeats each linked pair has weight 1,
    and if every arc has a reverse arc of equal weight, the graph is undirected and each edge counts
    once. A pair with total weight 0 has no edge.

    If `directed` is None, the graph is directed only if some pair is listed in both directions;
    otherwise the endpoint order may merely reflect the node order. If it is a mask of the arcs,
    each undirected edge of a mixed graph becomes two opposite arcs.
    """
    if isinstance(directed, np.ndarray):
        mirrored = ~directed & directed.any() & (sources != targets)
        sources, targets = np.r_[sources, targets[mirrored]], np.r_[targets, sources[mirrored]]
        weights = None if weights is None else np.r_[weights, weights[mirrored]]
        directed = bool(directed.any())
    n, arc_count = len(items), len(sources)
    if n == 0:
        raise InputError("The data is empty: the graph has no nodes.")
    if weights is not None and not np.isfinite(weights).all():
        invalid_index = np.isfinite(weights).argmin()
        endpoints = format_names(items[[sources[invalid_index], targets[invalid_index]]])
        raise InputError(f"The edge ({endpoints}) has a missing or infinite weight.")
    not_loop = sources != targets
    loop_count = arc_count - int(not_loop.sum())
    if loop_count:
        sources, targets = sources[not_loop], targets[not_loop]
        weights = None if weights is None else weights[not_loop]
    if weights is not None and (weights == 1).all():
        weights = None
    coordinates = (sources.astype(np.int32, copy=False), targets.astype(np.int32, copy=False))

    counts = sparse.csr_array((np.ones(len(sources)), coordinates), shape=(n, n))
    arcs = counts if weights is None else sparse.csr_array((weights, coordinates), shape=(n, n))
    transposed = arcs.T.tocsr()
    is_symmetric, has_repeats = _is_close(arcs, transposed), counts.nnz < len(sources)
    adjacency = arcs + transposed  # sparse addition stores no explicit zeros
    pair_counts = adjacency if weights is None else counts + counts.T
    linked_pairs = pair_counts.nnz // 2
    directed = not is_symmetric and (linked_pairs < counts.nnz if directed is None else directed)
    if is_symmetric:
        adjacency, pair_counts = adjacency / 2, pair_counts / 2
    elif weights is None and not has_repeats:
        adjacency.data[:] = 1
    repeats = (counts if directed else pair_counts) if has_repeats and weights is not None else None
    arcs.eliminate_zeros()

    all_notes = list(notes)
    if has_repeats:
        all_notes.append(
            "Added up repeats: "
            f"{arc_count - loop_count:,} arcs link {format_count(linked_pairs, 'pair')}."
        )
    if loop_count:
        all_notes.append(f"Set aside {format_count(loop_count, 'self-loop')}.")
    if zero_pairs := linked_pairs - adjacency.nnz // 2:
        all_notes.append(
            f"Set aside {format_count(zero_pairs, 'pair')} of {linked_pairs:,} with a total "
            "weight of 0."
        )
    if isolated_count := int((np.diff(adjacency.indptr) == 0).sum()):
        all_notes.append(f"Kept {format_count(isolated_count, 'node')} without edges.")
    if sides is not None and (sides[sources] == sides[targets]).any():
        all_notes.append("Ignored the two sides of the graph, since some edges stay within one.")
        sides = None
    sides = None if sides is None else sides.astype(np.int8)
    return Graph(
        items, adjacency, tuple(all_notes), None, arcs if directed else None, repeats, sides
    )


def _is_close(arcs: sparse.csr_array, transposed: sparse.csr_array) -> bool:
    return (
        np.array_equal(arcs.indptr, transposed.indptr)
        and np.array_equal(arcs.indices, transposed.indices)
        and np.allclose(arcs.data, transposed.data, rtol=1e-6, atol=0)
    )


def is_directed_matrix(rows: np.ndarray, columns: np.ndarray) -> bool:
    """Whether entries lie in both triangles; a triangular matrix is an undirected graph."""
    return bool((rows < columns).any() and (rows > columns).any())


def build_graph_from_matrix(
    matrix: Any,
    items: pd.Index | None = None,
    notes: Sequence[str] = (),
    directed: bool | None = None,
) -> Graph:
    """Build a Graph whose arcs are the non-zero entries of a square matrix, sparse or dense."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"An adjacency matrix must be square; got shape {matrix.shape}; "
            f"if its rows are points, pass {format_option('kind', 'points')}."
        )
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"Edge weights must be real numbers; got dtype {matrix.dtype}.")
    check_item_limit(matrix.shape[0])
    rows = sparse.csr_array(matrix, dtype=float, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    entries = rows.tocoo(copy=False)
    items = pd.RangeIndex(matrix.shape[0]) if items is None else items
    directed = is_directed_matrix(entries.row, entries.col) if directed is None else directed
    return build_graph(items, entries.row, entries.col, entries.data, notes, directed=directed)


def build_graph_from_attributes(
    nodes: pd.DataFrame,
    sources: np.ndarray,
    targets: np.ndarray,
    edges: pd.DataFrame,
    options: ReadOptions,
    notes: Sequence[str] = (),
    directed: bool | np.ndarray | None = None,
) -> Graph:
    """Build a Graph from node attributes, indexed by id, and edge attributes.

    `id` and `truth` name node attributes; `columns` and `drop` name edge attributes. The node
    attribute "bipartite" gives the sides, as it does in networkx.
    """
    options.reject_options("a graph", "missing")
    all_notes = list(notes)
    items = nodes.index
    if options.id is not None:
        items = as_unique_index(nodes[find_column(options.id, nodes.columns, "node attribute")])
    selected = find_columns(options.columns, edges.columns, "edge attribute")
    if len(selected) > 1:
        raise InputError(
            f"{format_option('columns')} must name one edge attribute; got {selected}."
        )
    unused = edges.columns.drop(find_columns(options.drop, edges.columns, "edge attribute"))
    selected = selected or find_weight_columns(unused)[:1]
    weights = None
    if selected:
        weight_column = edges[selected[0]]
        weights = require_numbers(weight_column.where(weight_column.notna(), 1))
        all_notes.append(f"Edge weights are the attribute {selected[0]!r}.")
        if missing_count := int(weight_column.isna().sum()):
            all_notes.append(f"Gave weight 1 to {format_count(missing_count, 'edge')} without one.")
    elif len(unused):
        all_notes.append(
            f"Set aside the edge attributes {format_names(unused)}; "
            f"{format_option('columns')} makes one the weight."
        )
    sides, truth = None, None
    if "bipartite" in nodes and nodes["bipartite"].nunique(dropna=False) == 2:
        sides = pd.factorize(nodes["bipartite"], sort=True, use_na_sentinel=False)[0]
    if options.truth is not None:
        name = find_column(options.truth, nodes.columns, "node attribute")
        truth, nodes = nodes[name].set_axis(items), nodes.drop(columns=name)
    directed = directed if options.directed is None else options.directed
    graph = build_graph(items, sources, targets, weights, all_notes, directed=directed, sides=sides)
    attributes = nodes.drop(columns=["id", "bipartite"], errors="ignore")
    return graph.replace(truth=truth, annotations=select_annotations(attributes, items))


def find_weight_columns(
    names: Sequence[Any] | pd.Index, candidates: Sequence[str] = WEIGHT_NAMES
) -> list[Any]:
    """Return the `names` that match `candidates`, in the priority order of `candidates`."""
    spellings = (str, lambda name: re.sub(r"^edge.?", "", str(name).lower()))  # exact match first
    matches = (n for c in candidates for spell in spellings for n in names if spell(n) == c)
    return list(dict.fromkeys(matches))


def convert_networkx(graph: Any, options: ReadOptions, notes: Sequence[str] = ()) -> Graph:
    """Convert any of the four networkx graph classes to a Graph, preserving node order."""
    node_index = {node: index for index, node in enumerate(graph)}
    arcs = list(graph.edges(data=True))
    sources, targets = (
        np.array([node_index[arc[end]] for arc in arcs], np.int32) for end in (0, 1)
    )
    # networkx stores GraphML attribute defaults in `graph.graph` without applying them.
    node_default, edge_default = (
        graph.graph.get(f"{scope}_default", {}) for scope in ("node", "edge")
    )
    nodes = pd.DataFrame([node_default | values for _, values in graph.nodes(data=True)])
    edges = pd.DataFrame([edge_default | arc[2] for arc in arcs])
    nodes = nodes.set_axis(as_unique_index(list(graph)))
    directed = graph.is_directed()
    if directed and "directed" in edges:  # Gephi's attribute for a mixed graph
        directed = (edges.pop("directed") != 0).to_numpy()
    return build_graph_from_attributes(nodes, sources, targets, edges, options, notes, directed)

"""Conversion of unlabeled arrays and sparse matrices."""

from dataclasses import replace
from typing import Any

import pandas as pd
from scipy import sparse

from clusterable.data.containers import Data
from clusterable.data.graphs import build_graph_from_matrix
from clusterable.data.kind_inference import convert_table
from clusterable.data.limits import check_cell_limit
from clusterable.data.options import ReadOptions, find_columns
from clusterable.data.points import build_points_from_array, build_points_from_sparse
from clusterable.data.preprocessing.square import validate_distances
from clusterable.data.table import Table


def convert_matrix(matrix: Any, options: ReadOptions) -> Data:
    """Convert a sparse matrix to a Graph and an array to Points, unless `options.kind` is set."""
    if sparse.issparse(matrix):
        if options.kind in (None, "graph"):
            options.reject_options("a sparse matrix", "columns", "drop", "id", "truth", "missing")
            return build_graph_from_matrix(matrix, directed=options.directed)
        if options == ReadOptions("points"):
            return build_points_from_sparse(matrix)
        check_cell_limit(matrix.shape[0], matrix.shape[-1])
        matrix = matrix.toarray()
    points = build_points_from_array(matrix)
    if options in (ReadOptions(), ReadOptions("points")):
        return points
    if len(points.items) == len(points.columns):
        if options == ReadOptions("graph", directed=options.directed):
            return build_graph_from_matrix(points.values, directed=options.directed)
        if options == ReadOptions("distances"):
            return validate_distances(points.items, points.values)
    table = Table(pd.DataFrame(points.values), has_header=False, has_index=True)
    if options.kind not in (None, "points"):
        return convert_table(table, options)
    names = table.frame.columns
    columns = find_columns(options.columns, names) or list(names)
    missing = () if options.missing is None else options.missing
    return convert_table(table, replace(options, kind="points", columns=columns, missing=missing))

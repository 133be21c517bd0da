"""Conversion of in-memory objects to Points, Distances or Graph."""

import os
import sys
from typing import Any

import pandas as pd

from clusterable.data.containers import Data, Distances, Graph, Points
from clusterable.data.graphs import convert_networkx
from clusterable.data.io.anndata_files import convert_anndata
from clusterable.data.kind_inference import convert_table
from clusterable.data.matrices import convert_matrix
from clusterable.data.options import ReadOptions, format_option
from clusterable.data.read import read
from clusterable.data.table import Table
from clusterable.data.truth import assign_truth, is_external_truth
from clusterable.errors import InputError


def as_data(
    data: Any,
    *,
    kind: str | None = None,
    columns: Any = None,
    drop: Any = None,
    id: Any = None,
    truth: Any = None,
    missing: Any = None,
    directed: bool | None = None,
    layer: str | None = None,
) -> Data:
    """Validate and convert anything that a public function accepts as `data`.

    Parameters
    ----------
    data : path, table, array, graph, sparse matrix or AnnData
        A path is read as by `read`. A pandas, polars or Arrow table follows the same rules for
        columns, and a DataFrame keeps its index as the ids. All columns of an array are
        features. A networkx graph or a sparse matrix is a graph.
    kind, columns, drop, id, truth, missing, directed, layer
        As for `read`.

    Returns
    -------
    Points, Graph or Distances
        Its `notes` list what was excluded and why.

    Examples
    --------
    >>> import clusterable as cl, pandas as pd
    >>> table = pd.DataFrame({"depth": [1.5, -999, 2.5], "batch": ["a", "b", "a"]})
    >>> points = cl.as_data(table, missing=-999)
    >>> points.values.ravel().tolist(), list(points.annotations)
    ([1.5, nan, 2.5], ['batch'])
    """
    keywords: dict[str, Any] = {"kind": kind, "columns": columns, "drop": drop, "id": id}
    keywords |= {"missing": missing, "directed": directed, "layer": layer}
    if isinstance(data, str | os.PathLike):
        return read(data, truth=truth, **keywords)
    options = ReadOptions(truth=None if is_external_truth(truth) else truth, **keywords)
    return assign_truth(_convert_object(data, options), truth)


def _convert_object(data: Any, options: ReadOptions) -> Data:
    if isinstance(data, Points | Graph | Distances):
        options.reject_options("data that is already read", *vars(options))
        return data
    if is_instance_of(data, "anndata", "AnnData"):
        return convert_anndata(data, options)
    options.reject_options("anything but AnnData", "layer")
    if is_instance_of(data, "networkx", "Graph"):
        options.require_graph("a networkx graph")
        return convert_networkx(data, options)
    if is_instance_of(data, "polars", "DataFrame"):
        data = pd.DataFrame({column.name: _convert_polars_column(column) for column in data})
    if is_instance_of(data, "pyarrow", "Table"):
        data = data.to_pandas()
    if isinstance(data, pd.Series):
        data = data.to_frame()
    if isinstance(data, pd.DataFrame):
        has_header = not isinstance(data.columns, pd.RangeIndex)
        return convert_table(Table(data, has_header=has_header, has_index=True), options)
    return convert_matrix(data, options)


def _convert_polars_column(column: Any) -> Any:
    """Convert a polars column for pandas without `to_pandas`, which requires pyarrow."""
    polars = sys.modules["polars"]
    if column.dtype == polars.Enum:
        return pd.Categorical(column.to_numpy(), list(column.dtype.categories), ordered=True)
    return (
        pd.Categorical(column.to_numpy())
        if column.dtype == polars.Categorical
        else column.to_numpy()
    )


def is_instance_of(data: Any, package: str, class_name: str) -> bool:
    """`isinstance` without importing `package`: no instance exists unless it is imported."""
    return package in sys.modules and isinstance(data, getattr(sys.modules[package], class_name))


def as_points(data: Any, user: str) -> Points:
    """Return the complete rows of `data` as coordinates, with categories one-hot encoded.

    Parameters
    ----------
    data
        Anything that `cl.as_data` takes.
    user
        The name of the calling function, for error messages.

    Returns
    -------
    Points

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.extend.as_points([[0.5, 1.5], [2.5, 0.1]], "my_model").values.shape
    (2, 2)
    """
    points = as_data(data)
    if not isinstance(points, Points):
        raise InputError(
            f"{user} needs points: data must be a table or an array; got {type(points).__name__}."
        )
    complete = points.complete()
    if complete.items.empty:
        raise InputError(
            f"Every row has a missing value, and {user} needs complete rows; exclude columns "
            f"with {format_option('drop')}, or use `mixture`, which accepts missing values."
        )
    return complete.numeric()


def as_graph(data: Any, user: str) -> Graph:
    """Convert `data` to a Graph, or raise InputError if it is another kind of data.

    Parameters
    ----------
    data
        Anything that `cl.as_data` takes.
    user
        The name of the calling function, for error messages.

    Returns
    -------
    Graph

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> cl.extend.as_graph(nx.path_graph(3), "my_model").adjacency.nnz
    4
    """
    graph = as_data(data)
    if not isinstance(graph, Graph):
        raise InputError(
            f"{user} needs a graph: data must be a networkx graph or a SciPy sparse matrix; "
            f"got {type(graph).__name__}."
        )
    return graph

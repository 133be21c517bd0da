"""File format detection and the `read` entry point."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from clusterable.data.containers import Data
from clusterable.data.io import cell_ranger, graph_files, table_files
from clusterable.data.io.anndata_files import convert_anndata, read_h5ad
from clusterable.data.io.delimited import read_delimited
from clusterable.data.io.pajek import read_pajek
from clusterable.data.io.source import load_bytes, transcode_text, wrap_read_errors
from clusterable.data.kind_inference import convert_table
from clusterable.data.options import ReadOptions
from clusterable.data.truth import assign_truth, is_external_truth
from clusterable.errors import InputError

Reader = Callable[[bytes, ReadOptions], Data]

# Formats are detected from content, so that standard input and any file name work.
_BINARY_FORMATS: dict[Reader, bytes] = {
    table_files.read_excel: rb"\APK\x03\x04",
    table_files.read_parquet: rb"\APAR1\x15",
    table_files.read_npy: rb"\A\x93NUMPY",
    read_h5ad: rb"\A\x89HDF",
}
_TEXT_FORMATS: dict[Reader, bytes] = {
    graph_files.read_matrix_market: rb"\A\s*%%?MatrixMarket",
    graph_files.read_graphml: rb"\A\s*<(?s:.*?)graphml\b",
    table_files.read_arff: rb"^[ \t]*@attribute\s",
    read_pajek: rb"^[ \t]*\*vertices\s",
    graph_files.read_gml: rb"(?:^|\s)graph\s*\[\s*[a-z\]#]",
    graph_files.read_dimacs: rb"^[ \t]*p[ \t]+(?:edges?|col|sp)[ \t]+\d+[ \t]+\d+",
    graph_files.read_networkx_edges: rb"\A\s*\S+ \S+ \{(?:'.*)?\}[ \t]*$",
}
_GRAPH_READERS = (
    read_pajek,
    graph_files.read_dimacs,
    graph_files.read_gml,
    graph_files.read_graphml,
    graph_files.read_networkx_edges,
)
_HEAD_BYTES = 2**16
_EDGE_LIST_NAME = re.compile(r".*\.(edges|edgelist|el|ncol|net)(\.gz)?", re.I)
_JSON = re.compile(rb'\s*(\[\s*[\[{]|\{\s*")')


def read(
    path: str | os.PathLike,
    *,
    kind: str | None = None,
    columns: Any = None,
    drop: Any = None,
    id: Any = None,
    truth: Any = None,
    part: str | int | None = None,
    missing: Any = None,
    header: bool | None = None,
    directed: bool | None = None,
    layer: str | None = None,
) -> Data:
    """Read a table, a graph or a matrix of distances from a file.

    The formats are delimited text (tables, edge lists and square matrices), xlsx, Parquet, ARFF,
    npy, h5ad, GML, GraphML, Pajek, DIMACS, Matrix Market and Cell Ranger, each gzipped or not.
    Columns and parts are given by name, or by position counted from 1.

    Parameters
    ----------
    path : str or path
        The file, the directory of a Cell Ranger matrix, or "-" for standard input.
    kind : {"points", "graph", "distances"}, optional
        What the file holds.
    columns : list or str, optional
        The features; for an edge list, the two endpoints and the weight; for other graphs, the
        edge attribute that is the weight.
    drop : list or str, optional
        Columns or edge attributes to exclude.
    id : str, optional
        The column or node attribute that names the items.
    truth : str, path or labels, optional
        The column or node attribute of reference labels, a file of labels, or the labels.
    part : str or int, optional
        The sheet of a workbook, or the network or relation of a Pajek file.
    missing : value, list or dict, optional
        Codes that denote a missing value, such as -999; a dict gives them by column. An empty
        list declares that there are none.
    header : bool, optional
        Whether delimited text or a sheet has a row of column names.
    directed : bool, optional
        Whether edges are directed.
    layer : str, optional
        For AnnData: "X", "raw", a key of `layers` or `obsm`, or "connectivities". The default is
        "X_pca" if present, else "X".

    Returns
    -------
    Points, Graph or Distances
        Its `notes` list what was excluded and why.

    Raises
    ------
    InputError
        If the file is ambiguous. The message names the option that resolves the ambiguity.

    Examples
    --------
    >>> import clusterable as cl, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "calls.csv")
    ...     _ = path.write_text("from,to\\nAnn,Bo\\nAnn,Bo\\nBo,Cy\\n")
    ...     graph = cl.read(path)
    >>> graph.adjacency.toarray()[1].tolist()
    [2.0, 0.0, 1.0]
    """
    column = None if is_external_truth(truth) else truth
    options = ReadOptions(kind, columns, drop, id, column, part, missing, header, directed, layer)
    with wrap_read_errors(repr(str(path))):
        file = cell_ranger.find_file(Path(path).expanduser(), "matrix.mtx") or path
        data = _parse_content(load_bytes(file), Path(file).expanduser(), options)
    return assign_truth(data, truth)


def _parse_content(raw_content: bytes, path: Path, options: ReadOptions) -> Data:
    reader = _detect_reader(raw_content, _BINARY_FORMATS)
    content = raw_content if reader else transcode_text(raw_content)
    reader = reader or _detect_reader(content, _TEXT_FORMATS)
    if reader not in (read_pajek, table_files.read_excel):
        options.reject_options("a file that holds one table or graph", "part")
    if reader not in (None, table_files.read_excel):
        options.reject_options("a format that says what its columns are", "header")
    if reader is graph_files.read_matrix_market and (axes := cell_ranger.find_axis_files(path)):
        matrix = graph_files.parse_matrix_market(content)
        cells, notes = cell_ranger.load_matrix_directory(matrix, axes)
        return convert_anndata(cells, options, notes)
    if reader is not read_h5ad:
        options.reject_options("anything but AnnData", "layer")
    if reader in _GRAPH_READERS:
        options.require_graph("a file in a graph format")
    if reader is not None:  # XML declares its encoding
        return reader(raw_content if reader is graph_files.read_graphml else content, options)
    if _JSON.match(content):
        raise InputError("JSON is not supported; load it with pandas.read_json, or save it as CSV.")
    if options.kind is None and _EDGE_LIST_NAME.fullmatch(path.name):
        options = replace(options, kind="graph")
    if {".net", ".ncol"} & set(path.suffixes) and re.search(rb"(?m)^\w+[ \t]\w+[ \t]+\d", content):
        content = re.sub(rb"(?m)^(\w+([ \t])\w+)[ \t]*$", rb"\1\g<2>1", content)  # default weight
    return convert_table(read_delimited(content, options), options)


def _detect_reader(content: bytes, formats: dict[Reader, bytes]) -> Reader | None:
    head = content[:_HEAD_BYTES]
    matches = (
        reader for reader, signature in formats.items() if re.search(signature, head, re.M | re.I)
    )
    return next(matches, None)

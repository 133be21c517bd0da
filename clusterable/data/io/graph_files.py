"""Graph formats parsed by networkx and SciPy, with workarounds for common file variants."""

import copy
import io
import re
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import pandas as pd
import scipy.io

from clusterable.data.containers import Data, Graph
from clusterable.data.graphs import convert_networkx
from clusterable.data.io.delimited import read_delimited
from clusterable.data.io.edge_lists import convert_edge_list
from clusterable.data.limits import check_item_limit
from clusterable.data.matrices import convert_matrix
from clusterable.data.options import ReadOptions, format_option
from clusterable.errors import InputError


def read_gml(content: bytes, options: ReadOptions) -> Graph:
    """Read GML. Items are the node labels if all are distinct, and otherwise the node ids."""
    import networkx as nx

    # networkx rejects parallel edges unless the file declares a multigraph.
    text = re.sub(r"\bmultigraph\s+[01]\b", "", content.decode())
    text = re.sub(r"(^|\s)graph\s*\[", r"\1graph [ multigraph 1 ", text, count=1)
    # networkx needs a decimal point before an exponent, and would read igraph's 5e-05 as 5.
    text = re.sub(
        r'("[^"]*")|(?<![\w.])(\d+)(?=[eE][-+]?\d)', lambda match: match[1] or f"{match[2]}.", text
    )
    # Gephi marks each edge of a mixed graph, and only a directed graph keeps their orientation.
    if len(re.findall(r"\bdirected\s+[01]\b", text)) > 1:
        text = re.sub(
            r"(?s)(multigraph 1 )(?:([^\[]*?)\bdirected\s+[01])?", r"\1directed 1 \2", text, count=1
        )
    graph = nx.parse_gml(text, label=None)
    labels = {str(label) for _, label in graph.nodes(data="label") if label is not None}
    for node, attributes in graph.nodes(data=True):
        attributes["id"] = node
    if options.id is None and len(labels) == len(graph) > 0:
        options = replace(options, id="label")
    return convert_networkx(graph, options)


def read_graphml(content: bytes, options: ReadOptions) -> Graph:
    """Read the first graph of a GraphML file, flattening nested graphs. Items are node ids."""
    import networkx as nx

    root = ElementTree.fromstring(content)
    graphs = root.findall("{*}graph")
    if not graphs:
        raise InputError("The data is empty: the GraphML file has no graph.")
    # networkx skips nested graphs, and the defaults of keys with for="all".
    for node in graphs[0].findall(".//{*}graph/.."):
        node.attrib.pop("yfiles.foldertype", None)
        for nested in node.findall("{*}graph"):
            node.remove(nested)
            graphs[0].extend([*nested.findall("{*}node"), *nested.findall("{*}edge")])
    for index, edge in enumerate(graphs[0].findall("{*}edge")):
        edge.set("id", str(index))  # networkx merges parallel edges with an equal id or "key"
    for key in root.findall("{*}key"):
        for scope in ("node", "edge") if key.get("for", "all") == "all" else ():
            root.insert(0, key_copy := copy.copy(key))
            key_copy.attrib = key.attrib | {"id": f"{key.get('id')} of {scope}", "for": scope}
    graph = nx.read_graphml(io.BytesIO(ElementTree.tostring(root)), force_multigraph=True)
    notes = [f"Read the first of {len(graphs)} graphs."] if len(graphs) > 1 else []
    return convert_networkx(graph, options, notes)


def read_networkx_edges(content: bytes, options: ReadOptions) -> Graph:
    """Read `networkx.write_edgelist` output: two nodes and an attribute dict per line."""
    import networkx as nx

    lines = [line for line in map(str.strip, content.decode().splitlines()) if line]
    graph = nx.parse_edgelist(lines, comments=None, create_using=nx.MultiDiGraph)
    if all(re.fullmatch(r"0|[1-9][0-9]*", node) for node in graph):
        integer_graph = nx.MultiDiGraph()
        integer_graph.add_nodes_from(sorted(map(int, graph)))
        integer_graph.add_edges_from(
            (int(u), int(v), data) for u, v, data in graph.edges(data=True)
        )
        graph = integer_graph
    has_reciprocal = any(graph.has_edge(v, u) for u, v in graph.edges() if u != v)
    return convert_networkx(graph if has_reciprocal else graph.to_undirected(), options)


def read_dimacs(content: bytes, options: ReadOptions) -> Graph:
    """Read DIMACS: a line "p edge nodes edges", then "e u v" or "a u v weight" per edge."""
    problem, node_count, edge_count = re.findall(
        rb"(?im)^[ \t]*p\s+(\w+)\s+(\d+)\s+(\d+)", content
    )[0]
    check_item_limit(int(node_count))
    lines = re.findall(rb"(?im)^[ \t]*[ea][ \t]+(.*)", content)
    # Collections differ on whether an edge is listed, and counted, once or in both directions.
    if int(edge_count) not in (len(lines), 2 * len(lines), len(lines) / 2):
        raise InputError(f"The header claims {int(edge_count):,} edges, but {len(lines):,} follow.")
    if options.directed is None and re.search(rb"(?im)^[ \t]*a[ \t]", content):
        options = replace(options, directed=True)
    rows = b"\n".join(b" ".join(line.split()) for line in lines)
    table = read_delimited(rows, ReadOptions(header=False))
    if problem.lower() == b"sp" and options.columns is None and options.drop is None:
        raise InputError(
            "The arc values of a 'p sp' file are lengths, not edge strengths; ignore "
            f"them with {format_option('drop', '3')}, or use them as weights with "
            f"{format_option('columns', '1,2,3')}."
        )
    return convert_edge_list(replace(table, node_count=int(node_count)), options)


def parse_matrix_market(content: bytes) -> Any:
    """Return the array or sparse matrix in a Matrix Market file."""
    content = b"%%" + content.lstrip(b"% \r\n")  # some collections write one percent sign
    content = re.sub(rb"(?<=[\d.])[dD](?=[-+]?\d)", b"e", content)  # Fortran's exponents
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    check_item_limit(max(rows, columns))
    if entries > len(content):
        raise InputError(f"The header claims {entries:,} entries, more than the file can hold.")
    return scipy.io.mmread(io.BytesIO(content.rstrip() + b"\n"), spmatrix=False)


def read_matrix_market(content: bytes, options: ReadOptions) -> Data:
    """Read a Matrix Market file. Item ids are its 1-based row numbers."""
    if b"%metadata_json" in content[:1000]:
        raise InputError(
            "A Cell Ranger matrix must be named matrix.mtx, with barcodes.tsv and features.tsv "
            "in the same directory."
        )
    data = convert_matrix(parse_matrix_market(content), options)
    items = pd.RangeIndex(1, len(data.items) + 1)
    truth = None if data.truth is None else data.truth.set_axis(items)
    return data.replace(items=items, truth=truth, annotations=data.annotations.set_axis(items))

"""Pajek networks (.net) and projects (.paj).

networkx merges a project's networks into one and drops vertices that share a name, so the format
is parsed here.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from clusterable.data.containers import Graph
from clusterable.data.graphs import build_graph_from_attributes, is_directed_matrix
from clusterable.data.io.numbers import try_cast_integer
from clusterable.data.limits import check_item_limit
from clusterable.data.options import ReadOptions, format_option, select_part
from clusterable.errors import InputError, format_names

_SECTION = re.compile(r"^[ \t]*\*([A-Za-z]+)(.*)$", re.M)
_VERTEX = re.compile(r'(\d+)\s*(?:"([^"]*)"|(\S*))')
_NUMBER = re.compile(r"[-+]?\.?\d")
_OBJECTS = ("network", "partition", "vector", "permutation", "cluster", "hierarchy")


@dataclass
class _PajekObject:
    """A Pajek network, or a partition or vector over its vertices, as sections of lines."""

    kind: str
    name: str
    sizes: list[int] = field(default_factory=list)
    sections: list[tuple[str, list[str]]] = field(default_factory=list)
    relations: list[str] = field(default_factory=list)  # of each section; "" if it names none


def read_pajek(content: bytes, options: ReadOptions) -> Graph:
    """Read one network; partitions and vectors of the same size become node attributes."""
    objects = _parse_objects(content.decode())
    networks = [entry for entry in objects if entry.kind == "network" and entry.sizes]
    if not networks:
        raise InputError("The Pajek file has no network with a *Vertices line.")
    parts = [(entry, part) for entry in networks for part in _split_by_relation(entry)]
    part_index, notes = select_part([part.name for _, part in parts], options, "network")
    parent, network = parts[part_index]
    if options.part is None and network is not parent:
        raise InputError(
            "The network has the relations "
            f"{format_names(p.name for w, p in parts if w is parent)}, "
            f"whose weights may not be additive; select one with {format_option('part')}."
        )
    n = network.sizes[0]
    check_item_limit(n)

    labels, arcs, is_arc = {}, [np.empty((0, 3))], [np.empty(0, bool)]
    for section, lines in network.sections:
        if section == "vertices":
            matches = [_VERTEX.match(line) for line in lines]
            if not all(matches):
                raise InputError(f"The vertex {lines[matches.index(None)][:40]!r} has no number.")
            labels = {int(v[1]): v[2] or v[3] or v[1] for v in matches if v}
        elif section == "matrix":
            arcs.append(entries := _parse_matrix(lines, network.sizes))
            is_arc.append(np.full(len(entries), is_directed_matrix(entries[:, 0], entries[:, 1])))
        elif section in ("arcs", "edges", "arcslist", "edgeslist", "links", "bipartite"):
            arcs.append(_parse_arcs(lines, section.endswith("list")))
            is_arc.append(np.full(len(arcs[-1]), section.startswith("arcs")))
        else:
            raise InputError(f"The Pajek section *{section} is not supported.")
    sources, targets, weights = np.concatenate(arcs).T
    numbers = np.concatenate([sources, targets, list(labels)])
    if (out_of_range := (numbers < 1) | (numbers > n)).any():
        raise InputError(f"Vertex {numbers[out_of_range][0]:.0f} is not among the {n:,} declared.")

    nodes = pd.DataFrame(index=pd.RangeIndex(1, n + 1))
    nodes["id"], nodes["label"] = nodes.index, pd.Series(labels, dtype=object)
    for entry in objects:
        if entry.kind in ("partition", "vector") and entry.sizes[:1] == [n]:
            values = _parse_numbers(entry.sections[0][1], n, f"{entry.kind} {entry.name!r}")
            nodes[entry.name] = try_cast_integer(pd.Series(values, nodes.index))
    if options.id is None and nodes["label"].nunique() == n:
        options = replace(options, id="label")
    edges = pd.DataFrame({} if (weights == 1).all() else {"weight": weights})
    endpoints = (sources.astype(np.int32) - 1, targets.astype(np.int32) - 1)
    if len(network.sizes) > 1:
        nodes["bipartite"] = nodes.index > network.sizes[1]
    # Infomap's *Links does not state a direction.
    directed = None if "links" in dict(network.sections) else np.concatenate(is_arc)
    return build_graph_from_attributes(nodes, *endpoints, edges, options, notes, directed)


def _split_by_relation(network: _PajekObject) -> list[_PajekObject]:
    """Split `network` by relation, such as likes and dislikes; return [network] if it has one.

    A section names its relation as `*Arcs :2 "dislikes"`, and a single line as `2: 1 5`.
    """
    names = {r.split()[0]: r.split(maxsplit=1)[-1].strip('"') for r in network.relations if r}
    vertex_sections, by_number = [], defaultdict(list)
    for (section, lines), relation in zip(network.sections, network.relations, strict=True):
        if section == "vertices":
            vertex_sections.append((section, lines))
            continue
        grouped = defaultdict(list)
        for line in lines:
            prefix = re.match(r"(\d+):", line)
            grouped[prefix[1] if prefix else relation.partition(" ")[0] or "0"].append(line)
        for number, relation_lines in grouped.items():
            by_number[number].append((section, relation_lines))
    if len(by_number) < 2:
        return [network]
    return [
        _PajekObject(
            "network",
            names.get(number, f"relation {number}"),
            network.sizes,
            vertex_sections + sections,
        )
        for number, sections in by_number.items()
    ]


def _parse_objects(text: str) -> list[_PajekObject]:
    objects: list[_PajekObject] = []
    parts = _SECTION.split(text)[1:]
    for keyword, rest, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        keyword = keyword.lower()
        if keyword in _OBJECTS:
            objects.append(_PajekObject(keyword, rest.strip().strip('"')))
            continue
        if keyword == "description":
            continue
        if not objects or (keyword == "vertices" and objects[-1].sizes):
            objects.append(_PajekObject("network", str(len(objects) + 1)))
        if keyword == "vertices":
            objects[-1].sizes = [
                int(size) for size in re.findall(r"\d+", re.split("[%#]", rest)[0])
            ]
        if keyword == "bipartite":  # Infomap gives the first vertex of the second mode
            objects[-1].sizes[1:] = [int(start) - 1 for start in re.findall(r"\d+", rest)[:1]]
        lines = [line for line in map(str.strip, body.splitlines()) if line[:1] not in "%#"]
        objects[-1].sections.append((keyword, lines))
        objects[-1].relations.append(" ".join(rest.partition(":")[2].split()))
    return objects


def _parse_arcs(lines: list[str], is_adjacency_list: bool) -> np.ndarray:
    """Parse rows of (source, target, weight), ignoring trailing colors and time marks."""
    arcs = []
    for line in lines:
        cells = line.split()
        if cells[0].endswith(":"):  # the number of a relation
            del cells[0]
        try:
            if is_adjacency_list:
                arcs += [(int(cells[0]), int(cell), 1.0) for cell in cells[1:]]
            else:
                weight = float(cells[2]) if len(cells) > 2 and _NUMBER.match(cells[2]) else 1.0
                arcs.append((int(cells[0]), int(cells[1]), weight))
        except (ValueError, IndexError):
            raise InputError(f"Expected a Pajek edge; got the line {line[:40]!r}.") from None
    return np.array(arcs, float).reshape(-1, 3)


def _parse_numbers(lines: list[str], expected_count: int, subject: str) -> np.ndarray:
    cells = " ".join(lines).split()
    if len(cells) != expected_count:
        raise InputError(
            f"The Pajek {subject} has {len(cells):,} entries; expected {expected_count:,}."
        )
    try:
        return np.array(cells, float)
    except ValueError:
        raise InputError(f"The Pajek {subject} has an entry that is not a number.") from None


def _parse_matrix(lines: list[str], sizes: list[int]) -> np.ndarray:
    """Parse a *Matrix section; if two-mode, rows are the first mode and columns the second."""
    first_mode = sizes[1] if len(sizes) > 1 else 0
    shape = (first_mode or sizes[0], sizes[0] - first_mode)
    entries = _parse_numbers(lines, shape[0] * shape[1], "matrix")
    rows, columns = entries.reshape(shape).nonzero()
    return np.column_stack([rows + 1, columns + 1 + first_mode, entries[entries != 0]])

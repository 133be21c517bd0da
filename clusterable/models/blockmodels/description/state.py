"""One level of a hierarchy with its block counts, updated incrementally as items change group.

The level's own groups are layer 0, their parents layer 1, and so on up to a root for each side of
the graph. All layers share one numbering, and one table of counts: row 2g holds group g's edges,
keyed as a network's links are, and row 2g + 1 how many of its nodes have each degree.

A move has three steps: `stage_item` or `stage_group` sums the moving edges by group,
`compute_move_cost` evaluates a target group, and `commit_move` applies the move.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clusterable._numba.decorators import inline, kernel, routine
from clusterable._numba.references import as_reference, link_routines, linked_routine
from clusterable.models.blockmodels.description import counts as table
from clusterable.models.blockmodels.description.counts import (
    SLOT,
    CountTable,
    make_record_dtype,
    read_edges,
    to_int64,
)
from clusterable.models.blockmodels.description.network import NODE, Network
from clusterable.models.blockmodels.description.tables import get_log_tables
from clusterable.models.blockmodels.description.terms import (
    DEGREES,
    GROUP_GRAPH,
    Edges,
    LevelSpec,
    compute_endpoint_cost,
    subtract_edges,
)

# `first` is the head of the linked list of members, `position` is the index in `order`, `known`
# counts the members with known labels, and `cost` caches `compute_endpoint_cost`.
GROUP = make_record_dtype("members out into parent side first position known", "cost")
LIST_NODE = make_record_dtype("next previous")
MOVE_EDGE = make_record_dtype("key count", "negative score")
# A layer's groups begin at `first`, and its slice of `move_edges` is start:stop.
LAYER = make_record_dtype("first start stop")
# `item` is -1 for a group. move_edges[0] has its internal edges, and [1:degrees] its degree counts.
PENDING_MOVE = make_record_dtype("item source members out into known degrees layers")


class BlockState(NamedTuple):
    spec: LevelSpec
    tables: np.ndarray
    nodes: np.ndarray
    links: np.ndarray
    marks: np.ndarray
    labels: np.ndarray  # this field and the following ones are mutable
    member_list: np.ndarray
    groups: np.ndarray
    order: np.ndarray  # the groups of layer 0, nonempty ones first
    layer_sizes: np.ndarray  # by side: the item count, then each layer's count of nonempty groups
    layers: np.ndarray
    pending_move: np.ndarray
    move_edges: np.ndarray
    key_index: np.ndarray  # each key's index in `move_edges`; stale if the key is absent
    counts: CountTable


def allocate_state(network: Network, upper_sizes: Sequence[int]) -> BlockState:
    """Allocate an unlabeled state, with `upper_sizes` groups in the layers above the first."""
    n, direction_count = len(network.nodes), 1 + network.spec.directed
    sizes = [n + 1, *upper_sizes]
    total, cells = sum(sizes), len(network.links) + n
    entries = direction_count * n + sum(min(cells, direction_count * size * size) for size in sizes)
    layers = np.zeros(len(sizes), LAYER)
    layers["first"][1:] = np.cumsum(sizes[:-1])
    state = BlockState(
        network.spec,
        get_log_tables(),
        network.nodes,
        network.links,
        network.marks,
        np.zeros(n, np.int32),
        np.empty(n, LIST_NODE),
        np.zeros(total, GROUP),
        np.empty(n + 1, np.int64),
        np.zeros((len(sizes) + 1, 2), np.int64),
        layers,
        np.zeros(1, PENDING_MOVE),
        np.empty(direction_count * (total + n) + 3, MOVE_EDGE),
        np.zeros(direction_count * total, np.int32),
        table.allocate_counts(2 * total, entries, direction_count * n, len(network.marks) > 0),
    )
    link_routines(state)
    return state


def build_state(network: Network, levels: Sequence[np.ndarray]) -> BlockState:
    """Build the state from `levels`: labels of the items, their groups and so on, without roots."""
    state = allocate_state(network, [*(int(level.max()) + 1 for level in levels[1:]), 2])
    state.labels[:] = levels[0]
    offsets = state.layers["first"]
    for layer, level in enumerate(levels[1:]):
        state.groups["parent"][offsets[layer] :][: len(level)] = level + offsets[layer + 1]
    load_state(state)
    return state


def get_levels(state: BlockState) -> list[np.ndarray]:
    """Return the `levels` argument of `build_state`, with consecutive labels."""
    nonempty, offsets = state.groups["members"] > 0, state.layers["first"]
    codes = nonempty.cumsum() - nonempty
    parents = codes[state.groups["parent"][nonempty]]
    bounds = codes[offsets].tolist()
    upper = [
        parents[bounds[layer] : bounds[layer + 1]] - bounds[layer + 1]
        for layer in range(len(bounds) - 2)
    ]
    return [codes[state.labels], *upper]


def build_group_network(state: BlockState) -> Network:
    """The multigraph among the groups, whose nodes are the items of the next level."""
    spec = state.spec._replace(
        placement=GROUP_GRAPH, signed=False, scored=False, encodes_partition=True
    )
    nonempty = np.flatnonzero(state.groups["members"][: len(state.order)])
    nodes = np.zeros(len(nonempty), NODE)
    links = np.empty(min(len(state.links), 2 * len(nonempty) ** 2), SLOT)
    _fill_group_network(state, nonempty, np.empty(len(state.order), np.int64), nodes, links)
    return Network(nodes, links[: nodes["stop"][-1]], np.empty((0, 2)), spec)


@kernel
def _fill_group_network(
    state: BlockState, nonempty: np.ndarray, codes: np.ndarray, nodes: np.ndarray, links: np.ndarray
) -> None:
    directed, counts, filled = state.spec.directed, as_reference(state).counts, 0
    slots = state.counts.slots
    for code in range(len(nonempty)):
        codes[nonempty[code]] = code
    for code in range(len(nonempty)):
        node, group = nodes[code], state.groups[nonempty[code]]
        node.start, node.out, node.into = filled, group.out, group.into
        node.side, node.known = group.side, -1
        start, stop = table.get_row_range(counts, 2 * nonempty[code])
        for index in range(start, stop):
            key, count = slots[index].key, slots[index].count
            if count and key >> directed == nonempty[code]:
                node.loops = count
            elif count:
                links[filled].key = codes[key >> directed] << directed | key & directed
                links[filled].count = count
                filled += 1
        node.stop = filled


@inline
def count_groups(state: BlockState) -> int:
    """Count the nonempty groups of layer 0."""
    return state.layer_sizes[1, 0] + state.layer_sizes[1, 1]


@inline
def get_label(state: BlockState, item: int) -> int:
    return to_int64(state.labels[np.uint64(item)])


@inline
def get_empty_group(state: BlockState, sibling: int) -> int:
    """Return an empty group, after giving it the parent and side of `sibling`."""
    empty_label = state.order[count_groups(state)]
    state.groups[empty_label].parent = state.groups[sibling].parent
    state.groups[empty_label].side = state.groups[sibling].side
    return empty_label


@inline
def get_move_edges(state: BlockState, index: int) -> Edges:
    entry = state.move_edges[np.uint64(index)]
    return entry.count, entry.negative, entry.score


@inline
def get_edges_to(state: BlockState, layer: int, key: int) -> Edges:
    """Return the staged edges to the other members of the group that `key` identifies."""
    index = to_int64(state.key_index[np.uint64(key)])
    if state.layers[layer].start <= index < state.layers[layer].stop:  # noqa: SIM102
        if state.move_edges[np.uint64(index)].key == key:
            return get_move_edges(state, index)
    return 0, 0.0, 0.0


@inline
def _write_entry(entry: Any, key: int, edges: Edges) -> None:
    entry.key, entry.count, entry.negative, entry.score = key, edges[0], edges[1], edges[2]


@inline
def _accumulate_edges(state: BlockState, start: int, stop: int, key: int, edges: Edges) -> int:
    """Add `edges` under `key` to `move_edges[start:stop]`, and return the new `stop`."""
    index = to_int64(state.key_index[np.uint64(key)])
    if start <= index < stop and state.move_edges[np.uint64(index)].key == key:
        entry = state.move_edges[np.uint64(index)]
        _write_entry(
            entry, key, (entry.count + edges[0], entry.negative + edges[1], entry.score + edges[2])
        )
        return stop
    state.key_index[np.uint64(key)] = stop
    _write_entry(state.move_edges[np.uint64(stop)], key, edges)
    return stop + 1


@linked_routine
def stage_item(state: BlockState, item: int) -> float:
    node, move, directed = state.nodes[item], state.pending_move[0], state.spec.directed
    move.item, move.source, move.members, move.layers = item, get_label(state, item), 1, 1
    move.out, move.into, move.known = node.out, node.into, node.known >= 0
    _write_entry(state.move_edges[0], 0, (node.loops, 0.0, 0.0))
    _write_entry(state.move_edges[1], node.out << directed, (1, 0.0, 0.0))
    _write_entry(state.move_edges[2], node.into << 1 | 1, (1, 0.0, 0.0))
    move.degrees = start = stop = 1 + (state.spec.placement == DEGREES) * (1 + directed)
    for index in range(node.start, node.stop):
        end = state.links[np.uint64(index)].key
        key = get_label(state, end >> directed) << directed | end & directed
        stop = _accumulate_edges(
            state, start, stop, key, read_edges(state.links, state.marks, index)
        )
    state.layers[0].start, state.layers[0].stop = start, stop
    return 0.0


@linked_routine
def stage_group(state: BlockState, source: int) -> float:
    group, move, counts = state.groups[source], state.pending_move[0], state.counts
    move.item, move.source, move.members, move.layers = -1, source, group.members, 1
    move.out, move.into, move.known = group.out, group.into, group.known
    inner, filled = source << state.spec.directed, 1
    _write_entry(state.move_edges[0], 0, table.lookup_edges(counts, 2 * source, inner))
    start, stop = table.get_row_range(counts, 2 * source + 1)
    for index in range(start, stop):
        if counts.slots[index].count:
            degree = to_int64(counts.slots[index].key)
            _write_entry(
                state.move_edges[filled], degree, read_edges(counts.slots, counts.marks, index)
            )
            filled += 1
    move.degrees = state.layers[0].start = filled
    start, stop = table.get_row_range(counts, 2 * source)
    for index in range(start, stop):
        key = to_int64(counts.slots[index].key)
        if counts.slots[index].count and key != inner:
            state.key_index[key] = filled
            _write_entry(
                state.move_edges[filled], key, read_edges(counts.slots, counts.marks, index)
            )
            filled += 1
    state.layers[0].stop = filled
    return 0.0


@inline
def aggregate_to_layer(state: BlockState, layer: int) -> None:
    """Aggregate `move_edges` by the groups of `layer`, from the sums of the layer below."""
    if state.pending_move[0].layers == layer:
        below, directed = state.layers[layer - 1], state.spec.directed
        start = stop = below.stop
        for index in range(below.start, below.stop):
            end = state.move_edges[np.uint64(index)].key
            key = state.groups[np.uint64(end >> directed)].parent << directed | end & directed
            stop = _accumulate_edges(state, start, stop, key, get_move_edges(state, index))
        state.layers[layer].start, state.layers[layer].stop = start, stop
        state.pending_move[0].layers += 1


@routine
def _connect_groups(counts: CountTable, directed: int, group: int, key: int, edges: Edges) -> None:
    """Add `edges` between `group` and the group that `key` identifies, in both rows."""
    other = key >> directed
    row, key = 2 * group, group << directed if other == group else key
    for _ in range(1 + (other != group)):
        table.add_edges(counts, row, key, edges)
        row, key = 2 * other, group << directed | ~key & directed


@routine
def _count_degree(counts: CountTable, group: int, degree: int, change: int) -> None:
    table.add_edges(counts, 2 * group + 1, degree, (change, 0.0, 0.0))


@inline
def _insert_member(state: BlockState, item: int, label: int) -> None:
    first = state.groups[label].first
    state.member_list[item].next, state.member_list[item].previous = first, -1
    if first >= 0:
        state.member_list[first].previous = item
    state.groups[label].first, state.labels[item] = item, label


@inline
def _set_position(state: BlockState, label: int, index: int) -> None:
    other, old = state.order[index], state.groups[label].position
    state.order[old], state.order[index] = other, label
    state.groups[other].position, state.groups[label].position = old, index


@routine
def _cache_cost(state: BlockState, label: int) -> None:
    group = state.groups[label]
    if state.spec.placement != GROUP_GRAPH:
        group.cost = compute_endpoint_cost(
            state.tables, state.spec, group.members, group.out, group.into
        )


@inline
def _transfer_members(state: BlockState, target: int) -> None:
    move = state.pending_move[0]
    old, new = state.groups[move.source], state.groups[target]
    if move.item >= 0:
        after, before = state.member_list[move.item].next, state.member_list[move.item].previous
        if after >= 0:
            state.member_list[after].previous = before
        if before >= 0:
            state.member_list[before].next = after
        else:
            old.first = after
        _insert_member(state, move.item, target)
    while move.item < 0 <= old.first:
        item, old.first = old.first, state.member_list[old.first].next
        _insert_member(state, item, target)
    for index in range(1, move.degrees):
        _count_degree(
            state.counts, move.source, state.move_edges[index].key, -state.move_edges[index].count
        )
        _count_degree(
            state.counts, target, state.move_edges[index].key, state.move_edges[index].count
        )
    old.out = old.out - move.out
    old.into = old.into - move.into
    old.known = old.known - move.known
    new.out = new.out + move.out
    new.into = new.into + move.into
    new.known = new.known + move.known
    if new.members == 0:
        _set_position(state, target, count_groups(state))
    if old.members == move.members:
        _set_position(state, move.source, count_groups(state) - 1 + (new.members == 0))


@linked_routine
def commit_move(state: BlockState, label: int) -> float:
    """Move the staged item or group to `label`, another group on the same side."""
    move, counts, directed = state.pending_move[0], state.counts, state.spec.directed
    source, target, leaving, joining = move.source, label, move.members, move.members
    _transfer_members(state, label)
    for layer in range(len(state.layers)):
        if source == target and leaving == joining:
            break
        if source != target:
            aggregate_to_layer(state, layer)
            for index in range(state.layers[layer].start - 1, state.layers[layer].stop):
                inner = index < state.layers[layer].start  # internal edges are handled first
                edges = get_move_edges(state, 0 if inner else index)
                key = state.move_edges[index].key
                if edges[0]:
                    negated = subtract_edges((0, 0.0, 0.0), edges)
                    _connect_groups(
                        counts, directed, source, source << directed if inner else key, negated
                    )
                    _connect_groups(
                        counts, directed, target, target << directed if inner else key, edges
                    )
        old, new = state.groups[source], state.groups[target]
        created = to_int64(new.members == 0)
        new.members += joining
        old.members -= leaving
        leaving, joining = to_int64(old.members == 0), created
        state.layer_sizes[layer + 1, old.side] += joining - leaving
        if leaving:
            table.clear_row(counts, 2 * source)
            table.clear_row(counts, 2 * source + 1)
        source, target = old.parent, new.parent
    _cache_cost(state, move.source)
    _cache_cost(state, label)
    return 0.0


@inline
def _is_canonical_end(directed: int, endpoint: int, key: int) -> bool:
    """Whether an edge, which is listed at both endpoints, is counted at `endpoint`."""
    return key & 1 == 0 if directed else key > endpoint


@linked_routine
def recount_state(state: BlockState) -> float:
    """Recompute all counts from the labels and the groups' parents."""
    groups, counts, directed = state.groups, state.counts, state.spec.directed
    table.clear_table(counts)
    for layer in range(len(state.layer_sizes)):
        state.layer_sizes[layer, 0] = state.layer_sizes[layer, 1] = 0
    for label in range(len(groups)):
        group = groups[label]
        group.members = group.out = group.into = group.known = 0
        group.first, group.position, group.cost = -1, label, 0.0
    for label in range(len(state.order)):
        state.order[label] = label
    for item in range(len(state.nodes)):
        node, label = state.nodes[item], get_label(state, item)
        group = groups[label]
        if group.members == 0:
            _set_position(state, label, count_groups(state))
            state.layer_sizes[1, node.side] += 1
        _insert_member(state, item, label)
        state.layer_sizes[0, node.side] += 1
        group.members = group.members + 1
        group.out = group.out + node.out
        group.into = group.into + node.into
        group.side, group.known = node.side, group.known + (node.known >= 0)
        for direction in range((state.spec.placement == DEGREES) * (1 + directed)):
            _count_degree(
                counts, label, (node.into if direction else node.out) << directed | direction, 1
            )
        if node.loops:
            _connect_groups(counts, directed, label, label << directed, (node.loops, 0.0, 0.0))
        for index in range(node.start, node.stop):
            end = to_int64(state.links[index].key)
            if _is_canonical_end(directed, item, end):
                key = get_label(state, end >> directed) << directed
                _connect_groups(
                    counts, directed, label, key, read_edges(state.links, state.marks, index)
                )
    roots = state.layers[-1].first
    for layer in range(1, len(state.layers)):
        for label in range(state.layers[layer - 1].first, state.layers[layer].first):
            if groups[label].members:
                _add_to_parent(state, layer, label, roots)
    return 0.0


@inline
def _add_to_parent(state: BlockState, layer: int, label: int, roots: int) -> None:
    group, directed = state.groups[label], state.spec.directed
    if layer == 1:
        _cache_cost(state, label)
    is_top = layer == len(state.layers) - 1
    if is_top:
        group.parent = roots + group.side
    parent = state.groups[group.parent]
    state.layer_sizes[layer + 1, group.side] += parent.members == 0
    parent.members, parent.side = parent.members + 1, group.side
    stage_group(state, label)
    if state.move_edges[0].count:
        _connect_groups(
            state.counts, directed, group.parent, group.parent << directed, get_move_edges(state, 0)
        )
    for index in range(state.layers[0].start, state.layers[0].stop):
        if _is_canonical_end(directed, label, state.move_edges[index].key):
            other = state.groups[state.move_edges[index].key >> directed]
            key = (roots + other.side if is_top else other.parent) << directed
            _connect_groups(state.counts, directed, group.parent, key, get_move_edges(state, index))


@kernel
def load_state(state: BlockState) -> None:
    recount_state(as_reference(state))

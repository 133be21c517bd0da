"""The description length of a state, and its change under a move."""

import numpy as np

from clusterable._numba.decorators import inline, kernel, routine
from clusterable._numba.references import as_reference, linked_routine
from clusterable.models.blockmodels.description.counts import (
    get_row_range,
    lookup_edges,
    read_edges,
    to_int64,
)
from clusterable.models.blockmodels.description.state import (
    BlockState,
    aggregate_to_layer,
    get_edges_to,
    get_move_edges,
    stage_group,
    stage_item,
)
from clusterable.models.blockmodels.description.tables import log_factorial
from clusterable.models.blockmodels.description.terms import (
    GROUP_GRAPH,
    compute_block_cost,
    compute_endpoint_cost,
    compute_internal_cost,
    compute_partition_cost,
    log_multigraph_count,
    subtract_edges,
    sum_edges,
)


@inline
def _has_partition_term(state: BlockState, layer: int) -> bool:
    if layer == len(state.layers) - 1:
        return state.spec.nested
    return layer > 0 or state.spec.encodes_partition


@linked_routine
def compute_length(state: BlockState) -> float:
    """The description length of this level and those above it, without the network's offset."""
    table, spec, counts, total = state.tables, state.spec, state.counts, 0.0
    layer = 0
    for label in range(len(state.groups)):
        layer += layer + 1 < len(state.layers) and label == state.layers[layer + 1].first
        group, of_nodes = state.groups[label], layer == 0 and spec.placement != GROUP_GRAPH
        if group.members == 0:
            continue
        total += group.cost - _has_partition_term(state, layer) * log_factorial(
            table, group.members
        )
        start, stop = get_row_range(counts, 2 * label + 1)
        for index in range(start, stop):
            total -= log_factorial(table, to_int64(counts.slots[index].count))
        start, stop = get_row_range(counts, 2 * label)
        for index in range(start, stop):
            edges = read_edges(counts.slots, counts.marks, index)
            other = counts.slots[index].key >> spec.directed
            if other == label:
                total += compute_internal_cost(table, spec, of_nodes, group.members, edges)
            elif edges[0] and other > label:
                pairs = group.members * state.groups[other].members
                total += compute_block_cost(table, spec, of_nodes, pairs, edges)
    for layer in range(len(state.layers)):
        for side in range(2 * _has_partition_term(state, layer)):
            total += compute_partition_cost(
                table, state.layer_sizes[layer, side], state.layer_sizes[layer + 1, side]
            )
    return total


@routine
def _compute_resize_cost(state: BlockState, label: int, members: int, partner: int) -> float:
    """The cost of resizing an upper-level group to `members`, excluding its edges to `partner`."""
    counts, before, change = state.counts, state.groups[label].members, 0.0
    start, stop = get_row_range(counts, 2 * label)
    for index in range(start, stop):
        count = to_int64(counts.slots[np.uint64(index)].count)
        other = counts.slots[np.uint64(index)].key >> state.spec.directed
        if count and other != label and other != partner:
            other_size = state.groups[np.uint64(other)].members
            change += log_multigraph_count(state.tables, members * other_size, count)
            change -= log_multigraph_count(state.tables, before * other_size, count)
    return change


@inline
def _compute_edge_delta(
    state: BlockState, layer: int, source: int, target: int, new_source: int, new_target: int
) -> float:
    """The change in cost of the blocks that the staged edges leave and join, at the new sizes."""
    table, spec, counts, directed = state.tables, state.spec, state.counts, state.spec.directed
    of_nodes, change = layer == 0 and spec.placement != GROUP_GRAPH, 0.0
    for index in range(state.layers[layer].start, state.layers[layer].stop):
        key, edges = state.move_edges[np.uint64(index)].key, get_move_edges(state, index)
        if key >> directed != source and key >> directed != target:
            other_size = 0 if of_nodes else state.groups[np.uint64(key >> directed)].members
            old, new = lookup_edges(counts, 2 * source, key), lookup_edges(counts, 2 * target, key)
            change += compute_block_cost(
                table, spec, of_nodes, new_source * other_size, subtract_edges(old, edges)
            )
            change -= compute_block_cost(table, spec, of_nodes, new_source * other_size, old)
            change += compute_block_cost(
                table, spec, of_nodes, new_target * other_size, sum_edges(new, edges)
            )
            change -= compute_block_cost(table, spec, of_nodes, new_target * other_size, new)
    # Blocks among `source` and `target` both gain and lose edges.
    old_source, old_target = state.groups[source].members, state.groups[target].members
    lost = gained = get_move_edges(state, 0)
    for direction in range(1 + directed):
        to_source = get_edges_to(state, layer, source << directed | direction ^ directed)
        to_target = get_edges_to(state, layer, target << directed | direction)
        lost, gained = sum_edges(lost, to_source), sum_edges(gained, to_target)
        old = lookup_edges(counts, 2 * source, target << directed | direction)
        new = subtract_edges(sum_edges(old, to_source), to_target)
        change += compute_block_cost(table, spec, of_nodes, new_source * new_target, new)
        change -= compute_block_cost(table, spec, of_nodes, old_source * old_target, old)
    old = lookup_edges(counts, 2 * source, source << directed)
    new = lookup_edges(counts, 2 * target, target << directed)
    change += compute_internal_cost(table, spec, of_nodes, new_source, subtract_edges(old, lost))
    change += compute_internal_cost(table, spec, of_nodes, new_target, sum_edges(new, gained))
    change -= compute_internal_cost(table, spec, of_nodes, old_source, old)
    return change - compute_internal_cost(table, spec, of_nodes, old_target, new)


@inline
def _compute_endpoint_delta(state: BlockState, target: int) -> float:
    table, move = state.tables, state.pending_move[0]
    old, new = state.groups[move.source], state.groups[target]
    change = -old.cost - new.cost
    for group, sign in (old, -1), (new, 1):
        out, into = group.out + sign * move.out, group.into + sign * move.into
        change += compute_endpoint_cost(
            table, state.spec, group.members + sign * move.members, out, into
        )
    for index in range(1, move.degrees):
        degree, count = state.move_edges[index].key, state.move_edges[index].count
        old_source = lookup_edges(state.counts, 2 * move.source + 1, degree)[0]
        old_target = lookup_edges(state.counts, 2 * target + 1, degree)[0]
        change += log_factorial(table, old_source) - log_factorial(table, old_source - count)
        change += log_factorial(table, old_target) - log_factorial(table, old_target + count)
    return change


@linked_routine
def compute_move_cost(state: BlockState, label: int) -> float:
    """The change in description length if the staged item or group moves to `label`."""
    table, spec, move = state.tables, state.spec, state.pending_move[0]
    source, target, leaving, joining = move.source, label, move.members, move.members
    side = state.groups[source].side
    change = 0.0 if spec.placement == GROUP_GRAPH else _compute_endpoint_delta(state, label)
    for layer in range(len(state.layers)):
        if source == target and leaving == joining:
            break
        old_source, old_target = state.groups[source].members, state.groups[target].members
        new_source, new_target = old_source - leaving, old_target + joining
        if source == target:
            new_source, new_target = new_source + joining, old_target
            inside = lookup_edges(state.counts, 2 * source, source << spec.directed)
            change += compute_internal_cost(table, spec, False, new_source, inside)
            change -= compute_internal_cost(table, spec, False, old_source, inside)
        else:
            aggregate_to_layer(state, layer)
            change += _compute_edge_delta(state, layer, source, target, new_source, new_target)
        if layer > 0 or spec.placement == GROUP_GRAPH:
            if new_source != old_source:
                change += _compute_resize_cost(state, source, new_source, target)
            if new_target != old_target:
                change += _compute_resize_cost(state, target, new_target, source)
        emptied, created = to_int64(new_source == 0), to_int64(old_target == 0)
        if _has_partition_term(state, layer):
            change += log_factorial(table, old_source) - log_factorial(table, new_source)
            change += log_factorial(table, old_target) - log_factorial(table, new_target)
            if emptied != created or leaving != joining:
                items, groups = state.layer_sizes[layer, side], state.layer_sizes[layer + 1, side]
                change += compute_partition_cost(
                    table, items - leaving + joining, groups - emptied + created
                )
                change -= compute_partition_cost(table, items, groups)
        source, target = state.groups[source].parent, state.groups[target].parent
        leaving, joining = emptied, created
    return change


@kernel
def compute_total_length(state: BlockState) -> float:
    """Call `compute_length` from Python."""
    return compute_length(as_reference(state))


@kernel
def fill_merge_costs(arrays: BlockState, pairs: np.ndarray, costs: np.ndarray) -> None:
    """Write the cost of merging each pair's first group into its second; infinite across sides."""
    state = as_reference(arrays)
    for row in range(len(pairs)):
        source, target = pairs[row, 0], pairs[row, 1]
        stage_group(state, source)
        same_side = state.groups[source].side == state.groups[target].side
        costs[row] = compute_move_cost(state, target) if same_side else np.inf


@kernel
def fill_item_costs(arrays: BlockState, first: int, costs: np.ndarray) -> None:
    """Write the cost of each label for the items from `first` on; infinite if forbidden."""
    state = as_reference(arrays)
    for row in range(len(costs)):
        stage_item(state, first + row)
        move = state.pending_move[0]
        for label in range(costs.shape[1]):
            if label == move.source:
                costs[row, label] = 0.0
            elif move.known or state.groups[label].side != state.groups[move.source].side:
                costs[row, label] = np.inf
            else:
                costs[row, label] = compute_move_cost(state, label)

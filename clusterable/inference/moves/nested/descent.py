"""The compiled moves of the search, which need not be reversible."""

import math
from typing import NamedTuple

import numpy as np

from clusterable._numba.decorators import inline, kernel, routine
from clusterable._numba.random import Stream, draw_index, draw_uniform, shuffle_array
from clusterable._numba.references import as_reference
from clusterable.inference.moves.nested.splits import (
    draw_neighbor,
    list_members,
    merge_groups,
    move_item,
    run_gibbs_scan,
    split_group,
)
from clusterable.models.blockmodels.description.costs import compute_length, compute_move_cost
from clusterable.models.blockmodels.description.counts import get_row_range, to_int64
from clusterable.models.blockmodels.description.state import (
    BlockState,
    commit_move,
    count_groups,
    get_empty_group,
    get_label,
    stage_group,
    stage_item,
)

TOLERANCE = 1e-6  # nats; a smaller improvement may be rounding error
CANDIDATE_COUNT = 8  # candidate groups drawn per move
PATCH_SCALE = 10.0  # patch sizes range from 2 to 2 * PATCH_SCALE items

Limits = tuple[int, int]
"""The minimum and maximum number of groups."""


class Scratch(NamedTuple):
    """Work arrays with one entry per item."""

    members: np.ndarray
    queue: np.ndarray
    labels: np.ndarray
    costs: np.ndarray


def allocate_scratch(n: int) -> Scratch:
    return Scratch(np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n))


@inline
def _compute_bit(label: int, salt: int) -> int:
    """Hash `label` to a bit of a visited mask. Collisions vary with `salt`."""
    return 1 << ((label * (2 * salt + 1) >> 3) + label & 63)


@routine
def _draw_adjacent_group(state: BlockState, label: int, rng: Stream) -> int:
    """Draw a neighbor of group `label`, favoring high edge counts; `label` if it has none."""
    (start, stop), slots = get_row_range(state.counts, 2 * label), state.counts.slots
    bits, max_count, best, seen_count = to_int64(draw_uniform(rng) * 2.0**53), 0, label, 0
    mask, step = stop - start - 1, bits >> 26 | 1
    for probe in range(stop - start):
        slot = slots[np.uint64(start + ((bits + probe * step) & mask))]
        if slot.count > max_count:
            max_count, best = to_int64(slot.count), slot.key >> state.spec.directed
        seen_count += slot.count > 0
        if seen_count > bits >> 51:
            break
    return best


@routine
def _draw_similar_group(state: BlockState, label: int, rng: Stream) -> int:
    """Draw a group within two hops, or occasionally any group; `label` if the sides differ."""
    other, variate = _draw_adjacent_group(state, label, rng), draw_uniform(rng)
    if variate < 0.6 or state.groups[other].side != state.groups[label].side:
        other = _draw_adjacent_group(state, other, rng)
    if other == label or variate < 0.05:
        other = state.order[draw_index(count_groups(state), rng)]
    return other if state.groups[other].side == state.groups[label].side else label


@routine
def _sweep_items(state: BlockState, temperature: float, rng: Stream) -> None:
    """Propose a few nearby groups for each item, without emptying any group."""
    for item in range(len(state.nodes)):
        current = get_label(state, item)
        if state.groups[current].members == 1 or state.nodes[item].known >= 0:
            continue
        best, min_cost, seen = current, 0.0, 0
        for _ in range(CANDIDATE_COUNT - 2):
            other, variate = draw_neighbor(state, item, rng), draw_uniform(rng)
            if other == item:
                label = state.order[draw_index(count_groups(state), rng)]
            elif variate < 0.25:
                label = get_label(state, draw_neighbor(state, other, rng))
            elif variate < 0.6:
                label = _draw_adjacent_group(state, get_label(state, other), rng)
            else:
                label = get_label(state, other)
            if label == current or seen & _compute_bit(label, item):
                continue
            if state.groups[label].side != state.groups[current].side:
                continue
            if not seen:
                stage_item(state, item)
            seen, cost = seen | _compute_bit(label, item), compute_move_cost(state, label)
            if cost < 20 * temperature:
                cost += temperature * math.log(1 - draw_uniform(rng))
            if cost < min_cost - TOLERANCE:
                best, min_cost = label, cost
        if best != current:
            commit_move(state, best)


@routine
def _find_best_merge(
    state: BlockState, label: int, max_candidates: int, rng: Stream
) -> tuple[int, float]:
    """Return the best of up to `max_candidates` merge targets for `label`, and its cost."""
    best, min_cost, count, seen = label, np.inf, count_groups(state), 0
    if state.groups[label].known:
        return best, min_cost
    stage_group(state, label)
    for attempt in range(min(max_candidates, count)):
        tries_all = count <= max_candidates
        other = state.order[attempt] if tries_all else _draw_similar_group(state, label, rng)
        same_side = state.groups[other].side == state.groups[label].side
        if same_side and other != label and (tries_all or not seen & _compute_bit(other, label)):
            seen, cost = seen | _compute_bit(other, label), compute_move_cost(state, other)
            if cost < min_cost:
                best, min_cost = other, cost
    return best, min_cost


@routine
def _move_patches(state: BlockState, temperature: float, scratch: Scratch, rng: Stream) -> None:
    """Propose joint moves for connected patches of items, which single-item moves miss."""
    nodes = state.nodes
    queue = scratch.queue
    visited = scratch.labels
    directed = state.spec.directed
    for item in range(len(nodes)):
        visited[item] = nodes[item].known >= 0
    shift = draw_index(len(nodes), rng)
    for index in range(len(nodes)):
        queue[0] = (index + shift) % len(nodes)
        if visited[queue[0]]:
            continue
        current, head, tail, visited[queue[0]] = get_label(state, queue[0]), 0, 1, 1
        target_size = min(2 * PATCH_SCALE ** draw_uniform(rng), state.groups[current].members / 2)
        while head < tail < target_size:
            for link in range(nodes[queue[head]].start, nodes[queue[head]].stop):
                item = state.links[link].key >> directed
                if get_label(state, item) == current and not visited[item] and tail < target_size:
                    queue[tail], visited[item], tail = item, 1, tail + 1
            head += 1
        if tail > 1:
            patch = get_empty_group(state, current)
            for item in queue[:tail]:
                stage_item(state, item)
                commit_move(state, patch)
            other, cost = _find_best_merge(state, patch, CANDIDATE_COUNT, rng)
            slack = -temperature * math.log(1 - draw_uniform(rng))
            commit_move(
                state, other if cost < compute_move_cost(state, current) + slack else current
            )


@kernel
def find_merges(arrays: BlockState, scratch: Scratch, rng: Stream) -> None:
    """Write to `scratch`, per group: a member, a member of its best merge target, and the cost."""
    state = as_reference(arrays)
    for index in range(count_groups(state)):
        other, scratch.costs[index] = _find_best_merge(
            state, state.order[index], CANDIDATE_COUNT, rng
        )
        scratch.members[index] = state.groups[state.order[index]].first
        scratch.queue[index] = state.groups[other].first


@kernel
def apply_merges(
    arrays: BlockState, ranked: np.ndarray, target_count: int, scratch: Scratch
) -> None:
    """Apply `ranked` merges down to `target_count` groups; skip those now over the cost bound."""
    state, max_cost = as_reference(arrays), scratch.costs[ranked[-1]] + TOLERANCE
    for index in ranked:
        source = get_label(state, scratch.members[index])
        target = get_label(state, scratch.queue[index])
        can_merge = source != target and not state.groups[source].known
        if can_merge and count_groups(state) > target_count:
            stage_group(state, source)
            if compute_move_cost(state, target) <= max_cost:
                commit_move(state, target)


@inline
def _split_and_refine(state: BlockState, count: int, scratch: Scratch, rng: Stream) -> float:
    """Split the group listed in `scratch.members`, and refine it by restricted Gibbs scans."""
    members = scratch.members[:count]
    old_anchor, new_anchor = members[0], members[1]
    change = split_group(state, members, old_anchor, new_anchor, scratch.queue, rng)
    for _ in range(8):
        forced = scratch.queue[:0]
        step = run_gibbs_scan(state, members, old_anchor, new_anchor, 0.3, forced, rng)[0]
        change += step
        if step > -0.5 or change + 2 * step > 10:
            break
    # The scans held both anchor items fixed, possibly in the wrong groups.
    for anchor in range(2):
        other = get_label(state, members[1 - anchor])
        current = get_label(state, members[anchor])
        is_movable = state.groups[current].members > 1 and state.nodes[members[anchor]].known < 0
        if current != other and is_movable:
            stage_item(state, members[anchor])
            cost = compute_move_cost(state, other)
            if cost < 0:
                commit_move(state, other)
                change += cost
    return change


@routine
def _resplit_groups(
    state: BlockState, first: int, second: int, slack: float, scratch: Scratch, rng: Stream
) -> None:
    """Split a group, or the union of two, anew. Revert if the length grows by over `slack`."""
    count = list_members(state, first, scratch.members, 0)
    if first != second:
        count = list_members(state, second, scratch.members, count)
    members, parent = scratch.members[:count], state.groups[second].parent
    shuffle_array(members, rng)
    if count < 2 or state.nodes[members[1]].known >= 0:
        return
    for index in range(count):
        scratch.labels[index] = get_label(state, members[index])
    change = merge_groups(state, second, first) if first != second else 0.0
    new = state.order[count_groups(state)]  # `second` again, if that was just emptied
    change += _split_and_refine(state, count, scratch, rng)
    if change < slack - TOLERANCE:
        return
    stage_group(state, new)
    commit_move(state, first)
    if first != second:
        state.groups[second].parent = parent
        for index in range(count):
            move_item(state, members[index], scratch.labels[index])


@routine
def _split_and_merge(
    state: BlockState, temperature: float, limits: Limits, scratch: Scratch, rng: Stream
) -> None:
    """For each group, try a split or a re-split with a similar group; then try merges."""
    for index in range(count_groups(state)):
        label, slack = state.order[index], -temperature * math.log(1 - draw_uniform(rng))
        splits = count_groups(state) < limits[1] and draw_uniform(rng) < 0.6
        other = label if splits else _find_best_merge(state, label, CANDIDATE_COUNT // 2, rng)[0]
        if other != label or count_groups(state) < limits[1]:
            _resplit_groups(state, other, label, slack, scratch, rng)
    for index in range(count_groups(state) - 1, -1, -1):
        if count_groups(state) > limits[0]:
            other, cost = _find_best_merge(state, state.order[index], CANDIDATE_COUNT, rng)
            if cost < -temperature * math.log(1 - draw_uniform(rng)) - TOLERANCE:
                commit_move(state, other)


@kernel
def anneal_level(
    arrays: BlockState,
    temperatures: np.ndarray,
    regroups: bool,
    limits: Limits,
    scratch: Scratch,
    rng: Stream,
) -> float:
    """Sweep at each temperature, after split-merge moves if `regroups`. Return the length."""
    state = as_reference(arrays)
    for temperature in temperatures:
        if regroups:
            _split_and_merge(state, temperature, limits, scratch, rng)
        if count_groups(state) > 1:
            if regroups:
                _move_patches(state, temperature, scratch, rng)
            _sweep_items(state, temperature, rng)
    return compute_length(state)

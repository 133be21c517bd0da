"""Reversible moves on one level of a hierarchy: single-item moves, splits and merges.

A hierarchy has weight exp(-length), invariant to label permutations, so the search finds the
mode. Groups are created and removed under a sibling's parent, which leaves the upper levels
unchanged. Splits follow Jain and Neal, with restricted Gibbs scans. Proposals follow edges, which
gives several times the effective samples per second of the generic moves, even on one level.
"""

import math

import numpy as np

from clusterable._numba.decorators import inline, kernel, routine
from clusterable._numba.random import Stream, draw_index, draw_uniform, shuffle_array
from clusterable._numba.references import as_reference
from clusterable.inference.moves.nested.descent import Limits, Scratch
from clusterable.inference.moves.nested.splits import (
    draw_neighbor,
    list_members,
    merge_groups,
    run_gibbs_scan,
    split_group,
)
from clusterable.models.blockmodels.description.costs import compute_length, compute_move_cost
from clusterable.models.blockmodels.description.counts import get_row_range, lookup_edges
from clusterable.models.blockmodels.description.state import (
    BlockState,
    commit_move,
    count_groups,
    get_edges_to,
    get_empty_group,
    get_label,
    stage_group,
    stage_item,
)

NEW_GROUP_PROBABILITY, UNIFORM_PROBABILITY = 0.02, 0.05  # of a single-item proposal
LAUNCH_SCANS = 2


@inline
def _count_endpoints(state: BlockState, label: int) -> int:
    return state.groups[label].out + state.groups[label].into


@inline
def _count_endpoints_to(state: BlockState, label: int, other: int) -> tuple[int, int]:
    """Count the endpoints in `label` of edges to `other`, and the staged item's edges to it."""
    ends = staged = 0
    for direction in range(1 + state.spec.directed):
        ends += lookup_edges(state.counts, 2 * label, other << state.spec.directed | direction)[0]
        staged += get_edges_to(state, 0, label << state.spec.directed | direction)[0]
    return ends * (1 + (label == other)), staged


@inline
def _follow_edge(state: BlockState, label: int, rng: Stream) -> int:
    """Draw a random edge of group `label`, and return the group at its other end."""
    remaining = draw_index(_count_endpoints(state, label), rng)
    remaining -= 2 * lookup_edges(state.counts, 2 * label, label << state.spec.directed)[0]
    start, stop = get_row_range(state.counts, 2 * label)
    for index in range(start, start if remaining < 0 else stop):
        slot = state.counts.slots[np.uint64(index)]
        remaining -= slot.count * (slot.key >> state.spec.directed != label)
        if remaining < 0:
            return slot.key >> state.spec.directed
    return label


@inline
def _compute_proposals(
    state: BlockState, via: int, source: int, target: int
) -> tuple[float, float]:
    """The probabilities that `_follow_edge(via)` gives `target` now and `source` after the move."""
    reverse, to_via = _count_endpoints_to(state, via, source)
    total = _count_endpoints(state, via)
    degree = state.pending_move[0].out + state.pending_move[0].into
    forward = _count_endpoints_to(state, via, target)[0] / total
    if via == source:
        return forward, (reverse - 2 * (to_via + state.move_edges[0].count)) / (total - degree)
    if via == target:
        to_source = _count_endpoints_to(state, source, source)[1]
        return forward, (reverse - to_via + to_source) / (total + degree)
    return forward, (reverse - to_via) / total


@routine
def _update_item(state: BlockState, item: int, limits: Limits, rng: Stream) -> None:
    """Propose a group adjacent to a neighbor's group, a uniformly random group, or a new one."""
    source = get_label(state, item)
    count = count_groups(state)
    other = draw_neighbor(state, item, rng)
    via = get_label(state, other)
    uniform_rate = 1.0 if other == item else UNIFORM_PROBABILITY
    variate = draw_uniform(rng)
    group, creates = state.groups[source], variate < NEW_GROUP_PROBABILITY
    if creates:
        target = get_empty_group(state, source)
    elif variate < NEW_GROUP_PROBABILITY + (1 - NEW_GROUP_PROBABILITY) * uniform_rate:
        target = state.order[draw_index(count, rng)]
    else:
        target = _follow_edge(state, via, rng)
    empties = group.members == 1
    if target == source or state.groups[target].side != group.side:
        return
    if empties and (creates or count <= limits[0] or state.groups[target].parent != group.parent):
        return
    if creates and count >= limits[1]:
        return
    stage_item(state, item)
    change = compute_move_cost(state, target)
    forward, reverse = (
        (0.0, 0.0) if other == item else _compute_proposals(state, via, source, target)
    )
    forward = (1 - NEW_GROUP_PROBABILITY) * (uniform_rate / count + (1 - uniform_rate) * forward)
    reverse = (1 - NEW_GROUP_PROBABILITY) * (
        uniform_rate / (count + creates) + (1 - uniform_rate) * reverse
    )
    if creates:
        forward = NEW_GROUP_PROBABILITY
    if empties:
        reverse = NEW_GROUP_PROBABILITY
    if change < 50 and draw_uniform(rng) * forward < reverse * math.exp(-change):
        commit_move(state, target)


@routine
def _try_split_merge(state: BlockState, limits: Limits, scratch: Scratch, rng: Stream) -> None:
    """Draw two anchors independently of the labels; propose a split if together, else a merge."""
    old_anchor, steps = draw_index(len(state.nodes), rng), draw_index(3, rng)
    new_anchor = old_anchor if steps else draw_index(len(state.nodes), rng)
    for _ in range(steps):
        new_anchor = draw_neighbor(state, new_anchor, rng)
    old, new = get_label(state, old_anchor), get_label(state, new_anchor)
    splits = old == new
    if old_anchor == new_anchor or state.groups[old].parent != state.groups[new].parent:
        return
    # The log weight ratio of split to merged state above which the outcome is the split.
    margin = math.log(1 - draw_uniform(rng)) * (1 if splits else -1)
    if splits and (count_groups(state) >= limits[1] or state.nodes[new_anchor].known >= 0):
        return
    if not splits:
        if count_groups(state) <= limits[0] or state.groups[new].known:
            return
        stage_group(state, new)
        if compute_move_cost(state, old) > margin:  # the proposal ratio only lowers acceptance
            return
    count = list_members(state, old, scratch.members, 0)
    if not splits:
        count = list_members(state, new, scratch.members, count)
    members, original = scratch.members[:count], scratch.labels[: 0 if splits else count]
    shuffle_array(members, rng)
    for index in range(len(original)):
        original[index] = get_label(state, members[index]) == new
    if not splits:
        merge_groups(state, new, old)
    change = split_group(state, members, old_anchor, new_anchor, scratch.queue, rng)
    log_proposal = 0.0
    for step in range(LAUNCH_SCANS + 1):
        forced = original[: len(original) * (step == LAUNCH_SCANS)]
        scan_change, log_proposal = run_gibbs_scan(
            state, members, old_anchor, new_anchor, 1.0, forced, rng
        )
        change += scan_change
    if -change - log_proposal < margin:
        merge_groups(state, get_label(state, new_anchor), old)


@kernel
def advance_level(
    arrays: BlockState, sweeps: int, attempts: int, limits: Limits, scratch: Scratch, rng: Stream
) -> tuple[float, float]:
    """Run `sweeps`, each with `attempts` split-merge moves. Return the length before and after."""
    state = as_reference(arrays)
    before = compute_length(state)
    for _ in range(sweeps):
        for item in range(len(state.nodes)):
            if state.nodes[item].known < 0:
                _update_item(state, item, limits, rng)
        for _ in range(attempts):
            _try_split_merge(state, limits, scratch, rng)
    return before, compute_length(state)

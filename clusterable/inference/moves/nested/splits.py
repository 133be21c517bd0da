"""Group splits, shared by the search and the sampler."""

import math

import numpy as np

from clusterable._numba.decorators import inline, routine
from clusterable._numba.random import Stream, draw_index, draw_uniform
from clusterable.models.blockmodels.description.costs import compute_move_cost
from clusterable.models.blockmodels.description.state import (
    BlockState,
    commit_move,
    get_empty_group,
    get_label,
    stage_group,
    stage_item,
)


@inline
def draw_neighbor(state: BlockState, item: int, rng: Stream) -> int:
    """Draw a neighbor of `item` uniformly; `item` if it has none."""
    node = state.nodes[item]
    if node.start == node.stop:
        return item
    return (
        state.links[node.start + draw_index(node.stop - node.start, rng)].key >> state.spec.directed
    )


@routine
def move_item(state: BlockState, item: int, label: int) -> float:
    """Move `item` to group `label`, and return the change in description length."""
    if get_label(state, item) == label:
        return 0.0
    stage_item(state, item)
    change = compute_move_cost(state, label)
    commit_move(state, label)
    return change


@routine
def merge_groups(state: BlockState, source: int, target: int) -> float:
    stage_group(state, source)
    change = compute_move_cost(state, target)
    commit_move(state, target)
    return change


@routine
def list_members(state: BlockState, label: int, members: np.ndarray, filled: int) -> int:
    """Append a group's members to `members[:filled]`, and return the new length."""
    item = state.groups[label].first
    while item >= 0:
        members[filled], item, filled = item, state.member_list[item].next, filled + 1
    return filled


@inline
def _has_link_to(state: BlockState, item: int, label: int) -> bool:
    for link in range(state.nodes[item].start, state.nodes[item].stop):
        if get_label(state, state.links[link].key >> state.spec.directed) == label:
            return True
    return False


@routine
def split_group(
    state: BlockState,
    members: np.ndarray,
    old_anchor: int,
    new_anchor: int,
    queue: np.ndarray,
    rng: Stream,
) -> float:
    """Roughly bisect the group of the shuffled `members`; return the change in length.

    `new_anchor` seeds the new group. A random rule adds its breadth-first neighborhood, the items
    linked to a neighbor's group, those closer to it in degree, or a random half. Known labels stay.
    """
    old, nodes = get_label(state, new_anchor), state.nodes
    new = get_empty_group(state, old)
    change, rule = move_item(state, new_anchor, new), draw_index(6, rng)
    if rule < 3:
        target_size = len(members) * (0.15 + 0.45 * draw_uniform(rng))
        queue[0], head, tail = new_anchor, 0, 1
        while head < tail:
            for link in range(nodes[queue[head]].start, nodes[queue[head]].stop):
                item = state.links[link].key >> state.spec.directed
                movable = item != old_anchor and nodes[item].known < 0
                if movable and get_label(state, item) == old and tail < target_size:
                    change += move_item(state, item, new)
                    queue[tail], tail = item, tail + 1
            head += 1
        if tail > 1:
            return change
    partner = get_label(state, draw_neighbor(state, new_anchor, rng))
    degree = nodes[new_anchor].out + nodes[new_anchor].into
    old_degree = nodes[old_anchor].out + nodes[old_anchor].into
    for item in members:
        if rule < 4 and partner != old and partner != new:
            follows = _has_link_to(state, item, partner)
        elif rule == 4 and degree != old_degree:
            item_degree = nodes[item].out + nodes[item].into
            follows = (item_degree * item_degree > degree * old_degree) == (degree > old_degree)
        else:
            follows = draw_uniform(rng) < 0.5
        if follows and item != old_anchor and nodes[item].known < 0:
            change += move_item(state, item, new)
    return change


@routine
def run_gibbs_scan(
    state: BlockState,
    members: np.ndarray,
    old_anchor: int,
    new_anchor: int,
    temperature: float,
    forced: np.ndarray,
    rng: Stream,
) -> tuple[float, float]:
    """Run a restricted Gibbs scan of `members` over the groups of `old_anchor` and `new_anchor`.

    A nonempty `forced` fixes the outcomes: 1 joins `new_anchor`. Returns the change in length and
    the log probability of the outcomes.
    """
    old, new = get_label(state, old_anchor), get_label(state, new_anchor)
    change = log_proposal = 0.0
    for index in range(len(members)):
        item = members[index]
        if item in (old_anchor, new_anchor) or state.nodes[item].known >= 0:
            continue
        other = old + new - get_label(state, item)
        stage_item(state, item)
        cost = compute_move_cost(state, other)
        odds = cost / temperature
        if len(forced):
            moves = (other == new) == (forced[index] == 1)
        else:
            moves = odds < 30 and draw_uniform(rng) * (1 + math.exp(odds)) < 1
        log_odds_against = odds if moves else -odds
        if log_odds_against > -30 and temperature == 1:  # only the sampler reads it
            log_proposal -= max(log_odds_against, 0.0) + math.log1p(
                math.exp(-abs(log_odds_against))
            )
        if moves:
            commit_move(state, other)
            change += cost
    return change, log_proposal

"""Moves for worst-case energies, from each item's farthest member and nearest nonmember.

Removing an item from its cluster invalidates only the items whose extreme it was. Each item has
all others sorted by distance, so finding the next extreme is a short scan of that list.
"""

from typing import NamedTuple

import numpy as np

from clusterable._numba.decorators import Integer
from clusterable._numba.references import as_reference
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import implements, inline, routine
from clusterable.models.objectives.extremes import ExtremeEnergy, Rule

KCENTER, WORST_PAIR, STRICT = map(
    int, (Rule.KCENTER, Rule.WORST_PAIR_RATIO, Rule.STRICT_SEPARATION)
)
FAR, NEAR = range(2)
BLOCK_SIZE = 64  # items per vectorized rejection test


class ExtremeState(NamedTuple):
    """On the side axis, FAR is the farthest member of a cluster and NEAR the nearest nonmember."""

    matrix: np.ndarray
    order: np.ndarray  # per item: all items sorted by distance, nearest first
    rank: np.ndarray  # the inverse permutations of `order`
    rule: int
    sides: int  # 2 if the energy depends on nearest nonmembers, else 1
    min_gap: float
    labels: np.ndarray  # (replicas, n): a compact copy, which vector instructions can read
    distance: np.ndarray  # (replicas, side, n): the distance to the extreme
    extreme: np.ndarray  # (replicas, side, n): the item at that distance, or -1
    position: np.ndarray  # (replicas, side, n): its position in `order`
    dependents: np.ndarray  # (side, n) scratch: the items whose extreme is being removed
    scores_with: np.ndarray  # (k,) scratch: each cluster's score with the removed item
    scores_without: np.ndarray  # and without it
    max_distances: np.ndarray  # the removed item's distance to each cluster's farthest member


@protocol.build_scalar_state.register
def _build_state(energy: ExtremeEnergy, replica_count: int) -> ExtremeState:
    n, k = energy.space.n, energy.space.slots
    return ExtremeState(
        energy.matrix,
        *energy.ranking,
        int(energy.rule),
        1 + energy.rule.is_ratio,
        float(energy.least_gap),
        np.zeros((replica_count, n), np.uint16),
        np.zeros((replica_count, 2, n)),
        np.zeros((replica_count, 2, n), np.int32),
        np.zeros((replica_count, 2, n), np.int32),
        np.zeros((2, n), np.int64),
        *np.zeros((3, k)),
    )


@inline
def _set_extreme(
    state: ExtremeState, replica: int, side: int, item: Integer, position: Integer
) -> None:
    """Set the item's extreme to `order[item, position]`, or to none if that is out of range."""
    extreme = np.int64(state.order[item, position]) if 0 <= position < len(state.order) else -1
    distance = state.matrix[item, extreme] if extreme >= 0 else 0.0 if side == FAR else np.inf
    state.distance[replica, side, item] = distance if side == FAR else max(distance, state.min_gap)
    state.extreme[replica, side, item], state.position[replica, side, item] = extreme, position


@routine
def _scan_extreme(
    state: ExtremeState,
    replica: int,
    labels: np.ndarray,
    side: int,
    item: Integer,
    current_label: Integer,
    position: Integer,
    removed: Integer,
) -> None:
    """Scan from `position` for the item's extreme under `current_label`, skipping `removed`."""
    order, step = state.order[item], -1 if side == FAR else 1
    while 0 <= position < len(order):
        other = order[np.uint64(position)]
        if (labels[other] == current_label) == (side == FAR) and other != removed and other != item:
            break
        position += step
    _set_extreme(state, replica, side, item, position)


@routine
def _find_extremes(
    state: ExtremeState, replica: int, labels: np.ndarray, item: Integer, current_label: Integer
) -> None:
    for side in range(state.sides):
        _scan_extreme(
            state,
            replica,
            labels,
            side,
            item,
            current_label,
            (len(labels) - 1) * (side == FAR),
            item,
        )


@routine
def _remove_item(
    state: ExtremeState, replica: int, labels: np.ndarray, side: int, item: Integer
) -> int:
    """Advance the items whose extreme is `item`, list them in `dependents`; return their count."""
    extreme, count = state.extreme[replica, side], 0
    for start in range(0, len(extreme), BLOCK_SIZE):
        block, hit = extreme[start : start + BLOCK_SIZE], False
        for other in range(len(block)):
            hit |= block[other] == np.int32(item)
        for other in range(start, start + len(block) * hit):
            if extreme[other] == item:
                state.dependents[side, count], count = other, count + 1
    for other in state.dependents[side, :count]:
        position = np.int64(state.position[replica, side, other])
        _scan_extreme(state, replica, labels, side, other, np.int64(labels[other]), position, item)
    return count


@implements(protocol.rebuild, ExtremeState)
def _rebuild_caches(
    state: ExtremeState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    radii, worst, separation = state.scores_without, 0.0, np.inf
    radii[:] = np.inf
    for item, current_label in enumerate(labels):
        state.labels[replica, item] = current_label
    for item, current_label in enumerate(labels):
        _find_extremes(
            as_reference(state), replica, state.labels[replica], item, np.int64(current_label)
        )
        far, near = state.distance[replica, FAR, item], state.distance[replica, NEAR, item]
        radii[current_label], separation = min(radii[current_label], far), min(separation, near)
        worst = max(worst, far / near if state.rule == STRICT else far)
    if state.rule == KCENTER:
        worst = 0.0
        for group, size in enumerate(sizes):
            worst = max(worst, radii[group] if size else 0.0)
    return worst / separation if state.rule == WORST_PAIR else worst


@routine
def _fill_max_distances(
    state: ExtremeState, labels: np.ndarray, sizes: np.ndarray, item: Integer
) -> None:
    """Fill `max_distances` by scanning the item's sorted list from its far end."""
    max_distances, order, missing = state.max_distances, state.order[item], 0
    for group, size in enumerate(sizes):
        present = size > (group == labels[item])
        max_distances[group], missing = -1.0 if present else 0.0, missing + present
    position = np.uint64(len(order))
    while missing and position:
        position -= np.uint64(1)
        other = order[position]
        if max_distances[labels[other]] < 0 and other != item:
            max_distances[labels[other]], missing = state.matrix[item, other], missing - 1


@inline
def _find_nearest_clusters(
    state: ExtremeState, labels: np.ndarray, item: Integer
) -> tuple[Integer, float, float]:
    """Return the item's nearest cluster, and its distances to that and the second nearest."""
    order, nearest, gap = state.order[item], np.int64(-1), np.inf
    for other in order:
        if labels[other] != nearest and other != item:
            distance = max(state.matrix[item, other], state.min_gap)
            if nearest >= 0:
                return nearest, gap, distance
            nearest, gap = np.int64(labels[other]), distance
    return nearest, gap, np.inf


@routine
def _score_centers(state: ExtremeState, labels: np.ndarray, far: np.ndarray, item: Integer) -> None:
    with_item, without_item, row = state.scores_with, state.scores_without, state.matrix[item]
    with_item[:] = without_item[:] = far[item] = np.inf
    for other in range(len(row)):
        # The tests make stores rare, which avoids a dependency between iterations.
        label = labels[other]
        if max(far[other], row[other]) < with_item[label]:
            with_item[label] = max(far[other], row[other])
        if far[other] < without_item[label]:
            without_item[label] = far[other]
    for group in range(len(without_item)):
        if without_item[group] == np.inf:  # an empty cluster
            without_item[group] = 0.0


@routine
def _score_ratios(
    state: ExtremeState, labels: np.ndarray, far: np.ndarray, near: np.ndarray, item: Integer
) -> None:
    with_item, without_item = state.scores_with, state.scores_without
    row, min_gap = state.matrix[item], state.min_gap
    with_item[:] = without_item[:] = far[item] = 0.0
    for other in range(len(row)):
        label, widest = labels[other], max(far[other], row[other])
        if widest > with_item[label] * near[other] and other != item:
            with_item[label] = widest / near[other]
        closest = min(near[other], max(row[other], min_gap))
        if far[other] > without_item[label] * closest:
            without_item[label] = far[other] / closest


@inline
def _find_min_max(values: np.ndarray) -> tuple[float, float]:
    """Return the min and max of non-negative floats, compared as integers to vectorize the loop."""
    bits = values.view(np.int64)
    low = high = bits[0]
    for index in range(len(bits)):
        low, high = min(low, bits[index]), max(high, bits[index])
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64)


@implements(protocol.price, ExtremeState)
def _compute_move_costs(
    state: ExtremeState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: Integer,
    costs: np.ndarray,
) -> None:
    _fill_move_costs(
        as_reference(state), replica, state.labels[replica], sizes, np.int64(item), costs
    )


@routine
def _fill_move_costs(
    state: ExtremeState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: Integer,
    costs: np.ndarray,
) -> None:
    far, near = state.distance[replica, FAR], state.distance[replica, NEAR]
    rule, saved_far = state.rule, far[item]
    saved_near, without_item = near[item], state.scores_without
    far_count = near_count = 0
    for side in range(state.sides):
        count = _remove_item(state, replica, labels, side, item)
        far_count, near_count = (count, 0) if side == FAR else (far_count, count)
    _fill_max_distances(state, labels, sizes, item)
    nearest, gap, next_gap = (
        _find_nearest_clusters(state, labels, item) if state.sides > 1 else (-1, 1.0, 1.0)
    )
    worst, next_worst, separation = 0.0, 0.0, 1.0
    if rule == KCENTER:
        _score_centers(state, labels, far, item)
    elif rule == STRICT:
        _score_ratios(state, labels, far, near, item)
    else:
        far[item], near[item] = 0.0, np.inf
        without_item[:] = _find_min_max(far)[1]
        separation = _find_min_max(near)[0] if rule == WORST_PAIR else 1.0
    for score in without_item:
        worst, next_worst = max(worst, score), max(next_worst, min(worst, score))
    for group in range(len(costs)):
        others = next_worst if without_item[group] == worst else worst
        max_distance = state.max_distances[group]
        nonmember_gap = next_gap if group == nearest else gap
        if rule == KCENTER:
            costs[group] = max(others, min(state.scores_with[group], max_distance))
        elif rule == STRICT:
            costs[group] = max(others, state.scores_with[group], max_distance / nonmember_gap)
        else:
            costs[group] = max(worst, max_distance) / min(separation, nonmember_gap)
    far[item], near[item] = saved_far, saved_near
    for side in range(state.sides):
        for other in state.dependents[side, : far_count if side == FAR else near_count]:
            _set_extreme(state, replica, side, other, state.rank[other, item])


@implements(protocol.commit, ExtremeState)
def _commit_move(
    state: ExtremeState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: Integer,
    new: Integer,
) -> None:
    _move_item(as_reference(state), replica, state.labels[replica], np.int64(item), np.int64(new))
    state.labels[replica, item] = new


@routine
def _move_item(
    state: ExtremeState, replica: int, labels: np.ndarray, item: Integer, new: Integer
) -> None:
    for side in range(state.sides):
        _remove_item(state, replica, labels, side, item)
        # With negated distances, the nearest nonmember is the farthest.
        sign, inside = 1 - 2 * side, side == FAR
        for start in range(0, len(labels), BLOCK_SIZE):
            row = state.matrix[item, start : start + BLOCK_SIZE]
            members = labels[start : start + BLOCK_SIZE]
            distance, hit = state.distance[replica, side, start : start + BLOCK_SIZE], False
            for lane in range(len(row)):
                hit |= (sign * row[lane] >= sign * distance[lane]) & (
                    (members[lane] == new) == inside
                )
            for lane in range(len(row) * hit):
                if (sign * row[lane] >= sign * distance[lane]) & ((members[lane] == new) == inside):
                    other = start + lane
                    position = np.int64(state.rank[other, item])
                    if (
                        sign * position > sign * state.position[replica, side, other]
                        and other != item
                    ):
                        _set_extreme(state, replica, side, other, position)
    _find_extremes(state, replica, labels, item, new)

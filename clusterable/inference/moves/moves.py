"""Generic moves built on a scalar kernel: heat bath, label exchange and merge-split.

They respect every constraint of the label space, and update one replica at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from clusterable._numba.decorators import Integer
from clusterable._numba.references import as_reference
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import (
    Replicas,
    commit,
    group_log_prior,
    implements,
    inline,
    price,
    rebuild,
    redraw,
    routine,
)
from clusterable.models.energy import Energy

MERGE_SPLIT_RATE = 0.25  # proposals per sweep; one costs about three sweeps
MAX_OPTIONAL_EXCHANGES = (
    4  # per sweep if single labels can move; for large n nearly all are rejected
)


class MoveState(NamedTuple):
    kernel_state: Any
    free_k: bool
    nonempty: bool
    fixed_sizes: bool
    infers: bool
    heat_bath: bool  # this and the next two define a sweep
    exchanges: int
    merge_splits: int
    known: np.ndarray
    movable: np.ndarray
    log_odds: np.ndarray
    link_indptr: np.ndarray
    link_indices: np.ndarray
    link_weights: np.ndarray
    size_terms: np.ndarray  # this and the next are the partition prior's tables, or empty
    count_terms: np.ndarray
    cools_partition: bool
    background: bool
    sizes: np.ndarray  # (replicas, slots)
    used_counts: np.ndarray  # (replicas,): how many labels are in use
    crowded: np.ndarray  # (1,): whether the last slot was ever used
    costs: np.ndarray  # this and the rest are scratch
    weights: np.ndarray
    order: np.ndarray
    saved_labels: np.ndarray
    marked: np.ndarray


def build_move_state(energy: Energy, replica_count: int) -> MoveState:
    """Build the state of the generic moves for `replica_count` replicas."""
    space = energy.space
    movable_count, free_sizes = len(space.movable) if space.n > 1 else 0, space.sizes is None
    # Single-label moves are impossible under fixed sizes or hard links.
    optional_exchanges = min(-(-movable_count // 16), MAX_OPTIONAL_EXCHANGES)
    exchanges = optional_exchanges if free_sizes and not space.links.nnz else movable_count
    # With k fixed, about one proposal in k draws valid anchors.
    merge_splits = (space.k or 1) if free_sizes and movable_count else 0
    return MoveState(
        protocol.build_scalar_state(energy, replica_count),
        space.k is None,
        space.nonempty,
        space.sizes is not None,
        bool(energy.inferred),
        free_sizes,
        exchanges,
        merge_splits,
        space.known,
        space.movable,
        space.log_odds,
        space.links.indptr.astype(np.int64),
        space.links.indices.astype(np.int64),
        space.links.data,
        *space.partition_tables,
        space.cools_partition,
        space.background,
        np.zeros((replica_count, space.slots), np.int64),
        np.zeros(replica_count, np.int64),
        np.zeros(1, bool),
        np.zeros(space.slots),
        np.zeros(space.slots),
        np.zeros(space.n, np.int64),
        np.zeros(space.n, np.int32),
        np.zeros(space.n, bool),
    )


@inline
def _draw_index(bound: int, rng: np.random.Generator) -> int:
    return int(rng.random() * bound)


@routine
def _recompute_energy(state: MoveState, replicas: Replicas, replica: int) -> float:
    labels, sizes = replicas.labels[replica, :, 0], state.sizes[replica]
    sizes[:] = 0
    sizes[0] = state.background
    for current_label in labels:
        sizes[current_label] += 1
    state.used_counts[replica] = _count_used_labels(sizes)[0]
    energy = rebuild(state.kernel_state, replica, labels, sizes, replicas.parameters[replica])
    return energy - _sum_partition_prior(state, replica) if state.cools_partition else energy


@inline
def _sum_partition_prior(state: MoveState, replica: int) -> float:
    if not len(state.size_terms):
        return 0.0
    total = state.count_terms[state.used_counts[replica]]
    for size in state.sizes[replica]:
        total += state.size_terms[size]
    return total


@inline
def _compute_partition_delta(
    state: MoveState, replica: int, current_label: Integer, group: Integer
) -> float:
    """Compute the partition's log prior after a move to `group`, up to a constant."""
    if not len(state.size_terms):
        return 0.0
    size = state.sizes[replica, group] - (group == current_label)
    used_count = (
        state.used_counts[replica] - (state.sizes[replica, current_label] == 1) + (size == 0)
    )
    return state.size_terms[size + 1] - state.size_terms[size] + state.count_terms[used_count]


@routine
def _compute_move_costs(
    state: MoveState, replica: int, labels: np.ndarray, item: int, costs: np.ndarray
) -> None:
    price(state.kernel_state, replica, labels, state.sizes[replica], item, costs)
    for group in range(len(costs) if state.cools_partition else 0):
        costs[group] -= _compute_partition_delta(state, replica, labels[item], group)


@implements(protocol.recount, MoveState)
def _recount_block(state: MoveState, replicas: Replicas, block: int) -> None:
    replicas.energy[block] = _recompute_energy(as_reference(state), as_reference(replicas), block)


@inline
def _compute_log_prior(
    state: MoveState, replica: int, labels: np.ndarray, item: int, group: int, link_fraction: float
) -> float:
    """Compute the item's log prior in `group`, with violated links scaled by `link_fraction`."""
    total = state.log_odds[item, group] if len(state.log_odds) else 0.0
    total += group_log_prior(state.kernel_state, replica, group)
    for link in range(state.link_indptr[item], state.link_indptr[item + 1]):
        if (labels[state.link_indices[link]] == group) != (state.link_weights[link] > 0):
            total -= link_fraction * abs(state.link_weights[link])
    return total


@routine
def _sum_log_prior(state: MoveState, replica: int, labels: np.ndarray) -> float:
    total = 0.0 if state.cools_partition else _sum_partition_prior(state, replica)
    for item, current_label in enumerate(labels):
        total += _compute_log_prior(state, replica, labels, item, current_label, 0.5)
    return total


@inline
def _count_candidates(state: MoveState, sizes: np.ndarray) -> int:
    """Count the labels that need a move cost: with k free, those in use and one empty label."""
    label_count = len(sizes)
    while (
        state.free_k
        and label_count > 1
        and sizes[label_count - 1] == 0
        and sizes[label_count - 2] == 0
    ):
        label_count -= 1
    return label_count


@routine
def _relabel_item(
    state: MoveState, replica: int, labels: np.ndarray, item: Integer, new: Integer
) -> None:
    sizes = state.sizes[replica]
    commit(state.kernel_state, replica, labels, sizes, item, new)
    sizes[labels[item]] -= 1
    state.used_counts[replica] += np.int64(sizes[new] == 0) - np.int64(sizes[labels[item]] == 0)
    state.crowded[0] |= new == len(sizes) - 1
    sizes[new] += 1
    labels[item] = new


@routine
def _sweep_heat_bath(
    state: MoveState, replicas: Replicas, replica: int, rng: np.random.Generator
) -> None:
    labels, sizes = replicas.labels[replica, :, 0], state.sizes[replica]
    beta = replicas.beta[replica]
    costs, weights, label_count = state.costs, state.weights, _count_candidates(state, sizes)
    has_prior = (
        len(state.log_odds) > 0 or len(state.link_indices) > 0 or replicas.parameters.size > 0
    )
    for item in state.movable:
        old = labels[item]
        if state.nonempty and sizes[old] == 1:
            continue
        _compute_move_costs(state, replica, labels, item, costs[:label_count])
        # All empty labels give the same partition: allow one, or none if the item is a singleton.
        has_empty, maximum = sizes[old] == 1, -np.inf
        for group in range(label_count):
            weights[group] = beta * (costs[old] - costs[group])
            if has_prior:
                weights[group] += _compute_log_prior(state, replica, labels, item, group, 1.0)
            if not state.cools_partition:
                weights[group] += _compute_partition_delta(state, replica, old, group)
            if state.free_k and sizes[group] == 0:
                weights[group], has_empty = -np.inf if has_empty else weights[group], True
            maximum = max(maximum, weights[group])
        total, last, last_weight = 0.0, maximum, 1.0
        for group in range(label_count):
            if weights[group] > maximum - 40:
                if weights[group] != last:  # most groups of a sparse graph cost the same
                    last, last_weight = weights[group], np.exp(weights[group] - maximum)
                total += last_weight
            weights[group] = total
        threshold, new = rng.random() * total, 0
        while new < label_count - 1 and weights[new] <= threshold:
            new += 1
        if new != old:
            replicas.energy[replica] += costs[new] - costs[old]
            replicas.changed[replica] += 1
            _relabel_item(state, replica, labels, item, new)
            label_count = min(max(label_count, new + 2), len(sizes))


@inline
def _count_used_labels(sizes: np.ndarray) -> tuple[int, int]:
    """Return the number of labels in use and the first empty label (-1 if there is none)."""
    used_count, empty = 0, -1
    for group in range(len(sizes) - 1, -1, -1):
        used_count += sizes[group] > 0
        empty = empty if sizes[group] else group
    return used_count, empty


@routine
def _try_exchange(
    state: MoveState, replicas: Replicas, replica: int, rng: np.random.Generator
) -> None:
    """Propose to swap two labels on one or two items and on all items hard-linked to them."""
    labels, sizes, items = replicas.labels[replica, :, 0], state.sizes[replica], state.order
    items[0] = state.movable[_draw_index(len(state.movable), rng)]
    items[1] = state.movable[_draw_index(len(state.movable), rng)]
    a, b, length, option_count = labels[items[0]], labels[items[1]], 2, 0
    if len(state.link_indices) and rng.random() < 0.5:
        b, length = _draw_index(len(sizes), rng), 1
        if state.free_k:
            used_count, b = _count_used_labels(sizes)
            option_count = used_count + 1
            remaining = _draw_index(option_count, rng)
            for group in range(len(sizes)):
                remaining -= sizes[group] > 0
                if remaining < 0:
                    b = group
                    break
    if a == b or b < 0:
        return

    for position in range(length):
        state.marked[items[position]] = True
    position, allowed = 0, True
    while position < length:
        item, position = items[position], position + 1
        allowed &= state.known[item] < 0
        for link in range(state.link_indptr[item], state.link_indptr[item + 1]):
            other, hard = state.link_indices[link], abs(state.link_weights[link]) == np.inf
            if hard and not state.marked[other] and (labels[other] == a or labels[other] == b):
                state.marked[other], items[length], length = True, other, length + 1

    label_count = min(max(_count_candidates(state, sizes), b + 1), len(sizes))
    size_before, energy_delta, log_ratio = sizes[a], 0.0, 0.0
    for stage in range(2 if allowed else 0):  # the second stage undoes a rejected exchange
        for position in range(length):
            item = items[position]
            new = a + b - labels[item]
            if stage == 0:
                _compute_move_costs(state, replica, labels, item, state.costs[:label_count])
                energy_delta += state.costs[new] - state.costs[labels[item]]
                log_ratio += _compute_prior_delta(state, replica, labels, item, new)
            _relabel_item(state, replica, labels, item, new)
        if option_count:
            log_ratio += np.log(option_count / (_count_used_labels(sizes)[0] + 1))
        is_invalid = (state.fixed_sizes and sizes[a] != size_before) or (
            state.nonempty and min(sizes[a], sizes[b]) == 0
        )
        log_ratio -= replicas.beta[replica] * energy_delta
        if stage == 0 and not is_invalid and np.log(rng.random()) < log_ratio:
            replicas.energy[replica] += energy_delta
            replicas.changed[replica] += state.fixed_sizes
            break
    for position in range(length):
        state.marked[items[position]] = False


@inline
def _compute_prior_delta(
    state: MoveState, replica: int, labels: np.ndarray, item: int, new: int
) -> float:
    """Compute the change in log prior without hard links, which a complete exchange preserves."""
    old = labels[item]
    change = state.log_odds[item, new] - state.log_odds[item, old] if len(state.log_odds) else 0.0
    change += group_log_prior(state.kernel_state, replica, new)
    change -= group_log_prior(state.kernel_state, replica, old)
    if not state.cools_partition:
        change += _compute_partition_delta(state, replica, old, new)
        change -= _compute_partition_delta(state, replica, old, old)
    for link in range(state.link_indptr[item], state.link_indptr[item + 1]):
        other, weight = labels[state.link_indices[link]], state.link_weights[link]
        if abs(weight) < np.inf:
            change += weight * ((other == new) - (other == old))
    return change


@routine
def _split_cluster(
    state: MoveState,
    replicas: Replicas,
    replica: int,
    anchors: tuple[Integer, Integer],
    new: Integer,
    replay: bool,
    rng: np.random.Generator,
) -> float:
    """Split cluster `new` off the first anchor's, from the second; return the log probability.

    With `replay`, each item takes its label from `state.saved_labels`.
    """
    labels, sizes, costs = replicas.labels[replica, :, 0], state.sizes[replica], state.costs
    old_anchor, new_anchor = anchors
    old, log_probability = labels[old_anchor], 0.0
    _relabel_item(state, replica, labels, new_anchor, new)
    label_count = _count_candidates(state, sizes)
    for item in state.order:
        if labels[item] == old and item != old_anchor and state.known[item] < 0:
            _compute_move_costs(state, replica, labels, item, costs[:label_count])
            energy_delta = min(max(replicas.beta[replica] * (costs[new] - costs[old]), -30.0), 30.0)
            probability = 1 / (1 + np.exp(energy_delta))
            is_moved = state.saved_labels[item] == new if replay else rng.random() < probability
            log_probability += np.log(probability if is_moved else 1 - probability)
            if is_moved:
                _relabel_item(state, replica, labels, item, new)
    return log_probability


@routine
def _try_merge_split(
    state: MoveState, replicas: Replicas, replica: int, rng: np.random.Generator
) -> None:
    """Merge two clusters or split one; with k fixed do both, which relocates a cluster."""
    labels, n, movable = replicas.labels[replica, :, 0], len(state.known), state.movable
    # Anchors are independent of the labels, so their probability cancels in the Hastings ratio.
    first = (_draw_index(n, rng), np.int64(movable[_draw_index(len(movable), rng)]))
    second = (_draw_index(n, rng), np.int64(movable[_draw_index(len(movable), rng)]))
    kept, freed = labels[first[0]], labels[first[1]]
    if state.free_k:
        merges, splits, second = kept != freed, kept == freed, first
        freed = freed if merges else _count_used_labels(state.sizes[replica])[1]
    else:
        merges = splits = True
        anchor_label, other = labels[second[0]], labels[second[1]]
        if kept == freed or (kept if anchor_label == freed else anchor_label) != (
            kept if other == freed else other
        ):
            return
    if second[0] == second[1] or freed < 0 or (merges and freed < state.background):
        return
    for item in range(n):
        if merges and labels[item] == freed and state.known[item] >= 0:
            return
        state.saved_labels[item] = labels[item]
        other = _draw_index(item + 1, rng)
        state.order[item] = state.order[other]
        state.order[other] = item

    log_ratio, prior = 0.0, _sum_log_prior(state, replica, labels)
    for stage in range(2 if merges else 0):  # stage 0 computes the reverse proposal probability
        for item in range(n):
            labels[item] = kept if labels[item] == freed else labels[item]
        _recompute_energy(state, replicas, replica)
        if stage == 0:
            log_ratio += _split_cluster(
                state, replicas, replica, first, np.int64(freed), merges, rng
            )
    if splits:
        log_ratio -= _split_cluster(
            state, replicas, replica, second, np.int64(freed), not splits, rng
        )
    energy_delta = _recompute_energy(state, replicas, replica) - replicas.energy[replica]
    log_ratio -= replicas.beta[replica] * energy_delta
    if not np.log(rng.random()) - log_ratio < _sum_log_prior(state, replica, labels) - prior:
        for item in range(n):
            labels[item] = state.saved_labels[item]
    replicas.energy[replica] = _recompute_energy(state, replicas, replica)


@implements(protocol.sweep, MoveState)
def _sweep_block(
    state: MoveState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    sweep_replica(as_reference(state), as_reference(replicas), block, rng)


@routine
def sweep_replica(
    state: MoveState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    """Run one sweep. `state` and `replicas` are references, which compile much faster."""
    if state.infers and replicas.learn:
        _recompute_energy(state, replicas, block)
        redraw(state.kernel_state, block, replicas.beta[block], replicas.parameters[block], rng)
        replicas.energy[block] = _recompute_energy(state, replicas, block)
    if state.heat_bath:
        _sweep_heat_bath(state, replicas, block, rng)
    for _ in range(state.exchanges):
        _try_exchange(state, replicas, block, rng)
    for _ in range(state.merge_splits):
        if rng.random() < MERGE_SPLIT_RATE:
            _try_merge_split(state, replicas, block, rng)

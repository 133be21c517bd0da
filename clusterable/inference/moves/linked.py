"""Extra moves for hard links and fixed sizes, where two-label exchanges are not ergodic.

A must-link *component* is a set of items that must share a label. Three mutually cannot-linked
components may only allow a rotation, and under fixed sizes a component must displace as many items.
"""

from typing import NamedTuple

import numpy as np

from clusterable._numba.references import as_reference
from clusterable.inference.moves import protocol
from clusterable.inference.moves.moves import (
    MoveState,
    _compute_move_costs,
    _compute_prior_delta,
    _draw_index,
    _relabel_item,
    build_move_state,
    sweep_replica,
)
from clusterable.inference.moves.protocol import Replicas, implements, routine
from clusterable.models.energy import Energy

STOP_PROBABILITY = 0.3  # probability that the random walk stops after a component
FOLLOW_PROBABILITY = 0.75  # probability that it follows a link to the next component


class LinkedState(NamedTuple):
    """A proposal lists its items in `moves.order`, marks them, and sets `moves.saved_labels`."""

    moves: MoveState
    component: np.ndarray  # per item; -1 if a known label fixes it
    indptr: np.ndarray
    members: np.ndarray  # sorted by component
    seeds: np.ndarray  # the items that these moves start from
    capacities: np.ndarray  # the maximum size of each cluster


def build_scalar_moves(energy: Energy, replica_count: int) -> MoveState | LinkedState:
    """Build the scalar sweep's state, including these moves if the constraints need them."""
    if (specialized := protocol.build_specialized_state(energy, replica_count)) is not None:
        return specialized
    moves, space = build_move_state(energy, replica_count), energy.space
    if space.k is None or (not space.has_hard_links and space.sizes is None):
        return moves
    ties = space.must_link
    component = len(ties.known) + np.arange(space.n)
    component[ties.members] = np.where(ties.known[ties.component] < 0, ties.component, -1)
    members = np.argsort(component, kind="stable")
    indptr = np.searchsorted(component[members], np.arange(component.max() + 2))
    seeds = ties.members if space.sizes is None else np.arange(space.n)
    return LinkedState(moves, component, indptr, members, seeds[component[seeds] >= 0], space.room)


@implements(protocol.recount, LinkedState)
def _recount_block(state: LinkedState, replicas: Replicas, block: int) -> None:
    protocol.recount(state.moves, replicas, block)


@implements(protocol.sweep, LinkedState)
def _sweep_block(
    state: LinkedState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    _sweep_linked(as_reference(state), as_reference(replicas), block, rng)


@routine
def _sweep_linked(
    state: LinkedState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    sweep_replica(state.moves, replicas, block, rng)
    labels = replicas.labels[block, :, 0]
    for _ in range(len(state.seeds)):
        seed = state.seeds[_draw_index(len(state.seeds), rng)]
        if state.moves.fixed_sizes and rng.random() < 0.5:
            length, log_ratio = _propose_displacement(
                state, labels, state.moves.sizes[block], seed, rng
            )
        else:
            length, log_ratio = _propose_walk(state, seed, rng), 0.0
        _accept_or_reject(state, replicas, block, length, log_ratio, rng)


@routine
def _add_component(state: LinkedState, item: int, new: int, length: int) -> int:
    """Add the item's component to the proposal, unless it is fixed or already included."""
    moves, component = state.moves, state.component[item]
    if component >= 0 and not moves.marked[item]:
        for member in state.members[state.indptr[component] : state.indptr[component + 1]]:
            moves.order[length], moves.saved_labels[member], moves.marked[member] = (
                member,
                new,
                True,
            )
            length += 1
    return length


@routine
def _propose_walk(state: LinkedState, item: int, rng: np.random.Generator) -> int:
    """Propose random labels for the components on a random walk, independently of the labels."""
    moves, length = state.moves, 0
    while True:
        length = _add_component(state, item, _draw_index(len(moves.costs), rng), length)
        if rng.random() < STOP_PROBABILITY:
            return length
        first, end = moves.link_indptr[item], moves.link_indptr[item + 1]
        if end > first and rng.random() < FOLLOW_PROBABILITY:
            item = moves.link_indices[first + _draw_index(end - first, rng)]
        else:
            item = _draw_index(len(state.component), rng)


@routine
def _propose_displacement(
    state: LinkedState, labels: np.ndarray, sizes: np.ndarray, seed: int, rng: np.random.Generator
) -> tuple[int, float]:
    """Propose to swap a component with as many single-item components of another cluster."""
    old, new, log_ratio = labels[seed], _draw_index(len(sizes), rng), 0.0
    length = count = _add_component(state, seed, new, 0)
    if old == new or sizes[new] < count:
        return length, -np.inf
    for index in range(count):
        item = seed
        while labels[item] != new or state.moves.marked[item]:
            item = _draw_index(len(labels), rng)
        old_length, length = length, _add_component(state, item, old, length)
        if length != old_length + 1:
            return length, -np.inf
        log_ratio += np.log((sizes[new] - index) / (sizes[old] - index))
    return length, log_ratio


@routine
def _accept_or_reject(
    state: LinkedState,
    replicas: Replicas,
    replica: int,
    length: int,
    log_ratio: float,
    rng: np.random.Generator,
) -> None:
    """Accept or reject the proposal by the Metropolis rule."""
    moves, labels = state.moves, replicas.labels[replica, :, 0]
    sizes, items = moves.sizes[replica], moves.order[:length]
    for item in items:
        for link in range(moves.link_indptr[item], moves.link_indptr[item + 1]):
            other = moves.link_indices[link]
            other_label = moves.saved_labels[other] if moves.marked[other] else labels[other]
            if moves.link_weights[link] == -np.inf and other_label == moves.saved_labels[item]:
                log_ratio = -np.inf
    for item in items:
        moves.marked[item] = False
    if log_ratio == -np.inf:
        return
    energy_delta = 0.0
    for item in items:
        old, new = labels[item], moves.saved_labels[item]
        if old != new:
            _compute_move_costs(moves, replica, labels, item, moves.costs)
            energy_delta += moves.costs[new] - moves.costs[old]
            log_ratio += _compute_prior_delta(moves, replica, labels, item, new)
            _relabel_item(moves, replica, labels, item, new)
        moves.saved_labels[item] = old
    for group, size in enumerate(sizes):
        if size < moves.nonempty or size > state.capacities[group]:
            log_ratio = -np.inf
    if np.log(rng.random()) < log_ratio - replicas.beta[replica] * energy_delta:
        replicas.energy[replica] += energy_delta
        return
    for item in items:
        if labels[item] != moves.saved_labels[item]:
            _relabel_item(moves, replica, labels, item, moves.saved_labels[item])

"""A Metropolis move that swaps the known names of two clusters.

Large clusters can form with their names permuted, and no local move corrects that. If the energy is
invariant to label permutations, relabeling all other items is equivalent to moving the known ones,
which is how the energy delta is computed.
"""

from typing import NamedTuple

import numpy as np

from clusterable._numba.decorators import kernel
from clusterable._numba.references import as_reference
from clusterable.inference.moves.moves import (
    MoveState,
    _compute_move_costs,
    _draw_index,
    _recompute_energy,
    _relabel_item,
    _sum_partition_prior,
    build_move_state,
)
from clusterable.inference.moves.protocol import Replicas, routine
from clusterable.models.energy import Energy


class PermutationState(NamedTuple):
    moves: MoveState
    fixed: np.ndarray  # the known items, and those must-linked to them
    capacities: np.ndarray  # maximum size, per name
    cluster_names: np.ndarray  # per cluster; this and the next are scratch
    log_odds: np.ndarray  # (cluster, name): the log prior of the other members under that name


def build_permutation_state(energy: Energy) -> PermutationState | None:
    """Build the move's state, if the model has named clusters and no per-cluster parameters."""
    space, k = energy.space, energy.space.k
    if k is None or k == 1 or not space.names or any(energy.shapes.values()):
        return None
    if space.background or space.anchored:  # a background's distribution is tied to its label
        return None
    ties = space.must_link
    fixed = ties.members[ties.known[ties.component] >= 0]
    return PermutationState(
        build_move_state(energy, 1), fixed, space.room, np.arange(k), np.zeros((k, k))
    )


def is_permutation_due(completed_sweeps: int, next_sweeps: int) -> bool:
    """Return whether a round is due: every 128 sweeps for the first 1024, then every 1024.

    A round costs each replica about three scalar sweeps.
    """
    interval = 128 if completed_sweeps < 1024 else 1024
    return completed_sweeps % interval + next_sweeps >= interval


@kernel
def permute_labels(
    state: PermutationState, replicas: Replicas, scratch: Replicas, rng: np.random.Generator
) -> None:
    """Propose name swaps for each replica, working on a copy in `scratch`."""
    _permute_labels(as_reference(state), as_reference(replicas), as_reference(scratch), rng)


@routine
def _permute_labels(
    state: PermutationState, replicas: Replicas, scratch: Replicas, rng: np.random.Generator
) -> None:
    moves, names, labels = state.moves, state.cluster_names, scratch.labels[0, :, 0]
    n, k, width = len(labels), len(names), replicas.labels.shape[2]
    for replica, beta in enumerate(replicas.beta):
        replica_labels = replicas.labels[replica // width, :, replica % width]
        for item in range(n):
            labels[item] = replica_labels[item]
        for index, value in enumerate(replicas.parameters[replica]):
            scratch.parameters[0, index] = value
        _recompute_energy(moves, scratch, 0)
        _sum_log_odds(state, labels)
        for cluster in range(k):
            names[cluster] = cluster
        for _ in range(min(2 * k * k, n // (len(state.fixed) + 1) + 1)):
            a, b = _draw_index(k, rng), _draw_index(k, rng)
            if a == b:
                continue
            old_prior = _compute_log_prior(state, labels, a, b)
            energy_delta = _swap_names(state, labels, a, b)
            if (
                not np.log(rng.random())
                < _compute_log_prior(state, labels, a, b) - old_prior - beta * energy_delta
            ):
                _swap_names(state, labels, a, b)
        for item in range(n):
            replica_labels[item] = names[labels[item]]


@routine
def _sum_log_odds(state: PermutationState, labels: np.ndarray) -> None:
    log_odds = state.moves.log_odds
    state.log_odds[:] = 0
    for item in range(len(log_odds)):
        for name in range(len(state.log_odds)):
            state.log_odds[labels[item], name] += log_odds[item, name]
    for item in state.fixed:
        for name in range(len(state.log_odds) if len(log_odds) else 0):
            state.log_odds[labels[item], name] -= log_odds[item, name]


@routine
def _swap_names(state: PermutationState, labels: np.ndarray, a: int, b: int) -> float:
    """Swap the names and the fixed items of two clusters, and return the energy delta."""
    moves, energy_delta = state.moves, 0.0
    for item in state.fixed:
        if labels[item] == a or labels[item] == b:
            new = a + b - labels[item]
            _compute_move_costs(moves, 0, labels, item, moves.costs)
            energy_delta += moves.costs[new] - moves.costs[labels[item]]
            _relabel_item(moves, 0, labels, item, new)
    state.cluster_names[a], state.cluster_names[b] = state.cluster_names[b], state.cluster_names[a]
    return energy_delta


@routine
def _compute_log_prior(state: PermutationState, labels: np.ndarray, a: int, b: int) -> float:
    """Sum the terms of the log prior that a swap of clusters `a` and `b` can change."""
    moves = state.moves
    total = 0.0 if moves.cools_partition else _sum_partition_prior(moves, 0)
    for cluster in (a, b):
        name = state.cluster_names[cluster]
        allowed = moves.nonempty <= moves.sizes[0, cluster] <= state.capacities[name]
        total += state.log_odds[cluster, name] if allowed else -np.inf
    for item in state.fixed:
        for link in range(moves.link_indptr[item], moves.link_indptr[item + 1]):
            if (labels[moves.link_indices[link]] == labels[item]) != (moves.link_weights[link] > 0):
                total -= abs(moves.link_weights[link])
    return total

"""Moves for sums over pairs of a dense matrix, from each item's total to each cluster."""

from typing import NamedTuple

import numpy as np

from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import implements
from clusterable.models.objectives.pair_sums import PairSumEnergy


class PairSumState(NamedTuple):
    matrix: np.ndarray
    averaged: bool
    totals: np.ndarray  # (replicas, k, n)
    internal: np.ndarray  # (replicas, k): the sum over each cluster's pairs


@protocol.build_scalar_state.register
def _build_state(energy: PairSumEnergy, replica_count: int) -> PairSumState:
    k, n = energy.space.slots, energy.space.n
    return PairSumState(
        energy.matrix,
        energy.averaged,
        np.zeros((replica_count, k, n)),
        np.zeros((replica_count, k)),
    )


@implements(protocol.rebuild, PairSumState)
def _rebuild_caches(
    state: PairSumState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    totals, internal = state.totals[replica], state.internal[replica]
    totals[:] = 0
    internal[:] = 0
    for item, current_label in enumerate(labels):
        internal[current_label] += totals[current_label, item]
        row, total = state.matrix[item], totals[current_label]
        for other in range(len(row)):
            total[other] += row[other]
    energy = 0.0
    for group, size in enumerate(sizes):
        energy += internal[group] / (max(size, 1) if state.averaged else 1)
    return energy


@implements(protocol.price, PairSumState)
def _compute_move_costs(
    state: PairSumState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    for group in range(len(costs)):
        costs[group] = total = state.totals[replica, group, item]
        if state.averaged:
            member = group == labels[item]
            others = sizes[group] - member
            internal = state.internal[replica, group] - member * total
            costs[group] = (total - internal / max(others, 1)) / (others + 1)


@implements(protocol.commit, PairSumState)
def _commit_move(
    state: PairSumState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    row = state.matrix[item]
    for group, sign in ((np.int64(labels[item]), -1.0), (np.int64(new), 1.0)):
        total = state.totals[replica, group]
        state.internal[replica, group] += sign * total[item]
        for other in range(len(row)):
            total[other] += sign * row[other]

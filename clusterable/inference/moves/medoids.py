"""Moves for k-median and exemplars, from each item's cost as its cluster's center."""

from typing import NamedTuple

import numpy as np

from clusterable._numba.decorators import Integer
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import implements, routine
from clusterable.models.objectives.medoids import MedoidEnergy


class MedoidState(NamedTuple):
    matrix: np.ndarray
    opening_costs: np.ndarray
    center_costs: np.ndarray  # (replicas, n): opening cost plus distances to the cluster's members
    min_costs: np.ndarray  # (replicas, slots): each cluster's least center cost; 0 if empty
    totals: np.ndarray  # (slots,) scratch


@protocol.build_scalar_state.register
def _build_state(energy: MedoidEnergy, replica_count: int) -> MedoidState:
    n, slots = energy.space.n, energy.space.slots
    caches = np.zeros((replica_count, n)), np.zeros((replica_count, slots)), np.zeros(slots)
    return MedoidState(energy.matrix, energy.prices, *caches)


@routine
def _compute_center_cost(
    state: MedoidState, labels: np.ndarray, item: int, group: Integer
) -> float:
    row, total = state.matrix[item], 0.0
    for other in range(len(row)):
        distance = row[other]  # loaded unconditionally, so that the loop vectorizes
        total += distance if labels[other] == group else 0.0
    return state.opening_costs[item] + total


@implements(protocol.rebuild, MedoidState)
def _rebuild_caches(
    state: MedoidState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    center_costs, min_costs = state.center_costs[replica], state.min_costs[replica]
    for group, size in enumerate(sizes):
        min_costs[group] = np.inf if size else 0.0
    for item, current_label in enumerate(labels):
        center_costs[item] = _compute_center_cost(state, labels, item, np.int64(current_label))
        min_costs[current_label] = min(min_costs[current_label], center_costs[item])
    energy = 0.0
    for cost in min_costs:
        energy += cost
    return energy


@implements(protocol.price, MedoidState)
def _compute_move_costs(
    state: MedoidState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    row, center_costs, totals = state.matrix[item], state.center_costs[replica], state.totals
    current_label, min_without = labels[item], np.inf
    costs[:] = np.inf
    totals[: len(costs)] = state.opening_costs[item]
    for other in range(len(row)):
        group, distance, cost = np.uint32(labels[other]), row[other], center_costs[other]
        totals[group] += distance
        if cost + distance < costs[group]:
            costs[group] = cost + distance
        if (cost - distance < min_without) & (group == current_label) & (other != item):
            min_without = cost - distance
    for label in range(len(costs)):
        costs[label] = min(costs[label], totals[label]) - state.min_costs[replica, label]
    costs[current_label] = state.min_costs[replica, current_label] - (
        min_without if sizes[current_label] > 1 else 0.0
    )


@implements(protocol.commit, MedoidState)
def _commit_move(
    state: MedoidState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    row, center_costs, old = state.matrix[item], state.center_costs[replica], labels[item]
    for other in range(len(row)):
        center_costs[other] += row[other] * ((labels[other] == new) - (labels[other] == old))
    center_costs[item] = new_min = _compute_center_cost(state, labels, item, np.int64(new))
    old_min = np.inf
    for other in range(len(row)):
        cost = center_costs[other]
        if (cost < new_min) & (labels[other] == new):
            new_min = cost
        if (cost < old_min) & (labels[other] == old) & (other != item):
            old_min = cost
    state.min_costs[replica, old] = old_min if sizes[old] > 1 else 0.0
    state.min_costs[replica, new] = new_min

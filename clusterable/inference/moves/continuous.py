"""Moves for k-median and k-center with continuous centers, which each move cost solves for.

The solver is called by address, since compiling it into every move would take far longer.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from clusterable._numba.callbacks import call_address, compile_callback
from clusterable._numba.decorators import Integer
from clusterable.data.preprocessing.centers import compute_cluster_cost
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import implements, routine
from clusterable.models.objectives.continuous import ContinuousEnergy
from clusterable.models.objectives.kmeans import KMeansEnergy

_HEADER_SIZE = 3


class ContinuousState(NamedTuple):
    address: int
    points: np.ndarray
    uses_max: bool
    costs: np.ndarray  # (replicas, slots): each cluster's radius or summed distance
    problem: np.ndarray  # solver input: row count, column count, `uses_max`, one cluster's rows


@protocol.build_scalar_state.register
def _build_state(energy: ContinuousEnergy, replica_count: int) -> ContinuousState:
    costs = np.zeros((replica_count, energy.space.slots))
    problem = np.zeros(_HEADER_SIZE + energy.points.size)
    problem[1:_HEADER_SIZE] = energy.points.shape[1], energy.largest
    return ContinuousState(_compile_solver().address, energy.points, energy.largest, costs, problem)


@protocol.find_initial_labels.register
def _find_initial_labels(energy: ContinuousEnergy, rng: np.random.Generator) -> np.ndarray | None:
    return protocol.find_initial_labels(
        KMeansEnergy(energy.name, energy.data, energy.space, energy.points), rng
    )


def _solve_center(problem: np.ndarray) -> float:
    row_count, column_count = int(problem[0]), int(problem[1])
    values = problem[_HEADER_SIZE : _HEADER_SIZE + row_count * column_count]
    return compute_cluster_cost(values.reshape(row_count, column_count), problem[2] > 0)


@cache
def _compile_solver() -> Any:
    return compile_callback(_solve_center, np.float64)


@routine
def _compute_cluster_cost(
    state: ContinuousState, labels: np.ndarray, group: Integer, toggled: Integer
) -> float:
    """Compute the cost of `group` after item `toggled` joins or leaves it; -1 toggles none."""
    count, column_count = 0, state.points.shape[1]
    for item in range(len(labels)):
        if (labels[item] == group) != (item == toggled):
            for axis in range(column_count):
                state.problem[_HEADER_SIZE + count * column_count + axis] = state.points[item, axis]
            count += 1
    state.problem[0] = count
    return call_address(state.address, state.problem)


@routine
def _combine_costs(state: ContinuousState, first: float, second: float) -> float:
    return max(first, second) if state.uses_max else first + second


@implements(protocol.rebuild, ContinuousState)
def _rebuild_caches(
    state: ContinuousState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    parameters: np.ndarray,
) -> float:
    energy = 0.0
    for group in range(len(sizes)):
        state.costs[replica, group] = _compute_cluster_cost(state, labels, group, np.int64(-1))
        energy = _combine_costs(state, energy, state.costs[replica, group])
    return energy


@implements(protocol.price, ContinuousState)
def _compute_move_costs(
    state: ContinuousState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    current_label, current, toggled = np.int64(labels[item]), state.costs[replica], np.int64(item)
    cost_without = _compute_cluster_cost(state, labels, current_label, toggled)
    for group in range(len(costs)):
        energy = (
            current[current_label]
            if group == current_label
            else _compute_cluster_cost(state, labels, group, toggled)
        )
        for other in range(len(current)):
            if other != group:
                energy = _combine_costs(
                    state, energy, cost_without if other == current_label else current[other]
                )
        costs[group] = energy


@implements(protocol.commit, ContinuousState)
def _commit_move(
    state: ContinuousState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    for group in (np.int64(labels[item]), np.int64(new)):
        state.costs[replica, group] = _compute_cluster_cost(state, labels, group, np.int64(item))

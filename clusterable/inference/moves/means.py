"""Moves for the k-means energy, from each cluster's size and mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clusterable._numba.random import draw_uniforms, load_generator, store_generator
from clusterable._numba.simd import (
    WIDTH,
    Vector,
    allocate_aligned,
    broadcast,
    cast,
    has_any_lane,
    load,
    store,
    where,
)
from clusterable._numba.simd_math import capped_exp32
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import Replicas, implements, inline
from clusterable.models.objectives.kmeans import KMeansEnergy


class MeansLaneState(NamedTuple):
    points: np.ndarray
    movable: np.ndarray
    log_odds: np.ndarray
    sizes: np.ndarray  # (blocks, k, WIDTH)
    means: np.ndarray  # (blocks, k, d, WIDTH)
    costs: np.ndarray  # (k, WIDTH) scratch
    weights: np.ndarray  # (k, WIDTH) scratch


@protocol.get_vector_builder.register
def _get_vector_builder(energy: KMeansEnergy) -> Callable[[int], MeansLaneState] | None:
    space, k = energy.space, energy.space.slots
    if not space.unconstrained:
        return None
    points = energy.points
    return lambda blocks: MeansLaneState(
        points,
        space.movable,
        space.log_odds,
        allocate_aligned((blocks, k, WIDTH), np.float64),
        allocate_aligned((blocks, k, points.shape[1], WIDTH), np.float64),
        allocate_aligned((k, WIDTH), np.float64),
        allocate_aligned((k, WIDTH), np.float32),
    )


@implements(protocol.recount, MeansLaneState)
def _recount_block(state: MeansLaneState, replicas: Replicas, block: int) -> None:
    state.sizes[block] = 0
    state.means[block] = 0
    for lane in range(WIDTH):
        # Welford's update stays accurate for compact clusters that are far apart.
        energy = 0.0
        for item in range(len(state.points)):
            current_label = replicas.labels[block, item, lane]
            state.sizes[block, current_label, lane] += 1
            fraction = 1 / state.sizes[block, current_label, lane]
            for axis in range(state.points.shape[1]):
                offset = state.points[item, axis] - state.means[block, current_label, axis, lane]
                state.means[block, current_label, axis, lane] += offset * fraction
                energy += offset * offset * (1 - fraction)
        replicas.energy[block * WIDTH + lane] = energy


@inline
def _compute_log_weight(state: MeansLaneState, item: int, group: int, beta: Vector) -> Vector:
    odds = state.log_odds[item, group] if len(state.log_odds) else 0.0
    return odds - beta * load(state.costs, (group,))


@implements(protocol.sweep, MeansLaneState)
def _sweep_heat_bath(
    state: MeansLaneState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    points, means, sizes = state.points, state.means, state.sizes
    k, first = len(state.costs), (block * WIDTH,)
    beta = load(replicas.beta, first)
    generator = load_generator(replicas.generators, block)
    energy_delta, changed = broadcast(0, np.float64), load(replicas.changed, first)
    ones = broadcast(1, np.float64)
    for item in state.movable:
        old = load(replicas.labels, (block, item))
        maximum, old_size = broadcast(-np.inf, np.float64), ones
        for group in range(k):
            square = broadcast(0, np.float64)
            for axis in range(points.shape[1]):
                offset = points[item, axis] - load(means, (block, group, axis))
                square += offset * offset
            size = load(sizes, (block, group))
            old_size = where(old == group, size, old_size)
            cost = square * size / np.maximum(where(old == group, size - 1, size + 1), 1)
            store(state.costs, (group,), cost)
            maximum = np.maximum(maximum, _compute_log_weight(state, item, group, beta))

        total = broadcast(0, np.float32)
        for group in range(k):
            total += capped_exp32(
                cast(_compute_log_weight(state, item, group, beta) - maximum, np.float32)
            )
            store(state.weights, (group,), total)
        uniform, generator = draw_uniforms(generator)
        new = broadcast(0, np.int8)
        for group in range(k - 1):
            new += cast(load(state.weights, (group,)) < uniform * total, np.int8)
        new = where(old_size > 1, new, old)
        moved = new != old
        if not has_any_lane(moved):
            continue

        store(replicas.labels, (block, item), new)
        changed = where(moved, changed + 1, changed)
        for group in range(k):
            sign = where(new == group, ones, 0) - where(old == group, ones, 0)
            if has_any_lane(sign != 0):
                size = load(sizes, (block, group)) + sign
                store(sizes, (block, group), size)
                energy_delta += sign * load(state.costs, (group,))
                fraction = sign / size
                for axis in range(points.shape[1]):
                    mean = load(means, (block, group, axis))
                    store(
                        means, (block, group, axis), mean + (points[item, axis] - mean) * fraction
                    )
    store_generator(replicas.generators, block, generator)
    store(replicas.changed, first, changed)
    store(replicas.energy, first, load(replicas.energy, first) + energy_delta)


class MeansState(NamedTuple):
    points: np.ndarray
    sums: np.ndarray  # (replicas, k, d)


@protocol.build_scalar_state.register
def _build_state(energy: KMeansEnergy, replica_count: int) -> MeansState:
    return MeansState(
        energy.points, np.zeros((replica_count, energy.space.slots, energy.points.shape[1]))
    )


@inline
def _compute_squared_distance(
    state: MeansState, replica: int, item: int, group: int, size: int
) -> float:
    square, fraction = 0.0, 1 / max(size, 1)
    for axis in range(state.points.shape[1]):
        square += (state.points[item, axis] - state.sums[replica, group, axis] * fraction) ** 2
    return square


@implements(protocol.rebuild, MeansState)
def _rebuild_caches(
    state: MeansState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    state.sums[replica] = 0
    for item, current_label in enumerate(labels):
        for axis in range(state.points.shape[1]):
            state.sums[replica, current_label, axis] += state.points[item, axis]
    energy = 0.0
    for item, current_label in enumerate(labels):
        energy += _compute_squared_distance(
            state, replica, item, current_label, sizes[current_label]
        )
    return energy


@implements(protocol.price, MeansState)
def _compute_move_costs(
    state: MeansState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    for group in range(len(costs)):
        size = sizes[group]
        divisor = max(size - 1, 1) if group == labels[item] else size + 1
        costs[group] = _compute_squared_distance(state, replica, item, group, size) * size / divisor


@implements(protocol.commit, MeansState)
def _commit_move(
    state: MeansState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    for axis in range(state.points.shape[1]):
        state.sums[replica, labels[item], axis] -= state.points[item, axis]
        state.sums[replica, new, axis] += state.points[item, axis]

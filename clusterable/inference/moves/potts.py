"""Moves for Potts energies: edge weights inside groups, plus a term in their total node weight."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clusterable._numba.random import (
    Generator,
    draw_other_label,
    draw_uniforms,
    load_generator,
    store_generator,
)
from clusterable._numba.simd import (
    WIDTH,
    Vector,
    allocate_aligned,
    broadcast,
    cast,
    gather,
    has_any_lane,
    load,
    prefetch,
    store,
    where,
)
from clusterable._numba.simd_math import capped_exp32
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import Replicas, implements, inline, load_beta
from clusterable.models.potts import PottsEnergy

PREFETCH_DISTANCE = np.uint32(48)
"""Labels are prefetched this many edges ahead, to hide memory latency on a large graph."""
CACHE_BYTES = 2**18
MAX_SMALL_K = 5
"""Above this, looping over groups costs more than looping over lanes, and a uniformly proposed
label is rarely accepted."""


class PottsLaneState(NamedTuple):
    """Edge and node weights are int16 and int32 where that is exact, and float64 otherwise."""

    indptr: np.ndarray
    neighbors: np.ndarray
    weights: np.ndarray  # in multiples of `unit`
    node_weights: np.ndarray
    unit: float
    null_weight: float  # in multiples of `unit`
    constant: float
    uniform: bool  # whether all the weights are the same
    prefetches: bool
    copies_labels: bool  # whether half the proposals are a neighbor's label
    movable: np.ndarray
    log_odds: np.ndarray  # (n, k), or no rows
    totals: np.ndarray  # (blocks, k, WIDTH): node weight per group
    internal: np.ndarray  # (blocks, WIDTH): weight inside groups


@protocol.get_vector_builder.register
def _get_vector_builder(energy: PottsEnergy) -> Callable[[int], PottsLaneState] | None:
    space = energy.space
    return make_potts_builder(energy) if space.unconstrained and not space.nonempty else None


class ScaledTerms(NamedTuple):
    """E = constant + unit (internal weight + null_weight x sum of squared group totals / 2)."""

    weights: np.ndarray
    node_weights: np.ndarray
    unit: float
    null_weight: float
    constant: float
    is_integer: bool  # whether edge and node weights are integers, stored as int16 and int32


def scale_terms(energy: PottsEnergy) -> ScaledTerms:
    """Scale the energy's terms to small integers where possible."""
    weights, unit = _scale_values(energy.weights.data)
    node_weights, node_unit = _scale_values(energy.masses)
    strengths = np.diff(np.concatenate([[0], np.cumsum(np.abs(weights))])[energy.weights.indptr])
    is_integer = strengths.max() < 2**15 - 1 and max(strengths.sum(), node_weights.sum()) < 2**30
    is_integer &= all(
        (np.abs(np.rint(x) - x) <= 1e-14 * np.abs(x)).all() for x in (weights, node_weights)
    )
    if is_integer:
        weights = np.rint(weights).astype(np.int16)
        node_weights = np.rint(node_weights).astype(np.int32)
    constant = energy.constant - energy.repulsion * float(energy.masses @ energy.masses) / 2
    null_weight = energy.repulsion * node_unit**2 / unit
    return ScaledTerms(
        weights, node_weights, unit, float(null_weight), float(constant), bool(is_integer)
    )


def make_potts_builder(energy: PottsEnergy) -> Callable[[int], PottsLaneState]:
    """Convert the energy's arrays once, for all the blocks that will share them."""
    matrix, space = energy.weights, energy.space
    weights, node_weights, unit, null_weight, constant, _ = scale_terms(energy)
    shared = (
        matrix.indptr.astype(np.uint32),
        np.pad(matrix.indices.astype(np.uint32), (0, int(PREFETCH_DISTANCE))),
        weights,
        node_weights,
        unit,
        null_weight,
        constant,
        bool(len(weights) and (weights == weights[0]).all()),
        space.n * WIDTH > CACHE_BYTES,
        _should_copy_neighbors(energy),
        space.movable,
        space.log_odds,
    )
    return lambda blocks: PottsLaneState(
        *shared,
        allocate_aligned((blocks, space.slots, WIDTH), node_weights.dtype),
        allocate_aligned((blocks, WIDTH), np.float64),
    )


def _should_copy_neighbors(energy: PottsEnergy) -> bool:
    """Return whether k is large and more than 1/8 of the edges are attractive."""
    weights = energy.weights.data
    return energy.space.slots > MAX_SMALL_K and np.sum(weights < 0) > len(weights) / 8


@protocol.estimate_sweeps_per_label.register
def _estimate_sweeps_per_label(energy: PottsEnergy) -> int:
    k = energy.space.slots
    return MAX_SMALL_K + k // 8 if _should_copy_neighbors(energy) else k


def _scale_values(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Divide by 1 or by the smallest magnitude, whichever may give integers of moderate size."""
    magnitudes = np.abs(values[values != 0])
    if not len(magnitudes):
        return values, 1.0
    unit = float(magnitudes.min())
    if unit > 1 and not (magnitudes % 1).any() and (magnitudes % unit).any():
        unit = 1.0
    unit = max(unit, float(magnitudes.max()) / 2**20)
    return values / unit, unit


@inline
def _load_neighbor(state: PottsLaneState, labels: np.ndarray, block: int, edge: int) -> Vector:
    if state.prefetches:
        prefetch(labels, (block, state.neighbors[edge + PREFETCH_DISTANCE]))
    return load(labels, (block, state.neighbors[edge]))


@inline
def compute_weight_delta(
    state: PottsLaneState, labels: np.ndarray, block: int, item: int, old: Vector, new: Vector
) -> Vector:
    """Compute the item's edge weight to group `new` minus that to group `old`."""
    start, stop = state.indptr[item], state.indptr[item + 1]
    if state.uniform and state.totals.shape[1] == 2 and stop - start < 128:
        ones = broadcast(0, np.int8)
        for edge in range(start, stop):
            ones += _load_neighbor(state, labels, block, edge)
        zeros = (stop - start) - ones
        count = where(new == 1, ones, zeros) - where(old == 1, ones, where(old == 0, zeros, 0))
        return cast(count, state.weights.dtype) * state.weights[0]
    new_weight = old_weight = broadcast(0, state.weights.dtype)
    for edge in range(start, stop):
        other = _load_neighbor(state, labels, block, edge)
        new_weight = where(other == new, new_weight + state.weights[edge], new_weight)
        old_weight = where(other == old, old_weight + state.weights[edge], old_weight)
    return new_weight - old_weight


@inline
def update_energies(state: PottsLaneState, replicas: Replicas, block: int) -> None:
    """Compute the replicas' energies from the running totals."""
    energy = load(state.internal, (block,))
    for group in range(state.totals.shape[1]):
        total = cast(load(state.totals, (block, group)), np.float64)
        energy += total * total * (state.null_weight / 2)
    store(replicas.energy, (block * WIDTH,), energy * state.unit + state.constant)


@implements(protocol.recount, PottsLaneState)
def _recount_block(state: PottsLaneState, replicas: Replicas, block: int) -> None:
    state.totals[block] = 0
    internal, no_label = broadcast(0, state.totals.dtype), broadcast(-1, np.int8)
    for item in range(len(state.node_weights)):
        current_label = load(replicas.labels, (block, item))
        internal += cast(
            compute_weight_delta(state, replicas.labels, block, item, no_label, current_label),
            state.totals.dtype,
        )
        for group in range(state.totals.shape[1] if state.null_weight else 0):
            total = load(state.totals, (block, group))
            store(
                state.totals,
                (block, group),
                where(current_label == group, total + state.node_weights[item], total),
            )
    store(state.internal, (block,), cast(internal, np.float64) * 0.5)
    update_energies(state, replicas, block)


@inline
def _propose_neighbor_label(
    state: PottsLaneState,
    labels: np.ndarray,
    block: int,
    item: int,
    old: Vector,
    new: Vector,
    generator: Generator,
) -> tuple[Vector, Vector, Generator]:
    """Replace `new` by a random neighbor's label with probability 1/2; give the Hastings ratio."""
    first, degree = state.indptr[item], np.int64(state.indptr[item + 1] - state.indptr[item])
    uniform, generator = draw_uniforms(generator)
    chosen = cast(uniform * (2 * degree), np.int32)
    for step in range(degree):
        new = where(chosen == step, load(labels, (block, state.neighbors[first + step])), new)
    reverse = forward = broadcast(max(degree, 1) / (state.totals.shape[1] - 1), np.float32)
    for step in range(degree):
        other = load(labels, (block, state.neighbors[first + step]))
        reverse = where(other == old, reverse + 1, reverse)
        forward = where(other == new, forward + 1, forward)
    return new, reverse / forward, generator


@inline
def _compute_total_delta(totals: np.ndarray, block: int, old: Vector, new: Vector) -> Vector:
    """Compute the total node weight of group `new` minus that of group `old`."""
    if totals.shape[1] > MAX_SMALL_K:
        return gather(totals, (block,), new) - gather(totals, (block,), old)
    difference = broadcast(0, totals.dtype)
    for group in range(totals.shape[1]):
        total = load(totals, (block, group))
        difference += where(new == group, total, where(old == group, 0 - total, 0))
    return difference


@inline
def _relabel_item(
    state: PottsLaneState, labels: np.ndarray, block: int, item: int, old: Vector, new: Vector
) -> None:
    """Store the new labels and update the groups' total node weights."""
    totals, node_weight = state.totals, state.node_weights[item]
    by_lane = state.null_weight != 0 and totals.shape[1] > MAX_SMALL_K and has_any_lane(new != old)
    for lane in range(WIDTH if by_lane else 0):
        totals[block, np.uint8(labels[block, item, lane]), lane] -= node_weight
    store(labels, (block, item), new)
    for lane in range(WIDTH if by_lane else 0):
        totals[block, np.uint8(labels[block, item, lane]), lane] += node_weight
    for group in range(
        totals.shape[1] if state.null_weight and totals.shape[1] <= MAX_SMALL_K else 0
    ):
        total = load(totals, (block, group))
        total = where(new == group, total + node_weight, total)
        store(totals, (block, group), where(old == group, total - node_weight, total))


@implements(protocol.sweep, PottsLaneState)
def _sweep_metropolis(
    state: PottsLaneState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    labels, totals, k = replicas.labels, state.totals, state.totals.shape[1]
    beta = load_beta(replicas, block * WIDTH, state.unit)
    generator = load_generator(replicas.generators, block)
    total_delta, changed = broadcast(0, totals.dtype), broadcast(0, np.int32)
    hastings = broadcast(1, np.float32)
    for item in state.movable:
        old = load(labels, (block, item))
        new, generator = draw_other_label(old, k, generator)
        if state.copies_labels:
            new, hastings, generator = _propose_neighbor_label(
                state, labels, block, item, old, new, generator
            )
        edge_delta = cast(compute_weight_delta(state, labels, block, item, old, new), totals.dtype)
        energy_delta, node_weight = cast(edge_delta, np.float32), state.node_weights[item]
        if state.null_weight:
            weight_gap = _compute_total_delta(totals, block, old, new) + node_weight
            energy_delta += cast(weight_gap, np.float32) * (state.null_weight * node_weight)
        log_ratio = 0 - beta * energy_delta
        for group in range(k if len(state.log_odds) else 0):
            odds = broadcast(state.log_odds[item, group], np.float32)
            log_ratio += where(new == group, odds, where(old == group, 0 - odds, 0))
        probability = capped_exp32(log_ratio)
        if k == 2:
            # Without this symmetric damping, a node with zero field would flip on every sweep.
            probability = where(log_ratio * log_ratio < 0.0625, probability * 0.75, probability)
        elif state.copies_labels:  # the quotient is the uncapped exponential
            probability = where(new != old, hastings * probability / capped_exp32(0 - log_ratio), 0)
        uniform, generator = draw_uniforms(generator)
        accept = uniform <= probability
        _relabel_item(state, labels, block, item, old, where(accept, new, old))
        total_delta = where(accept, total_delta + edge_delta, total_delta)
        changed = where(accept, changed + 1, changed)
    store_generator(replicas.generators, block, generator)
    first = (block * WIDTH,)
    store(replicas.changed, first, load(replicas.changed, first) + cast(changed, np.float64))
    store(state.internal, (block,), load(state.internal, (block,)) + cast(total_delta, np.float64))
    update_energies(state, replicas, block)


class PottsState(NamedTuple):
    indptr: np.ndarray
    neighbors: np.ndarray
    weights: np.ndarray
    node_weights: np.ndarray
    null_weight: float
    constant: float
    totals: np.ndarray  # (replicas, slots)


@protocol.build_scalar_state.register
def build_potts_state(energy: PottsEnergy, replica_count: int) -> PottsState:
    matrix = energy.weights
    return PottsState(
        matrix.indptr.astype(np.int32, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data,
        energy.masses,
        float(energy.repulsion),
        float(energy.constant),
        np.zeros((replica_count, energy.space.slots)),
    )


@implements(protocol.rebuild, PottsState)
def _rebuild_caches(
    state: PottsState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    state.totals[replica] = 0
    energy = state.constant
    for item, current_label in enumerate(labels):
        energy += (
            state.null_weight * state.node_weights[item] * state.totals[replica, current_label]
        )
        state.totals[replica, current_label] += state.node_weights[item]
        for edge in range(state.indptr[item], state.indptr[item + 1]):
            energy += 0.5 * state.weights[edge] * (labels[state.neighbors[edge]] == current_label)
    return energy


@implements(protocol.price, PottsState)
def _compute_move_costs(
    state: PottsState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    scale = state.null_weight * state.node_weights[item]
    for group in range(len(costs)):
        costs[group] = scale * state.totals[replica, group]
    costs[labels[item]] -= scale * state.node_weights[item]
    for edge in range(state.indptr[item], state.indptr[item + 1]):
        costs[labels[state.neighbors[edge]]] += state.weights[edge]


@implements(protocol.commit, PottsState)
def _commit_move(
    state: PottsState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    state.totals[replica, labels[item]] -= state.node_weights[item]
    state.totals[replica, new] += state.node_weights[item]

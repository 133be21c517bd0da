"""Heat-bath moves for block models, with separate parameters in each vector lane."""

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
from clusterable.inference.moves.protocol import Replicas, implements, inline, load_beta, routine
from clusterable.inference.moves.sbm import (
    EDGE,
    MEMBERS,
    PAIR,
    SENDING,
    SQUARES,
    BlockSpec,
    build_block_spec,
    redraw_parameters,
    set_terms,
)
from clusterable.models.blockmodels.energy import BlockEnergy


class BlockLaneState(NamedTuple):
    """The last axis is lanes; arrays that persist between sweeps have a leading axis of blocks."""

    spec: BlockSpec
    movable: np.ndarray
    log_odds: np.ndarray
    edges: np.ndarray
    totals: np.ndarray
    terms: np.ndarray
    log_sizes: np.ndarray
    group_weights: np.ndarray  # this and the rest are scratch: each group's node weight
    neighbor_counts: np.ndarray  # of one node, by group
    weights: np.ndarray


@protocol.get_vector_builder.register
def _get_vector_builder(energy: BlockEnergy) -> Callable[[int], BlockLaneState] | None:
    space, k, spec = energy.space, energy.space.slots, build_block_spec(energy)
    if not space.unconstrained or spec.directed or energy.weights != "ignored":
        return None
    return lambda blocks: BlockLaneState(
        spec,
        space.movable,
        space.log_odds,
        allocate_aligned((blocks, k, k, WIDTH), np.int32),
        allocate_aligned((blocks, 3, k, WIDTH), np.float64),
        allocate_aligned((blocks, 2, k, k, WIDTH), np.float32),
        allocate_aligned((blocks, k, WIDTH), np.float32),
        allocate_aligned((k, WIDTH), np.int32),
        allocate_aligned((k, WIDTH), np.int32),
        allocate_aligned((k, WIDTH), np.float32),
    )


@inline
def _add_masked(array: np.ndarray, index: tuple[int, ...], mask: Vector, amount: Vector) -> None:
    before = load(array, index)
    store(array, index, where(mask, before + amount, before))


@inline
def _count_neighbors(state: BlockLaneState, labels: np.ndarray, block: int, item: int) -> None:
    start, stop = state.spec.indptr[item], state.spec.indptr[item + 1]
    remainder = broadcast(stop - start, np.int32)
    for group in range(1, len(state.neighbor_counts)):
        count = broadcast(0, np.int32)
        for edge in range(start, stop):
            other = load(labels, (block, state.spec.neighbors[edge]))
            count = where(other == group, count + 1, count)
        store(state.neighbor_counts, (group,), count)
        remainder -= count
    store(state.neighbor_counts, (0,), remainder)


@routine
def _count_totals(state: BlockLaneState, labels: np.ndarray, block: int) -> None:
    for group in range(len(state.group_weights)):
        members, total = broadcast(0, np.int32), broadcast(0, np.int32)
        squares = broadcast(0, np.float64)
        for item, node_weight in enumerate(state.spec.node_weights):
            is_member = load(labels, (block, item)) == group
            members = where(is_member, members + 1, members)
            if state.spec.degree_corrected:
                total = where(is_member, total + node_weight, total)
                squares = where(is_member, squares + float(node_weight) * node_weight, squares)
        if not state.spec.degree_corrected:
            total, squares = members, cast(members, np.float64)
        store(state.totals, (block, MEMBERS, group), cast(members, np.float64))
        store(state.totals, (block, SENDING, group), cast(total, np.float64))
        store(state.totals, (block, SQUARES, group), squares)


@routine
def _update_energies(state: BlockLaneState, replicas: Replicas, block: int) -> None:
    """Recompute the terms and energies from the counts and parameters."""
    for lane in range(WIDTH):
        replicas.energy[block * WIDTH + lane] = set_terms(
            state.spec,
            replicas.parameters[block * WIDTH + lane],
            state.edges[block, :, :, lane],
            state.totals[block, :, :, lane],
            state.terms[block, :, :, :, lane],
            state.log_sizes[block, :, lane],
        )


@routine
def _redraw_lanes(
    state: BlockLaneState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    for lane in range(WIDTH):
        replica, edges = block * WIDTH + lane, state.edges[block, :, :, lane]
        parameters, totals = replicas.parameters[replica], state.totals[block, :, :, lane]
        redraw_parameters(state.spec, replicas.beta[replica], parameters, edges, totals, rng)
    _update_energies(state, replicas, block)


@implements(protocol.recount, BlockLaneState)
def _recount_block(state: BlockLaneState, replicas: Replicas, block: int) -> None:
    k = len(state.group_weights)
    state.edges[block] = 0
    for item in range(len(state.spec.node_weights)):
        _count_neighbors(state, replicas.labels, block, item)
        current_label = load(replicas.labels, (block, item))
        for a in range(k):
            for b in range(k):
                _add_masked(
                    state.edges,
                    (block, a, b),
                    current_label == a,
                    load(state.neighbor_counts, (b,)),
                )
    _count_totals(state, replicas.labels, block)
    _update_energies(state, replicas, block)


@inline
def _draw_label(
    state: BlockLaneState, block: int, item: int, beta: Vector, uniform: Vector
) -> Vector:
    """Draw a label given the neighbor counts and the other nodes' total weight per group."""
    k, maximum = len(state.group_weights), broadcast(-np.inf, np.float32)
    for a in range(k):
        edges = pairs = broadcast(0, np.float32)
        for b in range(k):
            edges += load(state.terms, (block, EDGE, a, b)) * cast(
                load(state.neighbor_counts, (b,)), np.float32
            )
            pairs += load(state.terms, (block, PAIR, a, b)) * cast(
                load(state.group_weights, (b,)), np.float32
            )
        log_weight = load(state.log_sizes, (block, a)) - beta * (
            edges + pairs * state.spec.node_weights[item]
        )
        if len(state.log_odds):
            log_weight += state.log_odds[item, a]
        store(state.weights, (a,), log_weight)
        maximum = np.maximum(maximum, log_weight)
    total = broadcast(0, np.float32)
    for a in range(k):
        total += capped_exp32(load(state.weights, (a,)) - maximum)
        store(state.weights, (a,), total)
    threshold, label = uniform * total, broadcast(0, np.int8)
    for a in range(k - 1):
        label = where(load(state.weights, (a,)) < threshold, label + 1, label)
    return label


@implements(protocol.sweep, BlockLaneState)
def _sweep_heat_bath(
    state: BlockLaneState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    if replicas.learn:  # first, so that a chain's starting labels set its parameters
        _redraw_lanes(state, replicas, block, rng)
    labels, k, first = replicas.labels, len(state.group_weights), (block * WIDTH,)
    beta = load_beta(replicas, block * WIDTH, 1.0)
    generator = load_generator(replicas.generators, block)
    changed = broadcast(0, np.int32)
    for a in range(k):
        store(state.group_weights, (a,), cast(load(state.totals, (block, SENDING, a)), np.int32))
    for item in state.movable:
        old, node_weight = load(labels, (block, item)), state.spec.node_weights[item]
        _count_neighbors(state, labels, block, item)
        for a in range(k):
            _add_masked(state.group_weights, (a,), old == a, -node_weight)
        uniform, generator = draw_uniforms(generator)
        new = _draw_label(state, block, item, beta, uniform)
        store(labels, (block, item), new)
        for a in range(k):
            _add_masked(state.group_weights, (a,), new == a, node_weight)
        changed = where(new != old, changed + 1, changed)
        # Moved edges are counted twice in the node's row, and the table is symmetrized below.
        for a in range(k if has_any_lane(new != old) else 0):
            step = where(new == a, broadcast(2, np.int32), 0) - where(
                old == a, broadcast(2, np.int32), 0
            )
            for b in range(k):
                before = load(state.edges, (block, a, b))
                store(state.edges, (block, a, b), before + step * load(state.neighbor_counts, (b,)))
    for a in range(k):
        for b in range(a):
            mean = (load(state.edges, (block, a, b)) + load(state.edges, (block, b, a))) >> 1
            store(state.edges, (block, a, b), mean)
            store(state.edges, (block, b, a), mean)
    store_generator(replicas.generators, block, generator)
    store(replicas.changed, first, load(replicas.changed, first) + cast(changed, np.float64))
    _count_totals(state, labels, block)
    _update_energies(state, replicas, block)

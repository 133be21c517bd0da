"""Annealing moves for two groups and edges of weight 1 or -1, as in most max-cut problems.

A sweep draws a small pool of acceptance thresholds, which each item reads at a random offset. Only
small integer sums remain, but lanes share random numbers, so this is not valid for sampling.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clusterable._numba.random import draw_uniforms, load_generator, store_generator
from clusterable._numba.simd import WIDTH, Vector, broadcast, cast, load, store, where
from clusterable._numba.simd_math import log32
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import Replicas, implements, inline
from clusterable.models.potts import PottsEnergy

POOL_BITS = 10
NEVER, ALWAYS = -(2**15), 2**15 - 1024  # thresholds; every degree is below the second
TIE_REJECTION_RATE = 1 / 32  # probability of rejecting a zero-cost move, which breaks cycles
MAX_INT8_TERMS = np.uint64(124)  # labels that an int8 can sum without overflow
ONE, TWO, THREE, FOUR = map(np.uint64, range(1, 5))  # unsigned indices skip the wraparound check


class SpinState(NamedTuple):
    indptr: np.ndarray  # (2, n + 1): into `neighbors`, for positive and for negative edges
    neighbors: np.ndarray
    signed_degrees: np.ndarray  # each item's positive minus negative edge count
    unit: float
    constant: float
    order: np.ndarray  # the movable items by degree, so that loop lengths are predictable
    pool: np.ndarray


@protocol.get_annealing_builder.register
def _get_annealing_builder(energy: PottsEnergy) -> Callable[[int], SpinState] | None:
    space, matrix = energy.space, energy.weights
    is_supported = space.unconstrained and not space.nonempty and not len(space.log_odds)
    if not is_supported or energy.cut_weights() is None or not matrix.nnz:
        return None
    unit, degrees = abs(matrix.data[0]), np.diff(matrix.indptr)
    if not unit or (np.abs(matrix.data) != unit).any() or degrees.max() >= ALWAYS:
        return None
    positive = np.flatnonzero(matrix.data > 0)
    positive_indptr = np.searchsorted(positive, matrix.indptr)
    shared = (
        np.array([positive_indptr, len(positive) + matrix.indptr - positive_indptr], np.uint32),
        np.append(matrix.indices[positive], matrix.indices[matrix.data < 0]).astype(np.uint32),
        (2 * np.diff(positive_indptr) - degrees).astype(np.int16),
        float(unit),
        float(energy.constant),
        space.movable[np.argsort(degrees[space.movable], kind="stable")],
    )
    return lambda blocks: SpinState(*shared, np.zeros(2**POOL_BITS + WIDTH, np.int16))


@inline
def _count_ones(state: SpinState, labels: np.ndarray, block: int, item: int, sign: int) -> Vector:
    """Count the item's neighbors with label 1, over edges of one `sign`."""
    edge, end = np.uint64(state.indptr[sign, item]), np.uint64(state.indptr[sign, item + 1])
    total, ends = broadcast(0, np.int16), state.neighbors
    while edge < end:
        a = b = c = d = broadcast(0, np.int8)  # four accumulators break the dependency chain
        stop = min(edge + MAX_INT8_TERMS, end)
        while edge + THREE < stop:
            a += load(labels, (block, ends[edge]))
            b += load(labels, (block, ends[edge + ONE]))
            c += load(labels, (block, ends[edge + TWO]))
            d += load(labels, (block, ends[edge + THREE]))
            edge += FOUR
        while edge < stop:
            a, edge = a + load(labels, (block, ends[edge])), edge + ONE
        total += cast((a + b) + (c + d), np.int16)
    return total


@inline
def _compute_flip_delta(
    state: SpinState, labels: np.ndarray, block: int, item: int, label: Vector
) -> Vector:
    """Compute the energy delta of flipping the item, in multiples of `unit`."""
    ones = _count_ones(state, labels, block, item, 0) - _count_ones(state, labels, block, item, 1)
    excess = ones + ones - state.signed_degrees[item]
    return where(label == 0, excess, 0 - excess)


@implements(protocol.recount, SpinState)
def _recount_block(state: SpinState, replicas: Replicas, block: int) -> None:
    internal = broadcast(0, np.float64)  # four times the weight inside groups
    for item in range(len(state.signed_degrees)):
        delta = _compute_flip_delta(
            state, replicas.labels, block, item, load(replicas.labels, (block, item))
        )
        internal += cast(state.signed_degrees[item] - cast(delta, np.int32), np.float64)
    store(replicas.energy, (block * WIDTH,), internal * (state.unit / 4) + state.constant)


@implements(protocol.sweep, SpinState)
def _sweep_block(
    state: SpinState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    labels, first = replicas.labels, (block * WIDTH,)
    generator = load_generator(replicas.generators, block)
    beta = replicas.beta[block * WIDTH] * state.unit
    for start in range(0, len(state.pool), WIDTH):
        uniform, generator = draw_uniforms(generator)
        limit = np.minimum(log32(uniform) * (-1 / max(beta, 1e-30)), ALWAYS)
        limit = where(uniform > 1 - TIE_REJECTION_RATE, -1, limit)
        if beta == 0:
            limit = where(uniform > 0.5, NEVER, limit)
        store(state.pool, (start,), cast(limit, np.int16))
    store_generator(replicas.generators, block, generator)
    total_delta, word = broadcast(0, np.int32), np.uint64(rng.random() * 2.0**53)
    for item in state.order:
        word = word * np.uint64(6364136223846793005) + np.uint64(1)  # Knuth's multiplier
        label = load(labels, (block, item))
        delta = _compute_flip_delta(state, labels, block, item, label)
        accept = delta <= load(state.pool, (word >> np.uint64(64 - POOL_BITS),))
        store(labels, (block, item), where(accept, label ^ 1, label))
        total_delta += cast(where(accept, delta, 0), np.int32)
    energy = load(replicas.energy, first) + cast(total_delta, np.float64) * state.unit
    store(replicas.energy, first, energy)

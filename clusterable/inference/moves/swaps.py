"""Vector moves for two groups of fixed sizes, in which pairs of items swap sides.

Two random items rarely both have a low move cost, so a sweep visits the items in random order and
proposes to swap each with a *partner*: the earlier item with the weakest preference for a side.
That choice must not depend on the swapped labels, so the order is split into runs without internal
edges, where local fields are constant, and partners are chosen within a run by their fields. On a
dense graph the runs shrink to pairs, which may be adjacent.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clusterable._numba.random import Generator, draw_uniforms, load_generator, store_generator
from clusterable._numba.simd import WIDTH, Vector, broadcast, cast, load, store, where
from clusterable._numba.simd_math import capped_exp32
from clusterable.inference.moves import protocol
from clusterable.inference.moves.potts import (
    PottsLaneState,
    compute_weight_delta,
    make_potts_builder,
    update_energies,
)
from clusterable.inference.moves.protocol import Replicas, implements, inline, load_beta, routine
from clusterable.models.objectives.bisection import BisectionEnergy

PARTNER_INTERVAL = (
    16  # a partner is replaced at least this often, in case the size constraint blocks it
)
ACCEPT_SCALE = 0.875  # below 1, or two items with equal fields would swap on every sweep


class SwapState(NamedTuple):
    potts: PottsLaneState
    sizes: np.ndarray  # the maximum size of each side
    order: np.ndarray  # this and the next are scratch
    run_starts: np.ndarray


class SweepTotals(NamedTuple):
    """The per-lane running totals and generator state of a sweep."""

    delta: Vector
    changed: Vector
    generator: Generator


@protocol.get_vector_builder.register
def _get_vector_builder(energy: BisectionEnergy) -> Callable[[int], SwapState] | None:
    space = energy.space
    if space.links.nnz:
        return None
    potts = make_potts_builder(energy)
    return lambda blocks: SwapState(
        potts(blocks), space.room, space.movable.copy(), np.zeros(space.n, np.int32)
    )


@implements(protocol.recount, SwapState)
def _recount_block(state: SwapState, replicas: Replicas, block: int) -> None:
    protocol.recount(state.potts, replicas, block)


@routine
def _find_run_end(state: SwapState, start: int) -> tuple[int, float]:
    """Return the end of the run from `start`, and its edge weight if it is an adjacent pair."""
    potts = state.potts
    for position in range(start, len(state.order)):
        item = state.order[position]
        for edge in range(potts.indptr[item], potts.indptr[item + 1]):
            if state.run_starts[potts.neighbors[edge]] == start:
                if position == start + 1:
                    return position + 1, float(potts.weights[edge])
                return position, 0.0
        state.run_starts[item] = start
    return len(state.order), 0.0


@inline
def _compute_fields(
    potts: PottsLaneState, labels: np.ndarray, block: int, item: int
) -> tuple[Vector, Vector]:
    """Compute the changes in energy and log prior if the item moves from side 0 to side 1."""
    delta = compute_weight_delta(
        potts, labels, block, item, broadcast(0, np.int8), broadcast(1, np.int8)
    )
    odds = potts.log_odds[item, 1] - potts.log_odds[item, 0] if len(potts.log_odds) else 0.0
    return cast(delta, potts.totals.dtype), broadcast(odds, np.float32)


@inline
def _accept_moves(
    totals: SweepTotals, allowed: Vector, beta: Vector, delta: Vector, odds: Vector, moved: int
) -> tuple[Vector, SweepTotals]:
    uniform, generator = draw_uniforms(totals.generator)
    accept = allowed & (
        uniform <= ACCEPT_SCALE * capped_exp32(odds - beta * cast(delta, np.float32))
    )
    total_delta = where(accept, totals.delta + delta, totals.delta)
    return accept, SweepTotals(
        total_delta, where(accept, totals.changed + moved, totals.changed), generator
    )


@inline
def _swap_along_run(
    state: SwapState, labels: np.ndarray, block: int, start: int, beta: Vector, totals: SweepTotals
) -> tuple[int, SweepTotals]:
    """Propose to swap each item of a run with the partner, and return the run's end.

    Partners differ by lane. To avoid scatter stores, an item that becomes the partner stores the
    previous partner's label plus 2, and a backward pass moves those labels to their items.
    """
    end, pair_weight = _find_run_end(state, start)
    partner = load(labels, (block, state.order[start]))
    partner_field, partner_odds = _compute_fields(state.potts, labels, block, state.order[start])
    partner_strength = _compute_preference(beta, partner_field, partner_odds)
    for position in range(start + 1, end):
        item = state.order[position]
        label = load(labels, (block, item))
        field, odds = _compute_fields(state.potts, labels, block, item)
        delta = where(label == 0, field - partner_field, partner_field - field) - 2 * pair_weight
        odds_delta = where(label == 0, odds - partner_odds, partner_odds - odds)
        accept, totals = _accept_moves(totals, label != partner, beta, delta, odds_delta, 2)
        label, partner = where(accept, partner, label), where(accept, label, partner)
        strength = _compute_preference(beta, field, odds)
        replaces = strength <= (partner_strength if position % PARTNER_INTERVAL else strength)
        store(labels, (block, item), where(replaces, partner + 2, label))
        partner = where(replaces, label, partner)
        partner_strength = where(replaces, strength, partner_strength)
        partner_field = where(replaces, field, partner_field)
        partner_odds = where(replaces, odds, partner_odds)
    for position in range(end - 1, start, -1):
        label = load(labels, (block, state.order[position]))
        store(labels, (block, state.order[position]), where(label >= 2, partner, label))
        partner = where(label >= 2, label - 2, partner)
    store(labels, (block, state.order[start]), partner)
    return end, totals


@inline
def _compute_preference(beta: Vector, field: Vector, odds: Vector) -> Vector:
    """Compute the item's absolute log odds between the sides, clipped below at 1."""
    preference = odds - beta * cast(field, np.float32)
    return np.maximum(np.maximum(preference, 0 - preference), 1)


@inline
def _try_single_moves(
    state: SwapState, labels: np.ndarray, block: int, beta: Vector, totals: SweepTotals
) -> SweepTotals:
    """Propose single-item moves to a side that is not full, as when n is odd."""
    n, ones = len(state.run_starts), broadcast(0, np.int32)
    for item in range(n):
        ones += cast(load(labels, (block, item)), np.int32)
    for item in state.order[: len(state.order) // PARTNER_INTERVAL + 1]:
        label = load(labels, (block, item))
        field, odds = _compute_fields(state.potts, labels, block, item)
        has_capacity = where(label == 0, ones < state.sizes[1], n - ones < state.sizes[0])
        delta, odds_delta = where(label == 0, field, 0 - field), where(label == 0, odds, 0 - odds)
        accept, totals = _accept_moves(totals, has_capacity, beta, delta, odds_delta, 1)
        new = where(accept, label ^ 1, label)
        store(labels, (block, item), new)
        ones += cast(new - label, np.int32)
    return totals


@implements(protocol.sweep, SwapState)
def _sweep_block(
    state: SwapState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    potts, order = state.potts, state.order
    for position, item in enumerate(potts.movable):
        other = int(rng.random() * (position + 1))
        order[position] = order[other]
        order[other] = item
    state.run_starts[:] = -1
    beta = load_beta(replicas, block * WIDTH, potts.unit)
    zeros = broadcast(0, potts.totals.dtype)
    totals = SweepTotals(zeros, broadcast(0, np.int32), load_generator(replicas.generators, block))
    start = 0
    while start < len(order):
        start, totals = _swap_along_run(state, replicas.labels, block, start, beta, totals)
    if state.sizes[0] + state.sizes[1] > len(state.run_starts):
        totals = _try_single_moves(state, replicas.labels, block, beta, totals)
    store_generator(replicas.generators, block, totals.generator)
    first = (block * WIDTH,)
    store(replicas.changed, first, load(replicas.changed, first) + cast(totals.changed, np.float64))
    store(potts.internal, (block,), load(potts.internal, (block,)) + cast(totals.delta, np.float64))
    update_energies(potts, replicas, block)

"""Moves for Potts energies one replica at a time, for runs with too few replicas to fill the lanes.

Each item's edge weight to each group is cached, so only an item that moves reads its edges.
The lanes hold WIDTH consecutive items for small k, or WIDTH groups for large k.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clusterable._numba.decorators import Integer
from clusterable._numba.random import Generator, draw_uniforms, load_generator
from clusterable._numba.simd import (
    WIDTH,
    allocate_aligned,
    broadcast,
    cast,
    count_trailing_zeros,
    has_any_lane,
    load,
    pack_mask,
    store,
    where,
)
from clusterable._numba.simd_math import capped_exp32, log32
from clusterable.inference.moves import protocol
from clusterable.inference.moves.potts import scale_terms
from clusterable.inference.moves.protocol import Replicas, implements, inline, routine
from clusterable.inference.optimize.communities import find_communities
from clusterable.models.potts import PottsEnergy

MAX_SMALL_K = 8
MAX_CELLS = 2**25  # items times groups
# Below 0, or an item with zero field would flip on every sweep.
LOG_ACCEPT_SCALE = float(np.log(0.9))


class PottsSerialState(NamedTuple):
    """Arrays indexed by item or group are padded to a multiple of WIDTH."""

    indptr: np.ndarray
    neighbors: np.ndarray
    weights: np.ndarray  # in multiples of `unit`
    node_weights: np.ndarray
    unit: float
    null_weight: float  # in multiples of `unit`
    constant: float
    is_integer: bool  # whether edge and node weights are integers, so that their sums are exact
    k: int
    item_stride: np.uint64  # this and the next are the strides of `fields`
    group_stride: np.uint64
    movable: np.ndarray  # 1 or 0 by item
    groups: np.ndarray  # 0 to k - 1, then -1
    log_odds: np.ndarray
    labels: np.ndarray  # (replicas, n): those that the next three describe; -1 at first
    fields: np.ndarray  # (replicas, n x k): each item's weight to each group
    totals: np.ndarray  # (replicas, k): node weight per group
    internal: np.ndarray  # (replicas,): weight inside groups
    words: np.ndarray  # this and the rest are scratch: the lanes' generators
    bias: np.ndarray  # (FEW_GROUPS, WIDTH)
    scores: np.ndarray
    noise: np.ndarray
    new_labels: np.ndarray


@protocol.get_serial_builder.register
def _get_serial_builder(energy: PottsEnergy) -> Callable[[int], PottsSerialState] | None:
    space, k = energy.space, energy.space.slots
    if not space.unconstrained or space.nonempty or space.n * k > MAX_CELLS:
        return None
    terms, padding, padded = scale_terms(energy), -space.n % WIDTH, k + -k % WIDTH
    n = space.n + padding
    shared = (
        energy.weights.indptr.astype(np.uint32),
        energy.weights.indices.astype(np.uint32),
        terms.weights.astype(float),
        np.pad(terms.node_weights.astype(float), (0, padding)),
        terms.unit,
        terms.null_weight,
        terms.constant,
        terms.is_integer,
        k,
        np.uint64(1 if k <= MAX_SMALL_K else k),
        np.uint64(n if k <= MAX_SMALL_K else 1),
        np.pad(space.known < 0, (0, padding)).astype(np.int8),
        np.pad(np.arange(k, dtype=np.int8), (0, padded - k), constant_values=-1),
        space.log_odds,
    )
    return lambda replica_count: PottsSerialState(
        *shared,
        np.full((replica_count, n), -1, np.int8),
        allocate_aligned((replica_count, n * k + WIDTH), np.float64),
        allocate_aligned((replica_count, padded), np.float64),
        np.zeros(replica_count),
        allocate_aligned((1, 4, WIDTH), np.uint32),
        allocate_aligned((MAX_SMALL_K, WIDTH), np.float64),
        allocate_aligned((padded,), np.float32),
        allocate_aligned((WIDTH,), np.float32),
        allocate_aligned((WIDTH,), np.int8),
    )


@protocol.find_multilevel_labels.register
def _find_multilevel_labels(energy: PottsEnergy, rng: np.random.Generator) -> np.ndarray | None:
    """Assign each community of a multilevel search to the currently lightest of the k groups."""
    if energy.repulsion <= 0 or (energy.weights.data > 0).any():
        return None
    communities = find_communities(-energy.weights, energy.masses, energy.repulsion, rng)
    node_weights, totals = np.bincount(communities, energy.masses), np.zeros(energy.space.slots)
    groups = np.zeros(len(node_weights), int)
    for community in np.argsort(-node_weights):
        groups[community] = lightest = totals.argmin()
        totals[lightest] += node_weights[community]
    return groups[communities]


@inline
def _move_item(state: PottsSerialState, block: int, item: np.uint64, new: np.uint64) -> bool:
    """Relabel the item, and return whether it has a neighbor in the same SIMD vector."""
    fields, is_assigned = state.fields[block], state.labels[block, item] >= 0
    node_weight = state.node_weights[item]
    old = np.uint64(max(state.labels[block, item], 0))
    old_offset, new_offset = old * state.group_stride, new * state.group_stride
    row = item * state.item_stride
    state.internal[block] += fields[row + new_offset] - fields[row + old_offset] * is_assigned
    state.totals[block, old] -= node_weight * is_assigned
    state.totals[block, new] += node_weight
    state.labels[block, item], is_adjacent = new, False
    for edge in range(state.indptr[item], state.indptr[item + np.uint64(1)]):
        other, weight = state.neighbors[edge], state.weights[edge]
        fields[other * state.item_stride + old_offset] -= weight * is_assigned
        fields[other * state.item_stride + new_offset] += weight
        is_adjacent |= (other ^ item) < np.uint64(WIDTH)
    return is_adjacent


@inline
def _update_energy(state: PottsSerialState, replicas: Replicas, block: int) -> None:
    energy = state.internal[block]
    for group in range(state.k):
        energy += state.totals[block, group] ** 2 * (state.null_weight / 2)
    replicas.energy[block] = energy * state.unit + state.constant


@implements(protocol.recount, PottsSerialState)
def _recount_block(state: PottsSerialState, replicas: Replicas, block: int) -> None:
    if not state.is_integer:
        state.labels[block] = -1
        state.fields[block] = state.totals[block] = state.internal[block] = 0.0
    for item in range(np.uint64(replicas.labels.shape[1])):
        if replicas.labels[block, item, 0] != state.labels[block, item]:
            _move_item(state, block, np.uint64(item), np.uint64(replicas.labels[block, item, 0]))
    _update_energy(state, replicas, block)


@inline
def _set_bias(
    state: PottsSerialState, block: int, first: int, beta: float, generator: Generator
) -> Generator:
    """Set the move-independent part of these items' scores; each item takes its argmax group.

    Gumbel noise makes that a heat bath. For k = 2 the Metropolis rule is used, which moves more.
    """
    old, node_weights = load(state.labels, (block, first)), load(state.node_weights, (first,))
    self_term = node_weights * node_weights * (beta * state.null_weight)
    fixed = load(state.movable, (first,)) == 0
    noise = broadcast(0, np.float32)
    for group in range(state.k):
        if state.k > 2 or group == 0:
            uniform, generator = draw_uniforms(generator)
            if state.k > 2:  # -ln(1 - u) >= u, which bounds the rounding error for small u
                noise = 0 - log32(np.maximum(0 - log32(1 - uniform), uniform))
            else:
                noise = LOG_ACCEPT_SCALE - log32(uniform)
                noise = where(noise > 0, noise, -np.inf)
        noise64 = cast(noise, np.float64)
        stay_bias = self_term + noise64 if state.k > 2 else self_term
        store(state.bias, (group,), where(old == group, stay_bias, where(fixed, -np.inf, noise64)))
    for lane in range(min(len(state.log_odds) - first, WIDTH)):
        odds = state.log_odds[first + lane]
        for group in range(state.k):
            state.bias[group, lane] += odds[group] - odds[state.labels[block, first + lane]]
    return generator


@routine
def _sweep_small_k(state: PottsSerialState, block: int, beta: float) -> int:
    """Visit the items in order. A vector's choices stay valid until a move affects them."""
    generator, changed = load_generator(state.words, 0), 0
    for first in range(0, len(state.node_weights), WIDTH):
        generator = _set_bias(state, block, first, beta, generator)
        old, scale = load(state.labels, (block, first)), load(state.node_weights, (first,))
        pending = ~0
        while pending:
            best, new = broadcast(-np.inf, np.float64), old
            for group in range(state.k):
                field = load(state.fields, (block, group * np.int64(state.group_stride) + first))
                cost = field + scale * (state.null_weight * state.totals[block, group])
                score = load(state.bias, (group,)) - cost * beta
                new, best = where(score > best, group, new), np.maximum(score, best)
            store(state.new_labels, (0,), new)
            moving, pending = pack_mask((new != old) & (old >= 0)) & pending, 0
            while moving:
                lane, moving = count_trailing_zeros(moving), moving & (moving - 1)
                changed = changed + 1
                is_adjacent = _move_item(
                    state, block, np.uint64(first + lane), np.uint64(state.new_labels[lane])
                )
                if is_adjacent or state.null_weight:
                    moving, pending = 0, ~1 << lane
    return changed


@inline
def _draw_label(
    state: PottsSerialState, block: int, item: int, beta: float, log_uniform: float
) -> Integer:
    """Draw the item's label, skipping the exponentials if `log_uniform` rules out every move."""
    scores, old = state.scores, np.int64(state.labels[block, item])
    node_weight = state.node_weights[item]
    scale, cell, k = state.null_weight * node_weight, item * state.k, np.uint64(state.k)
    stay_cost = state.fields[block, cell + old] + scale * (state.totals[block, old] - node_weight)
    maximum = broadcast(-np.inf, np.float32)
    for first in range(0, len(scores), WIDTH):
        fields, groups = load(state.fields, (block, cell + first)), load(state.groups, (first,))
        gains = cast(
            (stay_cost - fields - scale * load(state.totals, (block, first))) * beta, np.float32
        )
        gains = where((groups >= 0) & (groups != old), gains, -np.inf)
        store(scores, (first,), gains)
        maximum = np.maximum(maximum, gains)
    if len(state.log_odds):
        for group in range(k):
            scores[group] += state.log_odds[item, group] - state.log_odds[item, old]
    elif not has_any_lane(maximum > log_uniform - np.log(k)):
        return old
    scores[old] = max_score = total = np.float32(0)
    for group in range(k):
        max_score = max(max_score, scores[group])
    for first in range(0, len(scores), WIDTH):
        store(scores, (first,), capped_exp32(load(scores, (first,)) - max_score))
    for group in range(k):
        total += scores[group]
    remaining, scores[old] = np.exp(log_uniform) * total, 0
    for group in range(k):
        remaining -= scores[group]
        if remaining < 0:
            return np.int64(group)
    return old


@routine
def _sweep_large_k(state: PottsSerialState, block: int, beta: float) -> int:
    generator, changed = load_generator(state.words, 0), 0
    for first in range(0, len(state.node_weights), WIDTH):
        uniform, generator = draw_uniforms(generator)
        store(state.noise, (0,), log32(uniform))
        for item in range(first, first + WIDTH):
            if state.movable[item]:
                new = _draw_label(state, block, item, beta, state.noise[item - first])
                if new != state.labels[block, item]:
                    _move_item(state, block, np.uint64(item), np.uint64(new))
                    changed += 1
    return changed


@implements(protocol.sweep, PottsSerialState)
def _sweep_block(
    state: PottsSerialState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    for word in range(4 * WIDTH):
        state.words[0, word // WIDTH, word % WIDTH] = np.uint32(rng.random() * 2.0**32)
    beta = replicas.beta[block] * state.unit
    if state.k <= MAX_SMALL_K:
        replicas.changed[block] += _sweep_small_k(state, block, beta)
    else:
        replicas.changed[block] += _sweep_large_k(state, block, beta)
    for item in range(replicas.labels.shape[1]):
        replicas.labels[block, item, 0] = state.labels[block, item]
    _update_energy(state, replicas, block)

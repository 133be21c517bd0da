"""Moves for block models, one replica at a time, and the conjugate draws of their parameters.

The sufficient statistics are the edge counts between groups over ordered pairs of nodes, and each
group's size, total sending and receiving node weights, and sum of their products.
"""

from typing import Any, NamedTuple

import numpy as np

from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import implements, inline, routine
from clusterable.models.blockmodels.energy import BlockEnergy
from clusterable.models.blockmodels.likelihood import MAX_PROBABILITY, MIN_AFFINITY
from clusterable.models.blockmodels.priors import POOLING_SHAPE

MEMBERS, SENDING, SQUARES, RECEIVING = range(4)  # the last is used for directed graphs only
EDGE, PAIR, NEGATIVE, SCORE = range(4)


class BlockSpec(NamedTuple):
    """The data and the prior, shared by every replica."""

    indptr: np.ndarray
    neighbors: np.ndarray  # the keys of the network's links
    node_weights: np.ndarray
    pair_scale: float  # converts a product of node weights to a product of propensities
    constant: float
    degree_corrected: bool
    poisson: bool
    directed: int
    tied: bool
    pools_means: bool
    prior_means: np.ndarray
    infers: tuple[bool, bool, bool]  # within-group affinities, between-group affinities, sizes


def build_block_spec(energy: BlockEnergy) -> BlockSpec:
    network, inferred = energy.network, set(energy.inferred)
    inside, across = (bool(inferred & {"affinity", name}) for name in ("c_in", "c_out"))
    return BlockSpec(
        np.append(0, network.nodes["stop"]).astype(np.uint32),
        network.links["key"].astype(np.uint32),
        energy.masses[0],
        float(energy.masses.mean() ** -2),
        energy.constant,
        bool(energy.degree_corrected),
        bool(energy.poisson),
        network.spec.directed,
        energy.tied,
        energy.pools_means,
        energy.prior_means,
        (inside, across, "sizes" in inferred),
    )


@inline
def _get_multiplicity(spec: BlockSpec, a: int, b: int) -> int:
    """Return how many times the counts include each edge between groups `a` and `b`."""
    return 1 + (a == b and not spec.directed)


@inline
def _sum_pair_weights(spec: BlockSpec, totals: np.ndarray, a: int, b: int) -> float:
    """Sum the propensities of all node pairs from group `a` to group `b`, each pair once."""
    product = totals[SENDING, a] * totals[RECEIVING if spec.directed else SENDING, b]
    return (
        spec.pair_scale * (product - (a == b) * totals[SQUARES, a]) / _get_multiplicity(spec, a, b)
    )


@inline
def _compute_rate(spec: BlockSpec, affinity: float) -> float:
    """Return the affinity for Poisson edges, or -n ln P(no edge) for Bernoulli edges."""
    n = len(spec.node_weights)
    return affinity if spec.poisson else -n * np.log1p(-min(affinity / n, MAX_PROBABILITY))


@routine
def set_terms(
    spec: BlockSpec,
    parameters: np.ndarray,
    edges: np.ndarray,
    totals: np.ndarray,
    terms: np.ndarray,
    log_sizes: np.ndarray,
) -> float:
    """Fill `terms` with the costs of an edge and of a unit-weight pair; return the energy."""
    n, k, energy = len(spec.node_weights), len(edges), spec.constant
    for a in range(k):
        log_sizes[a] = 0.0 if spec.tied else np.log(max(parameters[k * k + a], 1e-300))
        for b in range(0 if spec.directed else a, k):
            affinity = max(parameters[int(a != b) if spec.tied else a * k + b], MIN_AFFINITY)
            pair = _compute_rate(spec, affinity) / n
            edge = -np.log(affinity / n) - (0.0 if spec.poisson else pair)
            energy += edge * edges[a, b] / _get_multiplicity(spec, a, b)
            energy += pair * _sum_pair_weights(spec, totals, a, b)
            terms[EDGE, a, b], terms[PAIR, a, b] = edge, pair * spec.pair_scale
            if not spec.directed:
                terms[EDGE, b, a], terms[PAIR, b, a] = edge, pair * spec.pair_scale
    return energy


@routine
def _draw_affinity(
    spec: BlockSpec, scale: float, edges: float, pairs: float, rng: np.random.Generator
) -> float:
    """Draw an affinity whose rate (`_compute_rate`) has an exponential prior of mean `scale`."""
    n, edge_gamma = len(spec.node_weights), rng.standard_gamma(1 + edges)
    if spec.poisson:
        return edge_gamma / (1 / scale + pairs / n)
    fraction = edge_gamma / (edge_gamma + rng.standard_gamma(n / scale + pairs - edges))
    return n * min(fraction, MAX_PROBABILITY)


@inline
def _get_column_range(spec: BlockSpec, k: int, a: int, across: int) -> tuple[int, int]:
    """Return the column range of row `a`'s distinct off-diagonal cells, or of its diagonal cell."""
    return (0 if across and spec.directed else a), (k if across else a + 1)


@routine
def redraw_parameters(
    spec: BlockSpec,
    beta: float,
    parameters: np.ndarray,
    edges: np.ndarray,
    totals: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw the inferred parameters from their conditional, with the counts scaled by `beta`."""
    k = len(edges)
    for across in range(2):
        scale, rows = spec.prior_means[0, across * (k - 1)], k if spec.infers[across] else 0
        scale /= 1.0 if spec.poisson else 1 - scale / len(spec.node_weights)
        if spec.pools_means:
            shape = POOLING_SHAPE
            for a in range(rows):
                for b in range(*_get_column_range(spec, k, a, across)):
                    if (a != b) == across:
                        shape, scale = shape + 1, scale + _compute_rate(spec, parameters[a * k + b])
            scale /= rng.standard_gamma(shape)
        all_edges = all_pairs = 0.0
        for a in range(rows):
            for b in range(*_get_column_range(spec, k, a, across)):
                if (a != b) == across:
                    count = beta * edges[a, b] / _get_multiplicity(spec, a, b)
                    pairs = beta * _sum_pair_weights(spec, totals, a, b)
                    all_edges, all_pairs = all_edges + count, all_pairs + pairs
                    if not spec.tied:
                        affinity = _draw_affinity(spec, scale, count, pairs, rng)
                        _set_cell(spec, parameters, k, a, b, affinity)
        if spec.tied and rows:
            parameters[across] = _draw_affinity(spec, scale, all_edges, all_pairs, rng)
    if spec.infers[2]:
        total = 0.0
        for a in range(k):
            parameters[k * k + a] = rng.standard_gamma(1 + totals[MEMBERS, a])
            total += parameters[k * k + a]
        for a in range(k):
            parameters[k * k + a] /= total


@inline
def _set_cell(spec: BlockSpec, matrix: np.ndarray, k: int, a: int, b: int, value: float) -> None:
    matrix[a * k + b] = value
    if not spec.directed:
        matrix[b * k + a] = value


class BlockState(NamedTuple):
    """From `edges` on, each array has a leading axis of replicas. `rebuild` sets the counts."""

    spec: BlockSpec
    receiving: np.ndarray
    multiplicities: np.ndarray  # per link
    marks: np.ndarray
    starts: tuple[int, int]  # of the negative fractions and weight means in `parameters`, or 0
    infers: tuple[bool, bool]  # whether those two are inferred
    edges: np.ndarray  # edge count, negative edge count, and sum of edge scores
    totals: np.ndarray
    terms: np.ndarray
    log_sizes: np.ndarray


@protocol.build_scalar_state.register
def _build_state(energy: BlockEnergy, replica_count: int) -> BlockState:
    k, network, names = energy.space.slots, energy.network, ("negative_shares", "weight_means")
    positions = energy.unflatten(
        np.arange(sum(np.prod(shape, dtype=int) for shape in energy.shapes.values()))
    )
    sign_offset, mean_offset = (
        int(positions[name][0, 0]) if name in positions else 0 for name in names
    )
    shapes = (3, k, k), (4, k), (4, k, k), (k,)
    return BlockState(
        build_block_spec(energy),
        energy.masses[1],
        network.links["count"].astype(float),
        network.marks,
        (sign_offset, mean_offset),
        (names[0] in energy.inferred, names[1] in energy.inferred),
        *(np.zeros((replica_count, *shape)) for shape in shapes),
    )


@implements(protocol.rebuild, BlockState)
def _rebuild_caches(
    state: BlockState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    return _recount_edges(state, replica, labels, parameters)


@routine
def _recount_edges(
    state: BlockState, replica: int, labels: np.ndarray, parameters: np.ndarray
) -> float:
    spec, edges, totals = state.spec, state.edges[replica], state.totals[replica]
    k, terms, (sign_offset, mean_offset) = edges.shape[1], state.terms[replica], state.starts
    edges[:], totals[:] = 0, 0
    for item, current_label in enumerate(labels):
        totals[MEMBERS, current_label] += 1
        totals[SENDING, current_label] += spec.node_weights[item]
        totals[RECEIVING, current_label] += state.receiving[item]
        totals[SQUARES, current_label] += float(spec.node_weights[item]) * state.receiving[item]
        for link in range(spec.indptr[item], spec.indptr[item + 1]):
            if spec.neighbors[link] & spec.directed == 0:
                other = labels[spec.neighbors[link] >> spec.directed]
                edges[0, current_label, other] += state.multiplicities[link]
                for mark in range(2 if len(state.marks) else 0):
                    edges[1 + mark, current_label, other] += state.marks[link, mark]
    energy = set_terms(spec, parameters, edges[0], totals, terms, state.log_sizes[replica])
    for cell in range(k * k if len(state.marks) else 0):
        a, b = divmod(cell, k)
        fraction = min(max(parameters[sign_offset + cell], MIN_AFFINITY), MAX_PROBABILITY)
        mean = parameters[mean_offset + cell] if mean_offset else 0.0
        edge = mean * mean / 2 - (np.log1p(-fraction) if sign_offset else 0.0)
        terms[EDGE, a, b] += edge
        terms[NEGATIVE, a, b] = np.log1p(-fraction) - np.log(fraction) if sign_offset else 0.0
        terms[SCORE, a, b] = -mean
        weights = (
            edge * edges[0, a, b] + terms[NEGATIVE, a, b] * edges[1, a, b] - mean * edges[2, a, b]
        )
        energy += weights / (2 - spec.directed)
    return energy


@implements(protocol.price, BlockState)
def _compute_move_costs(
    state: BlockState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    spec, terms, totals = state.spec, state.terms[replica], state.totals[replica]
    sends, receives = float(spec.node_weights[item]), float(state.receiving[item])
    costs[:] = 0
    for other in range(len(costs)):
        is_member = labels[item] == other
        into = receives * (totals[SENDING, other] - sends * is_member)
        out = sends * (totals[RECEIVING, other] - receives * is_member) * spec.directed
        for group in range(len(costs)):
            costs[group] += into * terms[PAIR, other, group] + out * terms[PAIR, group, other]
    for link in range(spec.indptr[item], spec.indptr[item + 1]):
        end: Any = np.int64(labels[spec.neighbors[link] >> spec.directed])
        is_outgoing = spec.directed and spec.neighbors[link] & 1 == 0
        for group in range(len(costs)):
            a, b = (group, end) if is_outgoing else (end, group)
            costs[group] += state.multiplicities[link] * terms[EDGE, a, b]
            if len(state.marks):
                costs[group] += state.marks[link, 0] * terms[NEGATIVE, a, b]
                costs[group] += state.marks[link, 1] * terms[SCORE, a, b]


@implements(protocol.commit, BlockState)
def _commit_move(
    state: BlockState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    sends, receives = state.spec.node_weights[item], state.receiving[item]
    for row, node_weight in (SENDING, sends), (RECEIVING, receives):
        state.totals[replica, row, labels[item]] -= node_weight
        state.totals[replica, row, new] += node_weight


@implements(protocol.group_log_prior, BlockState)
def _get_log_size(state: BlockState, replica: int, group: int) -> float:
    return state.log_sizes[replica, group]


@implements(protocol.redraw, BlockState)
def _redraw_all_parameters(
    state: BlockState, replica: int, beta: float, parameters: np.ndarray, rng: np.random.Generator
) -> None:
    spec, edges, (sign_offset, mean_offset) = state.spec, state.edges[replica], state.starts
    redraw_parameters(spec, beta, parameters, edges[0], state.totals[replica], rng)
    k = edges.shape[1]
    for a in range(k):
        for b in range(0 if spec.directed else a, k):
            weight = beta / _get_multiplicity(spec, a, b)
            count, negative = weight * edges[0, a, b], weight * edges[1, a, b]
            if state.infers[0]:
                negative_gamma = rng.standard_gamma(1 + negative)
                fraction = negative_gamma / (
                    negative_gamma + rng.standard_gamma(1 + count - negative)
                )
                _set_cell(spec, parameters[sign_offset:], k, a, b, fraction)
            if state.infers[1]:
                total = weight * edges[2, a, b] + rng.standard_normal() * np.sqrt(1 + count)
                _set_cell(spec, parameters[mean_offset:], k, a, b, total / (1 + count))

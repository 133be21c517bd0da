"""Compiled loops of belief propagation. See `engine.py` for the meaning of the arrays."""

import math
from typing import Any, NamedTuple

import numpy as np

from clusterable._numba.decorators import kernel, subroutine
from clusterable._numba.simd import broadcast_like, load_like, max_lanes, prefetch, store, sum_lanes
from clusterable._numba.simd_math import exp2, split_exponent
from clusterable.inference.bp.products import add_outer, multiply_matrix, multiply_potts

# Beliefs are clipped at 2^-500 and edge factors at 2^-330, so no product or quotient underflows.
MIN_LOG2_BELIEF, MIN_LOG2_FACTOR = -500.0, -330.0
# Unsigned indices skip Numba's negative-index check.
ONE, PREFETCH_DISTANCE = np.uint64(1), np.uint64(24)


class GraphArrays(NamedTuple):
    """One slot per directed edge, grouped by receiving node."""

    indptr: np.ndarray
    reverse: np.ndarray  # the slot of the opposite direction
    factor_ids: np.ndarray  # each edge's factor index; empty if all edges share one factor
    node_weights: np.ndarray


class Potentials(NamedTuple):
    factors: np.ndarray  # a square matrix per factor id, largest entry 1
    potts: np.ndarray  # alternatively, per factor id, the values for equal and unequal labels
    dense_coupling: np.ndarray  # in bits
    log_prior: np.ndarray  # in bits; one row per node, or one shared row
    rescale_interval: int  # number of factors that can be multiplied without underflow
    cutoff: float  # labels with a lower probability are skipped in a message


class MessageState(NamedTuple):
    messages: np.ndarray
    marginals: np.ndarray
    totals: np.ndarray  # rows: sum of node weight x marginal; its last refresh; sum of marginals
    incoming: np.ndarray  # scratch: one node's messages, each times its edge's factor
    edge_counts: np.ndarray
    self_pairs: np.ndarray


@subroutine
def _compute_belief(node: Any, graph: Any, potentials: Any, state: Any, lanes: Any) -> Any:
    """Return a node's unnormalized marginal, log2 of its scale, and its mean field."""
    start, stop = np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + ONE])
    product, exponent = broadcast_like(1.0, lanes), broadcast_like(0.0, lanes)
    until_rescale, cutoff = potentials.rescale_interval, potentials.cutoff
    for slot in range(start, stop):
        factor_id = np.int64(graph.factor_ids[slot]) if len(graph.factor_ids) else 0
        if len(potentials.potts):
            message = load_like(state.messages, slot, lanes)
            incoming = multiply_potts(
                potentials.potts[factor_id, 0], potentials.potts[factor_id, 1], message
            )
        else:
            first_row = factor_id * len(lanes)
            incoming = multiply_matrix(
                potentials.factors, first_row, state.messages, slot, cutoff, lanes
            )
        store(state.incoming, slot - start, incoming)
        product = product * incoming
        until_rescale -= 1
        if until_rescale == 0:
            product, bits = split_exponent(product)
            exponent, until_rescale = exponent + bits, potentials.rescale_interval
    product, bits = split_exponent(product)
    node_weight = graph.node_weights[node]
    coupling = potentials.dense_coupling
    self_field = multiply_matrix(coupling, 0, state.marginals, node, cutoff, lanes) * node_weight
    field = (multiply_matrix(coupling, 0, state.totals, 1, 0.0, lanes) - self_field) * node_weight
    prior = load_like(potentials.log_prior, np.int64(node) * (len(potentials.log_prior) > 1), lanes)
    exponent = exponent + bits + (prior - field)
    scale = max_lanes(exponent)
    return product * exp2(np.maximum(exponent - scale, MIN_LOG2_BELIEF)), scale, field


@kernel
def run_sweep(
    graph: GraphArrays,
    potentials: Potentials,
    state: MessageState,
    lanes: tuple[int, ...],
    refresh_interval: int,
    damping: float,
    count: bool,
) -> float:
    """Update every node's outgoing messages in turn; return the total change, marginals included.

    Mean fields are refreshed every `refresh_interval` nodes, so the CPU can pipeline the nodes in
    between. With `count`, also accumulate the expected edge and self-pair counts between labels.
    """
    messages, reverse, cutoff = state.messages, graph.reverse, potentials.cutoff
    totals, change = load_like(state.totals, 0, lanes), broadcast_like(0.0, lanes)
    group_sizes, until_refresh = broadcast_like(0.0, lanes), 0
    for node in range(np.uint64(len(graph.node_weights))):
        if until_refresh == 0:
            store(state.totals, 1, totals)
            until_refresh = refresh_interval
        until_refresh -= 1
        belief, _, _ = _compute_belief(node, graph, potentials, state, lanes)
        scale = 1 / sum_lanes(belief)
        start, stop = np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + ONE])
        for slot in range(start, stop):
            prefetch(messages, (reverse[slot + PREFETCH_DISTANCE],))
            cavity = belief / load_like(state.incoming, slot - start, lanes)
            if count:
                add_outer(state.edge_counts, messages, slot, cavity * scale, cutoff, lanes)
            message = cavity * (1 / sum_lanes(cavity))
            delta = load_like(messages, reverse[slot], lanes) - message
            store(messages, reverse[slot], message + delta * damping)
            change = change + np.maximum(delta, delta * -1.0)
        # Damp marginals and messages equally: their effects on the group sizes nearly cancel.
        node_weight, previous = graph.node_weights[node], load_like(state.marginals, node, lanes)
        step = (belief * scale - previous) * (1 - damping)
        marginal = belief * scale * (1 - damping) + previous * damping
        store(state.marginals, node, marginal)
        totals, change = totals + step * node_weight, change + np.maximum(step, step * -1.0)
        if count:
            group_sizes = group_sizes + marginal
            weighted = marginal * (node_weight * node_weight)
            add_outer(state.self_pairs, state.marginals, node, weighted, cutoff, lanes)
    store(state.totals, 0, totals)
    store(state.totals, 2, group_sizes)
    return sum_lanes(change)


@kernel
def compute_log_z(
    graph: GraphArrays, potentials: Potentials, state: MessageState, lanes: tuple[int, ...]
) -> float:
    """Return the Bethe ln Z, in the form with second-order error away from a fixed point."""
    store(state.totals, 1, load_like(state.totals, 0, lanes))
    log2_z = 0.0
    for node in range(np.uint64(len(graph.node_weights))):
        belief, scale, field = _compute_belief(node, graph, potentials, state, lanes)
        # Halve the edge and pair terms, which are visited from both endpoints.
        log2_z += scale + sum_lanes(field * load_like(state.marginals, node, lanes)) / 2
        edge_product = 1.0
        start, stop = np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + ONE])
        for slot in range(start, stop):
            prefetch(state.messages, (graph.reverse[slot + PREFETCH_DISTANCE],))
            outgoing = load_like(state.messages, graph.reverse[slot], lanes)
            edge_product *= sum_lanes(outgoing * load_like(state.incoming, slot - start, lanes))
            if edge_product < 2.0**MIN_LOG2_BELIEF:
                log2_z, edge_product = log2_z - math.log2(edge_product) / 2, 1.0
        log2_z += math.log2(sum_lanes(belief) / math.sqrt(edge_product))
    return log2_z * math.log(2)

"""The terms of the description length, in nats: one function per component distribution."""

import math
from typing import NamedTuple

import numpy as np

from clusterable._numba.decorators import inline
from clusterable.models.blockmodels.description.tables import (
    log_factorial,
    log_integer,
    log_partitions,
)

Edges = tuple[int, float, float]
"""Statistics of a set of edges: count, negative count, and sum of the weights' normal scores."""

UNIFORM, DEGREES, GROUP_GRAPH = range(3)
"""How edge endpoints are distributed over a group's members: uniformly; by degree; or, if the
members are themselves groups, uniformly over the multigraphs among them."""


class LevelSpec(NamedTuple):
    """Which terms the description of one level of a hierarchy has."""

    placement: int
    directed: int  # 0 or 1
    signed: bool
    scored: bool  # whether the weights' magnitudes vary
    nested: bool  # a flat model does not encode that its groups have a single parent
    encodes_partition: bool  # False if a label space supplies the prior on the level's partition


@inline
def sum_edges(first: Edges, second: Edges) -> Edges:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


@inline
def subtract_edges(first: Edges, second: Edges) -> Edges:
    return first[0] - second[0], first[1] - second[1], first[2] - second[2]


@inline
def log_multigraph_count(table: np.ndarray, pairs: int, count: int) -> float:
    """ln of the number of ways to put `count` edges on `pairs` pairs; 0 if there is no pair."""
    pairs = max(pairs, 1)
    log_count = log_factorial(table, pairs + count - 1) - log_factorial(table, pairs - 1)
    return log_count - log_factorial(table, count)


@inline
def compute_block_cost(
    table: np.ndarray, spec: LevelSpec, of_nodes: bool, pairs: int, edges: Edges
) -> float:
    """The cost of the edges between two groups, which have `pairs` pairs of members.

    Between groups of nodes, the fraction of negative weights has a uniform prior. The scores are
    normal with variance 1 about a mean whose prior is standard normal.
    """
    count, negative, score = edges
    if not of_nodes:
        return log_multigraph_count(table, pairs, count)
    cost = -log_factorial(table, count)
    if spec.signed:
        cost += log_factorial(table, count + 1) - log_factorial(table, int(negative))
        cost -= log_factorial(table, count - int(negative))
    if spec.scored:
        cost += (log_integer(table, count + 1) - score * score / (count + 1)) / 2
    return cost


@inline
def compute_internal_cost(
    table: np.ndarray, spec: LevelSpec, of_nodes: bool, members: int, edges: Edges
) -> float:
    """The cost of the edges inside a group."""
    pairs = members * members if spec.directed else members * (members + 1) // 2
    orientation_term = math.log(2) * edges[0] if of_nodes and not spec.directed else 0.0
    return compute_block_cost(table, spec, of_nodes, pairs, edges) - orientation_term


@inline
def compute_endpoint_cost(
    table: np.ndarray, spec: LevelSpec, members: int, out: int, into: int
) -> float:
    """The cost of assigning a group's edge endpoints to its nodes. Undirected ones are all `out`.

    With degree correction this includes the degree sequence, except -ln(count!) for each degree
    that `count` members share. In- and out-degrees are encoded separately.
    """
    if spec.placement == UNIFORM:
        return (out + into) * log_integer(table, max(members, 1))
    cost = log_factorial(table, members)
    cost += log_factorial(table, out) + log_partitions(table, out, members)
    if spec.directed:
        cost += log_factorial(table, members)
        cost += log_factorial(table, into) + log_partitions(table, into, members)
    return cost


@inline
def compute_partition_cost(table: np.ndarray, items: int, groups: int) -> float:
    """The cost under uniform priors on group count, sizes and labels, except each -ln(size!)."""
    if items == 0:
        return 0.0
    sizes = log_factorial(table, groups - 1) + log_factorial(table, items - groups)
    return 2 * log_factorial(table, items) - sizes

"""Weitz's tree of self-avoiding walks, whose root has the same marginal as in the graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from clusterable._numba.decorators import kernel
from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.errors import InputError, format_names

MAX_WALKS = 10**8


def hard_core_occupation(
    data: Any, activity: float = 1.0, *, depth: int | None = None, items: Sequence | None = None
) -> pd.DataFrame:
    """Bound each item's probability of being in a random independent set.

    An independent set of s nodes has weight `activity**s`. On the tree of self-avoiding walks from
    an item, the odds obey R = activity / prod (1 + R of a child) exactly. Walks are truncated at
    `depth` steps; without truncation the two bounds are equal. The tree grows like degree^depth,
    and more than 10^8 walks over all the `items` is an error. Edge weights are ignored.

    Parameters
    ----------
    data
        A graph.
    activity
        The factor by which each node in the set multiplies its weight.
    depth
        The maximum walk length; unlimited by default.
    items
        The nodes to evaluate; by default all.

    Returns
    -------
    pandas.DataFrame
        `lower` and `upper` by item.

    References
    ----------
    Weitz (2006), Counting independent sets up to the tree threshold.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> cl.physics.hard_core_occupation(nx.complete_graph(3), items=[0])
       lower  upper
    0   0.25   0.25
    """
    graph = as_graph(data, "hard_core_occupation")
    requested = graph.items if items is None else pd.Index(list(items), tupleize_cols=False)
    roots = graph.items.get_indexer(requested)
    if (roots < 0).any():
        raise InputError(
            "items must be nodes of the graph, which has no item "
            f"{format_names(requested[roots < 0])}."
        )
    odds = _compute_root_odds(graph, roots, activity, depth, False)
    return pd.DataFrame(odds / (1 + odds), requested, ["lower", "upper"])


def hard_core_log_z(data: Any, activity: float = 1.0, *, depth: int | None = None) -> pd.Series:
    """Bound the log partition function of the hard-core model, which counts independent sets.

    1 / Z is the probability that every node is unoccupied: the product over nodes of that
    probability with the earlier nodes removed. The walk tree bounds each factor.
    With degrees of at most D, the bounds close exponentially in `depth` if `activity` is below
    (D - 1)^(D - 1) / (D - 2)^D.

    Parameters
    ----------
    data
        A graph. Weights are ignored.
    activity
        An independent set of s nodes has weight `activity**s`.
    depth
        The maximum walk length; without it the bounds are equal. More than 10^8 walks in total is
        an error.

    Returns
    -------
    pandas.Series
        The `lower` and `upper` bound on ln Z.

    References
    ----------
    Weitz (2006), Counting independent sets up to the tree threshold.

    Examples
    --------
    >>> import networkx as nx
    >>> import numpy as np
    >>> import clusterable as cl
    >>> np.exp(cl.physics.hard_core_log_z(nx.petersen_graph())).round().tolist()
    [76.0, 76.0]
    """
    graph = as_graph(data, "hard_core_log_z")
    odds = _compute_root_odds(graph, np.arange(len(graph.items)), activity, depth, True)
    return pd.Series(np.log1p(odds).sum(axis=0), ["lower", "upper"], name="log_z")


def _compute_root_odds(
    graph: Graph, roots: np.ndarray, activity: float, depth: int | None, remove_earlier: bool
) -> np.ndarray:
    """A lower and an upper bound on each root's odds of being in the set."""
    if not 0 < activity < np.inf or (depth is not None and depth < 1):
        raise InputError(
            f"activity must be positive and finite, and depth at least 1; got activity={activity}, "
            f"depth={depth}."
        )
    odds, n = np.empty((len(roots), 2)), len(graph.items)
    edges, max_depth = (graph.adjacency.indptr, graph.adjacency.indices), min(depth or n, n)
    if not _expand_walk_trees(
        *edges, roots, remove_earlier, float(activity), max_depth, MAX_WALKS, odds
    ):
        raise InputError(
            f"depth={depth} gives more than {MAX_WALKS:,} walks; use a smaller depth or fewer "
            "items."
        )
    return odds


@kernel
def _expand_walk_trees(
    offsets: np.ndarray,
    neighbors: np.ndarray,
    roots: np.ndarray,
    remove_earlier: bool,
    activity: float,
    depth: int,
    budget: int,
    odds: np.ndarray,
) -> bool:
    """Fill `odds` by depth-first search; return False if more than `budget` walks are needed."""
    level_of = np.full(len(offsets) - 1, -1)
    path, next_edge = np.empty(depth, np.int64), np.empty(depth, np.int64)
    low, high = np.empty(depth), np.empty(depth)
    for row, root in enumerate(roots):
        level = level_of[root] = 0
        path[0], next_edge[0], low[0], high[0] = root, offsets[root], activity, activity
        while level >= 0:
            node = path[level]
            if next_edge[level] == offsets[node + 1] or high[level] == 0:
                level_of[node] = -1
                level -= 1
                if level >= 0:
                    low[level] /= 1 + high[level + 1]
                    high[level] /= 1 + low[level + 1]
                continue
            budget -= 1
            if budget < 0:
                return False
            child = neighbors[next_edge[level]]
            next_edge[level] += 1
            if remove_earlier and child < root:
                continue
            if level_of[child] >= 0:
                # A walk that closes a cycle ends occupied in one direction and empty in the other.
                # The edge back to the parent compares the node with itself, so it is a no-op.
                if path[level_of[child] + 1] < node:
                    low[level] = high[level] = 0
            elif level + 1 == depth:
                low[level] = 0
            else:
                level += 1
                path[level], next_edge[level], level_of[child] = child, offsets[child], level
                low[level] = high[level] = activity
        odds[row, 0], odds[row, 1] = low[0], high[0]
    return True

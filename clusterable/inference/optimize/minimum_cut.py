"""The minimum cut between two sets of known labels, without size constraints."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, maximum_flow

from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.models.prior import Known, label_space


@dataclass(frozen=True)
class MinimumCut:
    """The minimum cut between two sets of known items.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.minimum_cut(nx.barbell_graph(3, 1), {0: "a", 6: "b"})
    >>> result.labels.index[~result.determined].tolist()  # the middle node can go either way
    [3]
    """

    labels: pd.Series
    """Each item's side, named by the known labels."""
    weight: float
    """The total weight of the cut edges."""
    determined: pd.Series
    """Whether all minimum cuts put the item on the same side."""


def minimum_cut(data: Any, known: Known) -> MinimumCut:
    """Compute the exact s-t minimum cut between the items of two known labels.

    It minimizes the energy of `models.bisection` without the balance constraint, in polynomial
    time, by maximum flow. With few known labels it tends to isolate the items of one label, which
    is why bisection needs the constraint. Items that are not `determined` join the smaller side.

    Parameters
    ----------
    data
        A graph with no negative weight.
    known
        Known labels, with exactly two distinct values.

    Returns
    -------
    MinimumCut

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.minimum_cut(nx.barbell_graph(3, 1), {0: "a", 6: "b"})
    >>> result.weight, result.labels[1], result.labels[5]
    (1.0, 'a', 'b')
    """
    graph = as_graph(data, "minimum_cut")
    if graph.signed:
        raise InputError(f"data must have non-negative weights; got {graph.adjacency.min():g}.")
    space = label_space(graph.items, 2, known)
    if len(space.log_odds) or space.links.nnz or not np.isin([0, 1], space.known).all():
        raise InputError(
            "known must assign items to two names, with no likely labels or linked pairs; got "
            f"{len(np.unique(space.known[space.known >= 0]))} assigned names."
        )
    # The known items merge into nodes 0 and 1, the source and the sink.
    node = np.where(space.known >= 0, space.known, 2 + np.arange(space.n))
    edges = graph.adjacency.tocoo()
    between = node[edges.row] != node[edges.col]
    ends = node[edges.row[between]].astype(np.int32), node[edges.col[between]].astype(np.int32)
    residual = _find_residual_edges(
        sparse.csr_array((edges.data[between], ends), (space.n + 2,) * 2)
    )
    source_side = np.isfinite(dijkstra(residual, indices=0, unweighted=True))[node]
    sink_side = np.isfinite(dijkstra(residual.T, indices=1, unweighted=True))[node]
    labels = sink_side if source_side.sum() <= sink_side.sum() else ~source_side
    weight = float(edges.data[labels[edges.row] & ~labels[edges.col]].sum())
    determined = pd.Series(source_side | sink_side, graph.items, name="determined")
    return MinimumCut(space.named(labels.astype(int)), weight, determined)


def _find_residual_edges(capacity: sparse.csr_array) -> sparse.csr_array:
    """Return the mask of edges with residual capacity under a maximum flow from node 0 to node 1.

    SciPy's solver takes 32-bit integers, so real capacities are scaled: each round sends the
    leading bits of the remaining flow, until that is below the rounding error of the total.
    """
    remaining, total_flow = capacity[[0]].sum(), 0.0
    while True:
        unit = 2.0 ** (np.frexp(remaining)[1] - 29)
        scaled = capacity.minimum(2**30 * unit - unit) / unit
        integer_capacity = scaled.floor().astype(np.int32)
        result = maximum_flow(integer_capacity, 0, 1)
        residual = integer_capacity - result.flow > 0
        reached = np.isfinite(dijkstra(residual, indices=0, unweighted=True))
        capacity, total_flow = capacity - result.flow * unit, total_flow + result.flow_value * unit
        remaining = capacity[reached][:, ~reached].sum()
        if remaining <= 1e-14 * total_flow:
            return capacity > 1e-14 * total_flow

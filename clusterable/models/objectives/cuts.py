"""Objectives on the weight of the edges that a labeling cuts: coloring, max-cut and Ising."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from clusterable.data.containers import Graph
from clusterable.data.convert import as_data, as_graph
from clusterable.models.assembly import as_model
from clusterable.models.objectives.pairwise_inputs import (
    PairwiseFunction,
    prepare_distances,
    to_adjacency,
)
from clusterable.models.potts import PottsEnergy
from clusterable.models.prior import Known, label_space
from clusterable.models.space import LabelSpace


def build_uncut_energy(name: str, graph: Graph, space: LabelSpace) -> PottsEnergy:
    """E = the weight of the edges inside groups."""
    return PottsEnergy(name, graph, space, graph.adjacency, np.ones(space.n))


def build_spin_energy(name: str, graph: Graph, space: LabelSpace) -> PottsEnergy:
    """E = -sum of w s_i s_j over edges, with s = +1 or -1 by label."""
    weights, total = -2 * graph.adjacency, graph.adjacency.sum() / 2
    return PottsEnergy(name, graph, space, weights, np.ones(space.n), constant=total)


def colouring(data: Any, k: int, *, beta: float = 1.0, known: Known = None) -> pm.Model:
    """Graph coloring: E is the weight of the edges whose endpoints share one of k colors.

    A sweep takes O(edges) time.

    Parameters
    ----------
    data
        A graph; weights may be signed.
    k
        The number of colors.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    References
    ----------
    Zdeborová and Krzakala (2007), Phase transitions in the coloring of random graphs.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.barbell_graph(3, 0)  # two triangles, joined by one edge
    >>> round(cl.energy(cl.models.colouring(graph, 2), [0, 0, 0, 1, 1, 1]), 3)
    6.0
    """
    graph = as_graph(data, "colouring")
    return as_model(
        build_uncut_energy("colouring", graph, label_space(graph.items, k, known)), beta
    )


def max_cut(
    data: Any,
    *,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """Maximum cut: E is the weight of the edges that two groups leave uncut.

    A sweep takes O(edges) time.

    Parameters
    ----------
    data
        A graph, whose weights may be signed. Or at most 10,000 items, whose distances are the
        weights.
    metric
        How to measure distance, as for `cl.distances`; Euclidean by default.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.
    **options
        The metric's options.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    References
    ----------
    Goemans and Williamson (1995), Improved approximation algorithms for maximum cut and
    satisfiability problems using semidefinite programming.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.barbell_graph(3, 0)  # two triangles, joined by one edge
    >>> round(cl.energy(cl.models.max_cut(graph), [0, 0, 0, 1, 1, 1]), 3)
    6.0
    """
    if metric is None and not options and isinstance(data := as_data(data), Graph):
        return as_model(
            build_uncut_energy("max_cut", data, label_space(data.items, 2, known)), beta
        )
    container, matrix = prepare_distances(data, "max_cut", metric, options)
    complete = Graph(container.items, to_adjacency(matrix))
    energy = build_uncut_energy("max_cut", complete, label_space(container.items, 2, known))
    return as_model(replace(energy, data=container), beta)


def ising(data: Any, *, beta: float = 1.0, known: Known = None) -> pm.Model:
    """The Ising model: E = -sum of w s_i s_j over edges, with s = +1 or -1. Weights may be signed.

    A sweep takes O(edges) time.

    Parameters
    ----------
    data
        A graph; weights may be signed.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    References
    ----------
    Ising (1925), Beitrag zur Theorie des Ferromagnetismus.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.barbell_graph(3, 0)  # two triangles, joined by one edge
    >>> round(cl.energy(cl.models.ising(graph), [0, 0, 0, 1, 1, 1]), 3)
    -5.0
    """
    graph = as_graph(data, "ising")
    return as_model(build_spin_energy("ising", graph, label_space(graph.items, 2, known)), beta)

"""Correlation clustering."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.models.assembly import as_model
from clusterable.models.energy import PairCosts
from clusterable.models.potts import PottsEnergy, mask_internal_edges
from clusterable.models.prior import Known, label_space


@dataclass(frozen=True, eq=False)
class CorrelationEnergy(PottsEnergy):
    data: Graph

    def pair_costs(self) -> PairCosts:
        adjacency = self.data.adjacency.toarray()  # `weights` loses weak edges to rounding
        matrix = np.where(adjacency != 0, -adjacency, self.repulsion)
        np.fill_diagonal(matrix, 0)
        return PairCosts(matrix)

    def natural_beta(self, labels: np.ndarray) -> float | None:
        """ln((1 - p) / p), with p the fraction of the total pair weight that `labels` violate."""
        weights, n = self.weights.data, self.space.n
        sizes = np.bincount(labels)
        violated = self.constant + weights[mask_internal_edges(self.weights, labels)].sum() / 2
        violated += self.repulsion * (sizes @ sizes - n) / 2
        edge_weights = np.abs(weights + self.repulsion)
        non_edge_weight = self.repulsion * (n * (n - 1) - len(weights))
        total = (edge_weights.sum() + non_edge_weight) / 2
        if total == 0:
            return None
        unit = (edge_weights @ edge_weights + non_edge_weight) / (2 * total)
        beta = np.log((total - violated + unit / 2) / (violated + unit / 2)) / unit
        return float(beta) if beta > 0 else None


def build_correlation_energy(
    graph: Graph, k: int | None, known: Known = None, *, signed: bool | None = None
) -> CorrelationEnergy:
    """With `signed`, a missing pair is unobserved; otherwise it means "different"."""
    non_edge_weight = 0.0 if (graph.signed if signed is None else signed) else 1.0
    weights = -graph.adjacency
    weights.data -= non_edge_weight
    positive_weight = np.maximum(graph.adjacency.data, 0).sum() / 2
    space, node_weights = label_space(graph.items, k, known), np.ones(len(graph.items))
    return CorrelationEnergy(
        "correlation", graph, space, weights, node_weights, non_edge_weight, positive_weight
    )


def correlation(
    data: Any, k: int | None = None, *, beta: float = 1.0, known: Known = None
) -> pm.Model:
    """Correlation clustering: E is the total absolute weight of the pairs that the labels violate.

    A positive pair should share a cluster, and a negative one should not. At beta = ln((1 - p) /
    p), this is the likelihood of pair signs that are flipped with probability p. A sweep takes
    O(edges + n k) time.

    Parameters
    ----------
    data
        A graph. If it is signed, a missing pair is unobserved; if not, a missing pair says
        "different", with weight 1.
    k
        The maximum number of clusters, or None for no limit.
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
    Bansal, Blum and Chawla (2004), Correlation clustering.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.barbell_graph(3, 0)  # two triangles, joined by one edge
    >>> round(cl.energy(cl.models.correlation(graph), [0, 0, 0, 1, 1, 1]), 3)
    1.0
    """
    return as_model(build_correlation_energy(as_graph(data, "correlation"), k, known), beta)

"""Newman and Girvan's modularity."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.models.assembly import as_model
from clusterable.models.potts import PottsEnergy, mask_internal_edges
from clusterable.models.prior import Known, label_space


@dataclass(frozen=True, eq=False)
class ModularityEnergy(PottsEnergy):
    def natural_beta(self, labels: np.ndarray) -> float | None:
        """ln(c_in / c_out), in units of a typical edge's weight."""
        weights = np.abs(self.weights.data)
        unit = weights @ weights / weights.sum()
        inside = mask_internal_edges(self.weights, labels)
        # Half an edge on each side keeps the ratio finite when no edge crosses.
        observed = (weights[inside].sum() + unit) / (weights[~inside].sum() + unit)
        expected = np.sum((np.bincount(labels, self.masses) / self.masses.sum()) ** 2)
        if expected > 1 - 1e-12:
            return None
        beta = np.log(observed * (1 - expected) / expected) * np.sign(self.repulsion) / unit
        return float(beta) if beta > 0 else None


def require_unsigned(graph: Graph, caller: str) -> None:
    """Raise InputError if `graph` has negative edge weights."""
    if graph.signed:
        raise InputError(
            f"{caller} cannot use negative edge weights; "
            f"got a minimum of {graph.adjacency.min():g} "
            "in data. Use the correlation model for signed graphs."
        )


def build_modularity_energy(
    graph: Graph, k: int | None, known: Known = None, resolution: float = 1.0
) -> ModularityEnergy:
    require_unsigned(graph, "modularity")
    if not 0 < resolution < np.inf:
        raise InputError(f"resolution must be a positive, finite number; got {resolution}.")
    degrees = graph.adjacency.sum(axis=1)
    total = degrees.sum() / 2
    if total == 0:
        raise InputError(
            "modularity requires data with at least one edge; got a graph without edges."
        )
    null_model_weight = resolution / (2 * total)
    constant = total + null_model_weight * (degrees @ degrees) / 2
    space = label_space(graph.items, k, known)
    return ModularityEnergy(
        "modularity", graph, space, -graph.adjacency, degrees, null_model_weight, constant
    )


def modularity(
    data: Any, k: int | None, *, beta: float = 1.0, known: Known = None, resolution: float = 1.0
) -> pm.Model:
    """Modularity Q: E = m (1 - Q), with m the total edge weight.

    Q is the fraction of the weight within groups, minus the fraction expected from the degrees.
    At beta = ln(c_in / c_out) it is close to the likelihood of a degree-corrected planted
    partition. A sweep takes O(edges + n k) time.

    Parameters
    ----------
    data
        A graph with no negative weight.
    k
        The maximum number of groups, or None for no limit.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.
    resolution
        Multiplies the expected fraction; a higher value gives smaller groups.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    References
    ----------
    Newman and Girvan (2004), Finding and evaluating community structure in networks.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.barbell_graph(3, 0)  # two triangles, joined by one edge
    >>> round(cl.energy(cl.models.modularity(graph, 2), [0, 0, 0, 1, 1, 1]), 3)
    4.5
    """
    return as_model(
        build_modularity_energy(as_graph(data, "modularity"), k, known, resolution), beta
    )

"""The planted partition model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import sparse

from clusterable.data.containers import Graph
from clusterable.errors import InputError
from clusterable.models.assembly import as_model
from clusterable.models.blockmodels import parameters as blocks
from clusterable.models.blockmodels.counts import has_hubs
from clusterable.models.blockmodels.energy import BlockEnergy
from clusterable.models.blockmodels.likelihood import compute_pair_terms
from clusterable.models.blockmodels.priors import check_parameters, is_variable
from clusterable.models.blockmodels.sbm import build_block_model
from clusterable.models.energy import Parameters
from clusterable.models.potts import PottsEnergy
from clusterable.models.prior import Known, label_space, validate_k


@dataclass(frozen=True, eq=False)
class PlantedEnergy(PottsEnergy):
    """With both affinities fixed, this is a Potts model, which has a faster kernel."""

    data: Graph
    matrix: np.ndarray = field(kw_only=True)
    general: BlockEnergy = field(kw_only=True)  # the same model, given `matrix` as its affinity

    generative = True
    directed = False

    @property
    def edges(self) -> sparse.csr_array:
        return self.general.edges

    def affinity(self, parameters: dict[str, Any]) -> np.ndarray:
        return self.matrix

    def pointwise(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        return self.general.pointwise(labels, {"affinity": pt.as_tensor(self.matrix)})

    def draw_graph(self, point: dict[str, Any], rng: np.random.Generator) -> sparse.csr_array:
        return self.general.draw_graph(point | {"affinity": self.matrix}, rng)

    def simulate(
        self, rng: np.random.Generator, labels: np.ndarray, parameters: dict[str, Any]
    ) -> np.ndarray:
        return self.general.simulate(rng, labels, {"affinity": self.matrix})


def planted_partition(
    data: Any,
    k: int,
    *,
    c_in: Any = None,
    c_out: Any = None,
    degree_corrected: bool | None = None,
    beta: float = 1.0,
    known: Known = None,
    prior_degree: float | None = None,
) -> pm.Model:
    """k equally likely groups; a pair is linked with probability c_in / n inside, c_out / n across.

    E is minus the log-likelihood of the edges, whose directions and weights are ignored.

    Parameters
    ----------
    data
        Anything that `as_data` reads as a graph.
    k
        The number of groups.
    c_in, c_out
        Each a number, your own PyMC variable, or None for an exponential prior.
    degree_corrected
        By default, true if the degrees are overdispersed relative to Poisson, unless `c_in` and
        `c_out` are both numbers. Without it, the groups of a graph with hubs follow the degrees.
    beta, known
        As for `sbm`.
    prior_degree
        The prior mean of `c_out`, and a kth of that of `c_in`; by default the mean degree.

    Returns
    -------
    pymc.Model

    Notes
    -----
    The model is that of Condon and Karp, Random Struct. Algorithms 18, 116 (2001). With two numbers
    and no degree correction a sweep takes O(edges + n k) time, and otherwise as long as `sbm`'s.

    Examples
    --------
    >>> import clusterable as cl, networkx as nx
    >>> model = cl.models.planted_partition(nx.barbell_graph(5, 0), 2, c_in=9, c_out=1)
    >>> cl.optimize(model, random_seed=0).labels.value_counts().tolist()
    [5, 5]
    """
    name = "planted_partition"
    graph, weights = blocks.prepare_graph(data, name, directed=False, weights=False, sides=False)
    if graph.signed:
        raise InputError(
            f"data has negative weights, which {name} does not support; use cl.models.sbm or "
            "cl.models.correlation."
        )
    n = len(graph.items)
    k, given = validate_k(k, n), {"c_in": c_in, "c_out": c_out}
    is_fixed = not any(value is None or is_variable(value) for value in given.values())
    if degree_corrected is None:
        degree_corrected = not is_fixed and has_hubs(blocks.get_edge_counts(graph, weights))
    if degree_corrected or not is_fixed:
        return build_block_model(
            name, graph, weights, k, given, degree_corrected, beta, known, prior_degree
        )

    check_parameters(given, n, k, False, n)
    edge, pair = compute_pair_terms(np.array([c_in, c_out]), n, poisson=False)
    space = label_space(graph.items, k, known)
    matrix = blocks.build_planted_affinity(k, c_in, c_out)
    general = BlockEnergy(name, graph, space, weights, False, matrix)
    energy = PlantedEnergy(
        name,
        graph,
        space,
        weights=general.edges * (edge[0] - edge[1]),
        masses=np.ones(n),
        repulsion=pair[0] - pair[1],
        constant=general.edges.nnz / 2 * edge[1] + n * (n - 1) / 2 * pair[1],
        matrix=matrix,
        general=general,
    )
    return as_model(energy, beta, observed=general.observed)

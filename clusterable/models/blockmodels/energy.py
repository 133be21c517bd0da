"""The energy of a stochastic block model with its parameters."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import sparse
from scipy.special import xlogy

from clusterable.data.containers import Graph
from clusterable.models.blockmodels.counts import (
    compute_exposure,
    compute_propensities,
    count_block_edges,
)
from clusterable.models.blockmodels.description.network import (
    Network,
    Weights,
    as_network,
    compute_normal_scores,
    get_edge_matrix,
    get_weight_flags,
)
from clusterable.models.blockmodels.held_out import compute_degree_penalty, compute_node_costs
from clusterable.models.blockmodels.likelihood import (
    BlockPosterior,
    compute_block_costs,
    estimate_prior_means,
)
from clusterable.models.blockmodels.parameters import draw_graph, get_edge_counts
from clusterable.models.energy import Energy, Parameters
from clusterable.models.held_out import build_memberships, marginalize_labels
from clusterable.models.pymc.numpy_op import apply_numpy_function


@dataclass(frozen=True, eq=False)
class GraphEnergy(Energy):
    """Base class of block model energies: graph encoding and prediction."""

    data: Graph
    weights: Weights
    degree_corrected: bool

    generative = True

    @cached_property
    def network(self) -> Network:
        return as_network(self.data, self.weights, self.degree_corrected, nested=False)

    @cached_property
    def edges(self) -> sparse.csr_array:
        """The number of edges from each node to each node."""
        return get_edge_counts(self.data, self.weights)

    @cached_property
    def matrices(self) -> dict[str, sparse.csr_array]:
        """The edge statistics, by the name of the parameter that each is sufficient for."""
        matrices, weights = {"affinity": self.edges}, get_edge_matrix(self.data)
        signed, scored = get_weight_flags(self.data, self.weights)
        if signed:
            matrices["negative_shares"] = (weights < 0).astype(float)
        if scored:
            matrices["weight_means"] = weights.copy()
            matrices["weight_means"].data = compute_normal_scores(abs(weights.data))[0]
        return matrices

    @cached_property
    def propensity(self) -> np.ndarray:
        """Outgoing propensities in row 0, and incoming ones in row 1."""
        return compute_propensities(self.edges, self.degree_corrected)

    @property
    def directed(self) -> bool:
        return self.data.directed

    @property
    def poisson(self) -> bool:
        """Whether a pair may have several edges."""
        return self.degree_corrected or self.weights == "counts"

    @property
    def observed(self) -> tuple[str, np.ndarray]:
        """The out-degrees, since PyMC needs observed data of a fixed shape."""
        return "edges", self.edges.sum(axis=1).astype(np.int64)

    def affinity(self, parameters: dict[str, Any]) -> Any:
        """The matrix of affinities, or None if `parameters` does not hold it."""
        return parameters.get("affinity")

    def compute_posterior(self, labels: np.ndarray, k: int) -> BlockPosterior:
        """Return the posterior of the parameters of `k` groups, given `labels`."""
        multiplicity = 1 + np.eye(k) * (not self.directed)
        sums = {
            name: count_block_edges(matrix, labels, k) / multiplicity
            for name, matrix in self.matrices.items()
        }
        exposure = compute_exposure(self.propensity, labels, k) / multiplicity
        return BlockPosterior(sums, exposure, estimate_prior_means(sums["affinity"], exposure))

    def draw_matrices(
        self, labels: np.ndarray, k: int, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Draw the k x k parameters from their posterior, given `labels`."""
        drawn = self.compute_posterior(labels, k).draw_parameters(self.space.n, self.poisson, rng)
        if self.data.sides is not None:  # groups on the same side have no edges
            sides = np.bincount(labels, self.data.sides, k) > 0
            drawn["affinity"] *= sides[:, None] != sides
        if self.directed:
            return drawn
        return {name: np.triu(cells) + np.triu(cells, 1).T for name, cells in drawn.items()}

    def pointwise(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        return apply_numpy_function(self.compute_held_out, (self.space.n,), labels, parameters)

    def compute_held_out(self, labels: np.ndarray, parameters: dict[str, Any]) -> np.ndarray:
        """Return -ln p(all pairs of a node | the other nodes' labels), for each node."""
        memberships = build_memberships(self.space, labels)
        (n, k), affinity = memberships.shape, self.affinity(parameters)
        is_collapsed, values = affinity is None, parameters | {"affinity": affinity}
        compute_costs = partial(
            compute_node_costs,
            self.matrices,
            memberships,
            self.compute_posterior(labels, k) if is_collapsed else values,
            directed=self.directed,
            poisson=self.poisson or is_collapsed,
            degree_corrected=self.degree_corrected,
        )
        weights = parameters.get("memberships", parameters.get("sizes", 1.0))
        cells = k * k if is_collapsed else k
        costs = marginalize_labels(self.space, memberships, compute_costs, cells, weights)
        # The ranks' normalizer is shared by all edges, and each edge has two nodes.
        return costs + (2 * self.network.constant / n if self.weights == "ranks" else 0.0)

    def draw_graph(self, point: dict[str, Any], rng: np.random.Generator) -> sparse.csr_array:
        """Draw a matrix like `edges`. If `point` has no affinities, draw them given its `z`."""
        labels, affinity = point["z"].astype(np.int64), self.affinity(point)
        if affinity is None:
            affinity = self.draw_matrices(labels, int(labels.max()) + 1, rng)["affinity"]
        propensity = self.propensity if self.poisson else None
        return draw_graph(labels, affinity, propensity, self.directed, rng)

    def simulate(
        self, rng: np.random.Generator, labels: np.ndarray, parameters: dict[str, Any]
    ) -> np.ndarray:
        return self.draw_graph(parameters | {"z": labels}, rng).sum(axis=1)


@dataclass(frozen=True, eq=False)
class BlockEnergy(GraphEnergy):
    """E = -ln P(edges, weights | labels, parameters).

    The parameters are `affinity` and `sizes` or, for equally likely groups, `c_in` and `c_out`.
    Weights read by rank add `weight_means` and `negative_shares`. With `memberships`, the labels'
    prior is a term of the model and not of the energy.
    """

    prior_means: np.ndarray
    pools_means: bool = False  # whether the prior means have a hyperprior
    given_sizes: np.ndarray | None = None
    start: np.ndarray | None = None
    random: tuple[str, ...] = ()  # the parameters that are not given as numbers

    @property
    def tied(self) -> bool:
        """Whether all groups share `c_in` and all pairs of groups `c_out`."""
        return "c_in" in self.shapes

    @property
    def masses(self) -> np.ndarray:
        """Integers proportional to `propensity`."""
        if not self.degree_corrected:
            return np.ones((2, self.space.n), np.int32)
        return np.array([self.edges.sum(axis=1), self.edges.sum(axis=0)], np.int32)

    @cached_property
    def constant(self) -> float:
        """The parameter-independent part of the energy."""
        nodes, (sends, receives) = self.network.nodes, self.propensity
        degree_terms = xlogy(nodes["out"], sends) + xlogy(nodes["into"], receives)
        return float(self.network.constant - degree_terms.sum())

    @property
    def work(self) -> float:
        return self.space.slots * (len(self.network.links) + 3 * self.space.n * self.space.slots)

    def affinity(self, parameters: dict[str, Any]) -> Any:
        if not self.tied:
            return super().affinity(parameters)
        inside = np.eye(self.space.slots)
        return parameters["c_in"] * inside + parameters["c_out"] * (1 - inside)

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        k, (sends, receives) = self.space.slots, self.propensity
        values = parameters | {"affinity": self.affinity(parameters)}
        edge_costs, pair_cost = compute_block_costs(values, self.space.n, self.poisson, pt)
        sent, received, self_pairs = (
            pt.zeros(k)[labels].inc(weights) for weights in (sends, receives, sends * receives)
        )
        total = pt.sum(pair_cost * (sent[:, None] * received - np.eye(k) * self_pairs))
        for name, costs in edge_costs.items():
            entries = self.matrices[name].tocoo()
            sources, targets = map(pt.as_tensor, entries.coords)
            sums = pt.zeros(k * k)[labels[sources] * k + labels[targets]].inc(entries.data)
            total += pt.sum(sums.reshape((k, k)) * costs)
        return self.constant + total / (2 - self.directed)

    def evidence_offset(self) -> float:
        """Under degree correction, replace the degrees' fitted likelihood by their marginal one."""
        if not self.degree_corrected:
            return 0.0
        return sum(map(compute_degree_penalty, self.masses[: 1 + self.directed]))

    def log_prior(self, labels: pt.TensorVariable, parameters: Parameters) -> Any:
        density = 0.0 if self.tied else pt.log(parameters["sizes"])[labels].sum()
        # A user's variable may have support outside the parameter's valid range.
        upper_bound = np.inf if self.poisson else self.space.n
        upper_bounds: dict[str, float] = dict.fromkeys(("affinity", "c_in", "c_out"), upper_bound)
        upper_bounds["negative_shares"] = 1
        for name in sorted(set(upper_bounds) & set(self.random) - set(self.inferred)):
            value = parameters[name]
            density += pt.switch(pt.all((value >= 0) & (value <= upper_bounds[name])), 0.0, -np.inf)
        return density

    def draw_prior(self, rng: np.random.Generator, parameters: dict[str, np.ndarray]) -> np.ndarray:
        if "memberships" in parameters:
            return rng.multinomial(1, parameters["memberships"]).argmax(axis=1)
        return rng.choice(self.space.slots, self.space.n, p=parameters.get("sizes"))

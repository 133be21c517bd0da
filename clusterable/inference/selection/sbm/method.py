"""Selection of the fitting method: minimum description length, or belief propagation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clusterable.data.containers import Graph
from clusterable.errors import InputError
from clusterable.inference.bp.evidence import compute_labeled_evidence
from clusterable.inference.bp.flat import INITIAL_MAX_GROUPS, FlatFit, FlatLearner
from clusterable.inference.optimize.hierarchy import Hierarchy, find_hierarchy, needs_more_groups
from clusterable.models.blockmodels.counts import has_hubs
from clusterable.models.blockmodels.description.network import Network, Weights, as_network
from clusterable.models.blockmodels.triangles import (
    compute_null_transitivity,
    estimate_transitivity,
)

MAX_TRANSITIVITY, PATH_COUNT = 0.05, 2000  # transitivity threshold; paths sampled to estimate it
MAX_HUB_EIGENVALUES = 3  # hubs alone can produce this many eigenvalues outside the bulk
MIN_GAIN_NATS, MIN_GAIN_FRACTION = 10.0, 0.1  # minimum gain to prefer the flat fit to the hierarchy


@dataclass(frozen=True, eq=False)
class MethodSelector:
    """The validated arguments of `learn_sbm`. `known` has a label per node, or -1."""

    graph: Graph
    weights: Weights
    known: np.ndarray
    k: int | None
    max_k: int | None
    degree_corrected: bool | None
    nested: bool
    effort: float
    cores: int
    rng: np.random.Generator

    @cached_property
    def network(self) -> Network:
        return as_network(self.graph, self.weights, True, self.nested, self.known)

    @cached_property
    def flat(self) -> FlatLearner:
        return FlatLearner(abs(self.graph.adjacency.sign()), self.k, self.max_k, self.rng)

    @property
    def is_simple(self) -> bool:
        """Whether the graph has no directions, weights or sides, which propagation ignores."""
        return not self.graph.directed and self.weights == "ignored" and self.graph.sides is None

    def fit_graph(self, method: str | None) -> Hierarchy | FlatFit:
        if method == "description" or (method is None and not self.flat.is_feasible):
            return self.fit_hierarchy()
        if method == "propagation":
            return self._apply_constraints(self._fit_flat())
        observed = np.inf
        if self.is_simple:
            observed = estimate_transitivity(self.flat.adjacency, PATH_COUNT, self.rng)
        expected = compute_null_transitivity(self.flat.adjacency)
        tree_like = max(observed, expected) < MAX_TRANSITIVITY
        if tree_like and (
            self.k or self.flat.spectrum.group_count < min(INITIAL_MAX_GROUPS, self.flat.max_k + 1)
        ):
            return self._fit_flat_first()
        hierarchy = self.fit_hierarchy()
        if hierarchy.k > self.flat.max_k:
            return hierarchy
        if self.is_simple and self.k and self.k <= INITIAL_MAX_GROUPS:
            # With k given, the groups may be weak, so the hierarchy only initializes propagation.
            return self._apply_constraints(self._fit_flat(hierarchy.levels[0]))
        min_k = int(self.network.get_coarsest_labels().max()) + 1
        if hierarchy.k == min_k < (self.k or self.flat.max_k) or (
            self.k and hierarchy.compute_gain() < MIN_GAIN_NATS
        ):
            fit = self._fit_flat()
            return self._apply_constraints(fit) if fit.run.k > min_k else hierarchy
        if self.k or not self.is_simple:
            return hierarchy
        if observed < expected + MAX_TRANSITIVITY:
            spectral_k = self.flat.spectrum.group_count
            if spectral_k <= MAX_HUB_EIGENVALUES or hierarchy.k <= spectral_k < INITIAL_MAX_GROUPS:
                # Without multi-edges hubs appear disassortative; only propagation allows for that.
                fit = self._fit_flat()
                if fit.run.k == 1:
                    return self._apply_constraints(fit)
                return self._select_best(hierarchy, fit)
        if self._has_similar_groups(hierarchy):
            return self._apply_constraints(
                self.flat.fit_model(False, self.cores, hierarchy.levels[0])
            )
        return hierarchy

    def fit_hierarchy(self) -> Hierarchy:
        return find_hierarchy(
            self.graph,
            self.k,
            max_k=self.max_k,
            nested=self.nested,
            degree_corrected=self.degree_corrected,
            weights=self.weights,
            known=self.known,
            effort=self.effort,
            random_seed=self.rng,
        )

    def _fit_flat(self, start: np.ndarray | None = None) -> FlatFit:
        return self.flat.fit_model(self.degree_corrected, self.cores, start)

    def _fit_flat_first(self) -> Hierarchy | FlatFit:
        """On a locally tree-like graph, run the slower search only if trial splits succeed."""
        fit = self._fit_flat()
        if self.k is None and 1 < fit.run.k < (self.max_k or np.inf):
            network = as_network(self.graph, self.weights, fit.run.degree_corrected)
            if needs_more_groups(
                network, np.unique(fit.run.labels, return_inverse=True)[1], self.rng
            ):
                return self._select_best(self.fit_hierarchy(), fit)
        return self._apply_constraints(fit)

    def _has_similar_groups(self, hierarchy: Hierarchy) -> bool:
        """Whether a prior shared by all groups gives much higher evidence than the hierarchy."""
        adjacency, labels = self.flat.adjacency, hierarchy.levels[0]
        if hierarchy.network.degree_corrected or has_hubs(adjacency):
            return False
        evidence = compute_labeled_evidence(adjacency, labels)
        pooled_gain = evidence - compute_labeled_evidence(adjacency, 0 * labels)
        one_group = Hierarchy.from_levels(hierarchy.network, [0 * labels])
        hierarchy_gain = one_group.description_length - hierarchy.description_length
        return pooled_gain - hierarchy_gain > max(MIN_GAIN_NATS, MIN_GAIN_FRACTION * hierarchy_gain)

    def _select_best(self, hierarchy: Hierarchy, fit: FlatFit) -> Hierarchy | FlatFit:
        return self._apply_constraints(fit) if fit.gain > hierarchy.compute_gain() else hierarchy

    def _apply_constraints(self, fit: FlatFit) -> FlatFit:
        """Enforce the known labels and the bipartite sides on `fit`."""
        if self.known.max() < 0 and self.graph.sides is None:
            return fit
        if fit.run.k < (min_k := int(self.network.get_coarsest_labels().max()) + 1):
            if min_k > self.flat.max_k:
                raise InputError(
                    f"The graph's sides and the known labels need at least {min_k} groups; "
                    f"k, max_k and the method's limit allow {self.flat.max_k}."
                )
            learner = FlatLearner(self.flat.adjacency, min_k, None, self.rng)
            fit = learner.fit_model(self.degree_corrected, self.cores)
        return self.flat.refit_constrained(fit, self.known, self.network.nodes["side"])

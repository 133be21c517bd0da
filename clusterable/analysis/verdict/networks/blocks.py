"""Clusters that link in any pattern: across, in one direction, or by weight alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.stats import mannwhitneyu

from clusterable.analysis.report.prediction import NodePredictor
from clusterable.analysis.verdict.networks.base import GraphRepresentation, select_pairs
from clusterable.analysis.verdict.networks.boundaries import measure_boundary
from clusterable.analysis.verdict.networks.evidence import EdgeWeights, convert_to_z
from clusterable.analysis.verdict.networks.groups import find_blocks
from clusterable.analysis.verdict.networks.roles import measure_role_boundary
from clusterable.analysis.verdict.networks.subgraph import CoreSubgraph
from clusterable.analysis.verdict.representation import SeparationTest
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.data.edge_layers import build_edge_layers, compute_weight_unit, encode_one_hot
from clusterable.inference.optimize.hierarchy import Hierarchy
from clusterable.models.blockmodels.description.network import Network, as_network


@dataclass(eq=False)
class BlockRepresentation(GraphRepresentation):
    """The evidence is the description length under the degree-corrected block model.

    In the "opposites" view, two blocks must also link more to each other than within.
    """

    seed: int
    """Drawn once, so that a pair always has the same test."""

    null = "a block model with the two clusters merged, and a continuum of roles"

    @classmethod
    def from_graph(cls, name: str, graph: Graph, rng: np.random.Generator) -> Self:
        return cls(name, CoreSubgraph.from_graph(graph), int(rng.integers(2**63)))

    @cached_property
    def network(self) -> Network:
        return as_network(self.core.graph, nested=False)

    @cached_property
    def layers(self) -> list[sparse.csr_array]:
        graph = self.core.graph
        return build_edge_layers(graph, compute_weight_unit(graph), graph.directed, graph.signed)

    @cached_property
    def null_length(self) -> float:
        coarsest = self.network.get_coarsest_labels()
        return Hierarchy.from_levels(self.network, [coarsest]).description_length

    def propose(self, rng: np.random.Generator) -> np.ndarray:
        return self.core.expand(find_blocks(self.core.graph, None, rng))

    def divide_core(self, labels: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
        return find_blocks(self.core.graph, min(k, len(labels)), rng)

    def compute_merge_costs(self, labels: np.ndarray) -> np.ndarray:
        used, codes = np.unique(labels[self.core.nodes], return_inverse=True)
        pairs, costs = (
            np.transpose(np.triu_indices(len(used), 1)),
            np.zeros((labels.max() + 1,) * 2),
        )
        hierarchy = Hierarchy.from_levels(self.network, [codes])
        costs[tuple(used[pairs].T)] = hierarchy.compute_merge_costs(pairs)
        return costs + costs.T

    def find_adjacent_pairs(self, labels: np.ndarray) -> np.ndarray:
        costs = self.compute_merge_costs(labels)
        return select_pairs(sparse.coo_array(costs.max() + 1 - costs), len(costs))

    def test_pair(self, labels: np.ndarray, first: int, second: int) -> SeparationTest:
        edges, members = self.core.edges, self.core.get_members(labels, first, second)
        if (size := min(map(len, members))) < 2:
            return SeparationTest(0.0, has_power=False)
        codes = np.unique(labels[self.core.nodes], return_inverse=True)[1]
        hierarchy, blocks = (
            Hierarchy.from_levels(self.network, [codes]),
            edges.take_pair(*members)[1],
        )
        nats = min(
            hierarchy.compute_merge_costs([codes[nodes[0]] for nodes in members])[0],
            self.null_length - hierarchy.description_length,
            # Any tree has two sides and branches, so only the edges that close cycles count.
            (edges.matrix.nnz / 2 - edges.n) * np.log(hierarchy.k),
            -blocks.compute_gain() if self.name == "opposites" else np.inf,
        )
        # Growth and the absence of multi-edges both make hubs disassortative.
        if nats > 0 and blocks.internal.any() and blocks.compute_gain(is_pooled=True) < 0:
            degrees = [edges.node_weights[nodes] for nodes in members]
            auc = mannwhitneyu(*degrees, method="asymptotic").statistic / blocks.sizes.prod()
            nats *= max(auc, 1 - auc) <= SETTINGS.max_degree_auc
        if nats > 0:
            pair, blocks = EdgeWeights(abs(edges.matrix)).take_pair(*members)
            if (blocks.internal[0] > 2 / 3 * blocks.volumes[0]).all():  # they are communities
                boundary = measure_boundary(pair, blocks)
            else:
                boundary = measure_role_boundary(self.layers, codes, members, self.seed)
            nats = min(nats, boundary.compute_evidence(edges.n))
        return SeparationTest(convert_to_z(nats), size >= SETTINGS.min_cluster_size)

    def compare_fit(self, labels: np.ndarray, rival: np.ndarray) -> float:
        differences = self._score_nodes(labels) - self._score_nodes(rival)
        error = np.sqrt(2 * len(differences)) * differences.std()  # each edge has two endpoints
        return float(differences.sum() / error) if error > 0 else 0.0

    def _score_nodes(self, labels: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratio of each node's edges to the degrees alone."""
        labels = labels[self.core.nodes]
        predictor = NodePredictor.from_graph(self.core.graph, labels)
        membership = encode_one_hot(labels, labels.max() + 1)
        volumes = np.concatenate([layer.sum(axis=0) @ membership for layer in self.layers])
        log_ratios = predictor.log_chances - np.log(np.maximum(volumes, 1e-9))
        predictor = replace(predictor, log_chances=log_ratios)
        return predictor.compute_log_likelihoods(self.layers, membership)[
            np.arange(len(labels)), labels
        ]

"""Clusters with more internal weight than their degrees explain, and negative edges between."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from clusterable.analysis.verdict.networks.base import GraphRepresentation, select_pairs
from clusterable.analysis.verdict.networks.boundaries import compute_dip_evidence, measure_boundary
from clusterable.analysis.verdict.networks.evidence import EdgeWeights, convert_to_z
from clusterable.analysis.verdict.networks.resolutions import (
    Level,
    find_level,
    refine_labels,
    scan_resolutions,
)
from clusterable.analysis.verdict.networks.subgraph import CoreSubgraph
from clusterable.analysis.verdict.representation import SeparationTest
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.inference.optimize.communities import contract_graph
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.potts import mask_internal_edges


@dataclass(eq=False)
class CommunityRepresentation(GraphRepresentation):
    resolution: float | None = None
    """The resolution with the most evidence, or None if none beats a random graph."""
    pooled_evidence: float = -np.inf
    """The evidence for a density dip in all boundaries together, which small clusters need."""
    is_random: bool = False
    """Whether the graph is large and its spectrum has no groups, so that no search is run."""
    cluster_count: int = 0
    """The number of clusters at `resolution` in the whole graph."""

    null = "a random graph with the same degrees, and a continuum with the same locality"

    @classmethod
    def from_graph(cls, name: str, graph: Graph, rng: np.random.Generator) -> Self:
        core = CoreSubgraph.from_graph(graph)
        if not (levels := scan_resolutions(core.edges, rng)):
            return cls(name, core, is_random=core.edges.is_large and core.edges.is_random)
        best = max(levels, key=Level.compute_evidence)
        if core.edges.is_large:
            # A single pass merges some clusters by chance, but rarely at a higher resolution.
            finer = find_level(core.edges, 4 * max(best.resolution, 1), rng)
            best = finer if abs(finer.labels.max() / best.labels.max() - 1) < 0.1 else best
        pooled = _pool_boundaries(core.edges, best.labels)
        return cls(name, core, best.resolution, pooled, cluster_count=best.labels.max() + 1)

    def propose(self, rng: np.random.Generator) -> np.ndarray:
        if self.is_random:
            return np.zeros(self.n, np.int64)
        # Without communities overall, a few small clusters may still lie in a random background.
        resolution = self.resolution or SETTINGS.resolution_step**2
        best = find_level(edges := self.core.edges, resolution, rng)
        for _ in range(2 * edges.is_large):  # restart a single pass that merged clusters by chance
            if best.labels.max() + 1 < 0.9 * self.cluster_count:
                best = max(best, find_level(edges, resolution, rng), key=Level.compute_evidence)
        return self.core.expand(best.labels)

    def find_adjacent_pairs(self, labels: np.ndarray) -> np.ndarray:
        return _find_pairs(self.core.edges, labels[self.core.nodes], labels.max() + 1)

    def test_pair(self, labels: np.ndarray, first: int, second: int) -> SeparationTest:
        edges, members = self.core.edges, self.core.get_members(labels, first, second)
        if (size := min(map(len, members))) < 2:
            return SeparationTest(0.0, has_power=False)
        pair, blocks = edges.take_pair(*members)
        discount = min(edges.redundancy, SETTINGS.max_triangle_discount)
        if (nats := blocks.compute_gain() / discount - blocks.cost) > 0:
            # A search also selects the nodes of the pair, so one of the two clusters must beat
            # the best subset of its size in a random graph.
            cuts = map(edges.summarize_cut, members, blocks.internal.T)
            nats = min(nats, max(cut.compute_gain() - cut.cost for cut in cuts))
        if nats > 0:
            boundary = measure_boundary(pair, blocks)
            has_dip = boundary.is_connected and boundary.midway_count < boundary.expected_count
            pooled = self.pooled_evidence if has_dip else -np.inf
            nats = min(nats, max(boundary.compute_evidence(edges.n), pooled))
        return SeparationTest(convert_to_z(nats), size >= SETTINGS.min_cluster_size)

    def refine(self, labels: np.ndarray) -> np.ndarray:
        labels = labels.copy()
        labels[self.core.nodes] = refine_labels(self.core.edges, labels[self.core.nodes])
        return labels

    def divide_core(self, labels: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
        edges, resolution = self.core.edges, 1 / SETTINGS.resolution_step
        while labels.max() + 1 < k and resolution < 2 * k:
            labels = find_level(edges, resolution, rng).labels
            resolution *= SETTINGS.resolution_step
        while labels.max() + 1 > k:
            first, second = _find_pairs(edges, labels, labels.max() + 1)[0]
            merged = canonicalize_labels(np.where(labels == second, first, labels))
            labels = refine_labels(edges, merged)
        return labels

    def compute_merge_costs(self, labels: np.ndarray) -> np.ndarray:
        """Return the reciprocal of the weight between two clusters, relative to its expectation."""
        edges, core_labels, k = self.core.edges, labels[self.core.nodes], labels.max() + 1
        weights = contract_graph(edges.matrix, core_labels).toarray()
        volumes = np.bincount(core_labels, edges.node_weights, k)
        expected = np.maximum(np.outer(volumes, volumes) / volumes.sum(), 1e-9)
        density = np.pad(weights, (0, k - len(weights))) / expected
        # Two standard errors keep noise from ranking clusters that are barely linked.
        offset = SETTINGS.min_relative_density + 2 * np.sqrt(edges.dispersion / np.median(expected))
        return 1 / (np.maximum(density, 0) + offset) - np.minimum(density, 0) / offset

    def compare_fit(self, labels: np.ndarray, rival: np.ndarray) -> float:
        edges, rows = self.core.edges, (labels[self.core.nodes], rival[self.core.nodes])
        weights, null_weight = edges.matrix.data, edges.summarize(rows[0]).compute_null_weight()
        internal = [weights * mask_internal_edges(edges.matrix, row) for row in rows]
        squares = [np.sum(np.bincount(row, edges.node_weights) ** 2) for row in rows]
        differences = internal[0] - internal[1]
        gain = (differences.sum() - null_weight * (squares[0] - squares[1])) / 2
        variance = differences @ differences / 2 * edges.dispersion / np.mean(weights**2)
        return float(gain / np.sqrt(variance)) if variance > 0 else np.inf if gain > 1e-9 else 0.0


def _find_pairs(edges: EdgeWeights, labels: np.ndarray, k: int) -> np.ndarray:
    closeness = sparse.coo_array(contract_graph(edges.matrix, labels))
    volumes = np.bincount(labels, edges.node_weights)
    closeness.data /= volumes[closeness.row] * volumes[closeness.col]
    return select_pairs(closeness, k, edges.is_large)


def _pool_boundaries(edges: EdgeWeights, labels: np.ndarray) -> float:
    """Sum the midway nodes between each cluster and its closest neighbor."""
    pairs = _find_pairs(edges, labels, labels.max() + 1)
    pairs = np.unique(np.sort(pairs[np.unique(pairs, return_index=True)[1] // 2]), axis=0)
    counts = np.zeros(2)
    for pair in pairs if len(pairs) > 1 else ():
        boundary = measure_boundary(*edges.take_pair(*(np.flatnonzero(labels == c) for c in pair)))
        counts += boundary.midway_count, SETTINGS.pooled_fraction * boundary.expected_count
    return compute_dip_evidence(*counts) if counts.any() else -np.inf

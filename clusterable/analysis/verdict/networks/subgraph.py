"""The nodes and edges of a graph that are used as evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clusterable.analysis.verdict.networks.evidence import EdgeWeights
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.data.preprocessing.diffusion import propagate_labels
from clusterable.data.preprocessing.edge_sampling import find_core_nodes, resample_edges


@dataclass(frozen=True, eq=False)
class CoreSubgraph:
    """`graph` has the `nodes` of `source` outside tiny components, and all or most of its edges."""

    source: Graph
    nodes: np.ndarray
    graph: Graph

    @classmethod
    def from_graph(cls, source: Graph, sample: Graph | None = None) -> "CoreSubgraph":
        # The sides are dropped because they must be tested like any labels.
        parts: dict[str, Any] = {**(sample or source).parts(), "sides": None}
        graph = Graph(**parts)
        nodes = find_core_nodes(graph.adjacency, SETTINGS.min_cluster_size)
        return cls(source, nodes, graph.take(nodes) if len(nodes) < len(graph.items) else graph)

    @cached_property
    def edges(self) -> EdgeWeights:
        return EdgeWeights.from_graph(self.graph)

    def resample(self, rng: np.random.Generator) -> "CoreSubgraph":
        sample = resample_edges(self.source, SETTINGS.resample_fraction, rng)
        return self.from_graph(self.source, sample) if sample.adjacency.nnz else self

    def get_members(self, labels: np.ndarray, *clusters: int) -> list[np.ndarray]:
        """Return the indices in `graph` of each of `clusters`."""
        core_labels = labels[self.nodes]
        return [np.flatnonzero(core_labels == cluster) for cluster in clusters]

    def expand(self, core_labels: np.ndarray) -> np.ndarray:
        """Label all the nodes of `source`."""
        labels = np.full(len(self.source.items), -1)
        labels[self.nodes] = np.unique(core_labels, return_inverse=True)[1]
        return self.complete(labels)

    def complete(self, labels: np.ndarray) -> np.ndarray:
        """Unreachable nodes get the label of the top hub, so that the replicates agree on them."""
        hub = np.argmax(np.diff(self.source.adjacency.indptr) * (labels >= 0) + (labels >= 0))
        return propagate_labels(self.source.adjacency, labels, labels[hub])

"""Predict the clusters of new nodes from their edges to known nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.data.edge_layers import build_edge_layers, compute_weight_unit, encode_one_hot
from clusterable.errors import InputError, format_names

MAX_HOPS = 10
"""The maximum number of hops that a label propagates through new nodes."""


@dataclass(frozen=True)
class NodePredictor:
    """A degree-corrected block model of the known nodes, with direction, weights and signs.

    `log_chances[a]` has, for each layer of edges and each cluster, the log probability that a unit
    of the weight of a node in cluster a goes to that cluster in that layer.
    """

    items: pd.Index
    labels: np.ndarray
    log_chances: np.ndarray
    unit: float
    directed: bool
    signed: bool

    @classmethod
    def from_graph(cls, graph: Graph, labels: np.ndarray) -> "NodePredictor":
        layer_options, k = (
            (compute_weight_unit(graph), graph.directed, graph.signed),
            labels.max() + 1,
        )
        membership = encode_one_hot(labels, k)
        block_counts = [
            membership.T @ (layer @ membership)
            for layer in build_edge_layers(graph, *layer_options)
        ]
        counts = sparse.hstack(block_counts).toarray()
        # Smooth with one pseudo-edge per cluster, distributed like the pooled edges.
        counts += (counts.sum(axis=0) + 0.5) / (counts.sum(axis=0) + 0.5).sum()
        return cls(
            graph.items, labels, np.log(counts / counts.sum(axis=1, keepdims=True)), *layer_options
        )

    def build_layers(self, graph: Graph) -> list[sparse.csr_array]:
        return build_edge_layers(graph, self.unit, self.directed, self.signed)

    def compute_log_likelihoods(
        self, layers: list[sparse.csr_array], membership: Any
    ) -> np.ndarray:
        """Return shape (rows, k), given the `membership` probabilities of the other endpoints."""
        parts = np.split(self.log_chances, len(layers), axis=1)
        return np.sum(
            [layer @ membership @ part.T for layer, part in zip(layers, parts, strict=True)], 0
        )

    def classify(self, new: Any) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Label the unknown nodes of the graph or edge list `new`, or all nodes if none is unknown.

        A node with no path to a known node is flagged as noise.
        """
        graph, k = as_graph(new, "predict"), len(self.log_chances)
        positions = self.items.get_indexer(graph.items)
        known = positions >= 0
        if not known.any():
            raise InputError(
                f"None of these nodes is in the report's graph: {format_names(graph.items)}. "
                "new must "
                "include edges to the report's nodes, with the same ids."
            )
        query_rows = np.flatnonzero(~known | known.all())
        layers = [layer[query_rows] for layer in self.build_layers(graph)]
        membership = encode_one_hot(self.labels[positions[known]], k)
        direct = self.compute_log_likelihoods([layer[:, known] for layer in layers], membership)
        direct += np.log(np.bincount(self.labels, minlength=k) + 0.5)
        probabilities, pattern = softmax(direct, axis=1), sum(layers)
        reached = pattern @ known > 0  # type: ignore[operator]
        query_layers = [layer[:, query_rows] for layer in layers]
        for _ in range(0 if known.all() else MAX_HOPS):
            # Average over the neighbor's label probabilities before taking the logarithm, so that
            # an uncertain neighbor contributes little.
            scores = direct.copy()
            for layer, part in zip(
                query_layers, np.split(self.log_chances, len(query_layers), axis=1), strict=True
            ):
                ratios = np.exp(part) / np.exp(part).mean(axis=0)
                scores += layer @ (np.log(probabilities @ ratios.T) * reached[:, None])
            probabilities = softmax(scores, axis=1)
            reached |= sum(layer @ reached for layer in query_layers) > 0
        return graph.items[query_rows], probabilities, ~reached

"""The behavior that all representations of a graph share."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from clusterable.analysis.verdict.networks.groups import GraphGroupSearch, build_group_search
from clusterable.analysis.verdict.networks.label_models import build_label_model
from clusterable.analysis.verdict.networks.patterns import describe_links
from clusterable.analysis.verdict.networks.subgraph import CoreSubgraph
from clusterable.analysis.verdict.representation import LabelModel, Representation
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.models.prior import Known
from clusterable.models.simulate.null_models import rewire_edges


def select_pairs(closeness: sparse.coo_array, k: int, is_large: bool = False) -> np.ndarray:
    """Pair each cluster with its closest few, closest first, and add pairs to connect them all."""
    is_pair = closeness.row != closeness.col
    order = np.argsort(-closeness.data[is_pair], kind="stable")
    first, second = closeness.row[is_pair][order], closeness.col[is_pair][order]
    ranks = sparse.csr_array((np.arange(1.0, len(first) + 1), (first, second)), (k, k))
    tree = minimum_spanning_tree(ranks)
    neighbor_count = 1 if is_large else SETTINGS.tested_neighbor_count
    is_selected = pd.Series(first).groupby(first).cumcount().to_numpy() < neighbor_count
    is_selected[tree.data.astype(int) - 1] = True
    # Components form a path. Alternate pairs come first, so that many can merge in one round.
    roots = np.unique(connected_components(tree, directed=False)[1], return_index=True)[1]
    path = np.column_stack([roots[:-1], roots[1:]])
    return np.concatenate([np.column_stack([first, second])[is_selected], path[::2], path[1::2]])


@dataclass(eq=False)
class GraphRepresentation(Representation):
    name: str
    core: CoreSubgraph

    def __post_init__(self) -> None:
        self.n = len(self.core.source.items)
        if count := self.n - len(self.core.nodes):
            self.notes = (f"The {count:,} nodes in tiny components are noise, and not evidence.",)

    @classmethod
    @abstractmethod
    def from_graph(cls, name: str, graph: Graph, rng: np.random.Generator) -> Self: ...

    @abstractmethod
    def divide_core(self, labels: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
        """Return at most k clusters of the core nodes, which have `labels`."""

    def resample(self, rng: np.random.Generator) -> Self:
        return replace(self, core=self.core.resample(rng))

    def divide(self, labels: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
        labels = self.core.expand(self.divide_core(labels[self.core.nodes], k, rng))
        for label in range(labels.max() + 1, k):  # no search divides a clique
            largest = np.flatnonzero(labels == np.bincount(labels).argmax())
            labels[rng.permutation(largest)[::2]] = label
        return labels

    def complete(self, labels: np.ndarray) -> np.ndarray:
        return self.core.complete(labels)

    def build_group_search(
        self, members: np.ndarray, rng: np.random.Generator
    ) -> GraphGroupSearch | None:
        return build_group_search(self.core.source, members, rng)

    def build_model(self, labels: np.ndarray, known: Known, rng: np.random.Generator) -> LabelModel:
        return build_label_model(self.name, self.core, labels, known, rng)

    def build_null(self, rng: np.random.Generator) -> Self:
        return self.from_graph(self.name, rewire_edges(self.core.source, rng), rng)

    def mark_noise(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(self.core.nodes, minlength=self.n) == 0

    def describe_clusters(self, labels: np.ndarray) -> tuple[str, ...]:
        return tuple(describe_links(self.core.graph, labels[self.core.nodes]))

"""Recovery of the large clusters from low-noise pair labels, regardless of the small clusters."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from clusterable.analysis.inputs import require_max_items, require_unweighted
from clusterable.data.convert import as_graph
from clusterable.errors import validate_count
from clusterable.theory.bounds import Kind

MAX_ITEMS = 3000
_SEED_ITEMS = 3
_VOTE_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class LargeClusters:
    """The clusters found, and which of them are proved.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.certificates.large_clusters(nx.lollipop_graph(6, 3), min_size=5)
    >>> result.labels.tolist()
    [0, 0, 0, 0, 0, 0, -1, -1, -1]
    """

    labels: pd.Series = field(repr=False)
    """Each item's cluster, or -1 if it is in none of them."""
    clusters: pd.DataFrame
    """Each cluster's `size`, and whether it is `proved` to be a cluster of every optimum."""

    @property
    def kind(self) -> Kind:
        """It is "bound" if every cluster listed is proved, and otherwise "estimate"."""
        return "bound" if self.clusters["proved"].all() else "estimate"


def large_clusters(data: Any, min_size: int) -> LargeClusters:
    """Find the large clusters of a correlation clustering without solving for the small ones.

    The common neighbors of one, two or three adjacent items form an initial candidate. It is then
    replaced by the items adjacent to a majority of its members, until it reaches a fixed point.

    A cluster of s items is `proved` if each member has fewer than s / 4 violated pairs and no other
    item is adjacent to more than s / 4 of them. It is then a cluster of every clustering with the
    fewest violated pairs, and it is always found. Noisier clusters are often found too. Mathieu and
    Schudy's guarantee for random noise needs clusters of over 3,150 items, beyond the limit here.
    Takes O(n^3) time.

    Parameters
    ----------
    data
        An unweighted graph of at most 3,000 items: an edge says "same", and no edge "different".
    min_size
        The smallest cluster size to report. Noise alone produces small cliques.

    Returns
    -------
    LargeClusters

    Examples
    --------
    >>> import clusterable as cl
    >>> graph = cl.simulate.noisy_correlation(90, 3, p=0.01, random_seed=0)
    >>> result = cl.certificates.large_clusters(graph, min_size=10)
    >>> len(result.clusters), result.kind
    (3, 'bound')
    """
    graph = as_graph(data, "large_clusters")
    n, min_size = len(graph.items), validate_count("min_size", min_size, 2)
    require_max_items(n, MAX_ITEMS, "large_clusters")
    require_unweighted(graph, "large_clusters")
    adjacency = graph.adjacency.sign().astype(np.float32).toarray() + np.eye(n, dtype=np.float32)
    sets = _refine_by_majority(_build_initial_sets(adjacency), adjacency, min_size)
    links, sizes = sets @ adjacency, sets.sum(axis=1, keepdims=True)
    violations = (sizes - links) + (adjacency.sum(axis=1) - links)
    proved = np.where(sets, violations < sizes / 4, links <= sizes / 4).all(axis=1)
    gains = ((2 * links - sizes) * sets).sum(axis=1)
    codes = np.full(n, -1)
    selected: list[int] = []
    for index in np.lexsort([-gains, ~proved]):
        if (codes[sets[index]] < 0).all():
            codes[sets[index]] = len(selected)
            selected.append(index)
    table = pd.DataFrame({"size": sizes[selected, 0], "proved": proved[selected]}).rename_axis(
        "cluster"
    )
    return LargeClusters(pd.Series(codes, graph.items, name="cluster"), table)


def _build_initial_sets(adjacency: np.ndarray) -> np.ndarray:
    """Return each item's neighborhood, intersected repeatedly with its best-connected member's."""
    candidates, used = [adjacency > 0], np.eye(len(adjacency), dtype=bool)
    for _ in range(_SEED_ITEMS - 1):
        best = np.where(candidates[-1] & ~used, candidates[-1] @ adjacency, -1).argmax(axis=1)
        used[np.arange(len(adjacency)), best] = True
        candidates.append(candidates[-1] & (adjacency[best] > 0))
    return np.vstack(candidates)


def _refine_by_majority(sets: np.ndarray, adjacency: np.ndarray, min_size: int) -> np.ndarray:
    """Apply `_VOTE_ROUNDS` majority votes; return the fixed points of at least `min_size` items."""
    for _ in range(_VOTE_ROUNDS):
        sets = np.unpackbits(np.unique(np.packbits(sets, 1), axis=0), 1, len(adjacency)).view(bool)
        previous, sets = sets, sets @ adjacency > sets.sum(axis=1, keepdims=True) / 2
    return sets[(previous == sets).all(axis=1) & (sets.sum(axis=1) >= min_size)]

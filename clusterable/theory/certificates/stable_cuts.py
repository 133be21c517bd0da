"""Bilu and Linial's contraction and eigenvector methods for the maximum cut of a stable graph."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from clusterable.analysis.inputs import require_unweighted
from clusterable.errors import InputError, validate_count
from clusterable.models.encoding import order_labels
from clusterable.theory.bounds import Bounds, Kind
from clusterable.theory.certificates.certificate import Certificate
from clusterable.theory.certificates.cuts import as_cut_graph, certify_cut
from clusterable.theory.certificates.stability import cut_stability

MAX_GROUPS = 20


@dataclass(frozen=True, eq=False)
class EigenvectorRatio:
    """The cut given by an eigenvector's signs, and the stability that guarantees it is optimal.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> cl.certificates.eigenvector_ratio(nx.cycle_graph(6)).passes
    True
    """

    labels: pd.Series = field(repr=False)
    """The signs of the lowest eigenvector u, as 0 and 1."""
    ratio: float
    """The maximum of `|u_i u_j|` over the edges, divided by the minimum."""
    stability: Bounds
    """The stability of that cut, as `cut_stability` measures it."""

    @property
    def kind(self) -> Kind:
        """Whether `stability` is exact or bounded."""
        return self.stability.kind

    @property
    def passes(self) -> bool:
        """Whether the stability is proved to exceed the ratio, so that the cut is the maximum."""
        return self.stability.lower > self.ratio


def contraction_cut(data: Any, *, groups: int = 16, random_seed: int | None = None) -> Certificate:
    """Cut a dense graph by merging nodes with many common neighbors, then trying every cut.

    In a stable graph most of a node's neighbors lie across the cut, so two nodes that share many
    lie on the same side. Nodes are merged in order of common neighbors over summed degrees. With
    n nodes of degree at least delta, the result is the maximum cut if its local stability is at
    least 4 n / delta and `groups` at least 2 n / delta. Takes O(n^3 + 2^groups) time.

    Parameters
    ----------
    data
        An unweighted graph of at most 3,000 nodes.
    groups
        The number of merged nodes, from 2 to 20. The guarantee therefore requires a minimum degree
        of at least n / 10.
    random_seed
        Seeds the certificate's search; the cut does not depend on it.

    Returns
    -------
    Certificate
        As from `certify_cut`.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.complete_bipartite_graph(20, 20)
    >>> graph.add_edges_from([(0, 1), (20, 21)])
    >>> result = cl.certificates.contraction_cut(graph)
    >>> result.energy, result.unique
    (2.0, True)
    """
    graph = as_cut_graph(data, "contraction_cut", signed=False)
    require_unweighted(graph, "contraction_cut")
    if validate_count("groups", groups, 2) > MAX_GROUPS:
        raise InputError(f"groups must be at most {MAX_GROUPS}; got {groups}.")
    adjacency = graph.adjacency.sign().toarray()
    degrees = adjacency.sum(axis=1)
    similarity = adjacency @ adjacency / np.maximum(degrees[:, None] + degrees, 1)
    tree = hierarchy.linkage(squareform(1 - similarity, checks=False), "single")
    groups = min(groups, len(adjacency))
    group_of = hierarchy.cut_tree(tree, groups)[:, 0]
    members = np.eye(groups)[group_of]
    sides = (np.arange(2 ** (groups - 1))[:, None] >> np.arange(groups)) & 1 == 1
    cut = np.einsum("sg,sg->s", sides @ (members.T @ adjacency @ members), ~sides)
    return certify_cut(graph, sides[cut.argmax(), group_of], random_seed=random_seed)


def eigenvector_ratio(data: Any, diagonal: Any = None) -> EigenvectorRatio:
    """Cut by the signs of the lowest eigenvector u of W + D, and test the cut for optimality.

    The signs are the maximum cut of the weights `W_ij |u_i u_j|`, which differ from W by factors
    that span the `ratio`. So they are also the maximum cut of any graph that is more stable than
    that. Takes O(n^3) time.

    Parameters
    ----------
    data
        A connected graph of at most 3,000 nodes, with no negative weight.
    diagonal
        D, a number for each node; zero by default. A good choice equalizes the magnitudes of u's
        entries, as `cut_diagonal` does when it certifies its cut.

    Returns
    -------
    EigenvectorRatio

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.certificates.eigenvector_ratio(nx.path_graph(4))
    >>> result.labels.tolist(), round(result.ratio, 3), result.passes
    ([0, 1, 0, 1], 1.618, True)
    """
    graph = as_cut_graph(data, "eigenvector_ratio", signed=False)
    shifted = graph.adjacency.toarray()
    if diagonal is not None:
        entries = order_labels(diagonal, graph.items)
        if entries.dtype.kind not in "iuf" or not np.isfinite(entries).all():
            raise InputError(f"diagonal must have a finite number for each node; got {entries}.")
        np.fill_diagonal(shifted, entries)
    eigenvector = linalg.eigh(shifted, subset_by_index=(0, 0))[1][:, 0]
    result = cut_stability(graph, eigenvector >= 0)
    products = np.abs(eigenvector[np.array(graph.adjacency.nonzero())].prod(axis=0))
    ratio = float(products.max() / products.min()) if products.min() else np.inf
    return EigenvectorRatio(result.labels, ratio, result.stability)

"""Spectral 3-coloring, and the (d, epsilon)-regularity test that guarantees it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.spatial.distance import cdist

from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.models.encoding import canonicalize_labels, encode_labels
from clusterable.theory.physics.colouring import COLOR_COUNT, Colouring

MAX_NODES = 3000


@dataclass(frozen=True, eq=False)
class Regularity:
    """The d and the minimum epsilon for which a coloring makes a graph (d, epsilon)-regular.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.physics.regularity(nx.complete_multipartite_graph(4, 4, 4))
    >>> result.links, round(result.epsilon, 9)
    (4, 0.0)
    """

    labels: pd.Series = field(repr=False)
    """The coloring that was tested."""
    links: int | None
    """d, each node's neighbor count in each other color. None if it varies or edges conflict."""
    epsilon: float
    """The largest magnitude of the other eigenvalues, over d; infinite if d is None."""


def spectral_colouring(data: Any) -> Colouring:
    """Color a graph with three colors by the two lowest eigenvectors of its adjacency matrix.

    If the graph is (d, epsilon)-regular for an epsilon below 1, those eigenvectors place the three
    color classes at three points, and the coloring is proper. Takes O(n^3) time.

    Parameters
    ----------
    data
        A graph of 3 to 3,000 nodes. Weights are ignored.

    Returns
    -------
    Colouring
        Check its `proper`; failure does not rule out a coloring.

    Examples
    --------
    >>> import clusterable as cl
    >>> graph = cl.physics.planted_colouring(150, links=12, random_seed=0)
    >>> cl.physics.spectral_colouring(graph).proper
    True
    """
    items, adjacency = _get_dense_adjacency(data, "spectral_colouring")
    codes = _assign_colors(adjacency)
    conflicts = int(adjacency[codes[:, None] == codes].sum()) // 2
    return Colouring(pd.Series(codes, items, name="label"), conflicts, 1)


def regularity(data: Any, labels: Any = None) -> Regularity:
    """Test whether a graph is (d, epsilon)-regular, the premise of the theorem on `bpcol`.

    Every node must have no neighbor of its own color and d of each other color. That gives the
    adjacency matrix the eigenvalues 2d, -d and -d, and all the others must be at most epsilon d
    in size. A random graph of this kind has an epsilon near sqrt(8 / d), so the theorem's 0.01
    needs a d of about 80,000, unless the graph is nearly complete. Takes O(n^3) time.

    Parameters
    ----------
    data
        A graph of 3 to 3,000 nodes. Weights are ignored.
    labels
        Three colors; by default those of `spectral_colouring`, which finds them if epsilon < 1.

    Returns
    -------
    Regularity

    References
    ----------
    Coja-Oghlan, Mossel and Vilenchik (2009), A spectral approach to analysing belief propagation
    for 3-colouring.

    Examples
    --------
    >>> import clusterable as cl
    >>> result = cl.physics.regularity(cl.physics.planted_colouring(150, links=12, random_seed=0))
    >>> result.links, result.epsilon < 1
    (12, True)
    """
    items, adjacency = _get_dense_adjacency(data, "regularity")
    codes = _assign_colors(adjacency) if labels is None else encode_labels(labels, items)
    if codes.max() >= COLOR_COUNT:
        raise InputError(f"labels must have at most 3 distinct values; got {codes.max() + 1}.")
    one_hot, coloring = np.eye(COLOR_COUNT)[codes], pd.Series(codes, items, name="label")
    links = int(adjacency[0].sum()) // 2
    if not links or (adjacency @ one_hot != links * (1 - one_hot)).any():
        return Regularity(coloring, None, np.inf)
    residual = adjacency - links * COLOR_COUNT / len(codes) * (codes[:, None] != codes)
    return Regularity(coloring, links, float(np.abs(linalg.eigvalsh(residual)).max() / links))


def _get_dense_adjacency(data: Any, caller: str) -> tuple[pd.Index, np.ndarray]:
    graph = as_graph(data, caller)
    if not COLOR_COUNT <= len(graph.items) <= MAX_NODES:
        raise InputError(f"{caller} requires 3 to {MAX_NODES:,} nodes; got {len(graph.items):,}.")
    return graph.items, (graph.adjacency != 0).toarray().astype(float)


def _assign_colors(adjacency: np.ndarray) -> np.ndarray:
    """Color each node by the nearest of three farthest-first centers in the spectral embedding."""
    embedding = linalg.eigh(adjacency, subset_by_index=(0, 1))[1]
    centers = embedding[[np.linalg.norm(embedding, axis=1).argmax()]]
    for _ in range(COLOR_COUNT - 1):
        centers = np.vstack([centers, embedding[cdist(embedding, centers).min(axis=1).argmax()]])
    return canonicalize_labels(cdist(embedding, centers).argmin(axis=1))

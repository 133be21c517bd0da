"""Regular graphs with a planted 3-coloring, and BPcol (Coja-Oghlan, Mossel and Vilenchik)."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.errors import InputError, validate_count
from clusterable.models.blockmodels import parameters as blocks
from clusterable.seeds import make_rng

COLOR_COUNT = 3


@dataclass(frozen=True)
class Colouring:
    """An attempt to color a graph so that the ends of every edge differ.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.physics.bpcol(nx.complete_graph(4), starts=2, random_seed=0)
    >>> result.proper, result.starts  # four linked nodes need four colors
    (False, 2)
    """

    labels: pd.Series
    """Each node's color in the best attempt."""
    conflicts: int
    """The number of edges whose endpoints have the same color."""
    starts: int
    """The number of attempts made."""

    @property
    def proper(self) -> bool:
        """Whether the two ends of every edge differ."""
        return self.conflicts == 0


def planted_colouring(n: int, links: int, *, random_seed: Any = None) -> Graph:
    """Three equal classes, in which every node has `links` random neighbors in each other class.

    Every degree is 2 `links`, and the classes are in `.truth`. For Poisson degrees or more
    colors use `simulate.planted_partition` with `c_in=0`.

    Parameters
    ----------
    n
        The number of nodes, a multiple of 3.
    links
        Each node's neighbors in each other class, at most n / 3.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    Graph

    Examples
    --------
    >>> import clusterable as cl
    >>> graph = cl.physics.planted_colouring(30, links=4, random_seed=0)
    >>> set(graph.adjacency.sum(axis=1).tolist())
    {8.0}
    """
    size = n // COLOR_COUNT
    if n % COLOR_COUNT or not 1 <= links <= size:
        raise InputError(
            f"n must be a multiple of 3 and links from 1 to n / 3; got n={n}, links={links}."
        )
    rng = make_rng(random_seed)
    labels = rng.permutation(n) % COLOR_COUNT
    members = [np.flatnonzero(labels == color) for color in range(COLOR_COUNT)]
    edges = []
    for left, right in combinations(members, 2):
        rows, columns = np.divmod(_sample_regular_bipartite(size, links, rng), size)
        edges.append(np.column_stack([left[rows], right[columns]]))
    truth = pd.Series(labels, name="truth")
    return Graph(truth.index, blocks.build_adjacency(np.concatenate(edges), n), truth=truth)


def bpcol(
    data: Any, *, starts: int = 20, sweeps: int = 100, bias: float = 1e-7, random_seed: Any = None
) -> Colouring:
    """Search for a proper 3-coloring by parallel belief propagation at zero temperature.

    The message from v to w gives color a the weight prod (1 - message[u -> v][a]) over v's other
    neighbors u. Each attempt perturbs every node's messages by `bias` towards a random color, using
    each color equally often, because an imbalance would grow faster than the coloring does. An
    imbalance of order `bias`^2 remains, so a larger `bias` fails more often. A sweep costs
    O(edges), and weights are ignored. Check `.proper`; failure does not rule out a coloring.

    Parameters
    ----------
    data
        A graph.
    starts
        The maximum number of attempts.
    sweeps
        The maximum number of sweeps per attempt.
    bias
        The perturbation of the initial messages towards a random color.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    Colouring

    References
    ----------
    Coja-Oghlan, Mossel and Vilenchik (2009), A spectral approach to analysing belief propagation
    for 3-colouring.

    Examples
    --------
    >>> import clusterable as cl
    >>> graph = cl.physics.planted_colouring(300, links=10, random_seed=0)
    >>> cl.physics.bpcol(graph, random_seed=0).proper
    True
    """
    graph = as_graph(data, "bpcol")
    starts, sweeps = validate_count("starts", starts), validate_count("sweeps", sweeps)
    if not 0 < bias < 2 / 3:
        raise InputError(f"bias must be in (0, 2/3); got {bias}.")
    rng = make_rng(random_seed)
    attempts = []
    for _ in range(starts):
        initial_colors = rng.permutation(len(graph.items)) % COLOR_COUNT
        attempts.append(propagate_colors(graph.adjacency, initial_colors, sweeps, bias))
        if attempts[-1][1] == 0:
            break
    labels, conflicts = min(attempts, key=lambda attempt: attempt[1])
    return Colouring(pd.Series(labels, graph.items, name="label"), conflicts, len(attempts))


def propagate_colors(
    adjacency: sparse.csr_array, initial_colors: np.ndarray, sweeps: int, bias: float
) -> tuple[np.ndarray, int]:
    """Run BPcol once from `initial_colors`; return the final colors and the conflict count."""
    endpoints = np.array(sparse.triu(adjacency).nonzero())
    sender, receiver, edge_count = endpoints.ravel(), endpoints[::-1].ravel(), endpoints.shape[1]
    incidence = sparse.csr_array(
        (np.ones(2 * edge_count), (receiver, np.arange(2 * edge_count))),
        shape=(len(initial_colors), 2 * edge_count),
    )
    messages = 1 / COLOR_COUNT - bias / 2 + 1.5 * bias * np.eye(COLOR_COUNT)[initial_colors[sender]]
    for _ in range(sweeps):
        log_allowed = np.log(np.maximum(1 - messages, 1e-300))
        beliefs = incidence @ log_allowed
        colors = beliefs.argmax(axis=1)
        conflicts = int(np.count_nonzero(colors[endpoints[0]] == colors[endpoints[1]]))
        if conflicts == 0:
            break
        messages = softmax(beliefs[sender] - np.roll(log_allowed, edge_count, axis=0), axis=1)
    return colors, conflicts


def _sample_regular_bipartite(size: int, degree: int, rng: np.random.Generator) -> np.ndarray:
    """Sample a `degree`-regular size x size biadjacency, as flat indices, by stub matching."""
    if 2 * degree > size:
        return np.setdiff1d(np.arange(size**2), _sample_regular_bipartite(size, size - degree, rng))
    rows = np.repeat(np.arange(size), degree)
    columns = rng.permutation(rows)
    while True:
        cells, first = np.unique(rows * size + columns, return_index=True)
        duplicates = np.setdiff1d(np.arange(len(rows)), first)
        if len(duplicates) == 0:
            return cells
        duplicates = duplicates[: len(first)]
        partners = rng.choice(first, len(duplicates), replace=False)
        new_cells = [
            rows[duplicates] * size + columns[partners],
            rows[partners] * size + columns[duplicates],
        ]
        is_free = ~np.isin(new_cells, cells).any(axis=0)
        duplicates, partners = duplicates[is_free], partners[is_free]
        columns[duplicates], columns[partners] = columns[partners], columns[duplicates]

"""Graphs drawn from block models."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clusterable.data.containers import Graph
from clusterable.errors import InputError, validate_count
from clusterable.models.blockmodels import parameters as blocks
from clusterable.seeds import make_rng


def sbm(
    n: int,
    affinity: ArrayLike,
    sizes: ArrayLike,
    *,
    degrees: ArrayLike | None = None,
    random_seed: Any = None,
) -> Graph:
    """Draw a graph from the stochastic block model, in time proportional to its edges.

    Parameters
    ----------
    n
        The number of nodes.
    affinity
        A symmetric matrix: nodes of groups a and b are linked with probability `affinity[a, b] /
        n`.
    sizes
        The probability that a node joins each group.
    degrees
        A non-negative number for each node, which makes the model degree-corrected. Scaled to mean
        1, they give a pair a Poisson number of edges with mean `degrees[i] * degrees[j] *
        affinity[a, b] / n`. Repeated edges are merged.
    random_seed
        Makes the result repeatable.

    Returns
    -------
    Graph
        The groups are in its `truth`.

    Examples
    --------
    >>> import clusterable as cl
    >>> graph = cl.simulate.sbm(1000, [[12, 2], [2, 8]], [0.4, 0.6], random_seed=0)
    >>> len(graph.items), graph.truth.nunique()
    (1000, 2)
    """
    k = np.size(sizes)
    matrix, proportions = blocks.check_matrix("affinity", affinity, k), blocks.check_sizes(sizes, k)
    n = validate_count("n", n)
    propensity = None
    if degrees is not None:
        propensity = np.asarray(degrees, dtype=float)
        if propensity.shape != (n,) or (propensity < 0).any() or not 0 < propensity.sum() < np.inf:
            raise InputError(
                f"degrees must be {n} finite, non-negative numbers, not all zero; "
                f"got shape {propensity.shape} and minimum {propensity.min(initial=np.inf)}."
            )
        propensity = propensity / propensity.mean()
    else:
        blocks.require_probabilities(matrix, n)
    rng = make_rng(random_seed)
    labels = rng.choice(k, size=n, p=proportions)
    adjacency = blocks.build_adjacency(blocks.draw_edges(labels, matrix, propensity, rng), n)
    items = pd.RangeIndex(n)
    return Graph(items, adjacency, truth=pd.Series(labels, index=items, name="truth"))


def planted_partition(
    n: int, k: int, c_in: float, c_out: float, *, random_seed: Any = None
) -> Graph:
    """`sbm` with k equally likely groups, affinity `c_in` inside them and `c_out` between them.

    The mean degree is (c_in + (k - 1) c_out) / k. `c_in = 0` plants a coloring.

    Parameters
    ----------
    n
        The number of nodes.
    k
        The number of groups.
    c_in, c_out
        n times the probability of a link inside a group, and between two.
    random_seed
        Makes the result repeatable.

    Returns
    -------
    Graph
        The groups are in its `truth`.

    Examples
    --------
    >>> import clusterable as cl
    >>> graph = cl.simulate.planted_partition(2000, 2, c_in=9, c_out=1, random_seed=0)
    >>> round(graph.adjacency.nnz / 2000)  # the mean degree
    5
    """
    k = validate_count("k", k)
    return sbm(
        n, blocks.build_planted_affinity(k, c_in, c_out), np.ones(k), random_seed=random_seed
    )

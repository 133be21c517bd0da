"""Weighted graphs with two planted halves and some labels revealed."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.containers import Graph
from clusterable.errors import InputError, validate_count
from clusterable.models.blockmodels import parameters as blocks
from clusterable.seeds import make_rng


def bisection(
    n: int,
    alpha: float,
    gamma: float,
    rho: float = 0,
    J: Any = 1,
    K: Any = 1,
    *,
    random_seed: Any = None,
) -> tuple[Graph, pd.Series]:
    """Draw a graph with two equal groups, and reveal some of its labels.

    With N = n / 2, a pair inside a group is linked with probability `alpha` / N, and a pair across
    with probability `gamma` / N. It takes time in proportion to the edges.

    Parameters
    ----------
    n
        The number of nodes.
    alpha
        A node's mean number of links inside its group.
    gamma
        A node's mean number of links to the other group.
    rho
        The probability that a label is revealed.
    J, K
        The weight of a link inside a group, and of one across: numbers or frozen SciPy
        distributions.
    random_seed
        Makes the result repeatable.

    Returns
    -------
    tuple
        The `Graph`, whose `truth` has the groups, and a Series of the revealed labels, which any
        model takes as `known`.

    Examples
    --------
    >>> import clusterable as cl
    >>> graph, known = cl.simulate.bisection(200, alpha=4, gamma=1, rho=0.1, random_seed=0)
    >>> graph.truth.value_counts().tolist(), bool((known == graph.truth[known.index]).all())
    ([100, 100], True)
    """
    check_ensemble(alpha, gamma, rho, J, K)
    if validate_count("n", n, 2) < 2 * max(alpha, gamma):
        raise InputError(f"n must be at least twice alpha = {alpha} and gamma = {gamma}; got {n}.")
    rng = make_rng(random_seed)
    labels = rng.permutation(n) % 2
    edges = blocks.draw_edges(
        labels, blocks.build_planted_affinity(2, 2 * alpha, 2 * gamma), None, rng
    )
    is_internal = labels[edges[:, 0]] == labels[edges[:, 1]]
    weights = np.where(
        is_internal, draw_weights(J, len(edges), rng), draw_weights(K, len(edges), rng)
    )
    directed = sparse.csr_array((weights, edges.T), shape=(n, n))
    truth = pd.Series(labels, name="truth")
    graph = Graph(truth.index, directed + directed.T, truth=truth)
    return graph, truth[rng.random(n) < rho].rename("known")


def check_ensemble(alpha: float, gamma: float, rho: float, J: Any, K: Any) -> None:
    """Raise an `InputError` unless the arguments describe graphs that `bisection` can draw."""
    for name, degree in (("alpha", alpha), ("gamma", gamma)):
        if not 0 <= degree < np.inf:
            raise InputError(f"{name} must be finite and at least 0; got {degree}.")
    if not 0 <= rho <= 1:
        raise InputError(f"rho must be a probability between 0 and 1; got {rho}.")
    for name, weight in (("J", J), ("K", K)):
        if isinstance(weight, Real):
            if not 0 < float(weight) < np.inf:
                raise InputError(f"{name} must be a positive, finite weight; got {weight}.")
        elif not weight.support()[0] >= 0:
            raise InputError(
                f"{name} must not give negative weights; got support {weight.support()}."
            )


def draw_weights(weight: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` edge weights from a constant or a frozen SciPy distribution."""
    if isinstance(weight, Real):
        return np.full(count, float(weight))
    return weight.rvs(count, random_state=rng).astype(float)

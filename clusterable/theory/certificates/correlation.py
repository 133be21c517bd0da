"""Correlation clustering: Mathieu and Schudy's algorithm, its certificate and the noise limits."""

import math
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.inference.optimize.sdp import (
    compute_violated_weight,
    iter_relaxations,
    require_sdp_size,
    round_by_pivots,
)
from clusterable.models.encoding import canonicalize_labels, encode_labels
from clusterable.models.partitions import compute_comembership
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Kind
from clusterable.theory.certificates.certificate import Certificate
from clusterable.theory.certificates.pairs import (
    certify_pairs,
    certify_uniqueness,
    certify_with_bound,
)

_ROUNDINGS = 32


@dataclass(frozen=True, eq=False)
class CorrelationRelaxation:
    """The solution of the semidefinite relaxation.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> relaxed = cl.certificates.correlation_sdp(nx.star_graph(3))
    >>> round(float(relaxed.matrix.loc[0, 1]), 2)
    0.5
    """

    matrix: pd.DataFrame = field(repr=False)
    """The relaxed co-membership of each pair, from 0 to 1."""
    lower_bound: float
    """A lower bound on the violated weight of every clustering."""
    kind: Kind = "bound"
    """Always "bound"."""
    converged: bool = True
    """Whether the solver converged. If not, the bound holds but `matrix` is the last iterate."""


@dataclass(frozen=True)
class NoiseLimits:
    """The fractions of flipped pairs above which two planted clusters are lost, for large n.

    Examples
    --------
    >>> import clusterable as cl
    >>> limits = cl.certificates.noise_limits(100)
    >>> limits.exact_recovery < limits.detection
    True
    """

    exact_recovery: float
    """Above this, the pairs carry fewer bits than the partition, so exact recovery fails."""
    exact_recovery_all_entries: float
    """The weaker limit that comes from counting each pair twice."""
    detection: float
    """Up to about this, the top eigenvector still correlates with the truth."""
    kind: Kind = "estimate"
    """Always "estimate", since the limits hold as n grows."""


def noise_limits(n: int) -> NoiseLimits:
    """Compute the noise thresholds for two clusters, with every pair marked "same" or "different".

    The three limits are 1/2 minus sqrt(ln 2 / n), sqrt(ln 2 / 2n) and 1 / (2 sqrt(n)).

    Parameters
    ----------
    n
        The number of items.

    Returns
    -------
    NoiseLimits

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.certificates.noise_limits(100).detection
    0.45
    """
    if n < 3:
        raise InputError(f"n must be at least 3; got {n}.")
    margin = math.sqrt(math.log(2) / n)
    return NoiseLimits(0.5 - margin, 0.5 - margin / math.sqrt(2), 0.5 - 0.5 / math.sqrt(n))


def correlation_sdp(data: Any) -> CorrelationRelaxation:
    """Solve the semidefinite relaxation of correlation clustering, with triangle constraints.

    Co-membership is relaxed to the interval [0, 1], so the cost is a lower bound. Requires cvxpy.

    Parameters
    ----------
    data
        A graph of at most 300 items. If it is signed, a missing pair is unobserved; if not, a
        missing pair means "different".

    Returns
    -------
    CorrelationRelaxation

    References
    ----------
    Mathieu and Schudy (2010), Correlation clustering with noisy input.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> round(cl.certificates.correlation_sdp(nx.star_graph(3)).lower_bound, 2)
    1.5
    """
    graph = as_graph(data, "correlation_sdp")
    *_, relaxation = iter_relaxations(_build_pair_weights(graph))
    matrix = pd.DataFrame(relaxation.matrix, graph.items, graph.items)
    return CorrelationRelaxation(matrix, relaxation.lower_bound, converged=relaxation.converged)


def certify_correlation(data: Any, labels: Any) -> Certificate:
    """Prove that `labels` minimize the weight of violated pairs, or bound the optimality gap.

    Requires cvxpy.

    Parameters
    ----------
    data
        A graph of at most 300 items. If it is signed, a missing pair is unobserved; if not, a
        missing pair means "different".
    labels
        A cluster for each item: a sequence in item order, or a Series or dict by id.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> proof = cl.certificates.certify_correlation(nx.barbell_graph(4, 0), list("aaaabbbb"))
    >>> proof.energy, proof.optimal
    (1.0, True)
    """
    graph = as_graph(data, "certify_correlation")
    codes = pd.Series(encode_labels(labels, graph.items), graph.items, name="cluster")
    return certify_pairs(_build_pair_weights(graph), codes)


def mathieu_schudy(data: Any, *, random_seed: int | None = None) -> Certificate:
    """Cluster by rounding the semidefinite relaxation, and certify the result.

    Each rounding picks random pivots, pairs the singletons by a maximum matching, and applies
    improving single-item moves; the best is kept. If that is not proved optimal, an unsigned graph
    is also solved without its edges that lie in no triangle, which is the variant with the
    1 + O(n^(-1/6)) guarantee. At most 300 items; requires cvxpy.

    Parameters
    ----------
    data
        A graph of at most 300 items. If it is signed, a missing pair is unobserved; if not, a
        missing pair means "different".
    random_seed
        Seeds the roundings.

    Returns
    -------
    Certificate

    References
    ----------
    Mathieu and Schudy (2010), Correlation clustering with noisy input.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> cl.certificates.mathieu_schudy(nx.barbell_graph(4, 0), random_seed=0).labels.tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """
    graph = as_graph(data, "mathieu_schudy")
    weights, rng = _build_pair_weights(graph), make_rng(random_seed)
    candidates: list[np.ndarray] = []

    def round_relaxation(matrix: np.ndarray) -> pd.Series:
        for _ in range(_ROUNDINGS):
            rounded = _match_singletons(round_by_pivots(matrix, rng), weights)
            candidates.append(_run_local_search(rounded, weights))
        best = min(
            candidates,
            key=lambda codes: compute_violated_weight(weights, compute_comembership(codes)),
        )
        return pd.Series(canonicalize_labels(best), graph.items, name="cluster")

    for relaxation in iter_relaxations(weights):
        labels = round_relaxation(relaxation.matrix)
        if certify_with_bound(weights, labels, relaxation).optimal:
            break
    else:
        edges = weights.clip(0)
        triangle_free = (edges > 0) & (edges @ edges == 0)
        if triangle_free.any() and not graph.signed:
            *_, pruned = iter_relaxations(np.where(triangle_free, -1.0, weights))
            labels = round_relaxation(pruned.matrix)
    return certify_uniqueness(weights, labels, relaxation)


def _build_pair_weights(graph: Graph) -> np.ndarray:
    require_sdp_size(len(graph.items))
    weights = graph.adjacency.toarray()
    if not graph.signed:
        weights[weights == 0] = -1
        np.fill_diagonal(weights, 0)
    return weights


def _match_singletons(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    singletons = np.flatnonzero(np.bincount(labels)[labels] == 1)
    edges = nx.from_numpy_array(weights[np.ix_(singletons, singletons)].clip(0))
    for first, second in nx.max_weight_matching(edges):
        labels[singletons[second]] = labels[singletons[first]]
    return labels


def _run_local_search(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply the best single-item move, to any cluster or a new one, until none improves."""
    items, tolerance = np.arange(len(labels)), 1e-12 * np.abs(weights).sum(axis=1, keepdims=True)
    cluster_weights = weights @ (labels[:, None] == items)
    while (gains := cluster_weights - cluster_weights[items, labels, None] - tolerance).max() > 0:
        item, cluster = divmod(int(gains.argmax()), len(items))
        cluster_weights[:, labels[item]] -= weights[item]
        cluster_weights[:, cluster] += weights[item]
        labels[item] = cluster
    return labels

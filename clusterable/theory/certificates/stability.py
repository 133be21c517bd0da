"""Bilu-Linial stability and distinctness of a cut."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.sparse import csgraph

from clusterable.errors import InputError
from clusterable.theory.bounds import Bounds, Kind
from clusterable.theory.certificates.cuts import (
    as_cut_graph,
    decode_cut_signs,
    encode_cut_signs,
    spectral_cut,
)
from clusterable.theory.certificates.definite import bound_min_eigenvalue, is_definite

MAX_EXACT_NODES = 20


@dataclass(frozen=True, eq=False)
class CutStability:
    """The stability and distinctness of a cut.

    Let A and B be the cut and the uncut weight that leaves a set U of nodes, so that flipping U
    loses A - B. The cut is the maximum exactly when `stability` is at least 1. It then stays the
    only maximum if each weight grows by its own factor below `stability`.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> triangle = nx.Graph([(0, 1, {"weight": 4}), (1, 2, {"weight": 3}), (0, 2)])
    >>> result = cl.certificates.cut_stability(triangle)
    >>> result.labels.tolist(), result.edge_distinctness
    ([0, 1, 0], 0.5 (exact))
    """

    labels: pd.Series = field(repr=False)
    """The cut, by node."""
    stability: Bounds
    """The minimum of A / B."""
    local_stability: float
    """The minimum of A / B over single nodes."""
    vertex_distinctness: Bounds
    """The minimum of `(A - B) / min(|U|, n - |U|)`."""
    spectral_margin: float
    """If it is positive, `cut_diagonal` is guaranteed to certify the cut."""

    @property
    def edge_distinctness(self) -> Bounds:
        """The minimum of (A - B) / (A + B), a monotone function of `stability`."""
        return Bounds(
            _compute_distinctness(self.stability.lower), _compute_distinctness(self.stability.upper)
        )

    @property
    def kind(self) -> Kind:
        """Whether `stability` is exact or bounded."""
        return self.stability.kind


def cut_stability(data: Any, labels: Any = None, *, random_seed: int | None = None) -> CutStability:
    """Measure the stability of a cut of a connected graph with non-negative weights.

    Up to 20 nodes every set is tried, the values are exact, and `labels` defaults to the maximum
    cut. Up to 3,000 nodes they are bounded in O(n^3) time, and it defaults to `spectral_cut`'s:
    from below by the eigenvalues of the cut and uncut edges' Laplacians, from above by single
    nodes and the level sets of an eigenvector.

    Parameters
    ----------
    data
        A connected graph of at most 3,000 nodes, with no negative weight.
    labels
        The side of each node; by default the best cut that can be found.
    random_seed
        Seeds the solver's initialization. It can change the bounds, but not their validity.

    Returns
    -------
    CutStability

    References
    ----------
    Bilu and Linial (2012), Are stable instances easy?

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> triangle = nx.Graph([(0, 1, {"weight": 4}), (1, 2, {"weight": 3}), (0, 2)])
    >>> cl.certificates.cut_stability(triangle).stability
    3 (exact)
    """
    graph = as_cut_graph(data, "cut_stability", signed=False)
    if (component_count := csgraph.connected_components(graph.adjacency)[0]) > 1:
        raise InputError(
            f"cut_stability requires a connected graph; got {component_count} components."
        )
    weights = graph.adjacency.toarray()
    n = len(weights)
    exact = n <= MAX_EXACT_NODES
    if exact:
        sets = ((np.arange(1, 2 ** (n - 1))[:, None] >> np.arange(n)) & 1).astype(bool)
    if labels is None and exact:
        # Minimize the uncut weight: in the cut weight, heavy edges would round away light ones.
        inside = sum(np.einsum("si,si->s", side @ weights, side) for side in (sets, ~sets))
        labels = sets[np.argmin(inside)]
    elif labels is None:
        labels = spectral_cut(graph, random_seed=random_seed).labels
    signs = encode_cut_signs(labels, graph)
    uncut = weights * (signs[:, None] == signs)
    cut = weights - uncut
    if not exact:
        ratio_bound, loss_bound, sets = _compute_spectral_bounds(cut, uncut)
    cut_boundary = _compute_boundary_weights(sets, cut)
    uncut_boundary, sizes = _compute_boundary_weights(sets, uncut), sets.sum(axis=1)
    with np.errstate(divide="ignore"):
        ratio = float((cut_boundary / uncut_boundary).min())
        local = float((cut.sum(axis=1) / uncut.sum(axis=1)).min())
    loss = float(((cut_boundary - uncut_boundary) / np.minimum(sizes, n - sizes)).min())
    lowest_two = linalg.eigvalsh(weights, subset_by_index=(0, 1))
    return CutStability(
        labels=decode_cut_signs(signs, graph),
        stability=Bounds(ratio if exact else ratio_bound, ratio),
        local_stability=local,
        vertex_distinctness=Bounds(loss if exact else loss_bound, loss),
        spectral_margin=float(
            2 * weights.sum(axis=1).min() * _compute_distinctness(local) + sum(lowest_two)
        ),
    )


def _compute_distinctness(stability: float) -> float:
    return 1 - 2 / (stability + 1)


def _compute_boundary_weights(sets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each set's boundary weight, without subtraction so that zeros are exact."""
    return np.einsum("si,si->s", sets @ weights, ~sets)


def _compute_spectral_bounds(cut: np.ndarray, uncut: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Return lower bounds on stability and vertex distinctness, and candidate minimizing sets.

    A and B are the Laplacians' quadratic forms at U's indicator, relaxed here to any real vector.
    """
    n = len(cut)
    cut_laplacian, uncut_laplacian = csgraph.laplacian(cut), csgraph.laplacian(uncut)
    # A set and its complement are equivalent, so node 0 can be excluded from every set.
    # The ridge keeps the matrix definite if weights span many decades; each trial is verified.
    laplacian = (cut_laplacian + uncut_laplacian)[1:, 1:]
    laplacian += np.diag(n * np.finfo(float).eps * laplacian.diagonal())
    eigenvalues, vectors = linalg.eigh(
        uncut_laplacian[1:, 1:], laplacian, subset_by_index=(n - 2, n - 2)
    )
    ratio = np.inf
    if uncut.any():
        trials = (1 / eigenvalues[0] - 1) * (1 - np.array([1e-8, 1e-5, 1e-2]))
        proved = (
            trial
            for trial in trials[trials > 0]
            if is_definite(
                (cut_laplacian - trial * uncut_laplacian)[1:, 1:],
                2 * (cut.sum() + trial * uncut.sum()),
            )
        )
        ratio = float(next(proved, 0.0))
    # Adding a constant lifts the all-ones vector's eigenvalue above the others.
    total = cut.sum() + uncut.sum()
    fiedler_bound = bound_min_eigenvalue(cut_laplacian - uncut_laplacian + 2 * total / n, 4 * total)
    rank = np.append(0.0, vectors[:, 0]).argsort().argsort()
    sets = np.vstack([rank < np.arange(1, n)[:, None], np.eye(n, dtype=bool)])
    return ratio, min(fiedler_bound, fiedler_bound / 2), sets

"""Simulated same-or-different judgments of every pair (Mathieu and Schudy's two models)."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.containers import Graph
from clusterable.data.limits import check_dense_limit
from clusterable.errors import InputError, validate_count
from clusterable.models.blockmodels.parameters import build_adjacency, draw_edges
from clusterable.models.prior import validate_k
from clusterable.seeds import make_rng

Adversary = Callable[[np.ndarray, np.ndarray], np.ndarray]


def noisy_correlation(n: int, k: int, p: float, *, random_seed: Any = None) -> Graph:
    """Draw n items in k equally likely groups, and misjudge each pair with probability p.

    An edge means "same". There are about n^2 (1 / k + p) / 2 edges, so n is limited to 10,000.

    Parameters
    ----------
    n
        The number of items, at most 10,000.
    k
        The number of groups.
    p
        The probability that a pair is judged wrongly.
    random_seed
        Makes the result repeatable.

    Returns
    -------
    Graph
        The groups are in its `truth`.

    Examples
    --------
    >>> import clusterable as cl
    >>> graph = cl.simulate.noisy_correlation(30, 3, p=0, random_seed=0)
    >>> cl.energy(cl.models.correlation(graph), graph.truth)  # no pair is judged wrongly
    0.0
    """
    rng = make_rng(random_seed)
    labels = _draw_labels(n, k, p, rng)
    return _build_graph(draw_noisy_pairs(labels, p, rng), labels)


def semi_random_correlation(
    n: int, k: int, p: float, *, adversary: Adversary | None = None, random_seed: Any = None
) -> Graph:
    """Judge every pair "same" or "different", and let an adversary flip a random subset.

    Parameters
    ----------
    n
        The number of items, at most 10,000.
    k
        The number of groups.
    p
        The probability that a pair is marked as open to the adversary.
    adversary
        `adversary(labels, pairs)` sees the true labels and the marked pairs, a row each, and
        returns for each pair whether to judge it wrongly. The default draws a second grouping and
        flips the pairs on which that differs from the truth, so that all the noise favors it.
    random_seed
        Makes the result repeatable.

    Returns
    -------
    Graph
        The groups are in its `truth`.

    Examples
    --------
    >>> import clusterable as cl
    >>> def only_false_matches(labels, pairs):
    ...     return labels[pairs[:, 0]] != labels[pairs[:, 1]]
    >>> graph = cl.simulate.semi_random_correlation(30, 3, p=1, adversary=only_false_matches)
    >>> graph.adjacency.nnz == 30 * 29
    True
    """
    rng = make_rng(random_seed)
    labels = _draw_labels(n, k, p, rng)
    marked = _draw_marked_pairs(n, p, rng)
    if adversary is None:
        decoy = rng.integers(k, size=n)
        flipped = np.equal(*labels[marked.T]) != np.equal(*decoy[marked.T])
    else:
        flipped = np.asarray(adversary(labels.copy(), marked.copy()))
        if flipped.shape != (len(marked),) or flipped.dtype != bool:
            raise InputError(
                f"adversary must return {len(marked):,} booleans, one per pair; "
                f"got {flipped.dtype} with shape {flipped.shape}."
            )
    return _build_graph(_flip_pairs(labels, marked[flipped]), labels)


def draw_noisy_pairs(labels: np.ndarray, p: float, rng: np.random.Generator) -> sparse.csr_array:
    """Return the adjacency of pairs judged "same", with error probability `p` per pair."""
    return _flip_pairs(labels, _draw_marked_pairs(len(labels), p, rng))


def _draw_labels(n: int, k: int, p: float, rng: np.random.Generator) -> np.ndarray:
    n = validate_count("n", n)
    if not isinstance(p, Real) or not 0 <= p <= 1:
        raise InputError(f"p must be a probability in [0, 1]; got {p!r}.")
    check_dense_limit(n, "Judging every pair")
    return rng.integers(validate_k(k, n), size=n)


def _draw_marked_pairs(n: int, p: float, rng: np.random.Generator) -> np.ndarray:
    check_dense_limit(n, "Judging every pair")
    return draw_edges(np.zeros(n, int), np.array([[p * n]]), None, rng)


def _flip_pairs(labels: np.ndarray, pairs: np.ndarray) -> sparse.csr_array:
    n = len(labels)
    members = sparse.csr_array((np.ones(n), (np.arange(n), labels)))
    return abs(
        members @ members.T - sparse.eye_array(n) - build_adjacency(pairs, n)
    ).sorted_indices()


def _build_graph(adjacency: sparse.csr_array, labels: np.ndarray) -> Graph:
    items = pd.RangeIndex(len(labels))
    return Graph(items, adjacency, truth=pd.Series(labels, items, name="truth"))

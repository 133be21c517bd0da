"""Max-cut: Bilu and Linial's two algorithms, and the certificate that a cut is the maximum.

Energies are on the scale of the max-cut model: the weight of the edges left uncut.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.inference.optimize.max_cut_sdp import solve_dual_diagonal
from clusterable.models.encoding import canonicalize_labels, encode_labels
from clusterable.seeds import make_rng
from clusterable.theory.certificates.certificate import (
    Certificate,
    build_certificate,
    find_energy_step,
)
from clusterable.theory.certificates.definite import bound_min_eigenvalue, is_definite

MAX_NODES = 3000


def certify_cut(data: Any, labels: Any, *, random_seed: int | None = None) -> Certificate:
    """Prove that a cut is the maximum, or bound its optimality gap.

    For any diagonal D, every cut leaves at least (2 total + n lambda_min(W + D) - trace D) / 4
    uncut. The diagonal from `cut_diagonal` is tried first, then the diagonal that solves the
    semidefinite relaxation. Weights may be signed. O(n^3) time, for at most 3,000 nodes.

    Parameters
    ----------
    data
        A graph of at most 3,000 nodes; weights may be signed.
    labels
        The side of each node.
    random_seed
        Seeds the solver's initialization. It can change the bound, but not its validity.

    Returns
    -------
    Certificate
        Its energy is the weight left uncut.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> proof = cl.certificates.certify_cut(nx.cycle_graph(5), [0, 1, 0, 1, 0], random_seed=0)
    >>> proof.energy, proof.optimal, proof.unique  # any one of the five edges can stay uncut
    (1.0, True, False)
    """
    graph = as_cut_graph(data, "certify_cut")
    return _certify_signs(graph, encode_cut_signs(labels, graph), None, random_seed)


def cut_diagonal(data: Any, labels: Any) -> pd.Series:
    """Compute each node's cut weight minus its uncut weight: the diagonal that can certify a cut.

    With W the weights and x the cut as +1 and -1, D_ii = -x_i sum_j W_ij x_j. Then (W + D) x = 0,
    so the cut is the maximum if W + D is positive semidefinite.

    Parameters
    ----------
    data
        A graph.
    labels
        The side of each node.

    Returns
    -------
    pandas.Series
        The diagonal, by node.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> cl.certificates.cut_diagonal(nx.path_graph(4), [0, 1, 1, 0]).astype(int).tolist()
    [1, 0, 0, 1]
    """
    graph = as_graph(data, "cut_diagonal")
    return pd.Series(
        _compute_cut_diagonal(graph, encode_cut_signs(labels, graph)), graph.items, name="diagonal"
    )


def spectral_cut(data: Any, *, random_seed: int | None = None) -> Certificate:
    """Cut by the signs of the lowest eigenvector of W + D, and certify the result.

    D has the minimum trace that makes W + D positive semidefinite, so the maximum is found whenever
    it is the relaxation's only solution. O(n^3) time, for at most 3,000 nodes.

    Parameters
    ----------
    data
        A graph of at most 3,000 nodes; weights may be signed.
    random_seed
        Seeds the solver's initialization. It can change the bound, but not its validity.

    Returns
    -------
    Certificate
        Its energy is the weight left uncut.

    References
    ----------
    Bilu and Linial (2012), Are stable instances easy?

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.certificates.spectral_cut(nx.cycle_graph(6), random_seed=0)
    >>> result.labels.tolist(), result.unique
    ([0, 1, 0, 1, 0, 1], True)
    """
    graph = as_cut_graph(data, "spectral_cut")
    diagonal = solve_dual_diagonal(graph.adjacency, make_rng(random_seed))
    shifted = graph.adjacency.toarray() + np.diag(diagonal)
    eigenvector = linalg.eigh(shifted, subset_by_index=(0, 0))[1][:, 0]
    return _certify_signs(graph, np.where(eigenvector >= 0, 1.0, -1.0), diagonal, random_seed)


def greedy_cut(data: Any, *, random_seed: int | None = None) -> Certificate:
    """Merge two-sided components along their heaviest cut, smallest first, and certify the result.

    The cut is the maximum if the graph's stability exceeds sqrt(n * maximum degree). The merging
    is deterministic and takes O(n^2) time, the certificate O(n^3); at most 3,000 nodes.

    Parameters
    ----------
    data
        A graph of at most 3,000 nodes, with no negative weight.
    random_seed
        Seeds the solver's initialization. It can change the bound, but not its validity.

    Returns
    -------
    Certificate
        Its energy is the weight left uncut.

    References
    ----------
    Bilu and Linial (2012), Are stable instances easy?

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> cl.certificates.greedy_cut(nx.path_graph(4)).labels.tolist()
    [0, 1, 0, 1]
    """
    graph = as_cut_graph(data, "greedy_cut", signed=False)
    n = len(graph.items)
    # cut[flip, a, b] is the weight cut by merging components a and b, with one flipped if flip = 1.
    cut = np.stack([np.zeros((n, n)), graph.adjacency.toarray()])
    signs, component, sizes = np.ones(n), np.arange(n), np.ones(n)
    for _ in range(n - 1):
        smallest = int(sizes.argmin())
        size, sizes[smallest] = sizes[smallest], np.inf
        flip, other = divmod(int(np.where(sizes < np.inf, cut[:, smallest], -1).argmax()), n)
        members = component == smallest
        signs[members] *= 1 - 2 * flip
        component[members] = other
        sizes[other] += size
        cut[:, other] += cut[[flip, 1 - flip], smallest]
        cut[:, :, other] = cut[:, other]
    return _certify_signs(graph, signs, None, random_seed)


def as_cut_graph(data: Any, caller: str, *, signed: bool = True) -> Graph:
    """Convert `data` to a graph, and validate it for the dense max-cut methods."""
    graph = as_graph(data, caller)
    if not 2 <= len(graph.items) <= MAX_NODES:
        raise InputError(f"{caller} requires 2 to {MAX_NODES:,} nodes; got {len(graph.items):,}.")
    if graph.signed and not signed:
        raise InputError(f"{caller} requires non-negative weights; got {graph.adjacency.min():g}.")
    return graph


def encode_cut_signs(labels: Any, graph: Graph) -> np.ndarray:
    """Encode two-valued `labels` as +1 and -1."""
    codes = encode_labels(labels, graph.items)
    if codes.max() > 1:
        raise InputError(f"labels must have at most two sides; got {codes.max() + 1}.")
    return 1.0 - 2 * codes


def decode_cut_signs(signs: np.ndarray, graph: Graph) -> pd.Series:
    """Convert `signs` to labels 0 and 1, indexed by node."""
    return pd.Series(canonicalize_labels((signs < 0).astype(int)), graph.items, name="cluster")


def _compute_cut_diagonal(graph: Graph, signs: np.ndarray) -> np.ndarray:
    return -signs * (graph.adjacency @ signs)


def certify_violations(graph: Graph, labels: Any, random_seed: int | None) -> Certificate:
    """Like `certify_cut`, for the weight of uncut positive edges plus cut negative edges."""
    return _certify_violations(graph, encode_cut_signs(labels, graph), None, random_seed)


def _certify_signs(
    graph: Graph, signs: np.ndarray, diagonal: np.ndarray | None, random_seed: int | None
) -> Certificate:
    negative = float(graph.adjacency.data.clip(max=0).sum() / 2)
    return _certify_violations(graph, signs, diagonal, random_seed).shifted(negative)


def _certify_violations(
    graph: Graph, signs: np.ndarray, diagonal: np.ndarray | None, random_seed: int | None
) -> Certificate:
    """Sum only non-negative violations, so that heavy edges cannot cancel out light ones."""
    weights, edges = graph.adjacency.toarray(), graph.adjacency.data
    labels, step = decode_cut_signs(signs, graph), find_energy_step(edges)
    energy = float((weights * np.outer(signs, signs)).clip(min=0).sum() / 2)
    magnitude = 2 * np.abs(edges).sum()
    # x is in the null space, so dropping one node leaves a definite matrix iff x alone spans it.
    if is_definite((weights + np.diag(_compute_cut_diagonal(graph, signs)))[1:, 1:], magnitude):
        return build_certificate(labels, energy, energy, step, unique=True)
    if diagonal is None:
        diagonal = solve_dual_diagonal(graph.adjacency, make_rng(random_seed))
    min_eigenvalue = bound_min_eigenvalue(weights + np.diag(diagonal), magnitude)
    bound = (np.abs(edges).sum() + len(signs) * min_eigenvalue - diagonal.sum()) / 4
    return build_certificate(labels, energy, float(max(bound, 0)), step)

"""Active learning: select the items to label next."""

from typing import Any

import numpy as np
import pandas as pd

from clusterable.analysis.posterior.draws import get_item_ids, get_known_labels, get_label_draws
from clusterable.errors import validate_count
from clusterable.inference.mcmc.marginals import find_consensus
from clusterable.inference.runtime.versions import Draws
from clusterable.models.partitions import find_best_permutation
from clusterable.seeds import make_rng

MAX_DRAWS = 1000
MAX_OPERATIONS = 2e11  # multiply-adds; larger problems use fewer draws
CHUNK_SIZE = 2**23  # number of indicators in memory at once


def suggest(
    idata: Draws, count: int = 10, *, items: pd.Index | None = None, random_seed: Any = 0
) -> list[Any]:
    """Suggest the items whose labels would remove the most uncertainty.

    Each cluster without a known item first contributes its most typical member. The other items
    are ranked by the expected reduction, on observing the label, in the posterior variance of all
    items' cluster indicators. Each selection is regressed out of the draws before the next, so
    that suggestions are not redundant. If too few items vary across the draws, the rest are
    selected at random. Known items are never suggested.

    Time grows as draws^2 x items x k, with at most 1,000 draws used.

    Parameters
    ----------
    idata
        Draws from `cl.sample` or `pm.sample`.
    count
        The number of items to suggest.
    items
        The data's ids. Draws store ids of custom classes as text; pass `items` to get the original
        objects.
    random_seed
        Seed for any random selections.

    Returns
    -------
    list
        Ids, the most useful first.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.modularity(nx.barbell_graph(5, 0), 2, beta=8)
    >>> idata = cl.sample(model, 200, tune=100, random_seed=0, progressbar=False)
    >>> sorted(node // 5 for node in cl.suggest(idata, 2))  # one from each clique
    [0, 1]
    """
    count = validate_count("count", count, 0)
    draws = get_label_draws(idata)
    table = get_known_labels(idata)
    known, named_count = np.full(draws.shape[-1], -1), 0
    if table is not None:
        rows, columns = table.to_numpy().nonzero()
        known[rows], named_count = columns, table.shape[1]
    labels = _thin_draws(draws.to_numpy().reshape(-1, len(known)), MAX_DRAWS)
    reference = find_consensus(labels, named_count)
    labels = np.array(
        [find_best_permutation(row, reference, named_count)[row] for row in labels], labels.dtype
    )
    order = make_rng(random_seed).permutation(np.flatnonzero(known < 0))
    uncertain = order[(labels != labels[0]).any(axis=0)[order]]
    representatives = _select_typical_members(labels, known, order)[:count]
    ranked = _rank_by_information(labels[:, uncertain], count - len(representatives))
    chosen = pd.unique(np.concatenate([representatives, uncertain[ranked], order]))[:count]
    return (get_item_ids(idata) if items is None else items)[chosen].tolist()


def _thin_draws(rows: np.ndarray, max_count: float) -> np.ndarray:
    return rows[:: int(np.ceil(len(rows) / max_count))]


def _select_typical_members(
    labels: np.ndarray, known: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Select the most probable member of each cluster without a known item, largest first."""
    probabilities = np.array([(labels == label).mean(axis=0) for label in range(labels.max() + 1)])
    modes = probabilities.argmax(axis=0)
    by_confidence = candidates[np.argsort(-probabilities.max(axis=0)[candidates], kind="stable")]
    clusters, first = np.unique(modes[by_confidence], return_index=True)
    by_size = np.argsort(-np.bincount(modes)[clusters], kind="stable")
    return by_confidence[first[by_size]][~np.isin(clusters[by_size], known)]


def _rank_by_information(labels: np.ndarray, count: int) -> np.ndarray:
    """Rank the columns, the first `count` greedily, using the Gram matrix of the draws."""
    if not count or not labels.size:
        return np.zeros(0, int)
    k = int(labels.max()) + 1
    labels = _thin_draws(labels, max(np.sqrt(MAX_OPERATIONS / (labels.shape[1] * k)), 100))
    chunks = np.array_split(labels, min(labels.size * k // CHUNK_SIZE + 1, labels.shape[1]), axis=1)
    gram = np.zeros((len(labels), len(labels)), np.float32)
    for chunk in chunks:
        flat = _build_indicators(chunk, k)[0].reshape(len(labels), -1)
        gram += flat @ flat.T
    chunk_gains = []
    for chunk in chunks:
        indicators, probabilities = _build_indicators(chunk, k)
        chunk_gains.append(
            _compute_gains(gram, np.tensordot(gram, indicators, 1), indicators, probabilities)
        )
    ranked = np.argsort(-np.concatenate(chunk_gains), kind="stable")
    # Each selection removes k - 1 dimensions; past half of the draws, keep the initial ranking.
    rounds = min(count, len(ranked), len(labels) // (2 * k))
    shortlist = ranked[: 200 + 4 * rounds]
    residuals, probabilities = _build_indicators(labels[:, shortlist], k)
    images = np.tensordot(gram, residuals, 1)
    chosen: list[int] = []
    for _ in range(rounds):
        gains = _compute_gains(gram, images, residuals, probabilities)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        directions, singular_values, _ = np.linalg.svd(
            residuals[:, chosen[-1]], full_matrices=False
        )
        basis = directions[:, singular_values > 1e-2]
        explained = np.tensordot(basis.T, residuals, 1)
        residuals -= np.tensordot(basis, explained, 1)
        images -= np.tensordot(gram @ basis, explained, 1)
        images -= np.tensordot(basis, np.tensordot(basis.T, images, 1), 1)
        gram -= basis @ (basis.T @ gram)
        gram -= (gram @ basis) @ basis.T
    return np.concatenate([shortlist[chosen], ranked])


def _build_indicators(labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return centered one-hot indicators, of shape (draws, items, k), and their means."""
    indicators = (labels[:, :, None] == np.arange(k)).astype(np.float32)
    probabilities = indicators.mean(axis=0)
    return indicators - probabilities, probabilities


def _compute_gains(
    gram: np.ndarray, images: np.ndarray, indicators: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Per item, sum over labels of (squared covariances with all indicators) / label probability.

    `images` is gram @ indicators. The diagonal of `gram` is excluded, since it would add the
    sampling noise of every unrelated item.
    """
    off_diagonal = images - gram.diagonal()[:, None, None] * indicators
    squares = np.einsum("dil,dil->il", off_diagonal, indicators)
    return (squares / np.maximum(probabilities, 1 / len(gram))).sum(axis=1)

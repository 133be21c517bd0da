"""Leave-one-item-out likelihoods, with the item's own label marginalized.

A likelihood given the item's drawn label rewards a model for having more labels to choose from.
The posterior divided by the marginalized likelihood is the posterior without the item's data,
which is what the importance sampling of `az.loo` assumes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp

from clusterable.models.space import LabelSpace

CHUNK_CELLS = 2**21
HARD_LINK_LOG_ODDS = 1e4  # finite, so that hard links can be summed and subtracted


def build_memberships(space: LabelSpace, labels: np.ndarray) -> sparse.csr_array:
    """Return the (items, labels) indicator matrix; if k is free, its last column is empty."""
    shape = space.n, space.k or int(labels.max()) + 2
    return sparse.csr_array((np.ones(space.n), labels, np.arange(space.n + 1)), shape)


def marginalize_labels(
    space: LabelSpace,
    memberships: sparse.csr_array,
    compute_costs: Callable[[slice], np.ndarray],
    cells_per_item: int,
    weights: Any = 1.0,
) -> np.ndarray:
    """Return -ln p(item's data | the other items' labels) for each item.

    `compute_costs(rows)` returns -ln p(data | label) by item and label, using arrays of about
    `cells_per_item` cells per item. `weights` multiplies the label space's prior.
    """
    log_weights = np.broadcast_to(np.log(np.maximum(weights, 1e-300)), memberships.shape)
    chunk_size, costs = max(CHUNK_CELLS // cells_per_item, 1), np.empty(space.n)
    for start in range(0, space.n, chunk_size):
        rows = slice(start, start + chunk_size)
        log_prior = log_weights[rows] + _compute_conditional_prior(space, memberships, rows)
        costs[rows] = -logsumexp(log_softmax(log_prior, axis=1) - compute_costs(rows), axis=1)
    return costs


def _compute_conditional_prior(
    space: LabelSpace, memberships: sparse.csr_array, rows: slice
) -> np.ndarray:
    """Return the unnormalized log prior of each label of `rows`, given all other labels."""
    current, links = memberships[rows].toarray(), space.links[rows]
    links.data = links.data.clip(-HARD_LINK_LOG_ODDS, HARD_LINK_LOG_ODDS)
    log_prior = (links @ memberships).toarray()
    if len(space.log_odds):
        log_prior += space.log_odds[rows]
    if space.k is None:
        other_sizes = (memberships.sum(axis=0) - current).astype(int)
        if space.partition:
            size_terms, count_terms = space.partition_tables
            used_counts = np.count_nonzero(other_sizes, axis=1)[:, None] + (other_sizes == 0)
            log_prior += np.diff(size_terms)[other_sizes] + count_terms[used_counts]
        log_prior[:, :-1][other_sizes[:, :-1] == 0] = -np.inf  # the last label is the empty one
    return np.where((space.known[rows, None] < 0) | (current > 0), log_prior, -np.inf)

"""The normalizing constant of a label space's prior."""

import math

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy

from clusterable.models.space import LabelSpace


def compute_log_volume(space: LabelSpace) -> float:
    """Return the log of the total prior weight; exchangeable labelings count once.

    It is NaN where there is no closed form: with links, or with likely labels under a constraint
    on the sizes.
    """
    free_count, k = len(space.movable), space.k
    known_counts = np.bincount(space.known[space.known >= 0], minlength=space.slots)
    known_counts[0] += space.background
    if space.links.nnz:
        return np.nan
    if len(space.log_odds):
        if space.nonempty or space.sizes is not None or space.partition:
            return np.nan
        allowed = (space.known[:, None] < 0) | (space.known[:, None] == np.arange(space.slots))
        return float(logsumexp(space.log_odds, axis=1, b=allowed).sum())
    if space.partition:
        return space.partition.log_mass(space.taken, free_count)
    if k is None:  # Dobinski's formula, with one additional urn per named cluster
        urns = np.arange(2 * free_count + 50)
        log_terms = xlogy(free_count, urns + len(space.names)) - gammaln(urns + 1)
        return float(logsumexp(log_terms) - 1)
    if space.sizes is not None:
        capacity = space.sizes - known_counts
        log_count = gammaln(capacity.sum() + 1) - gammaln(capacity + 1).sum()
        # A pseudo-item fills one unit of excess capacity; with more, this would overcount.
        return float(log_count) if capacity.sum() - free_count <= 1 else np.nan
    if not space.nonempty:
        return free_count * math.log(k)
    empty_count = int((known_counts == 0).sum())
    if empty_count * math.exp(-free_count / k) < 1e-15:  # an empty cluster is negligibly rare
        log_surjections = free_count * math.log(k)
    else:
        terms = (
            (-1) ** j * math.comb(empty_count, j) * (k - j) ** free_count
            for j in range(empty_count + 1)
        )
        log_surjections = math.log(sum(terms))
    return log_surjections - math.lgamma(k - len(space.names) + 1)

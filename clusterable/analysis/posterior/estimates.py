"""Summaries of a posterior over partitions: cluster count, point estimate and credible ball."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import xlogy

from clusterable.analysis.posterior.draws import (
    get_constant,
    get_item_ids,
    get_known_labels,
    get_label_draws,
)
from clusterable.analysis.posterior.loss_minimization import minimize_loss
from clusterable.errors import InputError
from clusterable.inference.runtime.versions import Draws
from clusterable.models.encoding import canonicalize_labels, pad_names
from clusterable.models.partitions import compute_contingency


def posterior_k(idata: Draws) -> pd.Series:
    """The posterior probability of each number of clusters.

    Counts non-empty clusters, excluding a mixture's background component. Very small clusters
    are included, so `point_estimate` often has fewer.

    Parameters
    ----------
    idata
        Draws from `cl.sample` or `pm.sample`.

    Returns
    -------
    pandas.Series
        The fraction of draws with each k, from the minimum sampled k to the maximum.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(150, [[0, 0], [8, 0], [0, 8]], random_seed=0)
    >>> idata = cl.sample(cl.models.mixture(points, None), random_seed=0, progressbar=False)
    >>> int(cl.posterior_k(idata).idxmax())
    3
    """
    counts = _count_clusters(idata, _get_label_rows(idata))
    probabilities = np.bincount(counts)[counts.min() :] / len(counts)
    return pd.Series(
        probabilities, pd.RangeIndex(counts.min(), counts.max() + 1, name="k"), name="probability"
    )


def point_estimate(idata: Draws, loss: str = "vi") -> pd.Series:
    """Find the partition with minimum expected loss, which need not be one of the draws.

    Uses local search against up to 400 evenly spaced draws, in O(n k) time per draw.

    Parameters
    ----------
    idata
        Draws from `cl.sample` or `pm.sample`.
    loss
        "vi", the variation of information (Wade and Ghahramani 2018), or "binder", the number of
        pairs on which two partitions disagree. Binder's loss tends to isolate uncertain items.

    Returns
    -------
    pandas.Series
        A label for each item. Known names are kept, and other clusters are numbered in order of
        first appearance.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(150, [[0, 0], [8, 0], [0, 8]], random_seed=0)
    >>> idata = cl.sample(cl.models.mixture(points, None), random_seed=0, progressbar=False)
    >>> cl.overlap(cl.point_estimate(idata), points.truth)
    1.0
    """
    return _to_label_series(idata, estimate_codes(idata, loss))


def estimate_codes(idata: Draws, loss: str = "vi") -> np.ndarray:
    """Return `point_estimate` as integer codes; the known names take the lowest codes."""
    rows, table = _get_label_rows(idata), get_known_labels(idata)
    indicators = np.zeros((rows.shape[1], 0)) if table is None else table.to_numpy()
    known, named_count = indicators @ np.arange(1, indicators.shape[1] + 1) - 1, indicators.shape[1]
    terms = _compute_loss_terms(loss, rows.shape[1])
    return canonicalize_labels(
        minimize_loss(rows, terms, known.astype(np.int64), named_count), named_count
    )


@dataclass(frozen=True)
class CredibleBall:
    """The smallest ball of partitions around the point estimate that holds a given probability.

    Attributes
    ----------
    centre : pandas.Series
        The point estimate.
    radius : float
        In nats for the variation of information, or as a fraction of all pairs for Binder's loss.
    coarsest, finest : pandas.Series
        The farthest draw in the ball among those with the fewest, and the most, clusters.
    farthest : pandas.Series
        The draw in the ball that is farthest from the centre.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(90, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> idata = cl.sample(cl.models.mixture(points, None), 200, random_seed=0, progressbar=False)
    >>> cl.credible_ball(idata).centre.nunique()
    3
    """

    centre: pd.Series
    radius: float
    coarsest: pd.Series
    finest: pd.Series
    farthest: pd.Series

    def __repr__(self) -> str:
        counts = (labels.nunique() for labels in (self.centre, self.coarsest, self.finest))
        text = "A ball of radius {:.3g} around {} clusters; its partitions have {} to {}."
        return text.format(self.radius, *counts)


def credible_ball(idata: Draws, probability: float = 0.95, loss: str = "vi") -> CredibleBall:
    """Compute the credible ball around the point estimate (Wade and Ghahramani 2018).

    Parameters
    ----------
    idata
        Draws from `cl.sample` or `pm.sample`.
    probability
        The fraction of draws that the ball contains.
    loss
        The distance between partitions: "vi" or "binder", as for `point_estimate`.

    Returns
    -------
    CredibleBall
        Its centre, its radius, and the partitions at its bounds.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(150, [[0, 0], [9, 0], [0, 4]], random_seed=0)
    >>> idata = cl.sample(cl.models.mixture(points, None), random_seed=0, progressbar=False)
    >>> cl.credible_ball(idata, 0.5).radius < cl.credible_ball(idata, 0.95).radius
    True
    """
    if not isinstance(probability, Real) or not 0 < probability <= 1:
        raise InputError(f"probability must be above 0 and at most 1; got {probability!r}.")
    rows, center = _get_label_rows(idata), estimate_codes(idata, loss)
    loss_terms = _compute_loss_terms(loss, len(center))
    tables = (compute_contingency(center, row) for row in rows)
    sums = [
        loss_terms[table.sum(axis=0)].sum()
        + loss_terms[table.sum(axis=1)].sum()
        - 2 * loss_terms[table].sum()
        for table in tables
    ]
    pairs = max(len(center) * (len(center) - 1), 1)
    distances = np.maximum(sums, 0) / (len(center) if loss == "vi" else pairs)
    radius = np.quantile(distances, probability, method="inverted_cdf")
    inside, counts = distances <= radius, _count_clusters(idata, rows)

    def find_farthest(mask: np.ndarray) -> pd.Series:
        return _to_label_series(idata, rows[np.where(inside & mask, distances, -1).argmax()])

    coarsest, finest = (
        find_farthest(counts == extreme(counts[inside])) for extreme in (np.min, np.max)
    )
    return CredibleBall(
        _to_label_series(idata, center), float(radius), coarsest, finest, find_farthest(inside)
    )


def _compute_loss_terms(loss: str, n: int) -> np.ndarray:
    """Tabulate the loss term f(cluster size) for sizes 0 to n + 1."""
    if not isinstance(loss, str) or loss not in ("vi", "binder"):
        raise InputError(f'loss must be "vi" or "binder"; got {loss!r}.')
    sizes = np.arange(n + 2.0)
    return xlogy(sizes, sizes) if loss == "vi" else sizes**2


def _get_label_rows(idata: Draws) -> np.ndarray:
    labels = get_label_draws(idata).to_numpy()
    return labels.reshape(-1, labels.shape[-1])


def _count_clusters(idata: Draws, rows: np.ndarray) -> np.ndarray:
    first = int(get_constant(idata, "background") is not None)
    return np.array([np.count_nonzero(np.bincount(row)[first:]) for row in rows])


def get_cluster_names(idata: Draws, count: int) -> pd.Index:
    """Return at least `count` cluster names: the known names, then unused integers."""
    table = get_known_labels(idata)
    return pad_names(() if table is None else tuple(table.columns), count)


def _to_label_series(idata: Draws, codes: np.ndarray) -> pd.Series:
    names = get_cluster_names(idata, int(codes.max()) + 1)
    return pd.Series(np.asarray(names[codes]), get_item_ids(idata), name="cluster")

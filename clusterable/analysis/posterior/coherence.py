"""The coherence matrix: pairwise co-clustering probabilities."""

from collections.abc import Sized
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from clusterable.analysis.posterior.agreement import (
    count_shared_pairs,
    fill_coherence,
    pack_bit_planes,
)
from clusterable.analysis.posterior.draws import get_item_ids, get_label_draws
from clusterable.data.limits import MAX_DENSE_ITEMS, check_dense_limit
from clusterable.errors import InputError, format_names
from clusterable.inference.enumeration import exact
from clusterable.inference.mcmc.sampling import sample
from clusterable.models.encoding import order_labels
from clusterable.models.pymc.target import get_target
from clusterable.seeds import make_rng

MAX_ROUTE_ERROR = 0.1  # default limit on an approximate route's mean absolute error over pairs
_MAX_SCORE_READS = 2e7  # budget of label reads in `compute_coherence_score`


def coherence(
    source: Any,
    *,
    items: Any = None,
    others: Any = None,
    pairs: Any = None,
    clusters: Any = None,
    method: str = "tempering",
    **options: Any,
) -> Any:
    """Compute the probability that two items share a cluster, as a DataFrame indexed by id.

    The full matrix takes O(n^2 draws / 64) time and is limited to 10,000 items. A block, a list
    of pairs, or the means by cluster can be requested at any size.

    Parameters
    ----------
    source
        Posterior draws, or a model.
    items, others
        Ids of the rows and columns of a block. `others` defaults to `items`.
    pairs
        A list of (id, id), for a Series of their entries.
    clusters
        Labels, for the mean entry within and between their clusters.
    method
        Inference method for a model. "tempering" calls `cl.sample`, "exact" enumerates, and the
        approximate routes are listed in the manual.
    **options
        Passed to the method.

    Returns
    -------
    pandas.DataFrame, or a Series for `pairs`

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.correlation(nx.path_graph(4), beta=0)
    >>> print(cl.coherence(model, method="exact").loc[0, 1].round(3))
    0.333
    """
    ids = None
    if (items is not None or others is not None) + (pairs is not None) + (clusters is not None) > 1:
        raise InputError("Expected at most one of items/others, pairs and clusters; got several.")
    if isinstance(source, pm.Model):
        if method != "tempering":
            if any(part is not None for part in (items, others, pairs, clusters)):
                raise InputError(
                    f"items, others, pairs and clusters require method='tempering'; got {method!r}."
                )
            if method == "exact":
                return exact(source, **options).coherence
            return _run_checked_route(source, method, **options)
        ids, source = get_target(source).energy.space.items, sample(source, **options)
    elif options or method != "tempering":
        raise InputError(
            f"method and options apply to a model, but source is draws; got method={method!r} "
            f"and options {list(options)}."
        )
    labels = get_label_draws(source)
    ids = get_item_ids(source) if ids is None else ids
    rows = labels.to_numpy().reshape(-1, len(ids))
    if pairs is not None:
        pairs = list(pairs.itertuples(index=False) if isinstance(pairs, pd.DataFrame) else pairs)
        if invalid := [pair for pair in pairs if not isinstance(pair, Sized) or len(pair) != 2]:
            raise InputError(f"pairs must be a list of (id, id); got the element {invalid[0]!r}.")
        first, second = (_find_indices(ids, [pair[end] for pair in pairs]) for end in (0, 1))
        fractions = sum(row[first] == row[second] for row in rows) / len(rows)
        return pd.Series(fractions, pd.MultiIndex.from_arrays([ids[first], ids[second]]))
    if clusters is not None:
        return _average_by_cluster(rows, order_labels(clusters, ids))
    left = _find_indices(ids, items)
    right = left if others is None else _find_indices(ids, others)
    return pd.DataFrame(
        compute_coherence_block(rows, left, right), ids[left], ids[right], copy=False
    )


def _run_checked_route(
    model: pm.Model, method: str, *, random_seed: Any = None, **options: Any
) -> pd.DataFrame:
    """Run an approximate route. Its bias has no bound, so measure it by a short tempered run."""
    from clusterable.analysis.routes import (
        compute_route_coherence,  # deferred: imports scikit-learn
    )

    rng = make_rng(random_seed)
    max_error = options.pop("max_error", None if options else MAX_ROUTE_ERROR)
    table = compute_route_coherence(model, method, random_seed=rng, **options)
    if max_error is not None:
        sampled = coherence(sample(model, 500, tune=250, random_seed=rng, progressbar=False))
        errors = np.abs(table.to_numpy() - sampled.to_numpy())
        table.attrs["error"] = error = float(errors.sum() / max(errors.size - len(errors), 1))
        if error > max_error:
            raise InputError(
                f"method={method!r} is off by {error:.2f} on average, above max_error={max_error}; "
                "use the default method, or pass max_error=None to skip this check."
            )
    return table


def compute_coherence_block(rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Compute the coherence between item indices `left` and `right`; `rows` is (draws, items)."""
    if len(left) * len(right) > MAX_DENSE_ITEMS**2:
        raise InputError(
            f"A coherence matrix of {len(left):,} by {len(right):,} exceeds the limit of "
            f"{MAX_DENSE_ITEMS:,} squared; pass items=, pairs= or clusters= to cl.coherence."
        )
    planes, block = pack_bit_planes(rows), np.empty((len(left), len(right)))
    fractions = np.arange(len(rows), -1, -1) / len(rows)
    fill_coherence(planes.take(left, axis=2), planes.take(right, axis=2), fractions, block)
    return block


def compute_coherence_score(rows: np.ndarray) -> float:
    """H = 1 - mean(M (1 - M)) / (m (1 - m)), for the coherence matrix M and its mean m over pairs.

    H is 0 when all entries are equal and 1 when M is binary. Two draws disagree on a fraction
    2 mean(M (1 - M)) of pairs, so M is never formed: this compares 16 to 2,000 evenly spaced rows
    of labels, in O(n) time per comparison. Returns NaN for one row, or if m is 0 or 1.
    """
    n = rows.shape[-1]
    rows = rows.reshape(-1, n)
    count = min(len(rows), int(np.clip(np.sqrt(2 * _MAX_SCORE_READS / n), 16, 2000)))
    rows = rows[np.linspace(0, len(rows) - 1, count).round().astype(int)]
    together, pairs = count_shared_pairs(rows, np.zeros_like(rows[0])).mean(), n * (n - 1) / 2
    if count < 2 or together in (0, pairs):
        return np.nan
    shared_pairs = sum(
        count_shared_pairs(rows[:row], rows[row]).sum(dtype=float) for row in range(1, count)
    )
    disagreeing_pairs = together - shared_pairs / (count * (count - 1) / 2)
    return float(max(1 - disagreeing_pairs / (together * (1 - together / pairs)), 0))


def _find_indices(ids: pd.Index, requested: Any) -> np.ndarray:
    if requested is None:
        return np.arange(len(ids))
    if isinstance(requested, str) or not np.iterable(requested):
        raise InputError(f"items and others must each be a list of ids; got {requested!r}.")
    requested = pd.Index(list(requested), tupleize_cols=False)
    positions = ids.to_flat_index().get_indexer(requested)
    if (positions < 0).any():
        raise InputError(f"source has no item {format_names(requested[positions < 0])}.")
    return positions


def _average_by_cluster(rows: np.ndarray, clusters: np.ndarray) -> pd.DataFrame:
    codes, names = pd.factorize(clusters, sort=True)
    count, width = len(names), int(rows.max()) + 1
    check_dense_limit(count, "Coherence by cluster")
    together = np.zeros((count, count))
    for row in rows:
        table = np.bincount(codes * width + row, minlength=count * width).reshape(count, width)
        together += table.astype(float) @ table.T
    sizes = np.bincount(codes)
    with np.errstate(invalid="ignore"):  # a singleton cluster has no pairs
        mean = (together / len(rows) - np.diag(sizes)) / (np.outer(sizes, sizes) - np.diag(sizes))
    return pd.DataFrame(mean, names, names)

"""Overlaps between independent chains, and per-item overlaps."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from clusterable.analysis.posterior.draws import get_item_ids, get_label_draws
from clusterable.errors import InputError
from clusterable.inference.mcmc.marginals import compute_marginals, find_consensus
from clusterable.inference.runtime.versions import Draws
from clusterable.models.encoding import encode_labels
from clusterable.models.partitions import compute_partition_distance

MAX_DRAWS = 250  # per chain


def replica_overlap(idata: Draws) -> xr.DataArray:
    """Compute the overlap between simultaneous draws of each pair of chains; needs no truth.

    Its distribution is P(q) of spin-glass theory: near 0 without structure, one peak for one
    clustering, several for rivals. If the model generated the data, a draw overlaps the truth as
    much as it overlaps another draw. Up to 250 evenly spaced draws are used.

    Parameters
    ----------
    idata
        Draws from `cl.sample` or `pm.sample`.

    Returns
    -------
    xarray.DataArray
        A value for each pair of chains and each draw.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.modularity(nx.barbell_graph(5, 0), 2, beta=8)
    >>> idata = cl.sample(model, 200, tune=100, random_seed=0, progressbar=False)
    >>> bool(cl.replica_overlap(idata).mean() > 0.9)
    True
    """
    labels = _thin_draws(idata)
    pairs = list(combinations(range(labels.sizes["chain"]), 2))
    if not pairs:
        raise InputError(f"idata must have at least two chains; got {labels.sizes['chain']}.")
    rows = labels.to_numpy()
    distances = [list(map(compute_partition_distance, rows[a], rows[b])) for a, b in pairs]
    accuracy = 1 - np.array(distances)
    largest = np.array([[_compute_majority_fraction(row) for row in chain] for chain in rows])
    baseline = np.array([(largest[a] + largest[b]) / 2 for a, b in pairs])
    coords = {"chains": [f"{a}, {b}" for a, b in pairs], "draw": labels["draw"].to_numpy()}
    return xr.DataArray(_correct_for_baseline(np.array(accuracy), baseline), coords, name="overlap")


def item_overlap(idata: Draws, truth: Any = None) -> pd.Series:
    """Compute how often each item's sampled label matches `truth` or, without it, another draw.

    Scaled like `overlap`: 1 is always, and 0 is the accuracy of predicting the largest group.

    Parameters
    ----------
    idata
        Draws from `cl.sample` or `pm.sample`.
    truth
        The true label of each item.

    Returns
    -------
    pandas.Series
        A value for each item.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.modularity(nx.barbell_graph(5, 0), 2, beta=8)
    >>> idata = cl.sample(model, 200, tune=100, random_seed=0, progressbar=False)
    >>> bool(cl.item_overlap(idata).min() > 0.9)
    True
    """
    labels = _thin_draws(idata)
    items, rows = get_item_ids(idata), labels.to_numpy().reshape(-1, labels.shape[-1])
    if truth is None:
        agreement = (compute_marginals(rows, find_consensus(rows)) ** 2).sum(axis=1)
        baseline = sum(map(_compute_majority_fraction, rows)) / len(rows)
    else:
        codes = encode_labels(truth, items)
        agreement = compute_marginals(rows, codes)[np.arange(len(codes)), codes]
        baseline = _compute_majority_fraction(codes)
    return pd.Series(_correct_for_baseline(agreement, baseline), items, name="overlap")


def _thin_draws(idata: Draws) -> xr.DataArray:
    labels = get_label_draws(idata)
    return labels.isel(draw=slice(None, None, -(-labels.sizes["draw"] // MAX_DRAWS)))


def _compute_majority_fraction(labels: np.ndarray) -> float:
    return np.bincount(labels).max() / len(labels)


def _correct_for_baseline(accuracy: Any, baseline: Any) -> np.ndarray:
    return (accuracy - baseline) / np.maximum(1 - baseline, 1e-12)

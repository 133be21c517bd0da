"""Metacriteria: estimates that evaluate the data and an algorithm jointly.

A `clusterer` is a scikit-learn clusterer, or a function of the data that returns a model or labels,
such as `cl.models.kmeans`. If `k` is given it becomes the estimator's number of clusters, or the
function's second argument. Each estimate costs a stated number of fits, run in parallel on `cores`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform
from sklearn.metrics import pairwise_distances_argmin

from clusterable.data.containers import Data, Graph, Points
from clusterable.errors import InputError
from clusterable.inference.runtime.parallel import run_jobs
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.partitions import compute_cluster_means, compute_partition_distance
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Kind
from clusterable.theory.criteria.fitting import drop_incomplete, fit_clusterer, select_items

Generator = np.random.Generator


@dataclass(frozen=True)
class Estimate:
    """A mean over random repeats, and its Monte Carlo standard error.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> cl.criteria.stability(points, KMeans(3, n_init=5), repeats=3, random_seed=0)
    Estimate(value=0.0, standard_error=0.0, kind='estimate')
    """

    value: float
    """The mean."""
    standard_error: float
    """The Monte Carlo standard error of the mean."""
    kind: Kind = "estimate"
    """Always "estimate"."""


@dataclass(frozen=True)
class Generalisation:
    """How a sample's clustering, extended to all items, differs from one fitted to them all.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> result = cl.criteria.generalisation(points, KMeans(3, n_init=5), repeats=3, random_seed=0)
    >>> abs(result.cost_gap.value) < 1e-9
    True
    """

    distance: Estimate
    """The fraction of the items on which the two disagree."""
    cost_gap: Estimate
    """The extra cost per item of the extended clustering."""
    kind: Kind = "estimate"
    """Always "estimate"."""


def stability(
    data: Any,
    clusterer: Any,
    k: int | None = None,
    *,
    share: float = 0.8,
    jitter: float = 0.0,
    repeats: int = 10,
    cores: int = 1,
    random_seed: int | None = None,
) -> Estimate:
    """Measure the disagreement between fits to random subsamples.

    Near 0 is stable. That shows only that the optimum is unique, so a wrong k can be stable too.

    Parameters
    ----------
    data
        Points, distances or a graph.
    clusterer
        A scikit-learn clusterer or pipeline, or a function of the data that returns a model or
        labels, such as `cl.models.kmeans`.
    k
        The estimator's number of clusters, or the function's second argument.
    share
        The fraction of the items in each subsample; above 0.5.
    jitter
        The scale of Gaussian noise added to points, in standard deviations of each column.
    repeats
        The number of fits to compare; at least 3.
    cores
        The number of cores. The result does not depend on it.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    Estimate
        The mean fraction of their common items on which two fits disagree.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> cl.criteria.stability(points, KMeans(3, n_init=5), repeats=3, random_seed=0).value
    0.0
    """
    data = drop_incomplete(data)
    size = _get_sample_size(data, share, repeats)
    if 2 * size <= len(data.items):
        raise InputError(f"share must be above 0.5 so that subsamples overlap; got {share}.")
    if jitter and not isinstance(data, Points):
        raise InputError(f"jitter={jitter} requires Points; got {type(data).__name__}.")

    def fit_subsample(rng: Generator) -> np.ndarray:
        indices = rng.choice(len(data.items), size, replace=False)
        sample = select_items(data, indices)
        if isinstance(sample, Points):
            noise_std = jitter * sample.values.std(axis=0)
            sample = replace(sample, values=rng.normal(sample.values, noise_std))
        codes = np.full(len(data.items), -1)
        codes[indices] = fit_clusterer(sample, clusterer, k, rng).codes
        return codes

    def compute_distance(first: np.ndarray, second: np.ndarray) -> float:
        shared = (first >= 0) & (second >= 0)
        return compute_partition_distance(first[shared], second[shared])

    runs = run_repeats(fit_subsample, repeats, cores, random_seed)
    by_run = squareform([compute_distance(*pair) for pair in combinations(runs, 2)]).sum(axis=1)
    mean = _estimate_mean(by_run / (repeats - 1))
    # Pairs that share a run are dependent: each run enters the mean twice.
    return replace(mean, standard_error=2 * mean.standard_error)


def convergence(
    data: Any,
    clusterer: Any,
    k: int | None = None,
    *,
    shares: Sequence[float] = (0.125, 0.25, 0.5, 1.0),
    repeats: int = 5,
    cores: int = 1,
    random_seed: int | None = None,
) -> pd.DataFrame:
    """Measure whether fits to nested samples agree more as the sample size grows.

    Parameters
    ----------
    data
        Points, distances or a graph.
    clusterer
        A scikit-learn clusterer or pipeline, or a function of the data that returns a model or
        labels, such as `cl.models.kmeans`.
    k
        The estimator's number of clusters, or the function's second argument.
    shares
        The sample sizes, as fractions of the items. Each takes `repeats` fits.
    repeats
        The number of repeats; at least 3.
    cores
        The number of cores. The result does not depend on it.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    pandas.DataFrame
        By sample size, the `value` and `standard_error` of the fraction of items on which its fit
        disagrees with that of the previous size. It should tend to 0.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> table = cl.criteria.convergence(points, KMeans(3, n_init=5), shares=[0.5, 1], random_seed=0)
    >>> table["value"].to_dict()
    {60: 0.0}
    """
    data = drop_incomplete(data)
    sizes = sorted({_get_sample_size(data, fraction, repeats) for fraction in shares})
    if len(sizes) < 2:
        raise InputError(f"shares must give at least two distinct sample sizes; got {sizes}.")

    def fit_nested_samples(rng: Generator) -> list[float]:
        order = rng.permutation(len(data.items))
        fits = [
            fit_clusterer(select_items(data, order[:size]), clusterer, k, rng).codes
            for size in sizes
        ]
        return [
            compute_partition_distance(small, large[: len(small)])
            for small, large in pairwise(fits)
        ]

    by_size = np.transpose(run_repeats(fit_nested_samples, repeats, cores, random_seed))
    return pd.DataFrame(map(_estimate_mean, by_size), pd.Index(sizes[1:], name="items"))


def generalisation(
    data: Any,
    clusterer: Any,
    k: int | None = None,
    *,
    share: float = 0.5,
    repeats: int = 10,
    cores: int = 1,
    random_seed: int | None = None,
) -> Generalisation:
    """Fit a subsample, extend its labels to the other items, and compare with a fit to all items.

    Items are assigned to the nearest center (points), the nearest medoid (distances) or the cluster
    with the greatest mean edge weight (graphs). `cost_gap` is per item, in the model's energy;
    without a model, in that of k-means, modularity or correlation. Takes `repeats` + 1 fits.

    Parameters
    ----------
    data
        Points, distances or a graph.
    clusterer
        A scikit-learn clusterer or pipeline, or a function of the data that returns a model or
        labels, such as `cl.models.kmeans`.
    k
        The estimator's number of clusters, or the function's second argument.
    share
        The fraction of the items in each subsample.
    repeats
        The number of repeats; at least 3.
    cores
        The number of cores. The result does not depend on it.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    Generalisation

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> result = cl.criteria.generalisation(points, KMeans(3, n_init=5), repeats=3, random_seed=0)
    >>> result.distance.value
    0.0
    """
    data, rng = drop_incomplete(data), make_rng(random_seed)
    n, size = len(data.items), _get_sample_size(data, share, repeats)
    full_fit = fit_clusterer(data, clusterer, k, rng)

    def fit_and_extend(rng: Generator) -> np.ndarray:
        indices = rng.choice(n, size, replace=False)
        codes = fit_clusterer(select_items(data, indices), clusterer, k, rng).codes
        extended = _extend_labels(data, indices, codes)
        extended[indices] = codes
        return canonicalize_labels(extended)

    runs = run_repeats(fit_and_extend, repeats, cores, rng)
    full_cost = full_fit.compute_cost(full_fit.codes)
    return Generalisation(
        _estimate_mean([compute_partition_distance(codes, full_fit.codes) for codes in runs]),
        _estimate_mean([(full_fit.compute_cost(codes) - full_cost) / n for codes in runs]),
    )


def run_repeats(run: Callable[[Generator], Any], repeats: int, cores: int, seed: Any) -> list[Any]:
    """Call `run` with independent generators; the results do not depend on `cores`."""
    return run_jobs(run, zip(make_rng(seed).spawn(repeats)), cores)


def _get_sample_size(data: Data, fraction: float, repeats: int) -> int:
    if repeats < 3:
        raise InputError(f"repeats must be at least 3 for a standard error; got {repeats}.")
    if not (0 < fraction <= 1 and fraction * len(data.items) >= 2):
        raise InputError(
            f"share must be at most 1 and select at least 2 of the {len(data.items)} items; got "
            f"{fraction}."
        )
    return round(fraction * len(data.items))


def _estimate_mean(values: Any) -> Estimate:
    return Estimate(float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values))))


def _extend_labels(data: Data, indices: np.ndarray, codes: np.ndarray) -> np.ndarray:
    if isinstance(data, Points):
        centered = data.values - data.values.mean(axis=0)
        return pairwise_distances_argmin(centered, compute_cluster_means(centered[indices], codes))
    blocks = [indices[codes == label] for label in range(codes.max() + 1)]
    if isinstance(data, Graph):
        return np.argmax([data.adjacency[block].mean(axis=0) for block in blocks], axis=0)
    medoids = [block[data.matrix[np.ix_(block, block)].sum(axis=1).argmin()] for block in blocks]
    return data.matrix[medoids].argmin(axis=0)

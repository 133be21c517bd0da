"""The two metacriteria that compare the data with null samples: significance and knee.

The `clusterer` is as in `metacriteria`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from clusterable.data.containers import Data, Graph
from clusterable.errors import InputError, validate_count
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Kind
from clusterable.theory.criteria.fitting import (
    ClusteringResult,
    compute_inertia,
    drop_incomplete,
    fit_clusterer,
)
from clusterable.theory.criteria.metacriteria import Generator, run_repeats
from clusterable.theory.criteria.null_models import choose_null
from clusterable.theory.criteria.validity import davies_bouldin


@dataclass(frozen=True, eq=False)
class Significance:
    """The `observed` index of the data, and the indices of samples from the `null` model.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> result = cl.criteria.significance(points, KMeans(3, n_init=3), random_seed=0)
    >>> result.null, bool(result.observed > result.copies.max())
    ('uniform box', True)
    """

    p_value: float
    """The fraction of null samples that score at least as well, counting the data as one."""
    null: str
    """The name of the null model."""
    observed: float
    """The data's index."""
    copies: np.ndarray = field(repr=False)
    """The index of each null sample."""
    kind: Kind = "estimate"
    """Always "estimate"."""


@dataclass(frozen=True, eq=False)
class Knee:
    """The knee of the curve of cost against k, and its significance.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> result = cl.criteria.knee(points, KMeans(n_init=2), ks=range(1, 6), random_seed=0)
    >>> result.curve.columns.tolist()
    ['cost', 'bend']
    """

    k: int | None
    """The k with the largest curvature, or None if it is not significant."""
    p_value: float
    """The fraction of null samples with at least that curvature, counting the data as one."""
    null: str
    """The name of the null model."""
    curve: pd.DataFrame = field(repr=False)
    """The `cost` and the `bend` (second difference of ln cost) at each k."""
    kind: Kind = "estimate"
    """Always "estimate"."""


def significance(
    data: Any,
    clusterer: Any,
    k: int | None = None,
    *,
    index: Callable[[Data, np.ndarray], float] | None = None,
    null: str | None = None,
    copies: int = 19,
    cores: int = 1,
    random_seed: int | None = None,
) -> Significance:
    """Test whether the data's clustering scores better than those of null samples.

    The p-value is (1 + the null samples that score at least as well) / (`copies` + 1). It takes
    `copies` + 1 fits.

    Parameters
    ----------
    data
        Points or a graph.
    clusterer
        A scikit-learn clusterer or pipeline, or a function of the data that returns a model or
        labels, such as `cl.models.kmeans`.
    k
        The estimator's number of clusters, or the function's second argument.
    index
        `index(data, labels)`, larger for a better clustering; `davies_bouldin` is recognized and
        negated. The default is the normalized cost for points, and minus the energy for graphs.
    null
        The null model: "uniform box" (the default), "gaussian" or "permuted columns" for points,
        "rewired" for a graph, and "shuffled signs" for a signed one.
    copies
        The number of null samples to fit.
    cores
        The number of cores. The result does not depend on it.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    Significance

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> result = cl.criteria.significance(points, KMeans(3, n_init=3), random_seed=0)
    >>> result.p_value
    0.05
    """
    sign = -1 if index is davies_bouldin else 1

    def score_sample(sample: Data, rng: Generator) -> float:
        result = fit_clusterer(sample, clusterer, k, rng)
        if index is None:
            return _compute_default_index(result)
        return index(sample, result.codes) if result.codes.any() else -sign * np.inf

    name, observed, scores = _evaluate_with_null(
        data, score_sample, null, copies, cores, random_seed
    )
    return Significance(_compute_p_value(sign * observed, sign * scores), name, observed, scores)


def knee(
    data: Any,
    clusterer: Any,
    ks: Iterable[int] = range(1, 9),
    *,
    null: str | None = None,
    copies: int = 19,
    level: float = 0.05,
    cores: int = 1,
    random_seed: int | None = None,
) -> Knee:
    """Choose the k with the largest curvature (second difference) of ln(cost) over `ks`.

    Every curve has a maximum curvature, so it is reported only if its p-value against the maxima
    of null samples is at most `level`. The cost is the model's energy; without a model, that of
    k-means, modularity or correlation. Takes `copies` + 1 fits for each k.

    Parameters
    ----------
    data
        Points or a graph.
    clusterer
        A scikit-learn clusterer or pipeline, or a function of the data that returns a model or
        labels, such as `cl.models.kmeans`.
    ks
        Three or more consecutive numbers of clusters.
    null
        The null model: "uniform box" (the default), "gaussian" or "permuted columns" for points,
        "rewired" for a graph, and "shuffled signs" for a signed one.
    copies
        The number of null samples to fit.
    level
        The significance level.
    cores
        The number of cores. The result does not depend on it.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    Knee

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> result = cl.criteria.knee(points, KMeans(n_init=2), ks=range(1, 6), random_seed=0)
    >>> result.k
    3
    """
    ks = list(ks)
    if len(ks) < 3 or (np.diff(ks) != 1).any():
        raise InputError(f"ks must be three or more consecutive integers; got {ks}.")
    if level * (copies + 1) < 1:
        raise InputError(
            "level must be at least 1 / (copies + 1), the smallest possible p-value; got "
            f"level={level}, copies={copies}."
        )

    def compute_curve(sample: Data, rng: Generator) -> np.ndarray:
        fits = (fit_clusterer(sample, clusterer, k, rng) for k in ks)
        costs = np.array([result.compute_cost(result.codes) for result in fits])
        if not costs.max() > 0 or costs.min() < -1e-9 * costs.max():
            raise InputError(
                f"knee takes the logarithm of the cost, which must be positive; got {costs} for "
                f"ks={ks}."
            )
        # Clipping gives the first k with zero cost the largest curvature.
        curvatures = np.diff(np.log(costs.clip(1e-12 * costs.max())), 2)
        return np.stack([costs, np.pad(curvatures, 1, constant_values=np.nan)])

    name, observed, null_values = _evaluate_with_null(
        data, compute_curve, null, copies, cores, random_seed
    )
    table = pd.DataFrame(observed.T, pd.Index(ks, name="k"), ["cost", "bend"])
    p_value = _compute_p_value(table["bend"].max(), np.nanmax(null_values[:, 1], axis=1))
    return Knee(int(table["bend"].idxmax()) if p_value <= level else None, p_value, name, table)


def _evaluate_with_null(
    data: Any,
    measure: Callable[[Data, Generator], Any],
    null: str | None,
    copies: int,
    cores: int,
    random_seed: int | None,
) -> tuple[str, Any, np.ndarray]:
    copies = validate_count("copies", copies)
    data, rng = drop_incomplete(data), make_rng(random_seed)
    name, draw = choose_null(data, null)
    observed = measure(data, rng)
    null_values = run_repeats(lambda rng: measure(draw(data, rng), rng), copies, cores, rng)
    return name, observed, np.array(null_values)


def _compute_p_value(observed: float, null_values: np.ndarray) -> float:
    ties = np.isclose(null_values, observed, rtol=1e-9, atol=0)
    return float((1 + ((null_values >= observed) | ties).sum()) / (len(null_values) + 1))


def _compute_default_index(result: ClusteringResult) -> float:
    if isinstance(result.data, Graph):
        return -result.compute_cost(result.codes)
    within = compute_inertia(result.data, result.codes)
    return compute_inertia(result.data, np.zeros_like(result.codes)) / within if within else np.inf

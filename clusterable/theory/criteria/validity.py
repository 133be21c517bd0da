"""Validity indices: exact scores that rank clusterings but give no guarantee."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
import pymc as pm
from scipy.spatial.distance import cdist, pdist

from clusterable.analysis.inputs import encode_clusters, require_max_items
from clusterable.data.containers import Distances
from clusterable.data.convert import as_data, as_points
from clusterable.errors import InputError
from clusterable.inference.evaluation import energy
from clusterable.models.partitions import compute_cluster_means
from clusterable.models.pymc.target import get_target

MAX_PAIRWISE_ITEMS = 50_000
_BLOCK_SIZE = 2**21  # Number of distances in memory at a time.


def indices(data: Any, labels: Any) -> pd.DataFrame:
    """Every index of a clustering of points: its `value`, `kind` and which way is `better`.

    Parameters
    ----------
    data
        Points.
    labels
        A cluster for each item: a sequence in item order, or a Series or dict by id.

    Returns
    -------
    pandas.DataFrame
        A row for each index.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.criteria.indices(points, list("aaabbb"))["value"].round(2).to_dict()
    {'normalised cost': 12.34, 'Davies-Bouldin': 0.24, 'Hubert': 0.9, 'Dunn': 1.6}
    """
    points = as_data(data)
    rows = {
        "normalised cost": (normalised_cost(points, labels), "exact", "larger"),
        "Davies-Bouldin": (davies_bouldin(points, labels), "exact", "smaller"),
        "Hubert": (hubert(points, labels), "exact", "larger"),
        "Dunn": (dunn(points, labels), "exact", "larger"),
    }
    return pd.DataFrame(list(rows.values()), list(rows), ["value", "kind", "better"])


def normalised_cost(data: Any, labels: Any) -> float:
    """The energy of a single cluster divided by that of `labels`; larger is better.

    Unlike the energy itself, it does not depend on the data's units.

    Parameters
    ----------
    data
        A model, for its own energy, or points, for that of k-means. The energy of one cluster must
        be positive, which rules out `max_sum` and the ratios of within to between.
    labels
        A cluster for each item.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> points, labels = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]], [0, 0, 0, 1, 1, 1]
    >>> round(cl.criteria.normalised_cost(points, labels), 3)
    12.344
    >>> cl.criteria.normalised_cost(cl.models.diameter(points, 2), labels)
    3.0
    """
    if isinstance(data, pm.Model):
        return _compute_normalized_energy(data, labels)
    values, codes = _validate_labeled_points(data, labels, "normalised_cost")
    return _compute_ratio(
        compute_sum_of_squares(values, np.zeros_like(codes)), compute_sum_of_squares(values, codes)
    )


def davies_bouldin(data: Any, labels: Any) -> float:
    """The mean over clusters of the worst (s_a + s_b) / d(center a, center b); smaller is better.

    s is a cluster's mean distance to its center. Coinciding centers score infinity, where
    scikit-learn would ignore the pair. O(n + k^2) time.

    Parameters
    ----------
    data
        Points.
    labels
        A cluster for each item: a sequence in item order, or a Series or dict by id.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.criteria.davies_bouldin(points, list("aaabbb")), 3)
    0.242
    """
    values, codes = _validate_labeled_points(data, labels, "davies_bouldin")
    means = compute_cluster_means(values, codes)
    dispersion = _sum_center_distances(values, codes) / np.bincount(codes)
    center_distances = cdist(means, means)
    ratios = np.divide(
        dispersion[:, None] + dispersion,
        center_distances,
        out=center_distances + np.inf,
        where=center_distances > 0,
    )
    np.fill_diagonal(ratios, 0)
    return float(ratios.max(axis=1).mean())


def hubert(data: Any, labels: Any, *, normalised: bool = True) -> float:
    """The association between pairwise distances and center distances; larger is better.

    This is their Pearson correlation over pairs, or without `normalised` their mean product.
    O(n^2) time in bounded memory, for at most 50,000 items.

    Parameters
    ----------
    data
        Points.
    labels
        A cluster for each item: a sequence in item order, or a Series or dict by id.
    normalised
        Give the correlation rather than the mean product.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.criteria.hubert(points, list("aaabbb")), 3)
    0.9
    """
    values, codes = _validate_labeled_points(data, labels, "hubert")
    means = compute_cluster_means(values, codes)
    sums = np.zeros(5)
    for rows, distances in _iter_distance_blocks(values, "hubert"):
        between = cdist(means[codes[rows]], means)[:, codes]
        sums += [
            distances.sum(),
            between.sum(),
            *map(np.vdot, (distances, between, distances), (distances, between, between)),
        ]
    mean_x, mean_y, mean_xx, mean_yy, mean_xy = sums / (len(codes) * (len(codes) - 1))
    if not normalised:
        return float(mean_xy)
    variances = (mean_xx - mean_x**2) * (mean_yy - mean_y**2)
    return float((mean_xy - mean_x * mean_y) / np.sqrt(variances)) if variances > 0 else 0.0


def dunn(
    data: Any,
    labels: Any,
    *,
    between: Literal["closest pair", "centres"] = "closest pair",
    spread: Literal["diameter", "sum"] = "diameter",
) -> float:
    """The minimum distance `between` clusters over the maximum `spread`; larger is better.

    "sum" is the summed distance to the center. The defaults give the worst pair ratio and also
    take Distances; they cost O(n^2) time in bounded memory, for at most 50,000 items. One outlier
    can determine the index.

    Parameters
    ----------
    data
        Points or, with the defaults, distances.
    labels
        A cluster for each item: a sequence in item order, or a Series or dict by id.
    between
        Measure two clusters by their "closest pair" or their "centres".
    spread
        Measure one cluster by its "diameter" or by the "sum" of its distances to its center.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.criteria.dunn(points, list("aaabbb"))
    1.6
    """
    if between not in ("closest pair", "centres") or spread not in ("diameter", "sum"):
        raise InputError(
            'between must be "closest pair" or "centres", and spread "diameter" or "sum"; got '
            f"between={between!r}, spread={spread!r}."
        )
    data = as_data(data)
    blocks: Any = ()
    if isinstance(data, Distances) and (between, spread) == ("closest pair", "diameter"):
        codes, blocks = encode_clusters(labels, data, "dunn")[0], [(slice(None), data.matrix)]
    else:
        values, codes = _validate_labeled_points(data, labels, "dunn")
        if between == "closest pair" or spread == "diameter":
            blocks = _iter_distance_blocks(values, "dunn")
    split, width = np.inf, 0.0
    for rows, distances in blocks:
        same_cluster = codes[rows, None] == codes
        split = distances.min(where=~same_cluster, initial=split)
        width = distances.max(where=same_cluster, initial=width)
    if between == "centres":
        split = pdist(compute_cluster_means(values, codes)).min()
    if spread == "sum":
        width = _sum_center_distances(values, codes).max()
    return _compute_ratio(split, width)


def compute_sum_of_squares(values: np.ndarray, codes: np.ndarray) -> float:
    """The k-means energy, for any number of clusters."""
    representative = np.zeros(codes.max() + 1, int)
    representative[codes] = np.arange(len(codes))
    values = values - values[representative[codes]]  # avoids rounding error far from the origin
    return float(((values - compute_cluster_means(values, codes)[codes]) ** 2).sum())


def _compute_normalized_energy(model: pm.Model, labels: Any) -> float:
    objective = get_target(model).energy
    labels_energy, one_cluster = energy(model, labels), np.zeros(objective.space.n, int)
    null_energy = energy(model, one_cluster) if objective.scores_one_cluster else np.inf
    if not (0 < null_energy < np.inf and labels_energy >= 0):
        raise InputError(
            "normalised_cost requires a finite, positive energy for one cluster and a "
            "non-negative one for labels; "
            f"got {null_energy:.6g} and {labels_energy:.6g} from {objective.name}."
        )
    return _compute_ratio(null_energy, labels_energy)


def _validate_labeled_points(data: Any, labels: Any, caller: str) -> tuple[np.ndarray, np.ndarray]:
    data = as_data(data)
    return as_points(data, caller).values, encode_clusters(labels, data, caller)[0]


def _sum_center_distances(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.bincount(
        codes, np.linalg.norm(values - compute_cluster_means(values, codes)[codes], axis=1)
    )


def _iter_distance_blocks(values: np.ndarray, caller: str) -> Iterator[tuple[slice, np.ndarray]]:
    require_max_items(len(values), MAX_PAIRWISE_ITEMS, caller)
    block_rows = _BLOCK_SIZE // len(values)
    for start in range(0, len(values), block_rows):
        rows = slice(start, start + block_rows)
        yield rows, cdist(values[rows], values)


def _compute_ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.inf if numerator else 0.0

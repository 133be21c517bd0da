"""Distances between vectors, strings, sets and time series, and classical scaling."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from clusterable.data.containers import Distances, Points
from clusterable.data.convert import as_data
from clusterable.data.kernels import compute_centered_gram, compute_principal_axes, kernel_matrix
from clusterable.data.preprocessing.metrics import METRICS
from clusterable.data.preprocessing.pairwise import (
    apply_to_pairs,
    as_pairwise_input,
    as_square_matrix,
    resolve_function,
)
from clusterable.data.preprocessing.square import validate_distances
from clusterable.errors import InputError, format_names, validate_count

# These metrics compare rows elementwise, so no column of a DataFrame is excluded.
_ELEMENTWISE_METRICS = ("hamming", "jaccard", "discrete", "edit", "dtw", "lcss")


def distances(data: Any, metric: str | Callable = "euclidean", **options: Any) -> Distances:
    """Compute the pairwise distances between items, in O(n^2) memory.

    `metric` is one of:

    - for vectors: "euclidean", "manhattan", "chebyshev", "minkowski" (`p`), "mahalanobis"
      (`covariance`, by default the data's), "angle", and SciPy's "cosine", "correlation",
      "sqeuclidean", "seuclidean", "canberra", "braycurtis" and "jensenshannon";
    - "hamming", the number of positions that differ, and "edit", the fewest insertions, deletions
      and substitutions;
    - "jaccard", `1 - |A and B| / |A or B|`, for sets or rows of 0 and 1;
    - "dtw" (`window`), the minimum sum of `|a - b|` along a warping path, and "lcss" (`tolerance`,
      `window`), the fraction of the shorter series outside the longest common subsequence;
    - "discrete", 0 for equal items and otherwise 1;
    - "kernel", sqrt(K_xx + K_yy - 2 K_xy), with the options of `kernel_matrix`;
    - "precomputed", for a square array, a labeled DataFrame or a file of one;
    - a function of two items, which also receives `options`.

    "edit", "dtw" and "lcss" cost the product of the two lengths per pair.

    Parameters
    ----------
    data
        Points, or a list, dict or Series of strings, sets or time series; at most 10,000. A dict's
        keys and a Series' index become the ids. A Distances object is returned unchanged.
    metric
        A name from the list above, or a function.
    **options
        The parameters in parentheses after the metric's name.

    Returns
    -------
    Distances

    Examples
    --------
    >>> import clusterable as cl
    >>> words = cl.distances(["kitten", "sitting", "mitten"], "edit")
    >>> words.matrix[0].tolist()
    [0.0, 3.0, 1.0]
    """
    if metric == "precomputed" and isinstance(data, str | os.PathLike):
        data = as_data(data, kind="distances")
    if isinstance(data, Distances):
        return data
    if metric == "precomputed" or (metric == "kernel" and options.get("kernel") == "precomputed"):
        items, matrix = as_square_matrix(data, "distance" if metric == "precomputed" else "kernel")
        if metric == "kernel":
            matrix = squareform(_compute_kernel_distances(matrix, **options))
        return validate_distances(items, matrix)
    objects = as_pairwise_input(data, "`distances`", all_columns=metric in _ELEMENTWISE_METRICS)
    if callable(metric):
        matrix = apply_to_pairs(metric, objects.values, options)
        return replace(
            validate_distances(objects.items, matrix, objects.notes), truth=objects.truth
        )
    if metric == "kernel":
        condensed = _compute_kernel_distances(objects.values, **options)
    else:
        condensed = resolve_function(metric, METRICS, options, "distance")(
            objects.values, **options
        )
    matrix = squareform(condensed)
    if not np.isfinite(condensed).all():
        pair = objects.items[np.argwhere(~np.isfinite(matrix))[0]]
        raise InputError(
            f"The {metric!r} distance is undefined for the items {format_names(pair)}."
        )
    return Distances(objects.items, matrix, objects.notes, objects.truth)


def _compute_kernel_distances(values: Any, **options: Any) -> np.ndarray:
    gram = kernel_matrix(values, **options)
    squared = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    return np.sqrt(np.maximum(squareform(squared, checks=False), 0))


def classical_scaling(distances: Any, dimensions: int | None = None) -> Points:
    """Compute points whose Euclidean distances best reproduce `distances`, in O(n^3) time.

    The points are the rows of V sqrt(L), where -J D^2 J / 2 = V L V' and J is the centering
    matrix. Negative eigenvalues (non-Euclidean distances) are dropped and reported in `notes`.

    Parameters
    ----------
    distances
        The result of `distances`, or a square matrix.
    dimensions
        The maximum number of leading axes; all by default. If it is much smaller than n, the time
        is O(n^2) and only the leading negative eigenvalues are reported.

    Returns
    -------
    Points

    Examples
    --------
    >>> import clusterable as cl
    >>> words = cl.distances(["kitten", "sitting", "mitten"], "edit")
    >>> cl.classical_scaling(words, dimensions=1).values.shape
    (3, 1)
    """
    if not isinstance(distances, Distances):
        distances = validate_distances(*as_square_matrix(distances, "distance"))
    dimensions = None if dimensions is None else validate_count("dimensions", dimensions)
    axes, negative_fraction = compute_principal_axes(
        compute_centered_gram(distances.matrix), dimensions
    )
    notes = list(distances.notes)
    if negative_fraction > 1e-6:
        notes.append(
            "The distances are not Euclidean: "
            f"negative eigenvalues, {negative_fraction:.1%} of the "
            "spectrum by size, were dropped."
        )
    values = np.ascontiguousarray(axes[:, :dimensions])
    columns = pd.Index([f"axis {axis + 1}" for axis in range(values.shape[1])])
    return Points(distances.items, columns, values, tuple(notes), distances.truth)

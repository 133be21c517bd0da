"""Built-in metrics. Each takes the items and its options, and returns the upper triangle.

The items are a float array with a row each, or a list of strings, sets or series.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from clusterable.data.points import as_vectors
from clusterable.errors import InputError, validate_count


def _compute_scipy_metric(name: str, rows: Any) -> np.ndarray:
    return pdist(as_vectors(rows), name)


def _compute_minkowski(rows: Any, p: float = 2) -> np.ndarray:
    if not p > 0:
        raise InputError(f"p must be positive for the Minkowski distance; got {p}.")
    return pdist(as_vectors(rows), "minkowski", p=p)


def _compute_mahalanobis(rows: Any, covariance: Any = None) -> np.ndarray:
    values = as_vectors(rows)
    centered = values - values.mean(axis=0)
    if covariance is None:
        # Whitening by the singular vectors skips directions in which the data does not vary.
        centered = centered[:, np.ptp(values, axis=0) > 0]
        left, singular, _ = np.linalg.svd(centered / centered.std(axis=0), full_matrices=False)
        return pdist(left[:, singular > 1e-10 * singular.max(initial=0)]) * np.sqrt(len(values) - 1)
    covariance, dimension = np.asarray(covariance, float), values.shape[1]
    try:
        if covariance.shape != (dimension, dimension) or not np.allclose(
            covariance, covariance.T, atol=0
        ):
            raise np.linalg.LinAlgError
        return pdist(np.linalg.solve(np.linalg.cholesky(covariance), centered.T).T)
    except np.linalg.LinAlgError:
        raise InputError(
            f"covariance must be a symmetric, positive definite {dimension} x {dimension} matrix; "
            f"got an array of shape {covariance.shape} that is not."
        ) from None


def _compute_angle(rows: Any) -> np.ndarray:
    values = as_vectors(rows)
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    if not norms.all():
        raise InputError(f"The angle is undefined for row {norms.argmin()}, which is all zeros.")
    # Use the chord length, since arccos of a dot product is inaccurate for small angles.
    return 2 * np.arcsin(np.minimum(pdist(values / norms) / 2, 1))


def _encode_symbols(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated elements of all items as integer codes, and the item offsets."""
    try:
        offsets = np.cumsum([0, *map(len, rows)])
        elements = np.fromiter(chain.from_iterable(rows), object, offsets[-1])
        return pd.factorize(elements, use_na_sentinel=False)[0], offsets
    except TypeError:
        raise InputError("Each item must be a string, a set or a sequence of symbols.") from None


def _encode_sequences(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    if any(isinstance(row, set | frozenset) for row in rows):
        raise InputError("Items must be ordered sequences; got a set. Use metric='jaccard'.")
    return _encode_symbols(rows)


def _compute_hamming(rows: Any) -> np.ndarray:
    codes, offsets = _encode_sequences(rows)
    if np.ptp(np.diff(offsets)):
        raise InputError(
            "metric='hamming' needs items of one length; got lengths from "
            f"{min(map(len, rows))} to {max(map(len, rows))}. Use metric='edit'."
        )
    return np.rint(pdist(codes.reshape(len(rows), -1), "hamming") * offsets[1])


def _compute_edit(rows: Any) -> np.ndarray:
    from clusterable.data.preprocessing import sequences

    return sequences.compute_edit_distances(*_encode_sequences(rows))


def _compute_jaccard(rows: Any) -> np.ndarray:
    codes, offsets = _encode_symbols(rows)
    is_table = not np.ptp(np.diff(offsets)) and not any(
        isinstance(r, set | frozenset) for r in rows
    )
    if is_table and set(chain.from_iterable(rows)) <= {0, 1}:
        return pdist(np.asarray(rows, bool), "jaccard")
    if isinstance(rows, np.ndarray):
        raise InputError("metric='jaccard' needs sets or rows of 0 and 1; got a non-binary array.")
    shape = (len(rows), codes.max(initial=0) + 1)
    members = sparse.csr_array((np.ones(len(codes), bool), codes, offsets), shape=shape)
    members.sum_duplicates()
    intersection = (members.astype(np.int32) @ members.T.astype(np.int32)).toarray()
    sizes = intersection.diagonal()
    union = squareform(sizes[:, None] + sizes - intersection, checks=False)
    return (union - squareform(intersection, checks=False)) / np.maximum(union, 1)


def _compute_discrete(rows: Any) -> np.ndarray:
    def to_hashable(item: Any) -> Hashable:
        if isinstance(item, set | frozenset):
            return frozenset(item)
        is_sequence = isinstance(item, Iterable) and not isinstance(item, str)
        return tuple(map(to_hashable, item)) if is_sequence else item

    return _compute_hamming([[to_hashable(row)] for row in rows])


def _concatenate_series(rows: Any, window: int | None) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the concatenated series, their offsets, and `window` (the total length if None)."""
    series = [as_vectors(row) for row in rows]
    if len(channel_counts := {values.shape[1] for values in series}) > 1:
        raise InputError(f"Series must have equal channel counts; got {sorted(channel_counts)}.")
    window = None if window is None else validate_count("window", window, 0)
    offsets = np.cumsum([0, *map(len, series)])
    return np.concatenate(series), offsets, int(offsets[-1] if window is None else window)


def _compute_dtw(rows: Any, window: int | None = None) -> np.ndarray:
    from clusterable.data.preprocessing import sequences

    return sequences.compute_dtw_distances(*_concatenate_series(rows, window))


def _compute_lcss(
    rows: Any, tolerance: float | None = None, window: int | None = None
) -> np.ndarray:
    from clusterable.data.preprocessing import sequences

    values, offsets, window = _concatenate_series(rows, window)
    if tolerance is None:
        tolerance = np.sqrt(values.var(axis=0).sum()) / 4
    if not tolerance >= 0:
        raise InputError(f"tolerance must be non-negative; got {tolerance}.")
    return sequences.compute_lcss_distances(values, offsets, float(tolerance), window)


_SCIPY_NAMES = (
    *("euclidean", "sqeuclidean", "seuclidean", "cityblock", "chebyshev", "cosine"),
    *("correlation", "canberra", "braycurtis", "jensenshannon"),
)
METRICS: dict[str, Callable[..., np.ndarray]] = {
    **{name: partial(_compute_scipy_metric, name) for name in _SCIPY_NAMES},
    "manhattan": partial(_compute_scipy_metric, "cityblock"),
    "minkowski": _compute_minkowski,
    "mahalanobis": _compute_mahalanobis,
    "angle": _compute_angle,
    "hamming": _compute_hamming,
    "edit": _compute_edit,
    "jaccard": _compute_jaccard,
    "discrete": _compute_discrete,
    "dtw": _compute_dtw,
    "lcss": _compute_lcss,
}

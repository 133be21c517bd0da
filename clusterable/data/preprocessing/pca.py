"""Principal axes, and the number of them that exceed the noise."""

import numpy as np
from scipy.linalg import eigh
from sklearn.utils.extmath import randomized_svd

MAX_EXACT_SIZE = 600
"""The largest Gram matrix that is decomposed exactly."""


def compute_principal_axes(centered: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` nonzero variances in descending order, and their axes as columns.

    The verdict calls this hundreds of times on small arrays, where the validation in scikit-learn's
    `PCA` would cost more than the decomposition.
    """
    n, d = centered.shape
    count = max(min(count, d, n - 1), 1)
    if min(n, d) > MAX_EXACT_SIZE:
        _, singular_values, axes = randomized_svd(centered, count, n_iter=4, random_state=0)
        return singular_values**2 / n, axes.T
    gram = centered.T @ centered if d <= n else centered @ centered.T
    leading = len(gram) - count, len(gram) - 1
    squares, vectors = eigh(gram, subset_by_index=leading, check_finite=False)
    nonzero = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1]
    squares, vectors = squares[nonzero], vectors[:, nonzero]
    return squares / n, vectors if d <= n else centered.T @ vectors / np.sqrt(squares)


def compute_principal_scores(points: np.ndarray, count: int) -> np.ndarray:
    """Return the coordinates of `points` on up to `count` leading principal axes."""
    centered = points - points.mean(axis=0)
    return centered @ compute_principal_axes(centered, count)[1]


def estimate_signal_rank(centered: np.ndarray, variances: np.ndarray) -> int:
    """Count the leading `variances` that exceed the Marchenko-Pastur edge of the residual noise."""
    (n, d), total, rank = centered.shape, np.sum(centered**2), 0
    while rank < min(n, d) // 2:
        noise = (total - n * variances[:rank].sum()) / ((n - rank) * (d - rank))
        if (count := int(np.sum(variances > noise * (1 + np.sqrt(d / n)) ** 2))) <= rank:
            break
        rank = count
    return rank


def compute_loadings(centered: np.ndarray, variances: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return probabilistic PCA loadings in units of the noise std (Tipping and Bishop 1999)."""
    total = np.sum(centered**2) / len(centered)
    noise = max((total - variances.sum()) / (centered.shape[1] - len(variances)), 1e-6 * total)
    return axes * np.sqrt(np.maximum(variances / noise - 1, 0))

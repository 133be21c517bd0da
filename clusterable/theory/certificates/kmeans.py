"""A lower bound on the k-means energy, in O(n^2 log n) time and O(n^2) memory."""

import numpy as np
from scipy.spatial.distance import cdist

MAX_ITEMS = 5000


def bound_kmeans_energy(values: np.ndarray, k: int) -> float:
    """Return the larger of two lower bounds on the k-means energy.

    k centers span k - 1 dimensions, so the remaining principal variances are never explained.
    Also, an item in a cluster of m costs half its mean squared distance to the members, which is
    at least that to its m nearest items; a Lagrange multiplier enforces sum(1 / m) = k.
    """
    shifted = values - values[0]  # Makes the mean's rounding error relative to the data's range.
    singular_values = np.linalg.svdvals(shifted - shifted.mean(axis=0))
    rounding = 4 * sum(values.shape) * np.finfo(float).eps * np.linalg.norm(shifted)
    spectral = ((singular_values[k - 1 :] - rounding).clip(min=0) ** 2).sum()
    sizes = np.arange(1, len(values) + 1)
    costs = np.sort(cdist(values, values, "sqeuclidean")).cumsum(axis=1) / (2 * sizes)
    # Bisect the multiplier on a log scale, since an outlier makes the costs span many decades.
    high, best_bound = 2 * costs[:, -1].sum(), spectral
    low = costs.min(where=costs > 0, initial=high) / 2
    for _ in range(30):
        multiplier = np.sqrt(low) * np.sqrt(high)
        chosen = (costs + multiplier / sizes).argmin(axis=1)
        excess = (1 / sizes[chosen]).sum() - k
        best_bound = max(
            best_bound, costs[sizes - 1, chosen].sum() + multiplier * (excess - 1e-12 * k)
        )
        low, high = (multiplier, high) if excess > 0 else (low, multiplier)
    return float(best_bound * (1 - 1e-9))

"""Assignment of chains to posterior modes, and the modes' weights."""

from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import entr, softmax

from clusterable.models.partitions import compute_partition_distance, find_best_permutation

DISTANCE_DRAWS = 8  # per chain
ENTROPY_DRAWS = 64  # per mode


def _subsample_draws(draws: np.ndarray, count: int) -> np.ndarray:
    return draws[np.unique(np.linspace(0, len(draws) - 1, count).astype(int))]


def assign_modes(labels: np.ndarray) -> np.ndarray:
    """Return each chain's mode index, for `labels` of shape (chains, draws, nodes).

    Two chains share a mode if their median between-chain partition distance is at most the maximum
    within-chain distance of either.
    """
    subsamples = [_subsample_draws(chain, DISTANCE_DRAWS) for chain in labels]

    def compute_distances(first: np.ndarray, second: np.ndarray) -> list[float]:
        return list(map(compute_partition_distance, first, np.roll(second, len(second) // 2, 0)))

    radius = [max(compute_distances(rows, rows)) for rows in subsamples]
    same_mode = np.eye(len(subsamples), dtype=bool)
    for a, b in combinations(range(len(subsamples)), 2):
        distance = np.median(compute_distances(subsamples[a], subsamples[b]))
        same_mode[a, b] = distance <= max(radius[a], radius[b])
    return connected_components(same_mode, directed=False)[1]


def estimate_mode_weights(
    labels: np.ndarray, log_posterior: np.ndarray, modes: np.ndarray
) -> np.ndarray:
    """Estimate each mode's posterior probability, among the modes found, from its free energy.

    The log weight is the mean log posterior plus the mean-field (independent nodes) entropy.
    """
    log_weights = []
    for mode in range(modes.max() + 1):
        rows = _subsample_draws(labels[modes == mode].reshape(-1, labels.shape[2]), ENTROPY_DRAWS)
        aligned = np.array([find_best_permutation(row, rows[len(rows) // 2])[row] for row in rows])
        cells = aligned + np.arange(rows.shape[1]) * (aligned.max() + 1)
        entropy = entr(np.unique(cells, return_counts=True)[1] / len(rows)).sum()
        log_weights.append(log_posterior[modes == mode].mean() + entropy)
    return softmax(log_weights)

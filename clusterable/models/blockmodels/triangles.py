"""Transitivity, which a block model does not explain."""

import numpy as np
from scipy import sparse


def estimate_transitivity(
    adjacency: sparse.csr_array, path_count: int, rng: np.random.Generator
) -> float:
    """Estimate the fraction of two-edge paths that are closed, from `path_count` random paths."""
    degrees = np.diff(adjacency.indptr).astype(np.int64)
    cumulative_paths = (degrees * (degrees - 1)).cumsum()
    if cumulative_paths[-1] == 0:
        return 0.0
    centers = np.searchsorted(
        cumulative_paths, np.sort(rng.integers(cumulative_paths[-1], size=path_count)), "right"
    )
    first = rng.integers(degrees[centers])
    second = (first + rng.integers(1, degrees[centers])) % degrees[centers]
    ends = (adjacency.indices[adjacency.indptr[centers] + step] for step in (first, second))
    return float((adjacency[tuple(ends)] != 0).mean())


def compute_null_transitivity(adjacency: sparse.csr_array) -> float:
    """Transitivity expected from the degrees (Newman 2003); too high if hubs would link twice."""
    degrees = np.diff(adjacency.indptr).astype(float)
    return float((degrees @ (degrees - 1)) ** 2 / degrees.sum() ** 3)

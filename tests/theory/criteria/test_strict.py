import numpy as np
import pytest
from scipy.spatial.distance import cdist

import clusterable as cl
from clusterable.models.partitions import enumerate_partitions


def compute_ratios(matrix, partitions):
    same_cluster = partitions[:, :, None] == partitions[:, None]
    nearest = np.where(same_cluster, np.inf, matrix).min(axis=2)
    return ((same_cluster * matrix).max(axis=2) / nearest).max(axis=1)


@pytest.mark.parametrize("min_size", [2, 3])
def test_strict_separation_matches_enumeration(min_size):
    partitions = enumerate_partitions(8)[1:]
    partitions = partitions[[np.bincount(row).min() >= min_size for row in partitions]]
    counts = set()
    for seed in range(30):
        rng = np.random.default_rng(seed)
        points = (
            rng.normal(size=(8, 2)) + seed * rng.normal(size=(4, 2))[np.arange(8) % (2 + seed % 3)]
        )
        matrix = cdist(points, points)
        min_ratio = compute_ratios(matrix, partitions).min()
        result = cl.criteria.strict_separation(points, min_size=min_size)
        if min_ratio < 1:
            assert result.ratio.lower == result.ratio.upper == pytest.approx(min_ratio)
            assert compute_ratios(matrix, result.labels.to_numpy()[None])[0] == pytest.approx(
                min_ratio
            )
        else:
            assert (
                result.labels is None
                and result.ratio.lower <= min_ratio <= result.ratio.upper + 1e-9
            )
        counts.add(0 if result.labels is None else result.labels.nunique())
    assert counts == ({0, 2, 3, 4} if min_size == 2 else {0, 2})

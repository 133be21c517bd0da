import numpy as np
import pytest

from clusterable.inference.optimize import sdp
from clusterable.models.partitions import enumerate_partitions


@pytest.mark.parametrize("tolerance", [1.0, 1e-1, 1e-5])
@pytest.mark.parametrize("k", [None, 2, 3])
def test_bound_holds_at_any_solver_tolerance(tolerance, k):
    partitions = enumerate_partitions(7)
    partitions = partitions[partitions.max(axis=1) < (k or 7)]
    for seed in range(5):
        upper = np.triu(np.random.default_rng(seed).normal(size=(7, 7)), 1)
        violated = (partitions[:, :, None] == partitions[:, None]) != (upper > 0)
        min_energy = (abs(upper) * violated).sum(axis=(1, 2)).min()
        *_, relaxation = sdp.iter_relaxations(upper + upper.T, k, tolerance=tolerance)
        assert relaxation.lower_bound <= min_energy
        assert tolerance > 1e-5 or relaxation.lower_bound > 0.8 * min_energy


def test_final_relaxation_satisfies_triangle_constraints():
    upper = np.triu(np.random.default_rng(0).choice([-1.0, 1.0], (15, 15)), 1)
    first, *_, last = sdp.iter_relaxations(upper + upper.T)
    excess = [(x[:, :, None] + x[None] - x[:, None]).max() - 1 for x in (first.matrix, last.matrix)]
    assert excess[0] > 0.01 > excess[1]
    assert len(last.triangles) < 15 * 14 * 13 / 2 / 4


def test_pivot_rounding_matches_pair_probability():
    rng, matrix = np.random.default_rng(0), np.array([[1, 0.3], [0.3, 1]])
    joined = [sdp.round_by_pivots(matrix, rng).max() == 0 for _ in range(2000)]
    assert np.mean(joined) == pytest.approx(0.3, abs=0.035)

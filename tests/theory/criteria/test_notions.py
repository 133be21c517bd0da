import numpy as np
import pytest

from clusterable import InputError
from clusterable.theory import criteria
from clusterable.theory.criteria import notions

TOY = np.array([[0.0], [1], [2], [10], [11], [15]])


def test_clusterability_matches_reference_values():
    table = criteria.clusterability(TOY, 2, factor=5)
    assert (table.kind == "exact").all()
    expected = [1.6, 0.625, 11.34375, 0.081013, 0.01 * 197.5 / 16, 1 / 6]
    assert table.value.tolist() == pytest.approx(expected, abs=1e-6)
    assert criteria.clusterability(TOY, 3).value["separability"] == pytest.approx(0.15625)


def test_target_detects_second_optimum_of_square():
    square = [[0.0, 0], [0, 1], [1, 0], [1, 1]]
    assert criteria.clusterability(square, 2, factor=1).value["target"] == 0.5


@pytest.mark.slow
def test_bounds_contain_enumerated_values(monkeypatch):
    monkeypatch.setattr(notions, "_RESTARTS", 2)
    exact_without_enumerating = 0
    for seed in range(40):
        rng, k = np.random.default_rng(seed), 2 + seed % 3
        centers = rng.normal(size=(k, 1 + seed % 4)) * rng.choice([0, 3, 10])
        points = centers[np.arange(8) % k] + rng.normal(size=(8, centers.shape[1]))
        points[0] = points[seed % 2]
        expected = criteria.clusterability(points, k).value
        with monkeypatch.context() as patch:
            patch.setattr(notions, "MAX_EXACT", 0)
            table = criteria.clusterability(points, k, random_seed=0)
        assert (table.lower <= expected * (1 + 1e-12)).all()
        assert (table.upper >= expected * (1 - 1e-12)).all()
        exact_without_enumerating += table.kind["strict separation"] == "exact"
    assert exact_without_enumerating >= 10


def test_the_bound_is_tight_for_distant_clusters():
    points = np.random.default_rng(0).normal(size=(150, 2)) + 30 * (np.arange(150) % 3)[:, None]
    row = criteria.clusterability(points, 3, random_seed=0).loc["variance ratio"]
    assert row.lower <= row.upper < 1.001 * row.lower


def test_clusterability_handles_duplicate_points():
    points = np.repeat([[0.0], [1], [5]], 5, axis=0)
    assert criteria.clusterability(points, 3).value.tolist() == [np.inf, 0, np.inf, 0, np.inf, 0]
    with pytest.raises(InputError, match="3 distinct"):
        criteria.clusterability(points, 4)

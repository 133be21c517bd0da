from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from clusterable.data.distances import classical_scaling, distances
from clusterable.data.limits import MAX_DENSE_ITEMS
from clusterable.errors import InputError

PAIR = [[0, 0], [3, 4]]
POINTS = np.random.default_rng(0).normal(size=(12, 3))


@pytest.mark.parametrize(
    ("data", "metric", "options", "expected"),
    [
        (PAIR, "manhattan", {}, 7),
        (PAIR, "euclidean", {}, 5),
        (PAIR, "chebyshev", {}, 4),
        (PAIR, "minkowski", {"p": np.inf}, 4),
        (PAIR, "minkowski", {"p": 3}, 91 ** (1 / 3)),
        (PAIR, "mahalanobis", {"covariance": np.diag([9, 4])}, 5**0.5),
        (PAIR, "kernel", {"kernel": "linear"}, 5),
        ([[1, 0], [0, 1]], "kernel", {"kernel": "precomputed"}, 2**0.5),
        ([[1, 0], [1, 1]], "angle", {}, np.pi / 4),
        (["karolin", "kathrin"], "hamming", {}, 3),
        (pd.DataFrame({"a": ["x", "y"], "b": ["u", "u"], "c": [1, 2]}), "hamming", {}, 2),
        (["kitten", "sitting"], "edit", {}, 3),
        ([[1, 2, 3], [2, 2, 2, 4]], "dtw", {}, 2),
        ([[[0, 0]], [[3, 4], [0, 1]]], "dtw", {}, 6),
        ([[1, 2, 3, 4], [2, 4, 5]], "lcss", {"tolerance": 0}, 1 / 3),
        ([{1, 2, 3}, {2, 3, 4}], "jaccard", {}, 0.5),
        ([["a", "a", "b"], ["b"]], "jaccard", {}, 0.5),
        ([set(), set()], "jaccard", {}, 0),
        (np.array([[1, 1, 1, 0], [0, 1, 1, 1]]), "jaccard", {}, 0.5),
        ([[1, 1, 1, 0], [0, 1, 1, 1]], "jaccard", {}, 0.5),
        ([[1, 2], [1, 2]], "discrete", {}, 0),
        (["a", "b"], "discrete", {}, 1),
        (["a", "bcd"], lambda a, b, scale: scale * abs(len(a) - len(b)), {"scale": 2}, 4),
    ],
)
def test_reference_values(data, metric, options, expected):
    matrix = distances(data, metric, **options).matrix
    np.testing.assert_allclose(matrix, [[0, expected], [expected, 0]])


def compute_reference_distance(a, b, metric, window):
    @cache
    def solve_prefixes(i, j):
        if i == 0 or j == 0:
            return {"edit": i + j, "lcss": 0, "dtw": np.inf if i + j else 0}[metric]
        difference = abs(a[i - 1] - b[j - 1])
        up, left, diagonal = (
            solve_prefixes(i - 1, j),
            solve_prefixes(i, j - 1),
            solve_prefixes(i - 1, j - 1),
        )
        if metric == "edit":
            return min(up + 1, left + 1, diagonal + (difference > 0))
        if metric == "lcss":
            return diagonal + 1 if difference <= 1 and abs(i - j) <= window else max(up, left)
        in_band = abs(i - j) <= max(window, abs(len(a) - len(b)))
        return difference + min(up, left, diagonal) if in_band else np.inf

    total = solve_prefixes(len(a), len(b))
    return 1 - total / min(len(a), len(b)) if metric == "lcss" else total


@pytest.mark.parametrize(
    ("metric", "window"), [("edit", None), ("dtw", 99), ("dtw", 1), ("lcss", 99), ("lcss", 1)]
)
def test_sequence_metrics_match_recursive_definitions(metric, window):
    rng = np.random.default_rng(1)
    series = [rng.integers(5, size=rng.integers(metric != "edit", 9)).tolist() for _ in range(20)]
    options = {"edit": {}, "dtw": {"window": window}, "lcss": {"window": window, "tolerance": 1}}
    expected = [[compute_reference_distance(a, b, metric, window) for b in series] for a in series]
    result = distances(series, metric, **options[metric]).matrix
    np.testing.assert_allclose(result, expected, atol=1e-12)


def test_mahalanobis_ignores_affine_maps_and_redundant_columns():
    mapped = POINTS @ np.random.default_rng(2).normal(size=(3, 5)) * [1e9, 1, 1, 1e-9, 1]
    expected = squareform(pdist(POINTS, "mahalanobis"))
    np.testing.assert_allclose(distances(mapped, "mahalanobis").matrix, expected)


def test_distances_preserves_ids_and_aligns_columns():
    assert list(distances({"x": "ab", ("y", 1): "b"}, "edit").items) == ["x", ("y", 1)]
    frame = pd.DataFrame([[0, 1, 2], [1, 0, 3], [2, 3, 0]], list("abc"), list("abc"))
    result = distances(frame[["c", "a", "b"]], "precomputed")
    assert list(result.items) == list("abc")
    np.testing.assert_array_equal(result.matrix, frame)
    assert distances(result) is result


@pytest.mark.parametrize(
    ("data", "metric", "options", "message"),
    [
        ([[0, 1], [2, 0]], "precomputed", {}, "not symmetric.*modularity"),
        ([[0, -1], [-1, 0]], "precomputed", {}, "negative.*correlation"),
        ([[1, 0.5], [0.5, 1]], "precomputed", {}, "to itself.*kernel_kmeans"),
        (POINTS, "precomputed", {}, "square"),
        ([1, 2], lambda a, b: max(a - b, 0), {}, "not symmetric"),
        (PAIR, "angle", {}, "all zeros"),
        (PAIR, "cosine", {}, "undefined"),
        (PAIR, "mahalanobis", {"covariance": np.zeros((2, 2))}, "positive definite"),
        (PAIR, "euclidean", {"p": 1}, "no option 'p'"),
        (PAIR, "euclid", {}, "no distance 'euclid'"),
        (["a", "bc"], "hamming", {}, "one length"),
        (["a", "bc"], "euclidean", {}, "real numbers"),
        ([{1}, {2}], "edit", {}, "jaccard"),
        ([], "edit", {}, "empty"),
        (np.zeros(MAX_DENSE_ITEMS + 1), "euclidean", {}, "n x n"),
    ],
)
def test_distances_rejects_invalid_input(data, metric, options, message):
    with pytest.raises(InputError, match=message):
        distances(data, metric, **options)


def test_classical_scaling_recovers_points_and_notes_non_euclidean_input():
    points = classical_scaling(distances(POINTS))
    assert points.values.shape == (12, 3) and not points.notes
    np.testing.assert_allclose(pdist(points.values), pdist(POINTS))
    np.testing.assert_allclose(classical_scaling(distances(POINTS), 2).values, points.values[:, :2])
    assert "not Euclidean" in classical_scaling(distances(POINTS, "chebyshev")).notes[0]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_truncated_scaling_matches_leading_axes(metric):
    matrix = distances(np.random.default_rng(0).normal(size=(600, 3)) * [4, 2, 1], metric)
    all_axes = classical_scaling(matrix).values
    assert classical_scaling(matrix, 5).values == pytest.approx(all_axes[:, :5], abs=1e-6)

import networkx as nx
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel

from clusterable.data.distances import classical_scaling, distances
from clusterable.data.kernels import KERNELS, kernel_matrix
from clusterable.errors import InputError

RINGS, RING_LABELS = make_circles(160, noise=0.02, factor=0.4, random_state=0)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "data",
    [
        RINGS,
        distances(RINGS, "chebyshev"),
        np.ones((1, 2)),
        np.ones((9, 2)),
        RINGS[:4].repeat(8, 0),
    ],
    ids=["points", "distances", "one", "identical", "repeats"],
)
def test_every_kernel_is_positive_semidefinite(data, kernel):
    matrix = kernel_matrix(data, kernel)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-12)
    assert np.linalg.eigvalsh(matrix)[0] >= -1e-9 * np.abs(matrix).max()


@pytest.mark.parametrize("kernel", ["rbf", "polynomial", "neighbours", "geodesic"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_defaults_ignore_scale_and_shift(kernel, scale):
    before, after = kernel_matrix(RINGS, kernel), kernel_matrix((RINGS + 5) * scale, kernel)
    np.testing.assert_allclose(after / after.max(), before / before.max(), atol=1e-6)


def test_rbf_matches_scikit_learn():
    np.testing.assert_allclose(kernel_matrix(RINGS, bandwidth=0.5), rbf_kernel(RINGS, gamma=2))


def test_graph_kernels_measure_resistance_and_path_length():
    angles = np.arange(12) * np.pi / 6
    circle = np.c_[np.cos(angles), np.sin(angles)]
    resistance = distances(circle, "kernel", kernel="neighbours", neighbours=2).matrix[0, 4] ** 2
    assert resistance == pytest.approx(nx.resistance_distance(nx.cycle_graph(12), 0, 4))
    path = distances(circle[:7], "kernel", kernel="geodesic", neighbours=1).matrix[0, 6]
    assert path == pytest.approx(12 * np.sin(np.pi / 12))


@pytest.mark.parametrize("kernel", ["neighbours", "geodesic"])
def test_graph_kernels_separate_disconnected_rings(kernel):
    points = classical_scaling(distances(RINGS, "kernel", kernel=kernel))
    labels = KMeans(2, n_init=3, random_state=0).fit_predict(points.values)
    assert adjusted_rand_score(labels, RING_LABELS) == 1


def test_custom_kernels_are_validated():
    gram = RINGS @ RINGS.T
    np.testing.assert_allclose(kernel_matrix(gram.astype("f4"), "precomputed"), gram, 1e-6)
    np.testing.assert_allclose(kernel_matrix(RINGS[:9], np.dot), gram[:9, :9])
    with pytest.raises(InputError, match=r"not positive semidefinite.*kmedian"):
        kernel_matrix(distances(RINGS).matrix, "precomputed")
    with pytest.raises(InputError, match="not positive semidefinite"):
        kernel_matrix(RINGS[:9], lambda a, b: -a @ b)


def test_resistance_kernel_separates_noisy_moons():
    moons, expected_labels = make_moons(300, noise=0.08, random_state=1)
    points = classical_scaling(distances(moons, "kernel", kernel="neighbours"), 40)
    labels = KMeans(2, n_init=6, random_state=0).fit_predict(points.values)
    assert adjusted_rand_score(labels, expected_labels) > 0.95

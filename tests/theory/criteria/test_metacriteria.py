import networkx as nx
import numpy as np
import pytest
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

import clusterable as cl
from clusterable.data.distances import distances
from clusterable.theory import criteria
from clusterable.theory.criteria.null_models import choose_null

RNG = np.random.default_rng(0)
BLOBS = RNG.normal(size=(90, 3)) + 15 * np.eye(3)[np.arange(90) % 3]
NOISE = RNG.normal(size=(90, 3))
WARD = AgglomerativeClustering(3)


def run_louvain(graph):
    return nx.community.louvain_communities(
        nx.relabel_nodes(nx.Graph(graph.adjacency), dict(enumerate(graph.items))), seed=0
    )


@pytest.mark.parametrize(
    ("clusterer", "k"),
    [
        (KMeans(n_init=3), 3),
        (GaussianMixture(), 3),
        (make_pipeline(PCA(2), AgglomerativeClustering()), 3),
        (cl.models.kmeans, 3),
    ],
)
def test_real_clusters_are_stable_and_noise_is_not(clusterer, k):
    options = {"repeats": 4, "random_seed": 0}
    assert criteria.stability(BLOBS, clusterer, k, jitter=0.05, **options).value == 0
    assert criteria.stability(NOISE, clusterer, k, **options).value > 0.05


def test_stability_can_be_zero_for_wrong_k():
    points = NOISE + np.array([0, 12, 100])[np.arange(90) % 3, None]
    assert criteria.stability(points, WARD, 2, random_seed=0).value == 0


def test_stability_is_independent_of_cores():
    serial, parallel = (
        criteria.stability(NOISE, KMeans(3), cores=c, random_seed=1) for c in (1, 2)
    )
    assert serial == parallel


def test_convergence_distinguishes_clusters_from_noise():
    real, noise = (
        criteria.convergence(x, WARD, shares=(0.3, 0.6, 1), random_seed=0) for x in (BLOBS, NOISE)
    )
    assert real.value.to_dict() == {54: 0, 90: 0}
    assert (noise.value > 0.1).all()


@pytest.mark.parametrize(
    ("real", "noise", "clusterer"),
    [
        (BLOBS, NOISE, WARD),
        (
            distances(BLOBS),
            distances(NOISE),
            AgglomerativeClustering(3, metric="precomputed", linkage="complete"),
        ),
        (nx.ring_of_cliques(3, 14), nx.gnp_random_graph(42, 0.2, seed=0), run_louvain),
    ],
)
def test_generalisation_distinguishes_clusters_from_noise(real, noise, clusterer):
    result = criteria.generalisation(real, clusterer, repeats=3, random_seed=0)
    assert (result.distance.value, result.cost_gap.value) == pytest.approx((0, 0))
    assert criteria.generalisation(noise, clusterer, repeats=3, random_seed=0).distance.value > 0.1


@pytest.mark.parametrize("null", ["uniform box", "gaussian", "permuted columns"])
@pytest.mark.parametrize("index", [None, criteria.davies_bouldin, criteria.dunn])
def test_significance_distinguishes_clusters_from_noise(null, index):
    options = {"null": null, "index": index, "random_seed": 0}
    result = criteria.significance(BLOBS, WARD, **options)
    assert (result.p_value, result.null) == (0.05, null)
    assert criteria.significance(NOISE, WARD, **options).p_value > 0.05


def test_significance_handles_graphs_and_single_cluster():
    assert (
        criteria.significance(nx.ring_of_cliques(4, 6), run_louvain, random_seed=0).p_value == 0.05
    )
    noise = nx.gnp_random_graph(30, 0.2, seed=1)
    assert criteria.significance(noise, run_louvain, random_seed=0).p_value > 0.05
    assert criteria.significance(NOISE, DBSCAN(100), index=criteria.dunn).p_value == 1


def test_significance_uses_model_energy():
    grid = nx.grid_2d_graph(5, 5)
    result = criteria.significance(grid, cl.models.max_cut, copies=4, random_seed=0)
    assert (result.observed, result.p_value) == (0, 0.2)


def test_knee_selects_k_only_for_clustered_data():
    assert criteria.knee(BLOBS, WARD, range(1, 6), random_seed=0).k == 3
    assert criteria.knee(NOISE, WARD, range(1, 6), random_seed=0).k is None
    assert criteria.knee(NOISE * [30, 1, 1], WARD, range(1, 6), random_seed=0).k is None


def test_gaussian_null_preserves_covariance():
    rng = np.random.default_rng(0)
    points = cl.as_data(rng.normal(size=(5000, 2)) @ [[3, 1], [0, 1]])
    null_sample = choose_null(points, "gaussian")[1](points, rng)
    np.testing.assert_allclose(np.cov(null_sample.values.T), np.cov(points.values.T), rtol=0.08)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: criteria.stability(BLOBS, cl.models.kmeans(BLOBS, 3)), "built model"),
        (lambda: criteria.knee(BLOBS, DBSCAN()), "n_clusters or n_components"),
        (lambda: criteria.significance(BLOBS, WARD, null="rewired"), "uniform box"),
        (lambda: criteria.significance(distances(BLOBS), WARD), "classical_scaling"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(cl.InputError, match=message):
        call()

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

import clusterable as cl
from clusterable.analysis.routes import compute_route_coherence
from clusterable.analysis.routes.sparsified import sparsify_graph

TOY = np.array([[0.0], [1], [2], [10], [11], [15]])


def sum_over_centers(points, centers, beta):
    sq_distances = ((centers[:, None] - points) ** 2).sum(axis=2)
    pairs = sq_distances[list(combinations(range(len(centers)), 2))]
    nearest = pairs.argmin(axis=1)
    weights = softmax(-beta * pairs.min(axis=1).sum(axis=1))
    return np.tensordot(weights, nearest[:, :, None] == nearest[:, None], 1)


def test_pair_bp_is_exact_on_three_items_and_biased_on_four():
    path = compute_route_coherence(cl.models.correlation(nx.path_graph("abc")), "pair_bp")
    assert path.loc["a", ["b", "c"]].tolist() == pytest.approx([0.570904, 0.324084], abs=1e-5)
    assert path.attrs["kind"] == "estimate"
    uniform = compute_route_coherence(cl.models.correlation(nx.path_graph(4), beta=0), "pair_bp")
    assert uniform.loc[0, 1] == pytest.approx(0.276393, abs=1e-5)


@pytest.mark.parametrize("k", [2, 3, 5])
def test_pair_bp_with_fixed_k_is_exact_on_three_items_and_at_zero_beta(k):
    triple = nx.Graph([(0, 1, {"weight": 2}), (1, 2, {"weight": -1}), (0, 2)])
    for known in None, {0: "a", 1: "a"}, {0: "a", 2: "b"}:
        model = cl.models.colouring(triple, min(k, 3), beta=0.7, known=known)
        result = compute_route_coherence(model, "pair_bp", random_seed=0)
        np.testing.assert_allclose(result, cl.exact(model).coherence, atol=1e-5)
    uniform = compute_route_coherence(cl.models.colouring(nx.path_graph(12), k, beta=0), "pair_bp")
    assert uniform.loc[0, 1:].to_numpy() == pytest.approx(1 / k)


def test_pair_bp_enforces_two_clusters():
    model = cl.models.max_cut(nx.path_graph(5), beta=8)
    np.testing.assert_allclose(
        compute_route_coherence(model, "pair_bp"), cl.exact(model).coherence, atol=0.01
    )


@pytest.mark.parametrize("method", ["pair_bp", "sdp"])
def test_pair_routes_break_ties_with_known_labels(method):
    graph = nx.barbell_graph(4, 0)
    graph.add_edges_from([(8, 0), (8, 1), (8, 6), (8, 7)])
    for side in "ab":
        model = cl.models.correlation(graph, 2, beta=4, known={0: "a", 7: "b", 8: side})
        result = compute_route_coherence(model, method, random_seed=0)
        np.testing.assert_allclose(result, cl.exact(model).coherence, atol=0.01)


@pytest.mark.parametrize(
    ("method", "centers", "options"),
    [("cover", np.arange(0.5, 15), {"spacing": 1.01}), ("centres", None, {"steps": 100_000})],
)
def test_center_routes_respect_known_labels(method, centers, options):
    points = np.array([0.0, 1.1, 2.3, 10.3, 11.4, 15])
    sq_distances = ((points if centers is None else centers)[:, None] - points) ** 2
    pairs = sq_distances[list(permutations(range(len(sq_distances)), 2))]
    labels = pairs.argmin(axis=1)
    labels[:, [0, 2, 3]] = 0, 1, 1
    weights = softmax(-0.01 * np.take_along_axis(pairs, labels[:, None], 1).sum(axis=(1, 2)))
    model = cl.models.kmeans(points[:, None], 2, beta=0.01, known={0: "a", 2: "b", 3: "b"})
    result = compute_route_coherence(model, method, random_seed=0, **options)
    expected = np.tensordot(weights, labels[:, :, None] == labels[:, None], 1)
    np.testing.assert_allclose(result, expected, atol=0.008)


@pytest.mark.parametrize("build", ["max_cut", "ising"])
def test_sparsified_bp_is_exact_on_a_forest(build):
    forest = nx.Graph()
    forest.add_weighted_edges_from([(0, 1, 1), (1, 2, 2), (1, 3, -0.5), (3, 4, 3), (5, 6, 1)])
    forest.add_node(7)
    model = getattr(cl.models, build)(forest, beta=0.8)
    result = compute_route_coherence(model, "sparsified_bp", random_seed=0)
    np.testing.assert_allclose(result, cl.exact(model).coherence, atol=1e-6)
    if build == "max_cut":
        assert result.loc[0, 2] == pytest.approx((1 + np.tanh(0.4) * np.tanh(0.8)) / 2)


@pytest.mark.parametrize("known", [{0: "a", 3: "b"}, {0: "b", 1: "b", 4: "a"}, {2: 1}])
def test_sparsified_bp_with_known_labels(known):
    graph = nx.Graph([(0, 1), (1, 2, {"weight": 2}), (2, 5), (3, 4, {"weight": -1}), (4, 6)])
    model = cl.models.max_cut(graph, beta=0.8, known=known)
    result = compute_route_coherence(model, "sparsified_bp", random_seed=0)
    np.testing.assert_allclose(result, cl.exact(model).coherence, atol=1e-6)


def test_sparsify_graph_preserves_cut_weights():
    rng = np.random.default_rng(0)
    dense = nx.to_scipy_sparse_array(nx.barbell_graph(100, 0), dtype=float)
    sparsified = sparsify_graph(dense, 0.5, rng)
    assert sparsified.nnz < dense.nnz / 2
    sets = np.vstack([rng.random((200, 200)) < 0.5, np.arange(200) < 100])
    before, after = (((sets @ graph) * ~sets).sum(axis=1) for graph in (dense, sparsified))
    assert (abs(after / before - 1) < 0.5).all()


@pytest.mark.parametrize("radius", [np.inf, 8.5])
def test_center_chain_matches_exact_sum(radius):
    points = TOY + np.random.default_rng(0).normal(0, 0.05, TOY.shape)
    model = cl.models.kmeans(points, 2, beta=0.005)
    result = compute_route_coherence(model, "centres", radius=radius, steps=100_000, random_seed=0)
    np.testing.assert_allclose(result, sum_over_centers(points, points, 0.005), atol=0.008)


def test_cover_matches_exact_grid_sum():
    points = np.array([[0.0], [1.1], [2.2], [10.3], [11.4], [15]])
    result = compute_route_coherence(cl.models.kmeans(points, 2, beta=0.02), "cover", spacing=1.01)
    expected = sum_over_centers(points, np.arange(0.5, 15)[:, None], 0.02)
    np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize("method", ["centres", "scaling"])
def test_center_routes_support_high_rank_kernel(method):
    truth = np.arange(300) % 2
    points = np.random.default_rng(0).normal(size=(300, 10)) + 6 * truth[:, None]
    options = {"steps": 500} if method == "centres" else {"spacing": 0.1}
    result = cl.coherence(
        cl.models.kernel_kmeans(points, 2), method=method, random_seed=0, **options
    )
    np.testing.assert_allclose(result, truth[:, None] == truth, atol=1e-3)


def test_routes_find_optimum_at_large_beta():
    truth = np.arange(30) % 2
    points = np.random.default_rng(0).normal(size=(30, 20)) + 4 * truth[:, None]
    signs = np.where(truth[:, None] == truth, 1.0, -1.0) - np.eye(30)
    means, pairs = cl.models.kmeans(points, 2), cl.models.correlation(sparse.csr_array(signs))
    for model, method, options in [
        (means, "scaling", {"spacing": 2}),
        (means, "centres", {}),
        (pairs, "sdp", {}),
        (pairs, "sdp", {"roundings": 20}),
    ]:
        result = compute_route_coherence(model, method, random_seed=0, **options)
        np.testing.assert_allclose(result, truth[:, None] == truth, atol=1e-3)


@pytest.mark.parametrize(
    ("build", "method", "options", "message"),
    [
        (lambda: cl.models.kmeans(TOY, 2), "magic", {}, "method must be"),
        (lambda: cl.models.kmeans(TOY, 2), "cover", {"radius": 1}, "takes 'spacing'"),
        (lambda: cl.models.kmeans(TOY, 2), "sdp", {}, "sum over pairs"),
        (lambda: cl.models.kmeans(TOY, 2), "centres", {"radius": 5}, "do not connect"),
        (lambda: cl.models.kmeans(TOY, 2, known=cl.Prior(apart=[(0, 1)])), "cover", {}, "linked"),
        (lambda: cl.models.kmeans(np.eye(40), 5), "cover", {}, "No grid"),
        (lambda: cl.models.bisection(nx.path_graph(4)), "sdp", {}, "cluster sizes"),
        (lambda: cl.models.max_sum(nx.path_graph(4), 2), "sparsified_bp", {}, "two sides"),
        (lambda: cl.models.bisection(nx.path_graph(4)), "pair_bp", {}, "cluster sizes"),
        (lambda: cl.models.max_cut(nx.path_graph(501)), "sparsified_bp", {}, "at most 500"),
        (lambda: cl.models.correlation(nx.path_graph(101)), "pair_bp", {}, "at most 100"),
        (lambda: cl.models.correlation(nx.path_graph(5)), "pair_bp", {"max_sweeps": 1}, "converge"),
    ],
)
def test_routes_reject_invalid_input(build, method, options, message):
    with pytest.raises(cl.InputError, match=message):
        compute_route_coherence(build(), method, **options)


def test_coherence_enforces_max_error():
    side = np.arange(60) % 2
    upper = np.triu(np.where(side[:, None] == side, 0.5, 1), 1)
    dense = cl.models.max_cut(sparse.csr_array(upper + upper.T), beta=0.2)
    sampled = cl.coherence(dense, random_seed=1, progressbar=False).to_numpy()
    result = cl.coherence(dense, method="sparsified_bp", random_seed=0)
    assert result.attrs["error"] == pytest.approx(abs(result.to_numpy() - sampled).mean(), abs=0.02)
    assert result.attrs["error"] < 0.1
    high_temperature_model = cl.models.kmeans(
        np.random.default_rng(0).normal(size=(60, 2)), 2, beta=0.01
    )
    with pytest.raises(cl.InputError, match="off by"):
        cl.coherence(high_temperature_model, method="centres", random_seed=0)
    assert (
        "error" not in cl.coherence(high_temperature_model, method="centres", max_error=None).attrs
    )

"""The verdict on graphs."""

import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import clusterable as cl
from clusterable.analysis.verdict.networks.boundaries import measure_boundary
from clusterable.analysis.verdict.networks.evidence import EdgeWeights
from clusterable.analysis.verdict.networks.views import build_graph_views
from clusterable.data.preprocessing.edge_sampling import resample_edges
from clusterable.data.preprocessing.graph_statistics import (
    count_cycles,
    get_csr_arrays,
    measure_extent,
)


def run_assess(data, *k, **options):
    return cl.assess(data, *k, cores=1, random_seed=0, **options)


def make_block_graph(sizes, probabilities, **options):
    if isinstance(probabilities, tuple):
        probabilities = np.where(np.eye(len(sizes)), *probabilities)
    graph = nx.stochastic_block_model(sizes, np.array(probabilities).tolist(), seed=1, **options)
    return graph, np.repeat(range(len(sizes)), sizes)


def compute_ari(labels, truth):
    return adjusted_rand_score(truth, labels.sort_index())


def make_correlations(common_loading):
    rng, truth = np.random.default_rng(0), np.repeat(range(4), 10)
    series = rng.normal(size=(250, 4))[:, truth] + rng.normal(size=(250, 40))
    names = [f"s{index:02}" for index in range(40)]
    return pd.DataFrame(
        series + common_loading * rng.normal(size=(250, 1)), columns=names
    ).corr(), truth


def make_weighted_clique():
    truth = np.repeat(range(3), 20)
    weights = np.triu(
        1 + np.random.default_rng(0).poisson(np.where(truth[:, None] == truth, 20, 2)), 1
    )
    return nx.Graph(weights + weights.T), truth


def make_graph_with_negative_edge():
    graph, truth = make_block_graph([50] * 3, (0.18, 0.01))
    graph.add_edge(0, 149, weight=-1)
    return graph, truth


def make_disjoint_cliques():
    parts = [make_block_graph([400], (0.03, 0))[0], *[nx.complete_graph(15)] * 4]
    return nx.disjoint_union_all(parts), np.repeat(range(5), [400, 15, 15, 15, 15])


def make_neighbor_graph():
    truth = np.repeat([0, 1], 150)
    return kneighbors_graph(
        np.random.default_rng(0).normal(size=(300, 2)) + 5 * truth[:, None], 15
    ), truth


def make_signed_blocks():
    rng, truth = np.random.default_rng(0), np.repeat(range(3), 40)
    signs = np.where(truth[:, None] == truth, 1, -1) * rng.choice(
        [1, -1, 0], (120, 120), p=[0.3, 0.03, 0.67]
    )
    return sparse.csr_array(np.triu(signs, 1)), truth


def make_one_factor_correlations():
    rng = np.random.default_rng(0)
    series = rng.normal(size=(60, 1)) @ rng.normal(size=(1, 250)) + rng.normal(size=(60, 250))
    return sparse.csr_array(np.corrcoef(series))


def make_signed_circle(values):
    distances = np.abs(values[:, None] - values)
    same = np.where(np.minimum(distances, 1 - distances) < 0.2, 1.0, -1.0)
    return sparse.csr_array(same - np.eye(len(values)))


@pytest.mark.parametrize(
    ("make_graph", "expected_phrase"),
    [
        (lambda: make_block_graph([100] * 3, (0.1, 0.01)), "link within themselves"),
        (lambda: make_block_graph([100] * 3, (0.01, 0.12)), "link across"),
        (lambda: make_block_graph([60, 90], (0, 0.1)), "only the two sides"),
        (
            lambda: make_block_graph([100] * 2, [[0.07, 0.14], [0, 0.07]], directed=True),
            "go one way",
        ),
        (lambda: (nx.ring_of_cliques(30, 6), np.arange(180) // 6), "link within"),
        (lambda: make_correlations(0), "positive within"),
        (lambda: make_correlations(1.5), "link within"),
        (make_weighted_clique, "link within"),
        (make_graph_with_negative_edge, "positive within"),
        (make_disjoint_cliques, "100% of the weight"),
        (make_neighbor_graph, "link within"),
        (make_signed_blocks, "negative between"),
    ],
)
def test_assess_finds_and_describes_planted_clusters(make_graph, expected_phrase):
    graph, truth = make_graph()
    report = run_assess(graph)
    assert (report.verdict, report.k) == ("meaningful", len(set(truth)))
    assert compute_ari(report.labels, truth) > 0.95
    assert expected_phrase in " ".join(report.explanation)


@pytest.mark.parametrize(
    "graph",
    [
        nx.gnm_random_graph(200, 700, seed=0),
        nx.gnm_random_graph(200, 900, seed=0, directed=True),
        nx.barabasi_albert_graph(400, 2, seed=0),
        nx.barabasi_albert_graph(300, 1, seed=0),
        nx.empty_graph(5),
        nx.star_graph(300),
        nx.complete_graph(12),
        cl.simulate.noisy_correlation(50, 2, 0.5, random_seed=0),
    ],
)
def test_random_graph_has_no_structure(graph):
    report = run_assess(graph)
    assert (report.verdict, report.k) == ("no structure", 1)


@pytest.mark.parametrize(
    "graph",
    [
        kneighbors_graph(np.random.default_rng(0).normal(size=(400, 2)), 15),
        nx.grid_2d_graph(10, 10),
        nx.grid_graph([7] * 3, periodic=True),
        nx.random_geometric_graph(300, 0.12, seed=0),
        nx.watts_strogatz_graph(1000, 10, 0.01, seed=0),
        nx.powerlaw_cluster_graph(400, 3, 0.6, seed=0),
        make_one_factor_correlations(),
        make_signed_circle(np.random.default_rng(0).random(200)),
    ],
)
def test_geometric_graph_has_no_structure(graph):
    report = run_assess(graph)
    assert report.verdict == "no structure" and "has a geometry" in " ".join(report.explanation)


@pytest.mark.parametrize("view", ["modularity", "sbm", "opposites", "correlation"])
def test_view_separates_true_labels_and_not_shuffled_labels(view):
    graph, truth = make_block_graph([100] * 3, (0.1, 0.01))
    shuffled = np.random.default_rng(0).permutation(truth)
    assert (run_assess(graph, labels=shuffled, views=view).clusters.z < 0).all()
    assert (run_assess(graph, labels=truth, views=view).clusters.z > 3).all() == (
        view != "opposites"
    )


def test_louvain_labels_of_random_graph_are_not_separated():
    graph = nx.gnm_random_graph(600, 900, seed=0)
    groups = nx.community.louvain_communities(graph, seed=0)
    labels = {node: index for index, group in enumerate(groups) for node in group}
    assert (run_assess(graph, labels=pd.Series(labels)).clusters.z < 2.5).all()


def test_singleton_cluster_is_untested():
    graph, truth = make_block_graph([50] * 2, (0.3, 0.01))
    truth[0] = 2
    assert list(run_assess(graph, labels=truth).clusters.status) == ["solid", "solid", "untested"]


def test_nested_groups_give_levels_and_equal_groups_tie():
    nested = np.kron(np.eye(3), np.full((4, 4), 0.06)) + np.eye(12) * 0.45 + 0.004
    graph, truth = make_block_graph([25] * 12, nested)
    report = run_assess(graph)
    assert list(report.levels) == [3, 12] and compute_ari(report.levels[3], truth // 4) == 1
    assert run_assess(graph, 3).verdict == "meaningful"
    assert "tied" in set(run_assess(make_block_graph([60] * 4, (0.3, 0.02))[0], 2).clusters.status)


def test_groups_near_the_threshold_overlap():
    graph = cl.simulate.planted_partition(2000, 2, 13.8, 6.2, random_seed=0)
    report = run_assess(graph)
    assert (report.verdict, report.k) == ("overlapping", 2)
    accuracy = np.mean(report.labels == graph.truth)
    assert report.confidence.mean() == pytest.approx(max(accuracy, 1 - accuracy), abs=0.1)


def test_overlapping_groups_inside_a_separated_cluster_are_reported():
    probabilities = [[0.06, 0.023, 0], [0.023, 0.06, 0], [0, 0, 0.2]]
    graph, truth = make_block_graph([150, 150, 100], probabilities)
    report = run_assess(graph)
    assert sorted(report.clusters.status) == ["overlapping", "overlapping", "solid"]
    assert compute_ari(report.merged, truth // 2) == 1 and compute_ari(report.labels, truth) > 0.6
    assert report.held_out_gain > 2 * report.held_out_error


def test_isolated_pairs_do_not_merge_clusters():
    graph, truth = make_block_graph([50] * 3, (0.3, 0.01))
    graph.add_edges_from((node, node + 1) for node in range(150, 450, 2))
    report = run_assess(graph)
    assert compute_ari(report.labels.iloc[:150], truth) == 1 and report.noise.sum() == 300


@pytest.mark.parametrize("probabilities", [(0.3, 0.02), (0.02, 0.3), (0.1, 0.1)])
def test_report_model_can_be_sampled_by_pymc(probabilities):
    report = run_assess(make_block_graph([40] * 2, probabilities)[0])
    options = {"chains": 1, "random_seed": 0, "compute_convergence_checks": False}
    draws = pm.sample(20, tune=20, model=report.model, **options).posterior["z"]
    assert draws.shape == (1, 20, 80) and len(np.unique(draws)) == report.k


@pytest.mark.parametrize("view", ["modularity", "sbm"])
def test_representation_pickle_round_trip(view):
    graph, truth = make_block_graph([40] * 2, (0.3, 0.02))
    original = build_graph_views(cl.as_data(graph), np.random.default_rng(0))[0][view]()
    expected = original.test_pair(truth, 0, 1)
    assert pickle.loads(pickle.dumps(original)).test_pair(truth, 0, 1) == expected


def test_resample_edges_thins_sparse_graphs_and_imputes_dense_weights():
    rng = np.random.default_rng(0)
    graph = cl.as_data(nx.gnm_random_graph(200, 2000, seed=0, directed=True))
    sample = resample_edges(graph, 0.9, rng)
    assert sample.arcs.nnz == pytest.approx(1800, abs=60)
    assert (abs(sample.arcs + sample.arcs.T).sign() != sample.adjacency).nnz == 0
    complete = cl.as_data(make_weighted_clique()[0])
    before, after = complete.adjacency, resample_edges(complete, 0.9, rng).adjacency
    assert after.nnz == before.nnz and (after != before).nnz / after.nnz == pytest.approx(
        0.1, abs=0.03
    )


def test_labels_are_robust_to_node_order():
    graph = make_block_graph([40] * 3, (0.3, 0.03))[0]
    shuffled = nx.empty_graph(np.random.default_rng(0).permutation(120).tolist())
    shuffled.add_edges_from(graph.edges(data=True))
    assert compute_ari(run_assess(graph).labels, run_assess(shuffled).labels.sort_index()) > 0.95


def test_tiny_components_are_noise_and_known_names_are_kept():
    graph, _ = make_block_graph([50] * 2, (0.3, 0.01))
    graph.add_edge("a", "b")
    graph.add_node("c")
    report = run_assess(graph, known={0: "left", 99: "right"})
    assert report.verdict == "meaningful" and list(report.noise.index[report.noise]) == list("abc")
    assert list(report.labels[[1, 98]]) == ["left", "right"]


def test_confidence_is_calibrated_on_large_graph():
    graph = cl.simulate.planted_partition(60_000, 4, 28, 4, random_seed=0)
    report = run_assess(graph)
    assert (report.verdict, report.k) == ("meaningful", 4)
    accuracy = pd.crosstab(report.labels, graph.truth).max().sum() / 60_000
    assert accuracy > 0.93 and report.confidence.mean() == pytest.approx(accuracy, abs=0.02)


def test_large_random_graph_skips_the_block_model():
    graph = cl.simulate.planted_partition(60_000, 1, 10, 10, random_seed=0)
    assert build_graph_views(graph, np.random.default_rng(0))[1] == ["modularity"]
    assert run_assess(graph).verdict == "no structure"


@pytest.mark.parametrize(("c_in", "c_out"), [(10, 10), (14, 6), (6, 14)])
def test_spectral_check_detects_groups_above_the_threshold(c_in, c_out):
    graph = cl.simulate.planted_partition(20_000, 2, c_in, c_out, random_seed=0)
    assert EdgeWeights.from_graph(graph).is_random == (c_in == c_out)


@pytest.mark.parametrize("has_bottleneck", [False, True])
def test_boundary_of_large_lattice_has_evidence_only_at_a_bottleneck(has_bottleneck):
    graph = nx.grid_2d_graph(160, 60)
    if has_bottleneck:
        graph.remove_edges_from(
            ((79, column), (80, column)) for column in range(60) if column != 30
        )
    edges = EdgeWeights.from_graph(cl.as_data(nx.convert_node_labels_to_integers(graph)))
    boundary = measure_boundary(*edges.take_pair(*np.split(np.arange(edges.n), 2)))
    assert (boundary.compute_evidence(edges.n) > 0) == has_bottleneck


def test_model_with_free_k_reports_inferred_k():
    graph = cl.simulate.noisy_correlation(45, 3, 0.1, random_seed=0)
    report = run_assess(cl.models.correlation(graph))
    assert (report.verdict, report.k) == ("meaningful", 3)


@pytest.mark.parametrize("directed", [False, True])
def test_predict_labels_new_nodes_by_their_edges(directed, tmp_path):
    probabilities = [[0.1, 0.2], [0, 0.1]] if directed else (0.2, 0.02)
    graph, truth = make_block_graph([80] * 2, probabilities, directed=directed)
    report = run_assess(graph.subgraph([node for node in graph if node % 8]))
    report.save(tmp_path / "report.nc")
    graph.add_node(160)
    table = cl.load(tmp_path / "report.nc").classify(graph)
    assert list(table.index) == list(range(0, 161, 8)) and list(table.index[table.noise]) == [160]
    labels = pd.concat([report.labels, table.cluster.drop(160)])
    assert compute_ari(labels, truth) == 1
    with pytest.raises(cl.InputError, match="None of these nodes"):
        report.predict(nx.path_graph("abc"))


def test_predict_propagates_through_new_nodes():
    report = run_assess(make_block_graph([50] * 2, (0.3, 0.01))[0])
    new = nx.Graph([("a", 0), ("a", 1), ("b", "a"), ("c", 98), ("c", 99), ("d", "c")])
    assert list(report.predict(new)) == list(report.labels[[0, 0, 99, 99]])


def test_dispersion_and_expectations_match_their_definitions():
    rng = np.random.default_rng(0)
    weights = np.triu(rng.normal(0.5, 1, (12, 12)) * (rng.random((12, 12)) < 0.6), 1)
    weights, labels = weights + weights.T, np.arange(12) % 3
    edges, means = EdgeWeights(sparse.csr_array(weights)), []
    for degrees in np.maximum(weights, 0).sum(axis=1), np.maximum(-weights, 0).sum(axis=1):
        products = np.outer(degrees, degrees) * (1 - np.eye(12))
        means.append(products * degrees.sum() / products.sum())
    residual = np.sum((weights - means[0] + means[1]) ** 2)
    assert edges.dispersion == pytest.approx(residual / np.abs(weights).sum())
    inside = [[mean[labels == c][:, labels == c].sum() for c in range(3)] for mean in means]
    assert np.allclose(edges.summarize(labels).expected, inside)


def test_gain_of_random_graph_is_bounded_by_cost():
    splits = [np.array((0, *bits)) for bits in itertools.product([0, 1], repeat=9) if any(bits)]

    def compute_max_evidence(graph):
        statistics = map(EdgeWeights(cl.as_data(graph).adjacency).summarize, splits)
        return max(blocks.compute_gain() - blocks.cost for blocks in statistics)

    assert (
        max(compute_max_evidence(nx.gnm_random_graph(10, 21, seed=seed)) for seed in range(4)) < 5
    )
    assert compute_max_evidence(nx.barbell_graph(5, 0)) > 10


def test_extent_and_cycle_counts_of_ladder_and_clique():
    ladder, clique = (
        get_csr_arrays(cl.as_data(g).adjacency) for g in (nx.ladder_graph(50), nx.complete_graph(9))
    )
    assert measure_extent(ladder, 0, 100) == pytest.approx((1.98, 51, 100))
    assert measure_extent(clique, 0, 9) == pytest.approx((65 / 9, 2, 9))
    assert set(count_cycles(clique, np.arange(9), 3)) == {7}
    assert np.bincount(count_cycles(ladder, np.arange(100), 4)).tolist() == [0, 200, 96]

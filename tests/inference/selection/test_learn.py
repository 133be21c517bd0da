import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from clusterable.errors import InputError
from clusterable.inference.selection.sbm.learn import learn_sbm
from clusterable.models import simulate
from clusterable.models.partitions import compute_partition_distance, find_best_permutation


def draw_pareto_degrees(n, exponent):
    return 1 + np.random.default_rng(0).pareto(exponent - 1, n)


@pytest.mark.parametrize(
    ("n", "affinity", "sizes", "accuracy"),
    [
        pytest.param(10_000, [[5.217, 0.783], [0.783, 5.217]], [0.5, 0.5], 0.81, id="sparse"),
        pytest.param(3000, [[1, 9], [9, 1]], [0.5, 0.5], 0.95, id="disassortative"),
        pytest.param(3000, [[30, 8], [8, 2]], [0.2, 0.8], 0.95, id="core and periphery"),
        pytest.param(3000, [[60, 2, 2], [2, 20, 2], [2, 2, 12]], [0.1, 0.3, 0.6], 0.95, id="sizes"),
        pytest.param(1000, [[0, 10], [10, 0]], [0.4, 0.6], 0.98, id="bipartite"),
    ],
)
def test_learn_sbm_recovers_parameters(n, affinity, sizes, accuracy):
    graph = simulate.sbm(n, affinity, sizes, random_seed=1)
    fit = learn_sbm(graph, random_seed=0)
    truth, labels = graph.truth.to_numpy(), fit.labels.to_numpy()
    assert (fit.k, fit.degree_corrected, fit.converged) == (len(sizes), False, True)
    assert 1 - compute_partition_distance(labels, truth) > accuracy
    order = find_best_permutation(truth, labels)
    np.testing.assert_allclose(fit.affinity[np.ix_(order, order)], affinity, rtol=0.1, atol=0.2)
    np.testing.assert_allclose(fit.sizes[order], sizes, atol=0.03)
    assert fit.scan["log_evidence"].max() == fit.log_evidence
    assert fit.history["free_energy"].iloc[-1] == fit.free_energy


def test_groups_with_hubs_get_degree_correction():
    affinity = 2 + 18 * np.eye(3)
    graph = simulate.sbm(
        2000, affinity, [1, 1, 1], degrees=draw_pareto_degrees(2000, 2.5), random_seed=0
    )
    fit = learn_sbm(graph, random_seed=0)
    assert (fit.k, fit.degree_corrected) == (3, True)
    assert compute_partition_distance(fit.labels.to_numpy(), graph.truth.to_numpy()) < 0.1


def make_hub_graph(n):
    graph = nx.fast_gnp_random_graph(n, 4 / n, seed=0)
    rng = np.random.default_rng(0)
    graph.add_edges_from((hub, int(j)) for hub in range(10) for j in rng.integers(10, n, 200))
    return graph


@pytest.mark.parametrize(
    "graph",
    [
        simulate.planted_partition(3000, 1, 3, 3, random_seed=0),
        simulate.planted_partition(100, 1, 40, 40, random_seed=0),
        simulate.planted_partition(3000, 2, 4, 2, random_seed=0),
        simulate.sbm(3000, [[8]], [1], degrees=draw_pareto_degrees(3000, 2.1), random_seed=0),
        nx.barabasi_albert_graph(2000, 3, seed=0),
        make_hub_graph(2000),
    ],
    ids=["sparse", "dense", "undetectable", "power law", "preferential", "ten hubs"],
)
def test_random_graphs_have_one_group(graph):
    fit = learn_sbm(graph, random_seed=0)
    assert (fit.k, fit.kesten_stigum) == (1, 0)


def test_many_small_groups_are_all_found():
    fit = learn_sbm(nx.ring_of_cliques(11, 8), random_seed=0)
    assert compute_partition_distance(fit.labels.to_numpy(), np.arange(88) // 8) == 0


def test_kesten_stigum_matches_formula():
    fit = learn_sbm(simulate.planted_partition(10_000, 2, 8, 2, random_seed=0), 2, random_seed=0)
    assert fit.kesten_stigum == pytest.approx((8 - 2) ** 2 / (4 * 5), rel=0.07)


def test_cores_do_not_change_the_result():
    graph = simulate.planted_partition(5000, 3, 18, 4, random_seed=0)
    serial, parallel = (learn_sbm(graph, cores=cores, random_seed=3) for cores in (1, 2))
    pd.testing.assert_frame_equal(serial.marginals, parallel.marginals, check_exact=True)


def test_edge_probability_predicts_held_out_edges():
    full = nx.planted_partition_graph(4, 50, 0.4, 0.02, seed=0)
    full = nx.relabel_nodes(full, lambda node: ("node", node))
    hidden, absent = list(full.edges)[::10], list(nx.non_edges(full))[::10]
    fit = learn_sbm(nx.restricted_view(full, [], hidden), random_seed=0)
    scores = fit.edge_probability(hidden + absent)
    assert roc_auc_score(np.arange(len(scores)) < len(hidden), scores) > 0.8
    all_probabilities = fit.edge_probability(nx.complete_graph(full.nodes).edges)
    assert all_probabilities.sum() == pytest.approx(len(full.edges) - len(hidden), rel=0.01)
    with pytest.raises(InputError, match="no node 'x'"):
        fit.edge_probability([(("node", 0), "x")])


def test_ignored_weights_add_note():
    club = nx.karate_club_graph()
    fit = learn_sbm(club, 2, weights=False, random_seed=0)
    factions = pd.factorize(pd.Series(nx.get_node_attributes(club, "club")))[0]
    assert compute_partition_distance(fit.labels.to_numpy(), factions) < 0.06
    assert "weights were set aside" in repr(fit)


def test_weak_groups_are_recovered_near_threshold():
    contrast = 1.2 * np.sqrt(10)
    graph = simulate.planted_partition(2000, 2, 10 + contrast, 10 - contrast, random_seed=2)
    fit = learn_sbm(graph, random_seed=0)
    assert compute_partition_distance(fit.labels.to_numpy(), graph.truth.to_numpy()) < 0.25
    assert fit.levels[0].equals(fit.labels)
    assert learn_sbm(graph, method="description", effort=0, random_seed=0).k == 1


def test_known_labels_name_weak_groups():
    graph = simulate.planted_partition(3000, 2, 5.4, 0.6, random_seed=0)
    names = graph.truth.map({0: "left", 1: "right"})
    fit = learn_sbm(graph, known=names[:30], random_seed=0)
    assert (fit.labels == names)[:30].all()
    assert (fit.labels == names).mean() > 0.85


@pytest.mark.parametrize(
    ("graph", "k", "cause"),
    [
        (nx.empty_graph(3), None, "at least one edge"),
        (nx.path_graph(3), 4, "from 1 to the 3 nodes"),
        (nx.path_graph(3), 1.5, "whole number"),
    ],
)
def test_invalid_input_raises(graph, k, cause):
    with pytest.raises(InputError, match=cause):
        learn_sbm(graph, k)

import networkx as nx
import numpy as np
import pymc as pm
import pytest

import clusterable as cl
from clusterable.inference.bp.pairwise import UNDAMPED_SWEEPS


def make_weighted_tree(n=9):
    graph = nx.relabel_nodes(nx.random_labeled_tree(n, seed=0), lambda node: f"n{node}")
    weights = np.random.default_rng(0).uniform(-1.5, 1.5, n - 1)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    return graph


def build_linked_forest_model():
    graph = nx.disjoint_union(nx.path_graph(4), nx.star_graph(3))
    known = cl.Prior({0: "a"}, likely={6: ("b", 0.8)}, together=[(2, 5, 0.9)], apart=[(2, 3)])
    return cl.models.colouring(graph, 3, beta=0.7, known=known)


@pytest.mark.parametrize(
    "build",
    [
        lambda: cl.models.ising(make_weighted_tree(), beta=0.8, known={"n0": "up", "n5": "down"}),
        lambda: cl.models.max_cut(make_weighted_tree(), beta=30, known={"n1": 0, "n2": 0, "n7": 1}),
        lambda: cl.models.colouring(nx.path_graph(7), 3, beta=2, known={0: 0, 6: 1}),
        build_linked_forest_model,
    ],
)
def test_beliefs_match_enumeration_on_trees(build):
    model = build()
    exact, beliefs = cl.exact(model), cl.belief_propagation(model, tolerance=1e-13, random_seed=0)
    k = beliefs.marginals.shape[1]
    marginals = np.tensordot(exact.probabilities, np.eye(k)[exact.labels], 1)
    np.testing.assert_allclose(beliefs.marginals, marginals, atol=1e-10)
    assert beliefs.free_energy == pytest.approx(-exact.log_z / len(marginals), abs=1e-10)
    assert beliefs.marginals.index.equals(exact.coherence.index)


def build_planted_model(k, degree, ratio, n=4000):
    c_in = k * degree / (1 + (k - 1) * ratio)
    c_out = (k * degree - c_in) / (k - 1)
    graph = cl.simulate.planted_partition(n, k, c_in, c_out, random_seed=0)
    return graph, cl.models.planted_partition(graph, k, c_in=c_in, c_out=c_out)


@pytest.mark.parametrize(
    ("k", "degree", "ratio", "low", "high"),
    [
        (2, 3, 0.1, 0.74, 0.84),
        (2, 3, 0.2, 0.35, 0.56),
        (2, 3, 0.5, -0.02, 0.05),
        (4, 16, 0.2, 0.96, 0.99),
        (4, 16, 0.35, 0.64, 0.75),
        (4, 16, 0.5, -0.02, 0.06),
    ],
)
def test_overlaps_match_the_published_curves(k, degree, ratio, low, high):
    graph, model = build_planted_model(k, degree, ratio)
    assert low < cl.overlap(cl.belief_propagation(model, random_seed=0).labels, graph.truth) < high


def test_paramagnetic_free_energy_matches_formula():
    graph, model = build_planted_model(2, 3, 0.5)
    expected = 3 / 2 - graph.adjacency.nnz / 2 / 4000 * np.log(3)
    assert cl.belief_propagation(model, random_seed=0).free_energy == pytest.approx(
        expected, abs=1e-3
    )


def test_block_model_log_z_is_exact_with_known_labels():
    graph = cl.simulate.planted_partition(30, 3, 12, 3, random_seed=0)
    model = cl.models.planted_partition(graph, 3, c_in=12, c_out=3, beta=0.7, known=graph.truth)
    assert cl.belief_propagation(model).log_z == pytest.approx(cl.exact(model).log_z)


def test_damping_stabilizes_paramagnetic_coloring_solution():
    _, model = build_planted_model(5, 14.5, np.inf)
    beliefs = cl.belief_propagation(model, tolerance=1e-9, random_seed=0)
    assert beliefs.converged and beliefs.sweeps > UNDAMPED_SWEEPS
    np.testing.assert_allclose(beliefs.marginals, 0.2, atol=1e-6)


def test_bisection_keeps_equal_halves():
    graph = cl.simulate.planted_partition(2001, 2, 8, 1, random_seed=0)
    beliefs = cl.belief_propagation(cl.models.bisection(graph, beta=0.7), random_seed=0)
    np.testing.assert_allclose(beliefs.marginals.sum(), 1000.5, atol=0.01)
    assert cl.overlap(beliefs.labels, graph.truth) > 0.85


def test_sbm_matches_equivalent_planted_partition():
    graph, model = build_planted_model(2, 3, 0.2)
    general = cl.models.sbm(graph, 2, affinity=[[5, 1], [1, 5]], sizes=[1, 1])
    planted_beliefs, sbm_beliefs = (
        cl.belief_propagation(m, start="planted", random_seed=0) for m in (model, general)
    )
    np.testing.assert_allclose(planted_beliefs.marginals, sbm_beliefs.marginals, atol=1e-6)
    assert planted_beliefs.free_energy == pytest.approx(sbm_beliefs.free_energy, abs=1e-9)


@pytest.mark.parametrize("degree_corrected", [False, True])
def test_marginals_match_mcmc_on_a_sparse_graph(degree_corrected):
    affinity, sizes = [[14, 2], [2, 5]], [0.3, 0.7]
    graph = cl.simulate.sbm(1500, affinity, sizes, random_seed=0)
    model = cl.models.sbm(
        graph,
        2,
        affinity=affinity,
        sizes=sizes,
        degree_corrected=degree_corrected,
        known=graph.truth[:150],
    )
    draws = cl.sample(model, 100, tune=100, chains=32, betas=[1], random_seed=0, progressbar=False)
    frequency = draws.posterior["z"].mean(["chain", "draw"]).to_numpy()
    assert abs(cl.belief_propagation(model, random_seed=0).marginals[1] - frequency).mean() < 0.015


def test_non_convergence_warns():
    graph = nx.random_regular_graph(4, 300, seed=0)
    model = cl.models.max_cut(graph, beta=0.2)
    assert cl.belief_propagation(model, random_seed=0).converged
    pm.set_data({"beta": 5.0}, model=model)
    with pytest.warns(RuntimeWarning, match="did not converge in 200 sweeps"):
        beliefs = cl.belief_propagation(model, max_sweeps=200, random_seed=0)
    assert not beliefs.converged


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cl.models.kmeans(np.eye(4), 2), "pairwise"),
        (lambda: cl.models.modularity(nx.path_graph(4), None), "fixed k"),
        (lambda: cl.models.sbm(nx.path_graph(4), 2), "learn_sbm"),
    ],
)
def test_unsupported_models_raise(build, message):
    with pytest.raises(cl.InputError, match=message):
        cl.belief_propagation(build())

import matplotlib.figure
import networkx as nx
import numpy as np
import pytest

import clusterable as cl

QUIET = {"random_seed": 0, "progressbar": False}


def test_five_coloring_has_three_phases():
    diagram = cl.phase_diagram(5, [12, 14.5, 18], np.inf, random_seed=0)
    line = diagram.squeeze()
    assert list(line["phase"].values) == ["undetectable", "hard", "easy"]
    np.testing.assert_allclose(line["overlap"], [[0, 0], [0, 0.92], [0.97, 0.97]], atol=0.1)
    np.testing.assert_allclose(line["overlap"][1:, 1], [0.92, 0.97], atol=0.015)
    np.testing.assert_allclose(line["free_energy"][1], [0, -0.1], atol=0.03)
    np.testing.assert_allclose(line["kesten_stigum"], line["mean_degree"] / 16)
    legend = cl.plot_phases(diagram, matplotlib.figure.Figure().subplots()).get_legend()
    assert {"hard", "Kesten-Stigum threshold"} < {text.get_text() for text in legend.get_texts()}


def test_two_group_phase_is_easy_iff_above_threshold():
    diagram = cl.phase_diagram(2, [3, 9], [0.1, 0.4, 0.7], n=3000, random_seed=0)
    recovered = diagram["overlap"].sel(start="random") > 0.15
    np.testing.assert_array_equal(diagram["phase"], np.where(recovered, "easy", "undetectable"))
    assert recovered.sum() == 3


@pytest.mark.parametrize(("c_in", "c_out", "low", "high"), [(8, 1, 0.7, 0.95), (5, 4, 0, 0.05)])
def test_replica_overlap_equals_overlap_with_truth(c_in, c_out, low, high):
    graph = cl.simulate.planted_partition(3000, 2, c_in, c_out, random_seed=0)
    model = cl.models.planted_partition(graph, 2, c_in=c_in, c_out=c_out)
    idata = cl.sample(model, 100, tune=300, betas=[1], **QUIET)
    between, with_truth = cl.replica_overlap(idata), cl.item_overlap(idata, graph.truth)
    assert between.shape == (6, 100)
    assert low < between.mean() < high
    assert with_truth.mean() == pytest.approx(between.mean().item(), abs=0.04)
    assert cl.item_overlap(idata).mean() == pytest.approx(between.mean().item(), abs=0.04)
    assert abs(cl.item_overlap(idata)[graph.adjacency.sum(axis=1) == 0].mean()) < 0.05


@pytest.mark.slow
def test_graph_predictive_detects_degree_misfit():
    weights = 1 + np.random.default_rng(0).pareto(2, 600)
    graph = cl.simulate.sbm(600, [[14, 2], [2, 14]], [1, 1], degrees=weights, random_seed=0)
    std_ratios = {}
    for corrected in False, True:
        model = cl.models.planted_partition(graph, 2, degree_corrected=corrected)
        check = cl.graph_predictive(
            model, cl.sample(model, 50, tune=50, **QUIET), draws=20, random_seed=0
        )
        predicted, observed = check.posterior_predictive, check.observed_data
        assert predicted["edges"].mean() == pytest.approx(observed["edges"].item(), rel=0.06)
        std_ratios[corrected] = predicted["degree"].std("item").mean() / observed["degree"].std()
    assert std_ratios[False] < 0.7 < 0.85 < std_ratios[True] < 1.1
    assert observed["transitivity"] == pytest.approx(
        nx.transitivity(nx.Graph(graph.adjacency)), abs=0.006
    )


def test_prior_predictive_matches_prior_mean_degree():
    model = cl.models.sbm(nx.path_graph(300), 2, sizes=[1, 1], prior_degree=4)
    predicted = cl.graph_predictive(model, draws=150, random_seed=0).prior_predictive
    assert predicted["degree"].mean() == pytest.approx((8 + 4) / 2, rel=0.15)


def test_phase_is_easy_below_threshold_if_random_start_recovers():
    diagram = cl.phase_diagram(5, [15.5] * 3, np.inf, n=1500, cores=1, random_seed=0)
    solved = (diagram["overlap"].sel(start="random") > 0.5).to_numpy()
    assert solved.any() and (diagram["kesten_stigum"] < 1).all()
    assert (diagram["phase"].to_numpy() == np.where(solved, "easy", "hard")).all()

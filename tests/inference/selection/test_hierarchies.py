"""`learn_sbm` with the description length method, and its posterior draws."""

import matplotlib.figure
import networkx as nx
import numpy as np
import pymc as pm
import pytensor
import pytest
from sklearn.metrics import adjusted_rand_score

import clusterable as cl
from clusterable.inference.mcmc.checkpoint import Checkpoint
from clusterable.inference.mcmc.modes import assign_modes, estimate_mode_weights

QUIET = {"random_seed": 0, "progressbar": False}


def fit_sbm(graph, *arguments, **options):
    return cl.learn_sbm(graph, *arguments, random_seed=0, **options)


def make_bipartite_graph():
    across = np.array([[0.4, 0.03, 0.2], [0.03, 0.4, 0.2]])
    probabilities = np.block([[np.zeros((2, 2)), across], [across.T, np.zeros((3, 3))]])
    graph = nx.stochastic_block_model([50] * 5, probabilities.tolist(), seed=0)
    nx.set_node_attributes(graph, {node: int(node >= 100) for node in graph}, "bipartite")
    return graph


def make_weighted_graph(draw):
    graph, rng = nx.gnp_random_graph(240, 0.08, seed=0), np.random.default_rng(0)
    for a, b, edge in graph.edges(data=True):
        edge["weight"] = draw(rng, a % 3 == b % 3)
    return graph


def test_nested_groups_are_recovered_and_plotted():
    probabilities = 0.004 + np.kron(np.eye(4), 0.08 + 0.42 * np.eye(4))
    fit = fit_sbm(nx.stochastic_block_model([30] * 16, probabilities.tolist(), seed=0))
    for level, size in enumerate([30, 120]):
        assert adjusted_rand_score(fit.levels[level], np.arange(480) // size) == 1
    assert fit.log_evidence == fit.scan["log_evidence"].max() == -fit.description_length
    assert fit.marginals.idxmax(axis=1).tolist() == fit.labels.tolist()
    assert fit.confidence.to_numpy() == pytest.approx(fit.marginals.max(axis=1).to_numpy())
    cells = fit.plot_hierarchy(matplotlib.figure.Figure().subplots()).collections[0].get_array()
    assert np.sort(cells.data.diagonal()) == pytest.approx(np.sort(fit.affinity.diagonal()))


def test_hundreds_of_groups_are_found():
    fit = fit_sbm(nx.ring_of_cliques(200, 8), effort=0.5)
    assert adjusted_rand_score(fit.labels, np.arange(1600) // 8) > 0.97


def test_groups_are_recovered_from_directions_alone():
    graph = nx.stochastic_block_model([160, 140], [[0.05, 0.1], [0, 0.05]], directed=True, seed=0)
    assert adjusted_rand_score(fit_sbm(graph).labels, np.arange(300) < 160) > 0.95
    fit = fit_sbm(graph, degree_corrected=False)
    assert fit.affinity == pytest.approx(np.array([[15, 30], [0, 15]]), abs=1.5)
    forward, reverse = fit.edge_probability([(0, 299), (299, 0)])
    assert reverse < 0.001 < 0.09 < forward
    assert fit_sbm(graph, directed=False).k == 1


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, same: rng.lognormal(2 * same),
        lambda rng, same: rng.normal(2 * same - 1),
        lambda rng, same: 1 + rng.poisson(1 + 5 * same),
    ],
    ids=["positive", "signed", "counts"],
)
def test_groups_are_recovered_from_weights_alone(draw):
    fit = fit_sbm(make_weighted_graph(draw))
    assert adjusted_rand_score(fit.labels, np.arange(240) % 3) > 0.9
    assert fit.mean_weights.diagonal().min() > fit.mean_weights[0, 1] + 1
    assert fit_sbm(make_weighted_graph(lambda rng, _: draw(rng, rng.random() < 0.3))).k == 1


def test_no_group_spans_both_sides():
    fit = fit_sbm(make_bipartite_graph())
    assert adjusted_rand_score(fit.labels, np.arange(250) // 50) > 0.95
    assert fit_sbm(nx.bipartite.random_graph(100, 150, 0.05, seed=0)).k == 2


@pytest.mark.parametrize("weights", [True, False])
def test_karate_factions_require_degree_correction(weights):
    club = nx.karate_club_graph()
    factions = [club.nodes[node]["club"] for node in club]
    assert adjusted_rand_score(fit_sbm(club, 2, weights=weights).labels, factions) > 0.75
    assert fit_sbm(club, 2, degree_corrected=False, weights=False).sizes.min() < 0.25


def test_draws_keep_group_names_and_predict_edges():
    graph = nx.planted_partition_graph(3, 40, 0.3, 0.02, seed=0, directed=True)
    fit = fit_sbm(graph, known={5: "a", 6: "a", 50: "b"})
    assert fit.labels[[0, 40, 80]].tolist() == ["a", "b", 0]
    idata = fit.sample(draws=60, tune=5, sweeps=5, **QUIET)
    assert (idata.posterior["z"] == fit.codes).mean() > 0.99
    assert idata.modes["weight"].to_numpy().tolist() == [1]
    assert idata.posterior["description_length"].min() == pytest.approx(fit.description_length)
    repeated = fit.sample(draws=60, tune=5, sweeps=5, cores=1, **QUIET)
    assert repeated.posterior.equals(idata.posterior)
    check = cl.graph_predictive(fit.model(), idata, draws=30, random_seed=0)
    low, high = check.posterior_predictive["between"].quantile([0.1, 0.9])
    assert low < check.observed_data["between"].item() < high


@pytest.mark.parametrize(
    ("k", "known"), [(None, {"Javert": "b", "Myriel": "a"}), (2, {"Myriel": 1})]
)
def test_draws_work_with_the_fitted_model_in_pymc(k, known):
    fit = fit_sbm(nx.les_miserables_graph(), k, known=known, method="description")
    idata = fit.sample(draws=10, tune=5, chains=2, sweeps=2, **QUIET)
    assert cl.point_estimate(idata)[list(known)].to_dict() == known
    with fit.model(), pytensor.config.change_flags(mode="FAST_COMPILE"):
        pm.compute_log_likelihood(idata, progressbar=False)
        degrees = pm.sample_posterior_predictive(idata, **QUIET).posterior_predictive["edges"]
    assert idata.log_likelihood["edges"].shape == (2, 10, 77)
    assert np.isfinite(idata.log_likelihood["edges"]).all()
    assert degrees.mean() == pytest.approx(2 * 254 / 77, rel=0.15)
    assert "affinity" in fit.model(k=fit.k).named_vars


def test_interrupted_run_resumes_to_the_same_draws(tmp_path, monkeypatch):
    fit = fit_sbm(nx.les_miserables_graph())
    options = {"draws": 20, "tune": 16, "chains": 2, "sweeps": 2, **QUIET}
    expected, save_run = fit.sample(**options), Checkpoint.save_run

    def save_and_abort(checkpointer, run, force):
        save_run(checkpointer, run, True)
        if run.completed_chunks == 3:
            raise RuntimeError("aborted")

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="aborted"):
        patch.setattr(Checkpoint, "save_run", save_and_abort)
        fit.sample(checkpoint=tmp_path / "run", **options)
    for _ in "resumed", "complete":
        idata = fit.sample(checkpoint=tmp_path / "run", **options)
        assert idata.posterior.equals(expected.posterior)
    with pytest.raises(cl.InputError, match="beta = 1 only"):
        fit.sample(betas=[0.5, 1])


def test_chains_in_different_modes_are_not_converged():
    """A ring of eight cliques has two pairings of adjacent cliques."""
    graph = nx.ring_of_cliques(8, 8)
    graph.add_edges_from((node, (node + step) % 64) for node in range(64) for step in (8, 9, 10))
    idata = fit_sbm(graph, 4, method="description").sample(
        draws=20, tune=5, chains=8, sweeps=2, **QUIET
    )
    assert idata.modes.sizes["mode"] > 1
    assert not cl.diagnose(idata).converged


def test_mode_weights_include_entropy():
    rng, halves = np.random.default_rng(0), np.arange(40) // 20
    labels = np.array([[halves] * 64, [1 - halves] * 64, [np.arange(40) % 2] * 64])
    labels[2, :, 0] = rng.permutation(64) % 2  # two partitions where the other mode has one
    modes = assign_modes(labels)
    assert modes.tolist() == [0, 0, 1]
    log_posterior = np.log([[3.0] * 64, [3.0] * 64, [1.0] * 64])
    assert estimate_mode_weights(labels, log_posterior, modes) == pytest.approx([0.6, 0.4])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 1}, "at least 2 groups"),
        ({"known": {0: "a", 200: "a"}}, "both sides"),
        ({"known": cl.Prior(together=[(0, 1)])}, "certain"),
        ({"weights": "normal"}, "counts"),
        ({"method": "fast"}, "description"),
        ({"effort": -1}, "effort"),
    ],
)
def test_invalid_options_raise(options, cause):
    with pytest.raises(cl.InputError, match=cause):
        fit_sbm(make_bipartite_graph(), **options)

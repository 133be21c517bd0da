import matplotlib
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pymc as pm
import pytest

import clusterable as cl
from clusterable.inference.runtime.versions import az, to_groups

QUIET = {"random_seed": 0, "progressbar": False}
KARATE = nx.Graph(nx.karate_club_graph().edges)
POINTS = np.random.default_rng(0).normal(size=(30, 2))


def test_each_chain_visits_both_modes_of_clique_ring():
    model = cl.models.modularity(nx.ring_of_cliques(4, 5), 2, beta=8)
    cliques = cl.sample(model, **QUIET).posterior["z"].to_numpy()[..., 2::5]
    assert (cliques[..., :2] != cliques[..., 2:]).all(axis=-1).mean() > 0.99
    assert (cliques[..., 0] == cliques[..., 1]).mean(axis=1) == pytest.approx([0.5] * 4, abs=0.07)


@pytest.mark.parametrize(
    "build",
    [
        lambda: cl.models.modularity(KARATE, 4),
        lambda: cl.models.correlation(KARATE),
        lambda: cl.models.kmeans(POINTS, 3),
    ],
)
def test_seeded_draws_are_independent_of_cores(build):
    def sample_labels(**options):
        idata = cl.sample(build(), 20, tune=40, chains=6, **(QUIET | options))
        return idata.posterior["z"].to_numpy()

    first = sample_labels(cores=1)
    assert np.array_equal(first, sample_labels(cores=2)) and np.array_equal(
        first, sample_labels(cores=5)
    )
    assert not np.array_equal(first, sample_labels(cores=1, random_seed=1))
    assert len({chain.tobytes() for chain in first}) == 6


def test_keep_ladder_stores_all_rungs_and_stats():
    model = cl.models.modularity(KARATE, 2, beta=3)
    groups = to_groups(cl.sample(model, 200, keep_ladder=True, **QUIET))
    stats, ladder = groups["sample_stats"], groups["tempering"]
    assert set(stats) == {"energy", "acceptance_rate", "swap_rate", "round_trips"}
    assert ladder["beta"][0] == 0 and ladder["beta"][-1] == 3
    assert ladder["swap_rate"].min() > 0.1 and ladder["round_trips"].min() > 5
    assert np.array_equal(ladder["z"][:, :, -1], groups["posterior"]["z"])
    recounted = [cl.energy(model, row) for row in ladder["z"][1, 7].to_numpy()]
    assert ladder["energy"][1, 7].to_numpy() == pytest.approx(recounted)


@pytest.mark.filterwarnings("error")
def test_deterministics_are_computed_from_the_draws():
    with cl.models.ising(KARATE) as model:
        pm.Deterministic("share", model["z"].mean())
        draws = cl.sample(draws=20, **QUIET).posterior
    assert draws["share"].to_numpy() == pytest.approx(draws["z"].mean("item").to_numpy())


def test_arviz_reads_the_draws():
    matplotlib.use("agg")
    idata = cl.sample(cl.models.modularity(nx.path_graph(8), 2), 300, **QUIET)
    assert len(az.summary(idata)) == 8
    assert az.rhat(idata)["z"].max() < 1.05 and az.ess(idata)["z"].min() > 100
    diagnosis = cl.diagnose(idata)
    r_hat = az.rhat(diagnosis.quantities)["energy"]
    assert float(r_hat) == pytest.approx(diagnosis.table.loc["energy", "r_hat"])
    jittered = diagnosis.draws.posterior["energy"].to_numpy()
    assert len(np.unique(jittered)) == jittered.size
    assert jittered == pytest.approx(diagnosis.quantities["energy"].to_numpy(), abs=1e-3)
    for plot in (az.plot_trace, az.plot_rank):
        plot(diagnosis.draws, var_names=["energy"])
        assert any(ax.has_data() for ax in plt.gcf().axes)
        plt.close("all")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"draws": 0}, "draws"),
        ({"draws": 10**9}, "limit"),
        ({"tune": -1}, "tune"),
        ({"chains": 1.5}, "chains"),
        ({"cores": 0}, "cores"),
        ({"sweeps": 0}, "sweeps"),
        ({"betas": []}, "betas"),
        ({"betas": [1, np.nan]}, "beta"),
    ],
)
def test_sample_rejects_invalid_options(options, cause):
    with pytest.raises(cl.InputError, match=cause):
        cl.sample(cl.models.ising(KARATE), **options, **QUIET)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: cl.sample(KARATE), "Expected a model"),
        (lambda: cl.models.kmeans(POINTS, 31), "more than the number of items"),
        (lambda: cl.models.kmeans(POINTS, 0), "at least 1"),
        (lambda: cl.models.kmeans(POINTS[:0], 1), "no |empty"),
        (lambda: cl.models.kmeans(POINTS * np.nan, 2), "missing|NaN"),
        (lambda: cl.models.kmeans(KARATE, 2), "needs points"),
        (lambda: cl.models.ising(KARATE, known={99: "a"}), "99"),
        (lambda: cl.models.ising(KARATE, beta=-1), "beta"),
    ],
)
def test_invalid_models_raise(call, cause):
    with pytest.raises(cl.InputError, match=cause):
        call()


@pytest.mark.parametrize(
    "build",
    [
        lambda: cl.models.kmeans(POINTS[:1], 1),
        lambda: cl.models.kmeans(POINTS[:3], 3),
        lambda: cl.models.kmeans(np.ones((5, 2)), 2),
        lambda: cl.models.colouring(nx.empty_graph(3), 2),
        lambda: cl.models.correlation(nx.path_graph(2)),
        lambda: cl.models.ising(nx.path_graph(2), known={0: "a", 1: "b"}),
        lambda: cl.models.ising(nx.path_graph(4), beta=1e9),
    ],
)
def test_degenerate_models(build):
    model = build()
    idata, exact = cl.sample(model, 500, **QUIET), cl.exact(model)
    assert cl.coherence(idata).to_numpy() == pytest.approx(exact.coherence.to_numpy(), abs=0.05)
    assert cl.diagnose(idata).converged
    assert cl.optimize(model, random_seed=0).energy == pytest.approx(exact.energies.min())

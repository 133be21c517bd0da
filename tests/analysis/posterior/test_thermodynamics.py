import matplotlib.figure
import networkx as nx
import numpy as np
import pymc as pm
import pytest

import clusterable as cl
from clusterable.models.priors.counting import compute_log_volume
from clusterable.models.pymc.target import get_target

QUIET = {"random_seed": 0, "progressbar": False}
LINE = np.array([0.0, 1, 2, 10, 11, 15])[:, None]
PATH = nx.path_graph(6)
LIKELY = cl.Prior({0: "a"}, {0: ("a", 0.6), 3: ("b", 0.9)})


def test_ising_ring_matches_closed_form():
    n = 200
    result = cl.thermodynamics(cl.models.ising(nx.cycle_graph(n), beta=1.5), **QUIET)
    table, beta = result.table, result.table.index.to_numpy()
    log_z = np.logaddexp(n * np.log(2 * np.cosh(beta)), np.log((2 * np.sinh(beta)) ** n + 1e-300))
    assert (beta[0], beta[-1], result.converged) == (0, 1.5, True)
    assert table["log_z"].to_numpy() == pytest.approx(log_z, rel=0.002)
    assert abs(result.log_z - log_z[-1]) < 8 * table["log_z_error"].iloc[-1] < 3
    assert table["mean_energy"].to_numpy() == pytest.approx(-n * np.tanh(beta), abs=1)
    assert table["heat_capacity"].to_numpy() == pytest.approx(
        n * (beta / np.cosh(beta)) ** 2, rel=0.15
    )
    assert table["entropy"].to_numpy() == pytest.approx(log_z - beta * n * np.tanh(beta), abs=1.5)
    ax = result.plot("entropy", matplotlib.figure.Figure().subplots())
    assert ax.lines[0].get_ydata() == pytest.approx(table["entropy"].to_numpy())


def test_six_points_match_enumeration():
    model = cl.models.kmeans(LINE, 2)
    table = cl.thermodynamics(model, betas=[0.02, 0.05, 1], draws=5000, **QUIET).table
    assert table["log_z"].tolist() == pytest.approx([3.434, 0.845, -0.660, -16], abs=0.05)
    assert table["coherence"].tolist() == pytest.approx([0, 0.163, 0.819, 1], abs=0.03)


@pytest.mark.parametrize(
    "build",
    [
        lambda: cl.models.kmeans(LINE, 3),
        lambda: cl.models.kmeans(LINE, 4, known={0: "a", 1: "a", 4: "b"}),
        lambda: cl.models.kmeans(LINE, 3, known={0: 2}),
        lambda: cl.models.correlation(PATH),
        lambda: cl.models.correlation(PATH, known={0: "a", 5: "b", 2: "a"}),
        lambda: cl.models.colouring(PATH, 3, known={1: "a"}),
        lambda: cl.models.colouring(PATH, 3, known=LIKELY),
        lambda: cl.models.bisection(PATH, known={1: "a"}),
    ],
)
def test_log_volume_matches_enumeration(build):
    model = build()
    pm.set_data({"beta": 0.0}, model=model)
    assert compute_log_volume(get_target(model).energy.space) == pytest.approx(
        cl.exact(model).log_z
    )


def test_links_give_log_z_ratio_but_nan_log_z():
    model = cl.models.ising(PATH, known=cl.Prior(together=[(0, 5)]))
    result, exact_log_z = cl.thermodynamics(model, **QUIET), cl.exact(model).log_z
    assert np.isnan(result.log_z)
    assert result.table["log_z_ratio"].iloc[-1] == pytest.approx(
        exact_log_z - 5 * np.log(2), abs=0.1
    )


@pytest.mark.parametrize("unit", [1, 1000])
def test_beta_for_scales_with_data_units(unit):
    beta = cl.beta_for(cl.models.kmeans(LINE * unit, 2), 1.1, draws=5000, **QUIET)
    assert beta * unit**2 == pytest.approx(0.075929, rel=0.02)


@pytest.mark.parametrize(
    ("build", "factor", "message"),
    [
        (lambda: cl.models.kmeans(LINE, 2), 1, "above 1"),
        (lambda: cl.models.kmeans(LINE, 2), 20, "factor must be below"),
        (lambda: cl.models.ising(PATH), 1.1, "positive lowest energy"),
    ],
)
def test_beta_for_rejects_unreachable_factor(build, factor, message):
    with pytest.raises(cl.InputError, match=message):
        cl.beta_for(build(), factor, **QUIET)

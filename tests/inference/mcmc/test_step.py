import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import softmax

import clusterable as cl
from tests.harness import compute_max_z_score, enumerate_support

QUIET = {"random_seed": 0, "progressbar": False, "compute_convergence_checks": False}
SERIAL = {"chains": 2, "cores": 1, **QUIET}
PATH = nx.path_graph(5)
Y = np.array([-1.2, -0.4, 0.1, 1.5, 0.9])

FRESH_PROCESS = """
import warnings

import networkx as nx
import numpy as np
import pymc as pm

from clusterable.models.objectives.cuts import ising

if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", ".*fork.*", DeprecationWarning)
    with ising(nx.path_graph(6), beta=0.5) as model:
        pm.Potential("field", 0.3 * model["z"])
        options = {"tune": 0, "chains": 2, "random_seed": 0, "progressbar": False}
        runs = [
            pm.sample(50, cores=cores, mp_ctx=method, compute_convergence_checks=False, **options)
            for cores, method in [(1, None), (2, "fork"), (2, "spawn")]
        ]
    labels = [run.posterior["z"].to_numpy() for run in runs]
    assert all(np.array_equal(labels[0], other) for other in labels)
    print(sorted(runs[0].sample_stats), np.unique(labels).tolist())
"""


@pytest.mark.slow
def test_pm_sample_is_identical_under_fork_and_spawn(tmp_path, monkeypatch):
    """The process also runs in PyTensor's default mode, and warnings are errors in it."""
    (script := tmp_path / "fresh.py").write_text(FRESH_PROCESS)
    monkeypatch.setenv("PYTHONPATH", str(Path(cl.__file__).parents[1]))
    process = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=600)
    assert process.stdout.strip() == "['acceptance_rate', 'energy'] [0, 1]", process.stderr


def test_set_data_updates_beta_of_existing_step():
    with cl.models.ising(PATH, beta=0.1) as model:
        step, hot = cl.LabelStep(), enumerate_support(model)
        pm.set_data({"beta": 1.0})
        for idata in (
            pm.sample(1000, tune=10, step=step, **SERIAL),
            cl.sample(random_seed=0, progressbar=False),
        ):
            assert (
                compute_max_z_score(idata, enumerate_support(model))
                < 5
                < compute_max_z_score(idata, hot)
            )
        pm.set_data({"beta": -1.0})
        with pytest.raises(cl.InputError, match="beta"):
            pm.sample(5, tune=0, step=step, **SERIAL)


@pytest.mark.parametrize(
    "build",
    [
        lambda: cl.models.colouring(PATH, 3, known=cl.Prior(likely={1: ("a", 0.8)})),
        lambda: cl.models.kmeans(Y[:, None], 3),
        lambda: cl.models.modularity(PATH, 3, known=cl.Prior({4: "a"}, together=[(0, 2)])),
        lambda: cl.models.bisection(nx.path_graph(5), beta=0.3),
    ],
)
def test_itemwise_terms_apply_to_all_kernel_types(build):
    with build() as model:
        baseline = enumerate_support(model)
        pm.Normal("y", model["z"] - 1.0, 1.5, observed=Y)
        pm.Potential("barred", pm.math.switch(pm.math.eq(model["z"][3], 2), -np.inf, 0))
        expected = enumerate_support(model)
        start = {"z": expected[0][0].astype(np.int8)}
        idata = pm.sample(1500, tune=10, initvals=start, **SERIAL)
    assert compute_max_z_score(idata, expected, 3) < 5 < compute_max_z_score(idata, baseline, 3)


@pytest.mark.slow
def test_compound_step_with_nuts_matches_exact_posterior():
    """With normal means and noise, the means can be marginalized for each labeling."""
    prior, sigma = np.array([-0.5, 0.5]), 0.7
    with cl.models.ising(PATH, beta=0.4) as model:
        rows, log_prior = enumerate_support(model)
        pm.Normal("y", pm.Normal("mu", prior, 1)[model["z"]], sigma, observed=Y)
        idata = pm.sample(2000, tune=200, **SERIAL)
    designs = np.eye(2)[rows]
    covariances = designs @ designs.mT + sigma**2 * np.eye(5)
    residuals = Y - designs @ prior
    logp = log_prior + [
        stats.multivariate_normal.logpdf(residual, cov=covariance)
        for residual, covariance in zip(residuals, covariances, strict=True)
    ]
    means = prior + (designs.mT @ np.linalg.solve(covariances, residuals[..., None]))[..., 0]
    assert (
        compute_max_z_score(idata, (rows, logp), 2)
        < 5
        < compute_max_z_score(idata, (rows, log_prior), 2)
    )
    actual = idata.posterior["mu"].mean(("chain", "draw")).to_numpy()
    assert actual == pytest.approx(softmax(logp) @ means, abs=0.1)
    assert {"z_energy", "energy", "step_size"} <= set(idata.sample_stats)
    assert cl.diagnose(idata).converged


def test_model_supports_two_label_variables():
    with pm.Model():
        with pm.Model("a"):
            first = cl.models.ising(PATH, beta=0)["z"]
        with pm.Model("b"):
            second = cl.models.max_cut(PATH, beta=0)["z"]
        pm.Potential("agree", np.log(3) * pm.math.eq(first, second))
        draws = pm.sample(600, tune=10, **SERIAL).posterior
    assert float((draws["a::z"] == draws["b::z"]).mean()) == pytest.approx(0.75, abs=0.03)


def test_initial_labels_are_random_without_initvals():
    with cl.models.ising(nx.caveman_graph(12, 5), beta=50):
        free = pm.sample(2, tune=0, **SERIAL).posterior["z"].to_numpy()
        start = np.arange(60, dtype=np.int8) // 30
        initialized = (
            pm.sample(2, tune=0, initvals={"z": start}, **SERIAL).posterior["z"].to_numpy()
        )
    assert (free[0] != free[1]).any()
    assert (initialized == start).all()


def test_pairwise_user_term_raises():
    with pm.Model():
        model = cl.models.ising(PATH)
        pm.Potential("pair", 2.0 * pm.math.eq(model["z"][0], model["z"][4]))
    for run in (pm.sample, cl.sample, cl.optimize, cl.exact, cl.thermodynamics, cl.beta_for):
        with pytest.raises(cl.InputError, match="cannot account for 'pair'"):
            run(model=model)


def test_label_step_rejects_invalid_input():
    with pm.Model():
        x = pm.Bernoulli("x", 0.5)
        with pytest.raises(cl.InputError, match="one set of labels"):
            cl.LabelStep()
        with pytest.raises(cl.InputError, match="not 'x'"):
            cl.LabelStep([x])
        with pytest.raises(cl.InputError, match="prior on beta"):
            cl.models.ising(PATH, beta=pm.Exponential("b", 1))
    with pytest.raises(cl.InputError, match="sweeps"):
        cl.LabelStep(model=cl.models.ising(PATH), sweeps=0)

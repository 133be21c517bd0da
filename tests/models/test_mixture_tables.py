"""Mixtures on realistic tables, and summaries of their draws."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import sparse
from scipy.special import logsumexp

import clusterable as cl
from clusterable.inference.moves.mixtures.search import find_best_labels
from clusterable.inference.runtime.versions import az
from clusterable.models.mixtures.mixture import as_mixture_model
from clusterable.models.pymc.target import get_target

COVARIANCES = [[[9, 2.9], [2.9, 1]], [[0.05, 0], [0, 0.05]], [[1, -0.9], [-0.9, 1]]]
POINTS = cl.simulate.gaussian_mixture(300, [[0, 0], [0, 3], [6, -4]], COVARIANCES, random_seed=0)
SAMPLE_OPTIONS = {
    "draws": 100,
    "chains": 2,
    "sweeps": 1,
    "cores": 1,
    "random_seed": 0,
    "progressbar": False,
}


def find_labels(model):
    return find_best_labels(get_target(model).energy, np.random.default_rng(0))


def simulate_patients(n=300):
    rng, group = np.random.default_rng(0), np.arange(n) % 3
    shared = rng.normal(size=n)
    table = pd.DataFrame(
        {
            "weight": 70 + 25 * (group == 1) + 4 * shared + 2 * rng.normal(size=n),
            "waist": 85 + 25 * (group == 2) + 4 * shared + 2 * rng.normal(size=n),
            "visits": rng.poisson(np.array([0.3, 2, 6])[group]),
            "pain": np.clip(np.rint(1.5 + 1.5 * group + 0.7 * rng.normal(size=n)), 1, 5),
            "smokes": np.where(rng.random(n) < np.array([0.1, 0.9, 0.5])[group], "yes", "no"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.1), group


@pytest.fixture(scope="module")
def fit():
    model = cl.models.mixture(simulate_patients()[0], None)
    return model, cl.sample(model, **SAMPLE_OPTIONS)


def test_rows_with_missing_cells_are_labeled(fit):
    labels = cl.point_estimate(fit[1])
    assert len(labels) == 300
    assert cl.overlap(labels, simulate_patients()[1]) > 0.93
    assert cl.posterior_k(fit[1]).idxmax() == 3


def test_components_recover_parameters(fit):
    model, idata = fit
    drawn, names = cl.components(idata, model, random_seed=0), cl.point_estimate(idata)[:3].tolist()
    means = drawn.posterior["mean"].mean(("chain", "draw")).sel(cluster=names)
    assert means.sel(column="weight").to_numpy() == pytest.approx([70, 95, 70], abs=1.5)
    table = az.summary(drawn, var_names=["weight", "sd", "correlation", "probability"])
    assert table.loc[f"weight[{names[0]}]", "mean"] == pytest.approx(1 / 3, abs=0.03)
    assert table.loc[f"sd[{names[0]}, waist]", "mean"] == pytest.approx(20**0.5, abs=0.6)
    assert table.loc[f"correlation[{names[0]}, weight & waist]", "mean"] == pytest.approx(
        0.8, abs=0.1
    )
    assert table.loc[f"probability[{names[1]}, smokes=yes]", "mean"] == pytest.approx(0.9, abs=0.08)


def test_only_posterior_predictive_matches_data(fit):
    model, idata = fit
    options = {"model": model, "random_seed": 0}
    predictive = pm.sample_posterior_predictive(idata, progressbar=False, **options)
    prior = pm.sample_prior_predictive(50, **options).prior_predictive["points"].to_numpy()
    tables, observed = (
        predictive.posterior_predictive["points"].to_numpy(),
        model.rvs_to_values[model["points"]].data,
    )
    for group in range(3):
        expected = np.nanmean(observed[group::3], axis=0)
        assert tables[:, :, group::3].mean(axis=(0, 1, 2)) == pytest.approx(
            expected, rel=0.03, abs=0.25
        )
    assert prior[..., 0].mean(axis=-1).std() > 10 * tables[..., 0].mean(axis=-1).std()
    assert set(np.unique(prior[..., 3])) <= {1, 2, 3, 4, 5}


def test_log_likelihood_gives_exact_loo_densities():
    model = cl.models.gaussian_mixture(POINTS.values[:7], None)
    energy, exact = get_target(model).energy, cl.exact(model)
    idata = cl.sample(model, **SAMPLE_OPTIONS | {"draws": 1500})
    pm.compute_log_likelihood(
        idata, model=model, progressbar=False, compile_kwargs={"mode": "FAST_COMPILE"}
    )
    terms = idata.log_likelihood["points"].to_numpy().reshape(-1, 7)
    # With a row's cells missing, the evidence is that of the other rows.
    points = energy.rows.points.copy()
    points[0] = np.nan
    masked = replace(energy, rows=energy.rows._replace(points=points))
    log_z_without_row = cl.exact(as_mixture_model(masked, 1.0)).log_z + energy.common_costs[0]
    assert np.log(len(terms)) - logsumexp(-terms[:, 0]) == pytest.approx(
        exact.log_z - log_z_without_row, abs=0.05
    )


@pytest.mark.parametrize("shape", ["spherical", "diagonal", "shared", "full"])
def test_covariance_is_selected_by_evidence(shape):
    rng, correlated = np.random.default_rng(0), 0.2 * np.eye(3) + 0.8
    covariances = {
        "spherical": [np.eye(3), 0.1 * np.eye(3), 3 * np.eye(3)],
        "diagonal": [np.diag(rng.permutation([0.1, 1, 3])) for _ in range(3)],
        "shared": [correlated] * 3,
        "full": [correlated, np.eye(3), correlated * np.outer([1, -1, 1], [1, -1, 1])],
    }[shape]
    points = cl.simulate.gaussian_mixture(600, 9 * np.eye(3), covariances, random_seed=0)
    model = cl.models.gaussian_mixture(points, None)
    assert get_target(model).energy.coding.covariance == shape
    assert cl.overlap(find_labels(model), points.truth) > 0.98


@pytest.mark.parametrize(
    "distort",
    [
        lambda x, rng: np.round(x),
        lambda x, rng: np.round(x * 2) / 2 + 0.1,
        lambda x, rng: np.exp(x / 2) * (rng.random(x.shape) < 0.6),
        lambda x, rng: rng.poisson(12, x.shape) * (rng.random(x.shape) < 0.6),
        lambda x, rng: np.maximum(x, 0),
    ],
)
def test_rounding_and_zero_inflation_give_one_cluster(distort):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 3)) + rng.normal(size=(500, 1))
    assert find_labels(cl.models.mixture(distort(values, rng), None)).max() == 0


def test_count_rows_cluster_by_fractions_not_depth():
    rng, group = np.random.default_rng(0), np.arange(240) % 3
    fractions = rng.dirichlet(np.ones(40)) * np.exp(0.7 * rng.normal(size=(3, 40)))
    depths = np.rint(np.exp(rng.normal(5.5, 0.8, 240))).astype(int)
    counts = rng.multinomial(depths, (fractions / fractions.sum(axis=1, keepdims=True))[group])
    for data in counts, cl.as_data(sparse.csr_array(counts), kind="points"):
        labels = find_labels(cl.models.mixture(data, None))
        assert labels.max() == 2
        assert cl.overlap(labels, group) > 0.97


def test_background_absorbs_outliers():
    rng = np.random.default_rng(0)
    blobs = cl.simulate.gaussian_mixture(200, [[0, 0, 0], [8, 0, 0]], random_seed=0).values
    values = np.vstack([blobs, rng.uniform(-30, 30, (20, 3))])
    for k in (None, 2):
        idata = cl.sample(cl.models.gaussian_mixture(values, k, background=True), **SAMPLE_OPTIONS)
        labels = cl.point_estimate(idata)
        assert cl.posterior_k(idata).idxmax() == 2
        assert set(labels[:200]) == {1, 2}
        assert (labels[200:] == "background").sum() >= 19


def test_known_label_names_are_preserved():
    table, group = simulate_patients()
    idata = cl.sample(
        cl.models.mixture(table, None, known={0: "lean", 1: "heavy"}), **SAMPLE_OPTIONS
    )
    labels = cl.point_estimate(idata)
    assert np.mean(labels == np.array(["lean", "heavy", 0], object)[group]) > 0.93


def test_units_row_order_and_constant_columns_only_offset_energy():
    values = np.round(POINTS.values, 1)
    changed = np.column_stack([values * [1e6, 1e-3] + 7, np.ones(300)])[::-1]
    original_model, changed_model = (
        cl.models.gaussian_mixture(data, 3, covariance="full") for data in (values, changed)
    )
    truth = POINTS.truth.to_numpy()
    shift = cl.energy(changed_model, truth[::-1]) - cl.energy(original_model, truth)
    assert shift == pytest.approx(300 * np.log(1e3), abs=0.5)


def test_optimize_recovers_unequal_covariances():
    best = cl.optimize(cl.models.gaussian_mixture(POINTS, 3), seconds=0.2, random_seed=0)
    assert cl.overlap(best.labels, POINTS.truth) > 0.97


def test_close_clusters_are_resolved_despite_distant_cluster():
    points = cl.simulate.gaussian_mixture(150, [[0, 0], [7, 0], [900, 900]], random_seed=0)
    assert cl.overlap(find_labels(cl.models.gaussian_mixture(points, 3)), points.truth) > 0.97


def test_simulator_matches_requested_covariances():
    points = cl.simulate.gaussian_mixture(30_000, np.zeros((3, 2)), COVARIANCES, random_seed=0)
    for group, shape in enumerate(COVARIANCES):
        drawn = np.cov(points.values[points.truth == group].T)
        assert drawn == pytest.approx(np.array(shape), rel=0.05, abs=0.003)


def test_invalid_input_raises():
    with pytest.raises(cl.InputError, match="varies"):
        cl.models.gaussian_mixture(np.ones((5, 2)), 2)
    with pytest.raises(cl.InputError, match="at most 300 columns"):
        cl.models.gaussian_mixture(np.random.default_rng(0).random((5, 301)), 2, covariance="full")
    with pytest.raises(cl.InputError, match="covariance must be"):
        cl.models.mixture(POINTS, 2, covariance="tied")
    with pytest.raises(cl.InputError, match="two columns of counts"):
        cl.models.mixture(POINTS, 2, counts="rows")
    with pytest.raises(cl.InputError, match="positive definite"):
        cl.simulate.gaussian_mixture(5, [[0, 0]], [[1, 2], [2, 1]])

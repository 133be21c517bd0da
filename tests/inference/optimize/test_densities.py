"""The Gaussian mixture and the one-population density that the verdict compares."""

import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

from clusterable.inference.optimize.gaussians import GaussianFitter
from clusterable.inference.optimize.one_population import fit_population


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("covariance_type", "peer_type"), [("shared", "tied"), ("diagonal", "diag"), ("full", "full")]
)
def test_mixture_matches_scikit_learn(covariance_type, peer_type, rng):
    points = rng.normal(size=(900, 3)) @ rng.normal(size=(3, 3)) + 7 * np.eye(3)[np.arange(900) % 3]
    peer = GaussianMixture(3, covariance_type=peer_type, tol=1e-6, random_state=0).fit(points)
    fit = GaussianFitter(points).fit(peer.predict_proba(points), covariance_type)
    assert fit.log_evidence == pytest.approx(-peer.bic(points) / 2, abs=1)
    log_densities = np.logaddexp.reduce(fit.compute_log_joint(points), axis=1)
    assert log_densities.sum() == pytest.approx(fit.log_likelihood)


def test_population_density_integrates_to_one(rng):
    first = rng.gamma(4, 0.5, 600)
    points = np.c_[first, rng.normal(0.2 * first**2, 0.3 * np.exp(0.2 * first))]
    grid = np.stack(np.meshgrid(*[np.arange(-8, 22, 0.1)] * 2), axis=-1).reshape(-1, 2)
    fit = fit_population(np.r_[points, grid], np.arange(600 + len(grid)) < 600)
    assert np.exp(fit.log_densities[600:]).sum() * 0.1**2 == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("curvature", [0, 0.8])
def test_population_predicts_held_out_rows_like_true_density(curvature, rng):
    first, errors = rng.normal(size=(2, 2000))
    points, is_training = np.c_[first, curvature * first**2 + 0.5 * errors], np.arange(2000) < 500
    expected = stats.norm.logpdf(first) + stats.norm.logpdf(0.5 * errors, scale=0.5)
    losses = (expected - fit_population(points, is_training).log_densities)[~is_training]
    assert abs(losses.mean()) < 0.03


def test_flat_top_gains_only_on_uniform_data(rng):
    fits = [
        fit_population(draw(size=(500, 1)), np.ones(500, bool))
        for draw in (rng.uniform, rng.normal)
    ]
    gains = [fit.flat_log_evidence - fit.log_evidence for fit in fits]
    assert gains[0] > 40 and gains[1] < 2

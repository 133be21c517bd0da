"""Scaling, principal axes and latent draws."""

import numpy as np
import pytest
from scipy import stats

from clusterable.data.preprocessing.latent import LatentTable, draw_missing
from clusterable.data.preprocessing.scaling import drop_dependent_columns, fit_transform
from clusterable.data.preprocessing.transform import Transform, apply_yeo_johnson, impute_missing


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_latent(matrix, rng):
    d = matrix.shape[1]
    identity = Transform(np.arange(d), np.zeros(d), np.ones(d))
    return LatentTable(matrix, identity, rng).draw_values(rng)


def test_transforms_match_definitions(rng):
    values = rng.normal(size=50)
    assert apply_yeo_johnson(values, 0.25) == pytest.approx(stats.yeojohnson(values, 0.25))
    loadings, row = rng.normal(size=(4, 2)), np.array([[np.nan, 1, -2, 0.5]])
    covariance = loadings @ loadings.T + np.eye(4)
    expected = covariance[0, 1:] @ np.linalg.solve(covariance[1:, 1:], row[0, 1:])
    assert impute_missing(row, loadings)[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("signal_count", "expected"), [(3, 20), (35, 35), (80, 80)])
def test_wide_table_keeps_axes_above_noise(signal_count, expected, rng):
    values = rng.normal(size=(2500, 300))
    values[:, :signal_count] *= 4
    assert expected <= fit_transform(values, np.arange(300)).axes.shape[1] <= expected + 2


@pytest.mark.parametrize(
    "encode",
    [
        lambda x: x > 0.5,
        lambda x: np.take([1, 2, 9, 10], np.digitize(x, [-1, 0, 1])),
        lambda x: np.maximum(x, -0.3),
        lambda x: np.where(np.arange(len(x)) % 2, x, np.nan),
    ],
)
def test_latent_draws_restore_bivariate_normal(encode, rng):
    values = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 1500)
    values[:, 1] = encode(values[:, 1])
    drawn = stats.zscore(draw_latent(values, rng))
    assert np.corrcoef(drawn.T)[0, 1] == pytest.approx(0.7, abs=0.06)
    assert stats.kstest(drawn[:, 1], "norm").statistic < 0.04


def test_latent_draws_smooth_heaps_and_keep_gaps(rng):
    grid = rng.choice([1, 5, 10], 5000)
    heaped = np.round(rng.normal(170, 12, 5000) / grid) * grid
    ages = np.rint(rng.normal(rng.choice([20, 80], 5000), 0.8))
    drawn = draw_latent(np.c_[heaped, ages], rng)
    counts = np.histogram(drawn[:, 0], np.arange(160, 181, 2))[0]
    assert counts.min() > 0.6 * counts.max() and np.abs(drawn[:, 1] - 50).min() > 20


def test_missing_cells_of_wide_table_keep_their_variance(rng):
    loadings = rng.normal(size=(80, 2))
    values = rng.normal(size=(500, 2)) @ loadings.T + rng.normal(size=(500, 80))
    masked = np.where(rng.random(values.shape) < 0.3, np.nan, values)
    errors = (draw_missing(masked, loadings, rng) - values)[np.isnan(masked)]
    assert errors.var() == pytest.approx(2, rel=0.15)  # two independent draws of the noise


def test_sums_and_products_are_dropped_but_outliers_drop_nothing(rng):
    values = rng.lognormal(0, 0.3, (300, 4))
    derived = np.c_[values, values[:, 0] + values[:, 1], values[:, 2] * values[:, 3]]
    assert drop_dependent_columns(derived, np.arange(6)).tolist() == [0, 1, 2, 3]
    values[0] = 1e6
    assert drop_dependent_columns(values, np.arange(4)).tolist() == [0, 1, 2, 3]

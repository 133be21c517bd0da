"""Mixture likelihoods against textbook predictive densities, and moves against enumeration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

import clusterable as cl
from clusterable.inference.evaluation import compute_energies
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.inference.moves.mixtures.sampler import build_collapsed_state, extend_chain
from clusterable.inference.selection.mixtures import build_mixture_energy
from clusterable.models.mixtures.encoding import COVARIANCES
from clusterable.models.mixtures.fitted import FittedMixture
from clusterable.models.mixtures.mixture import as_mixture_model
from clusterable.models.partitions import enumerate_partitions
from clusterable.models.pymc.target import get_target
from tests.harness import check_model, compute_max_z_score

NAN = np.nan
REALS = np.array([[0, 0.1], [0.2, 0.35], [0.45, 0.3], [2.6, 2], [3, 1.7]])


def make_table(values, types):
    return cl.Points(pd.RangeIndex(len(values)), pd.RangeIndex(len(types)), values, types=types)


TABLE = make_table(
    np.column_stack([[0, 0.2, NAN, 2.6, 3], REALS[:, 1], [0, 0, 1, NAN, 2], [1, 2, NAN, 4, 5]]),
    ("real", "real", "category", "ordinal"),
)
COUNTS = np.array([[12, 3, 0], [4, 1, 1], [20, 14, 2], [0, 3, 2], [1, 11, 9]])
LINKED = cl.Prior(together=[(0, 2)], apart=[(3, 4, 0.7)])
SAMPLE_OPTIONS = {"cores": 1, "random_seed": 0, "progressbar": False}


def narrow_mean_prior(energy):
    """Narrow the prior on the means, so that the posterior of five rows covers many partitions."""
    reals = energy.coding.reals
    coding = replace(energy.coding, reals=replace(reals, spreads=reals.spreads / 10))
    return replace(
        energy, coding=coding, laws=coding.build_priors(energy.space.n, energy.laws.imputed_bound)
    )


def build_model(data, k=None, known=None, **options):
    return as_mixture_model(
        narrow_mean_prior(build_mixture_energy(cl.as_data(data), k, known, **options)), 1.0
    )


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (TABLE, {"covariance": "diagonal", "background": True}),
        (TABLE, {"covariance": "spherical", "known": LINKED}),
        (REALS, {"covariance": "shared", "known": cl.Prior(partition=cl.DirichletProcess())}),
        (REALS, {"covariance": "full", "known": {0: "a", 4: "b"}}),
        (COUNTS, {"counts": "rows", "k": 3}),
    ],
)
@pytest.mark.slow
def test_likelihoods_pass_model_checks(data, options):
    check_model(build_model(data, **options))


def compute_student_t_logp(energy, labels):
    """ln p(real cells | labels) by the chain rule over rows, with conjugate updates."""
    (correlated, pooled), points = COVARIANCES[energy.coding.covariance], energy.rows.points
    d, total, scales, dofs = points.shape[1], 0.0, {}, {}
    means = np.zeros((labels.max() + 1, d))
    weights = np.full(labels.max() + 1, energy.laws.mean_weight)
    for x, label in zip(points, labels, strict=True):
        key, inflation = -1 if correlated and pooled else label, 1 + 1 / weights[label]
        scale = scales.get(key, energy.coding.scale_matrix if correlated else np.ones(d))
        dof, offset = dofs.get(key, energy.laws.dof), x - means[label]
        if correlated:
            t_dof = dof - d + 1
            total += stats.multivariate_t(shape=scale * inflation / t_dof, df=t_dof).logpdf(offset)
            scales[key] = scale + np.outer(offset, offset) / inflation
        elif pooled:
            total += stats.multivariate_t(shape=np.diag(scale) * inflation / dof, df=dof).logpdf(
                offset
            )
            scales[key] = scale + offset @ offset / inflation
        else:
            total += stats.t.logpdf(offset, dof, 0, np.sqrt(scale * inflation / dof)).sum()
            scales[key] = scale + offset**2 / inflation
        dofs[key] = dof + (d if pooled and not correlated else 1)
        weights[label] += 1
        means[label] += offset / weights[label]
    return total - len(points) * np.log(energy.coding.reals.scales).sum()


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_real_columns_match_student_t_predictives(covariance):
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 3)), np.arange(40) % 11
    model = cl.models.gaussian_mixture(values, None, covariance=covariance)
    energy = get_target(model).energy
    assert cl.energy(model, labels) == pytest.approx(-compute_student_t_logp(energy, labels))

    moved = np.where(np.arange(40) == 0, 9, labels)
    densities = energy.compute_loo(labels, np.zeros(0)).log_densities[0]
    energy_delta = cl.energy(model, moved) - cl.energy(model, labels)
    assert densities[0] - densities[9] == pytest.approx(energy_delta)


def test_levels_and_counts_are_dirichlet_multinomial():
    labels = np.array([0, 0, 1, 1, 1])
    model_colors = cl.models.mixture(TABLE.select([2]), 2)
    # Pseudo-counts are 3 (count + 1) / 7: red, red; then blue, green.
    red, other = 9 / 7, 6 / 7
    expected = red / 3 * (red + 1) / 4 * other / 3 * other / 4
    assert cl.energy(model_colors, labels) == pytest.approx(-np.log(expected))

    model = cl.models.mixture(COUNTS, 2, counts="rows")
    counts, total = get_target(model).energy.coding.counts, 0.0
    for row, label in enumerate(labels):
        concentration = counts.prior + COUNTS[:row][labels[:row] == label].sum(axis=0)
        total += stats.dirichlet_multinomial.logpmf(COUNTS[row], concentration, COUNTS[row].sum())
        total += stats.lognorm.logpdf(
            1 + COUNTS[row].sum(), counts.depth_spread, 0, np.exp(counts.depth_mean)
        )
    assert cl.energy(model, labels) == pytest.approx(-total)


def test_predictive_density_marginalizes_missing_cells():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 2)) @ [[1, 0.8], [0, 0.5]], columns=["x", "y"])
    table["rating"] = rng.integers(1, 6, 60)
    energy = build_mixture_energy(cl.as_data(table), 2, covariance="full")
    fitted = FittedMixture.from_labels(energy, np.arange(60) % 2, np.zeros(0))
    grid = np.linspace(-12, 12, 1201)
    rows = np.array([[0.4, y, rating] for y in grid for rating in range(1, 6)])
    summed = logsumexp(fitted.compute_log_densities(rows), axis=0) + np.log(grid[1] - grid[0])
    partial = fitted.compute_log_densities(np.array([[0.4, NAN, NAN], [NAN] * 3]))
    assert partial[0] == pytest.approx(summed)
    assert partial[1] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("covariance", "k", "known", "beta"),
    [
        ("full", None, None, 1),
        ("shared", None, None, 0.4),
        ("full", 2, None, 0.7),
        ("full", None, LINKED, 1),
    ],
)
def test_correlated_missing_cells_match_quadrature(covariance, k, known, beta):
    values = REALS.copy()
    values[1, 0] = values[3, 1] = NAN
    model = build_model(values, k, known, covariance=covariance)
    energy, rows = get_target(model).energy, enumerate_partitions(5, k)
    priors, scale, bound = energy.laws, energy.coding.scale_matrix, energy.laws.imputed_bound
    grid = (np.arange(80) + 0.5) * bound / 40 - bound
    points = np.tile(energy.rows.points, (80, 80, 1, 1))
    points[..., 1, 0], points[..., 3, 1] = grid[:, None], grid

    def compute_matrix_terms(row):
        """The part of -E that depends on the imputed values."""
        scatters = []
        for label in range(row.max() + 1):
            members = points[..., row == label, :]
            sums = members.sum(axis=2, keepdims=True)
            scatters.append(
                members.mT @ members - sums.mT @ sums / (members.shape[2] + priors.mean_weight)
            )
        sizes = np.bincount(row)
        pairs = [(sum(scatters), 5)] if priors.pooled else zip(scatters, sizes, strict=True)
        return sum(-(priors.dof + m) / 2 * np.linalg.slogdet(scale + s)[1] for s, m in pairs)

    logp = []
    for row, corner in zip(
        rows, compute_energies(CompiledKernel(energy, grid[[0, 0]]), rows), strict=True
    ):
        terms = compute_matrix_terms(row)
        prior = energy.space.partition_log_prior(row)
        if known:
            prior += -np.inf if row[0] != row[2] else np.log(3 / 7) * (row[3] == row[4])
        logp.append(prior + logsumexp(beta * (terms - terms[0, 0] - corner)))
    allowed = np.array(logp) > -np.inf
    exact = rows[allowed], np.array(logp)[allowed]
    assert (
        compute_max_z_score(
            cl.sample(model, 2500, betas=[beta / 3, beta], sweeps=2, **SAMPLE_OPTIONS), exact
        )
        < 5
    )
    assert (
        compute_max_z_score(
            cl.sample(model, 2500, betas=[beta * 1.6], sweeps=2, **SAMPLE_OPTIONS), exact
        )
        > 5
    )


@pytest.mark.parametrize("k", [None, 3])
def test_merge_split_preserves_exact_distribution(k):
    model = build_model(REALS, k, covariance="shared")
    batch = Batch(CompiledKernel(get_target(model).energy), 1, np.ones(1), np.random.default_rng(0))
    batch.state = batch.state._replace(merge_splits=40.0)
    batch.randomize_labels()
    exact, draws = (
        cl.exact(model),
        batch.run_sweeps(np.ones(6000), 1, stored_rungs=1).labels[:, :, 0],
    )
    assert compute_max_z_score(draws, (exact.labels, np.log(exact.probabilities))) < 5


def test_posterior_k_passes_simulation_based_calibration():
    """Tables come from the model's own prior, which is held fixed rather than fitted to each."""
    rng, n = np.random.default_rng(0), 30
    table = np.column_stack([rng.normal(size=(n, 2)), np.arange(n) % 3, np.arange(n) % 4])
    table = make_table(table, TABLE.types)
    known = cl.Prior(partition=cl.FiniteMixture(3))
    energy = narrow_mean_prior(build_mixture_energy(table, None, known, covariance="full"))
    priors, ranks, true_and_estimated = energy.coding.build_priors(n, 1e6), [], []
    for _ in range(300):
        truth = energy.space.draw(rng)
        values = np.where(rng.random((n, 4)) < 0.15, NAN, energy.simulate(rng, truth, {}))
        rows = energy.coding.encode_rows(values, False)[0]
        simulated = replace(energy, rows=rows, laws=priors, inferred=("imputed",))
        state = build_collapsed_state(simulated, n, 1, 2.0)
        labels, imputed, ks = np.zeros(n, np.int32), np.zeros(len(rows.missing)), []
        extend_chain(state, labels, imputed, 0, 30, rng)
        for _ in range(9):
            extend_chain(state, labels, imputed, n, 5, rng)
            ks.append(len(np.unique(labels)))
        k = truth.max() + 1
        ranks.append(np.sum(ks < k) + rng.integers(np.sum(ks == k) + 1))
        true_and_estimated.append((k, np.mean(ks)))
    assert stats.chisquare(np.bincount(ranks, minlength=10)).pvalue > 0.01
    assert (
        np.corrcoef(true_and_estimated, rowvar=False)[0, 1] > 0.7
    )  # the prior would be calibrated too


def test_evidence_equals_prior_mean_of_likelihood():
    model = cl.models.mixture(TABLE, None)
    exact = cl.exact(model)
    space = get_target(model).energy.space
    prior = softmax([space.partition_log_prior(row) for row in exact.labels])
    assert exact.log_z == pytest.approx(logsumexp(-exact.energies, b=prior))
    assert cl.thermodynamics(model, **SAMPLE_OPTIONS).log_evidence == pytest.approx(
        exact.log_z, abs=0.1
    )

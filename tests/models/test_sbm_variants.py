"""Block models with direction, weights, a free k, and the user's own variables."""

import itertools

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import integrate, stats
from scipy.special import softmax

import clusterable as cl
from clusterable.models.blockmodels.description.network import compute_normal_scores
from tests.harness import check_model

ARCS = [(0, 1, 3), (0, 3, 1), (2, 1, -1), (2, 3, 2), (4, 3, 2), (4, 1, -4), (0, 2, 1), (3, 0, 1)]
SIGNED, COUNTS = nx.empty_graph(5, nx.DiGraph), nx.empty_graph(5, nx.DiGraph)
SIGNED.add_weighted_edges_from(ARCS)
COUNTS.add_weighted_edges_from((a, b, abs(weight)) for a, b, weight in ARCS)
GIVEN = {"affinity": np.array([[1, 3], [0.5, 2]]), "sizes": np.array([0.4, 0.6])}
MARKS = {
    "weight_means": np.array([[0.5, -1], [0, 1]]),
    "negative_shares": np.array([[0.2, 0.6], [0.5, 0.3]]),
}
QUIET = {"random_seed": 0, "progressbar": False}
FAST = {"mode": "FAST_COMPILE"}


def test_directed_energies_are_the_sums_over_all_ordered_pairs():
    labels, pairs = np.array([0, 1, 0, 1, 1]), ~np.eye(5, dtype=bool)
    cells, counts = np.ix_(labels, labels), nx.to_numpy_array(COUNTS)
    means = GIVEN["affinity"][cells] / 5
    propensity = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / (counts.sum() / 5) ** 2
    model = cl.models.sbm(COUNTS, 2, **GIVEN, weights="counts", degree_corrected=True)
    expected = stats.poisson.logpmf(counts, means * propensity)[pairs].sum()
    assert cl.energy(model, labels) == pytest.approx(-expected)

    weights = nx.to_numpy_array(SIGNED)
    linked = weights != 0
    scores, log_orderings = compute_normal_scores(abs(weights[linked]))
    expected = stats.bernoulli.logpmf(linked, means)[pairs].sum() - log_orderings
    expected += stats.bernoulli.logpmf(weights < 0, MARKS["negative_shares"][cells])[linked].sum()
    expected += stats.norm.logpdf(scores, MARKS["weight_means"][cells][linked]).sum()
    expected -= stats.norm.logpdf(scores).sum()
    assert cl.energy(cl.models.sbm(SIGNED, 2, **GIVEN, **MARKS), labels) == pytest.approx(-expected)


@pytest.mark.parametrize(
    ("graph", "k", "options"),
    [(SIGNED, 2, GIVEN | MARKS | {"degree_corrected": True}), (SIGNED, None, {"beta": 2.0})],
    ids=["parameters", "collapsed"],
)
@pytest.mark.slow
def test_samplers_match_enumeration(graph, k, options):
    with pytensor.config.change_flags(**FAST):
        check_model(cl.models.sbm(graph, k, **options))


def compute_pooled_evidence(blocks, mean):
    """Evidence of (edges, pairs) counts under Beta(1, b) priors, b scaled by a Gamma(2) factor."""

    def compute_integrand(factor):
        b = factor * (5 / mean - 1)
        terms = [stats.betabinom.pmf(e, m, 1, b) / stats.binom.pmf(e, m, 0.5) for e, m in blocks]
        return np.prod(terms, axis=0) * stats.gamma.pdf(factor, 2)

    return integrate.fixed_quad(compute_integrand, 0, 15, n=40)[0]


def test_the_default_priors_match_the_integrated_posterior():
    weights, pairs = nx.to_numpy_array(SIGNED), ~np.eye(5, dtype=bool)
    linked, scores = weights != 0, np.zeros((5, 5))
    scores[linked] = compute_normal_scores(abs(weights[linked]))[0]
    rows, evidences = np.array(list(itertools.product(range(2), repeat=5))), []
    for row in rows:
        cells = [np.outer(row == a, row == b) & pairs for a, b in ((0, 0), (1, 1), (0, 1), (1, 0))]
        blocks = [(linked[cell].sum(), cell.sum()) for cell in cells]
        evidence = compute_pooled_evidence(blocks[:2], 2.5) * compute_pooled_evidence(
            blocks[2:], 0.8
        )
        evidence /= stats.binom.pmf(row.sum(), 5, 0.5)
        for cell, (count, _) in zip(cells, blocks, strict=True):
            evidence *= (
                0.5**count / (count + 1) / stats.binom.pmf((weights[cell] < 0).sum(), count, 0.5)
            )
            evidence *= np.exp(scores[cell].sum() ** 2 / (2 * count + 2)) / np.sqrt(count + 1)
        evidences.append(evidence)
    model = cl.models.sbm(SIGNED, 2, degree_corrected=False)
    drawn = cl.sample(model, 3000, tune=50, sweeps=4, betas=[1], **QUIET).posterior["z"].to_numpy()
    together = (drawn[..., None] == drawn[..., None, :]).mean(axis=(0, 1))
    exact = np.tensordot(softmax(np.log(evidences)), rows[:, :, None] == rows[:, None], 1)
    assert abs(together - exact).max() < 0.02


def test_pooled_prior_logp_matches_draws():
    model = cl.models.sbm(nx.path_graph(10), 2, degree_corrected=False)
    logp = remove_value_transforms(model).compile_fn(
        pm.logp(model["affinity"], value := pytensor.tensor.matrix("value")), inputs=[value], **FAST
    )

    def compute_density(values, mean):
        def compute_integrand(factor):
            distribution = stats.beta(1, factor * (10 / mean - 1), scale=10)
            return np.prod([distribution.pdf(entry) for entry in values]) * stats.gamma.pdf(
                factor, 2
            )

        return integrate.quad(compute_integrand, 0, 40)[0]

    expected = np.log(compute_density([3, 7], 3.6) * compute_density([0.5], 0.9))
    assert logp({"value": np.array([[3, 0.5], [0.5, 7]])}) == pytest.approx(expected)
    across = pm.draw(model["affinity"], 500, random_seed=0, **FAST)[:, 0, 1]
    assert stats.kstest(-np.log1p(-across / 10) * (10 / 0.9 - 1), stats.lomax(2).cdf).pvalue > 0.01


def test_many_empty_blocks_add_no_edges_between_groups():
    graph = nx.ring_of_cliques(20, 6)
    model = cl.models.sbm(graph, 20, start=np.arange(120) // 6)
    idata = cl.sample(model, 40, tune=60, betas=[1], **QUIET)
    check = cl.graph_predictive(model, idata, draws=40, random_seed=0)
    low, high = check.posterior_predictive["between"].quantile([0.05, 0.95])
    assert low < check.observed_data["between"].item() < high < 45


@pytest.mark.slow
def test_nuts_recovers_user_affinities_and_coefficients():
    rng = np.random.default_rng(0)
    truth = np.arange(80) % 2
    counts = rng.poisson(np.array([[10, 30], [2, 10]])[np.ix_(truth, truth)] / 80)
    graph = nx.from_numpy_array(counts * (1 - np.eye(80)), create_using=nx.DiGraph)
    table = pd.DataFrame({"signal": truth + rng.normal(size=80) / 2, "noise": rng.normal(size=80)})
    with pm.Model() as model, pytensor.config.change_flags(**FAST):
        rates = pm.LogNormal("rates", [[2, 1.8], [2.2, 2]], 1)
        options = {"weights": "counts", "degree_corrected": False, "covariates": table}
        cl.models.sbm(graph, 2, affinity=rates, **options)
        idata = pm.sample(
            25,
            tune=50,
            chains=1,
            nuts={"max_treedepth": 4},
            compute_convergence_checks=False,
            **QUIET,
        )
    mean = idata.posterior.mean(["chain", "draw"])
    assert mean["rates"].to_numpy().ravel() == pytest.approx([10, 2, 30, 10], abs=3)
    signal, noise = abs(mean["coefficients"].diff("group")).to_numpy().ravel()
    assert signal > 1.5 > noise
    check = cl.graph_predictive(model, idata, draws=10, random_seed=0)
    assert check.posterior_predictive["edges"].mean() == pytest.approx(
        graph.size("weight"), rel=0.1
    )


def test_pymc_predictive_sampling_and_arviz_compare():
    graph = cl.simulate.planted_partition(120, 2, 16, 2, random_seed=0)
    degrees, fits = graph.adjacency.sum(axis=1), {}
    with pytensor.config.change_flags(**FAST):
        for k in 1, 2:
            with cl.models.sbm(graph, k):
                fits[k] = cl.sample(draws=50, tune=20, **QUIET)
                pm.compute_log_likelihood(fits[k], progressbar=False)
                prior = pm.sample_prior_predictive(5, random_seed=0).prior_predictive["edges"]
                after = pm.sample_posterior_predictive(fits[k], **QUIET).posterior_predictive
    assert prior.shape == (1, 5, 120)
    assert after["edges"].mean() == pytest.approx(degrees.mean(), rel=0.03)
    assert az.compare({str(k): fit for k, fit in fits.items()}).loc["2", "weight"] > 0.95


def test_sample_smc_raises():
    model = cl.models.sbm(nx.barbell_graph(3, 0), 2)
    with pytensor.config.change_flags(**FAST), pytest.raises(cl.InputError, match="thermodynamics"):
        pm.sample_smc(10, chains=1, cores=1, progressbar=False, model=model)


def test_hubs_enable_degree_correction_unless_affinity_is_fixed():
    hubs, even = nx.barabasi_albert_graph(200, 3, seed=0), nx.random_regular_graph(4, 200, seed=0)
    fixed = {"affinity": [[5, 1], [1, 5]]}
    models = cl.models.sbm(hubs, 2), cl.models.sbm(even, 2), cl.models.sbm(hubs, 2, **fixed)
    assert [model["z"].owner.op.energy.degree_corrected for model in models] == [True, False, False]

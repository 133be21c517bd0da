import itertools

import arviz as az
import networkx as nx
import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats
from scipy.special import betaln, gammaln, softmax

import clusterable as cl
from clusterable.models.blockmodels.priors import compute_prior_means
from tests.harness import check_model

GRAPH = nx.Graph([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (3, 5), (5, 6)])
ADJACENCY = nx.to_numpy_array(GRAPH)
AFFINITY, SIZES = np.array([[5, 1, 0.5], [1, 0.3, 3], [0.5, 3, 4]]), np.array([0.2, 0.3, 0.5])
QUIET = {"random_seed": 0, "progressbar": False}
FIRST, SECOND = np.triu_indices(7, 1)
PROPENSITY = ADJACENCY.sum(axis=1) / ADJACENCY.sum(axis=1).mean()


@pytest.mark.parametrize("degree_corrected", [False, True])
def test_log_density_is_the_sum_over_all_pairs(degree_corrected):
    model = cl.models.sbm(GRAPH, 3, degree_corrected=degree_corrected, beta=0.7, prior_degree=1)
    labels = np.array([0, 0, 1, 2, 2, 1, 0], np.int8)
    rates = AFFINITY[labels[FIRST], labels[SECOND]] / 7
    cells, means = AFFINITY[np.triu_indices(3)], (1 + 2 * np.eye(3))[np.triu_indices(3)]
    if degree_corrected:
        distribution, prior = (
            stats.poisson(rates * PROPENSITY[FIRST] * PROPENSITY[SECOND]),
            stats.expon(scale=means),
        )
    else:
        distribution, prior = stats.bernoulli(rates), stats.beta(1, 7 / means - 1, scale=7)
    energy = -distribution.logpmf(ADJACENCY[FIRST, SECOND]).sum()
    expected = prior.logpdf(cells).sum() + np.log(2) + np.log(SIZES[labels]).sum() - 0.7 * energy

    logp = pm.model.transform.conditioning.remove_value_transforms(model).compile_logp(
        mode="FAST_COMPILE"
    )
    assert logp({"z": labels, "affinity": AFFINITY, "sizes": SIZES}) == pytest.approx(expected)
    assert cl.energy(model, labels, affinity=AFFINITY, sizes=SIZES) == pytest.approx(energy)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree_corrected": True, "known": cl.Prior({0: 1}, likely={4: (2, 0.7)})},
        {"known": cl.Prior(together=[(0, 3, 0.8)])},
    ],
)
def test_given_parameters_match_enumeration(options):
    check_model(
        cl.models.sbm(GRAPH.subgraph(range(5)), 3, affinity=AFFINITY * 0.8, sizes=SIZES, **options)
    )


def test_known_integer_label_indexes_parameter_row():
    known = cl.Prior({0: 2}, likely={1: (2, 0.9)})
    distribution = cl.exact(
        cl.models.sbm(GRAPH, 3, affinity=AFFINITY, sizes=SIZES, known=known, beta=0)
    )
    weights = SIZES * [0.05, 0.05, 0.9]
    assert (distribution.labels[:, 0] == 2).all()
    assert np.bincount(distribution.labels[:, 1], distribution.probabilities) == pytest.approx(
        weights / weights.sum()
    )


def compute_exact_coclustering(k, degree_corrected, tied, beta):
    """The probability that two nodes share a group, with the parameters integrated out."""
    labelings = np.array(list(itertools.product(range(k), repeat=7)))
    low, high = np.sort([labelings[:, FIRST], labelings[:, SECOND]], axis=0)
    means = compute_prior_means(7, k, ADJACENCY.sum() / 7)
    if tied:
        blocks = [(low == high, means[0, 0]), (low != high, means[0, 1])]
        log_weights = np.zeros(len(labelings))
    else:
        blocks = [((low == a) & (high == b), means[a, b]) for b in range(k) for a in range(b + 1)]
        log_weights = gammaln(1 + np.eye(k)[labelings].sum(axis=1)).sum(axis=1)
    for inside, mean in blocks:
        edges = beta * inside @ ADJACENCY[FIRST, SECOND]
        if degree_corrected:
            exposure = beta * inside @ (PROPENSITY[FIRST] * PROPENSITY[SECOND]) / 7
            log_weights += gammaln(1 + edges) - (1 + edges) * np.log(1 / mean + exposure)
        else:
            log_weights += betaln(1 + edges, 7 / mean - 1 + beta * inside.sum(axis=1) - edges)
    return softmax(log_weights) @ (low == high)


@pytest.mark.parametrize(
    ("build", "k", "degree_corrected", "beta"),
    [
        (cl.models.sbm, 3, False, 2.0),
        (cl.models.sbm, 2, True, 3.0),
        (cl.models.planted_partition, 3, False, 1.5),
    ],
)
def test_tempered_draws_match_the_integrated_posterior(build, k, degree_corrected, beta):
    idata = cl.sample(
        build(GRAPH, k, degree_corrected=degree_corrected, beta=beta, prior_degree=16 / 7),
        2000,
        sweeps=4,
        **QUIET,
    )
    labels = idata.posterior["z"].to_numpy().reshape(-1, 7)
    estimate = (labels[:, FIRST] == labels[:, SECOND]).mean(axis=0)
    exact, wrong = (
        compute_exact_coclustering(k, degree_corrected, build is not cl.models.sbm, b)
        for b in (beta, beta * 0.7)
    )
    assert abs(estimate - exact).max() < 0.025 < abs(estimate - wrong).max()


@pytest.mark.slow
def test_simulation_based_calibration():
    """If the sampler is right, a parameter drawn from the prior ranks uniformly among the draws."""
    n, rng, ranks = 40, np.random.default_rng(0), []
    prior = cl.models.sbm(nx.path_graph(n), 2, prior_degree=6)
    truths = pm.draw([prior["affinity"], prior["sizes"]], 80, random_seed=rng, mode="FAST_COMPILE")

    def compute_summaries(affinity, sizes):
        inside = np.sort(np.diagonal(affinity, axis1=-2, axis2=-1))
        return np.stack(
            [inside[..., 0], inside[..., 1], affinity[..., 0, 1], sizes.min(axis=-1)], -1
        )

    for affinity, sizes in zip(*truths, strict=True):
        graph = cl.simulate.sbm(n, affinity, sizes, random_seed=rng)
        model = cl.models.sbm(
            graph, 2, prior_degree=6, degree_corrected=False, start=np.arange(n) % 2
        )
        draws = cl.sample(
            model, 1, tune=200, sweeps=1, chains=31, betas=[1], random_seed=rng, progressbar=False
        ).posterior
        drawn = compute_summaries(draws["affinity"].to_numpy(), draws["sizes"].to_numpy())
        ranks.append((drawn < compute_summaries(affinity, sizes)).sum(axis=(0, 1)))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 8, minlength=4)).pvalue > 0.005


def assert_recovers(posterior, affinity, sizes):
    order = np.argsort(posterior["sizes"].mean(["chain", "draw"]).to_numpy())
    for name, truth in ("affinity", affinity), ("sizes", sizes):
        draws = posterior[name].isel(group=order, other_group=order, missing_dims="ignore")
        assert (abs(draws.mean(["chain", "draw"]) - truth) < 4 * draws.std(["chain", "draw"])).all()
        assert (draws.std(["chain", "draw"]) < 0.3 * np.array(truth)).all()


def test_fit_sample_recovers_parameters_and_converges():
    affinity, sizes = [[2, 12], [12, 3]], [0.35, 0.65]
    fit = cl.learn_sbm(cl.simulate.sbm(800, affinity, sizes, random_seed=0), random_seed=0)
    idata = fit.sample(draws=300, tune=100, **QUIET)
    assert_recovers(idata.posterior, affinity, sizes)
    assert az.summary(idata, var_names=["affinity", "sizes"])["r_hat"].astype(float).max() < 1.05


@pytest.mark.slow
def test_pm_sample_gives_the_same_posterior_once_aligned():
    affinity, sizes = [[24, 2], [2, 14]], [0.35, 0.65]
    model = cl.models.sbm(cl.simulate.sbm(200, affinity, sizes, random_seed=0), 2)
    with model, pytensor.config.change_flags(mode="FAST_COMPILE"):
        idata = pm.sample(60, tune=60, chains=2, cores=1, compute_convergence_checks=False, **QUIET)
    assert_recovers(cl.align(idata, model).posterior, affinity, sizes)


def test_known_labels_name_groups_of_sparse_graph():
    graph = cl.simulate.planted_partition(4000, 2, 5.4, 0.6, random_seed=0)
    known = graph.truth[:30].map({0: "left", 1: "right"})
    posterior = cl.sample(cl.models.sbm(graph, 2, known=known), 50, tune=50, **QUIET).posterior
    names = posterior["group"].to_numpy()[posterior["z"]]
    accuracy = (names == graph.truth.map({0: "left", 1: "right"}).to_numpy()).mean(axis=(1, 2))
    assert (accuracy > 0.75).all()


def test_planted_partition_spreads_known_labels_despite_hubs():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    weights = rng.lognormal(0, 1.5, 400)
    rates = np.outer(weights, weights) * np.where(truth[:, None] == truth, 36, 4)
    is_edge = rng.random((400, 400)) < rates / weights.mean() ** 2 / 400
    graph = nx.from_numpy_array(np.triu(is_edge, 1), edge_attr=None)
    model = cl.models.planted_partition(graph, 2, known=dict(enumerate(truth[:20])))
    assert (cl.point_estimate(cl.sample(model, 50, tune=50, **QUIET)) == truth).mean() > 0.85


def test_c_in_is_inferred_when_c_out_is_given():
    graph = cl.simulate.planted_partition(3000, 2, 5.5, 0.5, random_seed=0)
    posterior = cl.sample(
        cl.models.planted_partition(graph, 2, c_out=0.5), 100, tune=100, **QUIET
    ).posterior
    assert "c_out" not in posterior
    assert posterior["c_in"].mean() == pytest.approx(5.5, abs=0.3)


@pytest.mark.parametrize(
    ("graph", "options", "cause"),
    [
        (GRAPH, {"weight_means": np.eye(2)}, "ranks"),
        (GRAPH, {"affinity": [[1, 2], [3, 1]]}, "symmetric"),
        (GRAPH, {"sizes": pm.Dirichlet.dist([1, 1, 1])}, "shape"),
        (GRAPH, {"covariates": np.ones(6)}, "one row for each node"),
        (GRAPH, {"affinity": [[8, 1], [1, 1]]}, "above 1"),
        (GRAPH, {"sizes": [1, 1, 1]}, "2 positive"),
        (GRAPH, {"start": range(7)}, "7 groups"),
    ],
)
def test_invalid_input_raises(graph, options, cause):
    with pytest.raises(cl.InputError, match=cause):
        cl.models.sbm(graph, 2, **options)

"""The 90% intervals of every call that returns parameter draws contain the true values."""

import itertools

import networkx as nx
import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import clusterable as cl

QUIET = {"progressbar": False, "cores": 1, "chains": 2}
AFFINITY, SIZES = np.array([[30, 4], [4, 18.0]]), np.array([0.65, 0.35])


def assert_covers(replicates):
    """`replicates` has a dict from names to (draws, true values) for each simulated data set."""
    for name in replicates[0]:
        hits = []
        for draws, truth in (replicate[name] for replicate in replicates):
            low, high = np.quantile(draws, [0.05, 0.95], axis=(0, 1))
            hits.extend(np.ravel((low <= truth) & (truth <= high)))
        assert stats.binomtest(int(sum(hits)), len(hits), 0.9).pvalue > 0.002, name


def sample_description(graph, seed, k=None):
    fit = cl.learn_sbm(graph, k, method="description", degree_corrected=False, random_seed=seed)
    return fit.sample(draws=100, tune=10, sweeps=2, random_seed=seed, **QUIET)


def sample_description_at_k(graph, seed):
    return sample_description(graph, seed, 2)


def sample_propagation(graph, seed):
    fit = cl.learn_sbm(graph, 2, method="propagation", degree_corrected=False, random_seed=seed)
    return fit.sample(draws=100, tune=20, betas=[1], random_seed=seed, **QUIET)


def sample_with_nuts(graph, seed):
    model = cl.models.sbm(graph, 2, degree_corrected=False)
    options = QUIET | {"chains": 1, "compute_convergence_checks": False}
    with model, pytensor.config.change_flags(mode="FAST_COMPILE"):
        return pm.sample(80, tune=60, nuts={"max_treedepth": 3}, random_seed=seed, **options)


@pytest.mark.parametrize(
    ("sample", "count"),
    [
        (sample_description, 20),
        pytest.param(sample_description_at_k, 20, marks=pytest.mark.slow),
        pytest.param(sample_propagation, 20, marks=pytest.mark.slow),
        pytest.param(sample_with_nuts, 6, marks=pytest.mark.slow),
    ],
)
def test_block_parameters_are_covered(sample, count):
    replicates = []
    for seed in range(count):
        graph = cl.simulate.sbm(150, AFFINITY, SIZES, random_seed=seed)
        posterior = sample(graph, seed).posterior
        labels = posterior["z"].to_numpy()
        order = [
            np.bincount(labels[..., graph.truth == group].ravel()).argmax() for group in (0, 1)
        ]
        affinity = posterior["affinity"].to_numpy()[..., order, :][..., order]
        replicates.append(
            {
                "affinity": (affinity[..., *np.triu_indices(2)], AFFINITY[np.triu_indices(2)]),
                "sizes": (posterior["sizes"].to_numpy()[..., order[0]], SIZES[0]),
            }
        )
    assert_covers(replicates)


@pytest.mark.slow
def test_negative_fractions_are_covered():
    rng, replicates, fractions = np.random.default_rng(0), [], np.array([[0.1, 0.8], [0.8, 0.1]])
    for seed in range(15):
        graph = nx.planted_partition_graph(2, 40, 0.3, 0.05, seed=seed)
        for a, b, edge in graph.edges(data=True):
            edge["weight"] = -1 if rng.random() < fractions[a // 40, b // 40] else 1
        draws = sample_description_at_k(graph, seed).posterior["negative_shares"].to_numpy()
        replicates.append({"negative_shares": (draws[..., 0, :], fractions[0])})
    assert_covers(replicates)


@pytest.mark.slow
def test_planted_affinities_are_covered():
    replicates = []
    for seed in range(20):
        graph = cl.simulate.planted_partition(150, 2, 20, 4, random_seed=seed)
        model = cl.models.planted_partition(graph, 2, degree_corrected=False)
        posterior = cl.sample(model, 100, tune=20, betas=[1], random_seed=seed, **QUIET).posterior
        replicates.append({"c_in": (posterior["c_in"], 20), "c_out": (posterior["c_out"], 4)})
    assert_covers(replicates)


def test_error_rate_of_repeated_judgments_is_covered():
    rng, replicates = np.random.default_rng(0), []
    for seed in range(20):
        graph = nx.MultiGraph()
        for a, b in 4 * list(itertools.combinations(range(15), 2)):
            graph.add_edge(a, b, weight=1 if (a % 3 == b % 3) != (rng.random() < 0.25) else -1)
        model = cl.models.noisy_correlation(graph, 3)
        posterior = cl.sample(model, 100, tune=20, betas=[1], random_seed=seed, **QUIET).posterior
        replicates.append({"p": (posterior["p"], 0.25)})
    assert_covers(replicates)


@pytest.mark.slow
def test_mixture_components_are_covered():
    rng, replicates, means = np.random.default_rng(0), [], np.array([[0.0, 0], [7, 0]])
    for seed in range(15):
        points = rng.normal(means[rng.choice(2, 300, p=SIZES)])
        model = cl.models.gaussian_mixture(points, 2)
        idata = cl.sample(model, 100, tune=20, betas=[1], random_seed=seed, **QUIET)
        posterior = cl.components(idata, model, random_seed=seed).posterior
        order = np.argsort(posterior["mean"].to_numpy()[0, 0, :, 0])
        truths = {"mean": means, "sd": np.ones((2, 2)), "weight": SIZES}
        replicates.append(
            {name: (posterior[name].to_numpy()[:, :, order], truths[name]) for name in truths}
        )
    assert_covers(replicates)

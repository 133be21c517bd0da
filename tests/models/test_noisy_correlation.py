import networkx as nx
import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import betainc, betaln, softmax

import clusterable as cl
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.inference.mcmc.tempering import SamplingPlan, Tempering
from clusterable.models.partitions import enumerate_partitions
from clusterable.models.pymc.target import get_target
from tests.harness import check_model, compute_max_z_score, encode_partitions

QUIET = {"random_seed": 0, "progressbar": False}
GRAPH = nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)])
SIGNED = nx.from_numpy_array(np.array([[0, 1, 3, 0], [1, 0, -1, -2], [3, -1, 0, 0], [0, -2, 0, 0]]))
PAIRS = np.triu_indices(5, 1)


def find_flipped_pairs(graph):
    truth = graph.truth.to_numpy()
    return np.triu(graph.adjacency.toarray() != (truth[:, None] == truth), 1)


@pytest.mark.parametrize(("graph", "k"), [(GRAPH, None), (SIGNED, 3)])
def test_given_noise_matches_enumeration(graph, k):
    check_model(cl.models.noisy_correlation(graph, k, p=0.2))


def test_energy_counts_the_judged_pairs_only():
    def compute_energy(graph, labels, **options):
        return cl.energy(cl.models.noisy_correlation(graph, **options), labels, p=0.2)

    assert compute_energy(GRAPH, [0, 0, 0, 1, 1]) == pytest.approx(-np.log(0.2 * 0.8**9))
    assert compute_energy(GRAPH, [0, 0, 0, 1, 1], signed=True) == pytest.approx(
        -np.log(0.2 * 0.8**4)
    )
    assert compute_energy(SIGNED, [0, 0, 0, 0]) == pytest.approx(-np.log(0.2**2 * 0.8**2))


def compute_exact_posterior(k):
    """Each state's log weight, and the posterior mean of p, integrated over (0, 1/2)."""
    rows = enumerate_partitions(5) if k is None else np.indices([k] * 5).reshape(5, -1).T
    error_count = ((rows[:, PAIRS[0]] == rows[:, PAIRS[1]]) != nx.to_numpy_array(GRAPH)[PAIRS]).sum(
        1
    )
    mass, moment = (
        betaln(error_count + extra, 11 - error_count)
        + np.log(betainc(error_count + extra, 11 - error_count, 0.5))
        for extra in (1, 2)
    )
    return (rows, mass), softmax(mass) @ np.exp(moment - mass)


@pytest.mark.parametrize("k", [None, 2])
def test_inferred_noise_matches_the_integrated_posterior(k):
    idata = cl.sample(cl.models.noisy_correlation(GRAPH, k), 4000, sweeps=3, **QUIET)
    distribution, mean = compute_exact_posterior(k)
    assert compute_max_z_score(idata, distribution) < 5
    assert float(idata.posterior["p"].mean()) == pytest.approx(mean, abs=0.005)


@pytest.mark.slow
def test_step_uses_user_noise_prior():
    with pm.Model():
        cl.models.noisy_correlation(GRAPH, 2, p=pm.Uniform("noise", 0, 0.5))
        idata = pm.sample(
            1000, tune=200, chains=2, cores=1, compute_convergence_checks=False, **QUIET
        )
    distribution, mean = compute_exact_posterior(2)
    assert compute_max_z_score(idata, distribution) < 5
    assert float(idata.posterior["noise"].mean()) == pytest.approx(mean, abs=0.02)


@pytest.mark.slow
def test_simulation_based_calibration():
    """A noise level drawn from the prior must rank uniformly among its posterior's draws."""
    rng, truths, draws = np.random.default_rng(0), [], []
    for p in rng.uniform(0, 0.5, 200):
        graph = cl.simulate.noisy_correlation(16, 2, p, random_seed=rng)
        engine = CompiledKernel(
            get_target(cl.models.noisy_correlation(graph, 2)).energy, np.array([0.25])
        )
        run = Tempering(engine, 1.0, SamplingPlan(19, 5, 1, 20), rng, np.ones(1))
        truths.append(p)
        draws.append(run.run_chains(1).parameters.ravel())

    def compute_p_value(draws):
        ranks = (draws < np.array(truths)[:, None]).sum(axis=1)
        return stats.chisquare(np.bincount(ranks // 2, minlength=10)).pvalue

    assert compute_p_value(np.array(draws)) > 0.01
    assert compute_p_value(np.array(draws) * 1.15) < 0.001


def test_noise_is_recovered_from_sparse_judgments():
    rng = np.random.default_rng(0)
    truth, graph = rng.integers(2, size=600), nx.gnm_random_graph(600, 3000, seed=0)
    for a, b in graph.edges:
        graph[a][b]["weight"] = 1 if (truth[a] == truth[b]) != (rng.random() < 0.1) else -1
    model = cl.models.noisy_correlation(graph, 2)
    idata = cl.sample(model, 200, tune=100, **QUIET)
    assert float(idata.posterior["p"].mean()) == pytest.approx(0.1, abs=0.02)
    assert cl.overlap(idata, truth) > 0.95
    checks = cl.graph_predictive(model, idata, draws=20, random_seed=0)
    assert float(checks.posterior_predictive["edges"].mean()) == pytest.approx(
        checks.observed_data["edges"].item(), abs=30
    )


def test_predictive_checks_expose_too_few_groups():
    graph = cl.simulate.noisy_correlation(60, 4, 0.05, random_seed=0)

    def compute_z_score(k):
        model = cl.models.noisy_correlation(graph, k)
        checks = cl.graph_predictive(model, cl.sample(model, 50, **QUIET), draws=30, random_seed=0)
        edges = checks.posterior_predictive["edges"]
        return float(abs(edges.mean() - checks.observed_data["edges"].item()) / edges.std())

    assert compute_z_score(4) < 3 < 10 < compute_z_score(2)


def test_prior_draws_with_free_k_are_uniform_over_partitions():
    model = cl.models.noisy_correlation(nx.path_graph(4))
    counts = np.unique(
        encode_partitions(pm.draw(model["z"], 1500, random_seed=0), 0), return_counts=True
    )[1]
    assert len(counts) == 15
    assert stats.chisquare(counts).pvalue > 0.01
    assert cl.graph_predictive(model, draws=50, random_seed=0).prior_predictive["edges"].std() > 0


def test_simulators_flip_requested_fraction():
    n, pairs = 300, 300 * 299 / 2
    random = cl.simulate.noisy_correlation(n, 3, 0.2, random_seed=0)
    assert find_flipped_pairs(random).sum() / pairs == pytest.approx(0.2, abs=0.01)
    assert (random.adjacency.data == 1).all() and not random.adjacency.diagonal().any()
    decoy = cl.simulate.semi_random_correlation(n, 2, 0.2, random_seed=0)
    assert find_flipped_pairs(decoy).sum() / pairs == pytest.approx(0.1, abs=0.01)
    joining = cl.simulate.semi_random_correlation(
        n, 2, 0.2, adversary=lambda labels, pairs: np.not_equal(*labels[pairs.T]), random_seed=0
    )
    assert joining.adjacency.toarray()[find_flipped_pairs(joining)].all()
    assert find_flipped_pairs(joining).sum() / pairs == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: cl.models.noisy_correlation(GRAPH, p=0.7), "at most 1/2"),
        (lambda: cl.models.noisy_correlation(SIGNED, signed=False), "negative"),
        (lambda: cl.simulate.noisy_correlation(10**6, 2, 0.1), "limit"),
        (lambda: cl.simulate.noisy_correlation(10, 2, 1.1), "probability"),
        (lambda: cl.simulate.semi_random_correlation(9, 2, 1, adversary=lambda *_: 1), "booleans"),
    ],
)
def test_invalid_input_raises(call, cause):
    with pytest.raises(cl.InputError, match=cause):
        call()


def make_votes(votes, create_using=nx.MultiGraph):
    graph = create_using()
    graph.add_weighted_edges_from(votes)
    return graph


@pytest.mark.parametrize("create_using", [nx.MultiGraph, nx.MultiDiGraph])
def test_repeated_judgments_each_count(create_using):
    votes = [(0, 1, 1), (1, 0, 1), (0, 1, -1), (1, 2, 1), (1, 2, -1), (2, 3, 4)]
    model = cl.models.noisy_correlation(make_votes(votes, create_using), 2, p=0.2)
    assert cl.energy(model, [0, 0, 1, 1]) == pytest.approx(-np.log(0.2**2 * 0.8**4))
    assert cl.energy(model, [0, 1, 1, 0]) == pytest.approx(-np.log(0.2**4 * 0.8**2))
    assert model.rvs_to_values[model["judgements"]].data.shape == (6, 3)


def test_repeated_judgments_with_other_weights_raise():
    with pytest.raises(cl.InputError, match="weight 1 or -1"):
        cl.models.noisy_correlation(make_votes([(0, 1, 0.7), (0, 1, -0.2), (1, 2, -1)]))

"""Pointwise log-likelihoods: valid for leaving out, and without false findings on null data."""

import itertools

import arviz as az
import networkx as nx
import numpy as np
import pymc as pm
import pytensor
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats
from scipy.special import logsumexp

import clusterable as cl
from clusterable.models.pymc.target import get_target
from tests.harness import enumerate_support

QUIET = {"random_seed": 0, "progressbar": False, "cores": 1}
FAST = {"mode": "FAST_COMPILE"}
EDGES = [(0, 1), (0, 2), (2, 1), (2, 3), (3, 4), (4, 3)]
GIVEN = {"affinity": [[4, 1], [1, 2]], "sizes": [0.3, 0.7]}


def add_log_likelihood(idata, model):
    pm.compute_log_likelihood(idata, model=model, progressbar=False, compile_kwargs=FAST)
    return idata


def fit_model(model):
    idata = cl.sample(model, 150, tune=100, chains=2, betas=[1], sweeps=3, **QUIET)
    return add_log_likelihood(idata, model)


def compute_gain(simple, flexible):
    """Return the gain in elpd of `flexible` over `simple`, and its standard error."""
    table = az.compare({"simple": fit_model(simple), "flexible": fit_model(flexible)})
    gain = abs(table.loc["simple", "elpd_diff"]) - abs(table.loc["flexible", "elpd_diff"])
    return gain, table["dse"].max()


def compute_exact_loo(model):
    """Return -ln of the posterior mean of 1 / likelihood, which `az.loo` estimates."""
    rows, logp = enumerate_support(model)
    compute_terms = model.compile_logp(model.observed_RVs, sum=False, **FAST)
    terms = np.array([compute_terms({"z": row.astype(np.int8)})[0] for row in rows])
    return logsumexp(logp) - logsumexp(logp[:, None] - terms, axis=0)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("known", [None, cl.Prior({0: 1}, {1: (0, 0.8)}, apart=[(2, 4, 0.9)])])
def test_block_terms_give_exact_leave_one_node_out(directed, known):
    graph = nx.DiGraph(EDGES) if directed else nx.Graph(EDGES)
    affinity = np.array([[4, 0.5 if directed else 1], [1, 2]])
    model = cl.models.sbm(graph, 2, affinity=affinity, sizes=[0.3, 0.7], known=known)
    result = compute_exact_loo(model)
    pm.set_data({"beta": 0.0}, model=model)
    rows, log_prior = enumerate_support(model)
    probabilities = affinity[rows[:, :, None], rows[:, None]] / 5
    pairs = stats.bernoulli.logpmf(nx.to_numpy_array(graph), probabilities) * (1 - np.eye(5))
    pairs /= 2 - directed
    joint = log_prior + pairs.sum(axis=(1, 2))
    without_node = joint[:, None] - pairs.sum(axis=1) - pairs.sum(axis=2)
    assert result == pytest.approx(logsumexp(joint) - logsumexp(without_node, axis=0))


@pytest.mark.parametrize("known", [None, cl.Prior(partition=cl.FiniteMixture())])
def test_judgment_terms_give_exact_leave_one_item_out(known):
    graph = nx.Graph(EDGES)
    model = cl.models.noisy_correlation(graph, p=0.2, known=known)
    rows, joint = enumerate_support(model)
    is_wrong = (rows[:, :, None] == rows[:, None]) != nx.to_numpy_array(graph)
    pairs = np.log(np.where(is_wrong, 0.2, 0.8)) * (1 - np.eye(5))
    expected = logsumexp(joint) - logsumexp(joint[:, None] - pairs.sum(axis=1), axis=0)
    assert compute_exact_loo(model) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("build", "k", "degree_corrected"),
    [
        (cl.models.sbm, 4, False),
        (cl.models.sbm, 4, True),
        (cl.models.sbm, 1, True),
        (cl.models.planted_partition, 4, False),
        pytest.param(cl.models.sbm, None, False, marks=pytest.mark.slow),
        pytest.param(cl.models.sbm, None, True, marks=pytest.mark.slow),
    ],
)
def test_block_models_gain_nothing_on_a_random_graph(build, k, degree_corrected):
    graph = nx.gnp_random_graph(150, 4 / 150, seed=1)
    simple = cl.models.sbm(graph, 1, degree_corrected=False)
    gain, error = compute_gain(simple, build(graph, k, degree_corrected=degree_corrected))
    assert -30 < gain < max(3 * error, 1)


def test_degree_correction_gains_on_hubs_and_groups_do_not():
    weights = np.random.default_rng(0).gamma(1.5, 4, 200)
    graph = nx.expected_degree_graph(weights, seed=0, selfloops=False)
    corrected = cl.models.sbm(graph, 1, degree_corrected=True)
    gain, error = compute_gain(cl.models.sbm(graph, 1, degree_corrected=False), corrected)
    assert gain > 3 * error
    gain, error = compute_gain(corrected, cl.models.sbm(graph, 3, degree_corrected=True))
    assert gain < 3 * error


@pytest.mark.parametrize("has_hubs", [False, True])
def test_evidence_prefers_degree_correction_only_with_hubs(has_hubs):
    weights = np.random.default_rng(0).gamma(1.5, 4, 200) if has_hubs else np.full(200, 6)
    graph = nx.expected_degree_graph(weights, seed=0, selfloops=False)
    plain, corrected = (
        cl.thermodynamics(cl.models.sbm(graph, 1, degree_corrected=flag), **QUIET).log_evidence
        for flag in (False, True)
    )
    assert corrected - plain > 50 if has_hubs else -30 < corrected - plain < 0


@pytest.mark.parametrize("k", [4, None])
def test_clusters_gain_nothing_on_random_judgments(k):
    graph, rng = nx.gnm_random_graph(80, 300, seed=0), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: rng.choice([-1, 1]) for edge in graph.edges}, "weight")
    gain, error = compute_gain(*(cl.models.noisy_correlation(graph, count) for count in (1, k)))
    assert gain < max(3 * error, 1)


@pytest.mark.slow
@pytest.mark.parametrize("build", [cl.models.mixture, cl.models.gaussian_mixture])
def test_mixtures_gain_nothing_on_one_gaussian(build):
    points = np.random.default_rng(0).normal(size=(150, 2))
    gain, error = compute_gain(build(points, 1), build(points, 4))
    assert gain < max(3 * error, 1)


@pytest.mark.parametrize("directed", [False, True])
def test_degree_corrected_terms_are_normalized(directed):
    """Node 2's term is a probability distribution over its edge counts, whatever they are."""
    total = 0.0
    for counts in itertools.product(range(5), repeat=2):
        matrix = np.zeros((40, 40))
        matrix[3:, 3:] = np.eye(37, k=1)
        matrix[0, 1], matrix[2, :2] = 1, counts
        graph = cl.as_data(
            nx.from_numpy_array(matrix, create_using=nx.DiGraph if directed else None)
        )
        options = {"weights": "counts", "degree_corrected": True, "directed": directed}
        energy = get_target(cl.models.sbm(graph, 2, **GIVEN, **options)).energy
        # Only nodes 0 and 1 can link to node 2.
        labels, affinity = np.array([0, 0] + [1] * 38), np.array([[0, 0], [0, 0.0]])
        affinity[1, 0], affinity[0, 1] = 8, 8 * (not directed)
        parameters = {"affinity": affinity, "sizes": np.array([0, 1.0])}
        total += np.exp(-energy.compute_held_out(labels, parameters)[2])
    assert total == pytest.approx(1, abs=0.02)  # the mean degree includes the held-out edges


def test_joint_density_does_not_evaluate_held_out_terms():
    model = cl.models.sbm(nx.Graph(EDGES), 2)
    mode = pytensor.compile.Mode("py", "fast_run").excluding("cxx_only", "fusion")
    function = model.compile_logp(mode=mode).f
    assert not any("held_out" in str(node.op) for node in function.maker.fgraph.apply_nodes)


def test_fixed_labels_leave_the_conditional_likelihood():
    labels = np.array([0, 0, 0, 1, 1], np.int8)
    model = cl.models.sbm(nx.Graph(EDGES), 2, **GIVEN)
    logp = remove_value_transforms(pm.do(model, {"z": labels})).compile_logp(**FAST)
    assert logp({}) == pytest.approx(-cl.energy(model, labels))

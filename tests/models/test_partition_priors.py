import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import clusterable as cl
from clusterable.inference.mcmc import batch
from clusterable.models.partitions import enumerate_partitions
from clusterable.models.prior import label_space
from clusterable.models.priors.counting import compute_log_volume
from clusterable.models.priors.partitions import FlatWeights
from tests.harness import check_model, encode_partitions

GRAPH = nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)])
PRIORS = [cl.FiniteMixture(3), cl.DirichletProcess(1.5)]


@pytest.mark.parametrize(
    "prior",
    [
        cl.Prior(partition=PRIORS[0]),
        cl.Prior({4: "a"}, together=[(0, 1)], apart=[(1, 3, 0.8)], partition=PRIORS[1]),
    ],
)
def test_objective_with_partition_prior_matches_enumeration(prior):
    check_model(cl.models.modularity(GRAPH, None, beta=1.5, known=prior))


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("known", [None, {0: "a", 1: "a", 2: "b"}])
@pytest.mark.parametrize("prior", [*PRIORS, None])
def test_forward_draws_and_total_mass_match_the_tables(prior, known, background):
    k, extra = None if prior else 3, int(background)
    prior = prior or FlatWeights(3 + extra)
    space = label_space(
        pd.RangeIndex(6), k, known, nonempty=True, partition=prior, background=background
    )
    rows = enumerate_partitions(6 + extra, space.k)[:, extra:]
    rows = rows[((space.known < 0) | (rows == space.known)).all(axis=1)]
    log_priors = np.array([space.partition_log_prior(row) for row in rows])
    assert logsumexp(log_priors) == pytest.approx(compute_log_volume(space), abs=1e-9)
    if not known:
        assert logsumexp(log_priors) == pytest.approx(0, abs=1e-9)

    rng, keys = np.random.default_rng(0), encode_partitions(rows, len(space.names))
    drawn = encode_partitions(np.array([space.draw(rng) for _ in range(600)]), len(space.names))
    observed, bins = (
        (drawn[:, None] == keys).sum(axis=0),
        log_priors.argsort().argsort() * 4 // len(log_priors),
    )
    expected = np.bincount(bins, 600 * np.exp(log_priors - logsumexp(log_priors)))
    assert stats.chisquare(np.bincount(bins, observed), expected).pvalue > 1e-3


def test_capacity_growth_preserves_draws(monkeypatch):
    prior = cl.Prior(partition=cl.DirichletProcess(8))
    model = cl.models.modularity(nx.cycle_graph(60), None, beta=0.1, known=prior)
    draws = []
    for capacity in (6, 64):
        monkeypatch.setattr(batch, "INITIAL_CAPACITY", capacity)
        idata = cl.sample(model, 30, tune=10, chains=1, random_seed=0, progressbar=False)
        draws.append(idata.posterior["z"].to_numpy())
    assert draws[0].max() > 12
    assert np.array_equal(*draws)


def test_invalid_priors_raise():
    with pytest.raises(cl.InputError, match="k must be None"):
        cl.models.modularity(GRAPH, 2, known=cl.Prior(partition=PRIORS[0]))
    with pytest.raises(cl.InputError, match="partition must be"):
        cl.models.modularity(GRAPH, None, known=cl.Prior(partition="flat"))
    with pytest.raises(cl.InputError, match="mean_k"):
        cl.FiniteMixture(1)
    with pytest.raises(cl.InputError, match="concentration"):
        cl.DirichletProcess(0)


@pytest.mark.parametrize("law", ["geometric", "poisson"])
@pytest.mark.parametrize("mean_k", [1.5, 100])
def test_count_terms_of_many_clusters_match_the_series(mean_k, law):
    prior, counts = cl.FiniteMixture(mean_k, law), [256, 257, 400, 601]
    expected = [logsumexp(prior._compute_component_terms(600, used)[1]) for used in counts]
    assert prior.by_count(600, 601)[counts] == pytest.approx(expected, abs=1e-6)


def test_cluster_count_is_not_capped():
    graph = nx.Graph([(2 * pair, 2 * pair + 1) for pair in range(1100)])
    prior = cl.Prior(partition=cl.DirichletProcess(2000))
    model = cl.models.noisy_correlation(graph, p=1e-4, known=prior)
    options = {"betas": [1], "sweeps": 1, "random_seed": 0, "progressbar": False}
    assert cl.posterior_k(cl.sample(model, 2, tune=8, chains=1, **options)).idxmax() > 1090

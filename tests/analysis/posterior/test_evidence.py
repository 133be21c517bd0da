"""Compare the log evidence with sums over all labelings, with parameters integrated out."""

from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import betaln, logsumexp

import clusterable as cl
from clusterable.models.partitions import enumerate_partitions

GRAPH, N = nx.barbell_graph(3, 0), 6
PAIRS = np.array(list(combinations(range(N), 2)))
LINKED = np.array([GRAPH.has_edge(*pair) for pair in PAIRS])


def estimate_evidence(model):
    return cl.thermodynamics(model, cores=1, random_seed=0).log_evidence


def enumerate_labelings(k):
    return np.array(list(product(range(k), repeat=N)))


def test_planted_partition_evidence_matches_enumeration():
    rows = enumerate_labelings(2)
    rates = np.where(rows[:, PAIRS[:, 0]] == rows[:, PAIRS[:, 1]], 5, 1) / N
    expected = np.log(stats.bernoulli.pmf(LINKED, rates).prod(axis=1).mean())
    for beta in 1, 1.7:
        model = cl.models.planted_partition(GRAPH, 2, c_in=5, c_out=1, beta=beta)
        assert estimate_evidence(model) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.slow
def test_sbm_evidence_matches_enumeration(k):
    terms = []
    for row in enumerate_labelings(k):
        sizes = np.bincount(row, minlength=k)
        total, cells = betaln(*(sizes + 1)) if k == 2 else 0.0, np.sort(row[PAIRS]) @ [k, 1]
        for cell in np.unique(cells):
            b, observed = N / (k if cell % (k + 1) == 0 else 1) - 1, LINKED[cells == cell]
            total += betaln(1 + observed.sum(), b + (~observed).sum()) - betaln(1, b)
        terms.append(total)
    actual = estimate_evidence(cl.models.sbm(GRAPH, k, prior_degree=1))
    assert actual == pytest.approx(logsumexp(terms), abs=0.15)


@pytest.mark.parametrize("k", [2, None])
@pytest.mark.slow
def test_noisy_correlation_evidence_matches_enumeration(k):
    rows = enumerate_labelings(k) if k else enumerate_partitions(N)
    flips = ((rows[:, PAIRS[:, 0]] == rows[:, PAIRS[:, 1]]) != LINKED).sum(axis=1)
    expected = integrate.quad(lambda p: 2 * np.mean(p**flips * (1 - p) ** (15 - flips)), 0, 0.5)[0]
    assert estimate_evidence(cl.models.noisy_correlation(GRAPH, k)) == pytest.approx(
        np.log(expected), abs=0.15
    )


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.slow
def test_gaussian_mixture_evidence_matches_enumeration(k):
    """At beta = 0 the labels follow the prior, so the evidence is their mean likelihood."""
    points = np.array([[0.0], [0.3], [0.5], [6], [6.4], [13]])
    model, prior = (cl.models.gaussian_mixture(points, k, beta=beta) for beta in (1, 0))
    distribution = cl.exact(prior)
    expected = logsumexp(-distribution.energies, b=distribution.probabilities)
    assert estimate_evidence(model) == pytest.approx(expected, abs=0.1)


def test_log_evidence_requires_generative_model_and_unit_beta():
    with pytest.raises(cl.InputError, match="generative"):
        estimate_evidence(cl.models.ising(GRAPH))
    with pytest.raises(cl.InputError, match=r"requires 1\.0 in betas"):
        estimate_evidence(cl.models.planted_partition(GRAPH, 2, c_in=5, c_out=1, beta=0.5))

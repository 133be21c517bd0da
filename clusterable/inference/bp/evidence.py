"""Occam factors of block models, for comparing fits with different numbers of groups."""

import numpy as np
from scipy import optimize, sparse, stats
from scipy.special import gammaln, log_softmax, logsumexp, xlogy

from clusterable.models.blockmodels.counts import compute_exposure, count_block_edges

# Within-group affinities share one gamma prior and between-group affinities another. Each prior's
# shape is one of SHAPES, and its mean, relative to the global mean affinity, is log-normal.
SHAPES = np.array([0.25, 1.0, 4.0, 16.0])[:, None, None]
RELATIVE_MEANS = np.geomspace(1e-3, 1e2, 80)[:, None]
LOG_PRIOR = log_softmax(-((np.log(RELATIVE_MEANS.T) / 2) ** 2) / 2) - np.log(len(SHAPES))
PLANTED_PENALTY_NATS = 2.7
"""Penalty for the planted partition's single parameter. Under 1% of random graphs gain this much
log-likelihood, as benchmarks/sbm_accuracy.py checks."""


def compute_occam_factor(
    edges: np.ndarray, exposure: np.ndarray, group_sizes: np.ndarray, affinity: np.ndarray
) -> float:
    """Return the Cheeseman-Stutz estimate of ln evidence - ln likelihood at the fitted parameters.

    Expected counts replace observed ones: `edges[a, b]` is Poisson with mean
    `affinity[a, b] * exposure[a, b]` (ordered pairs) and `group_sizes` is multinomial.
    """
    k, n = len(group_sizes), group_sizes.sum()
    mean = edges.sum() / exposure.sum()
    group_terms = gammaln(group_sizes + 1) - xlogy(group_sizes, group_sizes / n)
    size_term = gammaln(k) - gammaln(n + k) + group_terms.sum()
    total = size_term + np.log(k)  # k! label permutations, and a Poisson(1) prior on k - 1
    for cells, multiplier in (np.diag_indices(k), 0.5), (np.triu_indices(k, 1), 1.0):
        count, exposures = edges[cells] * multiplier, exposure[cells] * multiplier
        fitted = affinity[cells]
        rate = SHAPES / (mean * RELATIVE_MEANS)
        integrals = gammaln(count + SHAPES) - gammaln(SHAPES) + SHAPES * np.log(rate)
        integrals = (integrals - (count + SHAPES) * np.log(exposures + rate)).sum(axis=-1)
        total += logsumexp(integrals + LOG_PRIOR)
        total -= (xlogy(count, fitted) - exposures * fitted).sum()
    return float(total)


def compute_planted_occam_factor(edges: np.ndarray, exposure: np.ndarray) -> float:
    """Return the Occam factor for equal sizes, one within- and one between-group affinity."""
    count, exposures = edges.sum(keepdims=True), exposure.sum(keepdims=True)
    return (
        compute_occam_factor(count, exposures, np.ones(1), count / exposures) - PLANTED_PENALTY_NATS
    )


def compute_labeled_evidence(adjacency: sparse.csr_array, labels: np.ndarray) -> float:
    """Return the joint log evidence of the graph and `labels`, without degree correction."""
    edges, group_sizes = count_block_edges(adjacency, labels), np.bincount(labels)
    exposure = compute_exposure(np.ones((2, len(labels))), labels, len(group_sizes))
    affinity = edges / np.maximum(exposure, 1e-12)
    log_likelihood = (xlogy(edges, affinity) - edges).sum() / 2 + xlogy(
        group_sizes, group_sizes / len(labels)
    ).sum()
    return float(log_likelihood) + compute_occam_factor(edges, exposure, group_sizes, affinity)


class DegreeCorrection:
    """Evidence corrections for setting each node's expected degree to its observed degree."""

    def __init__(self, degrees: np.ndarray) -> None:
        self.values, self.classes, self.counts = np.unique(
            degrees, return_inverse=True, return_counts=True
        )
        fitted = self.counts @ stats.poisson.logpmf(self.values, self.values)
        self.occam_factor = (
            max(self._score_negative_binomial(), self._score_dirichlet_process()) - fitted
        )
        # Edge probabilities by degree in the simple random graph with these expected degrees.
        weights = self.values / np.sqrt(degrees.sum())
        for _ in range(40):
            odds = np.outer(weights, weights)
            self.edge_probabilities = odds / (1 + odds)
            expected = self.edge_probabilities @ self.counts - self.edge_probabilities.diagonal()
            weights = weights * (self.values / np.maximum(expected, 1e-12)) ** 0.7

    def compute_saturation(self, marginals: np.ndarray, edges: np.ndarray) -> float:
        """Return the part of the log-likelihood gain that a simple random graph would also show.

        Two hubs share at most one edge, whatever count their degrees predict, so degree classes
        resemble groups. `edges` has the edge counts between the groups of `marginals`.
        """
        class_counts = np.stack(
            [np.bincount(self.classes, column) for column in marginals.T], axis=1
        )
        edge_fractions = []
        for rates in self.edge_probabilities, np.outer(self.values, self.values):
            self_pairs = class_counts.T * (rates.diagonal() / self.counts) @ class_counts
            expected = np.maximum(class_counts.T @ rates @ class_counts - self_pairs, 1e-9)
            edge_fractions.append(expected / expected.sum())
        return max(float((edges * np.log(edge_fractions[0] / edge_fractions[1])).sum() / 2), 0.0)

    def _score_negative_binomial(self) -> float:
        mean = np.average(self.values, weights=self.counts)

        def compute_loss(log_shape: float) -> float:
            shape = np.exp(log_shape)
            return -self.counts @ stats.nbinom.logpmf(self.values, shape, shape / (shape + mean))

        best = optimize.minimize_scalar(compute_loss, bounds=(-5, 10))
        return -best.fun - np.log(self.counts.sum()) / 2

    def _score_dirichlet_process(self) -> float:
        """Return the log probability of the degrees under a geometric-base Dirichlet process."""
        mean, concentration = np.average(self.values, weights=self.counts), len(self.values)
        log_base = np.log(concentration) + stats.nbinom.logpmf(self.values, 1, 1 / (1 + mean))
        base = np.exp(log_base)
        cells = log_base + gammaln(base + self.counts) - gammaln(base + 1)
        return cells.sum() + gammaln(concentration) - gammaln(concentration + self.counts.sum())

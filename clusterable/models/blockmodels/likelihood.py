"""The parametric block likelihood, and the conjugate posterior of its parameters.

A graph is a dict of matrices, keyed by the parameter that each is sufficient for: edge counts for
`affinity`, negative edges for `negative_shares`, and normal scores for `weight_means`.
"""

from typing import Any, NamedTuple

import numpy as np

# Clipping keeps the energy finite for an observed edge or non-edge of probability 0.
MIN_AFFINITY, MAX_PROBABILITY = 1e-12, 1 - 1e-12


def compute_pair_terms(affinity: Any, n: int, poisson: bool, backend: Any = np) -> tuple[Any, Any]:
    """Return the energy per edge, and the energy per node pair of unit propensity."""
    rate = backend.maximum(affinity, MIN_AFFINITY) / n
    if poisson:
        return -backend.log(rate), rate
    absent = -backend.log1p(-backend.minimum(rate, MAX_PROBABILITY))
    return -backend.log(rate) - absent, absent


def compute_block_costs(
    parameters: dict[str, Any], n: int, poisson: bool, backend: Any = np
) -> tuple[dict[str, Any], Any]:
    """Return the energy per unit of each matrix, and per node pair of unit propensity."""
    edge_cost, pair_cost = compute_pair_terms(parameters["affinity"], n, poisson, backend)
    costs = {"affinity": edge_cost}
    if "negative_shares" in parameters:
        fraction = backend.clip(parameters["negative_shares"], MIN_AFFINITY, MAX_PROBABILITY)
        costs["affinity"] -= backend.log1p(-fraction)
        costs["negative_shares"] = backend.log1p(-fraction) - backend.log(fraction)
    if "weight_means" in parameters:
        costs["affinity"] += parameters["weight_means"] ** 2 / 2
        costs["weight_means"] = -parameters["weight_means"]
    return costs, pair_cost


class BlockPosterior(NamedTuple):
    """The parameters' posterior given the labels. The last two axes are the groups.

    `sums` and `exposure` count each pair once. Affinities have exponential priors.
    """

    sums: dict[str, np.ndarray]
    exposure: np.ndarray
    prior_means: np.ndarray

    def compute_means(self) -> dict[str, np.ndarray]:
        edges = self.sums["affinity"]
        means = {"affinity": (edges + 1) / (self.exposure + 1 / self.prior_means)}
        if "negative_shares" in self.sums:
            means["negative_shares"] = (self.sums["negative_shares"] + 1) / (edges + 2)
        if "weight_means" in self.sums:
            means["weight_means"] = self.sums["weight_means"] / (edges + 1)
        return means

    def draw_parameters(
        self, n: int, poisson: bool, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Draw each cell independently."""
        edges, rate = self.sums["affinity"], self.exposure + 1 / self.prior_means
        if poisson:
            drawn = {"affinity": rng.standard_gamma(edges + 1) / rate}
        else:
            drawn = {"affinity": n * rng.beta(edges + 1, n * rate - edges)}
        if (negative := self.sums.get("negative_shares")) is not None:
            drawn["negative_shares"] = rng.beta(negative + 1, edges - negative + 1)
        if (scores := self.sums.get("weight_means")) is not None:
            drawn["weight_means"] = rng.normal(scores / (edges + 1), (edges + 1) ** -0.5)
        return drawn


def estimate_prior_means(edges: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Estimate the mean affinity inside groups and the mean across groups, as a k x k matrix.

    The overall affinity counts as one more block of each kind.
    """
    inside, overall = np.eye(len(edges), dtype=bool), edges.sum() / exposure.sum()
    is_observed = exposure > MIN_AFFINITY
    inside_mean, across_mean = (
        np.append(edges[cells] / exposure[cells], overall).mean()
        for cells in (inside & is_observed, ~inside & is_observed)
    )
    return np.where(inside, inside_mean, across_mean)

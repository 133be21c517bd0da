"""The block model's likelihood of one node's pairs, given the rest of the graph.

Observed degrees include the pairs being predicted, so here degree correction uses gamma-distributed
propensities: integrated out for the node, and at their posterior means without it for the others.
This makes degree-corrected and plain models comparable.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.special import gammaln

from clusterable.models.blockmodels.likelihood import BlockPosterior, compute_block_costs

MIN_OVERDISPERSION = 1e-3  # bounds the gamma shape for degrees that vary less than Poisson ones


class _Neighborhood(NamedTuple):
    """One direction of some nodes' pairs. Arrays are by node and by group of the other end."""

    sums: dict[str, np.ndarray]
    totals: np.ndarray  # the other nodes' total propensity
    means: np.ndarray  # the prior mean of their propensities
    shape: float  # the shape of that gamma prior
    constants: np.ndarray  # by node: the cost that does not depend on its label


def _estimate_gamma_shape(degrees: np.ndarray) -> float:
    return degrees.mean() / max(degrees.var() / degrees.mean() - 1, MIN_OVERDISPERSION)


def compute_degree_penalty(degrees: np.ndarray) -> float:
    """Return ln P(degrees) under gamma propensities, minus that at the fitted propensities."""
    shape = _estimate_gamma_shape(degrees)
    marginal = stats.nbinom.logpmf(degrees, shape, shape / (shape + degrees.mean()))
    shape_penalty = np.log(len(degrees)) / 2  # BIC, for the fitted shape
    return float(np.sum(marginal - stats.poisson.logpmf(degrees, degrees)) - shape_penalty)


def compute_node_costs(
    matrices: dict[str, sparse.csr_array],
    memberships: sparse.csr_array,
    parameters: dict[str, Any] | BlockPosterior,
    rows: slice,
    *,
    directed: bool,
    poisson: bool,
    degree_corrected: bool,
) -> np.ndarray:
    """Return -ln p(all pairs of a node | its label), by node of `rows` and by label.

    If `parameters` is a posterior, each node uses the posterior mean without its own pairs.
    """
    n = memberships.shape[0]
    outgoing = incoming = _sum_neighborhood(matrices, memberships, rows, degree_corrected)
    if directed:
        transposed = {name: matrix.T.tocsr() for name, matrix in matrices.items()}
        incoming = _sum_neighborhood(transposed, memberships, rows, degree_corrected)
    if isinstance(parameters, BlockPosterior):
        reduced = _remove_nodes(parameters, memberships, rows, outgoing, incoming, directed)
        parameters = reduced.compute_means()
    edge_costs, pair_cost = compute_block_costs(parameters, n, poisson)
    directions = [
        ("...b,...cb->...c", outgoing, incoming),
        ("...b,...bc->...c", incoming, outgoing),
    ]
    total = np.zeros(outgoing.totals.shape)
    for subscripts, pairs, reverse in directions[: 1 + directed]:
        total += pairs.constants[:, None]
        for name, costs in edge_costs.items():
            total += np.einsum(subscripts, pairs.sums[name], costs)
        pair_costs = np.einsum(subscripts, pairs.totals, pair_cost)
        if degree_corrected:  # integrating out the node's propensity gives a negative binomial
            shape, degrees = reverse.shape, pairs.sums["affinity"].sum(axis=1, keepdims=True)
            rate = shape / reverse.means
            pair_costs = shape * np.log1p(pair_costs / rate) + degrees * np.log(rate + pair_costs)
            pair_costs += gammaln(shape) - gammaln(shape + degrees)
        total += pair_costs
    return total


def _sum_neighborhood(
    matrices: dict[str, sparse.csr_array],
    memberships: sparse.csr_array,
    rows: slice,
    degree_corrected: bool,
) -> _Neighborhood:
    sums = {name: (matrix[rows] @ memberships).toarray() for name, matrix in matrices.items()}
    current, edges = memberships[rows].toarray(), matrices["affinity"][rows]
    sizes, counts = memberships.sum(axis=0) - current, edges.data
    edges.data = gammaln(counts + 1)
    if not degree_corrected:
        return _Neighborhood(sums, sizes, np.ones(1), np.inf, edges.sum(axis=1))
    degrees = matrices["affinity"].sum(axis=0)
    mean_degree, shape = degrees.mean(), _estimate_gamma_shape(degrees)
    group_degrees = degrees @ memberships - degrees[rows, None] * current - sums["affinity"]
    means = (group_degrees / mean_degree + 1) / (sizes + 1)
    # Node j's propensity is (its degree without these edges + shape) / rates[its group].
    rates = mean_degree + shape / means
    edges.data -= counts * np.log(degrees[edges.indices] - counts + shape)
    constants = edges.sum(axis=1) + (sums["affinity"] * np.log(rates)).sum(axis=1)
    return _Neighborhood(sums, (group_degrees + shape * sizes) / rates, means, shape, constants)


def _remove_nodes(
    posterior: BlockPosterior,
    memberships: sparse.csr_array,
    rows: slice,
    outgoing: _Neighborhood,
    incoming: _Neighborhood,
    directed: bool,
) -> BlockPosterior:
    """Return the posterior without each node of `rows`, which becomes the leading axis."""
    current, (n, k) = memberships[rows].toarray(), memberships.shape
    multiplicity = 1 + np.eye(k) * (not directed)
    sums = {}
    for name, block_sums in posterior.sums.items():
        sent = current[:, :, None] * outgoing.sums[name][:, None]
        received = incoming.sums[name][:, :, None] * current[:, None]
        sums[name] = block_sums - (sent + received) / multiplicity
    sizes = np.maximum(memberships.sum(axis=0) - current, 1)[:, None]
    pairs = incoming.totals[:, :, None] * outgoing.totals[:, None] * (1 - np.eye(k) / sizes)
    return BlockPosterior(sums, pairs / (n * multiplicity), posterior.prior_means)

"""Routes on co-membership variables: belief propagation and the semidefinite relaxation."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from clusterable.analysis.inputs import require_max_items
from clusterable.analysis.model_inputs import (
    compute_pair_weights,
    contract_known_items,
    has_size_constraints,
)
from clusterable.errors import InputError
from clusterable.inference.optimize.sdp import iter_relaxations, round_by_pivots
from clusterable.models.energy import Energy
from clusterable.models.partitions import compute_comembership

MAX_BP_ITEMS = 100
_SATURATED_LOG_ODDS = 1000.0  # Log-odds at which the probability rounds to exactly 0 or 1.


def compute_by_pair_bp(
    energy: Energy,
    beta: float,
    rng: np.random.Generator,
    *,
    max_sweeps: int = 500,
    tolerance: float = 1e-6,
) -> np.ndarray:
    """Run belief propagation on the variables X_ij, with a factor per triple that forbids two 1s.

    The triples form short loops, so the result is biased even at beta = 0. A sweep takes O(n^3)
    time and memory, for at most 100 items.

    With a fixed k, the factor gives three items their distribution under k equally likely labels,
    which is exact at beta = 0. For k = 2 that forbids a third cluster. For a larger k it only
    penalizes an extra cluster, since forbidding it would require a factor on k + 1 items.
    """
    n = energy.space.n
    require_max_items(n, MAX_BP_ITEMS, 'The "pair_bp" route')
    weights = compute_pair_weights(energy, 'The "pair_bp" route')
    if has_size_constraints(energy.space, weights):
        raise InputError(f'The "pair_bp" route cannot enforce the cluster sizes of {energy.name}.')
    if energy.space.k == 1:
        return np.ones((n, n))
    pair_odds, all_three, single_pair, no_pair = _compute_log_prior_factors(energy.space.k)
    known = energy.space.known
    known_signs = np.outer(known >= 0, known >= 0) * np.where(compute_comembership(known), 1, -1)
    # Messages diverge at large beta, so clip them at a value that exceeds all the weights.
    max_log_odds = _SATURATED_LOG_ODDS + beta * np.abs(weights).sum()
    # messages[l, i, j] is the log-odds that the triple {i, j, l} sends to the pair {i, j}.
    messages = np.zeros((n, n, n))
    beliefs = beta * weights + pair_odds + 2 * n * max_log_odds * known_signs
    for _ in range(max_sweeps):
        previous = expit(messages)
        for third in rng.permutation(n):
            # incoming[i, j] is the message from the pair {i, third} to that triple.
            incoming = beliefs[:, third, None] - messages[:, :, third].T
            update = np.logaddexp(single_pair, all_three + incoming + incoming.T)
            update -= np.logaddexp(no_pair, single_pair + np.logaddexp(incoming, incoming.T))
            update[third] = update[:, third] = 0
            np.fill_diagonal(update, 0)
            step = (update.clip(-max_log_odds, max_log_odds) - messages[third]) / 2
            messages[third] += step
            beliefs += step
        if np.abs(expit(messages) - previous).max() < tolerance:
            return expit(beliefs)
    raise InputError(
        f"Belief propagation did not converge in max_sweeps={max_sweeps}; use another route."
    )


def _compute_log_prior_factors(k: int | None) -> np.ndarray:
    """Return a pair's prior log-odds, and a triple's log factor with 3, 1 and 0 co-clustered pairs.

    The factor is the triple's probability divided by the product of its pairs' probabilities.
    """
    if k is None:
        return np.zeros(4)
    with np.errstate(divide="ignore"):
        return np.log([1 / (k - 1), k, k / (k - 1), k * (k - 2) / (k - 1) ** 2])


def compute_by_sdp(
    energy: Energy, beta: float, rng: np.random.Generator, *, roundings: int = 0
) -> np.ndarray:
    """Return the semidefinite relaxation's solution, or the mean of `roundings` roundings of it.

    It ignores beta and can miss near-optimal clusterings. At most 300 items; requires cvxpy.
    """
    weights = compute_pair_weights(energy, 'The "sdp" route')
    if has_size_constraints(energy.space, weights):
        raise InputError(f'The "sdp" route cannot enforce the cluster sizes of {energy.name}.')
    merged_into, merged = contract_known_items(sparse.csr_array(weights), energy.space.known)
    *_, relaxation = iter_relaxations(merged.toarray(), energy.space.k)
    if not relaxation.converged:
        raise InputError("The semidefinite solver did not converge; use another route.")
    matrix = relaxation.matrix
    if roundings > 0:
        draws = (
            compute_comembership(round_by_pivots(relaxation.matrix, rng)) for _ in range(roundings)
        )
        matrix = sum(draws, np.zeros_like(matrix)) / roundings
    return matrix[np.ix_(merged_into, merged_into)]

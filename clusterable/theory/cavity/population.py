"""The cavity equations for any weights, solved on a population of sampled fields."""

from typing import Any

import numpy as np

from clusterable.errors import InputError
from clusterable.models.simulate.planted_bisection import check_ensemble, draw_weights
from clusterable.seeds import make_rng
from clusterable.theory.cavity.solution import Solution

MAX_DRAWS_PER_SWEEP = 10**8


def population_dynamics(
    alpha: float,
    gamma: float,
    rho: float = 0,
    J: Any = 1,
    K: Any = 1,
    *,
    size: int = 50_000,
    sweeps: int = 100,
    random_seed: Any = None,
) -> Solution:
    """`solve` by simulation; `J` and `K` are numbers or frozen SciPy distributions of weights.

    Each sweep replaces all `size` fields by sums over randomly drawn neighbors, and the second
    half of the sweeps is averaged. A sweep draws size (alpha + gamma) neighbors, at most 10^8.
    The noise is of order 1 / sqrt(size), and close to a threshold more sweeps are needed.

    Parameters
    ----------
    alpha
        A node's mean number of links inside its group.
    gamma
        A node's mean number of links to the other group.
    rho
        The fraction of the labels that is known.
    J, K
        The weight of a link inside a group, and of one across: numbers or frozen SciPy
        distributions.
    size
        The number of fields in the population.
    sweeps
        The number of updates of the whole population.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    Solution

    Examples
    --------
    >>> import clusterable as cl
    >>> result = cl.cavity.population_dynamics(4, 1, 0.2, size=10_000, sweeps=20, random_seed=0)
    >>> round(result.m, 1)
    0.7
    """
    check_ensemble(alpha, gamma, rho, J, K)
    if min(size, sweeps) < 1 or size * (1 + alpha + gamma) > MAX_DRAWS_PER_SWEEP:
        raise InputError(
            "size and sweeps must be positive and size * (1 + alpha + gamma) at most "
            f"{MAX_DRAWS_PER_SWEEP:,}; "
            f"got size={size}, sweeps={sweeps}, alpha={alpha}, gamma={gamma}."
        )
    rng = make_rng(random_seed)
    fields = np.full(size, np.inf)

    def sum_messages(count: int, degree: float, weight: Any) -> np.ndarray:
        edge_count = rng.poisson(degree * count)
        neighbor_fields = np.where(
            rng.random(edge_count) < rho, np.inf, rng.choice(fields, edge_count)
        )
        weights = draw_weights(weight, edge_count, rng)
        messages = neighbor_fields.clip(-weights, weights)
        return np.bincount(rng.integers(count, size=edge_count), messages, minlength=count)

    # Block updates damp the oscillation that occurs when gamma > alpha.
    blocks = np.array_split(fields, min(size, 8 + int(4 * np.sqrt(gamma))))
    tolerance = 1e-9 * min(draw_weights(weight, 100, rng).mean() for weight in (J, K))
    history = []
    for _ in range(sweeps):
        for block in blocks:
            total = sum_messages(len(block), alpha, J) - sum_messages(len(block), gamma, K)
            block[:] = np.where(np.abs(total) > tolerance, total, 0)
        history.append((np.sign(fields).mean(), np.count_nonzero(fields) / size))
    m, q = np.mean(history[sweeps // 2 :], axis=0)
    return Solution(m=float(m), q=float(q))

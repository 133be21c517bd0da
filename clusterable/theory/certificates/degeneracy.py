"""Strong non-degeneracy: a unique optimum, and no near-optimal clustering far from it."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pymc as pm

from clusterable.analysis.model_inputs import get_plain_target
from clusterable.errors import InputError
from clusterable.inference.enumeration import enumerate_states
from clusterable.inference.evaluation import build_kernel, compute_energies
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.inference.optimize.distant_labelings import iter_greedy_path, sample_local_optima
from clusterable.inference.optimize.optimization import optimize
from clusterable.models.partitions import compute_partition_distance
from clusterable.models.space import LabelSpace
from clusterable.seeds import make_rng
from clusterable.theory.bounds import Kind
from clusterable.theory.certificates.certificate import Certificate
from clusterable.theory.certificates.landscape import (
    MAX_ENUMERATED,
    STRICT_RTOL,
    compute_accurate_energies,
    compute_energy_deltas,
    find_optimal_row,
)
from clusterable.theory.certificates.optimality import encode_feasible_labels


@dataclass(frozen=True, eq=False)
class NonDegeneracy:
    """Whether the axiom holds, and a counterexample (`rival`) if not.

    Examples
    --------
    >>> import clusterable as cl
    >>> square = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
    >>> result = cl.certificates.non_degeneracy(cl.models.kmeans(square, 2), 1.1, 0.2)
    >>> result.holds, result.rival_distance
    (False, 0.5)
    """

    holds: bool
    """Whether no rival exists or, if `kind` is "estimate", none was found."""
    kind: Kind
    """"exact" by enumeration, "bound" for a failure that is proved, and otherwise "estimate"."""
    labels: pd.Series = field(repr=False)
    """The best clustering."""
    energy: float
    """Its energy."""
    rival: pd.Series | None = field(default=None, repr=False)
    """The lowest-energy clustering found that ties with `labels`, or is near-optimal and far."""
    rival_energy: float | None = None
    """The rival's energy."""
    rival_distance: float | None = None
    """The fraction of the items on which the rival and `labels` disagree."""


def non_degeneracy(
    model: pm.Model,
    factor: float,
    distance: float,
    *,
    certificate: Certificate | None = None,
    random_seed: int | None = None,
) -> NonDegeneracy:
    """Test that the optimum is unique, and that every near-optimal clustering is close to it.

    This is (lambda, epsilon) strong non-degeneracy, with lambda the `factor` and epsilon the
    `distance`. It is necessary for a meaningful clustering, but not sufficient.

    Small models are enumerated: 10 items, or 20 in two clusters. On larger ones a search tries
    other local optima and the cheapest ways to move items out of the best clustering. That can
    miss a rival, or the true optimum, so its answer is an estimate.

    Parameters
    ----------
    model
        Any model from `cl.models` with no parameters left to infer.
    factor
        A clustering is near-optimal if its energy is at most `factor` times the minimum. If the
        minimum energy E is negative, the limit is `E + (factor - 1) |E|`.
    distance
        Close clusterings disagree on less than this fraction of the items.
    certificate
        The result of `certify` for this model. Its lower bound can prove a rival near-optimal.
    random_seed
        Seeds the search.

    Returns
    -------
    NonDegeneracy

    Examples
    --------
    >>> import clusterable as cl
    >>> model = cl.models.kmeans([[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]], 2)
    >>> cl.certificates.non_degeneracy(model, factor=4, distance=0.1).holds
    True
    >>> cl.certificates.non_degeneracy(model, factor=5, distance=0.1).rival.tolist()
    [0, 0, 0, 0, 1, 1]
    """
    engine = build_kernel(get_plain_target(model, "non_degeneracy"))
    if not (1 <= factor < np.inf and 0 < distance <= 1):
        raise InputError(
            f"Expected 1 <= factor < inf and 0 < distance <= 1; got {factor=}, {distance=}."
        )
    space = engine.energy.space
    if enumerated := _is_enumerable(space):
        rows = enumerate_states(engine)[0]
        energies = compute_accurate_energies(engine, rows)
        optimum = find_optimal_row(engine, rows, energies)
        deltas, magnitudes = compute_energy_deltas(engine, rows, optimum)
    else:
        rng = make_rng(random_seed)
        best = (certificate or optimize(model, random_seed=rng)).labels
        rows = _search_candidates(
            engine, encode_feasible_labels(space, best).to_numpy(), distance, rng
        )
        energies = compute_energies(engine, rows)
        optimum, deltas = rows[energies.argmin()], energies - energies.min()
        magnitudes = np.abs(energies)
    min_energy, order = float(energies.min()), np.argsort(deltas, kind="stable")
    tied = deltas <= STRICT_RTOL * magnitudes
    near_optimal = deltas <= (factor - 1) * abs(min_energy) + STRICT_RTOL * magnitudes
    optimum_fields = space.named(optimum), min_energy
    for index in order[near_optimal[order]]:
        rival_distance = compute_partition_distance(rows[index], optimum)
        energy = float(energies[index])
        if rival_distance >= distance - 1e-12 or (rival_distance and tied[index]):
            proved = certificate is not None and (
                certificate.optimal
                # Two near-optimal clusterings this far apart cannot both be close to any optimum.
                or (
                    rival_distance >= 2 * distance
                    and energy <= _compute_safe_limit(certificate, factor)
                )
            )
            kind: Kind = "exact" if enumerated else "bound" if proved else "estimate"
            return NonDegeneracy(
                False, kind, *optimum_fields, space.named(rows[index]), energy, rival_distance
            )
    return NonDegeneracy(True, "exact" if enumerated else "estimate", *optimum_fields)


def _compute_safe_limit(certificate: Certificate, factor: float) -> float:
    """Return an energy that is near-optimal for every minimum within the certificate's gap."""
    nearest_zero = float(np.clip(0, certificate.lower_bound, certificate.energy))
    return min(end + (factor - 1) * abs(end) for end in (certificate.lower_bound, nearest_zero))


def _is_enumerable(space: LabelSpace) -> bool:
    partitions = space.k is None or (space.nonempty and not space.names)
    return (partitions and space.n <= MAX_ENUMERATED) or space.slots ** min(
        len(space.movable), 21
    ) <= 2**20


def _search_candidates(
    engine: CompiledKernel, start: np.ndarray, distance: float, rng: np.random.Generator
) -> np.ndarray:
    """Return `start`, other local optima, and labelings on paths away from the best of them."""
    space = engine.energy.space
    optima = np.vstack([start, sample_local_optima(engine, rng)])
    best = optima[compute_energies(engine, optima).argmin()]
    min_moves = math.ceil(distance * space.n - 1e-9)
    # One move finds ties; twice the required count allows for moves that only permute labels.
    paths = [
        row
        for count in (1, min_moves, 2 * min_moves)
        for row in iter_greedy_path(engine, best, count)
    ]
    return np.vstack([optima, *paths])

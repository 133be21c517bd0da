"""Certificates for any energy that is a sum over pairs, from the semidefinite relaxation."""

from itertools import islice

import numpy as np
import pandas as pd

from clusterable.inference.optimize.sdp import Relaxation, compute_violated_weight, iter_relaxations
from clusterable.models.partitions import compute_comembership
from clusterable.theory.certificates.certificate import (
    Certificate,
    build_certificate,
    find_energy_step,
)

_TILTS = (0.2, 0.005)  # Fractions of the maximum tilt that single-item moves allow.
_TILTED_ROUNDS = 3
_TIGHT_GAP = 1e-3  # A gap below this fraction of the total weight may be due to solver tolerance.


def certify_pairs(weights: np.ndarray, labels: pd.Series, k: int | None = None) -> Certificate:
    """Certify `labels` for the weight of violated pairs, tightening only as far as needed."""
    for relaxation in iter_relaxations(weights, k):
        if certify_with_bound(weights, labels, relaxation).optimal:
            break
    return certify_uniqueness(weights, labels, relaxation, k)


def certify_with_bound(
    weights: np.ndarray, labels: pd.Series, relaxation: Relaxation
) -> Certificate:
    """Certify `labels` against the relaxation's lower bound."""
    energy = compute_violated_weight(weights, compute_comembership(labels.to_numpy()))
    return build_certificate(labels, energy, relaxation.lower_bound, find_energy_step(weights))


def certify_uniqueness(
    weights: np.ndarray, labels: pd.Series, relaxation: Relaxation, k: int | None = None
) -> Certificate:
    """Certify `labels` and, if the relaxation is tight, try to prove that the optimum is unique.

    Perturb ("tilt") every pair's weight by t against `labels`. Any other clustering differs on at
    least one pair, so its relative energy decreases by at least t. If it is still less than t
    below `labels`, it was strictly worse. This needs no common divisor of the weights, and holds
    at any solver tolerance.
    """
    certificate = certify_with_bound(weights, labels, relaxation)
    slack = certificate.energy - relaxation.lower_bound
    margin = _compute_min_move_cost(weights, labels.to_numpy(), k)
    if not 0 < margin < np.inf or slack > _TIGHT_GAP * np.abs(weights).sum():
        return certificate
    members = compute_comembership(labels.to_numpy())
    direction = 1.0 - 2 * members
    np.fill_diagonal(direction, 0)
    # Try the second, smaller tilt only if optimality is also unproved.
    for tilt in np.multiply(_TILTS[: 1 if certificate.optimal else 2], margin / len(weights)):
        tilted, previous_gap = weights + tilt * direction, np.inf
        rounds = iter_relaxations(tilted, k, start=relaxation, tolerance=1e-6)
        for relaxation in islice(rounds, _TILTED_ROUNDS):
            gap = compute_violated_weight(tilted, members) - relaxation.lower_bound
            if gap < tilt / 2:
                return build_certificate(
                    labels, certificate.energy, certificate.energy, 0, unique=True
                )
            if gap > 0.9 * previous_gap:
                break
            previous_gap = gap
    return certificate


def _compute_min_move_cost(weights: np.ndarray, codes: np.ndarray, k: int | None) -> float:
    """Return the minimum energy change over single-item moves."""
    members = codes[:, None] == np.arange(k or len(codes))
    cluster_weights, sizes = weights @ members, members.sum(axis=0)
    is_noop = members | ((sizes[codes, None] == 1) & (sizes == 0))
    return float(
        (cluster_weights[members][:, None] - cluster_weights).min(where=~is_noop, initial=np.inf)
    )

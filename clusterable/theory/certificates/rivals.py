"""How a small model's energy grows with distance from a clustering, by enumeration."""

from typing import Any

import numpy as np
import pymc as pm

from clusterable.analysis.inputs import require_max_items
from clusterable.analysis.model_inputs import get_plain_target
from clusterable.errors import InputError
from clusterable.inference.enumeration import enumerate_states
from clusterable.inference.evaluation import build_kernel
from clusterable.models.encoding import encode_labels
from clusterable.models.partitions import compute_partition_distance
from clusterable.theory.bounds import Bounds
from clusterable.theory.certificates.landscape import (
    EQUALITY_RTOL,
    MAX_ENUMERATED,
    compute_accurate_energies,
    find_optimal_row,
)
from clusterable.theory.certificates.optimality import encode_feasible_labels


def approximation_stability(model: pm.Model, factor: float, target: Any = None) -> Bounds:
    """Compute the maximum distance of a near-optimal clustering from `target`, by enumeration.

    The instance is (`factor`, error)-stable for any error above this.

    Parameters
    ----------
    model
        A model of at most 10 items, whose energy is never negative.
    factor
        A clustering is near-optimal if its energy is at most `factor` times the minimum.
    target
        The labels to measure from; by default an optimum.

    Returns
    -------
    Bounds
        The fraction of the items on which that clustering and the target disagree.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> model = cl.models.kmeans(points, 2)
    >>> cl.certificates.approximation_stability(model, factor=5)
    0.166667 (exact)
    """
    if not factor >= 1:
        raise InputError(f"factor must be at least 1; got {factor}.")
    energies, distances = _enumerate_landscape(model, target, "approximation_stability")
    return _make_exact_bounds(
        distances[energies <= factor * energies.min() * (1 + EQUALITY_RTOL)].max()
    )


def rival_factor(model: pm.Model, distance: float) -> Bounds:
    """Compute the energy ratio of the best distant clustering to the optimum, by enumeration.

    Every clustering within a smaller factor is closer than `distance`.

    Parameters
    ----------
    model
        A model of at most 10 items, whose energy is never negative.
    distance
        The minimum fraction of the items on which a clustering must disagree with the optimum.

    Returns
    -------
    Bounds
        The minimum energy at that distance or more, over the global minimum.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> model = cl.models.kmeans(points, 2)
    >>> cl.certificates.rival_factor(model, distance=1 / 3)
    6.925 (exact)
    """
    energies, distances = _enumerate_landscape(model, None, "rival_factor")
    min_energy = energies.min()
    rival_energy = energies.min(where=distances >= distance - 1e-9, initial=np.inf)
    if rival_energy <= min_energy * (1 + EQUALITY_RTOL):
        return _make_exact_bounds(1)
    return _make_exact_bounds(rival_energy / min_energy if min_energy else np.inf)


def robustness(model: pm.Model, labels: Any, radius: float = 1.0) -> Bounds:
    """Compute Ben-David's slope: how steeply the energy can increase as items change cluster.

    It is the maximum of (E' - E) / (E distance) within `radius` of `labels`, by enumeration.
    So no clustering within `radius` costs more than E (1 + radius slope). `centre_robustness`
    measures distance by the centers instead.

    Parameters
    ----------
    model
        A model of at most 10 items, whose energy is never negative.
    labels
        A cluster for each item: a sequence in item order, or a Series or dict by id.
    radius
        The maximum fraction of the items that may change cluster.

    Returns
    -------
    Bounds

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> model = cl.models.kmeans(points, 2)
    >>> cl.certificates.robustness(model, list("aaabbb"), radius=0.2).lower > 20
    True
    """
    codes = encode_feasible_labels(get_plain_target(model, "robustness").energy.space, labels)
    energies, distances = _enumerate_landscape(model, codes, "robustness")
    in_radius = (distances > 0) & (distances <= radius + 1e-9)
    base_energy = energies[distances == 0].min()
    if not in_radius.any():
        raise InputError(f"No other clustering lies within {radius=} of labels; increase radius.")
    max_slope = ((energies[in_radius] - base_energy) / distances[in_radius]).max()
    return _make_exact_bounds(
        max_slope / base_energy if base_energy > 0 else np.inf if max_slope else 0
    )


def _enumerate_landscape(
    model: pm.Model, reference: Any, caller: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return every state's energy, and its distance from `reference` (by default an optimum)."""
    engine = build_kernel(get_plain_target(model, caller))
    space = engine.energy.space
    require_max_items(space.n, MAX_ENUMERATED, caller)
    rows = enumerate_states(engine)[0]
    energies = compute_accurate_energies(engine, rows)
    if energies.min() < 0:
        raise InputError(f"{caller} requires non-negative model energies; got {energies.min():g}.")
    codes = (
        find_optimal_row(engine, rows, energies)
        if reference is None
        else encode_labels(reference, space.items)
    )
    return energies, np.array([compute_partition_distance(row, codes) for row in rows])


def _make_exact_bounds(value: float) -> Bounds:
    return Bounds(float(value), float(value))

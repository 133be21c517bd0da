"""`certify`: the strongest proof that a model's form and size allow."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import sparse

from clusterable.analysis.inputs import require_max_items
from clusterable.analysis.model_inputs import (
    compute_pair_weights,
    contract_known_items,
    get_plain_target,
)
from clusterable.data.containers import Graph
from clusterable.errors import InputError, format_names
from clusterable.inference.enumeration import enumerate_states
from clusterable.inference.evaluation import build_kernel, to_label_codes
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.models.partitions import compute_partition_distance, find_best_permutation
from clusterable.models.space import LabelSpace
from clusterable.theory.certificates import kmeans
from clusterable.theory.certificates.certificate import Certificate, build_certificate
from clusterable.theory.certificates.cuts import MAX_NODES, certify_violations
from clusterable.theory.certificates.landscape import (
    EQUALITY_RTOL,
    MAX_ENUMERATED,
    STRICT_RTOL,
    compute_accurate_energies,
    compute_energy_deltas,
)
from clusterable.theory.certificates.pairs import certify_pairs


def certify(model: pm.Model, labels: Any, *, random_seed: int | None = None) -> Certificate:
    """Prove that `labels` minimize the model's energy, or bound the optimality gap.

    Up to about 10 items any model is enumerated. Beyond that, cuts are bounded by a diagonal (up
    to 3,000 nodes), other sums over pairs by the semidefinite relaxation (300 items; needs cvxpy)
    and k-means by variances and neighbors (5,000 items). Other models are enumerated or rejected.
    The bounds ignore limits on cluster sizes, so they are weak for bisection and max-sum.

    Parameters
    ----------
    model
        A model from `cl.models`, with no parameters left to infer. If it has known labels, the
        proof covers the clusterings that respect them. Likely labels and linked pairs are rejected.
    labels
        A sequence in item order, a Series or dict by id, or a list of sets.
    random_seed
        Seeds the solver's initialization. It can change the bound, but not its validity.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> import clusterable as cl
    >>> model = cl.models.kmeans([[0.0], [1.0], [10.0], [12.0]], 2)
    >>> cl.certificates.certify(model, [0, 0, 1, 1]).unique
    True
    """
    engine = build_kernel(get_plain_target(model, "certify"))
    space = engine.energy.space
    codes = encode_feasible_labels(space, labels)
    return replace(_certify_codes(engine, codes, random_seed), labels=space.named(codes.to_numpy()))


def _certify_codes(
    engine: CompiledKernel, codes: pd.Series, random_seed: int | None
) -> Certificate:
    objective, space = engine.energy, engine.energy.space
    if space.n <= MAX_ENUMERATED and (space.k or 0) ** space.n <= 4**MAX_ENUMERATED:
        return _certify_by_enumeration(engine, codes)
    if (points := objective.coordinates()) is not None:
        require_max_items(space.n, kmeans.MAX_ITEMS, "certify")
        lower_bound = kmeans.bound_kmeans_energy(points, space.slots)
        return build_certificate(codes, _compute_energy(engine, codes), lower_bound, 0)
    if objective.pair_form != "sum":
        return _certify_by_enumeration(engine, codes)
    edges = objective.cut_weights()
    require_max_items(space.n, MAX_NODES, "certify")
    weights = (
        sparse.csr_array(compute_pair_weights(objective, "certify")) if edges is None else -edges
    )
    merged_into, weights = contract_known_items(weights, space.known)
    merged = codes.groupby(merged_into).first()
    if not len(space.movable):
        certificate = Certificate(merged, 0, 0, True, True)
    elif edges is None:
        certificate = certify_pairs(weights.toarray(), merged, space.k)
    else:
        certificate = certify_violations(
            Graph(merged.index, -weights), merged.to_numpy(), random_seed
        )
    if space.names:
        return certificate.shifted(_compute_energy(engine, codes) - certificate.energy)
    return certificate.shifted(objective.pair_costs().lower_bound)


def _compute_energy(engine: CompiledKernel, codes: pd.Series) -> float:
    return float(compute_accurate_energies(engine, codes.to_numpy()[None])[0])


def _certify_by_enumeration(engine: CompiledKernel, labels: pd.Series) -> Certificate:
    rows, codes = enumerate_states(engine)[0], labels.to_numpy()
    energies = compute_accurate_energies(engine, rows)
    value = _compute_energy(engine, labels)
    rows = rows[energies <= value + STRICT_RTOL * abs(value)]
    deltas, magnitudes = compute_energy_deltas(engine, rows, codes)
    if (deltas < -EQUALITY_RTOL * magnitudes).any():
        return Certificate(labels, value, min(float(energies.min()), value), False, False)
    unique = not any(
        compute_partition_distance(row, codes) for row in rows[deltas <= STRICT_RTOL * magnitudes]
    )
    return Certificate(labels, value, value, True, unique)


def encode_feasible_labels(space: LabelSpace, labels: Any) -> pd.Series:
    """Encode `labels` as codes by item, and check that they satisfy the constraints of `space`."""
    codes = to_label_codes(space, labels)
    if (is_known := space.known >= 0).any():
        # `labels` may be a permutation of the known label codes.
        permutation = find_best_permutation(codes[is_known], space.known[is_known])
        codes = np.append(permutation, np.arange(len(permutation), space.slots))[codes]
        if (violated := is_known & (codes != space.known)).any():
            raise InputError(
                f"labels contradict the known labels of {format_names(space.items[violated])}."
            )
    sizes = np.bincount(codes, minlength=space.slots)
    if space.nonempty and not sizes.all():
        raise InputError(f"labels must have {space.k} clusters; got {np.count_nonzero(sizes)}.")
    if (np.sort(sizes) > np.sort(space.room)).any():
        raise InputError(f"labels must have cluster sizes of at most {space.room}; got {sizes}.")
    return pd.Series(codes, space.items, name="cluster")

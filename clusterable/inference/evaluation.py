"""Evaluate a model's energy at given labels."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from clusterable.errors import InputError, format_names
from clusterable.inference.mcmc.batch import CompiledKernel, allocate_replicas
from clusterable.inference.moves.drivers import evaluate_labelings
from clusterable.inference.moves.moves import build_move_state
from clusterable.models.encoding import order_labels
from clusterable.models.pymc.target import Target, get_target
from clusterable.models.pymc.variables import get_default_labels
from clusterable.models.space import LabelSpace


def compute_energies(kernel: CompiledKernel, rows: Any) -> np.ndarray:
    """Return E for each row of label codes, at the kernel's parameters."""
    rows = np.ascontiguousarray(rows, np.int32)
    return evaluate_labelings(
        build_move_state(kernel.energy, 1), allocate_replicas(kernel, 1, 1), rows
    )


def build_kernel(target: Target) -> CompiledKernel:
    """Build the kernel for `target` at its current parameter values.

    `pm.do` and `pm.observe` bypass a model's validation, so their values are rejected unless the
    kernel's energy is finite and equals PyMC's.
    """
    kernel = CompiledKernel(target.energy, target.get_initial_parameters())
    if target.intervened:
        labels, values = (
            get_default_labels(kernel.energy),
            kernel.energy.unflatten(kernel.parameters),
        )
        inputs = pt.as_tensor(labels.astype(int)), {n: pt.as_tensor(v) for n, v in values.items()}
        terms = [kernel.energy.expression(*inputs), pt.as_tensor(kernel.energy.log_prior(*inputs))]
        with np.errstate(all="ignore"):
            expected, prior = pt.stack(terms).eval(mode="FAST_COMPILE")
        actual = compute_energies(kernel, [labels])[0]
        if not (np.isfinite(expected + prior) and np.isclose(actual, expected, rtol=1e-9)):
            fixed = [name for name in values if name not in kernel.energy.inferred]
            raise InputError(
                f"{kernel.energy.name} cannot take this value of {format_names(fixed)}."
            )
    return kernel


def to_label_codes(space: LabelSpace, labels: Any) -> np.ndarray:
    """Convert a user's labels to codes, preserving known names and integers that are codes."""
    ordered = pd.Index(order_labels(labels, space.items), tupleize_cols=False)
    codes = space.cluster_names(space.slots).get_indexer(ordered)
    if (codes < 0).any():
        if (
            ordered.inferred_type == "integer"
            and ordered.min() >= 0
            and ordered.max() < space.slots
        ):
            return ordered.to_numpy(int)
        if ordered.nunique() > space.slots:
            raise InputError(f"labels has {ordered.nunique()} clusters but k = {space.slots}.")
        unused = np.setdiff1d(np.arange(space.slots), codes)
        codes[codes < 0] = unused[
            pd.factorize(ordered[codes < 0], sort=ordered.inferred_type != "mixed-integer")[0]
        ]
    return codes


def energy(model: pm.Model, labels: Any, **parameters: Any) -> float:
    """The model's energy E for a clustering; lower is better.

    Parameters
    ----------
    model
        A model from `cl.models`.
    labels
        A sequence in item order, a Series or dict by id, or a list of sets.
    **parameters
        A value for each parameter that the model infers, by name.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.kmeans(points, 2), list("aaabbb")), 6)
    16.0
    """
    target = get_target(model)
    model_energy = target.energy
    if missing := [name for name in model_energy.inferred if name not in parameters]:
        raise InputError(f"This model's energy also needs a value for {', '.join(missing)}.")
    if unknown := [name for name in parameters if name not in model_energy.shapes]:
        raise InputError(
            f"model has no parameter {', '.join(unknown)}; "
            f"expected any of {list(model_energy.shapes)}."
        )
    values = model_energy.flatten(
        model_energy.unflatten(target.get_initial_parameters()) | parameters
    )
    return float(
        compute_energies(
            CompiledKernel(model_energy, values), [to_label_codes(model_energy.space, labels)]
        )[0]
    )

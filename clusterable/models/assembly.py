"""Build a PyMC model from an energy."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from clusterable.errors import InputError
from clusterable.models.encoding import needs_quoting, to_coordinate
from clusterable.models.energy import Energy
from clusterable.models.pymc.variables import EnergyRV, EvidenceRV, LabelRV
from clusterable.models.space import LabelSpace


def validate_beta(beta: Any) -> float:
    """Return `beta` as a float; raise `InputError` unless it is finite and non-negative."""
    if isinstance(beta, pt.TensorVariable):
        raise InputError(
            f"beta must be a number; got the variable {beta}. exp(-beta E) is unnormalized, so a "
            "prior on beta would give a wrong posterior; change it with pm.set_data."
        )
    if not isinstance(beta, Real) or not 0 <= float(beta) < np.inf:
        raise InputError(f"beta must be a finite number of at least 0; got {beta!r}.")
    return float(beta)


def as_model(
    energy: Energy,
    beta: float,
    *,
    parameters: Callable[[], dict[str, Any]] = dict,
    observed: tuple[str, np.ndarray] | None = None,
) -> pm.Model:
    """Build the model with labels `z` and log-density log prior - beta E.

    Inside an enclosing model, add the variables to that model and return it, so that its terms
    are included in inference.

    Parameters
    ----------
    energy
        An `Energy`.
    beta
        The inverse temperature.
    parameters
        A function, called inside the model, that returns a value or a variable for each of the
        energy's parameters. An inferred parameter's variable must have the parameter's name.
    observed
        The name and the array of a generative energy's data.

    Returns
    -------
    pymc.Model

    Examples
    --------
    >>> import networkx as nx
    >>> import numpy as np
    >>> import clusterable as cl
    >>> graph = cl.as_data(nx.path_graph(3))
    >>> space = cl.extend.label_space(graph.items, 2)
    >>> uncut = cl.extend.PottsEnergy("uncut", graph, space, graph.adjacency, np.ones(3))
    >>> cl.extend.as_model(uncut, beta=1).free_RVs
    [z]
    """
    beta = validate_beta(beta)
    enclosing = pm.Model.get_context(error_if_none=False)
    with pm.Model() if enclosing is None else enclosing as model:
        item = add_dimension("item", to_coordinate(energy.space.items))
        inputs = [pm.Data("beta", np.float64(beta))]
        parameter_values = parameters()
        inputs += [pt.as_tensor(parameter_values[name]).astype("float64") for name in energy.shapes]
        labels = model.register_rv(LabelRV(energy).make_variable(*inputs), "z", dims=(item,))
        if observed is not None:
            name, data = observed
            shape = ",".join(map(str, data.shape))
            signature = f"({energy.space.n}),{EnergyRV.format_inputs_signature(energy)}->({shape})"
            evidence = EvidenceRV(energy, name=name, signature=signature, dtype=data.dtype.name)
            # A constant prevents PyMC's automatic imputation of NaN in float arrays.
            value = pt.constant(data, name=name) if data.dtype.kind == "f" else data
            variable = model.register_rv(
                evidence.make_variable(labels, *inputs), name, observed=value
            )
            evidence.observed = model.rvs_to_values[variable].data
        for flag in list_flags(energy.space):
            model.register_data_var(pt.constant(1, name=model.name_for(flag)))
        if energy.space.names:
            names, known = build_known_table(energy.space)
            dims = item, add_dimension("known_name", names)
            model.register_data_var(pt.constant(known, name=model.name_for("known")), dims=dims)
    return model


def add_dimension(name: str, values: np.ndarray) -> str:
    """Add a coordinate to the enclosing model, and return its name.

    Nested models share coordinates, so `name` is prefixed if it exists with different `values`.
    """
    model = pm.modelcontext(None)
    if name in model.coords and not np.array_equal(model.coords[name], values):
        name = f"{model.prefix or 'z'}::{name}"
    model.add_coord(name, values)
    return name


def list_flags(space: LabelSpace) -> list[str]:
    """Return the names of the constants that are stored with the draws to mark their encoding."""
    names = pd.Index(space.names, tupleize_cols=False)
    flags = {
        "quoted_ids": needs_quoting(space.items),
        "quoted_names": len(names) and needs_quoting(names),
        "background": space.background,
    }
    return [flag for flag, is_set in flags.items() if is_set]


def build_known_table(space: LabelSpace) -> tuple[np.ndarray, np.ndarray]:
    """Return the user's cluster names and an (items, names) indicator matrix of known labels.

    It is stored with the draws, so that they can be interpreted without the model.
    """
    names = to_coordinate(pd.Index(space.names, tupleize_cols=False))
    return names, (space.known[:, None] == np.arange(len(names))).astype(np.int8)

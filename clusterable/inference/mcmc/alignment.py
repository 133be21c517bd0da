"""Resolve label switching, so that each group has the same label in every draw."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from itertools import combinations
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph.traversal import ancestors

from clusterable.errors import InputError, format_names
from clusterable.inference.mcmc.marginals import find_consensus, find_permutations
from clusterable.inference.runtime.versions import Draws, from_groups, to_groups
from clusterable.models.pymc.target import Target, get_target

GROUP_DIMS = ("group", "other_group")
"""Dimension names of the per-group axes of a model's built-in parameters."""
REFERENCE_DRAWS = 64

Axes = list[tuple[Any, Hashable]]  # (variable, dimension)


def align(idata: Draws, model: pm.Model | None = None) -> Draws:
    """Return a copy of the draws with label switching removed from `z` and per-group parameters.

    The posterior is invariant under label permutations, so raw draws of "group 0" mix groups.
    Each draw is permuted to best match a consensus of the draws. Groups with known members keep
    their labels. `cl.sample` does this automatically for a model's built-in parameters.

    An axis of a user-added variable is permuted only if the log-density shows that it indexes
    the groups, regardless of its name. If the groups are not exchangeable, for example because
    their means have different priors, nothing is permuted.

    Parameters
    ----------
    idata
        Draws from `pm.sample`.
    model
        Their model; by default that of the enclosing `with` block.

    Returns
    -------
    The same kind of container, with a new `posterior`.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.sbm(nx.karate_club_graph(), 2)
    >>> cl.align(cl.sample(model, 50, random_seed=0), model).posterior["sizes"].shape
    (4, 50, 2)
    """
    groups = to_groups(idata)
    return from_groups(groups | {"posterior": align_groups(groups["posterior"], get_target(model))})


def align_groups(posterior: xr.Dataset, target: Target) -> xr.Dataset:
    """Apply `align` to one Dataset and recompute its deterministic variables."""
    space, model = target.energy.space, target.model
    if axes := _find_group_axes(posterior, target):
        rows = posterior[target.labels.name].to_numpy().reshape(-1, space.n)
        fixed_count = len(space.names)
        reference = find_consensus(rows[:: max(len(rows) // REFERENCE_DRAWS, 1)], fixed_count)
        permutations = find_permutations(rows, reference, space.slots, fixed_count)
        posterior = _permute_draws(posterior, target.labels.name, axes, permutations)
        if derived := [
            variable.name for variable in model.deterministics if variable.name in posterior
        ]:
            recomputed = pm.compute_deterministics(
                posterior, var_names=derived, model=model, progressbar=False
            )
            posterior = posterior.assign(recomputed)
    return posterior


def _permute_draws(
    posterior: xr.Dataset, name: Any, axes: Axes, permutations: np.ndarray
) -> xr.Dataset:
    """Permute the label variable `name` and the `axes`; `permutations` has one row per draw."""
    labels = posterior[name]
    rows = zip(
        permutations.astype(labels.dtype),
        labels.to_numpy().reshape(len(permutations), -1),
        strict=True,
    )
    permuted = np.stack([permutation.take(row) for permutation, row in rows]).reshape(labels.shape)
    aligned = posterior.assign({name: labels.copy(data=permuted)})
    sources = permutations.argsort(axis=1).reshape(*labels.shape[:2], -1)
    for variable, dim in axes:
        indexer, values = xr.Variable(("chain", "draw", dim), sources), aligned[variable].variable
        aligned[variable] = values.isel({dim: indexer}).transpose(*values.dims)
    return aligned


def _find_group_axes(posterior: xr.Dataset, target: Target) -> Axes:
    """Return the axes to permute with the labels; none if that would change the log-density."""
    energy, k = target.energy, target.energy.space.slots
    inferred = [target.parameters[name].name for name in energy.inferred]
    builtin_axes: Axes = [
        (name, dim)
        for name in inferred
        if name in posterior
        for dim in posterior[name].dims
        if str(dim).split("::")[-1] in GROUP_DIMS
    ]
    if not target.get_user_terms():
        fixed_shapes = (
            shape for name, shape in energy.shapes.items() if name not in energy.inferred
        )
        return [] if any(k in shape for shape in fixed_shapes) else builtin_axes
    if missing := [
        variable.name for variable in target.model.free_RVs if variable.name not in posterior
    ]:
        raise InputError(f"Aligning needs the draws of {format_names(missing)} too.")
    user_axes: defaultdict[Hashable, Axes] = defaultdict(list)
    for name in sorted(_find_connected_variables(target) - {target.labels.name, *inferred}):
        for dim in posterior[name].dims[2:]:
            if posterior.sizes[dim] == k:
                user_axes[dim].append((name, dim))
    if energy.space.k is None or k - len(energy.space.names) < 2 or not (builtin_axes or user_axes):
        return []
    is_symmetry = _build_symmetry_test(posterior, target)
    for count in range(len(user_axes) + 1):
        for subset in combinations(user_axes.values(), count):
            if is_symmetry(axes := builtin_axes + [axis for part in subset for axis in part]):
                return axes
    return []


def _find_connected_variables(target: Target) -> set[Any]:
    """Return the names of the free variables connected to the labels in the factor graph."""
    model = target.model
    free = set(model.free_RVs)
    terms = [free.intersection(ancestors([term])) for term in model.basic_RVs + model.potentials]
    reached = {target.labels}
    while adjacent := [term for term in terms if term & reached and term - reached]:
        reached = reached.union(*adjacent)
    return {variable.name for variable in reached}


def _build_symmetry_test(posterior: xr.Dataset, target: Target) -> Callable[[Axes], bool]:
    """Build a predicate: whether permuting the labels and given axes preserves the log-density."""
    space, model = target.energy.space, remove_value_transforms(target.model)
    logp: Any = model.compile_logp(mode="FAST_COMPILE")
    last = posterior.isel(chain=[0], draw=[-1])

    def compute_logp(draw: xr.Dataset) -> float:
        return logp(
            {variable.name: draw[variable.name].to_numpy()[0, 0] for variable in model.free_RVs}
        )

    # A transposition and a cycle generate the symmetric group.
    first, baseline = len(space.names), compute_logp(last)
    swap, rotation = np.tile(np.arange(space.slots), (2, 1, 1))
    swap[0, first : first + 2] = first + 1, first
    rotation[0, first:] = np.roll(rotation[0, first:], 1)

    def is_symmetry(axes: Axes) -> bool:
        draws = (
            _permute_draws(last, target.labels.name, axes, permutations)
            for permutations in (swap, rotation)
        )
        return all(
            np.isclose(compute_logp(draw), baseline, rtol=1e-11, atol=1e-8) for draw in draws
        )

    return is_symmetry

"""Posterior draws of a mixture's weights and component parameters, given its labels."""

from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from scipy.optimize import linear_sum_assignment

from clusterable.analysis.posterior.draws import get_label_draws
from clusterable.analysis.posterior.estimates import estimate_codes
from clusterable.errors import InputError
from clusterable.inference.runtime.versions import Draws, from_groups, to_groups
from clusterable.models.encoding import to_coordinate
from clusterable.models.mixtures.components import Components
from clusterable.models.mixtures.energy import MixtureEnergy
from clusterable.models.partitions import compute_contingency
from clusterable.models.pymc.target import get_target
from clusterable.seeds import make_rng


def components(idata: Draws, model: pm.Model | None = None, *, random_seed: Any = None) -> Draws:
    """Add a draw of each cluster's parameters to each draw of a mixture's labels, for ArviZ.

    The clusters and their names are those of `point_estimate`. Each draw's clusters are matched
    to them one to one by maximum overlap; if a draw has too few clusters, a component is reused.

    Parameters
    ----------
    idata
        Draws from `cl.sample` or `pm.sample`.
    model
        The `mixture` or `gaussian_mixture` model that produced `idata`.
    random_seed
        Seed for reproducible draws.

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        A copy whose posterior also has, by `cluster`: `weight`, the mixing proportion;
        `mean` and `sd` of each real `column`; `correlation` of each `pair` of them;
        `probability` of each `level`; and `share` of each `counted` column. Only those that apply
        appear. For a column under a power transform, `mean` and `sd` are the median and half the
        range of the central 68%, in the column's own units.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(400, [[0], [10]], random_seed=0)
    >>> model = cl.models.gaussian_mixture(points, 2)
    >>> idata = cl.components(cl.sample(model, 100, random_seed=0, progressbar=False), model)
    >>> sorted(abs(idata.posterior["mean"].mean(("chain", "draw"))).round().values.ravel().tolist())
    [0.0, 10.0]
    """
    target, rng, labels = get_target(model), make_rng(random_seed), get_label_draws(idata)
    energy, groups = target.energy, to_groups(idata)
    if not isinstance(energy, MixtureEnergy):
        raise InputError(f"model must be a mixture of a table; got {energy.name}.")
    space, posterior, shape = energy.space, groups["posterior"], labels.shape[:2]
    variable_names = {name: target.parameters[name].name for name in energy.shapes}
    if labels.shape[2] != space.n or not set(variable_names.values()) <= set(posterior.data_vars):
        raise InputError(
            f"idata does not match model: expected {space.n} items and variables "
            f"{list(variable_names.values())}; "
            f"got {labels.shape[2]} items and {list(posterior.data_vars)}."
        )
    values = {name: posterior[variable].to_numpy() for name, variable in variable_names.items()}
    reference, first, rows = estimate_codes(idata), int(space.background), []
    for index in np.ndindex(shape):
        row = labels.data[index]
        parameters = {name: value[index] for name, value in values.items()}
        matches, sizes = _match_clusters(reference, row, len(space.names))[first:], np.bincount(row)
        matched = Components(
            *(part[matches] for part in energy.draw_components(rng, row, parameters))
        )
        weights = rng.standard_gamma(sizes + (sizes > 0))
        rows.append(
            {"weight": (weights / weights.sum())[matches]} | _to_data_units(energy, matched)
        )
    names = space.cluster_names(int(reference.max()) + 1)[first:]
    axes, added = _build_coords(energy), {}
    for name in rows[0]:
        stacked = np.array([row[name] for row in rows])
        coords = {"cluster": to_coordinate(names)} | axes.get(name, {})
        if stacked.size:
            stacked = stacked.reshape(*shape, *stacked.shape[1:])
            added[name] = xr.DataArray(stacked, coords, ("chain", "draw", *coords))
    return from_groups(groups | {"posterior": posterior.assign(added)})


def _match_clusters(reference: np.ndarray, labels: np.ndarray, named_count: int) -> np.ndarray:
    """Match a label to each reference cluster; the first `named_count` labels map to themselves."""
    table = compute_contingency(reference, labels)
    matches, unnamed_table = table.argmax(axis=1), table[named_count:, named_count:]
    rows, columns = linear_sum_assignment(unnamed_table, maximize=True)
    overlap = unnamed_table[rows, columns] > 0
    matches[named_count + rows[overlap]] = named_count + columns[overlap]
    matches[:named_count] = np.arange(named_count)
    return matches


def _to_data_units(energy: MixtureEnergy, matched: Components) -> dict[str, np.ndarray]:
    backward, stds, statistics = energy.coding.reals.inverse_transform, matched.roots, {}
    if energy.laws.correlated:
        stds = np.linalg.norm(matched.roots, axis=2)
        unit = matched.roots / stds[..., None]
        first, second = np.triu_indices(stds.shape[1], 1)
        statistics["correlation"] = (unit @ unit.mT)[:, first, second]
    return statistics | {
        "mean": backward(matched.means),
        "sd": (backward(matched.means + stds) - backward(matched.means - stds)) / 2,
        "probability": matched.probabilities,
        "share": matched.fractions,
    }


def _build_coords(energy: MixtureEnergy) -> dict[str, dict[str, list[str]]]:
    """Return the coordinates of each variable's last axis, from the table's column names."""
    data, coding, levels = energy.data, energy.coding, []
    names = np.array([str(name) for name in data.columns])
    for column, point_mass, (first, end) in zip(
        coding.levels.columns, coding.levels.piles, pairwise(coding.levels.starts), strict=True
    ):
        for value in coding.levels.values[first:end]:
            text = (
                data.categories[column][int(value)] if column in data.categories else f"{value:g}"
            )
            relation = (
                f"={text}" if np.isnan(point_mass) else f"{'=' if value else '!='}{point_mass:g}"
            )
            levels.append(f"{names[column]}{relation}")
    reals = names[coding.reals.columns].tolist()
    joint = reals if energy.laws.correlated else []
    pairs = [
        f"{name_a} & {name_b}"
        for index, name_a in enumerate(joint)
        for name_b in joint[index + 1 :]
    ]
    return {
        "mean": {"column": reals},
        "sd": {"column": reals},
        "correlation": {"pair": pairs},
        "probability": {"level": levels},
        "share": {"counted": names[coding.counts.columns].tolist()},
    }

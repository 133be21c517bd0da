"""Convert a tempering run's draws to ArviZ groups."""

from datetime import UTC, datetime

import numpy as np
import xarray as xr

import clusterable
from clusterable.inference.mcmc.tempering import Tempering
from clusterable.inference.runtime.versions import az
from clusterable.models.assembly import build_known_table, list_flags
from clusterable.models.encoding import to_coordinate


def build_groups(
    run: Tempering, dims: dict[str, tuple[str, ...]] | None = None, coords: dict | None = None
) -> dict[str, xr.Dataset]:
    """Build the groups `posterior`, `sample_stats`, `tempering` and `constant_data`.

    `dims` and `coords` name the axes of the inferred parameters.
    """
    energy, record, sweeps = run.kernel.energy, run.get_draws(), run.plan.sweeps
    space, sample_dims = energy.space, ("chain", "draw")
    axes = {"chain": np.arange(run.plan.chains), "draw": np.arange(run.stored_draws)}
    items = {"item": to_coordinate(space.items)}
    acceptance = record.changed / (sweeps * max(len(space.movable), 1))
    swap_rate = record.swapped / (sweeps / 2)

    posterior = xr.Dataset({"z": ((*sample_dims, "item"), record.labels[:, :, -1])}, axes | items)
    parameters = energy.unflatten(record.parameters[:, :, -1])
    for name in energy.inferred:
        default_dims = tuple(f"{name}_dim_{axis}" for axis in range(len(energy.shapes[name])))
        posterior[name] = ((*sample_dims, *(dims or {}).get(name, default_dims)), parameters[name])
    for dim in set(posterior.dims) - set(posterior.coords):
        posterior.coords[dim] = list((coords or {}).get(dim) or range(posterior.sizes[dim]))
    posterior.attrs = {"model": energy.name, "sweeps": sweeps, "tuning_steps": run.plan.tune}

    stats = {"energy": record.energy[..., -1], "acceptance_rate": acceptance[..., -1]}
    if len(run.betas) > 1:
        stats |= {"swap_rate": swap_rate.mean(axis=-1), "round_trips": record.round_trips}
    tempering = xr.Dataset(
        {
            "energy": ((*sample_dims, "rung"), record.energy),
            "acceptance_rate": (("chain", "rung"), acceptance.mean(axis=1)),
            "swap_rate": (("chain", "rung_pair"), swap_rate.mean(axis=1)),
            "round_trips": ("chain", record.round_trips[:, -1]),
        },
        axes | {"rung": np.arange(len(run.betas)), "beta": ("rung", run.betas.copy())},
    )
    if run.plan.keep_ladder:
        tempering["z"] = xr.DataArray(
            record.labels, dims=(*sample_dims, "rung", "item"), coords=items
        )

    constants = xr.Dataset({"beta": run.betas[-1]} | dict.fromkeys(list_flags(space), 1))
    if space.names:
        names, known = build_known_table(space)
        constants["known"] = xr.DataArray(known, items | {"known_name": names})
    sample_stats = xr.Dataset({name: (sample_dims, values) for name, values in stats.items()}, axes)
    return add_attributes(
        posterior=posterior, sample_stats=sample_stats, tempering=tempering, constant_data=constants
    )


def add_attributes(**groups: xr.Dataset) -> dict[str, xr.Dataset]:
    """Return `groups` with the attributes of the ArviZ schema."""
    attributes = {
        "created_at": datetime.now(UTC).isoformat(),
        "arviz_version": az.__version__,
        "inference_library": "clusterable",
        "inference_library_version": clusterable.__version__,
    }
    return {name: group.assign_attrs(attributes) for name, group in groups.items()}

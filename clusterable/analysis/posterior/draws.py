"""Accessors for the labels, item ids and constants in an inference result."""

import pandas as pd
import xarray as xr

from clusterable.errors import InputError
from clusterable.inference.runtime.versions import Draws, to_groups
from clusterable.models.encoding import parse_coordinate


def is_draws(candidate: object) -> bool:
    return isinstance(candidate, xr.DataTree) or type(candidate).__name__ == "InferenceData"


def get_label_draws(idata: Draws) -> xr.DataArray:
    """Return the labels, with dimensions (chain, draw, item)."""
    if not is_draws(idata):
        raise InputError(
            f"idata must be draws from cl.sample or pm.sample; got {type(idata).__name__}."
        )
    posterior = to_groups(idata).get("posterior", xr.Dataset())
    matches = [name for name in posterior.data_vars if str(name).split("::")[-1] == "z"]
    if len(matches) != 1 or posterior[matches[0]].ndim != 3:
        raise InputError(
            "idata must have one posterior variable `z` with dimensions (chain, draw, item); "
            f"got { {name: array.dims for name, array in posterior.data_vars.items()} }."
        )
    return posterior[matches[0]]


def get_item_index(labels: xr.DataArray) -> pd.Index:
    return pd.Index(labels[labels.dims[-1]].to_numpy())


def get_item_ids(idata: Draws) -> pd.Index:
    """Return the original item ids, parsing tuples and mixed types from their stored `repr`."""
    ids = get_item_index(get_label_draws(idata))
    return ids if get_constant(idata, "quoted_ids") is None else parse_coordinate(ids)


def get_constant(idata: Draws, name: str) -> xr.DataArray | None:
    """Return the constant `name`, ignoring nested-model prefixes, or None if it is absent."""
    constants = to_groups(idata).get("constant_data", xr.Dataset())
    matches = [
        full_name for full_name in constants.data_vars if str(full_name).split("::")[-1] == name
    ]
    return constants[matches[0]] if matches else None


def get_known_labels(idata: Draws) -> pd.DataFrame | None:
    """Return the 0/1 table of known labels, of shape (items, names), or None if there are none."""
    table = get_constant(idata, "known")
    if table is None:
        return None
    known = pd.DataFrame(table.to_pandas())
    if get_constant(idata, "quoted_names") is not None:
        known.columns = parse_coordinate(known.columns)
    return known

"""The differences between ArviZ 0 (InferenceData) and ArviZ 1 (DataTree)."""

import warnings
from typing import Any

import xarray as xr

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz as az

Draws = Any
"""What `pm.sample` returns under the installed ArviZ."""


def from_groups(groups: dict[str, xr.Dataset]) -> Draws:
    """Build the container type of the installed ArviZ from `groups`."""
    if az.__version__.startswith("0."):
        return az.InferenceData(**groups)  # type: ignore[arg-type]
    return xr.DataTree.from_dict(groups)


def to_groups(draws: Draws) -> dict[str, xr.Dataset]:
    """Return each group of `draws` as a Dataset."""
    if isinstance(draws, xr.DataTree):
        return {name: child.to_dataset() for name, child in draws.children.items()}
    return {name: draws[name] for name in draws.groups()}

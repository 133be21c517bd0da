"""Null models for the metacriteria, selected by name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from clusterable.data.containers import Data, Graph, Points
from clusterable.errors import InputError, format_names
from clusterable.models.simulate.null_models import draw_uniform_box, rewire_edges, shuffle_signs

Generator = np.random.Generator


def choose_null(data: Data, name: str | None) -> tuple[str, Callable[[Any, Generator], Data]]:
    """Return the name and sampler of a null model; by default the first that applies to `data`."""
    nulls: dict[str, Callable[[Any, Generator], Data]]
    if isinstance(data, Points):
        nulls = {
            "uniform box": draw_uniform_box,
            "gaussian": _draw_gaussian,
            "permuted columns": _permute_columns,
        }
    elif isinstance(data, Graph):
        nulls = {"shuffled signs": shuffle_signs} if data.signed else {}
        nulls["rewired"] = rewire_edges
    else:
        raise InputError(
            "data must be points or a graph for a null model; got Distances. Use "
            "cl.classical_scaling first."
        )
    name = name or next(iter(nulls))
    if name not in nulls:
        raise InputError(f"null must be one of {format_names(nulls)} for this data; got {name!r}.")
    return name, nulls[name]


def _draw_gaussian(points: Points, rng: Generator) -> Points:
    n, mean = len(points.items), points.values.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(points.values - mean, full_matrices=False)
    return points.with_values(
        mean + rng.normal(0, singular_values / np.sqrt(n), (n, len(axes))) @ axes
    )


def _permute_columns(points: Points, rng: Generator) -> Points:
    return replace(points, values=rng.permuted(points.values, axis=0))

"""Route dispatch by method name."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from clusterable.analysis.model_inputs import get_plain_target
from clusterable.analysis.routes.centers import (
    compute_by_center_chain,
    compute_by_cover,
    compute_by_scaling,
)
from clusterable.analysis.routes.pairs import compute_by_pair_bp, compute_by_sdp
from clusterable.analysis.routes.sparsified import compute_by_sparsified_bp
from clusterable.errors import InputError, format_names
from clusterable.models.partitions import compute_comembership
from clusterable.seeds import make_rng

ROUTES: dict[str, Callable[..., np.ndarray]] = {
    "pair_bp": compute_by_pair_bp,
    "sparsified_bp": compute_by_sparsified_bp,
    "cover": compute_by_cover,
    "centres": compute_by_center_chain,
    "scaling": compute_by_scaling,
    "sdp": compute_by_sdp,
}


def compute_route_coherence(
    model: pm.Model, method: str, *, random_seed: Any = None, **options: Any
) -> pd.DataFrame:
    """Compute the coherence matrix, indexed by item, with `ROUTES[method]` at the model's beta.

    Every route is biased, however long it runs; `attrs["kind"]` is "estimate". `options` are the
    route's keyword arguments.
    """
    if method not in ROUTES:
        raise InputError(f"method must be one of {format_names(ROUTES, 9)}; got {method!r}.")
    route, target = ROUTES[method], get_plain_target(model, f"The {method!r} route")
    accepted = inspect.getfullargspec(route).kwonlyargs
    if unknown := options.keys() - accepted:
        raise InputError(
            f"The {method!r} route takes {format_names(accepted)}; got {format_names(unknown)}."
        )
    matrix = route(target.energy, target.beta, make_rng(random_seed), **options)
    np.fill_diagonal(matrix, 1)
    known = target.energy.space.known
    known_items = np.flatnonzero(known >= 0)
    matrix[np.ix_(known_items, known_items)] = compute_comembership(known[known_items])
    table = pd.DataFrame(matrix.clip(0, 1), target.energy.space.items, target.energy.space.items)
    table.attrs.update(kind="estimate", method=method)
    return table

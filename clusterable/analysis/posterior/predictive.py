"""Prior and posterior predictive checks for generative models of graphs."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr
from scipy import sparse

from clusterable.errors import InputError, validate_count
from clusterable.inference.mcmc.output import add_attributes
from clusterable.inference.runtime.versions import Draws, from_groups, to_groups
from clusterable.models.blockmodels.counts import count_block_edges
from clusterable.models.blockmodels.triangles import estimate_transitivity
from clusterable.models.pymc.target import Target, get_target
from clusterable.seeds import make_rng

PATH_SAMPLE_SIZE = 20_000


def graph_predictive(
    model: pm.Model, idata: Draws | None = None, *, draws: int = 100, random_seed: Any = None
) -> Draws:
    """Simulate graphs from a generative model, and summarize them and the observed graph.

    A mismatch in degrees suggests degree correction; in transitivity, more groups. A draw takes
    O(edges) time. For `noisy_correlation` the edges are the pairs that are judged "same".

    Parameters
    ----------
    model
        A block model or `noisy_correlation`.
    idata
        Posterior draws of `model`. If None, the graphs are drawn from the prior.
    draws
        The number of graphs.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        The groups are `observed_data` and `posterior_predictive` (or `prior_predictive`). Each has
        every node's `degree`, the number of `edges`, the number `between` different groups, and
        `transitivity`: the closed fraction of 20,000 two-edge paths. The observed `between` is
        the mean over the same labels.

    Examples
    --------
    >>> import clusterable as cl, networkx as nx
    >>> model = cl.models.planted_partition(nx.path_graph(50), 2, c_in=3, c_out=1)
    >>> cl.graph_predictive(model, draws=5, random_seed=0).prior_predictive["degree"].shape
    (1, 5, 50)
    """
    target, rng = get_target(model), make_rng(random_seed)
    energy: Any = target.energy
    if not hasattr(energy, "draw_graph"):
        raise InputError(f"model must be a block model or noisy_correlation; got {energy.name}.")
    points = _draw_points(target, idata, validate_count("draws", draws), rng)
    directed = energy.directed
    rows = [
        _compute_statistics(energy.draw_graph(point, rng), [point], directed, rng)
        for point in points
    ]
    item_dim = target.model.named_vars_to_dims[target.labels.name][0]
    items = {"item": list(target.model.coords[item_dim])}
    predicted = xr.concat(rows, "draw").expand_dims(chain=[0])
    predicted = predicted.assign_coords(items | {"draw": list(range(draws))})
    observed = _compute_statistics(energy.edges, points, directed, rng).assign_coords(items)
    group = "prior_predictive" if idata is None else "posterior_predictive"
    return from_groups(add_attributes(**{group: predicted}, observed_data=observed))


def _draw_points(
    target: Target, idata: Draws | None, draws: int, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Draw labels `z` and parameters, omitting any that the posterior has marginalized out."""
    variables = {"z": target.labels, **target.parameters}
    if idata is None:
        # Request one extra draw, since PyMC drops the leading axis when draws == 1.
        prior_draws = pm.draw(
            list(variables.values()), draws + 1, random_seed=rng, mode="FAST_COMPILE"
        )
        return [
            dict(zip(variables, values, strict=True)) for values in zip(*prior_draws, strict=True)
        ][:draws]
    posterior = to_groups(idata)["posterior"]
    indices = tuple(rng.integers(posterior.sizes[dim], size=draws) for dim in ("chain", "draw"))
    selected = {name: values.to_numpy()[indices] for name, values in posterior.data_vars.items()}
    stored_names = {name: variables.pop(name).name for name in ("z", *target.energy.inferred)}
    sources = [rv for rv in target.model.free_RVs if rv.name not in stored_names.values()]
    if missing := [rv.name for rv in [target.labels, *sources] if rv.name not in selected]:
        raise InputError(f"idata does not match model: it lacks the variable {missing[0]!r}.")
    derive = pytensor.function(
        sources, list(variables.values()), mode="FAST_COMPILE", on_unused_input="ignore"
    )
    points = []
    for draw in range(draws):
        derived = derive(*(selected[rv.name][draw] for rv in sources))
        stored = {
            name: selected[key][draw] for name, key in stored_names.items() if key in selected
        }
        points.append(dict(zip(variables, derived, strict=True)) | stored)
    return points


def _compute_statistics(
    edges: sparse.csr_array, points: list[dict[str, Any]], directed: bool, rng: np.random.Generator
) -> xr.Dataset:
    """Compute a graph's summary statistics; `edges[i, j]` counts the edges from i to j."""
    symmetric = edges + edges.T if directed else edges
    degrees = symmetric.sum(axis=1).astype(np.int64)
    internal_degree = np.mean(
        [np.trace(count_block_edges(symmetric, point["z"])) for point in points]
    )
    totals = {
        "edges": degrees.sum() // 2,
        "between": (degrees.sum() - internal_degree) / 2,
        "transitivity": estimate_transitivity(symmetric, PATH_SAMPLE_SIZE, rng),
    }
    # ArviZ's predictive plots need an axis of observations, even for a single one.
    scalars = {name: ("graph", [value]) for name, value in totals.items()}
    return xr.Dataset({"degree": ("item", degrees), **scalars}, {"graph": [0]})

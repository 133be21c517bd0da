"""Draws from the posterior over hierarchies."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from clusterable.errors import InputError, validate_count
from clusterable.inference.mcmc.hierarchies import HierarchyRun
from clusterable.inference.mcmc.modes import assign_modes, estimate_mode_weights
from clusterable.inference.mcmc.output import add_attributes, build_groups
from clusterable.inference.mcmc.sampling import execute_run, resolve_draw_count
from clusterable.inference.mcmc.tempering import SamplingPlan, Tempering
from clusterable.inference.optimize.hierarchy import Hierarchy
from clusterable.inference.runtime.versions import Draws, from_groups
from clusterable.inference.selection.sbm.method import MethodSelector
from clusterable.models.blockmodels.collapsed import CollapsedEnergy
from clusterable.models.blockmodels.energy import GraphEnergy
from clusterable.models.encoding import to_coordinate
from clusterable.models.partitions import find_best_permutation
from clusterable.models.pymc.target import get_target

MAX_AFFINITIES = 2**25  # cells over all draws; with k free, larger matrices are omitted
UPDATES_PER_DRAW = 5000  # default node updates per draw; amortizes the Python overhead
SAMPLE_DIMS = ("chain", "draw")


def sample_hierarchies(
    model: pm.Model,
    hierarchy: Hierarchy,
    selector: MethodSelector,
    *,
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
    sweeps: int | None = None,
    betas: Sequence[float] | None = None,
    keep_ladder: bool = False,
    checkpoint: str | os.PathLike | None = None,
) -> Draws:
    """Sample hierarchies, with draws that have the labels and parameters of `model`."""
    if keep_ladder or (betas is not None and np.ravel(betas).tolist() != [1]):
        raise InputError(
            f"Hierarchies are sampled at beta = 1 only; got {betas=}, {keep_ladder=}. "
            "To temper a single level, pass fit.model() to cl.sample."
        )
    target_energy: Any = get_target(model).energy
    space, network = target_energy.space, hierarchy.network
    energy = CollapsedEnergy(
        "sbm", selector.graph, space, selector.weights, network.degree_corrected, None
    )
    chains, default_sweeps = validate_count("chains", chains), max(UPDATES_PER_DRAW // space.n, 4)
    plan = SamplingPlan(
        resolve_draw_count(draws, 1000, chains, space),
        500 if tune is None else validate_count("tune", tune, 0),
        chains,
        default_sweeps if sweeps is None else validate_count("sweeps", sweeps),
    )
    limits = selector.k or 1, selector.k or selector.max_k or space.n

    def search(rng: np.random.Generator) -> list[np.ndarray]:
        options: Any = {"degree_corrected": network.degree_corrected, "rng": rng}
        return replace(selector, **options).fit_hierarchy().levels

    build_run = partial(HierarchyRun, energy, network, hierarchy.levels, limits, search, plan)
    fit_identity = [level.tolist() for level in hierarchy.levels], limits, selector.nested
    settings = vars(plan) | {"model": energy, "parameters": fit_identity}
    run = execute_run(build_run, settings, cores, random_seed, progressbar, checkpoint)
    return from_groups(_build_hierarchy_groups(run, energy, hierarchy))


def _build_hierarchy_groups(
    run: Tempering, energy: GraphEnergy, hierarchy: Hierarchy
) -> dict[str, xr.Dataset]:
    """Convert the draws for ArviZ, with groups aligned to those of `hierarchy`."""
    groups, record = build_groups(run), run.get_draws()
    labels, lengths = record.labels[:, :, 0].copy(), record.energy[..., 0]
    group_counts = record.parameters[:, :, 0].astype(np.int32)
    for row in labels.reshape(-1, energy.space.n):
        row[:] = find_best_permutation(row, hierarchy.levels[0], len(energy.space.names))[row]
    modes = assign_modes(labels)
    weights = estimate_mode_weights(labels, -lengths, modes)
    modes, weights = np.argsort(np.argsort(-weights))[modes], np.sort(weights)[::-1]

    scalars = {"k": group_counts[..., 0], "description_length": lengths}
    posterior = groups["posterior"].assign(
        z=groups["posterior"]["z"].copy(data=labels),
        mode=(SAMPLE_DIMS, np.repeat(modes[:, None], lengths.shape[1], axis=1)),
    )
    posterior.update({name: (SAMPLE_DIMS, values) for name, values in scalars.items()})
    k = max(int(labels.max()) + 1, hierarchy.k)
    posterior.update(_draw_parameters(energy, labels, k, run.batches[0].rng))
    mode_means = {
        name: ("mode", np.bincount(modes, values.mean(axis=1)) / np.bincount(modes))
        for name, values in scalars.items()
    }
    summary = {"weight": ("mode", weights), "chains": ("mode", np.bincount(modes))} | mode_means
    stats = groups["sample_stats"][["energy"]].assign_coords(level=range(group_counts.shape[2]))
    return add_attributes(
        posterior=posterior,
        sample_stats=stats.assign(groups=((*SAMPLE_DIMS, "level"), group_counts)),
        modes=xr.Dataset(summary, {"mode": np.arange(len(weights))}),
        constant_data=groups["constant_data"],
    )


def _draw_parameters(
    energy: GraphEnergy, labels: np.ndarray, k: int, rng: np.random.Generator
) -> xr.Dataset:
    """Draw the parameters of `k` groups for each labeling in `labels`."""
    rows = labels.reshape(-1, energy.space.n)
    has_matrices = energy.space.k is not None or len(rows) * k * k <= MAX_AFFINITIES
    drawn = [energy.draw_matrices(row, k, rng) if has_matrices else {} for row in rows]
    for point, row in zip(drawn, rows, strict=True):
        counts = np.bincount(row, minlength=k)
        point["sizes"] = rng.dirichlet(counts + (counts > 0))  # 0 for a group that the draw lacks
    variables = {}
    for name, first in drawn[0].items():
        values = np.reshape([point[name] for point in drawn], (*labels.shape[:2], *first.shape))
        variables[name] = (*SAMPLE_DIMS, "group", "other_group")[: values.ndim], values
    names = to_coordinate(energy.space.cluster_names(k))
    return xr.Dataset(variables, {"group": names, "other_group": names})

"""`cl.sample`: tempered draws from a model."""

import copy
import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np
import pymc as pm

from clusterable.errors import InputError, validate_count
from clusterable.inference.evaluation import build_kernel
from clusterable.inference.mcmc.alignment import align_groups
from clusterable.inference.mcmc.checkpoint import Checkpoint
from clusterable.inference.mcmc.output import build_groups
from clusterable.inference.mcmc.pilot import run_pilot
from clusterable.inference.mcmc.step import LabelStep
from clusterable.inference.mcmc.tempering import SamplingPlan, Tempering
from clusterable.inference.moves.protocol import get_sampler_defaults
from clusterable.inference.runtime.interruption import run_interruptibly
from clusterable.inference.runtime.progress import show_progress
from clusterable.inference.runtime.versions import Draws, from_groups
from clusterable.models.assembly import validate_beta
from clusterable.models.pymc.target import get_target
from clusterable.models.space import LabelSpace
from clusterable.seeds import make_rng

MAX_STORED_BYTES = 2**30


def sample(
    model: pm.Model | None = None,
    draws: int | None = None,
    *,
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
    """Draw labels, and any inferred parameters, by parallel tempering.

    Each chain runs replicas of the labels at several temperatures and swaps them, so that the
    hot replicas move the cold one between modes.

    Parameters
    ----------
    model
        A model from `cl.models`; by default the one in the enclosing `with` block. If you added
        variables to it, it is passed to `pm.sample`, without tempering.
    chains
        The number of independent runs; `cl.diagnose` needs at least two.
    random_seed
        Makes the draws repeatable.
    progressbar
        Whether to show progress.
    draws, tune
        Stored and discarded draws per chain. By default 1,000, or as many as fit in 1 GiB, and 500;
        a mixture of a large table makes fewer.
    cores
        Threads; all by default. The draws do not depend on it.
    sweeps
        Sweeps over all the items per draw; 1 to 16 by default, by the model's size and k.
        For a mixture, a pilot run determines the default.
    betas
        The ladder of inverse temperatures, whose largest gives the posterior; one entry disables
        tempering. By default it is tuned automatically and ends at the model's `beta`.
    keep_ladder
        Also store the labels at every temperature, as `idata.tempering["z"]`.
    checkpoint
        A file for the run's state. The same call resumes from it and gives the draws of an
        uninterrupted run. A checkpoint with a different model, settings or seed is rejected.

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        The groups `posterior`, `sample_stats` (energy, acceptance and swap rates, round trips) and
        `tempering` (the same at each temperature). After Ctrl-C it holds the draws made so far.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.modularity(nx.barbell_graph(5, 0), 2, beta=8)
    >>> idata = cl.sample(model, 200, tune=100, random_seed=0, progressbar=False)
    >>> idata.posterior["z"].shape  # chain, draw, item
    (4, 200, 10)
    """
    target = get_target(model)
    energy, model = target.energy, target.model
    defaults, chains = get_sampler_defaults(energy), validate_count("chains", chains)
    tune = defaults.tune if tune is None else validate_count("tune", tune, 0)
    sweeps = None if sweeps is None else validate_count("sweeps", sweeps)
    if target.get_user_terms():
        if betas is not None or keep_ladder:
            target.require_no_user_terms("Tempering")
        if checkpoint is not None:
            target.require_no_user_terms("A checkpoint")
        return pm.sample(
            resolve_draw_count(draws, defaults.draws, chains, energy.space),
            tune=tune,
            chains=chains,
            cores=cores,
            random_seed=make_rng(random_seed),
            progressbar=progressbar,
            step=LabelStep(model=model, sweeps=sweeps),
            model=model,
        )

    kernel = build_kernel(target)
    ladder = None if betas is None else np.unique([validate_beta(beta) for beta in np.ravel(betas)])
    if ladder is not None and not len(ladder):
        raise InputError(f"betas must contain at least one inverse temperature; got {betas!r}.")
    rungs = 1 if not keep_ladder else (defaults.rungs or 64) if ladder is None else len(ladder)
    draws = resolve_draw_count(draws, defaults.draws, chains * rungs, energy.space)
    plan = SamplingPlan(draws, tune, chains, sweeps or 0, keep_ladder)

    def build_run(rng: np.random.Generator) -> Tempering:
        if not defaults.rungs or ladder is not None:
            return Tempering(kernel, target.beta, plan, rng, ladder)
        pilot = run_pilot(kernel, target.beta, chains, defaults, rng)
        piloted = replace(plan, sweeps=sweeps or pilot.sweeps)
        return Tempering(kernel, target.beta, piloted, rng, pilot.betas, pilot.starts)

    settings = vars(plan) | {"beta": target.beta, "betas": ladder}
    settings |= {"model": energy, "parameters": kernel.parameters}
    run = execute_run(build_run, settings, cores, random_seed, progressbar, checkpoint)

    variables = {name: target.parameters[name].name for name in energy.inferred}
    dims = model.named_vars_to_dims
    parameter_dims = {
        name: tuple(dims[variable]) for name, variable in variables.items() if variable in dims
    }
    groups = build_groups(run, parameter_dims, model.coords)
    groups["posterior"] = groups["posterior"].rename({"z": target.labels.name, **variables})
    groups["posterior"] = align_groups(groups["posterior"], target)
    if model.deterministics:
        derived = pm.compute_deterministics(groups["posterior"], model=model, progressbar=False)
        groups["posterior"] = groups["posterior"].assign(derived)
    return from_groups(groups)


def execute_run(
    build_run: Callable[[np.random.Generator], Tempering],
    settings: dict[str, Any],
    cores: int | None,
    random_seed: Any,
    progressbar: bool,
    checkpoint: str | os.PathLike | None,
) -> Tempering:
    """Return the completed run or, after Ctrl-C, the partial run if it has any draws.

    `settings` identifies the run in its checkpoint.
    """
    rng, checkpointer = make_rng(random_seed), None
    if checkpoint is not None:
        checkpointer = Checkpoint(checkpoint, settings, None if random_seed is None else rng)
    run = build_run(checkpointer.rng if checkpointer else rng)
    if checkpointer:
        checkpointer.restore_run(run)

    def run_chunks(stop: Event) -> None:
        def on_chunk(draws: int) -> None:
            stopping = stop.is_set()
            if checkpointer:
                is_complete = run.completed_chunks == len(run.chunks)
                checkpointer.save_run(run, force=stopping or is_complete)
            if stopping:
                raise CancelledError
            advance(draws)

        run.run_chains(cores, on_chunk)

    total = run.plan.tune + run.plan.draws
    with show_progress(f"Sampling {run.plan.chains} chains", total, progressbar) as advance:
        advance(sum(len(chunk.cooling) for chunk in run.chunks[: run.completed_chunks]))
        try:
            run_interruptibly(run_chunks)
        except KeyboardInterrupt:
            if not run.stored_draws:
                raise
            return copy.copy(run)  # the copy's draw count is fixed while the worker continues
    return run


def resolve_draw_count(draws: int | None, default: int, rows: int, space: LabelSpace) -> int:
    """Return the number of draws to store, at `rows` labelings each, within the memory limit."""
    max_draws = MAX_STORED_BYTES // (rows * space.n * space.dtype.itemsize)
    draws = max(min(default, max_draws), 1) if draws is None else validate_count("draws", draws)
    if draws > max_draws:
        raise InputError(
            f"draws = {draws:,} exceeds the limit of 1 GiB of stored labels; use at most "
            f"{max_draws:,}, with more sweeps per draw."
        )
    return draws

"""`cl.optimize`: energy minimization by simulated annealing."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from threading import Event
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from clusterable.errors import InputError
from clusterable.inference.evaluation import build_kernel, compute_energies
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.inference.optimize.annealing import Annealer, BetaRange
from clusterable.inference.runtime.interruption import run_interruptibly
from clusterable.inference.runtime.parallel import open_thread_map, resolve_cores
from clusterable.inference.runtime.progress import show_status
from clusterable.models.pymc.target import get_target
from clusterable.seeds import make_rng

DEFAULT_WORK_NANOSECONDS = 2e9
"""Default work budget. It is estimated, not timed, so the result depends only on the seed."""
TARGET_TIMEOUT_SECONDS = 60.0


@dataclass(frozen=True)
class Optimum:
    """The best labels found, with their energy and any inferred parameters.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> best = cl.optimize(cl.models.kmeans(points, 2), random_seed=0)
    >>> round(best.energy, 6), best.labels.value_counts().tolist()
    (16.0, [3, 3])
    """

    labels: pd.Series
    """Each item's cluster, by id."""
    energy: float
    """The energy E of `labels`."""
    parameters: dict[str, np.ndarray]
    """The corresponding values of the inferred parameters."""
    interrupted: bool = False
    """Whether Ctrl-C ended the search early."""


@show_status("Searching for the lowest energy")
def optimize(
    model: pm.Model | None = None,
    *,
    seconds: float | None = None,
    target: float | None = None,
    cores: int | None = None,
    random_seed: Any = None,
) -> Optimum:
    """Minimize the model's energy by annealing many replicas in rounds of increasing length.

    It stops after `seconds`, or once the energy is at most `target` (with a 60 s timeout if
    `seconds` is not given). With neither, it stops when longer rounds keep finding the same
    energy, or after a fixed amount of work, and the result depends only on the seed.
    Hard constraints are enforced; soft prior information guides the search but is not part of E.
    Under a prior on partitions it minimizes E - ln prior, which gives the posterior mode.
    Otherwise, items that no chain of attractive pairs connects are kept apart if k allows it.

    Parameters
    ----------
    model
        A model from `cl.models`; by default that of the enclosing `with` block.
    seconds
        The time limit, excluding compilation.
    target
        Stop once the energy is at most this value.
    cores
        The number of threads; all cores by default.
    random_seed
        An integer or a NumPy generator.

    Returns
    -------
    Optimum
        The best labels found, also after Ctrl-C.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> cl.optimize(cl.models.max_cut(nx.cycle_graph(9)), random_seed=0).energy
    1.0
    """
    model_target = get_target(model)
    model_target.require_no_user_terms("Optimisation")
    if seconds is not None and not (isinstance(seconds, Real) and 0 < float(seconds) < np.inf):
        raise InputError(f"seconds must be a positive number; got {seconds!r}.")
    if target is not None and not (isinstance(target, Real) and np.isfinite(float(target))):
        raise InputError(f"target must be a finite number; got {target!r}.")
    if seconds is None and target is not None:
        seconds = TARGET_TIMEOUT_SECONDS
    search = AnnealingSearch(
        build_kernel(model_target), make_rng(random_seed), cores, seconds, target
    )
    try:
        return search.run()
    except KeyboardInterrupt:
        if search.best_annealer.best_energy == np.inf:
            raise
        return replace(search.get_optimum(), interrupted=True)


def add_partition_prior(engine: CompiledKernel) -> CompiledKernel:
    """Return a kernel with energy E - ln prior; a mixture's E alone always favors more clusters."""
    energy = engine.energy
    if energy.space.partition is None:
        return engine
    space = replace(energy.space, cools_partition=True)
    return CompiledKernel(replace(energy, space=space), engine.parameters)


class AnnealingSearch:
    """Rounds of annealing on several batches. Unlike `optimize`, propagates KeyboardInterrupt."""

    beta_range: BetaRange

    def __init__(
        self,
        engine: CompiledKernel,
        rng: np.random.Generator,
        cores: int | None,
        seconds: float | None = None,
        target: float | None = None,
        use_partition_prior: bool = True,
    ) -> None:
        engine = (add_partition_prior(engine) if use_partition_prior else engine).to_annealing()
        self.engine, self.cores, self.seconds = engine, cores, seconds
        self.target = -np.inf if target is None else target + 1e-9 * abs(target)
        self.kernel_target = -np.inf if engine.energy.space.cools_partition else self.target
        batches = 2 if seconds is None else resolve_cores(cores)
        self.annealers = [Annealer(engine, batch_rng) for batch_rng in rng.spawn(batches)]

    @property
    def best_annealer(self) -> Annealer:
        return min(self.annealers, key=lambda annealer: annealer.best_energy)

    def get_optimum(self) -> Optimum:
        """Return the best result so far."""
        best, energy = self.best_annealer, self.engine.energy
        values = best.batch.best.parameters.copy()
        labels, lowest = best.best_labels, self._compute_energy(best)
        # A merge of unrelated items can cost nothing, so annealing has no reason to undo it.
        if (pairs := energy.get_attractive_pairs()) is not None:
            labels = energy.space.split_clusters(labels, pairs)
            if not np.array_equal(labels, best.best_labels):
                lowest = float(compute_energies(CompiledKernel(energy, values), [labels])[0])
        inferred = {name: energy.unflatten(values)[name] for name in energy.inferred}
        return Optimum(energy.space.named(labels), lowest, inferred)

    def _compute_energy(self, annealer: Annealer) -> float:
        """Return E of the annealer's best labels, excluding any partition prior term."""
        space, energy = self.engine.energy.space, annealer.best_energy
        includes_prior = space.cools_partition and energy < np.inf
        return (
            energy + space.partition_log_prior(annealer.best_labels) if includes_prior else energy
        )

    def run(self) -> Optimum:
        run_interruptibly(self._run_rounds)
        return self.get_optimum()

    def _run_rounds(self, stop: Event) -> None:
        annealers, seconds = self.annealers, self.seconds
        self.beta_range = annealers[0].find_beta_range()
        # Start timing here, to exclude compilation.
        deadline = np.inf if seconds is None else time.monotonic() + seconds
        sweep_work = self.engine.estimate_work(annealers[0].count)
        work_done, previous_best, repeats = 0.0, np.inf, 0

        def should_stop() -> bool:
            reached = (
                self.target > -np.inf and self._compute_energy(self.best_annealer) <= self.target
            )
            return reached or stop.is_set() or time.monotonic() >= deadline

        with open_thread_map(self.cores) as parallel_map:
            for round_index in itertools.count():
                sweeps = int(min(100 * 1.6 ** min(round_index, 20), 1e6))
                if seconds is not None:  # Fit the round in the time left; a partial one is wasted.
                    remaining_ns = (deadline - time.monotonic()) * 1e9
                    time_per_work = (
                        max((seconds * 1e9 - remaining_ns) / work_done, 1e-2) if work_done else 1.0
                    )
                    sweeps = int(
                        min(sweeps, max(0.9 * remaining_ns / (time_per_work * sweep_work), 10))
                    )
                list(parallel_map(partial(self._run_round, sweeps, should_stop), annealers))
                work_done += sweeps * sweep_work
                best = self.best_annealer.best_energy
                tolerance = 1e-9 * abs(best)
                agreed = all(annealer.energies.min() <= best + tolerance for annealer in annealers)
                repeats = 0 if best < previous_best - tolerance else repeats + agreed
                previous_best = best
                work_budget = DEFAULT_WORK_NANOSECONDS / (100 if repeats >= 3 else 1)
                if should_stop() or (seconds is None and work_done > work_budget):
                    break

    def _run_round(self, sweeps: int, should_stop: Callable[[], bool], annealer: Annealer) -> None:
        annealer.anneal_population(self.beta_range, sweeps, self.kernel_target, should_stop)
        if annealer.has_initializer and not should_stop():
            annealer.quench_initial_labels(
                self.beta_range, sweeps // 10, self.kernel_target, should_stop
            )

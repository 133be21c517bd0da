"""Parallel tempering of an energy, on arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from clusterable.inference.mcmc.batch import MAX_SERIAL_REPLICAS, Batch, CompiledKernel
from clusterable.inference.mcmc.ladder import build_ladder, respace_ladder
from clusterable.inference.moves import protocol
from clusterable.inference.moves.drivers import Record
from clusterable.inference.runtime.parallel import open_thread_map, resolve_cores
from clusterable.models.energy import Energy
from clusterable.models.priors.initialization import draw_initial_labels

CHUNK_NANOSECONDS = 4e7
"""Target duration of a kernel call, for progress and Ctrl-C. It is estimated from the work, not
timed, so that the draws depend only on the seed."""


@dataclass(frozen=True)
class SamplingPlan:
    """The numbers of draws, chains, sweeps and rungs of a run."""

    draws: int
    tune: int
    chains: int
    sweeps: int  # per draw; 0 for the default
    keep_ladder: bool = False
    most_rungs: int | None = None


@dataclass(frozen=True)
class DrawChunk:
    """The draws made by one kernel call."""

    cooling: np.ndarray
    first_draw: int | None = None  # None while tuning
    adapts: bool = False


def get_default_sweeps(kernel: CompiledKernel) -> int:
    """Return sweeps per draw: enough to propose every label per item, and more if inexpensive."""
    if kernel.serial:  # enough to amortize the per-draw overhead
        min_sweeps = np.clip(4e5 // kernel.estimate_work(1), 2, 4)
        return int(np.clip(2e4 // kernel.estimate_work(1), min_sweeps, 16))
    min_sweeps = np.clip(kernel.tries_per_label, 2, 16) if kernel.vector else 1
    return int(
        np.clip(2e4 // kernel.estimate_work(kernel.width if kernel.vector else 8), min_sweeps, 16)
    )


def has_initializer(energy: Energy) -> bool:
    dispatch = protocol.find_initial_labels.dispatch
    return dispatch(type(energy)) is not dispatch(object)


class Tempering:
    """A run of independent chains on one ladder. Its draws do not depend on the number of threads.

    With `betas` None, a pilot run builds a ladder up to `beta`, and the first half of tuning
    refines it. `starts` gives each chain's initial labels, instead of annealing from random ones.
    """

    def __init__(
        self,
        kernel: CompiledKernel,
        beta: float,
        plan: SamplingPlan,
        rng: np.random.Generator,
        betas: np.ndarray | None = None,
        starts: np.ndarray | None = None,
    ) -> None:
        self.adaptive = betas is None
        if betas is None:
            pilot_sweeps = min(plan.tune * (plan.sweeps or get_default_sweeps(kernel)) // 4, 400)
            betas = build_ladder(kernel, beta, pilot_sweeps, rng, plan.most_rungs)
        if len(betas) == 1 and (self.adaptive or plan.chains <= MAX_SERIAL_REPLICAS):
            kernel = kernel.to_serial() or kernel
        self.kernel = kernel
        self.plan = replace(plan, sweeps=plan.sweeps or get_default_sweeps(kernel))
        self.searches_start = self.adaptive and starts is None and bool(kernel.serial) and beta > 0
        per_batch = max(kernel.width // len(betas), 1)
        offsets = range(0, plan.chains, per_batch)
        self.batches = [
            self._build_batch(range(plan.chains)[first : first + per_batch], betas, batch_rng)
            for first, batch_rng in zip(offsets, rng.spawn(len(offsets)), strict=True)
        ]
        uninitialized = self.adaptive and starts is None and not self.searches_start
        self.anneals = uninitialized and not has_initializer(kernel.energy)
        for first, batch in zip(offsets, self.batches, strict=True):
            chains = len(batch.ladder.holder)
            if starts is not None:
                batch.set_labels(np.repeat(starts[first : first + chains], len(betas), axis=0))
            elif has_initializer(kernel.energy) and (self.adaptive or kernel.energy.inferred):
                # Four initializations per chain compete for the cold rung; hot rungs forget theirs.
                rows = [kernel.draw_initial_labels(batch.rng) for _ in range(4 * chains)]
                candidates = np.reshape(rows, (chains, 4, -1))[:, np.arange(len(betas)) % 4]
                batch.set_labels(candidates.reshape(-1, batch.space.n))
            else:
                batch.randomize_labels()
        self.chunks = list(self._iter_chunks())
        self.completed_chunks = 0
        self.stored_draws = 0
        self.record: Record | None = None

    def _build_batch(self, chains: range, betas: np.ndarray, rng: np.random.Generator) -> Batch:
        return Batch(self.kernel, len(chains), betas, rng)

    @property
    def betas(self) -> np.ndarray:
        return self.batches[0].ladder.betas

    @property
    def stored_rungs(self) -> int:
        """The number of coldest rungs whose labels are stored."""
        return len(self.betas) if self.plan.keep_ladder else 1

    def _iter_chunks(self) -> Iterator[DrawChunk]:
        plan = self.plan
        work = self.kernel.estimate_work(self.batches[0].ladder.holder.size) * plan.sweeps
        chunk_size = max(int(CHUNK_NANOSECONDS // work), 1)
        cooling = np.ones(plan.tune + plan.draws)
        if self.anneals:
            cooling[: plan.tune // 4] = np.linspace(0.05, 1, plan.tune // 4)
        adapts = self.adaptive and len(self.betas) > 2 and plan.tune * plan.sweeps >= 200
        boundaries = [plan.tune * eighths // 8 for eighths in (0, 2, 3, 4, 5, 8)] + [len(cooling)]
        for phase, (begin, end) in enumerate(pairwise(boundaries)):
            for first in range(begin, end, chunk_size):
                last = min(first + chunk_size, end)
                is_adaptation_due = adapts and phase in (2, 3) and last == end
                yield DrawChunk(
                    cooling[first:last],
                    first - plan.tune if phase == 5 else None,
                    is_adaptation_due and (last - first) * plan.sweeps >= 8,
                )

    def run_chains(
        self, cores: int | None, on_chunk: Callable[[int], None] | None = None
    ) -> Record:
        """Make the remaining draws; call `on_chunk` with the draw count of each chunk."""
        with open_thread_map(min(resolve_cores(cores), len(self.batches))) as map_batches:
            if self.searches_start and not self.completed_chunks:
                list(map_batches(self._search_start, self.batches))
            for chunk in self.chunks[self.completed_chunks :]:
                self._run_chunk(chunk, map_batches)
                if on_chunk:
                    on_chunk(len(chunk.cooling))
        return self.get_draws()

    def _search_start(self, batch: Batch) -> None:
        """Initialize a single replica from the better of annealing and a coarse search."""
        energy, sweeps = self.kernel.energy, min(self.plan.tune * self.plan.sweeps // 4, 400) + 2
        batch.run_sweeps(np.linspace(0.05, 1, sweeps), 1)
        annealed, annealed_energy = batch.get_labels(), batch.replicas.energy[0]
        if (coarse_labels := protocol.find_multilevel_labels(energy, batch.rng)) is not None:
            batch.set_labels([draw_initial_labels(energy.space, batch.rng, coarse_labels)])
            batch.run_sweeps(np.ones(1), sweeps // 4 + 1)
            if annealed_energy < batch.replicas.energy[0]:
                batch.set_labels(annealed)

    def get_draws(self) -> Record:
        assert self.record is not None
        return Record(*(part[:, : self.stored_draws] for part in self.record))

    def allocate_record(self) -> Record:
        """Allocate storage for all the draws."""
        shape, space = (self.plan.chains, self.plan.draws), self.kernel.energy.space
        return Record(
            np.empty((*shape, self.stored_rungs, space.n), space.dtype),
            np.empty((*shape, self.stored_rungs, len(self.kernel.parameters))),
            np.empty((*shape, len(self.betas))),
            np.empty((*shape, len(self.betas))),
            np.empty((*shape, len(self.betas) - 1)),
            np.empty(shape, np.int64),
        )

    def _run_chunk(self, chunk: DrawChunk, map_batches: Callable[..., Iterator[Record]]) -> None:
        first, stored_rungs = chunk.first_draw, 0 if chunk.first_draw is None else self.stored_rungs
        if first == 0:
            self.record = self.allocate_record()
            for batch in self.batches:
                batch.ladder.round_trips[:] = 0
        arguments = chunk.cooling, self.plan.sweeps, stored_rungs
        records = list(map_batches(lambda batch: batch.run_sweeps(*arguments), self.batches))
        if chunk.adapts:
            mean_energy = np.concatenate([record.energy for record in records]).mean(axis=(0, 1))
            betas = respace_ladder(self.betas, mean_energy, len(self.betas))
            for batch in self.batches:
                batch.ladder.betas[:] = betas
        if first is not None and self.record is not None:
            last = first + len(chunk.cooling)
            for output, *parts in zip(self.record, *records, strict=True):
                np.concatenate(parts, out=output[:, first:last], casting="same_kind")
            self.stored_draws = last
        self.completed_chunks += 1

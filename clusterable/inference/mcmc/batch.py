"""Batches of chains that share one thread, one random generator and one kernel state."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from clusterable._numba.simd import WIDTH, allocate_aligned
from clusterable.inference.mcmc import registry  # noqa: F401 (registers the kernels)
from clusterable.inference.moves import protocol
from clusterable.inference.moves.drivers import (
    BestState,
    Ladder,
    Record,
    relabel_canonically,
    run_sweeps,
)
from clusterable.inference.moves.label_permutation import (
    build_permutation_state,
    is_permutation_due,
    permute_labels,
)
from clusterable.inference.moves.linked import build_scalar_moves
from clusterable.inference.moves.protocol import Replicas
from clusterable.models.energy import Energy
from clusterable.models.priors.initialization import draw_initial_labels

MAX_SERIAL_REPLICAS = 4
"""The number of serial replicas that cost about as much as one SIMD block."""
OVERHEAD_NANOSECONDS = 30
"""The minimum cost of a sweep per replica, regardless of the number of movable items."""
INITIAL_CAPACITY = 32
"""The number of clusters allocated initially when k is free and bounded."""


class CompiledKernel:
    """The fastest kernel for an energy, with the arrays shared by all its batches.

    With at most `MAX_SERIAL_REPLICAS` replicas, the serial kernel is used if there is one.
    """

    def __init__(
        self,
        energy: Energy,
        parameters: np.ndarray | None = None,
        learn: bool = True,
        replicas: int = WIDTH,
    ) -> None:
        self.energy = energy
        self.parameters = np.zeros(0) if parameters is None else parameters
        self.learn = learn
        self.serial = (
            protocol.get_serial_builder(energy) if replicas <= MAX_SERIAL_REPLICAS else None
        )

    @cached_property
    def vector(self) -> Callable[[int], Any] | None:
        return None if self.serial else protocol.get_vector_builder(self.energy)

    @cached_property
    def width(self) -> int:
        return WIDTH if self.vector else 1

    @cached_property
    def tries_per_label(self) -> int:
        return protocol.estimate_sweeps_per_label(self.energy) if self.vector else 1

    def to_annealing(self) -> "CompiledKernel":
        """Return a copy with the annealing kernel, or self if there is none."""
        if (builder := protocol.get_annealing_builder(self.energy)) is None:
            return self
        kernel = CompiledKernel(self.energy, self.parameters, self.learn)
        kernel.vector = builder
        return kernel

    def to_serial(self) -> "CompiledKernel | None":
        """Return a copy with the serial kernel, or None if there is none."""
        serial_kernel = CompiledKernel(self.energy, self.parameters, self.learn, replicas=1)
        return serial_kernel if serial_kernel.serial else None

    def estimate_work(self, replicas: int) -> float:
        """Estimate the nanoseconds per sweep of `replicas` replicas over the movable items."""
        space = self.energy.space
        moves = self._estimate_full_work(replicas) * max(len(space.movable) / space.n, 0.02)
        return max(moves, OVERHEAD_NANOSECONDS * replicas)

    def _estimate_full_work(self, replicas: int) -> float:
        per_block = self.energy.work + 15 * self.energy.space.n + 50
        if self.serial:
            return per_block * replicas / MAX_SERIAL_REPLICAS
        return per_block * (-(-replicas // WIDTH) if self.vector else 3 * replicas)

    def draw_initial_labels(self, rng: np.random.Generator) -> np.ndarray:
        """Draw initial labels from the energy's initializer if it has one, else at random."""
        return draw_initial_labels(
            self.energy.space, rng, protocol.find_initial_labels(self.energy, rng)
        )


def allocate_replicas(kernel: CompiledKernel, count: int, width: int) -> Replicas:
    """Allocate at least `count` replicas in blocks of `width`."""
    blocks = -(-count // width)
    total = blocks * width
    return Replicas(
        allocate_aligned(
            (blocks, kernel.energy.space.n, width), np.int8 if width > 1 else np.int32
        ),
        np.zeros(total),
        np.zeros(total),
        np.zeros(total),
        np.tile(kernel.parameters.astype(float), (total, 1)),
        np.zeros((blocks, 4, width), np.uint32),
        kernel.learn,
    )


class Batch:
    """`chains` chains, each with a replica at every one of `betas`, from hot to cold."""

    def __init__(
        self, kernel: CompiledKernel, chains: int, betas: np.ndarray, rng: np.random.Generator
    ):
        self.space, self.rng, count = kernel.energy.space, rng, chains * len(betas)
        self.replicas = allocate_replicas(kernel, count, kernel.width)
        self.kernel = kernel
        self._allocate_state(INITIAL_CAPACITY)
        self.permutation_state = build_permutation_state(kernel.energy)
        self.scratch_replica = allocate_replicas(kernel, 1, 1)
        self.ladder = Ladder(
            np.array(betas, float),
            np.arange(count).reshape(chains, len(betas)),
            np.zeros(count, np.int8),
            np.zeros(chains, np.int64),
            np.zeros(1, np.int64),
        )
        labels = np.zeros(self.space.n, self.replicas.labels.dtype)
        self.best = BestState(np.full(1, np.inf), labels, kernel.parameters.astype(float))

    def _allocate_state(self, clusters: int) -> None:
        """Build the kernel state, limited to `clusters` clusters if k is free and bounded."""
        energy, blocks = self.kernel.energy, len(self.replicas.labels)
        build = self.kernel.serial or self.kernel.vector
        if self.space.k is None and self.space.most and clusters < self.space.slots:
            energy = replace(energy, space=replace(self.space, most=clusters))
        self.capacity = energy.space.slots
        self.state: Any = build(blocks) if build else build_scalar_moves(energy, blocks)

    def _run_kernel(self, cooling: np.ndarray, sweeps: int, target: float, record: Record) -> None:
        """Run the kernel; if it fills its last slot, roll back and retry with twice the capacity.

        The draws therefore do not depend on the initial capacity.
        """
        arguments = self.replicas, self.ladder, cooling, sweeps, target, record, self.best, self.rng
        parts = *self.replicas, *self.ladder, *self.best, *record[2:]
        while self.capacity < self.space.slots:
            if self.replicas.labels.max() < self.capacity - 1:
                saved = [(part, part.copy()) for part in parts if isinstance(part, np.ndarray)]
                rng_state = self.rng.bit_generator.state
                run_sweeps(self.state, *arguments)
                if not self.state.crowded[0]:
                    return
                for part, snapshot in saved:
                    part[:] = snapshot
                self.rng.bit_generator.state = rng_state
            self._allocate_state(2 * self.capacity)
        run_sweeps(self.state, *arguments)

    def set_labels(self, rows: Any) -> None:
        """Set the replicas' labels to `rows`, ordered by chain and then from hot to cold.

        Unused lanes repeat the rows, since every lane must hold a valid labeling.
        """
        blocks, n, width = self.replicas.labels.shape
        rows = np.asarray(rows, self.replicas.labels.dtype)
        tiled = rows[np.arange(blocks * width) % len(rows)]
        self.replicas.labels[:] = tiled.reshape(blocks, width, n).transpose(0, 2, 1)
        self.ladder.holder.flat[:] = np.arange(self.ladder.holder.size)

    def randomize_labels(self) -> None:
        """Give every replica random labels."""
        space, count = self.space, self.ladder.holder.size
        if space.unconstrained and not space.nonempty:
            drawn = self.rng.integers(space.slots, size=(count, space.n), dtype=np.int8)
            self.set_labels(np.where(space.known < 0, drawn, space.known.astype(np.int8)))
        else:
            self.set_labels([draw_initial_labels(space, self.rng) for _ in range(count)])

    def get_labels(self) -> np.ndarray:
        """Return the replicas' current labels, in the order that `set_labels` takes."""
        rows = self.replicas.labels.transpose(0, 2, 1).reshape(-1, self.space.n)
        return self.canonicalize_labels(rows[self.ladder.holder.ravel()])

    def canonicalize_labels(self, labels: np.ndarray) -> np.ndarray:
        """Renumber `labels` in place by first appearance if k is free."""
        if self.space.k is None and labels.size:
            relabel_canonically(labels.reshape(-1, self.space.n), len(self.space.names))
        return labels

    def run_sweeps(
        self, cooling: np.ndarray, sweeps: int, stored_rungs: int = 0, target: float = -np.inf
    ) -> Record:
        """Make one draw per entry of `cooling`; store labels for the coldest `stored_rungs`."""
        chains, rungs = self.ladder.holder.shape
        if self.permutation_state and is_permutation_due(
            self.ladder.clock[0], len(cooling) * sweeps
        ):
            self.replicas.beta[self.ladder.holder] = self.ladder.betas * cooling[0]
            permute_labels(self.permutation_state, self.replicas, self.scratch_replica, self.rng)
        shape = (chains, len(cooling))
        record = Record(
            np.empty((*shape, stored_rungs, self.space.n), self.replicas.labels.dtype),
            np.empty((*shape, stored_rungs, self.replicas.parameters.shape[1])),
            np.zeros((*shape, rungs)),
            np.zeros((*shape, rungs)),
            np.zeros((*shape, rungs - 1)),
            np.zeros(shape, np.int64),
        )
        self._run_kernel(cooling, sweeps, target, record)
        self.canonicalize_labels(record.labels)
        return record

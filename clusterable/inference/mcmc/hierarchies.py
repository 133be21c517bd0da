"""A Markov chain over hierarchies, which updates one level at a time given the others."""

from collections.abc import Callable

import numpy as np

from clusterable._numba.random import create_stream
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.inference.mcmc.tempering import SamplingPlan, Tempering
from clusterable.inference.moves.drivers import Record
from clusterable.inference.moves.nested.descent import Limits, allocate_scratch
from clusterable.inference.moves.nested.metropolis import advance_level
from clusterable.models.blockmodels.description.network import Network
from clusterable.models.blockmodels.description.state import (
    build_group_network,
    build_state,
    get_levels,
)
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.energy import Energy

GROUPS_PER_ATTEMPT = 8  # initial groups per additional split-merge attempt in a sweep


class Chain:
    """`levels` is padded to `depth` with levels of one group per side, which may later split.

    `limits` bounds the group count at level 0. `length` is the description length in nats.
    """

    def __init__(
        self,
        network: Network,
        levels: list[np.ndarray],
        depth: int,
        limits: Limits,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.depth, self.limits, self.rng = network, depth, limits, create_stream(rng)
        self.scratch, self.offset = allocate_scratch(len(network.nodes)), network.offset
        self.set_levels(levels)
        # Held constant: a state-dependent attempt count would bias the chain.
        self.attempts = [2 + int(level.max()) // GROUPS_PER_ATTEMPT for level in self.levels]

    def set_levels(self, levels: list[np.ndarray]) -> None:
        self.levels, self.length = list(levels[: self.depth]), np.nan
        sides = self.network.nodes["side"]
        for level in range(self.depth):
            if level == len(self.levels):
                self.levels.append(sides)
            sides = sides[np.unique(self.levels[level], return_index=True)[1]]

    def run_sweeps(self, sweeps: int) -> None:
        """Run `sweeps` sweeps at each level."""
        network, limits, self.length = self.network, self.limits, self.offset
        for level, attempts in enumerate(self.attempts):
            state = build_state(network, self.levels[level:])
            before, after = advance_level(state, sweeps, attempts, limits, self.scratch, self.rng)
            self.length += after - before * (level > 0)
            self.levels[level:] = get_levels(state)
            if level + 1 == len(self.levels) or state.layer_sizes[1].sum() == network.sides:
                break
            network, limits = build_group_network(state), (1, len(network.nodes))


class HierarchyBatch(Batch):
    """One `Chain` at beta = 1. It records each level's group count as its parameters.

    Block l of `replicas.labels` holds level l, padded with -1, so that a checkpoint includes it.
    """

    def __init__(
        self,
        kernel: CompiledKernel,
        chain: Chain,
        find_start: Callable[[np.random.Generator], list[np.ndarray]],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(kernel, 1, np.ones(1), rng)
        self.chain, self.find_start, self.permutation_state = chain, find_start, None
        labels = np.zeros((chain.depth, self.space.n, 1), np.int32)
        self.replicas = self.replicas._replace(labels=labels)

    def _allocate_state(self, clusters: int) -> None:
        """Allocate nothing: the chain builds the state of each level as it sweeps."""

    def _run_kernel(self, cooling: np.ndarray, sweeps: int, target: float, record: Record) -> None:
        chain, rows = self.chain, self.replicas.labels[..., 0]
        if self.ladder.clock[0]:
            chain.set_levels([row[row >= 0].astype(np.int64) for row in rows])
        else:
            chain.set_levels(self.find_start(self.rng))
        chain.rng = create_stream(self.rng)
        codes, first_nodes = np.unique(self.space.known, return_index=True)
        known_codes, known_nodes = codes[codes >= 0], first_nodes[codes >= 0]
        order = np.append(known_codes, np.setdiff1d(np.arange(self.space.slots), known_codes))
        for draw in range(len(cooling)):
            chain.run_sweeps(sweeps)
            # The chain renumbers groups freely; restore the codes of the known ones.
            labels = canonicalize_labels(np.append(chain.levels[0][known_nodes], chain.levels[0]))
            record.labels[0, draw] = order[labels[len(known_nodes) :]]
            record.parameters[0, draw] = [level.max() + 1 for level in chain.levels]
            record.energy[0, draw] = chain.length
        rows[:] = -1
        for row, level in zip(rows, chain.levels, strict=True):
            row[: len(level)] = level
        self.ladder.clock[0] += len(cooling) * sweeps


class HierarchyRun(Tempering):
    """Chain 0 starts at `levels`, and each other chain at a result of `search`.

    `energy` gives the label space and the work estimate; the target is the length of `network`.
    """

    def __init__(
        self,
        energy: Energy,
        network: Network,
        levels: list[np.ndarray],
        limits: Limits,
        search: Callable[[np.random.Generator], list[np.ndarray]],
        plan: SamplingPlan,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.levels, self.limits, self.search = network, levels, limits, search
        self.depth = len(levels) + 1 if network.spec.nested else 1
        super().__init__(CompiledKernel(energy, np.zeros(self.depth)), 1.0, plan, rng, np.ones(1))

    def _build_batch(self, chains: range, betas: np.ndarray, rng: np.random.Generator) -> Batch:
        chain = Chain(self.network, self.levels, self.depth, self.limits, rng)
        find_start = self.search if chains.start else lambda _: self.levels
        return HierarchyBatch(self.kernel, chain, find_start, rng)

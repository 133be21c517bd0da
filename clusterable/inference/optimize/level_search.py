"""The search for the minimum description length hierarchy.

Groups are merged agglomeratively from singletons, and recursively on the graph of the groups.
Each level is then annealed in turn, given the others. To escape a local optimum, the best partition
is intersected with an independent one, and the intersection is agglomerated again.
"""

from collections import deque
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from clusterable._numba.random import Stream
from clusterable.inference.moves.nested import descent
from clusterable.models.blockmodels.description.costs import compute_total_length
from clusterable.models.blockmodels.description.network import Network
from clusterable.models.blockmodels.description.state import (
    BlockState,
    build_group_network,
    build_state,
    get_levels,
)

# These trade run time for description length, and were tuned on benchmarks/sbm_networks.py.
MERGE_RATIO, SLOW_MERGE_RATIO = 1.5, 1.25  # ratio of the group counts at successive sweeps
COOLING = np.linspace(1, 0, 4)
UPPER_COOLING = 0.9  # temperature of each level relative to the level below
INITIAL_CANDIDATES = 4
GAIN_WINDOW, MIN_GAIN = 3, 1e-3  # extra rounds need this relative gain over this many rounds
SELF_AVERAGING_LINKS = 25_000  # above this link count, seeds agree without extra rounds


class Candidate(NamedTuple):
    """Labels for each level, and the description length without the network's offset."""

    levels: list[np.ndarray]
    length: float


_get_length = attrgetter("length")


def _find_shortest(candidates: list[Candidate]) -> int:
    return int(np.argmin([candidate.length for candidate in candidates]))


def get_group_count(state: BlockState) -> int:
    return int(state.layer_sizes[1, 0] + state.layer_sizes[1, 1])


def evaluate_levels(network: Network, levels: list[np.ndarray]) -> Candidate:
    return Candidate(levels, compute_total_length(build_state(network, levels)))


class LevelSearch:
    """The search at one level, which recursively searches the upper levels."""

    def __init__(
        self, network: Network, rng: Stream, min_k: int = 1, max_k: int | None = None
    ) -> None:
        self.network, self.rng, self.n = network, rng, len(network.nodes)
        self.coarsest = network.get_coarsest_labels()
        self.limits = max(min_k, int(self.coarsest.max()) + 1), max_k or self.n
        self.scratch = descent.allocate_scratch(self.n)
        self.lengths: dict[int, float] = {}  # the minimum visited at each group count

    def run_rounds(self, rounds: int, start: list[np.ndarray] | None = None) -> Candidate:
        """Return the best hierarchy after about `rounds` rounds of annealing.

        Stops early if the length stalls, and runs up to 2 * `rounds` while it still improves.
        """
        merge_ratio = SLOW_MERGE_RATIO if rounds else MERGE_RATIO
        best = (
            evaluate_levels(self.network, start)
            if start
            else self.build_hierarchy(INITIAL_CANDIDATES, merge_ratio)
        )
        stall_count, lengths = 0, []
        extends = rounds > GAIN_WINDOW and len(self.network.links) < SELF_AVERAGING_LINKS
        for step in range(rounds * (1 + extends)):
            lengths.append(best.length + self.network.offset)
            if step >= rounds and lengths[-1] > (1 - MIN_GAIN) * lengths[-1 - GAIN_WINDOW]:
                break
            recombines = step % 2 == 1
            levels = self.recombine_levels(best.levels) if recombines else best.levels
            current = self.anneal_levels(levels, rebuild=recombines)
            self._record_lengths(current)
            stall_count = (stall_count + 1) * (
                abs(current.length - best.length) < descent.TOLERANCE
            )
            best = min(best, current, key=_get_length)
            if stall_count == 2:
                return best
        return min(best, self.anneal_levels(best.levels, 0.3, rebuild=rounds < 2), key=_get_length)

    def build_hierarchy(self, candidate_count: int, merge_ratio: float = MERGE_RATIO) -> Candidate:
        """Build an initial hierarchy by agglomeration.

        A nested model supports more groups than a flat one, so upper levels are built for the best
        flat partition and for up to `candidate_count` - 1 finer ones.
        """
        coarsenings = self._iter_coarsenings(self._make_singletons(), merge_ratio)
        flat = list(deque(coarsenings, INITIAL_CANDIDATES + 3))
        best = _find_shortest(flat)
        candidates = [flat[best]]
        if self.limits[0] == self.coarsest.max() + 1:
            candidates.append(evaluate_levels(self.network, [self.coarsest]))
        previous = np.inf
        for candidate in flat[best::-1][: candidate_count * self.network.spec.nested]:
            upper = self._make_upper_search(build_state(self.network, candidate.levels))
            if upper:
                above = upper.build_hierarchy(1)
                root_length = evaluate_levels(upper.network, [upper.coarsest]).length
                length = candidate.length - root_length + above.length
                if length > previous:
                    break
                candidates.append(Candidate(candidate.levels + above.levels, previous := length))
        self._record_lengths(*(candidates[1:] if self.network.spec.nested else flat + candidates))
        return min(candidates, key=_get_length)

    def anneal_levels(
        self, levels: list[np.ndarray], temperature: float = 1.0, rebuild: bool = True
    ) -> Candidate:
        """Anneal each level from the bottom up. With `rebuild`, also try new upper levels."""
        state = build_state(self.network, levels)
        length = descent.anneal_level(
            state, temperature * COOLING, True, self.limits, self.scratch, self.rng
        )
        levels, upper = get_levels(state), self._make_upper_search(state)
        if not upper and levels[1:]:
            return evaluate_levels(self.network, levels[:1])
        if not upper:
            return Candidate(levels, length)
        old = evaluate_levels(upper.network, levels[1:] or [upper.coarsest])
        starts = [old, upper.build_hierarchy(2)] if rebuild else [old]
        temperature *= UPPER_COOLING
        annealed = (upper.anneal_levels(start.levels, temperature, False) for start in starts)
        above = min(old, *annealed, key=_get_length)
        return Candidate(levels[:1] + above.levels, length - old.length + above.length)

    def recombine_levels(self, levels: list[np.ndarray]) -> list[np.ndarray]:
        """Intersect level 0 with an independent partition, and agglomerate the result."""
        state = build_state(self.network, self._make_singletons())
        while get_group_count(state) > (
            target_count := max(int(levels[0].max()) + 1, self.limits[0])
        ):
            self._merge_to_count(
                state, max(int(get_group_count(state) / MERGE_RATIO), target_count)
            )
        return self.intersect_labels(levels, state.labels)

    def intersect_labels(self, levels: list[np.ndarray], other: np.ndarray) -> list[np.ndarray]:
        """Intersect level 0 with `other`, except at known nodes, and agglomerate the result."""
        other = np.where(self.network.nodes["known"] < 0, other, 0)
        _, first, intersection = np.unique(levels[0] * (int(other.max()) + 1) + other, True, True)
        start = [intersection, *(level[levels[0][first]] for level in levels[1:2]), *levels[2:]]
        candidates = list(self._iter_coarsenings(start, SLOW_MERGE_RATIO))
        self._record_lengths(*candidates)
        # One step finer than the best, since annealing merges more reliably than it splits.
        return candidates[max(_find_shortest(candidates) - 1, 0)].levels

    def _record_lengths(self, *candidates: Candidate) -> None:
        for candidate in candidates:
            k = int(candidate.levels[0].max()) + 1
            self.lengths[k] = min(candidate.length, self.lengths.get(k, np.inf))

    def _make_upper_search(self, state: BlockState) -> "LevelSearch | None":
        if self.network.spec.nested and get_group_count(state) > self.network.sides + 1:
            return LevelSearch(build_group_network(state), self.rng)
        return None

    def _make_singletons(self) -> list[np.ndarray]:
        known = self.network.nodes["known"]
        return [np.where(known < 0, known.max() + (known < 0).cumsum(), known)]

    def _iter_coarsenings(self, start: list[np.ndarray], merge_ratio: float) -> Iterator[Candidate]:
        """Yield coarser partitions within `limits`, until the length increases twice in a row."""
        state = build_state(self.network, start)
        min_k, max_k = self.limits
        increase_count = 0
        previous = np.inf
        while True:
            count = get_group_count(state)
            target_count = max(int(count / merge_ratio), min_k, max_k if count > max_k else 1)
            length = self._merge_to_count(state, target_count)
            if target_count <= max_k:
                yield Candidate(get_levels(state), length)
                increase_count, previous = (increase_count + 1) * (length > previous), length
            if target_count == min_k or increase_count == 2:
                return

    def _merge_to_count(self, state: BlockState, target_count: int) -> float:
        """Merge greedily down to `target_count` groups, sweep, and return the length."""
        costs = self.scratch.costs
        while (count := get_group_count(state)) > target_count:
            descent.find_merges(state, self.scratch, self.rng)
            # Rank twice the number needed, because merges come in mutual pairs and conflict.
            ranked = np.argsort(costs[:count])[
                : min(2 * (count - target_count), count * 3 // 4 + 1)
            ]
            if len(ranked := ranked[costs[ranked] < np.inf]):
                descent.apply_merges(state, ranked, target_count, self.scratch)
        return descent.anneal_level(state, COOLING[-1:], False, self.limits, self.scratch, self.rng)

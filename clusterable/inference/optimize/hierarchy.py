"""The minimum description length hierarchy of a graph's groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from clusterable._numba.random import create_stream
from clusterable.data.containers import Graph
from clusterable.errors import InputError
from clusterable.inference.moves.nested import descent
from clusterable.inference.optimize.level_search import (
    LevelSearch,
    evaluate_levels,
    get_group_count,
)
from clusterable.inference.optimize.weight_labels import label_by_weights
from clusterable.models.blockmodels.counts import has_hubs
from clusterable.models.blockmodels.description.costs import fill_item_costs, fill_merge_costs
from clusterable.models.blockmodels.description.network import (
    Network,
    Weights,
    as_network,
    choose_weight_mode,
)
from clusterable.models.blockmodels.description.state import build_group_network, build_state
from clusterable.models.blockmodels.parameters import get_edge_counts
from clusterable.seeds import make_rng

ROUNDS = 6
FULL_EFFORT_LINKS = 400_000  # edge endpoints; above this, the round count is scaled down


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """`levels` has 0-based labels for the nodes, then for their groups, up to but not the roots."""

    network: Network
    levels: list[np.ndarray]
    description_length: float
    length_by_k: dict[int, float] = field(default_factory=dict)
    """The minimum description length that the search visited at each group count."""

    @classmethod
    def from_levels(cls, network: Network, levels: Sequence[np.ndarray]) -> "Hierarchy":
        """Evaluate the description length of `levels`, in nats. No group may span two sides."""
        levels = list(levels)
        while len(levels) > 1 and levels[-1].max() < network.sides:
            levels.pop()
        return cls(network, levels, evaluate_levels(network, levels).length + network.offset)

    @classmethod
    def from_labels(
        cls, network: Network, labels: np.ndarray, rng: np.random.Generator
    ) -> "Hierarchy":
        """Keep `labels` as level 0, and search for the best upper levels."""
        flat = cls.from_levels(network, [labels])
        if not network.spec.nested:
            return flat
        upper = LevelSearch(build_group_network(build_state(network, [labels])), create_stream(rng))
        return cls.from_levels(network, [labels, *upper.run_rounds(ROUNDS).levels])

    @property
    def k(self) -> int:
        return int(self.levels[0].max()) + 1

    def get_node_labels(self) -> list[np.ndarray]:
        """Each node's group at each level, finest first."""
        columns = self.levels[:1]
        for level in self.levels[1:]:
            columns.append(level[columns[-1]])
        return columns

    def sort_by_size(self) -> "Hierarchy":
        """Relabel each level's groups by decreasing size, with known groups first."""
        levels: list[np.ndarray] = []
        known, previous = self.network.nodes["known"], np.arange(len(self.levels[0]))
        for level, column in zip(self.levels, self.get_node_labels(), strict=True):
            keys = -np.bincount(column)
            if not levels:
                keys[column[known >= 0]] = known[known >= 0] - 2 * len(known)
            order = np.argsort(keys, kind="stable")
            levels, previous = [*levels, np.argsort(order)[level[previous]]], order
        return replace(self, levels=levels)

    def compute_gain(self) -> float:
        """The reduction in description length from the coarsest partition, in nats."""
        networks = (self.network.with_correction(corrected) for corrected in (False, True))
        coarsest = [self.network.get_coarsest_labels()]
        shortest = min(
            Hierarchy.from_levels(network, coarsest).description_length for network in networks
        )
        return shortest - self.description_length

    def iter_conditionals(self, batch_size: int) -> Iterator[np.ndarray]:
        """Yield P(node's label | all other labels), for `batch_size` nodes at a time."""
        state, n = build_state(self.network, self.levels), len(self.levels[0])
        for first in range(0, n, batch_size):
            costs = np.empty((min(batch_size, n - first), self.k))
            fill_item_costs(state, first, costs)
            yield softmax(-costs, axis=1)

    def compute_merge_costs(self, pairs: Any) -> np.ndarray:
        """The cost in nats of merging each pair of level-0 groups; infinite across sides.

        The merged group has the second group's parent. The time per pair is proportional to the
        number of groups adjacent to the two.
        """
        pairs = np.ascontiguousarray(pairs, np.int64).reshape(-1, 2)
        if ((pairs < 0) | (pairs >= self.k)).any() or (pairs[:, 0] == pairs[:, 1]).any():
            raise InputError(f"pairs must have two distinct labels below {self.k}; got {pairs}.")
        costs = np.empty(len(pairs))
        fill_merge_costs(build_state(self.network, self.levels), pairs, costs)
        return costs


def find_hierarchy(
    graph: Graph,
    k: int | None = None,
    *,
    max_k: int | None = None,
    nested: bool = True,
    degree_corrected: bool | None = None,
    weights: Weights | None = None,
    known: np.ndarray | None = None,
    start: np.ndarray | None = None,
    effort: float = 1.0,
    random_seed: Any = None,
) -> Hierarchy:
    """Minimize the description length of `graph`, using its directions, weights and sides.

    `known` has a 0-based label per node, or -1. `start` has initial labels, which replace the
    agglomerative initialization. `effort` scales the annealing rounds; 0 gives a single pass.
    With `degree_corrected=None` the model is degree-corrected, unless the degrees are not
    overdispersed relative to Poisson and the uncorrected model gives a shorter description.
    """
    weights = weights or choose_weight_mode(graph)
    network = as_network(graph, weights, degree_corrected is not False, nested, known)
    if (k or max_k or np.inf) < (min_k := network.get_coarsest_labels().max() + 1):
        raise InputError(
            f"k and max_k must allow at least {min_k} groups, for the graph's sides and the known "
            f"labels; got {k=}, {max_k=}."
        )
    rng = make_rng(random_seed)
    options = create_stream(rng), k or 1, k or max_k
    rounds = int(ROUNDS * effort * min(FULL_EFFORT_LINKS / max(len(network.links), 1), 1))
    best = _run_search(LevelSearch(network, *options), rounds, None if start is None else [start])
    if len(network.marks):
        search = LevelSearch(network, *options)
        candidate = _run_search(
            search, rounds // 3, search.intersect_labels(best.levels, label_by_weights(graph, rng))
        )
        if candidate.description_length < best.description_length:
            best = replace(candidate, length_by_k=best.length_by_k | candidate.length_by_k)
    if degree_corrected is None and not has_hubs(get_edge_counts(graph, weights)):
        uncorrected = network.with_correction(False)
        length = Hierarchy.from_levels(uncorrected, best.levels).description_length
        if length < best.description_length:
            return _run_search(LevelSearch(uncorrected, *options), rounds // 2, best.levels)
    return best


def needs_more_groups(network: Network, labels: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether a few split attempts on `labels` reduce the description length."""
    state, n, k = build_state(network, [labels]), len(labels), int(labels.max()) + 1
    descent.anneal_level(
        state, np.zeros(2), True, (k, n), descent.allocate_scratch(n), create_stream(rng)
    )
    return get_group_count(state) > k


def _run_search(search: LevelSearch, rounds: int, start: list[np.ndarray] | None) -> Hierarchy:
    result = Hierarchy.from_levels(search.network, search.run_rounds(rounds, start).levels)
    offset = search.network.offset
    tried = {k: length + offset for k, length in search.lengths.items()}
    return replace(result, length_by_k=tried | {result.k: result.description_length})

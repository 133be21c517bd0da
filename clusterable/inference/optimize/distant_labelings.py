"""Search for low-energy clusterings that are far from a given clustering."""

import math
from collections.abc import Iterator

import numpy as np

from clusterable.inference.mcmc.batch import CompiledKernel, allocate_replicas
from clusterable.inference.moves.move_costs import compute_move_deltas
from clusterable.inference.moves.moves import build_move_state
from clusterable.inference.optimize.annealing import Annealer
from clusterable.models.encoding import canonicalize_labels

_LOCAL_OPTIMA = 64
_SWEEPS = 40  # Small, so that the replicas freeze in different basins.
_COST_UPDATES = 32


def sample_local_optima(engine: CompiledKernel, rng: np.random.Generator) -> np.ndarray:
    """Return the final labels of many short, independent annealing runs, one per row."""
    annealer = Annealer(engine, rng)
    beta_range, rows = annealer.find_beta_range(), []
    for _ in range(-(-_LOCAL_OPTIMA // annealer.count)):
        annealer.run_annealing(beta_range, _SWEEPS)
        rows.append(annealer.batch.get_labels())
    return np.concatenate(rows)


def iter_greedy_path(
    engine: CompiledKernel, labels: np.ndarray, count: int
) -> Iterator[np.ndarray]:
    """Yield labels along a path that moves `count` distinct items, in order of move cost.

    Costs are recomputed along the path, so it follows a boundary that is cheap to shift. With
    fixed sizes, items are swapped in pairs. Links between items are ignored.
    """
    space = engine.energy.space
    state, replicas = build_move_state(engine.energy, 1), allocate_replicas(engine, 1, 1)
    labels, movable = labels.astype(np.int64), space.known < 0
    items, step = np.arange(space.n), math.ceil(count / _COST_UPDATES)
    for moved_count in range(0, count, step):
        replicas.labels[0, :, 0] = labels
        move_costs = np.empty((space.n, min(space.slots, labels.max() + 2)))
        compute_move_deltas(state, replicas, move_costs)
        move_costs[items, labels] = move_costs[~movable] = np.inf
        sizes = np.bincount(labels, minlength=move_costs.shape[1])
        if space.nonempty:
            move_costs[sizes[labels] == 1] = np.inf
        for item in np.argsort(move_costs.min(axis=1))[: min(step, count - moved_count)]:
            old, new = labels[item], move_costs[item].argmin()
            if (
                not movable[item]
                or move_costs[item, new] == np.inf
                or (space.nonempty and sizes[old] == 1)
            ):
                continue
            if space.sizes is not None:
                swap_costs = np.where(movable & (labels == new), move_costs[:, old], np.inf)
                if swap_costs.min() == np.inf:
                    continue
                labels[swap_costs.argmin()], movable[swap_costs.argmin()] = old, False
            else:
                sizes[[old, new]] += -1, 1
            labels[item], movable[item] = new, False
        if space.k is None:
            labels = canonicalize_labels(labels, len(space.names))
        yield labels.copy()

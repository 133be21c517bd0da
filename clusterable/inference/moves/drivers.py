"""The sweep loop shared by tempering, annealing and single-replica runs."""

from typing import Any, NamedTuple

import numpy as np

from clusterable._numba.decorators import kernel
from clusterable.inference.moves.protocol import Replicas, inline, recount, routine, sweep

RECOUNT_FRACTION = 1e-4  # a running energy below this fraction of its peak is recomputed


class Ladder(NamedTuple):
    """The assignment of chains x rungs replicas to temperatures; rung 0 is the hottest."""

    betas: np.ndarray  # (rungs,)
    holder: np.ndarray  # (chains, rungs): replica indices
    last_end: np.ndarray  # per replica: 1 if it was last at the hot end, 2 if cold after that
    round_trips: np.ndarray  # (chains,)
    clock: np.ndarray  # (1,): sweeps so far


class Record(NamedTuple):
    """A run's output, by chain, draw and rung. `labels` holds the coldest rungs only."""

    labels: np.ndarray
    parameters: np.ndarray
    energy: np.ndarray
    changed: np.ndarray
    swapped: np.ndarray
    round_trips: np.ndarray


class BestState(NamedTuple):
    """The lowest energy seen after any sweep, with its labels and parameters."""

    energy: np.ndarray  # (1,)
    labels: np.ndarray
    parameters: np.ndarray


@routine
def _copy_replica(replicas: Replicas, replica: int, labels: np.ndarray, values: np.ndarray) -> None:
    block, lane = divmod(replica, replicas.labels.shape[2])
    for item in range(len(labels)):
        labels[item] = replicas.labels[block, item, lane]
    for index in range(len(values)):
        values[index] = replicas.parameters[replica, index]


@routine
def _swap_temperatures(
    replicas: Replicas, ladder: Ladder, record: Record, draw: int, rng: np.random.Generator
) -> None:
    """Propose swaps between even and odd rung pairs alternately, for the fastest round trips."""
    replica_index, betas = ladder.holder, ladder.betas
    for chain in range(len(replica_index)):
        for rung in range(ladder.clock[0] % 2, len(betas) - 1, 2):
            hot, cold = replica_index[chain, rung], replica_index[chain, rung + 1]
            log_ratio = (betas[rung + 1] - betas[rung]) * (
                replicas.energy[cold] - replicas.energy[hot]
            )
            if log_ratio >= 0 or rng.random() < np.exp(log_ratio):
                replica_index[chain, rung], replica_index[chain, rung + 1] = cold, hot
                record.swapped[chain, draw, rung] += 1
        if len(betas) > 1:
            hottest, coldest = replica_index[chain, 0], replica_index[chain, -1]
            ladder.round_trips[chain] += ladder.last_end[hottest] == 2
            ladder.last_end[hottest] = 1
            ladder.last_end[coldest] = 2 if ladder.last_end[coldest] else 0
    ladder.clock[0] += 1


@routine
def _store_draw(replicas: Replicas, ladder: Ladder, record: Record, draw: int) -> None:
    rungs, stored_rungs = len(ladder.betas), record.labels.shape[2]
    for chain in range(len(ladder.holder)):
        record.round_trips[chain, draw] = ladder.round_trips[chain]
        for rung in range(rungs):
            replica, slot = ladder.holder[chain, rung], rung - rungs + stored_rungs
            record.energy[chain, draw, rung] = replicas.energy[replica]
            if slot >= 0:
                labels = record.labels[chain, draw, slot]
                values = record.parameters[chain, draw, slot]
                _copy_replica(replicas, replica, labels, values)


@routine
def _recount_block(state: Any, replicas: Replicas, block: int, peaks: np.ndarray) -> None:
    recount(state, replicas, block)
    width = replicas.labels.shape[2]
    for replica in range(block * width, (block + 1) * width):
        peaks[replica] = abs(replicas.energy[replica])


@inline
def _needs_recount(replicas: Replicas, block: int, peaks: np.ndarray) -> bool:
    """Return whether a running energy is so far below its peak that rounding error would show.

    Within a sweep it may have risen by 1 / beta, capped at the overall maximum in `peaks[-1]`.
    """
    width, is_needed = replicas.labels.shape[2], False
    for replica in range(block * width, (block + 1) * width):
        magnitude = abs(replicas.energy[replica])
        peaks[-1] = max(peaks[-1], peaks[replica], magnitude)
        peaks[replica] = max(peaks[replica], magnitude, min(1 / replicas.beta[replica], peaks[-1]))
        is_needed |= magnitude < RECOUNT_FRACTION * peaks[replica]
    return is_needed


@kernel
def run_sweeps(
    state: Any,
    replicas: Replicas,
    ladder: Ladder,
    cooling: np.ndarray,
    sweeps: int,
    target: float,
    record: Record,
    best: BestState,
    rng: np.random.Generator,
) -> None:
    """Make one draw of `sweeps` sweeps per entry of `cooling`, which multiplies the ladder.

    Caches and lane generators are reinitialized, so labels, `ladder` and `rng` are the full state.
    The run stops early once an energy reaches `target`.
    """
    words = replicas.generators.reshape(-1)
    for index in range(len(words)):
        words[index] = np.uint32(rng.random() * 2.0**32)
    peaks = np.zeros(len(replicas.energy) + 1)
    for block in range(len(replicas.labels)):
        _recount_block(state, replicas, block, peaks)
    chains, rungs = ladder.holder.shape
    for draw in range(len(cooling)):
        for _ in range(sweeps):
            for chain in range(chains):
                for rung in range(rungs):
                    replicas.beta[ladder.holder[chain, rung]] = ladder.betas[rung] * cooling[draw]
                    replicas.changed[ladder.holder[chain, rung]] = 0
            for block in range(len(replicas.labels)):
                sweep(state, replicas, block, rng)
                if _needs_recount(replicas, block, peaks):
                    _recount_block(state, replicas, block, peaks)
            lowest = 0
            for chain in range(chains):
                for rung in range(rungs):
                    replica = ladder.holder[chain, rung]
                    record.changed[chain, draw, rung] += replicas.changed[replica]
                    if replicas.energy[replica] < replicas.energy[lowest]:
                        lowest = replica
            if replicas.energy[lowest] < best.energy[0]:
                best.energy[0] = replicas.energy[lowest]
                _copy_replica(replicas, lowest, best.labels, best.parameters)
                if best.energy[0] <= target:
                    return
            _swap_temperatures(replicas, ladder, record, draw, rng)
        _store_draw(replicas, ladder, record, draw)


@kernel
def evaluate_labelings(state: Any, replicas: Replicas, rows: np.ndarray) -> np.ndarray:
    """Compute the energy of each row of labels, using the first replica of a scalar state."""
    energies = np.empty(len(rows))
    for row in range(len(rows)):
        for item in range(rows.shape[1]):
            replicas.labels[0, item, 0] = rows[row, item]
        recount(state, replicas, 0)
        energies[row] = replicas.energy[0]
    return energies


@kernel
def relabel_canonically(rows: np.ndarray, fixed_count: int) -> None:
    """Renumber each row in order of first appearance, except the first `fixed_count` labels."""
    new_labels = np.empty(rows.shape[1], np.int64)
    for labels in rows:
        for label in range(len(new_labels)):
            new_labels[label] = label if label < fixed_count else -1
        label_count = fixed_count
        for item in range(len(labels)):
            if new_labels[labels[item]] < 0:
                new_labels[labels[item]], label_count = label_count, label_count + 1
            labels[item] = new_labels[labels[item]]

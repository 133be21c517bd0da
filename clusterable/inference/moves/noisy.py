"""Moves for noisy correlation: a Potts disagreement count, scaled by each replica's p."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clusterable._numba.simd import WIDTH
from clusterable.inference.moves import protocol
from clusterable.inference.moves.potts import (
    PottsLaneState,
    PottsState,
    build_potts_state,
    make_potts_builder,
)
from clusterable.inference.moves.protocol import Replicas, implements, inline, routine
from clusterable.models.blockmodels.noisy_correlation import NoisyEnergy

SLICE_STEPS = 3  # one slice step nearly decorrelates a typical p; more are needed in the tail


@inline
def _compute_log_odds(p: float) -> float:
    """Compute the energy of one disagreement."""
    return np.log1p(-p) - np.log(p)


@inline
def _compute_energy(p: float, errors: float, pair_count: float) -> float:
    return -errors * np.log(p) - (pair_count - errors) * np.log1p(-p)


@routine
def _draw_error_rate(
    p: float, errors: float, pair_count: float, beta: float, rng: np.random.Generator
) -> float:
    """Slice-sample p on (0, 1/2); rejection from a Beta would fail when most pairs disagree."""
    current = beta * _compute_energy(p, errors, pair_count)
    for _ in range(SLICE_STEPS):
        slice_level, low, high = current - np.log1p(-rng.random()), 0.0, 0.5
        for _ in range(100):
            trial = high - (high - low) * rng.random()
            trial_energy = beta * _compute_energy(trial, errors, pair_count)
            if trial_energy <= slice_level:
                p, current = trial, trial_energy
                break
            low, high = (trial, high) if trial < p else (low, trial)
    return p


class NoisyState(NamedTuple):
    counter: PottsState
    pair_count: float
    error_counts: np.ndarray  # per replica, from the last `rebuild`
    log_odds: np.ndarray


@protocol.build_scalar_state.register
def _build_state(energy: NoisyEnergy, replica_count: int) -> NoisyState:
    counter = build_potts_state(energy.build_disagreement_energy(), replica_count)
    return NoisyState(counter, energy.judged, np.zeros(replica_count), np.zeros(replica_count))


@implements(protocol.rebuild, NoisyState)
def _rebuild_caches(
    state: NoisyState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    state.error_counts[replica] = protocol.rebuild(
        state.counter, replica, labels, sizes, parameters
    )
    state.log_odds[replica] = _compute_log_odds(parameters[0])
    return _compute_energy(parameters[0], state.error_counts[replica], state.pair_count)


@implements(protocol.price, NoisyState)
def _compute_move_costs(
    state: NoisyState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    protocol.price(state.counter, replica, labels, sizes, item, costs)
    for group in range(len(costs)):
        costs[group] *= state.log_odds[replica]


@implements(protocol.commit, NoisyState)
def _commit_move(
    state: NoisyState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    protocol.commit(state.counter, replica, labels, sizes, item, new)


@implements(protocol.redraw, NoisyState)
def _redraw_parameters(
    state: NoisyState, replica: int, beta: float, parameters: np.ndarray, rng: np.random.Generator
) -> None:
    parameters[0] = _draw_error_rate(
        parameters[0], state.error_counts[replica], state.pair_count, beta, rng
    )


class NoisyLaneState(NamedTuple):
    counter: PottsLaneState
    pair_count: float
    infers: bool
    error_counts: np.ndarray  # per replica
    betas: np.ndarray  # (WIDTH,) scratch


@protocol.get_vector_builder.register
def _get_vector_builder(energy: NoisyEnergy) -> Callable[[int], NoisyLaneState] | None:
    if not energy.space.unconstrained:
        return None
    counter, infers = make_potts_builder(energy.build_disagreement_energy()), bool(energy.inferred)
    return lambda blocks: NoisyLaneState(
        counter(blocks), energy.judged, infers, np.zeros(blocks * WIDTH), np.zeros(WIDTH)
    )


@routine
def _update_energies(state: NoisyLaneState, replicas: Replicas, block: int) -> None:
    """Convert the disagreement counts that the Potts kernel left in `replicas.energy`."""
    for replica in range(block * WIDTH, (block + 1) * WIDTH):
        state.error_counts[replica] = errors = replicas.energy[replica]
        replicas.energy[replica] = _compute_energy(
            replicas.parameters[replica, 0], errors, state.pair_count
        )


@implements(protocol.recount, NoisyLaneState)
def _recount_block(state: NoisyLaneState, replicas: Replicas, block: int) -> None:
    protocol.recount(state.counter, replicas, block)
    _update_energies(state, replicas, block)


@implements(protocol.sweep, NoisyLaneState)
def _sweep_block(
    state: NoisyLaneState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    first = block * WIDTH
    for lane in range(WIDTH):
        beta, p = replicas.beta[first + lane], replicas.parameters[first + lane, 0]
        if state.infers and replicas.learn:
            p = _draw_error_rate(p, state.error_counts[first + lane], state.pair_count, beta, rng)
        state.betas[lane], replicas.parameters[first + lane, 0] = beta, p
        replicas.beta[first + lane] = beta * _compute_log_odds(p)
    protocol.sweep(state.counter, replicas, block, rng)
    for lane in range(WIDTH):
        replicas.beta[first + lane] = state.betas[lane]
    _update_energies(state, replicas, block)


@protocol.find_initial_labels.register
def _find_initial_labels(energy: NoisyEnergy, rng: np.random.Generator) -> np.ndarray | None:
    """Anneal the disagreement count: random labels give p = 1/2, where the likelihood is flat."""
    if not energy.inferred:
        return None
    from clusterable.inference.mcmc.batch import Batch, CompiledKernel  # avoids a circular import

    batch = Batch(CompiledKernel(energy.build_disagreement_energy()), 1, np.ones(1), rng)
    batch.randomize_labels()
    batch.run_sweeps(np.geomspace(0.1, 3, 60), 1)
    return batch.get_labels()[0]

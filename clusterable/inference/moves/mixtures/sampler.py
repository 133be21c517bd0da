"""The mixtures' specialized kernel: a collapsed Gibbs sweep and merge-split moves.

It supports known labels and every partition prior. With links or likely labels, the generic moves
run on the move costs of `scalar`.

Measured against those moves on Gaussian clusters, a sweep is 1.2 to 1.7 times as fast if the
clusters are well separated, and about 10% slower if they overlap. With full covariances, a chain
that starts from one cluster finds the others in under half the time, which the search relies on.
"""

from typing import NamedTuple

import numpy as np

from clusterable._numba.decorators import inline, routine
from clusterable._numba.references import as_reference
from clusterable.inference.moves import drivers, protocol
from clusterable.inference.moves.mixtures import gibbs
from clusterable.inference.moves.mixtures.gibbs import Chain, Workspace
from clusterable.inference.moves.mixtures.merge_split import try_merge_split
from clusterable.inference.moves.protocol import Replicas, implements
from clusterable.models.mixtures.compiled.clusters import (
    allocate_statistics,
    clear_clusters,
    count_missing,
    get_clusters,
    impute_row,
)
from clusterable.models.mixtures.compiled.state import (
    ADD,
    NO_CLUSTER,
    TRUE,
    Statistics,
    allocate_vectors,
    as_index,
)
from clusterable.models.mixtures.energy import MixtureEnergy

MERGE_SPLITS = 0.5  # proposals per sweep
MAX_DRAWS, MIN_DRAWS, MAX_SWEEPS = 500, 50, 64
# Limits per chain in a run with default settings:
MIXING_BUDGET_NS = 5e8  # the work up to which slow mixing gets more sweeps
DRAW_BUDGET_NS = 4e9  # the work above which a large table gets fewer draws
MAX_IMPUTED = 5_000_000  # stored values
# Below this beta, imputed values are nearer their flat prior than a cluster's density.
PRIOR_REDRAW_BETA = 0.5


@protocol.get_sampler_defaults.register
def _get_sampler_defaults(energy: MixtureEnergy) -> protocol.SamplerDefaults:
    """Prefer draws to rungs, since merge-split moves replace most of the tempering."""
    sweep_ns = 3 * (energy.work + 15 * energy.space.n)  # nanoseconds
    storable = MAX_IMPUTED // max(len(energy.rows.missing), 1)
    draws = int(np.clip(min(DRAW_BUDGET_NS / sweep_ns, storable), MIN_DRAWS, MAX_DRAWS))
    rungs = 2 if 2 * draws * sweep_ns < DRAW_BUDGET_NS else 1
    max_sweeps = np.clip(MIXING_BUDGET_NS / (rungs * draws * sweep_ns), 1, MAX_SWEEPS)
    return protocol.SamplerDefaults(draws, draws // 5, rungs, int(max_sweeps))


class CollapsedState(NamedTuple):
    statistics: Statistics
    space: Workspace
    sizes: np.ndarray  # (replicas, slots)
    items: np.ndarray  # the indices of the active rows
    pending_count: np.ndarray  # (1,): how many of the last `items` are not yet in the statistics
    merge_splits: float  # proposals per sweep
    crowded: np.ndarray
    constant: float
    infers: bool
    cools_partition: bool


def build_collapsed_state(
    energy: MixtureEnergy, slots: int, replica_count: int, merge_splits: float
) -> CollapsedState:
    """Build the state of `replica_count` chains with labels below `slots`."""
    space, missing_count = energy.space, len(energy.rows.missing)
    statistics = allocate_statistics(energy.rows, energy.laws, slots, replica_count)
    workspace = Workspace(
        space.k is None,
        int(space.background),
        space.known.astype(np.int64),
        *energy.get_prior_tables(slots),
        crowded=np.zeros(1, bool),
        weights=allocate_vectors(statistics.caches.shape[1]).ravel(),
        members=np.zeros(space.n + 1, np.int64),
        original_labels=np.zeros(space.n, np.int32),
        original_imputed=np.zeros(missing_count),
        saved_labels=np.zeros(space.n, np.int32),
        saved_sizes=np.zeros(slots, np.int64),
        saved_imputed=np.zeros(missing_count),
        saved_cache=allocate_vectors(*statistics.caches.shape[1:3]),
    )
    return CollapsedState(
        statistics,
        workspace,
        np.zeros((replica_count, slots), np.int64),
        np.arange(space.n),
        np.zeros(1, np.int64),
        merge_splits,
        workspace.crowded,
        energy.constant,
        bool(energy.inferred),
        space.cools_partition,
    )


@protocol.build_specialized_state.register
def _build_state(energy: MixtureEnergy, replica_count: int) -> CollapsedState | None:
    space = energy.space
    if space.links.nnz or len(space.log_odds):
        return None
    # Clusters whose members are mostly known cannot be merged or split.
    is_pinned = len(space.names) == space.k and len(space.movable) <= space.n / 2
    return build_collapsed_state(
        energy, space.slots, replica_count, 0.0 if is_pinned else MERGE_SPLITS
    )


@inline
def _get_chain(state: CollapsedState, replicas: Replicas, block: int) -> Chain:
    clusters = get_clusters(state.statistics, block, replicas.parameters[block])
    labels, sizes, beta = replicas.labels[block, :, 0], state.sizes[block], replicas.beta[block]
    prior_power, imputes = beta if state.cools_partition else 1.0, state.infers and replicas.learn
    return Chain(clusters, state.space, labels, sizes, state.items, beta, prior_power, imputes)


@inline
def _compute_energy(state: CollapsedState, chain: Chain) -> float:
    energy = state.constant + gibbs.compute_energy(chain)
    return energy - gibbs.compute_log_prior(chain) if state.cools_partition else energy


@implements(protocol.recount, CollapsedState)
def _recount_block(state: CollapsedState, replicas: Replicas, block: int) -> None:
    chain = as_reference(_get_chain(state, replicas, block))
    clear_clusters(chain.clusters)
    for label in range(len(chain.sizes)):
        chain.sizes[label] = chain.space.background * (label == 0)
    for item in chain.items[: len(chain.items) - state.pending_count[0]]:
        gibbs.assign_row(chain, item, as_index(chain.labels[item]), ADD)
    replicas.energy[block] = _compute_energy(state, chain)


@routine
def _add_rows(chain: Chain, items: np.ndarray, rng: np.random.Generator) -> None:
    """Add each row, imputed given the rows before it. It keeps its label unless that is -1."""
    for item in items:
        label = as_index(chain.labels[item])
        if label < 0:
            used, empty, last = gibbs.count_labels(chain.sizes)
            label = gibbs.draw_label(chain, item, NO_CLUSTER, used, empty, last, rng)
        if count_missing(chain.clusters, item):
            impute_row(chain.clusters, item, label, TRUE, rng)
        gibbs.assign_row(chain, item, label, ADD)


@implements(protocol.sweep, CollapsedState)
def _sweep_block(
    state: CollapsedState, replicas: Replicas, block: int, rng: np.random.Generator
) -> None:
    chain = as_reference(_get_chain(state, replicas, block))
    if state.pending_count[0]:
        _add_rows(chain, chain.items[-state.pending_count[0] :], rng)
        state.pending_count[0] = 0
    else:
        if chain.imputes and chain.beta < PRIOR_REDRAW_BETA:
            saved = chain.space.saved_imputed
            gibbs.redraw_imputed(chain.clusters, chain.labels, saved, chain.beta, rng)
        for _ in range(int(state.merge_splits + rng.random()) if state.merge_splits else 0):
            try_merge_split(chain, rng)
        replicas.changed[block] += gibbs.run_gibbs_sweep(chain, rng)
    replicas.energy[block] = _compute_energy(state, chain)


def extend_chain(
    state: CollapsedState,
    labels: np.ndarray,
    imputed: np.ndarray,
    assigned_count: int,
    sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Add the active rows after the first `assigned_count`, and sweep one replica at beta = 1.

    The int32 `labels` and the `imputed` values are updated in place.
    """
    state.pending_count[0] = len(state.items) - assigned_count
    sweeps += assigned_count < len(state.items)  # adding rows takes one sweep of the driver
    # The driver's arrays for one chain at one temperature, with no SIMD generator or stored draw.
    beta, lanes, words = np.ones(1), labels.reshape(1, -1, 1), np.zeros((1, 4, 0), np.uint32)
    replicas = Replicas(lanes, np.ones(1), np.zeros(1), np.zeros(1), imputed[None], words, True)
    indices, round_trips = np.zeros((2, 1, 1), np.int64)
    ladder = drivers.Ladder(beta, indices, np.zeros(1, np.int8), *np.zeros((2, 1), np.int64))
    no_draws = np.zeros((1, 1, 0, 0))
    energy, changed, swapped = np.zeros((3, 1, 1, 1))
    record = drivers.Record(
        no_draws.astype(np.int32), no_draws, energy, changed, swapped, round_trips
    )
    best = drivers.BestState(np.full(1, -np.inf), labels, imputed)  # never updated
    drivers.run_sweeps(state, replicas, ladder, beta, sweeps, -np.inf, record, best, rng)

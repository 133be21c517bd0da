"""The mixtures' scalar kernel, on which the generic moves run."""

from typing import NamedTuple

import numpy as np

from clusterable._numba.references import as_reference
from clusterable.inference.moves import protocol
from clusterable.inference.moves.mixtures.gibbs import count_labels, redraw_imputed
from clusterable.inference.moves.protocol import implements
from clusterable.models.mixtures.compiled.clusters import (
    allocate_statistics,
    clear_clusters,
    compute_row_costs,
    compute_total_cost,
    get_clusters,
    update_cluster,
)
from clusterable.models.mixtures.compiled.state import (
    ADD,
    FALSE,
    FIRST_INDEX,
    REMOVE,
    Statistics,
    as_index,
)
from clusterable.models.mixtures.energy import MixtureEnergy


class MixtureState(NamedTuple):
    statistics: Statistics
    constant: float
    imputed: np.ndarray  # (replicas, missing values)
    labels: np.ndarray  # from the last `rebuild`
    saved: np.ndarray  # scratch


@protocol.build_scalar_state.register
def _build_state(energy: MixtureEnergy, replica_count: int) -> MixtureState:
    space, missing_count = energy.space, len(energy.rows.missing)
    statistics = allocate_statistics(energy.rows, energy.laws, space.slots, replica_count)
    imputed, labels = np.zeros((replica_count, missing_count)), np.zeros(space.n, np.int32)
    return MixtureState(statistics, energy.constant, imputed, labels, np.zeros(missing_count))


@implements(protocol.rebuild, MixtureState)
def _rebuild_caches(
    state: MixtureState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    for index, value in enumerate(parameters):
        state.imputed[replica, index] = value
    clusters = as_reference(get_clusters(state.statistics, replica, state.imputed[replica]))
    clear_clusters(clusters)
    for item, label in enumerate(labels):
        state.labels[item] = label
        update_cluster(clusters, item, as_index(label), ADD)
    return state.constant + compute_total_cost(clusters, count_labels(sizes)[2])


@implements(protocol.price, MixtureState)
def _compute_move_costs(
    state: MixtureState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    clusters = as_reference(get_clusters(state.statistics, replica, state.imputed[replica]))
    compute_row_costs(
        clusters, as_index(item), as_index(labels[item]), FIRST_INDEX, len(costs) - 1, FALSE
    )
    for label in range(len(costs)):
        costs[label] = clusters.costs[label]


@implements(protocol.commit, MixtureState)
def _commit_move(
    state: MixtureState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    clusters = as_reference(get_clusters(state.statistics, replica, state.imputed[replica]))
    update_cluster(clusters, as_index(item), as_index(labels[item]), REMOVE)
    update_cluster(clusters, as_index(item), as_index(new), ADD)


@implements(protocol.redraw, MixtureState)
def _redraw_parameters(
    state: MixtureState, replica: int, beta: float, parameters: np.ndarray, rng: np.random.Generator
) -> None:
    clusters = as_reference(get_clusters(state.statistics, replica, parameters))
    redraw_imputed(clusters, state.labels, state.saved, beta, rng)

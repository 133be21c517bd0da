"""Moves for the variance ratio, from the move costs of the within-cluster scatter's kernel."""

from typing import Any, NamedTuple

import numpy as np

from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import commit, implements, inline, price, rebuild
from clusterable.models.objectives.scatter import MIN_BETWEEN_FRACTION, VarianceRatioEnergy


class RatioState(NamedTuple):
    inner: Any
    total: float
    min_between: float
    within: np.ndarray  # (replicas,)
    costs: np.ndarray  # (k,) scratch


@protocol.build_scalar_state.register
def _build_state(energy: VarianceRatioEnergy, replica_count: int) -> RatioState:
    inner, total = protocol.build_scalar_state(energy.within, replica_count), float(energy.total)
    return RatioState(
        inner,
        total,
        MIN_BETWEEN_FRACTION * total,
        np.zeros(replica_count),
        np.zeros(energy.space.slots),
    )


@protocol.find_initial_labels.register
def _find_initial_labels(
    energy: VarianceRatioEnergy, rng: np.random.Generator
) -> np.ndarray | None:
    return protocol.find_initial_labels(energy.within, rng)


@inline
def _compute_ratio(state: RatioState, within: float) -> float:
    return within / max(state.total - within, state.min_between)


@implements(protocol.rebuild, RatioState)
def _rebuild_caches(
    state: RatioState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    state.within[replica] = rebuild(state.inner, replica, labels, sizes, parameters)
    return _compute_ratio(state, state.within[replica])


@implements(protocol.price, RatioState)
def _compute_move_costs(
    state: RatioState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    price(state.inner, replica, labels, sizes, item, costs)
    offset = state.within[replica] - costs[labels[item]]
    for group in range(len(costs)):
        costs[group] = _compute_ratio(state, offset + costs[group])


@implements(protocol.commit, RatioState)
def _commit_move(
    state: RatioState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    price(state.inner, replica, labels, sizes, item, state.costs)
    state.within[replica] += state.costs[new] - state.costs[labels[item]]
    commit(state.inner, replica, labels, sizes, item, new)

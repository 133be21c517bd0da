"""The scalar kernel of the collapsed block model, with a description-length state per replica."""

from typing import NamedTuple

import numpy as np

from clusterable._numba.references import as_reference
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import implements, inline
from clusterable.models.blockmodels.collapsed import CollapsedEnergy
from clusterable.models.blockmodels.description.costs import compute_length, compute_move_cost
from clusterable.models.blockmodels.description.counts import CountTable
from clusterable.models.blockmodels.description.state import (
    BlockState,
    allocate_state,
    commit_move,
    recount_state,
    stage_item,
)


class DescriptionStates(NamedTuple):
    states: BlockState  # the mutable arrays have a leading axis of replicas
    offset: float


@protocol.build_scalar_state.register
def _build_states(energy: CollapsedEnergy, replica_count: int) -> DescriptionStates:
    template = allocate_state(energy.network, [2])
    first = BlockState._fields.index("labels")
    mutable = (
        np.repeat(np.asarray(array)[None], replica_count, axis=0) for array in template[first:-1]
    )
    counts = CountTable(
        *(np.empty((replica_count, *array.shape), array.dtype) for array in template.counts)
    )
    return DescriptionStates(
        BlockState._make([*template[:first], *mutable, counts]), energy.network.offset
    )


@inline
def _get_replica_state(states: BlockState, replica: int) -> BlockState:
    table = states.counts
    return BlockState(
        states.spec,
        states.tables,
        states.nodes,
        states.links,
        states.marks,
        states.labels[replica],
        states.member_list[replica],
        states.groups[replica],
        states.order[replica],
        states.layer_sizes[replica],
        states.layers[replica],
        states.pending_move[replica],
        states.move_edges[replica],
        states.key_index[replica],
        CountTable(
            table.rows[replica], table.slots[replica], table.marks[replica], table.space[replica]
        ),
    )


@implements(protocol.rebuild, DescriptionStates)
def _rebuild_caches(
    kernel_state: DescriptionStates,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    parameters: np.ndarray,
) -> float:
    state = as_reference(_get_replica_state(kernel_state.states, replica))
    for item in range(len(labels)):
        state.labels[item] = labels[item]
    for label in range(len(sizes)):
        state.groups[label].parent = state.layers[1].first
    recount_state(state)
    return compute_length(state) + kernel_state.offset


@implements(protocol.price, DescriptionStates)
def _compute_move_costs(
    kernel_state: DescriptionStates,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    state = as_reference(_get_replica_state(kernel_state.states, replica))
    stage_item(state, item)
    for label in range(len(costs)):
        costs[label] = 0.0 if label == labels[item] else compute_move_cost(state, label)


@implements(protocol.commit, DescriptionStates)
def _commit_move(
    kernel_state: DescriptionStates,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    new: int,
) -> None:
    if new != labels[item]:
        state = as_reference(_get_replica_state(kernel_state.states, replica))
        stage_item(state, item)
        commit_move(state, new)

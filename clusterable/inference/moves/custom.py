"""Moves for any expression of the labels, with move costs from evaluating it.

PyTensor's Numba backend compiles the expression, and the kernels call it by address, so their
cached machine code is the same for every objective.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pytensor

from clusterable._numba.callbacks import call_address, compile_callback
from clusterable._numba.decorators import enable_compilation
from clusterable.errors import InputError
from clusterable.inference.moves import protocol
from clusterable.inference.moves.protocol import implements, routine
from clusterable.models.objectives.custom import CustomEnergy, Formula

# Machine code lives as long as its formula, but outside it so that the model can be pickled.
_COMPILED: WeakKeyDictionary[Formula, Any] = WeakKeyDictionary()


class CustomState(NamedTuple):
    address: int
    nonempty: bool
    labels: np.ndarray  # (replicas, n) int64, which the expression reads
    energies: np.ndarray  # per replica: its energy, or NaN after a move


@protocol.build_scalar_state.register
def _build_state(energy: CustomEnergy, replica_count: int) -> CustomState:
    formula, space = energy.formula, energy.space
    if formula not in _COMPILED:
        _COMPILED[formula] = _compile_formula(formula)
    labels = np.zeros((replica_count, space.n), np.int64)
    return CustomState(_COMPILED[formula].address, space.nonempty, labels, np.zeros(replica_count))


@enable_compilation()
def _compile_formula(formula: Formula) -> Any:
    compiled = pytensor.function([formula.labels], formula.value, mode="NUMBA").vm.jit_fn

    def evaluate_formula(labels: np.ndarray) -> float:
        try:
            return compiled(labels)[0].item()
        except Exception:  # an exception cannot propagate through a C call
            return np.nan

    return compile_callback(evaluate_formula, np.int64)


@routine
def _evaluate_energy(state: CustomState, replica: int, has_empty: bool) -> float:
    if state.nonempty and has_empty:
        # Compound moves pass through such labelings, which have probability 0; any value works.
        return 0.0
    energy = call_address(state.address, state.labels[replica])
    if not np.isfinite(energy):
        raise InputError("objective must be finite for all labels; got NaN, inf or an exception.")
    return energy


@implements(protocol.rebuild, CustomState)
def _rebuild_caches(
    state: CustomState, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    for item, current_label in enumerate(labels):
        state.labels[replica, item] = current_label
    state.energies[replica] = _evaluate_energy(state, replica, _count_empty(sizes) > 0)
    return state.energies[replica]


@routine
def _count_empty(sizes: np.ndarray) -> int:
    count = 0
    for size in sizes:
        count += size == 0
    return count


@implements(protocol.price, CustomState)
def _compute_move_costs(
    state: CustomState,
    replica: int,
    labels: np.ndarray,
    sizes: np.ndarray,
    item: int,
    costs: np.ndarray,
) -> None:
    current_label, empty_count = labels[item], _count_empty(sizes)
    if np.isnan(state.energies[replica]):
        state.energies[replica] = _evaluate_energy(state, replica, empty_count > 0)
    for group in range(len(costs)):
        if group == current_label:
            costs[group] = state.energies[replica]
        else:
            state.labels[replica, item] = group
            new_empty_count = empty_count + (sizes[current_label] == 1) - (sizes[group] == 0)
            costs[group] = _evaluate_energy(state, replica, new_empty_count > 0)
    state.labels[replica, item] = current_label


@implements(protocol.commit, CustomState)
def _commit_move(
    state: CustomState, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, new: int
) -> None:
    state.labels[replica, item] = new
    state.energies[replica] = np.nan

"""The kernel protocol, and the arrays that all kernels share.

A kernel stores its data and caches in a module-level NamedTuple, and implements the operations
below with `@implements(operation, StateClass)`.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from clusterable._numba.decorators import Integer
from clusterable._numba.decorators import inline as inline
from clusterable._numba.decorators import routine as routine
from clusterable._numba.dispatch import implements as implements
from clusterable._numba.dispatch import operation
from clusterable._numba.simd import Vector, cast, load
from clusterable.models.energy import Energy


class Replicas(NamedTuple):
    """The state of all replicas. Replica r is lane r % width of block r // width."""

    labels: np.ndarray  # (blocks, n, width): int8 in WIDTH lanes, or int32 in one
    beta: np.ndarray
    energy: np.ndarray
    changed: np.ndarray  # how many single-label updates changed the label
    parameters: np.ndarray  # (replicas, values): the energy's parameters, flattened
    generators: np.ndarray  # (blocks, 4, width) uint32: one xoshiro128++ state per lane
    learn: bool  # whether sweeps redraw the parameters that the energy infers


@inline
def load_beta(replicas: Replicas, first: int, unit: float) -> Vector:
    """Load beta times the kernel's energy `unit`, clipped to stay finite in float32."""
    return cast(np.minimum(load(replicas.beta, (first,)) * unit, 1e25), np.float32)


# A vector kernel implements these two, for one block of lanes.


@operation
def recount(state: Any, replicas: Replicas, block: int) -> None:
    """Recompute the caches and energies from the labels and parameters."""
    raise NotImplementedError


@operation
def sweep(state: Any, replicas: Replicas, block: int, rng: np.random.Generator) -> None:
    """Update every movable label once, keeping `energy` and `changed` current."""
    raise NotImplementedError


# Every scalar kernel implements these three, for one replica; `moves` builds a sweep from them.
# `sizes` counts the items with each label. Clusters may be empty in the middle of a move.


@operation
def rebuild(
    state: Any, replica: int, labels: np.ndarray, sizes: np.ndarray, parameters: np.ndarray
) -> float:
    """Recompute the caches from the labels and parameters, and return the energy."""
    raise NotImplementedError


@operation
def price(
    state: Any, replica: int, labels: np.ndarray, sizes: np.ndarray, item: int, costs: np.ndarray
) -> None:
    """Set `costs[c]` to the finite energy with `item` in cluster c, up to a common constant."""
    raise NotImplementedError


@operation
def commit(
    state: Any, replica: int, labels: np.ndarray, sizes: np.ndarray, item: Integer, new: Integer
) -> None:
    """Update the caches for a move; `labels` and `sizes` still hold the state before it."""
    raise NotImplementedError


@operation
def group_log_prior(state: Any, replica: int, group: int) -> float:
    """Return the untempered log prior of an item's label `group`, if the parameters define one."""
    return 0.0


@operation
def redraw(
    state: Any, replica: int, beta: float, parameters: np.ndarray, rng: np.random.Generator
) -> None:
    """Redraw the inferred parameters in place, given the labels of the last `rebuild`."""


@singledispatch
def build_scalar_state(energy: Energy, replica_count: int) -> Any:
    """Build the scalar kernel's state, with caches for `replica_count` replicas."""
    raise NotImplementedError(
        f"energy must have a kernel from register_kernel; got {type(energy).__name__}."
    )


@singledispatch
def build_specialized_state(energy: Energy, replica_count: int) -> Any:
    """Build a state that implements `recount` and `sweep` itself, or return None if none fits."""
    return None


@singledispatch
def get_vector_builder(energy: Energy) -> Callable[[int], Any] | None:
    """Return a function from a block count to the vector kernel's state, or None if none fits."""
    return None


@singledispatch
def get_serial_builder(energy: Energy) -> Callable[[int], Any] | None:
    """As `get_vector_builder`, with one replica per block, for runs with few replicas."""
    return None


@singledispatch
def get_annealing_builder(energy: Energy) -> Callable[[int], Any] | None:
    """As `get_vector_builder`, for a faster kernel with one beta per block and no exact target."""
    return None


@singledispatch
def estimate_sweeps_per_label(energy: Energy) -> int:
    """Estimate how many vector sweeps it takes to propose an item's low-energy labels."""
    return 1


class SamplerDefaults(NamedTuple):
    """Default run lengths of `cl.sample`."""

    draws: int = 1000
    tune: int = 500
    rungs: int | None = None  # length of a short ladder below beta; None for a full ladder
    max_sweeps: int = 1  # per draw, with a short ladder; a pilot run selects the number


@singledispatch
def get_sampler_defaults(energy: Energy) -> SamplerDefaults:
    """Return the energy's defaults; a kernel whose moves cross modes needs less tempering."""
    return SamplerDefaults()


@singledispatch
def find_initial_labels(energy: Energy, rng: np.random.Generator) -> np.ndarray | None:
    """Return random low-energy labels, if a heuristic beats annealing from uniform labels."""
    return None


@singledispatch
def find_multilevel_labels(energy: Energy, rng: np.random.Generator) -> np.ndarray | None:
    """Return labels from a search that moves whole clusters, for runs without tempering."""
    return None

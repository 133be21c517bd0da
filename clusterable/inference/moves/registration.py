"""Registration of compiled moves for user-defined energies."""

from collections.abc import Callable
from typing import Any

from clusterable._numba.dispatch import IMPLEMENTATIONS
from clusterable.inference.moves import protocol


def register_kernel(
    energy: type,
    arrays: type,
    build: Callable[[Any, int], tuple],
    *,
    rebuild: Callable[..., float],
    price: Callable[..., None],
    commit: Callable[..., None],
    redraw: Callable[..., None] | None = None,
) -> None:
    """Register the scalar kernel that samplers and searches use for a new energy class.

    Numba compiles the functions given by keyword, and they may not allocate arrays. Each takes
    `(arrays, replica, ...)`; `sizes` counts the items with each label, and may hold zeros.

    Parameters
    ----------
    energy
        A subclass of `Energy`.
    arrays
        A NamedTuple class for the data and the caches.
    build
        `build(energy, replicas)` returns that tuple, with caches for `replicas` replicas and for
        `energy.space.slots` clusters.
    rebuild
        `(..., labels, sizes, parameters)` fills the replica's caches and returns E.
    price
        `(..., labels, sizes, item, costs)` sets each `costs[c]` to E with the item in cluster c,
        up to a common constant.
    commit
        `(..., labels, sizes, item, new)` updates the caches for a move that is about to be made.
    redraw
        `(..., beta, parameters, rng)` draws the inferred parameters in place, after `rebuild`.

    Examples
    --------
    An energy that is the sum of the clusters' squared sizes needs no cache:

    >>> from typing import NamedTuple
    >>> import clusterable as cl
    >>> class Crowding(cl.extend.Energy):
    ...     work = 10.0
    ...     def expression(self, labels, parameters):
    ...         return ((labels[:, None] - labels) ** 2 < 1).sum()
    >>> class Arrays(NamedTuple):
    ...     weight: float
    >>> def rebuild(arrays, replica, labels, sizes, parameters):
    ...     total = 0.0
    ...     for size in sizes:
    ...         total += arrays.weight * size**2
    ...     return total
    >>> def price(arrays, replica, labels, sizes, item, costs):
    ...     for c in range(len(costs)):
    ...         costs[c] = 2 * arrays.weight * (sizes[c] - (labels[item] == c))
    >>> def commit(arrays, replica, labels, sizes, item, new):
    ...     pass
    >>> cl.extend.register_kernel(
    ...     Crowding, Arrays, lambda *_: Arrays(1.0), rebuild=rebuild, price=price, commit=commit
    ... )
    >>> points = cl.as_data([[0.5], [1.5], [2.5], [3.5]])
    >>> energy = Crowding("crowding", points, cl.extend.label_space(points.items, 2))
    >>> cl.energy(cl.extend.as_model(energy, beta=1), [0, 0, 0, 1])
    10.0
    """
    registered_names = {state_class.__name__ for _, state_class in IMPLEMENTATIONS if state_class}
    if arrays.__name__ in registered_names:
        # Numba identifies a tuple type by name, and would reuse stale code when a cell is rerun.
        arrays = type(
            f"{arrays.__name__}{len(registered_names)}",
            (arrays,),
            {"__module__": arrays.__module__},
        )
    operations: Any = protocol.rebuild, protocol.price, protocol.commit, protocol.redraw
    for operation, function in zip(operations, (rebuild, price, commit, redraw), strict=True):
        if function is not None:
            protocol.implements(operation, arrays)(function)
    protocol.build_scalar_state.register(
        energy, lambda instance, replica_count: arrays(*build(instance, replica_count))
    )

"""The sum-product and max-product algorithms on factor graphs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import logsumexp, softmax

from clusterable.errors import InputError, format_names, validate_count

Factor = tuple[Sequence[Hashable], ArrayLike]
Reduction = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Beliefs:
    """The result of `sum_product`.

    Examples
    --------
    >>> import clusterable as cl
    >>> beliefs = cl.physics.sum_product([(("coin",), [1, 3])])
    >>> beliefs.marginals["coin"].round(2).tolist(), beliefs.converged
    ([0.25, 0.75], True)
    """

    marginals: dict[Hashable, np.ndarray]
    """Each variable's distribution, by name."""
    log_z: float
    """The log of the total weight of all assignments."""
    sweeps: int
    """The number of sweeps run."""
    converged: bool
    """Whether the message change fell to `tolerance`."""


@dataclass(frozen=True)
class _FactorBatch:
    """Factors of one shape: their log tables, and the edge index of each factor's axes."""

    tables: np.ndarray
    edges: np.ndarray

    def compute_joint(self, messages: np.ndarray, skip_axis: int = 0) -> np.ndarray:
        """Add to the log tables the messages into every axis but `skip_axis` (1-based)."""
        total = self.tables
        for axis in self.get_axes(skip_axis):
            incoming = messages[self.edges[:, axis - 1], : total.shape[axis]]
            total = total + np.expand_dims(incoming, self.get_axes(axis))
        return total

    def get_axes(self, skip_axis: int = 0) -> tuple[int, ...]:
        return tuple(axis for axis in range(1, self.tables.ndim) if axis != skip_axis)


def sum_product(
    factors: Iterable[Factor],
    *,
    maximise: bool = False,
    damping: float = 0.0,
    max_sweeps: int = 1000,
    tolerance: float = 1e-10,
) -> Beliefs:
    """The marginals of a product of factors: exact on a tree, Bethe's approximation otherwise.

    All messages are updated at once. A sweep is linear in the tables' size, and a tree needs at
    most as many sweeps as its longest path has factors.

    Parameters
    ----------
    factors
        Pairs of a tuple of variable names and a non-negative table with an axis for each.
    maximise
        Replace sums by maxima. Then `log_z` is the log weight of the best assignment, and a
        marginal is proportional to the best weight that each value allows.
    damping
        The fraction of each old message to keep. It aids convergence on graphs with cycles.
    max_sweeps
        The maximum number of sweeps.
    tolerance
        The convergence threshold on the change in a log message.

    Returns
    -------
    Beliefs

    Examples
    --------
    >>> import clusterable as cl
    >>> factors = [(("rain",), [0.8, 0.2]), (("rain", "wet"), [[0.9, 0.1], [0.2, 0.8]])]
    >>> cl.physics.sum_product(factors).marginals["wet"].round(2).tolist()
    [0.76, 0.24]
    """
    max_sweeps = validate_count("max_sweeps", max_sweeps)
    if not 0 <= damping < 1:
        raise InputError(f"damping must be in [0, 1); got {damping}.")
    sizes, edge_variables, batches = _index_factors(factors)
    marginalize: Reduction = np.max if maximise else logsumexp
    incidence = sparse.csr_array(
        (np.ones(len(edge_variables)), (edge_variables, np.arange(len(edge_variables))))
    )
    is_valid = np.arange(max(sizes.values())) < np.array(list(sizes.values()))[:, None]
    to_variables = np.where(is_valid[edge_variables], 0, -np.inf)
    sweeps, change = 0, np.inf
    while change > tolerance and sweeps < max_sweeps:
        to_factors = _combine_messages(to_variables, incidence, edge_variables)[1]
        updated = _compute_factor_messages(batches, to_factors, marginalize)
        # Compare in log space, because a tiny weight matters when multiplied by a huge one.
        is_finite = np.isfinite(updated) & np.isfinite(to_variables)
        difference = updated[is_finite] - to_variables[is_finite]
        same_support = np.array_equal(np.isfinite(updated), np.isfinite(to_variables))
        change = np.abs(difference).max(initial=0) if same_support else np.inf
        updated[is_finite] -= damping * difference
        to_variables, sweeps = updated, sweeps + 1
    beliefs, to_factors = _combine_messages(to_variables, incidence, edge_variables)
    log_z = (
        sum(
            marginalize(batch.compute_joint(to_factors), axis=batch.get_axes()).sum()
            for batch in batches
        )
        + marginalize(beliefs, axis=1).sum()
        - marginalize(to_factors + to_variables, axis=1).sum()
    )
    rows = zip(sizes.items(), softmax(beliefs, axis=1), strict=True)
    marginals = {name: row[:size] for (name, size), row in rows}
    return Beliefs(marginals, float(log_z), sweeps, bool(change <= tolerance))


def _index_factors(
    factors: Iterable[Factor],
) -> tuple[dict[Hashable, int], np.ndarray, list[_FactorBatch]]:
    """Return each variable's cardinality, each edge's variable, and factors batched by shape."""
    sizes: dict[Hashable, int] = {}
    edge_names: list[Hashable] = []
    by_shape = defaultdict(list)
    for names, values in factors:
        table = np.asarray(values, dtype=float)
        if not 0 < len(names) == len(set(names)) == table.ndim:
            raise InputError(
                f"The factor on {format_names(names)} must have one axis per distinct name; "
                "got shape "
                f"{table.shape}."
            )
        if not (np.isfinite(table).all() and (table >= 0).all() and table.any()):
            raise InputError(
                f"The factor on {format_names(names)} must be finite, non-negative and not "
                "all zero; "
                f"got {table}."
            )
        for name, size in zip(names, table.shape, strict=True):
            if sizes.setdefault(name, size) != size:
                raise InputError(
                    f"factors must agree on the cardinality of {name!r}; got both {sizes[name]} "
                    f"and {size}."
                )
        by_shape[table.shape].append((table, len(edge_names) + np.arange(table.ndim)))
        edge_names.extend(names)
    if not sizes:
        raise InputError("factors must contain at least one factor; got none.")
    stacks = [tuple(map(np.array, zip(*group, strict=True))) for group in by_shape.values()]
    with np.errstate(divide="ignore"):
        batches = [_FactorBatch(np.log(tables), edges) for tables, edges in stacks]
    index_by_name = {name: position for position, name in enumerate(sizes)}
    return sizes, np.array([index_by_name[name] for name in edge_names]), batches


def _combine_messages(
    to_variables: np.ndarray, incidence: sparse.csr_array, edge_variables: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log beliefs and variable-to-factor messages, counting zeros separately."""
    is_zero = np.isneginf(to_variables)
    finite = np.where(is_zero, 0, to_variables)
    totals, zero_counts = incidence @ finite, incidence @ is_zero
    if zero_counts.all(axis=1).any():
        raise InputError("The factors contradict each other: every assignment has weight zero.")
    beliefs = np.where(zero_counts > 0, -np.inf, totals)
    return beliefs, np.where(
        zero_counts[edge_variables] > is_zero, -np.inf, totals[edge_variables] - finite
    )


def _compute_factor_messages(
    batches: list[_FactorBatch], to_factors: np.ndarray, marginalize: Reduction
) -> np.ndarray:
    messages = np.full_like(to_factors, -np.inf)
    for batch in batches:
        for axis in batch.get_axes():
            message = marginalize(batch.compute_joint(to_factors, axis), axis=batch.get_axes(axis))
            messages[batch.edges[:, axis - 1], : message.shape[1]] = message
    return messages - np.nan_to_num(messages.max(axis=1, keepdims=True), neginf=0)

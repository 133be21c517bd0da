"""Exact inference for small models by enumerating all labelings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy.special import logsumexp, softmax

from clusterable.errors import InputError
from clusterable.inference.evaluation import build_kernel, compute_energies
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.models.energy import Energy
from clusterable.models.partitions import enumerate_partitions
from clusterable.models.pymc.target import get_target
from clusterable.models.space import LabelSpace

MAX_STATES = 5_000_000


@dataclass(frozen=True)
class Exact:
    """A model's exact distribution over its states.

    Models of points, and those with a free k, count each partition once. Other models of graphs
    count each labeling.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> model = cl.models.kmeans(points, 2, beta=0.05)
    >>> law = cl.exact(model)
    >>> len(law.labels), law.labels[law.probabilities.argmax()].tolist()
    (31, [0, 0, 0, 1, 1, 1])
    """

    log_z: float
    """The log of the sum, over states, of prior weight times exp(-beta E)."""
    mean_energy: float
    """The mean of E."""
    coherence: pd.DataFrame
    """The probability that each two items share a cluster."""
    labels: np.ndarray
    """A row of labels for each state."""
    energies: np.ndarray
    """Each state's E."""
    probabilities: np.ndarray
    """Each state's probability."""


def exact(model: pm.Model | None = None) -> Exact:
    """Compute a small model's distribution at its `beta` by enumerating every state.

    More than 5 million states raise `InputError`.

    Parameters
    ----------
    model
        A model from `cl.models`; by default the one in the enclosing `with` block.

    Returns
    -------
    Exact

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> model = cl.models.kmeans(points, 2, beta=0.05)
    >>> round(float(cl.exact(model).coherence.loc[0, 1]), 3)
    0.982
    """
    target = get_target(model)
    target.require_no_user_terms("Enumeration")
    if target.energy.inferred:
        raise InputError(
            f"Enumeration needs a value for {', '.join(target.energy.inferred)}, not a prior."
        )
    kernel, space = build_kernel(target), target.energy.space
    labels, log_prior = enumerate_states(kernel)
    energies = np.concatenate([compute_energies(kernel, rows) for rows in _split_batches(labels)])
    log_weights = log_prior - target.beta * energies
    log_z = float(logsumexp(log_weights))
    probabilities = softmax(log_weights)
    columns = np.ascontiguousarray(labels.T)
    together = [[probabilities[first == second].sum() for second in columns] for first in columns]
    coherence = pd.DataFrame(together, space.items, space.items)
    return Exact(log_z, float(probabilities @ energies), coherence, labels, energies, probabilities)


def enumerate_states(kernel: CompiledKernel) -> tuple[np.ndarray, np.ndarray]:
    """Return every state as a row of labels, and its log prior."""
    labels = _enumerate_candidates(kernel.energy.space)
    log_prior = _compute_log_priors(kernel.energy, kernel.parameters, labels)
    return labels[log_prior > -np.inf], log_prior[log_prior > -np.inf]


def _split_batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // 100_000 + 1)


def _enumerate_candidates(space: LabelSpace) -> np.ndarray:
    """Return each state once, possibly along with rows of zero prior probability."""
    n, movable = space.n, space.movable
    as_partitions = space.k is None or (space.nonempty and not space.names)
    if as_partitions:
        extra = int(space.background)  # the background's pseudo-item is column 0, then dropped
        _check_state_count(_count_partitions(n + extra, space.slots))
        rows = enumerate_partitions(n + extra, space.k)[:, extra:]
        if not space.names:
            return rows
        # Listing one known item per name first gives those names the first labels.
        codes = range(extra, len(space.names))
        representatives = [np.flatnonzero(space.known == code)[0] for code in codes]
        return rows[:, np.argsort([*representatives, *np.setdiff1d(np.arange(n), representatives)])]
    _check_state_count(space.slots ** min(len(movable), 64))
    rows = np.tile(space.known.astype(space.dtype), (space.slots ** len(movable), 1))
    for power, item in enumerate(movable):
        rows[:, item] = np.arange(len(rows)) // space.slots**power % space.slots
    if space.nonempty:  # keep one order of the unnamed clusters
        running_max = np.maximum.accumulate(np.maximum(rows, len(space.names) - 1), axis=1)
        rows = rows[(np.diff(running_max, prepend=len(space.names) - 1) <= 1).all(axis=1)]
    return rows


def _count_partitions(n: int, max_blocks: int) -> float:
    """Count partitions into at most `max_blocks` blocks; exact only up to `MAX_STATES`."""
    counts = np.zeros(min(max_blocks, 64) + 1)
    counts[0] = 1
    for _ in range(min(n, 64)):
        counts = counts * np.arange(len(counts)) + np.concatenate([[0], counts[:-1]])
    return counts.sum()


def _check_state_count(state_count: float) -> None:
    if state_count > MAX_STATES:
        raise InputError(f"This model has over {MAX_STATES:,} states to enumerate; use cl.sample.")


def _compute_log_priors(energy: Energy, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    rows, row = pt.lmatrix(), pt.lvector()
    parameters = {name: pt.as_tensor(value) for name, value in energy.unflatten(values).items()}
    energy_prior = pytensor.graph.vectorize_graph(
        pt.as_tensor(energy.log_prior(row, parameters)), {row: rows}
    )
    total = pytensor.function(
        [rows], energy.space.log_prior(rows) + energy_prior, mode="FAST_COMPILE"
    )
    return np.concatenate([total(batch.astype(np.int64)) for batch in _split_batches(labels)])

"""Exact temporal and spatial mixing of small models."""

import math
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import pandas as pd
import pymc as pm
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh

from clusterable.data.containers import Graph
from clusterable.errors import InputError
from clusterable.inference.enumeration import Exact, exact
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.pymc.target import get_target
from clusterable.models.space import LabelSpace

MAX_STATES = 2**16
MAX_PARTIAL_STATES = 2_000_000
_MIN_SPECTRAL_GAP = 1e-11  # A smaller spectral gap is numerically indistinguishable from zero.


@dataclass(frozen=True)
class MixingTime:
    """A chain's second eigenvalue, and the bounds on its mixing time that follow.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.physics.mixing_time(cl.models.ising(nx.cycle_graph(4), beta=0))
    >>> round(result.second_eigenvalue, 6)  # an update skips a given spin with probability 3/4
    0.75
    """

    second_eigenvalue: float
    """Of the transition matrix of one update."""
    relaxation_time: float
    """1 / (1 - `second_eigenvalue`), in updates; infinite if the chain cannot reach every state."""
    lower: float
    """From the worst start, the chain needs at least this many updates."""
    upper: float
    """From any start, this many updates are enough."""


@dataclass(frozen=True, eq=False)
class SpatialMixing:
    """How the influence of one node's label on another's falls with their distance.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.physics.spatial_mixing(cl.models.ising(nx.path_graph(4), beta=0.5))
    >>> round(result.rate, 3)  # -ln tanh(beta)
    0.772
    """

    influence: pd.Series = field(repr=False)
    """The maximum shift in total variation, by graph distance."""
    rate: float
    """The largest a for which every influence is at most exp(-a distance); 0 means no decay."""


def mixing_time(model: pm.Model, *, error: float = 0.25) -> MixingTime:
    """Bound the mixing time of Glauber dynamics from its second eigenvalue.

    One update resamples the label of one random item, given all the others; a sweep is n updates.
    With t the relaxation time and p the minimum state probability, the mixing time lies between
    (t - 1) ln(1 / (2 `error`)) and t ln(1 / (`error` p)). `cl.sample` uses more moves and
    tempering, so it can be far faster.

    Parameters
    ----------
    model
        A model of at most 65,536 states and 16 unlabeled items, at its own `beta`.
    error
        The distance from equilibrium, in total variation, that counts as mixed; below 1/2.

    Returns
    -------
    MixingTime

    References
    ----------
    Levin and Peres (2017), Markov Chains and Mixing Times, chapter 12.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.complete_graph(8)
    >>> hot, cold = (cl.physics.mixing_time(cl.models.ising(graph, beta=b)) for b in (0.05, 0.5))
    >>> hot.upper < 200, cold.lower > 100_000
    (True, True)
    """
    space = get_target(model).energy.space
    if not 0 < error < 0.5:
        raise InputError(f"error must be in (0, 0.5); got {error}.")
    if (
        len(space.movable) > 16
        or not 2 <= len((states := _enumerate_states(model)).labels) <= MAX_STATES
    ):
        raise InputError(
            f"model must have 2 to {MAX_STATES:,} states and at most 16 unlabeled items; got "
            f"{len(space.movable)} unlabeled items and k={space.k}."
        )
    # An update is a projection, so the symmetrized transition matrix is factor @ factor.T.
    blocks = [_build_update_factor(states, space, item) for item in space.movable]
    factor = sparse.hstack(blocks, format="csr") / math.sqrt(len(blocks))
    top_vector, count = np.sqrt(states.probabilities), len(states.labels)
    # Deflate the known top eigenvector, and add the identity so that the operator is nonzero.
    shifted = LinearOperator(
        (count, count),
        lambda x: x + factor @ (factor.T @ x) - top_vector * (top_vector @ x),
        dtype=float,
    )
    start = np.random.default_rng(0).normal(size=count)
    eigenvalue = eigsh(shifted, 1, which="LA", v0=start, ncv=min(count, 64))[0][0] - 1
    eigenvalue = float(np.clip(eigenvalue, 0, 1))
    relaxation = 1 / (1 - eigenvalue) if 1 - eigenvalue > _MIN_SPECTRAL_GAP else np.inf
    lower = (min(relaxation, 1 / _MIN_SPECTRAL_GAP) - 1) * -math.log(2 * error)
    upper = float(np.ceil(relaxation * -math.log(error * states.probabilities.min())))
    return MixingTime(eigenvalue, relaxation, lower, upper)


def spatial_mixing(model: pm.Model) -> SpatialMixing:
    """Measure strong spatial mixing: the worst-case influence of one label, by distance.

    The influence of u on v is the maximum shift in the distribution of v's label when u's changes,
    over all ways to fix the labels of other nodes. A family of graphs has strong spatial mixing if
    it decays exponentially with distance, at a rate that does not vanish as the graphs grow. This
    computes the rate of one graph exactly, in O(n^2 (k + 1)^n) time.

    Parameters
    ----------
    model
        A model of a graph with a fixed k, such as `ising` or `colouring`, at its own `beta`. The
        limit is 13 nodes for two labels, and 10 for three.

    Returns
    -------
    SpatialMixing

    References
    ----------
    Dyer, Sinclair, Vigoda and Weitz (2004), Mixing in time and space for lattice spin systems.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.ising(nx.path_graph(4), beta=0.5)
    >>> cl.physics.spatial_mixing(model).influence.round(3).tolist()  # powers of tanh(beta)
    [0.462, 0.214, 0.099]
    """
    energy = get_target(model).energy
    n, k, graph = energy.space.n, energy.space.k, energy.data
    if not isinstance(graph, Graph) or k is None or energy.space.nonempty:
        raise InputError(
            "model must be of a Graph, with a fixed k and empty clusters allowed; got "
            f"{energy.name} of {type(graph).__name__} with k={k}."
        )
    if n * math.log(k + 1) > math.log(MAX_PARTIAL_STATES):
        raise InputError(
            f"spatial_mixing requires (k + 1)^n to be at most {MAX_PARTIAL_STATES:,}; got k={k}, "
            f"n={n}."
        )
    states = _enumerate_states(model)
    # The probability of every partial labeling; the extra label k stands for "not fixed".
    table = np.zeros((k + 1,) * n)
    table[tuple(states.labels.T)] = states.probabilities
    for node in range(n):
        np.moveaxis(table, node, 0)[k] = table.sum(axis=node)
    hops = csgraph.shortest_path(abs(graph.adjacency), unweighted=True)
    pairs = [pair for pair in permutations(range(n), 2) if hops[pair] < np.inf]
    shifts = [_compute_max_shift(np.moveaxis(table, pair, (0, 1))) for pair in pairs]
    distances = pd.Index([hops[pair] for pair in pairs], dtype=int, name="distance")
    influence = pd.Series(shifts, distances, float, "influence").groupby("distance").max()
    with np.errstate(divide="ignore"):
        rates = -np.log(influence.to_numpy()) / influence.index.to_numpy()
    return SpatialMixing(influence, max(0.0, float(rates.min(initial=np.inf))))


def _enumerate_states(model: pm.Model) -> Exact:
    states = exact(model)
    if states.probabilities.min() < np.finfo(float).tiny:
        raise InputError(
            f"The minimum state probability, {states.probabilities.min():.3g}, underflows float64; "
            "decrease beta."
        )
    return states


def _build_update_factor(states: Exact, space: LabelSpace, item: int) -> sparse.csr_array:
    """Return sqrt P(state | labels of all items but `item`), as a state x condition matrix."""
    other_labels = np.delete(states.labels, item, axis=1)
    if space.k is None or space.nonempty:  # These spaces enumerate partitions up to relabeling.
        other_labels = np.array(
            [canonicalize_labels(row, len(space.names)) for row in other_labels]
        )
    condition = np.unique(other_labels, axis=0, return_inverse=True)[1]
    conditional = states.probabilities / np.bincount(condition, states.probabilities)[condition]
    return sparse.csr_array((np.sqrt(conditional), (np.arange(len(other_labels)), condition)))


def _compute_max_shift(table: np.ndarray) -> float:
    """Return the maximum total variation of axis 1 between two conditioning labels on axis 0."""
    k = len(table) - 1
    with np.errstate(invalid="ignore"):  # A zero-probability condition gives NaN, ignored below.
        conditionals = table[:k, :k] / table[:k, k:]
    shifts = [
        np.abs(conditionals[a] - conditionals[b]).sum(axis=0) / 2
        for a in range(k)
        for b in range(a)
    ]
    return float(np.nan_to_num(shifts).max(initial=0))

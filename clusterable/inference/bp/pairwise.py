"""Belief propagation for a model whose energy is a sum over pairs."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import sparse

from clusterable.errors import InputError, validate_count
from clusterable.inference.bp.engine import Propagation, SweepOrder, check_size
from clusterable.inference.bp.terms import PairwiseTerms, get_pairwise_terms
from clusterable.inference.evaluation import to_label_codes
from clusterable.models.blockmodels.likelihood import compute_pair_terms
from clusterable.models.energy import Energy
from clusterable.models.pymc.target import get_target
from clusterable.seeds import make_rng

INITIAL_NOISE = 0.03
UNDAMPED_SWEEPS, DAMPING = 100, 0.4
MAX_LINK_STRENGTH = 200.0  # nats


@dataclass(frozen=True, eq=False, repr=False)
class Beliefs:
    """The result of belief propagation.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.ising(nx.path_graph(3), beta=0.5, known={0: "up"})
    >>> beliefs = cl.belief_propagation(model, random_seed=0)
    >>> beliefs.converged, abs(beliefs.log_z - cl.exact(model).log_z) < 1e-4
    (True, True)
    """

    marginals: pd.DataFrame
    """The probability of each label (a column) for each item (a row)."""
    labels: pd.Series
    """Each item's most probable label."""
    log_z: float
    """Bethe's estimate of the `log_z` of `exact`."""
    free_energy: float
    """-log_z / n. For block models it is the sparse limit, which omits (edges / n) ln n."""
    converged: bool
    """Whether the mean message change fell below `tolerance`."""
    changes: np.ndarray
    """The mean change of a message in each sweep."""

    @property
    def sweeps(self) -> int:
        return len(self.changes)

    def __repr__(self) -> str:
        outcome = "converged in" if self.converged else "did NOT converge in"
        return f"BP {outcome} {self.sweeps} sweeps; free energy {self.free_energy:.6g}."


def belief_propagation(
    model: pm.Model | None = None,
    *,
    start: Any = "random",
    max_sweeps: int = 1000,
    tolerance: float = 1e-6,
    random_seed: Any = None,
) -> Beliefs:
    """Estimate each item's label probabilities and the Bethe free energy, without sampling.

    Edges pass messages, so the result is exact on a tree. All-pairs terms (absent edges,
    modularity's null model, equal halves) use the mean-field approximation, which suits large
    sparse graphs. A sweep takes O(edges k^2) time, or O(edges k + n k^2) for a Potts coupling.

    Parameters
    ----------
    model
        Any pairwise model with a fixed k and given parameters.
    start
        "random" (the prior with 3% noise), "planted" (the data's `truth`) or labels.
    max_sweeps
        The maximum number of sweeps. Reaching it without convergence emits a warning.
    tolerance
        The convergence threshold on the mean change of a message in one sweep.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    Beliefs

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.ising(nx.path_graph(3), beta=0.5, known={0: "up"})
    >>> beliefs = cl.belief_propagation(model, random_seed=0)
    >>> beliefs.marginals["up"].round(2).tolist()
    [1.0, 0.73, 0.61]
    """
    max_sweeps = validate_count("max_sweeps", max_sweeps)
    if not tolerance >= 0:
        raise InputError(f"tolerance must be at least 0; got {tolerance}.")
    beliefs = propagate_beliefs(model, start, max_sweeps, tolerance, make_rng(random_seed))
    if not beliefs.converged:
        warnings.warn(
            f"Belief propagation did not converge in {max_sweeps} sweeps (last change "
            f"{beliefs.changes[-1]:.1e}); if more do not help, use cl.sample.",
            RuntimeWarning,
            stacklevel=2,
        )
    return beliefs


def propagate_beliefs(
    model: pm.Model | None, start: Any, max_sweeps: int, tolerance: float, rng: np.random.Generator
) -> Beliefs:
    """`belief_propagation` without the warning."""
    target = get_target(model)
    target.require_no_user_terms("Belief propagation")
    energy, space = target.energy, target.energy.space
    if energy.inferred:
        raise InputError(
            f"Belief propagation needs a value for {' and '.join(energy.inferred)}; "
            "cl.learn_sbm learns a block model's parameters with it."
        )
    if space.k is None:
        raise InputError(
            f"Belief propagation requires a model with a fixed k; got {energy.name} with k=None."
        )
    parameters = energy.unflatten(target.get_initial_parameters())
    check_size(sparse.csr_array((space.n, space.n)), space.slots)  # before any k x k matrix
    terms = get_pairwise_terms(energy, parameters)
    solver = _PairwiseSolver(energy, terms, target.beta, start, rng)
    changes = [solver.run_sweep(0.0)]
    while len(changes) < max_sweeps and not changes[-1] < tolerance:
        changes.append(solver.run_sweep(DAMPING * (len(changes) >= UNDAMPED_SWEEPS)))

    log_z = solver.compute_log_z(terms)
    free_energy = -log_z / space.n
    if terms.affinity is not None:
        edge, pair = compute_pair_terms(terms.affinity, space.n, poisson=True)
        sparse_limit = terms._replace(coupling=edge - np.log(space.n), dense_coupling=pair)
        flat_prior = 0 if "sizes" in parameters else np.log(space.k)
        free_energy = flat_prior - solver.compute_log_z(sparse_limit) / space.n
    marginals = solver.propagation.marginals[solver.layout.positions]
    table = pd.DataFrame(marginals, space.items, space.cluster_names(space.k))
    labels, converged = space.named(marginals.argmax(axis=1)), bool(changes[-1] < tolerance)
    return Beliefs(table, labels, log_z, float(free_energy), converged, np.array(changes))


class _PairwiseSolver:
    """A `Propagation` configured from a pairwise energy and its label space's prior."""

    def __init__(
        self,
        energy: Energy,
        terms: PairwiseTerms,
        beta: float,
        start: Any,
        rng: np.random.Generator,
    ) -> None:
        space, n, k = energy.space, energy.space.n, energy.space.slots
        # Pack the edge weight (real part) and the prior link strength (imaginary part) together.
        links = space.links.copy()
        links.data = links.data.clip(-MAX_LINK_STRENGTH, MAX_LINK_STRENGTH)
        edges = terms.weights + 1j * links if links.nnz else terms.weights
        self.potts = k > 1 and _is_potts(terms.coupling)
        check_size(edges, k, 0 if self.potts else len(pd.unique(edges.data)))
        self.layout = SweepOrder(edges, rng)
        factor_ids, values = pd.factorize(self.layout.adjacency.data)
        self.values = (values if len(values) else np.zeros(1))[:, None, None]

        log_prior = terms.log_sizes + (space.log_odds if len(space.log_odds) else np.zeros((n, k)))
        log_prior[(space.known[:, None] >= 0) & (space.known[:, None] != np.arange(k))] = -np.inf
        order, is_shared = self.layout.order, (log_prior == log_prior[0]).all()
        marginals = _initialize_marginals(energy, start, np.exp(log_prior), rng)[order]
        self.log_prior = log_prior[:1] if is_shared else log_prior[order]
        edge_factors = factor_ids if len(values) > 1 else None
        node_weights = terms.node_weights[order]
        self.propagation = Propagation(self.layout, node_weights, marginals, edge_factors)
        # An augmented Lagrangian (quadratic penalty plus multiplier) fixes the expected sizes.
        self.terms, self.beta = terms, beta
        self.sizes = None if space.sizes is None else space.sizes * n / space.sizes.sum()
        self.penalty_weight, self.multiplier = 0.0, np.zeros(k)
        if self.sizes is not None:
            self.penalty_weight = (1 + beta * abs(terms.weights.data).sum() / n) / n
            self.multiplier -= self.penalty_weight * self.sizes
        self._set_potentials(terms)

    def run_sweep(self, damping: float) -> float:
        if self.sizes is None:
            return self.propagation.run_sweep(damping)
        excess = self.propagation.marginals.sum(axis=0) - self.sizes
        self.multiplier += self.penalty_weight * excess / 2
        self._set_potentials(self.terms)
        return self.propagation.run_sweep(damping) + abs(excess).sum() / self.sizes.sum()

    def compute_log_z(self, terms: PairwiseTerms) -> float:
        """Return the Bethe ln Z at the current messages, for `terms` on the same edges."""
        self._set_potentials(terms)
        log_z = self.propagation.compute_log_z() - self.beta * terms.constant
        if self.sizes is not None:
            pairs = (self.sizes @ self.sizes - np.sum(self.propagation.marginals**2)) / 2
            log_z += self.multiplier @ self.sizes + self.penalty_weight * pairs
        return float(log_z)

    def _set_potentials(self, terms: PairwiseTerms) -> None:
        identity, weights, links = np.eye(len(self.multiplier)), self.values.real, self.values.imag
        cells = np.s_[:1, :2] if self.potts else np.s_[:, :]  # Potts: equal and unequal labels
        log_factors = -self.beta * weights * terms.coupling[cells]
        log_factors -= abs(links) * (identity[cells] != (links > 0))
        log_factors = log_factors[:, 0] if self.potts else log_factors
        dense_coupling = self.beta * terms.dense_coupling + self.penalty_weight * identity
        self.propagation.set_potentials(
            log_factors, dense_coupling, self.log_prior - self.multiplier
        )


def _is_potts(coupling: np.ndarray) -> bool:
    """Return whether `coupling` depends only on whether the two labels are equal."""
    return np.array_equal(coupling, np.where(np.eye(len(coupling)), *coupling[0, :2]))


def _initialize_marginals(
    energy: Energy, start: Any, prior: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    k = prior.shape[1]
    if isinstance(start, str) and start == "random":
        weights = prior * (1 + INITIAL_NOISE * rng.uniform(-1, 1, prior.shape))
    else:
        if isinstance(start, str):
            if start != "planted" or energy.data.truth is None:
                raise InputError(
                    'start must be "random", labels, or "planted" if the data has .truth; got '
                    f"{start!r}."
                )
            start = energy.data.truth
        weights = prior * (np.eye(k) + 1e-9)[to_label_codes(energy.space, start)]
    return weights / weights.sum(axis=1, keepdims=True)

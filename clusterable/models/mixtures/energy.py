"""The energy of a mixture whose weights and components' parameters are integrated out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.graph import Apply, Op
from scipy import sparse

from clusterable.data.containers import Points
from clusterable.models.energy import Energy, Parameters
from clusterable.models.mixtures.compiled.clusters import allocate_statistics
from clusterable.models.mixtures.compiled.leave_one_out import compute_loo_costs
from clusterable.models.mixtures.compiled.state import MISSING, Laws, Rows
from clusterable.models.mixtures.components import (
    Components,
    build_counter_matrix,
    draw_components,
    draw_table,
)
from clusterable.models.mixtures.encoding import IMPUTED_BOUND_FACTOR, Coding
from clusterable.models.mixtures.expression import (
    build_correlated_term,
    build_counter_term,
    build_uncorrelated_term,
)
from clusterable.models.space import LabelSpace
from clusterable.models.sums import estimate_sum_error


class LeaveOneOut(NamedTuple):
    """Leave-one-out predictions of each row by each cluster. The last column is an empty one."""

    log_densities: np.ndarray  # rows x clusters, of the observed cells in the data's own units
    log_weights: np.ndarray  # rows x clusters: the prior probability of joining each
    log_joint: float  # ln p(data, labels)

    @property
    def log_likelihoods(self) -> np.ndarray:
        """ln p(row | the other rows and their labels)."""
        return np.logaddexp.reduce(self.log_densities + self.log_weights, axis=1)


@dataclass(frozen=True, eq=False)
class MixtureEnergy(Energy):
    """E = -ln p(data | z), a sum over clusters of conjugate marginal likelihoods.

    Missing cells of correlated real columns have no closed form. They are the parameter `imputed`,
    whose flat prior q is divided out: E = -ln p(data, imputed | z) + ln q(imputed).
    """

    data: Points
    coding: Coding
    rows: Rows
    laws: Laws
    common_costs: np.ndarray  # each row's label-independent cost
    found: np.ndarray | None = None  # the best labels, if a search has run
    imputed: np.ndarray | None = None  # the imputed values drawn with `found`

    generative = collapsed = True

    @classmethod
    def from_points(
        cls, name: str, points: Points, space: LabelSpace, encoder: Coding, cells: np.ndarray
    ) -> "MixtureEnergy":
        """`cells` are the dequantized real columns."""
        rows, common_costs = encoder.encode_rows(points.matrix, space.background, cells)
        priors = encoder.build_priors(
            space.n, IMPUTED_BOUND_FACTOR * float(np.nanmax(np.abs(rows.points), initial=1))
        )
        shapes: dict[str, tuple[int, ...]] = (
            {"imputed": rows.missing.shape} if rows.missing.size else {}
        )
        parts = encoder, rows, priors, common_costs
        return cls(name, points, space, *parts, shapes=shapes, inferred=tuple(shapes))

    @property
    def constant(self) -> float:
        """The part of E that the compiled likelihoods omit."""
        return float(
            self.common_costs.sum() - len(self.rows.missing) * np.log(2 * self.laws.imputed_bound)
        )

    @property
    def work(self) -> float:
        rows, n, d = self.rows, self.space.n, self.rows.points.shape[1]
        cells = n * d * (d / 6 + 1 if self.laws.correlated else 8) + len(rows.levels)
        cells += 4 * len(rows.counts) + len(rows.missing) * (d * d + 400)
        clusters = self.space.k or (8 if self.found is None else self.found.max() + 2)
        return (cells + 30 * n) * (1 + (clusters - 1) // 8 / 2)

    def get_prior_tables(self, slots: int) -> tuple[np.ndarray, np.ndarray]:
        """The partition's log prior by cluster size and by cluster count; zeros if it is flat."""
        tables = self.space.partition_tables
        return tables if len(tables[0]) else (np.zeros(self.space.n + 3), np.zeros(slots + 2))

    def count_members(self, labels: np.ndarray, slots: int) -> np.ndarray:
        """Each label's size; the background's includes one pseudo-item."""
        sizes = np.bincount(labels, minlength=slots)
        sizes[0] += self.space.background
        return sizes

    def compute_loo(self, labels: np.ndarray, imputed: np.ndarray) -> LeaveOneOut:
        """Leave each row out in turn, given `labels` and the corresponding `imputed` values."""
        slots = int(labels.max()) + 2
        statistics = allocate_statistics(self.rows, self.laws, slots, 1)
        costs, cost = compute_loo_costs(statistics, labels, imputed, slots)
        log_joint = self.space.partition_log_prior(labels) - cost - self.constant
        log_weights = self._compute_log_weights(labels, slots)
        return LeaveOneOut(-costs - self.common_costs[:, None], log_weights, log_joint)

    def _compute_log_weights(self, labels: np.ndarray, slots: int) -> np.ndarray:
        (by_size, by_count), sizes = self.get_prior_tables(slots), self.count_members(labels, slots)
        used_labels = np.unique(labels)
        other_sizes = sizes - (used_labels[:, None] == np.arange(len(sizes)))
        weights = np.where(
            other_sizes > 0, by_size[other_sizes + 1] - by_size[other_sizes], -np.inf
        )
        used_counts = np.count_nonzero(other_sizes, axis=1)
        new_cluster_weight = by_size[1] + by_count[used_counts + 1] - by_count[used_counts]
        weights[:, -1] = np.where(used_counts < self.space.slots, new_cluster_weight, -np.inf)
        if self.space.k is not None:  # the only member of a cluster may not leave it
            weights[used_counts < self.space.k, :-1] = -np.inf
        weights -= np.logaddexp.reduce(weights, axis=1, keepdims=True)
        return weights[np.searchsorted(used_labels, labels)]

    def gap_error(self, first: np.ndarray, second: np.ndarray) -> float:
        imputed = np.zeros(len(self.rows.missing)) if self.imputed is None else self.imputed
        first_terms, second_terms = (
            self.compute_loo(labels, imputed).log_densities[np.arange(self.space.n), labels]
            for labels in (first, second)
        )
        return estimate_sum_error(first_terms - second_terms)

    def suggested_values(self) -> dict[str, np.ndarray]:
        return {} if self.imputed is None else {"imputed": self.imputed}

    @cached_property
    def counters(self) -> sparse.csr_array:
        return build_counter_matrix(self.rows, self.laws)

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        rows, priors, first_label = self.rows, self.laws, int(self.space.background)
        members = pt.eq(pt.arange(first_label, labels.max() + 2)[:, None], labels).astype("float64")
        total = self.constant + build_counter_term(priors, self.counters, labels, first_label)
        if priors.correlated:
            points = pt.as_tensor(np.nan_to_num(rows.points))
            if self.shapes:
                points = points[np.nonzero(np.isnan(rows.points))].set(parameters["imputed"])
            total += build_correlated_term(priors, self.coding.scale_matrix, points, members)
        else:
            total += build_uncorrelated_term(priors, rows.points, members)
        if first_label:
            missing_costs = np.diff(rows.starts[:, MISSING]) * np.log(2 * priors.imputed_bound)
            total += pt.sum(pt.eq(labels, 0) * (rows.outlier_costs + missing_costs))
        return total

    def pointwise(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        """-ln p(row | other rows and their labels), from which `az.loo` gets p(row | others)."""
        imputed = disconnected_grad(parameters.get("imputed", pt.zeros(0)))
        return _LeaveOneOutCosts(self)(labels, imputed)  # type: ignore[return-value]

    def draw_components(
        self, rng: np.random.Generator, labels: np.ndarray, parameters: dict[str, Any] | None
    ) -> Components:
        """Each label's parameters given its rows, or from the prior if `parameters` is None."""
        points, members = self.rows.points, labels == np.arange(int(labels.max()) + 1)[:, None]
        members[: len(members) if parameters is None else int(self.space.background)] = False
        if self.shapes and parameters:
            points = points.copy()
            points[np.isnan(points)] = parameters["imputed"]
        return draw_components(self.coding, self.laws, points, self.counters, 1.0 * members, rng)

    def to_observed(self, matrix: Any) -> np.ndarray:
        """`matrix` as PyMC's observed value: for sparse data, each row's non-zero count."""
        return matrix if self.data.sparse is None else (matrix != 0).sum(axis=1).astype(float)

    def simulate(
        self, rng: np.random.Generator, labels: np.ndarray, parameters: dict[str, Any]
    ) -> np.ndarray:
        return self._draw_table(rng, labels, self.draw_components(rng, labels, None))

    def replicate(
        self, rng: np.random.Generator, labels: np.ndarray, parameters: dict[str, Any]
    ) -> np.ndarray:
        return self._draw_table(rng, labels, self.draw_components(rng, labels, parameters))

    def _draw_table(
        self, rng: np.random.Generator, labels: np.ndarray, components: Components
    ) -> np.ndarray:
        background = self.space.background
        return self.to_observed(
            draw_table(self.data, self.coding, components, labels, background, rng)
        )


class _LeaveOneOutCosts(Op):
    """The compiled leave-one-out costs, as a function of the labels and the imputed values."""

    __props__ = ("energy",)

    def __init__(self, energy: MixtureEnergy) -> None:
        self.energy = energy

    def __str__(self) -> str:
        return "held_out_costs"  # the default would print the energy's whole data

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.tensor(dtype="float64", shape=(self.energy.space.n,))])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        loo, known = self.energy.compute_loo(*inputs), self.energy.space.known
        assigned_densities = loo.log_densities[np.arange(len(known)), inputs[0]]
        output_storage[0][0] = -np.where(known < 0, loo.log_likelihoods, assigned_densities)

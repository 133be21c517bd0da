"""Objectives that add up distances or similarities: min-sum and max-sum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from clusterable.models.assembly import as_model
from clusterable.models.energy import Energy, PairCosts, PairForm, Parameters
from clusterable.models.objectives.pairwise_inputs import (
    PairwiseFunction,
    build_nonempty_space,
    prepare_distances,
    prepare_similarities,
)
from clusterable.models.potts import PottsEnergy
from clusterable.models.prior import Known
from clusterable.models.sums import estimate_sum_error


@dataclass(frozen=True, eq=False)
class PairSumEnergy(Energy):
    """E = the sum of `matrix` over pairs in one cluster, divided by its size if `averaged`."""

    matrix: np.ndarray
    averaged: bool = False

    @property
    def work(self) -> float:
        return self.space.n * (self.space.n / 4 + self.space.slots)

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        same_label = pt.eq(labels[:, None], labels)
        totals = pt.sum(same_label * self.matrix, axis=1)
        return pt.sum(totals / same_label.sum(axis=1) if self.averaged else totals) / 2

    @property
    def pair_form(self) -> PairForm:
        return "mean" if self.averaged else "sum"

    def pair_costs(self) -> PairCosts:
        return PairCosts(self.matrix)

    def gap_error(self, first: np.ndarray, second: np.ndarray) -> float:
        return estimate_sum_error(
            self._compute_influences(first) - self._compute_influences(second)
        )

    def _compute_influences(self, labels: np.ndarray) -> np.ndarray:
        """What each item adds to E: its total, or its squared distance to its cluster's mean."""
        totals = sum_within_clusters(self.matrix, labels)
        if not self.averaged:
            return totals
        sizes = np.bincount(labels)[labels]
        return totals / sizes - np.bincount(labels, totals)[labels] / (2 * sizes**2)


def sum_within_clusters(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row of `matrix`, the sum over the columns with the same label."""
    return np.einsum("ij,ij->i", matrix, labels[:, None] == labels)


@dataclass(frozen=True, eq=False)
class CutEnergy(PottsEnergy):
    """E = the weight between clusters, none of which is empty; `weights` are its negatives."""


def min_sum(
    data: Any,
    k: int,
    *,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """Min-sum: E is the sum of the distances within k clusters, which favors equal sizes.

    It takes O(n^2) memory, and O(n^2) time for each sweep.

    Parameters
    ----------
    data
        Points, distances, or anything that `cl.distances` compares; at most 10,000 items.
    k
        The number of clusters, none of them empty.
    metric
        How to measure distance, as for `cl.distances`; Euclidean by default.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.
    **options
        The metric's options.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    References
    ----------
    Sahni and Gonzalez (1976), P-complete approximation problems.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.min_sum(points, 2), [0, 0, 0, 1, 1, 1]), 3)
    14.0
    """
    container, matrix = prepare_distances(data, "min_sum", metric, options)
    return as_model(
        PairSumEnergy("min_sum", container, build_nonempty_space(container, k, known), matrix), beta
    )


def max_sum(
    data: Any,
    k: int,
    *,
    kernel: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """Max-sum, or minimum k-cut: E is the similarity between k non-empty clusters.

    Cutting off single items is often cheapest, unless some labels are `known`. A sweep takes time
    in proportion to the non-zero similarities.

    Parameters
    ----------
    data
        A graph, a symmetric matrix of similarities, or items to compare by `kernel`.
    k
        The number of clusters, none of them empty.
    kernel
        As for `cl.kernel_matrix`; "rbf" by default.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.
    **options
        The kernel's options.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    References
    ----------
    Saran and Vazirani (1995), Finding k cuts within twice the optimal.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.barbell_graph(3, 0)  # two triangles, joined by one edge
    >>> round(cl.energy(cl.models.max_sum(graph, 2), [0, 0, 0, 1, 1, 1]), 3)
    1.0
    """
    container, weights = prepare_similarities(data, "max_sum", kernel, options)
    space = build_nonempty_space(container, k, known)
    energy = CutEnergy(
        "max_sum", container, space, -weights, np.ones(space.n), 0.0, weights.sum() / 2
    )
    return as_model(energy, beta)

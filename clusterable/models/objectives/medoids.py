"""Objectives on the distances from items to their cluster's medoid: k-median and exemplars."""

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy.spatial.distance import squareform

from clusterable.errors import InputError
from clusterable.models.assembly import as_model
from clusterable.models.encoding import order_labels
from clusterable.models.energy import Energy, Parameters
from clusterable.models.objectives.pair_sums import sum_within_clusters
from clusterable.models.objectives.pairwise_inputs import (
    PairwiseFunction,
    build_nonempty_space,
    prepare_distances,
)
from clusterable.models.prior import Known, label_space
from clusterable.models.sums import estimate_sum_error


@dataclass(frozen=True, eq=False)
class MedoidEnergy(Energy):
    """E = the sum over clusters of the minimum over members of price + distances to the rest."""

    matrix: np.ndarray
    prices: np.ndarray

    @property
    def work(self) -> float:
        return float(self.space.n**2)

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        same_label = pt.eq(labels[:, None], labels)
        medoid_costs = self.prices + pt.sum(same_label * self.matrix, axis=1)
        return pt.sum(
            pt.switch(same_label, medoid_costs, np.inf).min(axis=1) / same_label.sum(axis=1)
        )

    def gap_error(self, first: np.ndarray, second: np.ndarray) -> float:
        items = np.arange(self.space.n)
        first_terms, second_terms = (
            self.matrix[items, self.find_medoids(labels)] for labels in (first, second)
        )
        return estimate_sum_error(first_terms - second_terms)

    def find_medoids(self, labels: np.ndarray) -> np.ndarray:
        """For each item, the index of its cluster's medoid."""
        medoid_costs = pd.Series(self.prices + sum_within_clusters(self.matrix, labels))
        return medoid_costs.groupby(labels).transform("idxmin").to_numpy()


def kmedian(
    data: Any,
    k: int,
    *,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """k-median: E is the sum of distances to each cluster's best member, its medoid.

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
    Kaufman and Rousseeuw (1990), Finding Groups in Data.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.kmedian(points, 2), [0, 0, 0, 1, 1, 1]), 3)
    7.0
    """
    container, matrix = prepare_distances(data, "kmedian", metric, options)
    space = build_nonempty_space(container, k, known)
    return as_model(MedoidEnergy("kmedian", container, space, matrix, np.zeros(space.n)), beta)


def exemplars(
    data: Any,
    *,
    price: Any = None,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """Exemplars, or facility location: k-median with k free and a `price` for each center.

    E is the sum of the distances to each cluster's center, plus the centers' prices. It takes
    O(n^2) memory, and O(n^2) time for each sweep.

    Parameters
    ----------
    data
        Points, distances, or anything that `cl.distances` compares; at most 10,000 items.
    price
        A positive number, or one for each item; a higher one gives fewer clusters. The default is
        the median non-zero distance, as in affinity propagation.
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
    Frey and Dueck (2007), Clustering by passing messages between data points.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.exemplars(points, price=3), [0, 0, 0, 1, 1, 1]), 3)
    13.0
    """
    container, matrix = prepare_distances(data, "exemplars", metric, options)
    if price is None:
        pairs = squareform(matrix, checks=False)
        price = np.median(pairs[pairs > 0]) if pairs.any() else 1.0
    prices = (
        np.full(len(matrix), price) if np.isscalar(price) else order_labels(price, container.items)
    )
    if prices.dtype.kind not in "iuf" or not np.all((prices > 0) & (prices < np.inf)):
        raise InputError(
            f"price must be a positive, finite number, or one per item; got {reprlib.repr(price)}."
        )
    space = label_space(container.items, None, known)
    return as_model(MedoidEnergy("exemplars", container, space, matrix, prices.astype(float)), beta)

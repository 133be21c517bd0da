"""Objectives set by the worst case: k-center, diameter, worst pair ratio and strict separation."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from clusterable.models.assembly import as_model
from clusterable.models.energy import Energy, Parameters
from clusterable.models.objectives.pairwise_inputs import (
    PairwiseFunction,
    build_nonempty_space,
    build_ratio_space,
    prepare_distances,
)
from clusterable.models.prior import Known


class Rule(IntEnum):
    """How E depends on each item's maximum distance within its cluster and minimum outside it."""

    KCENTER = 0
    DIAMETER = 1
    WORST_PAIR_RATIO = 2
    STRICT_SEPARATION = 3

    @property
    def is_ratio(self) -> bool:
        return self >= Rule.WORST_PAIR_RATIO


@dataclass(frozen=True, eq=False)
class ExtremeEnergy(Energy):
    """E by `rule`. Divisors are at least `least_gap`, so separating duplicates has finite cost."""

    matrix: np.ndarray
    rule: Rule
    least_gap: float

    @property
    def work(self) -> float:
        return self.space.n**2 * (1.0 if self.rule.is_ratio else 0.5)

    @cached_property
    def ranking(self) -> tuple[np.ndarray, np.ndarray]:
        """For each item, all items sorted by distance, and the rank of each in that order."""
        order, rank = np.empty((2, *self.matrix.shape), np.uint16)
        positions = np.arange(self.space.n, dtype=np.uint16)
        for item, row in enumerate(self.matrix):
            order[item] = sorted_items = row.argsort()
            rank[item, sorted_items] = positions
        return order, rank

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        same_label = pt.eq(labels[:, None], labels)
        max_within = pt.max(same_label * self.matrix, axis=1)
        if self.rule == Rule.KCENTER:
            return pt.switch(same_label, max_within, np.inf).min(axis=1).max()
        if self.rule == Rule.DIAMETER:
            return max_within.max()
        min_between = pt.maximum(
            pt.switch(same_label, np.inf, self.matrix).min(axis=1), self.least_gap
        )
        return (
            max_within.max() / min_between.min()
            if self.rule == Rule.WORST_PAIR_RATIO
            else pt.max(max_within / min_between)
        )


def _build_model(
    rule: Rule,
    data: Any,
    k: int,
    metric: PairwiseFunction,
    beta: float,
    known: Known,
    options: dict,
) -> pm.Model:
    name = rule.name.lower()
    container, matrix = prepare_distances(data, name, metric, options)
    space = (
        build_ratio_space(container, k, known, name)
        if rule.is_ratio
        else build_nonempty_space(container, k, known)
    )
    min_divisor = matrix.min(where=matrix > 0, initial=matrix.max() or 1.0) / 2
    return as_model(ExtremeEnergy(name, container, space, matrix, rule, min_divisor), beta)


def kcenter(
    data: Any,
    k: int,
    *,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """k-center: E is the largest radius of k clusters, each measured from its best member.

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
    Gonzalez (1985), Clustering to minimize the maximum intercluster distance.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.kcenter(points, 2), [0, 0, 0, 1, 1, 1]), 3)
    4.0
    """
    return _build_model(Rule.KCENTER, data, k, metric, beta, known, options)


def diameter(
    data: Any,
    k: int,
    *,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """E is the largest distance within any of k clusters.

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
    Gonzalez (1985), Clustering to minimize the maximum intercluster distance.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.diameter(points, 2), [0, 0, 0, 1, 1, 1]), 3)
    5.0
    """
    return _build_model(Rule.DIAMETER, data, k, metric, beta, known, options)


def worst_pair_ratio(
    data: Any,
    k: int,
    *,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """E is the maximum distance within k clusters divided by the minimum distance between them.

    A distance of 0 between clusters counts as half the smallest positive one. It takes O(n^2)
    memory, and O(n^2) time for each sweep.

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
    Ackerman and Ben-David (2009), Clusterability: a theoretical study.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.worst_pair_ratio(points, 2), [0, 0, 0, 1, 1, 1]), 3)
    0.625
    """
    return _build_model(Rule.WORST_PAIR_RATIO, data, k, metric, beta, known, options)


def strict_separation(
    data: Any,
    k: int,
    *,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """E is the maximum over items of (farthest distance within its cluster) / (nearest outside).

    Below 1, each item is closer to all of its own cluster than to any other item. A distance of 0
    between clusters counts as half the smallest positive one. It takes O(n^2) memory, and O(n^2)
    time for each sweep.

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
    Balcan, Blum and Vempala (2008), A discriminative framework for clustering via similarity
    functions.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.strict_separation(points, 2), [0, 0, 0, 1, 1, 1]), 3)
    0.625
    """
    return _build_model(Rule.STRICT_SEPARATION, data, k, metric, beta, known, options)

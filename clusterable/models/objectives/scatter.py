"""Objectives on the scatter around the clusters' means: kernel k-means and the variance ratio."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from clusterable.data.containers import Points
from clusterable.errors import InputError
from clusterable.models.assembly import as_model
from clusterable.models.energy import Energy, Parameters
from clusterable.models.objectives.kmeans import KMeansEnergy, build_kmeans_energy
from clusterable.models.objectives.pair_sums import PairSumEnergy
from clusterable.models.objectives.pairwise_inputs import (
    PairwiseFunction,
    as_points_or_distances,
    build_nonempty_space,
    build_ratio_space,
    compute_squared_distances,
    prepare_distances,
    prepare_kernel,
)
from clusterable.models.prior import Known

MAX_RANK = 256  # above this rank, sums over the n x n matrix are cheaper than cluster means
MIN_BETWEEN_FRACTION = 1e-9  # as a fraction of the total scatter; it keeps the ratio finite


@dataclass(frozen=True, eq=False)
class EmbeddedEnergy(KMeansEnergy):
    """k-means on points whose inner products are a kernel's."""

    def coordinates(self) -> np.ndarray:
        return self.points

    def natural_beta(self, labels: np.ndarray) -> None:
        return None  # most axes of a kernel have near-zero variance, so no spherical Gaussian fits


@dataclass(frozen=True, eq=False)
class VarianceRatioEnergy(Energy):
    """E = W / (total - W), where W is the energy `within`."""

    within: KMeansEnergy | PairSumEnergy
    total: float

    scores_one_cluster: ClassVar[bool] = False

    @property
    def work(self) -> float:
        return self.within.work / (1 if self.within.coordinates() is None else 4)

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        within = self.within.expression(labels, parameters)
        return within / pt.maximum(self.total - within, MIN_BETWEEN_FRACTION * self.total)


def _embed_kernel(products: np.ndarray) -> np.ndarray | None:
    """Centered points with the kernel's distances, or None if its rank is not below `MAX_RANK`.

    This is a pivoted Cholesky factorization, which unlike LAPACK's can stop at that rank.
    """
    axes = np.zeros((MAX_RANK, len(products)))
    residual = products.diagonal().copy()
    tolerance = max(1e-12 * (residual.mean() - products.mean()), 1e-14 * residual.max())
    for rank in range(MAX_RANK):
        pivot = residual.argmax()
        if residual[pivot] <= tolerance:
            points = axes[: max(rank, 1)].T
            return np.ascontiguousarray(points - points.mean(axis=0))
        axes[rank] = (products[pivot] - axes[:rank, pivot] @ axes[:rank]) / np.sqrt(residual[pivot])
        residual -= axes[rank] ** 2
        if residual.min() < -100 * tolerance:  # the kernel is only approximately semidefinite
            break
    return None


def build_kernel_kmeans_energy(
    data: Any, k: int, known: Known = None, kernel: PairwiseFunction = "rbf", **options: Any
) -> KMeansEnergy | PairSumEnergy:
    name = "kernel_kmeans"
    if (
        kernel == "linear"
        and not options
        and isinstance(data := as_points_or_distances(data, name), Points)
    ):
        return replace(build_kmeans_energy(data, k, known), name=name)
    container, products = prepare_kernel(data, name, kernel, options)
    space, points = build_nonempty_space(container, k, known), _embed_kernel(products)
    if points is None:
        return PairSumEnergy(
            name, container, space, compute_squared_distances(products), averaged=True
        )
    return EmbeddedEnergy(name, container, space, points)


def kernel_kmeans(
    data: Any,
    k: int,
    *,
    kernel: PairwiseFunction = "rbf",
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """k-means in a kernel's space: E = trace K - sum over clusters of (sum of K inside) / size.

    It takes O(n^2) memory. A sweep takes O(n k r) time if K has a rank r under 256, else O(n^2).

    Parameters
    ----------
    data
        Points or distances, of at most 10,000 items.
    k
        The number of clusters, none of them empty.
    kernel
        As for `cl.kernel_matrix`; "neighbours" follows clusters of any shape.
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
    Dhillon, Guan and Kulis (2004), Kernel k-means, spectral clustering and normalized cuts.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> model = cl.models.kernel_kmeans(points, 2, kernel="linear")  # which is plain k-means
    >>> round(cl.energy(model, [0, 0, 0, 1, 1, 1]), 3)
    16.0
    """
    return as_model(build_kernel_kmeans_energy(data, k, known, kernel, **options), beta)


def variance_ratio(
    data: Any,
    k: int,
    *,
    metric: PairwiseFunction = None,
    beta: float = 1.0,
    known: Known = None,
    **options: Any,
) -> pm.Model:
    """E = W / B: the sum of squares within k clusters over that between them.

    It shares its optimum with k-means but has no unit. On distances, W is each cluster's sum of
    squared distances over its size. A sweep takes O(n k d) time on Euclidean points, and otherwise
    O(n^2) time and memory.

    Parameters
    ----------
    data
        Points, distances, or anything that `cl.distances` compares.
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
    Calinski and Harabasz (1974), A dendrite method for cluster analysis.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.variance_ratio(points, 2), [0, 0, 0, 1, 1, 1]), 3)
    0.088
    """
    name = "variance_ratio"
    euclidean = metric in (None, "euclidean") and not options
    within: KMeansEnergy | PairSumEnergy
    if euclidean and isinstance(data := as_points_or_distances(data, name), Points):
        within = replace(
            build_kmeans_energy(data, k), space=build_ratio_space(data, k, known, name)
        )
        total = within.points.var(axis=0).sum() * within.space.n
    else:
        container, matrix = prepare_distances(data, name, metric, options)
        space = build_ratio_space(container, k, known, name)
        within = PairSumEnergy(name, container, space, matrix**2, averaged=True)
        total = within.matrix.sum() / (2 * space.n)
    if total == 0:
        raise InputError(
            "variance_ratio requires data with distinct items; got a total scatter of 0."
        )
    return as_model(VarianceRatioEnergy(name, within.data, within.space, within, total), beta)

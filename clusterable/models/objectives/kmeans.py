"""k-means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.spatial.distance import cdist

from clusterable.data.containers import Points
from clusterable.data.convert import as_points
from clusterable.models.assembly import as_model
from clusterable.models.energy import Energy, PairCosts, PairForm, Parameters
from clusterable.models.partitions import compute_cluster_means
from clusterable.models.prior import Known, label_space, validate_k
from clusterable.models.sums import estimate_sum_error


@dataclass(frozen=True, eq=False)
class KMeansEnergy(Energy):
    """E = the sum of squared distances from the `points` to their clusters' means.

    The points are shifted to lie around the origin, which keeps their sums accurate.
    """

    points: np.ndarray

    @property
    def work(self) -> float:
        return self.space.n * self.space.slots * (self.points.shape[1] + 4) * 4

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        k, d = self.space.slots, self.points.shape[1]
        sums = pt.zeros((k, d))[labels].inc(self.points)
        sizes = pt.zeros(k)[labels].inc(np.ones(self.space.n))
        return pt.sum((self.points - (sums / pt.maximum(sizes, 1)[:, None])[labels]) ** 2)

    @property
    def pair_form(self) -> PairForm:
        return "mean"

    def pair_costs(self) -> PairCosts:
        return PairCosts(cdist(self.coordinates(), self.coordinates(), "sqeuclidean"))

    def coordinates(self) -> np.ndarray:
        return self.data.values  # type: ignore[union-attr]  # not rounded by the shift

    def gap_error(self, first: np.ndarray, second: np.ndarray) -> float:
        return estimate_sum_error(self._compute_squares(first) - self._compute_squares(second))

    def natural_beta(self, labels: np.ndarray) -> float | None:
        variance = self._compute_squares(labels).sum() / self.points.size
        return 1 / (2 * variance) if variance > 1e-24 * np.mean(self.points**2) else None

    def _compute_squares(self, labels: np.ndarray) -> np.ndarray:
        return np.sum(
            (self.points - compute_cluster_means(self.points, labels)[labels]) ** 2, axis=1
        )


def build_kmeans_energy(points: Points, k: int, known: Known = None) -> KMeansEnergy:
    space = label_space(points.items, validate_k(k, len(points.items)), known, nonempty=True)
    # Center on the median: one outlier would shift the mean and cost the other points precision.
    median = np.median(points.values[:: space.n // 1000 + 1], axis=0)
    return KMeansEnergy("kmeans", points, space, np.ascontiguousarray(points.values - median))


def kmeans(data: Any, k: int, *, beta: float = 1.0, known: Known = None) -> pm.Model:
    """k-means: E is the sum of squared distances to the means of exactly k non-empty clusters.

    At beta = 1 / (2 sigma^2) it is the likelihood of spherical Gaussian clusters with std sigma.
    A sweep takes O(n k d) time.

    Parameters
    ----------
    data
        Points with d columns.
    k
        The number of clusters, none of them empty.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    References
    ----------
    Lloyd (1982), Least squares quantization in PCM.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.kmeans(points, 2), [0, 0, 0, 1, 1, 1]), 3)
    16.0
    """
    return as_model(build_kmeans_energy(as_points(data, "kmeans"), k, known), beta)

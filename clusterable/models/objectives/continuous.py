"""k-median and k-center with centers anywhere in space, rather than on the items."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.op import Op

from clusterable.data.convert import as_points
from clusterable.data.preprocessing.centers import compute_cluster_cost
from clusterable.errors import InputError
from clusterable.models.assembly import as_model
from clusterable.models.energy import Energy, Parameters
from clusterable.models.objectives.pairwise_inputs import build_nonempty_space
from clusterable.models.prior import Known

MAX_ITEMS = 1000
_TYPICAL_ITERATIONS = 30  # iterations to find one center


@dataclass(frozen=True, eq=False)
class ContinuousEnergy(Energy):
    """E = the sum of distances to each cluster's geometric median, or the `largest` radius."""

    points: np.ndarray
    largest: bool

    @property
    def work(self) -> float:
        return self.space.n**2 * (self.points.shape[1] + 4.0) * _TYPICAL_ITERATIONS

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> Any:
        return _ContinuousCost(self.largest)(pt.as_tensor(self.points), labels)


def continuous_kmedian(data: Any, k: int, *, beta: float = 1.0, known: Known = None) -> pm.Model:
    """k-median with centers anywhere in space.

    E is the sum of the Euclidean distances from the items to their clusters' geometric medians,
    which Weiszfeld's iteration finds. It lies between half the energy of `kmedian` and all of it.
    A sweep solves for n k medians, in O(n^2 d) time for each step of the iteration.

    Parameters
    ----------
    data
        At most 1,000 points.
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
    Vardi and Zhang (2000), The multivariate L1-median and associated data depth.

    Examples
    --------
    >>> import clusterable as cl
    >>> square = [[0.0, 0.0], [0.0, 2.0], [2.0, 0.0], [2.0, 2.0]]
    >>> model = cl.models.continuous_kmedian([*square, [9.0, 9.0]], 2)
    >>> round(cl.energy(model, [0, 0, 0, 0, 1]), 3)  # four half diagonals
    5.657
    """
    return _build_model("continuous_kmedian", data, k, False, beta, known)


def continuous_kcenter(data: Any, k: int, *, beta: float = 1.0, known: Known = None) -> pm.Model:
    """k-center with centers anywhere in space.

    E is the largest radius among the smallest balls that enclose each cluster. It lies between
    half the energy of `kcenter` and all of it. A sweep solves for n k balls, in O(n^2 d) time for
    each step of the iteration.

    Parameters
    ----------
    data
        At most 1,000 points.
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
    Yildirim (2008), Two algorithms for the minimum enclosing ball problem.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> round(cl.energy(cl.models.continuous_kcenter(points, 2), [0, 0, 0, 1, 1, 1]), 9)
    2.5
    """
    return _build_model("continuous_kcenter", data, k, True, beta, known)


def _build_model(
    name: str, data: Any, k: int, largest: bool, beta: float, known: Known
) -> pm.Model:
    points = as_points(data, name)
    if len(points.items) > MAX_ITEMS:
        raise InputError(
            f"{name} requires data with at most {MAX_ITEMS:,} items; got {len(points.items):,}."
        )
    centered = np.ascontiguousarray(points.values - points.values.mean(axis=0))
    space = build_nonempty_space(points, k, known)
    return as_model(ContinuousEnergy(name, points, space, centered, largest), beta)


class _ContinuousCost(Op):
    """E as a PyTensor Op, since it has no closed form."""

    __props__ = ("largest",)
    itypes, otypes = (pt.dmatrix, pt.lvector), (pt.dscalar,)

    def __init__(self, largest: bool) -> None:
        self.largest = largest

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        points, labels = inputs
        clusters = (points[labels == label] for label in np.unique(labels))
        costs = [compute_cluster_cost(cluster, self.largest) for cluster in clusters]
        outputs[0][0] = np.array(max(costs) if self.largest else sum(costs))

"""Validation of user-supplied block model parameters, and conjugate priors for the others."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform, LogTransform, Transform
from scipy.special import gammaln

from clusterable.errors import InputError
from clusterable.models.blockmodels.covariates import Covariates
from clusterable.models.blockmodels.energy import BlockEnergy
from clusterable.models.blockmodels.parameters import (
    check_matrix,
    check_sizes,
    require_probabilities,
)

POOLING_SHAPE = 2.0
"""Shape of the inverse gamma hyperprior on a prior mean: the least integer with a finite mean."""


def is_variable(value: Any) -> bool:
    return isinstance(value, pt.TensorVariable)


def is_by_group(value: Any) -> bool:
    """Whether a validated parameter is indexed by group, and so breaks the label symmetry."""
    return getattr(value, "ndim", 0) > 0


def check_parameters(
    given: dict[str, Any], n: int, k: int, directed: bool, upper_bound: float | None
) -> dict[str, Any]:
    """Validate each value as None, an array or a variable. Per-node sizes become `memberships`."""
    checked: dict[str, Any] = {}
    for name, value in given.items():
        if name == "sizes" and (isinstance(value, Covariates) or np.ndim(value) == 2):
            checked["sizes"], name = np.full(k, 1 / k), "memberships"
        elif name == "sizes" and k == 1:
            value = np.ones(1)
        shape = {"c_in": (), "c_out": (), "sizes": (k,), "memberships": (n, k)}.get(name, (k, k))
        if is_variable(value):
            value = _check_variable(name, value, shape, directed)
        elif name in ("sizes", "memberships") and not isinstance(value, Covariates | None):
            value = check_sizes(value, *shape)
        elif value is not None and not isinstance(value, Covariates):
            value = _check_range(name, value, k, directed, upper_bound)
        checked[name] = value
    # Kernels index the parameters by position and do not use `memberships`, so it goes last.
    return dict(sorted(checked.items(), key=lambda pair: pair[0] == "memberships"))


def _check_variable(
    name: str, value: Any, shape: tuple[int, ...], directed: bool
) -> pt.TensorVariable:
    if (actual := tuple(value.shape.eval(mode="FAST_COMPILE").tolist())) != shape:
        raise InputError(f"{name} must have shape {shape}; got {actual}.")
    value = pt.specify_shape(value, shape)
    if name in ("sizes", "memberships"):
        return value / value.sum(axis=-1, keepdims=True)
    return value if directed or not shape else pt.triu(value) + pt.triu(value, 1).T


def _check_range(
    name: str, value: Any, k: int, directed: bool, upper_bound: float | None
) -> np.ndarray:
    if name in ("c_in", "c_out"):
        if not 0 <= value <= (upper_bound or np.finfo(float).max):
            raise InputError(f"{name} must lie between 0 and the number of nodes; got {value}.")
        return np.array(float(value))
    matrix = check_matrix(name, value, k, directed, signed=name == "weight_means")
    if name == "affinity" and upper_bound:
        require_probabilities(matrix, int(upper_bound))
    if name == "negative_shares" and matrix.max() > 1:
        raise InputError(f"negative_shares must be at most 1; got {matrix.max():g}.")
    return matrix


def compute_prior_means(n: int, k: int, mean_degree: float, pooled: bool = False) -> np.ndarray:
    """The k x k prior means: `mean_degree` across groups and k times that inside, at most n / 2.

    Equal groups with no edges between them would have that affinity inside. A `pooled` mean adapts
    upward more easily than downward, so across groups it starts k times lower.
    """
    return np.minimum(mean_degree * np.where(np.eye(k), k, 1 / k if pooled else 1), n / 2)


def build_default_prior(
    name: str, energy: BlockEnergy, upper_bound: float | None, dims: tuple[str, ...]
) -> Any:
    """Add the default prior of parameter `name` to the enclosing model."""
    means, directed = energy.prior_means, energy.data.directed
    if name == "sizes":
        return pm.Dirichlet(name, np.ones(len(means)), dims=dims[0])
    if name == "weight_means":
        return _build_matrix_variable(
            name, _IidPrior(pm.Normal.dist, 0.0, 1.0), 0 * means, None, directed, dims
        )
    if name == "negative_shares":
        prior = _IidPrior(pm.Uniform.dist, 0.0, 1.0)
        return _build_matrix_variable(
            name, prior, 0 * means + 0.5, IntervalTransform(lambda *_: (0.0, 1.0)), directed, dims
        )
    entries = IntervalTransform(lambda *_: (0.0, upper_bound)) if upper_bound else LogTransform()
    if name == "affinity":
        affinity_prior = _AffinityPrior(means, upper_bound, energy.pools_means)
        return _build_matrix_variable(name, affinity_prior, means, entries, directed, dims)
    mean = means[0, 0 if name == "c_in" else -1]
    scalar_prior = _AffinityPrior(np.array([[mean]]), upper_bound, False)
    return pm.CustomDist(
        name,
        mean,
        logp=lambda value, _: scalar_prior.logp(value[None, None], np.ones((1, 1), bool)),
        dist=lambda *_: scalar_prior.draw_matrix(1)[0, 0],
        support_point=lambda *_: pt.as_tensor(mean),
        signature="()->()",
        default_transform=entries,
    )


class _IidPrior:
    def __init__(self, family: Callable[..., Any], *parameters: float) -> None:
        self.family, self.parameters = family, parameters

    def logp(self, value: Any, cells: np.ndarray) -> Any:
        return pm.logp(self.family(*self.parameters), value[cells.nonzero()]).sum()

    def draw_matrix(self, k: int) -> Any:
        return self.family(*self.parameters, size=(k, k))


class _AffinityPrior:
    """Exponential rates with `means`. With `upper_bound` n, an affinity is n (1 - exp(-rate / n)).

    If `pooled`, the within-group rates share an inverse gamma mean, and so do the between-group
    rates. Many empty blocks then shrink the mean toward 0, whereas a fixed mean would add one
    expected edge to each. The two means are integrated out.
    """

    def __init__(self, means: np.ndarray, upper_bound: float | None, pooled: bool) -> None:
        self.scales = means / (1 - means / upper_bound) if upper_bound else means
        self.upper_bound = upper_bound
        self.pooled = pooled
        self.inside = np.eye(len(means), dtype=bool)

    def logp(self, value: Any, cells: np.ndarray) -> Any:
        rates = (
            -self.upper_bound * pt.log1p(-value / self.upper_bound) if self.upper_bound else value
        )
        total = rates[cells.nonzero()].sum() / self.upper_bound if self.upper_bound else 0.0
        for mask in filter(np.any, (cells & self.inside, cells & ~self.inside)):
            count, scale = mask.sum(), self.scales[mask][0]
            penalty = rates[mask.nonzero()].sum() / scale
            if self.pooled:
                penalty = (POOLING_SHAPE + count) * pt.log1p(penalty)
                penalty -= gammaln(POOLING_SHAPE + count) - gammaln(POOLING_SHAPE)
            total -= penalty + count * np.log(scale)
        return pt.switch(pt.all(rates >= 0), total, -np.inf)

    def draw_matrix(self, k: int) -> Any:
        rates = self.scales * pm.Exponential.dist(1, size=(k, k))
        if self.pooled:
            rates /= pm.Gamma.dist(POOLING_SHAPE, 1, size=2)[self.inside.astype(int)]
        return (
            -self.upper_bound * pt.expm1(-rates / self.upper_bound) if self.upper_bound else rates
        )


def _build_matrix_variable(
    name: str,
    prior: Any,
    start: np.ndarray,
    entries: Transform | None,
    directed: bool,
    dims: tuple[str, ...],
) -> Any:
    """A k x k variable, symmetric unless `directed`, whose distinct entries follow `prior`."""
    k = len(start)
    cells = np.ones((k, k), bool) if directed else np.tri(k, dtype=bool).T

    def draw_matrix(*_: Any) -> Any:
        drawn = prior.draw_matrix(k)
        return drawn if directed else pt.triu(drawn) + pt.triu(drawn, 1).T

    return pm.CustomDist(
        name,
        start,
        logp=lambda value, _: prior.logp(value, cells),
        dist=draw_matrix,
        support_point=lambda *_: pt.as_tensor(start),
        signature="(k,k)->(k,k)",
        default_transform=_DistinctEntries(cells, entries),
        dims=dims,
    )


class _DistinctEntries(Transform):
    """Map a matrix to the unconstrained vector of its distinct entries."""

    name = "triangle"

    def __init__(self, cells: np.ndarray, entries: Transform | None) -> None:
        self.entries, self.cells = entries, cells.nonzero()
        self.positions = np.zeros(cells.shape, int)
        self.positions.T[self.cells] = self.positions[self.cells] = np.arange(cells.sum())

    def forward(self, value: Any, *inputs: Any) -> Any:
        distinct = value[..., *self.cells]
        return self.entries.forward(distinct) if self.entries else distinct

    def backward(self, value: Any, *inputs: Any) -> Any:
        return (self.entries.backward(value) if self.entries else value)[..., self.positions]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return (self.entries.log_jac_det(value) if self.entries else 0 * value).sum(axis=-1)

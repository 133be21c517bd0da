"""The base class of all objectives and generative models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pytensor.tensor as pt
from scipy import sparse

from clusterable.data.containers import Data
from clusterable.errors import InputError
from clusterable.models.space import LabelSpace

Parameters = dict[str, pt.TensorVariable]
PairForm = Literal["sum", "mean"] | None


class PairCosts(NamedTuple):
    """The energy contributed by each pair of items in the same cluster."""

    matrix: np.ndarray  # symmetric, with a zero diagonal
    lower_bound: float = 0.0  # E with only the negative pair costs included


@dataclass(frozen=True, eq=False)
class Energy(ABC):
    """E(z; parameters) for the labels z of one data set. Lower is better.

    A subclass is a frozen dataclass with `eq=False`. It stores its arrays as fields, implements
    `expression` and `work`, and registers its moves with `register_kernel`. The other methods
    are optional and declare further capabilities.

    Examples
    --------
    >>> import clusterable as cl
    >>> sorted(cl.extend.Energy.__abstractmethods__)
    ['expression', 'work']
    """

    name: str
    """The model's name in error messages and draws."""
    data: Data
    """The points, distances or graph."""
    space: LabelSpace
    """The support and prior of the labels."""
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict, kw_only=True)
    """Parameter names and shapes, in the order of the kernel's parameter vector."""
    inferred: tuple[str, ...] = field(default=(), kw_only=True)
    """The parameters that have the model's built-in prior and that the kernel resamples."""

    generative: ClassVar[bool] = False
    """Whether E is minus the log-likelihood of observed data, so that beta = 1 is the posterior."""
    scores_one_cluster: ClassVar[bool] = True
    """Whether E is finite when all the items share a cluster."""

    collapsed: ClassVar[bool] = False
    """Whether E marginalizes parameters, so that predictive draws must use `replicate`."""

    @abstractmethod
    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        """E as a PyTensor scalar of the int64 vector `labels`."""

    @property
    @abstractmethod
    def work(self) -> float:
        """Approximate multiply-adds per sweep of one replica."""

    def pointwise(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        """Return a generative energy's cost of each observation, for `az.loo`; by default E.

        Each must be -ln p(observation | the rest), with any label that only it informs
        marginalized. They need not sum to E: the labels' log-density has the remainder.
        """
        return self.expression(labels, parameters)

    def simulate(
        self, rng: np.random.Generator, labels: np.ndarray, parameters: dict[str, Any]
    ) -> np.ndarray:
        """Simulate data with the shape of the observed data; generative models only."""
        raise InputError(f"PyMC cannot hold simulated data of {self.name}; use cl.simulate.")

    def replicate(
        self, rng: np.random.Generator, labels: np.ndarray, parameters: dict[str, Any]
    ) -> np.ndarray:
        """Simulate data for a posterior draw, with marginalized parameters given the data."""
        return self.simulate(rng, labels, parameters)

    def suggested_values(self) -> dict[str, np.ndarray]:
        """Return initial values of inferred parameters that override PyMC's initial point."""
        return {}

    def log_prior(self, labels: pt.TensorVariable, parameters: Parameters) -> Any:
        """Return the parameter-dependent part of the labels' log prior."""
        return 0.0

    def draw_prior(self, rng: np.random.Generator, parameters: dict[str, np.ndarray]) -> np.ndarray:
        """Draw labels from a generative model's prior, without side information."""
        if self.space.partition:
            return self.space.draw(rng)
        return rng.integers(self.space.slots, size=self.space.n)

    def gap_error(self, first: np.ndarray, second: np.ndarray) -> float | None:
        """Return the standard error of E(first) - E(second) under resampling of the data.

        Return None if the energy is not a sum over items or edges.
        """
        return None

    def natural_beta(self, labels: np.ndarray) -> float | None:
        """Return the beta at which exp(-beta E) is a likelihood fitted to `labels`, or None."""
        return 1.0 if self.generative else None

    def evidence_offset(self) -> float:
        """Return ln P(data) - (ln Z(1) - ln Z(0)) for a generative energy, or NaN if unknown.

        It is 0 if E equals -ln P(data | labels, parameters) exactly. Otherwise it corrects for a
        constant that E omits or a part of the prior that E includes.
        """
        return 0.0

    @property
    def pair_form(self) -> PairForm:
        """Whether E is a "sum" of `pair_costs`, or a "mean" (each divided by its cluster size)."""
        return None

    def pair_costs(self) -> PairCosts:
        """Return the dense cost matrix; requires a `pair_form`."""
        raise NotImplementedError

    def cut_weights(self) -> sparse.csr_array | None:
        """Return the edge weights if k = 2 and E is a constant plus the uncut weight, or None."""
        return None

    def get_attractive_pairs(self) -> sparse.csr_array | None:
        """Return a mask of pairs such that no split that keeps them together raises E, or None."""
        return None

    def coordinates(self) -> np.ndarray | None:
        """Return the points if E is their k-means objective, or None."""
        return None

    def flatten(self, parameters: dict[str, Any]) -> np.ndarray:
        """Concatenate `parameters` into the kernel's parameter vector."""
        return np.concatenate([np.zeros(0), *(np.ravel(parameters[name]) for name in self.shapes)])

    def unflatten(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Split the last axis of `values` into the parameters."""
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()], dtype=int)
        parts = zip(self.shapes.items(), np.split(values, ends, axis=-1), strict=False)
        return {
            name: part.reshape(*values.shape[:-1], *shape) if shape else part[..., 0]
            for (name, shape), part in parts
        }

"""The interface between the verdict and one representation of a table or a graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pymc as pm

from clusterable.analysis.report.prediction import Predictor
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.models.assembly import as_model
from clusterable.models.prior import Known


class SeparationTest(NamedTuple):
    """The test of one pair of clusters. Without a gap, `z` is standard normal or lower."""

    z: float
    has_power: bool = True
    """False if one of the two clusters is too small for a gap to be detected."""


@dataclass(frozen=True)
class LabelModel:
    """The model that is sampled for a clustering. No label in it is clamped, unless known."""

    kernel: CompiledKernel
    members: np.ndarray
    """The ascending indices of the items in the model: all of them, or a sample of large data."""
    other_probabilities: np.ndarray | None = None
    """The cluster probabilities of the remaining items, in index order."""
    predictor: Predictor | None = None
    """The classifier for new items."""
    build_alternative: Callable[[], "LabelModel"] | None = None
    """Builds a model that assumes no shape of the clusters, if this one assumes any."""
    to_pymc: Callable[[Any, float], pm.Model] = as_model
    """Builds the PyMC model from the kernel's energy and an inverse temperature."""

    def build_pymc_model(self, beta: float) -> pm.Model:
        with pm.Model(model=None):  # independent of any model that the user has open
            return self.to_pymc(self.kernel.energy, beta)


def compute_gain_z(gains: np.ndarray) -> float:
    """Return the mean of independent `gains` in standard errors."""
    return float(gains.mean() / max(gains.std(), 1e-300) * np.sqrt(len(gains)))


class GroupSearch(Protocol):
    """The search for overlapping groups among the members of one cluster.

    An optional `min_stability` attribute overrides the setting of that name for its groups.
    """

    def find_groups(self, rng: np.random.Generator) -> np.ndarray:
        """Fit groups to a new resample and label every member; all 0 for one population."""

    def compute_gains(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return independent held-out log-likelihood ratios of the groups to one population.

        There is one for each member, or for each member of a sample.
        """

    def describe_population(self) -> tuple[str, ...]:
        """Return sentences on any curvature or geometry of the members as one population."""


class Representation(ABC):
    """Labels are int64 codes 0 to k - 1, all in use, one for each of the `n` items.

    The tests may use a subset of the items or edges, but labels always cover all the items.
    """

    name: str
    n: int
    null: str
    """The null hypothesis of `test_pair`, as a noun phrase."""
    notes: tuple[str, ...] = ()
    """Sentences on what was not used as evidence."""

    @abstractmethod
    def resample(self, rng: np.random.Generator) -> "Representation":
        """Return the same items, with a random subset of the rows or edges as evidence."""

    @abstractmethod
    def propose(self, rng: np.random.Generator) -> np.ndarray:
        """Return one random partition that is at least as fine as the clusters."""

    @abstractmethod
    def find_adjacent_pairs(self, labels: np.ndarray) -> np.ndarray:
        """Return the pairs to test, most strongly linked first. They connect all the clusters."""

    @abstractmethod
    def test_pair(self, labels: np.ndarray, first: int, second: int) -> SeparationTest:
        """Test whether a gap separates two clusters, as they are labeled."""

    @abstractmethod
    def divide(self, labels: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
        """Return a good clustering into k, which is more clusters than `labels` has."""

    @abstractmethod
    def complete(self, labels: np.ndarray) -> np.ndarray:
        """Assign each item that is labeled -1 to its nearest cluster."""

    @abstractmethod
    def compute_merge_costs(self, labels: np.ndarray) -> np.ndarray:
        """Return the k x k loss of fit from merging each pair of clusters."""

    @abstractmethod
    def compare_fit(self, labels: np.ndarray, rival: np.ndarray) -> float:
        """Return the number of standard errors by which `labels` fits better than `rival`."""

    @abstractmethod
    def build_group_search(
        self, members: np.ndarray, rng: np.random.Generator
    ) -> GroupSearch | None:
        """Return the search among the items at `members`, or None if none applies."""

    @abstractmethod
    def build_model(self, labels: np.ndarray, known: Known, rng: np.random.Generator) -> LabelModel:
        """Return a model that can represent `labels`, with as many clusters (possibly one)."""

    @abstractmethod
    def build_null(self, rng: np.random.Generator) -> "Representation":
        """Return the same representation of simulated data without clusters."""

    @abstractmethod
    def mark_noise(self, labels: np.ndarray) -> np.ndarray:
        """Return the mask of the items that fit no cluster."""

    def refine(self, labels: np.ndarray) -> np.ndarray:
        """Move boundary items to their best cluster, leaving no cluster empty."""
        return labels

    def build_melting_model(self, labels: np.ndarray, rng: np.random.Generator) -> LabelModel:
        """Return a model that is cheap enough to sample at dozens of temperatures."""
        return self.build_model(labels, None, rng)

    def describe_clusters(self, labels: np.ndarray) -> tuple[str, ...]:
        """Return sentences on what kind of clusters these are."""
        return ()

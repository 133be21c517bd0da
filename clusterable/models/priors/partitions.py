"""Partition priors that depend only on the number of clusters and their sizes.

Each has the form ln P(z) = count_terms[K] + sum of size_terms[m], over the K non-empty clusters
and their sizes m, so a kernel computes move costs from two lookup tables.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np
from scipy.special import gammaln, softmax

from clusterable.errors import InputError

DIRECT_SUM_COUNT = 256
"""`FiniteMixture` sums its series for up to this many clusters. Above it, a recurrence is stable
for every allowed `mean_k`, and takes linear instead of quadratic time."""


class PartitionPrior(ABC):
    """An exchangeable distribution on the partitions of n items."""

    def by_size(self, n: int) -> np.ndarray:
        """Return the log-prior term of one cluster, for sizes 0 to n."""
        return gammaln(np.arange(n + 1) + 1)

    @abstractmethod
    def by_count(self, n: int, max_k: int) -> np.ndarray:
        """Return the log-prior term for 0 to `max_k` clusters."""

    @abstractmethod
    def draw(self, known_counts: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw labels for `count` more items, given `known_counts` in the first clusters."""

    def log_probability(self, sizes: np.ndarray) -> float:
        """Return ln P of one partition with cluster sizes `sizes`."""
        n, used = int(sizes.sum()), int(np.count_nonzero(sizes))
        return float(self.by_count(n, used)[used] + self.by_size(n)[sizes].sum()) if n else 0.0

    def log_mass(self, known_counts: np.ndarray, count: int) -> float:
        """Return ln P of a partition with sizes `known_counts`, summed over `count` more items."""
        return self.log_probability(known_counts)


@dataclass(frozen=True)
class FiniteMixture(PartitionPrior):
    """The mixture of finite mixtures: a random number of components with flat Dirichlet weights.

    Components may be empty. Unlike under the Dirichlet process, the expected number of clusters
    does not grow with the sample size (Miller and Harrison 2018).

    Parameters
    ----------
    mean_k
        The prior mean of the number of components, above 1 and at most 100.
    law
        The distribution of (components - 1): "geometric", or the lighter-tailed "poisson".

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> prior = cl.Prior(partition=cl.FiniteMixture(mean_k=2))
    >>> law = cl.exact(cl.models.modularity(nx.path_graph(4), None, beta=0, known=prior))
    >>> abs(law.log_z) < 1e-9
    True
    """

    mean_k: float = 4.0
    law: str = "geometric"

    def __post_init__(self) -> None:
        if not isinstance(self.mean_k, Real) or not 1 < self.mean_k <= 100:
            raise InputError(f"mean_k must be above 1 and at most 100; got {self.mean_k!r}.")
        if self.law not in ("geometric", "poisson"):
            raise InputError(f'law must be "geometric" or "poisson"; got {self.law!r}.')

    def by_count(self, n: int, max_k: int) -> np.ndarray:
        return _sum_over_components(self, n, max_k)

    def draw(self, known_counts: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        components, log_weights = self._compute_component_terms(
            int(known_counts.sum()), len(known_counts)
        )
        k = rng.choice(components, p=softmax(log_weights))
        weights = rng.dirichlet(1 + np.pad(known_counts, (0, k - len(known_counts))))
        return rng.choice(k, count, p=weights)

    def _compute_component_terms(self, n: int, used: int) -> tuple[np.ndarray, np.ndarray]:
        """Return component counts and their log contributions to `count_terms[used]`."""
        # Each further component multiplies the term by at most (k / (k - used)) (1 - 1 / mean_k).
        k = np.arange(max(used, 1), used + self.mean_k * (used + 8 * np.sqrt(used) + 50))
        log_prior = (k - 1) * np.log1p(-1 / self.mean_k) - np.log(self.mean_k)
        if self.law == "poisson":
            log_prior = (k - 1) * np.log(self.mean_k - 1) - (self.mean_k - 1) - gammaln(k)
        log_labelings = gammaln(k + 1) - gammaln(k - used + 1)
        return k.astype(int), log_prior + log_labelings + gammaln(k) - gammaln(k + n)

    def _compute_previous_ratio(self, n: int, used: int, ratio: float) -> float:
        """Return V(used + 1) / V(used) from `ratio` = V(used + 2) / V(used + 1).

        V is exp(`count_terms`). Its series is hypergeometric, so it has a three-term recurrence.
        """
        rate = self.mean_k - 1
        if self.law == "poisson":
            return rate * (used + 1) / (ratio + used + n - rate)
        return rate * used * (used + 1) / (ratio + self.mean_k * (used + n) - 2 * rate * (used + 1))


@lru_cache(maxsize=64)
def _sum_over_components(prior: FiniteMixture, n: int, max_k: int) -> np.ndarray:
    def sum_series(used: int) -> float:
        return np.logaddexp.reduce(prior._compute_component_terms(n, used)[1])

    terms = [sum_series(used) for used in range(min(max_k, DIRECT_SUM_COUNT) + 1)]
    ratios = [np.exp(sum_series(max_k + 1) - sum_series(max_k))]
    for used in range(max_k - 1, DIRECT_SUM_COUNT - 1, -1):
        ratios.append(prior._compute_previous_ratio(n, used, ratios[-1]))
    return np.append(terms, terms[-1] + np.log(ratios[:0:-1]).cumsum())


@dataclass(frozen=True)
class DirichletProcess(PartitionPrior):
    """The Chinese restaurant process, under which small clusters keep appearing as n grows.

    Parameters
    ----------
    concentration
        The weight of opening a new cluster; an existing cluster's weight is its size.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> prior = cl.Prior(partition=cl.DirichletProcess(concentration=3))
    >>> law = cl.exact(cl.models.modularity(nx.path_graph(4), None, beta=0, known=prior))
    >>> round(float(law.coherence.loc[0, 3]), 2)
    0.25
    """

    concentration: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.concentration, Real) or not 0 < self.concentration < np.inf:
            raise InputError(
                f"concentration must be finite and above 0; got {self.concentration!r}."
            )

    def by_size(self, n: int) -> np.ndarray:
        return gammaln(np.maximum(np.arange(n + 1), 1))

    def by_count(self, n: int, max_k: int) -> np.ndarray:
        alpha = self.concentration
        return np.arange(max_k + 1) * np.log(alpha) + gammaln(alpha) - gammaln(alpha + n)

    def draw(self, known_counts: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        labels = np.repeat(np.arange(len(known_counts)), known_counts).tolist()
        for position in rng.random(count) * (
            known_counts.sum() + np.arange(count) + self.concentration
        ):
            joins_existing = position < len(labels)
            labels.append(
                labels[int(position)] if joins_existing else len(known_counts) + len(labels)
            )
        return np.array(labels[len(labels) - count :], int)


@dataclass(frozen=True)
class FlatWeights(PartitionPrior):
    """Exactly k non-empty clusters, with every list of sizes equally likely."""

    k: int

    def by_count(self, n: int, max_k: int) -> np.ndarray:
        return np.full(max_k + 1, -self._compute_log_total(np.zeros(0, int), n))

    def log_mass(self, known_counts: np.ndarray, count: int) -> float:
        n = int(known_counts.sum()) + count
        return self._compute_log_total(known_counts, count) - self._compute_log_total(
            known_counts[:0], n
        )

    def draw(self, known_counts: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        known_counts = np.pad(known_counts, (0, self.k - len(known_counts)))
        sizes = (known_counts == 0) + rng.multinomial(
            count - np.sum(known_counts == 0), rng.dirichlet(1 + known_counts)
        )
        return rng.permutation(np.repeat(np.arange(self.k), sizes))

    def _compute_log_total(self, known_counts: np.ndarray, count: int) -> float:
        """Return ln sum exp(size_terms) over the assignments of `count` items (a Lah number)."""
        known_total, empty = known_counts.sum(), self.k - np.count_nonzero(known_counts)
        log_insertions = gammaln(count - empty + known_total + self.k) - gammaln(
            known_total + self.k
        )
        log_orderings = gammaln(count + 1) - gammaln(count - empty + 1) - gammaln(empty + 1)
        return float(gammaln(known_counts + 1).sum() + log_insertions + log_orderings)


def resolve_partition_prior(
    choice: object, default: PartitionPrior | None, k: int | None
) -> PartitionPrior | None:
    """Resolve `Prior.partition` to a prior; a result of None means uniform."""
    if choice is None:
        return default
    if isinstance(choice, str) and choice == "uniform":
        return None
    if not isinstance(choice, FiniteMixture | DirichletProcess):
        raise InputError(
            f'partition must be a FiniteMixture, a DirichletProcess or "uniform"; got {choice!r}.'
        )
    if k is not None:
        raise InputError(
            f"{choice} is a prior on the number of clusters, so k must be None; got {k}."
        )
    return choice

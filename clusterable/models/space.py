"""The support and prior of a model's labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from clusterable.models.encoding import canonicalize_labels, pad_names
from clusterable.models.priors.links import MustLinkComponents
from clusterable.models.priors.partitions import PartitionPrior

MAX_SIMD_LABELS = 127


@dataclass(frozen=True, eq=False)
class LabelSpace:
    """Labelings of `items`, with a prior that is not scaled by beta.

    With `k` None the space holds every partition once: known names take the first labels, and the
    rest are numbered in order of first appearance.

    Examples
    --------
    >>> import pandas as pd
    >>> import clusterable as cl
    >>> space = cl.extend.label_space(pd.RangeIndex(5), None)
    >>> space.n, space.slots
    (5, 5)
    """

    items: pd.Index
    """The item ids."""
    k: int | None
    """The number of labels, or None if it is free."""
    nonempty: bool
    """Whether all k labels must be used."""
    sizes: np.ndarray | None
    """The maximum size of each cluster."""
    names: tuple[Any, ...]
    """The user's names for the first labels."""
    known: np.ndarray
    """Each item's fixed label, or -1."""
    log_odds: np.ndarray
    """(n, k) log prior of each label, at most 0; no rows if it is flat."""
    links: sparse.csr_array
    """Log prior of "together" over "apart"; infinite for a hard link."""
    partition: PartitionPrior | None = None
    """The prior on the clusters' sizes, unless it is flat."""
    most: int | None = None
    """The maximum number of clusters if k is None."""
    background: bool = False
    """Whether label 0 is an outlier component. The prior adds a pseudo-item to it, so it is never
    empty or merged."""
    cools_partition: bool = False
    """Whether kernels add -ln `partition` to the energy, as a MAP search requires."""
    anchored: bool = False
    """Whether the known items are clamped cores of fitted clusters, which keep their labels."""

    @property
    def n(self) -> int:
        return len(self.items)

    @property
    def slots(self) -> int:
        """The number of possible labels."""
        return self.k or min(self.most or self.n + 1, self.n + self.background)

    @property
    def dtype(self) -> np.dtype:
        """The smallest signed integer type that holds a label."""
        return np.min_scalar_type(-self.slots - 1)

    @cached_property
    def movable(self) -> np.ndarray:
        return np.flatnonzero(self.known < 0).astype(np.uint32)

    @property
    def taken(self) -> np.ndarray:
        """The number of known items per name, including the background's pseudo-item."""
        counts = np.bincount(self.known[self.known >= 0], minlength=len(self.names))
        counts[:1] += self.background
        return counts

    @cached_property
    def partition_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The partition prior's terms by size and by number of clusters; empty if it is flat."""
        if self.partition is None:
            return np.zeros(0), np.zeros(0)
        n = self.n + self.background
        return self.partition.by_size(n + 1), self.partition.by_count(n, self.slots + 1)

    def partition_log_prior(self, labels: np.ndarray) -> float:
        """Return the partition prior's contribution to the log prior."""
        sizes = np.bincount(labels)
        sizes[0] += self.background
        return self.partition.log_probability(sizes) if self.partition else 0.0

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Draw labels from the partition prior, conditional on the known labels."""
        assert self.partition is not None
        labels = self.known.copy()
        while True:
            labels[self.movable] = self.partition.draw(self.taken, len(self.movable), rng)
            if (drawn := canonicalize_labels(labels, len(self.names))).max() < self.slots:
                return drawn

    @property
    def room(self) -> np.ndarray:
        """The maximum size of each cluster; the total item count if `sizes` is None."""
        return np.full(self.slots, self.n + self.background) if self.sizes is None else self.sizes

    @property
    def has_hard_links(self) -> bool:
        return bool(np.isinf(self.links.data).any())

    @cached_property
    def must_link(self) -> MustLinkComponents:
        return MustLinkComponents.from_space(self)

    @property
    def unconstrained(self) -> bool:
        """Whether a SIMD kernel with single-site updates can sample the space."""
        k_in_range = self.k is not None and 2 <= self.k <= MAX_SIMD_LABELS
        return k_in_range and self.sizes is None and self.links.nnz == 0 and self.partition is None

    def split_clusters(self, labels: np.ndarray, pairs: sparse.csr_array) -> np.ndarray:
        """Split each cluster into its components under `pairs`, known labels and positive links.

        Return `labels` unchanged if k is too small, or if the prior could oppose the split.
        """
        if self.partition or self.sizes is not None or len(self.log_odds):
            return labels
        first, second = (pairs + (self.links > 0)).nonzero()
        is_internal, known = labels[first] == labels[second], np.flatnonzero(self.known >= 0)
        # Node n + c joins the items that are known to have label c.
        first = np.append(first[is_internal], known)
        second = np.append(second[is_internal], self.n + self.known[known])
        size = self.n + len(self.names)
        graph = sparse.csr_array((np.ones(len(first)), (first, second)), (size, size))
        components = np.roll(connected_components(graph, directed=False)[1], len(self.names))
        pieces = canonicalize_labels(components)[len(self.names) :]
        is_split = len(np.unique(pieces)) > len(np.unique(labels))
        return pieces if is_split and pieces.max() < self.slots else labels

    def named(self, labels: np.ndarray) -> pd.Series:
        """Return `labels` as a Series indexed by item id, with the user's cluster names if any."""
        if self.names:
            labels = self.cluster_names(int(labels.max()) + 1)[labels]
        else:
            labels = labels.astype(np.int64)
        return pd.Series(np.asarray(labels), self.items, name="cluster")

    def cluster_names(self, count: int) -> pd.Index:
        """Return the known names, padded to length `count` with unused integers."""
        return pad_names(self.names, count)

    def log_prior(self, labels: pt.TensorVariable) -> pt.TensorVariable:
        """Return the unnormalized log prior of int64 `labels` (last axis); -inf if infeasible."""
        feasible = pt.all((labels >= 0) & (labels < self.slots), axis=-1)
        labels = pt.clip(labels, 0, self.slots - 1)
        total = pt.zeros(feasible.shape)
        if (fixed := np.flatnonzero(self.known >= 0)).size:
            feasible &= pt.all(pt.eq(labels[..., fixed], self.known[fixed]), axis=-1)
        if labels.ndim == 1:  # avoids an (n, slots) array
            counts = pt.zeros(self.slots, "int64")[labels].inc(1)
        else:
            counts = pt.eq(labels[..., None], np.arange(self.slots)).sum(axis=-2)
        counts += (np.arange(self.slots) == 0) * int(self.background)
        if self.partition is not None:
            size_terms, count_terms = map(pt.as_tensor, self.partition_tables)
            total += size_terms[counts].sum(axis=-1) + count_terms[(counts > 0).sum(axis=-1)]
        if self.k is None:
            feasible &= self._is_canonical(labels)
        elif self.nonempty or self.sizes is not None:
            feasible &= pt.all(counts > 0 if self.sizes is None else counts <= self.sizes, axis=-1)
        if len(self.log_odds):
            cells = np.arange(self.n) * self.slots + labels
            total += pt.as_tensor(self.log_odds.ravel())[cells].sum(axis=-1)
        if self.links.nnz:
            pairs = sparse.triu(self.links, format="coo")
            together = pt.eq(labels[..., pairs.row], labels[..., pairs.col])
            total -= pt.switch(pt.eq(together, pairs.data > 0), 0, np.abs(pairs.data)).sum(axis=-1)
        return pt.switch(feasible, total, -np.inf)

    def _is_canonical(self, labels: pt.TensorVariable) -> pt.TensorVariable:
        # A running maximum by doubling, since PyTensor has no cumulative maximum.
        running_max = pt.maximum(labels, len(self.names) - 1)
        for shift in 2 ** np.arange(max(self.n - 1, 1).bit_length()):
            shifted_max = pt.maximum(running_max[..., shift:], running_max[..., :-shift])
            running_max = pt.concatenate([running_max[..., :shift], shifted_max], axis=-1)
        steps = running_max[..., 1:] - running_max[..., :-1]
        return (labels[..., 0] <= len(self.names)) & pt.all(steps <= 1, axis=-1)

"""The evidence for clusters against a random graph with the same degrees, in nats.

A clustering's gain is its log-likelihood ratio, and its cost is the log of the number of similar
clusterings. In a random graph *any* gain exceeds its cost by x with probability at most exp(-x),
so the bound holds however the labels were selected.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import gammaln, log_expit, logit, ndtri_exp, xlogy

from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.data.edge_layers import compress_weights, compute_weight_unit
from clusterable.data.preprocessing.diffusion import compute_spectral_radius
from clusterable.data.preprocessing.graph_statistics import compute_strengths, get_csr_arrays


def convert_to_z(nats: float) -> float:
    """Return the z whose upper tail has odds of exp(-nats)."""
    return float(-ndtri_exp(log_expit(-np.clip(nats, -700, None))))


def _compute_pair_rates(totals: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return the expected weight of two nodes of degree 1, from the sum of degrees and squares."""
    return totals / np.maximum(totals**2 - squares, 1e-300)


@dataclass(frozen=True, eq=False)
class EdgeWeights:
    """A symmetric matrix whose positive and negative edges have separate degrees."""

    matrix: sparse.csr_array

    @classmethod
    def from_graph(cls, graph: Graph) -> "EdgeWeights":
        matrix = graph.adjacency.copy()
        if matrix.nnz:
            matrix.data = compress_weights(matrix.data, compute_weight_unit(graph))
        return cls(matrix)

    @property
    def n(self) -> int:
        return self.matrix.shape[0]

    @property
    def is_large(self) -> bool:
        return self.matrix.nnz > SETTINGS.large_graph_entries

    @cached_property
    def is_random(self) -> bool:
        """Whether this is a forest or has no outlying eigenvalue; far cheaper than a search."""
        if self.matrix.nnz < 2 * self.n:
            return True
        counts = self.matrix / self.dispersion
        layers = [counts, abs(counts)] if self.degrees[1].any() else [counts]
        return max(map(compute_spectral_radius, layers)) < SETTINGS.max_random_radius

    @cached_property
    def degrees(self) -> np.ndarray:
        """By sign and node."""
        return compute_strengths(get_csr_arrays(self.matrix), np.zeros(self.n, np.int64))[:, 0]

    @cached_property
    def node_weights(self) -> np.ndarray:
        return self.degrees.sum(axis=0)

    @cached_property
    def dispersion(self) -> float:
        """The variance of the weights over their mean; 1 for a sparse unweighted graph."""
        totals, squares = self.degrees.sum(axis=1), (self.degrees**2).sum(axis=1)
        if not totals.any():
            return 1.0
        # A pair's expected weight is the product of the `scaled` degrees; there are no loops.
        scaled = self.degrees * np.sqrt(_compute_pair_rates(totals, squares))[:, None]
        signs, weights = np.array([1, -1]), self.matrix.data
        explained = signs @ [row @ (self.matrix @ row) if row.any() else 0.0 for row in scaled]
        expected = signs @ (scaled @ scaled.T) ** 2 @ signs - np.sum((signs @ scaled**2) ** 2)
        residual = weights @ weights - 2 * explained + expected
        return float(max(residual, 1e-6 * weights @ weights) / totals.sum())

    @cached_property
    def redundancy(self) -> float:
        """Edges per independent choice: s / 2 in a clique of s, and 1 without excess triangles."""
        pattern = (self.matrix > 0).astype(np.float32)
        if not pattern.nnz:
            return 1.0
        degrees, stride = np.diff(pattern.indptr), 1 + 10 * pattern.nnz // SETTINGS.edge_sample_size
        first, second = (nodes[::stride] for nodes in pattern.nonzero())
        common = (pattern[first] * pattern[second]).sum(axis=1)
        expected = np.sum((degrees / pattern.nnz) ** 2) * degrees[first] * degrees[second]
        expected = np.minimum(expected, np.minimum(degrees[first], degrees[second]) - 1)
        return float(1 / np.mean((2 + expected) / (2 + np.maximum(common, expected))))

    @cached_property
    def overall(self) -> "BlockStatistics":
        return self.summarize(np.zeros(self.n, np.int64))

    def take_pair(
        self, first: np.ndarray, second: np.ndarray
    ) -> tuple["EdgeWeights", "BlockStatistics"]:
        """Return the subgraph of the nodes `first` and then `second`, and their statistics."""
        nodes = np.concatenate([first, second])
        pair = EdgeWeights(self.matrix[nodes][:, nodes])
        return pair, pair.summarize(np.repeat([0, 1], [len(first), len(second)]))

    def summarize(self, labels: np.ndarray) -> "BlockStatistics":
        strengths = compute_strengths(get_csr_arrays(self.matrix), labels)
        sums = np.array([[np.bincount(labels, row) for row in sign] for sign in strengths])
        squares = np.array([np.bincount(labels, row**2) for row in self.degrees])
        sizes = np.bincount(labels)
        return BlockStatistics(sums[:, 0], sums.sum(axis=1), squares, sizes, self.dispersion)

    def summarize_cut(self, nodes: np.ndarray, internal: np.ndarray) -> "BlockStatistics":
        """Return the statistics of `nodes`, whose `internal` weight is known, and the others."""
        degrees = self.degrees[:, nodes]
        volume, squares = degrees.sum(axis=1), (degrees**2).sum(axis=1)
        remainder = np.maximum(self.overall.totals - volume, 0)
        return BlockStatistics(
            np.column_stack([internal, np.maximum(remainder - volume + internal, 0)]),
            np.column_stack([volume, remainder]),
            np.column_stack([squares, self.overall.squares[:, 0] - squares]),
            np.array([len(nodes), self.n - len(nodes)]),
            self.dispersion,
        )


@dataclass(frozen=True)
class BlockStatistics:
    """Sums by sign and cluster: the `internal` weight, the degrees and their `squares`."""

    internal: np.ndarray
    volumes: np.ndarray
    squares: np.ndarray
    sizes: np.ndarray
    dispersion: float

    @property
    def totals(self) -> np.ndarray:
        return self.volumes.sum(axis=1)

    @property
    def pair_rates(self) -> np.ndarray:
        return _compute_pair_rates(self.totals, self.squares.sum(axis=1))

    @property
    def expected(self) -> np.ndarray:
        return np.maximum(self.volumes**2 - self.squares, 0) * self.pair_rates[:, None]

    def compute_gain(self, is_pooled: bool = False) -> float:
        """Negative if the edges avoid the clusters. If `is_pooled`, all have the same density."""
        observed, expected = self.internal, self.expected
        inside, expected_inside = observed.sum(axis=1), expected.sum(axis=1)
        if is_pooled:
            observed, expected = inside[:, None], expected_inside[:, None]
        counts = np.column_stack([observed, np.maximum(self.totals - inside, 0)])
        means = np.maximum(np.column_stack([expected, self.totals - expected_inside]), 1e-100)
        deviances = np.maximum((xlogy(counts, counts / means) - counts + means).sum(axis=1), 0)
        # One sign may be the complement of the other, so they are combined into a single score.
        roots = np.sqrt(deviances * self.totals / (self.totals.sum() or 1))
        score = roots @ (np.sign(inside - expected_inside) * [1, -1])
        return float(score * abs(score) / 2 / self.dispersion)

    @property
    def cost(self) -> float:
        """The description length of the partition: its sizes, and then its members."""
        sizes = self.sizes[self.sizes > 0]
        n, k = sizes.sum(), len(sizes)
        size_cost = gammaln(n) - gammaln(k) - gammaln(n - k + 1)
        return float(size_cost + gammaln(n + 1) - gammaln(sizes + 1).sum() - gammaln(k + 1))

    @property
    def beta(self) -> float:
        """The log odds ratio, per unit of weight, of an edge's agreeing with the clusters."""
        inside = np.array([self.internal.sum(axis=1), self.expected.sum(axis=1)])
        # Half an edge on each side keeps the odds finite when none disagrees.
        agreeing = inside[:, 0] + self.totals[1] - inside[:, 1] + self.dispersion
        observed, expected = logit(agreeing / (self.totals.sum() + 2 * self.dispersion))
        return float((observed - expected) / self.dispersion)

    def compute_null_weight(self, resolution: float | None = None) -> float:
        """By default at the resolution where modularity is a likelihood (Newman 2016)."""
        if resolution is None:
            inside = np.array([self.internal[0].sum(), self.expected[0].sum()]) + self.dispersion
            observed, expected = inside / (self.totals[0] + 2 * self.dispersion)
            high, low = observed / expected, (1 - observed) / (1 - expected)
            resolution = (high - low) / np.log(high / low) if high > low + 1e-9 else 1.0
        rates = self.pair_rates * (self.totals / (self.totals.sum() or 1)) ** 2
        return float(max(rates @ [resolution, -1], 0))

"""Belief propagation on arrays, for the unnormalized distribution

    prod_i prior_i[z_i]  prod_edges factor_ij[z_i, z_j]  prod_{i<j} exp(-m_i m_j R[z_i, z_j]).

Edges pass messages. The last term, with node weights m and dense coupling R, couples all pairs
weakly and is treated in the mean-field approximation.
"""

import math

import numpy as np
from scipy import sparse

from clusterable._numba.simd import allocate_aligned
from clusterable.errors import InputError
from clusterable.inference.bp import sweeps

MAX_GROUPS = 64
MAX_BYTES = 8 * 2**30
BITS_PER_NAT = 1 / math.log(2)


def get_simd_width(k: int) -> int:
    """Return the SIMD width for k labels: a power of two, at least 2."""
    return max(2, 1 << (k - 1).bit_length())


class SweepOrder:
    """A graph renumbered for sweeping; any number of runs can share it.

    Nodes are shuffled, then sorted by degree within short chunks to help branch prediction in the
    neighbor loops. `order` lists the original node indices in their new order.
    """

    def __init__(self, adjacency: sparse.csr_array, rng: np.random.Generator) -> None:
        n, degrees = adjacency.shape[0], np.diff(adjacency.indptr)
        shuffled = rng.permutation(n)
        chunk = np.arange(n) // min(1 + n // 32, 512)
        self.order = shuffled[np.argsort(chunk * n + degrees[shuffled], kind="stable")]
        self.positions = np.empty(n, np.int32)
        self.positions[self.order] = np.arange(n)
        rows = adjacency[self.order]
        # A transpose is a counting sort. A second one maps each edge to its reverse direction.
        renumbered = (rows.data, self.positions[rows.indices], rows.indptr.astype(np.int32))
        self.adjacency = sparse.csr_array(sparse.csc_array(renumbered, (n, n)))
        pattern = self.adjacency.indices, self.adjacency.indptr
        slots = sparse.csr_array((np.arange(adjacency.nnz, dtype=np.uint32), *pattern), (n, n))
        self.reverse = np.pad(slots.tocsc().data, (0, int(sweeps.PREFETCH_DISTANCE)))
        self.degrees = degrees[self.order]


class Propagation:
    """Messages on `layout`, initialized from `initial_marginals`. Rows are in layout order.

    `factor_ids` maps each stored entry of `layout.adjacency` to its edge factor. Terms whose
    relative contribution to a message is below `precision` may be skipped.
    """

    def __init__(
        self,
        layout: SweepOrder,
        node_weights: np.ndarray,
        initial_marginals: np.ndarray,
        factor_ids: np.ndarray | None = None,
        precision: float = 1e-17,
    ) -> None:
        (n, self.k), self.precision = initial_marginals.shape, precision
        width = get_simd_width(self.k)
        self.lanes = (0,) * width
        # Nodes between mean-field refreshes: few enough that the totals change little meanwhile.
        self.refresh_interval = int(np.clip(n / (8 * max(layout.degrees.mean(), 32)), 1, 32))
        factor_ids = np.empty(0, np.uint32) if factor_ids is None else factor_ids.astype(np.uint32)
        indptr = layout.adjacency.indptr.astype(np.uint32)
        self.graph = sweeps.GraphArrays(
            indptr, layout.reverse, factor_ids, node_weights.astype(float)
        )
        row_counts = layout.adjacency.nnz, n, 3, int(layout.degrees.max()), width, width
        arrays = (allocate_aligned((row_count, width), float) for row_count in row_counts)
        self.state = sweeps.MessageState(*arrays)
        self.marginals[:] = initial_marginals
        self.state.marginals.take(layout.adjacency.indices, 0, self.state.messages, mode="clip")
        self.state.totals[0] = node_weights @ self.state.marginals

    @property
    def marginals(self) -> np.ndarray:
        return self.state.marginals[:, : self.k]

    def set_potentials(
        self, log_factors: np.ndarray, dense_coupling: np.ndarray, log_prior: np.ndarray
    ) -> None:
        """Set a k x k `log_factors` per factor id, and a per-node or shared `log_prior`.

        A Potts factor may be given as two values, for equal and unequal labels. A message then
        takes O(k) time instead of O(k^2), but `get_counts` is not available.
        """
        k, width = self.k, len(self.lanes)
        log2_factors = log_factors.reshape(len(log_factors), -1)
        self.log_scales = log2_factors.max(axis=1)
        log2_factors = np.maximum(
            (log2_factors - self.log_scales[:, None]) * BITS_PER_NAT, sweeps.MIN_LOG2_FACTOR
        )
        if log_factors.ndim == 2:
            factors, potts = np.zeros((0, width, width)), np.exp2(log2_factors)
        else:
            factors, potts = np.zeros((len(log2_factors), width, width)), np.zeros((0, 2))
            factors[:, :k, :k], factors[:, :k, k:] = np.exp2(log2_factors).reshape(-1, k, k), 1
        padded_coupling = np.zeros((width, width))
        padded_coupling[:k, :k] = dense_coupling * BITS_PER_NAT
        prior = np.full((len(log_prior), width), -np.inf)
        prior[:, :k] = log_prior * BITS_PER_NAT
        rescale_interval = int(1000 / (1 - log2_factors.min()))
        cutoff = self.precision * 2 ** log2_factors.min()
        self.potentials = sweeps.Potentials(
            factors, potts, padded_coupling, prior, rescale_interval, cutoff
        )

    def run_sweep(self, damping: float = 0.0, count: bool = False) -> float:
        """Update every message once; return the mean absolute change of a message or marginal."""
        if count:
            self.state.edge_counts[:] = self.state.self_pairs[:] = 0
        arrays = self.graph, self.potentials, self.state, self.lanes
        total_change = sweeps.run_sweep(*arrays, self.refresh_interval, damping, count)
        return total_change / (len(self.state.messages) + len(self.state.marginals))

    def get_counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return expected edge counts, pair weights and group sizes from the last counted sweep.

        The first two are k x k, over ordered node pairs. Every edge must have the same factor.
        """
        k, totals = self.k, self.state.totals[0, : self.k]
        edges = self.state.edge_counts[:k, :k] * self.potentials.factors[0, :k, :k]
        pairs = np.outer(totals, totals) - self.state.self_pairs[:k, :k]
        group_sizes = self.state.totals[2, :k].copy()
        return (edges + edges.T) / 2, np.maximum(pairs + pairs.T, 0) / 2, group_sizes

    def compute_log_z(self) -> float:
        """Return the Bethe approximation to the log partition function."""
        factor_ids, slot_count = self.graph.factor_ids, len(self.state.messages)
        log_scales = self.log_scales
        scales = log_scales[factor_ids].sum() if len(factor_ids) else log_scales[0] * slot_count
        arrays = self.graph, self.potentials, self.state, self.lanes
        return float(sweeps.compute_log_z(*arrays) + scales / 2)


def estimate_bytes(adjacency: sparse.csr_array, k: int, factor_count: int = 1) -> int:
    width = get_simd_width(k)
    return 8 * width * (adjacency.nnz + 2 * adjacency.shape[0] + factor_count * width)


def check_size(adjacency: sparse.csr_array, k: int, factor_count: int = 1) -> None:
    """Raise InputError, before allocating, if `Propagation` would exceed its k or memory limit."""
    if k > MAX_GROUPS:
        raise InputError(f"Belief propagation supports at most {MAX_GROUPS} groups; got k={k}.")
    if (byte_count := estimate_bytes(adjacency, k, factor_count)) > MAX_BYTES:
        raise InputError(
            f"Belief propagation with {k} groups on {adjacency.nnz // 2} edges needs "
            f"{byte_count / 2**30:.0f} GB, and its limit is {MAX_BYTES // 2**30} GB."
        )

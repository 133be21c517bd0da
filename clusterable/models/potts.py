"""Potts energies: sums over the pairs of items that are in the same group."""

from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from scipy import sparse

from clusterable.models.energy import Energy, PairCosts, PairForm, Parameters

MIN_MOVED_NODES = 20


@dataclass(frozen=True, eq=False)
class PottsEnergy(Energy):
    """E = constant + sum over pairs i < j in one group of (weights_ij + repulsion m_i m_j).

    The rank-one term in the node weights m (`masses`) covers the pairs without an edge and needs
    only one total per group. Kernels for this class are already registered.

    Examples
    --------
    >>> import networkx as nx
    >>> import numpy as np
    >>> import clusterable as cl
    >>> graph = cl.as_data(nx.path_graph(3))
    >>> space = cl.extend.label_space(graph.items, 2)
    >>> uncut = cl.extend.PottsEnergy("uncut", graph, space, graph.adjacency, np.ones(3))
    >>> cl.energy(cl.extend.as_model(uncut, beta=1), [0, 0, 1])
    1.0
    """

    weights: sparse.csr_array
    """Symmetric edge weights with a zero diagonal."""
    masses: np.ndarray
    """Node weights, one per item."""
    repulsion: float = 0.0
    """Null-model weight: the energy of two items of unit weight in the same group."""
    constant: float = 0.0
    """E when all groups are singletons."""

    @property
    def work(self) -> float:
        return self.weights.nnz + self.space.n * (self.space.k or np.sqrt(self.space.n))

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        edges = sparse.triu(self.weights, format="coo")
        first, second = map(pt.as_tensor, edges.coords)  # PyTensor scans a bare index in Python
        edge_energy = pt.sum(edges.data * pt.eq(labels[first], labels[second]))
        if not self.repulsion:
            return self.constant + edge_energy
        totals = pt.zeros(self.space.slots)[labels].inc(self.masses)
        pairs = (pt.sum(totals**2) - self.masses @ self.masses) / 2
        return self.constant + edge_energy + self.repulsion * pairs

    @property
    def pair_form(self) -> PairForm:
        return "sum"

    def pair_costs(self) -> PairCosts:
        matrix = self.weights.toarray() + self.repulsion * np.outer(self.masses, self.masses)
        np.fill_diagonal(matrix, 0)
        lower_bound = self.constant + matrix.clip(max=0).sum() / 2
        # If `constant` was chosen to make the bound zero, discard the rounding residual.
        return PairCosts(
            matrix, lower_bound if abs(lower_bound) > 1e-14 * abs(self.constant) else 0.0
        )

    def cut_weights(self) -> sparse.csr_array | None:
        return self.weights if self.space.k == 2 and not self.repulsion else None

    def get_attractive_pairs(self) -> sparse.csr_array | None:
        return self.weights < 0 if self.repulsion >= 0 and self.masses.min() >= 0 else None

    def gap_error(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return the larger of the standard errors due to edge noise and to node sampling.

        Node sampling dominates on a continuum, where edges are noise-free. It is estimated only
        if at least `MIN_MOVED_NODES` nodes change cluster.
        """
        weights = self.weights
        change = mask_internal_edges(weights, first).view(np.int8) - mask_internal_edges(
            weights, second
        )
        differences = weights.data * change
        edge_variance = differences @ differences / 2
        contingency = sparse.coo_array((np.ones(len(first)), (first, second))).tocsr()
        if len(first) - min(contingency.max(axis=axis).sum() for axis in (0, 1)) < MIN_MOVED_NODES:
            return float(np.sqrt(edge_variance))
        node_deltas = sparse.csr_array(
            (differences, weights.indices, weights.indptr), weights.shape
        ).sum(axis=1)
        first_totals, second_totals = (
            np.bincount(labels, self.masses)[labels] for labels in (first, second)
        )
        node_deltas += self.repulsion * self.masses * (first_totals - second_totals)
        # Summing over nodes counts each edge's own variance twice.
        return float(np.sqrt(max(edge_variance, len(first) * node_deltas.var() - edge_variance)))


def mask_internal_edges(adjacency: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return, for each stored entry of `adjacency`, whether its endpoints have the same label."""
    labels = labels.astype(np.min_scalar_type(labels.max()))  # a narrow dtype avoids cache misses
    return np.repeat(labels, np.diff(adjacency.indptr)) == labels[adjacency.indices]

"""The route for cuts: sparsification by effective resistance, then belief propagation."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from clusterable.analysis.inputs import require_max_items
from clusterable.analysis.model_inputs import has_size_constraints
from clusterable.errors import InputError
from clusterable.inference.bp.engine import Propagation, SweepOrder
from clusterable.models.energy import Energy

MAX_ITEMS = 500


def compute_by_sparsified_bp(
    energy: Energy,
    beta: float,
    rng: np.random.Generator,
    *,
    error: float | None = None,
    max_sweeps: int = 2000,
    tolerance: float = 1e-8,
) -> np.ndarray:
    """Clamp each node in turn, and take its row from the belief propagation marginals.

    If `error` is given, the graph is first sparsified to about n ln n / error^2 edges. That
    preserves cut weights, but fewer, heavier edges give a colder, more frustrated model.
    The route is exact on a tree, and overconfident on a graph with short cycles. It takes n runs
    of belief propagation, for at most 500 nodes.
    """
    n, graph = energy.space.n, energy.cut_weights()
    if graph is None or has_size_constraints(energy.space, -graph):
        raise InputError(
            'The "sparsified_bp" route requires a cut with two sides of any size; '
            f"got {energy.name}."
        )
    require_max_items(n, MAX_ITEMS, 'The "sparsified_bp" route')
    # Contract the known nodes to one, flipping the edge signs of those with the second label.
    known = energy.space.known
    merged_into = np.where(known >= 0, (known >= 0).argmax(), np.arange(n))
    signs = np.where(known == 1, -1.0, 1.0)
    members = sparse.csr_array((signs, (np.arange(n), merged_into)), (n, n))
    upper = sparse.triu(members.T @ graph @ members, 1, "csr")
    graph = upper + upper.T if error is None else sparsify_graph(upper + upper.T, error, rng)
    # Solve components separately: one without a clamped node would break symmetry at random.
    component_count, components = csgraph.connected_components(graph)
    matrix = (1 + np.eye(n)) / 2
    for component in range(component_count):
        if len(nodes := np.flatnonzero(components == component)) > 1:
            layout = SweepOrder(graph[nodes][:, nodes], rng)
            ordered = nodes[layout.order]
            matrix[np.ix_(ordered, ordered)] = _compute_clamped_marginals(
                layout, beta, max_sweeps, tolerance
            )
    correlations = (matrix + matrix.T - 1)[np.ix_(merged_into, merged_into)]
    return (1 + np.outer(signs, signs) * correlations) / 2


def sparsify_graph(
    adjacency: sparse.csr_array, error: float, rng: np.random.Generator
) -> sparse.csr_array:
    """Draw edges in proportion to weight times effective resistance, and reweight them.

    Every cut keeps its expected weight, and is likely within a factor of about 1 +- error of it.
    A graph with no more edges than the sample size is returned unchanged. O(n^3) time.
    """
    if not error > 0:
        raise InputError(f"error must be positive; got {error}.")
    n, edges = adjacency.shape[0], sparse.triu(adjacency, format="coo")
    draw_count = int(np.ceil(n * np.log(n) / error**2))
    if edges.nnz <= draw_count:
        return adjacency
    inverse = linalg.pinvh(csgraph.laplacian(abs(adjacency).toarray()))
    resistances = inverse.diagonal()[edges.row] + inverse.diagonal()[edges.col]
    probabilities = abs(edges.data) * (resistances - 2 * inverse[edges.row, edges.col])
    probabilities = (
        probabilities.clip(np.finfo(float).eps) / probabilities.clip(np.finfo(float).eps).sum()
    )
    weights = edges.data * rng.multinomial(draw_count, probabilities) / (draw_count * probabilities)
    upper = sparse.csr_array((weights, edges.coords), adjacency.shape)
    return upper + upper.T


def _compute_clamped_marginals(
    layout: SweepOrder, beta: float, max_sweeps: int, tolerance: float
) -> np.ndarray:
    n = len(layout.order)
    weights, edge_types = np.unique(layout.adjacency.data, return_inverse=True)
    rows = np.empty((n, n))
    for node in range(n):
        log_prior = np.zeros((n, 2))
        log_prior[node, 1] = -np.inf
        messages = Propagation(layout, np.ones(n), np.full((n, 2), 0.5), edge_types)
        messages.set_potentials(np.outer(-beta * weights, [1, 0]), np.zeros((2, 2)), log_prior)
        if not any(messages.run_sweep(damping=0.5) < tolerance for _ in range(max_sweeps)):
            raise InputError(
                f"Belief propagation did not converge in max_sweeps={max_sweeps}; "
                "use another route."
            )
        rows[node] = messages.marginals[:, 0]
    return rows

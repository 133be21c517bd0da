"""Positive semidefinite kernel matrices, with defaults that do not depend on the data's scale."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import pdist, squareform

from clusterable.data.containers import Distances
from clusterable.data.convert import as_data
from clusterable.data.points import as_vectors
from clusterable.data.preprocessing.pairwise import (
    apply_to_pairs,
    as_pairwise_input,
    as_square_matrix,
    resolve_function,
)
from clusterable.data.preprocessing.square import TOLERANCE, validate_symmetric
from clusterable.errors import InputError, validate_count

Source = np.ndarray | Distances

# Non-mutual neighbor edges tend to connect the low-density tails of different clusters.
NON_MUTUAL_WEIGHT = 0.02


def kernel_matrix(data: Any, kernel: str | Callable = "rbf", **options: Any) -> np.ndarray:
    """Compute the n x n kernel matrix of the complete rows of `data`, or of Distances.

    - "linear": x . y.
    - "rbf": exp(-d^2 / (2 bandwidth^2)); `bandwidth` is by default the median non-zero distance.
    - "polynomial": (offset + x . y)^degree, with `offset=1` and `degree=2`, after centering the
      points and scaling them to a mean squared norm of 1.
    - "neighbours": the pseudo-inverse of the Laplacian of the nearest-neighbor graph, under
      which squared distance is electrical resistance. It follows clusters of any shape.
    - "geodesic": classical scaling of shortest paths in that graph, as in Isomap.
    - "precomputed": `data` is the matrix, and is validated.
    - a function of two items, which also receives `options`; its matrix is validated.

    `neighbours` sets the graph's number of neighbors, by default 1.6 ln n. An edge that is neither
    mutual nor to one of an item's two nearest neighbors counts as longer. Connected components are
    joined at their closest points by edges longer than any path within a component. Negative
    eigenvalues, which can arise for Distances, are dropped. The two graph kernels, validation and
    any kernel of Distances take O(n^3) time.

    Parameters
    ----------
    data
        Points or distances, of at most 10,000 items.
    kernel
        A name from the list above, or a function.
    **options
        The parameters of that kernel.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.kernel_matrix([[0.0], [1.0], [3.0]], "rbf", bandwidth=1)[0].round(2).tolist()
    [1.0, 0.61, 0.01]
    """
    if kernel == "precomputed":
        return _validate_kernel(*as_square_matrix(data, "kernel"))
    if isinstance(data, str | os.PathLike):
        data = as_data(data)
    if isinstance(data, Distances) and not callable(kernel):
        return resolve_function(kernel, KERNELS, options, "kernel")(data, **options)
    objects = as_pairwise_input(data, "`kernel_matrix`")
    if callable(kernel):
        return _validate_kernel(objects.items, apply_to_pairs(kernel, objects.values, options))
    values = as_vectors(objects.values)
    return resolve_function(kernel, KERNELS, options, "kernel")(values, **options)


def compute_centered_gram(distances: np.ndarray) -> np.ndarray:
    """Return -J D^2 J / 2, the Gram matrix of centered points if `distances` are Euclidean."""
    gram = distances**2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    gram *= -0.5
    return gram


def compute_principal_axes(
    gram: np.ndarray, max_axes: int | None = None
) -> tuple[np.ndarray, float]:
    """Return coordinates by descending positive eigenvalue, and the negative spectral fraction.

    If `max_axes` is much smaller than n, only the eigenvalues of largest magnitude are computed.
    """
    n = len(gram)
    if max_axes is not None and n > max(20 * max_axes, 500) and gram.any():
        eigenvalues, vectors = eigsh(gram, 2 * max_axes + 8, v0=np.cos(np.arange(n)), tol=1e-10)
    else:
        eigenvalues, vectors = np.linalg.eigh(gram)
    total = np.abs(eigenvalues).sum()
    axis_count = max(1, np.count_nonzero(eigenvalues > 1e-12 * total))
    axes = vectors[:, ::-1][:, :axis_count] * np.sqrt(eigenvalues[::-1][:axis_count].clip(min=0))
    axes *= np.where(axes.max(axis=0) < -axes.min(axis=0), -1, 1)  # LAPACK's signs are arbitrary
    return axes, float(-eigenvalues.clip(max=0).sum() / total) if total else 0.0


def _project_to_psd(gram: np.ndarray) -> np.ndarray:
    axes = compute_principal_axes(gram)[0]
    return axes @ axes.T


def _validate_kernel(items: Any, matrix: np.ndarray) -> np.ndarray:
    matrix = validate_symmetric(items, matrix, "kernel")
    shifted = matrix.copy()
    jitter = TOLERANCE * np.sqrt(len(matrix)) * np.abs(matrix.diagonal()).max()
    shifted.flat[:: len(matrix) + 1] += jitter + np.finfo(float).tiny
    try:
        linalg.cholesky(shifted.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise InputError(
            "The kernel matrix is not positive semidefinite (PSD), so it does not hold inner "
            "products; distances fit `kmedian` or `min_sum`, and other similarities `max_sum`."
        ) from None
    return matrix


def _as_distance_matrix(source: Source) -> np.ndarray:
    return source.matrix if isinstance(source, Distances) else squareform(pdist(source))


def _compute_linear_kernel(source: Source) -> np.ndarray:
    if isinstance(source, Distances):
        return _project_to_psd(compute_centered_gram(source.matrix))
    return source @ source.T


def _compute_polynomial_kernel(source: Source, degree: int = 2, offset: float = 1.0) -> np.ndarray:
    if not (degree >= 1 and degree % 1 == 0 and 0 <= offset < np.inf):
        raise InputError(
            f"degree must be an integer >= 1 and offset finite and >= 0; got {degree=}, {offset=}."
        )
    gram = _compute_linear_kernel(
        source if isinstance(source, Distances) else source - source.mean(axis=0)
    )
    gram /= gram.diagonal().mean() or 1
    gram += offset
    return np.power(gram, int(degree), out=gram)


def _compute_rbf_kernel(source: Source, bandwidth: float | None = None) -> np.ndarray:
    is_distances = isinstance(source, Distances)
    condensed = (
        squareform(source.matrix, checks=False) if isinstance(source, Distances) else pdist(source)
    )
    if bandwidth is None:
        bandwidth = (
            np.median(condensed[condensed > 0], overwrite_input=True) if condensed.any() else 1.0
        )
    if not 0 < bandwidth < np.inf:
        raise InputError(f"bandwidth must be positive and finite; got {bandwidth}.")
    gram = squareform(np.exp(-0.5 * (condensed / bandwidth) ** 2))
    np.fill_diagonal(gram, 1)
    return _project_to_psd(gram) if is_distances else gram


def _build_neighbor_graph(distances: np.ndarray, neighbours: int | None) -> tuple[np.ndarray, list]:
    """Return the neighbor weight matrix, and the shortest edges that connect its components."""
    n = len(distances)
    if neighbours is None:
        neighbours = max(1, int(np.ceil(1.6 * np.log(n))))
    neighbours = validate_count("neighbours", neighbours)
    ranks = [min(2, neighbours, n - 1), min(neighbours, n - 1)]
    # Include all ties, within rounding, so that the graph is invariant to row order and scale.
    radii = np.partition(distances, ranks, axis=1)[:, ranks] * (1 + 1e-9)
    nearest_two, near = distances <= radii[:, :1], distances <= radii[:, 1:]
    weights = NON_MUTUAL_WEIGHT * (near | near.T)
    weights[(near & near.T) | nearest_two | nearest_two.T] = 1
    np.fill_diagonal(weights, 0)

    component_count, component = csgraph.connected_components(
        sparse.csr_array(weights), directed=False
    )
    distance_to_tree, nearest, in_tree = np.full(n, np.inf), np.zeros(n, int), np.zeros(n, bool)
    bridges, last_added = [], 0
    for _ in range(component_count - 1):  # Prim's algorithm over connected components
        members = np.flatnonzero(component == component[last_added])
        in_tree[members] = True
        closest = members[distances[members].argmin(axis=0)]
        candidate_distances = distances[closest, np.arange(n)]
        nearest = np.where(candidate_distances < distance_to_tree, closest, nearest)
        distance_to_tree = np.where(
            in_tree, np.inf, np.minimum(distance_to_tree, candidate_distances)
        )
        last_added = int(distance_to_tree.argmin())
        bridges.append((nearest[last_added], last_added))
    return weights, bridges


def _compute_resistance_kernel(source: Source, neighbours: int | None = None) -> np.ndarray:
    weights, bridges = _build_neighbor_graph(_as_distance_matrix(source), neighbours)
    n = len(weights)
    laplacian = np.negative(weights, out=weights)
    for a, b in bridges:  # resistance exceeds that of any path within a component
        laplacian[a, b] = laplacian[b, a] = -NON_MUTUAL_WEIGHT / n
    np.fill_diagonal(laplacian, -laplacian.sum(axis=1))
    # Shifting the single zero eigenvalue to 1 and subtracting it again gives the pseudo-inverse.
    inverse = np.linalg.inv(laplacian + 1 / n) - 1 / n
    return (inverse + inverse.T) / 2


def _compute_geodesic_kernel(source: Source, neighbours: int | None = None) -> np.ndarray:
    distances = _as_distance_matrix(source)
    weights, bridges = _build_neighbor_graph(distances, neighbours)

    def find_shortest_paths(endpoints: np.ndarray, edge_lengths: np.ndarray) -> np.ndarray:
        graph = sparse.csr_array(
            (edge_lengths, tuple(endpoints.T.astype(np.int32))), shape=distances.shape
        )
        return csgraph.dijkstra(graph, directed=False)

    edges = np.argwhere(np.triu(weights > 0))
    scaled_lengths = distances[*edges.T] / np.sqrt(weights[*edges.T])
    paths = find_shortest_paths(edges, scaled_lengths)
    if bridges:
        max_path_length = paths.max(where=np.isfinite(paths), initial=0)
        bridge_edges = np.array(bridges)
        edge_lengths = np.r_[scaled_lengths, distances[*bridge_edges.T] + max_path_length]
        paths = find_shortest_paths(np.r_[edges, bridge_edges], edge_lengths)
    return _project_to_psd(compute_centered_gram(paths))


KERNELS: dict[str, Callable[..., np.ndarray]] = {
    "linear": _compute_linear_kernel,
    "rbf": _compute_rbf_kernel,
    "polynomial": _compute_polynomial_kernel,
    "neighbours": _compute_resistance_kernel,
    "geodesic": _compute_geodesic_kernel,
}

"""The inputs of the objectives that compare items in pairs: distances, kernels and labelings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from clusterable.data.containers import Data, Distances, Graph, Points
from clusterable.data.convert import as_data, as_points
from clusterable.data.distances import distances
from clusterable.data.kernels import kernel_matrix
from clusterable.data.limits import check_dense_limit
from clusterable.data.preprocessing.pairwise import as_pairwise_input, as_square_matrix
from clusterable.data.preprocessing.square import validate_symmetric
from clusterable.errors import InputError
from clusterable.models.prior import Known, label_space, validate_k
from clusterable.models.space import LabelSpace

PairwiseFunction = str | Callable[..., float] | None


def as_points_or_distances(data: Any, caller: str) -> Points | Distances:
    """Convert to complete Points, or to Distances if symmetric with a zero diagonal."""
    converted = as_data(data)
    if isinstance(converted, Graph):
        raise InputError(
            f"{caller} needs points or distances as data; got a graph. Use `modularity` or `sbm`."
        )
    if isinstance(converted, Distances):
        return converted
    if _is_symmetric(converted) and not converted.values.diagonal().any():
        return distances(converted, "precomputed")
    return as_points(converted, caller)


def prepare_distances(
    data: Any, caller: str, metric: PairwiseFunction, options: dict[str, Any]
) -> tuple[Points | Distances, np.ndarray]:
    """The container for `Energy.data`, and its distance matrix.

    With a non-Euclidean `metric`, the container is Distances unless `data` is Points.
    """
    if metric in (None, "euclidean") or isinstance(data, Graph | Points):
        data = as_points_or_distances(data, caller)
        check_dense_limit(len(data.items), caller)
    pairwise = distances(data, metric or "euclidean", **options)
    container = data if isinstance(data, Points) and metric != "precomputed" else pairwise
    return container, np.ascontiguousarray(pairwise.matrix)


def prepare_kernel(
    data: Any, caller: str, kernel: PairwiseFunction, options: dict[str, Any]
) -> tuple[Points | Distances, np.ndarray]:
    """The container for `Energy.data`, and its kernel matrix.

    For a callable or precomputed `kernel`, the container is the kernel-induced Distances.
    """
    if callable(kernel) or kernel == "precomputed":
        products = kernel_matrix(data, kernel, **options)
        items = (
            as_pairwise_input(data, caller).items
            if callable(kernel)
            else as_square_matrix(data, "kernel")[0]
        )
        return Distances(items, np.sqrt(compute_squared_distances(products))), products
    converted = as_points_or_distances(data, caller)
    check_dense_limit(len(converted.items), caller)
    return converted, kernel_matrix(converted, kernel or "rbf", **options)


def compute_squared_distances(products: np.ndarray) -> np.ndarray:
    """The squared distances between vectors with these inner products."""
    squares = np.add.outer(products.diagonal(), products.diagonal())
    squares -= 2 * products
    return np.maximum(squares, 0, out=squares)


def prepare_similarities(
    data: Any, caller: str, kernel: PairwiseFunction, options: dict[str, Any]
) -> tuple[Data, sparse.csr_array]:
    """The container for `Energy.data`, and its similarities as a sparse adjacency matrix."""
    if kernel is None and not options:
        converted = as_data(data)
        if isinstance(converted, Graph):
            return converted, converted.adjacency
        kernel, data = ("precomputed", data) if _is_symmetric(converted) else ("rbf", converted)
    if kernel == "precomputed":
        items, matrix = as_square_matrix(data, "similarity")
        weights = to_adjacency(validate_symmetric(items, matrix, "similarity"))
        return Graph(items, weights), weights
    container, products = prepare_kernel(data, caller, kernel, options)
    return container, to_adjacency(products)


def to_adjacency(matrix: np.ndarray) -> sparse.csr_array:
    """The off-diagonal entries of `matrix`, as a sparse adjacency matrix."""
    nonzero = matrix != 0
    np.fill_diagonal(nonzero, False)
    columns = np.broadcast_to(np.arange(len(matrix), dtype=np.int32), matrix.shape)
    starts = np.concatenate([[0], np.cumsum(nonzero.sum(axis=1))]).astype(np.int32)
    return sparse.csr_array((matrix[nonzero], columns[nonzero], starts), matrix.shape)


def _is_symmetric(data: Data) -> bool:
    if not isinstance(data, Points) or not 1 < len(data.items) == len(data.columns):
        return False
    return bool(np.allclose(data.values, data.values.T, atol=1e-9 * np.abs(data.values).max()))


def build_nonempty_space(data: Data, k: int, known: Known) -> LabelSpace:
    """The labelings with exactly k non-empty clusters."""
    return label_space(data.items, validate_k(k, len(data.items)), known, nonempty=True)


def build_ratio_space(data: Data, k: int, known: Known, caller: str) -> LabelSpace:
    """`build_nonempty_space` for an energy that divides by a between-cluster quantity."""
    space = build_nonempty_space(data, k, known)
    if space.slots < 2:
        raise InputError(f"{caller} compares clusters, so k must be at least 2; got {k}.")
    return space

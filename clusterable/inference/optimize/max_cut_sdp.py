"""The Goemans-Williamson relaxation of max-cut, solved in low rank."""

import numpy as np
from scipy import optimize, sparse


def solve_dual_diagonal(adjacency: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Approximately minimize trace D subject to W + D being positive semidefinite.

    This is the dual of minimizing <W, V V^T> over unit rows V, which has no spurious minima at
    rank sqrt(2n) for almost every W. D is read from the stationary V, so W + D may have a
    slightly negative eigenvalue. An iteration costs O(edges sqrt(n)).
    """
    n = adjacency.shape[0]
    scale = np.abs(adjacency.data).max(initial=np.finfo(float).tiny)
    weights = adjacency / scale

    def compute_gradient(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        vectors = flat.reshape(n, -1)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        units = vectors / lengths
        neighbor_sums = weights @ units
        radial = (neighbor_sums * units).sum(axis=1, keepdims=True)
        return radial[:, 0], 2 * (neighbor_sums - radial * units) / lengths

    def evaluate_objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        radial, gradient = compute_gradient(flat)
        return radial.sum(), gradient.ravel()

    start = rng.standard_normal(n * (int(np.sqrt(2 * n)) + 1))
    options = {"maxiter": 500, "ftol": 1e-13, "gtol": 1e-8}
    result = optimize.minimize(
        evaluate_objective, start, jac=True, method="L-BFGS-B", options=options
    )
    return -scale * compute_gradient(result.x)[0]

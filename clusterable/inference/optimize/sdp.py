"""The semidefinite relaxation of clustering by pair weights, with a bound that is always valid.

A clustering's energy is the absolute weight of the pairs it violates: positive pairs apart and
negative pairs together. That is linear in the co-membership matrix X, which Mathieu and Schudy
relax to any positive semidefinite X >= 0 with a unit diagonal and X_ij + X_jl - X_il <= 1.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from clusterable.errors import InputError

MAX_ITEMS = 300
_MAX_ROUNDS, _MAX_ITERATIONS = 25, 5000
_SOLVED, _INACCURATE, _INTERRUPTED = 1, 2, -5  # SCS's status codes
_TRIANGLES_PER_ITEM = 40  # Added in each round.
_MIN_VIOLATION = 1e-3
_MAX_SLACK = 0.1  # Keep constraints with less slack; dropping all inactive ones causes cycling.


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The relaxed co-membership `matrix`, and a `lower_bound` on every clustering's energy.

    `triangles` has a row (i, j, l) for each constraint X_ij + X_jl - X_il <= 1 that was used.
    The bound holds even if the solver has not `converged`.
    """

    matrix: np.ndarray
    lower_bound: float
    triangles: np.ndarray
    converged: bool = True


def require_sdp_size(n: int) -> None:
    """Raise InputError if n exceeds `MAX_ITEMS`; call this before building the n x n matrix."""
    if n > MAX_ITEMS:
        raise InputError(f"The semidefinite relaxation takes at most {MAX_ITEMS} items; got {n}.")


def compute_violated_weight(weights: np.ndarray, comembership: np.ndarray) -> float:
    """Return the energy of a binary or relaxed co-membership matrix."""
    return float(
        np.where(weights > 0, weights * (1.0 - comembership), -weights * comembership).sum() / 2
    )


def iter_relaxations(
    weights: np.ndarray,
    k: int | None = None,
    *,
    start: Relaxation | None = None,
    tolerance: float = 1e-5,
) -> Iterator[Relaxation]:
    """Yield increasingly tight relaxations, adding the violated triangle constraints each round.

    `weights` is symmetric with a zero diagonal. With `k`, clusterings have at most k groups, and
    X - 1/k is semidefinite too. `start` supplies the initial triangles. A loose solver `tolerance`
    weakens the bound but cannot invalidate it. Each solver iteration costs O(n^3).
    """
    n = len(weights)
    require_sdp_size(n)
    triangles = np.empty((0, 3), dtype=np.intp) if start is None else start.triangles
    if not weights.any():
        yield Relaxation(np.ones((n, n)), 0.0, triangles)
        return
    best_bound = 0.0
    for _ in range(_MAX_ROUNDS):
        matrix, bound, converged = _solve_relaxation(
            weights, 1 / k if k else 0.0, triangles, tolerance
        )
        best_bound = max(best_bound, bound)
        yield Relaxation(matrix, best_bound, triangles, converged)
        violated = _find_violated_triangles(matrix)
        if not len(violated):
            return
        nearly_active = _build_triangle_rows(triangles, n) @ matrix.ravel() > 1 - _MAX_SLACK
        triangles = np.unique(np.vstack([triangles[nearly_active], violated]), axis=0)


def round_by_pivots(matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw labels: each unassigned item joins a random pivot with its probability in `matrix`."""
    labels = np.full(len(matrix), -1)
    cluster = 0
    for pivot in rng.permutation(len(matrix)):
        if labels[pivot] < 0:
            labels[(labels < 0) & (rng.random(len(matrix)) < matrix[pivot])] = cluster
            labels[pivot] = cluster
            cluster += 1
    return labels


def _solve_relaxation(
    weights: np.ndarray, offset: float, triangles: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float, bool]:
    """Solve one relaxation; return its matrix, a valid lower bound and a convergence flag."""
    import cvxpy

    n = len(weights)
    scale = np.abs(weights[weights != 0]).mean()
    rows = _build_triangle_rows(triangles, n)
    matrix = cvxpy.Variable((n, n), symmetric=True)
    constraints = [matrix - offset >> 0, cvxpy.diag(matrix) == 1, cvxpy.upper_tri(matrix) >= 0]
    if len(triangles):
        constraints.append(rows @ cvxpy.vec(matrix, order="C") <= 1)
    agreement = cvxpy.sum(cvxpy.multiply(weights / (2 * scale), matrix))
    problem = cvxpy.Problem(cvxpy.Maximize(agreement), constraints)
    data, chain, inverse = problem.get_problem_data(cvxpy.SCS)
    options = {"eps": tolerance, "max_iters": _MAX_ITERATIONS}
    result = chain.solve_via_data(problem, data, solver_opts=options)
    status = result["info"]["status_val"]
    if status == _INTERRUPTED:  # the solver catches Ctrl-C itself
        raise KeyboardInterrupt
    if status not in (_SOLVED, _INACCURATE):
        raise InputError(f"The semidefinite solver failed: {result['info']['status']}.")
    with warnings.catch_warnings():
        # An inaccurate solution cannot invalidate the bound, which is recomputed below.
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        problem.unpack_results(result, chain, inverse)
    multipliers = scale * (constraints[3].dual_value.clip(0) if len(triangles) else np.empty(0))
    values, vectors = np.linalg.eigh(scale * constraints[0].dual_value)
    bound = _compute_dual_bound(
        weights, offset, vectors * np.sqrt(values.clip(0)), rows, multipliers
    )
    solution = np.asarray(matrix.value).clip(0, 1)
    np.fill_diagonal(solution, 1)
    return solution, bound, status == _SOLVED


def _compute_dual_bound(
    weights: np.ndarray,
    offset: float,
    factor: np.ndarray,
    rows: sparse.csr_array,
    multipliers: np.ndarray,
) -> float:
    """Return the weak duality bound, valid for any `factor` and non-negative `multipliers`.

    S = factor factor^T is semidefinite by construction, so <S, X - offset> >= 0. Subtracting that
    and the triangles' slack from the energy leaves a linear function, minimized here over
    0 <= X <= 1. The last term bounds the rounding error of these sums.
    """
    n = len(weights)
    semidefinite = factor @ factor.T
    triangle_term = (rows.T @ multipliers).reshape(n, n)
    residual = (triangle_term + triangle_term.T - weights) / 2 - semidefinite
    min_terms = np.minimum(residual, 0)
    np.fill_diagonal(min_terms, residual.diagonal())
    bound = (
        weights.clip(0).sum() / 2
        - multipliers.sum()
        + offset * semidefinite.sum()
        + min_terms.sum()
    )
    magnitude = np.abs(weights).sum() + 4 * multipliers.sum() + 2 * n * semidefinite.trace()
    return float(bound - 8 * (n + 8) * np.finfo(float).eps * magnitude)


def _build_triangle_rows(triangles: np.ndarray, n: int) -> sparse.csr_array:
    """Return X_ij + X_jl - X_il for each triangle, as rows that act on the flattened X."""
    first, apex, last = triangles.T
    columns = np.column_stack([first * n + apex, apex * n + last, first * n + last])
    signs = np.tile([1.0, 1.0, -1.0], len(triangles))
    starts = 3 * np.arange(len(triangles) + 1)
    return sparse.csr_array((signs, columns.ravel(), starts), shape=(len(triangles), n * n))


def _find_violated_triangles(matrix: np.ndarray) -> np.ndarray:
    """Return the most violated triangles, at most one per pair so that they cover the matrix."""
    n = len(matrix)
    apexes = np.array([(row + matrix).argmax(axis=1) for row in matrix])
    first, last = np.triu_indices(n, 1)
    apex = apexes[first, last]
    excess = matrix[first, apex] + matrix[apex, last] - matrix[first, last] - 1
    worst = np.argsort(-excess)[: _TRIANGLES_PER_ITEM * n]
    return np.column_stack([first, apex, last])[worst[excess[worst] > _MIN_VIOLATION]]

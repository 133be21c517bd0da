"""Routes that sum over k-tuples of centers and assign each item to the nearest center.

An item with a known label is assigned to that label's center instead. The sum differs from the
sum over partitions, so the two agree only at large beta.
"""

import math
from itertools import combinations, permutations, product

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import softmax

from clusterable._numba.decorators import kernel, subroutine
from clusterable.analysis.inputs import require_max_items
from clusterable.data.containers import Distances
from clusterable.data.distances import classical_scaling
from clusterable.errors import InputError, validate_count
from clusterable.models.energy import Energy
from clusterable.models.space import LabelSpace

MAX_ITEMS = 2000
MAX_COVER_WORK = 10**8  # Tuple count * n * k.
MAX_TUPLES = 500_000
_MAX_DISCARDED_WEIGHT = 1e-6  # Upper bound on the total weight of the discarded tuples.


def compute_by_cover(
    energy: Energy, beta: float, rng: np.random.Generator, *, spacing: float | None = None
) -> np.ndarray:
    """Weight every k-tuple of points on a grid over the data by exp(-beta cost).

    The grid follows the principal axes; the default `spacing` is the finest within the work limit.
    The running time is exponential in k times the dimension. At most 2,000 items.
    """
    return _sum_over_grid(
        _compute_principal_coordinates(energy, "cover"), energy.space, beta, spacing
    )


def compute_by_scaling(
    energy: Energy,
    beta: float,
    rng: np.random.Generator,
    *,
    dimensions: int = 2,
    spacing: float | None = None,
) -> np.ndarray:
    """Run `compute_by_cover` on the leading `dimensions` of classical scaling only."""
    dimensions = validate_count("dimensions", dimensions)
    points = _compute_principal_coordinates(energy, "scaling")[:, :dimensions]
    return _sum_over_grid(points, energy.space, beta, spacing)


def compute_by_center_chain(
    energy: Energy,
    beta: float,
    rng: np.random.Generator,
    *,
    radius: float = np.inf,
    steps: int = 20_000,
    chains: int = 4,
) -> np.ndarray:
    """Run Metropolis on k items as centers; an O(n k) step moves one to an item within `radius`.

    The first half of each chain is discarded. Without tempering, mixing can fail at large beta.
    """
    points, k = _get_centered_points(energy, "centres"), energy.space.slots
    sq_distances = cdist(points, points, "sqeuclidean")
    in_radius = sq_distances <= radius**2
    if connected_components(in_radius)[0] > 1:
        raise InputError(f"Steps within radius={radius} do not connect the items; increase radius.")
    steps, chains = validate_count("steps", steps, 2), validate_count("chains", chains)
    degrees = in_radius.sum(axis=1)
    neighbors = np.argsort(~in_radius, axis=1, kind="stable")
    known = energy.space.known
    starts = (_draw_initial_centers(known, k, rng) for _ in range(chains))
    traces = (
        _run_metropolis(
            sq_distances, known, neighbors, degrees, start, beta, rng.random((steps, 3))
        )
        for start in starts
    )
    states = np.concatenate([trace[steps // 2 :] for trace in traces])
    states[:, known.max() + 1 :].sort()  # Centers without a known label are exchangeable.
    visited, visits = np.unique(states, axis=0, return_counts=True)
    return _compute_comembership(sq_distances, known, visited, visits)


def _draw_initial_centers(known: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Draw k distinct items; the center of each known label is an item with that label."""
    shuffled = rng.permutation(len(known))
    known_codes, first = np.unique(known[shuffled], return_index=True)
    known_codes, known_items = known_codes[known_codes >= 0], shuffled[first[known_codes >= 0]]
    centers = shuffled[~np.isin(shuffled, known_items)][: k - len(known_codes)]
    return np.insert(centers, known_codes - np.arange(len(known_codes)), known_items)


def _get_centered_points(energy: Energy, route: str) -> np.ndarray:
    """Return centered points with the model's k-means energy (for a kernel, its features)."""
    require_max_items(energy.space.n, MAX_ITEMS, f"The {route!r} route")
    if (points := energy.coordinates()) is not None:
        return points - points.mean(axis=0)
    if energy.pair_form == "mean":
        distances = np.sqrt(energy.pair_costs().matrix)
        return classical_scaling(Distances(energy.space.items, distances)).values
    raise InputError(f"The {route!r} route requires k-means or kernel k-means; got {energy.name}.")


def _compute_principal_coordinates(energy: Energy, route: str) -> np.ndarray:
    """Return the classical scaling of the points, without forming their distance matrix."""
    directions, singular_values, _ = np.linalg.svd(
        _get_centered_points(energy, route), full_matrices=False
    )
    return directions * singular_values


def _sum_over_grid(
    points: np.ndarray, space: LabelSpace, beta: float, spacing: float | None
) -> np.ndarray:
    k, known = space.slots, space.known
    # With known labels, the order of the centers matters.
    count_subsets, iter_subsets = (
        (math.perm, permutations) if space.names else (math.comb, combinations)
    )
    n, low, extent = len(points), points.min(axis=0), np.ptp(points, axis=0)
    max_tuples = min(MAX_TUPLES, MAX_COVER_WORK // (n * k))

    def count_cells(spacing: float) -> np.ndarray:
        return np.ceil(extent / spacing).clip(1, max_tuples + k).astype(int)

    def count_tuples(spacing: float) -> int:
        return count_subsets(math.prod(count_cells(spacing).tolist()), k)

    if spacing is None:
        # A spacing above a quarter of the data's extent cannot resolve clusters.
        trials = extent.max() / np.geomspace(4, 1000, 400)
        spacing = min(
            (trial for trial in trials if trial and count_tuples(trial) <= max_tuples), default=0
        )
    if not (spacing > 0 and 0 < count_tuples(spacing) <= max_tuples):
        raise InputError(
            f"No grid in {len(extent)} dimensions has 1 to {max_tuples:,} tuples of {k} centers at "
            f"spacing={spacing}; change spacing, reduce dimensions or k, or use the default route."
        )
    counts = count_cells(spacing)
    grid = low + (np.array(list(product(*map(range, counts)))) + 0.5) * extent / counts
    sq_distances = cdist(grid, points, "sqeuclidean")
    center_tuples = np.fromiter(iter_subsets(range(len(grid)), k), np.dtype((np.intp, k)))
    weights = softmax(-beta * _compute_costs(sq_distances, known, center_tuples))
    significant = weights > _MAX_DISCARDED_WEIGHT / len(weights)
    return _compute_comembership(
        sq_distances, known, center_tuples[significant], weights[significant]
    )


def _compute_comembership(
    sq_distances: np.ndarray, known: np.ndarray, center_tuples: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    (_, n), k = sq_distances.shape, center_tuples.shape[1]
    total, batch = np.zeros((n, n)), 1 + 2**21 // (n * k)
    for start in range(0, len(center_tuples), batch):
        rows = slice(start, start + batch)
        nearest = np.where(known >= 0, known, sq_distances[center_tuples[rows]].argmin(axis=1))
        members = (nearest[:, None] == np.arange(k)[:, None]) * np.sqrt(weights[rows, None, None])
        members = members.reshape(-1, n)
        total += members.T @ members
    return total / weights.sum()


@kernel
def _compute_costs(
    sq_distances: np.ndarray, known: np.ndarray, center_tuples: np.ndarray
) -> np.ndarray:
    costs = np.empty(len(center_tuples))
    for row in range(len(center_tuples)):
        costs[row] = _compute_cost(sq_distances, known, center_tuples[row])
    return costs


@subroutine
def _compute_cost(sq_distances: np.ndarray, known: np.ndarray, centers: np.ndarray) -> float:
    total = 0.0
    for item in range(sq_distances.shape[1]):
        min_distance = np.inf
        for center in centers:
            min_distance = min(min_distance, sq_distances[center, item])
        total += min_distance if known[item] < 0 else sq_distances[centers[known[item]], item]
    return total


@kernel
def _run_metropolis(
    sq_distances: np.ndarray,
    known: np.ndarray,
    neighbors: np.ndarray,
    degrees: np.ndarray,
    centers: np.ndarray,
    beta: float,
    uniforms: np.ndarray,
) -> np.ndarray:
    k, cost = len(centers), _compute_cost(sq_distances, known, centers)
    states = np.empty((len(uniforms), k), np.intp)
    for step in range(len(uniforms)):
        moved = int(uniforms[step, 0] * k)
        old = centers[moved]
        new = neighbors[old, int(uniforms[step, 1] * degrees[old])]
        is_unused = True
        for center in centers:
            is_unused &= center != new
        if is_unused:
            centers[moved] = new
            proposed = _compute_cost(sq_distances, known, centers)
            if uniforms[step, 2] < np.exp(beta * (cost - proposed)) * degrees[old] / degrees[new]:
                cost = proposed
            else:
                centers[moved] = old
        for slot in range(k):
            states[step, slot] = centers[slot]
    return states

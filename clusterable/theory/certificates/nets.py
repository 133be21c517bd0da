"""Epsilon-nets: finite candidate sets that approximate every relevant center or direction."""

import math
from itertools import combinations_with_replacement

import numpy as np
from scipy.spatial.distance import cdist

from clusterable.errors import InputError

MAX_CANDIDATES = 2_000_000
MAX_WORK = 10**9  # Candidates times items.
_BLOCK_SIZE = 2**21  # Number of distances in memory at a time.


def project_on_principal_axes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the coordinates on the principal axes that the points span, the axes and the mean."""
    mean = values.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(values - mean, full_matrices=False)
    axes = axes[: max(np.count_nonzero(singular_values > 1e-12 * singular_values[0]), 1)]
    return (values - mean) @ axes.T, axes, mean


def build_net(
    box: np.ndarray,
    radius: float,
    points: np.ndarray,
    hull_radius: float,
    max_candidates: int,
    error_prefix: str,
) -> np.ndarray:
    """Return the smaller of a `radius`-net grid on `box` and the set of means of a few `points`.

    The grid grows exponentially with the dimension. The means do not depend on it: by Maurey's
    lemma, any point in the convex hull of a set of radius `hull_radius` is within `radius` of a
    mean of (`hull_radius` / `radius`)^2 of its points.
    """
    low, extent = box[0], box[1] - box[0]
    cells = np.floor(extent * np.sqrt(len(extent)) / (2 * radius)) + 1
    term_count = max(math.ceil(min(hull_radius / radius, max_candidates + 1) ** 2), 1)
    n = len(points)
    log_means = math.lgamma(n + term_count) - math.lgamma(n) - math.lgamma(term_count + 1)
    # The cost of enumerating a mean is proportional to its number of terms.
    log_grid, log_means = np.log(cells).sum(), log_means + max(math.log(term_count / 16), 0)
    if min(log_grid, log_means) > math.log(max(max_candidates, 1)):
        raise InputError(
            f"{error_prefix}: it would need about 10^{min(log_grid, log_means) / math.log(10):.0f} "
            f"candidates; the limit is {max_candidates:,}."
        )
    if log_grid <= log_means:
        corners = np.stack(np.unravel_index(np.arange(int(cells.prod())), cells.astype(int)), 1)
        return low + (corners + 0.5) * extent / cells
    choices = combinations_with_replacement(range(len(points)), term_count)
    chosen = np.fromiter(choices, np.dtype((np.intp, (term_count,))))
    return sum((points[column] for column in chosen.T), np.zeros(points.shape[1])) / term_count


def compute_max_candidates(points: np.ndarray) -> int:
    """Return the maximum candidate count within the memory and work limits for `points`."""
    n, dimensions = points.shape
    return min(MAX_CANDIDATES, MAX_WORK // n) * 10 // max(dimensions, 10)


def split_into_blocks(rows: np.ndarray, width: int) -> list[np.ndarray]:
    """Split `rows` into blocks of about `_BLOCK_SIZE` / `width` rows."""
    return np.array_split(rows, min(len(rows) * width // _BLOCK_SIZE + 1, len(rows)))


def compute_bounding_box(points: np.ndarray) -> np.ndarray:
    """Return the minimum and the maximum on each axis, as two rows."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def find_nearest_centers(points: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each point's nearest center, and the sum of the squared distances."""
    sq_distances = cdist(points, centers, "sqeuclidean")
    return sq_distances.argmin(axis=1), float(sq_distances.min(axis=1).sum())

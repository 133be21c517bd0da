"""The test for a density dip between two clusters, along their discriminant.

A log-concave density stays log-concave when it is restricted to a convex region and projected on a
line, so it has no dip there. The flattest such density is uniform, which calibrates the score.
"""

import numpy as np

from clusterable._numba.decorators import inline, kernel, routine
from clusterable.analysis.verdict.settings import SETTINGS

MIN_Z = -4.0
"""The score of a test that could not be made."""


def fit_discriminants(
    first: np.ndarray, second: np.ndarray, ridges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Fisher's direction for each ridge, and each row's leave-one-out correction.

    Projections on a direction are 1 apart at the two means. Both results have a column per ridge.
    """
    means, counts = (first.mean(axis=0), second.mean(axis=0)), [len(first), len(second)]
    within = np.concatenate([first - means[0], second - means[1]])
    variances, axes = np.linalg.eigh(within.T @ within)
    inverses, shift = 1 / (variances[:, None].clip(0) + ridges), (means[1] - means[0]) @ axes
    lengths = np.maximum(shift**2 @ inverses, 1e-14)
    directions = axes @ (shift[:, None] * inverses) / lengths
    # Leaving a row out changes its mean and the scatter by rank one (Sherman and Morrison).
    leverages, fitted = (within @ axes) ** 2 @ inverses, within @ directions
    sizes, signs = (np.repeat(values, counts)[:, None] for values in (counts, [-1, 1]))
    inflation = sizes / np.maximum(sizes - 1, 1)
    # A row biases the fit twice: directly, and because the others' labels were chosen with it.
    bias = 2 * signs * leverages * inflation / sizes / lengths
    left_out = inflation * (fitted - bias) / np.maximum(1 - inflation * leverages, 0.05)
    return directions, left_out - fitted


def compute_dip_z(
    first: np.ndarray, second: np.ndarray, others: np.ndarray, is_thin: bool = False
) -> float:
    """Score the projections of two clusters; those of `others` may fill the dip.

    Along a thin curve some spacing is always wide, so with `is_thin` no window is fitted to one.
    """
    if min(len(first), len(second)) < 2:
        return MIN_Z
    pooled = np.sort(np.concatenate([first, second, others]))
    score = _scan_windows(np.sort(first), np.sort(-second), pooled, SETTINGS.dip_noise, is_thin)
    mean, std = SETTINGS.dip_null
    # Far in the tail the choice of window no longer matters, and the score keeps its own scale.
    return max((min(score, 3) - mean) / std + max(score - 3, 0), MIN_Z)


@kernel
def project_region(
    points: np.ndarray,
    rows: np.ndarray,
    direction: np.ndarray,
    means: np.ndarray,
    offsets: np.ndarray,
    projections: np.ndarray,
) -> None:
    """Write the projections of `rows`: 0 at the first of the `means`, and 1 at the second.

    Two parts of one cloud have a waist where other parts meet them. So rows are selected whatever
    their label, with the projection removed, and that selection cannot make a dip. A row gets NaN
    if it is nearer to one of the other clusters, at `offsets` from the line, than to the line.
    """
    for index in range(len(rows)):
        row, projection = rows[index], 0.0
        for axis in range(len(direction)):
            projection += (points[row, axis] - means[0, axis]) * direction[axis]
        projections[index] = projection
        for other in range(len(offsets)):
            excess = 0.0
            for axis in range(len(direction)):
                on_line = means[0, axis] + projection * (means[1, axis] - means[0, axis])
                offset = offsets[other, axis]
                excess += (points[row, axis] - on_line - offset / 2) * offset
            if excess > 0:
                projections[index] = np.nan
                break


@kernel
def _scan_windows(
    lower: np.ndarray, mirrored: np.ndarray, pooled: np.ndarray, noise: float, is_thin: bool
) -> float:
    """Return the best score of a window between the medians, against the weaker of the two peaks.

    The arrays are sorted; `mirrored` holds the upper cluster's negated projections.
    """
    start, end, best = lower[len(lower) // 2], -mirrored[len(mirrored) // 2], -np.inf
    if not is_thin and lower[-1] < -mirrored[-1]:
        best = _score_window(lower, mirrored, pooled, lower[-1], -mirrored[-1], noise)
    # A dip is no evidence for labels that ignore it, so it must lie between the inner quartiles.
    minimum, maximum = lower[3 * (len(lower) - 1) // 4], -mirrored[3 * (len(mirrored) - 1) // 4]
    step = (end - start) / 24
    for width in (2, 4, 6, 8, 12, 16, 20):
        for position in range(25 - width if step > 0 else 0):
            left, right = start + step * position, start + step * (position + width)
            if minimum < right and left < maximum:
                best = max(best, _score_window(lower, mirrored, pooled, left, right, noise))
    return best


@routine
def _score_window(
    lower: np.ndarray,
    mirrored: np.ndarray,
    pooled: np.ndarray,
    left: float,
    right: float,
    noise: float,
) -> float:
    count, width, weaker = count_between(pooled, left, right), right - left, np.inf
    for side, edge in ((lower, left), (mirrored, -right)):
        best, below = -np.inf, count_below(side, np.nextafter(edge, np.inf))
        for start, end in ((0.2, 0.8), (0.0, 1.0), (0.05, 0.5)):  # quantiles of a peak's window
            first, last = int(start * len(side)), int(end * (len(side) - 1))
            peak_count, length = min(last, below - 1) - first, min(side[last], edge) - side[first]
            if peak_count > 0 and length >= 0:
                score = compare_rates(count, width, peak_count, length + 1e-9 * width, noise)
                best = max(best, score)
        weaker = min(weaker, best)
    return weaker


@inline
def count_below(ascending: np.ndarray, limit: float) -> int:
    """Bisect. `np.searchsorted` takes many times as long to compile."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < limit else (low, middle)
    return low


@inline
def count_between(ascending: np.ndarray, left: float, right: float) -> int:
    return count_below(ascending, right) - count_below(ascending, np.nextafter(left, np.inf))


@inline
def compare_rates(
    count: int, width: float, peak_count: int, peak_width: float, noise: float
) -> float:
    """Return the signed root of the likelihood ratio that the peak's window is the denser.

    `noise` is the overdispersion of the counts, as a coefficient of variation.
    """
    smoothed = count + 0.5
    total, fraction = smoothed + peak_count, width / (width + peak_width)
    deviance = smoothed * np.log(smoothed / (total * fraction))
    deviance += peak_count * np.log(peak_count / (total * (1 - fraction)))
    dispersion = 1 + 2 * noise**2 * smoothed * peak_count / total
    return np.sign(total * fraction - smoothed) * np.sqrt(2 * max(deviance, 0.0) / dispersion)

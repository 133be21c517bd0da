"""A flexible density for one population: skewed, heavy-tailed, curved and heteroscedastic.

Each axis is modeled given the earlier ones, with a mean that may be quadratic, a log-linear scale,
and unimodal residuals. Schwarz's criterion selects the terms, so it overfits no small sample.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from clusterable._numba.decorators import kernel, routine

CURVED_AXES = 3
"""Only this many leading axes enter the quadratic mean and the scale."""
MAX_PREDICTOR = 3.5
"""Those terms are held constant beyond this many standard deviations."""
DEGREES_OF_FREEDOM = np.array([2.0, 4.0, 8.0, 1000.0])[:, None]
MODES = np.linspace(-1, 1, 5)[:, None, None]
EXPONENTS = np.array([1.2, 2, 3.5, 8, 20])[:, None]
"""Exponents p of the two-piece density exp(-|x|^p). Those above 2 give it a flat top."""


class PopulationFit(NamedTuple):
    log_densities: np.ndarray
    """By row, training or not, without the flat-topped residual distributions."""
    log_evidence: float
    """Schwarz's approximation for that density on the training rows."""
    flat_log_evidence: float
    """The same with flat-topped residuals allowed."""


def fit_population(points: np.ndarray, is_training: np.ndarray) -> PopulationFit:
    """Fit to the rows of `points` in the mask `is_training`. Columns are of scale near 1."""
    (n, d), penalty = points.shape, np.log(is_training.sum()) / 2
    points = points - points[is_training].mean(axis=0)
    points /= (stds := points[is_training].std(axis=0) + 1e-3)
    clipped, ones = points.clip(-MAX_PREDICTOR, MAX_PREDICTOR), np.ones((n, 1))
    log_densities, squares, evidences = np.zeros(n), np.zeros((n, 1)), np.zeros(2)
    for axis in range(d):
        leading = clipped[:, : min(axis, CURVED_AXES)]
        first, second = np.triu_indices(leading.shape[1])
        mean_terms = np.hstack([ones, points[:, :axis], leading[:, first] * leading[:, second]])
        # A scale that grows with the earlier residuals gives the tails of a multivariate t.
        scale_terms = np.hstack([ones, np.log1p(squares / max(axis, 1)), leading])
        mean_count, scale_count = mean_terms.shape[1], scale_terms.shape[1]
        sizes = [(axis + 1, 1), (axis + 1, 2), (axis + 2, 1), (axis + 2, 3)]
        sizes += [(mean_count, 1), (mean_count, scale_count)]
        fits = [
            _fit_regression(points[:, axis], mean_terms[:, :p], scale_terms[:, :q], is_training)
            for p, q in dict.fromkeys(sizes if axis else sizes[:1])
        ]
        _, count, residuals, log_scales = max(fits, key=lambda fit: fit[0] - penalty * fit[1])
        logs, counts, is_flat = _fit_residuals(residuals, is_training)
        scores = (logs - log_scales) @ is_training - penalty * (counts + count)
        best = np.where(is_flat, -np.inf, scores).argmax()
        log_densities += logs[best] - log_scales
        evidences += scores[best], scores.max()
        squares += residuals[:, None] ** 2
    log_volume = np.log(stds).sum()
    return PopulationFit(log_densities - log_volume, *evidences - is_training.sum() * log_volume)


def _fit_regression(
    target: np.ndarray, mean_terms: np.ndarray, scale_terms: np.ndarray, is_training: np.ndarray
) -> tuple[float, int, np.ndarray, np.ndarray]:
    """Return the log-likelihood, parameter count, standardized residuals and log scales."""
    terms = np.ascontiguousarray(mean_terms.T), np.ascontiguousarray(scale_terms.T)
    errors, log_scales, size = target.copy(), np.zeros(len(target)), max(map(len, terms))
    scratch = np.empty((3, len(target))), np.empty((size, size + 1))
    _run_scoring(*terms, 1.0 * is_training, errors, log_scales, *scratch)
    residuals = errors * np.exp(-log_scales)
    log_likelihood = -(4.5 * np.log1p(residuals**2 / 8) + log_scales) @ is_training
    return log_likelihood, sum(map(len, terms)), residuals, log_scales


@kernel
def _run_scoring(
    mean_terms: np.ndarray,
    scale_terms: np.ndarray,
    mask: np.ndarray,
    errors: np.ndarray,
    log_scales: np.ndarray,
    scratch: np.ndarray,
    system: np.ndarray,
) -> None:
    """Alternate weighted least squares with Fisher scoring, under Student errors, in place."""
    weights, gradients, step, n = scratch[0], scratch[1], scratch[2], len(mask)
    for iteration in range(5):
        _fit_least_squares(mean_terms, weights if iteration else mask, errors, system, step)
        squares, count = 0.0, 0.0
        for row in range(n):
            errors[row] -= step[row]
            squares, count = squares + mask[row] * errors[row] ** 2, count + mask[row]
        if iteration == 0:
            log_scales[:] = np.log(squares / count + 1e-6) / 2
        for row in range(n):
            square = errors[row] ** 2 * np.exp(-2 * log_scales[row])
            weights[row] = 21 / (20 + square)
            gradients[row] = weights[row] * square - 1
        _fit_least_squares(scale_terms, mask, gradients, system, step)
        for row in range(n):
            log_scales[row] += min(max(0.6 * step[row], -1.0), 1.0)
            weights[row] *= mask[row] * np.exp(-2 * log_scales[row])


@routine
def _fit_least_squares(
    terms: np.ndarray, weights: np.ndarray, target: np.ndarray, system: np.ndarray, out: np.ndarray
) -> None:
    """Write the fitted values, by Gauss-Jordan elimination. LAPACK is slow to compile against."""
    size, n = terms.shape
    for first in range(size):
        for second in range(first, size + 1):
            other, total = terms[second] if second < size else target, 1e-6 * (first == second)
            for row in range(n):
                total += terms[first, row] * weights[row] * other[row]
            system[first, second] = total
            if second < size:
                system[second, first] = total
    for pivot in range(size):
        for first in range(size):
            factor = system[first, pivot] / system[pivot, pivot] * (first != pivot)
            for second in range(size + 1):
                system[first, second] -= factor * system[pivot, second]
    out[:] = 0.0
    for first in range(size):
        for row in range(n):
            out[row] += system[first, size] / system[first, first] * terms[first, row]


def _fit_residuals(
    residuals: np.ndarray, is_training: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each candidate's log densities, shape parameter count, and whether it is flat."""
    nu, squares, weights = DEGREES_OF_FREEDOM, residuals**2, is_training / is_training.sum()
    variances = np.ones_like(nu)
    for _ in range(4):
        variances = ((nu + 1) * squares / (nu + squares / variances) @ weights)[:, None] + 1e-12
    student = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(nu * np.pi * variances) / 2
    student = student - (nu + 1) / 2 * np.log1p(squares / variances / nu)

    # Given the mode and the exponent, the scales of the two pieces have a closed form.
    offsets, p = residuals - MODES, EXPONENTS
    powers = np.exp(p * np.log(np.abs(offsets) + 1e-9))
    left, right = (
        (powers * side @ weights + 1e-12)[..., None] ** (1 / (p + 1))
        for side in (offsets <= 0, offsets > 0)
    )
    factor = p * (left + right)
    two_piece = -powers / (factor * np.where(offsets > 0, right**p, left**p))
    two_piece -= np.log(left + right) + np.log(factor) / p + gammaln(1 + 1 / p)
    counts = 1 * (MODES != 0) + (p != 2)
    is_flat = np.broadcast_to(p > 2, counts.shape)
    return (
        np.vstack([student, two_piece.reshape(counts.size, -1)]),
        np.append(nu < nu.max(), counts),
        np.append(nu < 0, is_flat),
    )

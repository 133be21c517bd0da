"""Cross-validated likelihoods of discrete columns under latent classes and under latent traits.

Both are mixtures in which the columns are independent given the component. Classes have free level
probabilities. Traits are standard normal, with a multinomial logit for each column (Bock's nominal
response model); their components are quasi-Monte Carlo nodes, so any number of traits is allowed.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, ndtri, softmax
from scipy.stats import qmc

FOLD_COUNT, ITERATION_COUNT, MAX_TRAITS = 5, 15, 8
PRIOR_STD = 1.5  # of a coefficient's asinh: 95% of the logit slopes are then under 10
PSEUDO_COUNT = 1.0  # per column and class, divided among the levels by their overall frequencies


class Indicators(NamedTuple):
    """One-hot encoded columns. A missing cell is 0 at every level."""

    matrix: np.ndarray  # rows x levels
    blocks: np.ndarray  # levels x columns: 1 where the level belongs to the column

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> "Indicators":
        parts = [column[:, None] == np.unique(column[~np.isnan(column)]) for column in codes.T]
        blocks = np.eye(len(parts), dtype=np.float32).repeat([p.shape[1] for p in parts], axis=0)
        return cls(np.hstack(parts).astype(np.float32), blocks)

    def sum_by_column(self, values: np.ndarray) -> np.ndarray:
        """Return, for each level, the sum of `values` over the levels of its column."""
        return values @ self.blocks @ self.blocks.T

    @property
    def frequencies(self) -> np.ndarray:
        counts = self.matrix.sum(axis=0) + 0.5
        return counts / self.sum_by_column(counts)


def score_classes(data: Indicators, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return each row's log-likelihood under classes fitted to the other folds, from `labels`."""
    scores, prior = np.zeros(len(labels)), PSEUDO_COUNT * data.frequencies
    for fold in range(FOLD_COUNT):
        train = data.matrix[folds != fold]
        posterior = np.eye(labels.max() + 1, dtype=np.float32)[labels[folds != fold]]
        for _ in range(ITERATION_COUNT):
            counts, sizes = posterior.T @ train + prior, posterior.sum(axis=0) + 1
            model = np.log(counts / data.sum_by_column(counts)), np.log(sizes / sizes.sum())
            posterior = _compute_posterior(train, *model)[0]
        scores[folds == fold] = _compute_posterior(data.matrix[folds == fold], *model)[1]
    return scores


def score_traits(
    data: Indicators, folds: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's held-out log-likelihood under traits, and the best model's slopes.

    Traits are added while they improve it. The models' densities are averaged by stacking.
    """
    trains = [data._replace(matrix=data.matrix[folds != fold]) for fold in range(FOLD_COUNT)]
    starts = np.array([_initialize_coefficients(train) for train in trains])

    def cross_validate(
        traits: np.ndarray, coefficients: np.ndarray, max_iterations: int
    ) -> np.ndarray:
        """Update each fold's `coefficients` in place."""
        design, scores = np.c_[np.ones(len(traits)), traits].astype("f4"), np.zeros(len(folds))
        for fold, start in enumerate(coefficients[:, : design.shape[1]]):
            start[:] = _fit_coefficients(trains[fold], design, start, max_iterations)
            logs = _compute_log_probabilities(data, design, start)
            scores[folds == fold] = _compute_posterior(data.matrix[folds == fold], logs, 0.0)[1]
        return scores - np.log(len(design))

    models, slopes = [score_classes(data, np.zeros(len(folds), int), folds)], starts[0, :0]
    # One trait with quadratic logits is a gradient along which each level has an optimum.
    grid, curved_starts = ndtri((np.arange(64) + 0.5) / 64), starts[:, :3] * np.c_[[1, 1, 0]]
    curved = cross_validate(np.c_[grid, (grid**2 - 1) / 2], curved_starts, 3 * ITERATION_COUNT)
    for count in range(1, min(MAX_TRAITS, data.blocks.shape[1] - 1) + 1):
        nodes = qmc.MultivariateNormalQMC(np.zeros(count), seed=rng).random(min(32 << count, 256))
        models.append(cross_validate(nodes, starts, ITERATION_COUNT))
        if models[-1].sum() <= models[-2].sum():
            break
        slopes = starts[0, 1 : count + 1].copy()
    scores = np.column_stack([curved, *models])
    densities, weights = softmax(scores, axis=1), np.ones(scores.shape[1])
    for _ in range(ITERATION_COUNT):
        weights = weights * np.mean(densities / (densities @ weights)[:, None], axis=0)
    return logsumexp(scores, axis=1, b=weights), slopes


def _initialize_coefficients(data: Indicators) -> np.ndarray:
    """Return intercepts, and the correspondence analysis axes, which approximate the slopes."""
    frequencies = data.frequencies
    residuals = (data.matrix - data.sum_by_column(data.matrix) * frequencies) / np.sqrt(frequencies)
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    slopes = axes * np.sqrt(np.maximum(variances - 1, 0.1) / frequencies[:, None])
    return np.vstack([np.log(frequencies), slopes.T[::-1][:MAX_TRAITS].clip(-2, 2)])


def _fit_coefficients(
    data: Indicators, design: np.ndarray, start: np.ndarray, max_iterations: int
) -> np.ndarray:
    """Maximize the posterior by L-BFGS, preconditioned by the level counts.

    A coefficient is its prior mean plus sinh of a normal variable. That heavy tail shrinks weak
    slopes, yet allows the steep ones of columns that follow a trait almost without noise.
    """
    scales = (data.matrix.sum(axis=0) + 10) ** -0.5
    prior_mean = np.outer(np.arange(len(start)) == 0, np.log(data.frequencies))

    def compute_loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        normals = np.clip(flat.reshape(start.shape) * scales, -10, 10)
        logs = _compute_log_probabilities(data, design, prior_mean + np.sinh(normals))
        posterior, scores = _compute_posterior(data.matrix, logs, 0.0)
        counts = posterior.T @ data.matrix
        residuals = counts - np.exp(logs) * data.sum_by_column(counts)
        gradient = (normals / PRIOR_STD**2 - design.T @ residuals * np.cosh(normals)) * scales
        return np.sum((normals / PRIOR_STD) ** 2) / 2 - scores.sum(dtype=float), gradient.ravel()

    initial = (np.arcsinh(start - prior_mean) / scales).ravel()
    options = {"maxiter": max_iterations, "ftol": 1e-4}
    result = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", options=options)
    return prior_mean + np.sinh(result.x.reshape(start.shape) * scales)


def _compute_log_probabilities(
    data: Indicators, design: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    logits = np.clip(design @ coefficients.astype(np.float32), -40, 40)
    return logits - np.log(data.sum_by_column(np.exp(logits)))


def _compute_posterior(
    matrix: np.ndarray, log_probabilities: np.ndarray, log_weights: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's posterior over the components, and its log-likelihood."""
    logs = matrix @ log_probabilities.T + log_weights
    maxima = logs.max(axis=1, keepdims=True)
    weights = np.exp(np.maximum(logs - maxima, -40))  # denormal numbers are slow
    totals = weights.sum(axis=1, keepdims=True)
    return weights / totals, (maxima + np.log(totals)).ravel()

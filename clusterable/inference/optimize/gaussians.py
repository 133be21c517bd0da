"""Gaussian mixtures by expectation-maximization, with a decreasing number of components.

Log densities are linear in each row's quadratic features, so an iteration is two matrix products.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

COVARIANCE_TYPES = ("shared", "scaled", "diagonal", "full")
"""Covariance types: tied; tied up to a scale factor; diagonal; unconstrained."""
MAX_ITERATIONS, TOLERANCE = 30, 0.002
"""EM stops after this many iterations, or when an iteration gains fewer nats per row."""
MAX_LOSS_PER_ROW = 0.05
"""Stop removing components once the ICL is this many nats per row below its maximum."""
VARIANCE_FLOOR = 1e-4
"""Added to each variance; assumes coordinates with a total variance of about 1 each."""


@dataclass(frozen=True)
class GaussianFit:
    """A fitted mixture; `responsibilities` has shape (n, k)."""

    covariance_type: str
    responsibilities: np.ndarray
    log_likelihood: float
    parameter_count: int
    coefficients: np.ndarray

    def compute_log_joint(self, points: np.ndarray) -> np.ndarray:
        """Return each component's log weight plus log density, with shape (n, k)."""
        return _compute_features(points) @ self.coefficients.T

    @property
    def k(self) -> int:
        return self.responsibilities.shape[1]

    @property
    def log_evidence(self) -> float:
        """Schwarz's approximation (BIC) to the log evidence."""
        return self.log_likelihood - self.parameter_count * np.log(len(self.responsibilities)) / 2

    @property
    def icl(self) -> float:
        """The integrated completed likelihood, which penalizes overlap (Biernacki et al.)."""
        return self.log_evidence + float(np.log(self.responsibilities.max(axis=1)).sum())


def _compute_features(points: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(points.shape[1])
    return np.column_stack([np.ones(len(points)), points, points[:, first] * points[:, second]])


def count_rotation_parameters(points: np.ndarray) -> int:
    """Return the number of rotation angles fitted, if the coordinates are principal axes.

    A diagonal covariance benefits from that rotation, so the angles count as its parameters.
    """
    d = points.shape[1]
    is_rotated = np.allclose(np.corrcoef(points.T), np.eye(d), atol=1e-6)
    return d * (d - 1) // 2 if is_rotated else 0


class GaussianFitter:
    def __init__(self, points: np.ndarray) -> None:
        self.n, self.d = points.shape
        self.upper, self.features = np.triu_indices(self.d), _compute_features(points)
        self.min_size, self.angle_count = max(self.d / 2, 4), count_rotation_parameters(points)

    def iter_pruned_fits(self, labels: np.ndarray, covariance_type: str) -> Iterator[GaussianFit]:
        """Yield fits with decreasing k, dropping the component that costs the least likelihood."""
        responsibilities, best_icl = np.eye(labels.max() + 1)[labels], -np.inf
        while True:
            yield (fit := self.fit(responsibilities, covariance_type))
            best_icl = max(best_icl, fit.icl)
            if fit.k == 1 or fit.icl < best_icl - MAX_LOSS_PER_ROW * self.n:
                return
            weights, complements = (
                fit.responsibilities.mean(axis=0),
                np.maximum(1 - fit.responsibilities, 1e-3),
            )
            losses = -np.log(complements).sum(axis=0) + self.n * np.log1p(-weights)
            responsibilities = np.delete(fit.responsibilities, losses.argmin(), axis=1) + 1e-300
            responsibilities /= responsibilities.sum(axis=1, keepdims=True)

    def fit(self, responsibilities: np.ndarray, covariance_type: str) -> GaussianFit:
        log_likelihood, d = -np.inf, self.d
        for _ in range(MAX_ITERATIONS):
            sums = responsibilities.T @ self.features
            sums = sums[sums[:, 0] >= min(self.min_size, sums[:, 0].max())]
            coefficients = self._compute_coefficients(sums, covariance_type)
            logs = coefficients @ self.features.T
            max_logs = logs.max(axis=0)
            responsibilities = np.exp(np.maximum(logs - max_logs, -600))
            totals = responsibilities.sum(axis=0)
            responsibilities = (responsibilities / totals).T
            previous, log_likelihood = log_likelihood, float(np.sum(max_logs + np.log(totals)))
            if abs(log_likelihood - previous) < TOLERANCE * self.n:
                break
        k, triangle_size = len(sums), d * (d + 1) // 2
        covariance_counts = {
            "shared": triangle_size,
            "scaled": triangle_size + k - 1,
            "diagonal": k * d + self.angle_count,
            "full": k * triangle_size,
        }
        count = k * (d + 1) - 1 + covariance_counts[covariance_type]
        return GaussianFit(covariance_type, responsibilities, log_likelihood, count, coefficients)

    def _compute_coefficients(self, sums: np.ndarray, covariance_type: str) -> np.ndarray:
        """Return each component's log weight plus log density, as coefficients of the features."""
        d, (rows, columns), sizes = self.d, self.upper, sums[:, 0]
        means, covariances = sums[:, 1 : d + 1] / sizes[:, None], np.empty((len(sums), d, d))
        covariances[:, rows, columns] = covariances[:, columns, rows] = (
            sums[:, d + 1 :] / sizes[:, None]
        )
        covariances -= means[:, :, None] * means[:, None]
        covariances = self._constrain_covariances(
            covariances + VARIANCE_FLOOR * np.eye(d), sizes, covariance_type
        )
        precisions, log_dets = np.linalg.inv(covariances), np.linalg.slogdet(covariances)[1]
        linear = (precisions @ means[..., None])[..., 0]
        constant = (
            np.log(sizes / sizes.sum())
            - (log_dets + (linear * means).sum(axis=1) + d * np.log(2 * np.pi)) / 2
        )
        quadratic = precisions[:, rows, columns] * np.where(rows == columns, -0.5, -1)
        return np.column_stack(
            [constant, linear, np.broadcast_to(quadratic, (len(sums), len(rows)))]
        )

    def _constrain_covariances(
        self, covariances: np.ndarray, sizes: np.ndarray, covariance_type: str
    ) -> np.ndarray:
        """Constrain the covariances, shrinking toward the pooled one so that none collapses."""
        d, weights = self.d, sizes[:, None, None]
        pooled = (weights * covariances).sum(axis=0, keepdims=True) / sizes.sum()
        if covariance_type == "shared":
            return pooled
        if covariance_type == "diagonal":
            return (weights * covariances + pooled) / (weights + 1) * np.eye(d)
        for _ in range(2):
            volumes = (covariances * np.linalg.inv(pooled)).sum(axis=(1, 2), keepdims=True) / d
            volumes = (weights * volumes + 1) / (weights + 1)
            pooled = (weights * covariances / volumes).sum(axis=0, keepdims=True) / sizes.sum()
        if covariance_type == "scaled":
            return volumes * pooled
        return (weights * covariances + d * volumes * pooled) / (weights + d)

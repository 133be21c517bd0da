"""Predict the clusters of new rows of a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from clusterable.data.containers import Points
from clusterable.data.preprocessing.neighbors import find_neighbors
from clusterable.data.preprocessing.transform import Transform
from clusterable.models.mixtures.fitted import FittedMixture

NEIGHBOR_COUNT = 10
NOISE_Z = 4.0
"""A row is noise if its log neighbor distance exceeds its cluster's median by this many robust
standard deviations."""


@dataclass(frozen=True)
class Neighbourhoods:
    """A k-NN classifier on `references`; `reach` is each cluster's maximum non-noise distance."""

    references: np.ndarray
    labels: np.ndarray
    reach: np.ndarray
    step: float
    """The largest step of a discrete column; added to distances so that one step is not noise."""

    @classmethod
    def from_points(
        cls, points: np.ndarray, residuals: np.ndarray, labels: np.ndarray, step: float
    ) -> "Neighbourhoods":
        k = labels.max() + 1
        log_distances = np.log(
            cls(points, labels, np.zeros(k), step).query_neighbors(points, residuals)[1] + 1e-300
        )
        medians = np.array([np.median(log_distances[labels == label]) for label in range(k)])
        # Pool the MAD, which is imprecise in a small cluster; outliers do not affect quartiles.
        pooled_std = np.quantile(np.abs(log_distances - medians[labels]), 0.5) / 0.6745
        stds = [
            np.median(np.abs(log_distances[labels == label] - medians[label])) / 0.6745
            for label in range(k)
        ]
        # If most rows are duplicates, a nonzero distance does not indicate noise.
        lower_bound = np.quantile(log_distances, 0.75)
        limits = np.maximum(medians + NOISE_Z * np.maximum(stds, pooled_std), lower_bound)
        return cls(
            points, labels, np.exp(limits) if lower_bound > -600 else np.full(k, np.inf), step
        )

    def query_neighbors(
        self, points: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's vote fractions by cluster, and its median neighbor distance.

        `residuals` is the squared norm outside the coordinates. A reference row excludes itself.
        """
        count = min(NEIGHBOR_COUNT, len(self.labels) - 1)
        distances, positions = find_neighbors(self.references, count + 1, points)
        columns = (distances[:, :1] <= 1e-5 * distances[:, 1:2]) + np.arange(count)
        distances, positions = (
            np.take_along_axis(array, columns, 1) for array in (distances, positions)
        )
        weights = ((distances[:, :1] + 1e-100) / (distances + 1e-100)) ** 2
        k, rows = len(self.reach), np.arange(len(points))[:, None]
        votes = np.bincount(
            (rows * k + self.labels[positions]).ravel(), weights.ravel(), len(points) * k
        )
        probabilities = votes.reshape(-1, k) / weights.sum(axis=1, keepdims=True)
        return probabilities, np.sqrt(distances[:, count // 2] ** 2 + residuals + self.step**2)


@dataclass(frozen=True)
class Components:
    """A mixture with a component per cluster, on the original columns or on the coordinates."""

    mixture: FittedMixture
    of_columns: bool


@dataclass(frozen=True)
class RowPredictor:
    """Classifies rows whose columns are already aligned with the report's data."""

    transform: Transform
    neighbourhoods: Neighbourhoods
    components: Components | None

    def classify(self, table: Points) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        points, residuals = self.transform(table.numeric().matrix)
        votes, distances = self.neighbourhoods.query_neighbors(points, residuals)
        probabilities = (
            votes
            if self.components is None
            else self.predict_proba(table.matrix, points, residuals)
        )
        return (
            table.items,
            probabilities,
            distances > self.neighbourhoods.reach[probabilities.argmax(axis=1)],
        )

    def predict_proba(self, matrix: Any, points: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Return cluster probabilities from the raw `matrix` and its transformed `points`."""
        if self.components is None:
            return self.neighbourhoods.query_neighbors(points, residuals)[0]
        mixture = self.components.mixture
        logs = mixture.compute_log_densities(matrix if self.components.of_columns else points)
        return softmax(logs + np.log(mixture.sizes), axis=1)

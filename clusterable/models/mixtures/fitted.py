"""A mixture conditioned on fixed labels, for scoring new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clusterable.models.mixtures.compiled.clusters import allocate_statistics
from clusterable.models.mixtures.compiled.leave_one_out import compute_loo_costs
from clusterable.models.mixtures.encoding import Coding
from clusterable.models.mixtures.energy import MixtureEnergy


@dataclass(frozen=True, eq=False)
class FittedMixture:
    """Each cluster's sufficient statistics, as NumPy arrays. No training row is stored."""

    coding: Coding
    statistics: np.ndarray
    sizes: np.ndarray
    background: bool

    @classmethod
    def from_labels(
        cls, energy: MixtureEnergy, labels: np.ndarray, imputed: np.ndarray
    ) -> "FittedMixture":
        slots = int(labels.max()) + 1
        statistics = allocate_statistics(energy.rows, energy.laws, slots, 1)
        compute_loo_costs(statistics, labels, imputed, slots)
        sizes = energy.count_members(labels, slots)
        return cls(energy.coding, statistics.caches[0], sizes, energy.space.background)

    def compute_log_densities(self, matrix: Any) -> np.ndarray:
        """Rows x clusters: ln p(a new row's observed cells | the cluster's rows).

        `matrix` has the table's columns and category codes, with NaN for a missing cell.
        """
        n, slots = matrix.shape[0], len(self.sizes)
        if n == 0:
            return np.zeros((0, slots))
        rows, common_costs = self.coding.encode_rows(matrix, self.background)
        priors = self.coding.build_priors(int(self.sizes.sum()), 1.0)
        statistics = allocate_statistics(rows, priors, slots, 1)
        statistics.caches[0] = self.statistics
        costs, _ = compute_loo_costs(statistics, np.full(n, -1), np.zeros(len(rows.missing)), slots)
        return -costs - common_costs[:, None]

"""The predictor protocol, and a wrapper that applies the cluster names."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd


class Predictor(Protocol):
    def classify(self, new: Any) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Return the new items' ids, their cluster probabilities, and a noise mask."""


@dataclass(frozen=True)
class Prediction:
    """A predictor, with the `names` of its clusters."""

    predictor: Predictor
    names: pd.Index

    def tabulate_probabilities(
        self, items: pd.Index, probabilities: np.ndarray, noise: np.ndarray
    ) -> pd.DataFrame:
        table = pd.DataFrame(probabilities, items, self.names.rename("cluster"))
        return table.sort_index(axis=1) if self.names.dtype.kind in "iu" else table

    def tabulate_labels(
        self, items: pd.Index, probabilities: np.ndarray, noise: np.ndarray
    ) -> pd.DataFrame:
        cluster, confidence = self.names[probabilities.argmax(axis=1)], probabilities.max(axis=1)
        return pd.DataFrame({"cluster": cluster, "confidence": confidence, "noise": noise}, items)

"""Standard errors of energies that are sums."""

import numpy as np


def estimate_sum_error(terms: np.ndarray) -> float:
    """Return the standard error of the sum of i.i.d. `terms`."""
    return float(np.std(terms) * np.sqrt(len(terms)))

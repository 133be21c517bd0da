"""Find the few columns that carry clusters, which many columns of noise would hide."""

import numpy as np
from scipy.special import ndtri

from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.tabular.dip import compute_dip_z


def find_bimodal_columns(values: np.ndarray) -> np.ndarray:
    """Return the columns with a dip, among all rows or on one side of another column's dip.

    `values` is complete and has no ties. The test is at the 0.5% level over all the columns.
    """
    critical_z = SETTINGS.selection_offset - ndtri(0.005 / values.shape[1])
    columns, subsets = set(), [values]
    for subset in subsets:
        if len(subset) < 2 * SETTINGS.min_cluster_size or len(subsets) > 8:
            continue
        ordered, sizes = np.sort(subset, axis=0), np.arange(1, len(subset))[:, None]
        between = np.cumsum(ordered - ordered.mean(axis=0), axis=0)[:-1] ** 2 / sizes / sizes[::-1]
        explained = between.max(axis=0) / np.maximum(ordered.var(axis=0), 1e-300)
        splits = []
        for column in np.argsort(-explained)[:20]:  # those in which one cut explains the most
            lower, upper = np.split(ordered[:, column], [between[:, column].argmax() + 1])
            if (z := compute_dip_z(lower, upper, lower[:0])) > critical_z:
                columns.add(column)
                splits.append((z, column, lower[-1]))
        if splits:
            _, column, cut = max(splits)
            subsets += [subset[subset[:, column] <= cut], subset[subset[:, column] > cut]]
    return np.array(sorted(columns), int)


def select_columns(values: np.ndarray) -> np.ndarray:
    """Return the bimodal columns and those related to them, unless that is most of the table.

    The related columns stay because they show whether a dip is only the projection of a curve.
    """
    if values.shape[1] < 4 or not len(bimodal := find_bimodal_columns(values)):
        return np.zeros(0, int)
    standardized = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-300)
    correlations = standardized[:, bimodal].T @ standardized / len(values)
    related = np.flatnonzero(np.abs(correlations).max(axis=0) > 0.5)
    return related if len(related) <= values.shape[1] / 2 else related[:0]

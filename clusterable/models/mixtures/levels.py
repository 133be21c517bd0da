"""Columns with few values, and the Dirichlet priors on their levels.

An unordered column is one categorical node. An ordered one is a binary tree whose nodes split a
range into lower and upper parts (a Polya tree). Deeper nodes have stronger priors, so clusters
differ mainly in the coarse splits, and neighboring levels share statistical strength.
"""

from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Levels:
    """A map from cells to *counters*: one for each node's total and one for each branch."""

    columns: np.ndarray
    piles: np.ndarray  # a point mass or NaN; the levels are then 1 for that value and 0 otherwise
    ordered: np.ndarray
    starts: np.ndarray  # each column's offset in `values`
    values: np.ndarray
    path_starts: np.ndarray  # each level's offset in `options`
    options: np.ndarray  # the counter indices of the branches on each level's path
    parents: np.ndarray  # per counter: the index of its node's total, or -1 for a total
    prior: np.ndarray  # per counter: its pseudo-count

    @property
    def paths(self) -> sparse.csr_array:
        """Levels x counters: the branches on the path to each level."""
        entries = np.ones(len(self.options), np.int8), self.options, self.path_starts
        return sparse.csr_array(entries, shape=(len(self.values), len(self.prior)))

    def encode_rows(self, table: np.ndarray) -> sparse.csr_array:
        """Rows x counters: the branches that each row takes.

        An unseen value maps to the nearest level in an ordered column, and otherwise is missing.
        """
        level_indices = np.full((len(table), len(self.columns)), -1, np.int32)
        for position, (start, end) in enumerate(pairwise(self.starts)):
            cells = _mark_point_mass(table[:, self.columns[position]], self.piles[position])
            values = self.values[start:end]
            nearest = np.searchsorted((values[1:] + values[:-1]) / 2, cells)
            observed = ~np.isnan(cells) if self.ordered[position] else values[nearest] == cells
            level_indices[observed, position] = start + nearest[observed]
        observed = level_indices >= 0
        starts = np.concatenate([[0], observed.sum(axis=1).cumsum()]).astype(np.int32)
        entries = np.ones(starts[-1], np.int8), level_indices[observed], starts
        return sparse.csr_array(entries, shape=(len(table), len(self.values))) @ self.paths


def _mark_point_mass(column: np.ndarray, point_mass: float) -> np.ndarray:
    return (
        column if np.isnan(point_mass) else np.where(np.isnan(column), np.nan, column == point_mass)
    )


def fit_levels(table: np.ndarray, column_specs: list[tuple[int, bool, float]]) -> Levels:
    """Fit the encoder to `column_specs`, triples of (column, is ordered, point mass or NaN).

    The prior mean of a cluster's probabilities is the frequencies in the whole table.
    """
    values: list[np.ndarray] = []
    paths: list[list[int]] = []
    parents: list[int] = []
    prior: list[float] = []

    def add_node(counts: np.ndarray, concentration: float) -> range:
        total_index = len(prior)
        parents.extend([-1, *[total_index] * len(counts)])
        prior.extend([concentration, *concentration * (counts + 1) / (counts + 1).sum()])
        return range(total_index + 1, len(prior))

    def split_range(counts: np.ndarray, path: list[int]) -> None:
        if len(counts) == 1:
            return paths.append(path)
        cut = 1 + np.abs(counts.cumsum()[:-1] - counts.sum() / 2).argmin()
        halves = np.split(counts, [cut])
        branches = add_node(np.array([half.sum() for half in halves]), 2 * (len(path) + 1) ** 2)
        for half, branch in zip(halves, branches, strict=True):
            split_range(half, [*path, branch])

    for column, ordered, point_mass in column_specs:
        cells = _mark_point_mass(table[:, column], point_mass)
        distinct, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        values.append(distinct)
        if ordered:
            split_range(counts, [])
        else:
            paths.extend([option] for option in add_node(counts, len(counts)))
    columns, ordered_flags, point_masses = np.reshape(column_specs, (-1, 3)).T
    return Levels(
        columns.astype(int),
        point_masses.astype(float),
        ordered_flags.astype(bool),
        np.cumsum([0, *map(len, values)]),
        np.concatenate([np.zeros(0), *values]),
        np.cumsum([0, *map(len, paths)], dtype=np.int32),
        np.fromiter(chain.from_iterable(paths), np.int32),
        np.array(parents, np.int32),
        np.array(prior, float),
    )

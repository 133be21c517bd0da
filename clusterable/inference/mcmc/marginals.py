"""Per-item label marginals, after matching labels across draws."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from clusterable._numba.decorators import kernel


def find_permutations(
    rows: np.ndarray, reference: np.ndarray, size: int, fixed_count: int = 0
) -> np.ndarray:
    """Return, per row, the permutation of `size` labels that best agrees with `reference`.

    Labels below `fixed_count` are unchanged.
    """
    permutations, reference = np.tile(np.arange(size), (len(rows), 1)), reference.astype(np.int64)
    chunk_size, pending = max(10**7 // size**2, 1), np.arange(len(rows))
    if size**2 > 10 * len(reference):
        # The tables outweigh the rows, so skip rows in which each label mostly agrees already.
        pending = pending[[(np.bincount(row, (row == reference) - 0.5) < 0).any() for row in rows]]
    for first in range(0, len(pending), chunk_size):
        chunk = pending[first : first + chunk_size]
        tables = _count_contingencies(np.ascontiguousarray(rows[chunk]), reference, size)
        for index, table in zip(chunk, tables[:, fixed_count:, fixed_count:], strict=True):
            permutations[index, fixed_count:] = (
                fixed_count + linear_sum_assignment(table, maximize=True)[1]
            )
    return permutations


def compute_marginals(rows: np.ndarray, reference: np.ndarray, fixed_count: int = 0) -> np.ndarray:
    """Return (items, labels) frequencies, after permuting each row to match `reference`."""
    size = max(int(rows.max()) + 1, int(reference.max()) + 1, fixed_count)
    votes = np.zeros((rows.shape[1], size))
    _accumulate_votes(
        np.ascontiguousarray(rows), find_permutations(rows, reference, size, fixed_count), votes
    )
    return votes / len(rows)


def find_consensus(rows: np.ndarray, fixed_count: int = 0) -> np.ndarray:
    """Return each item's modal label, by iteratively matching the rows to their consensus."""
    labels = rows[-1]
    for _ in range(3):
        labels = compute_marginals(rows, labels, fixed_count).argmax(axis=1)
    return labels


@kernel
def _count_contingencies(rows: np.ndarray, reference: np.ndarray, size: int) -> np.ndarray:
    """Return each row's (size, size) contingency table against `reference`."""
    tables = np.zeros((len(rows), size, size), np.int64)
    for row in range(len(rows)):
        for item in range(len(reference)):
            tables[row, rows[row, item], reference[item]] += 1
    return tables


@kernel
def _accumulate_votes(rows: np.ndarray, permutations: np.ndarray, votes: np.ndarray) -> None:
    """Add each row's permuted labels to `votes`, of shape (items, labels)."""
    for row in range(len(rows)):
        for item in range(rows.shape[1]):
            votes[item, permutations[row, rows[row, item]]] += 1

"""Compare, relabel and enumerate partitions stored as label arrays."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment


def compute_contingency(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the contingency table of two arrays of zero-based codes."""
    rows, columns = int(first.max()) + 1, int(second.max()) + 1
    cells = first.astype(np.int64) * columns + second
    return np.bincount(cells, minlength=rows * columns).reshape(rows, columns)


def compute_cluster_means(points: np.ndarray, labels: np.ndarray, count: int = 0) -> np.ndarray:
    """Return the mean of `points` per label, for at least `count` labels; 0 for an empty one."""
    sizes, n = np.bincount(labels, minlength=count), len(labels)
    members = sparse.csc_array((np.ones(n), labels, np.arange(n + 1)), (len(sizes), n))
    return members @ points / np.maximum(sizes, 1)[:, None]


def compute_partition_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the fraction of items that disagree under the optimal matching of clusters."""
    table = compute_contingency(np.asarray(first), np.asarray(second))
    return float(1 - table[linear_sum_assignment(table, maximize=True)].sum() / len(first))


def find_best_permutation(
    labels: np.ndarray, reference: np.ndarray, fixed_count: int = 0
) -> np.ndarray:
    """Return the label permutation that maximizes agreement with `reference`.

    Labels below `fixed_count` are unchanged. Unmatched clusters get unused labels.
    """
    table = compute_contingency(labels, reference)
    size = max(*table.shape, fixed_count)
    square = np.zeros((size, size))
    square[: table.shape[0], : table.shape[1]] = table
    matched = linear_sum_assignment(square[fixed_count:, fixed_count:], maximize=True)[1]
    return np.concatenate([np.arange(fixed_count), fixed_count + matched])


def enumerate_partitions(n: int, k: int | None = None) -> np.ndarray:
    """Return one row per partition of n items, restricted to exactly k blocks if k is given.

    Blocks are numbered in order of first appearance.
    """
    rows = np.zeros((1, 1), np.int8)
    for _ in range(1, n):
        child_counts = np.minimum(rows.max(axis=1).astype(np.int64) + 2, k or n)
        parents = np.repeat(np.arange(len(rows)), child_counts)
        appended = np.arange(len(parents)) - np.repeat(
            np.cumsum(child_counts) - child_counts, child_counts
        )
        rows = np.column_stack([rows[parents], appended.astype(np.int8)])
    return rows if k is None else rows[rows.max(axis=1) == k - 1]


def compute_comembership(codes: np.ndarray) -> np.ndarray:
    """Return the co-membership matrix."""
    return codes[:, None] == codes


def compute_jaccard(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the Jaccard index of each cluster of `first` with each cluster of `second`."""
    table = compute_contingency(first, second)
    return table / np.maximum(table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table, 1)

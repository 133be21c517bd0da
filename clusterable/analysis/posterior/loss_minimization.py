"""Local search for the partition that minimizes the mean loss against a set of draws.

Both losses have the form sum f(a) + sum f(b) - 2 sum f(ab), over the sizes of the clusters of each
partition and of their intersections. One contingency table therefore gives the exact loss change
of every move (Rastelli and Friel 2018).
"""

import numpy as np

from clusterable._numba.decorators import kernel
from clusterable.errors import InputError

MAX_DRAWS = 400
MAX_LABEL_READS = 10_000_000  # draws x items that the search reads in each pass
MAX_TABLE_CELLS = 50_000_000  # size limit of the contingency table
START_COUNT = 6


def minimize_loss(
    rows: np.ndarray, f: np.ndarray, known: np.ndarray, named_count: int
) -> np.ndarray:
    """Minimize the loss. `known` items are fixed; the first `named_count` labels never merge."""
    width = int(rows.max()) + 1
    count = min(
        MAX_DRAWS, max(MAX_LABEL_READS // rows.shape[1], 32), MAX_TABLE_CELLS // (width + 1) ** 2
    )
    if count < min(8, len(rows)):
        raise InputError(
            f"idata has up to {width:,} clusters; a point estimate's contingency table would "
            f"exceed the limit of {MAX_TABLE_CELLS:,} cells."
        )
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, count).round().astype(int))]
    cells = np.ascontiguousarray(rows.T + width * np.arange(len(rows), dtype=np.int32))
    starts = [*rows[:: -(-len(rows) // START_COUNT)], np.maximum(known, 0)]
    results = [
        _run_local_search(cells, width, f, known, named_count, start.astype(np.int64))
        for start in starts
    ]
    return min(results, key=lambda result: result[0])[1]


def _run_local_search(
    cells: np.ndarray,
    width: int,
    f: np.ndarray,
    known: np.ndarray,
    named_count: int,
    labels: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Move single items and merge pairs of clusters until neither lowers the loss."""
    draws = cells.shape[1]
    table, sizes = np.zeros((draws * width, width + 1), np.int32), np.zeros(width + 1, np.int64)
    _fill_table(cells, labels, table, sizes)
    while True:
        while _move_items(cells, np.diff(f), known, labels, table, sizes):
            pass
        cluster_losses = f[sizes] - 2 * f[table].sum(axis=0) / draws
        used, best = np.flatnonzero(sizes), (-1e-9, 0, 0)
        for source in used[used >= max(named_count, used[0] + 1)]:
            targets, rows = used[used < source], table[table[:, source] > 0]
            joint_deltas = (
                f[rows[:, targets] + rows[:, [source]]] - f[rows[:, targets]] - f[rows[:, [source]]]
            )
            deltas = f[sizes[targets] + sizes[source]] - f[sizes[targets]] - f[sizes[source]]
            deltas -= 2 * joint_deltas.sum(axis=0) / draws
            best = min(best, (deltas.min(), targets[deltas.argmin()], source))
        _, target, source = best
        if target == source:
            return float(cluster_losses.sum()), labels
        labels[labels == source] = target
        _fill_table(cells, labels, table, sizes)


@kernel
def _fill_table(
    cells: np.ndarray, labels: np.ndarray, table: np.ndarray, sizes: np.ndarray
) -> None:
    table[:], sizes[:] = 0, 0
    for item, label in enumerate(labels):
        sizes[label] += 1
        for cell in cells[item]:
            table[cell, label] += 1


@kernel
def _move_items(
    cells: np.ndarray,
    increments: np.ndarray,
    known: np.ndarray,
    labels: np.ndarray,
    table: np.ndarray,
    sizes: np.ndarray,
) -> bool:
    """Assign each item its lowest-loss label in turn; return whether any label changed."""
    moved, joint_sums = False, np.zeros(len(sizes))
    for item, old_label in enumerate(labels):
        if known[item] >= 0:
            continue
        for label in range(len(sizes)):
            joint_sums[label] = 0
        for cell in cells[item]:
            for label in range(len(sizes)):
                joint_sums[label] += increments[table[cell, label] - (label == old_label)]
        new_label, weight = old_label, 2 / cells.shape[1]
        best_delta = increments[sizes[old_label] - 1] - weight * joint_sums[old_label] - 1e-9
        for label in range(len(sizes)):
            delta = increments[sizes[label]] - weight * joint_sums[label]
            if label != old_label and delta < best_delta:
                new_label, best_delta = label, delta
        if new_label != old_label:
            labels[item], moved = new_label, True
            sizes[old_label], sizes[new_label] = sizes[old_label] - 1, sizes[new_label] + 1
            for cell in cells[item]:
                table[cell, old_label] -= 1
                table[cell, new_label] += 1
    return moved

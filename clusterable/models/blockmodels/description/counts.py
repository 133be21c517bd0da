"""A sparse count table with allocation-free updates, lookups and row iteration.

Each row is a separate hash table, so the work on one group stays in cache. A full row moves to the
end of the used region. When the region reaches its limit, all rows are compacted into the other
half of the buffer.
"""

from typing import Any, NamedTuple

import numpy as np

from clusterable._numba.decorators import inline, routine
from clusterable.models.blockmodels.description.terms import Edges

to_int64: Any = np.int64  # a single integer width, so that each routine is compiled once


def make_record_dtype(integers: str, floats: str = "", width: Any = np.int64) -> np.dtype:
    """Build a structured dtype, whose fields compiled code reads as attributes."""
    fields = [(name, width) for name in integers.split()]
    return np.dtype(fields + [(name, np.float64) for name in floats.split()])


SLOT = make_record_dtype("key count", width=np.int32)  # a free slot has key -1 and count 0
ROW = make_record_dtype("start mask occupied")  # mask + 1 slots; all empty rows share slot 0
SPACE = make_record_dtype("base top limit")


class CountTable(NamedTuple):
    rows: np.ndarray
    slots: np.ndarray
    marks: np.ndarray  # per slot: negative edge count, score sum; empty if unweighted
    space: np.ndarray


def allocate_counts(rows: int, entries: int, max_row_length: int, weighted: bool) -> CountTable:
    """Allocate `entries` counts, up to `max_row_length` per row. Unused memory is not touched."""
    size = 2 * (7 * entries + 12 * (max_row_length + 2) + 256)
    marks = np.empty((size * weighted, 2))
    return CountTable(np.empty(rows, ROW), np.empty(size, SLOT), marks, np.empty(1, SPACE))


@inline
def read_edges(slots: np.ndarray, marks: np.ndarray, index: int) -> Edges:
    offset = np.uint64(index)
    if len(marks):
        return to_int64(slots[offset].count), marks[offset, 0], marks[offset, 1]
    return to_int64(slots[offset].count), 0.0, 0.0


@inline
def _store_slot(counts: CountTable, index: int, key: int, edges: Edges) -> None:
    offset = np.uint64(index)
    counts.slots[offset].key, counts.slots[offset].count = key, edges[0]
    if len(counts.marks):
        counts.marks[offset, 0], counts.marks[offset, 1] = edges[1], edges[2] * (edges[0] > 0)


@inline
def get_row_range(counts: CountTable, row: int) -> tuple[int, int]:
    """Return the range of a row's slots. Callers must ignore slots with count 0."""
    start = counts.rows[np.uint64(row)].start
    return start, start + counts.rows[np.uint64(row)].mask + 1


@inline
def _find_slot(counts: CountTable, row: int, key: int) -> int:
    start, mask = counts.rows[np.uint64(row)].start, counts.rows[np.uint64(row)].mask
    index = key & mask
    while True:
        slot_key = counts.slots[np.uint64(start + index)].key
        if (slot_key ^ key) <= 0:  # this key, or a free slot
            return start + index
        index = (index + (key * 40503 >> 5 | 1)) & mask


@inline
def lookup_edges(counts: CountTable, row: int, key: int) -> Edges:
    return read_edges(counts.slots, counts.marks, _find_slot(counts, row, key))


@inline
def clear_row(counts: CountTable, row: int) -> None:
    header = counts.rows[row]
    header.start = header.mask = header.occupied = 0


@routine
def clear_table(counts: CountTable) -> None:
    for row in range(len(counts.rows)):
        clear_row(counts, row)
    _store_slot(counts, 0, -1, (0, 0.0, 0.0))
    counts.space[0].base = counts.space[0].top = 1
    _set_limit(counts)


@inline
def _set_limit(counts: CountTable) -> None:
    """Let the used region double before the next compaction, which amortizes its cost."""
    space, half = counts.space[0], len(counts.slots) // 2
    capacity = 2 * (space.top - space.base) + 8 * len(counts.rows) + 2**16
    space.limit = space.base + min(capacity, half - 1)


@routine
def _move_row(counts: CountTable, row: int, extra_slots: int) -> bool:
    """Copy a row's nonzero counts to the end of the used region; False if they do not fit."""
    (start, stop), space, header = get_row_range(counts, row), counts.space[0], counts.rows[row]
    nonzero_count, size = 0, 4
    for index in range(start, stop):
        nonzero_count += counts.slots[index].count != 0
    if nonzero_count + extra_slots == 0:
        clear_row(counts, row)
        return True
    while size < 3 * (nonzero_count + extra_slots):
        size *= 2
    if space.top + size > space.limit:
        return False
    header.start, header.mask, header.occupied = space.top, size - 1, nonzero_count
    space.top += size
    for index in range(header.start, space.top):
        _store_slot(counts, index, -1, (0, 0.0, 0.0))
    for index in range(start, stop):
        if counts.slots[index].count:
            key = to_int64(counts.slots[index].key)
            edges = read_edges(counts.slots, counts.marks, index)
            _store_slot(counts, _find_slot(counts, row, key), key, edges)
    return True


@routine
def _grow_row(counts: CountTable, row: int) -> None:
    if not _move_row(counts, row, 1):
        space, half = counts.space[0], len(counts.slots) // 2
        space.base = space.top = half if space.base == 1 else 1
        space.limit = space.base + half - 1
        for other in range(len(counts.rows)):
            _move_row(counts, other, to_int64(other == row))
        _set_limit(counts)


@inline
def add_edges(counts: CountTable, row: int, key: int, edges: Edges) -> None:
    """Add `edges` at (`row`, `key`). Any row may move, which invalidates all row ranges."""
    index, header = _find_slot(counts, row, key), counts.rows[np.uint64(row)]
    if counts.slots[np.uint64(index)].key < 0:
        if 2 * header.occupied >= header.mask:
            _grow_row(counts, row)
            index = _find_slot(counts, row, key)
        header.occupied += 1
    count, negative, score = read_edges(counts.slots, counts.marks, index)
    _store_slot(counts, index, key, (count + edges[0], negative + edges[1], score + edges[2]))

"""Compiled kernels that count co-clustered pairs in label draws."""

from typing import Any

import numpy as np

from clusterable._numba.decorators import intrinsic, kernel


@intrinsic
def _count_set_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


def pack_bit_planes(rows: np.ndarray) -> np.ndarray:
    """Pack the labels' bits, 64 draws per word, into shape (words, bits, items)."""
    planes = np.zeros(
        (-(-len(rows) // 64), max(int(rows.max()).bit_length(), 1), rows.shape[1]), np.uint64
    )
    _pack_bits(np.ascontiguousarray(rows), planes)
    return planes


@kernel
def _pack_bits(rows: np.ndarray, planes: np.ndarray) -> None:
    for draw in range(len(rows)):
        for bit in range(planes.shape[1]):
            labels, words, shift = rows[draw], planes[draw // 64, bit], np.uint64(draw % 64)
            for item in range(len(labels)):
                words[item] |= np.uint64((labels[item] >> bit) & 1) << shift


@kernel
def fill_coherence(
    left: np.ndarray, right: np.ndarray, fractions: np.ndarray, out: np.ndarray
) -> None:
    """Set `out[i, j]` to `fractions[number of draws where left item i and right item j differ]`.

    A lookup table is used because a division compiles to a multiplication, giving 49 / 49 < 1.
    """
    word_count, bit_count, column_count = right.shape
    tile_size = 256  # number of columns whose bit planes stay in cache across rows
    difference_bits, mismatches = np.empty(tile_size, np.uint64), np.empty(tile_size, np.uint64)
    for start in range(0, column_count, tile_size):
        width = min(tile_size, column_count - start)
        block = right[:, :, start : start + width].copy()
        for row in range(left.shape[2]):
            mismatches[:] = 0
            for word in range(word_count):
                # Two bits per iteration, so that up to four labels need a single pass.
                for bit in range(0, bit_count, 2):
                    next_bit = min(bit + 1, bit_count - 1)
                    low, high = left[word, bit, row], left[word, next_bit, row]
                    for column in range(width):
                        mask = (low ^ block[word, bit, column]) | (
                            high ^ block[word, next_bit, column]
                        )
                        if bit > 0:
                            mask |= difference_bits[column]
                        if next_bit == bit_count - 1:
                            mismatches[column] += _count_set_bits(mask)
                        else:
                            difference_bits[column] = mask
            for column in range(width):
                out[row, start + column] = fractions[mismatches[column]]


def count_shared_pairs(rows: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Count, for each row of labels, the pairs co-clustered both in it and in `reference`."""
    label_count, pairs = int(rows.max()) + 1, np.zeros(len(rows), np.int64)
    if 4 * (cell_count := label_count * (int(reference.max()) + 1)) <= len(reference):
        _count_pairs_by_table(rows, reference.astype(np.int64) * label_count, cell_count, pairs)
    else:
        _count_pairs_by_cluster(rows, reference, np.argsort(reference), label_count, pairs)
    return pairs


@kernel
def _count_pairs_by_table(
    rows: np.ndarray, offsets: np.ndarray, cell_count: int, pairs: np.ndarray
) -> None:
    """Count pairs by filling a small contingency table in item order."""
    table = np.zeros(4 * cell_count, np.int64)  # four counters per cell avoid store-to-load stalls
    for row in range(len(rows)):
        for item in range(len(offsets)):
            table[np.uint64(4 * (offsets[item] + rows[row, item]) + (item & 3))] += 1
        for cell in range(cell_count):
            count = 0
            for index in range(4 * cell, 4 * cell + 4):
                count, table[index] = count + table[index], 0
            pairs[row] += count * (count - 1) // 2


@kernel
def _count_pairs_by_cluster(
    rows: np.ndarray, reference: np.ndarray, order: np.ndarray, label_count: int, pairs: np.ndarray
) -> None:
    """Count pairs within each cluster of `reference`; `order` sorts the items by that cluster."""
    counts = np.zeros(label_count, np.int64)
    for row in range(len(rows)):
        begin = total = 0
        for position in range(len(order)):
            total += counts[rows[row, order[position]]]
            counts[rows[row, order[position]]] += 1
            if (
                position + 1 == len(order)
                or reference[order[position + 1]] != reference[order[position]]
            ):
                for earlier in range(begin, position + 1):
                    counts[rows[row, order[earlier]]] = 0
                begin = position + 1
        pairs[row] = total

import numpy as np
import pytest

from clusterable.models.partitions import (
    compute_partition_distance,
    enumerate_partitions,
    find_best_permutation,
)


def test_distance_equals_unmatched_fraction():
    assert compute_partition_distance([0, 0, 0, 1, 1, 1], [1, 1, 0, 0, 0, 0]) == pytest.approx(
        1 / 6
    )


@pytest.mark.parametrize(
    ("n", "k", "count"), [(6, 2, 31), (6, 3, 90), (3, None, 5), (5, None, 52), (6, None, 203)]
)
def test_partitions_are_counted_by_stirling_and_bell_numbers(n, k, count):
    rows = enumerate_partitions(n, k)
    assert len(rows) == len(np.unique(rows, axis=0)) == count


def test_permutation_matches_reference_except_fixed_labels():
    labels, reference = np.array([0, 1, 1, 2, 2]), np.array([1, 2, 2, 0, 0])
    assert list(find_best_permutation(labels, reference)[labels]) == list(reference)
    assert list(find_best_permutation(labels, reference, fixed_count=1)) == [0, 2, 1]

"""Test each pair of adjacent clusters, and merge the pairs that no gap separates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clusterable.analysis.verdict.representation import Representation, SeparationTest
from clusterable.analysis.verdict.settings import SETTINGS

PairTests = dict[tuple[int, int], SeparationTest]


class Merge(NamedTuple):
    """Two clusters, each identified by one member, were merged when there were `k`."""

    first: int
    second: int
    z: float
    k: int


@dataclass(frozen=True, eq=False)
class Clustering:
    """Labels, the test of each adjacent pair, and the `merges` that produced the labels."""

    representation: Representation
    labels: np.ndarray
    tests: PairTests
    critical_z: float
    """The score that at least one cluster must reach."""
    merges: tuple[Merge, ...] = ()

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @property
    def k(self) -> int:
        return len(self.sizes)

    @cached_property
    def weakest(self) -> np.recarray:
        """For each cluster, the `z`, `neighbor` and `has_power` of its weakest test.

        A failed test against a neighbor that is too small counts only if there is no other.
        """
        candidates = [[(2, np.nan, label, True)] for label in range(self.k)]
        for pair, test in self.tests.items():
            is_uninformative = not test.has_power and test.z < self.critical_z
            for label, neighbor in pair, pair[::-1]:
                is_excused = is_uninformative and self.sizes[label] > self.sizes[neighbor]
                candidates[label].append((int(is_excused), test.z, neighbor, test.has_power))
        rows = [min(tests)[1:] for tests in candidates]
        return np.rec.fromrecords(rows, [("z", float), ("neighbor", int), ("has_power", bool)])

    @property
    def z_needed(self) -> float:
        """The score that a gap needs. It is lower once one cluster has passed in full."""
        return self.critical_z - SETTINGS.later_offset * (self.weakest.z >= self.critical_z).any()

    @property
    def is_separated(self) -> np.ndarray:
        return self.weakest.z >= self.z_needed

    def group_clusters(self, groups: np.ndarray) -> "Clustering":
        """Merge the clusters that have the same entry in `groups`."""
        return replace(self, labels=groups[self.labels], tests=self.group_tests(groups), merges=())

    def group_tests(self, groups: np.ndarray) -> PairTests:
        """Return the weakest test between each pair of `groups`, among those with power if any."""
        ordered = sorted(self.tests.items(), key=lambda entry: (entry[1].has_power, -entry[1].z))
        ends = ((sorted(groups[list(pair)]), test) for pair, test in ordered)
        return {(first, second): test for (first, second), test in ends if first != second}


def evaluate_clusters(
    representation: Representation, labels: np.ndarray, critical_z: float
) -> Clustering:
    """Test `labels` as they are."""
    pairs = _list_pairs(representation, labels)
    tests = {pair: representation.test_pair(labels, *pair) for pair in pairs}
    return Clustering(representation, labels, tests, critical_z)


def merge_clusters(
    representation: Representation, labels: np.ndarray, critical_z: float
) -> Clustering:
    """Merge the most strongly linked pair without a gap, until every pair has one.

    The threshold rises in stages, and each stage inherits the gaps of the one before, because a
    test has less power on a union of clusters than on its adjacent parts.
    """
    result = Clustering(representation, np.unique(labels, return_inverse=True)[1], {}, critical_z)
    for threshold in SETTINGS.weak_z, critical_z - SETTINGS.later_offset:
        result = _merge_below(result, min(threshold, critical_z))
    return result if result.is_separated.any() else _merge_below(result, critical_z)


def _merge_below(start: Clustering, threshold: float) -> Clustering:
    """Merge in rounds. A pair is deferred if it shares a cluster with a stronger pending pair."""
    labels, merges = start.labels, list(start.merges)
    initial_members = members = np.unique(labels, return_index=True)[1]
    # A cluster gets a new id whenever it grows, so its cached tests expire then.
    ids, cache = np.arange(len(members)), dict(start.tests)
    while True:
        k, tests, inherited = len(members), {}, start.group_tests(labels[initial_members])
        targets, is_pending = np.arange(k), np.zeros(k, bool)
        for first, second in _list_pairs(start.representation, labels):
            key = ids[first], ids[second]
            if is_pending[first] or is_pending[second]:
                is_pending[[first, second]] |= key not in cache
                continue
            test = cache.get(key) or inherited.get((first, second))
            if test is None or (key not in cache and test.z < threshold):
                test = start.representation.test_pair(labels, first, second)
            tests[first, second] = cache[key] = test
            if test.z < threshold:
                merges.append(Merge(members[first], members[second], test.z, k))
                targets[second], is_pending[[first, second]] = first, True
                ids[first], k = ids.max() + 1, k - 1
        if k == len(members):
            return replace(start, labels=labels, tests=tests, merges=tuple(merges))
        kept, codes = np.unique(targets, return_inverse=True)
        labels, members, ids = codes[labels], members[kept], ids[kept]


def _list_pairs(representation: Representation, labels: np.ndarray) -> list[tuple[int, int]]:
    if not labels.any():
        return []
    pairs = np.sort(representation.find_adjacent_pairs(labels), axis=1)
    return list(dict.fromkeys(map(tuple, pairs.tolist())))

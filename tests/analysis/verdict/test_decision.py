"""The consensus of replicates, and the decision from the evidence."""

import numpy as np
import pytest

from clusterable.analysis.verdict import replicates
from clusterable.analysis.verdict.decide import ClusterEvidence, Status, decide_verdict

TRUTH = np.repeat(np.arange(4), 25)


@pytest.mark.parametrize(
    ("statuses", "has_other_gaps", "expected"),
    [
        ("solid", False, "meaningful"),
        ("solid untested", False, "ambiguous"),
        ("tied", False, "ambiguous"),
        ("dissolving", True, "ambiguous"),
        ("overlapping dissolving", False, "overlapping"),
        ("untested", False, "inconclusive"),
        ("dissolving untested", False, "no structure"),
    ],
)
def test_verdict_follows_statuses(statuses, has_other_gaps, expected):
    assert decide_verdict(set(map(Status, statuses.split())), has_other_gaps) == expected


@pytest.mark.parametrize(
    "failure", [{"stability": 0.6}, {"coherence": 0.5}, {"has_tied_rival": True}]
)
def test_each_failed_check_ties_separated_cluster(failure):
    solid = ClusterEvidence(True, 0.9, 0.9, False, False, True)
    assert solid.status == "solid" and solid._replace(**failure).status == "tied"


def test_consensus_recovers_partition_that_no_replicate_has():
    rng = np.random.default_rng(0)
    rows = [np.where(label == TRUTH, (label + 1) % 4, TRUTH) for label in range(4)]
    for label in range(4):
        rows.append(np.where((label == TRUTH) & (rng.random(100) < 0.4), 4, TRUTH))
    assert (
        replicates.compute_consensus([rng.permutation(5)[row] for row in rows], rng) == TRUTH
    ).all()


def test_consensus_of_unrelated_partitions_is_one_cluster():
    rng = np.random.default_rng(0)
    assert not replicates.compute_consensus(list(rng.integers(3, size=(24, 200))), rng).any()


def test_stability_and_retention_match_hand_computation():
    moved = np.where(np.arange(100) < 5, 1, TRUTH)
    stability = replicates.compute_stability(TRUTH, [TRUTH, moved])
    assert stability == pytest.approx([(1 + 20 / 25) / 2, (1 + 25 / 30) / 2, 1, 1])
    retention = replicates.compute_retention(TRUTH, [TRUTH, moved])
    assert (retention == np.where(np.arange(100) < 5, 0.5, 1)).all()

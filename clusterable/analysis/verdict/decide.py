"""The decision: from the evidence on each cluster to its status, and from those to the verdict."""

from enum import StrEnum
from typing import NamedTuple

from clusterable.analysis.verdict.settings import SETTINGS


class Status(StrEnum):
    SOLID = "solid"
    TIED = "tied"
    OVERLAPPING = "overlapping"
    DISSOLVING = "dissolving"
    UNTESTED = "untested"


class ClusterEvidence(NamedTuple):
    is_separated: bool
    stability: float
    coherence: float
    has_tied_rival: bool
    is_group: bool
    has_power: bool

    @property
    def status(self) -> Status:
        if self.is_separated:
            is_stable = self.stability >= SETTINGS.min_stability and not self.has_tied_rival
            is_coherent = self.coherence >= SETTINGS.min_coherence
            return Status.SOLID if is_stable and is_coherent else Status.TIED
        if not self.has_power:
            return Status.UNTESTED
        return Status.OVERLAPPING if self.is_group else Status.DISSOLVING


def decide_verdict(statuses: set[Status], has_other_gaps: bool) -> str:
    """`has_other_gaps` says that the data has separated clusters other than the reported ones."""
    if statuses == {Status.SOLID}:
        return "meaningful"
    if statuses & {Status.SOLID, Status.TIED} or has_other_gaps:
        return "ambiguous"
    if Status.OVERLAPPING in statuses:
        return "overlapping"
    return "inconclusive" if statuses == {Status.UNTESTED} else "no structure"

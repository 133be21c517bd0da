"""Overlapping groups inside each separated cluster: do they recur, and predict held-out data?"""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle

import numpy as np
from scipy.special import ndtr

from clusterable.analysis.verdict.replicates import (
    Replicate,
    coarsen_labels,
    extend_replicates,
    is_same_partition,
    merge_unstable,
    run_searches,
)
from clusterable.analysis.verdict.representation import GroupSearch, Representation, compute_gain_z
from clusterable.analysis.verdict.request import AssessmentRequest
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.models.encoding import canonicalize_labels


@dataclass(frozen=True)
class Subgroups:
    """The separated clusters and their replicates, divided where they hold overlapping groups."""

    labels: np.ndarray
    rows: list[np.ndarray]
    gains: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The held-out log-likelihood ratios of the items in the divided clusters."""
    p_value: float = 1.0
    sentences: tuple[str, ...] = ()
    """The description of the data as one population, if it is one."""


def find_subgroups(
    representation: Representation,
    labels: np.ndarray,
    rows: list[np.ndarray],
    request: AssessmentRequest,
    rng: np.random.Generator,
) -> Subgroups:
    """Search each cluster of `labels`, whose replicates are `rows`.

    Clusters whose gap some replicates miss are searched together, since they may recur as groups.
    """
    regions = merge_unstable(labels, rows, (1 + SETTINGS.min_stability) / 2)
    count, level = regions.max() + 1, SETTINGS.overlap_level * request.alpha
    result = Subgroups(labels, rows)
    for region in np.flatnonzero(np.bincount(regions) >= 2 * SETTINGS.min_cluster_size):
        members = np.flatnonzero(regions == region)
        if (search := representation.build_group_search(members, rng)) is None:
            continue
        groups, replicates = _find_stable_groups(search, request, rng)
        inner = canonicalize_labels(labels[members])
        is_finer = groups.max() > inner.max() or (groups.any() and is_same_partition(inner, groups))
        gains = search.compute_gains(groups, rng) if is_finer else np.zeros(2)
        if (p_value := compute_p_value(gains, count)) >= level:
            result = replace(result, sentences=() if labels.any() else search.describe_population())
            continue
        divided, size = [], round(SETTINGS.resample_fraction * len(gains))
        for row, replicate in zip(result.rows if count > 1 else cycle(rows), cycle(replicates)):
            # A replicate keeps its groups only if its own share of the gains passes the test.
            is_significant = compute_p_value(rng.choice(gains, size, replace=False), count) < level
            has_groups = is_significant and replicate.labels.any()
            divided.append(
                _divide_row(row, regions == region, replicate.labels) if has_groups else row
            )
            if count == 1 and len(divided) == len(replicates):
                break
        refined = _divide_row(result.labels, regions == region, groups)
        all_gains = np.append(result.gains, gains)
        result = Subgroups(refined, divided, all_gains, min(result.p_value, p_value))
    return result


def compute_p_value(gains: np.ndarray, test_count: int) -> float:
    """Test for a positive mean. The floor allows for continua that the null model cannot fit."""
    return float(min(SETTINGS.misfit_rate + test_count * ndtr(-compute_gain_z(gains)), 1))


def _find_stable_groups(
    search: GroupSearch, request: AssessmentRequest, rng: np.random.Generator
) -> tuple[np.ndarray, list[Replicate]]:
    """Stop after two replicates without groups, which is the usual case."""
    run = partial(_run_replicate, search)
    replicates = run_searches(run, min(2, request.replicate_count or 2), request, rng)
    if not any(replicate.labels.any() for replicate in replicates):
        return replicates[0].labels, replicates
    labels, replicates = extend_replicates(run, replicates, request, rng)
    rows = [replicate.labels for replicate in replicates]
    threshold = getattr(search, "min_stability", SETTINGS.min_stability)
    return merge_unstable(labels, rows, threshold), replicates


def _run_replicate(search: GroupSearch, rng: np.random.Generator) -> Replicate:
    return Replicate(search.find_groups(rng))


def _divide_row(row: np.ndarray, is_member: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Replace the clusters of `row` that lie mostly in a region by the `parts` of its members."""
    is_replaced = coarsen_labels(row, 1 * is_member) == 1
    if not is_replaced.any():  # the replicate merged the region into a larger cluster
        return row
    offsets = np.zeros(len(row), np.int64)
    offsets[is_member] = parts
    return np.unique(np.where(is_replaced, row.max() + 1 + offsets, row), return_inverse=True)[1]

"""The search for clusters with k free, and its adaptation to a given k or given labels."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from clusterable.analysis.verdict.merging import Clustering, evaluate_clusters, merge_clusters
from clusterable.analysis.verdict.replicates import (
    Replicate,
    coarsen_labels,
    compute_stability,
    extend_replicates,
    is_same_partition,
    merge_unstable,
    run_searches,
)
from clusterable.analysis.verdict.representation import Representation
from clusterable.analysis.verdict.request import AssessmentRequest
from clusterable.analysis.verdict.rivals import Dendrogram, Rival, find_rivals
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.subgroups import Subgroups, find_subgroups
from clusterable.models.partitions import compute_contingency


@dataclass(frozen=True)
class SearchResult:
    """The clustering to report, with the evidence that precedes sampling."""

    clustering: Clustering
    rows: list[np.ndarray]
    """The labels in each replicate."""
    p_value: float
    scan: list[tuple[str, int, float]] = field(default_factory=list)
    """By representation and k, the replicates' median z of the pair that was merged there."""
    subgroups: Subgroups | None = None
    is_group: np.ndarray | bool = False
    """The mask of the clusters that are overlapping groups, should they have no gap."""
    rivals: list[Rival] = field(default_factory=list)
    unconstrained_k: int | None = None
    """The k of the free search, if it found gaps and this is another clustering."""


def compute_critical_z(alpha: float, representation_count: int) -> float:
    """Divide `alpha` among the representations and one further clustering: groups or labels."""
    return float(-ndtri(alpha / (representation_count + 1)))


def compute_p_value(z: float, critical_z: float, alpha: float) -> float:
    """Return the Bonferroni p-value of `z`, which equals `alpha` at `critical_z`."""
    return float(np.fmin(alpha * ndtr(-z) / ndtr(-critical_z), 1))


def search_clusters(
    representations: list[Representation], request: AssessmentRequest, rng: np.random.Generator
) -> SearchResult:
    """Find the separated clusters, and then the overlapping groups inside them."""
    critical_z = compute_critical_z(request.alpha, len(representations))
    searches = [partial(_run_replicate, candidate, critical_z) for candidate in representations]
    count = min(request.replicate_count or np.inf, SETTINGS.min_replicates)
    pilots = [run_searches(search, int(count), request, rng) for search in searches]
    best = int(np.argmax([np.median([run.labels.max() for run in runs]) for runs in pilots]))
    labels, pilots[best] = extend_replicates(searches[best], pilots[best], request, rng)
    representation, rows = representations[best], [run.labels for run in pilots[best]]
    separated = merge_clusters(representation, representation.refine(labels), critical_z)
    # Unstable clusters are merged after the tests, so that their union inherits their gaps.
    stable = merge_unstable(separated.labels, rows, SETTINGS.min_coherence)
    separated = separated.group_clusters(compute_contingency(separated.labels, stable).argmax(1))
    if not separated.is_separated.any():
        separated = separated.group_clusters(np.zeros(separated.k, np.int64))

    scan = [
        (candidate.name, k, z)
        for candidate, runs in zip(representations, pilots, strict=True)
        for k, z in pd.DataFrame([run.merge_scores for run in runs]).median().items()
    ]
    if separated.k > 1:
        z = separated.weakest.z.max()
    else:  # a gap that the replicates do not agree on is not significant
        z = min(max((z for _, k, z in scan if k == 2), default=-np.inf), critical_z - 1e-6)
    groups = find_subgroups(representation, separated.labels, rows, request, rng)
    result = SearchResult(separated, groups.rows, 1.0, scan, groups)
    if len(groups.gains):
        divided = evaluate_clusters(representation, groups.labels, critical_z)
        merged = merge_clusters(representation, groups.labels, critical_z)
        unconstrained_k = max(separated.k, merged.k) if max(separated.k, merged.k) > 1 else None
        result = replace(result, clustering=divided, is_group=True, unconstrained_k=unconstrained_k)
        z = np.nanmax([z, divided.weakest.z.max(), merged.weakest.z.max()])
    is_unstable = compute_stability(result.clustering.labels, groups.rows) < SETTINGS.min_stability
    rivals = [
        replace(rival, is_broken=rival.is_broken & is_unstable)
        for rival in find_rivals(result.clustering, groups.rows if is_unstable.any() else [])
    ]
    p_value = min(compute_p_value(z, critical_z, request.alpha), groups.p_value)
    return replace(result, rivals=rivals, p_value=p_value)


def _run_replicate(
    representation: Representation, critical_z: float, rng: np.random.Generator
) -> Replicate:
    resampled = representation.resample(rng)
    # A replicate has fewer rows and rougher boundaries than the consensus that is finally tested.
    threshold = critical_z - SETTINGS.later_offset / 2
    result = merge_clusters(resampled, resampled.propose(rng), threshold)
    labels = resampled.refine(result.labels) if result.k > 1 else result.labels
    return Replicate(labels, {merge.k: merge.z for merge in result.merges})


def adapt_to_k(
    free: SearchResult, k: int, request: AssessmentRequest, rng: np.random.Generator
) -> SearchResult:
    """Return the best clustering into k: the clusters of the free search, grouped or divided."""
    detected, rivals = free.clustering, list[Rival]()
    if k == detected.k:
        return free
    if k == 1:
        merged = detected.group_clusters(np.zeros(detected.k, np.int64))
        return SearchResult(merged, [merged.labels] * len(free.rows), 1.0)
    if k < detected.k:
        clustering, rivals = Dendrogram(detected, rng).cut_at(k)
        rows = [coarsen_labels(row, clustering.labels) for row in free.rows]
    else:
        labels = detected.representation.divide(detected.labels, k, rng)
        clustering = evaluate_clusters(detected.representation, labels, detected.critical_z)
        search = partial(_divide_resample, detected.representation, detected.labels, k)
        rows = [run.labels for run in run_searches(search, len(free.rows), request, rng)]
    return _compare_with_free(free, clustering, rows, rivals, request.alpha)


def _divide_resample(
    representation: Representation, labels: np.ndarray, k: int, rng: np.random.Generator
) -> Replicate:
    return Replicate(representation.resample(rng).divide(labels, k, rng))


def evaluate_labels(
    representations: list[Representation], labels: np.ndarray, critical_z: float
) -> Clustering:
    """Test `labels`, with -1 for noise, in the representation that separates most clusters."""
    tested = (
        evaluate_clusters(each, each.complete(labels), critical_z) for each in representations
    )
    return max(tested, key=lambda result: (result.is_separated.sum(), result.weakest.z.min()))


def replicate_labels(
    clustering: Clustering, request: AssessmentRequest, rng: np.random.Generator
) -> list[np.ndarray]:
    """Rebuild given clusters from the proposals of resamples, by majority within each part."""
    search = partial(_rebuild_labels, clustering.representation, clustering.labels)
    count = request.replicate_count or 2 * SETTINGS.min_replicates
    return [run.labels for run in run_searches(search, count, request, rng)]


def _rebuild_labels(
    representation: Representation, labels: np.ndarray, rng: np.random.Generator
) -> Replicate:
    return Replicate(coarsen_labels(representation.resample(rng).propose(rng), labels))


def adapt_to_labels(
    free: SearchResult, clustering: Clustering, request: AssessmentRequest, rng: np.random.Generator
) -> SearchResult:
    """Judge a given clustering. If it only groups the clusters found, other groupings compete."""
    detected, rivals = free.clustering, []
    groups = compute_contingency(detected.labels, clustering.labels).argmax(axis=1)
    stability = compute_stability(clustering.labels, [groups[detected.labels]])
    if 1 < clustering.k < detected.k and (stability >= SETTINGS.min_stability).all():
        # The labels need not be a good grouping, so only one that fits about as well is a rival.
        groupings = Dendrogram(detected, rng).list_groupings(clustering.k)
        is_plausible = any(
            is_same_partition(clustering.labels, each[detected.labels]) for each in groupings
        )
        rivals = [
            replace(rival, is_broken=rival.is_broken & _mark_crossed(groups, grouping))
            for grouping in groupings
            for rival in find_rivals(clustering, [grouping[detected.labels]])
            if is_plausible or rival.z > -SETTINGS.rival_z
        ]
    rows = replicate_labels(clustering, request, rng)
    rivals.sort(key=lambda rival: rival.z)
    return _compare_with_free(free, clustering, rows, rivals, request.alpha)


def _mark_crossed(groups: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Mark the `groups` that `other` splits and also mixes with another group."""
    overlaps = compute_contingency(groups, other) > 0
    return (overlaps.sum(axis=1) > 1) & overlaps[:, overlaps.sum(axis=0) > 1].any(axis=1)


def _compare_with_free(
    free: SearchResult,
    clustering: Clustering,
    rows: list[np.ndarray],
    rivals: list[Rival],
    alpha: float,
) -> SearchResult:
    """A given cluster is a group if the free search has it, apart from its nearest neighbor."""
    detected, labels = free.clustering, clustering.labels
    matches = compute_contingency(labels, detected.labels).argmax(axis=1)
    is_group = compute_stability(labels, [detected.labels]) >= SETTINGS.min_stability
    is_group &= matches != matches[clustering.weakest.neighbor]
    has_gaps = bool(free.unconstrained_k or detected.is_separated.any())
    if detected.k > 1 and not has_gaps:  # one population does not fit, whatever these labels are
        is_group[:] = True
    p_value = compute_p_value(clustering.weakest.z.max(), clustering.critical_z, alpha)
    return replace(
        free,
        clustering=clustering,
        rows=rows,
        p_value=min(p_value, free.p_value),
        is_group=is_group,
        rivals=rivals,
        unconstrained_k=detected.k if has_gaps and clustering.k > 1 else None,
    )

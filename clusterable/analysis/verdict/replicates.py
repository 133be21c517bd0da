"""Run replicates of a random search, and summarize them by a consensus partition."""

from collections.abc import Callable
from operator import call
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.analysis.verdict.request import AssessmentRequest
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.inference.optimize.communities import find_communities
from clusterable.inference.runtime.parallel import run_jobs
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.partitions import compute_contingency, compute_jaccard


class Replicate(NamedTuple):
    labels: np.ndarray
    merge_scores: dict[int, float] = {}  # noqa: RUF012
    """The z of the pair that was merged at each k."""


Search = Callable[[np.random.Generator], Replicate]


def run_searches(
    search: Search, count: int, request: AssessmentRequest, rng: np.random.Generator
) -> list[Replicate]:
    return run_jobs(call, [(search, stream) for stream in rng.spawn(count)], request.cores)


def extend_replicates(
    search: Search,
    replicates: list[Replicate],
    request: AssessmentRequest,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[Replicate]]:
    """Double the replicates until a majority clearly has their consensus; return both."""
    budget = min(SETTINGS.replicate_budget // request.space.n, 8 * SETTINGS.min_replicates)
    count = request.replicate_count or SETTINGS.min_replicates
    while True:
        replicates = replicates + run_searches(search, count - len(replicates), request, rng)
        rows = [replicate.labels for replicate in replicates]
        labels = compute_consensus(rows, rng)
        is_last = request.replicate_count or 2 * count > budget
        if is_last or _is_decisive(labels, rows):
            return labels, replicates
        count *= 2


def _is_decisive(labels: np.ndarray, rows: list[np.ndarray]) -> bool:
    """Return whether agreement and stability are two standard errors from their thresholds."""
    agreement = np.mean([is_same_partition(labels, row) for row in rows])
    jaccards = np.array([compute_stability(labels, [row]) for row in rows])
    margins = np.abs(jaccards.mean(axis=0) - SETTINGS.min_stability) * np.sqrt(len(rows))
    return bool(agreement > 0.5 + len(rows) ** -0.5 and (margins >= 2 * jaccards.std(axis=0)).all())


def is_same_partition(labels: np.ndarray, other: np.ndarray) -> bool:
    is_recovered = compute_stability(labels, [other]) >= SETTINGS.min_stability
    return bool(labels.max() == other.max() and is_recovered.all())


def compute_stability(labels: np.ndarray, rows: list[np.ndarray]) -> np.ndarray:
    """Return each cluster's mean Jaccard index with its best match in `rows`."""
    return np.mean([compute_jaccard(labels, row).max(axis=1) for row in rows], axis=0)


def compute_retention(labels: np.ndarray, rows: list[np.ndarray]) -> np.ndarray:
    """Return the fraction of `rows` that put each item in the counterpart of its cluster.

    Counterparts overlap in at least half of their union, which rules out any better match.
    """
    return np.mean([compute_jaccard(labels, row)[labels, row] >= 0.5 for row in rows], axis=0)


def coarsen_labels(row: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give each cluster of `row` the majority label of its members."""
    return compute_contingency(row, labels).argmax(axis=1)[row]


def compute_consensus(rows: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Return the partition that agrees with the majority of `rows` on the most pairs of items."""
    patterns = np.zeros(len(rows[0]), np.int64)
    for row in rows:
        patterns = pd.factorize(patterns * (int(row.max()) + 1) + row)[0]
    counts = np.bincount(patterns)
    # Items with the same label in every row act as one. The rarest patterns are only assigned.
    common = np.argsort(-counts, kind="stable")[: 500 + 2 * max(row.max() for row in rows)]
    items = np.unique(patterns, return_index=True)[1][common]
    together = sum((row[items, None] == row[items]) / len(rows) for row in rows)
    weights = sparse.csr_array((together - 0.5 + 1e-6) * np.outer(counts[common], counts[common]))
    cores = np.full(len(counts), -1)
    cores[common] = find_communities(weights, counts[common], 0.0, rng)
    labels = _assign_by_votes(cores[patterns], rows)
    return _assign_by_votes(merge_unstable(labels, rows, 0.5), rows)


def _assign_by_votes(labels: np.ndarray, rows: list[np.ndarray]) -> np.ndarray:
    """Move each item to the cluster that most of its co-members have; -1 marks unlabeled items."""
    is_labeled = labels >= 0
    votes = np.zeros((len(labels), labels.max() + 1), np.float32)
    for row in rows:
        table = compute_contingency(row, labels + 1)[:, 1:]
        votes += (table / np.maximum(table.sum(axis=1, keepdims=True), 1)).astype(np.float32)[row]
    # Dividing by the sizes keeps a large cluster from absorbing one that it sometimes includes.
    votes /= np.sqrt(np.maximum(np.bincount(labels[is_labeled]), 1))
    return canonicalize_labels(votes.argmax(axis=1)).astype(np.int64)


def merge_unstable(labels: np.ndarray, rows: list[np.ndarray], threshold: float) -> np.ndarray:
    """Merge each cluster whose boundary does not recur in `rows` with its most frequent partner."""
    while labels.any():
        coarsened = [coarsen_labels(row, labels) for row in rows]
        stability = compute_stability(labels, coarsened)
        if stability[weakest := stability.argmin()] > threshold:
            break
        tables = (compute_contingency(labels, row) for row in rows)
        shared = sum(table @ table[weakest] for table in tables) / np.bincount(labels)
        shared[weakest] = -1
        labels = canonicalize_labels(np.where(labels == weakest, shared.argmax(), labels))
    return labels.astype(np.int64)

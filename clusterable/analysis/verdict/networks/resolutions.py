"""Leiden communities at a range of resolutions, and the evidence for each."""

from typing import NamedTuple

import numpy as np

from clusterable.analysis.verdict.networks.evidence import EdgeWeights
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.preprocessing.diffusion import propagate_labels
from clusterable.data.preprocessing.graph_statistics import get_csr_arrays, measure_extent
from clusterable.inference.optimize.communities import contract_graph, find_communities
from clusterable.inference.optimize.node_moves import move_nodes
from clusterable.models.encoding import canonicalize_labels


class Level(NamedTuple):
    labels: np.ndarray
    resolution: float
    gain: float
    cost: float

    def compute_evidence(self, redundancy: float = 1.0) -> float:
        return self.gain / redundancy - self.cost


def refine_labels(edges: EdgeWeights, labels: np.ndarray) -> np.ndarray:
    """Move each node to its most likely cluster under the fitted planted partition model."""
    labels, graph = labels.copy(), get_csr_arrays(edges.matrix)
    for _ in range(12):  # refitting the parameters can make the moves cycle
        if (blocks := edges.summarize(labels)).beta <= 0:
            break
        offsets = np.log(np.maximum(blocks.sizes, 1)) / blocks.beta
        null_weight = blocks.compute_null_weight()
        if move_nodes(graph, edges.node_weights, null_weight, offsets, labels) <= edges.n // 2000:
            break
    return labels


def find_level(
    edges: EdgeWeights, resolution: float, rng: np.random.Generator, finer: np.ndarray | None = None
) -> Level:
    """Run Leiden once. On a large graph it only merges the clusters of `finer`, if given."""
    null_weight = edges.overall.compute_null_weight(resolution)
    matrix, volumes = edges.matrix, edges.node_weights
    if edges.is_large and finer is None and resolution < 1:
        finer = find_level(edges, 1.0, rng).labels  # a single pass could merge all the clusters
    if edges.is_large and finer is not None:
        matrix, volumes = contract_graph(matrix, finer), np.bincount(finer, volumes)
        labels = find_communities(matrix, volumes, null_weight, rng)[finer]
    else:
        rounds = 1 if edges.is_large else 2
        labels = find_communities(matrix, volumes, null_weight, rng, rounds=rounds)
        if edges.is_large and labels.max() < SETTINGS.max_region_count:
            labels = _smooth_labels(edges, labels)
    labels = refine_labels(edges, labels)
    if 0 < (is_singleton := np.bincount(labels)[labels] == 1).sum() < edges.n:
        largest = int(np.bincount(labels).argmax())
        labels = propagate_labels(edges.matrix, np.where(is_singleton, -1, labels), largest)
        labels = refine_labels(edges, canonicalize_labels(labels))
    blocks = edges.summarize(labels)
    return Level(labels, resolution, blocks.compute_gain(is_pooled=True), blocks.cost)


def scan_resolutions(edges: EdgeWeights, rng: np.random.Generator) -> list[Level]:
    """Return the levels that beat a random graph, fine to coarse; none for a forest."""
    is_large, step = edges.is_large, SETTINGS.resolution_step
    if edges.matrix.nnz < 2 * edges.n or (is_large and edges.is_random):
        return []

    def count_past_best(redundancy: float) -> int:
        best = max(levels, key=lambda level: level.compute_evidence(redundancy))
        counts = [level.labels.max() for level in levels]
        return len(levels) - 1 - counts.index(best.labels.max()) * (best.compute_evidence() > 0)

    levels = [find_level(edges, 1.0, rng)]
    while count_past_best(1.0) < (1 if is_large else 2):
        if is_large and _has_many_regions(edges, levels[-1].labels):
            break
        levels.append(find_level(edges, levels[-1].resolution * step, rng))
    levels.reverse()
    while (last := levels[-1]).labels.any() and last.resolution > 0.01:
        levels.append(find_level(edges, last.resolution / step, rng, last.labels))
        has_evidence = any(level.compute_evidence() > 0 for level in levels)
        if has_evidence and count_past_best(edges.redundancy) >= (3 if is_large else 5):
            break
    return [level for level in levels if level.compute_evidence() > SETTINGS.min_graph_evidence]


def _has_many_regions(edges: EdgeWeights, labels: np.ndarray) -> bool:
    """Whether the clusters look like regions of a continuum, whose evidence grows as they shrink.

    The diameter of a random cluster is under twice the binary logarithm of its size.
    """
    nodes = np.flatnonzero(labels == np.bincount(labels).argmax())
    depth = measure_extent(get_csr_arrays(edges.matrix[nodes][:, nodes]), 0, len(nodes))[1]
    return labels.max() >= SETTINGS.max_region_count and depth > 2 * np.log2(len(nodes))


def _smooth_labels(edges: EdgeWeights, labels: np.ndarray) -> np.ndarray:
    """Average weak clusters along the edges. Leiden fits the noise of a large sparse graph."""
    blocks = edges.summarize(labels)
    if edges.degrees[1].any() or blocks.internal.sum() > 2 / 3 * blocks.totals.sum():
        return labels
    scores, weights = np.eye(labels.max() + 1)[labels], edges.node_weights
    for _ in range(SETTINGS.embedding_steps // 2):
        scores = edges.matrix @ (scores - weights @ scores / weights.sum())
        scores /= (weights + weights.mean())[:, None]
    smoothed = np.unique(scores.argmax(axis=1), return_inverse=True)[1]
    candidates = [refine_labels(edges, row) for row in (labels, smoothed)]
    statistics = map(edges.summarize, candidates)
    return candidates[np.argmax([each.compute_gain(True) - each.cost for each in statistics])]

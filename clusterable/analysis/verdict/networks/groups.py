"""The search for overlapping groups in a graph, or in one of its clusters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clusterable.analysis.verdict.networks.evidence import EdgeWeights
from clusterable.analysis.verdict.networks.link_prediction import (
    HeldOutEdges,
    Partitioner,
    compute_loss,
)
from clusterable.analysis.verdict.networks.resolutions import Level, find_level, scan_resolutions
from clusterable.analysis.verdict.networks.subgraph import CoreSubgraph
from clusterable.analysis.verdict.replicates import compute_stability
from clusterable.analysis.verdict.representation import compute_gain_z
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.data.preprocessing.edge_sampling import drop_weights, is_dense
from clusterable.inference.optimize.hierarchy import find_hierarchy
from clusterable.inference.selection.sbm.fit import BlockModelFit
from clusterable.inference.selection.sbm.learn import learn_sbm
from clusterable.models.blockmodels.counts import has_hubs


class _Candidate(NamedTuple):
    partition: Partitioner
    is_stable: bool = False
    is_weak: bool = False
    """Whether no one labeling has evidence. Coordinates then predict better than hard labels."""


@dataclass(frozen=True)
class GraphGroupSearch:
    """The `gains` cross-validate `partition` itself, so no labeling has seen a held-out edge."""

    core: CoreSubgraph
    partition: Partitioner
    gains: np.ndarray
    has_geometry: bool
    min_stability: float

    @property
    def is_promising(self) -> bool:
        """Whether the gain is significant at 10%, so that replicates are worth their time."""
        return compute_gain_z(self.gains) > 1.28

    def find_groups(self, rng: np.random.Generator) -> np.ndarray:
        if not self.is_promising:
            return np.zeros(len(self.core.source.items), np.int64)
        resampled = self.core.resample(rng)
        return resampled.expand(self.partition(resampled, rng))

    def compute_gains(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.gains

    def describe_population(self) -> tuple[str, ...]:
        sentence = (
            "The graph has a geometry: edges join nodes that are close or share neighbors, which "
            "gives any compact region a high modularity."
        )
        return (sentence,) * self.has_geometry


def build_group_search(
    graph: Graph, members: np.ndarray, rng: np.random.Generator
) -> GraphGroupSearch | None:
    is_whole = len(members) == len(graph.items)
    core = CoreSubgraph.from_graph(graph if is_whole else graph.take(members))
    if core.graph.adjacency.nnz <= 2 * len(core.nodes):  # a forest has no groups
        return None
    is_large = graph.adjacency.nnz > SETTINGS.large_graph_entries
    if is_large and not (is_whole and graph.directed) and core.edges.is_random:
        return None
    search = None
    # The block model is slow, so it is fitted only to the one cluster that has most of the nodes.
    for candidate in _iter_candidates(core, 2 * len(members) > len(graph.items), rng):
        if (search := _cross_validate(core, candidate, rng)).is_promising:
            break
    return search


def _cross_validate(
    core: CoreSubgraph, candidate: _Candidate, rng: np.random.Generator
) -> GraphGroupSearch:
    """Compare the groups with a geometry, and with triangles if that is not decisive."""
    partition, is_stable, is_weak = candidate
    held_out, decisive_z = HeldOutEdges(core.graph, partition, rng), SETTINGS.geometry_z
    degrees = held_out.fit_logits()
    groups, geometry, triangles = map(held_out.fit_logits, ("groups", "geometry", "triangles"))
    savings = [compute_loss(degrees) - compute_loss(row) for row in (triangles, groups, geometry)]
    # Random signs can hide the triangles from the regression, so they are also counted.
    redundancy = EdgeWeights(abs(core.edges.matrix)).redundancy
    is_local = redundancy > SETTINGS.max_triangle_discount or (
        3 * savings[0] > max(savings[1:])
        and compute_gain_z(held_out.compute_gains(triangles, degrees)) > 2
    )
    gains = held_out.compute_gains(groups, geometry)
    # Common factors give a matrix of correlations a geometry, so a tie is not enough there.
    is_similarity = is_dense(core.graph) and np.ptp(np.abs(core.graph.adjacency.data)) > 0
    if is_similarity and compute_gain_z(gains) < decisive_z:
        gains = np.zeros(2)
    elif compute_gain_z(gains) < decisive_z:
        if is_local and has_hubs(abs(core.graph.adjacency.sign())):
            # Geometric models with hubs place the nodes on a circle.
            gains = held_out.compute_gains(groups, held_out.fit_logits("plane"))
        # The coordinates are smoothed labels, and the best estimate of a weak group's members.
        extended = held_out.fit_logits("triangles", "groups", *["geometry"] * (not is_local))
        if abs(compute_gain_z(gains)) < decisive_z or (is_weak and not is_local):
            shrunk = triangles + SETTINGS.group_shrinkage * (extended - triangles)
            gains = held_out.compute_gains(shrunk, triangles)
        # Under locality, any regions add a little to the triangles, but they recur only in part.
        reduction = 1 - compute_loss(extended) / (compute_loss(triangles) or 1)
        if is_local and not is_stable and reduction < SETTINGS.min_loss_reduction:
            gains = np.zeros(2)
    local_gains = held_out.compute_gains(held_out.fit_logits("geometry", "triangles"), degrees)
    # Without locality the gain has no other source, although weak groups have uncertain labels.
    min_stability = SETTINGS.min_stability if is_local else 0.5
    return GraphGroupSearch(core, partition, gains, compute_gain_z(local_gains) > 2, min_stability)


def _iter_candidates(
    core: CoreSubgraph, tries_blocks: bool, rng: np.random.Generator
) -> Iterator[_Candidate]:
    """Yield Leiden at the best resolution and at the finest stable one, or else a block model."""
    if not (levels := scan_resolutions(core.edges, rng)):
        if tries_blocks and (candidate := _select_blocks(core, rng)):
            yield candidate
        return
    best = max(levels, key=Level.compute_evidence)
    is_large = core.edges.is_large
    resamples = [core.resample(rng) for _ in range(1 if is_large else 4)]
    for level in levels:
        # A level with under half the evidence only cuts off a few nodes.
        if (
            level.resolution > best.resolution
            or 2 * level.compute_evidence() < best.compute_evidence()
        ):
            continue
        partition, labels = partial(_run_leiden, level.resolution), core.expand(level.labels)
        rows = [resample.expand(partition(resample, rng)) for resample in resamples]
        is_stable = compute_stability(labels, rows)[labels].mean() >= SETTINGS.level_stability
        if is_stable or level is best:
            yield _Candidate(partition, is_stable)
        if is_stable or is_large:
            return


def _select_blocks(core: CoreSubgraph, rng: np.random.Generator) -> _Candidate | None:
    """Groups that are too weak for any one labeling may still show in the marginals."""
    if (k := int(find_blocks(core.graph, None, rng).max()) + 1) > 1:
        return _Candidate(partial(_run_block_search, k))
    best = _fit_marginals(core, None, rng)
    # Near the threshold, two groups cannot pay for their parameters.
    energy = best.free_energy if best.k > 1 else _fit_marginals(core, 2, rng).free_energy
    if best.k > 1 or (best.free_energy - energy) * len(core.nodes) > SETTINGS.min_propagation_gain:
        return _Candidate(partial(_run_propagation, max(best.k, 2)), is_weak=True)
    return None


def find_blocks(graph: Graph, k: int | None, rng: np.random.Generator) -> np.ndarray:
    """Minimize the description length of a flat degree-corrected block model, in one pass."""
    fit = find_hierarchy(graph, k, nested=False, degree_corrected=True, effort=0, random_seed=rng)
    return fit.levels[0].astype(np.int64)


def _run_leiden(resolution: float, core: CoreSubgraph, rng: np.random.Generator) -> np.ndarray:
    return find_level(core.edges, resolution, rng).labels


def _run_block_search(k: int, core: CoreSubgraph, rng: np.random.Generator) -> np.ndarray:
    return find_blocks(core.graph, min(k, len(core.nodes)), rng)


def _run_propagation(k: int, core: CoreSubgraph, rng: np.random.Generator) -> np.ndarray:
    """Label by likelihood, since weak marginals would put nearly all nodes in the largest group."""
    marginals = _fit_marginals(core, min(k, len(core.nodes)), rng).marginals.to_numpy()
    return np.argmax(marginals / np.maximum(marginals.mean(axis=0), 1e-9), axis=1)


def _fit_marginals(core: CoreSubgraph, k: int | None, rng: np.random.Generator) -> BlockModelFit:
    options: dict[str, Any] = {
        "method": "propagation",
        "degree_corrected": True,
        "cores": 1,
        "random_seed": rng,
    }
    return learn_sbm(drop_weights(core.graph), k, max_k=None if k else 8, **options)

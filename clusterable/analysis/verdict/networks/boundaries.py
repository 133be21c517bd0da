"""Test whether the boundary between two clusters is sharper than a cut through a continuum.

Any cut of a lattice or a neighbor graph beats a random graph, so this test keeps the locality.
A random walk smooths the labels into a ramp in a continuum, and leaves a step between clusters.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.special import kl_div, log_ndtr

from clusterable.analysis.verdict.networks.evidence import BlockStatistics, EdgeWeights
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.preprocessing.diffusion import diffuse_indicator
from clusterable.data.preprocessing.graph_statistics import (
    compute_neighbor_means,
    count_cycles,
    get_csr_arrays,
    measure_extent,
)


@dataclass(frozen=True)
class Boundary:
    variance_ratio: float = np.inf
    """The variance of the nodes' positions within the sides, relative to a continuum's."""
    width: float = 1.0
    """The number of nodes in a cross-section of the thinner side."""
    midway_count: float = 1.0
    expected_count: float = 0.0
    """The `midway_count` of a continuum."""
    is_connected: bool = False
    is_mixed: bool = False

    def compute_evidence(self, n: int) -> float:
        """Return the nats for a bottleneck or a density dip, against the best cut of n nodes."""
        # A continuum loses an entire cross-section of w nodes with probability exp(-w).
        bottleneck = self.width * kl_div(np.clip(self.variance_ratio, 0, 1), 1)
        dip = compute_dip_evidence(self.midway_count, self.expected_count)
        return float(max(bottleneck, dip) - np.log(n / self.width))


def compute_dip_evidence(count: float, expected_count: float) -> float:
    """Return the nats against so low a `count`. In a triangular window its variance is 2/3 mean."""
    return float(-log_ndtr(np.sqrt(6 * count) - np.sqrt(6 * expected_count)))


def compute_variance_ratio(weights: np.ndarray, residuals: np.ndarray, noise: np.ndarray) -> float:
    """Subtract the edges' `noise` and add a standard error. `weights` sum to 1 on each side."""
    error = np.sqrt(2 * np.sum((weights * noise) ** 2))
    return float((weights @ (residuals**2 - noise) + error) / 2 / SETTINGS.ramp_variance)


def measure_boundary(pair: EdgeWeights, blocks: BlockStatistics) -> Boundary:
    """Measure the boundary between the first `blocks.sizes[0]` nodes of `pair` and the others.

    A few shortcuts make a ring look wide, so they are ignored if that halves the width.
    """
    result = _measure_ramp(pair, blocks)
    if result.is_mixed or result.width <= 1 or (local := _drop_shortcuts(pair)) is None:
        return result
    thinned = _measure_ramp(local, local.summarize(np.repeat([0, 1], blocks.sizes)))
    if thinned.width >= result.width / 2:
        return result
    return replace(thinned, variance_ratio=max(result.variance_ratio, thinned.variance_ratio))


def _drop_shortcuts(pair: EdgeWeights) -> EdgeWeights | None:
    """Keep the edges in many short cycles, if most are in far more than in a random graph."""
    graph, degrees = get_csr_arrays(pair.matrix), np.diff(pair.matrix.indptr).astype(float)
    neighbor_degree = degrees @ degrees / degrees.sum()
    if neighbor_degree > pair.n / 4:
        return None
    sample = np.arange(0, pair.n, 1 + pair.n // 30)
    for length in (3, 4) if neighbor_degree < 12 else (3,):  # the cost is degree**length per node
        counts = count_cycles(graph, sample, length)
        expected = (neighbor_degree - 1) ** (length - 1) / (pair.n / 2)
        if len(counts) and (min_count := np.median(counts) / 3) > 0.8 * expected:
            local = pair.matrix.copy()
            local.data *= count_cycles(graph, np.arange(pair.n), length) >= min_count
            local.eliminate_zeros()
            return EdgeWeights(local) if local.nnz < pair.matrix.nnz else None
    return None


def _measure_ramp(pair: EdgeWeights, blocks: BlockStatistics, max_steps: int = 0) -> Boundary:
    graph, split, volumes = get_csr_arrays(pair.matrix), int(blocks.sizes[0]), blocks.volumes[0]
    if not volumes.all() or blocks.sizes.min() < 2:
        return Boundary()
    sides, degrees = (slice(0, split), slice(split, pair.n)), np.diff(pair.matrix.indptr)
    widths, depths, component_sizes = np.transpose(
        [measure_extent(graph, side.start, side.stop) for side in sides]
    )
    radius = SETTINGS.boundary_radius
    is_long = not max_steps and depths.max() > 2 * radius and pair.n > SETTINGS.max_pair_size
    if is_long and len(ends := np.unique(pair.matrix[:split, split:].nonzero()[0])):
        # A walk across the whole pair would take superlinear time, so keep the nodes near the cut.
        hops = dijkstra(abs(pair.matrix), indices=ends, unweighted=True, min_only=True)
        nodes = np.flatnonzero(hops <= radius)
        strip = pair.take_pair(nodes[nodes < split], nodes[nodes >= split])
        return _measure_ramp(*strip, 4 * radius)
    steps = max_steps or int(8 + 2 * depths.sum())
    ramp = diffuse_indicator(pair.matrix, pair.degrees[0], split, steps)
    low, high = (np.median(ramp[side]) for side in sides)
    if high <= low:
        return Boundary()
    # Nodes beyond the median of their side carry no information on the boundary.
    clipped = np.clip(2 * (ramp - low) / (high - low) - 1, -1, 1)
    positions, noise = compute_neighbor_means(graph, clipped, split)
    if (
        np.diff(cuts := blocks.volumes[:, 0] - blocks.internal[:, 0]) > 0
        and pair.n < 2 * degrees.min()
    ):
        # Across a negative cut, a node whose weights are all near zero is midway.
        scales = pair.node_weights / degrees
        scales = np.concatenate([scales[side] / scales[side].mean() for side in sides])
        positions, noise = positions * scales, noise * scales**2
    # Weighting by edge count, since the weights may be low exactly where a node is midway.
    weights = np.concatenate([degrees[side] / degrees[side].sum() for side in sides])
    low, high = (weights[side] @ positions[side] for side in sides)
    if high <= low:
        return Boundary()
    inward = np.concatenate([positions[:split] - low, high - positions[split:]]) / (high - low)
    ratio = compute_variance_ratio(weights, inward, noise / (high - low) ** 2)
    effective_n = 4 / (weights @ weights)
    midway = effective_n * weights @ np.clip(1 + (inward - 0.5) / SETTINGS.midway_radius, 0, 1) / 2
    expected = effective_n * SETTINGS.midway_fraction
    if midway > expected or _has_parallel_cut(pair, blocks, ramp):
        return Boundary(ratio, 1.0, midway, min(midway, expected))

    is_mixed = [_is_mixed(pair, side) for side in sides]
    widths, conductance = np.where(is_mixed, blocks.sizes, widths), cuts[0] * (1 / volumes).sum()
    # A side that is a single cross-section would be on the boundary even with no edge across.
    exposure = max(conductance / SETTINGS.open_conductance, (widths / blocks.sizes).min() ** 2)
    if conductance < 1e-12:  # a component is at least as wide as a node's neighborhood
        widths = np.maximum(widths, [degrees[side].mean() for side in sides])
    width, is_connected = min(*widths, effective_n / 2), all(component_sizes > blocks.sizes / 2)
    return Boundary(ratio, width, midway, expected * min(exposure, 1), is_connected, all(is_mixed))


def _has_parallel_cut(pair: EdgeWeights, blocks: BlockStatistics, ramp: np.ndarray) -> bool:
    """Whether a narrow cut is as narrow well inside a side, as in a lattice with no node midway."""
    volumes, matrix = blocks.volumes[0], pair.matrix
    # Between random blocks with this cut, one a quarter of the way into a block is twice as heavy.
    if not 0 < (cut := volumes[0] - blocks.internal[0, 0]) < volumes.min() / 8:
        return False
    ranks = np.argsort(np.lexsort((ramp, np.arange(pair.n) >= blocks.sizes[0])))
    sources = np.repeat(ranks, np.diff(matrix.indptr))
    flows = np.maximum(matrix.data, 0) * np.sign(ranks[matrix.indices] - sources)
    cuts = np.cumsum(np.bincount(sources, flows, pair.n))
    offsets = np.cumsum(np.bincount(ranks, pair.degrees[0])) - volumes[0]
    depths = offsets / np.repeat([-1, 1] * volumes, blocks.sizes)
    return bool(cuts[(depths >= 0.25) & (depths <= 0.6)].min(initial=np.inf) < 1.1 * cut)


def _is_mixed(pair: EdgeWeights, side: slice) -> bool:
    """Whether a small cluster has the triangles of a random graph, and therefore no extent."""
    if side.stop - side.start > 200:  # the product below is cubic
        return False
    weights = np.maximum(pair.matrix[side, side].toarray(), 0)
    degrees = weights.sum(axis=1)
    if (np.count_nonzero(weights) / len(weights)) ** 2 < len(weights) / 2:
        return False  # too few triangles are expected
    # The triangles sum the cubed eigenvalues, and the degrees determine the largest.
    explained = (degrees @ degrees / max(degrees.sum(), 1e-300)) ** 3
    return bool(explained / 2 < np.sum(weights @ weights * weights) <= explained)

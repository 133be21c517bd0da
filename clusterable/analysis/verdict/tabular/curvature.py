"""Whether a pair of clusters is curved. Any curve has a dip when it is projected on a line."""

import numpy as np
from scipy.spatial.distance import cdist

from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.tabular.bottleneck import Boundary, DistanceGraph
from clusterable.data.preprocessing.pca import compute_principal_scores

AXES, NEIGHBORS = 3, 8


class PairShape:
    """A pair of clusters on its leading axes, where noise in the others cannot hide a curve."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        self.is_low_rank = self.is_curved = False
        if first.shape[1] == 1 or min(len(first), len(second)) <= NEIGHBORS:
            return
        points = compute_principal_scores(np.concatenate([first, second]), AXES)
        sides = np.split(np.arange(len(points)), [len(first)])
        self.boundary = boundary = Boundary(DistanceGraph(points, NEIGHBORS), *sides)
        means = np.array([points[side].mean(axis=0) for side in sides])
        projected = sum(len(side) * points[side].var(axis=0).sum() for side in sides)
        total = sum(len(side) * side.var(axis=0).sum() for side in (first, second))
        self.is_low_rank = projected > SETTINGS.low_rank_fraction * total
        chord_ratio, center_ratio = _measure_voids(boundary, means)
        max_chord_ratio, max_center_ratio = SETTINGS.max_void_ratios
        self.is_curved = (
            center_ratio > max_center_ratio
            or (self.is_low_rank and (chord_ratio > max_chord_ratio or _has_detours(boundary)))
            or (first.shape[1] > AXES and _is_arch(boundary, means))
        )

    def bound_dip_z(self, row_count: float) -> float:
        """Return the highest dip score that the bottleneck supports, among `row_count` rows."""
        if not (self.is_curved or self.is_low_rank):
            return np.inf
        margin = SETTINGS.dip_margins[int(self.is_curved)]
        return self.boundary.compute_bottleneck_z(row_count) + margin


def _measure_voids(boundary: Boundary, means: np.ndarray) -> tuple[float, float]:
    """Return the neighbor radius on the chord and at the means, relative to where the rows are."""
    points, radii = boundary.graph.points, boundary.graph.radii
    densest = np.argsort(np.maximum(radii[boundary.ends].max(axis=0), boundary.lengths))[:8]
    chord, crossings = (
        np.partition(cdist(probes, points), NEIGHBORS)[:, NEIGHBORS]
        for probes in (
            np.linspace(means[0], means[1], 7),
            points[boundary.ends[:, densest]].mean(axis=0),
        )
    )
    typical = np.maximum([np.median(radii[side]) for side in boundary.sides], 1e-300)
    return chord.max() / max(crossings.min(), typical.max()), (chord[[0, -1]] / typical).max()


def _has_detours(boundary: Boundary) -> bool:
    """Return whether many paths between the clusters wind nearly as much as a half circle."""
    first, second = (side[:100] for side in boundary.reached)
    paths = np.add.outer(np.abs(boundary.depths[first]), np.abs(boundary.depths[second]))
    chords = cdist(boundary.graph.points[first], boundary.graph.points[second])
    return bool(np.quantile(paths / (chords + 1e-300), 0.85) > SETTINGS.max_detour)


def _is_arch(boundary: Boundary, means: np.ndarray) -> bool:
    """Return whether the clusters are elongated arms that meet end to end at 30 degrees or more."""
    points = boundary.graph.points
    hinge = points[boundary.ends].mean(axis=(0, 1))
    arms = (means - hinge) / np.maximum(np.linalg.norm(means - hinge, axis=1)[:, None], 1e-300)
    along = across = 0.0
    for side, arm in zip(boundary.sides, arms, strict=True):
        projections = (points[side] - hinge) @ arm
        if np.quantile(projections, 0.2) < 0:
            return False
        along += len(side) * projections.var()
        across += len(side) * (points[side].var(axis=0).sum() - projections.var()) / (AXES - 1)
    return bool(-arms[0] @ arms[1] < np.cos(np.pi / 6) and along > SETTINGS.min_elongation * across)

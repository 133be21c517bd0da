"""A representation of a table: one transform of its rows, with random draws of latent values."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from clusterable.analysis.verdict.merging import merge_clusters
from clusterable.analysis.verdict.representation import (
    GroupSearch,
    LabelModel,
    Representation,
    SeparationTest,
)
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.tabular.classes import ClassSearch, has_discrete_columns
from clusterable.analysis.verdict.tabular.gaussian_groups import GaussianSearch
from clusterable.analysis.verdict.tabular.label_models import LabelModelBuilder
from clusterable.analysis.verdict.tabular.neighbor_graph import NeighborGraph
from clusterable.analysis.verdict.tabular.table import Table
from clusterable.data.containers import Points
from clusterable.data.preprocessing.latent import LatentTable, draw_missing, thin_counts
from clusterable.data.preprocessing.neighbors import find_neighbors
from clusterable.data.preprocessing.scaling import MAX_COLUMNS, MIN_AXES, fit_transform
from clusterable.data.preprocessing.transform import Transform
from clusterable.inference.moves.lloyd import search_means
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.partitions import compute_cluster_means, compute_jaccard
from clusterable.models.prior import Known
from clusterable.models.simulate.null_models import draw_uniform_box


class TableRepresentation(Representation):
    """`coordinates` are the transformed rows as recorded, and each of `graphs` is a latent draw."""

    null = "one population with no density dip or bottleneck, tested pair by pair"

    def __init__(
        self,
        name: str,
        table: Table,
        transform: Transform,
        rng: np.random.Generator,
        widening: int = 1,
        propose: Callable[[NeighborGraph, np.random.Generator], np.ndarray] | None = None,
    ) -> None:
        self.name, self.table, self.transform, self.n = name, table, transform, table.n
        self.notes, self.widening, self.rng = table.notes, widening, rng.spawn(1)[0]
        self.propose_parts = propose or NeighborGraph.propose_parts
        self.coordinates, self.residuals = transform(table.matrix)
        self.latent = None
        is_narrow = len(table.points.columns) <= MAX_COLUMNS and table.points.sparse is None
        if is_narrow and table.step is None:
            self.latent = LatentTable(table.matrix, transform, rng)
        points, rows = self._draw_points(rng), self._drop_background(table.evidence)
        self.outlying = NeighborGraph(points, rows, rows[:0]).find_outlying_rows(rng)
        self.graph = NeighborGraph(points, rows, self.outlying, widening)
        self.graphs = [self.graph]
        # The final tests take the median of the draws, except in a large table.
        self.is_redrawn = points is not self.coordinates and not len(self.outlying)
        for _ in range(SETTINGS.latent_draws - 1 if self.is_redrawn else 0):
            self.graphs.append(NeighborGraph(self._draw_points(rng), rows, rows[:0], widening))

    def _draw_points(self, rng: np.random.Generator) -> np.ndarray:
        table, transform = self.table, self.transform
        if table.step:  # two levels are unimodal under noise of half their distance
            return self.coordinates + rng.normal(0, table.step / 2, self.coordinates.shape)
        if self.latent and self.latent.is_random:
            values = self.latent.draw_values(rng)
        elif table.points.sparse is None and np.isnan(table.sample).any():
            assert transform.loadings is not None
            values = draw_missing(transform.scale_columns(table.matrix), transform.loadings, rng)
        else:
            return self.coordinates
        return values if transform.axes is None else values @ transform.axes

    def _drop_background(self, rows: np.ndarray) -> np.ndarray:
        """Drop diffuse rows around the others' center, which PCA would gather into a cluster."""
        squares, points = self.residuals[rows], self.coordinates[rows]
        if points.shape[1] >= MIN_AXES and 3 < len(rows) <= SETTINGS.sample_rows:
            squares = squares + find_neighbors(points, 3)[0][:, -1] ** 2
        is_diffuse = squares > 2 * (median := np.median(squares))
        if not is_diffuse.any() or median == 0:
            return rows
        diffuse, others = (points[mask][: SETTINGS.fit_rows] for mask in (is_diffuse, ~is_diffuse))
        shift = np.sum((diffuse.mean(axis=0) - others.mean(axis=0)) ** 2)
        is_centered = (
            shift - diffuse.var(axis=0).sum() / len(diffuse) < others.var(axis=0).sum() / 2
        )
        is_background = np.median(squares[is_diffuse]) > SETTINGS.background_ratio * median
        return rows[~is_diffuse] if is_background and is_centered else rows

    def resample(self, rng: np.random.Generator) -> "TableRepresentation":
        evidence, result = rng.permutation(self.graph.evidence), copy.copy(self)
        evidence = evidence[: max(round(SETTINGS.resample_fraction * len(evidence)), 2)]
        points = self._draw_points(rng) if self.is_redrawn else self.graph.points
        outlying = self.outlying[np.isin(self.outlying, evidence)]
        result.graph = NeighborGraph(points, evidence, outlying, self.widening)
        result.graphs = [result.graph]
        return result

    def propose(self, rng: np.random.Generator) -> np.ndarray:
        return self.propose_parts(self.graph, rng)

    def find_adjacent_pairs(self, labels: np.ndarray) -> np.ndarray:
        return self.graph.find_adjacent_pairs(labels)

    def test_pair(self, labels: np.ndarray, first: int, second: int) -> SeparationTest:
        tests = [graph.test_pair(labels, first, second) for graph in self.graphs]
        return SeparationTest(float(np.median([test.z for test in tests])), tests[0].has_power)

    def refine(self, labels: np.ndarray) -> np.ndarray:
        """Try linear discriminant boundaries, which communities miss between elongated clusters."""
        graph, refined = self.graph, labels
        for _ in range(3 * labels.any()):
            means, rows = graph.group_rows(refined)[1], graph.sample
            within = graph.points[rows] - means[refined[rows]]
            scatter = within.T @ within + graph.ridges[0] * np.eye(graph.d)
            weights = np.linalg.solve(scatter / len(rows), means.T)
            offsets = np.log(np.bincount(refined)) - np.sum(means.T * weights, axis=0) / 2
            refined = (graph.points @ weights + offsets).argmax(axis=1)
            if compute_jaccard(labels, refined).max(axis=1).min() < SETTINGS.min_stability:
                return labels
        pairs = graph.find_adjacent_pairs(labels) if (refined != labels).any() else ()
        scores = [
            sum(graph.test_pair(each, *pair).z for pair in pairs) for each in (labels, refined)
        ]
        return refined if scores[1] > scores[0] else labels

    def complete(self, labels: np.ndarray) -> np.ndarray:
        if (is_unlabeled := labels < 0).any():
            rows, labels = LabelModelBuilder(self, labels).references, labels.copy()
            nearest = find_neighbors(self.graph.points[rows], 1, self.graph.points[is_unlabeled])[1]
            labels[is_unlabeled] = labels[rows[nearest[:, 0]]]
        return labels

    def divide(self, labels: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
        """Run k-means on one cluster; of several, bisect the one that gains most, repeatedly."""
        points, labels = self.graph.points, labels.copy()
        rows = self.graph.nodes if len(self.graph.nodes) >= 2 * k else np.arange(self.n)
        while (count := labels.max() + 1) < k:
            best, part_count = (-1.0, 0, points[:1]), k if count == 1 else 2
            for label in range(count):
                if len(members := points[rows[labels[rows] == label]]) >= part_count:
                    parts, cost = search_means(members, part_count, 4, rng)
                    gain = members.var(axis=0).sum() * len(members) - cost
                    if gain > best[0]:
                        best = (
                            gain,
                            label,
                            compute_cluster_means(members, canonicalize_labels(parts)),
                        )
            members = np.flatnonzero(labels == best[1])
            parts = canonicalize_labels(cdist(points[members], best[2]).argmin(axis=1))
            if not parts.any():  # the rows coincide, so any one may be split off
                members = np.flatnonzero(labels == np.bincount(labels).argmax())
                parts = np.arange(len(members)) == 0
            labels[members] = np.where(parts > 0, count - 1 + parts, labels[members])
        return labels

    @cached_property
    def _grouping_points(self) -> np.ndarray:
        """The rows in within-cluster stds, since standardizing and powers distort the gaps."""
        points, transform, rows = self.graph.points, self.transform, self.graph.sample
        if not np.ptp(transform.scale):
            return points
        if transform.powers is not None and transform.axes is None:
            linear = replace(transform, powers=None)(self.table.matrix)[0]
            points = np.where(transform.powers[0] == 1, points, linear)
        parts = merge_clusters(self, self.propose(self.rng), SETTINGS.rival_z).labels
        within = points[rows] - compute_cluster_means(points, parts)[parts[rows]]
        return points / (within.std(axis=0) + 1e-3)

    def compute_merge_costs(self, labels: np.ndarray) -> np.ndarray:
        """Return Ward's costs: the increase in the sum of squares."""
        sizes, means = np.bincount(labels), compute_cluster_means(self._grouping_points, labels)
        return cdist(means, means, "sqeuclidean") / np.add.outer(1 / sizes, 1 / sizes)

    def compare_fit(self, labels: np.ndarray, rival: np.ndarray) -> float:
        """Compare the sums of squares, with the standard error from their paired differences."""
        points = self._grouping_points[rows := self.graph.sample]
        squares, rival_squares = (
            np.sum((points - compute_cluster_means(points, codes)[codes]) ** 2, axis=1)
            for codes in (labels[rows], rival[rows])
        )
        gains = rival_squares - squares
        return float(gains.sum() / max(gains.std() * np.sqrt(len(rows)), 1e-300))

    def build_group_search(
        self, members: np.ndarray, rng: np.random.Generator
    ) -> GroupSearch | None:
        points, table = self.graph.points, self.table
        rows = self.graph.evidence[np.isin(self.graph.evidence, members)][: SETTINGS.fit_rows]
        if (
            table.step
            or len(rows) < 2 * SETTINGS.min_cluster_size
            or not np.ptp(points[rows], 0).any()
        ):
            return None
        search: GroupSearch
        if self.latent and has_discrete_columns(table.points):
            search = ClassSearch(table.points.take(rows), rng)
        else:
            names = table.columns[self.transform.kept] if self.transform.axes is None else None
            values = points[rows]
            if depth := self.transform.depth:  # Gaussians would separate rows by their noise level
                values = self.transform(thin_counts(table.matrix[rows], depth, rng))[0]
            search = GaussianSearch(pd.DataFrame(values, columns=names), rng)
        nearest = find_neighbors(points[rows], 1, points[members])[1][:, 0]
        nearest[np.searchsorted(members, rows)] = np.arange(len(rows))
        return _SampledSearch(search, nearest)

    def build_model(self, labels: np.ndarray, known: Known, rng: np.random.Generator) -> LabelModel:
        return LabelModelBuilder(self, labels).build_model(known, rng)

    def build_melting_model(self, labels: np.ndarray, rng: np.random.Generator) -> LabelModel:
        return LabelModelBuilder(self, labels).build_melting_model(rng)

    def mark_noise(self, labels: np.ndarray) -> np.ndarray:
        return LabelModelBuilder(self, labels).mark_noise()

    def build_null(self, rng: np.random.Generator) -> Representation:
        points = self.graph.points[self.graph.sample]
        items, columns = map(pd.RangeIndex, points.shape)
        table = Table(draw_uniform_box(Points(items, columns, points), rng), rng)
        transform = fit_transform(table.sample, np.flatnonzero(table.stds))
        return TableRepresentation(self.name, table, transform, rng)


class _SampledSearch:
    """A search on a sample of a cluster's rows. Each member follows its `nearest` sampled row."""

    def __init__(self, search: GroupSearch, nearest: np.ndarray) -> None:
        self.search, self.nearest = search, nearest
        self.describe_population = search.describe_population

    def find_groups(self, rng: np.random.Generator) -> np.ndarray:
        return self.search.find_groups(rng)[self.nearest]

    def compute_gains(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        sampled = labels[np.unique(self.nearest, return_index=True)[1]]
        return self.search.compute_gains(sampled, rng)

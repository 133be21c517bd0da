"""One draw of a table's coordinates, with its neighbor graph and the test of a pair of clusters."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, ndtri_exp

from clusterable.analysis.verdict.representation import SeparationTest
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.tabular.bottleneck import Boundary, DistanceGraph
from clusterable.analysis.verdict.tabular.curvature import PairShape
from clusterable.analysis.verdict.tabular.dip import (
    MIN_Z,
    compute_dip_z,
    fit_discriminants,
    project_region,
)
from clusterable.data.preprocessing.neighbors import (
    MAX_TREE_COLUMNS,
    build_jaccard_graph,
    find_neighbors,
)
from clusterable.inference.optimize.communities import contract_graph, maximize_modularity
from clusterable.models.partitions import compute_cluster_means


class NeighborGraph:
    """`points` has every row, and `evidence` lists those that count, in random order.

    The graph's `nodes` are a `sample` of the evidence and any `outlying` rows. The latter show rare
    groups in a large table; they would bias densities, so they serve the proposals only.
    """

    def __init__(
        self, points: np.ndarray, evidence: np.ndarray, outlying: np.ndarray, widening: int = 1
    ) -> None:
        self.points, self.evidence, (self.n, self.d) = points, evidence, points.shape
        # Few neighbors follow a thin shape in a plane; more dimensions need more.
        self.neighbor_count = max(
            min(widening * int(np.clip(3 * self.d + 1, 7, 15)), len(evidence) // 4), 1
        )
        self.sample = evidence[: SETTINGS.sample_rows * (1 + (self.d <= MAX_TREE_COLUMNS))]
        self.nodes = np.append(self.sample, np.setdiff1d(outlying, self.sample))
        self._cache: tuple | None = None

    @cached_property
    def distances(self) -> DistanceGraph:
        return DistanceGraph(self.points[self.sample], self.neighbor_count)

    @cached_property
    def similarities(self) -> sparse.csr_array:
        if len(self.nodes) == len(self.sample):
            return build_jaccard_graph(self.distances.neighbors)
        return build_jaccard_graph(find_neighbors(self.points[self.nodes], self.neighbor_count)[1])

    @cached_property
    def ridges(self) -> np.ndarray:
        """The scatter of d rows of median variance, and a heavy ridge for very unequal clusters."""
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(self.distances.points.T)))
        noise = max(variances[(self.d - 1) // 2], 1e-6 * variances[-1], 1e-300)
        return self.d * noise * np.array([1, 30])

    def propose_parts(self, rng: np.random.Generator) -> np.ndarray:
        """Return communities that are finer than most clusters. Other rows join the nearest."""
        parts = maximize_modularity(self.similarities, SETTINGS.proposal_resolution, rng)
        labels, references = np.full(self.n, -1), self.points[self.nodes]
        labels[self.nodes] = parts
        if self.d > MAX_TREE_COLUMNS and len(self.sample) < len(self.evidence):
            references, parts = compute_cluster_means(references, parts), np.unique(parts)
        if (is_other := labels < 0).any():
            labels[is_other] = parts[find_neighbors(references, 1, self.points[is_other])[1][:, 0]]
        return labels

    def find_outlying_rows(self, rng: np.random.Generator) -> np.ndarray:
        """Return diverse rows outside the sample that its communities explain worst."""
        if not len(rows := self.evidence[len(self.sample) :]):
            return rows
        parts = maximize_modularity(self.similarities, SETTINGS.proposal_resolution, rng)
        means = compute_cluster_means(self.distances.points, parts)
        errors = find_neighbors(means, 1, self.points)[0][rows, 0]
        batch_size = SETTINGS.sample_rows // 40
        worst = np.argsort(-errors)[: max(len(rows) // 50, 10 * batch_size)]
        points, errors, chosen = self.points[rows[worst]], errors[worst], worst[:0]
        for _ in range(10):
            if len(chosen) > self.neighbor_count:  # a group with enough rows yields to the next
                neighbors = chosen[find_neighbors(points[chosen], self.neighbor_count, points)[1]]
                local_means = sum(points[column] for column in neighbors.T) / self.neighbor_count
                errors = np.minimum(errors, np.linalg.norm(points - local_means, axis=1))
            errors[chosen] = -1
            chosen = np.union1d(chosen, np.argsort(-errors)[:batch_size])
        return rows[worst[chosen]]

    def group_rows(self, labels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Return each cluster's evidence rows and their means. The last result is cached."""
        if (cache := self._cache) is None or cache[0] is not labels:
            codes = labels[self.evidence].astype(np.min_scalar_type(labels.max()))
            ends = np.cumsum(np.bincount(codes, minlength=labels.max() + 1))
            members = np.split(self.evidence[np.argsort(codes, kind="stable")], ends[:-1])
            for label in np.flatnonzero(np.diff(ends, prepend=0) == 0):
                members[label] = np.flatnonzero(labels == label)[:1]  # none of it is evidence
            means = [self.points[rows[: SETTINGS.fit_rows]].mean(axis=0) for rows in members]
            self._cache = cache = labels, members, np.array(means)
        return cache[1:]

    def find_adjacent_pairs(self, labels: np.ndarray) -> np.ndarray:
        """Pair each cluster with the four that it shares most edges with; add a spanning tree."""
        k, means = labels.max() + 1, self.group_rows(labels)[1]
        shared = contract_graph(self.similarities, labels[self.nodes]).toarray()
        shared = np.pad(shared, (0, k - len(shared)))
        volumes, lengths = np.maximum(shared.sum(axis=1), 1e-9), cdist(means, means)
        np.fill_diagonal(shared, 0)
        is_pair = (shared > 0) & (shared >= np.sort(shared)[:, [-min(4, k)]])
        # Also test the nearest cluster of comparable size, since a tiny neighbor shows nothing.
        is_eligible = (4 * volumes > volumes[:, None]) & ~np.eye(k, dtype=bool)
        is_pair[np.arange(k), np.where(is_eligible, lengths, 1e300 + lengths).argmin(axis=1)] = True
        costs = sparse.csr_array(np.where(is_pair, 1e-300, lengths + 1e-200))
        is_pair[minimum_spanning_tree(costs).nonzero()] = True
        pairs = np.argwhere(np.triu(is_pair | is_pair.T, 1))
        strengths = (shared / np.minimum.outer(volumes, volumes))[*pairs.T]
        return pairs[np.lexsort((lengths[*pairs.T], -strengths))]

    def test_pair(self, labels: np.ndarray, first: int, second: int) -> SeparationTest:
        """Return the better of the bottleneck test and, unless the pair is curved, the dip test."""
        members = [self.group_rows(labels)[0][label] for label in (first, second)]
        sizes, sampled = [len(rows) for rows in members], labels[self.sample]
        sides, z = [np.flatnonzero(sampled == label) for label in (first, second)], MIN_Z
        if min(map(len, sides)) > 1:
            z = Boundary(self.distances, *sides).compute_bottleneck_z(len(sampled))
        if z < 2 * SETTINGS.certain_z:
            dip_z = self._compute_dip_z(labels, first, second)
            could_pass = dip_z > SETTINGS.selection_offset + SETTINGS.weak_z
            if could_pass and z < min(dip_z, SETTINGS.certain_z):
                fraction = min(SETTINGS.fit_rows / sum(sizes), 1)
                pair = (self.points[rows[: int(fraction * len(rows)) + 1]] for rows in members)
                dip_z = min(dip_z, PairShape(*pair).bound_dip_z(len(sampled) * fraction))
            z = max(z, dip_z)
        # A few rows beside a much larger cluster look like its tail.
        minimum = np.clip(max(sizes) / 8, SETTINGS.min_cluster_size, 3 * SETTINGS.min_cluster_size)
        return SeparationTest(z - SETTINGS.selection_offset, bool(min(sizes) >= minimum))

    def _compute_dip_z(self, labels: np.ndarray, first: int, second: int) -> float:
        (members, means), pair = self.group_rows(labels), [first, second]
        smaller, larger = sorted(len(members[label]) for label in pair)
        # Thinning all the clusters alike preserves their relative densities.
        fraction = max(SETTINGS.sample_rows / larger, 3 * SETTINGS.min_cluster_size / smaller)
        fraction = min(fraction, SETTINGS.fit_rows / 2 / smaller, 1)
        members = [rows[: int(np.ceil(fraction * len(rows)))] for rows in members]
        sides = [self.points[members[label][: SETTINGS.fit_rows]] for label in pair]
        directions, corrections = fit_discriminants(sides[0], sides[1], self.ridges)
        line, within = means[second] - means[first], [side - side.mean(axis=0) for side in sides]
        along = sum(np.sum((side @ line) ** 2) for side in within)
        is_thin = along > 0.9 * (line @ line) * sum(np.sum(side**2) for side in within)
        z, ends = MIN_Z, np.cumsum([len(members[label]) for label in pair])
        for direction, correction in zip(directions.T.copy(), corrections.T, strict=True):
            positions = (means - means[first]) @ direction
            is_near = np.abs(positions - 0.5) < 0.75
            is_near[pair] = False
            offsets = (means - means[first] - np.outer(positions, line))[is_near]
            rows = np.concatenate([members[label] for label in (*pair, *np.flatnonzero(is_near))])
            projections = np.empty(len(rows))
            project_region(self.points, rows, direction, means[pair], offsets, projections)
            projections[: len(sides[0])] += correction[: len(sides[0])]
            projections[ends[0] :][: len(sides[1])] += correction[len(sides[0]) :]
            near, far, others = (part[~np.isnan(part)] for part in np.split(projections, ends))
            z = max(z, compute_dip_z(near, far, others, bool(is_thin)))
        if is_thin:  # communities end at the widest spacings, and both ends could be anywhere
            position_count = len(self.evidence) / (smaller + larger)
            z = -ndtri_exp(min(log_ndtr(-z) + 2 * np.log(position_count), -1e-6))
        return float(z)

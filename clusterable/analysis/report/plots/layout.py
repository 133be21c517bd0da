"""Two-dimensional layouts of points, distances and graphs."""

from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.sparsefuncs import mean_variance_axis

from clusterable.analysis.report.description.columns import build_membership, format_heading
from clusterable.analysis.report.findings import Findings
from clusterable.analysis.report.plots.neighbor_embedding import compute_neighbor_embedding
from clusterable.data.containers import Data, Distances, Graph, Points
from clusterable.data.distances import classical_scaling
from clusterable.data.options import as_unique_index
from clusterable.data.preprocessing.neighbors import find_neighbors
from clusterable.errors import InputError

MAX_SPRING_NODES = 500
MAX_COLUMNS = 2000
MAX_COMPONENTS = 30
NEIGHBOR_COUNT = 10
MIXING_TOLERANCE = 0.05
"""Fraction of wrong-cluster neighbors that is accepted in order to keep interpretable axes."""
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True)
class Layout:
    """The 2-D position of each plotted item, the axis labels, and the edges to draw."""

    positions: np.ndarray
    axis_labels: tuple[Any, Any] = ("", "")
    has_scale: bool = True
    edges: np.ndarray = field(default_factory=lambda: np.zeros((0, 2, 2)))
    edge_colors: Any = None
    edge_widths: Any = 0.5


def get_max_items(data: Data) -> int:
    """Return the maximum number of items to plot."""
    return 1000 if isinstance(data, Distances) else 5000


def compute_layout(report: Findings, rows: np.ndarray, embedding: Any) -> Layout:
    """Lay out the items at indices `rows`."""
    data, codes = report.data, report.codes
    if embedding is not None:
        return _align_embedding(embedding, data.items, rows)
    if isinstance(data, Points):
        points = data.take(rows).numeric()
        if len(points.columns) <= 2:
            return _build_column_layout(points)
        components = _compute_components(_transform_points(report, points))
        return _select_projection(components, codes[rows], "principal component")
    if isinstance(data, Distances):
        sample = Distances(data.items[rows], data.matrix[np.ix_(rows, rows)])
        axes = classical_scaling(sample, MAX_COMPONENTS).values
        return _select_projection(axes, codes[rows], "scaling axis")
    if len(data.items) <= MAX_SPRING_NODES:
        return _build_spring_layout(data, rows)
    return _build_disc_layout(data, rows, codes, report.confidence.to_numpy(float, na_value=np.nan))


def _align_embedding(embedding: Any, items: pd.Index, rows: np.ndarray) -> Layout:
    """Use the coordinates in `embedding`, matched by id if it has ids and otherwise by position."""
    if isinstance(embedding, dict):
        embedding = pd.DataFrame(list(embedding.values()), as_unique_index(list(embedding)))
    table = pd.DataFrame(embedding)
    if isinstance(embedding, pd.DataFrame) and items.isin(table.index).all():
        table = table.iloc[table.index.get_indexer(items)]
    elif len(table) != len(items) or not isinstance(table.index, pd.RangeIndex):
        raise InputError(
            f"embedding must have a row for each of the {len(items):,} items, by id or position; "
            f"got {len(table):,} rows that do not match."
        )
    if table.shape[1] < 2:
        raise InputError(f"embedding must have at least 2 columns; got {table.shape[1]}.")
    xlabel, ylabel = (name if isinstance(name, str) else "" for name in table.columns[:2])
    return Layout(table.iloc[rows, :2].to_numpy(float), (xlabel, ylabel), has_scale=False)


def _build_column_layout(points: Points) -> Layout:
    """Use the one or two columns as the axes; a single column gets vertical jitter."""
    values = SimpleImputer(keep_empty_features=True).fit_transform(points.values)
    names = [format_heading(name, None) for name in points.columns]
    if len(names) == 2:
        return Layout(values, (names[0], names[1]))
    jitter = np.random.default_rng(0).random(len(values))
    return Layout(np.column_stack([values, jitter]), (names[0], ""))


def _transform_points(report: Findings, points: Points) -> np.ndarray:
    """Return the coordinates that the verdict used, or standardized columns if it stored none."""
    predictor = report.prediction and report.prediction.predictor
    if (transform := getattr(predictor, "transform", None)) is not None:
        return transform(points.matrix)[0]
    values = points.matrix
    if points.sparse is not None:
        variances = mean_variance_axis(values, axis=0)[1]
        values = values[:, np.argsort(-variances)[:MAX_COLUMNS]].toarray()
    values = SimpleImputer(keep_empty_features=True).fit_transform(values)
    return StandardScaler().fit_transform(values)


def _compute_components(values: np.ndarray) -> np.ndarray:
    """Return the leading principal components of `values`; none if all rows are equal."""
    if not np.ptp(values, axis=0).any():
        return values[:, :0]
    return PCA(min(MAX_COMPONENTS, *values.shape), random_state=0).fit_transform(values)


def _select_projection(axes: np.ndarray, codes: np.ndarray, axis_name: str) -> Layout:
    """Use the two leading `axes`, or a neighbor embedding if they mix clusters that all separate.

    With one cluster the axes are always used, since a neighbor embedding shows spurious clusters
    even in noise.
    """
    projection = np.pad(axes, ((0, 0), (0, 2)))[:, :2].copy()
    if len(codes) > NEIGHBOR_COUNT and np.ptp(codes) > 0 and axes.shape[1] > 2:
        planar, neighbors = (find_neighbors(x, NEIGHBOR_COUNT)[1] for x in (projection, axes))
        planar_purity, purity = (np.mean(codes[x] == codes[:, None]) for x in (planar, neighbors))
        if purity > planar_purity + MIXING_TOLERANCE:
            caption = "a map of nearest neighbours; long distances mean little"
            positions = compute_neighbor_embedding(projection, neighbors)
            return Layout(positions, (caption, ""), has_scale=False)
    return Layout(projection, (f"{axis_name} 1", f"{axis_name} 2"))


def _build_spring_layout(graph: Graph, rows: np.ndarray) -> Layout:
    adjacency = graph.adjacency[rows][:, rows]
    attraction = nx.from_scipy_sparse_array((adjacency > 0).astype(float))
    # The energy method adds gravity, which stops disconnected nodes from stretching the layout.
    positions = np.array(list(nx.spring_layout(attraction, seed=0, method="energy").values()))
    edges = sparse.triu(adjacency, format="coo")
    ends = positions[np.column_stack(edges.coords)]
    colors = _get_edge_colors(edges.data, np.clip(12 / np.sqrt(edges.nnz + 1), 0.05, 0.6))
    return Layout(positions, has_scale=False, edges=ends, edge_colors=colors)


def _build_disc_layout(
    graph: Graph, rows: np.ndarray, codes: np.ndarray, confidence: np.ndarray
) -> Layout:
    """Arrange one disc per cluster on a circle, with the most confident nodes at its center."""
    fractions = np.bincount(codes[rows], minlength=codes.max() + 1) / len(rows)
    arc_lengths = np.sqrt(fractions) + 0.02
    angles = 2 * np.pi * (np.cumsum(arc_lengths) - arc_lengths / 2) / arc_lengths.sum()
    radius = max(arc_lengths.sum() / 2.4, 1.1 * arc_lengths.max()) * (len(fractions) > 1)
    centers = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    ranks = pd.Series(-confidence[rows]).fillna(0).groupby(codes[rows]).rank("first").to_numpy() - 1
    directions = np.column_stack([np.cos(GOLDEN_ANGLE * ranks), np.sin(GOLDEN_ANGLE * ranks)])
    positions = centers[codes[rows]] + np.sqrt(ranks / len(rows))[:, None] * directions

    membership = build_membership(codes, len(fractions))
    between = sparse.triu(membership @ graph.adjacency @ membership.T, 1, format="coo")
    weights = np.abs(between.data)
    return Layout(
        positions,
        ("a disc per cluster; lines show the edges between them", ""),
        False,
        centers[np.column_stack(between.coords)],
        _get_edge_colors(between.data, 0.4),
        weights / weights.max(initial=1e-300) * np.clip(20 / len(fractions), 0.6, 5),
    )


def _get_edge_colors(weights: np.ndarray, opacity: float) -> np.ndarray:
    """Return RGBA edge colors: gray, or red for a negative weight."""
    return np.where(weights[:, None] < 0, (0.8, 0.1, 0.1, opacity), (0.3, 0.3, 0.3, opacity))

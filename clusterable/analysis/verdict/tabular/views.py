"""The named representations of a table, and which of them suit it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from clusterable.analysis.verdict.representation import Representation
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.tabular.column_screen import find_bimodal_columns, select_columns
from clusterable.analysis.verdict.tabular.embedding import embed_distances
from clusterable.analysis.verdict.tabular.neighbor_graph import NeighborGraph
from clusterable.analysis.verdict.tabular.representation import TableRepresentation
from clusterable.analysis.verdict.tabular.table import Table
from clusterable.data.containers import Distances, Points
from clusterable.data.preprocessing.latent import LatentTable, thin_counts
from clusterable.data.preprocessing.neighbors import find_neighbors
from clusterable.data.preprocessing.scaling import (
    MAX_COLUMNS,
    drop_dependent_columns,
    fit_transform,
)
from clusterable.data.preprocessing.transform import Transform
from clusterable.inference.moves.lloyd import search_means
from clusterable.inference.optimize.gaussians import GaussianFitter
from clusterable.models.encoding import canonicalize_labels


def build_table_views(
    data: Points | Distances, metric: str | None, rng: np.random.Generator
) -> tuple[dict[str, Callable[[], Representation]], list[str]]:
    """Return a builder for each view by name, and the names of the default views."""
    if isinstance(data, Distances) and not data.matrix.any():
        return {}, []
    table = embed_distances(data, rng) if isinstance(data, Distances) else Table(data, rng)
    if not len(varying := np.flatnonzero(table.stds)):
        return {}, []
    fit = partial(fit_transform, table.sample, unit_length=metric == "cosine")
    shared, is_dense = cache(partial(fit, varying)), table.points.sparse is None
    standardized = cache(partial(_fit_standardized, table, varying)) if is_dense else shared

    def build_view(name: str, get_transform: Callable, **options: Any) -> Callable:
        return cache(lambda: TableRepresentation(name, table, get_transform(), rng, **options))

    builders = {
        "neighbours": build_view("neighbours", shared),
        "standardised": build_view("standardised", standardized),
        "wide neighbours": build_view("wide neighbours", shared, widening=3),
        "kmeans": build_view("kmeans", shared, propose=_propose_cells),
        "mixture": build_view("mixture", standardized, propose=_propose_components),
    }
    if metric is not None or table.step is not None:
        return builders, ["neighbours"]
    if _has_uneven_depth(table):
        return builders | {"counts": partial(_build_count_view, table, rng)}, ["counts"]
    if not is_dense:
        return builders, ["neighbours"]
    name = "neighbours" if _has_shared_unit(table) else "standardised"
    if not len(columns := _screen_columns(table, builders[name]().transform, rng, select_columns)):
        return builders, [name]
    builders["columns"] = build_view("columns", partial(_fit_standardized, table, columns))
    return builders, [name, "columns"]


def find_informative_columns(points: Points, rng: np.random.Generator) -> np.ndarray:
    """Return the indices of the columns of numeric `points` that have a density dip."""
    table = Table(points, rng)
    if points.sparse is not None or not len(varying := np.flatnonzero(table.stds)):
        return np.zeros(0, int)
    return _screen_columns(table, _fit_standardized(table, varying), rng, find_bimodal_columns)


def _screen_columns(
    table: Table, transform: Transform, rng: np.random.Generator, select: Callable
) -> np.ndarray:
    latent = LatentTable(table.sample[: SETTINGS.fit_rows], transform, rng)
    return transform.kept[select(latent.draw_values(rng))]


def _fit_standardized(table: Table, columns: np.ndarray) -> Transform:
    """Scale measurements to unit variance, and two-valued columns to a unit step."""
    sample, scale = table.sample, table.stds.copy()
    lowest, highest = np.fmin.reduce(sample), np.fmax.reduce(sample)
    is_two_valued = ~((sample > lowest) & (sample < highest)).any(axis=0)
    scale[is_two_valued] = (highest - lowest)[is_two_valued]
    if len(table.points.columns) > MAX_COLUMNS:
        return fit_transform(sample, columns, scale)
    columns = drop_dependent_columns(sample, columns)
    return fit_transform(sample, columns, scale, can_skew=~is_two_valued)


def _has_shared_unit(table: Table) -> bool:
    """Return whether the columns are principal components, or many and of similar scale."""
    stds = table.stds[table.stds > 0]
    if len(table.points.columns) > MAX_COLUMNS:
        return not table.points.categories and stds.max() < 10 * np.median(stds)
    # Six columns are in order of variance by chance once in 720 times.
    is_ordered = len(stds) > 5 and np.mean(np.diff(stds) < 0) > 0.75
    if table.points.layer is not None or not is_ordered:
        return table.points.layer is not None
    correlations = np.corrcoef(np.nan_to_num(table.sample[:, table.stds > 0]).T)
    return bool(np.mean(np.triu(correlations, 1) ** 2) < 1 / len(table.sample))


def _has_uneven_depth(table: Table) -> bool:
    """Return whether the rows are many counts whose totals vary, as in sequencing or text."""
    points, types = table.points, set(table.points.types)
    if table.d < 20 or points.categories or "count" not in types or "real" in types:
        return False
    totals = table.sample.sum(axis=1)
    is_uneven = points.sparse is not None or totals.std() > SETTINGS.uneven_depth * totals.mean()
    return bool(is_uneven and table.sample.min() >= 0)


def _build_count_view(table: Table, rng: np.random.Generator) -> Representation:
    """Thin the deep rows, whose lower noise would set them apart even after normalization."""
    totals = table.matrix.sum(axis=1)
    depth = float(np.quantile(totals[totals > 0], 0.1))
    table = Table(table.points.replace(values=thin_counts(table.matrix, 3 * depth, rng)), rng)
    transform = fit_transform(table.sample, np.flatnonzero(table.stds), depth=depth)
    return TableRepresentation("counts", table, transform, rng)


def _propose_cells(graph: NeighborGraph, rng: np.random.Generator) -> np.ndarray:
    """Return k-means cells of a dozen rows or more."""
    points = graph.points[graph.nodes]
    cells = search_means(points, int(np.clip(len(points) // 12, 2, 100)), 0, rng)[0]
    return canonicalize_labels(cells[find_neighbors(points, 1, graph.points)[1][:, 0]])


def _propose_components(graph: NeighborGraph, rng: np.random.Generator) -> np.ndarray:
    """Return the components of a Gaussian mixture, pruned from the graph's communities."""
    rows, points = graph.sample[: SETTINGS.fit_rows], graph.points[:, :15]
    start = canonicalize_labels(graph.propose_parts(rng)[rows])
    fits = GaussianFitter(points[rows]).iter_pruned_fits(start, "scaled")
    best = max(fits, key=lambda fit: fit.log_evidence)
    return canonicalize_labels(best.compute_log_joint(points).argmax(axis=1))

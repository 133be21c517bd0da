"""The description of a clustering, for each kind of data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clusterable.analysis.report.description.columns import Contrast, build_membership
from clusterable.data.column_types import MAX_ORDINAL_RANGE
from clusterable.data.containers import Data, Distances, Graph, Points

MAX_LISTED_ITEMS = 5
MAX_COUNTED_LEVELS = 50


@dataclass(frozen=True, eq=False)
class Description:
    """The tables for a report's `profiles`, `typical` and heat map.

    `compared` has a row per cluster; `compared.columns.name` states the measured quantity.
    """

    profiles: pd.DataFrame
    typical: pd.DataFrame
    compared: pd.DataFrame


def describe_clusters(data: Data, codes: np.ndarray, names: pd.Index) -> Description:
    """Describe the clusters. `codes` gives each item's index in `names`, or -1 to exclude it."""
    if isinstance(data, Points):
        return _describe_table(data, codes, names)
    if isinstance(data, Graph):
        return _describe_graph(data, codes, names)
    return _describe_distances(data, codes, names)


def _describe_table(points: Points, codes: np.ndarray, names: pd.Index) -> Description:
    contrast = Contrast(points, codes, len(names))
    nearest = _select_top_items(-contrast.compute_squared_distances(), codes)
    if (originals := points.originals) is not None:
        positions = points.items.get_indexer(originals.items)
        contrast = Contrast(originals, np.append(codes, -1)[positions], len(names))
    typical = _build_typical_table(points.items, nearest, codes, names)
    return Description(contrast.build_profiles(names), typical, contrast.build_effect_matrix(names))


def _describe_graph(graph: Graph, codes: np.ndarray, names: pd.Index) -> Description:
    membership = build_membership(codes, len(names))
    links = (graph.adjacency.maximum(0) @ membership.T).tocoo()  # from each node to each cluster
    internal, n = links.col == codes[links.row], len(codes)
    inside = np.bincount(links.row[internal], links.data[internal], n)
    outside = np.bincount(links.row[~internal], links.data[~internal], n)
    by_weight, partner = np.argsort(links.data[~internal], kind="stable"), np.full(n, -1)
    nodes, targets = links.row[~internal][by_weight], links.col[~internal][by_weight]
    partner[nodes] = targets  # the last assignment, of the largest weight, wins
    # Rank by degree in a cluster without internal edges, such as one side of a bipartite graph.
    central = _select_top_items(np.where((membership @ inside)[codes] > 0, inside, outside), codes)
    bridging = _select_top_items(outside, np.where(outside > 0, codes, -1))
    nodes = np.concatenate([central, bridging])
    profiles = pd.DataFrame(
        {
            "cluster": names[codes[nodes]],
            "node": graph.items[nodes],
            "role": np.repeat(["central", "bridging"], [len(central), len(bridging)]),
            "inside": inside[nodes],
            "outside": outside[nodes],
            "towards": pd.Series(names, dtype=object).reindex(partner[nodes]).to_numpy(),
        }
    ).iloc[np.argsort(codes[nodes], kind="stable")]

    weights = (membership @ graph.adjacency @ membership.T).toarray()
    strengths = membership @ abs(graph.adjacency).sum(axis=1)
    measure = "net weight" if graph.signed else "weight" if graph.weighted else "edges"
    fractions = weights / np.where(strengths > 0, strengths, np.nan)[:, None]
    compared = pd.DataFrame(fractions, names, names.rename(f"share of the cluster's {measure}"))
    typical = _build_typical_table(graph.items, central, codes, names)
    return Description(profiles.reset_index(drop=True), typical, compared)


def _describe_distances(distances: Distances, codes: np.ndarray, names: pd.Index) -> Description:
    membership = build_membership(codes, len(names))
    sizes, totals = membership.sum(axis=1), membership @ distances.matrix
    internal_sums = totals[codes, np.arange(len(codes))]
    nearest = _select_top_items(-internal_sums, codes)
    with np.errstate(invalid="ignore", divide="ignore"):
        inside = internal_sums / (sizes[codes] - 1)
        outside = (totals.sum(axis=0) - internal_sums) / (sizes.sum() - sizes[codes])
        between = (membership @ totals.T) / (np.outer(sizes, sizes) - np.diag(sizes))
    columns = {"cluster": names[codes[nearest]], "item": distances.items[nearest]}
    return Description(
        pd.DataFrame(columns | {"inside": inside[nearest], "outside": outside[nearest]}),
        _build_typical_table(distances.items, nearest, codes, names),
        pd.DataFrame(between, names, names.rename("mean distance")),
    )


def _select_top_items(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the indices of each cluster's top scores, sorted by cluster and descending score."""
    order = np.lexsort((-scores, codes))
    ranks = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
    return order[(ranks < MAX_LISTED_ITEMS) & (codes[order] >= 0)]


def _build_typical_table(
    items: pd.Index, top_items: np.ndarray, codes: np.ndarray, names: pd.Index
) -> pd.DataFrame:
    ids = np.full((len(names), MAX_LISTED_ITEMS), None, object)
    ranks = np.arange(len(top_items)) - np.searchsorted(codes[top_items], codes[top_items])
    ids[codes[top_items], ranks] = items[top_items].to_numpy(object)
    columns = pd.RangeIndex(1, MAX_LISTED_ITEMS + 1, name="rank")
    return pd.DataFrame(ids, names, columns, dtype=object)


def compute_composition(
    annotations: pd.DataFrame, codes: np.ndarray, names: pd.Index
) -> pd.DataFrame:
    """Tabulate the annotations, one column per cluster: level counts, or medians if numeric."""
    keys, rows, labeled = [], [], codes >= 0
    membership = build_membership(codes[labeled], len(names))
    for name, column in annotations[labeled].items():
        if column.dtype.kind in "iuf" and column.nunique() > MAX_ORDINAL_RANGE:
            keys.append((name, "(median)"))
            medians = column.astype(float).groupby(codes[labeled]).median()
            rows.append(medians.reindex(range(len(names))).to_numpy())
        elif column.nunique() <= MAX_COUNTED_LEVELS:
            categorical = pd.Categorical(column).remove_unused_categories()
            levels = categorical.categories
            counts = build_membership(categorical.codes, len(levels)) @ membership.T
            if counts.nnz == len(names) > 1 and set(levels) == set(names):
                continue  # this annotation duplicates the cluster labels
            keys += [(name, level) for level in levels]
            rows += list(counts.toarray())
    index = pd.MultiIndex.from_tuples(keys, names=["annotation", "level"])
    return pd.DataFrame(np.reshape(rows, (-1, len(names))), index, names)

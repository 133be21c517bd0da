"""Attach cluster labels to a copy of the user's graph or table."""

from typing import Any

import pandas as pd

from clusterable.data.convert import is_instance_of
from clusterable.errors import InputError, format_names


def annotate_data(target: Any, table: pd.DataFrame, prefix: str) -> Any:
    """Copy a networkx graph, DataFrame or AnnData, joining the columns of `table` by id."""
    if is_instance_of(target, "anndata", "AnnData"):
        # scanpy colors by category, and can only write string categories.
        categoricals = {
            name: _to_string_categories(table[name])
            for name in ("cluster", "merged", "noise")
            if name in table
        }
        table = table.assign(confidence=table["confidence"].astype(float), **categoricals)
        obs = annotate_data(target.obs, table, prefix)
        adata = target.to_memory(copy=True) if target.isbacked else target.copy()
        adata.obs = obs
        return adata
    table = table.add_prefix(prefix)
    if is_instance_of(target, "networkx", "Graph"):
        ids = pd.Index(list(target), tupleize_cols=False)
        existing_names = {name for _, attributes in target.nodes(data=True) for name in attributes}
    elif isinstance(target, pd.DataFrame):
        by_column = table.index.name in target.columns and target.index.name != table.index.name
        ids = pd.Index(target[table.index.name]) if by_column else target.index.to_flat_index()
        existing_names = set(target.columns)
    else:
        raise InputError(
            f"data must be a DataFrame, a networkx graph or AnnData; got {type(target).__name__}."
        )
    if conflicts := [name for name in table.columns if name in existing_names]:
        raise InputError(f"data already has {format_names(conflicts)}; pass a different prefix=.")
    positions = table.index.get_indexer(ids)
    if (positions < 0).any():
        raise InputError(f"The report has no item {format_names(ids[positions < 0])}.")
    rows = table.iloc[positions]
    if isinstance(target, pd.DataFrame):
        return target.assign(**{str(name): column.array for name, column in rows.items()})
    graph = target.copy()
    # `to_dict` gives built-in types, which every graph file writer accepts.
    graph.add_nodes_from(zip(target, rows.to_dict("records"), strict=True))
    return graph


def _to_string_categories(labels: pd.Series) -> pd.Series:
    """Convert `labels` to string categories, ordered by the original values."""
    categorical = labels.astype("category").cat.remove_unused_categories()
    names = pd.Index([str(name) for name in categorical.cat.categories], dtype=object)
    return categorical.cat.rename_categories(names)

"""Input checks shared by the criteria and the certificates."""

from typing import Any

import numpy as np
import pandas as pd

from clusterable.data.containers import Graph, Points
from clusterable.data.convert import as_data
from clusterable.data.distances import distances
from clusterable.errors import InputError, validate_count
from clusterable.models.encoding import order_labels


def require_max_items(n: int, max_items: int, caller: str) -> None:
    """Raise InputError if n exceeds `max_items`."""
    if n > max_items:
        raise InputError(f"{caller} requires at most {max_items:,} items; got {n:,}.")


def require_k(k: int, n: int, caller: str) -> None:
    """Raise InputError unless 2 <= k < n."""
    if validate_count("k", k, 2) >= n:
        raise InputError(f"{caller} requires an integer k from 2 to {n - 1}; got {k}.")


def require_unweighted(graph: Graph, caller: str) -> None:
    """Raise InputError unless all edges have the same positive weight."""
    if graph.signed or len(np.unique(graph.adjacency.data)) > 1:
        raise InputError(
            f"{caller} requires all edges to have the same positive weight; got weights from "
            f"{graph.adjacency.data.min():g} to {graph.adjacency.data.max():g}."
        )


def compute_item_distances(data: Any, caller: str, max_items: int) -> tuple[pd.Index, np.ndarray]:
    """Return the item ids and their distance matrix, for at most `max_items` items."""
    data = as_data(data)
    require_max_items(len(data.items), max_items, caller)
    result = distances(data.complete() if isinstance(data, Points) else data)
    return result.items, result.matrix


def encode_clusters(labels: Any, data: Any, caller: str) -> tuple[np.ndarray, pd.Index]:
    """Return label codes for the complete items of `data`, and the (two or more) cluster names.

    A sequence of `labels` may cover either all rows or only the complete ones.
    """
    data = as_data(data)
    items = data.complete().items if isinstance(data, Points) else data.items
    if len(items) < len(data.items) == len(labels) and not isinstance(labels, pd.Series | dict):
        labels = pd.Series(np.asarray(labels), data.items)
    codes, names = pd.factorize(order_labels(labels, items))
    if len(names) < 2:
        raise InputError(f"{caller} requires labels with at least two clusters; got {len(names)}.")
    return codes, pd.Index(names)

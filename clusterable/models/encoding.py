"""Convert user-supplied labels to integer codes."""

import ast
import datetime
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from clusterable.errors import InputError, format_names

BACKGROUND = "background"
"""The name of a mixture's outlier component."""
_ID_TYPES: dict[str, Any] = {
    **{kind.__name__: kind for kind in (pd.Timestamp, pd.Timedelta, pd.Period, pd.Interval)},
    **{kind.__name__: kind for kind in (frozenset, Decimal, Fraction, UUID, type(Path()))},
    **{
        f"datetime.{name}": getattr(datetime, name)
        for name in ("date", "datetime", "time", "timedelta")
    },
    **{f"np.{kind.__name__}": kind for kind in np.sctypeDict.values() if kind is not np.void},
}
"""The only constructors that `parse_coordinate` calls, by the name in their `repr`."""


def order_labels(labels: Any, items: pd.Index) -> np.ndarray:
    """Return `labels` as an array in the order of `items`.

    Accepts a sequence in item order, a Series or dict by id, or a networkx-style list of sets.
    """
    if isinstance(labels, list | tuple) and labels and isinstance(labels[0], set | frozenset):
        labels = {item: name for name, members in enumerate(labels) for item in members}
    if isinstance(labels, Mapping):
        labels = pd.Series(list(labels.values()), pd.Index(list(labels), tupleize_cols=False))
    if isinstance(labels, pd.Series):
        if not labels.index.is_unique:
            repeated = labels.index[labels.index.duplicated()].unique()
            raise InputError(
                f"labels must have unique ids; got {format_names(repeated)} more than once."
            )
        positions = labels.index.get_indexer(items)
        if (positions >= 0).all():
            labels = labels.iloc[positions]
        elif not labels.index.equals(pd.RangeIndex(len(items))):
            raise InputError(
                "labels must cover every item; "
                f"they leave out {format_names(items[positions < 0])}."
            )
    ordered = np.asarray(labels)
    if ordered.shape != (len(items),):
        raise InputError(
            f"Expected one label for each of {len(items)} items; got shape {ordered.shape}."
        )
    if pd.isna(ordered).any():
        raise InputError(f"labels is missing a value for {format_names(items[pd.isna(ordered)])}.")
    return ordered


def encode_labels(labels: Any, items: pd.Index) -> np.ndarray:
    """Return zero-based codes in item order, numbered by first appearance."""
    return pd.factorize(order_labels(labels, items))[0]


def canonicalize_labels(labels: np.ndarray, fixed_count: int = 0) -> np.ndarray:
    """Renumber codes by first appearance; codes below `fixed_count` are unchanged."""
    return pd.factorize(np.concatenate([np.arange(fixed_count), labels]))[0][fixed_count:]


def to_coordinate(ids: pd.Index) -> np.ndarray:
    """Convert `ids` to an xarray/NetCDF coordinate; tuples and mixed types become their `repr`."""
    if needs_quoting(ids):
        return np.array([repr(item_id) for item_id in ids], object)
    return np.asarray(ids.infer_objects())


def parse_coordinate(texts: pd.Index) -> pd.Index:
    """Invert `to_coordinate` for quoted ids. An id of an unsupported type remains its `repr`."""
    ids = list(texts)
    for index, text in enumerate(texts):
        with suppress(ValueError, SyntaxError, TypeError):
            ids[index] = _evaluate_node(ast.parse(text, mode="eval").body)
    return pd.Index(ids, tupleize_cols=False)


def _evaluate_node(node: ast.expr) -> Any:
    if isinstance(node, ast.Tuple | ast.Set):
        return tuple(map(_evaluate_node, node.elts))
    if isinstance(node, ast.Call) and (constructor := _ID_TYPES.get(ast.unparse(node.func))):
        keywords = {str(keyword.arg): _evaluate_node(keyword.value) for keyword in node.keywords}
        return constructor(*map(_evaluate_node, node.args), **keywords)
    return ast.literal_eval(node)


def needs_quoting(ids: pd.Index) -> bool:
    return ids.inferred_type not in ("integer", "floating", "string")


def pad_names(names: Any, count: int) -> pd.Index:
    """Pad `names` to length `count` with the smallest integers that it does not contain."""
    used = {*names, 0} if BACKGROUND in names else set(names)  # 0 is the background's code
    unused = [number for number in range(count + len(names)) if number not in used]
    return pd.Index([*names, *unused][: max(count, len(names))], tupleize_cols=False)

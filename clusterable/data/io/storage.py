"""Serialization of tables and data to JSON plus named numeric arrays; loading never runs code.

This is the payload of a saved report, specified in docs/saving.md. Files written by any earlier
release must keep loading.
"""

import datetime as dt
import math
import re
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from scipy import sparse

from clusterable.data.containers import Distances, Graph, Points

_CONTAINERS: dict[str, Any] = {"points": Points, "graph": Graph, "distances": Distances}
# Types that JSON lacks, as tag: (class, encoder to text, decoder from text).
_TEXT_CODECS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "timestamp": (dt.datetime, lambda time: time.isoformat(), pd.Timestamp),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "duration": (dt.timedelta, lambda span: pd.Timedelta(span).isoformat(), pd.Timedelta),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
}
# Any other dtype is inferred on loading, since pandas' versions name them differently.
_PORTABLE_DTYPE = re.compile(r"object|string|boolean|(U?Int|Float)\d+|(datetime|timedelta)64\[\w+]")


class Serializer:
    """Serializes values to JSON, collecting numeric arrays in `arrays` under dotted names.

    `records` is the allowlist of dataclasses; no other is instantiated on loading.
    """

    def __init__(self, records: tuple[Any, ...] = ()) -> None:
        self._records = records
        self.arrays: dict[str, np.ndarray] = {}
        self._items: pd.Index | None = None

    def serialize(self, value: Any, name: str) -> Any:
        if isinstance(value, np.number | np.bool_):
            value = value.item()
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, tuple | list):
            return [self.serialize(part, name) for part in value]
        kind, parts = self._encode_value(value, name)
        return {"type": kind} | {key: self.serialize(parts[key], f"{name}.{key}") for key in parts}

    def _encode_value(self, value: Any, name: str) -> tuple[str, dict[str, Any]]:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name = f"{name}.{len(self.arrays)}" if name in self.arrays else name
            is_unsupported = value.dtype in (np.float16, np.longdouble)  # NetCDF has neither
            self.arrays[name] = value.astype(float) if is_unsupported else value
            return "array", {"variable": name}
        if isinstance(value, sparse.csr_array):
            keys = "data", "indices", "indptr", "shape"
            return "csr", {key: getattr(value, key) for key in keys}
        if isinstance(value, pd.Index):
            if self._items is not None and value.identical(self._items):
                return "items", {}
            self._items = value if name == "data.items" else self._items
            if isinstance(value, pd.RangeIndex):  # a RangeIndex marks unnamed columns
                bounds = {key: getattr(value, key) for key in ("start", "stop", "step")}
                return "range", bounds | {"name": value.name}
            return "index", {"name": value.name, "values": value.array}
        if isinstance(value, pd.Series):
            return "series", {"name": value.name, "index": value.index, "values": value.array}
        if isinstance(value, pd.DataFrame):
            columns = [column.array for _, column in value.items()]
            return "table", {"index": value.index, "columns": value.columns, "values": columns}
        if isinstance(value, pd.api.extensions.ExtensionArray):
            return _encode_column(value)
        if isinstance(value, dict):
            return "mapping", {"keys": tuple(value), "values": tuple(value.values())}
        if isinstance(value, frozenset):
            return "set", {"members": tuple(value)}
        for kind, container in _CONTAINERS.items():
            if isinstance(value, container):
                parts = value.parts()
                parts.pop("originals", None)
                return kind, parts
        if isinstance(value, self._records):
            parts = {part.name: getattr(value, part.name) for part in fields(value)}
            return "record", {"class": type(value).__name__, "fields": parts}
        for kind, (value_type, to_text, _) in _TEXT_CODECS.items():
            if isinstance(value, value_type):
                return kind, {"text": to_text(value)}
        return "repr", {"text": repr(value)}


def _encode_column(values: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(values, pd.Categorical):
        parts = {"codes": values.codes, "categories": values.categories, "ordered": values.ordered}
        return "categorical", parts
    if type(values) is pd.arrays.NumpyExtensionArray and values.dtype.kind in "biuf":
        return "numbers", {"numbers": values.to_numpy()}
    codes, distinct = pd.factorize(np.asarray(values.astype(object)))
    return "coded", {"codes": codes, "distinct": distinct.tolist(), "dtype": str(values.dtype)}


class Deserializer:
    """The inverse of `Serializer`, given its `arrays`. Values must be read in the order written."""

    def __init__(self, arrays: dict[str, np.ndarray], records: tuple[Any, ...] = ()) -> None:
        self._records = {record.__name__: record for record in records}
        self._arrays = arrays
        self._items: pd.Index | None = None

    def deserialize(self, serialized: Any, name: str) -> Any:
        if isinstance(serialized, list):
            return tuple(self.deserialize(part, name) for part in serialized)
        if not isinstance(serialized, dict):
            return serialized
        parts = {key: self.deserialize(part, f"{name}.{key}") for key, part in serialized.items()}
        value = self._decode_value(parts.pop("type"), parts)
        self._items = value if name == "data.items" else self._items
        return value

    def _decode_value(self, kind: str, parts: dict[str, Any]) -> Any:
        match kind:
            case "array":
                return self._arrays[parts["variable"]]
            case "csr":
                arrays = parts["data"], parts["indices"], parts["indptr"]
                matrix = sparse.csr_array(arrays, parts["shape"])
                matrix.check_format()  # compiled code does not check bounds
                return matrix
            case "items":
                return self._items
            case "range":
                return pd.RangeIndex(**parts)
            case "index":
                values = parts["values"]
                return pd.Index(values, values.dtype, name=parts["name"], tupleize_cols=False)
            case "series":
                return parts["values"].set_axis(parts["index"]).rename(parts["name"])
            case "table":
                rows = pd.RangeIndex(len(parts["index"]))
                table = pd.DataFrame(dict(enumerate(parts["values"])), rows)
                return table.set_axis(parts["index"]).set_axis(parts["columns"], axis=1)
            case "numbers":
                return pd.Series(parts["numbers"])
            case "categorical":
                return pd.Series(pd.Categorical.from_codes(**parts))
            case "coded":
                distinct = np.fromiter((*parts["distinct"], None), object)  # -1 is missing
                column = pd.Series(distinct[parts["codes"]], dtype=object)
                portable = _PORTABLE_DTYPE.fullmatch(parts["dtype"])
                return column.astype(parts["dtype"]) if portable else column.infer_objects()
            case "record":
                return self._records[parts["class"]](**parts["fields"])
            case "mapping":
                return dict(zip(parts["keys"], parts["values"], strict=True))
            case "set":
                return frozenset(parts["members"])
            case "repr":
                return parts["text"]
        if kind in _CONTAINERS:
            return _CONTAINERS[kind](**parts)
        return _TEXT_CODECS[kind][2](parts["text"])

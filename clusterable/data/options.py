"""Read options, column lookup, and formatting for notes and error messages."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from clusterable.errors import InputError, format_names

KINDS = ("points", "graph", "distances")


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read` and `as_data`. None means infer from the data."""

    kind: str | None = None
    columns: Any = None
    drop: Any = None
    id: Hashable | None = None
    truth: Hashable | None = None
    part: str | int | None = None
    missing: Any = None
    header: bool | None = None
    directed: bool | None = None
    layer: str | None = None

    def __post_init__(self) -> None:
        if self.kind is not None and self.kind not in KINDS:
            raise InputError(
                f"{format_option('kind')} must be one of {format_names(KINDS)}; got {self.kind!r}."
            )
        for name in "header", "directed":
            if not isinstance(value := getattr(self, name), bool | None):
                raise InputError(f"{format_option(name)} must be True or False; got {value!r}.")

    def reject_options(self, subject: str, *names: str) -> None:
        """Raise if any option in `names` is set, since it would be ignored for `subject`."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"{format_option(name)} does not apply to {subject}.")

    def require_graph(self, subject: str) -> None:
        """Raise unless `kind` is None or "graph"."""
        if self.kind not in (None, "graph"):
            raise InputError(f"{format_option('kind', self.kind)} does not apply to {subject}.")


def format_option(name: str, value: str | None = None) -> str:
    """Format an option in both its Python and its command-line spelling."""
    return f"{name}= (--{name})" if value is None else f"{name}={value!r} (--{name} {value})"


def format_count(number: int, noun: str) -> str:
    """Format a count with its noun, such as '1 row' or '1,200 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def find_column(key: Any, names: pd.Index, noun: str = "column") -> Any:
    """Look up `key` in `names` by name, or else as a 1-based position."""
    return find_columns([key], names, noun)[0]


def find_columns(keys: Any, names: pd.Index, noun: str = "column") -> list[Any]:
    """Look up `keys`: a list, a single name, or a comma-separated string."""
    if keys is None:
        return []
    if isinstance(keys, str):
        keys = [keys] if keys in names else [part.strip() for part in keys.split(",")]
    keys = list(keys) if isinstance(keys, Iterable) else [keys]
    by_position = () if pd.api.types.is_integer_dtype(names) else enumerate(names, 1)
    lookup = {str(position): name for position, name in by_position}
    lookup |= {str(name): name for name in names[::-1]}
    if unknown := [key for key in keys if str(key) not in lookup]:
        available = format_names(names, 12) or "none"
        raise InputError(f"There is no {noun} {unknown[0]!r}; the data has {available}.")
    return list(dict.fromkeys(lookup[str(key)] for key in keys))


def make_unique_names(names: Iterable[Any]) -> pd.Index:
    """Convert `names` to strings and number the repeats: "a", "a (2)", "a (3)"."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in map(str, names):
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return pd.Index(unique_names)


def select_part(
    names: list[str], options: ReadOptions, noun: str, default: int = 0
) -> tuple[int, list[str]]:
    """Return the index of the sheet or network to read, and a note if there are others."""
    if options.part is not None:
        return names.index(find_column(options.part, pd.Index(names), noun)), []
    option = format_option("part")
    note = f"Read the {noun} {names[default]!r} of {format_names(names)}; {option} picks one."
    return default, [note] if len(names) > 1 else []


def as_unique_index(ids: Any) -> pd.Index:
    """Return `ids` as a flat index (a tuple is one id); raise on duplicate or missing ids."""
    if isinstance(ids, pd.MultiIndex):
        items = ids.to_flat_index()
    else:
        items = ids if isinstance(ids, pd.Index) else pd.Index(ids, tupleize_cols=False)
    if items.hasnans:
        raise InputError(f"Item {items.isna().argmax() + 1:,} has no id; ids must not be missing.")
    if not items.is_unique:
        raise InputError(
            "Ids must be unique, but these repeat: "
            f"{format_names(items[items.duplicated()].unique())}"
            f"; choose others with {format_option('id')}, or reset a DataFrame's index."
        )
    return items


def report_similar_names(names: pd.Index, noun: str) -> list[str]:
    """Return a note on `names` that differ only in case, Unicode form or trailing periods."""
    if names.inferred_type != "string":
        return []
    normalized = names.str.normalize("NFKC").str.casefold().str.rstrip(".")
    similar = names[normalized.duplicated(keep=False)]
    note = f"Kept apart {noun} that differ only in case or form: {format_names(similar)}."
    return [note] if len(similar) else []


def normalize_text(texts: Any) -> Any:
    """Strip an Index or Series of text, normalize it to NFC and replace no-break spaces."""
    return texts.str.strip().str.normalize("NFC").str.replace("\xa0", " ")

"""A parsed table, before it is interpreted as points or edges."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """A DataFrame with metadata from its source.

    Without `has_header`, columns are numbered from 1. With `has_index`, the frame's index holds the
    item ids. `comments` are a text file's leading comments, `node_count` is the number of nodes
    declared in its header, and `decimal` is its decimal mark.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    has_header: bool = True
    has_index: bool = False
    comments: str = ""
    node_count: int | None = None
    decimal: str | None = None

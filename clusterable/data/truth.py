"""Reference labels supplied separately from the data."""

import os
from typing import Any

import pandas as pd

from clusterable.data.containers import Data
from clusterable.data.io.label_files import mask_missing_labels, read_labels
from clusterable.data.options import as_unique_index, format_count, format_option
from clusterable.errors import InputError, format_names


def is_external_truth(truth: Any) -> bool:
    """Whether `truth` is labels or a file of them, rather than the name of a column."""
    if isinstance(truth, str):
        return not truth.isidentifier() and os.path.isfile(truth)
    return isinstance(truth, os.PathLike) or pd.api.types.is_list_like(truth)


def assign_truth(data: Data, truth: Any) -> Data:
    """Set `data.truth` from external labels or its own column, masking missing-label codes."""
    labels = _align_labels(data.items, truth) if is_external_truth(truth) else data.truth
    if labels is None or truth is None:
        return data
    labels = mask_missing_labels(labels)
    note = f"The truth has no label for {format_count(labels.isna().sum(), 'item')}."
    return data.replace(truth=labels, notes=(*data.notes, note) if labels.hasnans else data.notes)


def _align_labels(items: pd.Index, truth: Any) -> pd.Series:
    """Align `truth` with `items`: a Series or dict by id, a sequence by position, or a file."""
    if isinstance(truth, str | os.PathLike):
        truth = read_labels(truth, items)[0]
    if isinstance(truth, dict):
        truth = pd.Series(list(truth.values()), index=as_unique_index(list(truth)))
    if isinstance(truth, pd.Series):
        truth = truth.set_axis(as_unique_index(truth.index))
        # Require half of the items: a score on a few accidental matches would be misleading.
        if 2 * (match_count := int(items.isin(truth.index).sum())) < len(items):
            raise InputError(
                f"The ids of {format_option('truth')} match only {match_count:,} of the "
                f"{len(items):,} items "
                f"({format_names(items[:3])}, ...); list the others, with a blank label if unknown."
            )
        return truth.reindex(items).rename("truth")
    if len(truth) != len(items):
        raise InputError(
            f"{format_option('truth')} has {len(truth):,} labels for {len(items):,} items."
        )
    return pd.Series(list(truth), index=items, name="truth")

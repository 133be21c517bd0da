"""Chance-corrected accuracy of a labeling against the ground truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from clusterable.analysis.posterior.draws import (
    get_item_index,
    get_known_labels,
    get_label_draws,
    is_draws,
)
from clusterable.errors import InputError
from clusterable.inference.mcmc.marginals import find_consensus
from clusterable.models.encoding import order_labels, to_coordinate
from clusterable.models.partitions import compute_partition_distance
from clusterable.models.prior import Known, get_certain_labels


def overlap(labels: Any, truth: Any, *, known: Known = None) -> float:
    """(accuracy - chance) / (1 - chance): 1 for the truth, 0 for guessing its largest group.

    Accuracy uses the best matching of labels. Draws are first reduced to each item's most
    probable label. If some labels were `known` (draws record this), accuracy is computed on the
    other items, and the known names must match without permutation.

    Parameters
    ----------
    labels
        A label for each item, or draws.
    truth
        The true label of each item.
    known
        The labels that were given to the model, if any.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.overlap(list("aaab"), [1, 1, 0, 0])  # 3 of 4 are right, and guessing gets 2
    0.5
    """
    truth = pd.Series(truth) if isinstance(truth, Mapping) else truth
    names, unlabeled = pd.Index([]), None
    if is_draws(labels):
        draws, table = get_label_draws(labels), get_known_labels(labels)
        items = get_item_index(draws)
        codes = find_consensus(
            draws.to_numpy().reshape(-1, len(items)), 0 if table is None else table.shape[1]
        )
        if isinstance(truth, pd.Series):
            truth = truth.set_axis(to_coordinate(truth.index))
        true_labels = order_labels(truth, items)
        if table is not None:
            names = pd.Index(to_coordinate(table.columns))
            unlabeled = ~table.to_numpy().any(axis=1)
            true_labels = to_coordinate(pd.Index(true_labels, tupleize_cols=False))
    else:
        labels = pd.Series(labels) if isinstance(labels, Mapping) else labels
        indexed = [
            series.dropna().index for series in (labels, truth) if isinstance(series, pd.Series)
        ]
        items = indexed[0] if indexed else pd.RangeIndex(len(truth))
        if len(indexed) == 1 and isinstance(labels, pd.Series) and len(truth) == len(labels):
            truth = pd.Series(np.asarray(truth), labels.index)
        if known is not None:
            known_labels = dict(get_certain_labels(known, items))
            names = pd.Index(list(dict.fromkeys(known_labels.values())), tupleize_cols=False)
            unlabeled = ~items.isin(list(known_labels))
        codes = _encode_labels(order_labels(labels, items), names)
        true_labels = order_labels(truth, items)
    true_labels = _encode_labels(true_labels, names)
    if unlabeled is not None:
        codes, true_labels = codes[unlabeled], true_labels[unlabeled]
    if len(np.unique(true_labels)) < 2:
        raise InputError(
            "truth must have at least two groups among unlabeled items; "
            f"got {len(set(true_labels))}."
        )
    baseline = np.bincount(true_labels).max() / len(true_labels)
    # Known names that are absent from `truth` are matched like unnamed clusters.
    is_named = np.isin(codes, true_labels[true_labels < len(names)]) | (true_labels < len(names))
    correct_count = np.sum(is_named & (codes == true_labels))
    if not is_named.all():
        correct_count += (
            1 - compute_partition_distance(codes[~is_named], true_labels[~is_named])
        ) * np.sum(~is_named)
    return float((correct_count / len(true_labels) - baseline) / (1 - baseline))


def _encode_labels(labels: np.ndarray, names: pd.Index) -> np.ndarray:
    """Encode `labels` as integers, giving `names` the lowest codes."""
    codes = names.get_indexer(pd.Index(labels, tupleize_cols=False))
    return np.where(codes >= 0, codes, len(names) + pd.factorize(labels)[0])

"""Reduce a table to discrete columns that depend on neither units nor redundant encodings."""

import numpy as np
import pandas as pd

from clusterable.data.containers import Points

MIN_EXPECTED_OVERLAP = 3  # two independent flags then never coincide with probability under 5%
MAX_COPIES = 3  # a column that this many discrete ones determine reflects groups, not a recoding


def discretize_columns(points: Points, bin_count: int) -> Points:
    """Cut ordered columns with over `bin_count` values at quantiles. The types become discrete."""
    frame, is_category = pd.DataFrame(points.values), np.array(points.types) == "category"
    is_binned = (frame.nunique().to_numpy() > bin_count) & ~is_category
    codes = np.where(is_binned, np.ceil(frame.rank(pct=True) * bin_count), points.values)
    types = tuple("category" if flag else "ordinal" for flag in is_category)
    return points.replace(values=codes, types=types)


def merge_dummies(points: Points) -> Points:
    """Replace each set of two-level columns whose rarer levels never coincide by one category."""
    values, types = points.values.copy(), list(points.types)
    flags = {}
    for index, column in enumerate(values.T):
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(levels) == 2:
            flags[index] = np.where(np.isnan(column), np.nan, column == levels[counts.argmin()])
    remaining, merged = sorted(flags, key=lambda index: -np.nansum(flags[index])), []
    while remaining:
        codes = flags[first := remaining.pop(0)]
        for other in remaining.copy():
            is_observed = ~np.isnan(codes + flags[other])
            is_set, is_other_set = codes[is_observed] > 0, flags[other][is_observed] > 0
            expected = is_set.sum() * is_other_set.sum() / max(len(is_set), 1)
            if expected >= MIN_EXPECTED_OVERLAP and not np.any(is_set & is_other_set):
                codes = np.where(flags[other] == 1, np.nanmax(codes) + 1, codes)
                values[:, first], types[first] = codes, "category"
                remaining.remove(other)
                merged.append(other)
    kept = np.setdiff1d(np.arange(len(types)), merged)
    return points.replace(values=values, types=tuple(types), categories={}).select(kept)


def drop_determined_columns(
    points: Points, bin_count: int, threshold: float, rng: np.random.Generator
) -> Points:
    """Drop each column whose bins a retained one predicts with Goodman-Kruskal tau > `threshold`.

    Tau compares the disagreement of rows that are adjacent in the predictor with that of any two
    rows. The predictor is not binned, so a flag that was cut from it anywhere is detected.
    """
    shuffled = points.take(rng.permutation(len(points.items)))  # ties in random order
    codes, frame = discretize_columns(shuffled, bin_count).values, pd.DataFrame(points.values)
    impurities = [1 - np.sum(pd.Series(c).value_counts(normalize=True) ** 2) for c in codes.T]
    level_counts, determines = frame.nunique().to_numpy(), []
    is_discrete = (level_counts <= bin_count) | (np.array(points.types) == "category")
    for index, column in enumerate(shuffled.values.T):
        order = np.argsort(column, kind="stable")
        steps = np.diff(column[order])
        changes = np.diff(codes[order], axis=0)[steps == 0 if is_discrete[index] else steps >= 0]
        pair_counts = np.sum(~np.isnan(changes), axis=0)
        errors = np.sum(np.abs(changes) > 0, axis=0) + 1  # few pairs are no evidence
        determines.append(errors < (1 - threshold) * pair_counts * impurities)
    matrix = np.array(determines) & ~np.eye(len(level_counts), dtype=bool)
    has_many_copies = is_discrete & (matrix[is_discrete].sum(axis=0) >= MAX_COPIES)
    is_kept = np.ones(len(level_counts), bool)
    for index in np.argsort(level_counts):
        is_kept[index] = has_many_copies[index] or not matrix[is_kept, index].any()
    return points.select(np.flatnonzero(is_kept))

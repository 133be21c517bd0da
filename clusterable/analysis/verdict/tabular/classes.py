"""Overlapping groups in a table of discrete columns: latent classes against latent traits."""

import numpy as np
import pandas as pd
from scipy.special import expit, gammaln
from scipy.stats import chi2, sem

from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Points
from clusterable.data.preprocessing.discretization import (
    discretize_columns,
    drop_determined_columns,
    merge_dummies,
)
from clusterable.inference.moves.mixtures.search import find_best_labels
from clusterable.inference.optimize.latent_traits import (
    FOLD_COUNT,
    Indicators,
    score_classes,
    score_traits,
)
from clusterable.inference.selection.mixtures import build_mixture_space
from clusterable.models.mixtures.encoding import LikelihoodOptions, fit_encoder
from clusterable.models.mixtures.energy import MixtureEnergy

MIN_COLUMNS = 3  # classes are not identifiable from the joint distribution of two columns
MAX_COLUMNS = 60  # the most dependent ones are used, which bounds the time to fit the traits
MAX_TESTED_COLUMNS = 1000  # the dependence tests take quadratic time and memory


def has_discrete_columns(points: Points) -> bool:
    """Return whether enough of the varying columns are discrete for `ClassSearch` to apply."""
    if points.sparse is not None or len(points.columns) > MAX_TESTED_COLUMNS:
        return False
    counts, is_category = pd.DataFrame(points.values).nunique(), np.equal(points.types, "category")
    is_discrete = (is_category | (counts <= 2 * SETTINGS.class_bin_count))[counts > 1]
    return bool(
        is_discrete.sum() >= max(MIN_COLUMNS, SETTINGS.discrete_fraction * len(is_discrete))
    )


class ClassSearch:
    """A `GroupSearch` on the binned columns that are relevant and not redundant."""

    def __init__(self, points: Points, rng: np.random.Generator) -> None:
        self.folds = rng.permutation(len(points.items)) % FOLD_COUNT
        self.table = _select_columns(points, rng)
        self.slopes = np.zeros(0)
        if len(self.table.columns) >= MIN_COLUMNS:
            self.data = Indicators.from_codes(self.table.values)
            self.trait_scores, self.slopes = score_traits(self.data, self.folds, rng)

    def find_groups(self, rng: np.random.Generator) -> np.ndarray:
        """Return a resample's classes if they beat the traits, or add enough to them."""
        if len(self.table.columns) < MIN_COLUMNS:
            return np.zeros(len(self.folds), np.int64)
        labels = self._fit_classes(rng)
        log_ratios = score_classes(self.data, labels, self.folds) - self.trait_scores
        gains = np.logaddexp(log_ratios, 0) - np.log(2)
        is_better = log_ratios.mean() > SETTINGS.rival_z * sem(log_ratios)
        return labels * (is_better or gains.mean() > max(SETTINGS.min_class_gain, 2 * sem(gains)))

    def _fit_classes(self, rng: np.random.Generator) -> np.ndarray:
        """Fit a resample, and assign every row to a class that has more than a few members."""
        n = len(self.folds)
        rows = rng.permutation(n)[: round(SETTINGS.resample_fraction * n)]
        fitted = _fit_mixture(self.table.take(rows), rng)
        members = np.eye(fitted.max() + 1)[fitted]
        sizes = members.sum(axis=0)
        members = members[:, sizes >= min(sizes.max(), SETTINGS.min_cluster_size / 2)]
        counts = members.T @ self.data.matrix[rows] + self.data.frequencies
        logs = self.data.matrix @ np.log(counts / self.data.sum_by_column(counts)).T
        return pd.factorize((logs + np.log(members.sum(axis=0))).argmax(axis=1))[0]

    def compute_gains(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Compare an equal mixture of the classes and the traits with the traits alone.

        Classes alone ignore the correlations within a group, and would lose for that reason. If
        the traits are the true model, the expected gain is still at most 0.
        """
        log_ratios = score_classes(self.data, labels, self.folds) - self.trait_scores
        return np.logaddexp(log_ratios, 0) - np.log(2)

    def describe_population(self) -> tuple[str, ...]:
        if not len(self.slopes):
            return ()
        # The traits are identified only up to a rotation, so take their first principal axis.
        frequencies = self.data.frequencies
        centered = self.slopes - self.data.sum_by_column(self.slopes * frequencies)
        first = np.linalg.svd(centered * np.sqrt(frequencies), full_matrices=False)[2][0]
        strengths = pd.Series(first**2 @ self.data.blocks, self.table.columns).nlargest(3)
        return (
            "The answers follow continuous traits, which groups would only cut into grades. "
            f"The first trait runs along {', '.join(map(str, strengths.index))}.",
        )


def compute_relevance(data: Indicators, labels: np.ndarray) -> np.ndarray:
    """Return each column's posterior probability of differing by group, at even prior odds."""
    prior = data.frequencies * data.sum_by_column(np.ones(len(data.blocks)))

    def compute_log_evidence(counts: np.ndarray) -> np.ndarray:
        totals = prior @ data.blocks
        by_level = (gammaln(counts + prior) - gammaln(prior)) @ data.blocks
        return np.sum(by_level + gammaln(totals) - gammaln(counts @ data.blocks + totals), axis=0)

    counts = np.eye(labels.max() + 1)[labels].T @ data.matrix
    return expit(compute_log_evidence(counts) - compute_log_evidence(counts.sum(axis=0)[None]))


def _select_columns(points: Points, rng: np.random.Generator) -> Points:
    """Return the binned columns that are relevant to a pilot fit on the dependent columns."""
    bin_count = SETTINGS.class_bin_count
    points = points.select(np.flatnonzero(pd.DataFrame(points.values).nunique() > 1))
    if len(points.columns) < MIN_COLUMNS:
        return points
    ranking = np.argsort(_test_dependence(discretize_columns(points, bin_count)))
    points = merge_dummies(points.select(ranking[:MAX_COLUMNS]))
    points = drop_determined_columns(points, bin_count, SETTINGS.max_determination, rng)
    table = discretize_columns(points, bin_count)
    dependent = table.select(np.flatnonzero(_test_dependence(table) < 0.05))
    if len(dependent.columns) < MIN_COLUMNS:
        return dependent
    relevance = compute_relevance(Indicators.from_codes(table.values), _fit_mixture(dependent, rng))
    return table.select(np.flatnonzero(relevance > 0.5))


def _test_dependence(table: Points) -> np.ndarray:
    """Return each column's smallest chi-squared p-value with another, Bonferroni corrected."""
    data = Indicators.from_codes(table.values)
    margins = data.sum_by_column(counts := data.matrix.T @ data.matrix)
    expected = margins * margins.T / np.maximum(data.sum_by_column(margins.T), 1)
    statistics = data.blocks.T @ ((counts - expected) ** 2 / np.maximum(expected, 1)) @ data.blocks
    dof = np.maximum(data.blocks.sum(axis=0, dtype=float) - 1, 1)
    np.fill_diagonal(statistics, 0)
    return chi2.sf(statistics, np.outer(dof, dof)).min(axis=1) * len(dof)


def _fit_mixture(table: Points, rng: np.random.Generator) -> np.ndarray:
    space, encoding = build_mixture_space(table, None), fit_encoder(table, LikelihoodOptions())
    return find_best_labels(MixtureEnergy.from_points("mixture", table, space, *encoding), rng)

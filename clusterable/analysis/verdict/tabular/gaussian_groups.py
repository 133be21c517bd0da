"""Overlapping groups in continuous coordinates: Gaussian mixtures against one population."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.stats import t as student_t

from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.preprocessing.pca import compute_principal_scores
from clusterable.errors import format_names
from clusterable.inference.moves.lloyd import search_means
from clusterable.inference.optimize.gaussians import COVARIANCE_TYPES, GaussianFit, GaussianFitter
from clusterable.inference.optimize.one_population import PopulationFit, fit_population
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.partitions import compute_cluster_means


class GaussianSearch:
    """`table` has the coordinates of one cluster's rows, under the names of any original columns.

    The space and the covariance type are selected once. The spaces are all the principal axes that
    the rows can support, and the leading three, where noise in the others costs the groups nothing.
    """

    def __init__(self, table: pd.DataFrame, rng: np.random.Generator) -> None:
        self.table, n, best = table, len(table), 0.0
        scores = compute_principal_scores(table.to_numpy(), int(np.clip(n // 10, 2, 15)))
        spaces = [table.to_numpy() if scores.shape == table.shape else scores]
        spaces += [scores[:, :3]] * (scores.shape[1] > 4)
        max_k, self.is_curved = int(np.clip(np.sqrt(n) / 1.5, 2, SETTINGS.max_components)), False
        self.selected: tuple[np.ndarray, GaussianFit] | None = None
        for points in map(_normalize_points, spaces):
            fitter, starts = GaussianFitter(points), _initialize_labels(points, max_k, rng)
            fit = _fit_mixture(fitter, starts, COVARIANCE_TYPES)
            if fit.k > 1 and fit.log_evidence > fitter.fit(np.ones((n, 1)), "full").log_evidence:
                gains = _compare_components(points, fit).data
                self.is_curved |= bool(np.isnan(gains).any())
                if (score := np.log1p(gains[gains > 0]).sum()) > best:
                    best, self.selected = score, (points, fit)

    def find_groups(self, rng: np.random.Generator) -> np.ndarray:
        """Merge the adjacent components that one population explains.

        Any two adjacent parts of a smooth manifold form a quadratic patch, so a continuum of any
        shape merges into one group.
        """
        if self.selected is None:
            return np.zeros(len(self.table), np.int64)
        points, selected = self.selected
        sample = rng.permutation(points)[: round(SETTINGS.resample_fraction * len(points))]
        starts = _initialize_labels(sample, selected.k + 2, rng)
        fit = _fit_mixture(GaussianFitter(sample), starts, [selected.covariance_type])
        tree = _compare_components(sample, fit)
        tree.data = 1.0 * ~(tree.data > SETTINGS.group_margin)
        groups = connected_components(tree > 0, directed=False)[1]
        return canonicalize_labels(groups[fit.compute_log_joint(points).argmax(axis=1)])

    def compute_gains(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Cross-validate each pair of adjacent groups, and average over the pairs of each row."""
        assert self.selected is not None
        (points, fit), (gains, counts) = self.selected, np.zeros((2, len(labels)))
        means, components = compute_cluster_means(points, labels), fit.responsibilities.argmax(1)
        for pair in np.transpose(minimum_spanning_tree(cdist(means, means)).nonzero()):
            rows = rng.permutation(np.flatnonzero(np.isin(labels, pair)))
            sides = 1 * (labels[rows] == pair[1])
            gains[rows] += _cross_validate_pair(points[rows], sides, components[rows])
            counts[rows] += 1
        return gains / np.maximum(counts, 1)

    def describe_population(self) -> tuple[str, ...]:
        if not self.is_curved:
            return ()
        sentence = "The rows form a continuum that bends, which groups would only cut into parts."
        if isinstance(self.table.columns, pd.RangeIndex):
            return (sentence,)
        axis = pd.Series(compute_principal_scores(self.table.to_numpy(), 1)[:, 0])
        names = self.table.corrwith(axis).abs().nlargest(3).index
        return sentence, f"Its main axis runs along {format_names(names)}."


def _normalize_points(points: np.ndarray) -> np.ndarray:
    centered = points - points.mean(axis=0)
    return np.ascontiguousarray(centered / np.sqrt(centered.var(axis=0).mean()))


def _initialize_labels(points: np.ndarray, k: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Run k-means twice. Whitening lets it see a split that a large common factor would hide."""
    scores = compute_principal_scores(points, points.shape[1])
    return [search_means(each, k, 0, rng)[0] for each in (points, scores / scores.std(axis=0))]


def _fit_mixture(
    fitter: GaussianFitter, starts: list[np.ndarray], covariance_types: Sequence[str]
) -> GaussianFit:
    """Return the fit with the best ICL or, if that penalizes overlap too much, the best BIC."""
    runs = product(starts, covariance_types)
    fits = [fit for run in runs for fit in fitter.iter_pruned_fits(*run)]
    best = max(fits, key=lambda fit: fit.icl)
    return best if best.k > 1 else max(fits, key=lambda fit: fit.log_evidence)


def _compare_components(points: np.ndarray, fit: GaussianFit) -> sparse.csr_array:
    """Return a spanning tree of the most confused components, weighted by `_compare_pair`."""
    components = fit.responsibilities.argmax(axis=1)
    confusion = fit.responsibilities.T @ fit.responsibilities + 1e-300
    confusion /= np.sqrt(np.outer(confusion.diagonal(), confusion.diagonal()))
    tree = minimum_spanning_tree(1 - np.log(confusion))
    pairs = zip(*tree.nonzero(), strict=True)
    tree.data[:] = [_compare_pair(*(points[components == end] for end in pair)) for pair in pairs]
    tree.data -= np.log(max(tree.nnz, 1))  # the best of so many pairs gains this much by chance
    return tree


def _project_pair(points: np.ndarray, labels: np.ndarray, is_training: np.ndarray) -> np.ndarray:
    """Return the discriminant of two groups, and the three leading axes of its residuals."""
    scores = compute_principal_scores(points, max(len(points) // 15, 2))
    shift = np.diff(compute_cluster_means(scores[is_training], labels[is_training], 2), axis=0)[0]
    along = scores @ (shift / scores.var(axis=0))
    residuals = scores - np.outer(along, along @ scores / (along @ along))
    axes = np.column_stack([along, compute_principal_scores(residuals, 3)])[:, : scores.shape[1]]
    return axes / axes.std(axis=0)


def _fit_gaussians(axes: np.ndarray, labels: np.ndarray) -> GaussianFit:
    fitter, start = GaussianFitter(axes), np.eye(labels.max() + 1)[labels]
    fits = (fitter.fit(start, type_) for type_ in ("shared", "scaled", "full"))
    return max(fits, key=lambda fit: fit.log_evidence)


def _compare_pair(first: np.ndarray, second: np.ndarray) -> float:
    """Return the nats by which two Gaussians beat one population; NaN for parts of one curve."""
    if min(len(first), len(second)) < SETTINGS.min_cluster_size // 2:
        return -np.inf
    labels = np.repeat([0, 1], [len(first), len(second)])
    axes = _project_pair(np.concatenate([first, second]), labels, labels >= 0)
    principal = compute_principal_scores(np.concatenate([first, second]), 3)
    curvature = max(_measure_curvature(each, labels) for each in (axes, principal))
    if curvature > SETTINGS.max_curvature:
        return np.nan
    population = _fit_null(axes, labels >= 0)
    null_evidence = population.flat_log_evidence - SETTINGS.flat_penalty
    return _fit_gaussians(axes, labels).log_evidence - max(population.log_evidence, null_evidence)


def _measure_curvature(axes: np.ndarray, labels: np.ndarray) -> float:
    """Return the partial R squared of the first axis's square with the others, within groups.

    A curve's rows pile up at the ends of its chord, which no unimodal density would fit.
    """
    linear = np.column_stack([np.ones(len(labels)), labels, axes[:, 0]])
    residuals = np.column_stack([axes[:, 0] ** 2, axes[:, 1:]])
    residuals -= linear @ np.linalg.lstsq(linear, residuals)[0]
    residuals /= np.maximum(np.linalg.norm(residuals, axis=0), 1e-300)
    return float(np.sum((residuals[:, 0] @ residuals[:, 1:]) ** 2 - 1 / len(labels)))


def _fit_null(axes: np.ndarray, is_training: np.ndarray) -> PopulationFit:
    """Fit one population with the discriminant first, and with it as a function of the others."""
    fits = (fit_population(order, is_training) for order in (axes, np.roll(axes, -1, axis=1)))
    return max(fits, key=lambda fit: fit.flat_log_evidence)


def _cross_validate_pair(points: np.ndarray, labels: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Model each group as one Gaussian or as its `parts`, whichever predicts better overall."""
    logs = np.empty((3, len(labels)))
    for is_test in np.arange(len(labels)) % 5 == np.arange(5)[:, None]:
        axes = _project_pair(points, labels, ~is_test)
        fits = (_fit_gaussians(axes[~is_test], start[~is_test]) for start in (labels, parts))
        densities = [np.logaddexp.reduce(fit.compute_log_joint(axes), axis=1) for fit in fits]
        densities.append(_fit_null(axes, ~is_test).log_densities)
        # Each model gets 1% of a broad density, so that no single outlier decides.
        floor = student_t.logpdf(axes, 3).sum(axis=1) + np.log(0.01)
        logs[:, is_test] = np.logaddexp(densities, floor)[:, is_test]
    return logs[logs[:2].sum(axis=1).argmax()] - logs[2]

"""Draw the parameters that a mixture integrates out, and simulate tables from them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from clusterable.data.containers import Points
from clusterable.models.mixtures.compiled.state import COUNTS, LEVELS, Laws, Rows
from clusterable.models.mixtures.encoding import Coding


class Components(NamedTuple):
    """The parameters of each label. Real columns are in the prior's units."""

    means: np.ndarray
    roots: np.ndarray  # R with covariance R R'; or, without correlations, standard deviations
    probabilities: np.ndarray  # of each level of `Coding.levels`
    fractions: np.ndarray  # of each column of `Coding.counts`


def build_counter_matrix(rows: Rows, priors: Laws) -> sparse.csr_array:
    """Rows x counters: each row's increments to its cluster's category and total counters."""
    n, lengths = len(rows.points), np.diff(rows.starts, axis=0).T
    items = np.concatenate([np.arange(n).repeat(lengths[kind]) for kind in (LEVELS, COUNTS)])
    counters = np.concatenate([rows.levels, rows.count_indices])
    increments = np.concatenate([np.ones(len(rows.levels)), rows.counts])
    indices = np.tile(items, 2), np.append(counters, priors.parents[counters])
    return sparse.csr_array((np.tile(increments, 2), indices), shape=(n, len(priors.parents)))


def draw_components(
    encoder: Coding,
    priors: Laws,
    points: np.ndarray,
    counters: sparse.csr_array,
    members: np.ndarray,
    rng: np.random.Generator,
) -> Components:
    """Draw given `members`, a labels x rows indicator matrix; an empty label draws from the prior.

    Correlated `points` must have their imputed values filled in.
    """
    observed, values = ~np.isnan(points), np.nan_to_num(points)
    cell_counts = members @ observed
    weights = cell_counts + priors.mean_weight
    means = members @ values / weights
    noise = rng.standard_normal(means.shape) / np.sqrt(weights)
    if priors.correlated:
        scatters = np.array([values[mask > 0].T @ values[mask > 0] for mask in members])
        scatters -= (weights * means)[:, :, None] * means[:, None, :]
        roots = _draw_covariance_roots(encoder, priors, scatters, cell_counts[:, 0], rng)
        means = means + np.einsum("kij,kj->ki", roots, noise)
    else:
        scatters = members @ values**2 - weights * means**2
        if priors.pooled:
            scatters, cell_counts = (
                part.sum(axis=1, keepdims=True) for part in (scatters, cell_counts)
            )
        roots = np.sqrt((1 + scatters) / rng.chisquare(priors.dof + cell_counts)) * np.ones_like(
            means
        )
        means = means + roots * noise
    return Components(means, roots, *_draw_probabilities(encoder, members @ counters, rng))


def _draw_covariance_roots(
    encoder: Coding, priors: Laws, scatters: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw covariance roots by the Bartlett decomposition, per cluster or pooled."""
    shape, d = scatters.shape, scatters.shape[1]
    if priors.pooled:
        scatters, sizes = scatters.sum(axis=0, keepdims=True), sizes.sum(keepdims=True)
    factors = np.tril(rng.standard_normal(scatters.shape), -1)
    diagonal = np.sqrt(rng.chisquare(priors.dof + sizes[:, None] - np.arange(d)))
    factors[:, np.arange(d), np.arange(d)] = diagonal
    roots = np.linalg.cholesky(encoder.scale_matrix + scatters) @ np.linalg.inv(factors).mT
    return np.broadcast_to(roots, shape)


def _draw_probabilities(
    encoder: Coding, counts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the level probabilities (products along tree paths) and the count columns' fractions."""
    parents, prior = encoder.counter_priors
    branches, count_start = np.flatnonzero(parents >= 0), len(encoder.levels.prior)
    gammas = np.maximum(rng.standard_gamma(prior + counts), 1e-300)
    totals = np.zeros_like(gammas)
    np.add.at(totals.T, parents[branches], gammas.T[branches])
    gammas[:, branches] /= totals[:, parents[branches]]
    probabilities = np.exp(np.log(gammas[:, :count_start]) @ encoder.levels.paths.T)
    return probabilities, gammas[:, count_start : count_start + len(encoder.counts.prior)]


def draw_table(
    data: Points,
    encoder: Coding,
    components: Components,
    labels: np.ndarray,
    background: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """Simulate `data` without missing cells, preserving row totals and constant columns."""
    reals, levels, counts, table = encoder.reals, encoder.levels, encoder.counts, data.values.copy()
    table[:] = np.fmax.reduce(table, axis=0)
    points = rng.standard_normal((len(labels), len(reals.columns)))
    for label in np.unique(labels):
        in_cluster, root = labels == label, components.roots[label]
        deviations = points[in_cluster] @ root.T if root.ndim == 2 else points[in_cluster] * root
        points[in_cluster] = components.means[label] + deviations
    if background:
        minima = np.nanmin(reals.transform(reals.extract_cells(data.values))[0], axis=0)
        uniforms = rng.random(points[labels == 0].shape)
        points[labels == 0] = minima + uniforms * reals.widths / reals.scales
    table[:, reals.columns] = reals.inverse_transform(points)
    for column in reals.columns:
        if data.types[column] != "real":
            upper_bound = (
                np.inf if data.types[column] == "count" else np.nanmax(data.values[:, column])
            )
            lower_bound = 0 if data.types[column] == "count" else np.nanmin(data.values[:, column])
            table[:, column] = np.clip(np.rint(table[:, column]), lower_bound, upper_bound)
    for column, point_mass, (start, end) in zip(
        levels.columns, levels.piles, pairwise(levels.starts), strict=True
    ):
        bounds = components.probabilities[:, start : end - 1].cumsum(axis=1)[labels]
        drawn = levels.values[start + np.sum(rng.random((len(labels), 1)) > bounds, axis=1)]
        table[:, column] = (
            drawn if np.isnan(point_mass) else np.where(drawn, point_mass, table[:, column])
        )
    if len(counts.columns):
        depths = counts.extract_cells(data.matrix).sum(axis=1)
        table[:, counts.columns] = rng.multinomial(depths, components.fractions[labels])
    return table

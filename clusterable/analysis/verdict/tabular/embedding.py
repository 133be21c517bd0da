"""Coordinates for items that are known by their distances alone."""

import numpy as np

from clusterable.analysis.verdict.merging import merge_clusters
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.tabular.representation import TableRepresentation
from clusterable.analysis.verdict.tabular.table import Table
from clusterable.data.containers import Distances
from clusterable.data.distances import classical_scaling
from clusterable.data.kernels import compute_centered_gram
from clusterable.data.preprocessing.scaling import MAX_COLUMNS, fit_transform


def embed_distances(distances: Distances, rng: np.random.Generator) -> Table:
    """Return points with these distances or, if none exist, with their square roots.

    Sums over columns, such as Gower and Hamming distances, are squared Euclidean distances, and
    only then is a step equally long everywhere. But roots would curve a smooth cloud of low rank.
    """
    subset = np.ix_(*[rng.permutation(len(distances.items))[:300]] * 2)
    spectrum = np.linalg.eigvalsh(compute_centered_gram(distances.matrix[subset]))
    if spectrum[0] > -0.005 * spectrum[-1]:  # rounding explains negative eigenvalues of this size
        return _embed_with_step(distances, subset, rng)
    rooted = _embed_with_step(distances.replace(matrix=np.sqrt(distances.matrix)), subset, rng)
    is_low_rank = spectrum[-3:].sum() > SETTINGS.low_rank_fraction * spectrum[spectrum > 0].sum()
    if rooted.step:
        return rooted
    table = _embed_points(distances, rng)[0] if is_low_rank else rooted
    # Later axes are harmonics of the first, from which a discriminant could build a gap at any cut.
    # Sibson's criterion keeps the axes whose eigenvalues exceed the most negative one in size.
    axis_count = max(int(np.sum(spectrum > -spectrum[0])), 3)
    return Table(table.points.select(np.arange(table.d)[:axis_count]), rng, 0.0)


def _embed_points(distances: Distances, rng: np.random.Generator) -> tuple[Table, float]:
    """Return a table in the unit that its transform will have, and that unit."""
    points = classical_scaling(distances, MAX_COLUMNS)
    unit = float(points.values.std(axis=0).max())
    return Table(points.with_values(points.values / unit), rng, 0.0), unit


def _embed_with_step(distances: Distances, subset: tuple, rng: np.random.Generator) -> Table:
    (table, unit), sample = _embed_points(distances, rng), distances.matrix[subset]
    # Squared distances that are small multiples of one number count mismatches of that size.
    squares = np.unique(np.round(sample**2 / (sample.max() ** 2 or 1), 9))
    quantum = np.diff(squares).min(initial=1)
    is_lattice = np.allclose(squares / quantum, np.rint(squares / quantum), atol=1e-3)
    if is_lattice and quantum > 1 / len(sample):
        table.step = float(np.sqrt(quantum) * sample.max() / unit)
    else:
        table.step = _find_flat_step(table, rng)
    return table


def _find_flat_step(table: Table, rng: np.random.Generator) -> float:
    """Return the longest gap across which the items have no variance: two levels of a column."""
    transform = fit_transform(table.sample, np.flatnonzero(table.stds))
    base, steps = TableRepresentation("distances", table, transform, rng), [0.0]
    for _ in range(SETTINGS.min_replicates):
        clustering = merge_clusters(base, base.propose(rng), 1.5)
        members, means = base.graph.group_rows(clustering.labels)
        for pair in clustering.tests:
            sides = [base.coordinates[members[label]] - means[label] for label in pair]
            line = means[pair[1]] - means[pair[0]]
            covariance = np.atleast_2d(np.cov(np.concatenate(sides).T))
            # The line between two sample means picks up this much variance by chance.
            expected = np.sum(covariance**2) * sum(1 / len(side) for side in sides)
            if 0 < line @ covariance @ line < 8 * expected:
                steps.append(float(np.linalg.norm(line)))
    return max(steps)

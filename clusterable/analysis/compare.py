"""`cl.compare`: rank representations or models of the data by the structure that they show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

from clusterable.analysis.report.result import Report
from clusterable.analysis.verdict.assess import assess
from clusterable.analysis.verdict.tabular.views import find_informative_columns
from clusterable.data.containers import Points
from clusterable.data.convert import as_points
from clusterable.data.distances import distances
from clusterable.data.preprocessing.pca import compute_principal_scores
from clusterable.errors import InputError, format_names
from clusterable.models import kernel_kmeans
from clusterable.models.partitions import compute_cluster_means
from clusterable.seeds import make_rng

VERDICTS = ["meaningful", "inconclusive", "ambiguous", "overlapping", "no structure"]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Several ways of clustering, ranked.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(90, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> noise = cl.simulate.gaussian_mixture(90, [[0, 0]], random_seed=0)
    >>> ranked = cl.compare({"noise": noise, "groups": points}, random_seed=0)
    >>> ranked.reports["groups"].k
    3
    """

    table: pd.DataFrame
    """A row for each candidate, the best first."""
    reports: dict[str, Report]
    """Each candidate's report, by name."""
    columns: pd.Series
    """For a table of data, the share of each column's variance that lies between the best
    clusters."""
    informative: list[Any]
    """The columns that carry those clusters."""

    def __repr__(self) -> str:
        sentence = f"\nThe structure is in {format_names(self.informative, 12)}." * bool(
            self.informative
        )
        return f"{self.table.round(2)}{sentence}"


def compare(
    data: Any,
    k: int | None = None,
    *,
    columns: Sequence[Sequence[Any]] = (),
    dimensions: Sequence[int] = (),
    metrics: Sequence[str] = (),
    kernels: Sequence[str] = (),
    cores: int | None = None,
    random_seed: Any = None,
) -> Comparison:
    """Rank ways of clustering by their verdict, then their solid clusters, then the weakest gap.

    Each candidate costs one `assess`, and the p-values do not allow for choosing among them.

    Parameters
    ----------
    data
        A list of models, or a dict by name of models or data sets. Or one table, which is tried
        whole, in those columns that show a gap, and in each of the ways below.
    k
        The number of clusters to judge; by default each candidate chooses.
    columns
        Subsets of the columns to try.
    dimensions
        Numbers of principal axes to try.
    metrics
        Metrics of `distances` to try.
    kernels
        Kernels of `kernel_matrix` to try.
    cores
        How many cores to use. The result does not depend on it.
    random_seed
        Makes the result repeatable.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(90, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> noise = cl.simulate.gaussian_mixture(90, [[0, 0]], random_seed=0)
    >>> ranked = cl.compare({"noise": noise, "groups": points}, random_seed=0)
    >>> ranked.table.index.tolist()
    ['groups', 'noise']
    """
    rng = make_rng(random_seed)
    run_assess = partial(assess, cores=cores, random_seed=int(rng.integers(2**63)))
    if isinstance(data, list | tuple) and all(hasattr(candidate, "free_RVs") for candidate in data):
        data = {f"model {number}": model for number, model in enumerate(data)}
    if isinstance(data, Mapping):
        if not data or columns or dimensions or metrics or kernels:
            raise InputError(
                "Give either some candidates to rank, or one table with columns, dimensions, "
                "metrics or kernels to try; got no candidates, or both."
            )
        reports = {name: run_assess(candidate, k) for name, candidate in data.items()}
        return Comparison(_rank_reports(reports), reports, pd.Series(dtype=float), [])

    points = as_points(data, "compare")
    reports = {"all columns": run_assess(points, k)}
    subsets = [list(subset) for subset in columns]
    if len(bimodal := find_informative_columns(points, rng)):
        subsets.append(list(points.columns[bimodal]))
    for subset in subsets:
        if subset != list(points.columns):
            reports[f"columns {format_names(subset, 12)}"] = run_assess(
                _select_columns(points, subset), k
            )
    for count in dimensions:
        if not 1 <= count <= min(points.values.shape):
            raise InputError(
                f"dimensions must be from 1 to {min(points.values.shape)}; got {count}."
            )
        axes = compute_principal_scores(np.nan_to_num(scale(points.values)), count)
        reports[f"{count} dimensions"] = run_assess(
            Points(points.items, pd.RangeIndex(axes.shape[1]), axes), k
        )
    for metric in metrics:
        reports[f"{metric} distance"] = run_assess(distances(points, metric), k)
    for kernel in kernels:
        clusters = k or max(2, *(report.k for report in reports.values()))
        reports[f"{kernel} kernel"] = run_assess(kernel_kmeans(points, clusters, kernel=kernel))

    table = _rank_reports(reports)
    best = reports[table.index[0]]
    labels = pd.factorize(
        best.labels.loc[points.items] if len(best.labels) > len(points.items) else best.labels
    )[0]
    fractions, informative = _measure_columns(points, labels)
    return Comparison(
        table, reports, fractions, [] if best.verdict == "no structure" else informative
    )


def _rank_reports(reports: dict[str, Report]) -> pd.DataFrame:
    rows = {
        name: (
            candidate.verdict,
            candidate.k,
            sum(candidate.clusters["status"] == "solid"),
            candidate.clusters["z"].min(),
            candidate.view,
        )
        for name, candidate in reports.items()
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["verdict", "k", "solid", "z", "view"])
    order = np.lexsort((-table["z"], -table["solid"], table["verdict"].map(VERDICTS.index)))
    return table.iloc[order]


def _select_columns(points: Points, columns: list[Any]) -> Points:
    positions = points.columns.get_indexer(pd.Index(columns))
    if not columns or (positions < 0).any():
        raise InputError(
            f"{columns} is not a subset of the columns {format_names(points.columns)}."
        )
    return points.select(positions)


def _measure_columns(points: Points, labels: np.ndarray) -> tuple[pd.Series, list[Any]]:
    """Return each column's between-cluster variance fraction, and the columns where it is high."""
    standardized = scale(points.values)
    fractions = np.mean(compute_cluster_means(standardized, labels)[labels] ** 2, axis=0)
    null_bound = (labels.max() + 6 * np.sqrt(2 * labels.max())) / len(labels)
    is_informative = fractions > min(max(null_bound, 0.1), 0.9 * fractions.max())
    return pd.Series(fractions, points.columns, name="share"), list(points.columns[is_informative])

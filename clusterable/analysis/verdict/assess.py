"""`cl.assess`: are the clusters real?"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from threadpoolctl import threadpool_limits

from clusterable.analysis.report.result import Report
from clusterable.analysis.verdict.merging import Clustering, merge_clusters
from clusterable.analysis.verdict.networks.views import build_graph_views
from clusterable.analysis.verdict.representation import Representation
from clusterable.analysis.verdict.request import AssessmentRequest
from clusterable.analysis.verdict.search import (
    adapt_to_k,
    adapt_to_labels,
    evaluate_labels,
    search_clusters,
)
from clusterable.analysis.verdict.summary import build_one_cluster_report, build_report
from clusterable.analysis.verdict.tabular.views import build_table_views
from clusterable.analysis.verdict.user_model import search_model
from clusterable.data.containers import Data, Graph, Points
from clusterable.data.convert import as_data
from clusterable.data.distances import distances
from clusterable.errors import InputError, format_names, validate_count
from clusterable.inference.runtime.parallel import resolve_cores
from clusterable.inference.runtime.progress import set_stage, show_status
from clusterable.models.encoding import order_labels
from clusterable.models.prior import Known, label_space, validate_k
from clusterable.models.pymc.target import get_target
from clusterable.seeds import make_rng

MAX_CLUSTERS = 2000


@show_status("Assessing")
def assess(
    data: Any,
    k: int | None = None,
    *,
    labels: Any = None,
    known: Known = None,
    metric: str | Callable[[Any, Any], float] | None = None,
    views: str | Sequence[str] | None = None,
    max_k: int | None = None,
    alpha: float = 0.01,
    replicates: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
) -> Report:
    """Say whether the data has real clusters, how many, and which of them can be trusted.

    Each replicate resamples the data, partitions it finely, and merges adjacent parts unless a test
    finds a gap between them. The clusters are the replicates' consensus. A cluster is solid if it
    has a gap all round, recurs in the replicates, and holds together in the posterior draws.

    Parameters
    ----------
    data
        A path, an array, DataFrame or AnnData, a networkx graph or sparse matrix, distances, or a
        model. Columns may be of any type, and cells may be missing.
    k
        The number of clusters to judge; by default, as many as the data supports.
    labels
        A clustering of your own to judge, from any source, or the name of the column that holds
        it. Among the numbers 0, 1, ..., -1 marks noise. Of several clusterings, as a DataFrame or
        a list of column names, the report is about the one that keeps most clusters when merged.
    known
        Known labels, or a `Prior`. They name and steer the clusters but are not evidence for them.
    metric
        How to compare the rows of a table: "euclidean" for columns that share a unit, "cosine", or
        any metric of `distances`. By default the units of separate measurements do not matter.
    views
        Only these representations of the data, by name. By default, those that suit it.
    max_k
        The maximum number of clusters to report.
    alpha
        The significance level of a gap, for the verdict as a whole; at most 0.1. Overlapping groups
        are reported at five times this level.
    replicates
        The number of replicates. By default 6 to 48, until they agree.
    cores
        The number of threads; all by default. The result does not depend on it.
    random_seed
        Seeds the replicates and the draws.

    Returns
    -------
    Report
        The verdict, the labels and the evidence.

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.assess(cl.example("wine"), random_seed=0).headline
    'Meaningful: 3 clusters'
    """
    rng = make_rng(random_seed)
    max_k = MAX_CLUSTERS if max_k is None else validate_count("max_k", max_k, 2)
    if not (isinstance(alpha, Real) and 0 < float(alpha) <= 0.1):
        raise InputError(f"alpha must be above 0 and at most 0.1; got {alpha!r}.")
    build_request = partial(
        AssessmentRequest,
        alpha=float(alpha),
        replicate_count=None if replicates is None else validate_count("replicates", replicates, 2),
        cores=resolve_cores(cores),
    )
    with threadpool_limits(1):  # the matrices are small, and the replicates use the cores
        if isinstance(data, pm.Model):
            if not (known is None and views is None and metric is None and max_k == MAX_CLUSTERS):
                raise InputError("A model fixes its own views, metric, max_k and known labels.")
            return _assess_model(data, k, labels, build_request, rng)

        if metric not in (None, "cosine", "euclidean"):
            data, metric = distances(data, metric), None
        data, given = _extract_clusterings(as_data(data), labels)
        usable = _drop_empty_rows(data)
        requests = []
        for clustering in given or [None]:
            codes, names = _encode_labels(clustering, k, data.items, usable.items)
            count = k if names is None else len(names)
            if count is not None and validate_k(count, len(usable.items)) > MAX_CLUSTERS:
                raise InputError(f"k must be at most {MAX_CLUSTERS:,} clusters; got {count:,}.")
            space = label_space(usable.items, count or len(usable.items), known)
            requests.append(
                build_request(data, space, k=count, known=known, labels=codes, names=names)
            )
        if not (representations := _build_views(usable, views, metric, rng)):
            return build_one_cluster_report(requests[0], None, rng)
        return _assess_data(representations, requests, max_k, rng)


def _assess_data(
    representations: list[Representation],
    requests: list[AssessmentRequest],
    max_k: int,
    rng: np.random.Generator,
) -> Report:
    """`requests` has one entry for each clustering that the user gave, or else a single one."""
    set_stage("Running replicates")
    request = requests[0]
    free = search_clusters(representations, request, rng)
    if request.labels is None:
        k = max(min(free.clustering.k, max_k), len(request.space.names))
        result = adapt_to_k(free, request.k or k, request, rng)
    else:
        critical_z = free.clustering.critical_z
        labelings = [each.labels for each in requests if each.labels is not None]
        tested = [evaluate_labels(representations, labels, critical_z) for labels in labelings]
        best = tested.index(max(tested, key=_rank_clustering)) if len(tested) > 1 else 0
        request = requests[best]
        result = adapt_to_labels(free, tested[best], request, rng)
    set_stage("Sampling")
    return build_report(request, result, rng)


def _rank_clustering(clustering: Clustering) -> tuple[int, int]:
    """Prefer the most clusters after merging, and then the fewest before."""
    merged = merge_clusters(clustering.representation, clustering.labels, clustering.critical_z)
    return merged.k, -clustering.k


def _assess_model(
    model: pm.Model,
    k: int | None,
    labels: Any,
    build_request: Callable[..., AssessmentRequest],
    rng: np.random.Generator,
) -> Report:
    target = get_target(model)
    target.require_no_user_terms("The verdict")
    data, space = target.energy.data, target.energy.space
    if k is not None and k != space.k:
        raise InputError(f"The model has k = {space.k}; build it with k = {k} to ask about that.")
    codes, names = _encode_labels(labels, space.k, space.items, space.items)
    request = build_request(data, space, k=space.k, labels=codes, names=names)
    if len(data.items) > space.n and isinstance(data, Points):
        data = data.take(data.items.get_indexer(space.items))
    if space.slots == 1 or not (representations := _build_views(data, None, None, rng)):
        return build_one_cluster_report(request, None, rng)
    return build_report(request, search_model(target, representations, request, rng), rng)


def _build_views(
    data: Data, requested: Any, metric: Any, rng: np.random.Generator
) -> list[Representation]:
    """Return the representations to try; none if all clusterings of the data are equivalent."""
    if metric is not None and not isinstance(data, Points):
        raise InputError("`metric` applies to the rows of a table, not to a graph or distances.")
    builders: Mapping[str, Callable[[], Representation]]
    if isinstance(data, Graph):
        builders, names = build_graph_views(data, rng)
    else:
        builders, names = build_table_views(data, metric, rng)
    if requested is not None and builders:
        names = [requested] if isinstance(requested, str) else list(dict.fromkeys(requested))
        if not names or not set(names) <= set(builders):
            raise InputError(
                f"views must be among {format_names(builders, 10)}; got {format_names(names)}."
            )
    return [builders[name]() for name in names]


def _extract_clusterings(data: Data, labels: Any) -> tuple[Data, list[Any]]:
    """Return the data without any columns that `labels` names, and the user's clusterings."""
    if isinstance(labels, pd.DataFrame):
        return data, [column for _, column in labels.items()]
    names = [labels] if isinstance(labels, str) else []
    if isinstance(labels, list | tuple) and len(labels) != len(data.items):
        names = list(labels) if all(isinstance(name, str) for name in labels) else []
    columns = []
    for name in names:
        if isinstance(data, Points):
            data, column = data.set_aside(name)
        elif (column := data.annotations.get(name)) is None:
            raise InputError(f"`labels` names {name!r}, but the items have no such attribute.")
        columns.append(column)
    return data, columns or ([] if labels is None else [labels])


def _drop_empty_rows(data: Data) -> Data:
    if not isinstance(data, Points) or data.sparse is not None:
        return data
    is_empty = np.isnan(data.values).all(axis=1)
    return data.take(~is_empty) if is_empty.any() else data


def _encode_labels(
    labels: Any, k: int | None, all_items: pd.Index, items: pd.Index
) -> tuple[np.ndarray, pd.Index] | tuple[None, None]:
    """Return the codes and names of the user's labels. As in scikit-learn, -1 marks noise."""
    if labels is None:
        return None, None
    if isinstance(labels, np.ndarray | list) and len(labels) == len(all_items) > len(items):
        labels = np.asarray(labels)[all_items.isin(items)]
    ordered = order_labels(labels, items)
    codes, names = pd.factorize(ordered)
    if ordered.dtype.kind in "if" and ordered.min() == -1 and (ordered == 0).any():
        codes[:] = -1
        codes[ordered >= 0], names = pd.factorize(ordered[ordered >= 0])
    if k is not None and len(names) != k:
        raise InputError(f"The labels have {len(names)} clusters but k = {k}.")
    return codes.astype(np.int64), pd.Index(names, tupleize_cols=False)

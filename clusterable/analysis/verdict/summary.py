"""Sample the chosen clustering, decide, and assemble the report."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from clusterable.analysis.report.prediction import Prediction
from clusterable.analysis.report.result import Report
from clusterable.analysis.verdict import explanation, tables
from clusterable.analysis.verdict.assignment import Assignment
from clusterable.analysis.verdict.decide import ClusterEvidence, Status, decide_verdict
from clusterable.analysis.verdict.merging import Clustering, merge_clusters
from clusterable.analysis.verdict.posterior import CHAINS, compute_melting_curve
from clusterable.analysis.verdict.replicates import compute_stability
from clusterable.analysis.verdict.request import AssessmentRequest
from clusterable.analysis.verdict.rivals import Dendrogram
from clusterable.analysis.verdict.search import SearchResult
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.data.options import format_count
from clusterable.models.encoding import pad_names, to_coordinate
from clusterable.models.partitions import compute_contingency


def build_report(
    request: AssessmentRequest, result: SearchResult, rng: np.random.Generator
) -> Report:
    clustering, representation = result.clustering, result.clustering.representation
    if clustering.k == 1:
        return build_one_cluster_report(request, result, rng)
    assignment = Assignment(request, result, rng)
    names, codes, k = assignment.names, assignment.codes, clustering.k
    ties = [rival.is_broken for rival in result.rivals if rival.is_tied]
    evidence = map(
        ClusterEvidence,
        clustering.is_separated,
        assignment.stability,
        assignment.coherence,
        np.any([np.zeros(k, bool), *ties], axis=0),
        np.broadcast_to(result.is_group, k),
        clustering.weakest.has_power,
    )
    statuses = [cluster.status for cluster in evidence]
    unused = {Status.DISSOLVING} if (request.k or k) > k else set()  # a model may use fewer
    verdict = decide_verdict({*statuses, *unused}, result.unconstrained_k is not None)

    merged = replace(clustering, merges=())
    if not clustering.is_separated.all():
        merged = merge_clusters(representation, clustering.labels, clustering.critical_z)
    dendrogram = Dendrogram(merged, rng) if merged.k > 1 else None
    overlaps = compute_contingency(clustering.labels, merged.labels)
    groups = overlaps.argmax(axis=1)[codes]
    merged_labels = request.to_series(names[overlaps.argmax(axis=0)][groups], "cluster")
    levels = {
        count: request.to_series(grouping[groups], "cluster")
        for count, grouping in (dendrogram.find_levels() if dendrogram else {}).items()
    }
    if dendrogram and not any(map(np.any, ties)):
        levels[merged.k] = merged_labels

    clusters = tables.build_cluster_table(clustering, statuses, assignment)
    sentences = explanation.explain_clusters(request, verdict, result, clusters)
    sentences.append(explanation.explain_chains(assignment.posterior.diagnosis))
    if others := ", ".join(str(count) for count in sorted(levels) if count != k):
        sentences.append(f"The data also has clusters at k = {others}; see `levels`.")
    if uncertain_count := int(np.sum(assignment.confidence < 0.9)):
        sentences.append(f"{uncertain_count:,} of the items have a confidence below 0.9.")
    noise = representation.mark_noise(codes) if request.labels is None else request.labels < 0
    if noise.any():
        count = format_count(int(noise.sum()), "item")
        sentences.append(f"`noise` marks {count} that no cluster explains.")
    rival = assignment.align_labels(result.rivals[0].labels) if result.rivals else None
    profile = tables.build_energy_profile(result, assignment)
    gains = result.subgroups.gains if result.subgroups else np.zeros(0)
    predictor = assignment.model.predictor
    return Report(
        verdict=verdict,
        k=request.k or k,
        labels=request.to_series(names[codes], "cluster"),
        confidence=request.to_series(assignment.confidence, "confidence"),
        clusters=clusters,
        scan=tables.build_scan_table(result, profile["energy"].iloc[0]),
        rival=None if rival is None else request.to_series(names[rival], "cluster"),
        profile=profile,
        levels=pd.DataFrame(dict(sorted(levels.items())), request.data.items),
        view=representation.name,
        beta=assignment.posterior.beta,
        p_value=result.p_value,
        null=representation.null,
        explanation=(*sentences, *representation.describe_clusters(codes), *representation.notes),
        data=request.data,
        get_draws=assignment.build_groups,
        get_melting=partial(_compute_melting, request, clustering, *rng.spawn(1)),
        get_model=partial(assignment.model.build_pymc_model, assignment.posterior.beta),
        noise=request.to_series(noise, "noise"),
        pairs=tables.build_pair_table(clustering, names),
        merged=merged_labels,
        tree=tables.build_tree_table(clustering, merged, dendrogram, names),
        prediction=Prediction(predictor, names) if predictor else None,
        alpha=request.alpha,
        replicates=_tabulate_replicates(request, map(assignment.align_labels, result.rows), names),
        held_out_gain=float(gains.mean()) if len(gains) else None,
        held_out_error=float(gains.std() / np.sqrt(len(gains))) if len(gains) else None,
    )


def build_one_cluster_report(
    request: AssessmentRequest, result: SearchResult | None, rng: np.random.Generator
) -> Report:
    """Put all the items in one cluster. `result` is None if they cannot be divided."""
    n, names = request.space.n, pd.Index([0])
    is_small = result is not None and request.k != 1 and n < 2 * SETTINGS.min_cluster_size
    status, zeros = Status.UNTESTED if is_small else Status.DISSOLVING, np.zeros(n, np.int64)
    verdict, labels = decide_verdict({status}, False), request.to_series(zeros, "cluster")
    cluster = {"size": n, "status": status.value, "neighbour": 0, "z": np.nan}
    report = Report(
        verdict=verdict,
        k=1,
        labels=labels,
        confidence=request.to_series(np.ones(n), "confidence"),
        clusters=pd.DataFrame(
            cluster | {"stability": 1.0, "confidence": 1.0}, names.rename("cluster")
        ),
        scan=pd.DataFrame(columns=tables.SCAN_COLUMNS),
        rival=None,
        profile=pd.DataFrame(columns=["distance", "energy", "ratio"], dtype=float),
        levels=pd.DataFrame(index=request.data.items),
        view="none",
        beta=np.nan,
        p_value=1.0,
        null="nothing was tested",
        explanation=tuple(explanation.explain_one_cluster(request, verdict, result)),
        data=request.data,
        get_draws=partial(_build_constant_draws, request),
        get_melting=partial(
            _compute_melting, request, result.clustering if result else None, *rng.spawn(1)
        ),
        noise=request.to_series(zeros > 0, "noise"),
        pairs=pd.DataFrame(columns=["first", "second", "z", "p_value", "apart"]),
        merged=labels,
        tree=pd.DataFrame(columns=["first", "second", "z", "apart"]),
        alpha=request.alpha,
    )
    if result is None:
        return report
    representation = result.clustering.representation
    model = representation.build_model(zeros, None, rng)
    report.clusters["stability"] = compute_stability(zeros, result.rows)
    return replace(
        report,
        scan=tables.build_scan_table(result),
        view=representation.name,
        p_value=result.p_value,
        null=representation.null,
        explanation=(*report.explanation, *representation.notes),
        get_model=partial(model.build_pymc_model, 1.0),
        noise=request.to_series(representation.mark_noise(zeros), "noise"),
        prediction=Prediction(model.predictor, names) if model.predictor else None,
        replicates=_tabulate_replicates(request, result.rows, names),
    )


def _tabulate_replicates(
    request: AssessmentRequest, rows: Iterable[np.ndarray], names: pd.Index
) -> pd.DataFrame:
    """Label each replicate with `names`, and its additional clusters with unused numbers."""
    columns = [
        request.to_series(pad_names(tuple(names), row.max() + 1)[row], "cluster") for row in rows
    ]
    return pd.concat(columns, axis=1, ignore_index=True).rename_axis(columns="replicate")


def _compute_melting(
    request: AssessmentRequest, clustering: Clustering | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the curve of `clustering` or, if that has one cluster, of its best split."""
    edge_count = request.data.adjacency.nnz // 2 if isinstance(request.data, Graph) else 0
    max_k, max_edges = SETTINGS.max_melting_size
    if clustering is None or request.k == 1 or clustering.k > max_k or edge_count > max_edges:
        return pd.DataFrame(columns=["beta", "coherence", "null_low", "null_high"], dtype=float)
    representation, labels = clustering.representation, clustering.labels
    if clustering.k == 1:
        labels = representation.divide(labels, 2, rng)
    return compute_melting_curve(representation, labels, rng)


def _build_constant_draws(request: AssessmentRequest) -> dict[str, xr.Dataset]:
    """Return the exact posterior of a model with one cluster."""
    coords = {"chain": range(CHAINS), "draw": range(4), "item": to_coordinate(request.space.items)}
    labels = np.zeros((CHAINS, 4, request.space.n), np.int8)
    return {"posterior": xr.Dataset({"z": (tuple(coords), labels)}, coords)}

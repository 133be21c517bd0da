"""The verdict in sentences. They state only the checks that were run."""

import pandas as pd

from clusterable.analysis.posterior.diagnostics import Diagnosis
from clusterable.analysis.verdict.decide import Status
from clusterable.analysis.verdict.request import AssessmentRequest
from clusterable.analysis.verdict.search import SearchResult
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.errors import format_names

MEANINGS = {
    Status.SOLID: "Separated, stable and coherent",
    Status.TIED: "Separated, but broken up by the replicates, the draws or a rival clustering",
    Status.OVERLAPPING: "Distinct from their neighbors, but with no gap",
    Status.DISSOLVING: "No gap to a neighbor",
    Status.UNTESTED: "Too small to test",
}
ADVICE = "More items, or other columns or edges, may show small or faint groups."


def explain_one_cluster(
    request: AssessmentRequest, verdict: str, result: SearchResult | None
) -> list[str]:
    if request.k == 1:
        return ["No structure was asked for: k = 1 puts every item in one cluster."]
    if result is None:
        return ["No structure: the items are too much alike to be divided."]
    if verdict == "inconclusive":
        return ["Inconclusive: there are too few items for any gap to show."]
    return [
        "No structure: one population explains the data.",
        f"No division that recurs in {len(result.rows)} replicates has a significant gap "
        f"(p = {result.p_value:.2g}).",
        *(result.subgroups.sentences if result.subgroups else ()),
        ADVICE,
    ]


def explain_clusters(
    request: AssessmentRequest, verdict: str, result: SearchResult, table: pd.DataFrame
) -> list[str]:
    k, view = result.clustering.k, result.clustering.representation.name
    if verdict == "meaningful":
        return [
            f"Meaningful: {k} clusters, under the {view} view.",
            f"Every cluster is apart from its neighbors (z = {table['z'].min():.1f} or more), "
            f"recurs in {len(result.rows)} replicates (stability {table['stability'].min():.2f} "
            "or more) and holds together in the posterior draws.",
        ]
    if verdict == "inconclusive":
        return [f"Inconclusive: the {k} clusters are too small to test.", ADVICE]
    if verdict == "no structure":
        return [
            f"No structure: one population explains the data, and these {k} clusters only cut it.",
            f"The clearest has z = {table['z'].max():.1f}, "
            f"and {result.clustering.z_needed:.1f} is needed.",
            ADVICE,
        ]
    if verdict == "overlapping":
        return [
            f"Overlapping: {k} groups with no gap between them, under the {view} view.",
            "They recur in the replicates, and predict held-out data better than one population.",
            "Use the labels to describe the data, and not as proof of separate kinds.",
        ]
    lines = [f"Ambiguous: there is structure, but not {k} solid clusters ({view} view)."]
    for status, meaning in MEANINGS.items():
        if names := table.index[table["status"] == status].tolist():
            lines.append(f"{meaning}: cluster{'s' * (len(names) > 1)} {format_names(names, 12)}.")
    if result.rivals and (rival := result.rivals[0]).is_tied:
        lines.append(
            f"`rival` is another clustering that fits as well, or at most {SETTINGS.rival_z} "
            f"standard errors worse (z = {rival.z:.1f})."
        )
    if table["status"].isin([Status.DISSOLVING, Status.OVERLAPPING]).any():
        lines.append("`merged` joins the clusters that have no gap between them.")
    if result.unconstrained_k not in (None, k) and (request.k or request.labels is not None):
        argument = "k" if request.labels is None else "`labels`"
        lines.append(f"With no {argument} given, {result.unconstrained_k} clusters are found.")
    return lines


def explain_chains(diagnosis: Diagnosis) -> str:
    if diagnosis.converged:
        return "The chains converged, with no label held fixed by the search."
    return f"The chains did not converge ({diagnosis.problem}), so `confidence` is approximate."

"""The report's tables."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from clusterable.analysis.verdict.assignment import Assignment
from clusterable.analysis.verdict.decide import Status
from clusterable.analysis.verdict.merging import Clustering
from clusterable.analysis.verdict.rivals import Dendrogram
from clusterable.analysis.verdict.search import SearchResult
from clusterable.inference.evaluation import compute_energies
from clusterable.models.partitions import compute_partition_distance

SCAN_COLUMNS = ["view", "k", "energy", "z", "z_needed", "rival_z", "finding"]


def build_scan_table(result: SearchResult, energy: float = np.nan) -> pd.DataFrame:
    """List the reported clustering and the last merges of the replicates."""
    clustering, rows = result.clustering, []
    if clustering.k > 1:
        failures = np.sum(~clustering.is_separated)
        scores = energy, clustering.weakest.z.min(), clustering.z_needed
        rival_z = result.rivals[0].z if result.rivals else np.inf
        finding = f"{failures} not apart" if failures else "apart"
        rows.append((clustering.representation.name, clustering.k, *scores, rival_z, finding))
    for name, k, z in result.scan:
        if k <= clustering.k + 8:
            rows.append((name, k, np.nan, z, clustering.z_needed, np.nan, "joined"))
    table = pd.DataFrame(rows, columns=SCAN_COLUMNS).drop_duplicates(["view", "k"])
    return table.sort_values(["view", "k"], ignore_index=True)


def build_cluster_table(
    clustering: Clustering, statuses: list[Status], assignment: Assignment
) -> pd.DataFrame:
    names, sizes = assignment.names, np.bincount(assignment.codes)
    columns = {
        "size": sizes,
        "status": [status.value for status in statuses],
        "neighbour": names[clustering.weakest.neighbor],
        "z": clustering.weakest.z,
        "stability": assignment.stability,
        "confidence": np.bincount(assignment.codes, assignment.confidence) / sizes,
    }
    table = pd.DataFrame(columns, names.rename("cluster"))
    if names.dtype.kind in "iu":
        return table.sort_index()
    return table.sort_values("size", ascending=False, kind="stable")


def build_pair_table(clustering: Clustering, names: pd.Index) -> pd.DataFrame:
    """List the pairs of adjacent clusters, the least separated first."""
    ends = np.array(list(clustering.tests), int).reshape(-1, 2)
    z = np.array([test.z for test in clustering.tests.values()])
    columns = {"first": names[ends[:, 0]], "second": names[ends[:, 1]], "z": z}
    table = pd.DataFrame(columns | {"p_value": ndtr(-z), "apart": z >= clustering.z_needed})
    return table.sort_values("z", kind="stable", ignore_index=True)


def build_tree_table(
    clustering: Clustering, merged: Clustering, dendrogram: Dendrogram | None, names: pd.Index
) -> pd.DataFrame:
    """List the k - 1 merges down to one cluster: first the pairs without a gap, then the rest.

    A merged group takes the name of its largest cluster.
    """
    steps = [merge[:3] for merge in merged.merges]
    members, nodes = np.unique(merged.labels, return_index=True)[1].tolist(), np.arange(merged.k)
    pairs = np.array(list(merged.tests), int).reshape(-1, 2)
    z = np.array([test.z for test in merged.tests.values()])
    for children in dendrogram.tree[:, :2].astype(int) if dendrogram else ():
        is_across = (np.sort(nodes[pairs], axis=1) == np.sort(children)).all(axis=1)
        steps.append((members[children[0]], members[children[1]], z[is_across].min(initial=np.inf)))
        nodes[np.isin(nodes, children)] = len(members)
        members.append(members[children[0]])
    leaders, rows = np.arange(clustering.k), list[tuple]()
    for first, second, score in steps:
        pair = leaders[clustering.labels[[first, second]]]
        larger, smaller = pair[np.argsort(-clustering.sizes[pair], kind="stable")]
        leaders[leaders == smaller] = larger
        rows.append((names[larger], names[smaller], score, len(rows) >= len(merged.merges)))
    return pd.DataFrame(rows, columns=["first", "second", "z", "apart"])


def build_energy_profile(result: SearchResult, assignment: Assignment) -> pd.DataFrame:
    """List the Pareto front of distance from the answer and energy, among draws and rivals."""
    draws, members = assignment.posterior.rows, assignment.model.members
    rivals = (assignment.align_labels(rival.labels)[members] for rival in result.rivals)
    rows = [assignment.tested[members], *draws[:: len(draws) // 12], *rivals]
    energies = compute_energies(assignment.model.kernel, rows)
    distances = [compute_partition_distance(rows[0], row) for row in rows]
    table = pd.DataFrame({"distance": distances, "energy": energies})
    table = table.sort_values(["distance", "energy"], ascending=[False, True])
    is_dominated = table["energy"] >= table["energy"].cummin().shift()
    # The answer is listed even if a rival has a lower energy.
    table = table[(~is_dominated & (table["distance"] > 0)) | (table.index == 0)].iloc[::-1]
    ratio = table["energy"] / energies.min() if energies.min() > 0 else np.nan
    return table.assign(ratio=ratio).reset_index(drop=True)

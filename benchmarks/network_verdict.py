"""The verdict on graphs: false alarms, public networks and speed, as rows of Markdown tables.

    python benchmarks/network_verdict.py alarms [COUNT [SEED]]
    python benchmarks/network_verdict.py ablation [COUNT [SEED]]
    python benchmarks/network_verdict.py public DIRECTORY [GRAPH_TOOL_PYTHON]
    python benchmarks/network_verdict.py scale [NODES]

DIRECTORY has NAME.csv.gz with a row for each edge, and NAME.labels.gz with a row for each node.
"""

import resource
import subprocess
import sys
from contextlib import nullcontext
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
from common import (
    format_number,
    get_edges,
    make_planted_graph,
    print_comparison,
    print_result,
    time_call,
)
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from structureless_graphs import iter_null_graphs

import clusterable as cl
from clusterable.analysis.verdict.merging import merge_clusters
from clusterable.analysis.verdict.networks import boundaries, communities
from clusterable.analysis.verdict.search import compute_critical_z

NODE_ORDERS = 5
NESTED_FIT = """
import sys, time, numpy, graph_tool.all as gt
gt.openmp_set_num_threads(1)
graph = gt.Graph(directed=False)
graph.add_edge_list(numpy.loadtxt(sys.stdin, int))
started = time.perf_counter()
gt.minimize_nested_blockmodel_dl(graph)
print(time.perf_counter() - started)
"""
ABLATIONS = {
    "no rule": nullcontext(),
    "shortcuts": patch.object(boundaries, "_drop_shortcuts", return_value=None),
    "parallel cuts": patch.object(boundaries, "_has_parallel_cut", return_value=False),
    "mixed clusters": patch.object(boundaries, "_is_mixed", return_value=False),
    "pooled boundaries": patch.object(communities, "_pool_boundaries", return_value=-np.inf),
}


def run_assess(graph, random_seed=0):
    return cl.assess(graph, cores=1, random_seed=random_seed)


def count_false_alarms(count=500, seed=4):
    """Count the graphs that are given clusters, other than the sides of a bipartite graph."""
    rows = []
    for index, (family, graph) in enumerate(iter_null_graphs(int(count), int(seed))):
        report = run_assess(graph, index)
        text = " ".join(report.explanation)
        has_groups = report.k > 1 and "only the two sides" not in text
        is_solid = has_groups and "solid" in set(report.clusters.status)
        rows.append((family, is_solid, has_groups, "has a geometry" in text))
    table = pd.DataFrame(rows, columns=["family", "solid", "groups", "geometry"])
    print("| Family | Graphs | With a solid cluster | With any groups | With a geometry |")
    print("|---" * 5 + "|")
    for family, part in [*table.groupby("family", sort=False), ("all", table)]:
        print("", family, len(part), *part.iloc[:, 1:].sum(), "", sep=" | ")


def run_ablations(count=150, seed=4):
    """Count the graphs in which one search finds a gap, with each rule removed in turn."""
    nulls = [cl.as_data(graph) for _, graph in iter_null_graphs(int(count), int(seed))]
    planted = [
        cl.as_data(nx.planted_partition_graph(k, size, inside, across, seed=0))
        for k in (2, 4, 12)
        for size, inside in ((8, 1.0), (12, 0.8), (20, 0.6), (40, 0.4))
        for across in (0.05 / k, 0.15 / k, 0.3 / k)
    ]
    print(f"| Removed | Of {len(nulls)} without groups | Of {len(planted)} with groups |")
    for name, ablation in ABLATIONS.items():
        with ablation:
            print(f"| {name} | {sum(map(has_gap, nulls))} | {sum(map(has_gap, planted))} |")


def has_gap(graph):
    rng = np.random.default_rng(0)
    representation = communities.CommunityRepresentation.from_graph("modularity", graph, rng)
    labels = representation.propose(rng)
    return merge_clusters(representation, labels, compute_critical_z(0.01, 1)).k > 1


def evaluate_public_graphs(directory, python=None):
    run_assess(nx.ring_of_cliques(30, 6))  # compiles
    print("| Graph | Verdict | k | Solid | AMI | Least agreement between node orders |")
    scores, total_seconds, peer_seconds = [], 0.0, 0.0
    for file in sorted(Path(directory).glob("*.csv.gz")):
        name, edges = file.name.removesuffix(".csv.gz"), pd.read_csv(file).to_numpy().tolist()
        truth = pd.read_csv(file.with_name(f"{name}.labels.gz"), index_col=0).iloc[:, 0]
        runs, nodes = [], truth.index
        for order in range(NODE_ORDERS):
            graph = nx.empty_graph(nodes)
            graph.add_edges_from(edges)
            runs.append(time_call(run_assess, graph))
            nodes = np.random.default_rng(order).permutation(truth.index).tolist()
        truth, report = truth.dropna().astype(str), runs[0][0]
        scores.append(adjusted_mutual_info_score(truth, report.labels[truth.index]))
        labels = [result.labels.sort_index() for result, _ in runs]
        agreement = min(adjusted_rand_score(*pair) for pair in combinations(labels, 2))
        verdicts = ", ".join(dict.fromkeys(result.verdict for result, _ in runs))
        solid = (report.clusters.status == "solid").sum()
        print(
            f"| {name} | {verdicts} | {report.k} | {solid} | {scores[-1]:.2f} | {agreement:.2f} |"
        )
        total_seconds += np.median([seconds for _, seconds in runs])
        if python:
            pairs = "\n".join(f"{a} {b}" for a, b in get_edges(report.data))
            peer_seconds += float(
                subprocess.check_output([python, "-c", NESTED_FIT], input=pairs, text=True)
            )
    print(f"| mean | | | | {np.mean(scores):.3f} | |")
    if python:
        print_comparison(
            "Verdicts on the public graphs",
            total_seconds,
            "`minimize_nested_blockmodel_dl`",
            peer_seconds,
            "s",
        )


def time_large_graphs(nodes=1_000_000):
    for cliques in 30, 200:  # compiles
        run_assess(nx.ring_of_cliques(cliques, 6))
    report, seconds = time_call(run_assess, nx.disjoint_union_all([nx.complete_graph(3)] * 1000))
    print_result(
        "1,000 disjoint triangles", f"{report.verdict}, k = {report.k}, {format_number(seconds)} s"
    )
    graph = make_planted_graph(int(nodes), 50, 10, 0.009)[0]
    report, seconds = time_call(run_assess, graph)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print_result(
        f"{len(graph.items):,} nodes, {graph.adjacency.nnz // 2:,} edges, 50 groups",
        f"{report.verdict}, k = {report.k}, {format_number(seconds)} s, {peak:.2f} GB",
    )


if __name__ == "__main__":
    commands = {
        "alarms": count_false_alarms,
        "ablation": run_ablations,
        "public": evaluate_public_graphs,
        "scale": time_large_graphs,
    }
    commands[sys.argv[1]](*sys.argv[2:])

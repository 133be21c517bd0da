"""How well `learn_sbm` and belief propagation recover known groups.

python benchmarks/sbm_accuracy.py FOLDER    # holds Newman's polblogs.gml and football.gml
"""

import sys
from pathlib import Path

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import normalized_mutual_info_score

import clusterable as cl
from clusterable.models.partitions import find_best_permutation

SEEDS = range(5)
PLANTED = {
    "A: 2 groups, degree 3, ratio 0.15": (10_000, 0.783 + 4.434 * np.eye(2), [1, 1]),
    "B: 4 groups, degree 16, ratio 0.3": (10_000, 10.105 + 23.579 * np.eye(4), [1, 1, 1, 1]),
    "disassortative": (5000, np.array([[2, 10], [10, 2]]), [1, 1]),
    "core and periphery": (5000, np.array([[30, 8], [8, 2]]), [2, 8]),
    "unequal groups": (5000, np.array([[60, 4, 4], [4, 25, 4], [4, 4, 14]]), [1, 3, 6]),
}
RANDOM = {
    "Erdos-Renyi, degree 3": lambda seed: cl.simulate.sbm(10_000, [[3]], [1], random_seed=seed),
    "Erdos-Renyi, 40 nodes": lambda seed: cl.simulate.sbm(40, [[4]], [1], random_seed=seed),
    "power-law degrees, exponent 2.1": lambda seed: make_power_law_graph(2.1, seed),
    "power-law degrees, exponent 2.5": lambda seed: make_power_law_graph(2.5, seed),
    "preferential attachment": lambda seed: nx.barabasi_albert_graph(3000, 3, seed),
    "directed, 500 nodes": lambda seed: nx.fast_gnp_random_graph(500, 0.01, seed, directed=True),
    "Pareto weights, 300 nodes": lambda seed: make_weighted_graph(
        lambda rng, m: rng.pareto(1, m), seed
    ),
    "geometric counts, 300 nodes": lambda seed: make_weighted_graph(
        lambda rng, m: rng.geometric(0.3, m), seed
    ),
    "normal weights, 300 nodes": lambda seed: make_weighted_graph(
        lambda rng, m: rng.normal(size=m), seed
    ),
}


def make_power_law_graph(exponent, seed):
    degrees = 1 + np.random.default_rng(seed).pareto(exponent - 1, 3000)
    return cl.simulate.sbm(3000, [[8]], [1], degrees=degrees, random_seed=seed)


def make_weighted_graph(draw_weights, seed):
    graph = nx.gnp_random_graph(300, 0.05, seed)
    weights = draw_weights(np.random.default_rng(seed), graph.size())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    return graph


def format_range(values, digits=3):
    low, high = (f"{value:.{digits}f}" for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def evaluate_recovery(n, affinity, sizes, seed):
    graph = cl.simulate.sbm(n, affinity, sizes, random_seed=seed)
    fit = cl.learn_sbm(graph, random_seed=seed)
    model = cl.models.sbm(graph, len(sizes), affinity=affinity, sizes=sizes)
    best = cl.overlap(cl.belief_propagation(model, start="planted").labels, graph.truth)
    overlap, error = cl.overlap(fit.labels, graph.truth), np.inf
    if fit.k == len(sizes):
        order = find_best_permutation(graph.truth.to_numpy(), fit.labels.to_numpy())
        error = abs(fit.affinity[np.ix_(order, order)] / affinity - 1).max()
    return fit.k, overlap, best - overlap, error


print("| Graph, 5 draws | k | Overlap | Most lost to BP with true parameters | Worst affinity |")
print("|---|---|---|---|---|")
for name, setting in PLANTED.items():
    k, fit_overlaps, overlap_losses, error = np.transpose(
        [evaluate_recovery(*setting, seed) for seed in SEEDS]
    )
    print(
        f"| {name} | {format_range(k, 0)} | {format_range(fit_overlaps)} | "
        f"{overlap_losses.max():.3f} | {error.max():.1%} off |"
    )

print("\n| Random graph | Draws with k = 1 |\n|---|---|")
for name, draw in RANDOM.items():
    single_group_count = sum(
        cl.learn_sbm(draw(seed), random_seed=seed).k == 1 for seed in range(20)
    )
    print(f"| {name} | {single_group_count} of 20 |")

print(
    "\n| Two groups, degree 10, n = 2,000 | Draws with k = 2 | Their mean overlap |\n|---|---|---|"
)
for multiple, draws in (0, 100), (1.2, 40):
    contrast, overlaps = multiple * np.sqrt(10), []
    for seed in range(draws):
        graph = cl.simulate.planted_partition(
            2000, 2, 10 + contrast, 10 - contrast, random_seed=seed
        )
        if (fit := cl.learn_sbm(graph, random_seed=seed)).k == 2:
            overlaps.append(cl.overlap(fit.labels, graph.truth))
    mean = f"{np.mean(overlaps):.2f}" if overlaps else ""
    print(f"| {multiple} times the threshold contrast | {len(overlaps)} of {draws} | {mean} |")

print("\n| Real graph, 5 seeds | k | Degree-corrected | NMI |\n|---|---|---|---|")
for name, k in ("polblogs", 2), ("football", None):
    graph = cl.read(Path(sys.argv[1], f"{name}.gml"), truth="value")
    component = connected_components(graph.adjacency)[1]
    giant = component == np.bincount(component).argmax()
    fits = [
        cl.learn_sbm(graph.adjacency[giant][:, giant].sign(), k, random_seed=seed) for seed in SEEDS
    ]
    scores = [normalized_mutual_info_score(fit.labels, graph.truth[giant]) for fit in fits]
    ks = f"{k}, given" if k else format_range([fit.k for fit in fits], 0)
    print(
        f"| {name} | {ks} | {sum(fit.degree_corrected for fit in fits)} of 5 | "
        f"{format_range(scores)} |"
    )

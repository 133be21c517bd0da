"""Compare `learn_sbm` with graph-tool on real networks, one thread each.

python benchmarks/sbm_networks.py PYTHON FOLDER

PYTHON has graph-tool, and FOLDER holds edge lists named *.csv.gz, which join the networks of
graph-tool's own collection.
"""

import argparse
import pickle
import resource
import subprocess
from pathlib import Path

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
from common import QUIET, make_planted_graph, print_comparison, print_result, time_call

import clusterable as cl

COLLECTION = (
    "karate lesmis adjnoun celegansneural serengeti-foodweb netscience polblogs power hep-th"
)
SAMPLED = "lesmis", "celegansneural", "netscience"
MAX_MULTI_SEED_EDGES, CHAIN_SECONDS = 17_000, 30

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("python")
parser.add_argument("folder", type=Path)
parser.add_argument("--collection", nargs="*", default=COLLECTION.split(), help="such as cond-mat")
parser.add_argument("--parts", nargs="*", default=["fits", "chains", "million"])
options = parser.parse_args()
script = Path(__file__).with_name("sbm_networks_peer.py")
peer = subprocess.Popen([options.python, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def call_peer(task, *arguments):
    pickle.dump((task, arguments), peer.stdin)
    peer.stdin.flush()
    return pickle.load(peer.stdout)


def as_graph(network):
    graph = nx.empty_graph(network["n"], nx.DiGraph if network["directed"] else nx.Graph)
    graph.add_edges_from(network["edges"])
    return cl.as_data(graph)


def to_hierarchy(network, fit):
    """Convert `fit` to graph-tool's format: a label per node, then per group, and so on."""
    codes = fit.levels.apply(lambda column: pd.factorize(column)[0])
    upper = [codes.groupby(level - 1)[level].first().tolist() for level in codes.columns[1:]]
    return network, [codes[0].tolist(), *upper], fit.degree_corrected


def fit_sbm(graph, seed=0):
    fit = cl.learn_sbm(graph, cores=1, random_seed=seed)
    return fit, fit.description_length


def compare_fits():
    networks = {name: call_peer("load", name) for name in options.collection}
    for path in sorted(options.folder.glob("*.csv.gz")):
        edges = pd.read_csv(path).to_numpy()
        networks[path.name] = {
            "n": int(edges.max()) + 1,
            "directed": False,
            "edges": edges.tolist(),
        }
    print(
        "| Network | Our nats | Over graph-tool's | Its rating differs | Range of 5 seeds | Speed |"
    )
    print("|---|---|---|---|---|---|")
    ratios, shorter = [], 0
    for name, network in networks.items():
        graph, small = as_graph(network), len(network["edges"]) < MAX_MULTI_SEED_EDGES
        runs = [time_call(fit_sbm, graph, seed) for seed in range(5 if small else 1)]
        (fit, length), lengths = runs[0][0], [length for (_, length), _ in runs]
        (peer_length, seconds), rescored = (
            call_peer("fit", network),
            call_peer("rate", *to_hierarchy(network, fit)),
        )
        ratios.append(seconds / np.median([seconds for _, seconds in runs]))
        shorter += rescored <= peer_length + 1e-6
        relative_range = f"{np.ptp(lengths) / length:.2%}" if small else ""
        cells = (
            f"{rescored / peer_length - 1:+.2%}",
            f"{abs(rescored / length - 1):.4%}",
            relative_range,
        )
        print(f"| {name} | {length:,.0f} | {' | '.join(cells)} | {ratios[-1]:.1f}x |", flush=True)
    mean = np.exp(np.log(ratios).mean())
    print(f"\nAs short on {shorter} of {len(ratios)}; {mean:.1f}x as fast in the geometric mean.\n")


def compare_chains():
    for name in SAMPLED:
        network = call_peer("load", name)
        fit = fit_sbm(as_graph(network))[0]
        sample_options = {"tune": 0, "chains": 1, **QUIET}
        draw_seconds = time_call(fit.sample, draws=200, **sample_options)[1] / 200
        idata, seconds = time_call(
            fit.sample, draws=int(CHAIN_SECONDS / draw_seconds), **sample_options
        )
        traces = (
            idata.posterior["description_length"].to_numpy()[0],
            np.array(call_peer("chain", CHAIN_SECONDS, *to_hierarchy(network, fit))),
        )
        ess, peer_ess = (float(az.ess(trace[None, len(trace) // 5 :])) / 0.8 for trace in traces)
        task = f"Effective samples of the description length on {name}"
        print_comparison(task, ess / seconds, "graph-tool", peer_ess / CHAIN_SECONDS, "/s")


def time_million_edges():
    graph = make_planted_graph(100_000, 200, 20, 0.002)[0]
    (fit, _), seconds = time_call(fit_sbm, graph)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    summary = f"k = {fit.k}, overlap {cl.overlap(fit.labels, graph.truth):.3f}"
    print_result(
        f"A million edges in 200 groups: {summary}", f"{seconds:.0f} s, {gigabytes:.2f} GB"
    )


for warm_up in nx.les_miserables_graph(), nx.barbell_graph(5, 0), nx.ring_of_cliques(11, 8):
    fit_sbm(warm_up)
cl.learn_sbm(nx.les_miserables_graph()).sample(draws=5, tune=0, **QUIET)
for part in options.parts:
    {"fits": compare_fits, "chains": compare_chains, "million": time_million_edges}[part]()
peer.stdin.close()

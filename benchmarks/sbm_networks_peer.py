"""graph-tool baseline for `sbm_networks.py`. It serves pickled requests on standard input."""

import pickle
import sys
import time
import warnings

import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # warnings from the drawing module
    import graph_tool.all as gt

gt.openmp_set_num_threads(1)


def as_graph(network):
    graph = gt.Graph(network["n"], directed=network["directed"])
    graph.add_edge_list(network["edges"])
    return graph


def build_nested_state(network, levels, degree_corrected):
    hierarchy = [*map(np.array, levels), np.zeros(max(levels[-1]) + 1, int), np.zeros(1, int)]
    options = {"deg_corr": degree_corrected}
    return gt.NestedBlockState(as_graph(network), bs=hierarchy, state_args=options)


def load_network(name):
    graph = gt.Graph(gt.collection.data[name], prune=True)
    gt.remove_self_loops(graph)
    gt.remove_parallel_edges(graph)
    edges = graph.get_edges().tolist()
    return {"n": graph.num_vertices(), "directed": graph.is_directed(), "edges": edges}


def fit_network(network):
    """The default nested fit's description length, and its seconds."""
    gt.seed_rng(0)
    graph, started = as_graph(network), time.perf_counter()
    state = gt.minimize_nested_blockmodel_dl(graph)
    seconds = time.perf_counter() - started
    return state.entropy(), seconds


def compute_description_length(*hierarchy):
    return build_nested_state(*hierarchy).entropy()


def run_chain(seconds, *hierarchy):
    """Run a chain for `seconds`; return the description length per sweep, up to a constant."""
    state, lengths, started = build_nested_state(*hierarchy), [0.0], time.perf_counter()
    while time.perf_counter() - started < seconds:
        lengths.append(lengths[-1] + state.multiflip_mcmc_sweep(niter=10)[0])
    return lengths


while sys.stdin.buffer.peek():
    task, arguments = pickle.load(sys.stdin.buffer)
    tasks = {
        "load": load_network,
        "fit": fit_network,
        "rate": compute_description_length,
        "chain": run_chain,
    }
    pickle.dump(tasks[task](*arguments), sys.stdout.buffer)
    sys.stdout.buffer.flush()

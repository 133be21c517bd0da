"""Shared utilities of the speed benchmarks."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import clusterable as cl

GRAPHS = {"A": (2, 3, 0.15), "B": (4, 16, 0.3)}  # groups, mean degree, c_out / c_in
QUIET = {"cores": 1, "random_seed": 0, "progressbar": False}


def make_planted_graph(n, k, degree, ratio):
    c_in = k * degree / (1 + (k - 1) * ratio)
    graph = cl.simulate.planted_partition(n, k, c_in, c_in * ratio, random_seed=0)
    return graph, np.where(np.eye(k), c_in, c_in * ratio)


def get_edges(graph):
    return np.column_stack(sparse.triu(graph.adjacency).nonzero())


def time_call(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - started


def measure_min_time(function, *arguments, repeats=3, **options):
    """Return the minimum seconds over `repeats` calls, which excludes compilation."""
    return min(time_call(function, *arguments, **options)[1] for _ in range(repeats))


def run_graph_tool(python, task, graph, affinity):
    """Run `task` in the graph-tool interpreter `python`, and return its measurements."""
    with tempfile.TemporaryDirectory() as directory:
        arrays = {"edges": get_edges(graph), "truth": graph.truth, "affinity": affinity}
        np.savez(Path(directory, "graph.npz"), **arrays)
        script = Path(__file__).with_name("graph_tool_peer.py")
        subprocess.run([python, script, task, directory], check=True)
        return dict(np.load(Path(directory, "peer.npz")))


def format_number(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def print_comparison(task, value, peer, peer_value, unit):
    """Print a Markdown table row. Higher is better if `unit` is "/s"; otherwise lower is."""
    ratio = value / peer_value if unit == "/s" else peer_value / value
    cells = (
        task,
        f"{format_number(value)} {unit}",
        peer,
        f"{format_number(peer_value)} {unit}",
        f"{float(f'{ratio:.2g}'):,g}x",
    )
    print(f"| {' | '.join(cells)} |", flush=True)


def print_result(task, result):
    print(f"| {task} | {result} | | | |", flush=True)

"""The section of `speed.py` that times whole processes, on all cores."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import GRAPHS, get_edges, make_planted_graph, print_result, time_call
from sklearn.datasets import make_blobs

import clusterable as cl

COMMAND = [sys.executable, "-m", "clusterable"]


def run_process(*command, **environment):
    """Run `command`; return its output, elapsed seconds and peak memory in gigabytes."""

    def wait_for_process():
        variables = os.environ | environment
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
            return process.stdout.read(), *os.wait4(process.pid, 0)[1:]

    (output, status, usage), seconds = time_call(wait_for_process)
    assert status == 0, command
    return output, seconds, usage.ru_maxrss * 1024 / 1e9


def time_large_inputs(arguments):
    def make_points(n):
        table = pd.DataFrame(make_blobs(n, 20, centers=5, cluster_std=4, random_state=0)[0])
        return f"{n:,} points in 20 dimensions", table.add_prefix("x")

    def make_graph(n):
        table = pd.DataFrame(
            get_edges(make_planted_graph(n, 4, 10, 0.1)[0]), columns=["source", "target"]
        )
        return f"{n:,} nodes and {len(table):,} edges", table

    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "data.csv")
        for make, n in (make_points, 100_000), (make_graph, 1_000_000):
            for size in n // 100, n // 10, n:
                name, table = make(size)
                table.to_csv(path, index=False)
                output, seconds, peak = run_process(
                    *COMMAND, "assess", path, "--seed", "0", "--json"
                )
                summary = "{verdict}, k = {k}".format(**json.loads(output))
                if size > n // 100:  # the smallest run only compiles
                    print_result(
                        f"`clusterable assess`, {name}: {summary}",
                        f"{seconds:.1f} s, {peak:.2f} GB",
                    )
    output, seconds, peak = run_process(sys.executable, __file__)
    task = f"`learn_sbm` on A with a million nodes, one thread: k = {int(output)}"
    print_result(task, f"{seconds:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":  # run as a subprocess, so that its peak memory can be measured
    print(cl.learn_sbm(make_planted_graph(10**6, *GRAPHS["A"])[0], cores=1, random_seed=0).k)

"""Time and peak memory of reading large files, compared with pandas and pyarrow.

Each reader runs in a fresh process. The peers stop at a table or a sparse matrix: they detect and
check nothing, and do not renumber nodes.
"""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from common import time_call
from pyarrow import csv
from scipy import sparse

from clusterable.data.read import read

NODES, EDGES, ROWS = 1_000_000, 5_000_000, 1_000_000


def write_files(directory):
    rng = np.random.default_rng(0)
    ends = np.sort(rng.integers(NODES, size=(EDGES, 2)), axis=1)
    edges = pd.DataFrame(ends, columns=["source", "target"])
    edges.to_csv(directory / "edges.csv", index=False)
    edges.assign(weight=rng.integers(1, 9, EDGES)).to_csv(directory / "weighted.csv", index=False)
    points = pd.DataFrame(rng.normal(size=(ROWS, 20)).round(5)).add_prefix("v")
    points.to_csv(directory / "points.csv", index=False)


def read_with_pandas(path):
    table = pd.read_csv(path)
    if "source" in table:
        weights = table["weight"] if "weight" in table else np.ones(len(table))
        arcs = sparse.csr_array((weights, (table.source, table.target)), (NODES, NODES), float)
        return arcs + arcs.T
    return np.ascontiguousarray(table)


READERS = {
    "clusterable": read,
    "pandas, then SciPy or NumPy": read_with_pandas,
    "pandas, table only": pd.read_csv,
    "pyarrow, table only": csv.read_csv,
}


def measure_reader(reader, path):
    seconds = time_call(READERS[reader], path)[1]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run_in_subprocess(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    print("| File | Reader | Seconds | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        run_in_subprocess(write_files, Path(name))
        for path in sorted(Path(name).iterdir()):
            for reader in READERS:
                seconds, megabytes = run_in_subprocess(measure_reader, reader, path)
                print(f"| {path.name} | {reader} | {seconds:.2f} | {megabytes:.0f} |")

"""Latency of user-facing operations against peers, on one thread unless a row says otherwise.

    python benchmarks/latency.py --graph-tool PYTHON --gset DIRECTORY --tables DIRECTORY [ROW ...]

It needs `pip install dwave-samplers scanpy igraph`, an interpreter that can import graph_tool, and
the Gset graphs G1, G11, G14 and G22 as DIRECTORY/G1.txt and so on. A row whose peer is not given
shows only our figure. `--tables` holds real numeric tables as NAME.csv.gz.
"""

import argparse
import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import (
    GRAPHS,
    QUIET,
    format_number,
    make_planted_graph,
    measure_min_time,
    print_comparison,
    print_result,
    run_graph_tool,
    time_call,
)
from max_cut_peer import time_dwave
from scale import COMMAND, run_process
from scipy import sparse
from threadpoolctl import threadpool_limits

import clusterable as cl

CUTS = {"G1": (11624, 1), "G11": (564, 1), "G14": (3064, 0.999), "G22": (13359, 0.999)}
"""The best known cut, and the fraction of it that must be reached."""


def time_single_chain(arguments):
    for name, shape in GRAPHS.items():
        graph, affinity = make_planted_graph(10_000, *shape)
        rates = {"c_in": affinity[0, 0], "c_out": affinity[0, 1]}
        model = cl.models.planted_partition(graph, len(affinity), **rates)
        step = cl.LabelStep(model=model, rng=0)

        def run_draws(step=step, start=graph.truth.to_numpy(np.int8)):  # noqa: B008
            point = {"z": start}
            for _ in range(200):
                point = step.step(point)[0]

        task = f"Label update on {name}, one chain in `LabelStep`"
        result = 1e9 * measure_min_time(run_draws) / (200 * step.sweeps * len(graph.items))
        if arguments.graph_tool:
            peer_result = (
                1e9 * run_graph_tool(arguments.graph_tool, "potts", graph, affinity)["update"]
            )
            print_comparison(task, result, "graph-tool", peer_result, "ns")
        else:
            print_result(task, f"{format_number(result)} ns")


def time_max_cut(arguments):
    for name, (best, fraction) in CUTS.items() if arguments.gset else ():
        graph = cl.read(Path(arguments.gset, f"{name}.txt"))
        total, cut = graph.adjacency.sum() / 2, np.ceil(best * fraction)
        model, times = cl.models.max_cut(graph), []
        cl.optimize(model, seconds=0.01, cores=1)
        for seed in range(20):
            optimum, seconds = time_call(
                cl.optimize, model, target=total - cut, cores=1, random_seed=seed
            )
            times.append(seconds if optimum.energy <= total - cut else np.inf)
        peer_result, sweeps = time_dwave(graph, cut)
        peer = f"dwave-samplers, {sweeps:,} sweeps"
        print_comparison(
            f"Max-cut of {cut:,.0f} on {name}",
            1e3 * np.median(times),
            peer,
            1e3 * peer_result,
            "ms",
        )


def build_fifty_group_model(n=10_000, k=50):
    """Modularity on a weighted graph with hubs."""
    rng = np.random.default_rng(0)
    affinity, degrees = 2 + 12 * k * np.eye(k), np.minimum(1 + rng.pareto(2, n), 20)
    unweighted = cl.simulate.sbm(n, affinity, np.ones(k) / k, degrees=degrees, random_seed=0)
    upper = sparse.triu(unweighted.adjacency, format="csr")
    upper.data = rng.lognormal(0, 0.5, upper.nnz)
    return cl.models.modularity(upper + upper.T, k, beta=2)


def time_threads(arguments):
    small_model = cl.models.modularity(make_planted_graph(10_000, *GRAPHS["B"])[0], 4, beta=1.2)
    large_model = build_fifty_group_model()
    calls = {
        "`cl.sample` on B": lambda cores: cl.sample(small_model, 100, tune=100, **QUIET | cores),
        "`cl.sample` at k = 50": lambda cores: cl.sample(large_model, **QUIET | cores),
        "`cl.optimize` on B": lambda cores: cl.optimize(small_model, random_seed=0, **cores),
    }
    for task, call in calls.items():
        serial, parallel = (measure_min_time(call, {"cores": cores}, repeats=2) for cores in (1, 2))
        print_comparison(f"{task}, two threads", parallel, "one thread", serial, "s")


def time_workers(arguments):
    from dask.distributed import Client
    from sklearn.cluster import KMeans

    graph = make_planted_graph(100_000, *GRAPHS["B"])[0]
    points = make_uneven_blobs(10_000)[:, :45] * np.geomspace(
        1, 100, 45
    )  # so that two views are tried
    calls = {
        "The verdict on 10,000 rows": partial(cl.assess, points),
        "`learn_sbm`'s restarts on B with 100,000 nodes": partial(cl.learn_sbm, graph, 4),
        "`criteria.significance`'s null copies": partial(
            cl.criteria.significance, points, KMeans(40, random_state=0)
        ),
    }
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for task, call in calls.items():
            serial = measure_min_time(call, cores=1, random_seed=0, repeats=2)
            with joblib.parallel_config(backend="dask"):
                parallel = measure_min_time(call, cores=2, random_seed=0, repeats=2)
            print_comparison(f"{task}, two Dask workers", parallel, "one thread", serial, "s")


def time_first_run(arguments):
    import_seconds = measure_min_time(run_process, sys.executable, "-c", "import pymc")
    command = *COMMAND, "assess", "--example", "wine", "--seed", "0"
    with tempfile.TemporaryDirectory() as cache:
        first = run_process(*command, NUMBA_CACHE_DIR=cache)[1]
        later = measure_min_time(run_process, *command, NUMBA_CACHE_DIR=cache)
    for which, seconds in ("The first", first), ("A later", later):
        print_comparison(
            f"{which} `clusterable assess --example wine`",
            seconds,
            "`import pymc`",
            import_seconds,
            "s",
        )


def make_uneven_blobs(n):
    """40 groups in 50 columns, the smallest of 100 rows."""
    rng, sizes = np.random.default_rng(1), np.geomspace(100, n / 6, 40)
    sizes[1:] *= (n - 100) / sizes[1:].sum()
    truth = np.repeat(np.arange(40), np.rint(sizes).astype(int))
    points = rng.normal(size=(len(truth), 50))
    points += rng.normal(0, 1.5, (40, 50))[truth]
    return points


def run_leiden(points):
    """Run scanpy's standard pipeline, and return the number of clusters."""
    import scanpy as sc

    sc.settings.n_jobs, adata = 1, sc.AnnData(points.astype(np.float32))
    if is_wide := points.shape[1] > 50:
        sc.pp.pca(adata, 50)
    sc.pp.neighbors(adata, use_rep="X_pca" if is_wide else "X")
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    return adata.obs["leiden"].nunique()


def time_real_tables(arguments):
    files = sorted(Path(arguments.tables).glob("*.csv.gz")) if arguments.tables else []
    if tables := [pd.read_csv(file).to_numpy(float) for file in files]:
        result = sum(
            measure_min_time(cl.assess, table, cores=1, random_seed=0, repeats=2)
            for table in tables
        )
        peer_result = sum(measure_min_time(run_leiden, table, repeats=2) for table in tables)
        print_comparison(
            f"Verdict on {len(tables)} real tables", result, "scanpy, labels only", peer_result, "s"
        )


def time_large_table(arguments):
    points = make_uneven_blobs(100_000)
    run_leiden(points[::10]), cl.assess(points[::10], cores=1)  # both compile
    (report, result), (k, peer_result) = (
        time_call(cl.assess, points, cores=1),
        time_call(run_leiden, points),
    )
    print_comparison(
        f"Verdict on 100,000 x 50, k = {report.k}", result, f"scanpy, k = {k}", peer_result, "s"
    )


def time_million_rows(arguments):
    """This must run first, since the peak memory is that of the whole process."""
    report, seconds = time_call(cl.assess, make_uneven_blobs(1_000_000), cores=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print_result(f"Verdict on 1,000,000 x 50, k = {report.k}", f"{seconds:.0f} s, {peak:.1f} GB")


ROWS = {
    "million_rows": time_million_rows,
    "large_table": time_large_table,
    "real_tables": time_real_tables,
    "one_chain": time_single_chain,
    "max_cut": time_max_cut,
    "threads": time_threads,
    "workers": time_workers,
    "first_run": time_first_run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--graph-tool", metavar="PYTHON")
    parser.add_argument("--tables", metavar="DIRECTORY")
    parser.add_argument("--gset", metavar="DIRECTORY")
    arguments = parser.parse_args()
    print("| Work | clusterable | Peer | Peer's figure | Ratio |\n|---|---|---|---|---|")
    with threadpool_limits(1):
        for name in arguments.rows or ROWS:
            ROWS[name](arguments)

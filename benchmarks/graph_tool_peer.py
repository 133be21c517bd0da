"""graph-tool baseline for `speed.py`. Arguments: a task, and a directory containing graph.npz."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # warnings from the drawing module
    import graph_tool.all as gt

FIT_SECONDS, CHAIN_SECONDS = 12, 6

task, directory = sys.argv[1], Path(sys.argv[2])
arrays = np.load(directory / "graph.npz")
truth, affinity = arrays["truth"], arrays["affinity"]
n, k = len(truth), len(affinity)
gt.openmp_set_num_threads(1)
gt.seed_rng(0)
np.random.seed(0)  # noqa: NPY002  graph-tool draws EM's start from this generator
graph = gt.Graph(n, directed=False)
graph.add_edge_list(arrays["edges"])


def measure_min_time(function):
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def time_potts():
    state = gt.PottsMetropolisState(graph, np.log(affinity / affinity.min()))
    return {"update": measure_min_time(lambda: state.iterate_async(niter=500 * n)) / (500 * n)}


def build_em_state(matrix):
    state = gt.EMBlockState(graph, k)
    state.wr[:], state.prs[:] = 1 / k, matrix
    return state


def time_sbm():
    state, pairs = (
        build_em_state(affinity),
        gt.GenPottsBPState(graph, -np.log(affinity), converge=False),
    )
    sweep = min(
        measure_min_time(lambda: state.e_iter(max_iter=1, epsilon=0)),
        measure_min_time(lambda: pairs.iterate(parallel=False, update_marginals=False)),
    )

    # EM from an assortative start: graph-tool's fastest fit that recovers the groups.
    initial = 0.2 + 0.8 * np.eye(k)
    state = build_em_state(initial * affinity.mean() / initial.mean())
    started, finished = time.perf_counter(), False
    while not finished and time.perf_counter() - started < FIT_SECONDS:
        finished = gt.em_infer(state, max_iter=1, epsilon=1e-3)[0] <= 1e-3
    fit_seconds, labels = time.perf_counter() - started, state.get_MAP().a.copy()

    # The posterior at fixed k, started in equilibrium at the planted labels.
    chain = gt.BlockState(graph, b=graph.new_vp("int", vals=truth), deg_corr=False)
    energies, entropy, started = [], 0.0, time.perf_counter()
    while time.perf_counter() - started < CHAIN_SECONDS:
        entropy += chain.mcmc_sweep(d=0, allow_vacate=False)[0]
        energies.append(entropy)
    return {
        "message": sweep / (2 * graph.num_edges()),
        "fit_seconds": fit_seconds,
        "finished": finished,
        "labels": labels,
        "energies": energies,
        "chain_seconds": CHAIN_SECONDS,
    }


np.savez(directory / "peer.npz", **{"potts": time_potts, "sbm": time_sbm}[task]())

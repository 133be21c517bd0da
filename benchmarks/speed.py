"""Compare clusterable with peer libraries, on one thread each and excluding compilation.

    python benchmarks/speed.py --graph-tool PYTHON [SECTION ...]

It needs `pip install dwave-samplers`, and an interpreter that can import graph_tool.
"""

import argparse
import logging

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from common import (
    GRAPHS,
    QUIET,
    get_edges,
    make_planted_graph,
    measure_min_time,
    print_comparison,
    run_graph_tool,
    time_call,
)
from max_cut_peer import build_spin_model
from scale import time_large_inputs
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits
from verdict import compute_gap_statistic

import clusterable as cl


def time_updates(arguments):
    from dwave.samplers import SimulatedAnnealingSampler

    for name, shape in GRAPHS.items():
        graph, affinity = make_planted_graph(10_000, *shape)
        n, k, strength = len(graph.items), len(affinity), np.log(affinity[0, 0] / affinity[0, 1])
        model = cl.models.planted_partition(graph, k, c_in=affinity[0, 0], c_out=affinity[0, 1])
        peer_value = 1e9 * run_graph_tool(arguments.graph_tool, "potts", graph, affinity)["update"]

        def time_update(chains, model=model, n=n):
            settings = {"tune": 0, "chains": chains, "sweeps": 100, "betas": [1]}
            return (
                1e9
                * measure_min_time(cl.sample, model, 20, **settings, **QUIET)
                / (2000 * n * chains)
            )

        update_time = time_update(64)
        print_comparison(
            f"Label update on {name}, 64 replicas", update_time, "graph-tool", peer_value, "ns"
        )
        if k == 2:
            settings = {"num_sweeps": 2000, "beta_range": [strength / 2] * 2, "seed": 0}
            seconds = measure_min_time(
                SimulatedAnnealingSampler().sample, build_spin_model(graph, -1), **settings
            )
            print_comparison(
                "The same", update_time, "dwave-samplers", 1e9 * seconds / (2000 * n), "ns"
            )
        idata, seconds = time_call(cl.sample, model, **QUIET)
        run = idata.posterior.attrs
        sweeps = run["sweeps"] * (run["tuning_steps"] + idata.posterior.sizes["draw"])
        count = sweeps * idata.posterior.sizes["chain"] * idata.tempering.sizes["rung"] * n
        print_comparison(
            "The same, default settings", 1e9 * seconds / count, "graph-tool", peer_value, "ns"
        )


def compare_ess(arguments):
    graph, beta = make_planted_graph(2000, 3, 6, 0.2)[0], 0.5
    first, second = get_edges(graph).T

    def compute_ess_rate(idata, seconds):
        labels = idata.posterior["z"].to_numpy()
        return float(az.ess(np.sum(labels[..., first] == labels[..., second], axis=-1))) / seconds

    with pm.Model() as baseline_model:
        labels = pm.Categorical("z", np.ones(3) / 3, shape=2000)
        pm.Potential("energy", -beta * pt.sum(pt.eq(labels[first], labels[second])))
    options = QUIET | {"compute_convergence_checks": False}
    pm.sample(2, tune=0, model=baseline_model, **options)
    idata = pm.sample(
        250, tune=250, model=baseline_model, **options
    )  # a quarter of the default length
    peer_value = compute_ess_rate(idata, idata.posterior.attrs["sampling_time"])
    model, task = cl.models.colouring(graph, 3, beta=beta), "Effective samples of a Potts energy"
    cl.sample(model, 2, tune=2, **QUIET)
    print_comparison(
        f"{task}, `cl.sample`",
        compute_ess_rate(*time_call(cl.sample, model, **QUIET)),
        "PyMC",
        peer_value,
        "/s",
    )
    pm.sample(2, tune=0, model=model, **options)
    print_comparison(
        "The same, `pm.sample`",
        compute_ess_rate(*time_call(pm.sample, model=model, **options)),
        "PyMC",
        peer_value,
        "/s",
    )


def time_sbm(arguments):
    for name, shape in GRAPHS.items():
        graph, affinity = make_planted_graph(10_000, *shape)
        k, peer = len(affinity), run_graph_tool(arguments.graph_tool, "sbm", graph, affinity)

        model = cl.models.planted_partition(graph, k, c_in=affinity[0, 0], c_out=affinity[0, 1])
        cl.belief_propagation(model, random_seed=0)
        beliefs, seconds = time_call(cl.belief_propagation, model, tolerance=1e-12, random_seed=0)
        message = 1e9 * seconds / (beliefs.sweeps * graph.adjacency.nnz)
        print_comparison(
            f"BP message on {name}", message, "graph-tool", 1e9 * peer["message"], "ns"
        )

        outcome = "" if peer["finished"] else ", stopped early"
        peer_value = f"graph-tool, k given: {cl.overlap(peer['labels'], graph.truth):.3f}{outcome}"
        for requested_k in k, None:
            cl.learn_sbm(graph, requested_k, cores=1, random_seed=0)
            fit, seconds = time_call(cl.learn_sbm, graph, requested_k, cores=1, random_seed=1)
            overlap = cl.overlap(fit.labels, graph.truth)
            task = f"`learn_sbm(k={requested_k})` on {name}: overlap {overlap:.3f}"
            print_comparison(task, seconds, peer_value, peer["fit_seconds"], "s")

        model = cl.models.sbm(graph, k)
        peer_value = float(az.ess(peer["energies"][None])) / peer["chain_seconds"]
        cl.sample(model, 10, tune=10, **QUIET)
        runs = {
            f"Effective samples of the SBM energy on {name}": {},
            "The same, 32 untempered chains": {"chains": 32, "betas": [1]},
        }
        for task, settings in runs.items():
            idata, seconds = time_call(cl.sample, model, **settings, **QUIET)
            value = float(az.ess(idata.sample_stats["energy"].to_numpy())) / seconds
            print_comparison(task, value, "graph-tool", peer_value, "/s")


def time_coherence(arguments):
    idata = cl.sample(
        cl.models.modularity(make_planted_graph(5000, 4, 8, 0.3)[0], 4), 250, tune=10, **QUIET
    )
    rows = idata.posterior["z"].to_numpy().reshape(1000, 5000)

    def multiply_one_hot():
        one_hot = np.eye(4, dtype=np.float32)[rows.T].reshape(5000, -1)
        return one_hot @ one_hot.T / len(rows)

    np.testing.assert_allclose(cl.coherence(idata), multiply_one_hot(), atol=1e-6)
    task = "Coherence of 5,000 items from 1,000 draws"
    print_comparison(
        task,
        measure_min_time(cl.coherence, idata),
        "NumPy",
        measure_min_time(multiply_one_hot),
        "s",
    )


def time_assess(arguments):
    points = make_blobs(5000, 5, centers=4, random_state=0)[0]
    value = measure_min_time(cl.assess, points, cores=1, random_seed=0)
    peer_value = measure_min_time(compute_gap_statistic, points, 10, np.random.default_rng(0))
    print_comparison("`assess` on 5,000 points", value, "gap statistic", peer_value, "s")


SECTIONS = {
    "updates": time_updates,
    "ess": compare_ess,
    "sbm": time_sbm,
    "coherence": time_coherence,
    "scan": time_assess,
    "scale": time_large_inputs,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--graph-tool", metavar="PYTHON")
    arguments = parser.parse_args()
    logging.getLogger("pymc").setLevel(logging.ERROR)
    print("| Work | clusterable | Peer | Peer's figure | Ratio |\n|---|---|---|---|---|")
    with threadpool_limits(1):
        for name in arguments.sections or SECTIONS:
            SECTIONS[name](arguments)

"""Time every model at 200 and 5,000 items, on one core: python benchmarks/models.py

Points are 4 Gaussian clusters in 5 dimensions, and graphs have 4 planted groups and mean degree 10.
Sweep times are per replica: hot is beta = 0, where most labels change, and cold is a quench, where
few do. Compilation is excluded.
"""

import inspect
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from common import time_call
from scipy import sparse

import clusterable as cl
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.models.pymc.target import get_target

K = 4
GRAPH_MODELS = {
    "bisection",
    "colouring",
    "ising",
    "max_cut",
    "modularity",
    "planted_partition",
    "sbm",
}
SIGNED_MODELS = {"correlation", "noisy_correlation", "pair_cost"}
OPTIONS = {
    "planted_partition": {"c_in": 25, "c_out": 5},
    "custom": {"objective": lambda z: pt.sum(pt.eq(z[:-1], z[1:]))},
}


def make_data(name, n):
    if name not in GRAPH_MODELS | SIGNED_MODELS:
        return cl.simulate.gaussian_mixture(n, 5 * np.eye(K, 5), random_seed=0)
    graph = cl.simulate.planted_partition(n, K, 25, 5, random_seed=0)
    if name in GRAPH_MODELS:
        return graph
    rows, columns = graph.adjacency.nonzero()
    truth = graph.truth.to_numpy()
    signs = np.where(truth[rows] == truth[columns], 1.0, -1.0)
    return replace(graph, adjacency=sparse.csr_array((signs, (rows, columns)), (n, n)))


def time_sweep(kernel, labels, beta):
    batch = Batch(kernel, kernel.width, np.array([beta]), np.random.default_rng(0))
    batch.set_labels([labels])
    sweeps = int(np.clip(1e8 // kernel.estimate_work(kernel.width), 3, 2000))
    batch.run_sweeps(np.ones(0), 1)  # a custom objective is compiled for each model
    return time_call(batch.run_sweeps, np.ones(1), sweeps)[1] / (sweeps * kernel.width)


def time_model(name, n):
    """Return the seconds to build the model, initialize labels, and run a hot and a cold sweep."""
    build, data = getattr(cl.models, name), make_data(name, n)
    k = inspect.signature(build).parameters.get("k")
    options = OPTIONS.get(name, {}) | ({"k": K} if k and k.default is k.empty else {})
    model, build_seconds = time_call(build, data, **options)
    target = get_target(model)
    kernel = CompiledKernel(target.energy, target.get_initial_parameters())
    labels, init_seconds = time_call(kernel.draw_initial_labels, np.random.default_rng(0))
    return (
        build_seconds,
        init_seconds,
        time_sweep(kernel, labels, 0.0),
        time_sweep(kernel, labels, 1e4),
    )


def main():
    print("| Model | n | Build (ms) | First labels (ms) | Hot sweep (ms) | Cold sweep (ms) |")
    print("|---|---|---|---|---|---|")
    for name, _ in inspect.getmembers(cl.models, inspect.isfunction):
        time_model(name, 400)
        for n in (200, 5000):
            cells = " | ".join(f"{1e3 * seconds:.4g}" for seconds in time_model(name, n))
            print(f"| `{name}` | {n:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

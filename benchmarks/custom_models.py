"""Time sweeps of noisy correlation and custom objectives, and draws with user-added terms."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from common import measure_min_time, time_call

import clusterable as cl
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.models.pymc.target import get_target

K = 3


def measure_mean_time(action):
    """Return the mean seconds per call over about a second, after a warm-up call."""
    calls = int(1 / measure_min_time(action, repeats=2)) + 1
    return sum(time_call(action)[1] for _ in range(calls)) / calls


def time_sweep(model):
    target = get_target(model)
    kernel = CompiledKernel(target.energy, target.get_initial_parameters())
    batch = Batch(kernel, kernel.width, np.ones(1), np.random.default_rng(0))
    batch.randomize_labels()
    sweeps = int(np.clip(5e7 // kernel.estimate_work(kernel.width), 1, 1000))
    return measure_mean_time(lambda: batch.run_sweeps(np.ones(1), sweeps)) / (sweeps * kernel.width)


def time_draw(model):
    step, point = cl.LabelStep(model=model, sweeps=1), model.initial_point()
    return measure_mean_time(lambda: step.step(point))


def iter_timings(n):
    rng = np.random.default_rng(0)
    signed_graph = cl.simulate.noisy_correlation(n, K, 0.1, random_seed=0)
    values = rng.normal(2.0 * signed_graph.truth, 1)

    def compute_objective(z):
        return -pt.sum(pt.zeros(K)[z].inc(values) ** 2 / pt.zeros(K)[z].inc(np.ones(n)))

    yield "noisy_correlation, all pairs", time_sweep(cl.models.noisy_correlation(signed_graph, K))
    yield "noisy_correlation, free k", time_sweep(cl.models.noisy_correlation(signed_graph))
    costs = np.abs(values[:, None] - values) - 2
    yield "pair_cost, dense", time_sweep(cl.models.pair_cost(costs, K))
    yield "custom (k-means)", time_sweep(cl.models.custom(values[:, None], K, compute_objective))
    graph = cl.simulate.planted_partition(n, K, 12, 3, random_seed=0)
    with cl.models.modularity(graph, K) as model:
        yield "LabelStep draw, modularity", time_draw(model)
        pm.Normal("y", pm.Normal("mu", shape=K)[model["z"]], observed=values)
        yield "LabelStep draw, with y ~ Normal(mu[z])", time_draw(model)


if __name__ == "__main__":
    print("| Model (k = 3) | n | µs per sweep of one replica |\n|---|---|---|")
    for n in (200, 5000):
        for name, seconds in iter_timings(n):
            print(f"| {name} | {n:,} | {seconds * 1e6:,.1f} |", flush=True)

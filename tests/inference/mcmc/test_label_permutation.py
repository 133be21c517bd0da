from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import clusterable as cl
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.inference.moves import label_permutation
from clusterable.models.pymc.target import get_target

GRAPH = nx.gnm_random_graph(7, 10, seed=0)
PRIOR = cl.Prior({0: "x", 1: "y"}, {2: ("x", 0.7), 3: ("y", 0.6)}, [(0, 3), (1, 4, 0.8)], [(1, 5)])


@pytest.mark.parametrize(
    "build",
    [
        lambda: cl.models.modularity(GRAPH, 3, known=PRIOR),
        lambda: cl.models.bisection(GRAPH, beta=0.3, known=replace(PRIOR, apart=())),
    ],
)
def test_label_permutation_preserves_exact_distribution(build):
    model, rng, count = build(), np.random.default_rng(0), 40_000
    exact, target = cl.exact(model), get_target(model)
    batch = Batch(CompiledKernel(target.energy), count, np.ones(1), rng)
    before = rng.choice(exact.labels, count, p=exact.probabilities)
    batch.set_labels(before)
    batch.replicas.beta[:] = target.beta
    for _ in range(5):
        label_permutation.permute_labels(
            batch.permutation_state, batch.replicas, batch.scratch_replica, rng
        )
    assert (batch.get_labels() != before).any(axis=1).mean() > 0.05
    frequencies = (batch.get_labels()[:, None] == exact.labels).all(axis=2).mean(axis=0)
    assert frequencies.sum() == pytest.approx(1)
    assert (
        abs(frequencies - exact.probabilities) < 4.5 * np.sqrt(exact.probabilities / count)
    ).all()


def test_single_known_label_identifies_cluster_in_all_chains():
    graph = cl.simulate.planted_partition(2000, 6, 60, 3, random_seed=0)
    known = graph.truth.drop_duplicates()
    model = cl.models.planted_partition(graph, 6, c_in=60, c_out=3, known=known)
    idata = cl.sample(model, 5, tune=100, chains=8, betas=[1], random_seed=0, progressbar=False)
    assert (idata.posterior["z"].to_numpy() == graph.truth.to_numpy()).mean(
        axis=(1, 2)
    ).min() > 0.95

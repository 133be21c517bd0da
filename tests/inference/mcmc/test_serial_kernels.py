"""The serial and annealing kernels, on graphs that span several SIMD vectors."""

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import clusterable as cl
from clusterable.inference.evaluation import compute_energies
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.models.pymc.target import get_target
from tests.harness import compute_max_z_score

SERIAL = {"cores": 1, "random_seed": 0, "progressbar": False}


def make_hub_graph(draw_weights):
    upper = sparse.triu(nx.to_scipy_sparse_array(nx.gnm_random_graph(300, 900, 0))).tolil()
    upper[0, 1:] = 1
    upper = upper.tocsr().astype(float)
    upper.data = draw_weights(np.random.default_rng(0), upper.nnz)
    return upper + upper.T


UNIT_WEIGHTS, REAL = (
    make_hub_graph(lambda _, m: np.ones(m)),
    make_hub_graph(lambda rng, m: rng.uniform(0.5, 2, m)),
)
SIGNS = make_hub_graph(lambda rng, m: rng.choice([-0.3, 0.3], m))
KNOWN = cl.Prior({5: "a", 40: "b"}, likely={70: ("a", 0.9), 299: ("b", 0.8)})


@pytest.mark.parametrize(
    "build",
    [
        lambda: cl.models.ising(SIGNS),
        lambda: cl.models.colouring(UNIT_WEIGHTS, 3, known=KNOWN),
        lambda: cl.models.modularity(UNIT_WEIGHTS, 2, beta=0.5),
        lambda: cl.models.modularity(REAL, 4, known=KNOWN),
        lambda: cl.models.modularity(UNIT_WEIGHTS, 40),
    ],
)
def test_serial_kernel_matches_simd_kernel(build):
    model = build()
    betas = [get_target(model).beta]
    serial, lanes = (
        cl.sample(model, draws, tune=50, chains=chains, betas=betas, **SERIAL)
        for draws, chains in [(1600, 2), (100, 32)]
    )
    serial_energy, simd_energy = (
        idata.sample_stats["energy"].to_numpy() for idata in (serial, lanes)
    )
    assert abs(serial_energy.mean() - simd_energy.mean()) < 0.15 * simd_energy.std()
    assert serial_energy.std() == pytest.approx(simd_energy.std(), rel=0.1)
    assert serial_energy[0, -1] == pytest.approx(
        cl.energy(model, serial.posterior["z"][0, -1].to_numpy())
    )


@pytest.mark.parametrize("k", [2, 3, 9])
def test_serial_kernel_matches_exact_distribution(k):
    model = cl.models.modularity(nx.wheel_graph(9), k, beta=2, known=dict.fromkeys(range(4, 9), 0))
    exact = cl.exact(model)
    idata = cl.sample(model, 3000, tune=10, betas=[2], **SERIAL)
    assert compute_max_z_score(idata, (exact.labels, np.log(exact.probabilities)), 1) < 5


@pytest.mark.parametrize("graph", [UNIT_WEIGHTS, SIGNS])
def test_annealing_kernel_energy_matches_recomputation(graph):
    kernel = CompiledKernel(get_target(cl.models.max_cut(graph, known={1: "a"})).energy)
    batch = Batch(kernel.to_annealing(), 32, np.ones(1), np.random.default_rng(0))
    assert batch.kernel is not kernel
    batch.set_labels(
        [np.minimum(np.arange(300), 1) * (np.arange(300) != 1)]
    )  # the hub's worst case
    for cooling in [], [0.0], np.geomspace(0.5, 20, 30):
        batch.run_sweeps(np.array(cooling), 1)
        assert batch.replicas.energy == pytest.approx(compute_energies(kernel, batch.get_labels()))
        assert not batch.get_labels()[:, 1].any()


def test_large_graph_with_many_groups_uses_single_rung():
    graph = cl.simulate.planted_partition(2000, 20, 200, 2, random_seed=0)
    idata = cl.sample(cl.models.modularity(graph, 20, beta=3), 100, tune=50, **SERIAL)
    assert idata.tempering.sizes["rung"] == 1
    assert cl.diagnose(idata).converged and cl.overlap(idata, graph.truth) > 0.99

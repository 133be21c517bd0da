"""Numerical robustness of each kernel to extreme terms and energy scales."""

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import clusterable as cl
from tests.harness import check_extreme_terms, compute_max_z_score

PATH, POINTS = nx.path_graph(4), np.array([[0.0], [0.7], [2], [3.1]])
GRAPH = sparse.csr_array(nx.to_numpy_array(PATH) * np.add.outer(*[np.sqrt(range(4))] * 2))
LINKED = cl.Prior(apart=[(2, 3)])


@pytest.mark.parametrize(
    "build",
    [
        lambda: cl.models.ising(PATH, beta=0.4),
        lambda: cl.models.modularity(PATH, 3),
        lambda: cl.models.modularity(
            nx.path_graph(9), 9, beta=6, known=dict.fromkeys(range(3, 9), 0)
        ),
        lambda: cl.models.modularity(PATH, 3, known=LINKED),
        lambda: cl.models.bisection(PATH, beta=0.3),
        lambda: cl.models.kmeans(POINTS, 2),
        lambda: cl.models.kmeans(POINTS * 100, 2, beta=0.01 / 100),
        lambda: cl.models.sbm(PATH, 2, affinity=[[3, 1], [1, 2]], sizes=[0.4, 0.6]),
        lambda: cl.models.noisy_correlation(PATH, 2, p=0.3),
        lambda: cl.models.kmedian(POINTS, 2),
        lambda: cl.models.mixture(POINTS, 2),
    ],
)
@pytest.mark.slow
def test_kernels_handle_extreme_user_terms(build):
    check_extreme_terms(build)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
@pytest.mark.parametrize(
    "build",
    [
        lambda unit: cl.models.kmeans(POINTS * unit**0.5, 2, beta=1 / unit),
        lambda unit: cl.models.kmedian(POINTS * unit, 2, beta=1 / unit),
        lambda unit: cl.models.modularity(GRAPH * unit, 3, beta=1 / unit),
        lambda unit: cl.models.bisection(GRAPH * unit, beta=0.3 / unit),
    ],
)
def test_results_are_invariant_to_energy_scale(build, unit):
    exact, model = cl.exact(build(1.0)), build(unit)
    reference = exact.labels, np.log(exact.probabilities)
    for betas in None, [float(model["beta"].get_value())]:
        assert (
            compute_max_z_score(
                cl.sample(model, 500, tune=50, betas=betas, cores=1, random_seed=0), reference
            )
            < 5
        )
    min_energy = cl.optimize(model, cores=1, random_seed=0).energy
    assert min_energy / unit == pytest.approx(exact.energies.min())


def test_outlier_preserves_distribution_of_other_points():
    near, far = cl.models.kmeans(POINTS, 2), cl.models.kmeans(np.vstack([POINTS, [[1e12]]]), 3)
    exact, idata = cl.exact(near), cl.sample(far, 1000, tune=200, cores=1, random_seed=0)
    labels = idata.posterior["z"].to_numpy()
    assert compute_max_z_score(labels[..., :4], (exact.labels, np.log(exact.probabilities))) < 5
    recounted = [cl.energy(far, row) for row in labels[0, :50]]
    assert idata.sample_stats["energy"][0, :50].to_numpy() == pytest.approx(recounted)

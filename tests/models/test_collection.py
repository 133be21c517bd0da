"""Every model, and each move alone, against enumeration and PyMC's own log-density."""

from inspect import isfunction

import networkx as nx
import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import stats

import clusterable as cl
from clusterable.inference.evaluation import compute_energies
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.inference.moves.moves import build_move_state
from clusterable.models.pymc.target import get_target
from tests.harness import check_model, encode_partitions

POINTS = np.array([[0, 0], [1, 0.3], [0.4, 1.5], [2.6, 2], [3, 0.7]])
GRAPH = nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)])
SIGNED = nx.Graph()
SIGNED.add_weighted_edges_from([(0, 1, 1), (1, 2, 1), (0, 2, -1), (2, 3, -1), (3, 4, 1), (1, 4, 1)])
models = cl.models


def compute_max_cluster_weight(labels):
    return (pt.eq(labels[:, None], labels) * np.arange(5) / 2).sum(axis=1).max()


CASES = {
    "bisection": lambda: models.bisection(nx.lollipop_graph(3, 3), beta=0.3),
    "colouring": lambda: models.colouring(GRAPH, 3, beta=0.8),
    "continuous_kcenter": lambda: models.continuous_kcenter(POINTS[:, :1], 3, beta=3),
    "continuous_kmedian": lambda: models.continuous_kmedian(POINTS[:, :1], 3),
    "correlation": lambda: models.correlation(SIGNED, beta=0.8),
    "custom": lambda: models.custom(POINTS, 3, compute_max_cluster_weight),
    "diameter": lambda: models.diameter(POINTS, 3, beta=1.5),
    "exemplars": lambda: models.exemplars(POINTS, price=[1, 2, 1.5, 3, 0.5]),
    "gaussian_mixture": lambda: models.gaussian_mixture(POINTS, 3, covariance="full"),
    "ising": lambda: models.ising(SIGNED, beta=0.4),
    "kcenter": lambda: models.kcenter(POINTS, 3, beta=1.5),
    "kernel_kmeans": lambda: models.kernel_kmeans(POINTS, 3, beta=4),
    "kmeans": lambda: models.kmeans(POINTS, 3, beta=0.5),
    "kmedian": lambda: models.kmedian(POINTS, 3, metric="manhattan"),
    "max_cut": lambda: models.max_cut(POINTS, beta=0.4),
    "max_sum": lambda: models.max_sum(POINTS, 3, beta=2),
    "min_sum": lambda: models.min_sum(POINTS, 3, beta=0.6),
    "mixture": lambda: models.mixture(np.column_stack([POINTS, [0, 1, np.nan, 1, 0]])),
    "modularity": lambda: models.modularity(GRAPH, 3),
    "noisy_correlation": lambda: models.noisy_correlation(SIGNED, p=0.3),
    "pair_cost": lambda: models.pair_cost(SIGNED, 3, beta=0.8),
    "planted_partition": lambda: models.planted_partition(GRAPH, 2, c_in=3, c_out=1.5),
    "sbm": lambda: models.sbm(GRAPH, 2, affinity=[[3, 1], [1, 2]], sizes=[0.4, 0.6]),
    "strict_separation": lambda: models.strict_separation(POINTS, 3, beta=1.5),
    "variance_ratio": lambda: models.variance_ratio(POINTS, 3, beta=0.4),
    "worst_pair_ratio": lambda: models.worst_pair_ratio(POINTS, 3, beta=1.5),
}
MOVES = {"heat_bath": False, "exchanges": 0, "merge_splits": 0}


def build_scalar_batch(model, replica_count, beta, only_move=None):
    target = get_target(model)
    kernel = CompiledKernel(target.energy, target.get_initial_parameters())
    kernel.vector, kernel.width = None, 1
    batch = Batch(kernel, replica_count, np.array([beta]), np.random.default_rng(0))
    if only_move:
        disabled_moves = {move: off for move, off in MOVES.items() if move != only_move}
        batch.state = build_move_state(target.energy, replica_count)._replace(**disabled_moves)
    return kernel, batch


def test_cases_cover_all_models():
    assert set(CASES) == {name for name in models.__all__ if isfunction(getattr(models, name))}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_model_passes_checks(name):
    check_model(CASES[name]())


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("name", CASES)
def test_each_move_preserves_exact_distribution(name, move):
    model = CASES[name]()
    target, exact = get_target(model), cl.exact(model)
    if not getattr(build_move_state(target.energy, 1), move):
        assert target.energy.space.sizes is not None
        return
    states, position = np.unique(encode_partitions(exact.labels, 0), return_inverse=True)
    expected = 4000 * np.bincount(position, exact.probabilities)
    starts = np.random.default_rng(1).choice(exact.labels, 4000, p=exact.probabilities)

    def compute_pvalue(beta):
        _, batch = build_scalar_batch(model, 4000, beta, move)
        batch.set_labels(starts)
        batch.run_sweeps(np.ones(1), 30)
        observed = np.bincount(
            np.searchsorted(states, encode_partitions(batch.get_labels(), 0)), minlength=len(states)
        )
        common = expected > 5  # the test needs rare states pooled, here with the first
        pools = np.where(common, np.cumsum(common) - 1, 0)
        return stats.chisquare(np.bincount(pools, observed), np.bincount(pools, expected)).pvalue

    assert compute_pvalue(target.beta) > 1e-4
    assert compute_pvalue(target.beta / 2) < 1e-4


GRID = np.random.default_rng(0).integers(5, size=(40, 2))  # many ties and duplicates


@pytest.mark.parametrize(
    "name",
    [
        "diameter",
        "exemplars",
        "gaussian_mixture",
        "kcenter",
        "kmedian",
        "min_sum",
        "strict_separation",
        "variance_ratio",
        "worst_pair_ratio",
    ],
)
def test_move_costs_and_initial_labels_handle_ties(name):
    model = getattr(models, name)(GRID, *([] if name == "exemplars" else [4]))
    kernel, batch = build_scalar_batch(model, 20, 3.0)
    # Merge and split would recount the running energy.
    batch.state = build_move_state(kernel.energy, 20)._replace(merge_splits=0)
    batch.randomize_labels()
    batch.run_sweeps(np.ones(1), 10)
    recounted = compute_energies(kernel, batch.get_labels())
    assert batch.replicas.energy == pytest.approx(recounted)

    logp = model.compile_logp()
    for initial_labels in (kernel.draw_initial_labels(batch.rng) for _ in range(6)):
        expected = kernel.energy.space.partition_log_prior(initial_labels) - cl.energy(
            model, initial_labels
        )
        assert logp({"z": initial_labels.astype(np.int8)}) == pytest.approx(expected)


def test_merge_split_escapes_heat_bath_local_minimum():
    centers = np.repeat([[0, 0], [30, 0], [30, 10]], 15, axis=0)
    model = models.kmedian(centers + np.random.default_rng(0).normal(size=(45, 2)), 3)
    best = cl.energy(model, np.repeat([0, 1, 2], 15))
    escape_rates = {}
    for move in ("heat_bath", "merge_splits"):
        _, batch = build_scalar_batch(model, 20, 5.0, move)
        batch.set_labels([np.repeat([0, 1, 2], [8, 7, 30])])
        batch.run_sweeps(np.ones(1), 300)
        escape_rates[move] = np.mean(batch.replicas.energy < 1.1 * best)
    assert escape_rates["heat_bath"] == 0
    assert escape_rates["merge_splits"] > 0.8

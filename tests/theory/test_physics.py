from itertools import product

import networkx as nx
import numpy as np
import pytest

from clusterable.errors import InputError
from clusterable.models.partitions import compute_partition_distance
from clusterable.theory import physics
from clusterable.theory.physics import walk_tree
from clusterable.theory.physics.colouring import propagate_colors


@pytest.mark.parametrize(("n", "links"), [(300, 10), (12, 2), (30, 5), (30, 9), (9, 3)])
def test_planted_colouring_is_regular_between_classes(n, links):
    graph = physics.planted_colouring(n, links, random_seed=0)
    members = np.eye(3)[graph.truth]
    assert np.array_equal(graph.adjacency @ members, links * (1 - members))


@pytest.mark.parametrize("bias", [1e-3, 1e-7])
def test_bpcol_requires_balanced_initialization(bias):
    rng = np.random.default_rng(0)
    balanced = independent = 0
    for _ in range(20):
        graph = physics.planted_colouring(300, 10, random_seed=rng)
        balanced += physics.bpcol(graph, starts=1, sweeps=40, bias=bias, random_seed=rng).proper
        independent += (
            propagate_colors(graph.adjacency, rng.integers(3, size=300), 40, bias)[1] == 0
        )
    assert balanced >= 15
    assert independent <= 2


def test_bpcol_recovers_planted_classes_and_reports_failure():
    graph = physics.planted_colouring(300, 10, random_seed=1)
    assert compute_partition_distance(physics.bpcol(graph, random_seed=1).labels, graph.truth) == 0
    failure = physics.bpcol(nx.complete_graph("abcd"), starts=3, random_seed=1)
    assert (failure.proper, failure.starts, list(failure.labels.index)) == (False, 3, list("abcd"))


def make_factor_tree(rng):
    sizes = dict(zip("abcdef", [2, 3, 4, 2, 3, 2], strict=True))
    scopes = ["abc", "cd", "ed", "a", "e", "fb"]
    tables = [rng.random([sizes[name] for name in scope]) for scope in scopes]
    return [(tuple(s), t * (t > 0.15)) for s, t in zip(scopes, tables, strict=True)], scopes


@pytest.mark.parametrize("damping", [0, 0.3])
@pytest.mark.parametrize(("maximise", "total"), [(False, np.sum), (True, np.max)])
def test_sum_product_is_exact_on_a_tree(maximise, total, damping):
    factors, scopes = make_factor_tree(np.random.default_rng(0))
    joint = np.einsum(",".join(scopes) + "->abcdef", *(table for _, table in factors))
    beliefs = physics.sum_product(factors, maximise=maximise, damping=damping)
    assert beliefs.converged
    assert beliefs.log_z == pytest.approx(np.log(total(joint)))
    for axis, name in enumerate("abcdef"):
        marginal = total(joint, axis=tuple(set(range(6)) - {axis}))
        assert beliefs.marginals[name] == pytest.approx(marginal / marginal.sum(), abs=1e-8)


def test_sum_product_reports_non_convergence():
    factors, _ = make_factor_tree(np.random.default_rng(0))
    assert not physics.sum_product(factors, max_sweeps=2).converged


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([("a", [1, 0]), ("ab", np.eye(2)), ("b", [0, 1])], "contradict"),
        ([("a", [1, 1]), ("a", [1, 1, 1])], "both 2 and 3"),
        ([("ab", [1, 1])], "one axis"),
        ([("a", [1, -1])], "non-negative"),
        ([], "at least one"),
    ],
)
def test_sum_product_rejects_bad_factors(factors, message):
    with pytest.raises(InputError, match=message):
        physics.sum_product(factors)


def test_tree_reconstruction_matches_enumeration():
    error, channel = 0.2, np.array([[0.8, 0.2], [0.2, 0.8]])
    levels = physics.tree_reconstruction(2, error, 3, random_seed=0)
    leaves, sums = np.eye(2), np.array([1, -1])
    for level in (1, 2, 3):
        leaves = np.array([np.outer(row, row).ravel() for row in channel @ leaves])
        sums = np.add.outer(sums, sums).ravel()
        result = levels.sel(level=level)
        assert result.total_variation == pytest.approx(
            abs(leaves[0] - leaves[1]).sum() / 2, abs=5e-3
        )
        assert result.lower_bound == pytest.approx((leaves[0] @ sums) ** 2 / (leaves[0] @ sums**2))


def test_root_is_reconstructible_only_below_threshold():
    assert physics.reconstruction_threshold(2) == pytest.approx(0.146447, abs=1e-6)
    below, above = (
        physics.tree_reconstruction(2, error, 100, size=5000, random_seed=0).isel(level=-1)
        for error in (0.1, 0.2)
    )
    assert below.lower_bound == pytest.approx((2 * 0.8**2 - 1) / 0.8**2)
    assert below.lower_bound < below.total_variation < 0.9
    assert above.total_variation < 1e-4


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (nx.cycle_graph(3), 1 / 4),
        (nx.cycle_graph(4), 2 / 7),
        (nx.cycle_graph(5), 3 / 11),
        (nx.petersen_graph(), 9 / 38),
    ],
)
def test_hard_core_reference_values(graph, expected):
    assert physics.hard_core_occupation(graph).to_numpy() == pytest.approx(expected)


def test_walk_tree_bounds_tighten_with_depth():
    graph = nx.gnm_random_graph(11, 22, seed=0)
    sets = np.array(list(product((0, 1), repeat=11)))
    independent = ((sets @ nx.to_numpy_array(graph)) * sets).sum(axis=1) == 0
    weights = independent * 1.7 ** sets.sum(axis=1)
    exact = weights @ sets / weights.sum()
    widths = []
    for depth in (1, 2, 4, 6, None):
        bounds = physics.hard_core_occupation(graph, 1.7, depth=depth)
        assert (bounds.lower - 1e-12 <= exact).all() and (exact <= bounds.upper + 1e-12).all()
        widths.append((bounds.upper - bounds.lower).max())
    assert (np.diff(widths) < 0).all() and widths[-1] == 0


def test_walk_tree_accepts_ids_and_enforces_max_walks(monkeypatch):
    grid = nx.grid_2d_graph(6, 6)
    assert list(physics.hard_core_occupation(grid, depth=3, items=[(0, 1)]).index) == [(0, 1)]
    with pytest.raises(InputError, match="no item 'x'"):
        physics.hard_core_occupation(grid, items=["x"])
    monkeypatch.setattr(walk_tree, "MAX_WALKS", 1000)
    with pytest.raises(InputError, match="smaller depth"):
        physics.hard_core_occupation(grid)


def test_glauber_matches_exact_decay_and_energy_on_ring():
    n, beta = 10, 0.5
    run = physics.glauber(nx.cycle_graph(n), beta, sweeps=60, start=1, chains=2000, random_seed=0)
    decay = (1 - (1 - np.tanh(2 * beta)) / n) ** (n * run.sweep)
    assert abs(run.magnetisation.mean("chain") - decay).max() < 0.05
    cosh, sinh = np.cosh(beta), np.sinh(beta)
    energy = -n * (cosh ** (n - 1) * sinh + sinh ** (n - 1) * cosh) / (cosh**n + sinh**n)
    assert run.energy.isel(sweep=slice(20, None)).mean() == pytest.approx(energy, abs=0.07)


def test_glauber_orders_the_square_lattice_only_above_the_critical_beta():
    lattice, critical = nx.grid_2d_graph(32, 32, periodic=True), np.log(1 + np.sqrt(2)) / 2
    hot, cold = (
        physics.glauber(lattice, beta, start=1, random_seed=0).magnetisation[0, 200:].mean()
        for beta in (0.85 * critical, 1.15 * critical)
    )
    assert abs(hot) < 0.1
    assert cold == pytest.approx((1 - np.sinh(2.3 * critical) ** -4) ** (1 / 8), abs=0.01)


def test_glauber_does_not_depend_on_the_cores():
    first, second = (
        physics.glauber(nx.petersen_graph(), 0.3, sweeps=9, chains=3, cores=cores, random_seed=0)
        for cores in (1, 2)
    )
    assert first.identical(second)

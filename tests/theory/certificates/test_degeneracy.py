import networkx as nx
import numpy as np
import pytest

import clusterable as cl
from clusterable.models.partitions import compute_partition_distance, enumerate_partitions
from clusterable.theory.certificates import degeneracy, non_degeneracy
from clusterable.theory.criteria.validity import compute_sum_of_squares

LINE = np.array([[0.0], [1], [2], [10], [11], [15]])


def make_blobs(n, gap, seed, k=2):
    return np.random.default_rng(seed).normal(size=(n, k)) + gap * np.eye(k)[np.arange(n) % k]


def assert_valid_rival(model, result, factor, distance):
    assert not result.holds
    assert cl.energy(model, result.rival) == pytest.approx(result.rival_energy)
    assert result.rival_energy <= factor * result.energy + 1e-9
    rival_distance = compute_partition_distance(result.rival.to_numpy(), result.labels.to_numpy())
    assert rival_distance == result.rival_distance
    assert rival_distance >= distance - 1e-9 or result.rival_energy == pytest.approx(result.energy)


def test_non_degeneracy_matches_known_thresholds():
    model = cl.models.kmeans(LINE, 2)
    for distance, threshold in (1 / 6, 4.421875), (1 / 3, 6.925):
        assert non_degeneracy(model, threshold - 1e-6, distance).holds
        result = non_degeneracy(model, threshold, distance)
        assert_valid_rival(model, result, threshold, distance)
        assert result.kind == "exact"


def test_tie_violates_non_degeneracy_at_any_distance():
    result = non_degeneracy(cl.models.kmeans([[0.0], [0], [5], [10], [10]], 2), 1, 0.9)
    assert (result.holds, result.rival_distance) == (False, pytest.approx(0.2))


def test_non_degeneracy_handles_negative_energy():
    model = cl.models.ising(nx.path_graph(6))  # -5, and -3 with one edge cut
    assert non_degeneracy(model, 1.3, 0.5).holds and not non_degeneracy(model, 1.4, 0.5).holds


@pytest.mark.slow
def test_enumeration_and_search_match_definition(monkeypatch):
    rows, expected = enumerate_partitions(9, 2), []
    for seed in range(8):
        points = make_blobs(9, seed, seed)
        energies = np.array([compute_sum_of_squares(points, row) for row in rows])
        near_optimal = rows[energies <= 2 * energies.min()]
        expected.append(
            all(
                compute_partition_distance(row, rows[energies.argmin()]) < 0.2
                for row in near_optimal
            )
        )
        model = cl.models.kmeans(points, 2)
        assert non_degeneracy(model, 2, 0.2).holds == expected[-1]
        with monkeypatch.context() as patch:
            patch.setattr(degeneracy, "_is_enumerable", lambda space: False)
            searched = non_degeneracy(model, 2, 0.2, random_seed=0)
        assert (searched.holds, searched.kind) == (expected[-1], "estimate")
    assert any(expected) and not all(expected)


def test_search_returns_estimate_and_valid_rival():
    result = non_degeneracy(
        cl.models.kmeans(make_blobs(300, 10, 0, 3), 3), 1.1, 0.05, random_seed=0
    )
    assert (result.holds, result.kind, result.rival) == (True, "estimate", None)
    model = cl.models.kmeans(make_blobs(300, 0, 0), 2)
    assert_valid_rival(model, non_degeneracy(model, 1.1, 0.2, random_seed=0), 1.1, 0.2)


def test_certificate_proves_violation():
    model = cl.models.max_cut(nx.complete_bipartite_graph(3, 30))
    assert non_degeneracy(model, 2, 0.1, random_seed=0).holds
    model = cl.models.max_cut(nx.cycle_graph(31))
    proof = cl.certificates.certify(model, np.arange(31) % 2, random_seed=0)
    result = non_degeneracy(model, 1.1, 0.1, certificate=proof, random_seed=0)
    assert_valid_rival(model, result, 1.1, 0.1)
    assert result.kind == "bound"


def test_rivals_respect_known_labels_and_sizes():
    model = cl.models.bisection(nx.cycle_graph(40), known={0: "a", 20: "b"})
    result = non_degeneracy(model, 1, 0.1, random_seed=0)
    assert (result.rival[0], result.rival[20], (result.rival == "a").sum()) == ("a", "b", 20)
    assert result.rival_energy == result.energy == -36

"""Certificates against brute force in exact arithmetic, on data spanning 15 orders of magnitude."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

import clusterable as cl
from clusterable.inference.optimize import sdp
from clusterable.models.partitions import compute_partition_distance, enumerate_partitions
from clusterable.theory.certificates import optimality

N, DECADES = 6, (-15, -8, 8, 15)
PAIRS, BIPARTITIONS = list(combinations(range(N), 2)), enumerate_partitions(N, 2)
CUTS = np.vstack([BIPARTITIONS, np.zeros(N, int)])
to_fractions = np.vectorize(Fraction, otypes=[object])


def make_line_points(decade):
    """Return 1-D points with one outlier, or two points that nearly coincide."""
    points = np.random.default_rng(decade + 20).uniform(0, 9, N)
    points[:2] = 0, 10.0**decade * 1.1
    return points


def make_weights(decade, signed=True):
    rng = np.random.default_rng(decade + 20)
    upper = np.triu(rng.uniform(-2 if signed else 0.1, 2, (N, N)), 1)
    upper[0, 1] *= 10.0**decade
    return upper + upper.T


def list_clusters(row):
    return [np.flatnonzero(row == name) for name in set(row)]


def list_within_values(matrix, row):
    return [matrix[i, j] for i, j in PAIRS if row[i] == row[j]]


def compute_scatter(distances, row):
    return sum(
        (distances[np.ix_(members, members)] ** 2).sum() / (2 * len(members))
        for members in list_clusters(row)
    )


POINT_OBJECTIVES = {
    "kmeans": compute_scatter,
    "min_sum": lambda distances, row: sum(list_within_values(distances, row)),
    "kmedian": lambda distances, row: sum(
        min(distances[np.ix_(b, b)].sum(0)) for b in list_clusters(row)
    ),
    "diameter": lambda distances, row: max(list_within_values(distances, row)),
    "worst_pair_ratio": lambda distances, row: (
        max(list_within_values(distances, row))
        / min(distances[i, j] for i, j in PAIRS if row[i] != row[j])
    ),
}
GRAPH_OBJECTIVES = {
    "max_cut": lambda w, row: sum(list_within_values(w, row)),
    "ising": lambda w, row: w.sum() / 2 - 2 * sum(list_within_values(w, row)),
    "correlation": lambda w, row: w[w > 0].sum() / 2 - sum(list_within_values(w, row)),
}


def assert_valid_certificate(proof, exact_energy, energies):
    min_energy = min(energies)
    slack = Fraction(1e-14) * abs(min_energy)
    assert proof.energy == pytest.approx(float(exact_energy), rel=1e-12, abs=0)
    assert proof.lower_bound <= min_energy + slack
    assert not proof.optimal or exact_energy <= min_energy + slack
    assert not proof.unique or (exact_energy == min_energy and energies.count(min_energy) == 1)


def check_best_two(certify, rows, energies, monkeypatch=None):
    best, second = np.argsort(energies)[:2]
    for index in best, second:
        assert_valid_certificate(certify(rows[index]), energies[index], energies)
    if monkeypatch:
        assert certify(rows[best]).optimal
        monkeypatch.setattr(optimality, "MAX_ENUMERATED", 0)
        check_best_two(certify, rows, energies)


@pytest.mark.parametrize("decade", DECADES)
@pytest.mark.parametrize("name", POINT_OBJECTIVES)
def test_objectives_on_points(name, decade, monkeypatch):
    points, rows = make_line_points(decade), enumerate_partitions(N, 3)
    distances = abs(to_fractions(points)[:, None] - to_fractions(points))
    energies = [POINT_OBJECTIVES[name](distances, row) for row in rows]
    model = getattr(cl.models, name)(points[:, None], 3)
    check_best_two(lambda row: cl.certificates.certify(model, row), rows, energies, monkeypatch)
    min_energy, best = min(energies), rows[np.argmin(energies)]
    if energies.count(min_energy) == 1:
        partition_distances = np.array([compute_partition_distance(row, best) for row in rows])
        rival = min(np.array(energies)[partition_distances > 0.3]) / min_energy
        assert cl.certificates.approximation_stability(model, 1.5).upper == pytest.approx(
            partition_distances[np.array(energies) <= 1.5 * min_energy].max()
        )
        assert cl.certificates.rival_factor(model, 0.3).lower == pytest.approx(float(rival))
        if name == "kmeans":
            table = cl.criteria.clusterability(points[:, None], 3, factor=1)
            assert table.loc["target", "value"] == 0
            assert cl.optimize(model, cores=1, random_seed=0).energy == pytest.approx(
                float(min_energy)
            )


@pytest.mark.parametrize("decade", DECADES)
@pytest.mark.parametrize("name", GRAPH_OBJECTIVES)
def test_objectives_on_graphs(name, decade, monkeypatch):
    graph, rows = make_weights(decade), enumerate_partitions(N) if name == "correlation" else CUTS
    energies = [GRAPH_OBJECTIVES[name](to_fractions(graph), row) for row in rows]
    model = getattr(cl.models, name)(sparse.csr_array(graph))
    assert not cl.certificates.certify(model, rows[np.argsort(energies)[5]]).optimal
    check_best_two(lambda row: cl.certificates.certify(model, row), rows, energies, monkeypatch)


@pytest.mark.parametrize("decade", DECADES)
def test_algorithms_return_valid_certificates(decade):
    certificates = cl.certificates
    for solve, name, graph in [
        (certificates.spectral_cut, "max_cut", make_weights(decade)),
        (certificates.greedy_cut, "max_cut", make_weights(decade, signed=False)),
        (certificates.mathieu_schudy, "correlation", make_weights(decade)),
    ]:
        rows, energy = (
            enumerate_partitions(N) if name == "correlation" else CUTS,
            GRAPH_OBJECTIVES[name],
        )
        result = solve(sparse.csr_array(graph), random_seed=0)
        energies = [energy(to_fractions(graph), row) for row in rows]
        assert_valid_certificate(
            result, energy(to_fractions(graph), result.labels.to_numpy()), energies
        )
    graph = make_weights(decade, signed=False)
    stability_result = certificates.cut_stability(sparse.csr_array(graph))
    uncut = [
        sum(list_within_values(to_fractions(graph), row))
        for row in [stability_result.labels.to_numpy(), *CUTS]
    ]
    assert uncut[0] == min(uncut) and stability_result.stability.lower >= 1


@pytest.mark.parametrize("decade", DECADES)
def test_alpha_gamma_ratios(decade):
    points, row = make_line_points(decade), np.array([0, 0, 1, 1, 1, 1])
    distances = abs(to_fractions(points)[:, None] - to_fractions(points))
    means = np.column_stack(
        [distances[:, members].sum(axis=1) / len(members) for members in list_clusters(row)]
    )
    ratio = min(means[range(N), 1 - row] / means[range(N), row])
    assert cl.certificates.alpha_gamma(points[:, None], row).ratio == pytest.approx(float(ratio))


def test_integer_bad_item_limit_is_not_rounded_up():
    points = np.r_[np.arange(5), 1e4 + np.arange(5)][:, None] * 1.0
    result = cl.certificates.balcan_blum_gupta(points, 2, factor=2, error=0.05)
    assert result.bad_items_allowed == 3 and result.succeeded


def test_solver_non_convergence_is_reported(monkeypatch):
    monkeypatch.setattr(sdp, "_MAX_ITERATIONS", 20)
    graph = sparse.csr_array(make_weights(0))
    relaxed = cl.certificates.correlation_sdp(graph)
    min_energy = min(
        GRAPH_OBJECTIVES["correlation"](make_weights(0), row) for row in enumerate_partitions(N)
    )
    assert not relaxed.converged and relaxed.lower_bound <= min_energy
    with pytest.raises(cl.InputError, match="did not converge"):
        cl.coherence(cl.models.correlation(graph), method="sdp")

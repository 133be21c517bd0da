import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import clusterable as cl
from clusterable.theory import certificates
from clusterable.theory.certificates import optimality

TOY = np.array([[0.0], [1], [2], [10], [11], [15]])
SQUARE = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


def make_weighted_graph(seed):
    graph, rng = nx.gnp_random_graph(8, 0.45, seed), np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: rng.uniform(0.5, 2) for edge in graph.edges}, "weight")
    return graph


@pytest.mark.parametrize(
    "build",
    [
        lambda seed: cl.models.max_cut(make_weighted_graph(seed)),
        lambda seed: cl.models.ising(make_weighted_graph(seed)),
        lambda seed: cl.models.colouring(make_weighted_graph(seed), 3),
        lambda seed: cl.models.correlation(make_weighted_graph(seed)),
        lambda seed: cl.models.modularity(make_weighted_graph(seed), 2),
        lambda seed: cl.models.modularity(make_weighted_graph(seed), None),
        lambda seed: cl.models.planted_partition(make_weighted_graph(seed), 2, c_in=6, c_out=1),
        lambda seed: cl.models.min_sum(np.random.default_rng(seed).normal(size=(8, 2)) ** 3, 2),
        lambda seed: cl.models.kmeans(np.random.default_rng(seed).normal(size=(8, 2)) ** 3, 3),
    ],
)
def test_bounds_agree_with_enumeration(build, monkeypatch):
    min_gap = np.inf
    for seed in range(3):
        model = build(seed)
        exact = cl.exact(model)
        min_energy = exact.energies.min()
        second_best = np.where(exact.energies > min_energy + 1e-9, exact.energies, np.inf).argmin()
        for index in (exact.energies.argmin(), second_best):
            enumerated = certificates.certify(model, exact.labels[index])
            assert enumerated.optimal == (index != second_best)
            assert enumerated.lower_bound == pytest.approx(min_energy)
            with monkeypatch.context() as patch:
                patch.setattr(optimality, "MAX_ENUMERATED", 0)
                bounded = certificates.certify(model, exact.labels[index], random_seed=0)
            assert bounded.energy == pytest.approx(exact.energies[index])
            assert bounded.lower_bound <= min_energy + 1e-12
            assert (bounded.optimal <= enumerated.optimal) and (bounded.unique <= enumerated.unique)
            min_gap = min(min_gap, bounded.gap)
    assert min_gap < 0.01 * np.ptp(exact.energies)


def test_certificates_match_worked_example():
    model = cl.models.kmeans(TOY, 2)
    assert certificates.certify(model, list("aaabbb")).unique
    assert certificates.rival_factor(model, 1 / 6).lower == pytest.approx(4.421875)
    assert certificates.rival_factor(model, 1 / 3).lower == pytest.approx(6.925)
    assert certificates.approximation_stability(model, 4.4).upper == 0
    assert certificates.approximation_stability(model, 4.5).upper == pytest.approx(1 / 6)
    assert certificates.approximation_stability(model, 1, list("aabbbb")).upper == pytest.approx(
        1 / 6
    )
    # The costliest single move sends 15 to the other cluster.
    moved = np.var([0, 1, 2, 15]) * 4 + 0.5
    slope = certificates.robustness(model, list("aaabbb"), radius=1 / 6)
    assert (slope.lower, slope.kind) == (pytest.approx((moved - 16) / 16 * 6), "exact")


def test_square_has_two_optima():
    model = cl.models.kmeans(SQUARE, 2)
    result = certificates.certify(model, [0, 0, 1, 1])
    assert (result.optimal, result.unique) == (True, False)
    assert certificates.rival_factor(model, 0.5).lower == 1


def test_certify_rejects_infeasible_labels():
    bisection = cl.models.bisection(nx.path_graph(5))
    assert certificates.certify(bisection, [0, 0, 1, 1, 1]).optimal
    with pytest.raises(cl.InputError, match="sizes of at most"):
        certificates.certify(bisection, [0, 1, 1, 1, 1])
    with pytest.raises(cl.InputError, match="must have 3 clusters"):
        certificates.certify(cl.models.kmeans(TOY, 3), list("aaabbb"))


@pytest.mark.parametrize("k", [2, 3])
def test_proofs_with_known_labels_against_enumeration(k):
    proved = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        weights = np.triu(rng.integers(-3, 4, (13, 13)), 1).astype(float)
        known = dict(zip(rng.permutation(13)[:6].tolist(), "abaabb", strict=True))
        model = cl.models.colouring(sparse.csr_array(weights + weights.T), k, known=known)
        exact = cl.exact(model)
        order, min_energy = exact.energies.argsort(), exact.energies.min()
        for state in order[0], order[exact.energies[order] > min_energy][0]:
            proof = cl.certificates.certify(model, (exact.labels[state] + 1) % k, random_seed=0)
            assert proof.labels[list(known)].tolist() == list(known.values())
            assert proof.energy == pytest.approx(exact.energies[state])
            assert proof.lower_bound <= min_energy + 1e-9
            assert not proof.optimal or proof.energy == min_energy
            assert not proof.unique or (exact.energies == min_energy).sum() == 1
            proved += proof.optimal
    assert proved >= 3


def test_certify_rejects_labels_that_contradict_known():
    model = cl.models.max_cut(nx.path_graph(12), known={0: "a", 2: "b"})
    with pytest.raises(cl.InputError, match="contradict"):
        cl.certificates.certify(model, np.arange(12) % 2)
    model = cl.models.max_cut(nx.path_graph(12), known=["a"] * 12)
    assert cl.certificates.certify(model, ["a"] * 12).energy == 11

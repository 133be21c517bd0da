import networkx as nx
import numpy as np
import pytest

import clusterable as cl
from tests.harness import check_model


def add_weights(graph):
    for (first, second), weight in zip(graph.edges, np.cos(np.arange(99)) + 0.3, strict=False):
        graph[first][second]["weight"] = weight
    return graph


SPARSE = nx.gnm_random_graph(8, 8, seed=2)
MODELS = {
    "sparse": lambda: cl.models.bisection(SPARSE, beta=0.4),
    "odd, known and likely": lambda: cl.models.bisection(
        add_weights(nx.gnm_random_graph(9, 10, seed=1)),
        beta=0.6,
        known=cl.Prior({0: "a"}, likely={3: ("b", 0.8)}),
    ),
    "dense, stated sizes": lambda: cl.models.bisection(
        add_weights(nx.complete_graph(7)), beta=0.5, sizes={"few": 2, "many": 5}, known={1: "many"}
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_matches_enumeration(name):
    check_model(MODELS[name]())


def test_energy_equals_twice_cut_minus_total_weight():
    graph = nx.barbell_graph(5, 0)
    best = cl.optimize(cl.models.bisection(graph, known={0: "left", 9: "right"}), random_seed=0)
    assert best.energy == 2 * 1 - graph.number_of_edges()
    assert best.labels.tolist() == ["left"] * 5 + ["right"] * 5


@pytest.mark.parametrize("name", ["a", "b"])
def test_odd_n_allows_either_side_to_be_larger(name):
    known = {0: "a", 4: "b", 1: name, 2: name}
    labels = cl.optimize(cl.models.bisection(nx.path_graph(5), known=known), random_seed=0).labels
    assert labels.value_counts()[name] == 3


def test_balance_is_enforced_on_unequal_cliques():
    cliques = nx.disjoint_union(nx.complete_graph(30), nx.complete_graph(20))
    best = cl.optimize(cl.models.bisection(cliques), random_seed=0)
    assert best.energy == 2 * 5 * 25 - cliques.number_of_edges()


def test_ground_state_overlap_matches_cavity_theory():
    graph, known = cl.simulate.bisection(2000, 4, 1, rho=0.2, random_seed=0)
    model = cl.models.bisection(graph, known=known)
    idata = cl.sample(
        model, 20, tune=200, betas=np.geomspace(0.3, 3, 8), random_seed=0, progressbar=False
    )
    labels = idata.posterior["z"].to_numpy()
    assert (labels.sum(axis=-1) == 1000).all()
    assert (labels[..., known.index] == known.to_numpy()).all()
    overlap = 2 * np.delete(labels == graph.truth.to_numpy(), known.index, axis=-1).mean() - 1
    assert overlap == pytest.approx(cl.cavity.solve(4, 1, 0.2).m, abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": dict.fromkeys([0, 2, 4, 6, 7], "a")}, r"cluster sizes.*'a'.*\(0, 2, 4, 6, 7\)"),
        ({"sizes": {"a": 1, "b": 7}, "known": {2: "a", 3: "a"}}, r"room for 1.*\(2, 3\)"),
        ({"sizes": {"a": 1, "b": 7}, "known": {2: "c"}}, "3 names"),
        ({"sizes": (3, 4)}, "sum to the 8"),
        ({"sizes": 4}, "sum to the 8"),
        ({"known": cl.Prior(together=[(0, 1), (1, 2), (2, 3), (3, 4)])}, "sizes.*0, 1, 2, 3, 4"),
    ],
)
def test_invalid_input_raises(options, message):
    with pytest.raises(cl.InputError, match=message):
        cl.models.bisection(SPARSE, **options)

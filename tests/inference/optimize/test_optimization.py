import networkx as nx
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine

import clusterable as cl

KARATE = nx.Graph(nx.karate_club_graph().edges)


def test_optimize_reaches_karate_club_max_modularity():
    best = cl.optimize(cl.models.modularity(KARATE, 4), random_seed=0)
    groups = [set(members.index) for _, members in best.labels.groupby(best.labels)]
    assert nx.community.modularity(KARATE, groups) == pytest.approx(0.4198, abs=1e-4)
    assert best.energy == pytest.approx(78 * (1 - nx.community.modularity(KARATE, groups)))


@pytest.mark.parametrize("k", [3, 8])
def test_kmeans_is_no_worse_than_lloyd_restarts(k):
    wine = load_wine().data
    best = cl.optimize(cl.models.kmeans(wine, k), random_seed=0)
    assert best.energy <= KMeans(k, n_init=100, random_state=0).fit(wine).inertia_ * (1 + 1e-9)


@pytest.mark.parametrize("k", [None, 3])
def test_optimum_matches_enumeration_under_known_labels(k):
    weights = np.triu(np.random.default_rng(0).normal(size=(9, 9)), 1)
    model = cl.models.correlation(nx.from_numpy_array(weights), k, known={0: "a", 1: "b"})
    best = cl.optimize(model, random_seed=0)
    assert best.energy == pytest.approx(cl.exact(model).energies.min())
    assert best.energy == pytest.approx(cl.energy(model, best.labels))
    assert best.labels[[0, 1]].tolist() == ["a", "b"]


def test_seeded_result_is_independent_of_cores():
    model = cl.models.colouring(KARATE, 6)
    first, second = (cl.optimize(model, cores=cores, random_seed=0) for cores in (1, 2))
    assert first.energy == 0 and first.labels.equals(second.labels)


def test_optimize_stops_at_target_or_timeout():
    model = cl.models.max_cut(nx.cycle_graph(11))
    assert cl.optimize(model, target=1, seconds=1e6, random_seed=0).energy == 1
    assert cl.optimize(model, target=0, seconds=0.2, random_seed=0).energy == 1


@pytest.mark.parametrize(
    "options",
    [{"seconds": 0}, {"seconds": "1"}, {"cores": 0}, {"target": "low"}, {"target": np.nan}],
)
def test_optimize_rejects_invalid_options(options):
    with pytest.raises(cl.InputError, match=next(iter(options))):
        cl.optimize(cl.models.max_cut(KARATE), **options)


@pytest.mark.slow
def test_optimize_reaches_planted_energy_on_large_graph():
    graph = cl.simulate.planted_partition(60_000, 4, 30, 3, random_seed=0)
    model = cl.models.modularity(graph, 4)
    assert cl.optimize(model, random_seed=0).energy <= cl.energy(model, graph.truth)


@pytest.mark.parametrize(("k", "known"), [(None, None), (40, None), (None, {0: "a", 2: "a"})])
@pytest.mark.parametrize("build", [cl.models.correlation, cl.models.noisy_correlation])
def test_items_without_a_positive_path_are_not_merged(build, k, known):
    graph = nx.Graph([(2 * pair, 2 * pair + 1, {"weight": 1}) for pair in range(20)])
    graph.add_edge(1, 5, weight=-1)
    model = build(graph, k, known=known)
    best = cl.optimize(model, seconds=0.2, cores=1, random_seed=0)
    assert best.labels.nunique() == 20 - bool(known)
    assert best.energy == pytest.approx(cl.energy(model, best.labels, **best.parameters), abs=1e-9)
    assert not known or (best.labels[:4] == "a").all()

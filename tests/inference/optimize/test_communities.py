import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from clusterable.data.preprocessing.neighbors import build_jaccard_graph, find_neighbors
from clusterable.inference.optimize.communities import find_communities, maximize_modularity
from clusterable.models.partitions import enumerate_partitions


def test_karate_club_reaches_known_max_modularity():
    club = nx.Graph(list(nx.karate_club_graph().edges))
    weights = nx.to_scipy_sparse_array(club, range(34), dtype=float)
    scores = []
    for seed in range(5):
        labels = maximize_modularity(weights, 1, np.random.default_rng(seed))
        scores.append(
            nx.community.modularity(club, [np.flatnonzero(labels == c) for c in {*labels}])
        )
    assert max(scores) == pytest.approx(0.41979, abs=1e-5) and min(scores) > 0.41


def test_signed_weights_usually_reach_enumerated_optimum():
    rng, rows, hits = np.random.default_rng(0), enumerate_partitions(8), 0
    for _ in range(20):
        upper = np.triu(rng.normal(size=(8, 8)), 1)
        weights = sparse.csr_array(upper + upper.T)
        results = np.array([find_communities(weights, np.ones(8), 0, rng) for _ in range(6)])
        actual, expected = (
            ((z[:, :, None] == z[:, None]) * upper).sum((1, 2)).max() for z in (results, rows)
        )
        hits += actual == pytest.approx(expected)
    assert hits >= 17


@pytest.mark.parametrize("columns", [2, 20])
def test_neighbors_match_sorted_distances_and_exclude_self(columns):
    points = np.random.default_rng(0).normal(1e4, 1, (60, columns))
    points[:9] = points[0]
    distances, positions = find_neighbors(points, 5)
    assert distances == pytest.approx(np.sort(cdist(points, points))[:, 1:6], abs=1e-6)
    assert (positions != np.arange(60)[:, None]).all()
    graph = build_jaccard_graph(positions)
    first_set, second_set = {20, *positions[20]}, {positions[20, 0], *positions[positions[20, 0]]}
    direction_count = 1 + (20 in second_set)
    assert (
        graph[20, positions[20, 0]]
        == len(first_set & second_set) / len(first_set | second_set) * direction_count / 2
    )

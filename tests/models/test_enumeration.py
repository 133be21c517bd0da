"""Check every model against exact enumeration."""

import networkx as nx
import numpy as np
import pytest

import clusterable as cl
from tests.harness import check_model

LINE = np.array([0.0, 1, 2, 10, 11, 15])[:, None]
PLANE = np.random.default_rng(0).normal(size=(5, 2))


def make_graph(*weights):
    """Build a triangle with one pendant node and one isolated node."""
    graph = nx.empty_graph(5)
    edges = [(0, 1), (1, 2), (0, 2), (2, 3)]
    graph.add_weighted_edges_from(
        (*pair, weight) for pair, weight in zip(edges, weights, strict=True)
    )
    return graph


UNWEIGHTED, WEIGHTED, SIGNED = (
    make_graph(1, 1, 1, 1),
    make_graph(0.3, 1.7, 1, 2.2),
    make_graph(1, -2, 1, -1),
)
SIX_NODES = nx.disjoint_union(WEIGHTED, nx.empty_graph(1))
LINKED = cl.Prior({3: "a"}, {4: ("b", 0.8)}, together=[(0, 2, 0.7)], apart=[(1, 4, 0.9)])

MODELS = {
    "kmeans": lambda: cl.models.kmeans(LINE, 2, beta=0.02),
    "kmeans, three": lambda: cl.models.kmeans(PLANE, 3, beta=1.5),
    "kmeans, known": lambda: cl.models.kmeans(PLANE, 3, beta=1.5, known={1: "a"}),
    "kmeans, likely": lambda: cl.models.kmeans(PLANE, 2, known=cl.Prior(likely={0: ("a", 0.9)})),
    "kmeans, links": lambda: cl.models.kmeans(PLANE, 3, beta=1.5, known=LINKED),
    "modularity": lambda: cl.models.modularity(UNWEIGHTED, 2, beta=1.5),
    "modularity, weighted": lambda: cl.models.modularity(WEIGHTED, 3),
    "modularity, likely": lambda: cl.models.modularity(
        UNWEIGHTED, 3, known=cl.Prior({}, LINKED.likely), beta=2
    ),
    "modularity, many groups": lambda: cl.models.modularity(
        SIX_NODES, 6, known={0: 0, 5: 1}, beta=1.5
    ),
    "correlation, many groups": lambda: cl.models.correlation(
        nx.lollipop_graph(3, 3), 6, known={5: 0}
    ),
    "correlation": lambda: cl.models.correlation(SIGNED, 3),
    "correlation, free k": lambda: cl.models.correlation(SIGNED),
    "correlation, unsigned": lambda: cl.models.correlation(UNWEIGHTED),
    "correlation, known": lambda: cl.models.correlation(SIGNED, known={3: "a", 1: "b"}),
    "max_cut": lambda: cl.models.max_cut(SIGNED, beta=0.7),
    "ising": lambda: cl.models.ising(WEIGHTED, beta=0.4, known={0: "up"}),
    "colouring": lambda: cl.models.colouring(UNWEIGHTED, 4),
    "colouring, links": lambda: cl.models.colouring(UNWEIGHTED, 3, known=LINKED),
    "planted_partition": lambda: cl.models.planted_partition(UNWEIGHTED, 2, c_in=3, c_out=1),
}


@pytest.mark.parametrize("name", MODELS)
def test_model_matches_enumeration(name):
    check_model(MODELS[name]())

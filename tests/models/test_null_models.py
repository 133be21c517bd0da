import networkx as nx
import numpy as np

import clusterable as cl
from clusterable.models.simulate.null_models import rewire_edges


def make_weighted_graph():
    graph, rng = nx.barabasi_albert_graph(4000, 4, seed=0), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: rng.lognormal() for edge in graph.edges}, "weight")
    return cl.as_data(graph)


def test_rewire_edges_keeps_degrees_and_weights():
    graph = make_weighted_graph()
    before, after = graph.adjacency, rewire_edges(graph, np.random.default_rng(0)).adjacency
    assert np.array_equal(before.indptr, after.indptr) and not after.diagonal().any()
    assert np.array_equal(np.sort(before.data), np.sort(after.data))
    assert (before * after).nnz < 0.03 * before.nnz

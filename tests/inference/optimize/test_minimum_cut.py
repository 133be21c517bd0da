from itertools import product

import networkx as nx
import numpy as np
import pytest

import clusterable as cl


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("scale", [0, 1, 8])
def test_minimum_cut_matches_enumeration(seed, scale):
    graph, rng = nx.gnm_random_graph(11, 15, seed=seed), np.random.default_rng(seed)
    for edge in graph.edges:
        graph.edges[edge]["weight"] = np.exp(scale * rng.normal())
    sides = np.array([(0, 0, 1, *rest) for rest in product((0, 1), repeat=8)])
    cuts = ((sides @ nx.to_numpy_array(graph)) * (1 - sides)).sum(axis=1)
    min_cuts = sides[cuts <= cuts.min() * (1 + 1e-14)]
    result = cl.minimum_cut(graph, {0: "s", 1: "s", 2: "t"})
    assert result.weight == pytest.approx(cuts.min(), rel=1e-12)
    assert (min_cuts == (result.labels == "t").to_numpy()).all(axis=1).any()
    assert result.determined.tolist() == (min_cuts == min_cuts[0]).all(axis=0).tolist()


def test_few_known_labels_give_unbalanced_cut():
    graph, known = cl.simulate.bisection(4000, 4, 1, rho=0.05, random_seed=0)
    assert cl.minimum_cut(graph, known).labels.value_counts(normalize=True).max() > 0.9


def test_minimum_cut_requires_two_known_labels():
    with pytest.raises(cl.InputError, match="two names"):
        cl.minimum_cut(nx.path_graph(3), {0: "s"})

import numpy as np
import pytest
from scipy import stats

from clusterable.errors import InputError
from clusterable.models.simulate.planted_bisection import bisection


def test_degrees_weights_and_revealed_labels():
    graph, known = bisection(20_001, 4, 1, 0.2, J=2, K=stats.uniform(), random_seed=0)
    truth, edges = graph.truth.to_numpy(), graph.adjacency.tocoo()
    inside = truth[edges.row] == truth[edges.col]
    assert np.bincount(truth).tolist() == [10_001, 10_000]
    assert np.bincount(inside) / len(truth) == pytest.approx([1, 4], rel=0.03)
    assert (edges.data[inside] == 2).all()
    assert edges.data[~inside].mean() == pytest.approx(0.5, abs=0.01)
    assert (graph.adjacency != graph.adjacency.T).nnz == 0
    assert len(known) == pytest.approx(4000, rel=0.05)
    assert (known == truth[known.index]).all()


def test_degree_above_half_n_raises():
    with pytest.raises(InputError, match="twice alpha"):
        bisection(6, 4, 1)

import numpy as np
import pytest

from clusterable.errors import InputError
from clusterable.models import simulate

AFFINITY = np.array([[30.0, 4, 0], [4, 10, 12], [0, 12, 2]])
SIZES = [0.2, 0.3, 0.5]


@pytest.mark.parametrize("degrees", [None, np.linspace(0.2, 3, 20_000)])
def test_edge_counts_between_groups_match_the_affinity(degrees):
    n = 20_000
    graph = simulate.sbm(n, AFFINITY, SIZES, degrees=degrees, random_seed=0)
    members = np.eye(3)[graph.truth]
    group_weights = members.sum(0) if degrees is None else degrees @ members / degrees.mean()
    expected = AFFINITY * np.outer(group_weights, group_weights) / n
    assert (abs(members.T @ graph.adjacency @ members - expected) <= 5 * expected**0.5).all()
    np.testing.assert_allclose(members.mean(0), SIZES, atol=0.015)
    assert (graph.adjacency != graph.adjacency.T).nnz == 0
    assert not graph.adjacency.diagonal().any()
    assert set(graph.adjacency.data) == {1.0}


def test_degrees_scale_the_expected_degree():
    degrees = np.repeat([1.0, 3.0], 5000)
    graph = simulate.sbm(10_000, [[8.0]], [1], degrees=degrees, random_seed=1)
    np.testing.assert_allclose(graph.adjacency.sum(1).reshape(2, -1).mean(1), [4, 12], rtol=0.03)


def test_edge_probability_of_1_gives_cliques():
    graph = simulate.planted_partition(30, 3, 30, 0, random_seed=2)
    truth = graph.truth.to_numpy()
    np.testing.assert_array_equal(graph.adjacency.toarray() + np.eye(30), truth[:, None] == truth)


@pytest.mark.parametrize(
    ("affinity", "sizes", "cause"),
    [
        ([[1, 2], [3, 1]], [1, 1], "symmetric"),
        ([[1]], [1, 1], "2 x 2"),
        ([[1, 2], [2, 1]], [1, 0], "positive"),
        ([[99]], [1], "above 1"),
    ],
)
def test_invalid_parameters_raise(affinity, sizes, cause):
    with pytest.raises(InputError, match=cause):
        simulate.sbm(10, affinity, sizes)

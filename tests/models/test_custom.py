import cloudpickle
import networkx as nx
import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import sparse

import clusterable as cl
from clusterable.models.pymc.target import get_target
from tests.harness import check_model

RNG = np.random.default_rng(0)
VALUES, NOISE = RNG.normal(size=5), RNG.normal(size=(5, 5))
COSTS = NOISE + NOISE.T


def compute_kmeans_cost(z):
    """The k-means cost, written so that an empty cluster gives NaN."""
    members = pt.eq(z[:, None], np.arange(3))
    return VALUES @ VALUES - ((VALUES @ members) ** 2 / members.sum(axis=0)).sum()


def test_custom_matches_enumeration_and_kmeans():
    model = cl.models.custom(VALUES[:, None], 3, compute_kmeans_cost, beta=6)
    check_model(model)
    built_in = cl.exact(cl.models.kmeans(VALUES[:, None], 3, beta=6))
    assert cl.exact(model).log_z == pytest.approx(built_in.log_z)
    assert cl.optimize(model, random_seed=0).energy == pytest.approx(built_in.energies.min())
    assert get_target(cloudpickle.loads(cloudpickle.dumps(model))).energy.name == "custom"


def test_sample_raises_on_non_finite_objective():
    model = cl.models.custom(nx.path_graph(11), 2, lambda z: pt.log(pt.neq(z, z[0]).sum()))
    with pytest.raises(cl.InputError, match="must be finite"):
        cl.sample(model, random_seed=0, progressbar=False)


@pytest.mark.parametrize(
    ("objective", "cause"),
    [
        (3.0, "must be a function"),
        (lambda z: z * 2, "scalar"),
        (lambda z: pt.as_tensor(1.0), "depend on the labels"),
        (lambda z: compute_kmeans_cost(z) * pytensor.shared(2.0), "constants"),
        (lambda z: pt.log(-compute_kmeans_cost(z)), "finite"),
        (lambda z: VALUES @ z, "renamed"),
    ],
)
def test_invalid_objective_raises(objective, cause):
    with pytest.raises(cl.InputError, match=cause):
        cl.models.custom(VALUES[:, None], 3, objective)


@pytest.mark.parametrize("k", [3, None])
def test_pair_cost_matches_enumeration(k):
    check_model(cl.models.pair_cost(COSTS, k, beta=0.8))


def test_pair_cost_accepts_all_matrix_types():
    labels, ids = np.array([0, 1, 0, 0, 1]), list("abcde")
    expected = np.triu(COSTS * (labels[:, None] == labels), 1).sum()
    shuffled = pd.DataFrame(COSTS, ids, ids)[list("cabed")]
    for matrix in (COSTS, COSTS.tolist(), shuffled, sparse.csr_array(COSTS)):
        assert cl.energy(cl.models.pair_cost(matrix, 2), labels) == pytest.approx(expected)
    graph, upper = get_target(cl.models.pair_cost(shuffled)).energy.data, np.triu_indices(5, 1)
    assert list(graph.items) == ids
    assert graph.adjacency.toarray()[upper] == pytest.approx(COSTS[upper].mean() - COSTS[upper])


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (NOISE, "symmetric"),
        (COSTS[:3], "square"),
        (COSTS * np.nan, "missing"),
        ([["a"]], "numbers"),
    ],
)
def test_invalid_cost_matrix_raises(matrix, cause):
    with pytest.raises(cl.InputError, match=cause):
        cl.models.pair_cost(matrix, 1)

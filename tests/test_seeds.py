import networkx as nx
import numpy as np
import pytest

import clusterable as cl

MODEL = cl.models.modularity(nx.karate_club_graph(), 3)
CALLS = {
    "sample": lambda seed: cl.sample(MODEL, 5, tune=5, random_seed=seed).posterior["z"],
    "optimize": lambda seed: cl.optimize(MODEL, random_seed=seed).labels,
    "phases": lambda seed: cl.phase_diagram(2, 6, 0.1, n=99, random_seed=seed)["free_energy"],
    "simulate": lambda seed: cl.simulate.gaussian_mixture(9, np.eye(2), random_seed=seed).values,
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "seed",
    [lambda: np.random.RandomState(0), lambda: np.random.Generator(np.random.PCG64(0).jumped())],
)
def test_generator_seeds_are_reproducible(name, seed):
    np.testing.assert_array_equal(CALLS[name](seed()), CALLS[name](seed()))


def test_invalid_seed_raises():
    with pytest.raises(cl.InputError, match="random_seed"):
        CALLS["sample"]("one")

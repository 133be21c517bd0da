"""Models transformed by `pm.do`, `pm.observe`, freezing and nesting."""

import networkx as nx
import numpy as np
import pymc as pm
import pytest
from pymc.model.transform.optimization import freeze_dims_and_data

import clusterable as cl

GRAPH = nx.barbell_graph(3, 0)
SHORT_RUN = {
    "draws": 20,
    "tune": 10,
    "chains": 2,
    "cores": 1,
    "random_seed": 0,
    "progressbar": False,
}
PYMC_OPTIONS = SHORT_RUN | {"compute_convergence_checks": False}


@pytest.mark.parametrize("fix", [pm.do, pm.observe])
@pytest.mark.parametrize(
    ("build", "values"),
    [
        (
            lambda **parameters: cl.models.planted_partition(GRAPH, 2, **parameters),
            {"c_in": 1.0, "c_out": 4.0},
        ),
        (lambda **parameters: cl.models.noisy_correlation(GRAPH, 2, **parameters), {"p": 0.3}),
    ],
)
def test_intervention_equals_passing_parameter(fix, build, values):
    model, exact = fix(build(), values), cl.exact(build(**values))
    np.testing.assert_allclose(cl.exact(model).coherence, exact.coherence)
    idata = cl.sample(model, 1000, cores=1, random_seed=0)
    assert list(idata.posterior) == ["z"]
    np.testing.assert_allclose(cl.coherence(idata), exact.coherence, atol=0.04)
    assert cl.optimize(model, cores=1, random_seed=0).energy == pytest.approx(exact.energies.min())


def test_intervention_keeps_other_parameters_inferred():
    model = pm.do(cl.models.planted_partition(GRAPH, 2), {"c_in": 1.0})
    assert list(cl.sample(model, **SHORT_RUN).posterior) == ["z", "c_out"]


def test_unsupported_interventions_raise():
    model = cl.models.planted_partition(GRAPH, 2)
    with pytest.raises(cl.InputError, match="cannot account for 'c_out'"):
        cl.optimize(pm.do(model, {"c_in": model["c_out"] / 2}))
    edges = model.rvs_to_values[model["edges"]].data[::-1] // 2
    for change in pm.do, pm.observe:
        with pytest.raises(cl.InputError, match="replaced or removed"):
            cl.sample(change(model, {"edges": edges}))
    with pytest.raises(cl.InputError, match="this value of 'p'"):
        cl.sample(pm.do(cl.models.noisy_correlation(GRAPH, 2), {"p": 1.5}))


def test_frozen_and_intervened_beta():
    expected = cl.exact(cl.models.ising(GRAPH, beta=0.3)).log_z
    frozen = freeze_dims_and_data(cl.models.ising(GRAPH, beta=0.3))
    for model in frozen, pm.do(cl.models.ising(GRAPH), {"beta": 0.3}):
        assert cl.exact(model).log_z == pytest.approx(expected)
    assert pm.sample(model=frozen, **PYMC_OPTIONS).posterior["z"].shape == (2, 20, 6)
    blocks = freeze_dims_and_data(cl.models.sbm(GRAPH, 2))
    assert cl.sample(blocks, **SHORT_RUN).posterior["affinity"].shape == (2, 20, 2, 2)


def test_nested_models_may_differ_in_items_groups_and_names():
    with pm.Model():
        with pm.Model("a"):
            cl.models.sbm(GRAPH, 2, affinity=np.eye(2) + 1, sizes=[1, 1], known={0: "x"})
        with pm.Model("b"):
            path = nx.path_graph("abcd")
            cl.models.sbm(path, 3, affinity=np.eye(3) + 1, sizes=[1, 1, 1], known={"a": "y"})
        posterior = pm.sample(**PYMC_OPTIONS).posterior
    assert posterior["a::z"].shape[-1] == 6
    assert posterior["b::z"]["b::item"].values.tolist() == list("abcd")

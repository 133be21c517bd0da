"""Per-item log odds of user-added terms, compared with PyMC's log-density."""

import networkx as nx
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import clusterable as cl
from clusterable.models.pymc.item_terms import LOG_ZERO, ItemTerms
from clusterable.models.pymc.target import get_target

N, K = 5, 3
RNG = np.random.default_rng(0)
Y, TABLE, ROWS = RNG.normal(size=N), RNG.normal(size=(N, K)), RNG.normal(size=(N, 2))
CENTERS, VISITS = RNG.normal(size=(K, 2)), np.array([0, 0, 3, 1, 3, 3, 4])
PROBABILITIES = RNG.dirichlet(np.ones(4), K)


def index_constant(values, *index):
    return pt.as_tensor(values)[index]


ITEMWISE = {
    "normal": lambda z, mu: pm.Normal("y", mu[z], pt.exp(mu)[z], observed=Y),
    "repeated measures": lambda z, mu: pm.Poisson(
        "y", pt.exp(mu[z[pm.Data("who", VISITS)]]), observed=VISITS
    ),
    "rows": lambda z, mu: pm.Normal("y", index_constant(CENTERS, z) * mu[0], observed=ROWS),
    "columns": lambda z, mu: pm.Normal(
        "y", index_constant(CENTERS.T, slice(None), z), observed=ROWS.T
    ),
    "regression": lambda z, mu: pm.StudentT(
        "y", 4, mu=(ROWS * index_constant(CENTERS, z)).sum(axis=1), observed=Y
    ),
    "one-hot": lambda z, mu: pm.Normal("y", pt.eq(z[:, None], np.arange(K)) @ mu, observed=Y),
    "multivariate": lambda z, mu: pm.MvNormal(
        "y", index_constant(CENTERS, z), [[2, 1], [1, 2]], observed=ROWS
    ),
    "categorical": lambda z, mu: pm.Categorical(
        "y", index_constant(PROBABILITIES, z), observed=[0, 3, 1, 1, 2]
    ),
    "softmax": lambda z, mu: pm.Categorical(
        "y", logit_p=index_constant(CENTERS, z), observed=[0, 1, 1, 1, 0]
    ),
    "latent": lambda z, mu: pm.Normal("y", pm.Gamma("x", pt.exp(mu[z]), 1), observed=Y),
    "bound set by the label": lambda z, mu: pm.Normal(
        "y", pm.Uniform("x", mu[z], 9.0 + z), observed=Y
    ),
    "potential": lambda z, mu: pm.Potential(
        "y", 2 * index_constant(TABLE, np.arange(N), z).sum() - mu[z].mean() + mu[z[2]] * mu[0]
    ),
    "penalty per member": lambda z, mu: pm.Potential("y", -pt.eq(z, 0).sum()),
    "part of the items": lambda z, mu: pm.Normal("y", pt.concatenate([mu[z[3:]], mu]), observed=Y),
    "invalid parameter": lambda z, mu: pm.Normal(
        "y", sigma=pt.switch(pt.eq(z, 1) & (Y > 0.5), -1.0, 1.0 + z), observed=Y
    ),
    "censored": lambda z, mu: pm.Censored("y", pm.Normal.dist(mu[z]), None, Y.max(), observed=Y),
}
COUPLED = {
    "pair": lambda z, mu: pm.Potential("y", 1.0 * pt.eq(z[0], z[1])),
    "neighbours": lambda z, mu: pm.Normal("y", mu[z] + mu[z[::-1]], observed=Y),
    "count": lambda z, mu: pm.Poisson("y", 1 + z.sum(), observed=3),
    "product of sums": lambda z, mu: pm.Potential("y", mu[z].sum() * z.sum()),
    "ratio of sums": lambda z, mu: pm.Potential("y", mu[z].sum() / (1 + z.sum())),
    "centred": lambda z, mu: pm.Normal("y", mu[z] - mu[z].mean(), observed=Y),
    "correlated noise": lambda z, mu: pm.MvNormal("y", mu[z], np.eye(N) + 1, observed=Y),
    "running total": lambda z, mu: pm.Normal("y", pt.cumsum(mu[z]), observed=Y),
    "members": lambda z, mu: pm.Potential("y", 1.0 * index_constant(Y, pt.eq(z, 0)).shape[0] ** 2),
    "label as a bound": lambda z, mu: pm.Potential("y", 1.0 * mu[: z[0]].shape[0] * z[1]),
    "label of a label": lambda z, mu: pm.Normal("y", mu[z[z]], observed=Y),
    "random item": lambda z, mu: pm.Potential("y", mu[z[pm.Bernoulli("i", 0.5)]] * z[0]),
    "check on a pair": lambda z, mu: pm.Potential(
        "y", pm.distributions.dist_math.check_parameters(mu[z], z[0] <= z[1] + 1)
    ),
}


def build_model(add_term):
    with cl.models.colouring(nx.path_graph(N), K, beta=0) as model:
        add_term(model["z"], pm.Normal("mu", [-1, 0.3, 1]))
    return model


@pytest.mark.parametrize("name", ITEMWISE)
def test_log_odds_match_pymc_logp(name):
    model = build_model(ITEMWISE[name])
    point, logp = model.initial_point(), model.compile_logp()
    table = ItemTerms(get_target(model)).compute_log_odds(point)
    rows = np.random.default_rng(1).integers(K, size=(20, N)).astype(np.int8)
    with np.errstate(invalid="ignore"):
        expected = np.array([logp(point | {"z": row}) for row in rows])
    summed = table[np.arange(N), rows].sum(axis=1)
    possible = expected > -np.inf
    assert np.array_equal(summed > LOG_ZERO / 2, possible)
    assert possible.all() == (name != "invalid parameter")
    assert np.ptp(expected[possible]) > 0.1
    assert np.ptp(summed[possible] - expected[possible]) < 1e-9


@pytest.mark.parametrize("name", COUPLED)
def test_coupled_terms_raise(name):
    with pytest.raises(cl.InputError, match="cannot account for 'y'"):
        cl.LabelStep(model=build_model(COUPLED[name]))


def test_user_terms_with_free_k_raise():
    with cl.models.correlation(nx.path_graph(N)) as model:
        pm.Normal("y", model["z"], observed=Y)
        with pytest.raises(cl.InputError, match="give k"):
            cl.LabelStep()

"""Distribution tests shared by all models and moves, on inputs small enough to enumerate."""

from itertools import product

import numpy as np
import pymc as pm
import pytest

import clusterable as cl
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.partitions import enumerate_partitions
from clusterable.models.pymc.target import get_target


def enumerate_support(model):
    """Return every labeling in the support of PyMC's log-density, and its log-density."""
    space = get_target(model).energy.space
    if space.k is None and not space.names:
        rows = enumerate_partitions(space.n)
    else:
        rows = np.array(
            list(product(*([c] if c >= 0 else range(space.slots) for c in space.known)))
        )
    logp = model.compile_logp(mode="FAST_COMPILE")
    values = np.array([logp({"z": row.astype(space.dtype)}) for row in rows])
    return rows[values > -np.inf], values[values > -np.inf]


def encode_partitions(rows, fixed_count):
    """Encode each row's partition as an integer; the first `fixed_count` labels stay distinct."""
    distinct, position = np.unique(rows, axis=0, return_inverse=True)
    digits = 16 ** np.arange(rows.shape[1])
    return np.array([canonicalize_labels(row, fixed_count) @ digits for row in distinct])[position]


def compute_max_z_score(idata, distribution, fixed_count=0):
    """Return the largest error of a state's frequency, in batch-means standard errors."""
    rows, logp = distribution
    draws = idata if isinstance(idata, np.ndarray) else idata.posterior["z"].to_numpy()
    states, position = np.unique(encode_partitions(rows, fixed_count), return_inverse=True)
    expected = np.bincount(position, np.exp(logp - logp.max()))
    expected /= expected.sum()
    observed = encode_partitions(draws.reshape(-1, draws.shape[-1]), fixed_count)
    assert np.isin(observed, states).all(), "a draw lies outside the support"
    batches = np.array_split(np.searchsorted(states, observed), 40)
    frequencies = np.array(
        [np.bincount(batch, minlength=len(states)) / len(batch) for batch in batches]
    )
    iid_variance = (expected * (1 - expected) + 2 / len(observed)) / len(observed)
    error = np.sqrt(np.maximum(frequencies.var(axis=0, ddof=1) / len(batches), iid_variance))
    return np.abs((frequencies.mean(axis=0) - expected) / error).max()


def check_extreme_terms(build):
    """Check `LabelStep` against PyMC's log-density with user potentials from -1e-30 to -inf.

    The model that `build` returns has at least four items, the first three of them free.
    """
    with build() as model:
        space, (rows, logp) = get_target(model).energy.space, enumerate_support(model)
        data = pm.Data("scores", np.zeros((space.n, space.slots)))
        pm.Potential("extreme", data[np.arange(space.n), model["z"]].sum())
        step = cl.LabelStep(sweeps=3)
    # Penalize the mode's first label, so that the potential opposes the energy.
    first, second = rows[logp.argmax(), :2]
    for magnitude in 1e-30, 1e3, 1e30, np.inf:
        scores = np.zeros((space.n, space.slots))
        scores[0, first], scores[1, second], scores[2, 0] = -magnitude, 1.0, -0.7
        terms = scores[np.arange(space.n), rows].sum(axis=1)
        scores[3] += min(
            magnitude, 1e30
        )  # constant across labels, so the distribution is unchanged
        data.set_value(scores)
        point, draws = {"z": rows[terms.argmax()].astype(space.dtype)}, []
        step.rng = np.random.default_rng(0)
        for _ in range(800):
            point = step.step(point)[0]
            draws.append(point["z"])
        allowed = terms > -100
        distribution = rows[allowed], (logp + terms)[allowed]
        assert compute_max_z_score(np.array([draws]), distribution, space.slots) < 5


def check_model(model):
    """Check the kernels, `cl.exact` and both samplers against PyMC's log-density.

    Choose beta so that the distribution is neither uniform nor degenerate: 1.5 beta must fail.
    """
    target = get_target(model)
    beta, fixed_count = target.beta, len(target.energy.space.names)
    distribution = rows, logp = enumerate_support(model)

    indices = np.random.default_rng(0).choice(len(rows), 12)
    energies = np.array([cl.energy(model, row) for row in rows[indices]])
    pm.set_data({"beta": 0.0}, model=model)
    prior_distribution = enumerate_support(model)
    pm.set_data({"beta": beta}, model=model)
    assert (prior_distribution[1] - logp)[indices] == pytest.approx(beta * energies, abs=1e-9)

    weights = np.exp(logp - logp.max()) / np.exp(logp - logp.max()).sum()
    coassignment = np.tensordot(weights, rows[:, :, None] == rows[:, None, :], 1)
    assert np.asarray(cl.exact(model).coherence) == pytest.approx(coassignment, abs=1e-9)

    options = {"draws": 5000, "tune": 100, "sweeps": 3, "random_seed": 1, "progressbar": False}
    tempered = cl.sample(model, **options)
    assert compute_max_z_score(tempered, distribution, fixed_count) < 5
    # The running energy accumulates every move's energy delta, so this checks the move costs.
    last = tempered.posterior["z"].to_numpy()[:, -1]
    recounted = [cl.energy(model, row) for row in last]
    assert tempered.sample_stats["energy"].to_numpy()[:, -1] == pytest.approx(recounted, abs=1e-7)
    assert (
        compute_max_z_score(cl.sample(model, betas=[beta], **options), distribution, fixed_count)
        < 5
    )
    assert (
        compute_max_z_score(cl.sample(model, betas=[0], **options), prior_distribution, fixed_count)
        < 5
    )
    assert (
        compute_max_z_score(
            cl.sample(model, betas=[1.5 * beta], **options), distribution, fixed_count
        )
        > 5
    )

    with model:
        pymc_idata = pm.sample(
            1500, tune=20, chains=2, cores=1, random_seed=1, progressbar=False,
            compute_convergence_checks=False,
        )  # fmt: skip
    assert compute_max_z_score(pymc_idata, distribution, fixed_count) < 5

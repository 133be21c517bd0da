import networkx as nx
import numpy as np
import pytest
import xarray as xr

import clusterable as cl
from clusterable.analysis.posterior.agreement import count_shared_pairs
from clusterable.inference.runtime.versions import from_groups

QUIET = {"random_seed": 0, "progressbar": False}
RNG = np.random.default_rng(0)
HALVES, STRIPES = np.arange(12) // 6, np.arange(12) % 2


def make_idata(labels, **others):
    variables = {"z": (("chain", "draw", "item"), np.asarray(labels, np.int8)), **others}
    return from_groups({"posterior": xr.Dataset(variables)})


def flip_labels(labels, chains=4):
    return labels ^ (RNG.random((chains, 300, len(labels))) < 0.1)


def test_diagnose_is_invariant_to_label_permutation():
    labels = flip_labels(HALVES)
    renamed = labels ^ np.array([0, 1, 0, 1])[:, None, None]
    diagnosis = cl.diagnose(make_idata(renamed))
    assert diagnosis.converged
    assert diagnosis.table.equals(cl.diagnose(make_idata(labels)).table)


@pytest.mark.parametrize("moving", [False, True])
def test_diagnose_detects_different_partitions_of_equal_sizes(moving):
    chains = [
        flip_labels(labels, 2) if moving else np.tile(labels, (2, 300, 1))
        for labels in (HALVES, STRIPES)
    ]
    diagnosis = cl.diagnose(make_idata(np.concatenate(chains)))
    assert not diagnosis.converged
    assert "disagree" in str(diagnosis)


def test_diagnose_accepts_constant_labels():
    diagnosis = cl.diagnose(make_idata([[HALVES] * 200, [1 - HALVES] * 200]))
    assert diagnosis.converged
    assert not diagnosis.table.isna().any(axis=None)


@pytest.mark.parametrize("k", [2, None])
def test_diagnose_ignores_rounding_error_near_zero_energy(k):
    weights = np.triu(np.random.default_rng(1).random((12, 12)) + 0.1, 1)
    signs = np.where(HALVES[:, None] == HALVES, 1, -1)
    model = cl.models.correlation(nx.from_numpy_array(signs * weights), k, beta=20)
    idata = cl.sample(model, 300, **QUIET)
    energy = idata.sample_stats["energy"].to_numpy()
    assert np.abs(energy).max() < 1e-9
    energy += 1e-16 * np.arange(4)[:, None]  # simulate a different rounding drift per chain
    assert np.ptp(idata.sample_stats["energy"].to_numpy()) > 0
    assert cl.diagnose(idata).converged


def test_diagnose_fails_with_too_few_chains_or_draws():
    assert "two chains" in cl.diagnose(make_idata(flip_labels(HALVES, 1))).problem
    assert not cl.diagnose(make_idata(flip_labels(HALVES)[:, :3])).converged
    assert not cl.diagnose(make_idata(flip_labels(HALVES)[:, :15])).converged


def test_diagnose_sorts_array_variables():
    labels, means = flip_labels(HALVES), RNG.normal([0, 9], size=(4, 300, 2))
    dims = ("chain", "draw", "group")
    means[1] = means[1, :, ::-1]
    assert cl.diagnose(make_idata(labels, mu=(dims, means))).converged
    means[2] += 3
    assert "mu" in cl.diagnose(make_idata(labels, mu=(dims, means))).problem


def test_tempering_converges_where_untempered_chains_fail():
    model = cl.models.modularity(nx.ring_of_cliques(4, 5), 2, beta=6)
    assert not cl.diagnose(cl.sample(model, 300, chains=8, betas=[6], **QUIET)).converged
    assert cl.diagnose(cl.sample(model, **QUIET)).converged


def test_diagnose_rejects_input_without_label_draws():
    with pytest.raises(cl.InputError, match="idata must be draws"):
        cl.diagnose(np.zeros((2, 10, 3)))
    with pytest.raises(cl.InputError, match="`z`"):
        cl.diagnose(from_groups({"posterior": xr.Dataset({"x": (("chain", "draw"), [[1.0]])})}))


@pytest.mark.parametrize("k", [3, 40])
def test_count_shared_pairs_matches_numpy(k):
    rows = np.random.default_rng(0).integers(k, size=(5, 90), dtype=np.int8)
    together = np.triu(rows[:, :, None] == rows[:, None], 1)
    assert list(count_shared_pairs(rows, rows[0])) == list(
        (together & together[0]).sum(axis=(1, 2))
    )


def test_divergences_and_stricter_limits_fail_the_diagnosis():
    posterior = xr.Dataset({"z": (("chain", "draw", "item"), RNG.integers(2, size=(4, 200, 12)))})
    stats = xr.Dataset({"diverging": (("chain", "draw"), np.zeros((4, 200), bool))})
    idata = from_groups({"posterior": posterior, "sample_stats": stats})
    assert cl.diagnose(idata).converged
    assert not cl.diagnose(idata, min_ess=10**4).converged
    stats["diverging"][0, :2] = True
    diagnosis = cl.diagnose(from_groups({"posterior": posterior, "sample_stats": stats}))
    assert not diagnosis.converged and "2 of the draws diverged" in diagnosis.problem

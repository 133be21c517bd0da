import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import clusterable as cl
from clusterable.analysis.posterior.coherence import compute_coherence_score
from clusterable.inference.runtime.versions import from_groups, to_groups

QUIET = {"random_seed": 0, "progressbar": False}
LINE = np.array([0.0, 1, 2, 10, 11, 15])[:, None]
SQUARE = np.array([[0.0, 0], [0, 1], [1, 1], [1, 0]])


def make_random_draws(k, n, draws=49):
    labels = np.random.default_rng(k).integers(k, size=(2, draws, n))
    z = xr.DataArray(
        labels.astype(np.min_scalar_type(-k - 1)),
        {"item": [f"i{item}" for item in range(n)]},
        ("chain", "draw", "item"),
    )
    matrix = (labels[..., :, None] == labels[..., None, :]).mean(axis=(0, 1))
    return from_groups({"posterior": xr.Dataset({"z": z})}), matrix


def compute_exact_score(matrix):
    entries = np.asarray(matrix)[np.triu_indices(len(matrix), 1)]
    return 1 - np.mean(entries * (1 - entries)) / (entries.mean() * (1 - entries.mean()))


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 9, 17, 127, 300])
def test_matrix_matches_numpy(k):
    idata, matrix = make_random_draws(k, 270)
    assert np.array_equal(cl.coherence(idata), matrix)


def test_partial_coherence_matches_full_matrix():
    idata, matrix = make_random_draws(3, 9)
    block = cl.coherence(idata, items=["i7", "i0"], others=["i1", "i7", "i3"])
    assert block.to_numpy() == pytest.approx(matrix[np.ix_([7, 0], [1, 7, 3])])
    assert list(block.index) == ["i7", "i0"]
    pairs = cl.coherence(idata, pairs=[("i1", "i2"), ("i8", "i0")])
    assert pairs.to_dict() == pytest.approx(
        {("i1", "i2"): matrix[1, 2], ("i8", "i0"): matrix[8, 0]}
    )
    means = cl.coherence(idata, clusters=list("bbbaaaaac"))
    assert means.loc["b", "a"] == pytest.approx(matrix[:3, 3:8].mean())
    assert means.loc["b", "b"] == pytest.approx((matrix[:3, :3].sum() - 3) / 6)
    assert np.isnan(means.loc["c", "c"])


@pytest.mark.parametrize(
    ("beta", "log_z", "mean_energy", "entries", "expected_score"),
    [
        (0, 3.433987, 158, [15 / 31] * 3, 0),
        (0.02, 0.845139, 93.201475, [0.742145, 0.379309, 0.201992], 0.163132),
        (0.05, -0.660332, 25.645643, [0.981897, 0.090575, 0.008312], 0.819116),
    ],
)
def test_coherence_matches_known_values_on_line(beta, log_z, mean_energy, entries, expected_score):
    model, cells = cl.models.kmeans(LINE, 2, beta=beta), ([0, 2, 0], [1, 3, 5])
    exact = cl.exact(model)
    actual = exact.log_z, exact.mean_energy, *exact.coherence.to_numpy()[cells]
    assert actual == pytest.approx([log_z, mean_energy, *entries], abs=1e-6)
    assert compute_exact_score(exact.coherence) == pytest.approx(expected_score, abs=1e-6)
    idata = cl.sample(model, 2500, **QUIET)
    assert cl.coherence(idata).to_numpy()[cells] == pytest.approx(entries, abs=0.02)
    assert compute_coherence_score(idata.posterior["z"].to_numpy()) == pytest.approx(
        expected_score, abs=0.03
    )


def test_exact_matches_known_values_on_path_and_square():
    path = cl.exact(cl.models.correlation(nx.path_graph(3)))
    actual = (
        path.log_z,
        path.mean_energy,
        *path.coherence.loc[0, 1:],
        compute_exact_score(path.coherence),
    )
    assert actual == pytest.approx([0.253681, 1.182275, 0.570904, 0.324084, 0.054179], abs=1e-6)
    square = cl.exact(cl.models.kmeans(SQUARE, 2, beta=1000))
    actual = square.mean_energy, *square.coherence.loc[0], compute_exact_score(square.coherence)
    assert actual == pytest.approx([1, 1, 0.5, 0, 0.5, 0.25])


def test_score_is_nan_if_mean_coherence_is_zero_or_one():
    assert np.isnan(compute_coherence_score(np.zeros((5, 4), np.int8)))
    assert np.isnan(compute_coherence_score(np.tile(np.arange(4), (5, 1))))


@pytest.mark.parametrize(
    "ids", [[(0, 0), (0, 1), (1, 0), (1, "a")], [1, "1", (1,), 2.5], ["(0, 1)", "1", "[2]", "3"]]
)
def test_coherence_preserves_item_ids(ids):
    model = cl.models.ising(nx.path_graph(ids), known={ids[0]: "up"})
    pymc_idata = pm.sample(
        20, tune=0, chains=1, model=model, compute_convergence_checks=False, **QUIET
    )
    for idata in (cl.sample(model, 20, **QUIET), pymc_idata):
        matrix = cl.coherence(idata)
        assert list(matrix.index) == list(matrix.columns) == ids
        assert cl.coherence(idata, items=ids[:1], others=ids[3:]).iat[0, 0] == matrix.iat[0, 3]
        assert cl.coherence(idata, pairs=[ids[:2]]).iat[0] == matrix.iat[0, 1]
        clusters = dict(zip(ids, "aabb", strict=True))
        assert cl.coherence(idata, clusters=clusters).iat[1, 1] == pytest.approx(matrix.iat[2, 3])
    assert list(cl.optimize(model, random_seed=0).labels.items()) == [(item, "up") for item in ids]


def test_coherence_preserves_multiindex():
    index = pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]])
    model = cl.models.kmeans(pd.DataFrame({"x": LINE[:, 0] + 0.5}, index), 2)
    assert list(cl.coherence(cl.sample(model, 20, **QUIET)).index) == list(index)
    assert cl.coherence(model, pairs=[(("a", 1), ("a", 3))], draws=20, **QUIET).iat[0] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": ["i1", "nobody"]}, "no item 'nobody'"),
        ({"items": "i1"}, "list of ids"),
        ({"pairs": [("i1", "i2", "i3")]}, "pairs must"),
        ({"pairs": [("i1", "i2")], "items": ["i1"]}, "one of"),
        ({"clusters": [0, 1]}, "one label for each"),
        ({"draws": 10}, "apply to a model"),
        ({"items": ["i1"] * 10_001}, "exceeds the limit"),
    ],
)
def test_coherence_rejects_invalid_arguments(options, message):
    with pytest.raises(cl.InputError, match=message):
        cl.coherence(make_random_draws(2, 5)[0], **options)


@pytest.mark.parametrize(
    "ids",
    [
        [tuple(row) for row in np.argwhere(np.ones((2, 3)))],
        list(pd.date_range("2020", periods=6, tz="UTC")),
        list(pd.date_range("2020", periods=6).date),
        list(pd.period_range("2020", periods=6, freq="M")),
        [frozenset({index, "a"}) for index in range(6)],
    ],
    ids=["numpy tuples", "timestamps", "dates", "periods", "sets"],
)
def test_draws_keep_ids_names_and_schema_attributes(ids):
    graph = nx.relabel_nodes(nx.barbell_graph(3, 0), dict(enumerate(ids)))
    known = {ids[0]: ("left", 1), ids[5]: ("right", 2)}
    idata = cl.sample(cl.models.modularity(graph, 2, known=known), 10, tune=10, **QUIET)
    assert list(cl.coherence(idata).index) == ids
    assert cl.point_estimate(idata).iloc[0] == ("left", 1)
    for group in to_groups(idata).values():
        assert {"created_at", "inference_library", "inference_library_version"} <= set(group.attrs)

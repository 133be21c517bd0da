"""A verdict does not depend on the encoding of a table, and says how well it would replicate."""

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import clusterable as cl


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def assess(*arguments, random_seed=0, **options):
    return cl.assess(*arguments, cores=1, random_seed=random_seed, **options)


def make_blobs(distance=8, n=180):
    centers = [[0, 0], [distance, 0], [0, distance]]
    return datasets.make_blobs(n, centers=centers, random_state=0)


def draw_heaped(rng):
    steps = rng.choice([1, 4, 12], (600, 1))
    return np.ceil(rng.gamma(3, 8, (600, 2)) / steps) * steps


def draw_revenue(rng):
    units, price = rng.geometric(0.5, 400), rng.lognormal(0, 0.2, 400)
    return np.c_[units * price, units, price]


def draw_missing_block(rng):
    values = rng.normal(size=(300, 8)) + rng.normal(size=(300, 1))
    values[::3, 3:] = np.nan
    return values


def draw_two_depths(rng):
    return rng.poisson(np.outer(rng.choice([1, 30], 150), rng.lognormal(0, 1, 60)))


ENCODINGS = {
    "heaped": draw_heaped,
    "product": draw_revenue,
    "missing block": draw_missing_block,
    "two depths": draw_two_depths,
    "dummies": lambda rng: np.c_[rng.normal(size=(300, 2)), np.eye(3)[rng.integers(3, size=300)]],
    "detection limit": lambda rng: np.maximum(rng.lognormal(size=(300, 3)), 0.8),
    "flag": lambda rng: np.c_[x := rng.normal(size=(300, 3)), x[:, 0] > 0],
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_encoding_of_one_population_makes_no_clusters(name, rng):
    assert assess(ENCODINGS[name](rng)).verdict == "no structure"


def test_missing_cells_make_no_clusters_of_their_own(rng):
    points, _ = make_blobs(12, 300)
    points[rng.random(points.shape) < 0.2] = np.nan
    assert assess(points).merged.nunique() <= 3


def test_units_do_not_change_report():
    wine = datasets.load_wine().data
    first, second = assess(wine), assess(wine * np.geomspace(1e-3, 1e4, 13))
    assert first.headline == second.headline == "Meaningful: 3 clusters"
    assert adjusted_rand_score(first.labels, second.labels) > 0.95


def test_replicates_depend_on_seed_and_give_stability():
    points, _ = make_blobs(4.5, 240)
    first, second = (assess(points, replicates=8, random_seed=seed) for seed in (0, 1))
    assert first.replicates.shape == (240, 8) and not first.replicates.equals(second.replicates)
    members = first.labels == 0
    jaccards = [
        max(
            (members & (row == label)).sum() / (members | (row == label)).sum()
            for label in set(row)
        )
        for _, row in first.replicates.items()
    ]
    assert first.clusters.loc[0, "stability"] == pytest.approx(np.mean(jaccards))


def test_confident_rows_keep_their_cluster_in_refit(rng):
    points, _ = make_blobs(4.5, 450)
    report, rows = assess(points), np.sort(rng.permutation(450)[:400])
    refit, is_confident = assess(points[rows], random_seed=1), report.confidence[rows] >= 0.9
    assert 200 < is_confident.sum() < 400
    assert (
        cl.overlap(
            refit.labels[is_confident.values].values, report.labels[rows][is_confident].values
        )
        > 0.97
    )


def test_random_labels_on_noise_are_neither_confident_nor_coherent(rng):
    report = assess(rng.normal(size=(200, 2)), labels=rng.integers(3, size=200))
    assert report.verdict == "no structure" and report.p_value > 0.01
    assert report.confidence.max() < 0.9 and report.clusters["stability"].max() < 0.5
    draws = report.idata.posterior["z"].values.reshape(-1, 200)
    assert not (draws == draws[0]).all(axis=0).any()


def test_p_value_agrees_with_verdict_at_each_alpha(rng):
    points = rng.normal(size=(300, 2)) + np.outer(np.arange(300) % 2, [4, 0])
    lenient, strict = assess(points, alpha=0.05), assess(points, alpha=1e-12)
    assert lenient.verdict == "meaningful" and lenient.p_value < 0.05
    assert strict.verdict == "no structure" and strict.p_value >= 1e-12
    with pytest.raises(cl.InputError, match=r"alpha .* got 0\.5"):
        assess(points, alpha=0.5)


@pytest.mark.parametrize("data", [make_blobs()[0], make_blobs(0)[0], nx.barbell_graph(12, 0)])
def test_pymc_samples_report_model(data):
    report = assess(data)
    options = {"tune": 10, "chains": 2, "cores": 1, "compute_convergence_checks": False}
    idata = pm.sample(10, model=report.model, random_seed=0, progressbar=False, **options)
    assert idata.posterior["z"].shape == (2, 10, len(report.labels))
    assert cl.posterior_k(report.idata).idxmax() == report.k


def test_classify_returns_fitted_labels_on_fitted_rows(rng):
    points, _ = make_blobs(4.5, 240)
    points[::7, 0] = np.nan
    table = pd.DataFrame(points, columns=["x", "y"])
    report = assess(table)
    shuffled = table.sample(frac=1, random_state=0)[["y", "x"]]
    assert report.k > 1 and report.classify(shuffled)["cluster"].sort_index().equals(report.labels)


def test_groups_inside_separated_cluster_are_overlapping(rng):
    truth = np.repeat([0, 1, 2], [400, 400, 200])
    report = assess(rng.normal(size=(1000, 2)) + np.array([[0, 0], [2.9, 0], [1.5, 9]])[truth])
    assert report.headline == "Ambiguous: 3 clusters in 2 separated groups"
    assert adjusted_rand_score(truth == 2, report.merged) == 1
    assert report.held_out_gain > 2 * report.held_out_error > 0

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import clusterable as cl
from clusterable.analysis.posterior.diagnostics import diagnose_quantities
from clusterable.analysis.verdict import posterior

TRIANGLE = [[0, 0], [8, 0], [4, 4 * np.sqrt(3)]]


def assess(*arguments, **options):
    return cl.assess(*arguments, random_seed=0, **options)


def blobs(centres=TRIANGLE, n=180):
    return datasets.make_blobs(n, centers=centres, random_state=0)


def recovers(report, truth):
    return report.verdict == "meaningful" and adjusted_rand_score(truth, report.labels) > 0.9


def test_three_blobs_are_meaningful_and_the_report_is_whole():
    points, truth = blobs()
    ids = [f"item {number}" for number in range(len(points))]
    report = assess(pd.DataFrame(points, ids))
    assert recovers(report, truth) and report.k == 3
    assert list(report.labels.index) == list(report.coherence.index) == ids
    assert np.abs(report.coherence.to_numpy() - (truth[:, None] == truth)).mean() < 0.01
    assert list(report.clusters["status"]) == ["solid"] * 3
    assert report.p_value < 1e-6
    assert cl.diagnose(report.idata).converged
    assert report.profile["distance"].is_monotonic_increasing
    assert report.profile["energy"].is_monotonic_increasing
    at_beta = report.melting.iloc[(report.melting["beta"] - report.beta).abs().argmin()]
    assert at_beta["coherence"] > 0.95 > at_beta["null_high"]


def test_clusters_that_touch_at_a_point_are_tied_not_dissolving():
    points = blobs([(0, 0), (7, 0), (3.5, 6.06)], 450)[0]
    assert set(assess(points, 2).clusters["status"]) == {"tied"}


def test_too_few_clusters_have_a_rival_and_too_many_dissolve():
    points, _ = blobs()
    merged, split = assess(points, 2), assess(points, 4)
    assert merged.verdict == split.verdict == "ambiguous"
    assert "tied" in set(merged.clusters["status"])
    assert adjusted_rand_score(merged.labels, merged.rival) < 0.5
    assert sorted(split.clusters["status"])[:2] == ["dissolving"] * 2


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(200, 3)),
        lambda rng: rng.random((300, 2)) * [5, 1],
        lambda rng: rng.lognormal(size=(200, 2)),
        lambda rng: rng.standard_cauchy((200, 2)),
        lambda rng: rng.integers(1, 6, (300, 2)),
        lambda rng: np.repeat(rng.normal(size=(40, 2)), 10, axis=0),
        lambda rng: np.ones((30, 2)),
        lambda rng: np.ones((1, 2)),
    ],
)
def test_structureless_data_has_no_structure(make):
    report = assess(make(np.random.default_rng(0)))
    assert (report.verdict, report.k) == ("no structure", 1)
    assert report.labels.nunique() == 1
    assert report.coherence.shape == (len(report.labels),) * 2


@pytest.mark.slow
def test_confidence_matches_accuracy_on_overlapping_blobs():
    truth, errors = np.arange(1000) % 2, []
    for seed in range(6):
        points = np.random.default_rng(seed).normal(size=(1000, 2)) + np.outer(truth, [3, 0])
        report = assess(points, 2)
        errors.append(report.confidence.mean() - (1 + cl.overlap(report.labels, truth)) / 2)
    assert np.abs(errors).max() < 0.03


def test_rings_need_a_kernel():
    points, truth = datasets.make_circles(400, noise=0.04, factor=0.4, random_state=0)
    assert set(assess(cl.models.kmeans(points, 2)).clusters["status"]) <= {"dissolving"}
    assert recovers(assess(cl.models.kernel_kmeans(points, 2, kernel="neighbours")), truth)
    assert recovers(assess(points), truth)


@pytest.mark.parametrize("make", [datasets.make_s_curve, datasets.make_swiss_roll])
def test_a_folded_sheet_is_a_continuum_that_bends(make):
    report = assess(make(800, noise=0.05, random_state=0)[0])
    assert report.verdict == "no structure" and "bends" in " ".join(report.explanation)


def test_a_shell_around_a_core_stays_whole():
    rng, truth = np.random.default_rng(0), np.arange(600) % 2
    points = rng.normal(size=(600, 3))
    points[truth == 1] *= 12 / np.linalg.norm(points[truth == 1], axis=1, keepdims=True)
    assert recovers(assess(points), truth)
    assert sorted(assess(points, 3).clusters["status"]) == ["dissolving", "dissolving", "solid"]


def test_wine_needs_standardising():
    wine = datasets.load_wine()
    report = assess(wine.data)
    assert (report.verdict, report.k) == ("meaningful", 3)
    assert adjusted_rand_score(wine.target, report.labels) > 0.85


def test_nested_clusters_are_reported_at_each_level():
    points, truth = blobs([[0, 0], [8, 0], [0, 40], [8, 40]], 240)
    report = assess(points)
    assert recovers(report, truth)
    assert adjusted_rand_score(truth // 2, report.levels[2]) == 1


def test_many_clusters_are_found_though_no_small_k_hints_at_them():
    points, truth = blobs(9 * np.indices((5, 5)).reshape(2, -1).T, 750)
    assert recovers(assess(points, views="kmeans"), truth)


def test_outliers_neither_make_nor_hide_clusters():
    points, truth = blobs()
    points[:3] = [[300, 0], [0, -500], [-200, 200]]
    report = assess(points)
    assert report.k == 3 and adjusted_rand_score(truth[3:], report.labels[3:]) > 0.95


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_order_scale_and_shift_change_nothing(scale, shift):
    points, truth = blobs()
    order = np.random.default_rng(1).permutation(len(points))
    assert recovers(assess(points[order] * scale + shift), truth[order])


def test_rows_with_missing_values_are_labelled_unless_they_have_none():
    table = pd.DataFrame(blobs()[0])
    table.iloc[4, 0] = table.iloc[5] = np.nan
    report = assess(table)
    assert report.k == 3 and list(report.labels.index[report.labels.isna()]) == [5]


def test_a_large_table_is_judged_on_a_sample_and_labelled_in_full():
    points, truth = blobs(n=12_000)
    report = assess(points, 3, views="kmeans")
    assert recovers(report, truth)
    assert cl.overlap(report.idata, truth) > 0.99


def test_a_wide_table_is_judged_on_its_principal_axes():
    points, truth = datasets.make_blobs(90, 400, centers=3, cluster_std=12, random_state=0)
    report = assess(points)
    assert recovers(report, truth)


def test_a_users_clustering_is_judged_cluster_by_cluster():
    points, truth = blobs()
    names = np.array(["a", "b", "c"], object)[truth]
    assert assess(points, labels=names).verdict == "meaningful"
    names[(truth == 2) & (points[:, 0] > 4)] = "d"
    report = assess(points, labels=names)
    assert list(report.labels) == list(names)
    statuses = {"a": "solid", "b": "solid", "c": "dissolving", "d": "dissolving"}
    assert report.clusters["status"].to_dict() == statuses
    assert list(report.merged == report.merged[truth.argmax()]) == list(truth == 2)
    shuffled = assess(points, labels=np.arange(len(points)) % 3)
    assert set(shuffled.clusters["status"]) == {"dissolving"} and shuffled.merged.nunique() == 1
    with_noise = assess(points, labels=np.where(np.arange(len(points)) < 5, -1, truth))
    assert with_noise.verdict == "meaningful" and list(np.flatnonzero(with_noise.noise)) == [
        0,
        1,
        2,
        3,
        4,
    ]
    assert list(with_noise.labels) == list(truth)


def test_known_labels_name_the_clusters():
    points, truth = blobs()
    known = {int(np.argmax(truth == code)): name for code, name in enumerate("xyz")}
    report = assess(points, known=known)
    assert report.verdict == "meaningful"
    assert np.mean(report.labels == np.array(list("xyz"))[truth]) > 0.98


def test_unconverged_chains_are_reported(monkeypatch):
    def add_stuck_quantity(quantities):
        offsets = np.arange(4.0)[:, None] + np.zeros_like(quantities["energy"])
        return diagnose_quantities(quantities | {"stuck": offsets})

    monkeypatch.setattr(posterior, "diagnose_quantities", add_stuck_quantity)
    assert "did not converge (the chains disagree on stuck" in " ".join(
        assess(blobs()[0]).explanation
    )


def test_incoherent_draws_overturn_separated_clusters(monkeypatch):
    monkeypatch.setattr(posterior, "find_reporting_beta", lambda *arguments: 1e-3)
    report = assess(blobs()[0])
    assert report.verdict == "ambiguous" and set(report.clusters["status"]) == {"tied"}


def test_one_seed_gives_one_report_whatever_the_cores():
    one, two = (assess(blobs([[0, 0], [4.5, 0]])[0], cores=cores) for cores in (1, 2))
    pd.testing.assert_frame_equal(one.scan, two.scan)
    pd.testing.assert_series_equal(one.confidence, two.confidence)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 500}, "more than the number of items"),
        ({"k": 0}, "at least 1"),
        ({"known": {"nobody": "a"}}, "nobody"),
        ({"views": "modularity"}, "kmeans"),
        ({"labels": [0, 1]}, "one label for each"),
    ],
)
def test_bad_questions_name_their_cause(options, message):
    with pytest.raises(cl.InputError, match=message):
        assess(blobs()[0], **options)


def test_a_mixture_with_a_free_k_is_judged_at_its_most_probable_partition():
    points, truth = blobs(n=90)
    assert recovers(assess(cl.models.gaussian_mixture(points, None)), truth)


def test_long_clusters_melt_on_the_scale_of_their_likelihood():
    points = blobs([(0, 0), (7, 0)], 400)[0] * [1, 12] @ [[1, 1], [-1, 1]]
    curve = assess(points * 1e3).melting
    assert curve["beta"].iloc[8] == pytest.approx(1, rel=0.1)
    assert curve["coherence"].iloc[0] < 0.3 and curve["coherence"].iloc[8] > 0.95


def test_a_users_model_melts_at_its_own_beta_and_its_copies_at_theirs():
    report = assess(cl.models.kmeans(blobs([(0, 0), (7, 0)], 200)[0] * 100, 2))
    middle = report.melting.iloc[8]
    assert middle["beta"] == pytest.approx(report.beta, rel=0.2) and report.beta < 1e-3
    assert middle["coherence"] > 0.95 > middle["null_high"] > 0.1


def test_very_many_clusters_are_saved_and_drawn_without_a_melting_curve(tmp_path):
    assess(blobs([(20 * i, 20 * j) for i in range(9) for j in range(8)], 1440)[0]).save(
        tmp_path / "many.nc"
    )
    report = cl.load(tmp_path / "many.nc")
    assert report.k == 72 and report.melting.empty
    assert cl.plots.melting(report).texts[0].get_text() == "Too large to melt."

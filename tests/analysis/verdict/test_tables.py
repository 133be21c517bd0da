"""Tables of every kind: what must be found, and what must not be claimed."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score

import clusterable as cl


def assess(*arguments, **options):
    return cl.assess(*arguments, cores=1, random_seed=0, **options)


def compute_ari(report, truth):
    return adjusted_rand_score(truth, report.labels)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def gower(rng):
    table = np.c_[rng.random((300, 2)), rng.random((300, 2)) < 0.4]
    return cl.distances(cdist(table, table, "cityblock"), "precomputed")


def circle(rng):
    angle = rng.uniform(0, 2 * np.pi, 250)
    return rng.normal(np.c_[np.cos(angle), np.sin(angle)], 0.04)


def small_totals(rng):
    totals = rng.geometric(0.15, 500)
    return rng.multinomial(totals, [0.6, 0.3, 0.1]) / totals[:, None]


POPULATIONS = {
    "wide": lambda rng: rng.normal(size=(30, 600)),
    "flat": lambda rng: rng.random((200, 2)),
    "heavy tails": lambda rng: rng.standard_t(2, (200, 4)),
    "piles of zeros": lambda rng: rng.poisson(9, (300, 3)) * (rng.random((300, 3)) < 0.6),
    "a category": lambda rng: pd.DataFrame(rng.choice(list("abc"), (200, 4))).assign(
        x=rng.random(200)
    ),
    "shares": small_totals,
    "circle": circle,
    "Gower": gower,
    "Hamming": lambda rng: cl.distances(rng.integers(3, size=(200, 6)), "hamming"),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_single_populations_raise_no_false_alarm(name, rng):
    for _ in range(3):
        report = assess(POPULATIONS[name](rng))
        assert report.verdict == "no structure"


@pytest.mark.parametrize(
    "labeller", [KMeans(6, random_state=0), HDBSCAN(20, cluster_selection_method="leaf", copy=True)]
)
def test_labels_of_one_cloud_all_dissolve(labeller, rng):
    points = rng.random((800, 2))
    report = assess(points, labels=labeller.fit_predict(points))
    assert report.k > 1 and report.verdict == "no structure" and report.merged.nunique() == 1


@pytest.mark.slow
def test_faint_blobs_are_found_without_a_gap_being_claimed_for_fainter_ones():
    def list_verdicts(distance):
        shift = np.outer(np.arange(300) % 2, [distance, 0])
        clouds = (np.random.default_rng(seed).normal(size=(300, 2)) + shift for seed in range(8))
        return [(report.verdict, report.k) for report in map(assess, clouds)]

    assert sum(k == 2 for _, k in list_verdicts(3)) >= 4
    assert {verdict for verdict, _ in list_verdicts(1.5)} == {"no structure"}


def test_groups_of_different_spread_overlap(rng):
    truth = np.repeat([0, 1], [200, 100])
    points = rng.normal(size=(300, 4)) * np.where(truth[:, None], [4, 4, 0.3, 0.3], 1)
    report = assess(points)
    assert (report.verdict, report.k) == ("overlapping", 2) and compute_ari(report, truth) > 0.6
    assert set(report.clusters["status"]) == {"overlapping"}


def test_pieces_merge_back_and_the_best_resolution_is_reported():
    points, truth = datasets.make_blobs(450, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    table = pd.DataFrame(points, columns=["x", "y"])
    for k in 2, 7:
        table[f"k{k}"] = KMeans(k, random_state=0).fit_predict(points)
    report = assess(table, labels=["k2", "k7"])
    assert report.k == 7 and adjusted_rand_score(truth, report.merged) > 0.98
    assert list(report.tree["apart"]) == [False] * 4 + [True] * 2
    assert list(report.data.columns) == ["x", "y"]


def test_a_cluster_too_small_to_test_leaves_its_neighbours_solid(rng):
    labels = np.repeat([0, 1, 2], [200, 150, 4])
    report = assess(rng.normal(size=(354, 5)) + 10 * np.eye(5)[labels], labels=labels)
    assert list(report.clusters["status"]) == ["solid", "solid", "untested"]
    assert report.merged[0] != report.merged[200]


def test_a_dozen_rows_are_too_few_to_say_that_there_is_nothing(rng):
    assert assess(rng.normal(size=(12, 2))).verdict == "inconclusive"


def test_a_rare_group_outside_the_sample_is_found(rng):
    points = rng.normal(size=(30_000, 8))
    points[:25] += 12
    report = assess(points)
    assert report.verdict == "meaningful" and compute_ari(report, np.arange(30_000) < 25) == 1


def test_a_background_is_noise_and_no_cluster(rng):
    truth = np.arange(300) % 5
    clusters = rng.normal(rng.normal(size=(5, 120))[truth], 0.4)
    report = assess(np.r_[clusters, rng.normal(size=(70, 120))])
    assert report.k == 5 and report.noise[300:].all() and report.noise[:300].mean() < 0.02


def test_two_columns_among_noise_are_enough(rng):
    points = rng.normal(0, 7, (300, 16))
    points[:, [3, 9]], truth = datasets.make_blobs(
        300, centers=[[0, 0], [8, 0], [4, 8]], random_state=0
    )
    report = assess(points)
    assert report.view == "columns" and compute_ari(report, truth) > 0.95


def test_answers_with_holes_give_their_classes(rng):
    truth = np.arange(450) % 3
    answers = rng.random((450, 15)) < np.where(np.arange(15) % 3 == truth[:, None], 0.9, 0.1)
    table = pd.DataFrame(np.where(answers, "yes", "no")).mask(rng.random(answers.shape) < 0.1)
    report = assess(table.add_prefix("q"))
    assert report.k == 3 and compute_ari(report, truth) > 0.9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_counts_are_read_apart_from_their_depth(form, rng):
    truth = np.arange(240) % 3
    rates = rng.lognormal(0, 1, 150) * np.where(np.arange(150) % 10 == np.c_[:3], 5, 1)
    counts = form(rng.poisson(rng.lognormal(0, 0.7, (240, 1)) * rates[truth]))
    report = assess(cl.as_data(counts, kind="points"))
    assert (report.verdict, report.view) == ("meaningful", "counts") and compute_ari(
        report, truth
    ) > 0.97


@pytest.mark.parametrize("metric", ["cosine", "cityblock"])
def test_a_metric_decides_what_is_close(metric, rng):
    points, truth = datasets.make_blobs(150, centers=10 * np.eye(4)[:3], random_state=0)
    lengths = rng.lognormal(0, 2, (150, 1)) if metric == "cosine" else 1
    report = assess(points * lengths, metric=metric)
    assert report.verdict == "meaningful" and compute_ari(report, truth) > 0.97


def test_confidence_allows_for_rivals_that_tie():
    points = datasets.make_blobs(300, centers=[[0, 0], [9, 0], [4.5, 7.8]], random_state=0)[0]
    report = assess(points, 2)
    moved = report.labels != report.rival
    assert moved.sum() >= 90 and report.confidence[moved].max() < 0.7


def test_predictions_are_calibrated_where_groups_overlap(rng):
    truth = np.arange(6000) % 2
    points = rng.normal(size=(6000, 2)) + np.outer(truth, [3, 0])
    shares = assess(points[:1000], 2).predict_proba(points[1000:]).to_numpy()
    right = np.mean(shares.argmax(axis=1) == truth[1000:])
    assert shares.max(axis=1).mean() == pytest.approx(max(right, 1 - right), abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_profile_lists_the_answer_and_its_tied_rival(seed):
    points, _ = datasets.make_blobs(300, centers=[[0, 0], [9, 0], [4.5, 7.8]], random_state=seed)
    distances = assess(points, k=2).profile["distance"]
    assert distances.iloc[0] == 0 and distances.iloc[-1] > 0.3


@pytest.mark.parametrize(("shift", "verdict"), [(0, "no structure"), (5, "meaningful")])
def test_cut_of_cityblock_distances_needs_a_gap(shift, verdict, rng):
    points = rng.normal(size=(400, 5)) + shift * (np.arange(400) % 2)[:, None]
    labels = 1 * (points.mean(axis=1) > shift / 2)
    assert assess(cl.distances(points, "cityblock"), labels=labels).verdict == verdict


def test_labels_need_not_be_an_optimum_but_an_arbitrary_union_ties():
    points, truth = datasets.make_blobs(300, centers=[[0, 0], [9, 0], [4.5, 7.8]], random_state=0)
    assert list(assess(points, labels=1 * (truth == 2)).clusters["status"]) == ["tied", "solid"]
    points[truth == 2] += [0, 30]
    assert assess(points, labels=1 * (truth == 0)).verdict == "meaningful"


@pytest.mark.parametrize("seed", range(3))
def test_an_arc_amid_many_columns_of_noise_has_no_gap(seed):
    rng = np.random.default_rng(seed)
    angle, points = rng.uniform(0, 1.5 * np.pi, 600), rng.normal(0, 0.15, (600, 60))
    points[:, :2] += np.c_[np.cos(angle), np.sin(angle)]
    assert assess(points).verdict == "no structure"


@pytest.mark.parametrize("turn", [np.eye(2), [[1, 1], [-1, 1]]])
def test_long_clusters_side_by_side_are_cut_along_their_gap(turn):
    truth = np.arange(400) % 2
    points = np.random.default_rng(1).normal(size=(400, 2)) + np.outer(truth, [6, 0])
    assert compute_ari(assess(points * [1, 12] @ turn), truth) > 0.95


def test_confidence_in_large_clusters_that_touch_is_the_chance_of_being_right(rng):
    truth = np.arange(4000) % 2
    points = rng.normal(size=(4000, 2)) + np.outer(truth, [3.6, 0])
    best = 1 / (1 + np.exp(-3.6 * np.abs(points[:, 0] - 1.8)))
    assert np.abs(assess(points).confidence - best).mean() < 0.02


@pytest.mark.parametrize("separation, verdict", [(0, "no structure"), (5, "meaningful")])
def test_chance_spacings_in_one_long_column_are_no_gaps(separation, verdict, rng):
    report = assess(rng.normal(separation * (np.arange(3000) % 2))[:, None])
    assert (report.verdict, report.k) == (verdict, 1 + bool(separation))


def test_codes_of_unrelated_categories_are_no_clusters(rng):
    codes = [rng.choice([1, 2, 5, 6, 9], 600, p=[0.4, 0.02, 0.03, 0.25, 0.3]) for _ in range(2)]
    assert assess(np.c_[*codes, rng.normal(size=(600, 4))]).verdict == "no structure"


def test_sizes_that_grow_by_powers_are_one_population(rng):
    logs = rng.normal(0, 0.3, (800, 1)) * [1, 1, 2, 3, 3] + rng.normal(0, 0.04, (800, 5))
    assert assess(20 * np.exp(logs)).verdict == "no structure"

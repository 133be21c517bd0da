"""Accuracy and speed of a report's predictions on new rows.

    python benchmarks/prediction.py [FOLDER ...]

Each FOLDER holds tables as *.csv.gz. A report on a random half of a table labels the other half,
and is compared with a report on all the rows: first with k free, then with the k of that report.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import measure_min_time, print_comparison
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import clusterable as cl

BINS = 10


def run_assess(data, k=None):
    return cl.assess(data, k, cores=1, random_seed=0)


def score_held_out_rows(table):
    order = np.random.default_rng(0).permutation(len(table))
    train, test = table.iloc[order[::2]], table.iloc[order[1::2]]
    full_report, half_report = run_assess(table), run_assess(train)
    expected = full_report.labels[test.index].factorize()[0]
    reports = half_report, run_assess(train, full_report.k)
    scores = [adjusted_rand_score(expected, report.classify(test)["cluster"]) for report in reports]
    return full_report.k, half_report.k, scores


def simulate_mixture(n, k, columns, distance, rng):
    """Unit Gaussians whose centres are all `distance` apart."""
    truth = rng.integers(k, size=n)
    return rng.normal(size=(n, columns)) + distance / np.sqrt(2) * np.eye(k, columns)[truth], truth


def compute_calibration_error(k, columns, distance):
    """Return the expected calibration error of each row's highest probability."""
    rng = np.random.default_rng(0)
    points, truth = simulate_mixture(1500, k, columns, distance, rng)
    new, new_truth = simulate_mixture(20_000, k, columns, distance, rng)
    report = run_assess(points, k)
    true_labels = pd.crosstab(report.labels.to_numpy(), truth).idxmax(axis=1)
    probabilities = report.predict_proba(new)
    correct = true_labels[probabilities.idxmax(axis=1)].to_numpy() == new_truth
    confidence = probabilities.max(axis=1).to_numpy()
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return np.abs(np.bincount(bins, confidence - correct)).sum() / len(new)


def time_prediction():
    rng = np.random.default_rng(0)
    points, new = (simulate_mixture(n, 8, 20, 10, rng)[0] for n in (4000, 100_000))
    report, peer = run_assess(points), GaussianMixture(8, random_state=0).fit(points)
    seconds = measure_min_time(report.predict, new), measure_min_time(peer.predict, new)
    print_comparison(
        "Label 100,000 rows of 20 columns", seconds[0], "GaussianMixture", seconds[1], "s"
    )


if __name__ == "__main__":
    time_prediction()
    for setting in (2, 2, 3), (3, 3, 3.5), (3, 10, 4), (5, 20, 5):
        words = "{} groups in {} columns, {} apart".format(*setting)
        print(f"Calibration error, {words}: {compute_calibration_error(*setting):.3f}", flush=True)
    scores = []
    for file in sorted(
        file for directory in sys.argv[1:] for file in Path(directory).glob("*.csv.gz")
    ):
        *ks, score = score_held_out_rows(pd.read_csv(file))
        scores.append(score)
        print(
            f"{file.name}: k = {ks[0]} and {ks[1]}, adjusted Rand {np.round(score, 2)}", flush=True
        )
    if scores:
        print(
            f"Median adjusted Rand index over {len(scores)} tables: {np.median(scores, 0).round(2)}"
        )

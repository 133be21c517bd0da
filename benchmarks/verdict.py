"""Accuracy of the verdict. `false_alarms.py` covers generated single populations.

    python benchmarks/verdict.py [power] [shapes] [calibration]
    python benchmarks/verdict.py public DIRECTORY [FAMILY ...]
    python benchmarks/verdict.py replication DIRECTORY

DIRECTORY has a subdirectory for each family, with data as NAME.csv.gz (an edge list in `graphs`)
and any published classes as NAME.labels.gz. `replication` reads the family `raw`.
"""

import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, confusion_matrix

import clusterable as cl


def compute_gap_statistic(points, max_k, rng, references=20):
    """Tibshirani, Walther and Hastie's choice of k, with boxes along the principal axes."""
    centered = points - points.mean(axis=0)
    rotated = centered @ np.linalg.svd(centered, full_matrices=False)[2].T

    def compute_log_costs(values):
        fits = (KMeans(k, random_state=0).fit(values) for k in range(1, max_k + 1))
        return np.log([fit.inertia_ for fit in fits])

    boxes = (rng.uniform(rotated.min(0), rotated.max(0), rotated.shape) for _ in range(references))
    nulls = np.array([compute_log_costs(box) for box in boxes])
    gap, error = (
        nulls.mean(0) - compute_log_costs(rotated),
        nulls.std(0) * np.sqrt(1 + 1 / references),
    )
    return int(np.argmax(np.append(gap[:-1] >= gap[1:] - error[1:], True))) + 1


def make_blobs(rng, n, separation):
    truth = np.arange(n) % 2
    return rng.normal(size=(n, 2)) + np.outer(truth, [separation, 0]), truth


def measure_power():
    print("| Separation | Found | Meaningful | Gap statistic |\n|---|---|---|---|")
    for separation in (0, 2.5, 3, 3.5, 4):
        rng, detections = np.random.default_rng(0), np.zeros(3, int)
        for seed in range(20):
            points = make_blobs(rng, 300, separation)[0]
            report = cl.assess(points, cores=1, random_seed=seed)
            has_gap_clusters = compute_gap_statistic(points, 3, rng) > 1
            detections += [report.k == 2, report.verdict == "meaningful", has_gap_clusters]
        print(f"| {separation} | {' | '.join(map(str, detections))} |", flush=True)


def make_swiss_roll(rng, starts):
    truth = np.arange(900) % len(starts)
    turn = np.take(starts, truth) + rng.uniform(0, 9.4 if len(starts) == 1 else 2, 900)
    return np.column_stack(
        [turn * np.cos(turn), rng.uniform(0, 12, 900), turn * np.sin(turn)]
    ), truth


def evaluate_shapes():
    def with_outliers(rng, seed):
        points, truth = make_blobs(rng, 300, 6)
        points[:4] = rng.normal(0, 100, (4, 2))
        return points, truth

    def make_elongated(rng, seed):
        points, truth = make_blobs(rng, 400, 6)
        return points * [1, 12] @ [[1, 1], [-1, 1]], truth

    def make_unequal(rng, seed):
        sizes, centers = [600, 60, 30], [[0, 0], [9, 0], [0, 7]]
        return datasets.make_blobs(
            sizes, centers=centers, cluster_std=[1.5, 0.7, 0.3], random_state=seed
        )

    def make_grid(rng, seed):
        centers = 7 * np.indices((6, 6)).reshape(2, -1).T
        return datasets.make_blobs(1800, centers=centers, random_state=seed)

    makers = {
        "moons": lambda rng, seed: datasets.make_moons(500, noise=0.05, random_state=seed),
        "noisy moons": lambda rng, seed: datasets.make_moons(500, noise=0.1, random_state=seed),
        "rings": lambda rng, seed: datasets.make_circles(
            600, noise=0.05, factor=0.5, random_state=seed
        ),
        "groups on a swiss roll": lambda rng, seed: make_swiss_roll(rng, [4.7, 8, 11.3]),
        "unbroken swiss roll": lambda rng, seed: make_swiss_roll(rng, [4.7]),
        "long clusters side by side": make_elongated,
        "unequal sizes and spreads": make_unequal,
        "two blobs and four outliers": with_outliers,
        "36 blobs": make_grid,
    }
    print("| Data | Right, of 5 | Otherwise |\n|---|---|---|")
    for name, make in makers.items():
        failures = []
        for seed in range(5):
            points, truth = make(np.random.default_rng(seed), seed)
            report = cl.assess(points, random_seed=0)
            expected = "meaningful" if truth.max() else "no structure"
            if report.verdict != expected or adjusted_rand_score(truth, report.merged) < 0.9:
                failures.append(f"{report.verdict} at k = {report.k} ({report.view})")
        print(f"| {name} | {5 - len(failures)} | {'; '.join(failures)} |", flush=True)


def measure_calibration():
    def make_planted(seed):
        graph = cl.simulate.planted_partition(1000, 2, 10, 2.5, random_seed=seed)
        return graph, graph.truth.to_numpy()

    print(
        "| Data | Confidence band | Items | Mean confidence | Share right |\n|---|---|---|---|---|"
    )
    makers = {
        "blobs": lambda seed: make_blobs(np.random.default_rng(seed), 1000, 3),
        "graphs": make_planted,
    }
    for name, make in makers.items():
        confidence, correct = np.zeros(0), np.zeros(0, bool)
        for data, truth in map(make, range(20)):
            report = cl.assess(data, 2, random_seed=0)
            match = linear_sum_assignment(confusion_matrix(report.labels, truth), maximize=True)[1]
            confidence = np.append(confidence, report.confidence)
            correct = np.append(correct, match[report.labels] == truth)
        for low, high in [(0, 0.6), (0.6, 0.7), (0.7, 0.8), (0.8, 0.9), (0.9, 1)]:
            band = (confidence > low) & (confidence <= high)
            means = f"{confidence[band].mean():.3f} | {correct[band].mean():.3f}"
            print(f"| {name} | {low} to {high} | {band.sum()} | {means} |", flush=True)


def iter_labeled_data(directory, family):
    """Yield each name, its table or graph, and its published classes (or None)."""
    for path in sorted(Path(directory, family).glob("*.csv.gz")):
        data, labels_path = pd.read_csv(path), Path(str(path).replace(".csv.", ".labels."))
        classes = None
        if family == "graphs":
            classes, edges = pd.read_csv(labels_path, index_col=0), data.itertuples(index=False)
            data = nx.compose(nx.empty_graph(classes.index), nx.Graph(map(tuple, edges)))
        elif labels_path.exists():
            classes = pd.read_csv(labels_path, skip_blank_lines=False)
        yield path.name.removesuffix(".csv.gz"), data, classes


def score_labels(labels, classes):
    """Return the adjusted mutual information with the closest column of `classes`."""
    labels, scores = pd.Series(labels).fillna(-1), []
    for _, column in classes.items():
        column = column.dropna().astype(str)
        scores.append(adjusted_mutual_info_score(column, labels[column.index]))
    return max(scores)


def measure_public(directory, *families):
    print("| Family | Data sets | Mean score | Median CPU seconds |\n|---|---|---|---|")
    cl.assess(cl.example("wine"), cores=1)  # loads the kernels
    for family in families or ("tables", "wide", "shapes", "mixed", "graphs", "single"):
        scores, seconds = [], []
        for name, data, classes in iter_labeled_data(directory, family):
            start = time.process_time()
            report = cl.assess(data, cores=1, random_seed=0)
            seconds.append(time.process_time() - start)
            is_single = report.verdict == "no structure"
            scores.append(is_single if classes is None else score_labels(report.labels, classes))
            print(
                f"{name}: {scores[-1]:.2f}, {seconds[-1]:.1f} s,", report.headline, file=sys.stderr
            )
        cells = family, len(scores), f"{np.mean(scores):.2f}", f"{np.median(seconds):.1f}"
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def measure_replication(directory):
    """Assess each table again with its columns reversed and rescaled, and another seed."""
    rows = []
    for _, table, _ in iter_labeled_data(directory, "raw"):
        table = table.drop(columns="rownames", errors="ignore")
        rescaled = table.select_dtypes("float").mul(37.1)
        edited = table.assign(**rescaled).iloc[:, ::-1]
        first, second = (
            cl.assess(data, cores=1, random_seed=seed) for seed, data in enumerate([table, edited])
        )
        agreement = adjusted_rand_score(first.labels.fillna(-1), second.labels.fillna(-1))
        rows.append((first.k > 1, first.verdict == second.verdict and agreement >= 0.9))
    print("| First answer | Tables | Same verdict and labels |\n|---|---|---|")
    for has_clusters, group in pd.DataFrame(rows).groupby(0):
        print(
            f"| {'clusters' if has_clusters else 'one cluster'} | {len(group)} | {group[1].sum()} |"
        )


if __name__ == "__main__":
    ON_FILES = {"public": measure_public, "replication": measure_replication}
    GENERATED = {
        "power": measure_power,
        "shapes": evaluate_shapes,
        "calibration": measure_calibration,
    }
    if sys.argv[1:] and sys.argv[1] in ON_FILES:
        ON_FILES[sys.argv[1]](*sys.argv[2:])
    else:
        for part in sys.argv[1:] or GENERATED:
            GENERATED[part]()
            print()

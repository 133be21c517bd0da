"""False positive rate of the verdict on tables drawn from a single population.

    python benchmarks/false_alarms.py [--each 12] [--first 3000] [--only NAME ...]

A quarter of the tables are assessed with labels from k-means, Leiden or HDBSCAN. Each false claim
is listed on standard error.
"""

import argparse
import sys
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from populations_held_out import FAMILIES
from sklearn.cluster import HDBSCAN, KMeans

import clusterable as cl
from clusterable.data.preprocessing.neighbors import build_jaccard_graph, find_neighbors
from clusterable.inference.optimize.communities import maximize_modularity


def run_leiden(points, rng):
    graph = build_jaccard_graph(find_neighbors(points, 10)[1])
    return maximize_modularity(graph, rng.uniform(0.5, 1.5), rng)


LABELERS = {
    "k-means": lambda points, rng: KMeans(rng.integers(2, 9), random_state=0).fit_predict(points),
    "Leiden": run_leiden,
    "HDBSCAN": lambda points, rng: HDBSCAN(
        max(len(points) // 30, 5), cluster_selection_method="leaf", copy=True
    ).fit_predict(points),
}


def run_trial(index, seed):
    family, rng = FAMILIES[index], np.random.default_rng([index, seed])
    data, labels = cl.as_data(family.sample(rng)), None
    source = list(LABELERS)[seed // 4 % 3] if seed % 4 == 3 else "none"
    if source != "none":
        points = (
            cl.classical_scaling(data, 10) if isinstance(data, cl.Distances) else data.numeric()
        )
        source = "Leiden" if source == "HDBSCAN" and len(data.items) > 3000 else source
        labels = LABELERS[source](np.nan_to_num(points.values), rng)
        labels = labels if labels.max() > 0 else None
    report = cl.assess(data, labels=labels, cores=1, random_seed=seed)
    if report.verdict not in ("no structure", "inconclusive"):
        print(family.name, seed, source, report.headline, report.p_value, file=sys.stderr)
    return {
        "Families": "held out" if family.held_out else "used in the design",
        "Tables": 1,
        "With a solid cluster": (report.clusters["status"] == "solid").any(),
        "With groups of any kind": report.verdict not in ("no structure", "inconclusive"),
        "p < 0.05": report.p_value < 0.05,
        "p < 0.01": report.p_value < 0.01,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=12, help="tables from each family")
    parser.add_argument("--first", type=int, default=3000, help="the first seed")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the families' names")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; one per core by default")
    arguments = parser.parse_args()
    families = [each for each in FAMILIES if any(part in each.name for part in arguments.only)]
    seeds = range(arguments.first, arguments.first + arguments.each)
    jobs = (
        delayed(run_trial)(FAMILIES.index(each), seed) for seed, each in product(seeds, families)
    )
    table = pd.DataFrame(Parallel(arguments.jobs)(jobs)).groupby("Families").sum()
    table.loc["all"] = table.sum()
    print(
        "|", " | ".join(["Families", *table.columns]), "|\n" + "|---" * (table.shape[1] + 1) + "|"
    )
    for name, row in table.iterrows():
        print("|", " | ".join(map(str, [name, *row])), "|")

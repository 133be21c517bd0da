"""What each rule of the verdict on tables is worth, measured by switching it off.

    python benchmarks/ablation.py DIRECTORY

A single replicate is run on generated single populations, where any division is a false alarm, and
on the labeled tables of up to 1,000 rows in DIRECTORY (see `verdict.py public`).
"""

import sys
import warnings
from unittest.mock import patch

import numpy as np
from populations import FAMILIES
from verdict import iter_labeled_data, score_labels

import clusterable as cl
from clusterable.analysis.verdict.merging import merge_clusters
from clusterable.analysis.verdict.search import compute_critical_z
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.analysis.verdict.tabular.views import build_table_views

GAP_RULES = {
    "none": {},
    "bound on a low-rank pair's dip": {"dip_margins": (np.inf, SETTINGS.dip_margins[1])},
    "curvature: void on the chord": {"max_void_ratios": (np.inf, SETTINGS.max_void_ratios[1])},
    "curvature: void at a mean": {"max_void_ratios": (SETTINGS.max_void_ratios[0], np.inf)},
    "curvature: detours": {"max_detour": np.inf},
    "curvature: arch": {"min_elongation": np.inf},
    "overdispersion of a dip": {"dip_noise": 0.0},
    "overdispersion of a bottleneck": {"bottleneck_noise": 0.0},
    "weak pairs merge first": {"weak_z": np.inf},
    "lower threshold after the first cluster": {"later_offset": 0.0},
}
GROUP_RULES = {
    "none": {},
    "curved pairs merge": {"max_curvature": np.inf},
    "flat-topped population": {"flat_penalty": np.inf},
}


def find_gaps(representation, rng):
    resampled = representation.resample(rng)
    return merge_clusters(resampled, resampled.propose(rng), compute_critical_z(0.01, 1)).labels


def find_groups(representation, rng):
    search = representation.build_group_search(np.arange(representation.n), rng)
    return search.find_groups(rng) if search else np.zeros(representation.n, int)


def build_representation(data, seed):
    builders, names = build_table_views(cl.as_data(data), None, np.random.default_rng(seed))
    return builders[names[0]]()


def measure_rules(rules, search, nulls, labeled):
    print(f"| Rule switched off | Divided, of {len(nulls)} | Mean AMI |\n|---|---|---|")
    for name, values in rules.items():
        with patch.dict(vars(SETTINGS), values):
            rng = np.random.default_rng(0)
            false_count = sum(search(null, rng).any() for null in nulls)
            scores = [score_labels(search(base, rng), classes) for base, classes in labeled]
        print(f"| {name} | {false_count} | {np.mean(scores):.3f} |", flush=True)
    print()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    nulls = [
        build_representation(family.sample(np.random.default_rng([index, seed])), seed)
        for index, family in enumerate(FAMILIES)
        for seed in range(8 if family.curved else 2 * family.name.startswith("uniform"))
    ]
    labeled = [
        (build_representation(data, 0), classes)
        for family in ("tables", "shapes")
        for _, data, classes in iter_labeled_data(sys.argv[1], family)
        if len(data) <= 1000
    ]
    measure_rules(GAP_RULES, find_gaps, nulls, labeled)
    measure_rules(GROUP_RULES, find_groups, nulls[::2], labeled)

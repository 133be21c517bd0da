"""Null distribution of the pair test's z on uniform data, the least favorable unimodal case.

    python benchmarks/calibration.py [draws]

It prints how often z exceeds each normal quantile, for splits chosen by k-means. The setting
`selection_offset` is such that no pooled rate is above its level.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import ndtri

from clusterable.analysis.verdict.tabular.neighbor_graph import NeighborGraph
from clusterable.inference.moves.lloyd import search_means

LEVELS = 0.1, 0.01, 0.002
SHAPES = {
    "line": [1],
    "bar": [3, 1],
    "square": [1, 1],
    "brick in 5 columns": [3, 1, 1, 1, 1],
    "cube in 20 columns": [1] * 20,
}


def simulate_z(sides, n, rng):
    points = rng.random((n, len(sides))) * sides
    graph = NeighborGraph(points, np.arange(n), np.zeros(0, int))
    return graph.test_pair(search_means(points, 2, 0, rng)[0], 0, 1).z


if __name__ == "__main__":
    draws, rng = int(sys.argv[1]) if sys.argv[1:] else 1000, np.random.default_rng(0)
    scores = {
        (name, n): np.array([simulate_z(sides, n, rng) for _ in range(draws)])
        for name, sides in SHAPES.items()
        for n in (40, 150, 600)
    }
    scores["all", ""] = np.concatenate(list(scores.values()))
    rates = {key: [np.mean(z > -ndtri(level)) for level in LEVELS] for key, z in scores.items()}
    print(pd.DataFrame(rates, LEVELS).T.round(4))
    print(f"Pooled quantiles: {np.quantile(scores['all', ''], 1 - np.array(LEVELS)).round(2)}")

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import davies_bouldin_score

import clusterable as cl
from clusterable import InputError
from clusterable.theory import criteria
from clusterable.theory.criteria import validity

TOY = np.array([[0.0], [1], [2], [10], [11], [15]])
LABELS = list("aaabbb")


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1, 1e9)])
def test_indices_match_reference_values(scale, offset):
    table = criteria.indices(TOY * scale + offset, LABELS)
    assert table.value.tolist() == pytest.approx([12.34375, 8 / 33, 0.900127, 1.6], abs=1e-6)


def test_index_options_match_reference_values():
    assert criteria.hubert(TOY, LABELS, normalised=False) == pytest.approx(72.6)
    assert criteria.dunn(TOY, LABELS, between="centres") == pytest.approx(11 / 5)
    assert criteria.dunn(TOY, LABELS, spread="sum") == pytest.approx(8 / 6)


def test_blockwise_indices_match_definitions(monkeypatch):
    monkeypatch.setattr(validity, "_BLOCK_SIZE", 700)
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=100)
    points = rng.normal(size=(100, 3)) + labels[:, None]
    means = pd.DataFrame(points).groupby(labels).transform("mean")
    distances, same_cluster = pdist(points), pdist(labels[:, None]) == 0
    assert criteria.hubert(points, labels) == pytest.approx(
        np.corrcoef(distances, pdist(means))[0, 1]
    )
    assert (
        criteria.dunn(points, labels)
        == distances[~same_cluster].min() / distances[same_cluster].max()
    )
    expected = davies_bouldin_score(points, labels)
    assert criteria.davies_bouldin(points, labels) == pytest.approx(expected)


def test_dunn_aligns_labels_by_id_and_drops_incomplete_rows():
    table = pd.DataFrame({"x": [*TOY[:, 0], np.nan]}, index=list("tuvwxyz"))
    assert criteria.dunn(table, [*LABELS, "a"]) == 1.6
    assert criteria.dunn(table, pd.Series(LABELS, list("tuvwxy")).iloc[[3, 0, 4, 1, 5, 2]]) == 1.6


def test_dunn_rejects_single_cluster():
    with pytest.raises(InputError, match="two clusters"):
        criteria.dunn(TOY, [0] * 6)


def test_normalised_cost_supports_model_objectives():
    line, labels = np.array([[0.0], [1], [2], [10], [11], [15]]), list("aaabbb")
    expected = {"kmeans": 12.34375, "kmedian": 33 / 7, "min_sum": 113 / 14, "kcenter": 10 / 4}
    for name, ratio in expected.items():
        for unit in 1, 1000:
            model = getattr(cl.models, name)(unit * line, 2)
            assert cl.criteria.normalised_cost(model, labels) == pytest.approx(ratio)
    for build in cl.models.max_sum, cl.models.variance_ratio, cl.models.worst_pair_ratio:
        with pytest.raises(cl.InputError, match="one cluster"):
            cl.criteria.normalised_cost(build(line, 2), labels)

import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import AgglomerativeClustering

from clusterable import Distances, InputError
from clusterable.theory import criteria

KLEINBERG_AXIOMS = ["scale invariance", "richness", "consistency"]


def make_linkage_clusterer(rule):
    return AgglomerativeClustering(2, metric="precomputed", linkage=rule)


@pytest.mark.parametrize(
    ("function", "violated"),
    [
        (make_linkage_clusterer("single"), "richness"),
        (lambda d: connected_components(d <= 1)[1], "scale invariance"),
        (lambda d: connected_components(d <= d.max() / 2)[1], "consistency"),
    ],
)
def test_each_stopping_rule_of_single_linkage_breaks_one_axiom(function, violated):
    table = criteria.check_function(function, n=4, k=2, trials=60, random_seed=0)
    assert [axiom for axiom in KLEINBERG_AXIOMS if not table.holds[axiom]] == [violated]
    assert table.holds["k-richness"]
    assert table.kind[violated] == ("estimate" if violated == "richness" else "exact")
    if violated != "consistency":
        assert table.holds.filter(regex="consistency|refines|coarsens").all()


def test_consistency_counterexample_is_valid():
    function = make_linkage_clusterer("complete")
    result = criteria.check_function(function, trials=150, random_seed=0).counterexample[
        "consistency"
    ]
    before, after = map(function.fit_predict, (result.distances, result.changed_distances))
    same_cluster = before[:, None] == before
    assert (result.changed_distances <= result.distances)[same_cluster].all()
    assert (result.changed_distances >= result.distances)[~same_cluster].all()
    assert (same_cluster != (after[:, None] == after)).any()


def compute_worst_pair_ratio(distances, labels):
    return criteria.dunn(Distances(pd.RangeIndex(len(labels)), distances), labels)


def compute_min_separation(distances, labels):
    return distances[labels[:, None] != labels].min()


@pytest.mark.parametrize(
    ("measure", "violated"),
    [
        (compute_worst_pair_ratio, []),
        (compute_min_separation, ["scale invariance"]),
        (lambda d, z: compute_worst_pair_ratio(d, z) * (1 + z[0]), ["isomorphism invariance"]),
        (
            lambda d, z: 1 / compute_worst_pair_ratio(d, z),
            ["weak local consistency", "co-final richness"],
        ),
        (lambda d, z: z.max(), ["co-final richness"]),
    ],
)
def test_check_measure_reports_violated_axioms(measure, violated):
    table = criteria.check_measure(measure, trials=40, random_seed=0)
    assert table.index[~table.holds].tolist() == violated


def test_check_function_rejects_too_many_items():
    with pytest.raises(InputError, match="3 to 7"):
        criteria.check_function(make_linkage_clusterer("single"), n=20)

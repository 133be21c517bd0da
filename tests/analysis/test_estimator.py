import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import clusterable as cl
from tests.reports import assert_same_report


@pytest.mark.slow
def test_estimator_passes_scikit_learn_checks():
    results = check_estimator(cl.Clusterable(), on_skip=None, on_fail=None)
    assert len(results) > 30
    failures = {row["check_name"]: row["exception"] for row in results if row["status"] == "failed"}
    # After `fit` and `predict` pass, these two assume that `predict_proba` implies a classifier.
    for name in "check_estimator_sparse_array", "check_estimator_sparse_matrix":
        assert name not in failures or "multi_class" in str(failures.pop(name).__cause__)
    assert failures == {}


def test_estimator_supports_pipelines_and_pickling():
    points, truth = make_blobs(90, centers=[(0, 0), (12, 0), (0, 12)], random_state=0)
    points[0] = np.nan
    pipeline = make_pipeline(StandardScaler(), cl.Clusterable(max_k=5))
    labels = pipeline.fit_predict(points)
    assert labels[0] == -1 and adjusted_rand_score(truth[1:], labels[1:]) == 1
    assert (pipeline.predict(points[1:]) == labels[1:]).all()
    assert (pipeline.predict_proba(points[1:]).argmax(axis=1) == labels[1:]).all()
    assert pipeline.predict([[60, 60]]) == [-1]
    assert_same_report(pickle.loads(pickle.dumps(pipeline))[-1].report_, pipeline[-1].report_)


def test_labels_mark_noise_as_predict_does():
    points = np.r_[
        make_blobs(90, centers=[(0, 0), (12, 0), (0, 12)], random_state=0)[0], [[60, 60]]
    ]
    estimator = cl.Clusterable(max_k=5).fit(points)
    assert estimator.labels_[-1] == -1
    np.testing.assert_array_equal(estimator.labels_, estimator.predict(points))


def test_estimator_accepts_sparse_rows():
    truth = np.arange(90) % 3
    rates = 0.05 + 3 * np.eye(3).repeat(20, axis=1)[truth]
    counts = sparse.coo_matrix(np.random.default_rng(0).poisson(rates))
    estimator = cl.Clusterable(max_k=5).fit(counts)
    assert estimator.report_.data.sparse is not None
    assert adjusted_rand_score(truth, estimator.labels_) > 0.95
    np.testing.assert_array_equal(estimator.labels_, estimator.predict(counts))
    for container in sparse.csc_array, sparse.lil_matrix, sparse.dok_array:
        probabilities = estimator.predict_proba(container(counts))
        np.testing.assert_array_equal(probabilities.argmax(axis=1), estimator.labels_)

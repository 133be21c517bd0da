"""`assess` as a scikit-learn clusterer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from clusterable.analysis.verdict.assess import assess
from clusterable.data.containers import Points


class Clusterable(ClusterMixin, BaseEstimator):
    """A scikit-learn clusterer that finds k, and puts all rows in one cluster if there are none.

    Every column is a feature. After `fit`, `labels_` has each row's cluster (-1 for noise and for
    a row without values), `n_clusters_` their number, and `report_` the verdict and its evidence.
    `X` may be dense, with NaN for missing values, or sparse.

    Parameters
    ----------
    k, views, max_k, alpha, replicates, cores
        As for `assess`.
    random_seed
        Fixed by default, so that clones agree.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(90, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> clusterer = cl.Clusterable().fit(points.values)
    >>> clusterer.n_clusters_, clusterer.report_.verdict
    (3, 'meaningful')
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        views: Any = None,
        max_k: int | None = None,
        alpha: float = 0.01,
        replicates: int | None = None,
        cores: int | None = None,
        random_seed: Any = 0,
    ) -> None:
        self.k = k
        self.views = views
        self.max_k = max_k
        self.alpha = alpha
        self.replicates = replicates
        self.cores = cores
        self.random_seed = random_seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Assess the rows of `X`; `y` is ignored."""
        points = self._convert_rows(X, reset=True)
        if isinstance(X, pd.DataFrame) and X.index.is_unique:
            points = points.replace(items=X.index.to_flat_index())
        self.report_ = assess(points, **self.get_params())
        labels = self.report_.labels.to_numpy(np.int64, na_value=-1)
        self.labels_ = np.where(self.report_.inlier_codes < 0, -1, labels)
        self.n_clusters_ = len(self.report_.clusters)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each new row, or -1 for an outlier to every cluster."""
        check_is_fitted(self)
        points = self._convert_rows(X, reset=False)
        if self.report_.prediction is None:  # all fitted rows are equal
            return np.zeros(len(points.items), np.int64)
        return self.report_.predict(points).to_numpy(np.int64, na_value=-1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each new row's probability of each cluster."""
        check_is_fitted(self)
        points = self._convert_rows(X, reset=False)
        if self.report_.prediction is None:
            return np.ones((len(points.items), 1))
        return self.report_.predict_proba(points).to_numpy(float)

    def _convert_rows(self, X: Any, reset: bool) -> Points:
        """Validate and copy `X`; the report samples lazily, and the caller may modify `X` first."""
        values = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float64,
            order="C",
            copy=True,
            ensure_all_finite=True if sparse.issparse(X) else "allow-nan",
        )
        if sparse.issparse(values):
            values = sparse.csr_array(values)
            values.sum_duplicates()
            values.eliminate_zeros()
        columns = pd.Index(getattr(self, "feature_names_in_", range(self.n_features_in_)))
        return Points(pd.RangeIndex(values.shape[0]), columns, values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

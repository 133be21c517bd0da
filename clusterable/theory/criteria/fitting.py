"""A common interface for fitting a model, a scikit-learn clusterer or a function to a subset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import sparse
from sklearn.base import clone

from clusterable.data.containers import Data, Distances, Graph, Points
from clusterable.data.convert import as_data
from clusterable.errors import InputError
from clusterable.inference.evaluation import build_kernel, energy
from clusterable.inference.optimize.optimization import AnnealingSearch
from clusterable.models.encoding import encode_labels
from clusterable.models.objectives.correlation import correlation
from clusterable.models.objectives.modularity import modularity
from clusterable.models.pymc.target import get_target
from clusterable.theory.criteria.validity import compute_sum_of_squares


@dataclass(frozen=True, eq=False)
class ClusteringResult:
    """A clustering of `data`, and the model that it optimizes, if any."""

    data: Data
    codes: np.ndarray
    model: pm.Model | None

    def compute_cost(self, codes: np.ndarray) -> float:
        """Return the energy of `codes` under the model, or the data type's default objective."""
        if self.model is not None:
            return energy(self.model, codes)
        if isinstance(self.data, Graph):
            return energy((correlation if self.data.signed else modularity)(self.data, None), codes)
        return compute_inertia(self.data, codes)


def drop_incomplete(data: Any) -> Data:
    """`data` without its incomplete rows."""
    data = as_data(data)
    return data.complete().numeric() if isinstance(data, Points) else data


def compute_inertia(data: Points | Distances, codes: np.ndarray) -> float:
    """Return the k-means energy, from points or from pairwise distances."""
    if isinstance(data, Points):
        return compute_sum_of_squares(data.values, codes)
    within = (data.matrix**2).sum(axis=1, where=codes[:, None] == codes)
    return float((within / np.bincount(codes)[codes]).sum() / 2)


def select_items(data: Data, indices: np.ndarray) -> Data:
    """Return the items of `data` at `indices`."""
    items = data.items[indices]
    if isinstance(data, Points):
        return data.take(indices).replace(truth=None)
    if isinstance(data, Graph):
        return Graph(items, data.adjacency[indices][:, indices])
    return Distances(items, data.matrix[np.ix_(indices, indices)])


def fit_clusterer(
    data: Data, clusterer: Any, k: int | None, rng: np.random.Generator
) -> ClusteringResult:
    """Cluster `data` once, with a seed from `rng`."""
    seed, model = int(rng.integers(2**31)), None
    if hasattr(clusterer, "fit_predict"):
        labels = _configure_estimator(clusterer, k, seed).fit_predict(_to_sklearn_input(data))
    elif isinstance(clusterer, pm.Model) or not callable(clusterer):
        raise InputError(
            "clusterer must be a scikit-learn clusterer or a function such as cl.models.kmeans; "
            f"got {type(clusterer).__name__}. A built model or labels cannot be refitted."
        )
    elif isinstance(labels := clusterer(data) if k is None else clusterer(data, k), pm.Model):
        model, target = labels, get_target(labels)
        target.require_no_user_terms("Optimisation")
        labels = (
            AnnealingSearch(build_kernel(target), np.random.default_rng(seed), cores=1).run().labels
        )
    return ClusteringResult(data, encode_labels(labels, data.items), model)


def _configure_estimator(estimator: Any, k: int | None, seed: int) -> Any:
    """Clone `estimator`, seeding every pipeline step and setting k on the last step."""
    names = list(estimator.get_params())
    settings = {name: seed for name in names if name.split("__")[-1] == "random_state"}
    if k is not None:
        k_parameters = [
            name
            for suffix in ("n_components", "n_clusters")
            for name in names
            if name.split("__")[-1] == suffix
        ]
        if not k_parameters:
            raise InputError(
                f"k={k} requires a clusterer with an n_clusters or n_components parameter; got "
                f"{type(estimator).__name__}."
            )
        settings[k_parameters[-1]] = k
    return clone(estimator).set_params(**settings)


def _to_sklearn_input(data: Data) -> Any:
    if isinstance(data, Points):
        return pd.DataFrame(data.values, columns=data.columns.map(str))
    if isinstance(data, Distances):
        return data.matrix
    # scikit-learn takes only 32-bit indices, which this constructor picks when they fit.
    graph = data.adjacency
    return sparse.csr_matrix((graph.data, graph.indices, graph.indptr), graph.shape)

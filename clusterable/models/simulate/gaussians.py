"""Points drawn from a mixture of Gaussians."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clusterable.data.containers import Points
from clusterable.errors import InputError, validate_count
from clusterable.models.blockmodels.parameters import check_sizes
from clusterable.seeds import make_rng


def gaussian_mixture(
    n: int,
    means: ArrayLike,
    covariances: ArrayLike = 1.0,
    sizes: ArrayLike | None = None,
    *,
    random_seed: Any = None,
) -> Points:
    """Draw points from a mixture of Gaussians.

    Parameters
    ----------
    n
        The number of points.
    means
        A row for each of the k clusters, with d columns.
    covariances
        One variance, one d x d matrix, or a matrix for each cluster.
    sizes
        The probability that a point joins each cluster; equal by default.
    random_seed
        Makes the result repeatable.

    Returns
    -------
    Points
        The clusters are in its `truth`.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = cl.simulate.gaussian_mixture(60, [[0, 0], [9, 0], [0, 9]], random_seed=0)
    >>> points.values.shape, points.truth.nunique()
    ((60, 2), 3)
    """
    centers = np.asarray(means, float)
    if centers.ndim != 2 or not centers.size or not np.isfinite(centers).all():
        raise InputError(
            f"means must be finite, with a row for each cluster; got shape {centers.shape} "
            f"with {np.sum(~np.isfinite(centers))} non-finite values."
        )
    n = validate_count("n", n)
    k, d = centers.shape
    matrices = np.asarray(covariances, float)
    matrices = matrices * np.eye(d) if matrices.ndim == 0 else matrices
    if matrices.shape not in ((d, d), (k, d, d)):
        raise InputError(
            f"covariances must be a number, {d} x {d} or {k} x {d} x {d}; "
            f"got shape {matrices.shape}."
        )
    if (
        not np.allclose(matrices, matrices.swapaxes(-1, -2))
        or np.linalg.eigvalsh(matrices).min() <= 0
    ):
        raise InputError("covariances must be symmetric and positive definite.")
    rng = make_rng(random_seed)
    labels = rng.choice(k, size=n, p=check_sizes(np.ones(k) if sizes is None else sizes, k))
    values = rng.standard_normal((n, d))
    for group, factor in enumerate(np.broadcast_to(np.linalg.cholesky(matrices), (k, d, d))):
        values[labels == group] = centers[group] + values[labels == group] @ factor.T
    items = pd.RangeIndex(n)
    return Points(items, pd.RangeIndex(d), values, truth=pd.Series(labels, items, name="truth"))

"""The conjugate marginal likelihoods in PyTensor, each as -ln p summed over the clusters.

`members` is a clusters x rows indicator matrix.
"""

import numpy as np
import pytensor.tensor as pt
from scipy import sparse
from scipy.special import gammaln

from clusterable.models.mixtures.compiled.state import COUNTERS, LOG_DET, Laws

Tensor = pt.TensorVariable


def build_counter_term(
    priors: Laws, counters: sparse.csr_array, labels: Tensor, first_label: int
) -> Tensor:
    """Dirichlet-multinomial, for the labels from `first_label` on."""
    if not counters.nnz:
        return pt.zeros(())
    prior, entries = priors.empty_stats[COUNTERS : COUNTERS + len(priors.parents)], counters.tocoo()
    sums = pt.zeros((labels.max() + 2, len(prior)))[labels[entries.row], entries.col]
    log_ratios = pt.gammaln(prior + sums.inc(entries.data)[first_label:]) - gammaln(prior)
    return pt.sum(log_ratios * np.where(priors.parents < 0, 1.0, -1.0))


def build_uncorrelated_term(priors: Laws, points: np.ndarray, members: Tensor) -> Tensor:
    """Normal-inverse-gamma, of the cells that are not NaN."""
    if not points.size:
        return pt.zeros(())
    values, cells = np.nan_to_num(points), pt.dot(members, 1.0 - np.isnan(points))
    scatter = pt.dot(members, values**2) - pt.dot(members, values) ** 2 / (
        cells + priors.mean_weight
    )
    total = pt.sum(pt.log1p(cells / priors.mean_weight) + cells * np.log(np.pi)) / 2
    if priors.pooled:
        cells, scatter = cells.sum(axis=1), scatter.sum(axis=1)
    half_dof = (priors.dof + cells) / 2
    return total + pt.sum(
        half_dof * pt.log1p(scatter) - pt.gammaln(half_dof) + gammaln(priors.dof / 2)
    )


def build_correlated_term(
    priors: Laws, scale: np.ndarray, points: Tensor, members: Tensor
) -> Tensor:
    """Normal-inverse-Wishart, with scale matrix `scale`."""
    d, sizes, sums = len(scale), members.sum(axis=1), pt.dot(members, points)
    scatter = (members[:, None, :] * points.T) @ points
    scatter -= sums[:, :, None] * sums[:, None, :] / (sizes + priors.mean_weight)[:, None, None]
    total = d / 2 * pt.sum(pt.log1p(sizes / priors.mean_weight) + sizes * np.log(np.pi))
    if priors.pooled:
        sizes, scatter = sizes.sum(keepdims=True), scatter.sum(axis=0, keepdims=True)
    roots = pt.diagonal(pt.linalg.cholesky(scatter + scale), axis1=1, axis2=2)
    half_dofs, sizes = (priors.dof - np.arange(d)) / 2, sizes[:, None]
    gammas = gammaln(half_dofs) - pt.gammaln(half_dofs + sizes / 2)
    gammas -= priors.dof * priors.empty_stats[LOG_DET] / (2 * d)
    return total + pt.sum((priors.dof + sizes) * pt.log(roots) + gammas)

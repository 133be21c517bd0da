"""Data with known groups, drawn from the generative models. The labels are in `.truth`."""

from clusterable.models.simulate.block_graphs import planted_partition, sbm
from clusterable.models.simulate.gaussians import gaussian_mixture
from clusterable.models.simulate.judgements import noisy_correlation, semi_random_correlation
from clusterable.models.simulate.planted_bisection import bisection

__all__ = [
    "bisection",
    "gaussian_mixture",
    "noisy_correlation",
    "planted_partition",
    "sbm",
    "semi_random_correlation",
]

"""Reconstruction on trees: inferring a spin broadcast from the root, given the leaves."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist
from scipy.special import softmax

from clusterable.errors import InputError, validate_count
from clusterable.seeds import make_rng

MAX_LEVEL_SIZE = 10**8


def reconstruction_threshold(children: float) -> float:
    """The flip probability below which the root is reconstructible: children (1 - 2 error)^2 = 1.

    Parameters
    ----------
    children
        The mean number of children per node.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.physics.reconstruction_threshold(4)
    0.25
    """
    if not children >= 1:
        raise InputError(f"children must be at least 1; got {children}.")
    return (1 - children**-0.5) / 2


def tree_reconstruction(
    children: int, error: float, depth: int, *, size: int = 100_000, random_seed: Any = None
) -> xr.Dataset:
    """Information about the root in each level down to `depth`, with flip probability `error`.

    `total_variation` is the distance between the level's distributions under the two root spins, so
    the optimal estimate is correct with probability (1 + total_variation) / 2. It is estimated from
    `size` simulated posteriors, at a cost of `size` x `children` (at most 10^8) per level.
    `lower_bound` is exact: E[S | root +]^2 / E[S^2], for the sum S of the level's spins.

    Parameters
    ----------
    children
        The number of children per node.
    error
        The probability that a child's spin differs from its parent's.
    depth
        The deepest level.
    size
        The number of posteriors to simulate.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    xarray.Dataset
        `total_variation` and `lower_bound` by level.

    Examples
    --------
    >>> import clusterable as cl
    >>> levels = cl.physics.tree_reconstruction(2, error=0.1, depth=20, size=5000, random_seed=0)
    >>> round(float(levels.lower_bound[-1]), 2)
    0.44
    """
    if not 0 <= error <= 1:
        raise InputError(f"error must be in [0, 1]; got {error}.")
    _check_counts(children, depth, size, 1)
    rng = make_rng(random_seed)
    correlation = 1 - 2 * error
    growth = children * correlation**2
    magnitude = np.ones(size)  # |E[root | level]|
    variation, bound = [1.0], [1.0]
    for _ in range(depth):
        evidence = abs(correlation) * rng.choice(magnitude, (children, size))
        # A posterior mean of magnitude x has the correct sign with probability (1 + x) / 2.
        # Resampling the sign preserves this identity; a signed population would drift.
        evidence[2 * rng.random(evidence.shape) > 1 + evidence] *= -1
        with np.errstate(divide="ignore"):
            magnitude = np.abs(np.tanh(np.arctanh(evidence).sum(axis=0)))
        variation.append(magnitude.mean())
        signal = growth * bound[-1]
        bound.append(signal / (1 + signal * (children - 1) / children))
    return xr.Dataset(
        {"total_variation": ("level", variation), "lower_bound": ("level", bound)},
        coords={"level": np.arange(depth + 1)},
    )


def channel_reconstruction(
    children: int, channel: ArrayLike, depth: int, *, size: int = 20_000, random_seed: Any = None
) -> xr.Dataset:
    """Information about the root in each level of a tree, for any alphabet and channel.

    The root is reconstructible at any depth if `kesten_stigum` > 1. The converse holds for a binary
    symmetric channel, but can fail with many values or an asymmetric channel.

    Parameters
    ----------
    children
        The number of children per node.
    channel
        A square matrix: row i is the distribution of a child's value given parent value i.
    depth
        The deepest level.
    size
        The number of simulated levels kept per root value. With q values, a level costs
        `size` x `children` x q^2, which may be at most 10^8.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    xarray.Dataset
        `total_variation` by level: the estimated maximum distance between the level's distributions
        under two root values. And `kesten_stigum`: `children` times the squared modulus of the
        channel's second eigenvalue.

    Examples
    --------
    >>> import clusterable as cl
    >>> colouring = [[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]]
    >>> levels = cl.physics.channel_reconstruction(6, colouring, depth=8, random_seed=0)
    >>> round(float(levels.kesten_stigum), 6), bool(levels.total_variation[-1] > 0.5)
    (1.5, True)
    """
    matrix = pd.DataFrame(channel).to_numpy(float)  # Ragged rows are padded with NaN.
    is_square = matrix.shape[0] == matrix.shape[1] > 1
    if not (is_square and (matrix >= 0).all() and np.allclose(matrix.sum(axis=1), 1)):
        raise InputError(
            "channel must be a square matrix, at least 2 x 2, whose rows are probability "
            f"distributions; got {matrix}."
        )
    _check_counts(children, depth, size, matrix.size)
    rng = make_rng(random_seed)
    # likelihoods[i, s] is the probability of simulated level s, given root value i.
    likelihoods, variation = np.eye(len(matrix)), [1.0]
    for _ in range(depth):
        child_likelihoods = matrix @ likelihoods
        child_likelihoods /= child_likelihoods.sum(axis=1, keepdims=True)
        samples = np.hstack(
            [rng.choice(len(row), (children, size), p=row) for row in child_likelihoods]
        )
        with np.errstate(divide="ignore"):
            log_likelihoods = np.log(child_likelihoods)
        posteriors = softmax(sum(log_likelihoods[:, outcomes] for outcomes in samples), axis=0)
        # Renormalize each row, so that sampling errors do not accumulate across levels.
        likelihoods = posteriors / posteriors.sum(axis=1, keepdims=True)
        variation.append(pdist(likelihoods, "cityblock").max() / 2)
    second_eigenvalue = np.sort(np.abs(np.linalg.eigvals(matrix)))[-2]
    return xr.Dataset(
        {"total_variation": ("level", variation), "kesten_stigum": children * second_eigenvalue**2},
        coords={"level": np.arange(depth + 1)},
    )


def _check_counts(children: int, depth: int, size: int, entry_count: int) -> None:
    validate_count("depth", depth)
    if (
        validate_count("children", children) * validate_count("size", size) * entry_count
        > MAX_LEVEL_SIZE
    ):
        raise InputError(
            f"size * children must be at most {MAX_LEVEL_SIZE // entry_count:,}; got size={size}, "
            f"children={children}."
        )

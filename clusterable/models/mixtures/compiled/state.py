"""The inputs of the compiled likelihoods, and the layout of each cluster's statistics.

Cluster c is lane c % 8 of block c // 8. A block is a sequence of SIMD vectors, one per statistic:
the cluster's size, then its counters, then its real columns' statistics.

Checkpoints hash the module path, names and fields of `Rows` and `Laws`.
"""

from typing import Any, NamedTuple

import numpy as np

from clusterable._numba.decorators import inline
from clusterable._numba.simd import Vector, allocate_aligned, cast, make_constructors

WIDTH = 8
LANE_INDICES = np.arange(float(WIDTH))
load, _broadcast = make_constructors(WIDTH)

SIZE, LOG_DET, POOLED_SIZE, BACKGROUND_COST, COUNTERS = range(5)
# NumPy scalars, since Numba compiles a function again for each literal argument.
ADD, REMOVE, FIRST_INDEX, NO_CLUSTER = np.array([1, -1, 0, -1])
TRUE, FALSE = np.array([True, False])
as_index: Any = np.int64  # Numba also specializes on each integer width


def allocate_vectors(*shape: int) -> np.ndarray:
    return allocate_aligned((*shape, WIDTH), float)


@inline
def full(value: float) -> Vector:
    return _broadcast(value, np.float64)


@inline
def one_hot(lane: int) -> Vector:
    """1 in `lane` and 0 in the others; all 0 if `lane` is out of range."""
    return cast(load(LANE_INDICES, 0) == lane, np.float64)


class Rows(NamedTuple):
    """An encoded table. Each kind of entry is stored in compressed sparse row order."""

    points: np.ndarray  # (n, d) real cells in units of the prior's scale; NaN if missing
    starts: np.ndarray  # (n + 1, 3): each row's offsets in the missing cells, levels and counts
    missing: np.ndarray  # the column of each missing real cell that has an imputed value
    levels: np.ndarray  # the counter index of each observed level
    count_indices: np.ndarray  # the counter index of each non-zero count
    counts: np.ndarray
    outlier_costs: np.ndarray  # each row's cost as an outlier; empty without a background


MISSING, LEVELS, COUNTS = range(3)


class Laws(NamedTuple):
    """The conjugate priors of a cluster's parameters, and tables that depend on them alone.

    Real columns have a normal-inverse-Wishart prior with mean 0, whose scale is in `empty_stats`.
    Levels and counts have Dirichlet priors, whose pseudo-counts are the initial values of the
    *counters*. A level's probability is its counter divided by its parent's.
    """

    correlated: bool
    pooled: bool  # if correlated, one covariance for all clusters; else one variance per cluster
    dof: int
    mean_weight: float  # pseudo-observations of the prior on a cluster's mean
    imputed_bound: float  # the maximum magnitude of an imputed value
    parents: np.ndarray  # per counter; -1 for the totals
    size_costs: np.ndarray  # by size: the part of a row's cost that depends on the size alone
    half_gammas: np.ndarray  # ln Gamma(j / 2)
    empty_stats: np.ndarray  # the statistics of an empty cluster


class Clusters(NamedTuple):
    """The sufficient statistics of one labeling."""

    rows: Rows
    priors: Laws
    cache: np.ndarray  # (blocks, statistics, 8)
    imputed: np.ndarray  # a value for each missing cell
    scratch: np.ndarray
    costs: np.ndarray  # by cluster: the output of `compute_row_costs`


class Statistics(NamedTuple):
    """Storage for the cluster statistics of several replicas."""

    rows: Rows
    priors: Laws
    caches: np.ndarray
    scratch: np.ndarray
    costs: np.ndarray

"""A chain over a mixture's labels, and its collapsed Gibbs sweep.

A row's label and imputed values are updated jointly, because values imputed under the current
cluster would otherwise prevent the label from changing.
"""

from typing import NamedTuple

import numpy as np

from clusterable._numba.decorators import inline, routine
from clusterable._numba.simd import store
from clusterable._numba.simd_math import exp
from clusterable.models.mixtures.compiled.clusters import (
    compute_row_costs,
    compute_total_cost,
    count_missing,
    impute_row,
    update_cluster,
)
from clusterable.models.mixtures.compiled.state import (
    ADD,
    FALSE,
    FIRST_INDEX,
    MISSING,
    NO_CLUSTER,
    REMOVE,
    TRUE,
    WIDTH,
    Clusters,
    as_index,
    load,
)


class Workspace(NamedTuple):
    """The label space's constraints and prior tables, and the moves' buffers."""

    free_k: bool
    background: int  # 1 if label 0 is the background
    known: np.ndarray
    by_size: np.ndarray
    by_count: np.ndarray
    crowded: np.ndarray  # (1,): whether the last label was ever used
    weights: np.ndarray
    members: np.ndarray
    original_labels: np.ndarray  # the state that the reverse proposal must reproduce
    original_imputed: np.ndarray
    saved_labels: np.ndarray  # the state restored after a rejection
    saved_sizes: np.ndarray
    saved_imputed: np.ndarray
    saved_cache: np.ndarray


class Chain(NamedTuple):
    """One labeling of `items`, and its target: prior ** prior_power x likelihood ** beta."""

    clusters: Clusters
    space: Workspace
    labels: np.ndarray
    sizes: np.ndarray  # the background's size includes one pseudo-item
    items: np.ndarray
    beta: float
    prior_power: float
    imputes: bool  # whether imputed values may change


@inline
def draw_index(bound: int, rng: np.random.Generator) -> int:
    return int(rng.random() * bound)


@inline
def count_labels(sizes: np.ndarray) -> tuple[int, int, int]:
    """The number of used labels, the first empty label or -1, and the last candidate label."""
    used, empty, last = 0, -1, 0
    for label, size in enumerate(sizes):
        if size:
            used, last = used + 1, label
        elif empty < 0:
            empty = label
    return used, empty, max(last, empty)


@routine
def assign_row(chain: Chain, item: int, label: int, sign: int) -> None:
    """Add a row to a cluster (`sign` 1) or remove it (`sign` -1)."""
    update_cluster(chain.clusters, item, label, sign)
    chain.labels[item] = label
    chain.sizes[label] += sign
    chain.space.crowded[0] |= label == len(chain.sizes) - 1


@routine
def compute_log_prior(chain: Chain) -> float:
    total = chain.space.by_count[count_labels(chain.sizes)[0]]
    for size in chain.sizes:
        total += chain.space.by_size[size]
    return total


@inline
def compute_energy(chain: Chain) -> float:
    return compute_total_cost(chain.clusters, count_labels(chain.sizes)[2])


@inline
def compute_log_weight(chain: Chain, label: int, size: int) -> float:
    """The change in log target when the row in `costs` joins `size` others under `label`."""
    gain = chain.space.by_size[size + 1] - chain.space.by_size[size]
    return chain.prior_power * gain - chain.beta * chain.clusters.costs[label]


@inline
def draw_label(
    chain: Chain,
    item: int,
    current: int,
    used: int,
    empty: int,
    last: int,
    rng: np.random.Generator,
) -> int:
    """Draw the row's label from its full conditional, given the results of `count_labels`.

    A row whose imputed values may change must be removed from the statistics, but not `sizes`.
    """
    sizes, weights, by_count = chain.sizes, chain.space.weights, chain.space.by_count
    removed = chain.imputes and count_missing(chain.clusters, item) > 0
    compute_row_costs(
        chain.clusters, item, NO_CLUSTER if removed else current, FIRST_INDEX, last, chain.imputes
    )
    if current >= 0 and sizes[current] == 1:
        used, empty = used - 1, current
    new_cluster_weight = chain.prior_power * (by_count[used + 1] - by_count[used])
    best_other = -np.inf
    for label in range(last + 1):
        size = sizes[label] - (label == current)
        offset = 0.0 if size else new_cluster_weight if label == empty else -np.inf
        weights[label] = weight = compute_log_weight(chain, label, size) + offset
        best_other = max(best_other, -np.inf if label == current else weight)
    current_weight, uniform = weights[current] if current >= 0 else -np.inf, rng.random()
    # Most rows keep their label by so wide a margin that the bound e^-x < (1 + x / 4)^-4 decides.
    odds = (1 + min(current_weight - best_other, 1e6) / 4) ** 4
    if current_weight > best_other and uniform * (odds + last) < odds:
        return current
    for block in range(last // WIDTH + 1):
        store(weights, block, exp(load(weights, block) - max(current_weight, best_other)))
    total = 0.0
    for label in range(last + 1):
        total += weights[label]
    remaining = (1 - uniform) * total
    for label in range(last + 1):
        remaining -= 0 if label == current else weights[label]
        if remaining <= 0:
            return label
    return current if current >= 0 else last


@inline
def copy_imputed(clusters: Clusters, item: int, source: np.ndarray, target: np.ndarray) -> None:
    starts = clusters.rows.starts
    for index in range(starts[item, MISSING], starts[item + 1, MISSING]):
        target[index] = source[index]


@routine
def redraw_imputed(
    clusters: Clusters, labels: np.ndarray, saved: np.ndarray, beta: float, rng: np.random.Generator
) -> None:
    """A Metropolis update of each row's imputed values, with the labels fixed.

    It proposes from the cluster's predictive with probability `beta`, else from the flat prior.
    """
    for item in range(len(labels)):
        if count_missing(clusters, item):
            label, use_predictive = as_index(labels[item]), rng.random() < beta
            update_cluster(clusters, item, label, REMOVE)
            copy_imputed(clusters, item, clusters.imputed, saved)
            old_density = impute_row(clusters, item, label, FALSE, rng)
            first, bound = clusters.rows.starts[item, MISSING], clusters.priors.imputed_bound
            for index in range(0 if use_predictive else count_missing(clusters, item)):
                clusters.imputed[first + index] = bound * (2 * rng.random() - 1)
            log_ratio = impute_row(clusters, item, label, use_predictive, rng) - old_density
            if not np.log(rng.random()) < (beta - use_predictive) * log_ratio:
                copy_imputed(clusters, item, saved, clusters.imputed)
            update_cluster(clusters, item, label, ADD)


@routine
def run_gibbs_sweep(chain: Chain, rng: np.random.Generator) -> int:
    """Redraw each movable label given the others, and count those that change."""
    clusters, space, changed = chain.clusters, chain.space, 0
    used, empty, last = count_labels(chain.sizes)
    for item in chain.items:
        old = as_index(chain.labels[item])
        has_missing = chain.imputes and count_missing(clusters, item) > 0
        is_fixed = space.known[item] >= 0 or (chain.sizes[old] == 1 and not space.free_k)
        if is_fixed and not has_missing:
            continue
        if has_missing:
            update_cluster(clusters, item, old, REMOVE)
        new = old if is_fixed else draw_label(chain, item, old, used, empty, last, rng)
        if has_missing:
            # Propose from the conditional at beta = 1, and apply a Metropolis correction.
            copy_imputed(clusters, item, clusters.imputed, space.saved_imputed)
            old_density = 0.0 if chain.beta == 1 else impute_row(clusters, item, old, FALSE, rng)
            log_ratio = impute_row(clusters, item, new, TRUE, rng) - old_density
            if not np.log(rng.random()) < (chain.beta - 1) * log_ratio:
                new = old
                copy_imputed(clusters, item, space.saved_imputed, clusters.imputed)
        elif new != old:
            update_cluster(clusters, item, old, REMOVE)
        else:
            continue
        chain.sizes[old] -= 1
        assign_row(chain, item, new, ADD)
        if new != old:
            changed += 1
            if chain.sizes[old] == 0 or chain.sizes[new] == 1:
                used, empty, last = count_labels(chain.sizes)
    return changed

"""Merging and splitting clusters, by restricted Gibbs scans (Jain and Neal 2004).

The scans start from a sequential allocation (Dahl 2003), which ignores the current labels.
"""

import numpy as np

from clusterable._numba.decorators import inline, routine
from clusterable._numba.simd import store
from clusterable.inference.moves.mixtures.gibbs import (
    Chain,
    assign_row,
    compute_energy,
    compute_log_prior,
    compute_log_weight,
    copy_imputed,
    count_labels,
    draw_index,
)
from clusterable.models.mixtures.compiled.clusters import (
    compute_row_costs,
    count_missing,
    impute_row,
)
from clusterable.models.mixtures.compiled.state import (
    ADD,
    FALSE,
    FIRST_INDEX,
    NO_CLUSTER,
    REMOVE,
    TRUE,
    WIDTH,
    as_index,
    load,
)

SCAN_COUNT = 2  # further scans find too few additional splits for their cost


@routine
def _draw_member(chain: Chain, label: int, rng: np.random.Generator) -> int:
    """A random row of a cluster."""
    remaining = draw_index(chain.sizes[label], rng)
    for item in chain.items:
        remaining -= chain.labels[item] == label
        if remaining < 0:
            return item
    return -1


@routine
def _compute_partner_odds(chain: Chain, item: int) -> float:
    """Set `weights` to the odds of pairing the row's cluster with each other one; return the sum.

    Clusters in which the row has a low cost get more weight, since they are merge candidates.
    """
    current, last = as_index(chain.labels[item]), count_labels(chain.sizes)[2]
    costs = chain.clusters.costs
    compute_row_costs(chain.clusters, item, current, FIRST_INDEX, last, FALSE)
    total = 0.0
    for label, size in enumerate(chain.sizes):
        is_candidate = size > 0 and label != current and label >= chain.space.background
        chain.space.weights[label] = (
            (2 + max(costs[label] - costs[current], 0)) ** -2 if is_candidate else 0
        )
        total += chain.space.weights[label]
    return total


@routine
def _compute_anchor_logp(chain: Chain, first: int, second: int) -> float:
    """ln P(`_propose_move` picks these anchor rows), given that they span one cluster or two."""
    a, b, sizes = chain.labels[first], chain.labels[second], chain.sizes
    pair_count = (
        (count_labels(sizes)[0] - chain.space.background) * sizes[a] * (sizes[b] - (a == b))
    )
    if a == b:
        return -np.log(pair_count)
    total = _compute_partner_odds(chain, first)
    return np.log(chain.space.weights[b] / total / pair_count)


@routine
def _compute_log_target(chain: Chain) -> float:
    return chain.prior_power * compute_log_prior(chain) - chain.beta * compute_energy(chain)


@routine
def _remove_members(chain: Chain, count: int, reverse: bool, rng: np.random.Generator) -> float:
    """Remove the members from their clusters, in reverse order.

    With `reverse`, return the log density with which `_scan_members` restores their imputed values.
    """
    total = 0.0
    for position in range(count - 1, -1, -1):
        item = chain.space.members[position]
        label = as_index(chain.labels[item])
        assign_row(chain, item, label, REMOVE)
        if reverse and chain.imputes and count_missing(chain.clusters, item):
            total += impute_row(chain.clusters, item, label, FALSE, rng)
    return total


@routine
def _scan_members(
    chain: Chain,
    count: int,
    a: int,
    b: int,
    assigned: bool,
    reverse: bool,
    rng: np.random.Generator,
) -> float:
    """One restricted Gibbs scan over the labels `a` and `b`; the first member always gets `b`.

    `assigned` says whether the members are already in clusters. It returns the log proposal
    density, which with `reverse` is that of `original_labels` and `original_imputed`.
    """
    clusters, space, sizes, total, product = chain.clusters, chain.space, chain.sizes, 0.0, 1.0
    for position in range(count):
        item, new = space.members[position], b
        has_missing = chain.imputes and count_missing(clusters, item) > 0
        current = as_index(chain.labels[item]) if assigned else NO_CLUSTER
        if has_missing and assigned:
            assign_row(chain, item, current, REMOVE)
            current = NO_CLUSTER
        if position and a != b:
            compute_row_costs(clusters, item, current, min(a, b), max(a, b), chain.imputes)
            log_odds = compute_log_weight(chain, a, sizes[a] - (current == a))
            log_odds -= compute_log_weight(chain, b, sizes[b] - (current == b))
            normalizer = 1 + np.exp(-abs(log_odds)) if abs(log_odds) < 36 else 1.0
            likelier = a if log_odds > 0 else b
            new = likelier if rng.random() * normalizer < 1 else a + b - likelier
            new = as_index(space.original_labels[item]) if reverse else new
            total, product = total - abs(log_odds) * (new != likelier), product * normalizer
            if product > 1e200:
                total, product = total - np.log(product), 1.0
        if has_missing:
            if reverse:
                copy_imputed(clusters, item, space.original_imputed, clusters.imputed)
            total += impute_row(clusters, item, new, not reverse, rng)
        if new != current:
            if current >= 0:
                assign_row(chain, item, current, REMOVE)
            assign_row(chain, item, new, ADD)
    return total - np.log(product)


@routine
def _allocate_members(
    chain: Chain, count: int, a: int, b: int, reverse: bool, rng: np.random.Generator
) -> float:
    """Allocate the unassigned members to `a` and `b`; return the log proposal density.

    The first scan misassigns early rows, so two clusters get `SCAN_COUNT` more scans, and only
    the last counts as the proposal.
    """
    log_density = _scan_members(chain, count, a, b, FALSE, FALSE, rng)
    for remaining in range(SCAN_COUNT if a != b else 0, 0, -1):
        log_density = _scan_members(chain, count, a, b, TRUE, reverse and remaining == 1, rng)
    return log_density


@routine
def _evaluate_merge(chain: Chain, count: int, a: int, b: int, bound: float) -> float:
    """The log target after merging `b` into `a`. The merge is undone unless it is below `bound`."""
    members, log_target = chain.space.members[:count], np.inf
    for label in (a, b):
        for item in members:
            if chain.space.original_labels[item] == b:
                assign_row(chain, item, a + b - label, REMOVE)
                assign_row(chain, item, label, ADD)
        log_target = _compute_log_target(chain) if label == a else log_target
        if log_target < bound:
            break
    return log_target


@routine
def _propose_move(
    chain: Chain, from_two: bool, to_two: bool, log_threshold: float, rng: np.random.Generator
) -> float:
    """Split a random cluster, or merge or resplit a pair; return the log acceptance ratio.

    Two anchor rows identify the clusters. Rows with known labels do not move. It may return -inf
    early if the ratio cannot reach `log_threshold`.
    """
    space, labels, sizes = chain.space, chain.labels, chain.sizes
    used, empty, _ = count_labels(sizes)
    if used - space.background < 1 + from_two:
        return -np.inf
    a, remaining = space.background - 1, draw_index(used - space.background, rng)
    while remaining >= 0:
        a += 1
        remaining -= sizes[a] > 0
    first, b = _draw_member(chain, a, rng), a
    if from_two:
        threshold, b = (1 - rng.random()) * _compute_partner_odds(chain, first), 0
        while b < len(sizes) - 1 and threshold > space.weights[b]:
            threshold, b = threshold - space.weights[b], b + 1
    new = (b if from_two else empty) if to_two else a
    if new < 0 or sizes[b] < 1 + (a == b) or (from_two and a == b):
        return -np.inf
    second = first
    while second == first:
        second = _draw_member(chain, b, rng)
    if space.known[second] >= 0:
        return -np.inf
    count, space.members[0] = 1, second
    for item in chain.items:
        if (labels[item] == a or labels[item] == b) and item != first and item != second:
            if space.known[item] < 0:
                other = 1 + draw_index(count, rng)
                space.members[count] = space.members[other]
                space.members[other], count = item, count + 1
            elif labels[item] != a and not to_two:
                return -np.inf
    log_ratio = -_compute_anchor_logp(chain, first, second) - _compute_log_target(chain)
    imputes = False
    for item in space.members[:count]:
        space.original_labels[item] = labels[item]
        copy_imputed(chain.clusters, item, chain.clusters.imputed, space.original_imputed)
        imputes |= chain.imputes and count_missing(chain.clusters, item) > 0
    # The reverse proposal's probability is at most 1, which rejects most merges before any scan.
    if not to_two and not imputes and log_threshold > -np.inf:
        size = sizes[a] + sizes[b]
        bound = (
            log_threshold - log_ratio + np.log((used - 1 - space.background) * size * (size - 1))
        )
        if _evaluate_merge(chain, count, a, b, bound) < bound:
            return -np.inf
    log_ratio += _remove_members(chain, count, not from_two, rng)
    if from_two:
        log_ratio += _allocate_members(chain, count, a, b, TRUE, rng)
        _remove_members(chain, count, FALSE, rng)
    log_ratio -= _allocate_members(chain, count, a, new, FALSE, rng)
    return log_ratio + _compute_log_target(chain) + _compute_anchor_logp(chain, first, second)


@inline
def _save_or_restore(array: np.ndarray, saved: np.ndarray, restore: bool) -> None:
    for index in range(len(array)):
        if restore:
            array[index] = saved[index]
        else:
            saved[index] = array[index]


@routine
def _save_or_restore_chain(chain: Chain, blocks: int, restore: bool) -> None:
    space, cache = chain.space, chain.clusters.cache
    _save_or_restore(chain.labels, space.saved_labels, restore)
    _save_or_restore(chain.sizes, space.saved_sizes, restore)
    _save_or_restore(chain.clusters.imputed, space.saved_imputed, restore)
    source, target = (space.saved_cache, cache) if restore else (cache, space.saved_cache)
    for row in range(blocks * cache.shape[1]):
        store(target, row, load(source, row))


@routine
def try_merge_split(chain: Chain, rng: np.random.Generator) -> None:
    """One proposal. With k fixed, a merge is paired with a split, which relocates a cluster."""
    blocks, move_type = count_labels(chain.sizes)[2] // WIDTH + 1, draw_index(5, rng)
    _save_or_restore_chain(chain, blocks, FALSE)
    log_threshold = np.log(rng.random())
    if move_type == 0:
        log_ratio = _propose_move(chain, TRUE, TRUE, log_threshold, rng)
    elif chain.space.free_k:
        log_ratio = _propose_move(chain, move_type > 2, move_type <= 2, log_threshold, rng)
    else:
        log_ratio = _propose_move(chain, TRUE, FALSE, -np.inf, rng)
        if log_ratio > -np.inf:
            log_ratio += _propose_move(chain, FALSE, TRUE, -np.inf, rng)
    if not log_threshold < log_ratio:
        _save_or_restore_chain(chain, blocks, TRUE)

"""Short runs of the collapsed sampler, to find high-posterior labels and estimate the evidence.

A model's best labels are part of its checkpoints' identity, so a change to the random numbers that
these runs consume prevents existing checkpoints from resuming.
"""

from typing import NamedTuple

import numpy as np

from clusterable.inference.moves import protocol
from clusterable.inference.moves.lloyd import pad_columns, run_lloyd_steps
from clusterable.inference.moves.mixtures.sampler import build_collapsed_state, extend_chain
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.mixtures.energy import MixtureEnergy
from clusterable.models.priors.initialization import permute_to_known

INITIAL_ROW_COUNT = 1000
"""A larger table is added in stages, each with four times the rows and a third of the sweeps."""
INITIAL_CLUSTER_COUNTS = (1, 8)  # starting with too few can miss a split; with too many, a merge
SWEEPS = 20
MERGE_SPLITS = 2.0
LLOYD_STEPS = 4


class ModeDraw(NamedTuple):
    """A draw from near a mode of the posterior."""

    labels: np.ndarray
    imputed: np.ndarray


def run_chain(
    energy: MixtureEnergy, rng: np.random.Generator, cluster_count: int, sweeps: int = SWEEPS
) -> ModeDraw:
    """Run a chain from `cluster_count` clusters, or k if fixed. Pairwise links are ignored."""
    space = energy.space
    order = rng.permutation(space.n)
    order = order[np.argsort(space.known[order] < 0, kind="stable")]
    end = min(space.n, space.n - len(space.movable) + max(INITIAL_ROW_COUNT, 20 * (space.k or 0)))
    labels, imputed = np.full(space.n, -1, np.int32), np.zeros(len(energy.rows.missing))
    labels[order[:end]] = _initialize_labels(energy, order[:end], cluster_count, rng)
    state, assigned_count = build_collapsed_state(energy, space.slots, 1, MERGE_SPLITS), 0
    while assigned_count < space.n:
        state = state._replace(items=order[:end])
        extend_chain(state, labels, imputed, assigned_count, sweeps, rng)
        assigned_count, end, sweeps = end, min(4 * end, space.n), sweeps // 3
    if space.k is None:
        labels = canonicalize_labels(labels, len(space.names))
    return ModeDraw(labels, imputed)


def _initialize_labels(
    energy: MixtureEnergy, items: np.ndarray, cluster_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Initial labels: k-means on the real columns, or uniformly random."""
    space, first_label = energy.space, int(energy.space.background)
    label_count = space.k or min(max(cluster_count + first_label, len(space.names)), space.slots)
    points = np.nan_to_num(energy.rows.points[items])
    labels = rng.integers(label_count - first_label, size=len(items))
    if points.size and rng.random() < 0.75:
        centers = points[rng.choice(len(points), label_count - first_label, replace=False)]
        labels = run_lloyd_steps(pad_columns(points), len(points), centers, LLOYD_STEPS)
    known = space.known[items]
    labels = first_label + permute_to_known(
        labels, known - first_label, np.zeros((label_count - first_label,) * 2)
    )
    labels = np.where(known < 0, labels, known)
    if space.k is not None:  # the known rows come first, and no cluster may be empty
        unused_labels = np.setdiff1d(np.arange(first_label, label_count), known)
        labels[len(labels) - len(unused_labels) :] = unused_labels
    return labels


def estimate_log_evidence(energy: MixtureEnergy, draw: ModeDraw) -> float:
    """Estimate ln p(data) as ln p(data, z) - ln p(z | data) at a draw z.

    The second term is approximated by the pseudo-likelihood over rows. That ignores other modes,
    but suffices to select a likelihood; `cl.thermodynamics` has no such bias.
    """
    loo = energy.compute_loo(*draw)
    log_odds = loo.log_densities + loo.log_weights
    assigned_odds = log_odds[np.arange(energy.space.n), draw.labels]
    assigned_odds = np.where(np.isinf(assigned_odds), log_odds[:, -1], assigned_odds)  # a singleton
    return loo.log_joint + float(
        np.sum((loo.log_likelihoods - assigned_odds)[energy.space.movable])
    )


def search_mode(energy: MixtureEnergy, rng: np.random.Generator) -> tuple[ModeDraw, float]:
    """The best of one run per `INITIAL_CLUSTER_COUNTS`, with its estimated log evidence."""
    runs = [run_chain(energy, rng, cluster_count) for cluster_count in INITIAL_CLUSTER_COUNTS]
    return max(
        ((draw, estimate_log_evidence(energy, draw)) for draw in runs), key=lambda pair: pair[1]
    )


@protocol.find_initial_labels.register
def _find_initial_labels(energy: MixtureEnergy, rng: np.random.Generator) -> np.ndarray:
    return search_mode(energy, rng)[0].labels


def find_best_labels(
    energy: MixtureEnergy, rng: np.random.Generator, run_count: int = 2
) -> np.ndarray:
    """Labels near the posterior mode: the best of `energy.found` and `run_count` new runs."""
    runs = [run_chain(energy, rng, INITIAL_CLUSTER_COUNTS[run % 2]) for run in range(run_count)]
    if energy.found is not None and energy.imputed is not None:
        runs.append(ModeDraw(energy.found, energy.imputed))
    best_draw, space = max(runs, key=lambda run: estimate_log_evidence(energy, run)), energy.space
    loo = energy.compute_loo(*best_draw)
    labels = np.where(space.known < 0, (loo.log_densities + loo.log_weights).argmax(axis=1), -1)
    # A row that prefers the empty cluster becomes a singleton, unless k forbids it.
    singletons = np.flatnonzero(labels == loo.log_weights.shape[1] - 1)
    labels[singletons] += np.arange(len(singletons))
    labels = np.where(labels < 0, space.known, labels)
    if space.k is None:
        labels = canonicalize_labels(labels, len(space.names))
        return labels if labels.max() < space.slots else best_draw.labels
    has_same_clusters = np.array_equal(np.unique(labels), np.unique(best_draw.labels))
    return labels if has_same_clusters else best_draw.labels


def impute_given_labels(
    energy: MixtureEnergy, labels: np.ndarray, rng: np.random.Generator
) -> ModeDraw:
    """`labels`, with imputed values drawn conditionally on them."""
    imputed = np.zeros(len(energy.rows.missing))
    if len(imputed):
        state = build_collapsed_state(energy, int(labels.max()) + 1, 1, 0.0)
        state = state._replace(items=rng.permutation(len(labels)))
        state.space.known[:] = labels
        extend_chain(state, labels.astype(np.int32), imputed, 0, SWEEPS // 2, rng)
    return ModeDraw(labels, imputed)

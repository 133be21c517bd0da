"""Feasible initial labels for a label space."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from clusterable.errors import InputError
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.space import LabelSpace


def draw_initial_labels(
    space: LabelSpace, rng: np.random.Generator, initial_labels: np.ndarray | None = None
) -> np.ndarray:
    """Draw feasible initial labels; raise `InputError` if `space` is empty.

    If `initial_labels` is given, stay as close to that partition as the constraints allow.
    """
    labels = space.known.copy()
    default_k = np.log(space.n + 2) if space.most else np.sqrt(space.n)
    label_count = space.k or max(len(space.names), min(int(default_k), space.slots))
    preferred = (
        rng.integers(label_count, size=space.n)
        if initial_labels is None
        else _permute_to_prior(initial_labels, space)
    )
    if space.has_hard_links:
        labels[space.must_link.members] = space.must_link.assign_labels(
            preferred[space.must_link.members], rng
        )
    free = np.flatnonzero(labels < 0)
    counts = np.bincount(labels[labels >= 0], minlength=label_count)
    counts[0] += space.background
    if space.sizes is not None:
        open_slots = np.repeat(np.arange(label_count), space.sizes - counts)
        labels[free] = rng.permutation(open_slots)[: len(free)]
        return labels
    labels[free] = preferred[free]
    if space.nonempty and not np.bincount(labels, minlength=label_count).all():
        if len(unused := np.flatnonzero(counts == 0)) > len(free):
            raise InputError(
                f"`known` leaves too few items to fill k = {label_count} clusters: "
                f"{len(free)} free items for {len(unused)} empty clusters."
            )
        labels[rng.choice(free, len(unused), replace=False)] = unused
    labels = canonicalize_labels(labels, len(space.names)) if space.k is None else labels
    if labels.max() >= space.slots:
        raise InputError(f"`known` needs {labels.max() + 1} clusters; the limit is {space.slots}.")
    return labels


def _permute_to_prior(labels: np.ndarray, space: LabelSpace) -> np.ndarray:
    """Permute `labels` to maximize agreement with the known and likely labels."""
    if not space.names:
        return labels
    size = space.k or int(labels.max()) + 1 + len(space.names)
    first = int(space.background)  # the background keeps its label
    votes = np.zeros((size, size))
    votes[:first, :first] = space.n
    if len(space.log_odds):
        np.add.at(votes, labels, np.exp(space.log_odds))
    return permute_to_known(labels, space.known, votes)


def permute_to_known(labels: np.ndarray, known: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Permute `labels` to maximize agreement with `known` plus the scores in `votes`."""
    np.add.at(votes, (labels[known >= 0], known[known >= 0]), 1)
    return linear_sum_assignment(votes, maximize=True)[1][labels]

"""Densest Open Ball and Best Separating Hyperplane, solved up to a margin.

Both are NP-hard, even to approximate. But Ben-David, Eiron and Simon showed that in polynomial
time one can match any solution that has a margin.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from clusterable.analysis.inputs import encode_clusters
from clusterable.data.convert import as_data, as_points
from clusterable.errors import InputError
from clusterable.theory.bounds import Kind
from clusterable.theory.certificates import nets


@dataclass(frozen=True, eq=False)
class Ball:
    """An open ball that contains at least as many items as any ball smaller by the margin.

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.certificates.densest_ball([[0.0], [1.0], [7.0]], 1, margin=0.2).inside.tolist()
    [True, True, False]
    """

    centre: pd.Series = field(repr=False)
    """The center, by column."""
    inside: pd.Series = field(repr=False)
    """Whether each item lies in it."""
    count: int
    """The number of items inside."""
    kind: Kind = "bound"
    """Always "bound": another ball of the full radius may contain more."""


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """A hyperplane that classifies at least as many items correctly as any does with the margin.

    Examples
    --------
    >>> import clusterable as cl
    >>> plane = cl.certificates.best_hyperplane([[0.0], [1.0], [7.0]], list("aab"), margin=1)
    >>> plane.count, plane.positive
    (3, 'b')
    """

    normal: pd.Series = field(repr=False)
    """The weight of each column."""
    offset: float
    """An item x is classified as `positive` if `normal @ x + offset` is above zero."""
    positive: Any
    """The label on the positive side."""
    correct: pd.Series = field(repr=False)
    """Whether each item lies on its label's side."""
    count: int
    """The number of correctly classified items."""
    kind: Kind = "bound"
    """Always "bound": a hyperplane with no margin may classify more correctly."""


def densest_ball(data: Any, radius: float, *, margin: float) -> Ball:
    """Find an open ball that contains at least as many items as any ball smaller by `margin`.

    The candidate centers are a grid, or all means of (`radius` / `margin` - 1)^2 items, whichever
    set is smaller. This requires few dimensions or a wide margin: the limit is 2 million
    candidates, or fewer on large data.

    Parameters
    ----------
    data
        Points.
    radius
        The ball's radius.
    margin
        How far the center of a competing ball can move without losing an item; below `radius`.

    Returns
    -------
    Ball

    References
    ----------
    Ben-David, Eiron and Simon (2002), The computational complexity of densest region detection.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.certificates.densest_ball(points, 1.5, margin=0.25).count
    3
    """
    points = as_points(data, "densest_ball")
    if not 0 < margin < radius < np.inf:
        raise InputError(f"Expected 0 < margin < radius < inf; got {margin=}, {radius=}.")
    values, axes, mean = nets.project_on_principal_axes(points.values)
    centers = nets.build_net(
        nets.compute_bounding_box(values),
        margin,
        values,
        radius - margin,
        nets.compute_max_candidates(values),
        f"densest_ball requires a wider margin than {margin}",
    )
    blocks = nets.split_into_blocks(centers, len(values))
    counts = np.concatenate([(cdist(block, values) < radius).sum(axis=1) for block in blocks])
    center = centers[counts.argmax()]
    inside = pd.Series(cdist([center], values)[0] < radius, points.items, name="inside")
    return Ball(pd.Series(mean + center @ axes, points.columns), inside, int(inside.sum()))


def best_hyperplane(data: Any, labels: Any, *, margin: float) -> Hyperplane:
    """Find a hyperplane that separates two labels as well as any hyperplane with `margin`.

    If the items lie within R of their mean, the candidates are a grid of directions, or all sums
    of (2 R / `margin`)^2 items, whichever set is smaller. The limit is 2 million candidates, or
    fewer on large data, which allows about three dimensions at a margin of R / 8.

    Parameters
    ----------
    data
        Points.
    labels
        One of two labels for each item.
    margin
        A competing hyperplane counts only the items at least this far on their correct side.

    Returns
    -------
    Hyperplane

    References
    ----------
    Ben-David and Simon (2000), Efficient learning of linear perceptrons.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> cl.certificates.best_hyperplane(points, [0, 1, 0, 1, 1, 1], margin=1).count
    5
    """
    data = as_data(data)
    points = as_points(data, "best_hyperplane")
    codes, names = encode_clusters(labels, data, "best_hyperplane")
    if len(names) != 2 or not 0 < margin < np.inf:
        raise InputError(
            "best_hyperplane requires exactly two labels and 0 < margin < inf; "
            f"got {len(names)} labels and {margin=}."
        )
    values, axes, mean = nets.project_on_principal_axes(points.values)
    data_radius = max(float(np.linalg.norm(values, axis=1).max()), margin)
    # Append an offset axis and multiply by the label's sign: an item is correct if signed @ u > 0.
    signed = np.column_stack([values / data_radius, np.ones(len(values))]) * (
        2 * codes[:, None] - 1
    )
    # A subset with this margin is also separated by the perceptron, which sums few items.
    lifted_margin = margin / (2 * data_radius)
    directions = nets.build_net(
        np.outer([-1, 1], np.ones(signed.shape[1])),
        lifted_margin,
        np.vstack([signed, np.zeros(signed.shape[1])]),
        1,
        nets.compute_max_candidates(signed),
        f"best_hyperplane requires a wider margin than {margin}",
    )
    # The tolerance excludes items that lie on the hyperplane up to rounding.
    blocks = nets.split_into_blocks(directions, len(signed))
    counts = np.concatenate([(block @ signed.T > 1e-12).sum(axis=1) for block in blocks])
    best = directions[counts.argmax()]
    normal = pd.Series(best[:-1] @ axes / data_radius, points.columns)
    correct = pd.Series(signed @ best > 0, points.items, name="correct")
    return Hyperplane(
        normal, float(best[-1] - normal @ mean), names.tolist()[1], correct, int(correct.sum())
    )

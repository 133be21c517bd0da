"""Per-cluster plots: the heat map of profiles and the merge tree."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection

from clusterable.analysis.report.findings import Findings
from clusterable.analysis.report.plots.style import (
    GRAY,
    draw_placeholder,
    get_palette,
    prepare_axes,
)
from clusterable.data.io.writing import to_printable

MAX_TICK_LABELS = 60
MAX_COLOR_EFFECT = 3  # color scale limit, so that extreme effects do not wash out the rest


def profiles(report: Findings, ax: Axes | None = None) -> Axes:
    """Plot a heat map of the features that distinguish the clusters.

    For a table it shows each cluster's effect in the top 30 columns, for a graph the fraction of
    each cluster's edges to each cluster, and for distances the mean distance between clusters.

    Parameters
    ----------
    report : Report
        The result of `assess`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import clusterable as cl
    >>> ax = cl.plots.profiles(cl.assess(cl.example("wine"), random_seed=0))
    """
    ax = prepare_axes(ax, "What sets the clusters apart", "cluster")
    if len(report.clusters) < 2:
        return draw_placeholder(ax, "There is only one cluster.")
    table = report.description.compared
    cells = table.to_numpy(float).T
    largest = np.nan_to_num(np.abs(cells)).max()
    scale: dict = {"cmap": "Blues", "vmin": 0}
    if (cells < 0).any():
        limit = min(largest, MAX_COLOR_EFFECT)
        scale = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
    ax.set_facecolor("0.7")  # distinguishes a missing value from zero
    image = ax.imshow(cells, aspect="auto", interpolation="none", **scale)
    extend = "both" if largest > scale.get("vmax", np.inf) else "neither"
    bar = ax.inset_axes((1.03, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=bar, label=table.columns.name, extend=extend)
    _set_tick_labels(ax.yaxis, table.columns, 28)
    rotate_labels = sum(len(to_printable(name, 14)) + 1 for name in table.index) > 32
    _set_tick_labels(ax.xaxis, table.index, 14, rotation=90 * rotate_labels)
    ax.spines[:].set_visible(False)
    return ax


def tree(report: Findings, ax: Axes | None = None) -> Axes:
    """Plot the dendrogram of cluster merges, ordered by the gap between them, with the cut.

    Branches that meet left of the cut have no gap, and are one cluster in `report.merged`.

    Parameters
    ----------
    report : Report
        The result of `assess`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import clusterable as cl
    >>> ax = cl.plots.tree(cl.assess(cl.example("wine"), k=5, random_seed=0))
    """
    ax = prepare_axes(ax, "Which clusters join", "order of joining; numbers are the z of each gap")
    if report.tree is None:
        return draw_placeholder(ax, "A report in format version 1 has no tree.")
    if report.tree.empty:
        return draw_placeholder(ax, "There is only one cluster.")
    names, merges = report.clusters.index, report.tree
    pairs = np.column_stack([names.get_indexer(merges[end]) for end in ("first", "second")])
    leaves = {code: [code] for code in range(len(names))}
    for first, second in pairs:
        leaves[first] += leaves.pop(second)
    order = np.concatenate(list(leaves.values()))

    # Draw each merge one unit right of its children, since z is not monotonic along the tree.
    tips = np.column_stack([np.zeros(len(names)), np.argsort(order)])
    colors, apart = get_palette(len(names)), merges["apart"].to_numpy(bool)
    merged_into, cut, branches = np.arange(len(names)), 0.0, []
    for (first, second), z, is_apart in zip(pairs, merges["z"], apart, strict=True):
        (x1, y1), (x2, y2) = tips[first], tips[second]
        x = max(x1, x2, cut if is_apart else 0) + 1
        branches.append([(x1, y1), (x, y1), (x, y2), (x2, y2)])
        tips[first] = x, (y1 + y2) / 2
        if not is_apart:
            merged_into[merged_into == second], cut = first, max(cut, x)
        if len(names) <= MAX_TICK_LABELS / 2:
            text = "no contact" if z == np.inf else "" if not np.isfinite(z) else f"{z:.1f}"
            ax.annotate(
                text, tuple(tips[first]), (3, 2), textcoords="offset points", size="x-small"
            )
    branch_colors = np.where(apart[:, None], 0.55, colors[merged_into[pairs[:, 0]]])
    ax.add_collection(
        LineCollection(branches, colors=branch_colors, linewidths=np.where(apart, 1, 2))
    )
    size = min(40, 1500 / len(names))
    ax.scatter(np.zeros(len(names)), np.arange(len(names)), size, colors[order], zorder=3)
    ax.axvline(cut + 0.7, color=GRAY, linestyle="--", linewidth=1)
    remaining = len(set(merged_into))
    caption = f" cut: {remaining} remain{'s' * (remaining == 1)}"
    ax.annotate(caption, (cut + 0.7, -0.8), color=GRAY, size="small", va="bottom")
    _set_tick_labels(ax.yaxis, names[order], 20)
    ax.set(xlim=(-0.25, max(tips[:, 0].max(), cut + 1) + 1), xticks=[])
    ax.set_ylim(len(names) - 0.5, -0.8 - len(names) / 16)
    ax.spines[:].set_visible(False)
    return ax


def _set_tick_labels(axis: Axis, names: pd.Index, max_length: int, rotation: float = 0) -> None:
    step = -(-len(names) // MAX_TICK_LABELS)
    texts = [to_printable(name, max_length) for name in names[::step]]
    size = float(np.clip(220 / len(texts), 4, 10))
    axis.set_ticks(
        range(0, len(names), step), texts, parse_math=False, size=size, rotation=rotation
    )
    axis.set_tick_params(length=0)

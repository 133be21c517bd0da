"""Per-item plots. Large data is subsampled so that every cluster is represented."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from clusterable.analysis.posterior.coherence import compute_coherence_block
from clusterable.analysis.posterior.draws import get_label_draws
from clusterable.analysis.report.findings import Findings
from clusterable.analysis.report.plots.layout import compute_layout, get_max_items
from clusterable.analysis.report.plots.style import get_palette, prepare_axes
from clusterable.data.io.writing import to_printable

MAX_MATRIX_ITEMS = 400  # about a pixel each
MAX_MATRIX_DRAWS = 1000
MAX_ANNOTATED_CLUSTERS = 40
MAX_LEGEND_ENTRIES = 20
NOISE_GRAY = 0.8


def clusters(report: Findings, ax: Axes | None = None, embedding: Any = None) -> Axes:
    """Plot the items, colored by cluster, paler for lower confidence and gray for noise.

    Points and distances are shown on two principal axes of the space that was assessed, or in a
    nearest-neighbor embedding if those axes would mix separated clusters. One or two columns are
    their own axes. A graph of up to 500 nodes uses a spring layout; a larger one is drawn as a disc
    per cluster. At most 5,000 items are drawn.

    Parameters
    ----------
    report : Report
        The result of `assess`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    embedding : array, DataFrame or dict, optional
        Your own two coordinates for each item, such as a UMAP or `networkx.spring_layout`. By
        default, any that came with an AnnData.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import clusterable as cl
    >>> ax = cl.plots.clusters(cl.assess(cl.example("wine"), random_seed=0))
    """
    codes = report.codes
    embedding = report.data.embedding if embedding is None else embedding
    rows = _sample_items(codes, get_max_items(report.data))
    confidence = report.confidence.to_numpy(float, na_value=np.nan)
    layout = compute_layout(report, rows, embedding)
    title = "Clusters, paler where unsure" + _format_sample_size(rows, codes)
    ax = prepare_axes(ax, title, *layout.axis_labels)
    edge_style = {"colors": layout.edge_colors, "linewidths": layout.edge_widths, "zorder": 0}
    ax.add_collection(LineCollection(list(layout.edges), **edge_style))
    colors = get_palette(len(report.clusters))[codes[rows]]
    colors[report.inlier_codes[rows] < 0] = NOISE_GRAY
    lightness = np.clip(2 * (1 - np.nan_to_num(confidence[rows], nan=1)), 0, 1)[:, None]
    size = np.clip(5000 / len(rows), 5, 50)
    ax.scatter(
        layout.positions[:, 0],
        layout.positions[:, 1],
        s=size,
        facecolors=np.minimum(colors + lightness * (1 - colors), 1),
        edgecolors=colors,
        linewidths=size / 80 + 0.15,
        rasterized=len(rows) > 1000,
    )
    names = report.clusters.index
    if 3 < len(names) <= MAX_LEGEND_ENTRIES and max(len(str(name)) for name in names) > 3:
        _add_legend(ax, names)
    elif 1 < len(names) <= MAX_ANNOTATED_CLUSTERS:
        _annotate_clusters(ax, names, layout.positions, codes[rows])
    if not (layout.axis_labels[1] and layout.has_scale):
        ax.spines["left"].set_visible(False)
        ax.set_yticks([])
    if not layout.has_scale:
        ax.spines["bottom"].set_visible(False)
        ax.set_xticks([])
        ax.set_aspect("equal", "datalim")
    return ax


def _add_legend(ax: Axes, names: pd.Index) -> None:
    """Add a legend beside the plot, since long names would cover the items and each other."""
    handles = [Line2D([], [], marker="o", linestyle="", color=c) for c in get_palette(len(names))]
    texts = [to_printable(name, 20) for name in names]
    legend = ax.legend(
        handles, texts, loc=(1, 0), fontsize="x-small", frameon=False, handletextpad=0
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _annotate_clusters(ax: Axes, names: pd.Index, positions: np.ndarray, codes: np.ndarray) -> None:
    """Write each name on its most central member, since a centroid can lie outside its cluster."""
    extent = np.ptp(positions, axis=0) + np.finfo(float).tiny
    for code in np.unique(codes):
        members = positions[codes == code]
        deviations = np.abs(members - np.median(members, axis=0)) / extent
        anchor, name = members[deviations.sum(axis=1).argmin()], to_printable(names[code], 16)
        offset = (4, 4) if len(members) < 50 else (-4, -4)  # avoid covering a small cluster's items
        text = ax.annotate(name, anchor, offset, textcoords="offset points", parse_math=False)
        text.set(fontweight="bold", path_effects=[withStroke(linewidth=2.5, foreground="white")])


def coherence(report: Findings, ax: Axes | None = None) -> Axes:
    """Plot the coherence matrix of the draws, with the items ordered by cluster.

    Solid clusters are dark blocks on white. At most 400 items are drawn.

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
    >>> ax = cl.plots.coherence(cl.assess(cl.example("wine"), random_seed=0))
    """
    codes = report.codes
    codes = codes[codes >= 0]
    rows = _sample_items(codes, MAX_MATRIX_ITEMS)
    draws = get_label_draws(report.idata).to_numpy().reshape(-1, len(codes))
    draws = draws[:: -(-len(draws) // MAX_MATRIX_DRAWS), rows]
    all_rows = np.arange(len(rows))
    matrix = compute_coherence_block(np.ascontiguousarray(draws), all_rows, all_rows)
    order = all_rows
    if len(rows) > 1:
        order = leaves_list(linkage(squareform(1 - matrix, checks=False), "average"))
    order = order[np.argsort(codes[rows][order], kind="stable")]

    xlabel = "items, by cluster" if report.k > 1 else "items, under the best split, which failed"
    title = "Coherence" + _format_sample_size(rows, codes)
    ax = prepare_axes(ax, title, xlabel if matrix.min() < 1 else "items")
    image = ax.imshow(matrix[np.ix_(order, order)], "Blues", vmin=0, vmax=1, interpolation="none")
    bar = ax.inset_axes((1.04, 0, 0.04, 1))
    beta = "" if np.isnan(report.beta) else f", beta = {report.beta:.3g}"
    ax.figure.colorbar(image, cax=bar, label=f"share of draws together{beta}")
    present, sizes = np.unique(codes[rows], return_counts=True)
    has_tick = (sizes >= len(rows) / 35) & (len(present) > 1)
    names = [to_printable(name, 12) for name in report.clusters.index[present[has_tick]]]
    ticks = (np.cumsum(sizes) - sizes / 2 - 0.5)[has_tick]
    size = "medium" if len(present) < 15 else "xx-small"
    ax.set_yticks(ticks, names, parse_math=False, fontsize=size)
    ax.set_xticks([])
    ax.spines[:].set_visible(True)
    return ax


def _sample_items(codes: np.ndarray, max_count: int) -> np.ndarray:
    """Sample up to `max_count` labeled item indices: 5 per cluster first, then uniformly."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    ranks = pd.Series(shuffled).groupby(codes[shuffled]).cumcount().to_numpy()
    return shuffled[np.argsort(np.minimum(ranks, 5), kind="stable")[:max_count]]


def _format_sample_size(rows: np.ndarray, codes: np.ndarray) -> str:
    labeled_count = np.sum(codes >= 0)
    return f" ({len(rows):,} of {labeled_count:,})" if len(rows) < labeled_count else ""

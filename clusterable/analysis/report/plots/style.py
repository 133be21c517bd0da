"""Shared axes setup and colors."""

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from clusterable.data.io.writing import to_printable

PANEL_INCHES = (5.0, 4.0)
GRAY = "0.45"


def prepare_axes(ax: Axes | None, title: str, xlabel: object = "", ylabel: object = "") -> Axes:
    """Title and label `ax`, or new axes if None. Labels may be user text, so math is not parsed."""
    if ax is None:
        import matplotlib.pyplot as plt  # deferred, so that HTML export needs no display

        ax = plt.subplots(figsize=PANEL_INCHES, layout="constrained")[1]
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set_xlabel(to_printable(xlabel, 60), parse_math=False)
    ax.set_ylabel(to_printable(ylabel, 45), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_placeholder(ax: Axes, reason: str) -> Axes:
    """Hide the axes and show `reason` instead of a plot."""
    ax.text(0.5, 0.5, reason, ha="center", va="center", color=GRAY, transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def get_palette(count: int) -> np.ndarray:
    """Return `count` RGB rows: tab10, then darker variants, since lightness encodes uncertainty."""
    default = np.array(mpl.colormaps["tab10"](np.arange(10)))[:, :3]
    colors = np.concatenate([default, 0.55 * default, 0.8 * default[:, [1, 2, 0]]])
    return colors[np.arange(count) % len(colors)]

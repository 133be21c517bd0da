"""The plots of a learned block model."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm

TREE_HEIGHT = 0.25  # as a fraction of the matrix height
MIN_LABELED_WIDTH = 0.025


def plot_scan(scan: pd.DataFrame, k: int, log_evidence: float, ax: Any) -> Any:
    ax = ax or plt.subplots()[1]
    for corrected, rows in scan.groupby("degree_corrected"):
        name = "degree-corrected" if corrected else "plain"
        ax.plot(rows["k"], rows["log_evidence"] - log_evidence, "o-", label=name)
    ax.plot(k, 0, "k*", markersize=14, label="chosen")
    ax.set(xlabel="groups k", ylabel="log evidence, relative to the chosen fit")
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return ax


def plot_hierarchy(
    columns: list[np.ndarray], affinity: np.ndarray, names: pd.Index, directed: bool, ax: Any
) -> Any:
    """`columns` has each node's label at each level, finest first."""
    ax = ax or plt.subplots(figsize=(6.5, 6.5), layout="constrained")[1]
    paths, sizes = np.unique([0 * columns[0], *columns[::-1]], axis=1, return_counts=True)
    order, bounds = paths[-1], np.append(0, sizes.cumsum()) / sizes.sum()
    cells = np.ma.masked_less_equal(affinity[np.ix_(order, order)], 0)
    mesh = ax.pcolormesh(bounds, bounds, cells, norm=LogNorm(), cmap="viridis_r", rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="affinity (blank: no edge)", shrink=0.6)

    # `positions` has, for each level-0 group, the x coordinate of its ancestor at this depth.
    centers = positions = (bounds[:-1] + bounds[1:]) / 2
    step = TREE_HEIGHT / len(columns)
    for depth, parents in enumerate(paths[-2::-1]):
        spans = pd.Series(positions).groupby(parents).agg(["min", "max"])
        ax.vlines(np.unique(positions), -depth * step, -(depth + 1) * step, "k", linewidth=0.8)
        ax.hlines(
            [-(depth + 1) * step] * len(spans), spans["min"], spans["max"], "k", linewidth=0.8
        )
        positions = spans.mean(axis=1)[parents].to_numpy()
    has_tick = np.diff(bounds) > MIN_LABELED_WIDTH
    ticks = centers[has_tick], [str(name).replace("$", r"\$") for name in names[order[has_tick]]]
    ax.set_xticks(*ticks, rotation=90, fontsize="small")
    ax.set_yticks(*ticks, fontsize="small")
    ax.set(xlim=(0, 1), ylim=(1, -1.04 * TREE_HEIGHT), aspect="equal")
    ax.set(xlabel="to group" if directed else "group", ylabel="from group" if directed else "group")
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines["left"].set_bounds(0, 1)
    return ax

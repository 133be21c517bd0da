"""Plots of the evidence behind a verdict."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator

from clusterable.analysis.report.findings import Findings
from clusterable.analysis.report.plots.style import (
    GRAY,
    draw_placeholder,
    get_palette,
    prepare_axes,
)
from clusterable.data.io.writing import to_printable


def evidence(report: Findings, ax: Axes | None = None) -> Axes:
    """Plot the z score of the weakest gap between clusters at each k, and the required score.

    There is one line per view. A ring marks the reported clustering.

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
    >>> ax = cl.plots.evidence(cl.assess(cl.example("wine"), random_seed=0))
    """
    ax = prepare_axes(ax, "Evidence for each k", "number of clusters, k", "z of the weakest gap")
    scan = report.scan.astype({"z": float, "z_needed": float}).dropna(subset="z").sort_values("k")
    if scan.empty:
        return draw_placeholder(ax, "No clustering could be tested.")
    finite = np.abs(scan["z"][np.isfinite(scan["z"])].to_numpy())
    z_limit = 2 * max(finite.max(initial=0), scan["z_needed"].max())
    for k in scan["k"][scan["z"] == np.inf].unique():
        ax.annotate(
            "infinite", (k, z_limit), (9, 0), textcoords="offset points", fontsize="x-small"
        )
    scan["z"] = scan["z"].clip(-z_limit, z_limit)
    views = scan.groupby("view", sort=False)
    for (view, rows), color in zip(views, get_palette(len(views)), strict=True):
        ax.plot(rows["k"], rows["z"], "o-", color=color, ms=4, label=to_printable(view, 40))
    thresholds = scan.groupby("k")["z_needed"].max()
    ax.plot(
        thresholds, "--", marker="_" * (len(thresholds) == 1), ms=40, color=GRAY, label="needed"
    )
    selected = scan[(scan["view"] == report.view) & (scan["k"] == report.k)]
    ax.scatter(selected["k"], selected["z"], 160, facecolor="none", edgecolor="black", zorder=3)
    if scan["z"].abs().max() > 20:
        ax.set_yscale("symlog", linthresh=10, linscale=2)
        ticks = np.outer(10.0 ** np.arange(1, np.log10(z_limit) + 1), (1, 3)).ravel()
        ax.yaxis.set_major_locator(FixedLocator([*-ticks[::-1], -5, 0, 5, *ticks], nbins=24))
        ax.yaxis.set_major_formatter("{x:g}")
    if scan["k"].max() > 4 * scan["k"].min():  # the scan's steps in k grow with k
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_locator(LogLocator(2, (1, 1.5) if scan["k"].max() < 100 else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for text in ax.legend(fontsize="small", framealpha=0.6).get_texts():
        text.set_parse_math(False)
    return ax


def profile(report: Findings, ax: Axes | None = None) -> Axes:
    """Plot the lowest energy found at each distance from the best clustering, or greater.

    A curve that stays low is proof of a rival. One that rises is evidence that there is none.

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
    >>> ax = cl.plots.profile(cl.assess(cl.example("wine"), random_seed=0))
    """
    ax = prepare_axes(ax, "Price of disagreeing", "share of items moved", "energy / best energy")
    table = report.profile.reset_index()
    if len(table) < 2:
        return draw_placeholder(ax, "There is no other clustering to price.")
    column = "ratio" if np.isfinite(table["ratio"].astype(float)).all() else "energy"
    if column == "energy":  # ratios are undefined if the best energy is 0
        ax.set_ylabel("energy")
    ax.plot(table["distance"], table[column], ".-", drawstyle="steps-pre")
    ax.axhline(table[column].min(), color=GRAY, linestyle="--", linewidth=1)
    return ax


def melting(report: Findings, ax: Axes | None = None) -> Axes:
    """Plot coherence against beta, with its range in structureless copies of the data.

    Real clusters stay coherent at temperatures where those of the copies do not.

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
    >>> ax = cl.plots.melting(cl.assess(cl.example("wine"), random_seed=0))
    """
    ax = prepare_axes(ax, "Melting", "beta (colder to the right)", "coherence")
    if report.melting.empty:
        reason = "Too large to melt." if report.k > 1 else "There are no clusters to melt."
        return draw_placeholder(ax, reason)
    table = report.melting.reset_index().sort_values("beta")
    table = table[table["beta"] > 0]
    band = table["beta"], table["null_low"], table["null_high"]
    ax.fill_between(*band, color="0.8", label="structureless copies")
    ax.plot(table["beta"], table["coherence"], ".-", label="the data")
    if 0 < report.beta < np.inf:
        ax.axvline(report.beta, color=GRAY, linestyle=":", label="beta of the draws")
    ax.set(xscale="log", ylim=(-0.03, 1.03))
    ax.legend(fontsize="small", framealpha=0.6)
    return ax

"""Detectability phase diagrams of the planted partition, over mean degree and c_out / c_in."""

from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from clusterable.analysis.posterior.overlap import overlap
from clusterable.errors import InputError, validate_count
from clusterable.inference.bp.pairwise import propagate_beliefs
from clusterable.inference.runtime.parallel import run_jobs
from clusterable.models import simulate
from clusterable.models.blockmodels.planted_partition import planted_partition
from clusterable.seeds import make_rng

STARTS = ["random", "planted"]
PHASE_COLORS = {"undetectable": "#e8e8e8", "hard": "#f6c99f", "easy": "#bfe0c4"}
MAX_SWEEPS, TOLERANCE = 300, 1e-5
MIN_OVERLAP, MIN_GAIN = 0.2, 10.0  # gain in nats per graph; above chance fluctuations


def phase_diagram(
    k: int,
    mean_degree: ArrayLike,
    ratio: ArrayLike,
    *,
    n: int = 10_000,
    cores: int | None = None,
    random_seed: Any = None,
) -> xr.Dataset:
    """Run belief propagation on a planted partition for each mean degree and ratio c_out / c_in.

    A ratio of `np.inf` plants a coloring. For a random and a planted start the result has the
    `overlap` with the truth, the `free_energy` relative to the uninformative solution, and whether
    the run `converged`. `kesten_stigum` is (c_in - c_out)^2 / (k^2 c), which is 1 at the threshold.
    A start recovers the groups if it overlaps them at a clearly lower free energy than the
    uninformative solution. `phase` is "easy" above the threshold or if the random start recovers
    them, "hard" if only the planted start does, and otherwise "undetectable". Each point is one
    graph, so results near a boundary vary from seed to seed.

    Parameters
    ----------
    k
        The number of groups.
    mean_degree, ratio
        A number or a list of each; every combination is run.
    n
        Nodes per graph.
    cores
        The number of threads; all cores by default.
    random_seed
        An integer or a NumPy generator.

    Returns
    -------
    xarray.Dataset
        By mean degree, ratio and start.

    Examples
    --------
    >>> import clusterable as cl
    >>> diagram = cl.phase_diagram(2, 6, [0.1, 0.9], n=500, random_seed=0)
    >>> diagram["phase"].values.ravel().tolist()
    ['easy', 'undetectable']
    """
    degrees, ratios = (np.atleast_1d(np.asarray(values, float)) for values in (mean_degree, ratio))
    k = validate_count("k", k, 2)
    if not ((degrees > 0).all() and (ratios >= 0).all()):
        raise InputError(f"Expected mean_degree > 0 and ratio >= 0; got {degrees} and {ratios}.")
    grid = xr.Dataset(
        coords={"mean_degree": degrees, "ratio": ratios, "start": STARTS}, attrs={"k": k, "n": n}
    )
    seeds = make_rng(random_seed).spawn(len(degrees) * len(ratios))
    points = zip(product(degrees, ratios), seeds, strict=True)
    jobs = [(n, k, *_compute_affinities(k, *point), rng) for point, rng in points]
    rows = run_jobs(_run_both_starts, jobs, cores)
    table = np.reshape(rows, (len(degrees), len(ratios), len(STARTS), -1))
    for name, values in zip(
        ["overlap", "free_energy", "converged"], np.moveaxis(table, -1, 0), strict=True
    ):
        grid[name] = (
            ("mean_degree", "ratio", "start"),
            values.astype(bool) if name == "converged" else values,
        )
    c_in, c_out = _compute_affinities(k, grid["mean_degree"], grid["ratio"])
    grid["kesten_stigum"] = (c_in - c_out) ** 2 / (k**2 * grid["mean_degree"])
    recovered = (grid["overlap"] > MIN_OVERLAP) & (grid["free_energy"] < -MIN_GAIN / n)
    easy = (grid["kesten_stigum"] > 1) | recovered.sel(start="random", drop=True)
    other_phase = xr.where(recovered.sel(start="planted", drop=True), "hard", "undetectable")
    grid["phase"] = xr.where(easy, "easy", other_phase)
    return grid


def _compute_affinities(k: int, mean_degree: Any, ratio: Any) -> tuple[Any, Any]:
    c_in = k * mean_degree / (1 + (k - 1) * ratio)
    return c_in, (k * mean_degree - c_in) / (k - 1)


def _run_both_starts(
    n: int, k: int, c_in: float, c_out: float, rng: np.random.Generator
) -> list[tuple[float, float, bool]]:
    graph = simulate.planted_partition(n, k, c_in, c_out, random_seed=rng)
    model = planted_partition(graph, k, c_in=c_in, c_out=c_out)
    runs = [propagate_beliefs(model, start, MAX_SWEEPS, TOLERANCE, rng) for start in STARTS]
    degree = (c_in + (k - 1) * c_out) / k
    uninformed = (degree * (n - 1) - graph.adjacency.nnz * np.log(degree)) / (2 * n)
    return [
        (overlap(run.labels, graph.truth), run.free_energy - uninformed, run.converged)
        for run in runs
    ]


def plot_phases(diagram: xr.Dataset, ax: Any = None) -> Any:
    """Plot the detectability phases of a planted partition.

    If one parameter varies, plots the overlap with the truth over the shaded phases. If both vary,
    plots a map of the phases.

    Parameters
    ----------
    diagram
        The result of `phase_diagram`.
    ax
        The axes to draw on; new ones by default.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import clusterable as cl
    >>> diagram = cl.phase_diagram(2, 6, [0.1, 0.5, 0.9], n=300, random_seed=0)
    >>> ax = cl.plot_phases(diagram)
    """
    ax = ax or plt.subplots()[1]
    diagram = diagram.sortby(["mean_degree", "ratio"])
    codes = sum(code * (diagram["phase"] == name) for code, name in enumerate(PHASE_COLORS))
    shading = {"cmap": ListedColormap(list(PHASE_COLORS.values())), "vmin": -0.5, "vmax": 2.5}
    titles = {"mean_degree": "mean degree", "ratio": "$c_{out} / c_{in}$"}
    axis = "ratio" if diagram.sizes["ratio"] > 1 else "mean_degree"
    x, signal = diagram[axis].to_numpy(), diagram["kesten_stigum"].squeeze().to_numpy()
    if len(x) < 2 or not np.isfinite(x).all():
        raise InputError(f"diagram must have at least two values of {axis}, all finite; got {x}.")
    if signal.ndim == 2:
        y, title = diagram["mean_degree"].to_numpy(), titles["mean_degree"]
        ax.pcolormesh(x, y, codes, **shading)
    else:
        y, title, signal = np.array([0, 1]), "overlap with the truth", np.tile(signal, (2, 1))
        ax.pcolormesh(x, y, np.tile(np.ravel(codes), (2, 1)), **shading)
        for start, style in zip(STARTS, ["o-", "x--"], strict=True):
            ax.plot(x, diagram["overlap"].sel(start=start).squeeze(), style, label=f"{start} start")
        ax.set_ylim(-0.03, 1.03)
        y = np.array(ax.get_ylim())
    if signal.min() < 1 < signal.max():
        ax.contour(x, y, signal, [1], colors="k", linestyles=":")
        ax.plot([], [], "k:", label="Kesten-Stigum threshold")
    patches = [
        Patch(color=color, label=name)
        for name, color in PHASE_COLORS.items()
        if name in diagram["phase"]
    ]
    ax.legend(handles=ax.get_legend_handles_labels()[0] + patches, fontsize="small")
    ax.set(xlabel=titles[axis], ylabel=title)
    return ax

"""Convergence diagnostics that are invariant to label permutation."""

import warnings
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from clusterable.analysis.posterior.agreement import count_shared_pairs
from clusterable.analysis.posterior.draws import get_constant, get_label_draws
from clusterable.errors import InputError
from clusterable.inference.runtime.versions import Draws, az, from_groups, to_groups

MAX_R_HAT = 1.05
MIN_ESS = 100
_MAX_REFERENCE_CHAINS = 8


@dataclass(frozen=True)
class Diagnosis:
    """The result of `diagnose`: whether the chains converged, and the supporting statistics.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.modularity(nx.barbell_graph(5, 0), 2, beta=8)
    >>> idata = cl.sample(model, 200, tune=100, random_seed=0, progressbar=False)
    >>> print(cl.diagnose(idata))
    The chains have converged.
    ...
    """

    converged: bool
    """Whether every check passed."""
    table: pd.DataFrame
    """ArviZ's summary of the `quantities`."""
    quantities: xr.Dataset
    """The monitored quantities, by chain and draw."""
    problem: str | None
    """The reason for not converging, if any."""

    @property
    def draws(self) -> Draws:
        """The quantities as a posterior group for ArviZ's plots, with jitter to break ties.

        ArviZ 1's rank plot orders ties by chain, which makes converged chains look unconverged.
        """
        rng = np.random.default_rng(0)

        def add_jitter(values: xr.DataArray) -> xr.DataArray:
            min_spacing = np.diff(np.unique(values)).min(initial=float(abs(values).max()) or 1.0)
            return values + 1e-3 * min_spacing * rng.uniform(-1, 1, values.shape)

        return from_groups({"posterior": self.quantities.map(add_jitter)})

    def __str__(self) -> str:
        headline = (
            "The chains have converged." if self.converged else f"Not converged: {self.problem}."
        )
        return f"{headline}\n{self.table.round(3)}"

    __repr__ = __str__


def diagnose(idata: Draws, max_rhat: float = MAX_R_HAT, min_ess: float = MIN_ESS) -> Diagnosis:
    """Check that the chains have converged, up to a permutation of the labels.

    Applies ArviZ's rank-normalized R-hat and bulk effective sample size (ESS) to
    permutation-invariant quantities: the energy, the fraction of co-clustered pairs, the fraction
    of pairs on which a draw differs from the first draw of each chain, and the other variables,
    with arrays sorted.

    Convergence requires two chains or more, no divergent draw, and every R-hat and ESS within
    its limit. A quantity that is constant over all draws passes.

    Parameters
    ----------
    idata
        Draws from `cl.sample` or `pm.sample`.
    max_rhat, min_ess
        The limits on R-hat and on the ESS.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.modularity(nx.barbell_graph(5, 0), 2, beta=8)
    >>> idata = cl.sample(model, 200, tune=100, random_seed=0, progressbar=False)
    >>> cl.diagnose(idata).converged
    True
    """
    for name, limit, minimum in ("max_rhat", max_rhat, 1), ("min_ess", min_ess, 0):
        if not (isinstance(limit, Real) and float(limit) >= minimum):
            raise InputError(f"{name} must be a number of at least {minimum}; got {limit!r}.")
    labels, groups = get_label_draws(idata), to_groups(idata)
    quantities = compute_invariant_quantities(labels.to_numpy())
    for name in ("energy", f"{labels.name}_energy"):
        if name in groups.get("sample_stats", ()):
            quantities["energy"] = groups["sample_stats"][name].to_numpy()
    for variable, values in groups["posterior"].drop_vars([labels.name]).data_vars.items():
        ordered = np.sort(values.to_numpy().reshape(*values.shape[:2], -1).astype(float))
        ranks = np.unique(np.linspace(0, ordered.shape[2] - 1, 16).round().astype(int))
        for rank in ranks:
            title = f"{variable}[sorted {rank}]" if values.ndim > 2 else str(variable)
            quantities[title] = ordered[..., rank]
    diagnosis = diagnose_quantities(quantities, _estimate_energy_scale(idata), max_rhat, min_ess)
    stats = groups.get("sample_stats", xr.Dataset())
    if count := int(np.count_nonzero(stats.get("diverging", 0))):
        problem = f"{count} of the draws diverged; raise target_accept or reparameterize"
        return replace(diagnosis, converged=False, problem=problem)
    return diagnosis


def _estimate_energy_scale(idata: Draws) -> float:
    """Return a typical energy magnitude, relative to which rounding drift near 0 is ignored."""
    beta, ladder = get_constant(idata, "beta"), to_groups(idata).get("tempering")
    temperature = 1 / beta.item() if beta is not None and beta.size == 1 and beta > 0 else 0.0
    max_energy = 0.0 if ladder is None else float(abs(ladder["energy"]).max())
    return max(temperature, max_energy)


def compute_invariant_quantities(labels: np.ndarray) -> dict[str, np.ndarray]:
    """Compute permutation-invariant summaries of `labels`, of shape (chains, draws, items)."""
    chains, draws, n = labels.shape
    rows, pairs = np.ascontiguousarray(labels).reshape(-1, n), max(n * (n - 1) / 2, 1)
    together = count_shared_pairs(rows, np.zeros(n, labels.dtype)).reshape(chains, draws)
    quantities = {"pairs_together": together / pairs}
    for chain in range(min(chains, _MAX_REFERENCE_CHAINS)):
        shared_counts = count_shared_pairs(rows, rows[chain * draws]).reshape(chains, draws)
        quantities[f"distance_to_chain_{chain}"] = (
            together + together[chain, 0] - 2 * shared_counts
        ) / pairs
    return quantities


def diagnose_quantities(
    quantities: dict[str, np.ndarray],
    scale: float = 0.0,
    max_rhat: float = MAX_R_HAT,
    min_ess: float = MIN_ESS,
) -> Diagnosis:
    """Diagnose arrays of shape (chains, draws); `scale` is the typical magnitude of "energy"."""
    rounded = {
        name: _remove_rounding_noise(values, scale if name == "energy" else 0.0)
        for name, values in quantities.items()
    }
    table = pd.DataFrame({name: _summarize_quantity(values) for name, values in rounded.items()}).T
    chains, draws = next(iter(rounded.values())).shape
    r_hats, ess = table["r_hat"].fillna(np.inf), table["ess_bulk"].fillna(0)
    problem = None
    if chains < 2 or draws < 4:
        problem = "it takes at least two chains of four draws to tell"
    elif r_hats.max() > max_rhat:
        problem = f"the chains disagree on {r_hats.idxmax()} (R-hat {r_hats.max():.2f})"
    elif ess.min() < min_ess:
        problem = f"{ess.idxmin()} has only {ess.min():.0f} effective draws"
    variables = {name: (("chain", "draw"), values) for name, values in rounded.items()}
    dataset = xr.Dataset(variables, {"chain": np.arange(chains), "draw": np.arange(draws)})
    return Diagnosis(problem is None, table, dataset, problem)


def _remove_rounding_noise(values: np.ndarray, scale: float = 0.0) -> np.ndarray:
    """Merge values that differ only by rounding error, which would otherwise get distinct ranks."""
    distinct, position = np.unique(values, return_inverse=True)
    noise = 1e-10 * np.maximum(np.abs(distinct[1:]), scale)
    starts = np.concatenate([[True], np.diff(distinct) > noise])
    return distinct[starts][np.cumsum(starts) - 1][position].reshape(values.shape)


def _summarize_quantity(values: np.ndarray) -> dict[str, float]:
    r_hat, ess = 1.0, float(values.size)
    if min(values.shape[0], values.shape[1] // 2) < 2:
        r_hat = ess = np.nan
    elif values.min() != values.max():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            r_hat, ess = float(az.rhat(values)), float(az.ess(values))
            if np.isnan(r_hat):  # folding a quantity with two values can leave it constant
                r_hat = float(az.rhat(values, method="z_scale"))
    if r_hat > 1e9:  # constant chains: the within-chain variance is 0 up to rounding
        r_hat = np.inf
    return {"mean": values.mean(), "sd": values.std(), "ess_bulk": ess, "r_hat": r_hat}

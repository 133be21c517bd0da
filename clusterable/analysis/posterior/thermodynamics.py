"""Thermodynamic quantities along a temperature ladder, and beta for an approximation factor."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp, softmax

from clusterable.analysis.posterior.coherence import compute_coherence_score
from clusterable.analysis.posterior.diagnostics import diagnose_quantities
from clusterable.errors import InputError
from clusterable.inference.evaluation import build_kernel
from clusterable.inference.mcmc.ladder import build_ladder
from clusterable.inference.mcmc.sampling import sample
from clusterable.inference.optimize.optimization import AnnealingSearch
from clusterable.inference.runtime.versions import Draws, to_groups
from clusterable.models.energy import Energy
from clusterable.models.priors.counting import compute_log_volume
from clusterable.models.pymc.target import Target, get_target
from clusterable.seeds import make_rng

MAX_RUNGS = 256
MIN_RUNGS = 15  # more than tempering needs, for smooth curves
PILOT_SWEEPS = 400


@dataclass(frozen=True)
class Thermodynamics:
    """Thermodynamic quantities of a model as a function of beta, starting from beta = 0.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> model = cl.models.kmeans(points, 2, beta=0.05)
    >>> found = cl.thermodynamics(model, random_seed=0, progressbar=False)
    >>> abs(found.log_z - cl.exact(model).log_z) < 0.1
    True
    """

    table: pd.DataFrame
    """The quantities that `thermodynamics` lists."""
    idata: Draws
    """As from `cl.sample`, with the labels at every beta."""
    evidence_offset: float | None = None
    """The log evidence minus `log_z_ratio` at beta = 1; None for a non-generative model."""

    @property
    def log_evidence(self) -> float:
        """ln P(data) under a generative model, with labels and inferred parameters marginalized.

        It is conditional on any prior information, and comparable across k and across models of
        the same data. Its standard error is `log_z_error` at beta = 1.
        """
        if self.evidence_offset is None:
            raise InputError(
                "log_evidence requires a generative model; for an objective use log_z."
            )
        if np.isnan(self.evidence_offset):
            raise InputError("log_evidence is unavailable if known has links or likely labels.")
        if 1 not in self.table.index:
            raise InputError(
                f"log_evidence requires 1.0 in betas; got {self.table.index.tolist()}."
            )
        if not self.table.loc[:1, "converged"].all():
            warnings.warn(
                "The chains have not converged at every beta, so log_evidence is unreliable; "
                "increase draws, sweeps or the number of betas.",
                stacklevel=2,
            )
        return float(self.table.loc[1.0, "log_z_ratio"] + self.evidence_offset)

    @property
    def log_z(self) -> float:
        """ln Z at the largest beta."""
        return float(self.table["log_z"].iloc[-1])

    @property
    def converged(self) -> bool:
        """Whether the energy has converged at every beta, and adjacent rungs' energies overlap."""
        return bool(self.table["converged"].all())

    def plot(self, quantity: str = "coherence", ax: Any = None) -> Any:
        """Plot the column `quantity` against beta, marking unconverged rungs with a cross."""
        if quantity not in self.table:
            raise InputError(f"quantity must be one of {', '.join(self.table)}; got {quantity!r}.")
        values = self.table[quantity]
        ax = values.plot(ax=ax, marker=".", ylabel=quantity.replace("_", " "))
        if not self.converged:
            unconverged = values[~self.table["converged"]]
            ax.plot(unconverged.index, unconverged, "x", color="crimson", label="not converged")
            ax.legend()
        if len(values) > 2 and values.index[-1] > 100 * values.index[1]:
            ax.set_xscale("symlog", linthresh=values.index[1])
        return ax

    def __repr__(self) -> str:
        return self.table.round(4).to_string()


def thermodynamics(model: pm.Model | None = None, **options: Any) -> Thermodynamics:
    """Estimate thermodynamic quantities from beta = 0 to the model's `beta`.

    Parameters
    ----------
    model
        A model from `cl.models`; by default that of the enclosing `with` block.
    **options
        Passed to `cl.sample`.

    Returns
    -------
    Thermodynamics
        With a generative model's `log_evidence`, and a table by beta. Its columns are
        `mean_energy`; `heat_capacity`, beta^2 Var E; `log_z_ratio`, ln Z(beta) - ln Z(0) by
        Bennett's estimator between neighbouring rungs; `log_z_error`, its standard error over the
        chains; `log_z`, on `cl.exact`'s scale; `entropy`, ln Z + beta <E>; `coherence`, the score H
        from 0 to 1; and `converged`. `log_z` and `entropy` are NaN where ln Z(0) has no closed
        form here: with links, or with inferred sizes of the groups.

    Examples
    --------
    >>> import numpy as np
    >>> import clusterable as cl
    >>> points = np.random.default_rng(0).normal(np.repeat([0, 9], 15))[:, None]
    >>> one, two = (
    ...     cl.thermodynamics(cl.models.gaussian_mixture(points, k), random_seed=0) for k in (1, 2)
    ... )
    >>> two.log_evidence > one.log_evidence
    True
    """
    target = get_target(model)
    idata = _sample_ladder(target, target.beta, options)
    ladder = to_groups(idata)["tempering"]
    betas, energies = ladder["beta"].to_numpy(), ladder["energy"].to_numpy()
    ratio, mean = _estimate_log_ratios(betas, energies), energies.mean(axis=(0, 1))
    by_chain = pd.DataFrame([_estimate_log_ratios(betas, chain) for chain in energies])
    has_label_prior = type(target.energy).log_prior is not Energy.log_prior
    log_z = ratio + (np.nan if has_label_prior else compute_log_volume(target.energy.space))
    columns = {
        "mean_energy": mean,
        "heat_capacity": betas**2 * energies.var(axis=(0, 1)),
        "log_z_ratio": ratio,
        "log_z_error": by_chain.sem().to_numpy(),
        "log_z": log_z,
        "entropy": log_z + betas * mean,
        "coherence": [
            compute_coherence_score(rows) for rows in np.moveaxis(ladder["z"].to_numpy(), 2, 0)
        ],
        "converged": _check_convergence(betas, energies) & _check_energy_overlap(energies),
    }
    offset = target.energy.evidence_offset() if target.energy.generative else None
    return Thermodynamics(pd.DataFrame(columns, pd.Index(betas, name="beta")), idata, offset)


def beta_for(model: pm.Model | None = None, factor: float = 1.05, **options: Any) -> float:
    """Find the beta at which the draws' mean energy is `factor` times the lowest.

    This chooses a temperature without regard to the energy's units, or to the model's own `beta`.
    The lowest energy, from `cl.optimize`, must be positive.

    Parameters
    ----------
    model
        A model from `cl.models`; by default the one in the enclosing `with` block.
    factor
        The target ratio of mean energy to lowest energy; above 1.
    **options
        Passed to `cl.sample`.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> beta = cl.beta_for(cl.models.kmeans(points, 2), 1.1, random_seed=0, progressbar=False)
    >>> 0.07 < beta < 0.085
    True
    """
    target = get_target(model)
    if not isinstance(factor, Real) or not 1 < float(factor) < np.inf:
        raise InputError(f"factor must be a number above 1; got {factor!r}.")
    rng = make_rng(options.get("random_seed"))
    target.require_no_user_terms("Thermodynamics")
    search = AnnealingSearch(
        build_kernel(target), rng, options.get("cores"), use_partition_prior=False
    )
    lowest = search.run().energy
    # If the terms of E cancel to 0, the rounding error is far below any thermal energy.
    if lowest * search.beta_range.cold <= 1e-9:
        raise InputError(f"model must have a positive lowest energy; got {lowest:g}.")
    # The mean energy exceeds the lowest by at most ln(states) / beta, which bounds the solution.
    space = target.energy.space
    max_beta = space.n * np.log(space.slots + 1) / ((factor - 1) * lowest)
    options = {"keep_ladder": False} | options | {"random_seed": rng}
    ladder = to_groups(_sample_ladder(target, max_beta, options))["tempering"]
    betas, energies = ladder["beta"].to_numpy(), ladder["energy"].to_numpy()
    target_energy, mean = factor * min(lowest, energies.min()), energies.mean(axis=(0, 1))
    if target_energy >= mean[0]:
        raise InputError(
            f"factor must be below {mean[0] * factor / target_energy:.3g}, the ratio of mean "
            "to lowest "
            f"energy at beta = 0; got {factor:g}."
        )
    if target_energy < mean.min():
        raise InputError(
            f"The chains did not reach factor={factor:g} times the lowest energy; "
            "increase factor or sweeps."
        )
    rung = int(np.argmax(mean <= target_energy))
    window = slice(max(rung - 2, 0), rung + 2)
    if not all(_check_convergence(betas[rung - 1 : rung + 1], energies[..., rung - 1 : rung + 1])):
        warnings.warn(
            f"The chains have not converged near beta = {betas[rung]:.3g}, so the result is "
            "unreliable; increase sweeps.",
            stacklevel=2,
        )
    return _solve_beta(betas[window], energies[..., window], target_energy)


def _sample_ladder(target: Target, beta: float, options: dict[str, Any]) -> Draws:
    """Sample on a ladder that starts at 0: `options["betas"]`, or else one that ends at `beta`."""
    target.require_no_user_terms("Thermodynamics")
    rng, betas = make_rng(options.get("random_seed")), options.get("betas")
    if betas is None:
        engine = build_kernel(target)
        betas = build_ladder(engine, beta, PILOT_SWEEPS, rng, MAX_RUNGS)
        while 1 < len(betas) < MIN_RUNGS:
            midpoints = np.where(betas[:-1] > 0, np.sqrt(betas[:-1] * betas[1:]), betas[1:] / 2)
            betas = np.sort(np.concatenate([betas, midpoints]))
    if target.energy.generative and np.max(betas, initial=0) > 1:  # a rung for the evidence
        betas = [*np.ravel(betas), 1.0]
    options = {"keep_ladder": True, **options, "betas": [0.0, *np.ravel(betas)], "random_seed": rng}
    return sample(target.model, **options)


def _check_convergence(betas: np.ndarray, energies: np.ndarray) -> list[bool]:
    """Check convergence by rung. Energy differences far below 1 / beta count as rounding error."""
    return [
        diagnose_quantities({"energy": values}, 1 / beta if beta else 0).converged
        for beta, values in zip(betas, np.moveaxis(energies, 2, 0), strict=True)
    ]


def _check_energy_overlap(energies: np.ndarray) -> np.ndarray:
    """Check that each rung's energy range overlaps the previous one; if not, ln Z is unreliable."""
    lowest, highest = energies.min(axis=(0, 1)), energies.max(axis=(0, 1))
    return np.append(True, lowest[:-1] <= highest[1:] + 1e-9 * np.abs(highest[1:]))


def _estimate_log_ratios(betas: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Estimate ln Z(beta) - ln Z(betas[0]) by rung; the last axis of `energies` is the rung."""
    rungs = energies.reshape(-1, len(betas)).T
    steps = zip(np.diff(betas), rungs, rungs[1:], strict=False)
    log_ratios = [_estimate_bennett_ratio(step * hot, step * cold) for step, hot, cold in steps]
    return np.cumsum([0.0, *log_ratios])


def _estimate_bennett_ratio(hot: np.ndarray, cold: np.ndarray) -> float:
    """Estimate ln Z(cold) - ln Z(hot) from equally many draws of (change in beta) x E at each."""

    def compute_imbalance(shift: float) -> float:
        return logsumexp(log_expit(shift - hot)) - logsumexp(log_expit(cold - shift))

    pooled = np.concatenate([hot, cold])
    return -brentq(compute_imbalance, pooled.min() - 1, pooled.max() + 1)


def _solve_beta(betas: np.ndarray, energies: np.ndarray, target_energy: float) -> float:
    """Solve for the beta at which the pooled, reweighted draws have mean `target_energy`."""
    excess = energies.ravel() - target_energy
    log_z = _estimate_log_ratios(betas, energies - target_energy)
    log_proposal = logsumexp(-np.outer(betas, excess) - log_z[:, None], axis=0)

    def compute_mean_excess(beta: float) -> float:
        return softmax(-beta * excess - log_proposal) @ excess

    # The root may lie within noise of an end of the ladder.
    if compute_mean_excess(betas[0]) * compute_mean_excess(betas[-1]) > 0:
        return float(min(betas[[0, -1]], key=lambda beta: abs(compute_mean_excess(beta))))
    return brentq(compute_mean_excess, betas[0], betas[-1], xtol=1e-9 * betas[-1])

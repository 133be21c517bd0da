"""Unclamped draws of a clustering's model, and its coherence as a function of temperature."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clusterable.analysis.posterior.coherence import compute_coherence_score
from clusterable.analysis.posterior.diagnostics import (
    Diagnosis,
    compute_invariant_quantities,
    diagnose_quantities,
)
from clusterable.analysis.verdict.representation import LabelModel, Representation
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.inference.mcmc.tempering import SamplingPlan, Tempering
from clusterable.inference.optimize.annealing import Annealer
from clusterable.models.partitions import compute_contingency
from clusterable.models.priors.initialization import draw_initial_labels

CHAINS = 4


@dataclass(frozen=True)
class LabelPosterior:
    run: Tempering

    @cached_property
    def labels(self) -> np.ndarray:
        """The draws, with shape (chain, draw, item)."""
        return self.run.get_draws().labels[:, :, -1]

    @property
    def rows(self) -> np.ndarray:
        return self.labels.reshape(-1, self.labels.shape[-1])

    @property
    def beta(self) -> float:
        return float(self.run.betas[-1])

    @cached_property
    def diagnosis(self) -> Diagnosis:
        energy = self.run.get_draws().energy[..., -1]
        return diagnose_quantities(compute_invariant_quantities(self.labels) | {"energy": energy})

    def compute_coherence(self, labels: np.ndarray) -> np.ndarray:
        """Return each cluster's pairwise Jaccard index with its rows of the coherence matrix."""
        tables = [compute_contingency(labels, row) for row in self.rows[::10]]
        inside = np.mean([np.sum(table**2, axis=1) for table in tables], axis=0)
        total = np.mean([table @ table.sum(axis=0) for table in tables], axis=0)
        return inside / (np.bincount(labels) ** 2 + total - inside)


def sample_posterior(
    kernel: CompiledKernel,
    starts: list[np.ndarray],
    is_tempered: bool,
    rng: np.random.Generator,
    cores: int,
) -> LabelPosterior:
    """Run a chain from each of `starts`, tripling the sweeps until convergence or a work limit."""
    space = kernel.energy.space
    initial = np.array([draw_initial_labels(space, rng, start) for start in starts])
    beta = find_reporting_beta(kernel, initial[0], rng)
    rungs, betas = (8, None) if is_tempered else (1, np.array([beta]))
    sweeps, sweep_work = min(kernel.tries_per_label, 16), kernel.estimate_work(CHAINS * rungs)
    draws = int(np.clip(SETTINGS.sampling_nanoseconds / sweep_work / sweeps / 4, 40, 250))
    while True:
        plan = SamplingPlan(draws, draws // 4, CHAINS, sweeps, most_rungs=rungs)
        run = Tempering(kernel, beta, plan, rng, betas, initial)
        run.run_chains(cores)
        posterior, sweeps = LabelPosterior(run), 3 * sweeps
        if (
            posterior.diagnosis.converged
            or sweep_work * sweeps * draws > SETTINGS.sampling_nanoseconds
        ):
            return posterior


def find_reporting_beta(
    kernel: CompiledKernel, labels: np.ndarray, rng: np.random.Generator
) -> float:
    """Return the beta at which the energy is a likelihood, or else exceeds its minimum slightly."""

    def run_sweeps(beta: float) -> Batch:
        batch = Batch(kernel, 1, np.array([beta]), rng)
        batch.set_labels([labels])
        batch.run_sweeps(np.ones(4), min(kernel.tries_per_label, 16))
        return batch

    energy = kernel.energy
    if (initial := energy.natural_beta(labels)) is not None:
        # An optimum overstates how tight its clusters are, so refit to draws, as EM would.
        beta = initial
        for _ in range(0 if energy.generative else 6):
            labels = run_sweeps(beta).get_labels()[0].astype(np.int64)
            beta = max(energy.natural_beta(labels) or 0.0, initial / 1.5)
        return beta
    if energy.space.slots == 1:
        return 1.0
    span = Annealer(kernel, rng).find_beta_range()
    minimum = run_sweeps(1e3 * span.cold).replicas.energy[0]
    target = minimum + abs(minimum) * SETTINGS.energy_tolerance
    betas = np.geomspace(span.hot, 4 * span.cold, 16)
    return next((b for b in betas if run_sweeps(b).replicas.energy[0] <= target), betas[-1])


def compute_melting_curve(
    representation: Representation, labels: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the coherence score around the reporting beta, and its range in three null copies."""
    factors = np.geomspace(1 / 16, 4, 13)

    def compute_scores(model: LabelModel, labels: np.ndarray, beta: float) -> tuple[float, list]:
        kernel = model.kernel
        start = draw_initial_labels(kernel.energy.space, rng, labels[model.members])
        beta = beta or find_reporting_beta(kernel, start, rng)
        work = 16 * kernel.estimate_work(CHAINS * len(factors))
        draws = int(np.clip(SETTINGS.sampling_nanoseconds / work, 4, 40))
        plan = SamplingPlan(draws, draws, CHAINS, 2, keep_ladder=True)
        run = Tempering(kernel, beta, plan, rng, beta * factors, np.tile(start, (CHAINS, 1)))
        rungs = np.moveaxis(run.run_chains(1).labels, 2, 0)
        return beta, [compute_coherence_score(np.ascontiguousarray(rung)) for rung in rungs]

    model = representation.build_melting_model(labels, rng)
    (beta, scores), null_scores = compute_scores(model, labels, 0), []
    for _ in range(3):
        null = representation.build_null(rng)
        null_labels = null.divide(np.zeros(null.n, np.int64), labels.max() + 1, rng)
        null_model = null.build_melting_model(null_labels, rng)
        # A null copy is not sampled under a user's energy, and then needs its own beta.
        is_same_energy = null_model.kernel.energy.name == model.kernel.energy.name
        null_scores.append(compute_scores(null_model, null_labels, beta * is_same_energy)[1])
    bounds = {"null_low": np.min(null_scores, axis=0), "null_high": np.max(null_scores, axis=0)}
    return pd.DataFrame({"beta": beta * factors, "coherence": scores} | bounds)

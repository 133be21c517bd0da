"""The verdict on a user's model: its own optima and draws, with the tests that suit its data."""

from dataclasses import replace
from typing import Any

import numpy as np

from clusterable.analysis.verdict.merging import evaluate_clusters
from clusterable.analysis.verdict.posterior import CHAINS
from clusterable.analysis.verdict.representation import LabelModel, Representation
from clusterable.analysis.verdict.request import AssessmentRequest
from clusterable.analysis.verdict.rivals import find_rivals
from clusterable.analysis.verdict.search import (
    SearchResult,
    compute_critical_z,
    compute_p_value,
    evaluate_labels,
    replicate_labels,
)
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.inference.evaluation import build_kernel, compute_energies
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.inference.optimize.annealing import Annealer
from clusterable.inference.optimize.optimization import add_partition_prior
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.prior import Known
from clusterable.models.pymc.target import Target


class ModelRepresentation:
    """Delegates to the `base` representation of the data, except for the fit and the draws."""

    def __init__(self, target: Target, kernel: CompiledKernel, base: Representation) -> None:
        self.model, self.kernel, self.base = target.model, kernel, base
        self.name = kernel.energy.name

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "base"), name)

    def compare_fit(self, labels: np.ndarray, rival: np.ndarray) -> float:
        cost, rival_cost = _compute_costs(self.kernel, [labels, rival])
        if error := self.kernel.energy.gap_error(labels, rival):
            return (rival_cost - cost) / error
        tolerance = abs(cost) * SETTINGS.energy_tolerance if error is None else 0.0
        return 0.0 if rival_cost - cost <= tolerance else np.inf

    def build_model(self, labels: np.ndarray, known: Known, rng: np.random.Generator) -> LabelModel:
        model = self.build_melting_model(labels, rng)
        return replace(model, predictor=self.base.build_model(labels, None, rng).predictor)

    def build_melting_model(self, labels: np.ndarray, rng: np.random.Generator) -> LabelModel:
        return LabelModel(self.kernel, np.arange(len(labels)), to_pymc=lambda *_: self.model)


def search_model(
    target: Target,
    representations: list[Representation],
    request: AssessmentRequest,
    rng: np.random.Generator,
) -> SearchResult:
    """Test the model's best clustering or the requested labels; its other optima are rivals."""
    kernel = build_kernel(target)
    optima = _find_optima(kernel, rng)
    critical_z = compute_critical_z(request.alpha, len(representations))
    labels = optima[0] if request.labels is None else request.labels
    tested = evaluate_labels(representations, labels, critical_z)
    representation: Any = ModelRepresentation(target, kernel, tested.representation)
    clustering = replace(tested, representation=representation)
    rivals = [
        rival
        for rival in find_rivals(clustering, optima)[: 2 * CHAINS]
        if not rival.is_tied
        or evaluate_clusters(tested.representation, rival.labels, critical_z).is_separated.all()
    ]
    p_value = compute_p_value(tested.weakest.z.max(), critical_z, request.alpha)
    return SearchResult(clustering, replicate_labels(tested, request, rng), p_value, rivals=rivals)


def _compute_costs(kernel: CompiledKernel, rows: list[np.ndarray]) -> np.ndarray:
    """Return the energies minus the log of any prior on partitions."""
    space = kernel.energy.space
    return compute_energies(kernel, rows) - [space.partition_log_prior(row) for row in rows]


def _find_optima(kernel: CompiledKernel, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the distinct results of independent annealing runs, lowest energy first."""
    with_prior = add_partition_prior(kernel)
    annealers, rows = [Annealer(with_prior, stream) for stream in rng.spawn(CHAINS)], []
    span = annealers[0].find_beta_range()
    sweeps = SETTINGS.sampling_nanoseconds / CHAINS / with_prior.estimate_work(annealers[0].count)
    for annealer in annealers:
        annealer.run_annealing(span, int(np.clip(sweeps, 30, 1000)))
        rows += [annealer.best_labels, *annealer.batch.get_labels()]
        if annealer.has_initializer:
            annealer.quench_initial_labels(span, 8)
            rows += [annealer.best_labels, *annealer.batch.get_labels()]
    if kernel.energy.inferred:
        best = min(annealers, key=lambda annealer: annealer.best_energy)
        kernel.parameters = best.batch.best.parameters
    rows = [rows[index] for index in np.unique(_compute_costs(kernel, rows), return_index=True)[1]]
    if kernel.energy.space.k:  # parameters may be attached to the label numbers, so keep them
        return [np.unique(row, return_inverse=True)[1] for row in rows]
    return [canonicalize_labels(row.astype(np.int64)) for row in rows]

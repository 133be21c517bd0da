"""Model search over initial labels, number of groups and degree correction."""

import numpy as np

from clusterable.inference.bp import initialization
from clusterable.inference.bp.em import EMResult, compute_node_weights, run_em
from clusterable.inference.bp.engine import SweepOrder
from clusterable.inference.bp.evidence import DegreeCorrection
from clusterable.inference.runtime.parallel import run_jobs
from clusterable.models.blockmodels.counts import has_hubs
from clusterable.models.partitions import compute_partition_distance

# Work is counted in multiplications, sweeps x messages x k^2, so results do not depend on timing.
MAX_REFINEMENT_WORK = 2e10
MIN_PARALLEL_WORK = 1e5
DUPLICATE_DISTANCE = 0.02  # fraction of the nodes
MIN_EVIDENCE_GAIN = 0.5  # nats
HUB_FRACTION, HUB_COUNT, HUB_DEGREE, ISOLATED_DEGREE = 0.03, 10, 2.0, 0.2

Candidate = tuple[int, np.ndarray]


class ModelSearch:
    """The best EM run for each k, with or without degree correction."""

    def __init__(
        self,
        layout: SweepOrder,
        spectrum: initialization.Spectrum,
        degree_corrected: bool,
        cores: int,
        rng: np.random.Generator,
    ) -> None:
        self.layout, self.spectrum, self.cores, self.rng = layout, spectrum, cores, rng
        self.correction = DegreeCorrection(layout.degrees) if degree_corrected else None
        self.node_weights = compute_node_weights(layout, self.correction)
        self.runs: dict[int, EMResult] = {}
        self.tried: list[Candidate] = []
        self.work = 0.0

    @property
    def best(self) -> EMResult:
        return max(self.runs.values(), key=lambda run: run.log_evidence)

    def fit_candidates(self, candidates: list[Candidate], min_evidence: float = -np.inf) -> None:
        """Run EM from each new candidate; stop runs below `min_evidence` or the best at that k."""
        tasks = []
        for k, labels in candidates:
            earlier = (tried_labels for tried_k, tried_labels in self.tried if tried_k == k)
            if all(
                compute_partition_distance(labels, tried_labels) > DUPLICATE_DISTANCE / k
                for tried_labels in earlier
            ):
                self.tried.append((k, labels.astype(np.int8)))
                threshold = (
                    max(min_evidence, self.runs[k].log_evidence) if k in self.runs else min_evidence
                )
                tasks.append((self.layout, self.correction, labels, k, threshold))
        message_count = self.layout.adjacency.nnz
        is_large = len(tasks) > 1 and message_count * candidates[0][0] > MIN_PARALLEL_WORK
        threads = self.cores if is_large else 1
        for run in run_jobs(run_em, tasks, threads):
            self.work += run.history[-1][0] * message_count * max(run.k, 8) ** 2
            self._record_run(run)

    def _record_run(self, run: EMResult) -> None:
        # Require a margin, so that a rerun from the same optimum keeps the original run's history.
        incumbent = self.runs.get(run.k)
        if (
            not incumbent
            or run.log_evidence > incumbent.log_evidence + MIN_EVIDENCE_GAIN * incumbent.converged
        ):
            self.runs[run.k] = run

    def fit_planted(self, max_k: int) -> None:
        """Try the planted partition, whose small Occam penalty lets weak groups be detected."""
        min_evidence, spectrum = self.best.log_evidence, self.spectrum
        # Near the detectability threshold, a noise eigenvector may outrank the informative one.
        candidates = [(2, (vector > 0).astype(int)) for vector in spectrum.vectors.T[1:4]]
        if (k := min(spectrum.group_count, max_k)) > 2:
            candidates.append((k, spectrum.compute_labels(k, True, self.rng)))
        for k, labels in candidates:
            run = run_em(self.layout, self.correction, labels, k, min_evidence, True)
            if run.log_evidence > min_evidence:
                self._record_run(run)

    def propose_spectral(self, k: int) -> list[Candidate]:
        """Return candidates from the k leading eigenvectors, and from all informative ones."""
        spectrum, rng = self.spectrum, self.rng
        if k == 1:
            return [(1, np.zeros(len(self.node_weights), int))]
        labelings = [spectrum.compute_labels(k, True, rng), spectrum.compute_labels(k, False, rng)]
        if (fine_k := min(spectrum.group_count, spectrum.vectors.shape[1])) > k:
            finer = spectrum.compute_labels(fine_k, True, rng)
            labelings.append(
                initialization.merge_groups(self.layout.adjacency, self.node_weights, finer, k)
            )
        return [(k, labels) for labels in labelings]

    def propose_resized(self, run: EMResult, k: int) -> Candidate:
        adjacency = self.layout.adjacency
        if k < run.k:
            return k, initialization.merge_groups(adjacency, self.node_weights, run.labels, k)
        return k, initialization.split_groups(
            adjacency, self.node_weights, run.labels, k, self.spectrum, self.rng
        )

    def fit_fixed_k(self, k: int) -> None:
        """Fit k groups from spectral candidates, then split and merge while the evidence rises."""
        self.fit_candidates(self.propose_spectral(k))
        while k > 2 and self.work < MAX_REFINEMENT_WORK:
            previous = self.runs[k]
            _, finer = self.propose_resized(previous, k + 1)
            labels = initialization.merge_groups(self.layout.adjacency, self.node_weights, finer, k)
            self.fit_candidates([(k, labels)])
            if self.runs[k].log_evidence < previous.log_evidence + 1:
                break

    def optimize_k(self, max_k: int) -> None:
        """Hill-climb over k, halving the step when neither direction improves the evidence."""
        step = max(1, self.best.k // 4)
        while step:
            previous = self.best
            neighbor_ks = sorted(
                {max(previous.k - step, 1), min(previous.k + step, max_k)} - {previous.k}
            )
            candidates = [self.propose_resized(previous, k) for k in neighbor_ks]
            for k in set(neighbor_ks) - set(self.runs):
                candidates += self.propose_spectral(k)[: 1 + (k == 2)]
            self.fit_candidates(candidates, previous.log_evidence)
            if self.best is previous and previous.k > 2:
                # Resizing back from a neighboring k can undo a wrong split or merge.
                self.fit_candidates(
                    [self.propose_resized(self.runs[k], previous.k) for k in neighbor_ks]
                )
            if self.best is previous and step == 1 and self.work < MAX_REFINEMENT_WORK:
                # Near the detectability threshold, k + 2 can be better although k + 1 is not.
                next_k = min(previous.k + 2, max_k)
                candidates = [
                    self.propose_resized(self.runs[k], next_k)
                    for k in neighbor_ks
                    if previous.k < k
                ]
                self.fit_candidates(
                    candidates + self.propose_spectral(next_k)[:1], previous.log_evidence
                )
            if self.work > MAX_REFINEMENT_WORK and step * 8 <= self.best.k:
                break
            if self.best.log_evidence < previous.log_evidence + 1:
                step //= 2
            elif self.best.k > previous.k:
                step = max(step, self.best.k // 4)


def select_model(
    layout: SweepOrder,
    k: int | None,
    max_k: int,
    degree_corrected: bool | None,
    cores: int,
    rng: np.random.Generator,
    spectrum: initialization.Spectrum,
    initial_labels: np.ndarray | None = None,
) -> tuple[EMResult, list[EMResult]]:
    """Return the selected run, and the best run for each model and k tried."""
    corrected = has_hubs(layout.adjacency) if degree_corrected is None else degree_corrected
    primary = ModelSearch(layout, spectrum, corrected, cores, rng)
    candidates = [] if initial_labels is None else [(int(initial_labels.max()) + 1, initial_labels)]
    if k is None:
        primary.fit_candidates(primary.propose_spectral(1))
        initial_k = int(np.clip(spectrum.group_count, 1, max_k))
        primary.fit_candidates(
            candidates or primary.propose_spectral(initial_k), primary.best.log_evidence
        )
        primary.optimize_k(max_k)
        if primary.best.k == 1 < max_k:
            primary.fit_planted(max_k)
    else:
        primary.fit_candidates(candidates)
        primary.fit_fixed_k(k)
    best, runs = primary.best, list(primary.runs.values())
    if degree_corrected is None and corrected:
        # The uncorrected model would spend groups on degree classes. Fit it with the same k, or
        # 2 (core and periphery), and search over k only if its evidence is already higher.
        uncorrected = ModelSearch(layout, spectrum, False, cores, rng)
        initial_k = k or min(max(best.k, 2), max_k)
        uncorrected.fit_candidates(
            [(initial_k, best.labels)]
            if initial_k == best.k
            else uncorrected.propose_spectral(initial_k),
            best.log_evidence,
        )
        if initial_k == best.k == 2:
            uncorrected.fit_candidates(uncorrected.propose_spectral(2), best.log_evidence)
        if uncorrected.best.log_evidence > best.log_evidence and not _has_outliers(
            layout, uncorrected.best
        ):
            if k is None:
                uncorrected.optimize_k(max_k)
            best = uncorrected.best
        runs += uncorrected.runs.values()
    return best, runs


def _has_outliers(layout: SweepOrder, run: EMResult) -> bool:
    """Return whether a group is only a few hubs or isolated nodes, which degrees explain."""
    group_sizes = np.maximum(run.marginals.sum(axis=0), 1e-9)
    degrees = layout.degrees @ run.marginals / group_sizes
    is_small = group_sizes < max(HUB_FRACTION * group_sizes.sum(), HUB_COUNT)
    hubs = is_small & (degrees > HUB_DEGREE * layout.degrees.mean())
    return bool((hubs | (degrees < ISOLATED_DEGREE)).any())

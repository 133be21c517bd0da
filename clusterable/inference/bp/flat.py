"""The flat block model of an undirected graph, learned by belief propagation."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from threadpoolctl import ThreadpoolController

from clusterable.inference.bp import engine
from clusterable.inference.bp.em import EMResult, run_em
from clusterable.inference.bp.evidence import DegreeCorrection
from clusterable.inference.bp.initialization import Spectrum
from clusterable.inference.bp.search import select_model

# The default max_k is the largest for which one run's messages fit in this many bytes.
MAX_SEARCH_BYTES = 2**28
INITIAL_MAX_GROUPS = 18
HISTORY_COLUMNS = ["sweep", "free_energy", "change", "affinity", "sizes"]
SCAN_COLUMNS = ["k", "degree_corrected", "free_energy", "log_evidence", "converged"]

_get_thread_pools = cache(ThreadpoolController)  # library discovery takes milliseconds


@dataclass(frozen=True)
class FlatFit:
    """The chosen run with its rows in node order, and the best run of each model and k tried."""

    run: EMResult
    scan: pd.DataFrame

    @property
    def gain(self) -> float:
        """The log Bayes factor against k = 1; NaN if k was given."""
        return self.run.log_evidence - self.scan["log_evidence"][self.scan["k"] == 1].max()

    def get_history(self) -> pd.DataFrame:
        n = len(self.run.marginals)
        rows = [(sweep, -log_z / n, *rest) for sweep, log_z, *rest in self.run.history]
        return pd.DataFrame(rows, columns=HISTORY_COLUMNS).set_index("sweep")


class FlatLearner:
    """State shared by the EM runs on one binary `adjacency`. `max_k` is the largest k tried."""

    def __init__(
        self,
        adjacency: sparse.csr_array,
        k: int | None,
        max_k: int | None,
        rng: np.random.Generator,
    ) -> None:
        self.adjacency, self.k, self.rng = adjacency, k, rng
        feasible_ks = [
            w for w in (16, 32, 64) if engine.estimate_bytes(adjacency, w) <= MAX_SEARCH_BYTES
        ]
        default_max_k = min(max(feasible_ks, default=8), adjacency.shape[0] // 2)
        self.max_k = k or min(max_k or default_max_k, engine.MAX_GROUPS)

    @property
    def is_feasible(self) -> bool:
        small = engine.estimate_bytes(self.adjacency, self.max_k) <= engine.MAX_BYTES
        return small and self.max_k <= engine.MAX_GROUPS and self.adjacency.nnz > 0

    @cached_property
    def layout(self) -> engine.SweepOrder:
        return engine.SweepOrder(self.adjacency, self.rng)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The spectrum, with enough eigenvectors to detect `INITIAL_MAX_GROUPS` groups."""
        return self._compute_spectrum(INITIAL_MAX_GROUPS)

    def _compute_spectrum(self, max_vectors: int) -> Spectrum:
        min_vectors = 6 if self.k is None else self.k + 2
        with _get_thread_pools().limit(limits=1):
            return Spectrum(
                self.layout.adjacency, min_vectors, max(min_vectors, max_vectors), self.rng
            )

    def fit_model(
        self, degree_corrected: bool | None, cores: int, initial_labels: np.ndarray | None = None
    ) -> FlatFit:
        """Search over k and degree correction, starting from `initial_labels` if given."""
        engine.check_size(self.adjacency, self.max_k)
        vector_count = 2 * self.k if self.k else self.max_k + 2
        spectrum, layout = self.spectrum, self.layout
        if spectrum.group_count >= INITIAL_MAX_GROUPS < vector_count:
            spectrum = self._compute_spectrum(vector_count)
        initial_labels = None if initial_labels is None else initial_labels[layout.order]
        with _get_thread_pools().limit(limits=1):  # thin matrices; also fixes the summation order
            best, runs = select_model(
                layout,
                self.k,
                self.max_k,
                degree_corrected,
                cores,
                self.rng,
                spectrum,
                initial_labels,
            )
        n = len(layout.order)
        rows = [(r.k, r.degree_corrected, -r.log_z / n, r.log_evidence, r.converged) for r in runs]
        scan = pd.DataFrame(sorted(rows, key=lambda row: (row[1], row[0])), columns=SCAN_COLUMNS)
        return FlatFit(self._permute_result(best, np.argsort(-best.sizes), layout.positions), scan)

    def refit_constrained(self, fit: FlatFit, known: np.ndarray, sides: np.ndarray) -> FlatFit:
        """Rerun EM with each group on one of `sides` and `known` nodes in the first groups."""
        run, known_count, order = fit.run, known.max() + 1, self.layout.order
        overlap = np.eye(known_count + 1)[known][:, :known_count].T @ run.marginals
        matched = linear_sum_assignment(overlap, maximize=True)[1]
        run = self._permute_result(run, np.append(matched, np.setdiff1d(range(run.k), matched)))
        allowed = sides[:, None] == (np.eye(2)[sides].T @ run.marginals).argmax(axis=0)
        allowed[known >= 0] = np.eye(run.k, dtype=bool)[known[known >= 0]]
        correction = DegreeCorrection(self.layout.degrees) if run.degree_corrected else None
        labels = np.where(allowed, run.marginals, -1).argmax(axis=1)[order]
        refitted = run_em(self.layout, correction, labels, run.k, -np.inf, allowed=allowed[order])
        marginals = refitted.marginals[self.layout.positions] * allowed
        return FlatFit(
            replace(refitted, marginals=marginals, log_evidence=run.log_evidence), fit.scan
        )

    @staticmethod
    def _permute_result(
        run: EMResult, groups: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> EMResult:
        cells = np.ix_(groups, groups)
        return replace(
            run,
            marginals=run.marginals[rows][:, groups],
            affinity=run.affinity[cells],
            sizes=run.sizes[groups],
            history=[(*step[:3], step[3][cells], step[4][groups]) for step in run.history],
        )

"""Expectation-maximization (EM) for the block model, from one initial labeling."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from clusterable.inference.bp.engine import Propagation, SweepOrder
from clusterable.inference.bp.evidence import (
    DegreeCorrection,
    compute_occam_factor,
    compute_planted_occam_factor,
)
from clusterable.models.blockmodels.counts import compute_exposure, count_block_edges

MAX_SWEEPS = 300
SWEEPS_PER_CHECK = 6
UNDAMPED_SWEEPS = 60
INITIAL_CONFIDENCE = 0.8
MESSAGE_TOLERANCE, LOG_Z_TOLERANCE = 1e-3, 0.002


@dataclass(frozen=True)
class EMResult:
    """A fit, with rows in layout order. `history` has (sweep, ln Z, change, affinity, sizes)."""

    marginals: np.ndarray
    affinity: np.ndarray
    sizes: np.ndarray
    degree_corrected: bool
    log_z: float
    log_evidence: float
    converged: bool
    history: list[tuple[int, float, float, np.ndarray, np.ndarray]]

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def labels(self) -> np.ndarray:
        return self.marginals.argmax(axis=1)


def run_em(
    layout: SweepOrder,
    correction: DegreeCorrection | None,
    labels: np.ndarray,
    k: int,
    min_evidence: float,
    planted: bool = False,
    allowed: np.ndarray | None = None,
) -> EMResult:
    """Alternate one sweep of belief propagation with one update of the parameters.

    Edges are Poisson with mean w_i w_j affinity / n for node weights w; ln Z omits n^-edges. The
    run stops early if its extrapolated log evidence is below `min_evidence`. `planted` imposes
    equal sizes, one within-group and one between-group affinity. `allowed` is an (n, k) mask of
    each node's permitted groups.
    """
    n, node_weights = len(labels), compute_node_weights(layout, correction)
    initial_marginals = (np.eye(k) * INITIAL_CONFIDENCE + (1 - INITIAL_CONFIDENCE) / k)[labels]
    propagation = Propagation(layout, node_weights, initial_marginals, precision=1e-4)
    constant = float(xlogy(layout.degrees, node_weights).sum())
    edges = count_block_edges(layout.adjacency, labels, k)
    group_sizes = np.bincount(labels, minlength=k)
    pairs = n * compute_exposure(np.array([node_weights, node_weights]), labels, k)
    log_mask = np.zeros((1, k)) if allowed is None else np.where(allowed, 0, -np.inf)
    history, previous_log_z = [], -np.inf
    degree_occam_factor = correction.occam_factor if correction else 0.0
    for sweep in range(1, MAX_SWEEPS + 1):
        if planted:
            edges, pairs, group_sizes = _pool_blocks(edges), _pool_blocks(pairs), np.full(k, n / k)
        affinity, sizes = _estimate_affinity(edges, pairs / n), (group_sizes + 0.5) / (n + k / 2)
        propagation.set_potentials(np.log(affinity)[None], affinity / n, np.log(sizes) + log_mask)
        change = propagation.run_sweep(damping=0.3 * (sweep > UNDAMPED_SWEEPS), count=True)
        edges, pairs, group_sizes = propagation.get_counts()
        if sweep > 1 and sweep % SWEEPS_PER_CHECK:
            continue
        log_z = propagation.compute_log_z() + constant
        history.append((sweep, log_z, change, affinity, sizes))
        gain, previous_log_z = abs(log_z - previous_log_z), log_z
        converged = k == 1 or (
            change < MESSAGE_TOLERANCE and gain < LOG_Z_TOLERANCE * (k * k + n / 1e3)
        )
        if converged or len(history) > 3:
            evidence = log_z + degree_occam_factor
            if planted:
                evidence += compute_planted_occam_factor(edges, pairs / n)
            else:
                evidence += compute_occam_factor(edges, pairs / n, group_sizes, affinity)
            # Gains decrease, so assume that the remaining gain is at most 10 times the last one.
            if converged or evidence + 10 * gain + 1 < min_evidence:
                break
    marginals = propagation.marginals.astype(np.float32)
    if correction:
        evidence -= correction.compute_saturation(marginals, edges)
    return EMResult(
        marginals, affinity, sizes, bool(correction), log_z, evidence, converged, history
    )


def compute_node_weights(layout: SweepOrder, correction: DegreeCorrection | None) -> np.ndarray:
    """Return each node's degree propensity, normalized to mean 1."""
    return layout.degrees / layout.degrees.mean() if correction else np.ones(len(layout.degrees))


def _pool_blocks(table: np.ndarray) -> np.ndarray:
    diagonal = np.eye(len(table), dtype=bool)
    return np.where(diagonal, table[diagonal].mean(), table[~diagonal].mean())


def _estimate_affinity(edges: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Return edges / exposure, with a pseudocount of 0.1 edges to keep every block positive."""
    return (edges + 0.1) / (exposure + 0.1 * exposure.sum() / edges.sum())

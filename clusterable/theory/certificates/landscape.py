"""Energies and energy differences of clusterings, accurate to machine precision.

An outlier or heavy edge makes some energies so large that a kernel's running sums lose the small
terms. Pairwise energies are therefore recomputed from terms of one sign, and two clusterings are
compared only on the pairs where they differ. No tolerance depends on a third clustering.
"""

from collections.abc import Iterator

import numpy as np

from clusterable.inference.evaluation import compute_energies
from clusterable.inference.mcmc.batch import CompiledKernel
from clusterable.models.energy import Energy

MAX_ENUMERATED = 10
EQUALITY_RTOL = 16 * np.finfo(float).eps
"""Sums are equal if they differ by less than this fraction of their terms' magnitude."""
STRICT_RTOL = 1e-11
"""Relative tolerance of a strict inequality; also covers rounding in longer computations."""


def compute_accurate_energies(engine: CompiledKernel, rows: np.ndarray) -> np.ndarray:
    """Return E for each row of label codes."""
    if engine.energy.pair_form is None:
        return compute_energies(engine, rows)
    matrix, offset = engine.energy.pair_costs()
    total = np.zeros(len(rows))
    for costs, coefficients in zip(
        matrix, _iter_pair_coefficients(engine.energy, rows), strict=True
    ):
        total += coefficients @ costs.clip(min=0) + (coefficients - 1) @ costs.clip(max=0)
    return offset + total / 2


def compute_energy_deltas(
    engine: CompiledKernel, rows: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's energy minus that of `codes`, and the magnitude of the differing terms."""
    energy = engine.energy
    if energy.pair_form is None:
        row_terms = compute_energies(engine, rows)
        reference_terms = compute_energies(engine, [codes])
        return row_terms - reference_terms, np.maximum(np.abs(row_terms), np.abs(reference_terms))
    deltas, magnitudes = np.zeros((2, len(rows)))
    iterators = _iter_pair_coefficients(energy, rows), _iter_pair_coefficients(energy, codes[None])
    for costs, row_terms, reference_terms in zip(
        energy.pair_costs().matrix, *iterators, strict=True
    ):
        change = row_terms - reference_terms
        deltas += change @ costs / 2
        magnitudes += np.abs(change) @ np.abs(costs) / 2
    return deltas, magnitudes


def find_optimal_row(engine: CompiledKernel, rows: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Return the row of minimum energy, given `energies` from `compute_accurate_energies`."""
    rows = rows[energies <= energies.min() + STRICT_RTOL * abs(energies.min())]
    best = rows[0]
    while True:
        deltas, magnitudes = compute_energy_deltas(engine, rows, best)
        if not (better := deltas < -EQUALITY_RTOL * magnitudes).any():
            return best
        rows, best = rows[better], rows[better][deltas[better].argmin()]


def _iter_pair_coefficients(energy: Energy, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield, for each item, the coefficients of its pair costs in each row's energy."""
    for item_labels in rows.T:
        same_cluster = rows == item_labels[:, None]
        yield same_cluster / (
            same_cluster.sum(axis=1, keepdims=True) if energy.pair_form == "mean" else 1
        )

"""A clustering with a proved bound on how far it is from the optimum."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from clusterable.theory.bounds import Kind


@dataclass(frozen=True, eq=False)
class Certificate:
    """A clustering, with a proved bound on its optimality gap.

    `optimal` and `unique` are True only when proved. False means that no proof was found: the
    labels may still be optimal.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> proof = cl.certificates.certify_cut(nx.cycle_graph(6), [0, 1, 0, 1, 0, 1])
    >>> proof.energy, proof.gap, proof.unique
    (0.0, 0.0, True)
    """

    labels: pd.Series = field(repr=False)
    """The clustering, by item."""
    energy: float
    """Its energy."""
    lower_bound: float
    """A lower bound on the energy of every clustering."""
    optimal: bool
    """Whether no clustering is better."""
    unique: bool
    """Whether no other clustering is as good."""

    @property
    def gap(self) -> float:
        """An upper bound on how far `energy` is above the minimum."""
        return self.energy - self.lower_bound

    @property
    def kind(self) -> Kind:
        """Whether the minimum energy is known exactly, or only bounded."""
        return "exact" if self.optimal else "bound"

    def shifted(self, constant: float) -> "Certificate":
        """Return the certificate with `constant` added to the energy and the bound."""
        return replace(self, energy=self.energy + constant, lower_bound=self.lower_bound + constant)


def find_energy_step(weights: np.ndarray) -> float:
    """Return a common divisor of the weights, and hence of all energies; 0 if none is found."""
    magnitudes = np.abs(weights[weights != 0])
    steps = [magnitudes.min(), 1.0] if magnitudes.size else [1.0]
    return next((float(step) for step in steps if not np.fmod(magnitudes, step).any()), 0.0)


def build_certificate(
    labels: pd.Series, energy: float, bound: float, step: float, unique: bool = False
) -> Certificate:
    """Round `bound` up to a multiple of `step`; `labels` are optimal if it reaches `energy`."""
    optimal = unique or bound >= energy
    if step and not optimal:
        min_steps = math.ceil(bound / step - 1e-6)
        optimal, bound = min_steps >= round(energy / step), min_steps * step
    return Certificate(labels, energy, energy if optimal else bound, optimal, unique)

"""Ground-state recovery in semi-supervised bisection, in the limit of an infinite graph.

Two groups hold N nodes each. A pair inside a group is linked with probability `alpha` / N and
weight `J`, a pair across with probability `gamma` / N and weight `K`, and a fraction `rho` of the
labels is known. The theory is the replica-symmetric cavity method at zero temperature, so it
approximates the true ground states.
"""

from clusterable.theory.cavity.population import population_dynamics
from clusterable.theory.cavity.predictions import (
    labels_needed,
    phase_diagram,
    solve,
    threshold,
)
from clusterable.theory.cavity.solution import Solution

__all__ = [
    "Solution",
    "labels_needed",
    "phase_diagram",
    "population_dynamics",
    "solve",
    "threshold",
]

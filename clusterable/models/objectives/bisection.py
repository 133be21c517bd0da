"""Minimum bisection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.models.assembly import as_model
from clusterable.models.objectives.cuts import build_spin_energy
from clusterable.models.potts import PottsEnergy
from clusterable.models.prior import Known, label_space


@dataclass(frozen=True, eq=False)
class BisectionEnergy(PottsEnergy):
    """A Potts energy of two groups with bounded sizes, which has a dedicated SIMD kernel."""

    @property
    def work(self) -> float:
        return 2 * self.weights.nnz + 30 * self.space.n  # finding runs and partners costs extra


def bisection(
    data: Any,
    *,
    beta: float = 1.0,
    known: Known = None,
    sizes: Mapping[Any, int] | Sequence[int] | None = None,
) -> pm.Model:
    """Minimum bisection: E = -sum of w s_i s_j over edges, with as many s = +1 as s = -1.

    E is twice the cut minus the total weight. If n is odd, either side may hold the extra item.
    Items swap sides in pairs, so every draw is exactly balanced. A sweep takes O(edges) time.

    Parameters
    ----------
    data
        A graph; weights may be signed.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.
    sizes
        Unequal sides: a dict from their two names to their sizes, or the sizes of labels 0 and 1.
        Known names take those labels in order of appearance.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    References
    ----------
    Fu and Anderson (1986), Application of statistical mechanics to NP-complete problems in
    combinatorial optimisation.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> graph = nx.barbell_graph(3, 0)  # two triangles, joined by one edge
    >>> round(cl.energy(cl.models.bisection(graph), [0, 0, 0, 1, 1, 1]), 3)
    -5.0
    """
    graph = as_graph(data, "bisection")
    n = len(graph.items)
    if sizes is None:
        sizes = [(n + 1) // 2] * 2
    else:
        counts = np.ravel(list(sizes.values()) if isinstance(sizes, Mapping) else sizes).tolist()
        are_positive_integers = all(isinstance(count, int) and count > 0 for count in counts)
        if not are_positive_integers or len(counts) != 2 or sum(counts) != n:
            raise InputError(
                f"sizes must be two positive integers that sum to the {n} items; got {sizes}."
            )
    space = label_space(graph.items, 2, known, sizes=sizes)
    return as_model(BisectionEnergy(**vars(build_spin_energy("bisection", graph, space))), beta)

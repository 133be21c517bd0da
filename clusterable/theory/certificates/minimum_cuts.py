"""Max-sum clustering by repeated minimum cuts (Saran and Vazirani)."""

from typing import Any

import numpy as np
import pandas as pd

from clusterable._numba.decorators import kernel
from clusterable.analysis.inputs import require_max_items
from clusterable.errors import InputError
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.objectives.pairwise_inputs import prepare_similarities
from clusterable.models.prior import validate_k
from clusterable.theory.certificates.certificate import (
    Certificate,
    build_certificate,
    find_energy_step,
)

MAX_NODES = 2000


def iterated_min_cut(data: Any, k: int) -> Certificate:
    """Split a graph into k parts, each time by the smallest minimum cut of any part.

    The weight between the parts, which is the energy of `cl.models.max_sum`, is at most 2 - 2/k
    times the minimum, and so optimal for k = 2. The factor does not hold for the weight inside
    the parts. Each cut takes O(n^3) time.

    Parameters
    ----------
    data
        A graph of at most 2,000 nodes with no negative weight, or similarities as for `max_sum`.
    k
        The number of parts.

    Returns
    -------
    Certificate
        The `labels`, their `energy`, and the `lower_bound` that the factor implies.

    References
    ----------
    Saran and Vazirani (1995), Finding k cuts within twice the optimal.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> result = cl.certificates.iterated_min_cut(nx.barbell_graph(4, 0), 2)
    >>> result.labels.tolist(), result.energy, result.optimal
    ([0, 0, 0, 0, 1, 1, 1, 1], 1.0, True)
    """
    container, adjacency = prepare_similarities(data, "iterated_min_cut", None, {})
    n = len(container.items)
    require_max_items(n, MAX_NODES, "iterated_min_cut")
    k, weights = validate_k(k, n), adjacency.toarray()
    if (weights < 0).any():
        raise InputError(f"data must have non-negative weights; got {weights.min():g}.")
    codes = np.zeros(n, int)
    cuts: dict[int, tuple[float, np.ndarray]] = {}  # part -> (cut weight, nodes of one side)
    for new_label in range(1, k):
        for part in set(range(new_label)) - set(cuts):
            nodes = np.flatnonzero(codes == part)
            weight, side = _compute_stoer_wagner_cut(weights[np.ix_(nodes, nodes)])
            cuts[part] = weight, nodes[side]
        codes[cuts.pop(min(cuts, key=lambda part: cuts[part][0]))[1]] = new_label
    energy = float(weights[codes[:, None] != codes].sum() / 2)
    labels = pd.Series(canonicalize_labels(codes), container.items, name="cluster")
    bound = energy if k in (1, n) else energy / (2 - 2 / k)
    return build_certificate(labels, energy, bound, find_energy_step(adjacency.data))


@kernel
def _compute_stoer_wagner_cut(weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the weight and one side of the Stoer-Wagner minimum cut. Overwrites `weights`.

    In a maximum adjacency order, isolating the last node is a minimum cut between the last two
    nodes, so each phase records that cut and contracts the two. `networkx.stoer_wagner` is about
    100 times slower on a dense graph of 200 nodes.
    """
    n = len(weights)
    merged_into, side, min_weight = np.arange(n), np.zeros(n, np.bool_), np.inf
    for count in range(n, 1, -1):
        links = np.zeros(count)
        previous = last = 0
        weight = 0.0
        for _ in range(count):
            previous, last = last, int(np.argmax(links))
            weight, links[last] = links[last], -np.inf
            for node in range(count):
                links[node] += weights[last, node]
        if weight < min_weight:
            min_weight, side = weight, merged_into == last
        # Move the final row into the freed index, to keep the remaining nodes contiguous.
        for source, target, retain in ((last, previous, 1.0), (count - 1, last, 0.0)):
            for node in range(count):
                weights[target, node] = retain * weights[target, node] + weights[source, node]
                weights[node, target] = weights[target, node]
            for node in range(n):
                if merged_into[node] == source:
                    merged_into[node] = target
    return min_weight, side

"""Sentences on how the clusters of a graph link."""

from collections.abc import Iterator

import numpy as np

from clusterable.data.containers import Graph
from clusterable.inference.optimize.communities import contract_graph


def describe_links(graph: Graph, labels: np.ndarray) -> Iterator[str]:
    """State whether the clusters link within, across or one way, or are only two sides."""
    weights = contract_graph(abs(graph.adjacency), labels)
    if graph.signed:
        net = contract_graph(graph.adjacency, labels)
        agreeing = (1 + (2 * net.trace() - net.sum()) / weights.sum()) / 2
        yield f"{agreeing:.0%} of the weight is positive within a cluster or negative between two."
    elif weights.shape[0] == 2 and not weights.trace():
        yield "The clusters are only the two sides of a bipartite graph."
    else:
        inside, volumes = weights.trace() / weights.sum(), weights.sum(axis=1) / weights.sum()
        expected = volumes @ volumes
        pattern = "within themselves" if inside > expected else "across, to one another"
        if abs(inside / expected - 1) <= 0.1:
            pattern = "within themselves about as much as across"
        yield (
            f"The clusters link {pattern}: {inside:.0%} of the weight stays inside, where the "
            f"degrees alone would give {expected:.0%}."
        )
    if graph.arcs is not None:
        flows = contract_graph(abs(graph.arcs), labels)
        across = flows.sum() - flows.trace()
        if across and (fraction := 0.5 + abs(flows - flows.T).sum() / 4 / across) > 0.75:
            yield f"Links between clusters go one way: {fraction:.0%} follow the main direction."

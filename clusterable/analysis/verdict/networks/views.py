"""The representations of a graph by name, and those that are tried by default."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from clusterable.analysis.verdict.networks.blocks import BlockRepresentation
from clusterable.analysis.verdict.networks.communities import CommunityRepresentation
from clusterable.analysis.verdict.representation import Representation
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.data.preprocessing.edge_sampling import drop_weights, is_dense


def build_graph_views(
    graph: Graph, rng: np.random.Generator
) -> tuple[dict[str, Callable[[], Representation]], list[str]]:
    """Block models cost more, so they are a default only without communities or with direction."""
    n, weights = len(graph.items), graph.adjacency.data
    is_uniform = len(weights) == n * (n - 1) > 0 and not np.ptp(weights) and not graph.directed
    if is_uniform or not len(weights):
        return {}, []
    sources = {"modularity": graph, "correlation": graph}
    names = ["correlation" if graph.signed else "modularity"]
    if graph.weighted:
        sources["unweighted"] = drop_weights(graph)
        names += [] if graph.signed or is_dense(graph) else ["unweighted"]
    communities = {
        name: cache(partial(CommunityRepresentation.from_graph, name, source, rng))
        for name, source in sources.items()
    }
    uses_direction = graph.directed and 5 * len(weights) < SETTINGS.large_graph_entries
    defaults = (communities[name]() for name in names)
    if uses_direction or not any(
        view.resolution or (view.is_random and not graph.directed) for view in defaults
    ):
        names.append("sbm")
    blocks = {
        name: partial(BlockRepresentation.from_graph, name, graph, rng)
        for name in ("sbm", "opposites")
    }
    return {**communities, **blocks}, names

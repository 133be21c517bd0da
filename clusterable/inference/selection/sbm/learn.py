"""A stochastic block model learned from a graph alone."""

from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from clusterable.data.containers import Graph
from clusterable.errors import InputError, validate_count
from clusterable.inference.bp.engine import check_size
from clusterable.inference.bp.flat import FlatFit
from clusterable.inference.optimize.hierarchy import Hierarchy
from clusterable.inference.runtime.parallel import resolve_cores
from clusterable.inference.runtime.progress import show_status
from clusterable.inference.selection.sbm.fit import BlockModelFit
from clusterable.inference.selection.sbm.method import MethodSelector
from clusterable.models.blockmodels.description.network import Weights
from clusterable.models.blockmodels.parameters import prepare_graph
from clusterable.seeds import make_rng

Method = Literal["description", "propagation"]


@show_status("Fitting block models")
def learn_sbm(
    graph: Any,
    k: int | None = None,
    *,
    degree_corrected: bool | None = None,
    max_k: int | None = None,
    known: Any = None,
    directed: bool = True,
    weights: bool | Weights = True,
    sides: bool = True,
    nested: bool = True,
    method: Method | None = None,
    effort: float = 1.0,
    cores: int | None = None,
    random_seed: Any = None,
) -> BlockModelFit:
    """Find a graph's groups, their number, how they link, and the hierarchy above them.

    There are two methods. "description" finds the nested block model with the minimum description
    length, and suits real networks. "propagation" marginalizes over labelings by belief
    propagation, and detects groups too weak for any one labeling to shorten the description. It is
    tried if the graph has few triangles, if "description" finds no groups, or if all are alike.

    Parameters
    ----------
    graph
        Anything that `as_data` reads as a graph.
    k
        The number of groups. By default it is selected, and 1 means that none were found.
    degree_corrected
        Whether to model each node's degree. By default it is selected, and hubs alone never
        form a group.
    max_k
        The maximum number of groups.
    known
        Labels that are certain, as a dict or Series from nodes to names. Other nodes may join
        those groups or form new ones.
    directed, sides
        False ignores edge directions, or the two sides of a bipartite graph.
    weights
        False ignores them. "counts" reads them as edge multiplicities. "ranks" uses their signs
        and the ranks of their magnitudes, and suits any distribution. True selects "counts" for
        integers with no more multi-edges than the degrees predict, and "ranks" otherwise.
    nested
        False fits a single level.
    method
        "description" or "propagation", to use that method alone. Propagation supports at most 64
        groups, and uses only which pairs are linked.
    effort
        Scales the number of rounds of the description length search.
    cores
        Threads for belief propagation. The result does not depend on it.
    random_seed
        Makes the result repeatable.

    Returns
    -------
    BlockModelFit

    Notes
    -----
    The description is that of Peixoto, Phys. Rev. E 95, 012317 (2017); a round of its search takes
    about O(edges) time and memory. Belief propagation is the E step of expectation-maximization,
    as in Decelle and others, Phys. Rev. E 84, 066106 (2011); a sweep takes O(edges k^2) time.

    Examples
    --------
    >>> import clusterable as cl, networkx as nx
    >>> fit = cl.learn_sbm(nx.planted_partition_graph(3, 30, 0.5, 0.02, seed=0), random_seed=0)
    >>> fit.k
    3
    """
    graph, weight_mode = prepare_graph(graph, "learn_sbm", directed, weights, sides)
    n = len(graph.items)
    for name, value in ("k", k), ("max_k", max_k):
        if value is not None and validate_count(name, value) > n:
            raise InputError(f"{name} must be an integer from 1 to the {n} nodes; got {value}.")
    if method not in (None, *get_args(Method)):
        raise InputError(f'method must be "description" or "propagation"; got {method!r}.')
    if not isinstance(effort, Real) or not 0 <= effort < np.inf:
        raise InputError(f"effort must be a finite number of at least 0; got {effort!r}.")
    if method == "propagation":
        check_size(graph.adjacency, k or max_k or 1)
    codes, names = _encode_known(known, graph)
    rng = make_rng(random_seed)
    settings = degree_corrected, nested, effort, resolve_cores(cores), rng
    selector = MethodSelector(graph, weight_mode, codes, k, max_k, *settings)
    result: Hierarchy | FlatFit = selector.fit_graph(method)
    return BlockModelFit.of(result, selector, names)


def _encode_known(known: Any, graph: Graph) -> tuple[np.ndarray, pd.Index]:
    if known is None:
        return np.full(len(graph.items), -1), pd.Index([])
    from clusterable.models.prior import label_space  # here, so that learning needs no PyTensor

    space = label_space(graph.items, None, known)
    if space.links.nnz or space.partition:
        raise InputError(
            "known must contain only certain labels; got pairwise constraints or a partition "
            "prior. cl.models.sbm accepts any cl.Prior."
        )
    return space.known, space.cluster_names(0)

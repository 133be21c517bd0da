"""The stochastic block model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from clusterable.data.containers import Graph
from clusterable.errors import InputError
from clusterable.models.assembly import add_dimension, as_model
from clusterable.models.blockmodels import parameters as blocks
from clusterable.models.blockmodels import priors
from clusterable.models.blockmodels.collapsed import CollapsedEnergy
from clusterable.models.blockmodels.counts import has_hubs
from clusterable.models.blockmodels.covariates import Covariates
from clusterable.models.blockmodels.description.network import Weights, get_weight_flags
from clusterable.models.blockmodels.energy import BlockEnergy
from clusterable.models.encoding import encode_labels, to_coordinate
from clusterable.models.prior import Known, label_space, validate_k
from clusterable.models.priors.partitions import FiniteMixture
from clusterable.models.space import LabelSpace


def sbm(
    data: Any,
    k: int | None,
    *,
    affinity: Any = None,
    sizes: Any = None,
    degree_corrected: bool | None = None,
    directed: bool | None = None,
    weights: bool | Weights | None = None,
    weight_means: Any = None,
    negative_shares: Any = None,
    covariates: Any = None,
    beta: float = 1.0,
    known: Known = None,
    prior_degree: float | None = None,
    start: Any = None,
) -> pm.Model:
    """Nodes join group a with probability sizes[a], and link with probability affinity[a, b] / n.

    Under degree correction, or where weights count edges, a pair has instead a Poisson number of
    edges with that mean. Degree correction multiplies it by `d_i d_j / mean(d)^2`. E is minus the
    log-likelihood. Each parameter may be numbers, your own PyMC variable, or None for a default
    prior. Of a variable for an undirected graph, the upper triangle is used.

    Parameters
    ----------
    data
        Anything that `as_data` reads as a graph.
    k
        The number of groups. None lets it vary, and marginalizes out the parameters.
    affinity
        k x k, from row to column. By default its entries are exponential. Those inside groups
        share one mean and those across another, and the two means are learned too.
    sizes
        k fractions, by default uniform on the simplex; or a row of probabilities for each node.
    degree_corrected
        By default, true if the degrees are overdispersed relative to Poisson.
    directed, weights
        As for `learn_sbm`. Both are used unless you say otherwise. Giving `affinity` as a symmetric
        matrix of numbers turns their defaults, and that of `degree_corrected`, to false.
    weight_means, negative_shares
        For weights read by rank, k x k: the mean normal score of their magnitudes, by default
        standard normal, and the fraction that are negative, by default uniform.
    covariates
        A table with a row for each node, or names of node attributes. They set each node's group
        probabilities through a multinomial logit, whose `coefficients` are standard normal on the
        standardized columns.
    beta
        The inverse temperature; 1 gives the posterior.
    known
        Known labels, or a `Prior`. With parameters given by group, labels from 0 to k - 1 are their
        rows, and other names take the rows in order of first appearance.
    prior_degree
        Fixes the affinities' prior means: this across groups, and k times it inside.
    start
        The chains' initial labels when the affinities are inferred; by default those of a fit.

    Returns
    -------
    pymc.Model

    Notes
    -----
    Degree correction follows Karrer and Newman, Phys. Rev. E 83, 016107 (2011), and a free k
    Peixoto, Phys. Rev. E 95, 012317 (2017). A sweep takes O(k edges + n k^2) time.

    Examples
    --------
    >>> import clusterable as cl, networkx as nx, pymc as pm
    >>> with pm.Model() as model:
    ...     rates = pm.LogNormal("rates", 1, 2, shape=(2, 2))
    ...     _ = cl.models.sbm(nx.gn_graph(50, seed=0), 2, affinity=rates)
    >>> [variable.name for variable in model.free_RVs]
    ['rates', 'sizes', 'z']
    """
    # A fixed affinity matrix specifies one likelihood, so defaults must not depend on the graph.
    is_fixed = affinity is not None and not priors.is_variable(affinity)
    adapts = not (is_fixed and np.array_equal(affinity, np.transpose(affinity)))
    directed = adapts if directed is None else directed
    weights = adapts if weights is None else weights
    graph, weight_mode = blocks.prepare_graph(data, "sbm", directed, weights, sides=False)
    if degree_corrected is None:
        degree_corrected = not is_fixed and has_hubs(blocks.get_edge_counts(graph, weight_mode))
    given = {"affinity": affinity, "sizes": sizes}
    traits = zip(
        ("negative_shares", "weight_means"), get_weight_flags(graph, weight_mode), strict=True
    )
    for (name, applies), value in zip(traits, (negative_shares, weight_means), strict=True):
        if applies:
            given[name] = value
        elif value is not None:
            raise InputError(
                f'{name} needs weights="ranks" and a graph with negative weights (negative_shares) '
                f"or unequal magnitudes (weight_means); got weights={weight_mode!r}."
            )
    if k is not None:
        k = validate_k(k, len(graph.items))
        if covariates is not None:
            if sizes is not None:
                raise InputError("sizes and covariates are mutually exclusive; got both.")
            given["sizes"] = Covariates.from_input(covariates, graph)
        options = degree_corrected, beta, known, prior_degree, start
        return build_block_model("sbm", graph, weight_mode, k, given, *options)
    for name, value in (given | {"covariates": covariates, "prior_degree": prior_degree}).items():
        if value is not None:
            raise InputError(f"k=None marginalizes out the parameters; give k to use {name}.")
    space = label_space(graph.items, None, known, partition=FiniteMixture())
    collapsed = CollapsedEnergy(
        "sbm", graph, space, weight_mode, degree_corrected, _encode_start(start, space)
    )
    return as_model(collapsed, beta, observed=collapsed.observed)


def build_block_model(
    name: str,
    graph: Graph,
    weights: Weights,
    k: int,
    given: dict[str, Any],
    degree_corrected: bool,
    beta: float,
    known: Known,
    prior_degree: float | None,
    start: Any = None,
) -> pm.Model:
    """Build the model from the parameters in `given`, where None selects the default prior."""
    n = len(graph.items)
    if prior_degree is not None and not 0 < prior_degree < np.inf:
        raise InputError(f"prior_degree must be a positive number; got {prior_degree}.")
    upper_bound = None if degree_corrected or weights == "counts" else float(n)
    given = priors.check_parameters(given, n, k, graph.directed, upper_bound)
    space = label_space(graph.items, k, known)
    if any(priors.is_by_group(value) for value in given.values()):
        space = _index_by_group(space)
    shapes = {"c_in": (), "c_out": (), "sizes": (k,), "memberships": (n, k)}
    fixed = {key: value for key, value in given.items() if isinstance(value, np.ndarray)}
    degree = prior_degree or blocks.get_edge_counts(graph, weights).sum() / n
    pooled = prior_degree is None and "affinity" in given
    energy = BlockEnergy(
        name,
        graph,
        space,
        weights,
        degree_corrected,
        priors.compute_prior_means(n, k, degree, pooled),
        pools_means=pooled,
        given_sizes=fixed.get("sizes"),
        start=_encode_start(start, space),
        random=tuple(key for key in given if key not in fixed),
        shapes={key: shapes.get(key, (k, k)) for key in given},
        inferred=tuple(key for key, value in given.items() if value is None),
    )
    values: dict[str, Any] = {}

    def build_parameters() -> dict[str, Any]:
        groups = to_coordinate(space.cluster_names(k))
        dims = tuple(add_dimension(dim, groups) for dim in ("group", "other_group"))
        for key, value in given.items():
            if value is None:
                value = priors.build_default_prior(key, energy, upper_bound, dims)
            values[key] = (
                value.build_memberships(dims[0]) if isinstance(value, Covariates) else value
            )
        return values

    with as_model(energy, beta, parameters=build_parameters, observed=energy.observed) as model:
        if "memberships" in given:
            chosen = pt.as_tensor(values["memberships"])[np.arange(n), model["z"]]
            pm.Potential("membership", pt.log(k * chosen))
    return model


def _index_by_group(space: LabelSpace) -> LabelSpace:
    """With parameters indexed by group, map each known integer label to that row."""
    numbers = tuple(range(space.slots))
    if not space.names or not set(space.names) <= set(numbers):
        return space
    number_of = space.cluster_names(space.slots).to_numpy(int)
    known = np.where(space.known < 0, -1, number_of[space.known])
    log_odds = np.ascontiguousarray(space.log_odds[:, number_of.argsort()])
    return replace(space, names=numbers, known=known, log_odds=log_odds)


def _encode_start(start: Any, space: LabelSpace) -> np.ndarray | None:
    codes = None if start is None else encode_labels(start, space.items)
    if codes is not None and codes.max() >= space.slots:
        raise InputError(
            f"start must have at most {space.slots} groups; got {codes.max() + 1} groups."
        )
    return codes

"""The graph representation of the collapsed block model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.special import gammaln, ndtri

from clusterable.data.containers import Graph
from clusterable.errors import InputError
from clusterable.models.blockmodels.description.counts import SLOT, make_record_dtype
from clusterable.models.blockmodels.description.terms import DEGREES, UNIFORM, LevelSpec

NODE = make_record_dtype("start stop loops out into side known")
MAX_EDGES = 2**29

Weights = Literal["ignored", "counts", "ranks"]


@dataclass(frozen=True, eq=False)
class Network:
    """The items of one level of a hierarchy, and the edges among them.

    A node's links are `links[start:stop]`. A link's key is the neighbor's index or, if directed,
    2 * index + 1 for an incoming and 2 * index for an outgoing edge. `known` is a label, or -1.
    """

    nodes: np.ndarray
    links: np.ndarray
    marks: np.ndarray  # per link: sign (1 if negative), normal score; empty if unweighted
    spec: LevelSpec
    constant: float = 0.0  # partition-independent terms, except those of the degrees

    @cached_property
    def sides(self) -> int:
        return int(self.nodes["side"].max()) + 1

    @property
    def degree_corrected(self) -> bool:
        return self.spec.placement == DEGREES

    @property
    def offset(self) -> float:
        """The sum of all partition-independent terms, in nats."""
        if not self.degree_corrected:
            return self.constant
        return self.constant - sum(
            gammaln(self.nodes[direction] + 1).sum() for direction in ("out", "into")
        )

    def get_coarsest_labels(self) -> np.ndarray:
        """The partition with the fewest groups that the sides and the known labels allow."""
        side, known = self.nodes["side"], self.nodes["known"]
        if known.max() < 0:
            return side.copy()
        side_labels = np.full(2, known.max() + 1)
        side_labels[side[known >= 0]] = known[known >= 0]
        return np.where(known < 0, side_labels[side], known)

    def with_spec(self, **changes: Any) -> "Network":
        return replace(self, spec=self.spec._replace(**changes))

    def with_correction(self, degree_corrected: bool) -> "Network":
        return self.with_spec(placement=DEGREES if degree_corrected else UNIFORM)


def get_edge_matrix(graph: Graph) -> sparse.csr_array:
    """The weights from row to column."""
    return graph.adjacency if graph.arcs is None else graph.arcs


def has_count_weights(graph: Graph) -> bool:
    """Whether the weights can be read as numbers of edges."""
    values = get_edge_matrix(graph).data
    return bool((values > 0).all() and (values % 1 == 0).all() and values.sum() <= MAX_EDGES)


def choose_weight_mode(graph: Graph) -> Weights:
    """Choose the default weight mode.

    Counts that are overdispersed relative to Poisson would produce spurious groups, so weights are
    read as multiplicities only if there are no more multi-edges than the degrees predict.
    """
    matrix = get_edge_matrix(graph)
    values = matrix.data
    if (values == values[:1]).all():
        return "ignored"
    if not has_count_weights(graph):
        return "ranks"
    out, into = matrix.sum(axis=1), matrix.sum(axis=0)
    expected = ((out @ out) * (into @ into) - ((out * into) ** 2).sum()) / values.sum() ** 2
    return "counts" if values @ (values - 1) <= expected else "ranks"


def get_weight_flags(graph: Graph, weights: Weights) -> tuple[bool, bool]:
    """Return whether the model uses the weights' signs, and whether it uses their magnitudes."""
    values, ranked = get_edge_matrix(graph).data, weights == "ranks"
    return ranked and bool((values < 0).any()), ranked and bool(np.ptp(abs(values)))


def compute_normal_scores(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each value's mean standard normal quantile, and ln of the number of orderings.

    Tied values share the mean over their quantile range. For any weight distribution, weights
    independent of the groups then give no more evidence for groups than normal ones would.
    """
    _, position, ties = np.unique(values, return_inverse=True, return_counts=True)
    bounds = ndtri(np.append(0, ties.cumsum()) / len(values))
    scores = -np.diff(np.exp(-bounds * bounds / 2)) / np.sqrt(2 * np.pi) * len(values) / ties
    return scores[position], float(gammaln(len(values) + 1) - gammaln(ties + 1).sum())


def as_network(
    graph: Graph,
    weights: Weights | None = None,
    degree_corrected: bool = True,
    nested: bool = True,
    known: np.ndarray | None = None,
) -> Network:
    """Convert `graph`, keeping its directions and sides. `known` has a label per node, or -1."""
    n = len(graph.items)
    directed = int(graph.directed)
    weights = weights or choose_weight_mode(graph)
    matrix = get_edge_matrix(graph)
    sources, targets = np.repeat(np.arange(n), np.diff(matrix.indptr)), matrix.indices
    values = matrix.data
    if not directed:
        sources, targets, values = (part[sources < targets] for part in (sources, targets, values))
    counts = values.astype(np.int32) if weights == "counts" else np.ones(len(values), np.int32)
    constant = float(gammaln(counts + 1).sum()) if weights == "counts" else 0.0

    endpoints = np.concatenate([sources, targets])
    order = np.argsort(endpoints, kind="stable")
    links, marks = np.empty(len(endpoints), SLOT), np.empty((0, 2))
    links["key"] = np.concatenate([targets << directed, sources << directed | directed])[order]
    links["count"] = np.tile(counts, 2)[order]
    if weights == "ranks":
        scores, log_orderings = compute_normal_scores(abs(values))
        marks = np.tile(np.column_stack([values < 0, scores]), (2, 1))[order]
        constant += log_orderings

    nodes = np.zeros(n, NODE)
    nodes["stop"] = np.bincount(endpoints, minlength=n).cumsum()
    nodes["start"][1:] = nodes["stop"][:-1]
    nodes["out"] = np.bincount(sources, counts, n)
    nodes["into" if directed else "out"] += np.bincount(targets, counts, n).astype(np.int64)
    nodes["side"] = 0 if graph.sides is None else graph.sides
    nodes["known"] = -1 if known is None else known
    known_labels = np.unique(nodes[["known", "side"]][nodes["known"] >= 0])["known"]
    if len(known_labels) > len(set(known_labels)):
        raise InputError("known must use each label on one side only; got a label on both sides.")
    signed, scored = get_weight_flags(graph, weights)
    spec = LevelSpec(
        DEGREES if degree_corrected else UNIFORM, directed, signed, scored, nested, True
    )
    return Network(nodes, links, marks, spec, constant)

"""Pairwise same-or-different judgments, each flipped with probability p."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import sparse
from scipy.special import gammaln, softmax, xlog1py, xlogy

from clusterable.data.containers import Graph
from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.models.assembly import as_model
from clusterable.models.blockmodels.description.network import get_edge_matrix
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.energy import Energy, Parameters
from clusterable.models.held_out import build_memberships, marginalize_labels
from clusterable.models.objectives.correlation import CorrelationEnergy, build_correlation_energy
from clusterable.models.potts import mask_internal_edges
from clusterable.models.prior import Known, label_space
from clusterable.models.pymc.numpy_op import apply_numpy_function
from clusterable.models.simulate.judgements import draw_noisy_pairs


@dataclass(frozen=True, eq=False)
class NoisyEnergy(Energy):
    """E = -D ln p - (J - D) ln(1 - p), when the labels disagree with D of the J judgments.

    `data.adjacency` has each pair's "same" minus its "different" judgments.
    """

    data: Graph
    signed: bool
    generative = True
    directed = False

    @cached_property
    def counts(self) -> sparse.csr_array:
        """The number of explicit judgments of each pair."""
        return abs(self.data.adjacency) if self.data.repeats is None else self.data.repeats

    @property
    def judged(self) -> float:
        """The number of judgments, J."""
        return float(self.counts.sum() if self.signed else self.space.n * (self.space.n - 1)) / 2

    @cached_property
    def edges(self) -> sparse.csr_array:
        """The number of "same" judgments of each pair."""
        return (self.counts + self.data.adjacency) / 2

    def build_disagreement_energy(self) -> CorrelationEnergy:
        """The number of disagreements, D, as an energy on the same label space."""
        energy = build_correlation_energy(self.data, self.space.k, signed=self.signed)
        return replace(energy, space=self.space, constant=float(self.edges.sum()) / 2)

    @property
    def work(self) -> float:
        cluster_count = self.space.k or np.sqrt(self.space.n)
        return self.data.adjacency.nnz + self.space.n * cluster_count + 10_000

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        error_count, p = self.build_disagreement_energy().expression(labels, {}), parameters["p"]
        return -error_count * pt.log(p) - (self.judged - error_count) * pt.log1p(-p)

    def pointwise(self, labels: pt.TensorVariable, parameters: Parameters) -> pt.TensorVariable:
        return apply_numpy_function(self.compute_held_out, (self.space.n,), labels, parameters)

    def compute_held_out(self, labels: np.ndarray, parameters: dict[str, Any]) -> np.ndarray:
        """Return -ln p(all judgments of an item | the other items' labels), for each item."""
        memberships, p = build_memberships(self.space, labels), parameters["p"]
        disagreements, (n, k) = self.build_disagreement_energy(), memberships.shape
        totals = self.counts.sum(axis=1) if self.signed else np.full(n, n - 1)

        def compute_costs(rows: slice) -> np.ndarray:
            other_sizes = memberships.sum(axis=0) - memberships[rows].toarray()
            errors = (disagreements.weights[rows] @ memberships).toarray()
            errors += disagreements.repulsion * other_sizes + self.edges[rows].sum(axis=1)[:, None]
            return -xlogy(errors, p) - xlog1py(totals[rows, None] - errors, -p)

        return marginalize_labels(self.space, memberships, compute_costs, k)

    def get_attractive_pairs(self) -> sparse.csr_array | None:
        return self.data.adjacency > 0

    def gap_error(self, first: np.ndarray, second: np.ndarray) -> float:
        disagreements = self.build_disagreement_energy()
        return (disagreements.natural_beta(first) or 0.0) * disagreements.gap_error(first, second)

    def draw_prior(self, rng: np.random.Generator, parameters: dict[str, np.ndarray]) -> np.ndarray:
        if self.space.k is not None:
            return super().draw_prior(rng, parameters)
        if self.space.names:
            raise InputError(
                "Drawing from the prior with known labels needs a fixed k; got k=None."
            )
        # Stam's method: n balls in u urns, with u weighted as in Dobinski's formula.
        n = self.space.n
        urns = np.arange(1, n + 50)
        urn_count = rng.choice(urns, p=softmax(n * np.log(urns) - gammaln(urns + 1)))
        return canonicalize_labels(rng.integers(urn_count, size=n))

    def draw_graph(self, point: dict[str, Any], rng: np.random.Generator) -> sparse.csr_array:
        """Redraw the judgments, and return the number of "same" ones by pair."""
        labels, p = point["z"], float(point["p"])
        if not self.signed:
            return draw_noisy_pairs(labels, p, rng)
        same = sparse.triu(self.counts, format="csr")
        probability = np.where(mask_internal_edges(same, labels), 1 - p, p)
        same.data = rng.binomial(same.data.astype(int), probability).astype(float)
        return same + same.T


def noisy_correlation(
    data: Any,
    k: int | None = None,
    *,
    p: Any = None,
    signed: bool | None = None,
    beta: float = 1.0,
    known: Known = None,
) -> pm.Model:
    """Pairs are judged "same" or "different", each wrongly with probability p, independently.

    E is minus the log-likelihood. The prior is uniform over labelings, or with k None over
    partitions. A sweep takes O(edges + n k) time.

    Parameters
    ----------
    data
        A graph: a positive edge means "same" and a negative one "different". Weight magnitudes
        are ignored. Repeated edges of weight 1 and -1 are independent judgments.
    k
        The maximum number of clusters, or None for any number.
    p
        A number, or a variable of your own model. By default it is inferred, from a uniform prior
        on (0, 1/2).
    signed
        Whether a missing pair was not judged; otherwise it says "different". By default, true if a
        weight is negative.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.

    Returns
    -------
    pymc.Model
        Labels `z`, and `p` if it is inferred.

    References
    ----------
    Mathieu and Schudy (2010), Correlation clustering with noisy input.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> model = cl.models.noisy_correlation(nx.complete_graph(3), p=0.1)
    >>> round(cl.energy(model, [0, 0, 0]), 3)  # -3 ln 0.9
    0.316
    """
    graph = as_graph(data, "noisy_correlation")
    is_probability = isinstance(p, Real) and 0 < float(p) <= 0.5
    if not (is_probability or p is None or isinstance(p, pt.TensorVariable)):
        raise InputError(f"p must be a probability above 0 and at most 1/2; got {p!r}.")
    graph, has_negative = _count_judgments(graph, bool(signed))
    if signed is False and has_negative:
        raise InputError(
            "signed must be True or None for a graph with negative weights; got False."
        )
    energy = NoisyEnergy(
        "noisy_correlation",
        graph,
        label_space(graph.items, k, known),
        has_negative or bool(signed),
        shapes={"p": ()},
        inferred=("p",) if p is None else (),
    )
    judgments = np.concatenate(
        [_list_judgments(energy.edges, 1), _list_judgments(energy.counts - energy.edges, -1)]
    )

    def build_parameters() -> dict[str, Any]:
        if p is None:
            return {"p": pm.Uniform("p", 0, 0.5)}
        return {"p": np.float64(p) if isinstance(p, Real) else p}

    return as_model(energy, beta, parameters=build_parameters, observed=("judgements", judgments))


def _count_judgments(graph: Graph, signed: bool) -> tuple[Graph, bool]:
    """Return `graph` with net judgments as weights, and whether any judgment is "different"."""
    sums = get_edge_matrix(graph)
    counts = abs(sums.sign()) if graph.repeats is None else graph.repeats
    repeated_sums = sums * (counts > 1)
    net = sums.sign() * (counts == 1) + repeated_sums
    same, different = (counts + net) / 2, (counts - net) / 2
    is_countable = not (same.data % 1).any() and min(same.min(), different.min()) >= 0
    has_negative = bool((sums.data < 0).any() or (is_countable and different.nnz))
    if not (signed or has_negative):  # each pair, linked or not, is judged once
        net, counts = graph.adjacency.sign(), graph.adjacency.sign()
    elif not is_countable:
        raise InputError(
            "data must have weight 1 or -1 on each repeated edge, so that its judgments can be "
            f"counted; got the sums {repeated_sums.data}."
        )
    elif graph.directed:
        net, counts = net + net.T, counts + counts.T
    notes = graph.notes
    if (graph.adjacency != net).nnz:
        notes += ("Edge weights were set aside: noisy_correlation uses only their signs.",)
    repeats = counts if (counts != abs(net.sign())).nnz else None
    return graph.replace(adjacency=net, repeats=repeats, notes=notes), has_negative


def _list_judgments(counts: sparse.csr_array, sign: int) -> np.ndarray:
    """Return a row (item, item, `sign`) for each judgment in the symmetric matrix `counts`."""
    pairs = sparse.triu(counts, format="coo")
    rows = np.column_stack([*pairs.coords, np.full(pairs.nnz, sign)]).astype(np.int32)
    return np.repeat(rows, pairs.data.astype(int), axis=0)

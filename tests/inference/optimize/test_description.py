"""The collapsed block model against its definition, graph-tool's values and enumeration."""

from collections import Counter
from functools import cache
from itertools import combinations
from math import comb, factorial, log

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import clusterable as cl
from clusterable.inference.mcmc.hierarchies import Chain
from clusterable.inference.optimize.hierarchy import Hierarchy
from clusterable.models.blockmodels.description.network import as_network, compute_normal_scores
from clusterable.models.blockmodels.description.tables import get_log_tables, log_partitions
from clusterable.models.encoding import canonicalize_labels
from clusterable.models.partitions import enumerate_partitions

ARCS = [(0, 1, 3), (0, 3, 1), (2, 1, 1), (2, 3, 2), (4, 3, 2), (4, 1, 1), (0, 2, 1), (3, 0, 1)]


def make_tiny_graph(kind=nx.Graph, signs=False, sides=False):
    graph = kind()
    graph.add_nodes_from((node, {"bipartite": node % 2} if sides else {}) for node in range(5))
    arcs = [(a, b, -w if signs and a == 0 else w) for a, b, w in ARCS if (a + b) % 2 or not sides]
    graph.add_weighted_edges_from(arcs)
    return cl.as_data(graph)


VARIANTS = {
    "degree-corrected": (make_tiny_graph(), {"weights": "ignored"}),
    "plain, flat": (
        make_tiny_graph(),
        {"weights": "ignored", "degree_corrected": False, "nested": False},
    ),
    "directed counts": (make_tiny_graph(nx.DiGraph), {"weights": "counts"}),
    "signed": (make_tiny_graph(signs=True), {"weights": "ranks", "degree_corrected": False}),
    "bipartite, directed, positive": (
        make_tiny_graph(nx.DiGraph, sides=True),
        {"weights": "ranks"},
    ),
    "known": (make_tiny_graph(), {"weights": "counts", "known": np.array([0, -1, -1, -1, 1])}),
}


@cache
def count_partitions(total, parts):
    if total <= 0 or parts == 0:
        return int(total == 0)
    return sum(count_partitions(total - part, part) for part in range(1, min(total, parts) + 1))


def compute_reference_length(
    graph, levels, weights, degree_corrected=True, nested=True, known=None
):
    """Evaluate the paper's formulas on dense matrices, in integer arithmetic."""
    values = (graph.arcs if graph.directed else graph.adjacency).toarray()
    direction_count = 2 if graph.directed else 1
    counts = (values if weights == "counts" else values != 0).astype(int)
    listed = counts if graph.directed else np.triu(counts)
    total, labels = sum(log(factorial(count)) for count in listed.flat), levels[0]
    if weights == "ranks":
        rows, columns = listed.nonzero()
        scores, orders = compute_normal_scores(abs(values[rows, columns]))
        ends = np.column_stack([labels[rows], labels[columns]])
        cells = (ends if graph.directed else np.sort(ends)) @ [len(labels), 1]
        total += orders + stats.norm.logpdf(scores).sum()
        for cell in set(cells):
            values_in_group, negative = (
                scores[cells == cell],
                (values[rows, columns][cells == cell] < 0).sum(),
            )
            total -= stats.multivariate_normal(cov=np.eye(len(values_in_group)) + 1).logpdf(
                values_in_group
            )
            total += graph.signed * log(
                (len(values_in_group) + 1) * comb(len(values_in_group), negative)
            )
    for group in set(labels):
        for degrees in (
            counts.sum(axis=1 - direction)[labels == group].tolist()
            for direction in range(direction_count)
        ):
            if degree_corrected:
                above = factorial(sum(degrees)) * factorial(len(degrees))
                total += log(above * count_partitions(sum(degrees), len(degrees)))
                total -= sum(log(factorial(x)) for x in [*degrees, *Counter(degrees).values()])
            else:
                total += sum(degrees) * log(len(degrees))
    sides = np.zeros(len(labels), int) if graph.sides is None else graph.sides
    for depth in range(len(levels) + 1):
        level = levels[depth] if depth < len(levels) else sides
        member = np.eye(level.max() + 1, dtype=int)[level]
        listed, sizes = member.T @ listed @ member, member.sum(axis=0)
        if not graph.directed:
            listed = np.triu(listed) + np.tril(listed, -1).T
        for (a, b), count in np.ndenumerate(listed):
            inside = a == b and not graph.directed
            pairs = comb(sizes[a] + 1, 2) if inside else sizes[a] * sizes[b]
            if depth:
                total += log(comb(pairs + count - 1, count))
            else:
                total -= log(factorial(count)) + inside * count * log(2)
        for side in set(sides) if nested or depth < len(levels) else ():
            values_in_group = list(Counter(level[sides == side]).values())
            total += log(
                sum(values_in_group)
                * comb(sum(values_in_group) - 1, len(values_in_group) - 1)
                * factorial(sum(values_in_group))
            )
            total -= sum(log(factorial(size)) for size in values_in_group)
        sides = sides[member.argmax(axis=0)]
    return total


def iter_hierarchies(sides, depth):
    """Yield every hierarchy of `depth` levels in which no group spans two sides."""
    for row in enumerate_partitions(len(sides)).astype(int):
        above = sides[np.unique(row, return_index=True)[1]]
        if (above[row] == sides).all():
            for rest in iter_hierarchies(above, depth - 1) if depth > 1 else [[]]:
                yield [row, *rest]


def enumerate_variant(name):
    graph, options = VARIANTS[name]
    network = as_network(graph, **options)
    candidates = iter_hierarchies(network.nodes["side"], 1 + network.spec.nested)
    return network, [levels for levels in candidates if "known" not in options or levels[0][4] != 0]


@pytest.mark.parametrize("name", VARIANTS)
def test_lengths_and_merge_costs_match_definition(name):
    (graph, options), (network, all_levels) = VARIANTS[name], enumerate_variant(name)
    for levels in all_levels[::7]:
        hierarchy, expected = (
            Hierarchy.from_levels(network, levels),
            compute_reference_length(graph, levels, **options),
        )
        assert hierarchy.description_length == pytest.approx(expected)
        for (a, b), cost in zip(
            pairs := list(combinations(range(hierarchy.k), 2)),
            hierarchy.compute_merge_costs(pairs),
            strict=True,
        ):
            joined = np.where(levels[0] == a, b, levels[0])
            used_labels, merged = np.unique(joined, return_inverse=True)
            upper = [np.unique(level[used_labels], return_inverse=True)[1] for level in levels[1:]]
            if np.ptp(network.nodes["side"][joined == b]):
                assert cost == np.inf
            else:
                assert expected + cost == pytest.approx(
                    compute_reference_length(graph, [merged, *upper], **options)
                )


@pytest.mark.parametrize("name", VARIANTS)
def test_chain_matches_enumeration(name):
    network, all_levels = enumerate_variant(name)
    lengths = np.array(
        [Hierarchy.from_levels(network, levels).description_length for levels in all_levels]
    )

    def get_key(levels):
        return (*canonicalize_labels(levels[0]), levels[-1].max())

    keys = {entry: index for index, entry in enumerate({get_key(levels) for levels in all_levels})}
    indices = [keys[get_key(levels)] for levels in all_levels]
    chain = Chain(network, all_levels[0], len(all_levels[0]), (1, 5), np.random.default_rng(0))
    seen = np.zeros(len(keys))
    for _ in range(2500):
        chain.run_sweeps(10)
        seen[keys[get_key(chain.levels)]] += 1
    assert chain.length == pytest.approx(
        Hierarchy.from_levels(network, chain.levels).description_length
    )

    def compute_p_value(beta):
        weights = np.exp(beta * (lengths.min() - lengths))
        expected = np.bincount(indices, weights) / weights.sum() * seen.sum()
        pools = np.unique(np.where(expected < 5, -1, np.arange(len(keys))), return_inverse=True)[1]
        return stats.chisquare(np.bincount(pools, seen), np.bincount(pools, expected)).pvalue

    assert compute_p_value(1.3) < 1e-6 < 1e-3 < compute_p_value(1)


def test_log_partitions_approximation_is_accurate():
    counts_by_total = np.zeros(3001)
    counts_by_total[0] = 1
    for parts in range(1, 601):
        for start in range(parts):
            counts_by_total[start::parts] = counts_by_total[start::parts].cumsum()
        for total in 30, 399, 400, 3000:
            assert log_partitions(get_log_tables(), total, parts) == pytest.approx(
                log(counts_by_total[total]), abs=0.04
            )


@pytest.mark.parametrize(
    ("directed", "degree_corrected", "expected"),
    [
        (False, True, 6343.64),
        (False, False, 6397.265),
        (True, True, 6662.318),
        (True, False, 7222.47),
    ],
)
def test_lengths_match_graph_tool(directed, degree_corrected, expected):
    """The values are NestedBlockState.entropy() in graph-tool 2.98."""
    edges = [(a, b) for a in range(300) for b in range(a) if (a * a + 3 * b) % 37 == 0]
    graph = nx.empty_graph(300, nx.DiGraph if directed else nx.Graph)
    graph.add_edges_from(edges)
    network = as_network(cl.as_data(graph), degree_corrected=degree_corrected)
    levels = [np.arange(300) ** 2 // 300 % 12, np.arange(12) // 3, np.arange(4) % 2]
    assert Hierarchy.from_levels(network, levels).description_length == pytest.approx(
        expected, rel=2e-5
    )

"""Graphs without groups, to count the verdict's false alarms."""

from collections.abc import Callable, Iterator
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

Rng = np.random.Generator


def draw_graph(probabilities: np.ndarray, rng: Rng) -> sparse.csr_array:
    upper = np.triu(rng.random(probabilities.shape) < probabilities, 1)
    return sparse.csr_array((upper | upper.T).astype(float))


def assign_weights(graph: Any, draw: Callable[[int], np.ndarray]) -> sparse.csr_array:
    upper = sparse.csr_array(sparse.triu(graph))
    upper.data = draw(upper.nnz).astype(float)
    return upper + upper.T


def draw_seed(rng: Rng) -> int:
    return int(rng.integers(2**31))


def draw_random(n: int, rng: Rng) -> sparse.csr_array:
    return draw_graph(np.full((n, n), rng.choice([2, 3, 5, 10, 30]) / n), rng)


def draw_hubs(n: int, rng: Rng) -> sparse.csr_array:
    sizes = 1 + rng.pareto(rng.uniform(1.3, 2.5), n)
    return draw_graph(np.outer(sizes, sizes) / sizes.mean() ** 2 * rng.choice([4, 8, 16]) / n, rng)


def draw_attachment(n: int, rng: Rng) -> nx.Graph:
    return nx.barabasi_albert_graph(n, int(rng.choice([1, 2, 5])), draw_seed(rng))


def draw_triangles(n: int, rng: Rng) -> nx.Graph:
    return nx.powerlaw_cluster_graph(
        n, int(rng.choice([2, 3, 5])), rng.uniform(0.3, 1), draw_seed(rng)
    )


def draw_random_triangles(n: int, rng: Rng) -> nx.Graph:
    corners = rng.integers(n, size=(int(n * rng.uniform(0.6, 2)), 3))
    return nx.Graph([(a, b) for row in corners for a in row for b in row if a < b])


def draw_geometric(n: int, rng: Rng) -> sparse.csr_array:
    points = rng.random((n, rng.choice([1, 2, 2, 3, 5])))
    distances = cdist(points, points)
    graph = draw_graph(distances < np.quantile(distances, rng.choice([7, 11, 21, 31]) / n), rng)
    if points.shape[1] > 1:
        return graph
    # A 1-D graph splits into dense components, which are real clusters: keep the largest.
    component = connected_components(graph)[1]
    giant = component == np.bincount(component).argmax()
    return graph[giant][:, giant]


def draw_soft_geometric(n: int, rng: Rng) -> sparse.csr_array:
    points = rng.random((n, rng.choice([1, 2, 3])))
    closeness = np.exp(-cdist(points, points) / rng.choice([0.03, 0.1, 0.2]))
    return draw_graph(closeness / closeness.mean() * rng.choice([8, 20]) / n, rng)


def draw_neighbors(n: int, rng: Rng) -> Any:
    shape = n, rng.choice([2, 2, 3, 5, 10, 50])
    points = [rng.normal(size=shape), rng.random(shape), rng.exponential(size=shape)]
    stretch = np.linspace(1, rng.choice([1, 4]), shape[1])
    return kneighbors_graph(points[rng.integers(3)] * stretch, int(rng.choice([5, 10, 15, 30])))


def draw_lattice(n: int, rng: Rng) -> nx.Graph:
    rows = int(np.sqrt(n / rng.choice([1, 4])))
    columns, periodic = n // rows, bool(rng.integers(2)) and rows > 4
    return [
        lambda: nx.grid_2d_graph(rows, columns, periodic),
        lambda: nx.grid_graph([round(n ** (1 / 3))] * 3, periodic),
        lambda: nx.triangular_lattice_graph(rows, 2 * columns, with_positions=False),
        lambda: nx.hexagonal_lattice_graph(rows, columns // 2, with_positions=False),
    ][rng.integers(4)]()


def draw_small_world(n: int, rng: Rng) -> nx.Graph:
    rewired = rng.choice([0, 0.01, 0.05, 0.2])
    return nx.watts_strogatz_graph(n, int(rng.choice([4, 6, 10, 20])), rewired, draw_seed(rng))


def draw_directed(n: int, rng: Rng) -> nx.DiGraph:
    return nx.fast_gnp_random_graph(n, rng.choice([2, 5, 15]) / n, draw_seed(rng), directed=True)


def draw_weighted(n: int, rng: Rng) -> sparse.csr_array:
    graph = [draw_random, draw_hubs, draw_geometric][rng.integers(3)](n, rng)
    return assign_weights(graph, lambda count: rng.lognormal(0, rng.choice([0.5, 1, 2]), count))


def draw_bipartite(n: int, rng: Rng) -> nx.Graph:
    first = int(n * rng.uniform(0.2, 0.5))
    return nx.bipartite.random_graph(first, n - first, rng.choice([8, 16, 30]) / n, draw_seed(rng))


def draw_signed(n: int, rng: Rng) -> sparse.csr_array:
    graph, positive_rate = (
        [draw_random, draw_hubs, draw_geometric][rng.integers(3)](n, rng),
        rng.choice([0.5, 0.85]),
    )
    return assign_weights(graph, lambda count: np.where(rng.random(count) < positive_rate, 1, -1))


def draw_correlations(n: int, rng: Rng) -> sparse.csr_array:
    series, length = min(n, 200), rng.choice([30, 250])
    factors = rng.integers(4)
    common = rng.normal(rng.integers(2), 0.5, (series, factors)) @ rng.normal(
        size=(factors, length)
    )
    return sparse.csr_array(np.corrcoef(common + rng.normal(size=(series, length))))


FAMILIES = [
    draw_random,
    draw_hubs,
    draw_attachment,
    draw_triangles,
    draw_random_triangles,
    draw_geometric,
    draw_soft_geometric,
    draw_neighbors,
    draw_lattice,
    draw_small_world,
    draw_directed,
    draw_weighted,
    draw_bipartite,
    draw_signed,
    draw_correlations,
]


def iter_null_graphs(count: int, random_seed: int) -> Iterator[tuple[str, Any]]:
    """Graphs of 60 to 1,500 nodes from each family in turn, with the family's name."""
    for index in range(count):
        rng, family = np.random.default_rng([random_seed, index]), FAMILIES[index % len(FAMILIES)]
        yield family.__name__.removeprefix("draw_"), family(int(60 * 25 ** rng.random()), rng)

"""Cross-validated link prediction by groups, and by models of one population.

Each held-out edge is compared with control pairs that share an endpoint and have no training edge.
Every model is a logistic regression for which of the two has the greater weight, so one score
applies to sparse, complete, weighted and signed graphs.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from scipy.stats import rankdata

from clusterable.analysis.report.prediction import NodePredictor
from clusterable.analysis.verdict.networks.evidence import EdgeWeights
from clusterable.analysis.verdict.networks.subgraph import CoreSubgraph
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.containers import Graph
from clusterable.data.edge_layers import encode_one_hot
from clusterable.data.preprocessing.diffusion import embed_nodes
from clusterable.data.preprocessing.edge_sampling import draw_edge_keys, select_edges
from clusterable.inference.optimize.communities import contract_graph

Partitioner = Callable[[CoreSubgraph, np.random.Generator], np.ndarray]


class HeldOutEdges:
    """The features of the comparisons, each computed without the edges of its fold."""

    def __init__(self, graph: Graph, partition: Partitioner, rng: np.random.Generator) -> None:
        sources, folds = zip(*_iter_folds(graph, partition, rng), strict=True)
        self.sources = np.unique(np.concatenate(sources), return_inverse=True)[1]
        self.features = {name: np.vstack([fold[name] for fold in folds]) for name in folds[0]}

    def fit_logits(self, *names: str) -> np.ndarray:
        """Regress on the degrees and the features in `names`, by Newton's method with a ridge."""
        design = np.hstack([self.features[name] for name in ("degrees", *names)])
        design /= np.sqrt(np.sum(design**2, axis=0) / max(len(design), 1)) + 1e-9
        coefficients = np.zeros(design.shape[1])
        for _ in range(8):
            errors = expit(-design @ coefficients)
            hessian = design.T * (errors * (1 - errors)) @ design + np.eye(len(coefficients))
            coefficients += np.linalg.solve(hessian, errors @ design - coefficients)
        return design @ coefficients

    def compute_gains(self, logits: np.ndarray, rival: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratio of each node's held-out edges, per control."""
        ratios = np.logaddexp(0, -rival) - np.logaddexp(0, -logits)
        return np.bincount(self.sources, ratios, 2) / SETTINGS.control_count


def compute_loss(logits: np.ndarray) -> float:
    """Return the negative log-likelihood of all the comparisons."""
    return float(np.logaddexp(0, -logits).sum())


def _iter_folds(
    graph: Graph, partition: Partitioner, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
    keys, weights = (
        draw_edge_keys(graph, rng),
        graph.adjacency if graph.arcs is None else graph.arcs,
    )
    fold_count = round(1 / (1 - SETTINGS.resample_fraction))
    bounds = np.arange(
        min(fold_count, 1 + 2 * fold_count * SETTINGS.edge_sample_size // keys.nnz) + 1
    )
    for low, high in pairwise(bounds / fold_count):
        is_held_out = (keys > low) > (keys > high)
        if not 0 < is_held_out.nnz < keys.nnz:
            continue
        training = select_edges(graph, (keys > 0) > is_held_out)
        fold = CoreSubgraph.from_graph(training)
        labels = fold.expand(partition(fold, rng))
        edges = rng.permutation(np.transpose(sparse.triu(is_held_out).nonzero()))
        # The features take k numbers for each node of a pair.
        edges = edges[: SETTINGS.edge_sample_size * 100 // max(labels.max(), 100)]
        repeats = int(SETTINGS.control_count / (1 - training.adjacency.nnz / len(labels) ** 2))
        sources, targets = np.repeat(rng.permuted(edges, axis=1), repeats, axis=0).T
        controls = rng.choice(graph.adjacency.indices, len(sources))
        signs = np.sign(weights[sources, targets] - weights[sources, controls])
        is_used = (
            (signs != 0) & (controls != sources) & (training.adjacency[sources, controls] == 0)
        )
        pairs = np.tile(sources[is_used], 2), np.append(targets[is_used], controls[is_used])
        features = {
            name: np.subtract(*np.split(np.transpose(columns), 2)) * signs[is_used, None]
            for name, columns in _compute_features(training, labels, *pairs).items()
        }
        yield sources[is_used], features


def _compute_features(
    graph: Graph, labels: np.ndarray, first: np.ndarray, second: np.ndarray
) -> dict[str, list[np.ndarray]]:
    matrix, n, k = EdgeWeights.from_graph(graph).matrix, len(labels), int(labels.max()) + 1
    strengths = abs(matrix).sum(axis=1) + 0.5
    nodes = [np.log(strengths / strengths.mean()), matrix.sum(axis=1) / strengths]
    if graph.arcs is not None:
        nodes.append(
            graph.arcs.sum(axis=0)
            / (abs(graph.arcs).sum(axis=0) + abs(graph.arcs).sum(axis=1) + 1e-9)
        )
    common = matrix[first] * matrix[second]
    counts, allocation = common.sum(axis=1), common @ (strengths.mean() / strengths)
    cosines = counts / np.sqrt(strengths[first] * strengths[second])

    # A continuum that is cut into k regions needs a dimension per bit of the labels.
    dimension_count, geometry, plane = max(k - 1, 1).bit_length(), list[np.ndarray](), []
    for weights in [matrix, abs(matrix)] if graph.signed else [matrix]:
        embedding = embed_nodes(weights, labels, dimension_count, SETTINGS.embedding_steps)
        points = (rankdata(embedding, axis=0) / n - 0.5) * np.sqrt(12)  # ranks leave no gap
        geometry += _compare_points(points[first], points[second])
        plane += _compare_points(points[first, :2], points[second, :2])

    predictor = NodePredictor.from_graph(graph, labels)
    layers, (used, codes) = (
        predictor.build_layers(graph),
        np.unique([first, second], return_inverse=True),
    )
    scores = predictor.compute_log_likelihoods(
        [layer[used] for layer in layers], encode_one_hot(labels, k)
    )
    probabilities, groups = softmax(scores + np.log(np.bincount(labels)), axis=1), []
    for layer in layers[: 1 + graph.signed]:
        blocks = contract_graph(layer, labels).toarray()
        expected = np.outer(blocks.sum(axis=1), blocks.sum(axis=0)) / (blocks.sum() or 1)
        rates = probabilities @ ((blocks + 1) / (expected + 1))
        groups.append(np.log(np.einsum("ij,ij->i", rates[codes[0]], probabilities[codes[1]])))
    return {
        "degrees": [term for row in nodes for term in (row[second], row[first] * row[second])],
        "triangles": [np.sign(counts), np.arcsinh(counts), np.arcsinh(allocation), cosines],
        "geometry": geometry,
        "plane": plane,
        "groups": groups,
    }


def _compare_points(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    distances = np.linalg.norm(first - second, axis=1)
    return [distances, np.log(distances + 0.1), np.sum(first * second, axis=1)]

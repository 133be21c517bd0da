"""Initial labels for EM: spectral clustering, and splits or merges of an existing fit."""

import numpy as np
from scipy import linalg, sparse
from scipy.cluster.vq import kmeans, vq
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from clusterable.models.blockmodels.counts import count_block_edges

MAX_DENSE_NODES = 300
MAX_KMEANS_ROWS = 4000
POWER_STEPS = 25


class Spectrum:
    """The most negative directions of the Bethe Hessian, for both signs of its radius r.

    H(r) = (r^2 - 1) I - r A + D, with r^2 the mean excess degree, has a negative eigenvalue for
    each eigenvalue of S A S beyond 1 / r, where S = (D + r^2 - 1)^(-1/2). So one decomposition
    finds assortative and disassortative groups. `group_count` counts those eigenvalues. At least
    `min_vectors` eigenvectors are kept, and up to `max_vectors` while all of them are informative.
    """

    def __init__(
        self,
        adjacency: sparse.csr_array,
        min_vectors: int,
        max_vectors: int,
        rng: np.random.Generator,
    ) -> None:
        n, degrees = adjacency.shape[0], np.diff(adjacency.indptr).astype(float)
        excess_degree = max(degrees @ degrees / degrees.sum() - 1, 1.5)
        scale = (degrees + excess_degree - 1) ** -0.5
        entries = np.repeat(scale, np.diff(adjacency.indptr)) * scale[adjacency.indices]
        pattern = adjacency.indices, adjacency.indptr
        matrix = sparse.csr_array((entries.astype(np.float32), *pattern), (n, n))
        vector_count = min_vectors
        while True:
            if n <= MAX_DENSE_NODES:
                values, vectors = linalg.eigh(matrix.toarray(), driver="evd")
                vector_count = max_vectors
            else:
                start = rng.standard_normal(n, dtype=np.float32)
                values, vectors = eigsh(matrix, vector_count, v0=start, tol=5e-3)
            self.group_count = int((abs(values) * np.sqrt(excess_degree) > 1).sum())
            if self.group_count < vector_count or vector_count >= max_vectors:
                break
            vector_count = min(3 * vector_count, max_vectors)
        # A bipartite graph has eigenvalues of equal magnitude; rank the positive one first.
        leading = np.argsort(-abs(values + 1e-4))[
            : min(max(min_vectors, self.group_count + 4), max_vectors)
        ]
        self.vectors = vectors[:, leading]

    def compute_labels(self, k: int, normalize_rows: bool, rng: np.random.Generator) -> np.ndarray:
        """Run k-means on k leading eigenvectors. `normalize_rows` removes the degree effect."""
        points = self.vectors[:, :k]
        points = _normalize_rows(points) if normalize_rows else points / points.std()
        rows = rng.choice(len(points), min(len(points), MAX_KMEANS_ROWS), replace=False)
        # Jitter: nodes with identical neighbors coincide, and k-means needs k distinct points.
        sample = points[rows] + 1e-3 * rng.standard_normal((len(rows), points.shape[1]), np.float32)
        fits = (kmeans(sample, _seed_centers(sample, k, rng), thresh=1e-3) for _ in range(2))
        return vq(points, min(fits, key=lambda fit: fit[1])[0])[0].astype(np.int64)


def _seed_centers(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: each center is the best of a few rows drawn by squared distance."""
    chosen = [rng.integers(len(points))]
    nearest = cdist(points[chosen], points, "sqeuclidean")[0]
    for _ in range(k - 1):
        rows = np.searchsorted(nearest.cumsum(), rng.random(2 + int(np.log(k))) * nearest.sum())
        trials = np.minimum(nearest, cdist(points[rows], points, "sqeuclidean"))
        best = trials.sum(axis=1).argmin()
        chosen, nearest = [*chosen, rows[best]], trials[best]
    return points[chosen]


def merge_groups(
    adjacency: sparse.csr_array, node_weights: np.ndarray, labels: np.ndarray, k: int
) -> np.ndarray:
    """Repeatedly merge the two groups with the smallest likelihood loss, until k remain."""
    labels = np.unique(labels, return_inverse=True)[1]
    group_count = int(labels.max()) + 1
    edges = count_block_edges(adjacency, labels, group_count)
    totals = _sum_by_group(labels, node_weights, group_count)
    label_map = np.arange(group_count)
    while len(edges) > k:
        first, second = np.triu_indices(len(edges), 1)
        best_pair = _compute_merge_losses(edges, totals, first, second).argmin()
        new_labels = np.arange(len(edges))
        new_labels[second[best_pair]] = first[best_pair]
        new_labels -= new_labels > second[best_pair]
        merge_matrix = np.eye(len(edges) - 1)[new_labels]
        edges, totals = merge_matrix.T @ edges @ merge_matrix, totals @ merge_matrix
        label_map = new_labels[label_map]
    return label_map[labels]


def split_groups(
    adjacency: sparse.csr_array,
    node_weights: np.ndarray,
    labels: np.ndarray,
    k: int,
    spectrum: Spectrum,
    rng: np.random.Generator,
) -> np.ndarray:
    """Bisect the groups with the largest likelihood gain, each at most once, to reach k groups.

    A group is split along the first principal component of one embedding: the graph's spectrum,
    the nodes' edge counts to each group, or the spectrum of the group's own subgraph.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    group_count = int(labels.max()) + 1
    groups = np.arange(group_count)
    links = adjacency @ np.eye(group_count, dtype=np.float32)[labels]
    profiles = np.sqrt(links / np.maximum(node_weights, 1e-9)[:, None])
    directions = _compute_subgraph_directions(adjacency, labels, rng)
    embeddings = _normalize_rows(spectrum.vectors), profiles, *directions
    sides = np.zeros((len(embeddings), len(labels)), bool)
    gains = np.zeros((len(embeddings), group_count))
    for side, gain, embedding in zip(sides, gains, embeddings, strict=True):
        for group in groups:
            in_group = labels == group
            centered = embedding[in_group] - embedding[in_group].mean(axis=0)
            side[in_group] = centered @ np.linalg.eigh(centered.T @ centered)[1][:, -1] > 0
        halves = labels + group_count * side
        edges = count_block_edges(adjacency, halves, 2 * group_count)
        half_weights = _sum_by_group(halves, node_weights, 2 * group_count)
        gain[:] = _compute_merge_losses(edges, half_weights, groups, groups + group_count)
    rank = np.argsort(np.argsort(-gains.max(axis=0)))[labels]
    is_moved = sides[gains.argmax(axis=0)[labels], np.arange(len(labels))] & (
        rank < k - group_count
    )
    return np.where(is_moved, group_count + rank, labels)


def _compute_subgraph_directions(
    adjacency: sparse.csr_array, labels: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Each group's most assortative direction and its most disassortative, by power iteration."""
    inner = adjacency.astype(np.float32)
    inner.data[:] = np.repeat(labels, np.diff(adjacency.indptr)) == labels[adjacency.indices]
    inner.eliminate_zeros()
    degrees = np.diff(inner.indptr)
    weights, directions = degrees + degrees.mean() + 1e-9, []
    totals = np.bincount(labels, weights)
    for sign in 1, -1:
        vector = rng.standard_normal(len(labels))
        for _ in range(POWER_STEPS):
            vector = 0.3 * vector + sign * (inner @ vector) / weights
            vector -= (np.bincount(labels, vector * weights) / totals)[labels]
        directions.append(np.sign(vector)[:, None])
    return directions


def _sum_by_group(labels: np.ndarray, node_weights: np.ndarray, k: int) -> np.ndarray:
    return np.stack([np.bincount(labels, minlength=k), np.bincount(labels, node_weights, k)])


def _compute_merge_losses(
    edges: np.ndarray, totals: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Return the Poisson log-likelihood lost by merging groups `first[i]` and `second[i]`."""

    def compute_loss(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return xlogy(a, a) + xlogy(b, b) - xlogy(a + b, a + b)

    inside_a, across, inside_b = edges[first, first], edges[first, second], edges[second, second]
    rows = compute_loss(edges[first], edges[second]).sum(axis=1)
    diagonal_term = compute_loss(inside_a + across, across + inside_b)
    diagonal_term -= compute_loss(inside_a, across) + compute_loss(across, inside_b)
    (sizes, weights), degrees = totals, edges.sum(axis=1)
    weight_term = xlogy(degrees[first], weights[first]) + xlogy(degrees[second], weights[second])
    weight_term -= xlogy(degrees[first] + degrees[second], weights[first] + weights[second])
    return rows + diagonal_term / 2 - weight_term + compute_loss(sizes[first], sizes[second])


def _normalize_rows(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)

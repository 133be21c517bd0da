"""Test whether two blocks with different edge profiles are two kinds of node, or a continuum."""

import numpy as np
from scipy import sparse

from clusterable.analysis.verdict.networks.boundaries import (
    Boundary,
    compute_variance_ratio,
    measure_boundary,
)
from clusterable.analysis.verdict.networks.evidence import EdgeWeights
from clusterable.analysis.verdict.settings import SETTINGS
from clusterable.data.edge_layers import encode_one_hot


def measure_role_boundary(
    layers: list[sparse.csr_array], labels: np.ndarray, members: list[np.ndarray], seed: int
) -> Boundary:
    """Position the `members` of two clusters by the clusters that they link to."""
    rows = sparse.hstack([layer[np.concatenate(members)] for layer in layers], "csr")
    k, sizes = labels.max() + 1, [len(nodes) for nodes in members]
    sides = slice(0, sizes[0]), slice(sizes[0], None)
    targets = np.concatenate([labels + k * index for index in range(len(layers))])
    membership = encode_one_hot(targets, k * len(layers))
    profiles = np.array([rows[side].sum(axis=0) @ membership for side in sides])
    profiles /= profiles.sum(axis=1, keepdims=True)
    if profiles.min(axis=0).sum() < SETTINGS.min_shared_targets:
        pair = EdgeWeights(_sample_two_step_paths(rows, np.random.default_rng(seed)))
        return measure_boundary(pair, pair.summarize(np.repeat([0, 1], sizes)))

    votes = (profiles[1] - profiles[0]) / np.maximum(profiles.sum(axis=0), 1e-300)
    strengths = rows.sum(axis=1)
    positions = rows @ votes[targets] / strengths
    # The variance of a node's position if its edges to each cluster were redrawn.
    target_sizes = np.maximum(np.tile(np.bincount(labels), len(layers)), 1)
    terms = (rows**2 @ membership - (rows @ membership) ** 2 * (1 / target_sizes)).tocoo()
    squares = terms.data * (votes[terms.col] - positions[terms.row]) ** 2
    noise = np.bincount(terms.row, squares, len(strengths)) / strengths**2
    weights = np.concatenate([strengths[side] / strengths[side].sum() for side in sides])
    centers = np.array([weights[side] @ positions[side] for side in sides])
    distance = max(np.ptp(centers), 1e-50)
    residuals = (positions - np.repeat(centers, sizes)) / distance
    ratio = compute_variance_ratio(weights, residuals, noise / distance**2)
    return Boundary(ratio, min(2 / (weights @ weights), *sizes))


def _sample_two_step_paths(rows: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Link the rows that share a column into a path, in random order."""
    entries = rows.tocoo()
    order = np.lexsort((rng.random(entries.nnz), entries.col))
    nodes, weights = entries.row[order], entries.data[order]
    linked = np.flatnonzero(np.diff(entries.col[order]) == 0)
    edges = np.sqrt(weights[linked] * weights[linked + 1]), (nodes[linked], nodes[linked + 1])
    paths = sparse.csr_array(edges, (rows.shape[0],) * 2)
    return sparse.csr_array(paths + paths.T)

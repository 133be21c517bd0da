"""A two-dimensional embedding that preserves nearest neighbors.

It follows the stochastic layout of LargeVis and UMAP: neighbors attract and random pairs repel,
under a Cauchy kernel. The cluster labels are not used. scikit-learn's t-SNE preserves neighbors
no better and is several times slower.
"""

import numpy as np

from clusterable._numba.decorators import kernel

EPOCH_COUNT = 120
NEGATIVE_SAMPLE_COUNT = 4
MAX_STEP = 4.0


def compute_neighbor_embedding(initial_positions: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Optimize 2-D positions from `initial_positions`, given a row of `neighbors` per item."""
    rng = np.random.default_rng(0)
    positions = 10 * initial_positions / np.abs(initial_positions).max()
    positions += rng.normal(0, 1e-3, positions.shape)
    sample_shape = (*neighbors.shape, NEGATIVE_SAMPLE_COUNT)
    for rate in np.linspace(1, 0, EPOCH_COUNT, endpoint=False):
        negative_samples = rng.integers(len(positions), size=sample_shape)
        _apply_forces(positions, neighbors, negative_samples, rate / 2)
    return positions


@kernel
def _apply_forces(
    positions: np.ndarray, neighbors: np.ndarray, negative_samples: np.ndarray, rate: float
) -> None:
    for item in range(len(positions)):
        for rank in range(neighbors.shape[1]):
            other = neighbors[item, rank]
            x = positions[item, 0] - positions[other, 0]
            y = positions[item, 1] - positions[other, 1]
            attraction = 2 * rate / (1 + x * x + y * y)
            positions[item, 0] -= attraction * x
            positions[item, 1] -= attraction * y
            positions[other, 0] += attraction * x
            positions[other, 1] += attraction * y
            for other in negative_samples[item, rank]:
                x = positions[item, 0] - positions[other, 0]
                y = positions[item, 1] - positions[other, 1]
                square = x * x + y * y + 1e-3
                repulsion = rate * min(2 / (square * (1 + square)), MAX_STEP / np.sqrt(square))
                positions[item, 0] += repulsion * x
                positions[item, 1] += repulsion * y

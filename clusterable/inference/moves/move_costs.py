"""Energy deltas of all single-item moves, for searches that select among them."""

from typing import Any

import numpy as np

from clusterable._numba.decorators import kernel
from clusterable.inference.moves.protocol import Replicas, price, recount


@kernel
def compute_move_deltas(state: Any, replicas: Replicas, deltas: np.ndarray) -> None:
    """Set `deltas[i, c]` to the first replica's energy change if item i moves to cluster c."""
    recount(state, replicas, 0)
    labels = replicas.labels[0, :, 0]
    for item in range(len(labels)):
        price(state.kernel_state, 0, labels, state.sizes[0], item, deltas[item])
        current_cost = deltas[item, labels[item]]
        for group in range(deltas.shape[1]):
            deltas[item, group] -= current_cost

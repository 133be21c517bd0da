"""The flat block model with its parameters marginalized out, so that k can vary."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt

from clusterable.models.blockmodels.description.costs import compute_total_length
from clusterable.models.blockmodels.description.network import Network, as_network
from clusterable.models.blockmodels.description.state import build_state
from clusterable.models.blockmodels.energy import GraphEnergy
from clusterable.models.energy import Parameters
from clusterable.models.pymc.numpy_op import apply_numpy_function


@dataclass(frozen=True, eq=False)
class CollapsedEnergy(GraphEnergy):
    """E is the description length of the graph given the labels and the number of edges."""

    start: np.ndarray | None

    @cached_property
    def network(self) -> Network:
        flat = as_network(self.data, self.weights, self.degree_corrected, nested=False)
        return flat.with_spec(encodes_partition=False)

    @property
    def work(self) -> float:
        groups = self.space.k or min(np.sqrt(self.space.n), 16)
        return groups * (2 * len(self.network.links) + 30 * self.space.n)

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> Any:
        return apply_numpy_function(self.compute_length, (), labels, {})

    def compute_length(self, labels: np.ndarray, parameters: dict[str, Any]) -> float:
        return compute_total_length(build_state(self.network, [labels])) + self.network.offset

    def evidence_offset(self) -> float:
        """The log prior of the edge count: geometric, with the observed count as its mean."""
        edges = self.network.links["count"].sum() / 2
        return float(edges * np.log(edges) - (edges + 1) * np.log(edges + 1))

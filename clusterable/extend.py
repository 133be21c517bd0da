"""Building blocks for user-defined models; see "Adding a model" in the manual."""

from clusterable.data.convert import as_graph, as_points
from clusterable.inference.moves.registration import register_kernel
from clusterable.models.assembly import as_model
from clusterable.models.energy import Energy
from clusterable.models.potts import PottsEnergy
from clusterable.models.prior import label_space

__all__ = [
    "Energy",
    "PottsEnergy",
    "as_graph",
    "as_model",
    "as_points",
    "label_space",
    "register_kernel",
]

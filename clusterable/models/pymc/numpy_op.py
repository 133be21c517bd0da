"""A PyTensor operation that evaluates a NumPy function of the labels and parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.graph import Apply, Op


def apply_numpy_function(
    function: Callable[..., Any], shape: tuple[int, ...], labels: Any, parameters: dict[str, Any]
) -> Any:
    """Return `function(labels, parameters)` as a float tensor of `shape`, without a gradient."""
    values = [disconnected_grad(pt.as_tensor(value)) for value in parameters.values()]
    return _NumpyOp(function, shape, tuple(parameters))(pt.as_tensor(labels), *values)


class _NumpyOp(Op):
    __props__ = ("function", "shape", "names")

    def __init__(
        self, function: Callable[..., Any], shape: tuple[int, ...], names: tuple[str, ...]
    ) -> None:
        self.function, self.shape, self.names = function, shape, names

    def __str__(self) -> str:
        return self.function.__name__  # the default would print all of the energy's data

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.tensor(dtype="float64", shape=self.shape)])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        parameters = dict(zip(self.names, inputs[1:], strict=True))
        output_storage[0][0] = np.asarray(self.function(inputs[0], parameters), float)

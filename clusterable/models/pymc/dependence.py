"""Dependency analysis: which item's label each element of a PyTensor expression depends on.

The graph is evaluated once on concrete values. Each element carries a mask: the bitwise OR, over
the items that it depends on, of the item index and of its complement shifted left by 31 bits.
The two halves overlap exactly when it depends on two or more items. An operation without a rule
raises `NotItemwiseError`, so the analysis is conservative.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise

_BITS = 31
_LOW_MASK = 2**_BITS - 1

# Matched by name, since the classes move between PyTensor versions.
_SHAPES = {"Shape", "Shape_i"}
_CONVERSIONS = {"ScalarFromTensor", "TensorFromScalar", "ViewOp", "SpecifyShape", "CheckAndRaise"}
_INDEXING = {"Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"}
_REARRANGING = {"DimShuffle", "Reshape", "Alloc", "JoinDims", "SplitDims", "ExtractDiag"}
_ALONG_AXIS = {"Softmax", "LogSoftmax", "CumOp"}


class NotItemwiseError(Exception):
    """An element of the expression may depend on the labels of several items."""


class _Traced(NamedTuple):
    value: Any
    mask: np.ndarray | None = None  # None if independent of the labels
    varies: bool = False  # whether it changes from one draw to the next

    def get_full_mask(self) -> np.ndarray:
        return np.zeros(np.shape(self.value), np.int64) if self.mask is None else self.mask


def find_item_dependencies(
    expression: Variable, labels: Variable, point: dict[Variable, Any]
) -> np.ndarray:
    """Return, per element of `expression`, the item whose label it depends on, or -1 for none.

    `point` gives an arbitrary value for each input; the result holds for all values.
    """
    items = np.arange(len(point[labels]))
    inputs = {variable: _Traced(value, varies=True) for variable, value in point.items()}
    inputs[labels] = _Traced(point[labels], items | (_LOW_MASK - items) << _BITS, True)
    with np.errstate(all="ignore"):
        mask = _trace_graph([expression], inputs)[0].get_full_mask()
    if (mask & (mask >> _BITS)).any():
        raise NotItemwiseError
    return np.where(mask == 0, -1, mask & _LOW_MASK)


def _trace_graph(outputs: Sequence[Variable], traced: dict[Variable, _Traced]) -> list[_Traced]:
    def get_traced(variable: Any) -> _Traced:
        if variable in traced:
            return traced[variable]
        shared = isinstance(variable, SharedVariable)
        return _Traced(variable.get_value() if shared else variable.data)

    for node in toposort(outputs):
        inputs = [get_traced(variable) for variable in node.inputs]
        if isinstance(node.op, OpFromGraph):
            inner = dict(zip(node.op.inner_inputs, inputs, strict=True))
            results = _trace_graph(node.op.inner_outputs, inner)
        else:
            values = _run_node(node, [operand.value for operand in inputs])
            data_inputs = [] if _is_op(node, _SHAPES) else inputs
            depends_on_labels = any(operand.mask is not None for operand in data_inputs)
            masks = (
                _propagate_masks(node, inputs, values)
                if depends_on_labels
                else [None] * len(values)
            )
            varies = any(operand.varies for operand in data_inputs)
            results = [_Traced(*pair, varies) for pair in zip(values, masks, strict=True)]
        traced.update(zip(node.outputs, results, strict=True))
    return [get_traced(variable) for variable in outputs]


def _is_op(node: Apply, names: set[str]) -> bool:
    return any(op_class.__name__ in names for op_class in type(node.op).__mro__)


def _run_node(node: Apply, values: Sequence[Any]) -> list[Any]:
    storage = {variable: [value] for variable, value in zip(node.inputs, values, strict=True)}
    storage |= {variable: [None] for variable in node.outputs}
    compute_map = {variable: [variable in node.inputs] for variable in storage}
    node.op.make_thunk(node, storage, compute_map, [], impl="py")()
    return [storage[variable][0] for variable in node.outputs]


def _propagate_masks(node: Any, inputs: list[_Traced], outputs: list[Any]) -> list[Any]:
    op, masks = node.op, [operand.get_full_mask() for operand in inputs]
    if type(getattr(op, "core_op", op)).__name__ == "Dot" and min(m.ndim for m in masks) > 1:
        merged = [_merge_axis(masks[0], -1) | _merge_axis(masks[1], -2)]
    elif isinstance(op, Elemwise | Blockwise):
        batch = op.batch_ndim(node) if isinstance(op, Blockwise) else node.outputs[0].ndim
        cores = [np.bitwise_or.reduce(mask, tuple(range(batch, mask.ndim))) for mask in masks]
        combined = np.bitwise_or.reduce(np.broadcast_arrays(*cores))
        merged = [
            np.expand_dims(combined, tuple(range(batch, np.ndim(operand)))) for operand in outputs
        ]
    elif isinstance(op, CAReduce):
        merged = [np.bitwise_or.reduce(masks[0], op.axis)]
    elif _is_op(node, _ALONG_AXIS):
        merged = [_merge_axis(masks[0], op.axis)]
    elif _is_op(node, {"MakeVector"}):
        merged = [np.array(masks)]
    elif _is_op(node, {"Join"}):
        merged = [_rearrange_masks(node, inputs, {i: m for i, m in enumerate(masks) if m.ndim})]
    elif _is_op(node, _INDEXING) and inputs[0].mask is None:
        merged = [_compute_lookup_masks(node, inputs)]
    elif _is_op(node, _INDEXING | _REARRANGING):
        merged = [_rearrange_masks(node, inputs, {0: masks[0]})]
    elif _is_op(node, _CONVERSIONS) and all(operand.mask is None for operand in inputs[1:]):
        merged = [masks[0]]
    else:
        raise NotItemwiseError
    return [
        np.broadcast_to(m, np.shape(operand)) for m, operand in zip(merged, outputs, strict=True)
    ]


def _merge_axis(mask: np.ndarray, axis: Any) -> np.ndarray:
    return np.bitwise_or.reduce(mask, axis, keepdims=True)


def _rearrange_masks(
    node: Apply, inputs: list[_Traced], masks: dict[int, np.ndarray]
) -> np.ndarray:
    """Apply the operation to `masks`; its other inputs must be constant across draws."""
    if any(operand.varies for index, operand in enumerate(inputs) if index not in masks):
        raise NotItemwiseError
    return _run_with_integers(node, [operand.value for operand in inputs], masks)


def _run_with_integers(
    node: Apply, values: list[Any], integers: dict[int, np.ndarray]
) -> np.ndarray:
    """Run the operation with int64 arrays in place of some inputs."""
    variables = [
        old.type.clone(dtype="int64")() if index in integers else old.type()
        for index, old in enumerate(node.inputs)
    ]
    values = [integers.get(index, value) for index, value in enumerate(values)]
    result = pt.tensor(dtype="int64", shape=node.outputs[0].type.shape)
    return _run_node(Apply(node.op, variables, [result]), values)[0]


def _compute_lookup_masks(node: Any, inputs: list[_Traced]) -> np.ndarray:
    """Return the masks of `table[..., labels, ...]`, which come from the indices.

    Replacing an index of 0 by -1 reveals the output elements that it determines, under any
    indexing rule. This propagates the masks one bit at a time.
    """
    table, values = inputs[0].value, [operand.value for operand in inputs]
    label_inputs = [index for index, operand in enumerate(inputs) if operand.mask is not None]
    entries = getattr(node.op, "idx_list", ())
    has_bounds = any(isinstance(entry, slice) and entry != slice(None) for entry in entries)
    # A label in a boolean index or a slice bound would determine the output shape.
    if any(
        node.inputs[p].dtype == "bool" or (has_bounds and not np.ndim(values[p]))
        for p in label_inputs
    ):
        raise NotItemwiseError
    if any(operand.varies and operand.mask is None for operand in inputs[1:]):
        raise NotItemwiseError
    cells = {0: np.arange(table.size).reshape(table.shape)}
    for index in label_inputs:
        values[index] = np.zeros(np.shape(values[index]), np.int64)
    baseline = _run_with_integers(node, values, cells)
    result = np.zeros(np.shape(baseline), np.int64)
    for index in label_inputs:
        for bit in range(2 * _BITS):
            probe = [
                *values[:index],
                -(inputs[index].get_full_mask() >> bit & 1),
                *values[index + 1 :],
            ]
            result |= (
                np.asarray(_run_with_integers(node, probe, cells) != baseline, np.int64) << bit
            )
    return result

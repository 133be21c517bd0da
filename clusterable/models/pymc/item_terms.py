"""Convert user-added terms on the labels to per-item log odds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.traversal import ancestors, applys_between
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.math import All, Sum

from clusterable.errors import InputError, format_names
from clusterable.models.pymc.dependence import NotItemwiseError, find_item_dependencies
from clusterable.models.pymc.target import Target

LOG_ZERO = -1e37
"""Substitute for log 0. It is finite in float32, so subtracting it from itself is not NaN."""


class ItemTerms:
    """The user-added terms that depend on the labels.

    Each must be a sum of parts that depend on one label only. Setting all labels to c then
    evaluates label c for every item at once, so the table takes k evaluations.
    """

    def __init__(self, target: Target) -> None:
        model, self.space = target.model, target.energy.space
        self.inputs, self.labels = model.value_vars, model.rvs_to_values[target.labels]
        terms = target.get_user_terms()
        densities: Any = model.logp(terms, sum=False) if terms else []
        self.parts = [
            (term.name, part)
            for term, density in zip(terms, densities, strict=True)
            for part in _split_density(density)
            if self.labels in ancestors([part])
        ]
        if not self.parts:
            return
        if self.space.k is None:
            raise InputError(
                f"LabelStep cannot account for {format_names({name for name, _ in self.parts})}: "
                "with k=None the label values are arbitrary, so give k."
            )
        self.locate_items(target.get_initial_point())
        self.evaluate_parts = model.compile_fn(
            [part for _, part in self.parts], inputs=self.inputs, on_unused_input="ignore"
        )

    def __bool__(self) -> bool:
        return bool(self.parts)

    def locate_items(self, point: dict[str, Any]) -> None:
        """Map each part's elements to items; `pm.set_data` can change this mapping."""
        values = {variable: point[variable.name] for variable in self.inputs}
        self.bins = []
        for name, part in self.parts:
            try:
                self.bins.append(find_item_dependencies(part, self.labels, values).ravel() + 1)
            except NotItemwiseError:
                raise InputError(
                    f"LabelStep cannot account for {name!r}, which is not provably a sum of terms "
                    "in one label each; write a term on several labels as cl.Prior links or "
                    "into a cl.models.custom objective."
                ) from None

    def compute_log_odds(self, point: dict[str, Any]) -> np.ndarray:
        """Return (items, labels) log odds, at most 0, including the label space's log odds."""
        space, name = self.space, self.labels.name
        tables = np.empty((len(self.parts), space.slots, space.n))
        with np.errstate(all="ignore"):
            for label in range(space.slots):
                parts = self.evaluate_parts(point | {name: np.full(space.n, label, space.dtype)})
                for table, bins, part in zip(tables, self.bins, parts, strict=True):
                    table[label] = np.bincount(bins, part.ravel(), space.n + 1)[1:]
            # Subtract each part's maximum first, so that a large part does not round off the rest.
            total = sum(
                map(_subtract_max, tables), space.log_odds.T if len(space.log_odds) else 0.0
            )
            return np.where(space.known < 0, _subtract_max(total), 0).T


def _subtract_max(table: Any) -> np.ndarray:
    """Subtract each item's maximum from a (labels, items) table; NaN becomes `LOG_ZERO`."""
    return np.fmax(table - np.fmax.reduce(table, axis=0), LOG_ZERO)


def _split_density(density: pt.TensorVariable) -> list[pt.TensorVariable]:
    """Split `density` into arrays whose elements sum to it.

    PyMC's parameter checks reduce over all items, so each check becomes a separate part.
    """
    conditions = [
        pt.switch(condition, 0.0, -np.inf)
        for node in applys_between([], [density])
        if isinstance(node.op, CheckParameterValue)
        for conjunction in node.inputs[1:]
        for condition in _iter_conjuncts(conjunction)
    ]
    graph = FunctionGraph(outputs=[density, *conditions], copy_inputs=False, copy_orphans=False)
    for node in graph.toposort():
        if isinstance(node.op, CheckParameterValue) and node in graph.apply_nodes:
            graph.replace(node.outputs[0], node.inputs[0])
    return [part for output in graph.outputs for part in _split_summands(output)]


def _iter_conjuncts(condition: Any) -> Iterator[pt.TensorVariable]:
    if condition.owner and isinstance(condition.owner.op, All | MakeVector | ScalarFromTensor):
        for operand in condition.owner.inputs:
            yield from _iter_conjuncts(operand)
    else:
        yield pt.as_tensor(condition)


def _split_summands(total: Any) -> list[pt.TensorVariable]:
    """Split `total` into summands, distributing linear scalar operations over them."""
    op, operands = (total.owner.op, total.owner.inputs) if total.owner else (None, [])
    if isinstance(op, Sum):
        return _split_summands(operands[0])
    scalar = getattr(op, "scalar_op", None) if total.ndim == 0 else None
    if isinstance(scalar, ps.Add) or (isinstance(scalar, ps.Cast) and total.dtype == "float64"):
        return [part for operand in operands for part in _split_summands(operand)]
    if isinstance(scalar, ps.Neg):
        return [-part for part in _split_summands(operands[0])]
    if isinstance(scalar, ps.Sub):
        return _split_summands(operands[0]) + _split_summands(-operands[1])
    if isinstance(scalar, ps.TrueDiv):
        return [part / operands[1] for part in _split_summands(operands[0])]
    if isinstance(scalar, ps.Mul) and len(operands) == 2:
        first, second = (_split_summands(operand) for operand in operands)
        if not any(left.ndim and right.ndim for left in first for right in second):
            return [left * right for left in first for right in second]
    return [total.astype("float64")]

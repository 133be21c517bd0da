"""User-defined objectives: any expression of the labels, or a cost per pair."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import applys_between, graph_inputs
from scipy import sparse

from clusterable.data.containers import Distances, Graph, Points
from clusterable.data.convert import as_data, as_graph
from clusterable.data.limits import check_dense_limit
from clusterable.data.options import as_unique_index
from clusterable.data.preprocessing.square import validate_symmetric
from clusterable.errors import InputError
from clusterable.models.assembly import as_model
from clusterable.models.energy import Energy, Parameters
from clusterable.models.potts import PottsEnergy
from clusterable.models.prior import Known, label_space, validate_k
from clusterable.models.priors.initialization import draw_initial_labels
from clusterable.models.space import LabelSpace

NODE_WORK = 100  # an operation's fixed cost, most of it allocation


@dataclass(frozen=True, eq=False)
class Formula:
    """A scalar `value` that depends on the vector `labels` alone."""

    labels: pt.TensorVariable
    value: pt.TensorVariable
    work: float  # of one evaluation


@dataclass(frozen=True, eq=False)
class CustomEnergy(Energy):
    formula: Formula

    @property
    def work(self) -> float:
        return self.formula.work * self.space.n * self.space.slots

    def expression(self, labels: pt.TensorVariable, parameters: Parameters) -> Any:
        labels = pt.specify_shape(labels, (self.space.n,))
        return clone_replace(self.formula.value, [(self.formula.labels, labels)])


def custom(
    data: Any,
    k: int,
    objective: Callable[[pt.TensorVariable], Any],
    *,
    beta: float = 1.0,
    known: Known = None,
) -> pm.Model:
    """A user-defined objective: E is any PyTensor expression of the labels.

    The expression is compiled to machine code once per process, and a sweep evaluates it about
    n (k - 1) times. `pair_cost` is much faster where it applies.

    Parameters
    ----------
    data
        The items. Points and distances range over exactly k non-empty clusters, and graphs over all
        labelings.
    k
        The number of clusters.
    objective
        A function from the int64 vector of labels, in the items' order, to a PyTensor scalar. It
        must be finite and invariant to permutations of the labels.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    Examples
    --------
    >>> import pytensor.tensor as pt
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> def largest_cluster(labels):
    ...     return pt.eq(labels[:, None], labels).sum(axis=1).max()
    >>> cl.energy(cl.models.custom(points, 2, largest_cluster), [0, 0, 0, 0, 1, 1])
    4.0
    """
    data = as_data(data)
    k, nonempty = validate_k(k, len(data.items)), not isinstance(data, Graph)
    if isinstance(data, Points) and data.complete() is not data:
        raise InputError(
            "custom requires data without missing values; got incomplete rows. Drop or impute them."
        )
    space = label_space(data.items, k, known, nonempty=nonempty)
    return as_model(CustomEnergy("custom", data, space, _build_formula(objective, space)), beta)


def _build_formula(objective: Any, space: LabelSpace) -> Formula:
    labels = pt.tensor("labels", dtype="int64", shape=(space.n,))
    value = objective(labels) if callable(objective) else None
    if not isinstance(value, pt.TensorVariable) or value.ndim != 0:
        raise InputError(
            "objective must be a function from the labels to a PyTensor scalar; "
            f"got {objective!r}, with result type {getattr(value, 'type', type(value))}."
        )
    inputs = [variable for variable in graph_inputs([value]) if not isinstance(variable, Constant)]
    if inputs != [labels]:
        raise InputError(
            f"objective must depend on the labels and constants only; got the inputs {inputs}."
        )
    value = value.astype("float64")
    outputs = [node.outputs[0] for node in applys_between([labels], [value])]
    arrays = [output for output in outputs if isinstance(output, pt.TensorVariable)]
    evaluate = pytensor.function([labels], [value, *arrays], mode="FAST_COMPILE")
    rng = np.random.default_rng(0)
    for _ in range(3):
        trial_labels = draw_initial_labels(space, rng).astype(np.int64)
        with np.errstate(all="ignore"):
            energy, *intermediates = evaluate(trial_labels)
            permuted_energy = evaluate((trial_labels + 1) % space.slots)[0]
        if not np.isfinite(energy):
            raise InputError(f"objective must be finite; got {energy} for random labels.")
        if not np.isclose(energy, permuted_energy, rtol=1e-6, atol=1e-12):
            raise InputError(
                f"objective must not change when the clusters are renamed; got {energy} and "
                f"{permuted_energy}. Add label-specific terms as a pm.Potential, or pass `known`."
            )
    return Formula(labels, value, sum(array.size + NODE_WORK for array in intermediates))


def pair_cost(
    data: Any, k: int | None = None, *, beta: float = 1.0, known: Known = None
) -> pm.Model:
    """User-defined costs: E is the sum of cost[i, j] over the pairs i < j that share a cluster.

    A sweep takes time in proportion to the number of non-zero costs.

    Parameters
    ----------
    data
        The symmetric matrix of costs, of either sign: an array, a DataFrame by id, distances, or a
        sparse matrix or graph, in which a missing pair costs nothing. The diagonal is ignored.
    k
        The maximum number of clusters, or None for no limit.
    beta
        The inverse temperature.
    known
        Known labels, or a `Prior`.

    Returns
    -------
    pymc.Model
        Labels `z` with log-density log prior - beta E.

    Examples
    --------
    >>> import numpy as np
    >>> import clusterable as cl
    >>> costs = np.array([[0, -2, 1], [-2, 0, 3], [1, 3, 0]])
    >>> cl.energy(cl.models.pair_cost(costs), [0, 0, 1])
    -2.0
    """
    if isinstance(data, np.ndarray | pd.DataFrame | list | Distances):
        items, matrix = _parse_dense_costs(data)
        costs = sparse.csr_array(matrix)
        # The verdict reads the data as a signed graph: a below-average cost is a positive edge.
        affinity = matrix.sum() / max(matrix.size - len(matrix), 1) - matrix
        np.fill_diagonal(affinity, 0)
        graph = Graph(items, sparse.csr_array(affinity))
    else:
        cost_graph = as_graph(data, "pair_cost")
        costs, graph = cost_graph.adjacency, replace(cost_graph, adjacency=-cost_graph.adjacency)
    space = label_space(graph.items, k, known)
    return as_model(PottsEnergy("pair_cost", graph, space, costs, np.ones(space.n)), beta)


def _parse_dense_costs(data: Any) -> tuple[pd.Index, np.ndarray]:
    if isinstance(data, Distances):
        return data.items, data.matrix
    check_dense_limit(len(data), "A cost matrix")
    try:
        matrix = np.array(data, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"data must be a cost matrix of numbers only: {error}") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"data must be a non-empty square cost matrix; got shape {matrix.shape}.")
    items = pd.RangeIndex(len(matrix))
    if isinstance(data, pd.DataFrame):
        items = as_unique_index(data.index)
        if set(data.columns) == set(data.index):
            matrix = matrix[:, data.columns.get_indexer(data.index)]
    np.fill_diagonal(matrix, 0)
    return items, validate_symmetric(items, matrix, "cost")

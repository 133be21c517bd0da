"""PyMC random variables for an energy's labels and a generative model's observed data."""

from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import MeasurableOp, _logprob
from pytensor.compile import optdb
from pytensor.compile.ops import ViewOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import applys_between, graph_inputs
from pytensor.scalar.basic import RoundHalfToEven
from pytensor.tensor.random.op import RandomVariable

from clusterable.errors import InputError
from clusterable.models.energy import Energy, Parameters
from clusterable.models.priors.initialization import draw_initial_labels


class EnergyRV(RandomVariable):
    """A variable whose inputs end with beta and the energy's parameters."""

    # Without the energy here, PyTensor would merge the variables of different energies.
    __props__: Any = (*RandomVariable.__props__, "energy")

    def __init__(self, energy: Energy, **props: Any) -> None:
        self.energy = energy
        super().__init__(**props)

    def make_variable(self, *inputs: Any) -> pt.TensorVariable:
        """Create the variable from `inputs`; calling the Op is deprecated in PyTensor 3."""
        return self.make_node(pytensor.shared(np.random.default_rng()), None, *inputs).outputs[1]

    def __str__(self) -> str:
        return f"{self.name}_rv"  # the default would print all of the energy's data

    def get_parameters(self, inputs: Any) -> dict[str, Any]:
        names = self.energy.shapes
        return dict(zip(names, inputs[len(inputs) - len(names) :], strict=True))

    @staticmethod
    def format_inputs_signature(energy: Energy) -> str:
        shapes = [(), *energy.shapes.values()]
        return ",".join(f"({','.join(map(str, shape))})" for shape in shapes)


class LabelRV(EnergyRV):
    """The labels. An objective's log-density is log prior - beta E, which is unnormalized."""

    def __init__(self, energy: Energy, **props: Any) -> None:
        signature = f"{self.format_inputs_signature(energy)}->({energy.space.n})"
        defaults = {"name": energy.name, "signature": signature, "dtype": energy.space.dtype.name}
        super().__init__(energy, **(defaults | props))
        _register_label_step()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        _register_label_step()

    def rng_fn(self, rng: np.random.Generator, *inputs: Any) -> np.ndarray:
        space = self.energy.space
        has_side_information = len(space.log_odds) or space.links.nnz or space.sizes is not None
        if not self.energy.generative or has_side_information:
            raise InputError(
                f"The labels of this {self.energy.name} model do not support forward sampling; "
                "sample them with cl.sample or pm.sample."
            )
        drawn = self.energy.draw_prior(rng, self.get_parameters(inputs[:-1]))
        return np.where(space.known >= 0, space.known, drawn)


class EvidenceRV(EnergyRV):
    """A generative model's data, with pointwise log-density. Its first input is the labels."""

    observed: Any = None
    """The data that the energy was built from; the log-density is valid only for them."""

    def rng_fn(self, rng: np.random.Generator, *inputs: Any) -> np.ndarray:
        return self.energy.simulate(rng, inputs[0], self.get_parameters(inputs[:-1]))


class _ReplicateRV(EvidenceRV):
    """Posterior predictive replicates of the data."""

    def rng_fn(self, rng: np.random.Generator, *inputs: Any) -> np.ndarray:
        return self.energy.replicate(rng, inputs[0], self.get_parameters(inputs[:-1]))


@node_rewriter([EvidenceRV])
def _replicate_given_labels(_: Any, node: Any) -> Any:
    """Use `_ReplicateRV` in posterior predictive graphs, where the labels are an input."""
    drawn = any(
        isinstance(ancestor.op, LabelRV) for ancestor in applys_between([], [node.inputs[2]])
    )
    if drawn or isinstance(node.op, _ReplicateRV) or not node.op.energy.collapsed:
        return None
    return _ReplicateRV(**node.op._props_dict()).make_node(*node.inputs).outputs


optdb.register(
    "clusterable_replicate", in2out(_replicate_given_labels), "fast_run", "fast_compile", position=0
)


class _RejectRounding(ViewOp):
    """An identity Op that rejects labels obtained by rounding real values.

    `pm.sample_smc` rounds them, so its proposals never move and its evidence uses prior draws.
    """

    _output_type_depends_on_input_value = True  # so that a new input passes through `make_node`

    def make_node(self, *inputs: Any) -> Any:
        scalar_ops = (getattr(node.op, "scalar_op", None) for node in applys_between([], inputs))
        if any(isinstance(op, RoundHalfToEven) for op in scalar_ops):
            raise InputError(
                "pm.sample_smc cannot move cluster labels, so its evidence would be wrong; "
                "use cl.thermodynamics(model).log_evidence."
            )
        return super().make_node(*inputs)


MeasurableOp.register(EnergyRV)


def get_default_labels(energy: Energy) -> np.ndarray:
    """Return the labels at PyMC's initial point."""
    return draw_initial_labels(energy.space, np.random.default_rng(0)).astype(energy.space.dtype)


def _register_label_step() -> None:
    # pm.sample looks for step methods in this list only.
    from pymc.step_methods import STEP_METHODS

    from clusterable.inference.mcmc.step import LabelStep

    if LabelStep not in STEP_METHODS:
        STEP_METHODS.append(LabelStep)


def _as_index(labels: pt.TensorVariable, energy: Energy) -> pt.TensorVariable:
    # PyTensor's int8 arithmetic wraps, and labels outside the support must not break indexing.
    return pt.clip(labels.astype("int64"), 0, energy.space.slots - 1)


@_support_point.register(LabelRV)
def _get_label_support_point(op: LabelRV, *_: Any) -> pt.TensorVariable:
    return pt.as_tensor(get_default_labels(op.energy))


@_logprob.register(LabelRV)
def _compute_label_logp(
    op: LabelRV, values: Any, rng: Any, size: Any, beta: Any, *rest: Any, **_: Any
) -> Any:
    energy, parameters = op.energy, op.get_parameters(rest)
    value: Any = _RejectRounding()(values[0])
    prior, labels = energy.space.log_prior(value.astype("int64")), _as_index(value, energy)
    density = energy.log_prior(labels, parameters) - beta * energy.expression(labels, parameters)
    density = pt.switch(pt.isinf(prior), -np.inf, prior + density)
    if not energy.generative:
        return density
    # PyTensor cancels this against the data's log-density, so the joint never evaluates it.
    return density - pt.sum(_compute_data_terms(energy, values[0], beta, parameters))


@_logprob.register(EvidenceRV)
def _compute_evidence_logp(
    op: EvidenceRV, values: Any, rng: Any, size: Any, labels: Any, beta: Any, *rest: Any, **_: Any
) -> Any:
    return _compute_data_terms(op.energy, labels, beta, op.get_parameters(rest))


def _compute_data_terms(energy: Energy, labels: Any, beta: Any, parameters: Parameters) -> Any:
    """Return the data's log-density: held-out terms, or -beta E if the labels are given.

    `pm.do` removes the labels' log-density, and with it the remainder of E.
    """
    is_given = all(isinstance(root, Constant | SharedVariable) for root in graph_inputs([labels]))
    compute_costs = energy.expression if is_given else energy.pointwise
    return -beta * compute_costs(_as_index(labels, energy), parameters)

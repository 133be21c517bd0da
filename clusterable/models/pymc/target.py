"""Extract the energy, beta and parameters that the samplers need from a PyMC model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import ancestors

from clusterable.errors import InputError, format_names
from clusterable.models.assembly import validate_beta
from clusterable.models.energy import Energy
from clusterable.models.pymc.variables import EvidenceRV, LabelRV


@dataclass(frozen=True)
class Target:
    """A model's label variable, with the inputs of its energy.

    It reads the model's current state, so it reflects `pm.set_data`, `pm.do` and `pm.observe`.
    """

    model: pm.Model
    labels: pt.TensorVariable

    def __post_init__(self) -> None:
        if self._declared.generative and not any(map(self._is_evidence, self.model.observed_RVs)):
            raise InputError(
                f"The data of this {self._declared.name} model were replaced or removed; "
                "build a new model for other data."
            )

    @cached_property
    def energy(self) -> Energy:
        """The energy, with `inferred` limited to parameters that keep their built-in prior."""
        declared = self._declared
        free = tuple(
            name for name in declared.inferred if self._is_builtin(name, self.model.free_RVs)
        )
        return declared if free == declared.inferred else replace(declared, inferred=free)

    @property
    def intervened(self) -> bool:
        """Whether a parameter has been given a value since the model was built."""
        return self.energy is not self._declared

    @property
    def beta(self) -> float:
        """The current inverse temperature."""
        beta = self.labels.owner.inputs[2]
        if isinstance(beta, SharedVariable):
            return validate_beta(float(beta.get_value(borrow=True)))
        return validate_beta(beta if rvs_in_graph(beta) else float(beta.eval(mode="FAST_COMPILE")))

    @property
    def parameters(self) -> dict[str, pt.TensorVariable]:
        return self.labels.owner.op.get_parameters(self.labels.owner.inputs)

    def get_user_terms(self) -> list[pt.TensorVariable]:
        """Return the variables and potentials that the user added to the model."""
        variables = self.model.basic_RVs
        builtin_names = [
            name for name in self._declared.inferred if self._is_builtin(name, variables)
        ]
        builtin = [self.labels, *(self.parameters[name] for name in builtin_names)]
        if self.intervened and self._has_tied_parameters():
            builtin = [self.labels]
        return [
            term
            for term in variables + self.model.potentials
            if not any(term is variable for variable in builtin) and not self._is_evidence(term)
        ]

    def _has_tied_parameters(self) -> bool:
        """Whether one parameter was made a function of another, which no kernel can resample."""
        fixed = set(self._declared.inferred) - set(self.energy.inferred)
        values = self.model.replace_rvs_by_values([self.parameters[name] for name in fixed])
        return bool(set(ancestors(values)) & set(self.model.value_vars))

    def require_no_user_terms(self, caller: str) -> None:
        """Raise `InputError`, naming `caller`, if the model has user-added terms."""
        if user_terms := self.get_user_terms():
            raise InputError(
                f"{caller} cannot account for "
                f"{format_names(term.name for term in user_terms)} in this "
                "model; sample it with pm.sample."
            )

    def build_parameter_reader(self) -> Callable[[dict[str, Any]], np.ndarray]:
        """Compile a function from a PyMC point to the flattened parameters."""
        if not self.energy.shapes:
            return _read_no_parameters
        flat = pt.concatenate([pt.flatten(value) for value in self.parameters.values()])
        return self.model.compile_fn(
            self.model.replace_rvs_by_values([flat])[0],
            inputs=self.model.value_vars,
            on_unused_input="ignore",
            mode="FAST_COMPILE",
        )

    def get_initial_point(self) -> dict[str, np.ndarray]:
        """Return PyMC's initial point, using FAST_COMPILE to avoid compilation."""
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            return self.model.initial_point(random_seed=0)

    def get_initial_parameters(self) -> np.ndarray:
        """Return the flattened parameters at PyMC's initial point."""
        if not self.energy.shapes:
            return np.zeros(0)
        energy, suggested = self.energy, self.energy.suggested_values()
        values = energy.unflatten(self.build_parameter_reader()(self.get_initial_point()))
        return energy.flatten(values | {n: suggested[n] for n in energy.inferred if n in suggested})

    @property
    def _declared(self) -> Energy:
        return self.labels.owner.op.energy

    def _is_builtin(self, parameter: str, variables: list[pt.TensorVariable]) -> bool:
        """Whether the input for `parameter` is still its built-in variable, among `variables`."""
        parameter_input = self.parameters[parameter]
        return any(
            parameter_input is variable and str(variable.name).split("::")[-1] == parameter
            for variable in variables
        )

    def _is_evidence(self, term: pt.TensorVariable) -> bool:
        op = getattr(term.owner, "op", None)
        if not isinstance(op, EvidenceRV) or op.energy is not self._declared:
            return False
        observed: Any = getattr(self.model.rvs_to_values[term], "data", None)
        return observed is op.observed or np.array_equal(observed, op.observed, equal_nan=True)


def _read_no_parameters(point: dict[str, Any]) -> np.ndarray:
    return np.zeros(0)


def get_label_variables(model: pm.Model) -> list[pt.TensorVariable]:
    return [variable for variable in model.free_RVs if isinstance(variable.owner.op, LabelRV)]


def get_target(model: pm.Model | None) -> Target:
    """Return the target of `model`, or of the enclosing model context."""
    model = model if model is not None else pm.Model.get_context(error_if_none=False)
    if not isinstance(model, pm.Model):
        raise InputError(f"Expected a model from cl.models; got {type(model).__name__}.")
    variables = get_label_variables(model)
    if len(variables) != 1:
        raise InputError(
            f"Expected a model with one set of labels from cl.models; got {len(variables)}."
        )
    return Target(model, variables[0])

"""The PyMC step method for labels."""

from dataclasses import replace
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.step_methods.compound import BlockedStep, Competence
from pymc.util import get_value_vars_from_user_vars

from clusterable.errors import InputError, validate_count
from clusterable.inference.evaluation import build_kernel, compute_energies
from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.inference.mcmc.tempering import get_default_sweeps, has_initializer
from clusterable.models.pymc.item_terms import LOG_ZERO, ItemTerms
from clusterable.models.pymc.target import Target, get_label_variables, get_target
from clusterable.models.pymc.variables import LabelRV, get_default_labels
from clusterable.seeds import make_rng

FROZEN_DRAWS = 20
MAX_PERMUTED_LABELS = 12


class LabelStep(BlockedStep):
    """Update the labels of a `cl.models` model with its compiled moves.

    It runs one replica at the current values of `beta` and the other variables, so it composes
    with NUTS. `pm.sample()` assigns it automatically. A chain with the default initial labels
    is reinitialized at random, so that R-hat can detect stuck chains.

    User-added terms are handled exactly if each is a sum over items of a function of one label,
    such as `y ~ Normal(mu[z], sigma)`; they are evaluated k times per draw, and `beta` does not
    scale them. Any other term on the labels raises `InputError`.

    Parameters
    ----------
    vars
        The label variable; by default the model's.
    sweeps
        Sweeps over all the items for each draw.
    model
        A model from `cl.models`; by default the one in the enclosing `with` block.
    rng
        A seed or generator; `pm.sample` sets its own.
    **_
        Options that `pm.sample` passes to every step; they are ignored.

    Examples
    --------
    >>> import networkx as nx
    >>> import pymc as pm
    >>> import clusterable as cl
    >>> with cl.models.modularity(nx.barbell_graph(5, 0), 2):
    ...     step = cl.LabelStep(sweeps=4)  # for pm.sample(step=step)
    >>> [variable.name for variable in step.vars]
    ['z']
    """

    name = "label_step"
    default_blocked = False
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        "energy": (np.float64, []),
        "acceptance_rate": (np.float64, []),
    }

    def __new__(cls, vars: Any = None, **options: Any) -> Any:
        # Unpickling passes `vars`, so only a direct call needs the model context.
        vars = get_label_variables(pm.modelcontext(options.get("model"))) if vars is None else vars
        if isinstance(vars, list | tuple) and not vars:
            get_target(options.get("model"))
        return super().__new__(cls, vars, **options)

    def __init__(
        self,
        vars: Any = None,
        *,
        sweeps: int | None = None,
        model: pm.Model | None = None,
        rng: Any = None,
        **_: Any,
    ) -> None:
        model = pm.modelcontext(model)
        self.vars = get_value_vars_from_user_vars(
            get_label_variables(model) if vars is None else vars, model
        )
        labels = model.values_to_rvs[self.vars[0]]
        if not isinstance(labels.owner.op, LabelRV):
            raise InputError(f"vars must be labels from cl.models, not {self.vars[0].name!r}.")
        self.target = Target(model, labels)
        self.item_terms, energy = ItemTerms(self.target), self.target.energy
        if self.item_terms:
            # The kernels reference this array, and each draw overwrites it in place.
            log_odds = np.zeros((energy.space.n, energy.space.slots))
            energy = replace(energy, space=replace(energy.space, log_odds=log_odds))
        self.read_parameters = self.target.build_parameter_reader()
        self.kernel = CompiledKernel(
            energy, build_kernel(self.target).parameters, learn=False, replicas=1
        )
        self.sweeps = (
            get_default_sweeps(self.kernel) if sweeps is None else validate_count("sweeps", sweeps)
        )
        self.rng = make_rng(rng)
        self.batch: Batch | None = None
        # Freeze fitted initial labels until the parameters adapt, or they would be randomized.
        self.freezes_labels = (
            has_initializer(energy) and bool(energy.shapes) and len(model.free_RVs) > 1
        )
        self.tune, self.frozen_draws_left = True, 0
        # NUTS reports statistics of the same names.
        prefix = "" if len(model.free_RVs) == 1 else f"{self.vars[0].name}_"
        self.stats_dtypes_shapes = {  # type: ignore[misc]
            prefix + name: spec for name, spec in LabelStep.stats_dtypes_shapes.items()
        }
        self.stats_dtypes = [dict.fromkeys(self.stats_dtypes_shapes, np.float64)]

    def reset_tuning(self) -> None:
        self.tune = True

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"batch": None}

    def step(
        self, point: dict[str, np.ndarray]
    ) -> tuple[dict[str, np.ndarray], list[dict[str, Any]]]:
        name, energy = self.vars[0].name, self.target.energy
        # PyMC gives each chain a new generator.
        new_chain = self.batch is None or self.batch.rng is not self.rng
        if self.item_terms:
            if new_chain:
                self.item_terms.locate_items(point)
            self.kernel.energy.space.log_odds[:] = self.item_terms.compute_log_odds(point)
        if self.batch is None or new_chain:
            self.batch = Batch(self.kernel, 1, np.ones(1), self.rng)
        labels = self._initialize_labels(point[name]) if new_chain else point[name]
        self.batch.replicas.labels[0] = labels[:, None]
        self.batch.replicas.parameters[:] = self.read_parameters(point)
        self.frozen_draws_left = (
            FROZEN_DRAWS * self.freezes_labels if new_chain else self.frozen_draws_left - 1
        )
        sweeps = 0 if self.tune and self.frozen_draws_left > 0 else self.sweeps
        record = self.batch.run_sweeps(np.array([self.target.beta]), sweeps, stored_rungs=1)
        updates = self.sweeps * max(len(energy.space.movable), 1)
        stats = record.energy.item(), record.changed.item() / updates
        drawn = record.labels.ravel().astype(energy.space.dtype)
        return point | {name: drawn}, [dict(zip(self.stats_dtypes_shapes, stats, strict=True))]

    def _initialize_labels(self, current: np.ndarray) -> np.ndarray:
        """Return new labels, or `current` if user-specified or if the new ones are infeasible."""
        if not np.array_equal(current, get_default_labels(self.target.energy)):
            return current
        log_odds = self.kernel.energy.space.log_odds
        if self.freezes_labels:  # ignore user terms: unfitted, they could override known labels
            fitted = CompiledKernel(self.target.energy).draw_initial_labels(self.rng)
            initial = self._permute_to_priors(fitted)
        else:
            initial = self.kernel.draw_initial_labels(self.rng)
        infeasible = (
            len(log_odds) and (log_odds[np.arange(len(initial)), initial] < LOG_ZERO / 2).any()
        )
        return current if infeasible else initial

    def _permute_to_priors(self, labels: np.ndarray) -> np.ndarray:
        """Swap labels greedily to fit the initial parameters, since priors may differ by group."""
        space = self.kernel.energy.space
        if space.k is None or space.k > MAX_PERMUTED_LABELS or space.sizes is not None:
            return labels
        free = sorted(set(range(space.k)) - set(space.known))
        while True:
            swaps = (
                np.select([labels == a, labels == b], [b, a], labels)
                for a, b in combinations(free, 2)
            )
            rows = [labels, *swaps]
            energies = compute_energies(self.kernel, rows)
            if not energies.min() < energies[0] - 1e-6:
                return labels
            labels = rows[energies.argmin()]

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Competence:
        return Competence.IDEAL if isinstance(var.owner.op, LabelRV) else Competence.INCOMPATIBLE

"""Register all kernels, and the initial labels that need a search of their own."""

import importlib
import pkgutil
from functools import lru_cache
from typing import Any

import numpy as np

from clusterable.inference import moves
from clusterable.inference.moves.protocol import find_initial_labels
from clusterable.inference.optimize.hierarchy import find_hierarchy
from clusterable.models.blockmodels.collapsed import CollapsedEnergy
from clusterable.models.blockmodels.energy import BlockEnergy

for _module in pkgutil.iter_modules(moves.__path__):
    importlib.import_module(f"{moves.__name__}.{_module.name}")


@find_initial_labels.register
def _find_block_labels(energy: BlockEnergy, rng: np.random.Generator) -> np.ndarray | None:
    """Start from a fitted model: from random labels, affinities take thousands of sweeps."""
    k = energy.space.slots
    if not {"affinity", "c_in", "c_out"} & set(energy.random):
        return None
    labels = _fit_labels(energy) if energy.start is None else energy.start
    sizes = np.ones(k) if energy.given_sizes is None else energy.given_sizes
    rank = np.argsort(np.argsort(-np.bincount(labels, minlength=k), kind="stable"))
    return np.argsort(-sizes, kind="stable")[rank][labels]


@lru_cache(maxsize=1)
def _fit_labels(energy: BlockEnergy) -> np.ndarray:
    from clusterable.inference.selection.sbm.learn import learn_sbm  # other models do not need it

    options: Any = {"degree_corrected": energy.degree_corrected, "weights": energy.weights}
    return learn_sbm(energy.data, energy.space.k, **options, cores=1, random_seed=0).codes


@find_initial_labels.register
def _find_collapsed_labels(energy: CollapsedEnergy, rng: np.random.Generator) -> np.ndarray:
    """Run an independent search per chain, so that chains can start in different modes."""
    if energy.start is not None:
        return energy.start
    options: Any = {"degree_corrected": energy.degree_corrected, "weights": energy.weights}
    options |= {"max_k": energy.space.slots, "nested": False, "effort": 0}
    return find_hierarchy(energy.data, energy.space.k, **options, random_seed=rng).levels[0]

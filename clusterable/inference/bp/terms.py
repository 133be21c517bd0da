"""The pairwise form of each energy that belief propagation supports."""

from functools import singledispatch
from typing import NamedTuple

import numpy as np
from scipy import sparse

from clusterable.errors import InputError
from clusterable.models.blockmodels.energy import BlockEnergy
from clusterable.models.blockmodels.likelihood import compute_pair_terms
from clusterable.models.blockmodels.planted_partition import PlantedEnergy
from clusterable.models.energy import Energy
from clusterable.models.potts import PottsEnergy


class PairwiseTerms(NamedTuple):
    """E = constant + sum_{i<j} (weights_ij coupling + m_i m_j dense_coupling)[z_i, z_j].

    m is `node_weights`.
    """

    weights: sparse.csr_array
    coupling: np.ndarray
    node_weights: np.ndarray
    dense_coupling: np.ndarray
    constant: float
    log_sizes: np.ndarray
    affinity: np.ndarray | None = None  # of a block model, whose free energy has a sparse limit


@singledispatch
def get_pairwise_terms(energy: Energy, parameters: dict[str, np.ndarray]) -> PairwiseTerms:
    """Return the energy's terms at `parameters`."""
    raise InputError(f"Belief propagation requires a pairwise model; got {energy.name}.")


@get_pairwise_terms.register
def _get_potts_terms(energy: PottsEnergy, parameters: dict[str, np.ndarray]) -> PairwiseTerms:
    identity, log_sizes = np.eye(energy.space.slots), np.zeros(energy.space.slots)
    dense_coupling = energy.repulsion * identity
    return PairwiseTerms(
        energy.weights, identity, energy.masses, dense_coupling, energy.constant, log_sizes
    )


@get_pairwise_terms.register
def _get_planted_terms(energy: PlantedEnergy, parameters: dict[str, np.ndarray]) -> PairwiseTerms:
    edge, pair = compute_pair_terms(energy.matrix, energy.space.n, poisson=False)
    log_sizes = np.zeros(energy.space.slots)
    return PairwiseTerms(energy.edges, edge, energy.masses, pair, 0.0, log_sizes, energy.matrix)


@get_pairwise_terms.register
def _get_block_terms(energy: BlockEnergy, parameters: dict[str, np.ndarray]) -> PairwiseTerms:
    if energy.data.directed or energy.weights != "ignored":
        raise InputError(
            "Belief propagation requires a block model with directed=False, weights=False; got "
            f"directed={energy.data.directed}, weights={energy.weights!r}."
        )
    affinity, node_weights = energy.affinity(parameters), energy.propensity[0]
    edge, pair = compute_pair_terms(affinity, energy.space.n, energy.poisson)
    log_sizes = np.zeros(energy.space.slots) if energy.tied else np.log(parameters["sizes"])
    return PairwiseTerms(
        energy.edges, edge, node_weights, pair, energy.constant, log_sizes, affinity
    )

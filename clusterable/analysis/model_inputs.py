"""Model validation and conversion shared by the certificates and the routes."""

from typing import Any

import numpy as np
import pymc as pm
from scipy import sparse

from clusterable.errors import InputError
from clusterable.inference.optimize.sdp import require_sdp_size
from clusterable.models.energy import Energy
from clusterable.models.pymc.target import Target, get_target
from clusterable.models.space import LabelSpace


def get_plain_target(model: pm.Model | None, caller: str) -> Target:
    """Return the model's energy and beta, rejecting any prior information but known labels."""
    target = get_target(model)
    target.require_no_user_terms(caller)
    space = target.energy.space
    if space.links.nnz or len(space.log_odds):
        raise InputError(f"{caller} supports only known labels; got likely labels or linked pairs.")
    if target.energy.inferred:
        raise InputError(
            f"{caller} requires a fixed value for {', '.join(target.energy.inferred)}."
        )
    return target


def compute_pair_weights(energy: Energy, caller: str) -> np.ndarray:
    """Return each pair's energy decrease when in one cluster, within the SDP's size limit."""
    if energy.pair_form != "sum":
        raise InputError(f"{caller} requires a model that is a sum over pairs; got {energy.name}.")
    require_sdp_size(energy.space.n)
    return -energy.pair_costs().matrix


def contract_known_items(
    weights: sparse.csr_array, known: np.ndarray
) -> tuple[np.ndarray, sparse.csr_array]:
    """Contract the items of each known label to one node, with negative weights between these.

    `weights` is each pair's energy decrease when in one cluster. Returns each item's new index and
    the new weights. For clusterings that respect the known labels the energy shifts by a constant,
    so any bound on the contracted problem holds for them.
    """
    n = len(known)
    merged_into = np.unique(np.where(known >= 0, known, n + np.arange(n)), return_inverse=True)[1]
    members = sparse.csr_array((np.ones(n), (np.arange(n), merged_into)))
    merged = (members.T @ weights @ members).tolil()
    merged.setdiag(0)
    known_codes = np.arange(len(np.unique(known[known >= 0])))
    # The penalty exceeds what either node could gain from the rest by joining the other.
    abs_degrees = abs(merged.tocsr()).sum(axis=1)[known_codes]
    merged[np.ix_(known_codes, known_codes)] = -np.add.outer(abs_degrees, abs_degrees) * (
        known_codes[:, None] != known_codes
    )
    return merged_into, merged.tocsr()


def has_size_constraints(space: LabelSpace, weights: Any) -> bool:
    """Return whether cluster size constraints can affect the optimum for these pair `weights`.

    Without positive weights, leaving a cluster empty never lowers the energy.
    """
    return space.sizes is not None or (space.nonempty and weights.max() > 0)

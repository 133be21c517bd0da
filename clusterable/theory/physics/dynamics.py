"""Glauber dynamics of the Ising model, for studying relaxation to equilibrium."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from clusterable._numba.decorators import kernel
from clusterable.data.convert import as_graph
from clusterable.errors import InputError
from clusterable.inference.runtime.parallel import run_jobs
from clusterable.models.encoding import order_labels
from clusterable.seeds import make_rng


def glauber(
    data: Any,
    beta: float,
    *,
    sweeps: int = 1000,
    start: Any = None,
    chains: int = 1,
    cores: int = 1,
    random_seed: Any = None,
) -> xr.Dataset:
    """Simulate the Ising model in time, resampling one random spin at each step.

    The energy is -sum w_ij s_i s_j over edges. A step picks a node uniformly and sets it to +1 with
    probability 1 / (1 + exp(-2 beta h)), where h is the weighted sum of its neighbors' spins.
    `cl.sample(cl.models.ising(...))` equilibrates much faster, but its dynamics are not physical.

    Parameters
    ----------
    data
        A graph; weights may be signed.
    beta
        The inverse temperature.
    sweeps
        The number of sweeps. A sweep is n steps and takes O(edges) time.
    start
        +1 or -1, for all nodes or for each; random by default.
    chains
        The number of independent chains.
    cores
        The number of cores. The result does not depend on it.
    random_seed
        Seed for reproducible results.

    Returns
    -------
    xarray.Dataset
        `magnetisation` (the mean spin) and `energy` by chain and sweep, from sweep 0, and the last
        `spins` of each chain.

    Examples
    --------
    >>> import networkx as nx
    >>> import clusterable as cl
    >>> run = cl.physics.glauber(nx.complete_graph(20), beta=1, start=1, sweeps=50, random_seed=0)
    >>> float(run.magnetisation.min())  # at this low temperature no spin flips
    1.0
    """
    graph = as_graph(data, "glauber")
    if not 0 <= beta < np.inf or min(sweeps, chains) < 1:
        raise InputError(
            "beta must be finite and at least 0, and sweeps and chains at least 1; got "
            f"beta={beta}, sweeps={sweeps}, chains={chains}."
        )
    if start is not None:
        initial_spins = np.full(len(graph.items), start) if np.isscalar(start) else start
        start = order_labels(initial_spins, graph.items)
        if not np.isin(start, (-1, 1)).all():
            raise InputError(f"start must contain only +1 and -1; got {start}.")
    generators = make_rng(random_seed).spawn(chains)
    jobs = [(graph.adjacency, float(beta), sweeps, start, rng) for rng in generators]
    runs = run_jobs(_run_chain, jobs, cores)
    histories, spins = map(np.array, zip(*runs, strict=True))
    return xr.Dataset(
        {
            "magnetisation": (("chain", "sweep"), histories[:, :, 0] / len(graph.items)),
            "energy": (("chain", "sweep"), histories[:, :, 1]),
            "spins": (("chain", "item"), spins),
        },
        coords={"sweep": np.arange(sweeps + 1), "item": graph.items.to_flat_index()},
    )


def _run_chain(
    adjacency: sparse.csr_array,
    beta: float,
    sweeps: int,
    start: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    spins = (rng.choice((-1, 1), adjacency.shape[0]) if start is None else start).astype(np.int8)
    fields = adjacency @ spins
    history = np.empty((sweeps + 1, 2))
    history[0] = spins.sum(), -fields @ spins / 2
    _run_sweeps(
        adjacency.indptr, adjacency.indices, adjacency.data, beta, spins, fields, history, rng
    )
    return history, spins


@kernel
def _run_sweeps(
    offsets: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    beta: float,
    spins: np.ndarray,
    fields: np.ndarray,
    history: np.ndarray,
    rng: np.random.Generator,
) -> None:
    spin_sum, energy = history[0, 0], history[0, 1]
    for sweep in range(1, len(history)):
        for _ in range(len(spins)):
            node = int(rng.random() * len(spins))
            energy_delta = 2 * spins[node] * fields[node]
            if rng.random() * (1 + np.exp(beta * energy_delta)) < 1:
                spins[node] = -spins[node]
                spin_sum += 2 * spins[node]
                energy += energy_delta
                for edge in range(offsets[node], offsets[node + 1]):
                    fields[neighbors[edge]] += 2 * spins[node] * weights[edge]
        history[sweep, 0], history[sweep, 1] = spin_sum, energy

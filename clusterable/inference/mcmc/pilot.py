"""A pilot run that sets the sweeps per draw, for kernels whose moves can cross between modes.

Their mixing times vary a hundredfold, so a fixed length would waste time or fail to converge. The
pilot's draws are discarded, so the choice does not bias the diagnostics.
"""

from typing import NamedTuple

import numpy as np

from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.inference.mcmc.ladder import TARGET_SPACING
from clusterable.inference.moves.protocol import SamplerDefaults
from clusterable.inference.runtime.versions import az

PILOT_DRAWS = 100
MIN_RELIABLE_ESS = 15  # per chain; a smaller estimate only shows that the pilot was too short
TARGET_ESS = 75  # per chain
MAX_BETA_STEP = 0.1  # relative beta step; applies when frozen labels have no heat capacity


class PilotResult(NamedTuple):
    betas: np.ndarray
    sweeps: int
    starts: np.ndarray  # final labels of each independently initialized chain


def run_pilot(
    kernel: CompiledKernel,
    beta: float,
    chains: int,
    defaults: SamplerDefaults,
    rng: np.random.Generator,
) -> PilotResult:
    """Run untempered chains, tripling the sweeps each round until the ESS estimate is reliable."""
    batch, rungs = Batch(kernel, chains, np.array([beta]), rng), defaults.rungs if beta else 1
    batch.set_labels([kernel.draw_initial_labels(rng) for _ in range(chains)])
    if defaults.max_sweeps == 1 and rungs == 1:
        return PilotResult(np.array([beta]), 1, batch.get_labels())
    sweeps = -(-defaults.max_sweeps // 16)
    min_sweeps = sweeps  # lower bound, since the pilot may miss a rarely visited mode
    batch.run_sweeps(np.ones(PILOT_DRAWS // 2), sweeps)
    while True:
        record = batch.run_sweeps(np.ones(PILOT_DRAWS), sweeps, stored_rungs=1)
        energy = record.energy[..., 0]
        pair_counts = np.apply_along_axis(
            lambda row: np.sum(np.bincount(row) ** 2), 2, record.labels[:, :, 0]
        )
        ess = min(_estimate_ess(energy), _estimate_ess(pair_counts)) / chains
        required_sweeps = int(np.ceil(TARGET_ESS * PILOT_DRAWS * sweeps / (ess * defaults.draws)))
        if ess >= MIN_RELIABLE_ESS or 2 * sweeps > defaults.max_sweeps:
            break
        sweeps *= 3
    step = TARGET_SPACING / max(beta * energy.std(axis=1).mean(), TARGET_SPACING / MAX_BETA_STEP)
    betas = beta * (1 + step) ** np.arange(1.0 - (rungs or 1), 1)
    sweeps = min(max(required_sweeps, 2 * min_sweeps - 1), defaults.max_sweeps)
    return PilotResult(betas, sweeps, batch.get_labels())


def _estimate_ess(values: np.ndarray) -> float:
    varies = np.ptp(values) > 1e-9 * np.abs(values).max()
    return float(az.ess(values, method="mean")) if varies else values.size

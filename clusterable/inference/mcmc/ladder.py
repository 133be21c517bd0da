"""Select the temperatures for parallel tempering.

Adjacent rungs at a distance d = sqrt(increase in beta x decrease in mean energy) swap with
probability about erfc(d / 2). Unlike a measured swap rate, d does not saturate, so spacing rungs
evenly in d converges in a few iterations.
"""

import numpy as np

from clusterable.inference.mcmc.batch import Batch, CompiledKernel

TARGET_SPACING = 1.4  # swap rate about 1/3
MAX_SPACING = 2.2  # swap rate about 1/8
MAX_TRIES_PER_LABEL = 5  # SIMD sweeps equivalent to one sweep of a serial kernel


def _compute_distances(betas: np.ndarray, mean_energy: np.ndarray) -> np.ndarray:
    """Return each rung's distance from the hottest rung."""
    energy_drops = np.maximum(-np.diff(mean_energy), 0)
    steps = np.sqrt(np.diff(betas) * energy_drops)
    return np.concatenate([[0], np.cumsum(steps + 1e-3 * steps.mean() + 1e-9)])


def respace_ladder(
    betas: np.ndarray, mean_energy: np.ndarray, rungs: int, span: float = np.inf
) -> np.ndarray:
    """Return `rungs` betas evenly spaced in distance, within `span` of the coldest rung."""
    distance = _compute_distances(betas, mean_energy)
    positions = np.linspace(max(distance[-1] - span, 0), distance[-1], rungs)
    # arcsinh makes the interpolation geometric well above the smallest positive beta.
    scale = betas[betas > 0][0]
    spaced = scale * np.sinh(np.interp(positions, distance, np.arcsinh(betas / scale)))
    spaced[-1] = betas[-1]
    return spaced


def build_ladder(
    kernel: CompiledKernel,
    beta: float,
    sweeps: int,
    rng: np.random.Generator,
    max_rungs: int | None = None,
) -> np.ndarray:
    """Build a ladder that ends at `beta`, from a pilot run of about `sweeps` sweeps.

    It starts at 0 unless that needs more than `max_rungs` rungs at a usable swap rate. A longer
    ladder gives no round trips. With many groups it is also expensive, so if `max_rungs` is None
    tempering is then disabled and the result is `[beta]`.
    """
    if beta == 0 or (kernel.energy.space.slots == 1 and not kernel.energy.inferred):
        return np.array([beta])
    rung_limit = max_rungs or (64 if kernel.vector else 16)
    pilot_rungs = 32 if kernel.vector else min(rung_limit, 12)
    batch = Batch(kernel, 1, np.zeros(pilot_rungs), rng)
    batch.randomize_labels()
    energy_std = batch.run_sweeps(np.ones(2), 1).energy.std()
    min_beta = min(beta / pilot_rungs, 1 / energy_std if energy_std else np.inf)
    betas = np.concatenate([[0], np.geomspace(min_beta, beta, pilot_rungs - 1)])
    for _ in range(4):
        batch.ladder.betas[:] = measured = betas
        length = max(sweeps // 4, 6)
        mean_energy = batch.run_sweeps(np.ones(length), 1).energy[0, length // 3 :].mean(axis=0)
        betas = respace_ladder(measured, mean_energy, pilot_rungs)
    rungs = max(int(np.ceil(_compute_distances(measured, mean_energy)[-1] / TARGET_SPACING)) + 1, 3)
    if (
        rungs > rung_limit
        and max_rungs is None
        and kernel.tries_per_label > MAX_TRIES_PER_LABEL
        and kernel.to_serial()
    ):
        return np.array([beta])
    if kernel.vector:
        rungs = max(8, 2 ** round(np.log2(rungs)))  # a power of two fills the lanes exactly
    rungs = min(rungs, rung_limit)
    return respace_ladder(measured, mean_energy, rungs, MAX_SPACING * (rungs - 1))

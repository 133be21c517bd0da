"""Simulated annealing of a batch of replicas."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clusterable.inference.mcmc.batch import Batch, CompiledKernel
from clusterable.inference.mcmc.tempering import CHUNK_NANOSECONDS, has_initializer

GENERATIONS = 16
QUENCH_FACTOR = 30  # Final beta, as a multiple of the freezing beta.


@dataclass(frozen=True)
class BetaRange:
    """The range of beta from the first substantial decrease in energy to freezing."""

    hot: float
    cold: float

    def build_schedule(self, sweeps: int) -> np.ndarray:
        """Return betas that randomize, cool slowly mid-range (where basins form), and quench."""
        warm, cool = self.hot * (self.cold / self.hot) ** np.array([0.4, 0.7])
        return np.concatenate(
            [
                np.zeros(2),
                np.geomspace(self.hot, warm, sweeps // 10),
                np.linspace(warm, cool, sweeps - sweeps // 5),
                np.geomspace(cool, 2 * self.cold, sweeps // 10),
                np.full(2 + sweeps // 50, QUENCH_FACTOR * self.cold),
            ]
        )


class Annealer:
    """A batch of replicas that tracks the lowest energy visited."""

    def __init__(self, engine: CompiledKernel, rng: np.random.Generator) -> None:
        self.engine = engine
        self.count = engine.width if engine.vector else 4
        self.batch = Batch(engine, self.count, np.ones(1), rng)
        self.batch.randomize_labels()
        self.has_initializer = has_initializer(engine.energy)

    @property
    def best_energy(self) -> float:
        return float(self.batch.best.energy[0])

    @property
    def best_labels(self) -> np.ndarray:
        return self.batch.canonicalize_labels(self.batch.best.labels.copy())

    @property
    def energies(self) -> np.ndarray:
        """The replicas' current energies."""
        return self.batch.replicas.energy[: self.count]

    def find_beta_range(self) -> BetaRange:
        """Estimate the range from the mean energy in a fast anneal over many decades of beta."""
        hot_energies = self.batch.run_sweeps(np.zeros(4), 1).energy[:, :, 0]
        initial_energy, energy_std = hot_energies.mean(), hot_energies.std()
        if not energy_std > 1e-12 * abs(initial_energy):
            energy_std = 1e-3 * abs(initial_energy) or 1.0
        # A pair sum decreases by about sqrt(n) standard deviations in total, so skip smaller betas.
        energy = self.engine.energy
        hottest_beta = (
            0.1 / energy_std * (np.sqrt(energy.space.n) if energy.pair_form == "sum" else 1)
        )
        betas, means = hottest_beta * 1.2 ** np.arange(512), np.zeros(0)
        sweeps = 1 + min(self.engine.tries_per_label, 16) // 4
        for first in range(0, len(betas), 8):
            energies = self.batch.run_sweeps(betas[first : first + 8], sweeps).energy[:, :, 0]
            means = np.concatenate([means, energies.mean(axis=0)])
            increased = np.diff(energies) > 1e-9 * min(energy_std, abs(means[-1]))
            # For large n the energy also decreases monotonically at small beta; require a plateau.
            is_plateau = means[first] - means[-1] <= 0.05 * (initial_energy - means[-1])
            if is_plateau and not increased.any() and betas[first] * energy_std > 10:
                break
        while True:
            progress = (initial_energy - means) / max(
                initial_energy - means.min(), 1e-12 * energy_std
            )
            hot = betas[max(np.argmax(progress > 0.4) - 2, 0)]
            beta_range = BetaRange(hot, max(betas[np.argmax(progress >= 0.992)], 3 * hot))
            # An outlier or heavy edge freezes at a much smaller beta; if so, repeat for the rest.
            frozen = np.searchsorted(betas, QUENCH_FACTOR * beta_range.cold)
            if frozen >= len(means) or means[frozen] - means.min() <= 0.05 * abs(means.min()):
                return beta_range
            betas, means, initial_energy, energy_std = (
                betas[frozen:],
                means[frozen:],
                means[frozen],
                0.0,
            )

    def run_annealing(self, beta_range: BetaRange, sweeps: int) -> None:
        """Run one annealing schedule on every replica."""
        self._run_schedule(beta_range.build_schedule(sweeps), -np.inf, lambda: False)

    def anneal_population(
        self, beta_range: BetaRange, sweeps: int, target: float, should_stop: Callable[[], bool]
    ) -> None:
        """Anneal, periodically replacing the worst quarter of the lanes by the best quarter.

        This reaches low energies several times faster, but the replicas are not independent.
        """
        replicas, quarter = self.batch.replicas, self.count // 4
        for part in np.array_split(
            beta_range.build_schedule(sweeps), min(GENERATIONS, sweeps // 10 + 1)
        ):
            self._run_schedule(part, target, should_stop)
            if should_stop():
                return
            if self.engine.vector:
                order = np.argsort(self.energies)
                best, worst = order[:quarter], order[-quarter:]
                replicas.labels[..., worst] = replicas.labels[..., best]
                replicas.parameters[worst] = replicas.parameters[best]

    def quench_initial_labels(
        self,
        beta_range: BetaRange,
        count: int,
        target: float = -np.inf,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        """Quench `count` labelings from the kernel's initialization heuristic."""
        self.batch.set_labels(
            [self.engine.draw_initial_labels(self.batch.rng) for _ in range(min(count, self.count))]
        )
        self._run_schedule(beta_range.cold * np.geomspace(3, 1e4, 16), target, should_stop)

    def _run_schedule(
        self, schedule: np.ndarray, target: float, should_stop: Callable[[], bool]
    ) -> None:
        chunk_size = max(int(CHUNK_NANOSECONDS // self.engine.estimate_work(self.count)), 8)
        for first in range(0, len(schedule), chunk_size):
            if not should_stop():
                self.batch.run_sweeps(schedule[first : first + chunk_size], 1, target=target)

"""The cavity equations on a grid of integer fields, solved by a damped Newton iteration.

A neighbor with field g sends g clipped to the edge weight, negated across groups, and a node's
field is the sum of its incoming messages. The iteration therefore depends only on the field's CDF
at -W, ..., W - 1, where W is the larger weight; those 2W values are the state.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from clusterable.errors import InputError
from clusterable.theory.cavity.solution import Solution

MAX_RATIO_TERM = 128
MAX_STEPS = 500
TOLERANCE = 1e-13


@dataclass(frozen=True)
class Equations:
    """`rates[v, g]` is the mean number of messages v if every neighbor has the field g.

    Both indices run over -W, ..., W. A labeled neighbor acts like the field W.
    """

    rates: np.ndarray
    rho: float

    @classmethod
    def from_ensemble(
        cls, alpha: float, gamma: float, rho: float, J: float, K: float
    ) -> "Equations":
        """Build the equations for one graph ensemble."""
        # With one edge type use unit weights: rounding errors would grow on unused grid points.
        within, between = round_weight_ratio(J, K, alpha + gamma) if alpha and gamma else (1, 1)
        width = max(within, between)
        fields = np.arange(-width, width + 1)
        rates = np.zeros((len(fields), len(fields)))
        rates[width + fields.clip(-within, within), width + fields] += alpha
        rates[width - fields.clip(-between, between), width + fields] += gamma
        rates[width] = 0
        return cls(rates, rho)

    @property
    def width(self) -> int:
        """W, the larger weight."""
        return len(self.rates) // 2

    def solve(self) -> Solution:
        """Return the fixed point reached from the true labels."""
        negative, not_positive = self._find_fixed_point()[self.width - 1 : self.width + 1]
        return Solution(m=float(1 - not_positive - negative), q=float(1 - not_positive + negative))

    def compute_bias_growth(self) -> float:
        """Return the per-iteration growth factor of a small bias at the symmetric solution."""
        unbiased = replace(self, rates=(self.rates + self.rates[::-1]) / 2)._find_fixed_point()
        # An odd perturbation of the probabilities is an even perturbation of the CDF.
        below, above = np.hsplit(self._iterate_state(unbiased)[1][: self.width], 2)
        return float(np.linalg.eigvals(below + above[:, ::-1]).real.max())

    def _find_fixed_point(self) -> np.ndarray:
        """Integrate d(state)/dt = image - state by implicit steps that tend to Newton steps.

        The damping exceeds every growth rate, so that unstable fixed points are repelling.
        """
        state = np.zeros(2 * self.width)
        for _ in range(MAX_STEPS):
            image, jacobian = self._iterate_state(state)
            residual = np.abs(image - state).max()
            if residual < TOLERANCE:
                return image
            damping = residual + 2 * max(np.linalg.eigvals(jacobian).real.max() - 1, 0)
            step = np.linalg.solve((1 + damping) * np.eye(len(state)) - jacobian, image - state)
            state = np.maximum.accumulate((state + step).clip(0, 1))
        raise ArithmeticError(f"The cavity equations did not converge in {MAX_STEPS} steps.")

    def _iterate_state(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state after one iteration, and its Jacobian."""
        values = np.arange(-self.width, self.width + 1)
        neighbor_pmf = (1 - self.rho) * np.diff(state, prepend=0, append=1)
        neighbor_pmf[-1] += self.rho
        cdf = _compute_compound_poisson_cdf(values, self.rates @ neighbor_pmf)
        points = values[:-1] + len(cdf) // 2
        image = cdf[points]
        # Raising the rate of message v moves probability to fields that are v higher.
        rate_jacobian = cdf[points[:, None] - values] - image[:, None]
        return image, rate_jacobian @ np.diff(self.rates, axis=1) * (self.rho - 1)


def round_weight_ratio(J: float, K: float, degree: float) -> tuple[int, int]:
    """Return small integers that order sums of weights as J and K do, at mean degree `degree`.

    Ground states depend only on whether a J exceeds b K for counts of edges a and b. Descending
    the Stern-Brocot tree finds J : K itself, or a ratio that agrees with it on all likely counts.
    """
    max_likely_count = max(40, degree + 3 * math.sqrt(degree))
    lower, upper = (0, 1), (1, 0)
    while True:
        within, between = lower[0] + upper[0], lower[1] + upper[1]
        if math.isclose(within * K, between * J) or max(within, between) > max_likely_count:
            return within, between
        if max(within, between) > MAX_RATIO_TERM:
            raise InputError(
                f"At mean degree {degree:g}, J : K must be a ratio of integers up to "
                f"{MAX_RATIO_TERM}; got {J:g} : {K:g}. population_dynamics accepts any weights."
            )
        if within * K < between * J:
            lower = within, between
        else:
            upper = within, between


def _compute_compound_poisson_cdf(values: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """P(sum of Poisson(rates) copies of `values` <= h), with h = 0 at the middle index."""
    radius = abs(values @ rates) + 10 * math.sqrt(values**2 @ rates) + 16 * values[-1]
    size = 2 * fft.next_fast_len(int(radius), real=True)
    jumps = np.zeros(size)
    jumps[values] = rates
    spectrum = fft.rfft(jumps)
    return fft.fftshift(fft.irfft(np.exp(spectrum - spectrum[0]))).cumsum().clip(0, 1)

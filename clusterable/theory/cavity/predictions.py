"""Overlaps, thresholds and the labels needed, from the cavity equations."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from clusterable.errors import InputError
from clusterable.models.simulate.planted_bisection import check_ensemble
from clusterable.theory.cavity.equations import Equations
from clusterable.theory.cavity.solution import Solution

MAX_DEGREE = 10_000


def solve(alpha: float, gamma: float, rho: float = 0, J: float = 1, K: float = 1) -> Solution:
    """Predict how well the optimal bisections of a large random graph recover its two groups.

    A node's field is its preference for its true group. It is distributed as a sum of
    Poisson(alpha) terms clip(g, J) minus a sum of Poisson(gamma) terms clip(g, K), where each g is
    infinite with probability rho and otherwise another such field. Then m is
    P(field > 0) - P(field < 0), and q is P(field != 0).

    The result is deterministic and takes a few dozen Fourier transforms. Weights that are not in a
    ratio of small integers are replaced by ones that order all likely sums identically. The mean
    degree alpha + gamma can be up to 10,000.

    Parameters
    ----------
    alpha
        A node's mean number of links inside its group.
    gamma
        A node's mean number of links to the other group.
    rho
        The fraction of the labels that is known.
    J, K
        The weight of a link inside a group, and of one across.

    Returns
    -------
    Solution

    References
    ----------
    Allahverdyan, Ver Steeg and Galstyan (2010), Community detection with and without prior
    information.

    Examples
    --------
    >>> import clusterable as cl
    >>> result = cl.cavity.solve(alpha=4, gamma=1, rho=0.2)
    >>> round(result.m, 4), round(result.q, 4)
    (0.7321, 0.8912)
    """
    return _build_equations(alpha, gamma, rho, J, K).solve()


def threshold(gamma: float, rho: float = 0, J: float = 1, K: float = 1) -> float:
    """The `alpha` above which the ground states overlap positively with the true groups.

    Without labels this is a phase transition: the symmetric solution becomes unstable. For any
    `rho` > 0 it is only the sign change of m, which is far lower: alpha = gamma if J = K.

    Parameters
    ----------
    gamma
        A node's mean number of links to the other group.
    rho
        The fraction of the labels that is known.
    J, K
        The weight of a link inside a group, and of one across.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> round(cl.cavity.threshold(gamma=1), 3), round(cl.cavity.threshold(gamma=1, rho=0.01), 3)
    (3.41, 1.0)
    """
    check_ensemble(0, gamma, rho, J, K)
    if gamma == 0:
        return 0.0 if rho else 1.0  # without labels, the threshold of the giant component

    def compute_residual(alpha: float) -> float:
        equations = _build_equations(alpha, gamma, rho, J, K)
        return equations.solve().m if rho else equations.compute_bias_growth() - 1

    low, high = 0.0, gamma + 1.0
    while compute_residual(high) <= 0:
        low, high = high, 1.5 * high
    return _find_root(compute_residual, low, high)


def labels_needed(error: float, alpha: float, gamma: float, J: float = 1, K: float = 1) -> float:
    """The smallest fraction `rho` of known labels for which `solve(...).error` is at most `error`.

    Returns 0 if no labels are needed, and `inf` if no fraction suffices, because a node can be
    misclassified even when all its neighbors are known. `solve(alpha, gamma, 1).error` is that
    lower bound.

    Parameters
    ----------
    error
        The target error rate on the unlabeled nodes, at most 1/2.
    alpha
        A node's mean number of links inside its group.
    gamma
        A node's mean number of links to the other group.
    J, K
        The weight of a link inside a group, and of one across.

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterable as cl
    >>> cl.cavity.labels_needed(error=0.25, alpha=4, gamma=1)
    0.0
    >>> cl.cavity.labels_needed(error=0.01, alpha=4, gamma=1)
    inf
    """
    if not 0 <= error <= 0.5:
        raise InputError(f"error must be in [0, 0.5]; got {error}.")

    def compute_residual(rho: float) -> float:
        return solve(alpha, gamma, rho, J, K).error - error

    if compute_residual(0) <= 0:
        return 0.0
    # With unequal weights the error need not be monotone in rho, so bracket the first root.
    for low, high in pairwise(np.linspace(0, 1, 17)):
        if compute_residual(high) <= 0:
            return _find_root(compute_residual, low, high)
    return np.inf


def phase_diagram(
    alpha: ArrayLike, gamma: ArrayLike, rho: ArrayLike = 0, J: ArrayLike = 1, K: ArrayLike = 1
) -> xr.Dataset:
    """`m`, `q` and `error` on a grid, with a dimension for each argument that is a sequence.

    Plot it with xarray: `.m.plot()` for a map over two arguments, `.m.plot(hue="rho")` for curves.

    Parameters
    ----------
    alpha, gamma, rho, J, K
        As for `solve`, each a number or a sequence.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> import clusterable as cl
    >>> diagram = cl.cavity.phase_diagram(alpha=[2, 3, 4], gamma=1, rho=[0, 0.05])
    >>> round(float(diagram.m.sel(alpha=3, rho=0.05)), 3)
    0.226
    """
    arguments = {"alpha": alpha, "gamma": gamma, "rho": rho, "J": J, "K": K}
    axes = {name: np.ravel(values).astype(float) for name, values in arguments.items()}
    solutions = [solve(*point) for point in product(*axes.values())]
    shape = [len(values) for values in axes.values()]
    variables = {
        name: (list(axes), np.reshape([getattr(solution, name) for solution in solutions], shape))
        for name in ("m", "q", "error")
    }
    scalars = [name for name, values in arguments.items() if np.ndim(values) == 0]
    return xr.Dataset(variables, coords=axes).squeeze(scalars)


def _build_equations(alpha: float, gamma: float, rho: float, J: float, K: float) -> Equations:
    check_ensemble(alpha, gamma, rho, J, K)
    if not all(map(np.isscalar, (J, K))):
        raise InputError(
            f"J and K must be numbers; got J={J!r}, K={K!r}. population_dynamics accepts "
            "distributions."
        )
    if alpha + gamma > MAX_DEGREE:
        raise InputError(f"alpha + gamma must be at most {MAX_DEGREE:,}; got {alpha + gamma:g}.")
    return Equations.from_ensemble(alpha, gamma, rho, J, K)


def _find_root(function: Callable[[float], float], low: float, high: float) -> float:
    return float(brentq(function, low, high, xtol=1e-9))

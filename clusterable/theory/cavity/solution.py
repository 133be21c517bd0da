"""The result type of the cavity solvers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Solution:
    """Order parameters of the optimal bisections, averaged over the unlabeled nodes.

    Examples
    --------
    >>> import clusterable as cl
    >>> round(cl.cavity.solve(alpha=4, gamma=1, rho=0.2).error, 3)
    0.134
    """

    m: float
    """The overlap with the true groups. Over all nodes it is rho + (1 - rho) m."""
    q: float
    """The fraction of nodes that are on the same side in every optimal bisection."""

    @property
    def error(self) -> float:
        """The error rate on unlabeled nodes, `(1 - |m|) / 2`, with ties broken at random."""
        return (1 - abs(self.m)) / 2

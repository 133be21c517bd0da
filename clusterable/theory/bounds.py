"""Proved lower and upper bounds on a quantity."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["exact", "bound", "estimate"]


@dataclass(frozen=True)
class Bounds:
    """A quantity proved to lie between `lower` and `upper`.

    Examples
    --------
    >>> import clusterable as cl
    >>> points = [[0.0], [1.0], [2.0], [10.0], [11.0], [15.0]]
    >>> result = cl.certificates.rival_factor(cl.models.kmeans(points, 2), 1 / 6)
    >>> result, result.lower == result.upper
    (4.42188 (exact), True)
    """

    lower: float
    """The lower bound."""
    upper: float
    """The upper bound."""

    @property
    def kind(self) -> Kind:
        """The string "exact" if the bounds are equal, otherwise "bound"."""
        return "exact" if self.lower == self.upper else "bound"

    def __repr__(self) -> str:
        if self.kind == "exact":
            return f"{self.lower:.6g} (exact)"
        return f"{self.lower:.6g} to {self.upper:.6g} (bound)"

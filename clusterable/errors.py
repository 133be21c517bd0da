"""The error raised for bad input."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """The data or a setting cannot be used; the message is one sentence that names the cause.

    Examples
    --------
    >>> import clusterable as cl
    >>> try:
    ...     cl.models.kmeans([[0.0], [1.0], [2.0]], 5)
    ... except cl.InputError as error:
    ...     print(error)
    k = 5 is more than the number of items, 3.
    """


def format_names(names: Iterable[object], limit: int = 5) -> str:
    """Format the first `limit` names for a message, followed by a count of the rest."""
    listed = [repr(name) if isinstance(name, str) else str(name) for name in names]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def validate_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int; raise `InputError` unless it is an integer >= `minimum`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)

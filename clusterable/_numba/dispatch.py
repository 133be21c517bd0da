"""Compile-time dispatch on a named tuple's class, the only callback that Numba caches on disk."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from clusterable._numba.cache import Function, track_source
from clusterable._numba.callees import CALLEE_OPTIONS
from clusterable._numba.decorators import NO_ALLOCATION
from clusterable._numba.references import Reference, as_value

IMPLEMENTATIONS: dict[tuple[Any, type | None], Callable[..., Any]] = {}


def operation(default: Function) -> Function:
    """Declare a function whose implementation is chosen by the class of its first argument."""

    def select_implementation(state: Any, *arguments: Any) -> Callable[..., Any]:
        if isinstance(state, Reference):
            return lambda state, *arguments: default(as_value(state), *arguments)
        return IMPLEMENTATIONS.get((default, state.instance_class), default)

    options: Any = {**NO_ALLOCATION, **CALLEE_OPTIONS, "forceinline": True}
    overload(default, jit_options=options, strict=False)(select_implementation)
    return track_source(default)


def implements(operation: Callable[..., Any], state_class: type) -> Callable[[Function], Function]:
    """Register the implementation of `operation` for `state_class`."""

    def register_implementation(function: Function) -> Function:
        IMPLEMENTATIONS[operation, state_class] = track_source(function, state_class)
        return function

    return register_implementation

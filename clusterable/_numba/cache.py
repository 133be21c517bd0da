"""A content-addressed disk cache of compiled kernels.

Numba's cache misses an edit to a callee in another file, and unpickles every stored signature
before validating it. Here each signature has its own file, named by the CPU and a digest of all
inputs to the compiler.
"""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Number
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])

_COMPILER_MODULES = ("clusterable._numba.decorators",)  # part of every key
_SOURCE_DIGESTS: dict[str, str | None] = {}  # module name -> source digest, or None without a file
# State class -> names of the modules that implement operations for it.
_IMPLEMENTING_MODULES: defaultdict[type | None, set[str]] = defaultdict(set)


def track_source(function: Function, state_class: type | None = None) -> Function:
    """Add the function's module to the cache key of kernels that import it or take `state_class`.

    The source is read now, since the file may be replaced before anything is compiled.
    """
    _IMPLEMENTING_MODULES[state_class].add(function.__module__)
    if function.__module__ not in _SOURCE_DIGESTS:
        path = Path(function.__code__.co_filename)
        _SOURCE_DIGESTS[function.__module__] = (
            _compute_digest(path.read_bytes()) if path.is_file() else None
        )
    return function


class KernelCache(caching.NullCache):
    """The disk cache of one kernel. Caching is skipped if no directory is writable."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return self._open_cache_file(sig, target_context).load_overload(sig, target_context)

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(OSError):  # such as a full disk
            self._open_cache_file(sig, cres.target_context).save_overload(sig, cres)

    def _open_cache_file(self, signature: Any, target_context: Any) -> Any:
        function = self.function
        if (cache_key := _compute_cache_key(function, signature)) is None:
            return caching.NullCache()
        # Numba names the files after the function. Machines that share a directory need separate
        # files, or concurrent writes could pair one CPU's index with another's machine code.
        renamed = FunctionType(function.__code__, {}, closure=function.__closure__)
        try:
            triple, cpu_name, features = target_context.codegen().magic_tuple()
            digest = _compute_digest(f"{cache_key} {triple} {features}".encode())
            renamed.__qualname__ = f"{function.__name__}-{cpu_name}-{digest}"
            return caching.FunctionCache(renamed)
        except (RuntimeError, AttributeError):  # no writable directory, or a missing private hook
            return caching.NullCache()


def _compute_cache_key(function: Any, signature: Any) -> str | None:
    """Return a digest of the argument types and of the compiled modules reachable from the call.

    Each module contributes its source and its constants, which Numba freezes into the machine code.
    Return None if a module has no source file, as in a notebook.
    """
    tuple_classes = list(_iter_tuple_classes(getattr(signature, "args", signature)))
    pending = {function.__module__, *_COMPILER_MODULES}.union(
        *(_IMPLEMENTING_MODULES[cls] for cls in tuple_classes)
    )
    visited: dict[str, Any] = {}
    while pending:
        name = pending.pop()
        source = _SOURCE_DIGESTS.get(name, "")
        if source is None or name not in sys.modules:
            return None
        members = vars(sys.modules[name])
        visited[name] = source, [pair for pair in members.items() if _is_constant(*pair)]
        if name in _SOURCE_DIGESTS:
            pending |= {_get_module_name(value) for value in members.values()} - {"", *visited}
    fields = [(cls.__module__, cls._fields) for cls in tuple_classes]
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return _compute_digest(repr((str(signature), fields, sorted(visited.items()))).encode())


def _iter_tuple_classes(numba_types: Any) -> Iterator[Any]:
    for numba_type in numba_types:
        if isinstance(numba_type, types.BaseNamedTuple):
            yield numba_type.instance_class  # type: ignore[attr-defined]
        if isinstance(numba_type, types.BaseTuple):
            yield from _iter_tuple_classes(numba_type.types)  # type: ignore[attr-defined]


def _get_module_name(value: Any) -> str:
    """Return the name of the module that provides `value`, or "" for a third-party module."""
    if isinstance(value, ModuleType):
        name = value.__name__
        return name if name in _SOURCE_DIGESTS or name.startswith("clusterable.") else ""
    name = getattr(value, "__module__", "") if callable(value) else ""
    return name if name in _SOURCE_DIGESTS else ""


def _is_constant(name: str, value: Any) -> bool:
    if isinstance(value, tuple):
        return all(_is_constant(name, part) for part in value)
    return not name.startswith("__") and isinstance(value, Number | str | np.ndarray)


def _compute_digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:20]

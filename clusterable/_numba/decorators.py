"""Numba decorators with shared compiler options.

This subclasses `numba.core`, which is why the package bounds Numba's version.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import extending
from numba.core import config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from clusterable._numba.cache import Function, KernelCache, track_source
from clusterable._numba.callees import CALLEE_OPTIONS

Integer = int | np.integer
"""Compiled code casts labels to one width, so that a function is compiled once."""

# Infinities and NaN keep their meaning; only reordering and fused multiply-add are allowed.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "arcp"},
}
# Disabling reference counting makes passing tuples of arrays free, but forbids allocation.
NO_ALLOCATION: Any = {**OPTIONS, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, release the GIL in it and cache it on disk."""
    options = {**OPTIONS, "nopython": True, "no_cfunc_wrapper": True}
    dispatcher: Any = _Kernel(track_source(function), targetoptions=options)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def no_alloc_kernel(function: Function) -> Function:
    """Compile a `kernel` that may not allocate, and so may receive array views from a `routine`."""
    dispatcher: Any = kernel(function)
    dispatcher.targetoptions["_nrt"] = False
    return dispatcher


def subroutine(function: Function) -> Function:
    """Compile a function that only compiled code calls; it gets no Python wrapper."""
    return extending.register_jitable(forceinline=True, **OPTIONS, **CALLEE_OPTIONS)(
        track_source(function)
    )


def inline(function: Function) -> Function:
    """Compile a small function that kernels call; it may not allocate."""
    return extending.register_jitable(forceinline=True, **NO_ALLOCATION, **CALLEE_OPTIONS)(
        track_source(function)
    )


def routine(function: Function) -> Function:
    """Compile a larger function that kernels call; it may not allocate."""
    # `forceinline` is otherwise inherited from the caller, which would flatten the call tree.
    options = {**NO_ALLOCATION, **CALLEE_OPTIONS, "forceinline": False}
    return extending.register_jitable(**options)(track_source(function))


def intrinsic(function: Callable[..., Any]) -> Any:
    """Declare a function that emits its own LLVM IR."""
    return extending.intrinsic(track_source(function))


@contextmanager
def enable_compilation() -> Iterator[None]:
    """Compile even under NUMBA_DISABLE_JIT: SIMD intrinsics have no pure Python implementation.

    Garbage collection is suspended meanwhile, to avoid repeated scans of PyMC's objects.
    """
    settings: Any = config
    with global_compiler_lock:
        disabled, settings.DISABLE_JIT, gc_enabled = settings.DISABLE_JIT, False, gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            settings.DISABLE_JIT = disabled
            if gc_enabled:
                gc.enable()


class _Kernel(CPUDispatcher):
    def compile(self, sig: Any) -> Any:
        with enable_compilation():
            return super().compile(sig)


track_source(kernel)  # this file's options go into every kernel

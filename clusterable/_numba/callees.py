"""A compiler pipeline that skips final code generation for functions that only kernels call.

Numba optimizes each function together with its callees and emits machine code at every level of a
call tree. Only the root's machine code runs, so callees skip both steps. This only saves compile
time, so a Numba without the private hooks gets its default pipeline, and a test fails.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler

_Library: Any = getattr(codegen, "JITCodeLibrary", object)
_LIBRARY_HOOKS = "_ensure_finalized", "_optimize_final_module", "_finalize_final_module"


class _CalleeLibrary(_Library):
    """LLVM code to be linked into callers."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)  # no address to register

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _CalleeCompiler(compiler.Compiler):
    """Numba's default pipeline, compiling into a `_CalleeLibrary`."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


CALLEE_OPTIONS: Any = (
    {"pipeline_class": _CalleeCompiler}
    if all(hasattr(_Library, hook) for hook in _LIBRARY_HOOKS)
    else {}
)

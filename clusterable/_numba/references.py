"""Passing large tuples by address, and routines that are compiled once for all callers.

Numba passes a tuple as one argument per word, and recompiles a callee inside each caller. For a
state of twenty arrays and a deep call tree, that takes minutes.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate

from clusterable._numba.cache import KernelCache, track_source
from clusterable._numba.decorators import NO_ALLOCATION, enable_compilation, intrinsic

_UNLINKED: list[Callable[..., float]] = []
_LINKED: list[CFunc] = []  # keeps the machine code alive


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference({target})")

    def get_field_type(self, name: str) -> Any:  # type: ignore[override]
        field_type = self.target.types[self.target.fields.index(name)]
        return Reference(field_type) if isinstance(field_type, types.BaseNamedTuple) else field_type


extending.register_model(Reference)(extending.models.OpaqueModel)


@extending.infer_getattr
class _FieldTemplate(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:  # type: ignore[override]
        return reference.get_field_type(name)


@extending.lower_getattr_generic(Reference)
def _read_field(context: Any, builder: Any, reference: Reference, value: Any, name: str) -> Any:  # type: ignore[override]
    pointer = builder.bitcast(value, context.get_value_type(reference.target).as_pointer())
    address = cgutils.gep_inbounds(builder, pointer, 0, reference.target.fields.index(name))
    if isinstance(reference.get_field_type(name), Reference):
        return builder.bitcast(address, cgutils.voidptr_t)
    return impl_ret_borrowed(
        context, builder, reference.get_field_type(name), builder.load(address)
    )


@intrinsic
def as_reference(typing: Any, fields: Any) -> Any:
    """Return a reference with the named tuple's fields. The caller must keep its arrays alive."""

    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, values[0]), cgutils.voidptr_t)

    if isinstance(fields, Reference):
        return fields(fields), lambda context, builder, signature, values: values[0]
    return Reference(fields)(fields), emit_ir


@intrinsic
def as_value(typing: Any, reference: Any) -> Any:
    """Load the tuple behind a reference from `as_reference`."""

    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.bitcast(values[0], context.get_value_type(reference.target).as_pointer())
        return impl_ret_borrowed(context, builder, reference.target, builder.load(pointer))

    return reference.target(reference), emit_ir


def linked_routine(function: Callable[..., float]) -> Any:
    """Declare a routine called by symbol name. Call `link_routines` before any kernel that uses it.

    It takes a reference and at most one integer, returns a float, and may not allocate.
    """
    _UNLINKED.append(track_source(function))

    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(ir.DoubleType(), [value.type for value in values])
        return builder.call(
            cgutils.get_or_insert_function(
                builder.module, function_type, _get_symbol_name(function)
            ),
            values,
        )

    if function.__code__.co_argcount == 1:
        return intrinsic(lambda typing, state: (types.float64(state), emit_ir))
    return intrinsic(lambda typing, state, index: (types.float64(state, types.int64), emit_ir))


def link_routines(example: tuple) -> None:
    """Compile or load the routines declared so far, for references to tuples like `example`."""
    while _UNLINKED:
        with enable_compilation():
            for function in _UNLINKED[:1]:
                integers = (types.int64,) * (function.__code__.co_argcount - 1)
                signature = (Reference(numba.typeof(example)), *integers), types.float64
                compiled: Any = CFunc(function, signature, {}, dict(NO_ALLOCATION))
                compiled._cache = KernelCache(function)
                compiled.compile()
                binding.add_symbol(_get_symbol_name(function), compiled.address)
                _LINKED.append(compiled)
                _UNLINKED.remove(function)


def _get_symbol_name(function: Callable[..., float]) -> str:
    return f"{function.__module__}.{function.__name__}"

"""Functions that kernels call by address, so that a kernel's machine code does not include them."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types

from clusterable._numba.decorators import enable_compilation, intrinsic


@enable_compilation()
def compile_callback(function: Callable[[np.ndarray], float], dtype: type) -> Any:
    """Compile a function of a 1-D array. Its `address` is valid while the result is referenced."""
    compiled = numba.njit(function)

    @numba.cfunc(types.float64(types.CPointer(numba.from_dtype(np.dtype(dtype))), types.intp))
    def call_function(data: Any, size: int) -> float:
        return compiled(numba.carray(data, size))

    return call_function


@intrinsic
def call_address(_: Any, address: Any, array: Any) -> Any:
    """Call the result of `compile_callback` at `address` with a contiguous array."""

    def emit_ir(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = context.make_array(array)(context, builder, values[1])
        arguments = [fields.data, fields.nitems]
        pointer = ir.FunctionType(ir.DoubleType(), [value.type for value in arguments]).as_pointer()
        return builder.call(builder.inttoptr(values[0], pointer), arguments)

    return types.float64(address, array), emit_ir

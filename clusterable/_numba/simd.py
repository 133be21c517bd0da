"""A Numba SIMD vector type, by dtype and width.

Arithmetic, comparisons and bit operations act on every lane; a scalar operand is cast to the
vector's dtype. Explicit vectors make speed independent of LLVM's auto-vectorizer, which one branch,
possible alias or short loop defeats. LLVM splits them to fit the processor's registers.

An `index` is a tuple that locates the first lane, with omitted indices 0, or an integer that counts
whole vectors in a C-contiguous array. Neither is bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from clusterable._numba.decorators import intrinsic

WIDTH = 32
"""The width of `load` and `broadcast`."""
Vector = Any
"""The annotation for a value of `VectorType`, which exists in compiled code only."""


class VectorType(types.Type):
    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def allocate_aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Allocate zeros aligned to a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _emit_shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(cgutils.int32_t, len(order))(order))


def _emit_broadcast(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if isinstance(source, VectorType):
        return value
    empty = context.get_value_type(target)(ir.Undefined)
    element = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(empty, element, cgutils.int32_t(0))
    return _emit_shuffle(builder, first, [0] * target.width)


def _get_common_type(*operands: Any) -> VectorType | None:
    """Return the operands' unique `VectorType` if all other operands are scalars, else None."""
    vectors = {operand for operand in operands if isinstance(operand, VectorType)}
    allowed = all(
        isinstance(operand, VectorType | types.Number | types.Boolean) for operand in operands
    )
    return vectors.pop() if allowed and len(vectors) == 1 else None


def _register_operator(
    functions: list[Any], emit_ir: Callable[..., Any], returns_mask: bool = False
) -> None:
    def infer_type(left: Any, right: Any) -> VectorType | None:
        vector = _get_common_type(left, right)
        return VectorType(types.boolean, vector.width) if vector and returns_mask else vector

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector: Any = _get_common_type(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        left, right = (_emit_broadcast(context, builder, *pair, vector) for pair in pairs)
        return emit_ir(builder, vector.dtype, left, right)

    for function in functions:
        type_callable(function)(lambda _: infer_type)
        lower_builtin(function, VectorType, VectorType)(lower_call)
        for scalar in (types.Number, types.Boolean):
            lower_builtin(function, VectorType, scalar)(lower_call)
            lower_builtin(function, scalar, VectorType)(lower_call)


def _make_arithmetic(real: str, signed: str, unsigned: str | None = None) -> Callable[..., Any]:
    def emit_ir(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, real)(left, right)
        is_signed = getattr(dtype, "signed", False)
        return getattr(builder, signed if is_signed else unsigned or signed)(left, right)

    return emit_ir


def _make_comparison(symbol: str) -> Callable[..., Any]:
    def emit_ir(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        compare = builder.icmp_signed if getattr(dtype, "signed", False) else builder.icmp_unsigned
        return compare(symbol, left, right)

    return emit_ir


def _make_min_max(symbol: str) -> Callable[..., Any]:
    def emit_ir(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        return builder.select(_make_comparison(symbol)(builder, dtype, left, right), left, right)

    return emit_ir


_register_operator([operator.add, operator.iadd], _make_arithmetic("fadd", "add"))
_register_operator([operator.sub, operator.isub], _make_arithmetic("fsub", "sub"))
_register_operator([operator.mul, operator.imul], _make_arithmetic("fmul", "mul"))
_register_operator([operator.truediv], _make_arithmetic("fdiv", "sdiv", "udiv"))
_register_operator([operator.and_, operator.iand], _make_arithmetic("and_", "and_"))
_register_operator([operator.or_, operator.ior], _make_arithmetic("or_", "or_"))
_register_operator([operator.xor, operator.ixor], _make_arithmetic("xor", "xor"))
_register_operator([operator.lshift], _make_arithmetic("shl", "shl"))
_register_operator([operator.rshift], _make_arithmetic("ashr", "ashr", "lshr"))
_register_operator([np.minimum], _make_min_max("<"))
_register_operator([np.maximum], _make_min_max(">"))
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
for _name, _symbol in _COMPARISONS.items():
    _register_operator([getattr(operator, _name)], _make_comparison(_symbol), returns_mask=True)


def _emit_address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    """Return a pointer to the first lane, for a call whose arguments start with (array, index)."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    if isinstance(index_type, types.Integer):
        if array_type.layout != "C":
            raise TypeError(f"An integer index requires a C-contiguous array; got {array_type}.")
        row = context.cast(builder, values[1], index_type, types.intp)
        return builder.gep(array.data, [builder.mul(row, cgutils.intp_t(width))])
    pairs = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, numba_type, types.intp) for value, numba_type in pairs]
    index += [cgutils.intp_t(0)] * (array_type.ndim - len(index))
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = signature.return_type
    address = _emit_address(context, builder, signature, values, vector.width)
    pointer = builder.bitcast(address, context.get_value_type(vector).as_pointer())
    return builder.load(pointer, align=1)


def _lower_broadcast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _emit_broadcast(context, builder, values[0], signature.args[0], signature.return_type)


def make_constructors(width: int) -> tuple[Any, Any]:
    """Return the intrinsics `load` and `broadcast` for vectors of `width` lanes."""

    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        """Load consecutive elements, starting at `index`."""
        return VectorType(array.dtype, width)(array, index), _lower_load

    @intrinsic
    def broadcast(_: Any, value: Any, dtype: Any) -> Any:
        """Copy a scalar to every lane. `dtype` is a NumPy scalar type or an array's `.dtype`."""
        return VectorType(dtype.dtype, width)(value, dtype), _lower_broadcast

    return load, broadcast


load, broadcast = make_constructors(WIDTH)


@intrinsic
def load_like(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`load` as many lanes as the tuple `lanes` has entries; callers compile once per width."""
    return VectorType(array.dtype, len(lanes))(array, index, lanes), _lower_load


@intrinsic
def broadcast_like(_: Any, value: Any, lanes: Any) -> Any:
    """`broadcast` a float64 to as many lanes as the tuple `lanes` has entries."""
    return VectorType(types.float64, len(lanes))(value, lanes), _lower_broadcast


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the vector where `load` would read it."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _emit_address(context, builder, signature, values, vector.width)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)
        return context.get_dummy_value()

    return (types.none(array, index, vector), lower_call) if vector.dtype == array.dtype else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching the cache line at the tuple `index`."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _emit_address(context, builder, signature, values, 1)
        address = builder.bitcast(address, cgutils.voidptr_t)
        read, locality, data = map(cgutils.int32_t, (0, 3, 1))
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(fetch, [address, read, locality, data])
        return context.get_dummy_value()

    return types.none(array, index), lower_call


def _emit_gather(builder: Any, table: Any, offsets: list[Any]) -> Any:
    result = ir.VectorType(table.type.pointee, len(offsets))(ir.Undefined)
    for lane, offset in enumerate(offsets):
        element = builder.load(builder.gep(table, [offset]))
        result = builder.insert_element(result, element, cgutils.int32_t(lane))
    return result


@intrinsic
def gather(_: Any, array: Any, index: Any, rows: Any) -> Any:
    """Load `table[rows[lane], lane]` in each lane, from the table of vectors at `index`."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, offsets = cgutils.intp_t, []
        for lane in map(word, range(rows.width)):
            row = builder.zext(builder.extract_element(values[2], lane), word)
            offsets.append(builder.add(builder.mul(row, word(rows.width)), lane))
        table = _emit_address(context, builder, signature, values, rows.width)
        return _emit_gather(builder, table, offsets)

    return VectorType(array.dtype, rows.width)(array, index, rows), lower_call


@intrinsic
def lookup(_: Any, table: Any, indices: Any) -> Any:
    """Load `table[indices[lane]]` in each lane. The indices are floats with integer values."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = cgutils.int32_t
        integers = builder.fptosi(values[1], ir.VectorType(word, indices.width))
        offsets = [builder.extract_element(integers, word(lane)) for lane in range(indices.width)]
        data = context.make_array(table)(context, builder, values[0]).data
        return _emit_gather(builder, data, offsets)

    return VectorType(table.dtype, indices.width)(table, indices), lower_call


@intrinsic
def get_lane(_: Any, vector: Any, lane: Any) -> Any:
    """Return the scalar in one lane."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.dtype(vector, types.intp), lower_call


def _make_reduction(emit_ir: Callable[..., Any]) -> Any:
    """Return an intrinsic that reduces a vector to a scalar; the width must be a power of two."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while half := value.type.count // 2:
            low = _emit_shuffle(builder, value, list(range(half)))
            high = _emit_shuffle(builder, value, list(range(half, 2 * half)))
            value = emit_ir(builder, signature.return_type, low, high)
        return builder.extract_element(value, cgutils.int32_t(0))

    @intrinsic
    def reduce_lanes(_: Any, vector: Any) -> Any:
        return vector.dtype(vector), lower_call

    return reduce_lanes


sum_lanes = _make_reduction(_make_arithmetic("fadd", "add"))
max_lanes = _make_reduction(_make_min_max(">"))


@intrinsic
def cast(_: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane, as `astype` does."""
    source, target = vector.dtype, dtype.dtype
    bits, signed = getattr(source, "bitwidth", 1), getattr(source, "signed", False)
    if isinstance(source, types.Float):
        resize = "fpext" if target.bitwidth > bits else "fptrunc"
        name = resize if isinstance(target, types.Float) else "fptosi"
    elif isinstance(target, types.Float):
        name = "sitofp" if signed else "uitofp"
    else:
        name = "trunc" if target.bitwidth < bits else "sext" if signed else "zext"

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, name)(values[0], context.get_value_type(signature.return_type))

    return VectorType(target, vector.width)(vector, dtype), lower_call


@intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """Reinterpret the bits as another type of the same size."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    return VectorType(dtype.dtype, vector.width)(vector, dtype), lower_call


@intrinsic
def where(_: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select `if_true` where `mask` is set, else `if_false`; one of them may be a scalar."""
    vector: Any = _get_common_type(if_true, if_false)

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        choices = (_emit_broadcast(context, builder, *pair, vector) for pair in pairs)
        return builder.select(values[0], *choices)

    return vector(mask, if_true, if_false), lower_call


@intrinsic
def has_any_lane(_: Any, mask: Any) -> Any:
    """Return whether the mask is set in any lane."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(mask.width)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], word), word(0))

    return types.boolean(mask), lower_call


@intrinsic
def pack_mask(_: Any, mask: Any) -> Any:
    """Pack the mask into an integer, with lane 0 in the lowest bit."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.width)), ir.IntType(64))

    return types.int64(mask), lower_call


@intrinsic
def count_trailing_zeros(_: Any, word: Any) -> Any:
    """Return the index of the lowest set bit, which is the first set lane of a packed mask."""

    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return word(word), lower_call

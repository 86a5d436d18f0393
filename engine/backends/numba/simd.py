"""A SIMD vector type for Numba kernels, so that they do not depend on auto-vectorization.

A vector is a few 512-bit registers of floats, which LLVM splits to fit the target CPU. Operators
accept two vectors, or a vector and a scalar, which is broadcast.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

I32, I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """The Numba type of `registers` 512-bit registers of `element` floats."""

    def __init__(self, element: Any, registers: int) -> None:
        self.element, self.registers = element, registers
        self.per_register = 512 // element.bitwidth
        self.lanes = registers * self.per_register
        self.suffix = f"v{self.per_register}f{element.bitwidth}"  # in LLVM's function names
        super().__init__(name=f"{registers}x{self.suffix}")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        register = ir.VectorType(element, vector.per_register)
        super().__init__(manager, vector, ir.ArrayType(register, vector.registers))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`, whose return type is `result`."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def _map_registers(builder: Any, emit: Callable[..., Any], *vectors: Any) -> Any:
    registers = [cgutils.unpack_tuple(builder, vector) for vector in vectors]
    return cgutils.pack_array(builder, list(map(emit, *registers)))


def _broadcast(builder: Any, value: Any, lanes: int) -> Any:
    base = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, I32(0))
    return builder.shuffle_vector(base, base, ir.VectorType(I32, lanes)(None))


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if value_type == vector:
        return value
    scalar = context.cast(builder, value, value_type, vector.element)
    register = _broadcast(builder, scalar, vector.per_register)
    return cgutils.pack_array(builder, [register] * vector.registers)


def _get_element_address(
    context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any
) -> Any:
    """Return the address of `array[index]`, given as the first two arguments."""
    value_type = signature.args[0]
    array = context.make_array(value_type)(context, builder, arguments[0])
    index = cgutils.unpack_tuple(builder, arguments[1])
    element = cgutils.get_item_pointer(context, builder, value_type, array, index)
    return builder.bitcast(element, pointee.as_pointer())


def _emit_access(context: Any, builder: Any, signature: Any, arguments: Any, is_store: bool) -> Any:
    """Emit a load or store that branches on `count`, since masked access is slow on most CPUs."""
    vector, count, value = signature.args[3], arguments[2], arguments[3]
    value_type, width = value.type.element, vector.per_register
    base = _get_element_address(context, builder, signature, arguments, value_type)

    def access_register(masked: bool, r: int, register: Any) -> Any:
        address = builder.gep(base, [I32(r)], source_etype=value_type)
        lane = ir.VectorType(I32, width)(list(range(r * width, (r + 1) * width)))
        mask = builder.icmp_signed("<", lane, _broadcast(builder, builder.trunc(count, I32), width))
        mask = mask if masked else mask.type([1] * width)
        if is_store:
            name = f"llvm.masked.store.{vector.suffix}.p0"
            call_llvm(builder, name, ir.VoidType(), register, address, I32(4), mask)
            return register
        name = f"llvm.masked.load.{vector.suffix}.p0"
        return call_llvm(builder, name, value_type, address, I32(4), mask, register)

    result = cgutils.alloca_once(builder, value.type)
    is_full = builder.icmp_signed(">=", count, I64(vector.lanes))
    with builder.if_else(is_full, likely=True) as branches:
        for masked, branch in zip((False, True), branches, strict=True):
            with branch:
                registers = enumerate(cgutils.unpack_tuple(builder, value))
                accessed = [access_register(masked, r, register) for r, register in registers]
                builder.store(cgutils.pack_array(builder, accessed), result)
    return builder.load(result)


@intrinsic
def load(_: Any, array: Any, index: Any, count: Any, fill_value: Any) -> Any:
    """Load up to `count` consecutive elements from `index`. Other lanes come from `fill_value`."""
    return fill_value(array, index, types.int64, fill_value), partial(_emit_access, is_store=False)


@intrinsic
def store(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    """Store up to `count` lanes of `vector` at `index`."""
    return vector(array, index, types.int64, vector), partial(_emit_access, is_store=True)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch the cache line of `array[index]`. An out-of-bounds index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _get_element_address(context, builder, signature, arguments, ir.IntType(8))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.void(array, index), generate


@intrinsic
def transpose_square(_: Any, array: Any, index: Any) -> Any:
    """Transpose in place the lanes-by-lanes block of the contiguous `array` at `index`."""
    vector = Vector(array.dtype, 1)
    n = vector.lanes

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value_type = ir.VectorType(context.get_value_type(array.dtype), n)
        base = _get_element_address(context, builder, signature, arguments, value_type)
        shape = context.make_array(array)(context, builder, arguments[0]).shape
        stride = builder.sdiv(builder.extract_value(shape, array.ndim - 1), I64(n))
        addresses = [
            builder.gep(base, [builder.mul(stride, I64(r))], source_etype=value_type)
            for r in range(n)
        ]
        rows = [builder.load(address, align=4, typ=value_type) for address in addresses]
        interleaved = [lane // 2 + n * (lane % 2) for lane in range(2 * n)]
        halves = [ir.VectorType(I32, n)(half) for half in (interleaved[:n], interleaved[n:])]
        for _ in range(n.bit_length() - 1):  # log2(n) perfect shuffles transpose the matrix
            pairs = zip(rows, rows[n // 2 :], strict=False)
            rows = [builder.shuffle_vector(a, b, half) for a, b in pairs for half in halves]
        for row, address in zip(rows, addresses, strict=True):
            builder.store(row, address, align=4)

    return types.void(array, index), generate


@intrinsic(prefer_literal=True)
def allocate_on_stack(_: Any, array: Any, rows: Any, columns: Any) -> Any:
    """Allocate a (rows, columns) matrix of `array`'s dtype. The sizes must be literals."""
    value_type, (height, width) = (
        types.Array(array.dtype, 2, "C"),
        (n.literal_value for n in (rows, columns)),
    )

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        buffer = cgutils.alloca_once(builder, context.get_value_type(array.dtype), height * width)
        buffer.align, size = 64, array.dtype.bitwidth // 8
        shape, strides = [I64(height), I64(width)], [I64(width * size), I64(size)]
        matrix = context.make_array(value_type)(context, builder)
        return populate_array(matrix, buffer, shape, strides, size, meminfo=None)._getvalue()

    return value_type(array, rows, columns), generate


@intrinsic(prefer_literal=True)
def full(_: Any, array: Any, value: Any, registers: Any) -> Any:
    """Return a vector of `registers` registers of `array`'s dtype, with `value` in every lane."""
    vector = Vector(array.dtype, registers.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[1], value, vector)

    return vector(array, value, registers), generate


@intrinsic
def lanes(_: Any, vector: Any) -> Any:
    """Return the number of lanes in `vector`."""
    return types.int64(vector), lambda *_: I64(vector.lanes)


@intrinsic
def get_lane_bits(_: Any, vector: Any) -> Any:
    """Return the width of one lane: 32 or 64."""
    return types.int64(vector), lambda *_: I64(vector.element.bitwidth)


def _make_reduction(operation: str, start: tuple[int, ...]) -> Any:
    @intrinsic
    def function(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            registers = cgutils.unpack_tuple(builder, arguments[0])
            while len(registers) > 1:
                mask_type = ir.VectorType(I32, 2 * registers[0].type.count)
                pairs = zip(registers[::2], registers[1::2], strict=True)
                registers = [
                    builder.shuffle_vector(*p, mask_type([*range(mask_type.count)])) for p in pairs
                ]
            value_type = registers[0].type.element
            name = f"llvm.vector.reduce.{operation}.v{vector.lanes}f{vector.element.bitwidth}"
            return call_llvm(
                builder,
                name,
                value_type,
                *map(value_type, start),
                *registers,
                fastmath=("reassoc",),
            )

        return vector.element(vector), generate

    return function


def _make_unary(emit: Callable[[Any, Vector, Any], Any]) -> Any:
    @intrinsic
    def function(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _map_registers(builder, partial(emit, builder, vector), arguments[0])

        return vector(vector), generate

    return function


def _define_operation(function: Any, emit: Callable[..., Any]) -> None:
    """Register `function` for two or three arguments, of which all but one may be scalars."""

    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda a, b, c=None: next((k for k in (a, b) if isinstance(k, Vector)), None)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    @lower_builtin(function, Vector, types.Number, Vector)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            _as_vector(context, builder, value, value_type, signature.return_type)
            for value, value_type in zip(arguments, signature.args, strict=True)
        ]
        return _map_registers(builder, partial(emit, builder), *vectors)


def lanewise(emit: Callable[..., Any]) -> Any:
    """Decorate `emit`, which generates the code for one register, as a function of vectors."""
    _define_operation(emit, emit)
    return emit


def _power_of_two(builder: Any, vector: Vector, n: Any) -> Any:
    """Compute 2ⁿ for integer n by writing the exponent bits. The lowest exponent gives 0."""
    width, count = vector.element.bitwidth, vector.per_register
    fraction_bits, bias = (23, 127) if width == 32 else (52, 1023)
    integers = ir.VectorType(ir.IntType(width), count)
    # Adding 2^fraction_bits leaves the integer n + bias in the lowest bits.
    biased = builder.bitcast(builder.fadd(n, n.type([2.0**fraction_bits + bias] * count)), integers)
    return builder.bitcast(builder.shl(biased, integers([fraction_bits] * count)), n.type)


def minimum(a: Any, b: Any) -> Any:
    """In a kernel, the lanewise minimum. A NaN in `a` propagates."""


def maximum(a: Any, b: Any) -> Any:
    """In a kernel, the lanewise maximum. A NaN in `a` propagates."""


def equal(a: Any, b: Any) -> Any:
    """In a kernel, 1 in each lane where `a` equals `b`, and 0 elsewhere."""


reduce_sum, reduce_max = _make_reduction("fadd", (0,)), _make_reduction("fmax", ())
power_of_two = _make_unary(_power_of_two)
sqrt = _make_unary(
    lambda builder, vector, x: call_llvm(builder, f"llvm.sqrt.{vector.suffix}", x.type, x)
)
log = _make_unary(
    lambda builder, vector, x: call_llvm(builder, f"llvm.log.{vector.suffix}", x.type, x)
)
rint = _make_unary(
    lambda builder, vector, x: call_llvm(builder, f"llvm.rint.{vector.suffix}", x.type, x)
)
negative = _make_unary(lambda builder, vector, x: builder.fneg(x))

CONTRACT_FLAGS = ("contract",)  # allows FMA contraction, and no other fast-math change
_define_operation(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=CONTRACT_FLAGS))
_define_operation(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=CONTRACT_FLAGS))
_define_operation(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=CONTRACT_FLAGS))
_define_operation(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define_operation(
    minimum, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a)
)
_define_operation(
    maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a)
)
_define_operation(
    equal, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("==", a, b), a.type)
)

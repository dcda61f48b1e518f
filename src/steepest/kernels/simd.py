"""Eight float64 values as one SIMD vector, which the processor works on in one instruction.

Rows are often too short for the compiler to vectorise a loop over them well. LLVM splits these
vectors into whatever width the processor has. Nothing here checks bounds.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Intrinsic = tuple[Signature, Callable[..., object]]  # its types, and what generates its code

WIDTH = 8
_INT = ir.IntType(32)
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="SteepestVector")


_VECTOR = Vector()


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: object, kind: types.Type) -> None:
        super().__init__(manager, kind, _LLVM_VECTOR)


def _define(operation: Callable[..., object], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _VECTOR if a == b == _VECTOR else None)
    lower_builtin(operation, Vector, Vector)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values, flags=["contract"])
    )


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), f"f{_name}")
_define(operator.iadd, "fadd")


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(array.data, [values[1]])


def _repeat(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), None)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, WIDTH), None))


def _call(
    builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value, **options: object
) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, values, **options)


def _load(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    element = signature.args[0].dtype
    vector = ir.VectorType(context.get_value_type(element), WIDTH)
    address = builder.bitcast(_address(context, builder, signature, values), vector.as_pointer())
    if len(values) == 2:
        loaded = builder.load(address, align=1, typ=vector)
    else:
        places = ir.Constant(ir.VectorType(values[2].type, WIDTH), list(range(WIDTH)))
        mask = builder.icmp_signed("<", places, _repeat(builder, values[2]))
        name = f"llvm.masked.load.v{WIDTH}f{element.bitwidth}.p0"
        loaded = _call(builder, name, vector, address, _INT(1), mask, ir.Constant(vector, None))
    return loaded if element.bitwidth == 64 else builder.fpext(loaded, _LLVM_VECTOR)


@intrinsic
def load(_: object, array: types.Array, at: types.Type) -> Intrinsic:
    """Load array[at : at + 8], widened if it is float32."""
    return _VECTOR(array, types.intp), _load


@intrinsic
def load_masked(_: object, array: types.Array, at: types.Type, count: types.Type) -> Intrinsic:
    """Load as `load` does, but with zeros from element `count` on.

    Memory past that is not touched.
    """
    return _VECTOR(array, types.intp, types.intp), _load


@intrinsic
def store(_: object, array: types.Array, at: types.Type, vector: types.Type) -> Intrinsic:
    """Set array[at : at + 8] = vector, for a float64 array."""

    def build(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=1)

    return types.void(array, types.intp, _VECTOR), build


@intrinsic
def broadcast(_: object, value: types.Type) -> Intrinsic:
    """Return a vector with the same number in every element."""
    return _VECTOR(types.float64), lambda _, builder, __, values: _repeat(builder, values[0])


@intrinsic
def total(_: object, vector: types.Type) -> Intrinsic:
    """Return the sum of the elements."""

    def build(_: object, builder: ir.IRBuilder, __: object, values: Sequence[ir.Value]) -> ir.Value:
        name = f"llvm.vector.reduce.fadd.v{WIDTH}f64"
        zero = ir.DoubleType()(-0.0)
        return _call(builder, name, zero.type, zero, values[0], fastmath=["reassoc"])

    return types.float64(_VECTOR), build


@intrinsic
def is_nonzero(_: object, vector: types.Type) -> Intrinsic:
    """Return 1 in each element that is not zero, and 0 in the others."""

    def build(_: object, builder: ir.IRBuilder, __: object, values: Sequence[ir.Value]) -> ir.Value:
        return builder.uitofp(
            builder.fcmp_unordered("!=", values[0], _LLVM_VECTOR(None)), _LLVM_VECTOR
        )

    return _VECTOR(_VECTOR), build


@intrinsic
def prefetch(_: object, array: types.Array, at: types.Type) -> Intrinsic:
    """Ask for array[at] to be cached. This is a hint that reads nothing, so any `at` is safe."""

    def build(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), build

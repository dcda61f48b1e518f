"""Eight float64 values as one, so that kernels use the processor's vector instructions.

Rows are often too short for the compiler to vectorise a loop over them well. LLVM splits these
vectors into whatever width the processor has. Nothing here checks bounds.
"""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="SteepestLanes")


_LANES = Lanes()


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, Lanes, Lanes)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values, flags=["contract"])
    )


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), f"f{_name}")
_define(operator.iadd, "fadd")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(array.data, [values[1]])


def _repeat(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, WIDTH), None)
    first = builder.insert_element(blank, value, _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT, WIDTH), None))


def _call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, values, **options)


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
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
    return loaded if element.bitwidth == 64 else builder.fpext(loaded, _VECTOR)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """array[at : at + 8], widened if it is float32."""
    return _LANES(array, types.intp), _load


@intrinsic
def load_some(_: Any, array: Any, at: Any, count: Any) -> Any:
    """The same, but zero from lane `count` on. Memory past that is not touched."""
    return _LANES(array, types.intp, types.intp), _load


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """array[at : at + 8] = lanes, for a float64 array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, _VECTOR.as_pointer()), align=1)

    return types.void(array, types.intp, _LANES), build


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _LANES(types.float64), lambda _, builder, __, values: _repeat(builder, values[0])


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        name, zero = f"llvm.vector.reduce.fadd.v{WIDTH}f64", ir.DoubleType()(-0.0)
        return _call(builder, name, zero.type, zero, values[0], fastmath=["reassoc"])

    return types.float64(_LANES), build


@intrinsic
def present(_: Any, lanes: Any) -> Any:
    """1 in each lane that is not zero, and 0 in the others."""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.uitofp(builder.fcmp_unordered("!=", values[0], _VECTOR(None)), _VECTOR)

    return _LANES(_LANES), build


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for array[at] to be cached. A hint: it reads nothing, so any `at` is safe."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), build

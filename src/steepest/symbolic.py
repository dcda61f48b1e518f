"""Expressions over a row's cells, from which a model is written as SQL or as ONNX.

An expression stands for a number, which may be missing; or for a label, or for a condition.
Arithmetic on a missing number gives a missing number, and no comparison with one holds. NumPy's
functions accept expressions, and the conditions here accept arrays, so one piece of code can both
work a value out and write it down.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steepest.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Expression(np.lib.mixins.NDArrayOperatorsMixin):
    operation: str  # each target of export has a method of this name
    parts: tuple[Expression, ...] = ()
    detail: Any = None  # a constant's value, a column's name, or a `Table`

    # Two expressions are the same only if they are one object. `equal` makes the condition.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __array_ufunc__(self, function: np.ufunc, method: str, *given: Any, **_: Any) -> Expression:
        if function.__name__ not in _FUNCTIONS:
            raise InputError(f"The model uses {function.__name__}, which cannot be exported.")
        return _FUNCTIONS[function.__name__](*map(lifted, given))

    def named(self, name: str) -> Expression:
        """Return this expression with a name, which is for people who read the result."""
        return Expression("named", (self,), name)

    def is_constant(self, value: float) -> bool:
        return self.operation == "constant" and self.detail == value


Operand = Expression | float


def lifted(value: Operand) -> Expression:
    return value if isinstance(value, Expression) else Expression("constant", (), float(value))


def _made(operation: str, *parts: Operand) -> Expression:
    return Expression(operation, tuple(map(lifted, parts)))


# The operations that read a cell. Each one's `detail` is the column's name.
NUMBER_CELLS = (
    "number",
    "flag",  # a number that may be stored as a boolean
    "key",  # the same, for a label. Text that is no number gives `NO_LABEL`
    "duration",  # in days
)
TEXT_CELLS = (
    "exact_label",
    "label",  # without spaces around it
    "any_case",  # the same, in small letters
    "numbered",  # as "key", but ONNX is given it as text
    "stored_number",  # missing unless the column's type is a number or a boolean
    "date",  # in days since 1970
)
NO_LABEL = 1e300

MISSING, ONE = lifted(math.nan), lifted(1)


def topologically_sorted(roots: Sequence[Expression]) -> Iterator[Expression]:
    """Yield each expression once, after all of its parts."""
    seen = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        expression, has_parts = stack.pop()
        if has_parts:
            yield expression
        elif expression not in seen:
            seen.add(expression)
            stack += [(expression, True), *((part, False) for part in reversed(expression.parts))]


# Conditions.


def _are_numbers(*parts: Any) -> bool:
    return not any(isinstance(part, Expression) for part in parts)


def equal(a: Any, b: Any) -> Any:
    return np.equal(a, b) if _are_numbers(a, b) else _made("equal", a, b)


def is_missing(number: Any) -> Any:
    return np.isnan(number) if _are_numbers(number) else _made("is_missing", number)


def choose(*cases: tuple[Any, Any], otherwise: Any = math.nan) -> Any:
    """Return the value beside the first condition that holds."""
    chosen = otherwise
    for condition, value in reversed(cases):
        if _are_numbers(condition, value, chosen):
            chosen = np.where(condition, value, chosen)
        elif _are_numbers(condition):  # it compares two constants, so it is settled already
            chosen = value if condition else chosen
        else:
            is_extended = chosen is not otherwise and getattr(chosen, "operation", "") == "choose"
            chosen = _made("choose", condition, value, *(chosen.parts if is_extended else [chosen]))
    return chosen


def either(*conditions: Any) -> Any:
    """Return the condition that any of these holds."""
    symbols = [condition for condition in conditions if not _are_numbers(condition)]
    if not symbols:
        return functools.reduce(np.logical_or, conditions, np.False_)
    if any(condition for condition in conditions if _are_numbers(condition)):
        return np.True_
    return symbols[0] if len(symbols) == 1 else _made("either", *symbols)


def filled(number: Expression, filling: float) -> Expression:
    return _made("filled", number, filling)


# Arithmetic. Outside its domain a function is missing, where a database might raise an error.


def total(parts: Sequence[Operand]) -> Expression:
    kept = [term for term in map(lifted, parts) if not term.is_constant(0)] or [lifted(0)]
    return kept[0] if len(kept) == 1 else _made("sum", *kept)


def product(parts: Sequence[Operand]) -> Expression:
    kept = [factor for factor in map(lifted, parts) if not factor.is_constant(1)] or [ONE]
    return kept[0] if len(kept) == 1 else _made("product", *kept)


def largest(parts: Sequence[Expression]) -> Expression:
    """Return the largest of the parts.

    Either all of the parts must be missing or none, since databases differ on a mixture.
    """
    return _made("largest", *parts)


def sigmoid(z: Any) -> Expression:
    return lifted(1 / (1 + np.exp(np.minimum(-z, 700))))


def _negative(a: Expression) -> Expression:
    return lifted(-a.detail) if a.operation == "constant" else product([-1, a])


def _divide(a: Expression, b: Expression) -> Expression:
    if b.is_constant(1):
        return a
    is_safe = b.operation == "constant" and b.detail != 0
    return _made("divide", a, b if is_safe else choose((equal(b, 0), MISSING), otherwise=b))


def _power(a: Expression, b: Expression) -> Expression:
    if b.operation == "constant" and b.detail >= 0 and b.detail % 1 == 0:
        return _made("power", a, b) if b.detail else ONE
    is_defined = (a > 0) | (equal(a, 0) & (b >= 0)) | ((a < 0) & equal(b, _made("floor", b)))
    return _made("power", choose((is_defined, a)), b)


def _log(a: Expression) -> Expression:
    return _made("log", choose((a > 0, a)))


def _sign(a: Expression) -> Expression:
    return choose((a > 0, 1), (a < 0, -1), otherwise=a)


def _rint(a: Expression) -> Expression:
    """Round to the nearest whole number. A half goes to the even side."""
    up = np.floor(a + 0.5)
    return choose((equal(up - a, 0.5), 2 * np.floor(up / 2)), otherwise=up)


_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    **{name: functools.partial(_made, name) for name in ("less", "less_equal", "floor", "sin")},
    "greater": lambda a, b: _made("less", b, a),
    "greater_equal": lambda a, b: _made("less_equal", b, a),
    "bitwise_and": functools.partial(_made, "both"),
    "bitwise_or": functools.partial(_made, "either"),
    "positive": lambda a: a,
    "negative": _negative,
    "add": lambda a, b: total([a, b]),
    "subtract": lambda a, b: total([a, -b]),
    "multiply": lambda a, b: product([a, b]),
    "divide": _divide,
    "power": _power,
    "square": lambda a: a**2,
    "sqrt": lambda a: _made("sqrt", choose((a >= 0, a))),
    "exp": lambda a: _made("exp", np.maximum(a, -700)),  # PostgreSQL refuses to underflow
    "exp2": lambda a: 2**a,
    "expm1": lambda a: np.exp(a) - 1,
    "log": _log,
    "log1p": lambda a: _log(1 + a),
    "log2": lambda a: _log(a) / math.log(2),
    "log10": lambda a: _log(a) / math.log(10),
    "logit": lambda a: _log(a / (1 - a)),
    "expit": sigmoid,
    "cos": lambda a: np.sin(a + math.pi / 2),
    "arcsinh": lambda a: _sign(a) * _log(abs(a) + np.sqrt(a * a + 1)),
    "absolute": functools.partial(_made, "absolute"),
    "sign": _sign,
    "ceil": lambda a: -np.floor(-a),
    "trunc": lambda a: _sign(a) * np.floor(abs(a)),
    "rint": _rint,
    "maximum": lambda a, b: choose((a >= b, a), (a < b, b)),
    "minimum": lambda a, b: choose((a <= b, a), (a > b, b)),
}


# Tables, in which a row's case picks the numbers.


class Cases(NamedTuple):
    """This sorts rows into cases. The last case is for those that fit no other."""

    kind: str  # "labels" and "numbers" match `keys` exactly; "below" finds the first key above
    of: Expression
    keys: dict[Any, int]  # the case of each. For "below", they rise
    size: int  # how many cases there are


class Table(NamedTuple):
    """Each row's cases pick a vector from `numbers`, which is multiplied by a vector of factors.

    The parts of its expression are what each of `cases` sorts by, and then the factors.
    """

    cases: tuple[Cases, ...]
    numbers: np.ndarray


def table(
    cases: Sequence[Cases], numbers: np.ndarray, factors: Sequence[Expression] = (ONE,)
) -> Expression:
    numbers = np.reshape(numbers, [*(sorting.size for sorting in cases), len(factors)])
    used = np.flatnonzero(numbers.reshape(-1, len(factors)).any(axis=0)).tolist()
    if not cases or not len(used):
        return total([product([numbers.flat[k], factors[k]]) for k in used])
    parts = (*(sorting.of for sorting in cases), *(factors[k] for k in used))
    return Expression("table", parts, Table(tuple(cases), numbers[..., used]))


def between(number: Expression, knots: Sequence[float]) -> Cases:
    """Sort a number into cases by the knots.

    The cases are: below the first knot, up to each later one, from the last one on, and missing.
    """
    return Cases(
        "below", number, {k: at for at, k in enumerate([*knots, math.inf])}, len(knots) + 2
    )


def stepped(number: Any, knots: Sequence[float], values: Sequence[float]) -> Any:
    """Return the first value below the first knot, and each later one from its knot on."""
    if _are_numbers(number) or not knots:
        return np.take(values, np.searchsorted(knots, number, "right")) if knots else values[0]
    return table([between(number, knots)], np.array([*values, 0.0]))


def class_named(number: Expression, names: Sequence[Any]) -> Expression:
    """Return the name of the class with this number. The names are all text or all numbers."""
    return Expression("class_named", (number,), list(names))

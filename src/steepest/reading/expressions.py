"""Works out an expression, such as `log(area / 10)` or `town != 'Oak'`, for many rows at once."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from steepest.data.block import Array
from steepest.errors import InputError, listing
from steepest.reading.cells import code_of, days_in, label_in, label_of, tidied
from steepest.reading.columns import Reader
from steepest.reading.syntax import Node

CONSTANTS = {"TRUE": "1", "True": "1", "T": "1", "FALSE": "0", "False": "0", "F": "0"}
CONSTANTS |= {"pi": repr(math.pi), "np.pi": repr(math.pi)}


class Values(NamedTuple):
    """NaN is a missing value. True and false are 1 and 0."""

    numbers: Array
    reader: Reader | None = None  # if they are a column's own, which may be codes of labels


def _known(test: Callable[..., Array]) -> Callable[..., Array]:
    """As in R, a test of a missing value is missing."""
    return lambda *parts: np.where(np.isnan(sum(parts, np.zeros(1))), np.nan, test(*parts))


def _both(a: Array, b: Array) -> Array:
    return np.where((a == 0) | (b == 0), 0.0, np.where(np.isnan(a) | np.isnan(b), np.nan, 1.0))


_not = _known(np.logical_not)
_TESTS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_TESTS |= {"==": np.equal, "!=": np.not_equal}
_OPERATORS: dict[tuple[str, int], Callable[..., Array]] = {
    ("*", 2): np.multiply,
    ("/", 2): np.divide,
    ("^", 2): np.power,
    ("%%", 2): lambda a, b: a - b * np.floor(a / b),  # the form that an export can repeat exactly
    ("-", 1): np.negative,
    ("+", 1): np.positive,
    ("!", 1): _not,
    ("&", 2): _both,
    ("|", 2): lambda a, b: _not(_both(_not(a), _not(b))),
}


def _days_into(unit: str, days: Array) -> Array:
    """Since the start of the date's year or month."""
    whole = np.floor(np.nan_to_num(days)).astype(np.int64).astype("M8[D]")
    return np.asarray((whole - whole.astype(f"M8[{unit}]")).astype(np.float64) + 0 * days)


def _months(days: Array) -> Array:
    """Since January 1970."""
    whole = np.floor(np.nan_to_num(days)).astype(np.int64).astype("M8[D]")
    return np.asarray(whole.astype("M8[M]").astype(np.float64) + 0 * days)


# By name and number of arguments.
FUNCTIONS: dict[tuple[str, int], Callable[..., Array]] = {
    **{
        (name, 1): getattr(np, name)
        for name in ("log", "log1p", "log2", "log10", "sqrt", "exp", "expm1", "abs")
    },
    **{
        (name, 1): getattr(np, name)
        for name in ("sin", "cos", "floor", "ceil", "round", "sign", "square", "arcsinh")
    },
    **{(name, 1): np.positive for name in ("I", "as.numeric")},
    **{(name, 1): special.logit for name in ("logit", "qlogis")},
    **{(name, 2): np.minimum for name in ("pmin", "minimum")},
    **{(name, 2): np.maximum for name in ("pmax", "maximum")},
    **{
        (name, 3): lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no))
        for name in ("ifelse", "where")
    },
    ("year", 1): lambda days: _months(days) // 12 + 1970,
    ("month", 1): lambda days: _months(days) % 12 + 1,
    ("mday", 1): lambda days: _days_into("M", days) + 1,
    ("yday", 1): lambda days: _days_into("Y", days) + 1,
    ("weekday", 1): lambda days: (np.floor(days) + 3) % 7 + 1,  # Monday is 1
    ("hour", 1): lambda days: np.floor(days % 1 * 24 + 1e-7),
    ("as.integer", 1): np.trunc,
    ("ceiling", 1): np.ceil,
    ("asinh", 1): np.arcsinh,
    ("log", 2): lambda x, base: np.log(x) / np.log(base),
    ("power", 2): np.power,
}


def is_test(node: Node) -> bool:
    """Whether its values are true and false."""
    if node.kind == "brackets" or (node.is_call("I") and len(node.parts) == 1):
        return is_test(node.parts[0])
    return node.is_operator(*_TESTS, "&", "|", "!", "%in%") or node.is_call("is.na")


def require_known(node: Node) -> None:
    """Refuse whatever `evaluate` would not understand, before any row is read."""
    parts = node.parts
    if node.is_operator("%in%"):
        parts = (parts[0], *members_of(parts[1]))
    elif node.is_call("log") and len(parts) == 2 and parts[1].value == "base":
        parts = (parts[0], *parts[1].parts)
    elif node.kind == "call" and (node.value, len(parts)) not in (*FUNCTIONS, ("is.na", 1)):
        if any(name == node.value for name, _ in FUNCTIONS):
            raise InputError(
                f"{node.written!r} has the wrong number of arguments for {node.value}."
            )
        names = dict.fromkeys(name for name, _ in FUNCTIONS)
        raise InputError(
            f"{node.written!r} is not understood: there is no function {node.value!r} here. Add "
            f"its values to the table as a column, or use {listing(names, 50)}."
        )
    elif node.kind == "keyword" or node.is_operator(":", "~"):
        raise InputError(f"{node.written!r} is not understood as arithmetic. For a test, write ==.")
    for part in parts:
        require_known(part)


def members_of(node: Node) -> tuple[Node, ...]:
    return node.parts if node.is_call("c") else (node.bare,)


def evaluate(node: Node, column: Callable[[str], Values]) -> Array:
    """A constant comes back with a length of 1."""
    with np.errstate(all="ignore"):
        return _numbers(node, column)


def _numbers(node: Node, column: Callable[[str], Values]) -> Array:
    if node.kind == "name":
        return _as_numbers(node, column(node.value))
    if node.kind == "number":
        return np.array([float(node.value)])
    if node.kind == "text":
        raise InputError(
            f"The text {node.value!r} can only be compared with a column. For a column's name, use "
            "`backticks`."
        )
    if node.is_operator(*_TESTS):
        return _compared(node.value, *node.parts, column=column)
    if node.is_operator("%in%"):
        each = (
            _compared("==", node.parts[0], member, column=column)
            for member in members_of(node.parts[1])
        )
        return np.asarray(functools.reduce(np.maximum, each, np.zeros(1)))
    if node.is_call("is.na"):
        return np.isnan(_values(node.parts[0], column).numbers).astype(np.float64)
    parts = [_numbers(part, column) for part in node.parts]
    if node.kind == "sum":
        return sum(
            (part if sign == "+" else -part for sign, part in zip(node.value, parts)), np.zeros(1)
        )
    if node.kind in ("brackets", "keyword"):
        return parts[0]
    return np.asarray(
        (FUNCTIONS if node.kind == "call" else _OPERATORS)[node.value, len(parts)](*parts),
        np.float64,
    )


def _values(node: Node, column: Callable[[str], Values]) -> Values:
    return column(node.bare.value) if node.bare.kind == "name" else Values(_numbers(node, column))


def _as_numbers(node: Node, values: Values) -> Array:
    """Labels count as numbers only if they are true and false."""
    if not (values.reader and values.reader.holds_labels):
        return values.numbers
    truths = _truths(values)
    if (np.isnan(truths) & ~np.isnan(values.numbers)).any():
        raise InputError(
            f"{node.value!r} is labels, so it cannot be used in arithmetic. Compare it with one of "
            "its levels; or if it is a quantity with some words among its numbers, pass "
            "--na-values."
        )
    return truths


def _truths(values: Values) -> Array:
    spelt = (
        [code_of(each(word), True) for each in (str.lower, str.title, str.upper)]
        for word in ("true", "false")
    )
    return np.select([np.isin(values.numbers, codes) for codes in spelt], [1.0, 0.0], np.nan)


def _compared(sign: str, left: Node, right: Node, *, column: Callable[[str], Values]) -> Array:
    sides = [None if each.bare.kind == "text" else _values(each, column) for each in (left, right)]
    reader = next((each.reader for each in sides if each and each.reader), None)
    if reader and reader.holds_labels and sign not in ("==", "!="):
        raise InputError(f"{reader.name!r} is labels, which have no order. Use ==, != or in.")
    numbers = [each for each in (left, right) if each.bare.kind != "text" and not each.columns]
    if reader and numbers and not (reader.holds_labels or reader.holds_amounts):
        raise InputError(
            f"{reader.name!r} is dates, but {numbers[0].written or numbers[0]} is read as a "
            "number. Put a date in quotes, as in '2024-03-01', or compare its year(...)."
        )
    parts = []
    for node, own, other in zip((left, right), sides, (right.bare, left.bare)):
        if own is None:
            parts.append(np.array([literal(node.bare.value, reader)]))
        elif own.reader and own.reader.holds_labels and other.kind == "number":
            # The number may be one of the labels, or may stand for true or false.
            code = literal(label_of(float(other.value)), reader)
            truths = _truths(own)
            same = np.where(np.isnan(truths), own.numbers == code, truths == float(other.value))
            return np.where(np.isnan(own.numbers), np.nan, same == (sign == "=="))
        else:
            parts.append(own.numbers)
    return _known(_TESTS[sign])(*parts)


def sought_labels(node: Node) -> Iterator[tuple[str, Node]]:
    """Each column that is tested for being some text or number, with that text or number."""
    for each in node.walk():
        if each.is_operator("%in%"):
            pairs = [(each.parts[0], member) for member in members_of(each.parts[1])]
        else:
            pairs = (
                list(itertools.permutations(each.parts, 2)) if each.is_operator("==", "!=") else []
            )
        for column, value in pairs:
            if column.bare.kind == "name" and value.bare.kind in ("text", "number"):
                yield column.bare.value, value.bare


def unmatched(values: Iterable[Node], labels: Iterable[str], reader: Reader) -> list[Node]:
    """The texts and numbers that no cell with one of these labels would equal."""
    cells = Values(np.array([code_of(label, reader.keep_case) for label in labels]), reader)
    name = Node("name", reader.name)
    equals = functools.partial(_compared, "==", name, column=lambda _: cells)
    return [value for value in values if not equals(value).any()]


def literal(text: str, reader: Reader | None) -> float:
    """What `reader` would make of a cell with this text."""
    if reader and reader.holds_labels:
        return code_of(label_in(tidied(text)), reader.keep_case)
    try:
        return float(text)
    except ValueError:
        days = days_in(text, "iso") if reader and not reader.holds_amounts else None
    if days is None:
        raise InputError(
            f"{text!r} cannot be compared with {reader.name if reader else 'that'!r}, which is not "
            "labels. Give a number, or a date such as '2024-03-01'."
        )
    return days


def constant(node: Node) -> object:
    """The value of a setting, such as the 4 of `ns(x, 4)`: a number, text or a list."""
    node = node.bare
    if node.is_call("c"):
        return [constant(part) for part in node.parts]
    if node.kind == "keyword" or (node.is_call("Treatment") and len(node.parts) == 1):
        return constant(node.parts[0])
    if node.kind == "text":
        return node.value
    if any(each.kind == "name" and each.value not in CONSTANTS for each in node.walk()):
        raise InputError(
            f"{node.written!r} is not understood here. Give a number, or text in quotes."
        )
    require_known(node)
    return float(evaluate(node, lambda name: Values(np.array([float(CONSTANTS[name])])))[0])


_INVERSES: dict[str, Callable[[Array], Array]] = {"log": np.exp, "log1p": np.expm1, "log2": np.exp2}
_INVERSES |= {"log10": lambda z: 10**z, "sqrt": lambda z: np.maximum(z, 0) ** 2}


def undone(node: Node, values: Array) -> tuple[Node, Array]:
    """What is inside a log or a square root, and its values. In log(y + 1), that is y."""
    node = node.bare
    if node.is_call("I") and node.parts[0].bare.is_call(*_INVERSES):
        node = node.parts[0].bare
    if not (node.is_call(*_INVERSES) and len(node.parts) == 1):
        return node, values
    inner = node.parts[0].bare
    values = _INVERSES[node.value](values)
    if len(inner.parts) != 2 or inner.parts[1].kind != "number":
        return inner, values
    amount = float(inner.parts[1].value)
    back = {"++": values - amount, "+-": values + amount, "/": values * amount}
    return (inner.parts[0], back[inner.value]) if inner.value in back else (inner, values)


Computed = Mapping[str, Node]  # the columns that are worked out from others, by their names

"""What an expression such as `log(area / 10)` or `town != 'Oak'` means.

This is the only evaluator. Given arrays it works the values out, and given symbols it writes them
down for export. NaN is a missing value, and true and false are 1 and 0.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from steepest.data.block import Array
from steepest.errors import InputError, nearest
from steepest.reading import calendar
from steepest.reading.bands import Bands
from steepest.reading.cells import days_in, moment_in, span_in
from steepest.reading.columns import AS_WRITTEN, DateReader, Reader
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import number_label
from steepest.reading.labels import Label, label_of
from steepest.reading.syntax import COMPARISONS, INFINITY, Node
from steepest.symbolic import choose, either, equal, is_missing

CONSTANTS = {"TRUE": "1", "True": "1", "T": "1", "FALSE": "0", "False": "0", "F": "0"}
CONSTANTS |= {"pi": repr(math.pi), "np.pi": repr(math.pi)}
CONSTANTS |= dict.fromkeys(("Inf", "np.inf", "math.inf"), INFINITY)
Computed = Mapping[str, Node]  # the columns that are worked out from others, by their names


class Operand(ABC):
    """An operand is a column, as an expression sees it."""

    reader: Reader
    value: Any  # its numbers, or the codes of its labels

    @property
    def is_gap(self) -> Any:
        return is_missing(self.value)

    @abstractmethod
    def is_among(self, labels: list[Label]) -> Any:
        """Return 1 for a row that has one of these labels, and 0 for any other or for a gap."""

    @abstractmethod
    def written_clock(self) -> Any:
        """Return the times that the cells show, if each has its own offset from UTC."""

    @property
    def clock(self) -> Any:
        """Return the times that a column of dates shows in its own zone."""
        zone = self.reader.zone if isinstance(self.reader, DateReader) else ""
        return self.written_clock() if zone == AS_WRITTEN else calendar.on_clock(self.value, zone)


@dataclass
class Values(Operand):
    value: Array
    reader: Reader
    read_clock: Callable[[], Array]

    def is_among(self, labels: list[Label]) -> Array:
        assert isinstance(self.reader, LabelReader)
        return np.isin(self.value, list(map(self.reader.code, labels))).astype(np.float64)

    def written_clock(self) -> Array:
        return self.read_clock()


def _if(test: Any, yes: Any, no: Any) -> Any:
    """As in R, a test of a missing value is missing."""
    return choose((is_missing(test), math.nan), (equal(test, 0), no), otherwise=yes)


def _not(test: Any) -> Any:
    return _if(test, 0.0, 1.0)


def _both(a: Any, b: Any) -> Any:
    is_false = either(equal(a, 0), equal(b, 0))
    return choose((is_false, 0.0), (either(is_missing(a), is_missing(b)), math.nan), otherwise=1.0)


_OPERATORS: dict[tuple[str, int], Callable[..., Any]] = {
    ("*", 2): np.multiply,
    ("/", 2): np.divide,
    ("^", 2): np.power,
    ("%%", 2): calendar.remainder,
    ("%/%", 2): lambda a, b: np.floor(a / b),
    ("-", 1): np.negative,
    ("+", 1): np.positive,
    ("!", 1): _not,
    ("&", 2): _both,
    ("|", 2): lambda a, b: _not(_both(_not(a), _not(b))),
}
CALENDAR = {
    "year": calendar.year_of,
    "month": calendar.month_of,
    "mday": calendar.day_of_month,
    "yday": calendar.day_of_year,
    "weekday": calendar.weekday_of,
    "hour": calendar.hour_of,
}
_AS_IN_NUMPY = "log log1p log2 log10 sqrt exp expm1 abs sin cos floor ceil sign square arcsinh"

# By name and number of arguments.
FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    **{(name, 1): getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{(name, 1): np.positive for name in ("I", "as.numeric")},
    **{(name, 1): special.logit for name in ("logit", "qlogis")},
    **{("pmin", n): lambda *parts: functools.reduce(np.minimum, parts) for n in range(2, 11)},
    **{("pmax", n): lambda *parts: functools.reduce(np.maximum, parts) for n in range(2, 11)},
    ("minimum", 2): np.minimum,
    ("maximum", 2): np.maximum,
    ("round", 2): lambda x, digits: np.rint(x * 10.0**digits) / 10.0**digits,
    **{(name, 3): _if for name in ("ifelse", "where")},
    **{(name, 1): function for name, function in CALENDAR.items()},
    ("round", 1): np.rint,
    ("as.integer", 1): np.trunc,
    ("ceiling", 1): np.ceil,
    ("asinh", 1): np.arcsinh,
    ("log", 2): lambda x, base: np.log(x) / np.log(base),
    ("power", 2): np.power,
}


def is_test(node: Node) -> bool:
    """Return whether its values are true and false."""
    if node.kind == "brackets" or (node.is_call("I") and len(node.parts) == 1):
        return is_test(node.parts[0])
    return node.is_operator(*COMPARISONS, "&", "|", "!", "%in%") or node.is_call("is.na")


def require_known(node: Node) -> None:
    """Refuse whatever `evaluate` would not understand, before any row is read."""
    parts = node.parts
    if node.is_operator("%in%"):
        parts = (parts[0], *members_of(parts[1]))
        if any(member.columns for member in parts[1:]):
            raise InputError(
                f"{node.written!r} is not understood: list the values, as in c(1, 2) or "
                "('a', 'b'). To compare two columns row by row, write ==."
            )
    elif node.is_call("cut"):
        parts = (Bands.of(node).inner,)
    elif node.is_call("log") and len(parts) == 2 and parts[1].value == "base":
        parts = (parts[0], *parts[1].parts)
    elif node.kind == "call" and (node.value, len(parts)) not in (*FUNCTIONS, ("is.na", 1)):
        if any(name == node.value for name, _ in FUNCTIONS):
            raise InputError(
                f"{node.written!r} has the wrong number of arguments for {node.value}."
            )
        names = dict.fromkeys([*(name for name, _ in FUNCTIONS), "cut", "mean", "scale", "sd"])
        raise InputError(
            f"{node.written!r} is not understood: there is no function {node.value!r} here. "
            f"{nearest(node.value, names, 'Some that can be used')} Or add its values to the table "
            "as a column."
        )
    elif node.kind == "keyword" or node.is_operator(":", "~"):
        raise InputError(f"{node.written!r} is not understood as arithmetic. For a test, write ==.")
    for part in parts:
        require_known(part)


def members_of(node: Node) -> tuple[Node, ...]:
    """List the values in `c(...)`, or in a short range of whole numbers such as `1:5`."""
    node = node.bare
    if node.is_call("c"):
        return tuple(member for part in node.parts for member in members_of(part))
    if node.is_operator(":") and all(end.value.isdecimal() for end in node.parts):
        first, last = (int(end.value[:15]) for end in node.parts)
        if all(end.kind == "number" for end in node.parts) and 0 <= last - first < 1000:
            return tuple(Node("number", str(k)) for k in range(first, last + 1))
    return (node,)


def evaluate(node: Node, column: Callable[[str], Operand]) -> Any:
    """Work out an expression's values. A constant comes back as a single number."""
    with np.errstate(all="ignore"):
        return _Evaluator(column).number(node)


class _Evaluator:
    def __init__(self, column: Callable[[str], Operand], on_clock: bool = False) -> None:
        self.column = column
        self.on_clock = on_clock  # whether a date stands for the time in its own zone

    def number(self, node: Node) -> Any:
        if node.kind == "name":
            return self._number_in(self.column(node.value))
        if node.kind == "number":
            return np.float64(node.value)
        if node.kind == "text":
            raise InputError(
                f"The text {node.value!r} can only be compared with a column. For a column's name, "
                "use `backticks`."
            )
        if node.is_operator(*COMPARISONS):
            return self._compared(node.value, node.parts[0].bare, node.parts[1].bare)
        if node.is_operator("%in%"):
            return self._is_among(node.parts[0].bare, members_of(node.parts[1]))
        if node.is_call("is.na"):
            return choose((self._is_gap(node.parts[0].bare), 1.0), otherwise=0.0)
        if node.is_call("cut"):
            bands = Bands.of(node)
            return bands.codes_of(self.number(bands.inner))
        inner = _Evaluator(self.column, on_clock=True) if node.is_call(*CALENDAR) else self
        parts = [inner.number(part) for part in node.parts]
        if node.kind == "sum":
            signed = (part if sign == "+" else -part for sign, part in zip(node.value, parts))
            return functools.reduce(operator.add, signed)
        if node.kind in ("brackets", "keyword"):
            return parts[0]
        return (FUNCTIONS if node.kind == "call" else _OPERATORS)[node.value, len(parts)](*parts)

    def _number_in(self, operand: Operand) -> Any:
        reader = operand.reader
        if isinstance(reader, LabelReader) and not reader.labelling.counts_as_number:
            raise InputError(
                f"{reader.name!r} is labels, which take no arithmetic, < or >. Test it with "
                "==, != or in; or if it is a quantity with words among its numbers, pass "
                "--na-values."
            )
        return operand.clock if self.on_clock else operand.value

    def _reader_of(self, node: Node) -> Reader | None:
        return self.column(node.value).reader if node.kind == "name" else None

    def _is_gap(self, node: Node) -> Any:
        return (
            self.column(node.value).is_gap if node.kind == "name" else is_missing(self.number(node))
        )

    def _is_among(self, node: Node, members: tuple[Node, ...]) -> Any:
        """As in R and pandas, a gap is not among the members, and its test is not missing."""
        if isinstance(self._reader_of(node), LabelReader):
            return self.column(node.value).is_among(list(map(literal, members)))
        tests = (equal(self._compared("==", node, member), 1) for member in members)
        return choose((either(*tests), 1.0), otherwise=0.0)

    def _compared(self, sign: str, left: Node, right: Node) -> Any:
        if right.columns and not left.columns:
            return self._compared(sign.translate(str.maketrans("<>", "><")), right, left)
        if sign in (">", ">=", "!="):
            return _not(self._compared({">": "<=", ">=": "<", "!=": "=="}[sign], left, right))
        if sign == "==" and (same := self._same_label(left, right)) is not None:
            return same
        a, b = self._sides(left, right)
        test = equal(a, b) if sign == "==" else a <= b if sign == "<=" else a < b
        return choose((either(is_missing(a), is_missing(b)), math.nan), (test, 1.0), otherwise=0.0)

    def _same_label(self, left: Node, right: Node) -> Any:
        """Test two labels for equality, or return None if the test is not one of labels."""
        reader, other = self._reader_of(left), self._reader_of(right)
        if not isinstance(reader, LabelReader):
            return None
        column = self.column(left.value)
        if not right.columns:
            return choose((column.is_gap, math.nan), otherwise=column.is_among([literal(right)]))
        if not isinstance(other, LabelReader):
            return None
        if not reader.labelling.is_comparable(other.labelling):
            raise InputError(
                f"{reader.name!r} and {other.name!r} hold different kinds of label, so they cannot "
                "be compared. Store them in one type, or pass --keep-case."
            )
        second = self.column(right.value)
        gaps = either(column.is_gap, second.is_gap)
        return choose((gaps, math.nan), (equal(column.value, second.value), 1.0), otherwise=0.0)

    def _sides(self, left: Node, right: Node) -> tuple[Any, Any]:
        reader = self._reader_of(left)
        if right.columns:
            return self.number(left), self.number(right)
        if isinstance(reader, DateReader):
            moment = moment_in(right.value, "iso") if right.kind == "text" else None
            if moment is None:
                raise InputError(
                    f"{reader.name!r} is dates, but {right.written or right} is not one. Put a "
                    "date in quotes, as in '2024-03-01', or compare its year(...)."
                )
            column = self.column(left.value)
            return column.value if moment.tzinfo else column.clock, days_in(right.value, "iso")
        values, bound = self.number(left), self._bound(right, left)
        # A cell that was stored as the float32 nearest to 0.1 is neither above 0.1 nor below it.
        narrow = float(np.float32(bound))
        if reader and narrow != bound and label_of(narrow) == bound:
            values = choose((equal(values, narrow), bound), otherwise=values)
        return values, bound

    def _bound(self, node: Node, other: Node) -> Any:
        if node.kind != "text":
            return self.number(node)
        try:
            return np.float64(node.value if (days := span_in(node.value)) is None else days)
        except ValueError:
            raise InputError(
                f"{node.value!r} cannot be compared with {other.written or other}, which is a "
                "number here. Give a number."
            ) from None


def literal(node: Node) -> Label:
    """Return the value of text, of a number with all of its digits, or of arithmetic on numbers."""
    node = node.bare
    if node.kind == "text":
        return node.value
    if any(name not in CONSTANTS for name in node.columns):
        raise InputError(
            f"{node.written!r} is not understood here. Give a number, or text in quotes."
        )
    require_known(node)
    node = node.with_names(lambda name: Node("number", CONSTANTS[name.value]))
    value = number_label(node.value) if node.kind == "number" else None
    if value is None:
        value = label_of(float(evaluate(node, dict[str, Operand]().__getitem__)))
    return math.nan if value is None else value


def value_of(node: Node) -> float:
    """Return the value of arithmetic on numbers, which may be infinite."""
    if node.columns or node.bare.kind == "text":
        raise InputError(f"{node.written!r} is not understood here. Give a number.")
    require_known(node)
    return float(evaluate(node, dict[str, Operand]().__getitem__))


def constant(node: Node) -> object:
    """Return the value of a setting, such as the 4 of `ns(x, 4)`: a number, text or a list."""
    node = node.bare
    if node.is_call("c") or node.is_operator(":"):
        return list(map(literal, members_of(node)))
    if node.kind == "keyword" or (node.is_call("Treatment") and len(node.parts) == 1):
        return constant(node.parts[0])
    return literal(node)


def sought_labels(node: Node) -> Iterator[tuple[str, Node]]:
    """Yield each column that is tested for being some text or number, with that text or number."""
    for test in node.walk():
        pairs: list[tuple[Node, ...]] = []
        if test.is_operator("%in%"):
            pairs = [(test.parts[0], member) for member in members_of(test.parts[1])]
        elif test.is_operator("==", "!="):
            pairs = list(itertools.permutations(test.parts, 2))
        for column, value in pairs:
            if column.bare.kind == "name" and not value.columns:
                yield column.bare.value, value.bare


def used_as_numbers(node: Node) -> set[str]:
    """Name the columns that are more than tested for a gap or for equality."""
    if node.kind == "name":
        return {node.value}
    parts = node.parts
    if node.is_operator("==", "!=", "%in%") or node.is_call("is.na"):
        parts = tuple(part for part in parts if part.bare.kind != "name")
    return set().union(*map(used_as_numbers, parts))


_INVERSES: dict[str, Callable[[Array], Array]] = {"log": np.exp, "log1p": np.expm1, "log2": np.exp2}
_INVERSES |= {"log10": lambda z: 10**z, "sqrt": lambda z: np.maximum(z, 0) ** 2}


def undone(node: Node, values: Array) -> tuple[Node, Array]:
    """Return what is inside a log or a square root, and its values. In log(y + 1), that is y."""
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

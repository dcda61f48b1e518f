"""Writes expressions as an ONNX graph, in doubles. Every value has the shape (n, 1)."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from steepest.reading.calendar import days_from
from steepest.reading.formats.part import distinct
from steepest.symbolic import (
    MISSING,
    NO_LABEL,
    NUMBER_CELLS,
    TEXT_CELLS,
    Cases,
    Expression,
    choose,
    equal,
    topologically_sorted,
)
from steepest.version import __version__

_ML = "ai.onnx.ml"
_OPERATORS = {
    "less": "Less",
    "less_equal": "LessOrEqual",
    "equal": "Equal",
    "is_missing": "IsNaN",
    "both": "And",
    "either": "Or",
    "sum": "Add",
    "product": "Mul",
    "divide": "Div",
    "largest": "Max",
    "power": "Pow",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "sin": "Sin",
    "floor": "Floor",
    "absolute": "Abs",
    "named": "Identity",
}
_ISO = r"(\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?"
_ABOUT = (
    "Each input has the shape (n, 1). Numbers are doubles, with NaN for a gap. Labels and dates "
    "are strings, with the empty string for a gap. Dates are ISO text in UTC, with no zone."
)


def to_onnx(outputs: Mapping[str, Expression], stored_names: Mapping[str, str]) -> bytes:
    graph = _Graph(list(outputs.values()), stored_names)
    results = []
    for name, expression in zip(distinct(list(outputs), graph.inputs), outputs.values()):
        value = graph.of(expression)
        is_text = expression in graph.texts
        if graph.inputs:  # an output that no column affects still needs a value for each row
            value = graph.node("Expand", value, graph.node("Shape", next(iter(graph.inputs))))
        else:
            value = graph.node("Reshape", value, graph.stored([1, 1], np.int64))
        graph.nodes.append(helper.make_node("Identity", [value], [name]))
        results.append(_described(name, is_text))
    inputs = [_described(*graph_input) for graph_input in graph.inputs.items()]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "steepest", inputs, results, graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_ML, 2)],
        ir_version=9,
        producer_name="steepest",
        producer_version=__version__,
        doc_string=_ABOUT,
    )
    return bytes(model.SerializeToString())


def _described(name: str, is_text: bool) -> Any:
    kind = TensorProto.STRING if is_text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["n", 1])


class _Graph:
    def __init__(self, roots: list[Expression], stored_names: Mapping[str, str]) -> None:
        self.stored_names = stored_names
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.values: dict[Expression, str] = {}
        self.texts: set[Expression] = set()
        self.indexes: dict[int, str] = {}  # by the id of their `Cases`
        self.inputs: dict[str, bool] = {}  # whether each is text
        for expression in topologically_sorted(roots):
            if expression.operation in (*NUMBER_CELLS, *TEXT_CELLS):
                name = self.label(expression)
                self.inputs[name] = (
                    self.inputs.get(name, False) or expression.operation in TEXT_CELLS
                )
        self.names = (name for k in itertools.count() if (name := f"_{k}") not in self.inputs)

    def of(self, expression: Expression) -> str:
        for step in topologically_sorted([expression]):
            if step not in self.values:
                parts = [self.values[part] for part in step.parts]
                self.values[step] = getattr(self, step.operation, self._operator)(step, *parts)
        return self.values[expression]

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self.names)
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def stored(self, values: Any, kind: Any = np.float64) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, kind), next(self.names)))
        return str(self.constants[-1].name)

    def _operator(self, expression: Expression, *parts: str) -> str:
        apply = functools.partial(self.node, _OPERATORS[expression.operation])
        return apply(*parts) if len(parts) == 1 else functools.reduce(apply, parts)

    def constant(self, expression: Expression) -> str:
        return self.stored(expression.detail)

    def value(self, expression: Expression) -> str:
        return str(expression.detail)

    def label(self, cell: Expression) -> str:
        return self.stored_names.get(cell.detail, str(cell.detail))

    exact_label = any_case = label

    def number(self, cell: Expression) -> str:
        """A column that is used both as labels and as numbers comes as text."""
        name = self.label(cell)
        if not self.inputs[name]:
            return name
        return self._number_in(name, self.node("Not", self._is_truth_or_gap(name)))

    flag = duration = number

    def numbered(self, cell: Expression) -> str:
        name = self.label(cell)
        if not self.inputs[name]:
            return name
        return self._number_in(name, self.node("RegexFullMatch", name, pattern=_NUMBER))

    key = numbered

    def stored_number(self, _: Expression) -> str:
        """Labels are always given as text."""
        return self.stored(np.nan)

    def _is_truth_or_gap(self, text: str) -> str:
        return self.node("RegexFullMatch", text, pattern="(?i)(true|false|)")

    def _number_in(self, text: str, is_cast: str) -> str:
        digits = self.node("Where", is_cast, text, self.stored("0", object))
        value = self.stored(NO_LABEL)
        for pattern, number in (("(?i)true", 1), ("(?i)false", 0), ("(?i)(nan)?", np.nan)):
            is_word = self.node("RegexFullMatch", text, pattern=pattern)
            value = self.node("Where", is_word, self.stored(number), value)
        return self.node("Where", is_cast, self.node("Cast", digits, to=TensorProto.DOUBLE), value)

    def _split(self, text: str, mark: str, count: int) -> list[str]:
        """Split the text at `mark` into its first `count` parts. Those that it lacks are empty."""
        padded = self.node("StringConcat", text, self.stored(mark * count, object))
        parts, sizes = next(self.names), next(self.names)
        self.nodes.append(helper.make_node("StringSplit", [padded], [parts, sizes], delimiter=mark))
        return [self.node("Gather", parts, self.stored(k, np.int64), axis=2) for k in range(count)]

    def date(self, cell: Expression) -> str:
        # Any other spelling is made to fail when it is cast, and so is never misread.
        is_iso = self.node("RegexFullMatch", self.label(cell), pattern=_ISO)
        text = self.node("Where", is_iso, self.label(cell), self.stored("-not an ISO date", object))
        text, time = self._split(text, "T", 2)
        year, month, text = self._split(text, "-", 3)
        day, other_time = self._split(text, " ", 2)
        clock = self._split(self.node("StringConcat", time, other_time), ":", 3)
        # A leading "0" makes an empty part, such as absent seconds, a number. A faulty date gets no
        # such help, so that casting it fails.
        zero = self.stored("0", object)
        front = self.node("Where", is_iso, zero, self.stored("", object))
        texts = (self.node("StringConcat", front, part) for part in (year, month, day, *clock))
        y, m, d, hours, minutes, seconds = (
            Expression("value", (), self.node("Cast", digits, to=TensorProto.DOUBLE))
            for digits in texts
        )
        seconds = days_from(y, m, d) * 86400 + hours * 3600 + minutes * 60 + seconds
        return self.of(choose((equal(m, 0), MISSING), otherwise=seconds / 86400))

    def filled(self, _: Expression, number: str, filling: str) -> str:
        return self.node("Where", self.node("IsNaN", number), filling, number)

    def choose(self, _: Expression, *parts: str) -> str:
        value = parts[-1]
        for condition, branch in reversed(list(zip(parts[::2], parts[1::2]))):
            value = self.node("Where", condition, branch, value)
        return value

    def class_named(self, expression: Expression, number: str) -> str:
        names = expression.detail
        known = self.filled(expression, number, self.stored(len(names)))
        if is_text := isinstance(names[0], str):
            self.texts.add(expression)
        stored = self.stored([*names, ""], object) if is_text else self.stored([*names, np.nan])
        return self.node("Gather", stored, self.node("Cast", known, to=TensorProto.INT64))

    def table(self, expression: Expression, *parts: str) -> str:
        cases, numbers = expression.detail
        index = self._index(cases[0])
        for factor_cases in cases[1:]:
            moved = self.node("Mul", index, self.stored(factor_cases.size, np.int64))
            index = self.node("Add", moved, self._index(factor_cases))
        columns = numbers.reshape(-1, numbers.shape[-1]).T
        products = (
            self.node("Mul", self.node("Gather", self.stored(column), index), factor)
            for column, factor in zip(columns, parts[len(cases) :])
        )
        return functools.reduce(functools.partial(self.node, "Add"), products)

    def _index(self, cases: Cases) -> str:
        if id(cases) not in self.indexes:
            find = {"labels": self._among_labels, "numbers": self._among_numbers}
            self.indexes[id(cases)] = find.get(cases.kind, self._below)(cases, self.of(cases.of))
        return self.indexes[id(cases)]

    def _among_labels(self, cases: Cases, key: str) -> str:
        keys = cases.keys
        if cases.of.operation == "any_case":  # ONNX has no portable way to change letter case
            forms = (str.lower, str.upper, str.title, str.capitalize)
            keys = {form(k): case for form in forms for k, case in keys.items()} | keys
        mapping = {"keys_strings": list(keys), "values_int64s": list(keys.values())}
        return self.node("LabelEncoder", key, domain=_ML, default_int64=cases.size - 1, **mapping)

    def _among_numbers(self, cases: Cases, key: str) -> str:
        """Find the case of each number by a binary search."""
        keys = sorted(cases.keys)
        step = 1 << (len(cases.keys) - 1).bit_length()
        stored = self.stored(np.pad(keys, (0, step - len(keys)), constant_values=np.nan))
        place = self.stored(0, np.int64)
        while step := step // 2:
            later = self.node("Add", place, self.stored(step, np.int64))
            is_reached = self.node("LessOrEqual", self.node("Gather", stored, later), key)
            place = self.node("Where", is_reached, later, place)
        case = self.node("Gather", self.stored([cases.keys[k] for k in keys], np.int64), place)
        is_found = self.node("Equal", self.node("Gather", stored, place), key)
        return self.node("Where", is_found, case, self.stored(cases.size - 1, np.int64))

    def _below(self, cases: Cases, key: str) -> str:
        passed = self.node("LessOrEqual", self.stored(list(cases.keys)[:-1]), key)
        ones = self.node("Cast", passed, to=TensorProto.INT64)
        count = self.node("ReduceSum", ones, self.stored([1], np.int64))
        last = self.stored(cases.size - 1, np.int64)
        return self.node("Where", self.node("IsNaN", key), last, count)

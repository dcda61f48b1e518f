"""Scores one record at a time, by stepping through the expressions that the exports are made of.

Each cell is read by the model's own reader, so the answers and the notes are those of a file. No
code is generated or run, and nothing is changed by a call, so many threads can share one scorer.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steepest.formula.terms.base import Term
from steepest.output.export import runtime
from steepest.output.export.outputs import outputs_of
from steepest.reading.columns import Reader
from steepest.reading.label_reader import READERS
from steepest.reading.spellings import Spelling
from steepest.reading.symbols import Symbol
from steepest.symbolic import Cases, Expression, topologically_sorted
from steepest.table.stored.schema import Saved

Values = list[Any]  # of every expression, by its place
Step = Callable[[Values], Any]
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "divide": operator.truediv,
    "is_missing": math.isnan,
    "absolute": abs,
    **{name: getattr(math, name) for name in ("sqrt", "log", "sin")},
    **{name: getattr(runtime, name) for name in ("filled", "exp", "power", "floor", "choose")},
}
_OF_MANY: dict[str, Callable[[Any], Any]] = {
    "sum": sum,
    "product": math.prod,
    "both": all,
    "either": any,
    "largest": max,
}


class RecordScorer:
    def __init__(self, saved: Saved) -> None:
        self.saved = saved
        outputs = list(outputs_of(saved, _as_read).values())
        self.places: dict[Expression, int] = {}
        self.cases: dict[int, int] = {}  # the place of each one's number, by the id of the `Cases`
        self.start: Values = []
        self.cells: list[tuple[int, Reader]] = []
        self.steps: list[tuple[int, Step]] = []
        by_column: dict[tuple[str, str], int] = {}
        for expression in topologically_sorted(outputs):
            place = self.places[expression] = self._add(expression)
            if expression.operation == "read":
                by_column[expression.detail.name, expression.detail.kind] = place
            elif expression.operation == "named" and expression.detail in saved.computed:
                by_column |= {(expression.detail, kind): place for kind in READERS}
        self.outputs = [self.places[output] for output in outputs]
        self.watched = [
            (by_column[column], term, term.is_usual)
            for term in saved.features
            if (column := (term.name, term.reader().kind)) in by_column
        ]
        self.levels = [
            (place, set(effect.keys))
            for effect in saved.absorbed
            for place, reader in self.cells
            if reader.name == effect.name and reader.holds_labels
        ]

    def _new(self, step: Step | None, value: Any = None) -> int:
        self.start.append(value)
        if step:
            self.steps.append((len(self.start) - 1, step))
        return len(self.start) - 1

    def _add(self, expression: Expression) -> int:
        operation, parts = expression.operation, [self.places[part] for part in expression.parts]
        if operation in ("named", "class_named"):
            return parts[0]
        if operation == "constant":
            return self._new(None, expression.detail)
        if operation == "read":
            self.cells.append((len(self.start), expression.detail))
            return self._new(None)
        if operation == "table":
            cases, numbers = expression.detail
            places = [self._case(own, key) for own, key in zip(cases, parts)]
            return self._new(_looking_up(numbers.tolist(), places, parts[len(cases) :]))
        return self._new(_applying(operation, parts))

    def _case(self, cases: Cases, key: int) -> int:
        if id(cases) not in self.cases:
            self.cases[id(cases)] = self._new(_sorting(cases, key))
        return self.cases[id(cases)]

    def __call__(self, record: Mapping[str, Any]) -> tuple[list[float], list[str]] | None:
        """Return the outputs and any notes, or None for a record that needs the full reader."""
        values = self.start.copy()
        try:
            for place, reader in self.cells:
                values[place] = reader.read_one(record[reader.name])
            for place, step in self.steps:
                values[place] = step(values)
        except (KeyError, ValueError, TypeError, ArithmeticError):
            return None
        outputs = [values[place] for place in self.outputs]
        if not math.isfinite(sum(outputs)):
            return None
        if any(values[place] not in keys for place, keys in self.levels):
            return None
        notes = []
        for place, term, is_usual in self.watched:
            if not is_usual(values[place]):
                notes += _notes_on(term, values[place], record.get(term.name))
        return outputs, notes


def _as_read(reader: Reader, _: object) -> Symbol:
    return Symbol(reader, Expression("read", (), reader))


def _notes_on(term: Term, value: float, cell: object) -> list[str]:
    oddities = term.oddities(np.array([value]), {str(cell): Spelling(value, 1, "", frozenset())})
    return [term.describe_oddity(oddity) for oddity in oddities if oddity.rows]


def _applying(operation: str, parts: list[int]) -> Step:
    first, second, gather = parts[0], parts[-1], operator.itemgetter(*parts)
    if operation in ("sum", "product") and len(parts) == 2:
        combine = operator.add if operation == "sum" else operator.mul
        return lambda values: combine(values[first], values[second])
    if operation in _OF_MANY and len(parts) > 1:
        of_many = _OF_MANY[operation]
        return lambda values: of_many(gather(values))
    function = _FUNCTIONS[operation]
    if len(parts) == 1:
        return lambda values: function(values[first])
    return lambda values: function(*gather(values))


def _sorting(cases: Cases, key: int) -> Step:
    if cases.kind == "below":
        knots, span_of = list(map(float, cases.keys))[:-1], runtime.span_of
        return lambda values: span_of(knots, values[key])
    find, last = cases.keys.get, cases.size - 1
    return lambda values: find(values[key], last)


def _looking_up(numbers: list[Any], places: list[int], factors: list[int]) -> Step:
    if len(places) == len(factors) == 1:
        (place,), (factor,) = places, factors
        return lambda values: numbers[values[place]][0] * values[factor]
    gather, multiply = operator.itemgetter(*factors, factors[0]), operator.mul

    def step(values: Values) -> float:
        row = numbers
        for place in places:
            row = row[values[place]]
        return float(sum(map(multiply, row, gather(values))))

    return step

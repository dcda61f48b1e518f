"""Writes expressions as one Python module. Users' text is only ever inside a string literal."""

from __future__ import annotations

import inspect
import itertools
import keyword
import math
import pprint
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from steepest.output.export import runtime
from steepest.symbolic import NUMBER_CELLS, TEXT_CELLS, Cases, Expression, topologically_sorted
from steepest.version import __version__

_HEADER = f'''\
"""A model, written by steepest {__version__}. It needs only the standard library.

`predict(row)` takes a dict, and returns a dict of what `steepest predict` writes. Give numbers as
numbers or plain text, dates as dates or ISO text, labels as in training, and None for a gap.
"""
'''
_SAME_READER = {"flag": "number", "key": "numbered"}
_SIGNS = {"less": "<", "less_equal": "<=", "equal": "==", "divide": "/"}
_SIGNS |= {"both": "and", "either": "or", "product": "*"}
_CALLS = {"is_missing": "math.isnan", "absolute": "abs", "largest": "max"}
_CALLS |= {name: f"math.{name}" for name in ("sqrt", "log", "sin")}
_CALLS |= {name: name for name in ("filled", "exp", "power", "floor")}
_LONGEST = 70  # characters of an expression that is written inside another


def to_python(
    outputs: Mapping[str, Expression], stored_names: Mapping[str, str], classes: Sequence[Any]
) -> str:
    writer = _Writer(list(outputs.values()), stored_names, classes)
    results = (f"        {name!r}: {writer.result(value)}," for name, value in outputs.items())
    body = "\n".join([*writer.statements, "    return {", *results, "    }"])
    helpers = inspect.getsource(runtime).partition("\n\n")[2].replace("  # noqa: UP017", "")
    predict = f"def predict(row: Mapping[str, Any]) -> dict[str, Any]:\n{body}\n"
    return "\n".join([_HEADER, helpers, *writer.tables, "", predict])


class _Writer:
    def __init__(
        self, outputs: list[Expression], stored_names: Mapping[str, str], classes: Sequence[Any]
    ) -> None:
        self.stored_names, self.classes = stored_names, classes
        self.taken = {*vars(runtime), *keyword.kwlist, "row", "predict", "abs", "max", "sum"}
        self.tables: list[str] = []
        self.statements: list[str] = []
        self.texts: dict[Expression, str] = {}
        self.about: dict[Expression, str] = {}  # the name of the first column that each reads
        self.places: dict[int, str] = {}  # by the id of their `Cases`
        order = list(topologically_sorted(outputs))
        uses = Counter([*outputs, *(part for expression in order for part in expression.parts)])
        for expression in order:
            self._add(expression, uses[expression] > 1)

    def _add(self, expression: Expression, is_shared: bool) -> None:
        operation = expression.operation
        is_named = operation in (*NUMBER_CELLS, *TEXT_CELLS, "named")
        columns = filter(None, (self.about[part] for part in expression.parts))
        about = self.about[expression] = expression.detail if is_named else next(columns, "")
        text = self._written(expression, [self.texts[part] for part in expression.parts])
        needs_name = is_named or is_shared or len(text) > _LONGEST
        if needs_name and operation != "constant" and not text.isidentifier():
            text = self._assigned(about if is_named else f"{about} part", text)
        self.texts[expression] = text

    def _name(self, wanted: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[:40]
        stem = stem if stem[:1].isalpha() else f"column_{stem}".rstrip("_")
        names = itertools.chain([stem], (f"{stem}_{k}" for k in itertools.count(2)))
        name = next(name for name in names if name not in self.taken)
        self.taken.add(name)
        return name

    def _assigned(self, wanted: str, text: str) -> str:
        name = self._name(wanted.lower())
        self.statements.append(f"    {name} = {text}")
        return name

    def _stored(self, wanted: str, value: object) -> str:
        name = self._name(wanted.upper())
        lines = pprint.pformat(value, width=96, compact=True, sort_dicts=False)
        self.tables.append(f"\n{name} = " + lines.replace("\n", "\n    "))
        return name

    def _written(self, expression: Expression, parts: list[str]) -> str:
        operation, detail = expression.operation, expression.detail
        if operation == "constant":
            return repr(detail) if math.isnan(detail) or detail >= 0 else f"({detail!r})"
        if operation in (*NUMBER_CELLS, *TEXT_CELLS):
            reader = _SAME_READER.get(operation, operation)
            return f"{reader}(row, {self.stored_names.get(detail, detail)!r})"
        if operation == "named":
            return parts[0]
        if operation == "sum" and (len(parts) > 4 or sum(map(len, parts)) > _LONGEST):
            return "sum((\n" + "".join(f"        {part},\n" for part in parts) + "    ))"
        if operation == "sum" or operation in _SIGNS:
            return "(" + f" {_SIGNS.get(operation, '+')} ".join(parts) + ")"
        if operation == "choose" and len(parts) == 3:
            return f"({parts[1]} if {parts[0]} else {parts[2]})"
        if operation == "class_named":
            return f"class_named({self._stored('classes', list(self.classes))}, {parts[0]})"
        if operation == "table":
            return self._table(expression, parts)
        return f"{_CALLS.get(operation, operation)}({', '.join(parts)})"

    def _table(self, expression: Expression, parts: list[str]) -> str:
        (cases, numbers), about = expression.detail, self.about[expression]
        factors = parts[len(cases) :]
        if len(cases) == len(factors) == 1 and cases[0].kind != "below":
            effects = {key: float(numbers[case, 0]) for key, case in _keys_of(cases[0]).items()}
            text = (
                f"{self._stored(f'by {about}', effects)}.get({parts[0]}, {float(numbers[-1, 0])!r})"
            )
        else:
            stored = (numbers[..., 0] if len(factors) == 1 else numbers).tolist()
            text = self._stored(f"by {about}", stored)
            text += "".join(f"[{self._place(own, key)}]" for own, key in zip(cases, parts))
        if len(factors) > 1:
            return f"dot({text}, ({', '.join(factors)}))"
        return text if factors == ["1.0"] else f"({text} * {factors[0]})"

    def _place(self, cases: Cases, key: str) -> str:
        if id(cases) not in self.places:
            about = self.about[cases.of]
            if cases.kind == "below":
                knots = self._stored(f"{about} knots", list(map(float, cases.keys))[:-1])
                text = f"span_of({knots}, {key})"
            else:
                levels = self._stored(f"{about} levels", _keys_of(cases))
                text = f"{levels}.get({key}, {cases.size - 1})"
            self.places[id(cases)] = self._assigned(f"{about} place", text)
        return self.places[id(cases)]

    def result(self, output: Expression) -> str:
        text = self.texts[output]
        return text if output.operation == "class_named" else f"finite({text})"


def _keys_of(cases: Cases) -> dict[Any, int]:
    """Return each key as the module's reader of that column would give it."""
    if cases.kind != "labels":
        return {float(key): int(case) for key, case in cases.keys.items()}
    read = getattr(runtime, cases.of.operation)
    return {read({"": key}, ""): int(case) for key, case in cases.keys.items()}

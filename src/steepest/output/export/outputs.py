"""The columns that `predict` writes, as expressions of a row's raw cells."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steepest import symbolic
from steepest.errors import InputError
from steepest.formula.terms.basis import columns_of, effect_of
from steepest.reading.bands import must_be_finite
from steepest.reading.columns import NumberReader, Reader
from steepest.reading.expressions import evaluate
from steepest.reading.formats.part import distinct
from steepest.reading.label_reader import LabelReader
from steepest.reading.symbols import Symbol, cases_of_codes, symbol_of
from steepest.symbolic import MISSING, Expression, choose, either, is_missing, lifted
from steepest.table.stored.schema import FixedEffect, Saved

Symbols = Callable[[Reader, Sequence[str]], Symbol]


def outputs_of(saved: Saved, symbols: Symbols = symbol_of) -> dict[str, Expression]:
    """Return the expression of each output, which is missing where `predict` would refuse a row.

    `symbols` makes the expression of a column's cells, given its reader and its stray spellings.
    """
    columns = _Columns(saved, symbols)
    family = saved.predictor.family
    classes = saved.target.classes
    parts = _parts(saved, columns)
    shared = [_fixed_effect(effect, columns) for effect in saved.absorbed]
    if saved.offset:
        shared.append(columns.read(NumberReader(saved.offset)).value)
    names = [f"score of {label}" for label in classes or ()] if len(parts) > 1 else ["score"]
    scores = [
        symbolic.total([*score_parts, *shared, *columns.guards]).named(name)
        for score_parts, name in zip(parts, names)
    ]
    prediction: Any = family.exported_prediction(scores)
    if not classes:
        if saved.exposure:
            exposure = columns.read(NumberReader(saved.exposure)).value
            prediction = prediction * choose((exposure >= 0, exposure))
        prediction = saved.in_own_units(prediction)[1]
        return {"prediction": prediction}
    labels = list(map(float, classes)) if saved.target.reader().holds_amounts else classes
    values = [symbolic.class_named(prediction, labels), *family.exported_probabilities(scores)]
    return dict(zip(distinct(["prediction", *(f"probability_{c}" for c in classes)]), values))


class _Columns:
    def __init__(self, saved: Saved, symbol_of: Symbols) -> None:
        self.saved, self.symbol_of = saved, symbol_of
        self.inputs = {column.name: column.reader() for column in saved.inputs}
        self.symbols: dict[Reader, Symbol] = {}
        self.computed: dict[str, Expression] = {}
        self.guards: list[Expression] = []  # each is 0, or is missing for a row with no prediction

    def read(self, reader: Reader) -> Symbol:
        name = reader.name
        if name in self.saved.expressions:
            return Symbol(reader, self.computed.get(name) or self._computed(name))
        own = self.saved.with_own_gaps(reader).na_values
        reader = replace(reader, na_values=(*self.saved.na_values, *own))
        if reader not in self.symbols:
            self.symbols[reader] = self.symbol_of(reader, self.saved.spellings.get(name, ()))
        return self.symbols[reader]

    def _input(self, name: str) -> Symbol:
        return self.read(self.inputs[name])

    def _computed(self, name: str) -> Expression:
        """Return a computed column, and add a guard for the rows in which it is undefined.

        The log of a negative number is an error, and must not be filled in like a gap.
        """
        node = self.saved.expressions[name]
        value = self.computed[name] = lifted(evaluate(node, self._input)).named(name)
        partial_calls = ("log", "log1p", "log2", "log10", "sqrt", "logit", "qlogis", "power")
        checked = must_be_finite(node)
        if node.columns and any(
            part.is_call(*partial_calls) or part.is_operator("/", "^", "%%", "%/%")
            for part in checked.walk()
        ):
            result = value if checked is node else lifted(evaluate(checked, self._input))
            gaps = either(*(self._input(column).is_gap for column in node.columns))
            guard = choose((gaps, 0), (is_missing(result), MISSING), otherwise=0)
            self.guards.append(guard.named(f"null unless {name} is defined"))
        return value


def _parts(saved: Saved, columns: _Columns) -> list[list[symbolic.Operand]]:
    """Return, for each score, the parts that add up to it."""
    groups = saved.encoder.exported(columns.read)
    predictor = saved.predictor
    if predictor.degree == 1:
        return [
            [w[-1], *(effect_of(bases, np.append(w[:-1], 0.0)[places]) for bases, places in groups)]
            for w in predictor.weights
        ]
    plain = [column for (basis,), _ in groups for column in columns_of(basis)]
    origin = predictor.origin or [0.0] * len(plain)
    moved = [(x - at).named(name) for x, at, name in zip(plain, origin, saved.encoder.names)]
    monomials = [[moved[j] for j in places] for places in predictor.features(len(plain)).factors()]
    return [
        [w[-1], *(symbolic.product([c, *factors]) for c, factors in zip(w, monomials) if c)]
        for w in predictor.weights
    ]


def _fixed_effect(effect: FixedEffect, columns: _Columns) -> Expression:
    if effect.labels is None:
        raise InputError(
            f"The fixed effect {effect.name!r} cannot be exported, since the model keeps only "
            "hashes of its levels. Number them in one column, and fit again."
        )
    (reader,) = effect.readers()
    effects = dict(zip(effect.keys, effect.effects))
    named = {label: effects.pop(key) for label, key in zip(effect.labels, effect.keys) if label}
    parts = []
    if named:
        cases = columns.read(reader).among(list(named), tells_gaps=False)
        parts.append(symbolic.table([cases], np.array([*named.values(), 0.0])))
    if effects:  # these keys have no label, since they are the numbers themselves
        value = columns.read(LabelReader(effect.name, is_key=True)).value
        cases = cases_of_codes(value, effects, tells_gaps=False)
        parts.append(symbolic.table([cases], np.array([*effects.values(), 0.0])))
    return symbolic.total(parts)

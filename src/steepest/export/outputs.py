"""The columns that `predict` writes, as expressions of a row's raw cells."""

from __future__ import annotations

import functools
import operator
from dataclasses import replace
from typing import Any

import numpy as np

from steepest import symbolic
from steepest.errors import InputError
from steepest.reading.cells import label_of
from steepest.reading.columns import LabelReader, NumberReader, Reader
from steepest.reading.formats.part import distinct
from steepest.reading.symbols import Symbol, translated
from steepest.results.schema import FixedEffect, Saved
from steepest.symbolic import MISSING, Cases, Expression, choose, is_missing
from steepest.terms.basis import columns_of, effect_of


def outputs_of(saved: Saved) -> dict[str, Expression]:
    """Where `predict` would refuse a row, they are missing."""
    columns = _Columns(saved)
    family = saved.predictor.family
    classes = saved.target.classes
    parts = _parts(saved, columns)
    shared = [_fixed_effect(each, columns) for each in saved.absorbed]
    if saved.offset:
        shared.append(columns.read(NumberReader(saved.offset)).value)
    names = [f"score of {each}" for each in classes or ()] if len(parts) > 1 else ["score"]
    scores = [
        symbolic.total([*own, *shared, *columns.guards]).named(name)
        for own, name in zip(parts, names)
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
    def __init__(self, saved: Saved) -> None:
        self.saved = saved
        self.inputs = {each.name: each.reader() for each in saved.inputs}
        self.known: dict[tuple[str, str], Symbol] = {}
        self.guards: list[Expression] = []  # each is 0, or is missing for a row with no prediction

    def read(self, reader: Reader) -> Symbol:
        is_computed = reader.name in self.saved.expressions
        key = reader.name, "" if is_computed else reader.kind
        if key not in self.known:
            reader = replace(reader, na_values=self.saved.na_values)
            spellings = self.saved.spellings.get(reader.name, ())
            self.known[key] = (
                self._computed(reader.name) if is_computed else Symbol.of(reader, spellings)
            )
        return self.known[key]

    def _input(self, name: str) -> Symbol:
        return self.read(self.inputs[name])

    def _computed(self, name: str) -> Symbol:
        """The log of a negative number is an error, and must not be filled in like a gap."""
        node = self.saved.expressions[name]
        value = translated(node, self._input).named(name)
        partial_calls = ("log", "log1p", "log2", "log10", "sqrt", "logit", "qlogis", "power")
        if node.columns and any(
            each.is_call(*partial_calls) or each.is_operator("/", "^", "%%") for each in node.walk()
        ):
            gaps = functools.reduce(operator.or_, (self._input(c).is_gap for c in node.columns))
            guard = choose((gaps, 0), (is_missing(value), MISSING), otherwise=0)
            self.guards.append(guard.named(f"null unless {name} is defined"))
        return Symbol(value)


def _parts(saved: Saved, columns: _Columns) -> list[list[symbolic.Operand]]:
    """For each score, the parts that add up to it."""
    groups = saved.encoder.exported(columns.read)
    predictor = saved.predictor
    if predictor.degree == 1:
        return [
            [w[-1], *(effect_of(bases, np.append(w[:-1], 0.0)[places]) for bases, places in groups)]
            for w in predictor.weights
        ]
    plain = [each for (basis,), _ in groups for each in columns_of(basis)]
    origin = predictor.origin or [0.0] * len(plain)
    moved = [(x - at).named(name) for x, at, name in zip(plain, origin, saved.encoder.names)]
    monomials = [[moved[j] for j in each] for each in predictor.features(len(plain)).factors()]
    return [
        [w[-1], *(symbolic.product([c, *each]) for c, each in zip(w, monomials) if c)]
        for w in predictor.weights
    ]


def _fixed_effect(effect: FixedEffect, columns: _Columns) -> Expression:
    if effect.labels is None:
        raise InputError(
            f"The fixed effect {effect.name!r} cannot be exported, since the model keeps only "
            "hashes of its levels. Number them in one column, and fit again."
        )
    if effect.labels:
        column = columns.read(LabelReader(effect.name, keep_case=effect.keep_case))
        labels = [label or label_of(key) for label, key in zip(effect.labels, effect.keys)]
        cases = column.among(labels, tells_gaps=False)
    else:
        keys = effect.keys
        value = columns.read(NumberReader(effect.name)).value
        cases = Cases("numbers", value, dict(zip(keys, range(len(keys)))), len(keys) + 1)
    return symbolic.table([cases], np.append(effect.effects, 0.0))

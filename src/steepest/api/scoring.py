"""Gives a saved model's outputs for any source. A few records take a quicker way than a table."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError, NoRows
from steepest.reading.records import records_in
from steepest.table.new_rows import NewRows
from steepest.table.stored.schema import Saved

if TYPE_CHECKING:
    from steepest.output.export.one_record import RecordScorer

_MOST_RECORDS = 100  # past about this many, reading them as a table is quicker


class Scored(NamedTuple):
    values: Array
    notes: list[str]


class Scoring:
    def __init__(self, saved: Saved) -> None:
        self.saved = saved

    def predictions(self, source: object, options: Mapping[str, Any]) -> Scored:
        if quick := self._of_records(source, options):
            values = quick.values[:, 0]
            return quick._replace(
                values=self._classes[values.astype(np.intp)] if self._is_classifier else values
            )
        scores, notes = self._scores(source, options)
        predictions = self.saved.predictor.family.predict(scores)
        if not self._is_classifier:
            return Scored(self.saved.in_own_units(predictions)[1], notes)
        labels, is_unsettled = self._classes[predictions], np.isnan(scores[:, 0])
        if is_unsettled.any():
            labels = np.where(is_unsettled, np.array(None), labels.astype(object))
        return Scored(labels, notes)

    def probabilities(self, source: object, options: Mapping[str, Any]) -> Scored:
        if not self._gives_probabilities:
            title = self.saved.predictor.family.title
            raise InputError(f'{title} gives no probabilities. Use model="logistic".')
        if quick := self._of_records(source, options):
            return quick._replace(values=quick.values[:, 1:])
        scores, notes = self._scores(source, options)
        return Scored(self.saved.predictor.family.probabilities(scores), notes)

    @cached_property
    def _is_classifier(self) -> bool:
        return bool(self.saved.target.classes)

    @cached_property
    def _gives_probabilities(self) -> bool:
        return self.saved.predictor.family.gives_probabilities

    @cached_property
    def _classes(self) -> Array:
        values = self.saved.target.class_values()
        return np.array(values, object if isinstance(values[0], str) else None)

    def _scores(self, source: object, options: Mapping[str, Any]) -> Scored:
        none = np.empty((0, len(self.saved.scores)))
        try:
            rows = NewRows(self.saved, source, options, with_target=False)
        except NoRows:
            return Scored(none, [])
        return Scored(np.concatenate([none, *(scores for _, scores in rows.scored())]), rows.notes)

    @cached_property
    def _record_scorer(self) -> RecordScorer | None:
        from steepest.output.export.one_record import RecordScorer

        if self.saved.indices or any(flat.is_of_labels for flat in self.saved.flat_directions):
            return None
        try:
            return RecordScorer(self.saved)
        except InputError:  # it has a term that no expression can hold, such as free text
            return None

    def _of_records(self, source: object, options: Mapping[str, Any]) -> Scored | None:
        records = None if options else records_in(source)
        if not records or len(records) > _MOST_RECORDS or not (scorer := self._record_scorer):
            return None
        outputs, notes = [], []
        for record in records:
            # Among several records, a note must count all that it is true of.
            if not (result := scorer(record)) or (result[1] and len(records) > 1):
                return None
            outputs.append(result[0])
            notes += result[1]
        return Scored(np.array(outputs, np.float64), notes)

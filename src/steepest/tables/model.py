"""A model of a table: its encoding and weights, and what can be done with them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from steepest.data.block import Array
from steepest.data.source import merged
from steepest.data.threads import computing
from steepest.errors import DataWarning, InputError
from steepest.model.metrics import Judge, Metrics, Tally
from steepest.model.prediction import Predictor
from steepest.tables import schema
from steepest.tables.applying import NewRows
from steepest.tables.coding import Coded
from steepest.tables.judging import Scorer
from steepest.tables.options import read_options
from steepest.tables.presenting import as_text

if TYPE_CHECKING:
    from steepest.tables.exhibits import Exhibits


class TableModel:
    """What `fit_table` and `load` return. Print it to read the results.

    A `source` is a path, several paths or a data frame. Its columns are matched by name, and
    `options` say how to read a file, as in `fit_table`.
    """

    def __init__(self, saved: schema.Saved, exhibits: Exhibits | None = None) -> None:
        self._saved, self._exhibits = saved, exhibits
        training = saved.training
        self.model, self.target, self.rows = saved.model, saved.target.name, training.rows
        self.classes, self.status, self.metrics = (
            saved.target.classes,
            training.status,
            training.metrics,
        )
        self.notes = training.notes + training.warnings

    def _by_class(self, name: str) -> Any:
        values = [getattr(score, name) for score in self._saved.scores]
        return (
            values[0]
            if len(values) == 1 or values[0] is None
            else dict(zip(self.classes or (), values))
        )

    @property
    def intercept(self) -> Any:
        """This and the next two are keyed by class first, if there are more than two."""
        return self._by_class("intercept")

    @property
    def coefficients(self) -> Any:
        return self._by_class("coefficients")

    @property
    def standard_errors(self) -> Any:
        return self._by_class("standard_errors")

    def to_dict(self) -> dict[str, Any]:
        """What `steepest fit --json` prints."""
        names = ["model", "target", "classes", "rows", "status", "intercept", "coefficients"]
        found = {
            name: getattr(self, name) for name in [*names, "standard_errors", "metrics", "notes"]
        }
        kept = ("message", "gap", "solver", "alpha", "l1_ratio")
        return (
            found
            | {name: getattr(self._saved.training, name) for name in kept}
            | {"degree": self._saved.degree}
        )

    def __repr__(self) -> str:
        return as_text(self._saved)

    @cached_property
    def _scorer(self) -> Scorer:
        saved = self._saved
        if saved.centred:
            weights, origin = np.array(saved.centred.weights), tuple(saved.centred.origin)
        else:
            terms = saved.terms()
            rows = [[*map(s.coefficients.get, terms), s.intercept] for s in saved.scores]
            weights, origin = np.array(rows), ()
        predictor = Predictor(saved.model, saved.loss, saved.degree, weights, origin)
        return Scorer(saved.encoding(), predictor)

    def _scored(self, rows: NewRows) -> Iterator[tuple[Coded, Array]]:
        for coded in rows:
            with computing():
                scores = self._scorer.scores(coded.block)
            if not np.isfinite(scores).all():
                place = coded.cells.place(int(np.isfinite(scores).all(axis=1).argmin()))
                raise InputError(f"{place} has values too large to predict from. Correct them.")
            yield coded, scores

    def _scores(self, source: Any, options: dict[str, Any]) -> Array:
        rows = NewRows(self._saved, source, read_options(options), with_target=False)
        scores = np.concatenate([scores for _, scores in self._scored(rows)])
        _warn(rows.notes)
        return scores

    def predict(self, source: Any, **options: Any) -> Array:
        """A number or a label for each row, in order."""
        scores = self._scores(source, options)
        if not self.classes:
            return scores[:, 0]
        labels = np.array(self.classes, object)
        if self.classes == ["false", "true"]:
            labels = np.array([False, True])
        elif self._saved.target.kind == "number":
            labels = labels.astype(np.float64)
            labels = labels if (labels % 1).any() else labels.astype(np.int64)
        return np.asarray(labels[self._scorer.predictor.classes(scores)])

    def predict_proba(self, source: Any, **options: Any) -> Array:
        """A column for each of `classes`."""
        if self.model != "logistic":
            raise InputError('Only model="logistic" gives probabilities.')
        return self._scorer.predictor.probabilities(self._scores(source, options))

    def _tally(self, rows: NewRows) -> tuple[Judge, Tally]:
        baseline, tally = np.array(self._saved.target.baseline), None
        judge = Judge(baseline)
        for coded, scores in self._scored(rows):
            block = coded.block
            tally = merged(
                [tally, judge.tally(self._scorer.predictor, scores, block.y, block.weights)]
            )
        if not tally or not tally.weight:
            raise InputError(f"No row of {rows.table.name} has a value for {self.target!r}.")
        return judge, tally

    def evaluate(self, source: Any, **options: Any) -> Metrics:
        """r2, rmse and mae; or accuracy, log_loss and auc."""
        rows = NewRows(self._saved, source, read_options(options), with_target=True)
        metrics = self._tally(rows)[1].metrics()
        _warn(rows.notes)
        return metrics

    def save(self, path: str | os.PathLike[str]) -> None:
        schema.write(self._saved, path)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file. A loaded model has no rows, so its report has fewer pictures."""
        from steepest.report.page import write_report

        write_report(self._saved, self._exhibits, path)


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=4)


def load(path: str | os.PathLike[str]) -> TableModel:
    """Open a model that `save` or `steepest fit -o` wrote. No code in it is ever run."""
    return TableModel(schema.read(path))

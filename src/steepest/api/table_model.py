"""A model of a table: its encoding and weights, and what can be done with them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import msgspec
import numpy as np

from steepest.api.keywords import ScoreKeywords
from steepest.data.block import Array
from steepest.errors import DataWarning, InputError
from steepest.families.metrics import Metrics
from steepest.files import FileId, file_ids, replacing, require_writable
from steepest.options import in_python
from steepest.output.presentation import as_text, coefficients_of, worst_cautions
from steepest.reading.formats.part import listed
from steepest.table.intervals import Intervals
from steepest.table.new_rows import NewRows
from steepest.table.record import FitRecord
from steepest.table.stored import file, legacy
from steepest.table.stored.schema import Saved
from steepest.text import for_terminal, printable

_KEYS = (
    *(
        "model",
        "target",
        "classes",
        "rows",
        "status",
        "intercept",
        "coefficients",
        "standard_errors",
    ),
    *("metrics", "notes", "message", "gap", "solver", "alpha", "l1_ratio", "degree", "cautions"),
    *(
        "formula",
        "p_values",
        "intervals",
        "infinite_terms",
        "fit",
        "tests",
        "margins",
        "influence",
        "importance",
        "penalised_terms",
        "errors",
    ),
)


class TableModel:
    """This is the model that `fit_table` and `load` return. Print it to read the results.

    A `source` is a path, several paths or a data frame. Its columns are matched by name, and
    `options` say how to read a file, as in `fit_table`.
    """

    def __init__(
        self,
        saved: Saved,
        record: FitRecord | None = None,
        data_files: Iterable[FileId] = (),
        own_file: Iterable[FileId] = (),
    ) -> None:
        self._saved, self._record = saved, record
        # Nothing may be written over the data, and only the model itself over its own file.
        self._data_files = set(data_files)
        self._input_files = {*data_files, *own_file}
        training = saved.training
        self.model, self.target, self.rows = saved.model, saved.target.name, training.rows
        self.classes = saved.target.classes
        self.status = training.status
        self.metrics = training.metrics
        self.notes, self.cautions = training.notes + training.warnings, training.cautions
        self.infinite_terms = training.infinite_terms
        self.formula = training.formula
        self.fit = training.fit
        self.tests, self.margins = training.tests, training.margins
        self.influence, self.importance = training.influence, training.importance
        self.penalised_terms = training.penalised_terms
        self.errors = {"kind": training.error_kind, "reason": training.error_reason}
        self.message, self.gap, self.solver = training.message, training.gap, training.solver
        self.alpha, self.l1_ratio, self.degree = training.alpha, training.l1_ratio, saved.degree

    def _by_class(self, name: str) -> Any:
        return self._keyed([getattr(score, name) for score in self._saved.scores])

    def _keyed(self, values: list[Any]) -> Any:
        return (
            values[0]
            if len(values) == 1 or values[0] is None
            else dict(zip(self.classes or (), values))
        )

    @property
    def intercept(self) -> Any:
        """Return the intercept.

        With more than two classes, this, `coefficients` and `standard_errors` are keyed by class
        first.
        """
        return self._by_class("intercept")

    @property
    def coefficients(self) -> Any:
        return self._by_class("coefficients")

    @property
    def standard_errors(self) -> Any:
        return self._by_class("standard_errors")

    @property
    def p_values(self) -> Any:
        return self._by_term(coefficients_of(self._saved).p_values)

    @property
    def intervals(self) -> Any:
        """Return the ends of each 95% interval."""
        return self._by_term(coefficients_of(self._saved).intervals)

    def _by_term(self, values: Array | None) -> Any:
        if values is None:
            return None
        names = ["intercept", *self._saved.scores[0].coefficients]
        parts = np.split(values, len(self._saved.scores))
        return self._keyed(
            [
                {n: v.tolist() if np.isfinite(v).all() else None for n, v in zip(names, part)}
                for part in parts
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `steepest fit --json` prints."""
        return {name: getattr(self, name) for name in _KEYS}

    def __repr__(self) -> str:
        cautions = "".join(
            f"\nWarning: {printable(caution)}" for caution in worst_cautions(self._saved)
        )
        return for_terminal(as_text(self._saved) + (cautions and f"\n{cautions}"))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what a model file does."""
        return {"model": msgspec.to_builtins(self._saved)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        data = legacy.as_json(state["_saved"]) if "_saved" in state else state["model"]
        TableModel.__init__(self, file.from_json(data, "The pickle"))

    def _scores(self, source: object, options: ScoreKeywords) -> Array:
        rows = NewRows(self._saved, source, options, with_target=False)
        scores = np.concatenate([scores for _, scores in rows.scored()])
        _warn(rows.notes)
        return scores

    def predict(self, source: object, **options: Unpack[ScoreKeywords]) -> Array:
        """Return a number or a label for each row, in order."""
        predictions = self._saved.predictor.family.predict(self._scores(source, options))
        if not self.classes:
            return self._saved.in_own_units(predictions)[1]
        labels = np.array(self.classes, object)
        if self.classes == ["false", "true"]:
            labels = np.array([False, True])
        elif self._saved.target.reader().holds_amounts:
            labels = labels.astype(np.float64)
            labels = labels if (labels % 1).any() else labels.astype(np.int64)
        return np.asarray(labels[predictions])

    def predict_interval(
        self, source: object, level: float = 0.95, **options: Unpack[ScoreKeywords]
    ) -> Array:
        """Return the low and high ends for each row's new observation, or for its probability."""
        intervals = Intervals(self._saved, level)
        rows = NewRows(
            self._saved, source, options, with_target=False, with_precision=intervals.uses_weights
        )
        ends = np.concatenate(
            [intervals.of(parsed.block, scores) for parsed, scores in rows.scored()]
        )
        _warn(rows.notes)
        return ends

    def explain(self, source: object, **options: Unpack[ScoreKeywords]) -> Any:
        """Return a pandas frame of each term's part of each row's score. The parts add up to it."""
        import pandas as pd

        rows = NewRows(self._saved, source, options, with_target=False)
        frames = [pd.DataFrame(rows.parts(parsed.block)) for parsed, _ in rows.scored()]
        _warn(rows.notes)
        return pd.concat(frames, ignore_index=True)

    def predict_proba(self, source: object, **options: Unpack[ScoreKeywords]) -> Array:
        """Return each row's probabilities, with a column for each of `classes`."""
        family = self._saved.predictor.family
        if not family.gives_probabilities:
            raise InputError(f'{family.title} gives no probabilities. Use model="logistic".')
        return family.probabilities(self._scores(source, options))

    def evaluate(self, source: object, **options: Unpack[ScoreKeywords]) -> Metrics:
        """Return r2, rmse and mae, with deviance for counts; or accuracy, log_loss and auc."""
        rows = NewRows(self._saved, source, options, with_target=True)
        metrics = rows.tally().metrics()
        _warn(rows.notes)
        return metrics

    def save(self, path: str | os.PathLike[str]) -> None:
        require_writable([path], self._data_files)
        file.write(self._saved, path)

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        to: str | None = None,
        *,
        dialect: str | None = None,
        table: str | None = None,
        keep: str | Sequence[str] | None = None,
    ) -> str | bytes:
        """Return the whole path from raw columns to predictions, as a query or as ONNX bytes.

        `to` is "sql" or "onnx", and by default follows the end of `path`, to which the result is
        also written. `keep` lists columns for the query to pass through, such as an identifier.
        """
        from steepest.output.export.targets import exported

        if path in ("sql", "onnx"):
            raise InputError(f"export takes a path first. For the format, pass to={path!r}.")
        require_writable([path], self._input_files)
        to = to or ("onnx" if str(path).lower().endswith(".onnx") else "sql")
        result = exported(self._saved, to, dialect, table, listed(keep))
        if path is not None:
            with replacing(path) as stream:
                stream.write(result.encode() if isinstance(result, str) else result)
        return result

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file. A loaded model has no rows, so its report has fewer pictures."""
        from steepest.output.report.page import write_report

        require_writable([path], self._input_files)
        write_report(self._saved, self._record, path)


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(in_python(note), DataWarning, stacklevel=4)


def load(path: str | os.PathLike[str]) -> TableModel:
    """Open a model that `save` or `steepest fit -o` wrote. No code in it is ever run."""
    return TableModel(file.read(path), own_file=file_ids(path))


TableModel.__module__ = "steepest"  # so that pickles name only its public home

"""A model of a table: its encoding and weights, and what can be done with them."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import msgspec
import numpy as np

from steepest.api.keywords import ScoreKeywords
from steepest.api.scoring import Scoring
from steepest.data.block import Array
from steepest.errors import DataWarning, InputError
from steepest.families.metrics import Metrics
from steepest.files import FileId, file_ids, replacing, require_writable
from steepest.options import in_python
from steepest.output.presentation import as_html, as_text, worst_cautions
from steepest.reading.formats.part import listed
from steepest.table.groups import group_effects, random_effects_of
from steepest.table.intervals import Intervals
from steepest.table.new_rows import NewRows
from steepest.table.questions.answer import Answer
from steepest.table.questions.asking import Question
from steepest.table.questions.coefficients import (
    Reported,
    checked_level,
    coefficients_of,
    thresholds_of,
)
from steepest.table.questions.events import event_studies
from steepest.table.questions.hypothesis import Hypothesis, test_of
from steepest.table.questions.residuals import residuals_of
from steepest.table.record import FitRecord
from steepest.table.stored import file, legacy
from steepest.table.stored.schema import Saved
from steepest.table.survival import Survival
from steepest.text import for_terminal, printable

if TYPE_CHECKING:
    import pandas as pd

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
        "random_effects",
        "event_studies",
        "errors",
        "level",
        "thresholds",
        "threshold_errors",
        "proportionality",
        "threshold",
        "first_stage",
        "overidentification",
    ),
)


class TableModel:
    """This is the model that `fit_table` and `load` return. Print it to read the results.

    A `source` is a path, several paths, a data frame, a dict or a list of dicts. Its columns are
    matched by name. `options` say how to read a file, as in `fit_table`.
    """

    def __init__(
        self,
        saved: Saved,
        record: FitRecord | None = None,
        data_files: Iterable[FileId] = (),
        own_file: Iterable[FileId] = (),
    ) -> None:
        self._saved, self._record, self._scoring = saved, record, Scoring(saved)
        # Nothing may be written over the data, and only the model itself over its own file.
        self._data_files = set(data_files)
        self._input_files = {*data_files, *own_file}
        training = saved.training
        self.model, self.target, self.rows = saved.model, saved.target.name, training.rows
        self.classes, self.threshold = saved.target.classes, saved.threshold
        self.status, self.level = training.status, training.level
        self.metrics = training.metrics
        self.notes, self.cautions = training.notes + training.warnings, training.cautions
        self.infinite_terms = training.infinite_terms
        self.formula = training.formula
        self.fit = training.fit
        self.tests, self.margins = training.tests, training.margins
        self.proportionality = training.proportionality
        self.influence, self.importance = training.influence, training.importance
        self.first_stage, self.overidentification = (
            training.first_stage,
            training.overidentification,
        )
        self.penalised_terms = training.penalised_terms
        self.random_effects = random_effects_of(saved)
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
        first. An ordinal, Cox or conditional logistic model has none.
        """
        return None if self._saved.predictor.family.is_joint else self._by_class("intercept")

    @property
    def thresholds(self) -> dict[str, float] | None:
        """Return an ordinal model's thresholds, with the signs of R's `MASS::polr`."""
        table = thresholds_of(self._saved)
        return dict(zip(table.names, table.values.tolist())) if table else None

    @property
    def threshold_errors(self) -> dict[str, float] | None:
        table = thresholds_of(self._saved)
        if not table or table.errors is None:
            return None
        return dict(zip(table.names, table.errors.tolist()))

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
        """Return the ends of each interval, at the model's `level`."""
        return self._by_term(coefficients_of(self._saved).intervals)

    @property
    def event_studies(self) -> dict[str, dict[str, Any]]:
        """Return the joint test of the periods before the reference, for each `i()` of periods."""
        return {study.title: study.to_dict() for study in event_studies(self._saved)}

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

    def to_frame(self) -> pd.DataFrame:
        """Return the table of coefficients, with a row for each term and for any intercept."""
        from steepest.api.frames import coefficient_frame

        return coefficient_frame(Reported(self._saved))

    @property
    def covariance(self) -> pd.DataFrame:
        """Return the covariance of the terms in `to_frame`. It is NaN for one with no error."""
        from steepest.api.frames import covariance_frame

        return covariance_frame(Reported(self._saved))

    def group_effects(self, level: float | None = None) -> pd.DataFrame:
        """Return what each group of a mixed model adds to each coefficient that varies by group."""
        import pandas as pd

        effects = group_effects(self._saved, checked_level(self._saved, level))
        if not (frames := [pd.DataFrame(effect._asdict()) for effect in effects]):
            raise InputError("The model has no random effects. Write one as (1 | g) in a formula.")
        return pd.concat(frames, ignore_index=True)

    def test(self, text: str, level: float | None = None) -> Hypothesis:
        """Test equations in the terms' names, such as "a = 2 * b" or "town=Oak = 0, area = 1"."""
        return test_of(Reported(self._saved), text, checked_level(self._saved, level))

    def means(
        self,
        source: object,
        of: str,
        by: str | None = None,
        balanced: bool = False,
        *,
        level: float | None = None,
        plot: str | os.PathLike[str] | None = None,
        **options: Unpack[ScoreKeywords],
    ) -> pd.DataFrame:
        """Return the mean prediction if every row of `source` had each level or value of a column.

        `by` gives that for each group. With `balanced`, the other labels count equally and the
        numbers are at their means. `plot` names an SVG, PDF or PNG file to draw it in.
        """
        question = self._question(source, of, by, level, plot, options)
        return self._as_frame(question.means(balanced), plot)

    def effects(
        self,
        source: object,
        of: str,
        by: str | None = None,
        pairs: bool = False,
        ratio: bool = False,
        *,
        balanced: bool = False,
        level: float | None = None,
        plot: str | os.PathLike[str] | None = None,
        **options: Unpack[ScoreKeywords],
    ) -> pd.DataFrame:
        """Return the mean slope of a number, or each level's difference from the baseline.

        `pairs` compares all the levels, with Tukey's adjustment within each `by`. `ratio` divides
        the means in place of subtracting them. The other arguments are as in `means`.
        """
        question = self._question(source, of, by, level, plot, options)
        return self._as_frame(question.effects(pairs, ratio, balanced), plot)

    def _question(
        self,
        source: object,
        of: str,
        by: str | None,
        level: float | None,
        plot: str | os.PathLike[str] | None,
        options: Mapping[str, Any],
    ) -> Question:
        if plot is not None:
            from steepest.output.pictures.saving import format_of

            format_of(plot)
            require_writable([plot], {*self._input_files, *file_ids(source)})
        fresh = self._record.covariance if self._record else None
        return Question(self._saved, source, of, by, level, options, fresh)

    def _as_frame(self, answer: Answer, plot: str | os.PathLike[str] | None) -> pd.DataFrame:
        from steepest.api.frames import answer_frame

        self._draw(answer, plot)
        _warn(answer.notes)
        return answer_frame(answer)

    def _draw(self, answer: Answer, path: str | os.PathLike[str] | None) -> None:
        if path is not None:
            from steepest.output.pictures.estimates import draw_answer
            from steepest.output.pictures.saving import save_figure

            save_figure(draw_answer(answer, self._saved.titles), path)

    def residuals(self, source: object, **options: Unpack[ScoreKeywords]) -> Array:
        """Return each row's target less its fitted mean, or NaN if it has no target.

        For classes that is 1 or 0 less the probability, with a column for each if they are many.
        """
        residuals, notes = residuals_of(self._saved, source, options)
        _warn(notes)
        return residuals

    def _repr_html_(self) -> str:
        return as_html(self._saved)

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

    def predict(self, source: object, **options: Unpack[ScoreKeywords]) -> Array:
        """Return a number or a class for each row, in order."""
        predictions, notes = self._scoring.predictions(source, options)
        _warn(notes)
        return predictions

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

    def survival(
        self,
        source: object,
        times: float | Sequence[float] | Array | None = None,
        **options: Unpack[ScoreKeywords],
    ) -> pd.DataFrame:
        """Return each row's chance of outlasting each time, under a Cox model, as a frame."""
        import pandas as pd

        curves = Survival(self._saved, times)
        rows = NewRows(self._saved, source, options, with_target=False, with_strata=True)
        chances = [curves.of(parsed.block, scores) for parsed, scores in rows.scored()]
        _warn(rows.notes + curves.notes)
        return pd.DataFrame(np.concatenate(chances), columns=curves.times)

    def explain(self, source: object, **options: Unpack[ScoreKeywords]) -> Any:
        """Return a pandas frame of each term's part of each row's score. The parts add up to it."""
        import pandas as pd

        rows = NewRows(self._saved, source, options, with_target=False)
        frames = [pd.DataFrame(rows.parts(parsed.block)) for parsed, _ in rows.scored()]
        _warn(rows.notes)
        return pd.concat(frames, ignore_index=True)

    def predict_proba(self, source: object, **options: Unpack[ScoreKeywords]) -> Array:
        """Return each row's probabilities, with a column for each of `classes`."""
        probabilities, notes = self._scoring.probabilities(source, options)
        _warn(notes)
        return probabilities

    def drift(self, source: object, **options: Unpack[ScoreKeywords]) -> pd.DataFrame:
        """Compare new rows with the training rows. Return a row for each column, worst first."""
        import pandas as pd

        from steepest.table.drift.comparison import drift_in

        return pd.DataFrame(drift_in(self._saved, source, options))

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
        """Return the path from raw columns to predictions, as a query, a module or ONNX bytes.

        `to` is "sql", "python" or "onnx". By default it follows the end of `path`, where the result
        is written. `keep` lists columns for the query to pass through, such as an identifier.
        """
        from steepest.output.export.targets import exported, format_for

        if path in ("sql", "onnx", "python"):
            raise InputError(f"export takes a path first. For the format, pass to={path!r}.")
        require_writable([path], self._input_files)
        to = to or format_for(path)
        result = exported(self._saved, to, dialect, table, listed(keep))
        if path is not None:
            with replacing(path) as stream:
                stream.write(result.encode() if isinstance(result, str) else result)
        return result

    def report(
        self,
        path: str | os.PathLike[str] | None,
        figures: str | os.PathLike[str] | None = None,
    ) -> None:
        """Write one HTML file. A loaded model has no rows, so its report has fewer pictures.

        `figures` names a folder, in which each picture is also saved alone as SVG and as PDF.
        """
        from steepest.output.pictures.saving import save_figure
        from steepest.output.report.page import figure_files, write_report

        if path is None and figures is None:
            raise InputError("report needs a path for the page, or a folder as `figures`.")
        require_writable([path], self._input_files)
        pictures = write_report(self._saved, self._record, path)
        if figures is not None:
            files = figure_files(pictures, figures)
            Path(figures).mkdir(parents=True, exist_ok=True)
            require_writable(list(files), self._input_files)
            for file_path, figure in files.items():
                save_figure(figure, file_path)


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(in_python(note), DataWarning, stacklevel=3)


def load(path: str | os.PathLike[str]) -> TableModel:
    """Open a model that `save` or `steepest fit -o` wrote. No code in it is ever run."""
    return TableModel(file.read(path), own_file=file_ids(path))


TableModel.__module__ = "steepest"  # so that pickles name only its public home

"""Judges a fit on rows that it never saw. Each fold repeats every step that learns anything."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

from steepest.data.block import Array, Block
from steepest.data.design import Design
from steepest.data.folds import TEST
from steepest.errors import DivergenceError, InputError, counted
from steepest.families.metrics import Metrics, Tally
from steepest.fitting.prediction import Predictor
from steepest.fitting.solvers.checkpoint import Checkpoints
from steepest.fitting.validation.folds import Fold, Folds
from steepest.notes import Note
from steepest.sums import merged
from steepest.table.dataset import Dataset
from steepest.table.encoded import Encoded
from steepest.table.scorer import Scorer
from steepest.table.trained import Trained
from steepest.table.trainer import train

_WITHOUT_OPTIMUM = 199  # iterations, which is just short of where Newton's method takes over


@dataclass
class Assessment:
    baseline: Array
    tallies: dict[str, Tally] = field(default_factory=dict)  # by "train", "cv" and "test"
    by_fold: list[Tally] = field(default_factory=list)
    scorers: list[Scorer] = field(default_factory=list)  # the model of each fold
    notes: list[Note] = field(default_factory=list)

    def metrics(self) -> dict[str, Metrics | None]:
        tallies = self.tallies
        by_part = {
            n: tallies[n].metrics() if n in tallies else None for n in ("train", "cv", "test")
        }
        tested = tallies["test"].baseline_metrics() if "test" in tallies else None
        return by_part | {"baseline": tallies["train"].baseline_metrics(), "test_baseline": tested}


def assess(
    dataset: Dataset,
    folds: Folds,
    encoded: Encoded | None,
    trained: Trained,
    checkpoints: Checkpoints,
) -> Assessment:
    design, predictor = trained.design, trained.fit.predictor
    has_other_target = trained.absorbed or trained.stages or "offset" in dataset.loaded.parser.roles
    has_moved_target = dataset.recipe.is_least_squares and "offset" in dataset.loaded.parser.roles
    if trained.absorbed and not has_moved_target:
        assessment = Assessment(predictor.family.baseline(trained.absorbed.given))
        assessment.tallies["train"] = trained.absorbed.tally(assessment.baseline)
    elif has_other_target:
        assessment = Assessment(predictor.family.baseline(Design(trained.rows, design.n_classes)))
        assessment.tallies["train"] = trained.rows.total(
            partial(trained.scorer.tally, assessment.baseline)
        )
    else:
        assessment = Assessment(predictor.family.baseline(design))
        known = trained.fit.recipe.objective_on(design).known_tally(trained.fit.weights)
        assessment.tallies["train"] = known or design.inputs.total(
            partial(predictor.tally, assessment.baseline)
        )
    fit = trained.fit
    if fit.outcome.status == "separated" and len(fit.weights) > 1 and fit.weights.size > 400:
        # No fold has an optimum either, and proving that five more times would take long.
        dataset = dataset.with_recipe(
            replace(dataset.recipe, max_iter=dataset.recipe.max_iter or _WITHOUT_OPTIMUM)
        )
    if scorers := _fit_folds(dataset, folds, encoded, checkpoints, assessment.notes):
        tally = partial(_tally, assessment.baseline)
        has_offset = "offset" in dataset.loaded.parser.roles
        if encoded and not has_offset and all(s.encoder is encoded.encoder for s in scorers):
            tallies = encoded.folds.measure([scorer.predictor for scorer in scorers], tally)
        else:
            judged = folds
            if trained.absorbed:  # so that training, folds and baseline are of the same rows
                judged = replace(folds, source=folds.source.map(trained.absorbed.levels.only_kept))
            tallies = judged.measure(scorers, tally)
        assessment.by_fold = [tally.closed() for tally in tallies if tally]
        assessment.tallies["cv"], assessment.scorers = merged(assessment.by_fold), scorers
    if folds.excluded:
        (test,) = Folds(folds.source, [TEST]).measure(
            [trained.scorer], partial(_tally, assessment.baseline)
        )
        if test:
            assessment.tallies["test"] = test
            assessment.notes.append(Note(f"Held out {counted(test.rows, 'row')} for the test."))
        else:
            assessment.notes.append(Note("The test share came to no rows, so there is no test."))
    return assessment


def _tally(baseline: Array, scorer: Scorer | Predictor, block: Block) -> Tally | None:
    return scorer.tally(baseline, block)


def _threads_for_folds(dataset: Dataset, folds: Folds) -> int:
    """Solving for many levels is work for one thread, so two such folds go side by side."""
    has_many_levels = (
        dataset.loaded.roles.absorbed or sum(map(len, dataset.profile.levels.values())) > 400
    )
    is_quick = dataset.recipe.is_least_squares and not (
        dataset.has_calls or dataset.options.checkpoint
    )
    return 2 if has_many_levels and is_quick and folds.source.has_spare_thread else 1


def _fit_folds(
    dataset: Dataset,
    folds: Folds,
    encoded: Encoded | None,
    checkpoints: Checkpoints,
    notes: list[Note],
) -> list[Scorer]:
    if folds.numbers and dataset.profile.rows < 3:
        notes.append(Note("There are too few rows to cross-validate."))
        return []

    def learn(fold: Fold) -> tuple[Scorer, str]:
        design = encoded.without(fold.number) if encoded else None
        encoder = (
            encoded.encoder
            if encoded and design
            else dataset.learn_encoder(fold.training, is_fold=True)[0]
        )
        trained = train(dataset, encoder, fold.training, design, fold.checkpoints, is_fold=True)
        return trained.scorer_in_fold, trained.fit.outcome.status

    try:
        fitted = folds.fit(learn, "folds", checkpoints, _threads_for_folds(dataset, folds))
    except (DivergenceError, InputError) as error:
        cause = "There is no cross-validation, because one fold could not be fitted"
        notes.append(Note(f"{cause}: {error.with_flags}"))
        return []
    unfinished = sum(status == "max_iter" for _, status in fitted)
    if unfinished and dataset.options.tol is not None:
        notes.append(
            Note(f"{unfinished} of the {len(fitted)} folds ran out of epochs before converging.")
        )
    return [scorer for scorer, _ in fitted]

"""Says when the held-out figures are bad, and when they are too good to be true."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import FOLDS, FoldPlan
from steepest.errors import InputError, counted
from steepest.families.metrics import TITLES, Tally
from steepest.fitting.solvers.checkpoint import NO_CHECKPOINTS
from steepest.fitting.validation import plans
from steepest.fitting.validation.folds import Folds
from steepest.notes import Note, Option
from steepest.table.assessment import Assessment, assess
from steepest.table.checks.sample import Sample
from steepest.table.dataset import Dataset
from steepest.table.loading.roles import SUBJECT
from steepest.table.scorer import Scorer
from steepest.table.trained import Trained
from steepest.text import number

_WORST = 3  # rows
_MOST_RECHECKED = 5e6  # rows times terms, past which a second cross-validation would be felt


def _figures(tally: Tally) -> tuple[str, float, float]:
    """The name of the model's main error, with its value and the baseline's."""
    own, naive = tally.metrics(), tally.baseline_metrics()
    key = next(
        k
        for k in ("deviance", "rmse", "log_loss", "accuracy")
        if naive.get(k) is not None or k == "accuracy"
    )
    value = own[key]
    return key, np.inf if value is None else value, naive[key] or 0.0


def skill(tally: Tally) -> float:
    """The share of the baseline's error that the model removes. For least squares, it is R²."""
    key, own, naive = _figures(tally)
    own, naive = {"rmse": (own * own, naive * naive), "accuracy": (1 - own, 1 - naive)}.get(
        key, (own, naive)
    )
    return 1 - own / naive if naive else np.nan


def against_baseline(dataset: Dataset, trained: Trained, assessment: Assessment) -> Iterator[Note]:
    tallies = assessment.tallies
    part = next(
        (name for name in ("test", "cv") if name in tallies and skill(tallies[name]) <= 0), None
    )
    if part is None or not trained.encoder.names:
        return
    key, own, naive = _figures(tallies[part])
    how = "worse than" if skill(tallies[part]) < -0.05 else "no better than"
    where = "On the test rows" if part == "test" else "In cross-validation"
    found = (
        f"{where} the model is {how} the baseline ({TITLES[key]} {number(own, 3)} against "
        f"{number(naive, 3)}), so do not rely on its predictions."
    )
    cause = _cause(dataset, trained, assessment, part)
    yield replace(cause, cause=f"{found} {cause.cause}", topic="worse than baseline")


def _cause(dataset: Dataset, trained: Trained, assessment: Assessment, part: str) -> Note:
    tallies, recipe = assessment.tallies, trained.fit.recipe
    if dataset.options.select:
        return Note("No column beats the baseline, but selection always keeps at least one.")
    if trained.fit.outcome.status == "max_iter":
        return Note("The fit did not finish.", "Raise {}.", (Option("max_iter"),))
    if part == "test" and "cv" in tallies and skill(tallies["cv"]) > 0.1:
        return Note(
            "It did well in cross-validation, so the test rows differ from the training rows.",
            "Check that they are in the same units.",
        )
    rows, size = trained.design.targets.rows, trained.size
    if part == "cv" and rows > 5 * size and (lines := _extreme_rows(dataset, assessment)):
        return Note(
            f"Most of the error comes from {counted(len(lines), 'extreme row')} "
            f"({dataset.loaded.table.places(lines)}).",
            "Check for slips, and correct them or pass {}. If a column is very skewed, take its "
            "log.",
            (Option("drop_lines"),),
        )
    trained_skill = skill(tallies["train"])
    if part == "cv" and not dataset.folds.source.split.is_partition and rows > 10 * size:
        return Note(
            "What holds in earlier rows does not hold in later ones.",
            "If the series drift, fit their changes.",
        )
    if not recipe.alpha and (trained_skill > 0.25 or skill(tallies[part]) < -0.3):
        return Note(
            f"It overfits, with {counted(size, 'coefficient')} for {counted(rows, 'row')}.",
            *_try(dataset, "fewer terms", Option("alpha", "cv"), Option("select")),
        )
    return Note(
        "These columns say little about the target, at least in a straight line.",
        *_try(dataset, "other columns", Option("degree", "cv")),
    )


def _try(dataset: Dataset, plain: str, *options: Option) -> tuple[str, tuple[Option, ...]]:
    """A cure, with those of the options that the model allows."""
    allowed = tuple(each for each in options if each.name not in dataset.refused_options)
    return f"Try {plain}{', or {}' * len(allowed)}.", allowed


def _extreme_rows(dataset: Dataset, assessment: Assessment) -> list[int]:
    """The lines of the few held-out rows that make over half of the error, if there are such."""
    found = [
        each for fold in dataset.folds.measure(assessment.scorers, _worst) for each in fold or ()
    ]
    total = sum(each[0] for each in found)
    errors, lines = (np.concatenate([each[k] for each in found]) for k in (1, 2))
    order = np.argsort(-errors)[:_WORST]
    is_most = errors[order].cumsum() > total / 2
    if not is_most.any() or dataset.profile.rows < 10 * (is_most.argmax() + 1):
        return []
    return sorted(lines[order[: is_most.argmax() + 1]].tolist())


def _worst(scorer: Scorer, block: Block) -> list[tuple[float, Array, Array]]:
    block = block.counted()
    assert block.line is not None
    errors = block.weights * scorer.predictor.family.errors(scorer.scores(block), block.y)
    worst = np.argsort(-errors)[:_WORST]
    return [(errors.sum(), errors[worst], block.line[worst])]


def flattered(dataset: Dataset, sample: Sample, assessment: Assessment) -> Iterator[Note]:
    """Shuffled folds flatter a model if a held-out row has close relatives in the training set.

    A sign of that is checked by cross-validating again in the right way, if that costs little.
    """
    options = dataset.options
    trained = sample.trained
    tally = assessment.tallies.get("cv")
    if (
        options.cv_group is not None
        or options.cv_time is not None
        or not tally
        or not skill(tally) > 0.05
    ):
        return
    for doubt, place, split in [*_subjects(dataset, sample), *_time_orders(sample)]:
        found = "Shuffled folds may flatter the model."
        if tally.rows * trained.design.source.row_size <= _MOST_RECHECKED:
            fair = _rechecked(dataset, trained, place, split)
            if not fair or not skill(fair) < skill(tally) - max(0.1, 0.3 * (1 - skill(tally))):
                continue
            key, shuffled, _ = _figures(tally)
            _, honest, naive = _figures(fair)
            found = (
                f"Shuffled folds flatter the model: its {TITLES[key]} of {number(shuffled, 3)} "
                f"becomes {number(honest, 3)} {doubt.topic}, where the baseline has "
                f"{number(naive, 3)}."
            )
        yield replace(doubt, cause=f"{doubt.cause} {found}", topic="flattered")
        return


# A note, the column to split the rows by, and the field of a block to put that column in.
Doubt = tuple[Note, int | None, str]


def _subjects(dataset: Dataset, sample: Sample) -> Iterator[Doubt]:
    candidates: list[tuple[str, int | None, Array]] = [
        (each.reader.name, each.place, sample.values(each.place))
        for each in dataset.identifiers + sample.columns
    ]
    if sample.rows.group is not None:
        candidates.insert(0, (dataset.loaded.parser.roles["group"].name, None, sample.rows.group))
    found = 0
    for name, place, values in candidates:
        if found < 2 and (place is None or SUBJECT.fullmatch(name)):
            count = len(np.unique(values))
            if FOLDS <= count <= len(values) * 2 / 3:
                found += 1
                cause = f"Several rows share each value of {name!r}."
                cure = "To judge it on new ones, pass {}."
                how = f"when each {name!r} is held out whole"
                yield Note(cause, cure, (Option("cv_group", name),), topic=how), place, "group"


def _time_orders(sample: Sample) -> Iterator[Doubt]:
    """Residuals that resemble those just before them, in the order of a date or of the file."""
    residuals, y = sample.residuals, sample.rows.y
    dated = [each for each in sample.columns if each.reader.is_time][:2]
    cure, how = "To judge it on the future, pass {}.", "going forward"
    for column in dated:
        times = sample.values(column.place)
        name = column.reader.name
        if (
            not np.isnan(times).any()
            and len(np.unique(times)) > 2 * FOLDS
            and _is_serial(residuals[np.argsort(times, kind="stable")])
        ):
            cause = (
                f"The rows are a time series: in the order of {name!r}, each error resembles the "
                "last."
            )
            yield Note(cause, cure, (Option("cv_time", name),), topic=how), column.place, "time"
            return
    # A file that was sorted by the target, or by some column, has such residuals too.
    others = [sample.values(each.place) for each in sample.columns if each not in dated]
    is_sorted = np.count_nonzero(np.diff(y)) < len(y) / 4 or any(map(_is_sorted, [y, *others]))
    if _is_serial(residuals, 0.5) and not is_sorted:
        cause = (
            "Each row's error resembles the last, as when rows are in time order, or share a "
            "subject."
        )
        cure = "If so, pass {}, or {}."
        yield (
            Note(cause, cure, (Option("cv_time", "order"), Option("cv_group", "COL")), topic=how),
            None,
            "time",
        )


def _is_serial(residuals: Array, least: float = 0.3) -> bool:
    residuals = residuals - residuals.mean()
    likeness = residuals[1:] @ residuals[:-1] / max(residuals @ residuals, 1e-300)
    return len(residuals) >= 30 and bool(likeness > max(least, 3.5 / len(residuals) ** 0.5))


def _is_sorted(values: Array) -> bool:
    """Or in runs, one for each value. A count of the rows is not a way of sorting them."""
    steps = np.diff(values)
    if len(np.unique(steps)) == 1:
        return False
    changes = np.count_nonzero(steps)
    return (
        changes == len(np.unique(values)) - 1 < len(steps) / 2
        or min((steps > 0).sum(), (steps < 0).sum()) == 0
    )


def _rechecked(dataset: Dataset, trained: Trained, place: int | None, field: str) -> Tally | None:
    """With the options that the fit settled on."""
    source = dataset.folds.training()
    if place is not None:
        source = source.map(partial(_copy_column, place, field))
    try:
        make = plans.by_group if field == "group" else plans.forward
        found = make(source, FoldPlan(dataset.options.seed, False, FOLDS), "")
    except InputError:
        return None
    kept = {term.name for term in trained.encoder.terms}
    if (
        field == "group" and place is not None and not dataset.loaded.roles.formula
    ):  # as --cv-group does
        kept.discard(dataset.loaded.parser.features[place].name)
    other = dataset.with_recipe(trained.fit.recipe)
    other.options = replace(dataset.options, select=False)
    other.columns, other.folds = (
        [c for c in dataset.columns if c.reader.name in kept],
        Folds(found.source, range(found.count)),
    )
    return assess(other, other.folds, None, trained, NO_CHECKPOINTS).tallies.get("cv")


def _copy_column(place: int, field: str, block: Block) -> Block:
    values = np.nan_to_num(block.X.dense()[:, place])
    return replace(block, group=values) if field == "group" else replace(block, time=values)

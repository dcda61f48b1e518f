"""Looks for a model that does not beat the baseline on held-out rows, and says why."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steepest.data.block import Array, Block
from steepest.errors import counted
from steepest.families.metrics import TITLES, Tally
from steepest.notes import Note, Option
from steepest.table.assessment import Assessment
from steepest.table.checks.evidence import Evidence
from steepest.table.checks.skill import main_error, skill
from steepest.table.dataset import Dataset
from steepest.table.scorer import Scorer
from steepest.table.trained import Trained
from steepest.text import number

_WORST = 3  # rows


def worse_than_baseline(evidence: Evidence) -> Iterator[Note]:
    dataset, trained, assessment = evidence.dataset, evidence.trained, evidence.assessment
    tallies = assessment.tallies
    part = _failing_part(tallies)
    # Instruments give up some of the fit on purpose, to find a cause.
    if part is None or not trained.encoder.names or trained.stages:
        return
    key, own, naive = main_error(tallies[part])
    how = "worse than" if skill(tallies[part]) < -0.05 else "no better than"
    where = "On the test rows" if part == "test" else "In cross-validation"
    verdict = (
        f"{where} the model is {how} the baseline ({TITLES[key]} {number(own, 3)} against "
        f"{number(naive, 3)}), so do not rely on its predictions."
    )
    cause = _cause(dataset, trained, assessment, part)
    yield replace(cause, cause=f"{verdict} {cause.cause}", topic="worse than baseline")


def _failing_part(tallies: dict[str, Tally]) -> str | None:
    """Return "test" or else "cv", if the model fails to beat the baseline on those rows."""
    for part in ("test", "cv"):
        if part in tallies and skill(tallies[part]) <= 0:
            return part
    return None


def _cause(dataset: Dataset, trained: Trained, assessment: Assessment, part: str) -> Note:
    """Return the likeliest reason for the failure, such as overfitting, with its cure."""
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
    group = dataset.loaded.parser.roles.get("group")
    if part == "cv" and group and any(group.name in key for key in dataset.loaded.roles.absorbed):
        return Note(
            f"The folds hold out whole levels of {group.name!r}, whose effects are then unknown.",
            "That is the error for a new level. For known levels, leave out {}.",
            (Option("cv_group"),),
        )
    trained_skill = skill(tallies["train"])
    if part == "cv" and not dataset.folds.source.split.is_partition and rows > 5 * size:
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
    """Words a cure that offers only those of the options that the model allows."""
    allowed = tuple(option for option in options if option.name not in dataset.refused_options)
    return f"Try {plain}{', or {}' * len(allowed)}.", allowed


def _extreme_rows(dataset: Dataset, assessment: Assessment) -> list[int]:
    """Return the lines of the few held-out rows that make over half of the error, if any do."""
    by_block: list[tuple[float, Array, Array]] = []
    for fold in dataset.folds.measure(assessment.scorers, _worst):
        by_block.extend(fold or ())
    total = sum(block_total for block_total, _, _ in by_block)
    errors = np.concatenate([block_errors for _, block_errors, _ in by_block])
    lines = np.concatenate([block_lines for _, _, block_lines in by_block])
    order = np.argsort(-errors)[:_WORST]
    is_most = errors[order].cumsum() > total / 2
    if not is_most.any():
        return []
    count = is_most.argmax() + 1
    if dataset.profile.rows < 10 * count:
        return []
    return sorted(lines[order[:count]].tolist())


def _worst(scorer: Scorer, block: Block) -> list[tuple[float, Array, Array]]:
    """Return a block's total error, with the errors and the lines of its worst rows."""
    block = block.counted()
    assert block.line is not None
    errors = block.weights * scorer.predictor.family.errors(scorer.scores(block), block.y)
    worst = np.argsort(-errors)[:_WORST]
    return [(errors.sum(), errors[worst], block.line[worst])]

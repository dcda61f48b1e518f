"""A model's results as tables of text, for the terminal and the report."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from steepest.errors import counted
from steepest.families.metrics import TITLES, Metrics
from steepest.inference.coefficients import Coefficients
from steepest.inference.summary import describe_classes
from steepest.results.schema import Saved
from steepest.text import aligned, number, printable

MOST_SHOWN = 150
_MOST_CAUTIONS = 5


def coefficients_of(saved: Saved) -> Coefficients:
    names, values, errors = [], [], []
    for k, score in enumerate(saved.scores):
        prefix = f"{(saved.target.classes or ())[k]}: " if len(saved.scores) > 1 else ""
        for name, value in {"intercept": score.intercept, **score.coefficients}.items():
            names.append(prefix + name)
            values.append(value)
            errors.append((score.standard_errors or {}).get(name))
    known = None if saved.scores[0].standard_errors is None else np.array(errors, np.float64)
    freedom, infinite = saved.training.degrees_of_freedom or math.inf, saved.training.infinite_terms
    return Coefficients(names, np.array(values), known, freedom, infinite=set(infinite))


def coefficient_table(saved: Saved, digits: int = 7) -> tuple[list[list[str]], str]:
    """The table, and a remark if it had to be cut."""
    table = coefficients_of(saved)
    if len(table.names) <= MOST_SHOWN:
        return table.cells(digits), ""
    largest = table.only(np.argsort(-np.abs(table.values), kind="stable")[:30])
    remark = f"These are the 30 largest of {len(table.names):,} terms."
    return largest.cells(digits), f"{remark} The model file and --json have all."


def baseline_name(saved: Saved) -> str:
    if saved.target.classes:
        return "the commonest class"
    return "the mean rate" if saved.exposure else "the mean"


def metric_table(
    saved: Saved, metrics: Mapping[str, Metrics | None], digits: int = 7
) -> list[list[str]]:
    titles = {
        "train": "training rows",
        "cv": f"{saved.training.folds}-fold cross-validation{saved.training.split}",
        "test": "test rows",
        "baseline": f"baseline: always {baseline_name(saved)}",
        "test_baseline": "baseline on the test rows",
    }
    rows = {titles.get(name, name): each for name, each in metrics.items() if each}
    shown = [key for key in TITLES if any(each.get(key) is not None for each in rows.values())]
    figures = (
        [title, *(number(each.get(key), digits) for key in shown)] for title, each in rows.items()
    )
    return [["", *map(TITLES.__getitem__, shown)], *figures]


def headline(saved: Saved) -> str:
    return f"{saved.predictor.family.title} of {saved.target.name!r}"


def description(saved: Saved) -> list[str]:
    training, classes = saved.training, saved.target.classes
    columns = counted(len(saved.indices or saved.features), "column")
    terms = counted(len(saved.scores[0].coefficients), "term")
    lines = [f"Data: {training.source}; {counted(training.rows, 'row')}, {columns}, {terms}."]
    if classes:
        meaning = describe_classes(classes, saved.predictor.family)
        lines.append(f"Classes: {meaning[0].lower()}{meaning[1:]}")
    elif saved.predictor.family.takes_exposure:
        what = (
            f"the rate for each unit of {saved.exposure!r}" if saved.exposure else "the prediction"
        )
        lines.append(f"Effects: a coefficient b multiplies {what} by exp(b).")
    settings = [f"solver {training.solver}"]
    if saved.degree > 1:
        settings.append(f"degree {saved.degree}")
    if training.alpha:
        settings += [f"alpha {training.alpha:.4g}", f"L1 ratio {training.l1_ratio:g}"]
    return [*lines, f"Fit: {', '.join(settings)}."]


def as_text(saved: Saved) -> str:
    table, remark = coefficient_table(saved)
    verdict = f"Verdict: {saved.training.status}. {saved.training.message}"
    head = "\n".join(map(printable, [headline(saved), *description(saved), verdict]))
    parts = head, aligned(table), remark, aligned(metric_table(saved, saved.training.metrics))
    return "\n\n".join(filter(None, parts))


def worst_cautions(saved: Saved) -> list[str]:
    found = saved.training.cautions
    if len(found) <= _MOST_CAUTIONS + 1:
        return found
    rest = f"{len(found) - _MOST_CAUTIONS} lesser warnings are in --json and --report."
    return [*found[:_MOST_CAUTIONS], rest]

"""A model's results as tables of text, for the terminal and the report."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from scipy import special

from steepest.errors import counted, listing
from steepest.model.metrics import Metrics
from steepest.model.summary import TITLES
from steepest.tables.schema import Saved
from steepest.text import aligned, number, printable

MOST_SHOWN = 150
_METRICS = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "auc": "AUC",
}


class Term(NamedTuple):
    name: str
    value: float
    error: float
    p: float
    low: float  # of the 95% interval
    high: float


def terms_of(saved: Saved) -> list[Term]:
    freedom, classes = saved.training.degrees_of_freedom or math.inf, saved.target.classes or ()
    reach = float(special.stdtrit(freedom, 0.975))

    def each() -> Iterator[Term]:
        for k, score in enumerate(saved.scores):
            prefix = f"{classes[k]}: " if len(saved.scores) > 1 else ""
            for name, value in {"intercept": score.intercept, **score.coefficients}.items():
                error, p = (score.standard_errors or {}).get(name), math.nan
                if error is None:
                    error = math.nan
                elif error:
                    p = float(2 * special.stdtr(freedom, -abs(value / error)))
                yield Term(
                    prefix + name, value, error, p, value - reach * error, value + reach * error
                )

    return list(each())


def coefficient_table(saved: Saved, digits: int = 7) -> tuple[list[list[str]], str]:
    """The table, and a remark if it had to be cut."""
    terms, remark = terms_of(saved), ""
    if len(terms) > MOST_SHOWN:
        remark = (
            f"These are the 30 largest of {len(terms):,} terms. The model file and --json have all."
        )
        terms = sorted(terms, key=lambda term: -abs(term.value))[:30]
    if saved.scores[0].standard_errors is None:
        return [
            ["term", "coefficient"],
            *([t.name, number(t.value, digits)] for t in terms),
        ], remark
    rows = [[t.name, *map(number, t[1:], (digits, digits, 2, 4, 4))] for t in terms]
    return [["term", "coefficient", "std. error", "p", "95% from", "to"], *rows], remark


def metric_table(
    saved: Saved, metrics: Mapping[str, Metrics | None], digits: int = 7
) -> list[list[str]]:
    naive = "the commonest class" if saved.target.classes else "the mean"
    titles = {
        "train": "training rows",
        "cv": f"{saved.training.folds}-fold cross-validation",
        "test": "test rows",
        "baseline": f"baseline: always {naive}",
        "test_baseline": "baseline on the test rows",
    }
    rows = {titles.get(name, name): each for name, each in metrics.items() if each}
    shown = [key for key in _METRICS if any(each.get(key) is not None for each in rows.values())]
    figures = (
        [title, *(number(each.get(key), digits) for key in shown)] for title, each in rows.items()
    )
    return [["", *map(_METRICS.__getitem__, shown)], *figures]


def headline(saved: Saved) -> str:
    return f"{TITLES[saved.model]} of {saved.target.name!r}"


def description(saved: Saved) -> list[str]:
    training, classes = saved.training, saved.target.classes
    columns = counted(len(saved.indices or saved.features), "column")
    terms = counted(len(saved.scores[0].coefficients), "term")
    lines = [f"Data: {training.source}; {counted(training.rows, 'row')}, {columns}, {terms}."]
    if classes and len(classes) == 2:
        lines.append(f"Classes: a positive coefficient favours {classes[1]!r} over {classes[0]!r}.")
    elif classes:
        lines.append(f"Classes: {listing(classes)}.")
    settings = [f"solver {training.solver}", *[f"degree {saved.degree}"] * (saved.degree > 1)]
    settings += [f"alpha {training.alpha:.4g}", f"L1 ratio {training.l1_ratio:g}"] * bool(
        training.alpha
    )
    return [*lines, f"Fit: {', '.join(settings)}."]


def as_text(saved: Saved) -> str:
    table, remark = coefficient_table(saved)
    verdict = f"Verdict: {saved.training.status}. {saved.training.message}"
    head = "\n".join(map(printable, [headline(saved), *description(saved), verdict]))
    parts = head, aligned(table), remark, aligned(metric_table(saved, saved.training.metrics))
    return "\n\n".join(filter(None, parts))

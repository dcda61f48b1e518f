"""A model's results as tables of text, for the terminal and the report."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from steepest.errors import counted
from steepest.families.metrics import TITLES, Metrics
from steepest.inference.coefficients import Coefficients
from steepest.inference.summary import describe_classes
from steepest.table.stored.schema import Saved
from steepest.text import aligned, number, printable

MOST_SHOWN = 150
_MOST_CAUTIONS = 5
_MOST_RANKED = 30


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
    first = saved.scores[0]
    return Coefficients(
        names,
        np.array(values),
        known,
        freedom,
        infinite=set(infinite),
        own_freedoms=first.degrees_of_freedom,
        profiled=first.profiled,
    )


def unpenalised_coefficients(saved: Saved) -> Coefficients:
    """Return the coefficients, less those of curves and their kin, which mean little singly."""
    table = coefficients_of(saved)
    is_shown = np.ones(len(saved.scores[0].coefficients) + 1, bool)
    for title in saved.training.penalised_terms and saved.encoder.effects:
        is_shown[saved.encoder.groups[title] + 1] = False
    return table.only(np.flatnonzero(np.tile(is_shown, len(saved.scores))))


def penalised_table(saved: Saved) -> list[list[str]]:
    """Return the table of penalised terms, with the most important first."""
    importance, terms = saved.training.importance, saved.training.penalised_terms
    sizes = {title: importance.get(str(term["columns"]), 0.0) for title, term in terms.items()}
    ranked = sorted(sizes, key=lambda title: -sizes[title])
    rows = [
        [title, number(sizes[title], 3), f"{terms[title]['df']:.1f}", str(terms[title]["shape"])]
        for title in ranked[:_MOST_RANKED]
    ]
    if len(ranked) > _MOST_RANKED:
        rows.append([f"and {len(ranked) - _MOST_RANKED} lesser terms", "", "", ""])
    return rows and [["penalised term", "importance", "df", "shape"], *rows]


def coefficient_table(saved: Saved, digits: int = 7) -> tuple[list[list[str]], str]:
    """Return the table of coefficients, and a remark if it had to be cut."""
    table = unpenalised_coefficients(saved)
    remark = ""
    family = saved.predictor.family
    if saved.absorbed:  # which stand in for the intercept
        table = table.only(np.arange(1, len(table.names)))
    if len(table.names) > MOST_SHOWN:
        remark = (
            f"These are the 30 largest of {len(table.names):,} terms. The model file and --json "
            "have all."
        )
        table = table.only(np.argsort(-np.abs(table.values), kind="stable")[:30])
    with np.errstate(over="ignore"):
        ratios = (
            {f"{family.ratio} ratio": np.exp(table.values)}
            if family.ratio and len(saved.scores) == 1
            else {}
        )
    return table.cells(digits, extra=ratios if table.errors is not None else {}), remark


def p_value(p: float | None) -> str:
    return "<1e-300" if p == 0 else number(p, 2)


def test_table(saved: Saved) -> list[list[str]]:
    """Return the tests of whole terms.

    The table is empty unless some term has several coefficients.
    """
    tests = saved.training.tests
    if not any((test["df"] or 0) > 1 for test in tests.values()) or len(tests) > MOST_SHOWN:
        return []
    rows = (
        [name, number(t["statistic"], 4), str(t["df"]), p_value(t["p"])]
        for name, t in tests.items()
    )
    return [["whole term", "F" if saved.training.degrees_of_freedom else "chi²", "df", "p"], *rows]


def margin_table(saved: Saved) -> list[list[str]]:
    margins = saved.training.margins or {}
    rows = [
        [name, number(margin["effect"]), number(margin["standard_error"])]
        for name, margin in margins.items()
    ]
    return rows and [["average marginal effect of", "effect", "std. error"], *rows]


def further_tables(saved: Saved) -> list[list[list[str]]]:
    """Return the tables that follow the coefficients. Any may be empty."""
    return [test_table(saved), margin_table(saved)]


def figures(saved: Saved) -> list[str]:
    """Return sentences on the fit as a whole."""
    training, family = saved.training, saved.predictor.family
    titles = {
        "log_likelihood": "log-likelihood",
        "aic": "AIC",
        "bic": "BIC",
        "adjusted_r2": "adjusted R²",
        "within_r2": "within R²",
    }
    titles |= {} if family.is_quadratic else {"deviance": "deviance"}
    titles |= (
        {"dispersion": "dispersion"}
        if family.estimates_dispersion and not family.is_quadratic
        else {}
    )
    titles |= {"residual_df": "residual df", family.shape_name: family.shape_name}
    shown = [
        f"{title} {number(value)}"
        for key, title in titles.items()
        if (value := training.fit.get(key)) is not None
    ]
    lines = [f"Fit figures: {', '.join(shown)}."] if shown else []
    if rows := [
        row for row in training.influence[:3] if saved.products or float(row["cook"]) > 0.5
    ]:
        listed = (
            f"{row.get('file', '')} line {row['line']} ({row['cook']:.2g})".strip() for row in rows
        )
        lines.append(f"Most influential, by Cook's distance: {', '.join(listed)}.")
    return lines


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
    rows = {titles.get(name, name): measures for name, measures in metrics.items() if measures}
    shown = [
        key for key in TITLES if any(measures.get(key) is not None for measures in rows.values())
    ]
    figures = (
        [title, *(number(measures.get(key), digits) for key in shown)]
        for title, measures in rows.items()
    )
    return [["", *map(TITLES.__getitem__, shown)], *figures]


def headline(saved: Saved) -> str:
    return f"{saved.predictor.family.title} of {saved.target.name!r}"


def description(saved: Saved) -> list[str]:
    training, classes = saved.training, saved.target.classes
    columns = counted(len(saved.indices or {term.name for term in saved.features}), "column")
    terms = counted(
        len(saved.encoder.groups if training.penalised_terms else saved.scores[0].coefficients),
        "term",
    )
    lines = [f"Data: {training.source}; {counted(training.rows, 'row')}, {columns}, {terms}."]
    if saved.products:
        lines.append(f"Formula: {training.formula}")
    if saved.absorbed:
        lines.append(
            "Fixed effects: "
            f"{', '.join(f'{effect.name} ({len(effect.keys):,})' for effect in saved.absorbed)}."
        )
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
    return [
        *lines,
        f"Fit: {', '.join(settings)}.",
        *(f"Chosen: {line}" for line in training.decisions),
    ]


def as_text(saved: Saved) -> str:
    table, remark = coefficient_table(saved)
    verdict = f"Verdict: {saved.training.status}. {saved.training.message}"
    head = "\n".join(map(printable, [headline(saved), *description(saved), verdict]))
    tables = (
        *map(aligned, further_tables(saved)),
        "\n".join(map(printable, figures(saved))),
    )
    parts = (
        head,
        aligned(penalised_table(saved), last_is_text=True),
        aligned(table),
        remark,
        *tables,
        aligned(metric_table(saved, saved.training.metrics)),
    )
    return "\n\n".join(filter(None, parts))


def worst_cautions(saved: Saved) -> list[str]:
    cautions = saved.training.cautions
    if len(cautions) <= _MOST_CAUTIONS + 1:
        return cautions
    rest = f"{len(cautions) - _MOST_CAUTIONS} lesser warnings are in --json and --report."
    return [*cautions[:_MOST_CAUTIONS], rest]

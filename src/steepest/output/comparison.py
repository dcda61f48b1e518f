"""Several models side by side, as in a paper, with a test of each against the one before."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from steepest.arguments import is_word, require
from steepest.errors import InputError
from steepest.output.naming import coefficient_titles, title_of
from steepest.output.nested_tests import tests_between
from steepest.output.presentation import unpenalised_coefficients
from steepest.output.styles import STYLES, Rows
from steepest.table.groups import random_effects_of
from steepest.table.questions.coefficients import thresholds_of
from steepest.table.stored.schema import Saved
from steepest.text import as_ratio, number, with_error

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
_LEGEND = "*** p < 0.001, ** p < 0.01, * p < 0.05."


def compare(models: Mapping[str, Saved], style: str, as_ratios: bool = False) -> str:
    require(is_word(style, *STYLES), "--format", style, f"one of {list(STYLES)}")
    fits = list(models.values())
    ratios = [_ratio_of(saved) if as_ratios else None for saved in fits]
    if as_ratios and not any(ratios):
        raise InputError(
            "--ratio is for models with a logit or a log link, and none of these has one. Leave "
            "it out."
        )
    head = [["", *models], ["target", *(title_of(saved, saved.target.name) for saved in fits)]]
    legends = ["Standard errors are in brackets."] * (None in ratios)
    if as_ratios:
        head.append(["estimate", *(f"{r} ratio" if r else "coefficient" for r in ratios)])
        levels = dict.fromkeys(f"{saved.training.level * 100:g}%" for saved in fits)
        legends.append(f"The ratios' {' or '.join(levels)} intervals are in square brackets.")
    tests, notes = tests_between(models)
    estimates = _estimates(fits, ratios, with_titles=style != "csv")
    sections = [head, estimates, [*_figures(fits), *tests]]
    return STYLES[style](sections, [" ".join([*legends, _LEGEND]), *notes])


def _ratio_of(saved: Saved) -> str | None:
    return saved.predictor.family.ratio if len(saved.scores) == 1 else None


def _estimates(models: Sequence[Saved], ratios: Sequence[str | None], with_titles: bool) -> Rows:
    """Coefficients share a row only if they share a title, and so the same baseline."""
    columns = []
    for saved, ratio in zip(models, ratios):
        titles = coefficient_titles(saved) if with_titles else {}
        columns.append({titles.get(name, name): cells for name, cells in _cells(saved, ratio)})
    rows = (
        [title, *(cells.get(name, ("", ""))[k] for cells in columns)]
        for name in dict.fromkeys(itertools.chain(*columns))
        for k, title in enumerate((name, ""))
    )
    return [row for row in rows if any(row)]


def _cells(saved: Saved, ratio: str | None) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield each term's name, with its estimate and with what goes below that."""
    table = unpenalised_coefficients(saved)
    unknown = np.full((len(table.names), 2), np.nan)
    errors, chances = (
        unknown[:, 0] if part is None else part for part in (table.errors, table.p_values)
    )
    intervals = unknown if table.intervals is None else table.intervals
    for name, value, error, p, ends in zip(table.names, table.values, errors, chances, intervals):
        stars = next((marks for least, marks in _STARS if p < least), "")
        if ratio:
            estimate, below = (
                as_ratio(value, error),
                f"[{', '.join(as_ratio(end, error) for end in ends)}]",
            )
        else:
            estimate, below = with_error(value, error), f"({with_error(error, error)})"
        if name in table.infinite:
            yield name, ("not finite", "")
        else:
            yield name, (estimate + stars, "" if math.isnan(error) else below)
    if thresholds := thresholds_of(saved):
        for name, estimate, *error in thresholds.threshold_cells()[1:]:
            yield f"threshold {name}", (estimate, f"({error[0]})" if error else "")
    for title, term in saved.training.penalised_terms.items():
        yield title, (f"{term['df']:.1f} df", "")


def _figures(models: Sequence[Saved]) -> Iterator[list[str]]:
    absorbed = [[effect.name for effect in saved.absorbed] for saved in models]
    for name in dict.fromkeys(itertools.chain(*absorbed)):
        yield [f"{name} fixed effects", *("yes" if name in names else "no" for names in absorbed)]
    yield from _random_sds(models)
    yield [
        "model",
        *(saved.model + (", penalised" if saved.training.alpha else "") for saved in models),
    ]
    if any(saved.link for saved in models):
        yield ["link", *(saved.predictor.family.link_name for saved in models)]
    if any(saved.training.error_kind or saved.training.errors for saved in models):
        yield ["standard errors", *map(_kind_of_errors, models)]
    for name in dict.fromkeys(name for saved in models for name in saved.training.first_stage):
        tests = (saved.training.first_stage.get(name) for saved in models)
        yield [
            f"first-stage F of {name}",
            *(number(test["f"], 4) if test else "" for test in tests),
        ]
    if any(saved.model == "quantile" for saved in models):
        yield [
            "quantile",
            *(f"{s.shape or 0.5:g}" if s.model == "quantile" else "" for s in models),
        ]
    yield ["rows", *(f"{saved.training.rows:,}" for saved in models)]
    if any(saved.comparisons for saved in models):
        yield ["events", *(f"{s.comparisons.events:,}" if s.comparisons else "" for s in models)]
    model_figures = [
        saved.training.fit
        | {
            "r2": (saved.training.metrics["train"] or {}).get("r2")
            if saved.predictor.family.is_quadratic and not saved.random_effects
            else None,
            "concordance": (saved.training.metrics["train"] or {}).get("concordance"),
        }
        for saved in models
    ]
    titles = {
        "r2": "R²",
        "adjusted_r2": "adjusted R²",
        "within_r2": "within R²",
        "concordance": "concordance",
        "log_likelihood": "log-likelihood",
        "aic": "AIC",
        "bic": "BIC",
    }
    for key, title in titles.items():
        if any(figures.get(key) is not None for figures in model_figures):
            yield [
                title,
                *(
                    ""
                    if figures.get(key) is None
                    else number(figures[key], 4 if "r2" in key or key == "concordance" else 6)
                    for figures in model_figures
                ),
            ]


def _random_sds(models: Sequence[Saved]) -> Iterator[list[str]]:
    columns = []
    for saved in models:
        sds = {
            f"sd of {name} by {grouping}": sd
            for grouping, summary in random_effects_of(saved).items()
            for name, sd in summary["sd"].items()
        }
        columns.append(sds)
    names = list(dict.fromkeys(itertools.chain(*columns)))
    for name in names:
        yield [name, *(number(sds[name], 4) if name in sds else "" for sds in columns)]
    residuals = [saved.training.fit.get("residual_sd") for saved in models]
    if names and any(residuals):
        yield ["residual sd", *(number(sd, 4) if sd else "" for sd in residuals)]


def _kind_of_errors(saved: Saved) -> str:
    detail = r" \([\d,]+ clusters[^)]*\)|,? from \d+ cosines.*| in the order.*| to unequal variance"
    return re.sub(detail, "", saved.training.errors) or saved.training.error_kind or "none"

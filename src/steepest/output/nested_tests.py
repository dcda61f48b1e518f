"""Tests each of several saved models against the one before, where one is a special case."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from steepest.formula.terms.base import Term
from steepest.inference.hypotheses import Test, wald
from steepest.output.styles import Rows
from steepest.table.questions.coefficients import has_intercept
from steepest.table.stored.schema import Saved
from steepest.text import number, p_value

_NEEDED = {"residual_df", "dispersion", "log_likelihood"}


def tests_between(models: Mapping[str, Saved]) -> tuple[Rows, list[str]]:
    """Return the rows of the tests, and notes on any that were not made."""
    titles = ("test against the previous", "statistic", "df", "p", "p by its standard errors")
    rows = [[title, ""] for title in titles]
    notes = []
    for (before, first), (name, second) in itertools.pairwise(models.items()):
        small, large = sorted(
            (first, second), key=lambda saved: -(saved.training.fit.get("residual_df") or 0)
        )
        if why := _why_no_test(small, large):
            notes.append(f"{before} and {name} are not tested against each other: {why}.")
            cells = [""] * len(titles)
        else:
            kind, test = _test(small, large)
            robust = _wald_test(small, large, test.df) if large.training.errors else None
            cells = [kind, number(test.statistic, 5), str(test.df), p_value(test.p)]
            cells.append(p_value(robust.p) if robust else "")
            if small.training.errors or large.training.errors:
                notes.append(
                    f"The {kind} test of {before} against {name} assumes independent rows with the "
                    "model's own variance, unlike their standard errors."
                    + (" Go by the last p, which is of a Wald test with those." if robust else "")
                )
        for row, cell in zip(rows, cells):
            row.append(cell)
    return [row for row in rows if any(row[1:])], notes


def _wald_test(small: Saved, large: Saved, df: int) -> Test | None:
    """Test the coefficients that the larger model adds, if that is all that sets the two apart."""
    names, kept = large.coefficient_names, set(small.coefficient_names)
    added = [j for j, name in enumerate(names) if name not in kept]
    score = large.scores[0]
    if len(added) != df or not kept <= set(names) or len(large.scores) > 1:
        return None
    errors = [(score.standard_errors or {}).get(names[j]) or math.nan for j in added]
    if not np.isfinite(errors).all():
        return None
    if df == 1:
        root = np.array([errors])
    elif large.uncertainty and large.uncertainty.is_exact and not large.centred:
        root = large.uncertainty.covariance().root[added]
    else:
        return None
    statistic, rank = wald(np.array([score.coefficients[names[j]] for j in added]), root)
    freedom = large.training.degrees_of_freedom or math.inf
    return Test.of(statistic, df, freedom) if rank == df else None


def _why_no_test(small: Saved, large: Saved) -> str | None:
    if small.training.penalised_terms or large.training.penalised_terms:
        return "one has penalised terms, whose degrees of freedom were chosen from the rows"
    figures = [saved.training.fit for saved in (small, large)]
    if (
        not all(fit.get("deviance") is not None and set(fit) >= _NEEDED for fit in figures)
        or not small.predictor.family.has_likelihood
        or "firth" in (small.training.solver, large.training.solver)
    ):
        return "one has no likelihood, as after a penalty, or was saved by an earlier steepest"
    if small.training.digest != large.training.digest:
        return (
            "they differ in their rows, targets or weights, so their AICs cannot be compared either"
        )
    kinds = {
        (
            s.model,
            s.predictor.family.link_name,
            s.training.fit.get("power"),
            s.exposure,
            s.offset and s.computed.get(s.offset, s.offset),
        )
        for s in (small, large)
    }
    if (
        len(kinds) > 1
        or figures[0]["residual_df"] == figures[1]["residual_df"]
        or not _is_nested(small, large)
    ):
        return "neither is a special case of the other"
    return None


def _is_nested(small: Saved, large: Saved) -> bool:
    effects = [set(effect.columns) for effect in large.absorbed]
    labels = [
        {term.name for term in terms}
        for terms in large.encoder.members.values()
        if all(term.labels for term in terms)
    ]
    if small.degree > large.degree or not all(
        any(set(effect.columns) <= other for other in effects + labels) for effect in small.absorbed
    ):
        return False
    if _spans_a_constant(small) and not _spans_a_constant(large):
        return False
    if small.indices:
        return set(small.indices) <= set(large.indices or ())
    return all(
        any({term.name for term in terms} <= columns for columns in effects)
        or any(_spans(others, terms) for others in large.encoder.members.values())
        for terms in small.encoder.members.values()
    )


def _spans_a_constant(saved: Saved) -> bool:
    """Say whether a model has an intercept, or fixed effects or labels that stand in for one."""
    has_labels = any(all(term.labels for term in terms) for terms in saved.encoder.members.values())
    return has_intercept(saved) or has_labels or bool(saved.absorbed)


def _spans(large: Sequence[Term], small: Sequence[Term]) -> bool:
    """A product holds a smaller one if its other factors are labels."""
    is_covered = all(any(term.spans(other) for term in large) for other in small)
    return is_covered and all(
        term.labels or any(term.spans(other) for other in small) for term in large
    )


def _test(small: Saved, large: Saved) -> tuple[str, Test]:
    less, more = (
        {key: value or 0.0 for key, value in saved.training.fit.items()} for saved in (small, large)
    )
    df = round(less["residual_df"] - more["residual_df"])
    if large.predictor.family.estimates_dispersion:
        fall = (less["deviance"] - more["deviance"]) / (more["dispersion"] or math.nan)
        return "F", Test.of(fall, df, more["residual_df"])
    fall = (
        2 * (more["log_likelihood"] - less["log_likelihood"]) or less["deviance"] - more["deviance"]
    )
    return "likelihood ratio", Test.of(fall, df, math.inf)

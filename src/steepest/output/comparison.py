"""Several models side by side, as in a paper, with a test of each against the one before."""

from __future__ import annotations

import csv
import io
import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from steepest.arguments import is_word, require
from steepest.formula.terms.base import Term
from steepest.inference.hypotheses import Test, wald
from steepest.output.presentation import p_value, unpenalised_coefficients
from steepest.table.stored.schema import Saved
from steepest.text import aligned, inert, number, printable

Rows = list[list[str]]
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
_LEGEND = "Standard errors are in brackets. *** p < 0.001, ** p < 0.01, * p < 0.05."


def compare(models: Mapping[str, Saved], style: str) -> str:
    require(is_word(style, *STYLES), "--format", style, f"one of {list(STYLES)}")
    fits = list(models.values())
    head = [["", *models], ["target", *(saved.target.name for saved in fits)]]
    tests, notes = _tests(models)
    return STYLES[style]([head, _coefficients(fits), [*_figures(fits), *tests]], [_LEGEND, *notes])


def _coefficients(models: Sequence[Saved]) -> Rows:
    columns = []
    for saved in models:
        table, cells = unpenalised_coefficients(saved), {}
        errors, chances = (
            [math.nan] * len(table.names) if column is None else column
            for column in (table.errors, table.p_values)
        )
        for name, value, error, p in zip(table.names, table.values, errors, chances):
            stars = next((marks for least, marks in _STARS if p < least), "")
            if name in table.infinite:
                cells[name] = "not finite", ""
            elif name != "intercept" or not (saved.absorbed or (value == 0 and math.isnan(error))):
                cells[name] = (
                    number(value, 4) + stars,
                    "" if math.isnan(error) else f"({number(error, 4)})",
                )
        cells |= {
            title: (f"{term['df']:.1f} df", "")
            for title, term in saved.training.penalised_terms.items()
        }
        columns.append(cells)
    rows = (
        [title, *(cells.get(name, ("", ""))[k] for cells in columns)]
        for name in dict.fromkeys(itertools.chain(*columns))
        for k, title in enumerate((name, ""))
    )
    return [row for row in rows if any(row)]


def _figures(models: Sequence[Saved]) -> Iterator[list[str]]:
    absorbed = [[effect.name for effect in saved.absorbed] for saved in models]
    for name in dict.fromkeys(itertools.chain(*absorbed)):
        yield [f"{name} fixed effects", *("yes" if name in names else "no" for names in absorbed)]
    yield [
        "model",
        *(saved.model + (", penalised" if saved.training.alpha else "") for saved in models),
    ]
    if any(saved.link for saved in models):
        yield ["link", *(saved.predictor.family.link_name for saved in models)]
    if any(saved.training.errors for saved in models):
        yield [
            "standard errors",
            *(
                re.sub(
                    r" \([\d,]+ clusters\)| in the order.*| to unequal variance",
                    "",
                    s.training.errors,
                )
                or "ordinary"
                for s in models
            ),
        ]
    yield ["rows", *(f"{saved.training.rows:,}" for saved in models)]
    model_figures = [
        saved.training.fit
        | {
            "r2": (saved.training.metrics["train"] or {}).get("r2")
            if saved.predictor.family.is_quadratic
            else None
        }
        for saved in models
    ]
    titles = {
        "r2": "R²",
        "adjusted_r2": "adjusted R²",
        "within_r2": "within R²",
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
                    else number(figures[key], 4 if "r2" in key else 6)
                    for figures in model_figures
                ),
            ]


def _tests(models: Mapping[str, Saved]) -> tuple[Rows, list[str]]:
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
        not all(fit.get("deviance") is not None for fit in figures)
        or small.model == "huber"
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
    score = saved.scores[0]
    has_intercept = bool(score.intercept or (score.standard_errors or {}).get("intercept"))
    has_labels = any(all(term.labels for term in terms) for terms in saved.encoder.members.values())
    return has_intercept or has_labels or bool(saved.absorbed)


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


def _text(sections: list[Rows], notes: list[str]) -> str:
    rows = [row for section in sections for row in section]
    # Leave room for the stars, so that the digits line up.
    padded = [
        [
            row[0],
            *(
                cell + " " * (3 - len(re.sub(r".*?(\**|\))$", r"\1", cell, count=1)))
                for cell in row[1:]
            ),
        ]
        for row in rows
    ]
    lines = aligned(padded).split("\n")
    rule = "-" * max(map(len, lines))
    for end in reversed(list(itertools.accumulate(map(len, sections)))):
        lines.insert(end, rule)
    return "\n".join([*lines, *map(printable, notes)])


def _markdown(sections: list[Rows], notes: list[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|~&$!#])", r"\\\1", printable(text))

    head, *rows = (
        f"| {' | '.join(map(escaped, row))} |" for section in sections for row in section
    )
    rule = "|:--|" + "--:|" * (len(sections[0][0]) - 1)
    return "\n".join([head, rule, *rows, *(f"\n{escaped(note)}" for note in notes)])


_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}", "²": "$^2$"}
_LATEX |= {
    c: f"\\text{name}{{}}"
    for c, name in zip(
        "\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar")
    )
}


def _latex(sections: list[Rows], notes: list[str]) -> str:
    def escaped(text: str) -> str:
        text = "".join(_LATEX.get(c, c) for c in printable(text))
        return re.sub(r"^-(?=\d)", "$-$", text)

    width, lines = len(sections[0][0]), []
    for section in sections:
        lines += ["\\hline", *(" & ".join(map(escaped, row)) + " \\\\" for row in section)]
    below = [
        f"\\multicolumn{{{width}}}{{p{{0.9\\linewidth}}}}{{\\footnotesize {escaped(note)}}} \\\\"
        for note in notes
    ]
    return "\n".join(
        [f"\\begin{{tabular}}{{l{'c' * (width - 1)}}}", *lines, "\\hline", *below, "\\end{tabular}"]
    )


def _csv(sections: list[Rows], notes: list[str]) -> str:
    """Write the table as CSV, without brackets or stars.

    A spreadsheet would read (0.5) as a negative number, and a starred one as text.
    """
    rows, out = Rows(), io.StringIO()
    for row in sections[1]:
        title = row[0] or f"{rows[-1][0]} (standard error)"
        rows.append([title, *(cell.strip("()*") for cell in row[1:])])
    csv.writer(out, lineterminator="\n").writerows(
        map(inert, row) for row in [*sections[0], *rows, *sections[2]]
    )
    return out.getvalue().removesuffix("\n")


STYLES: dict[str, Callable[[list[Rows], list[str]], str]] = {
    "text": _text,
    "markdown": _markdown,
    "latex": _latex,
    "csv": _csv,
}

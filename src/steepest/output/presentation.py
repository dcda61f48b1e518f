"""A model's results as tables of text, for the terminal and the report."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterable, Mapping

import numpy as np

from steepest.errors import counted
from steepest.families.metrics import TITLES, Metrics
from steepest.fitting.solvers.catalogue import BATCH_SIZES
from steepest.inference.coefficients import Coefficients
from steepest.inference.summary import describe_classes
from steepest.output.naming import coefficient_titles, title_of
from steepest.table.groups import random_effects_of
from steepest.table.questions.answer import Answer
from steepest.table.questions.coefficients import coefficients_of, has_intercept, thresholds_of
from steepest.table.questions.events import EventStudy, event_studies
from steepest.table.stored.baselines import Comparisons
from steepest.table.stored.schema import Saved
from steepest.text import aligned, html_table, number, p_value, printable, with_error

MOST_SHOWN = 150
_MOST_CAUTIONS = 5
_MOST_RANKED = 30


def unpenalised_coefficients(saved: Saved) -> Coefficients:
    """Return the coefficients, less those of curves and their kin, which mean little singly."""
    table = coefficients_of(saved)
    is_shown = np.ones(len(saved.scores[0].coefficients) + 1, bool)
    for title in saved.encoder.effects:
        is_shown[saved.encoder.groups[title] + 1] = False
    is_shown[0] = has_intercept(saved)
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
    if len(table.names) > MOST_SHOWN:
        remark = (
            f"These are the 30 largest of {len(table.names):,} terms. The model file and --json "
            "have all."
        )
        table = table.only(np.argsort(-np.abs(table.values), kind="stable")[:30])
    ratio = family.ratio if len(saved.scores) == 1 else None
    cells = table.cells(ratio, digits=digits, titles=coefficient_titles(saved))
    if saved.random_effects and table.own_freedoms and table.errors is not None:
        freedoms = (table.own_freedoms.get(name, table.degrees_of_freedom) for name in table.names)
        for row, cell in zip(cells, ["df", *map(_freedom, freedoms)]):
            row.insert(3, cell)
    return cells, remark


def _freedom(value: float) -> str:
    return "-" if value > 1e8 else f"{value:.1f}" if value < 1000 else f"{value:.0f}"


def variance_table(saved: Saved) -> list[list[str]]:
    """Return how much each random effect varies, with its correlations with the earlier ones."""
    rows = []
    for grouping, summary in random_effects_of(saved).items():
        earlier: list[str] = []
        for name, sd in summary["sd"].items():
            correlations = summary["correlation"].get(name, {})
            known = (other for other in earlier if correlations.get(other) is not None)
            shown = ", ".join(f"{correlations[other]:.2f} with {other}" for other in known)
            rows.append(
                [
                    f"{name} by {title_of(saved, grouping)}",
                    f"{summary['groups']:,}",
                    number(sd, 4),
                    number(sd**2, 4),
                    shown,
                ]
            )
            earlier.append(name)
    if rows and (sd := saved.training.fit.get("residual_sd")):
        rows.append(["residual", "", number(sd, 4), number(sd**2, 4), ""])
    table = rows and [["random effect", "groups", "sd", "variance", "correlation"], *rows]
    return table if any(row[-1] for row in rows) else [row[:-1] for row in table]


def test_table(saved: Saved) -> list[list[str]]:
    """Return the tests of whole terms.

    The table is empty unless some term has several coefficients.
    """
    tests = saved.training.tests
    if not any((test["df"] or 0) > 1 for test in tests.values()) or len(tests) > MOST_SHOWN:
        return []
    rows = _tests(saved, tests)
    return [["whole term", "F" if saved.training.degrees_of_freedom else "chi²", "df", "p"], *rows]


def threshold_table(saved: Saved) -> list[list[str]]:
    thresholds = thresholds_of(saved)
    return thresholds.threshold_cells() if thresholds else []


def proportionality_table(saved: Saved) -> list[list[str]]:
    tests = saved.training.proportionality
    if not 0 < len(tests) <= MOST_SHOWN:
        return []
    return [
        [f"test of {saved.predictor.family.assumption}", "chi²", "df", "p"],
        *_tests(saved, tests),
    ]


def _tests(saved: Saved, tests: Mapping[str, Mapping[str, float | None]]) -> list[list[str]]:
    rows = []
    for name, test in tests.items():
        below = test.get("residual_df")
        df = f"{test['df']}, {_freedom(below)}" if below else str(test["df"])
        rows.append([title_of(saved, name), number(test["statistic"], 4), df, p_value(test["p"])])
    return rows


def margin_table(saved: Saved) -> list[list[str]]:
    margins = saved.training.margins or {}
    rows = []
    for name, margin in margins.items():
        effect, error = margin["effect"], margin["standard_error"]
        shown = "not estimable" if effect is None else with_error(effect, error)
        rows.append([name, shown, with_error(error, error)])
    return rows and [["average marginal effect of", "effect", "std. error"], *rows]


def first_stage_table(saved: Saved) -> list[list[str]]:
    rows = [
        [
            title_of(saved, name),
            number(test["f"], 4),
            p_value(test["p"]),
            number(test["partial_r2"], 3),
        ]
        for name, test in saved.training.first_stage.items()
    ]
    return rows and [["first stage of", "F", "p", "partial R²"], *rows]


def further_tables(saved: Saved) -> list[list[list[str]]]:
    """Return the tables that follow the coefficients. Any may be empty."""
    return [
        variance_table(saved),
        threshold_table(saved),
        test_table(saved),
        proportionality_table(saved),
        first_stage_table(saved),
        margin_table(saved),
    ]


def figures(saved: Saved) -> list[str]:
    """Return sentences on the fit as a whole."""
    training, family = saved.training, saved.predictor.family
    titles = {
        "log_likelihood": "log-likelihood",
        "aic": "AIC",
        "bic": "BIC",
        "reml_criterion": "REML criterion",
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
        f"{title} {_figure(key, value)}"
        for key, title in titles.items()
        if (value := training.fit.get(key)) is not None
    ]
    lines = [f"Event study of {s.title}. {periods_before(s)}" for s in event_studies(saved)]
    lines += [f"Fit figures: {', '.join(shown)}."] if shown else []
    if test := training.overidentification:
        whose = "Hansen's" if training.errors else "Sargan's"
        lines.append(
            f"{whose} test that the instruments agree: chi²({test['df']}) = "
            f"{number(test['statistic'], 4)}, p {p_value(test['p'])}."
        )
    if rows := [
        row for row in training.influence[:3] if saved.products or float(row["cook"]) > 0.5
    ]:
        listed = (
            f"{row.get('file', '')} line {row['line']} ({row['cook']:.2g})".strip() for row in rows
        )
        lines.append(f"Most influential, by Cook's distance: {', '.join(listed)}.")
    return lines


def periods_before(study: EventStudy) -> str:
    """Put the joint test of an event study's earlier periods into a sentence."""
    test, reason = study.test()
    if reason:
        return f"The periods before {study.reference} are not tested, as {reason}."
    name = f"F({test.df}, {study.freedom:.6g})" if study.freedom < np.inf else f"chi²({test.df})"
    return (
        f"Joint test of no effect before {study.reference}: {name} = {number(test.statistic, 4)}, "
        f"p {'= ' * (test.p > 0)}{p_value(test.p)}."
    )


def _figure(key: str, value: float) -> str:
    """Only differences between likelihoods matter, so those keep a decimal however large."""
    is_sum = key in ("log_likelihood", "aic", "bic", "deviance", "residual_df", "reml_criterion")
    return (
        f"{value:.1f}".removesuffix(".0")
        if is_sum and 10 <= abs(value) < 1e15
        else number(value, 4)
    )


def baseline_name(saved: Saved) -> str:
    if saved.target.classes:
        return "the commonest class"
    return "the mean rate" if saved.exposure else saved.predictor.family.baseline_name


def metric_table(saved: Saved, metrics: Mapping[str, Metrics | None]) -> list[list[str]]:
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
        [title, *(number(measures.get(key), 4) for key in shown)]
        for title, measures in rows.items()
    )
    return [["", *map(TITLES.__getitem__, shown)], *figures]


def headline(saved: Saved) -> str:
    title = (
        "Two-stage least squares" if saved.training.first_stage else saved.predictor.family.title
    )
    return f"{title} of {title_of(saved, saved.target.name)!r}"


def description(saved: Saved) -> list[str]:
    training, classes = saved.training, saved.target.classes
    columns = counted(len(saved.indices or {term.name for term in saved.features}), "column")
    terms = counted(
        len(saved.encoder.groups if saved.encoder.effects else saved.scores[0].coefficients),
        "term",
    )
    dropped = f" Dropped {counted(training.dropped_rows, 'more row')}." * bool(
        training.dropped_rows
    )
    rows = counted(training.rows, "row")
    lines = [f"Data: {training.source}; {rows}, {columns}, {terms}.{dropped}"]
    if saved.products:
        lines.append(f"Formula: {training.formula}")
    if saved.absorbed:
        lines.append(
            "Fixed effects: "
            f"{', '.join(f'{effect.name} ({len(effect.keys):,})' for effect in saved.absorbed)}."
        )
    lines += _about_random_effects(saved)
    if saved.comparisons:
        lines.append(_comparisons(saved.comparisons))
    if classes:
        meaning = describe_classes(classes, saved.predictor.family)
        if saved.threshold:
            meaning += f" The threshold for it is a probability of {saved.threshold:g}."
        lines.append(f"Classes: {meaning[0].lower()}{meaning[1:]}")
    elif saved.predictor.family.takes_exposure:
        what = (
            f"the rate for each unit of {saved.exposure!r}" if saved.exposure else "the prediction"
        )
        lines.append(f"Effects: a coefficient b multiplies {what} by exp(b).")
    settings = [f"degree {saved.degree}"] if saved.degree > 1 else []
    if training.alpha:
        settings += [f"alpha {training.alpha:.4g}", f"L1 ratio {training.l1_ratio:g}"]
    if settings:
        lines.append(f"Fit: {', '.join(settings)}.")
    are_errors_chosen = any(line.startswith("Standard errors") for line in training.decisions)
    if training.error_kind and not are_errors_chosen:
        lines.append(f"Standard errors: {training.errors or 'classical'}.")
    return [*lines, *(f"Chosen: {line}" for line in training.decisions)]


def _about_random_effects(saved: Saved) -> list[str]:
    if not saved.random_effects:
        return []
    line = "Mixed model: by Laplace's approximation to maximum likelihood."
    if "reml_criterion" in saved.training.fit:
        line = (
            "Mixed model: by REML. The likelihood and AIC are from a refit by maximum likelihood."
        )
    zeros = [
        f"{name} by {grouping}"
        for grouping, summary in random_effects_of(saved).items()
        for name, sd in summary["sd"].items()
        if not sd
    ]
    return [line, *(f"The variance of {name} is estimated as zero." for name in zeros)]


def _comparisons(comparisons: Comparisons) -> str:
    strata, count = "^".join(own.name for own in comparisons.strata), comparisons.informative_strata
    if not comparisons.stop:
        sets = f"{counted(count, 'set')} of {strata!r} with both a case and a control"
        return f"Cases: {comparisons.events:,}, in {sets}."
    within = f", in {counted(count, 'level')} of {strata!r}" if strata else ""
    return f"Events: {comparisons.events:,}{within}. Ties are handled by Efron's method."


def verdict(saved: Saved) -> str:
    """A solver that has simply found the minimum needs no more words. Descent shows its work."""
    training = saved.training
    if training.status == "converged" and training.solver not in BATCH_SIZES:
        return f"Verdict: converged (solver {training.solver})."
    return f"Verdict: {training.status} (solver {training.solver}). {training.message}"


def as_text(saved: Saved) -> str:
    table, remark = coefficient_table(saved)
    head = "\n".join(map(printable, [headline(saved), *description(saved), verdict(saved)]))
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


def as_html(saved: Saved) -> str:
    """Return the same results for a notebook."""

    def paragraph(lines: Iterable[str]) -> str:
        return f"<p>{'<br>'.join(map(html.escape, lines))}</p>"

    table, remark = coefficient_table(saved)
    tables = filter(None, [penalised_table(saved), table, *further_tables(saved)])
    parts = [
        f"<b>{html.escape(headline(saved))}</b>",
        paragraph([*description(saved), verdict(saved)]),
        *map(html_table, tables),
        paragraph(filter(None, [remark, *figures(saved)])),
        html_table(metric_table(saved, saved.training.metrics)),
        paragraph(f"Warning: {caution}" for caution in worst_cautions(saved)),
    ]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def answer_as_text(answer: Answer) -> str:
    rows = answer.rows()
    headings = {"std_error": "std. error", "low": f"{answer.level * 100:g}% from", "high": "to"}
    keys = [key for key in rows[0] if key != "note"]
    table = [[headings.get(key, key) for key in keys]]
    for row in rows:
        cells = {
            key: value if isinstance(value, str) else number(value, 5) for key, value in row.items()
        }
        cells |= {key: with_error(row[key], row["std_error"]) for key in ("estimate", *headings)}
        if "p" in answer.figures:
            cells["p"] = p_value(row["p"])
        if row["estimate"] is None:
            cells["estimate"] = "not estimable"
        table.append([cells[key] for key in keys])
    title = textwrap.fill(printable(answer.title), 100)
    return f"{title}\n\n{aligned(table, names=keys.index('estimate'))}"


def worst_cautions(saved: Saved) -> list[str]:
    cautions = saved.training.cautions
    if len(cautions) <= _MOST_CAUTIONS + 1:
        return cautions
    rest = f"{len(cautions) - _MOST_CAUTIONS} lesser warnings are in --json and --report."
    return [*cautions[:_MOST_CAUTIONS], rest]

"""One update of a learner's own code, with the arithmetic that would make the same step."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.errors import InputError, counted
from steepest.learning import worked_update
from steepest.learning.conventions import Conventions
from steepest.learning.gradient_check import check_gradient
from steepest.learning.own_code.rules import Match, match
from steepest.learning.own_code.run import Run
from steepest.learning.own_code.tracing import Array
from steepest.learning.own_code.updates import Update
from steepest.learning.worked_update import MOST_ROWS, MOST_TERMS, Explanation, Section, largest
from steepest.text import number

_MOST_COLUMNS = 5


def explain_own_code(code: Any, X: Any, y: Any, step: int, style: Conventions) -> Explanation:
    run = Run.of(code, X, y, step)
    if step > len(run.updates):
        ending = "and then its weights blow up" if run.has_blown_up else "that move its weights"
        raise InputError(
            f"{run.trainer.name} makes only {counted(len(run.updates), 'update')} {ending}. Ask "
            f"for a step from 1 to {len(run.updates):,}."
        )
    rule, update = run.rule, run.updates[step - 1]
    inputs = run.layout.inputs(run.X)
    nearest = match(rule, inputs, update, run.first_matches[0])
    batch, inputs = nearest.rows, inputs[nearest.rows]
    if style == Conventions(1, "mean"):
        style = _own_style(run, nearest)
    scale = style.scale(len(batch))

    def loss(weights: Array) -> float:
        return scale * float(rule.losses(inputs @ weights, batch).mean())

    scores = inputs @ update.before
    slopes = rule.slopes(scores, batch)
    gradient = scale * inputs.T @ slopes / len(batch)
    measured = check_gradient(loss, lambda _: gradient, update.before).finite_difference
    shown = largest(slopes, MOST_ROWS)
    rows, scores = batch[shown], scores[shown]
    activations, standard = rule.activations(scores, rows), run.layout.standard
    explanation = Explanation(
        f"{run.trainer.name}: update {step:,}, on {counted(len(batch), 'row')}",
        step,
        nearest.rate / scale,
        standard(update.before),
        scores,
        activations,
        activations - rule.y[rows],
        style.factor * slopes[shown],
        loss(update.before),
        standard(gradient),
        standard(measured),
        standard(update.after - update.before),
        standard(update.after),
        loss(update.after),
        rows,
    )
    terms = largest(explanation.change[:-1], MOST_TERMS)
    places = terms if run.layout.bias is None else np.append(terms, -1)
    names = [[*run.names, "intercept"][j] for j in places]
    formulas = style.formulas(rule.family.formulas)
    through = rule.family.activation_slope(scores)
    sections = [
        _watched(explanation, run, update, nearest, shown),
        worked_update.forwards(
            explanation,
            formulas,
            rule.y[rows],
            style.factor * rule.losses(scores, rows),
            heading="row",
            coding=_coding(run),
            batch_rows=len(batch),
        ),
        worked_update.backwards(
            explanation, formulas, through, run.X[rows][:, terms], names, "row"
        ),
        worked_update.gradient(explanation, rule.family, names, places, style.reduction),
        _step(explanation, run, nearest, names, places),
        _result(explanation, run, nearest),
    ]
    return replace(explanation, _sections=sections)


def _own_style(run: Run, nearest: Match) -> Conventions:
    """Return the conventions under which the code's own rate gives the size of its step."""
    rate = run.trainer.setting("rate")
    styles = [Conventions(factor, reduction) for reduction in ("mean", "sum") for factor in (1, 2)]
    # Momentum or a penalty spoils later steps, but the first still shows the conventions.
    for seen in nearest, run.first_matches[0]:
        for style in styles:
            if rate and np.isclose(abs(seen.rate), rate * style.scale(len(seen.rows)), 1e-4, 0):
                return style
    return styles[0]


def _coding(run: Run) -> str:
    if run.classes is None:
        return ""
    low, high = number(run.rule.y.min()), number(run.rule.y.max())
    return f"y is {high} for {str(run.classes[1])!r} and {low} otherwise."


def _watched(
    explanation: Explanation, run: Run, update: Update, nearest: Match, shown: Array
) -> Section:
    variables = " and ".join(variable.name for variable in run.variables)
    words = (
        f"{run.trainer.name} was run on these rows. Its weights are in {variables}, and an update "
        "is counted only if it moves them. "
    )
    if run.layout.bias is None:
        words += "No separate bias was seen to move. "
    words += (
        f"Parts 1 to 3 work out {run.rule_in_words} from its weights, since that "
        f"{'gives' if nearest.is_exact else 'comes nearest to'} the step that it took."
    )
    held = {name: values.ravel() * 1.0 for name, values in update.held.items()}
    count = len(nearest.rows)
    short = [
        f"{name} = {_listed(values)}"
        for name, values in held.items()
        if values.size == 1 or (values.size != count and _is_like_weights(name, values, run))
    ]
    if short:
        words += f" Just after this update, it held {', '.join(short[:MOST_TERMS])}."
    by_row = {name: values[shown] for name, values in held.items() if values.size == count > 1}
    if not by_row:
        return "What the code did", words, []
    words += " These are its own variables for the rows that are shown below."
    columns = dict(list(by_row.items())[-_MOST_COLUMNS:])
    return "What the code did", words, worked_update.row_table(explanation, "row", columns)


def _is_like_weights(name: str, values: Array, run: Run) -> bool:
    """A record of the epochs, or the list of classes, can have the same length by chance."""
    if re.search("loss|cost|errors|history|classes", name):
        return False
    return values.size - run.X.shape[1] in (0, 1) and values.size <= MOST_ROWS


def _listed(values: Array) -> str:
    figures = ", ".join(number(value, 6) for value in values)
    return figures if values.size == 1 else f"[{figures}]"


def _step(
    explanation: Explanation, run: Run, nearest: Match, names: list[str], places: Array
) -> Section:
    rate, own_rate = explanation.rate, run.trainer.setting("rate")
    columns = {"weight": explanation.weights, "gradient": explanation.gradient}
    if not nearest.is_exact:
        words = (
            "Your step is no multiple of this gradient. Momentum, Adam, a penalty or scaling "
            "inside your code would each do that. So would a mistake, which `check` looks for."
        )
        if own_rate:
            plain = -own_rate * explanation.gradient
            words += f" The plain step is −rate × gradient, with your rate of {number(own_rate)}."
            columns |= {"plain step": plain}
    elif rate < 0:
        words = (
            f"Your step is +{number(-rate, 6)} × gradient, so it goes uphill. With error = h − y, "
            "subtract rate × gradient; with error = y − h, add it."
        )
    else:
        words = f"Your step goes downhill: step = −rate × gradient, with rate {number(rate, 6)}."
        if own_rate and not np.isclose(rate, own_rate, 1e-4, 0):
            words += f" That is {number(rate / own_rate, 4)} times the rate that it was given."
    columns |= {"your step": explanation.change, "new weight": explanation.new_weights}
    shown = {heading: values[places] for heading, values in columns.items()}
    return "4. The step", words, worked_update.table(["term", *names], shown)


def _result(explanation: Explanation, run: Run, nearest: Match) -> Section:
    before, after = explanation.loss, explanation.new_loss
    words = f"The loss of the batch goes from {number(before)} to {number(after)}."
    has_risen = after > before * (1 + 1e-9) and run.rule.family.is_smooth
    if has_risen and nearest.is_exact and nearest.rate > 0:
        words += " It rose, so the step overshot: try a smaller rate."
    return "5. The new loss", words, []

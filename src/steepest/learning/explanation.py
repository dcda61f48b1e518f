"""One update of gradient descent, forwards and backwards, in the user's own numbers."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steepest.arguments import is_count, require
from steepest.data.block import Array, Block, joined
from steepest.data.design import Design
from steepest.data.source import MemorySource
from steepest.data.storages.dense import Dense
from steepest.data.threads import computing
from steepest.errors import InputError, counted
from steepest.fitting.objective import Objective, objective_for
from steepest.fitting.origin import expanded
from steepest.fitting.recipe import Recipe
from steepest.fitting.replay import set_up, updates
from steepest.fitting.solvers.gradient_solver import GradientSolver
from steepest.fitting.solvers.observer import Update
from steepest.learning.conventions import Conventions
from steepest.text import aligned, for_terminal, html_table, number, printable

_ROWS, _TERMS = 6, 12  # No more than this many rows and terms are shown.
Section = tuple[str, str, list[list[str]]]  # A section has a heading, some words and a table.


@dataclass(frozen=True, repr=False)
class Explanation:
    """One update of gradient descent is worked out here. Print it, or read its arrays.

    `weights`, `gradient`, `finite_difference`, `change` and `new_weights` have an entry for each
    term and then the intercept. `scores`, `activations`, `errors` and `slopes` have one for each
    of the batch's first rows. `loss` and `new_loss` are the objective on the batch.
    """

    title: str
    step: int
    rate: float
    weights: Array
    scores: Array
    activations: Array
    errors: Array
    slopes: Array
    loss: float
    gradient: Array
    finite_difference: Array
    change: Array
    new_weights: Array
    new_loss: float
    _sections: list[Section] = field(default_factory=list)

    def __repr__(self) -> str:
        parts = [printable(self.title)]
        for heading, words, table in self._sections:
            parts.append(f"{heading}\n{textwrap.fill(printable(words), 100)}")
            parts += [textwrap.indent(aligned(table), "  ")] if table else []
        return for_terminal("\n\n".join(parts))

    def _repr_html_(self) -> str:
        parts = (
            f"<h4>{heading}</h4><p>{html.escape(words)}</p>{html_table(table) if table else ''}"
            for heading, words, table in self._sections
        )
        return (
            f'<div class="tex2jax_ignore"><h3>{html.escape(self.title)}</h3>{"".join(parts)}</div>'
        )


def explain(
    model: Any, X: Any, y: Any, step: int = 1, *, factor: int = 1, reduction: str = "mean"
) -> Explanation:
    """Work out the update numbered `step`, counting from 1, of fitting `model` to these rows.

    The model need not be fitted, and is not changed. If its solver is not gradient descent,
    batch descent at a safe rate stands in. To match your own code, `factor=2` drops the half from
    the loss, and `reduction="sum"` adds up the rows and does not average them.
    """
    if not hasattr(model, "_problem"):
        raise InputError("explain needs one of steepest's estimators, such as Adaline().")
    design, recipe, classes = model._problem(X, y)
    return explain_design(design, recipe, classes, step, factor, reduction)


@computing()
def explain_design(
    design: Design,
    recipe: Recipe,
    classes: list[str] | None,
    step: int,
    factor: int = 1,
    reduction: str = "mean",
) -> Explanation:
    require(is_count(step), "step", step, "a whole number from 1")
    if recipe.searches:
        raise InputError("explain follows one fit. Give alpha and degree as numbers.")
    design = expanded(design, recipe)
    style = Conventions(factor, reduction)
    recipe, scale = style.translated(recipe, design, step)
    objective, solver = set_up(design, recipe)
    (update,) = updates(objective, solver, first=step)
    before = objective.to_user(update.before)
    after = objective.to_user(update.after)
    batch = _Batch(objective, solver, update, scale)
    shown = _first_rows(batch.objective.design)
    family = objective.family
    X = shown.X.dense()
    scores = shown.scores(before)
    h, inner, y = family.first_score(scores, shown.y)
    values, slopes = (
        factor * per_row
        for per_row in (family.values(scores, shown.y), family.slopes(scores, shown.y)[:, 0])
    )
    gradient = batch.gradient(before)
    terms = np.sort(np.argsort(-np.abs(after - before)[0, :-1], kind="stable")[:_TERMS])
    places = np.append(terms, -1) if objective.fit_intercept else terms
    measured = np.full(len(gradient), np.nan)
    measured[places] = [batch.finite_difference(before, j) for j in places]
    title = (
        f"{family.title}: update {step:,}, in epoch {update.epoch:,}, on "
        f"{counted(batch.rows, 'row')}"
    )
    explanation = Explanation(
        title,
        step,
        update.rate / scale,
        before[0],
        scores[:, 0],
        h,
        h - y,
        slopes,
        batch.value(before),
        gradient,
        measured,
        (after - before)[0],
        after[0],
        batch.value(after),
    )
    names = [[*design.names, "intercept"][j] for j in places]
    sections = [
        _forwards(explanation, objective, classes, y, values, batch.rows, style),
        _backwards(explanation, objective, inner, X[:, terms[:3]], names, style),
        _gradient(explanation, objective, names, places, style),
        _step(explanation, objective, solver, recipe, names, places),
        _result(
            explanation,
            objective,
            update,
            factor * (design.targets.rows if reduction == "sum" else 1),
        ),
    ]
    return replace(explanation, _sections=sections)


def _first_rows(design: Design) -> Block:
    return joined(design.source.total(lambda block: [block.counted()[:_ROWS]]))[:_ROWS]


class _Batch:
    """A batch gives the objective as one update sees it, in the user's units."""

    def __init__(
        self, objective: Objective, solver: GradientSolver, update: Update, scale: float
    ) -> None:
        self.scale = scale  # The scale converts from the engine's conventions to the learner's.
        design, self.whole, self.share = objective.design, objective, 1.0
        if update.rows is not None:
            rows, targets = update.rows, design.targets
            rows = (
                replace(rows, X=Dense(rows.X.dense() + objective.shift))
                if objective.shift.any()
                else rows
            )
            design = Design(MemorySource(rows), design.n_classes)
            count = len(rows)
            if solver.is_automatic:
                count = min(solver.options.batch_size or 0, targets.rows)
            self.share = design.targets.weight / (count * targets.weight / targets.rows)
        self.objective = objective_for(design, objective.family, None, objective.fit_intercept)
        self.rows = design.targets.rows

    def value(self, weights: Array) -> float:
        data_loss = self.share * self.objective.evaluate(weights).value
        return self.scale * (data_loss + self.whole.penalty_at(weights))

    def gradient(self, weights: Array) -> Array:
        """Return the gradient without the L1 part, which is left to the proximal step."""
        data = self.objective.evaluate(weights).gradient
        return np.asarray(self.scale * (self.share * data + self.whole.l2 * weights)[0])

    def finite_difference(self, weights: Array, j: int) -> float:
        mean, variance = self.whole.design.spread()
        size = np.append(np.sqrt(mean**2 + variance), 1.0)[j] or 1.0
        reach = (
            np.sqrt(2 * self.value(weights) / self.scale) if self.whole.family.is_quadratic else 1.0
        )
        nudge = np.zeros_like(weights)
        nudge[0, j] = 1e-5 * (reach or 1.0) / size
        up, down = (
            self.value(w) - self.scale * np.abs(w[0]) @ self.whole.l1
            for w in (weights + nudge, weights - nudge)
        )
        return float((up - down) / (2 * nudge[0, j]))


def _table(first: list[str], columns: dict[str, Array]) -> list[list[str]]:
    figures = ([number(value, 6) for value in values] for values in columns.values())
    return [[first[0], *columns], *map(list, zip(first[1:], *figures))]


def _numbered(explanation: Explanation) -> list[str]:
    return ["row of the batch", *(str(k + 1) for k in range(len(explanation.scores)))]


def _forwards(
    explanation: Explanation,
    objective: Objective,
    classes: list[str] | None,
    y: Array,
    values: Array,
    rows: int,
    style: Conventions,
) -> Section:
    formulas = style.formulas(objective.family.formulas)
    offset = " + offset" if objective.design.targets.has_offset else ""
    words = (
        f"The score is z = w·x + b{offset}, the activation is {formulas.activation}, and a row's "
        f"loss is {formulas.loss}. "
    )
    if classes:
        words += f"y is 1 for {classes[1 if len(classes) == 2 else 0]!r} and 0 otherwise. "
    words += f"The loss of the batch is {number(explanation.loss)}."
    if rows > len(y):
        words += f" These are its first {len(y)} rows."
    columns = {
        "score z": explanation.scores,
        "activation h": explanation.activations,
        "y": y,
        "error h − y": explanation.errors,
        "loss": values,
    }
    return "1. Forwards", words, _table(_numbered(explanation), columns)


def _backwards(
    explanation: Explanation,
    objective: Objective,
    through: Array,
    X: Array,
    names: list[str],
    style: Conventions,
) -> Section:
    """Return the section on the chain rule. `through` is ∂h/∂z for each row."""
    outer, inner = style.formulas(objective.family.formulas)[2:]
    words = (
        f"By the chain rule, ∂loss/∂w = ∂loss/∂h · ∂h/∂z · ∂z/∂w. Here ∂loss/∂h = {outer} and "
        f"∂h/∂z = {inner}; their product is the slope. ∂z/∂w is the weight's own x, and 1 for the "
        "intercept, so each row's share of the gradient is slope·x."
    )
    columns = {
        "∂loss/∂h": explanation.slopes / through,
        "∂h/∂z": through,
        "slope": explanation.slopes,
    }
    for name, x in zip(names, X.T[:2]):
        columns |= {f"x: {name}": x, f"slope·{name}": explanation.slopes * x}
    return "2. Backwards", words, _table(_numbered(explanation), columns)


def _gradient(
    explanation: Explanation,
    objective: Objective,
    names: list[str],
    places: Array,
    style: Conventions,
) -> Section:
    words = f"It is the {style.reduction} of slope·x over the batch"
    if objective.l2.any():
        words += ", plus the L2 penalty's"
    words += ". To check it, nudge the weight by ±ε and take (loss(w + ε) − loss(w − ε))/2ε."
    if not objective.family.is_smooth and not explanation.scores.all():
        words += " The loss has a corner at z = 0, where that gives the mean of its two slopes."
    if len(explanation.weights) > _TERMS + 1:
        words += f" These are the {_TERMS} terms that move most."
    columns = {
        "gradient": explanation.gradient[places],
        "finite difference": explanation.finite_difference[places],
    }
    return "3. The gradient", words, _table(["term", *names], columns)


def _step(
    explanation: Explanation,
    objective: Objective,
    solver: GradientSolver,
    recipe: Recipe,
    names: list[str],
    places: Array,
) -> Section:
    words = f"Go downhill: step = −rate × gradient, with rate {number(explanation.rate)}."
    columns = {"weight": explanation.weights, "gradient": explanation.gradient}
    if solver.step_in_words:
        words = f"By {solver.name}, {solver.step_in_words}. The rate is {number(explanation.rate)}."
    elif solver.is_automatic:
        words = (
            f"The rate, {number(explanation.rate)}, is automatic, so it acts on centred and scaled "
            "columns: step = −rate × gain × (gradient − centre × the intercept's gradient), where "
            "gain is 1 over the column's mean square about its centre. The intercept also moves "
            "by −Σ centre × step. Give a numeric learning rate for the plain textbook step."
        )
        columns |= {"centre": np.append(objective.centre, 0), "gain": solver.gain(objective)}
    elif not recipe.descent:
        words += (
            " The model's own solver takes no such steps, so this is batch descent at a safe rate."
        )
    if solver.options.momentum:
        words += f" Momentum adds {solver.options.momentum:g} of the step before."
    if objective.penalty.is_sparse:
        words += " The L1 penalty then pulls each weight towards zero, and no further."
    columns |= {"step": explanation.change, "new weight": explanation.new_weights}
    return (
        "4. The step",
        words,
        _table(["term", *names], {k: v[places] for k, v in columns.items()}),
    )


def _result(
    explanation: Explanation, objective: Objective, update: Update, scale: float
) -> Section:
    before, after = number(explanation.loss), number(explanation.new_loss)
    words = f"The loss of the batch goes from {before} to {after}."
    if update.rows is not None:
        old, new = (
            number(scale * objective.measure(w).value) for w in (update.before, update.after)
        )
        words += f" Over all the rows it goes from {old} to {new}."
    if explanation.new_loss > explanation.loss * (1 + 1e-9) and objective.family.is_smooth:
        words += " It rose, so the step overshot: try a smaller rate."
    elif np.abs(explanation.change).max() <= 1e-12 * np.abs(explanation.weights).max():
        settled = "this batch has nothing to teach" if update.rows is not None else "it has settled"
        words += f" The weights stay as they were: {settled}."
    return "5. The new loss", words, []

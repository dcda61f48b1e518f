"""One update of gradient descent, forwards and backwards, in the user's own numbers."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from steepest.arguments import is_count, require
from steepest.data.block import Array, Block, joined
from steepest.data.design import Design
from steepest.data.source import MemorySource
from steepest.data.storages.dense import Dense
from steepest.data.threads import computing
from steepest.errors import InputError, counted
from steepest.families.base import Family
from steepest.fitting.objective import Objective, objective_for
from steepest.fitting.origin import expanded
from steepest.fitting.recipe import Recipe
from steepest.fitting.replay import set_up, updates
from steepest.fitting.solvers.gradient_solver import GradientSolver
from steepest.fitting.solvers.observer import Update
from steepest.learning import worked_update
from steepest.learning.conventions import Conventions
from steepest.learning.own_code.explanation import explain_own_code
from steepest.learning.worked_update import MOST_ROWS, MOST_TERMS, Explanation, Section, largest
from steepest.text import number

_HEADING = "row of the batch"


def explain(
    model: Any, X: Any, y: Any, step: int = 1, *, factor: int = 1, reduction: str = "mean"
) -> Explanation:
    """Work out the update numbered `step`, counting from 1, of fitting `model` to these rows.

    The model need not be fitted, and is not changed. If its solver is not gradient descent,
    batch descent at a safe rate stands in. To match your own code, `factor=2` drops the half from
    the loss, and `reduction="sum"` adds up the rows and does not average them.

    `model` may also be one of the textbook's, or your own: a class or an object with `fit(X, y)`,
    or a function of X and y. It is then run and watched, and the weights and the step are its own.
    """
    if not hasattr(model, "_problem"):
        require(is_count(step), "step", step, "a whole number from 1")
        return explain_own_code(model, X, y, step, Conventions(factor, reduction))
    model = model() if isinstance(model, type) else model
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
    family = objective.family
    rows, shown = _steepest_rows(batch.objective.design, family, before)
    X = shown.X.dense()
    scores = shown.scores(before)
    h, inner, y = family.first_score(scores, shown.y)
    values, slopes = (
        factor * per_row
        for per_row in (family.values(scores, shown.y), family.slopes(scores, shown.y)[:, 0])
    )
    gradient = batch.gradient(before)
    terms = largest((after - before)[0, :-1], MOST_TERMS)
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
        rows,
    )
    names = [[*design.names, "intercept"][j] for j in places]
    formulas, coding = style.formulas(family.formulas), ""
    if classes:
        coding = f"y is 1 for {classes[1 if len(classes) == 2 else 0]!r} and 0 otherwise."
    sections = [
        worked_update.forwards(
            explanation,
            formulas,
            y,
            values,
            heading=_HEADING,
            coding=coding,
            batch_rows=batch.rows,
            has_offset=design.targets.has_offset,
        ),
        worked_update.backwards(explanation, formulas, inner, X[:, terms[:3]], names, _HEADING),
        worked_update.gradient(
            explanation, family, names, places, reduction, has_ridge=bool(objective.l2.any())
        ),
        _step(explanation, objective, solver, recipe, names, places),
        _result(
            explanation,
            objective,
            update,
            style.scale(design.targets.rows),
        ),
    ]
    return replace(explanation, _sections=sections)


def _steepest_rows(design: Design, family: Family, weights: Array) -> tuple[Array, Block]:
    """Return the positions of the rows that move the weights most, and those rows."""

    def pulls(block: Block) -> Array:
        return block.weights * family.slopes(block.scores(weights), block.y)[:, 0]

    def steepest_of(block: Block) -> list[tuple[int, Array, Block]]:
        block = block.counted()
        places = largest(pulls(block), MOST_ROWS)
        return [(len(block), places, block[places])]

    lengths, places, blocks = zip(*design.source.total(steepest_of))
    starts = np.cumsum([0, *lengths])
    positions = np.concatenate([start + within for start, within in zip(starts, places)])
    candidates = joined(blocks)
    chosen = largest(pulls(candidates), MOST_ROWS)
    return positions[chosen], candidates[chosen]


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
        worked_update.table(["term", *names], {k: v[places] for k, v in columns.items()}),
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

"""A run of a learner's code on some rows: its updates, and the rule that is nearest to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steepest.data.block import Block
from steepest.data.design import Design, column_names
from steepest.data.source import MemorySource
from steepest.data.storages.dense import Dense
from steepest.errors import InputError
from steepest.fitting.recipe import Recipe
from steepest.learning.own_code.rules import Match, Rule, match, rules_for
from steepest.learning.own_code.tracing import Array, Variable
from steepest.learning.own_code.trainer import Trainer
from steepest.learning.own_code.updates import FIRST_UPDATES, Update, record_updates
from steepest.learning.own_code.weights import final_weights, find_weights

_DRAWN_ROWS = 3000


@dataclass(frozen=True)
class Layout:
    """A layout says where code keeps its bias among its weights: first, last or nowhere."""

    bias: int | None

    def inputs(self, X: Array) -> Array:
        """Return the columns that the weights multiply, in the code's own order."""
        if self.bias is None:
            return X
        return np.insert(X, 0 if self.bias == 0 else X.shape[1], 1.0, axis=1)

    def standard(self, weights: Array) -> Array:
        """Return the weights with the bias last, as the rest of steepest has them."""
        if self.bias is None:
            return np.append(weights, 0.0)
        return np.roll(weights, -1) if self.bias == 0 else weights


@dataclass(frozen=True)
class Run:
    trainer: Trainer
    X: Array
    names: Sequence[str]
    classes: Array | None
    variables: list[Variable]
    updates: list[Update]
    has_blown_up: bool
    rule: Rule
    layout: Layout
    first_matches: list[Match]

    @classmethod
    def of(cls, code: Any, X: Any, y: Any, last: int = 1) -> Run:
        """Watch the code as far as update number `last`."""
        trainer = Trainer.of(code)
        numbers, targets = _arrays(X, y)
        width = numbers.shape[1]
        if not (rules := rules_for(targets)):
            raise InputError("Your own code can be followed on numbers, or on just two classes.")
        variables = find_weights(trainer, X, y, width)
        updates, has_blown_up = record_updates(trainer, X, y, variables, last)
        if not updates:
            raise InputError(
                f"The first update of {trainer.name} gives no usable weights. Look for a division "
                "by zero or an overflow in it."
            )
        layouts = [Layout(None)] if len(updates[0].after) == width else [Layout(-1), Layout(0)]
        readings = [
            (rule, layout, _first_matches(rule, layout.inputs(numbers), updates))
            for rule in rules
            for layout in layouts
        ]
        reading = max(readings, key=lambda reading: _evidence(reading[2]))
        classes = np.unique(targets)
        return cls(
            trainer,
            numbers,
            column_names(getattr(X, "columns", None), width),
            classes if len(classes) == 2 else None,
            variables,
            updates,
            has_blown_up,
            *reading,
        )

    @property
    def steady_rate(self) -> float | None:
        """Return the multiple of the mean gradient that each step is, if there is one."""
        return self.first_matches[0].rate if _is_steady(self.first_matches) else None

    @property
    def rule_in_words(self) -> str:
        family = self.rule.family
        if not family.is_smooth:
            return "the perceptron"
        if family.is_quadratic:
            return "linear regression" if self.classes is None else "Adaline"
        return f"logistic regression with {self.rule.recipe.loss} loss"

    def problem(self) -> tuple[Design, Recipe]:
        """Return the rows and the nearest rule in the engine's terms, to draw its loss."""
        recipe = replace(self.rule.recipe, fit_intercept=self.layout.bias is not None)
        rows = MemorySource(Block(Dense(np.ascontiguousarray(self.X)), self.rule.y))
        design = Design(rows, 2 if recipe.family.classifies else 0, names=self.names)
        return design.sample(_DRAWN_ROWS) if len(self.X) > 2 * _DRAWN_ROWS else design, recipe

    def path(self, steps: int) -> Array:
        """Return the weights at the start and after each update, with the bias last."""
        visited = [self.updates[0].before, *(update.after for update in self.updates[:steps])]
        return np.array([self.layout.standard(weights) for weights in visited])

    def trained(self, trainer: Trainer, X: Any, y: Any) -> Array:
        """Return where the same code ends with other settings or rows, with the bias last."""
        return self.layout.standard(final_weights(trainer, X, y, self.variables))


def _arrays(X: Any, y: Any) -> tuple[Array, Array]:
    try:
        numbers = np.asarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("To follow your own code, X must be a dense table of numbers.") from error
    numbers, targets = numbers[:, None] if numbers.ndim == 1 else numbers, np.ravel(y)
    if numbers.ndim != 2 or len(numbers) != len(targets) or not numbers.size:
        raise InputError(
            f"X has the shape {numbers.shape}, but it needs a row for each of the {len(targets):,} "
            "targets. If your code wants another form, convert it inside a function of X and y."
        )
    if not np.isfinite(numbers).all() or (targets != targets).any():
        raise InputError("X or y has NaN or infinity. Drop or fill in those values.")
    return numbers, targets


def _first_matches(rule: Rule, inputs: Array, updates: list[Update]) -> list[Match]:
    first = match(rule, inputs, updates[0])
    return [first, *(match(rule, inputs, update, first) for update in updates[1:FIRST_UPDATES])]


def _is_steady(matches: list[Match]) -> bool:
    rates = [one.rate for one in matches]
    return all(one.is_exact for one in matches) and np.allclose(rates, rates[0], 1e-4, 0)


def _evidence(matches: list[Match]) -> tuple[int, bool, int, float]:
    """A step from one row is along that row under every rule, so the rate and errors count too."""
    return (
        sum(one.is_exact for one in matches),
        _is_steady(matches),
        sum(one.has_errors for one in matches),
        -round(sum(one.miss for one in matches), 9),  # Rounding error must not break a tie.
    )

"""The plain rules that a learner may have written, and how well one explains an update."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steepest.families.base import Array, Family
from steepest.fitting.recipe import Recipe
from steepest.learning.own_code.updates import Update

_TOLERANCE = 1e-5  # This is loose enough for code that works in single precision.


@dataclass(frozen=True)
class Rule:
    """A rule is a loss on targets that are coded as `y`.

    `at_zero` is what a perceptron predicts for each row when its score is exactly 0, on which
    books differ.
    """

    recipe: Recipe
    y: Array
    at_zero: Array | None = None

    @property
    def family(self) -> Family:
        return self.recipe.family

    @property
    def threshold(self) -> float:
        """Return the score from which a row is put in the second of two classes."""
        return float(self.y.min() + self.y.max()) / 2 if self.family.is_quadratic else 0.0

    def activations(self, scores: Array, rows: Array) -> Array:
        activations = self.family.activation(scores)
        if self.at_zero is None:
            return activations
        return np.where(scores == 0, self.at_zero[rows], activations)

    def slopes(self, scores: Array, rows: Array) -> Array:
        if self.at_zero is not None:
            return self.activations(scores, rows) - self.y[rows]
        return self.family.slopes(scores[:, None], self.y[rows])[:, 0]

    def losses(self, scores: Array, rows: Array) -> Array:
        return self.family.values(scores[:, None], self.y[rows])


def rules_for(y: Array) -> list[Rule]:
    classes, positions = np.unique(y, return_inverse=True)
    as_given = [y.astype(float)] if y.dtype.kind in "fiub" else []
    if len(classes) != 2:
        return [Rule(Recipe("linear"), targets) for targets in as_given]
    coded = positions.astype(float)
    return [
        Rule(Recipe("adaline"), coded),
        *(Rule(Recipe("linear"), targets) for targets in (*as_given, 2 * coded - 1)),
        Rule(Recipe("logistic"), coded),
        Rule(Recipe("logistic", "squared"), coded),
        *(
            Rule(Recipe("perceptron"), coded, at_zero)
            for at_zero in (np.ones_like(coded), np.zeros_like(coded), 1 - coded)
        ),
    ]


@dataclass(frozen=True)
class Match:
    """The update is nearest to −rate × the mean gradient of these rows, and misses by a share."""

    rows: Array
    rate: float
    miss: float
    is_exact: bool
    has_errors: bool  # Whether one of the code's own variables holds the rule's errors.


def match(rule: Rule, inputs: Array, update: Update, first: Match | None = None) -> Match:
    """Find the rows that best explain an update. `inputs` has a column for each of its weights.

    `first` is the match of the first update, which neither momentum nor a penalty has yet spoilt.
    """
    everything = np.arange(len(inputs))
    scores = inputs @ update.before
    slopes = rule.slopes(scores, everything)
    errors = rule.activations(scores, everything) - rule.y
    change = update.after - update.before
    rounding = 8 * np.finfo(float).eps * np.linalg.norm(update.after) / np.linalg.norm(change)

    def on(rows: Array) -> Match:
        gradient = inputs[rows].T @ slopes[rows] / len(rows)
        rate = float(-change @ gradient / (gradient @ gradient or 1))
        miss = float(np.linalg.norm(change + rate * gradient) / np.linalg.norm(change))
        has_errors = any(
            values.size == len(rows)
            and np.allclose(np.abs(values.ravel() * 1.0), np.abs(errors[rows]))
            for values in update.held.values()
        )
        return Match(rows, rate, miss, bool(miss <= _TOLERANCE + rounding), has_errors)

    matches = [on(rows) for rows in (everything, *_batches(inputs, update))]
    if not any(candidate.is_exact for candidate in matches):
        # The code may keep no trace of its row, but a step from one row is along that row.
        alignments = np.abs(inputs @ change) / (np.linalg.norm(inputs, axis=1) + 1e-300)
        alone = on(np.argmax(alignments * (slopes != 0), keepdims=True))
        matches += [alone] * alone.is_exact
    if first is not None:
        alike = [one for one in matches if one.is_exact or len(one.rows) == len(first.rows)]
        matches = alike or matches
    return min(matches, key=_rank)


def _rank(candidate: Match) -> tuple[bool, bool, bool, float]:
    """Among inexact matches, one row may lie near the step by chance, so batches come first."""
    if candidate.is_exact:
        return False, not candidate.has_errors, False, 0.0
    return True, not candidate.has_errors, len(candidate.rows) == 1, candidate.miss


def _batches(inputs: Array, update: Update) -> Iterator[Array]:
    """Yield the rows that each of the code's variables could stand for, as positions or copies."""
    count = len(inputs)
    lengths = {values.size for values in update.held.values() if 1 < values.size < count}
    for values in update.held.values():
        is_positions = values.dtype.kind in "iu" and values.ndim <= 1 and values.size < count
        if is_positions and values.min() >= 0 and values.max() < count:
            yield values.ravel()
            if values.ndim == 0:  # It may be where a batch starts, in the rows or in an order.
                for order in _orders(update, count):
                    yield from (order[values : values + length] for length in lengths)
        copied = np.atleast_2d(values)
        if values.ndim in (1, 2) and len(copied) < count:
            yield from _copied_rows(inputs, copied)


def _orders(update: Update, count: int) -> list[Array]:
    in_order = np.arange(count)
    shuffled = (values for values in update.held.values() if values.shape == (count,))
    is_order = (values for values in shuffled if np.array_equal(np.sort(values), in_order))
    return [in_order, *(values.astype(int) for values in is_order)]


def _copied_rows(inputs: Array, copied: Array) -> Iterator[Array]:
    """A copy may lack the column of ones, which is the first or the last of the inputs."""
    for columns in inputs, inputs[:, :-1], inputs[:, 1:]:
        if columns.shape[1] == copied.shape[1] and (columns == copied[0]).all(axis=1).any():
            positions = {row.tobytes(): place for place, row in reversed(list(enumerate(columns)))}
            rows = [positions.get(row.tobytes()) for row in copied.astype(float)]
            if None not in rows:
                yield np.array(rows)

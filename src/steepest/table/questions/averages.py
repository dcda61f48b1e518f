"""Sums a model's predictions over rows in which one column is changed, with their gradients."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.keys import combined, sums_by
from steepest.data.storages.base import Storage
from steepest.inference.delta import Outcome, in_weights
from steepest.table.scenarios import Scenarios, Variable
from steepest.table.scorer import Scorer

_CELLS = 2_000_000  # of the rows that are encoded at once


class _Encoded(NamedTuple):
    terms: Storage
    scores: Array
    levels: Array | None  # of the fixed effects, numbered in one run


class Averages:
    """Each sum has an axis for the scenarios and one for the classes.

    Its last axis has the value, and then the gradient in the weights and in any fixed effects
    or thresholds.
    The weights include those that a formula omits, so that their part can be seen.
    """

    def __init__(self, scenarios: Scenarios, outcome: Outcome) -> None:
        self.scenarios, self.outcome = scenarios, outcome
        encoder, predictor = scenarios.scorer.encoder, scenarios.scorer.predictor
        effects = scenarios.scorer.effects
        self.n_scores, width = predictor.weights.shape
        width += len(encoder.omitted)
        self.kept = np.delete(np.arange(width), list(encoder.omitted))
        weights = np.zeros((self.n_scores, width))
        weights[:, self.kept] = predictor.weights
        self.scorer = Scorer(encoder.with_omitted(), replace(predictor, weights=weights), effects)
        self.n_levels = sum(len(keys) + 1 for keys in effects.keys) if effects else 0
        self.n_thresholds = len(predictor.thresholds)
        self.n_outcomes = self.n_scores + self.n_thresholds
        self.size = weights.size + self.n_levels + self.n_thresholds

    @cached_property
    def _rows_at_once(self) -> int:
        scorer = self.scorer
        is_narrow = getattr(scorer.encoder, "uses_codes", False) and scorer.predictor.degree == 1
        width = 4 * len(scorer.encoder.terms) if is_narrow else scorer.predictor.weights.shape[1]
        return max(500, _CELLS // max(width, len(self.scenarios.readers), self.n_outcomes**2))

    def runs(self, block: Block) -> Iterator[Block]:
        for start in range(0, len(block), self._rows_at_once):
            yield block[start : start + self._rows_at_once]

    def _encoded(self, parsed: Block) -> _Encoded:
        predictor, effects = self.scorer.predictor, self.scorer.effects
        rows = self.scorer.encoded(parsed)
        rows = predictor.features(rows.X.shape[1])(rows)
        levels = effects.numbers(parsed) if effects else None
        return _Encoded(rows.X, rows.scores(predictor.weights), levels)

    def _gradient(self, rows: _Encoded, pulls: Array) -> Array:
        gradient = in_weights(rows.terms, pulls[:, :, : self.n_scores])
        if self.n_thresholds:
            return np.hstack([gradient, pulls[:, :, self.n_scores :].sum(axis=0)])
        if rows.levels is None:
            return gradient
        of_levels = sum(np.bincount(own, pulls[:, 0, 0], self.n_levels) for own in rows.levels.T)
        return np.append(gradient, of_levels)[None]

    def as_they_are(self, parsed: Block, factors: Array) -> Array:
        """Return Σ factor·outcome, for one scenario."""
        rows = self._encoded(parsed)
        outcomes, slopes = self.outcome.at(rows.scores)
        gradient = self._gradient(rows, slopes * factors[:, None, None])
        return np.column_stack([factors @ outcomes, gradient])

    def at_values(self, variable: Variable, values: Array, parsed: Block) -> Array:
        """Return the sums with the variable set to each of the values in every row.

        The change in a row's score depends only on the columns that the variable is crossed with.
        So all rows are encoded once, and then only one row for each pattern of those columns.
        """
        first = self.scenarios.changed(parsed, variable, values[0])
        partners = first.X.dense()[:, self.scenarios.partners(variable)]
        keys = combined([np.zeros(len(first)), *np.nan_to_num(partners, nan=np.inf).T])
        _, examples, patterns = np.unique(keys, return_index=True, return_inverse=True)
        few = replace(first[examples], offset=None)
        rows, before = self._encoded(first), self._encoded(few)

        sums = []
        for value in values:
            after = self._encoded(self.scenarios.changed(few, variable, value))
            outcomes, slopes = self.outcome.at(
                rows.scores + (after.scores - before.scores)[patterns]
            )
            pulls = slopes * parsed.weights[:, None, None]
            by_pattern = sums_by(patterns, len(few), pulls.reshape(len(pulls), -1))
            by_pattern = by_pattern.reshape(len(few), *pulls.shape[1:])
            change = self._gradient(after, by_pattern) - self._gradient(before, by_pattern)
            gradient = self._gradient(rows, pulls) + change
            sums.append(np.column_stack([parsed.weights @ outcomes, gradient]))
        return np.array(sums)

    def either_side(self, variable: Variable, parsed: Block) -> Array:
        """Return two sums, whose difference is that of the slopes in a number."""
        lower, higher, steps = self.scenarios.either_side(parsed, variable)
        factors = parsed.weights / steps / 2
        return np.array([self.as_they_are(rows, factors) for rows in (lower, higher)])

    def one_apart(self, variable: Variable, parsed: Block) -> Array:
        """Return the sums for the rows as they are, and with a number raised by 1."""
        raised = self.scenarios.changed(parsed, variable, variable.values_in(parsed) + 1)
        return np.array([self.as_they_are(rows, parsed.weights) for rows in (parsed, raised)])

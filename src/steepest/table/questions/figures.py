"""Gives estimates their errors, tests and intervals, and marks those that no rows settle."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from steepest.data.block import Array
from steepest.inference.covariance import Covariance
from steepest.inference.delta import Estimates, centred
from steepest.table.estimability import as_matrix
from steepest.table.groups import conditional_variances
from steepest.table.questions.averages import Averages
from steepest.table.stored.schema import Saved

UNSETTLED = "not estimable from the training rows"


@dataclass(frozen=True)
class Figures:
    values: Array  # NaN where no rows settle it
    errors: Array
    freedoms: Array  # of each one's t statistic
    family_size: int = 2  # the number of means, if these are all their pairs

    def reach(self, level: float) -> Array:
        """Return the distance from each estimate to the ends of its interval."""
        if self.family_size == 2:
            return np.asarray(special.stdtrit(self.freedoms, (1 + level) / 2) * self.errors)
        from scipy.stats import studentized_range

        # This quantile is slow, and hardly moves with a tenth of a degree of freedom.
        freedoms, places = np.unique(np.round(self.freedoms, 1), return_inverse=True)
        ranges = studentized_range.ppf(level, self.family_size, freedoms)
        return np.asarray(ranges[places] / math.sqrt(2) * self.errors)

    def p_values(self) -> Array:
        with np.errstate(all="ignore"):
            statistics = np.where(self.errors > 0, np.abs(self.values) / self.errors, np.nan)
        plain = 2 * special.stdtr(self.freedoms, -statistics)
        if self.family_size == 2:
            return np.asarray(plain)
        from scipy.stats import studentized_range

        # Far in the tail, Tukey's integral loses its digits, and tends to Bonferroni's bound.
        adjusted = plain * math.comb(self.family_size, 2)
        is_near = adjusted > 1e-9
        tails = studentized_range.sf(
            math.sqrt(2) * statistics[is_near], self.family_size, self.freedoms[is_near]
        )
        adjusted[is_near] = np.clip(tails, plain[is_near], adjusted[is_near])
        return np.asarray(adjusted)


class Judge:
    """Holds what a model knows of its weights' uncertainty, in the order of `Averages`.

    `fresh` is the covariance of a model that has just been fitted. It answers for curves that are
    too large for a model file to keep theirs.
    """

    def __init__(self, saved: Saved, averages: Averages, fresh: Covariance | None) -> None:
        self.saved, self.fresh = saved, None if saved.absorbed or saved.thresholds else fresh
        self.shape = averages.scorer.predictor.weights.shape
        self.size = saved.predictor.weights.size
        count, width = self.shape
        weights = (np.arange(count)[:, None] * width + averages.kept).ravel()
        self.kept = np.append(weights, np.arange(count * width, averages.size))

    @cached_property
    def _names(self) -> list[str]:
        return [*self.saved.coefficient_names, "intercept"]

    def figures(
        self, estimates: Estimates, own: Array | None = None, names_groups: bool = False
    ) -> Figures:
        """Judge the estimates. For a difference, `own` marks the compared column's coefficients.

        A question that `names_groups` of a mixed model is about those very groups.
        """
        gradients, depends = estimates.gradients[:, self.kept], estimates.depends[:, self.kept]
        errors = self._of_groups(gradients) if names_groups else self._errors(gradients, depends)

        scores = self.saved.scores
        rests_on = depends[:, : self.size]
        if own is not None:
            rests_on = rests_on & np.tile(np.append(own, False), len(scores))
        withheld = np.concatenate([np.isin(self._names, score.withheld) for score in scores])
        errors[rests_on[:, withheld].any(axis=1)] = np.nan

        freedom = self.saved.training.degrees_of_freedom or math.inf
        freedoms = np.full(len(errors), freedom)
        if self.saved.satterthwaite and not names_groups:
            freedoms = self.saved.satterthwaite.opened().freedoms(gradients)
        elif scores[0].degrees_of_freedom and not names_groups:
            # It takes the fewest of any coefficient that it rests on.
            by_term = [scores[0].degrees_of_freedom.get(name, freedom) for name in self._names]
            freedoms = np.where(rests_on, by_term, freedom).min(axis=1)

        blanks = np.where(self._moves(estimates), np.nan, 0.0)
        return Figures(estimates.values + blanks, errors + blanks, freedoms)

    def _errors(self, gradients: Array, depends: Array) -> Array:
        errors, spread = np.full(len(gradients), np.nan), self.saved.spread
        is_covered = np.zeros(len(gradients), bool)
        if spread:
            is_covered = spread.covers(depends, self.size)
        if spread and is_covered.any():
            errors[is_covered] = spread.errors(gradients[is_covered], self.size)
        if self.fresh and len(self.saved.scores) == 1 and not is_covered.all():
            errors[~is_covered] = self.fresh.of(centred(gradients[~is_covered], self.fresh.centre))
        return errors

    def _of_groups(self, gradients: Array) -> Array:
        saved = self.saved
        if not (saved.whole_spread and saved.uncertainty and saved.uncertainty.is_exact):
            return np.full(len(gradients), np.nan)
        shared = saved.whole_spread.errors(gradients, self.size)
        return np.asarray(np.sqrt(shared**2 + conditional_variances(saved, gradients)))

    def _moves(self, estimates: Estimates) -> Array:
        """Mark the estimates that change along a flat direction."""
        count, width = self.shape
        flat = as_matrix(self.saved.flat_directions, width - 1)
        gradients, sizes = (
            part[:, : count * width].reshape(-1, width)
            for part in (estimates.gradients, estimates.sizes)
        )
        moves = np.abs(gradients @ flat) > 1e-8 * (sizes @ abs(flat) + sizes[:, -1:])
        return np.asarray(moves.reshape(len(estimates.values), -1).any(axis=1))

"""What the families that predict a quantity share. Their loss is half of a row's deviance."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from steepest.errors import InputError
from steepest.families.base import Array, Family, Rows
from steepest.families.metrics import RegressionTally, Tally
from steepest.families.targets import Targets


def _at(
    function: Callable[[Array, Array], Array], intercept: float, offset: Array, y: Array
) -> Array:
    return function(intercept + offset, y)


class Regression(Family):
    error_name = "mean deviance"
    main_metric = "deviance"

    def predict(self, scores: Array) -> Array:
        return self.activation(scores[:, 0])

    def null_intercepts(self, rows: Rows) -> Array:
        mean = rows.targets.mean
        with np.errstate(all="ignore"):
            intercept = float(self.link(np.asarray(mean)))
        if not np.isfinite(intercept):
            raise InputError(
                f"The target is {mean:g} in every row, so there is nothing to learn. Check the "
                "target, and any weights."
            )
        return np.array(
            [self._with_offsets(intercept, rows) if rows.targets.has_offset else intercept]
        )

    def _with_offsets(self, intercept: float, rows: Rows) -> float:
        """Return the best intercept for rows with offsets.

        It starts where the mean prediction is right, and finishes by Newton's method.
        """
        intercept -= float(self.link(np.asarray(rows.average(lambda z, _: self.activation(z)))))
        for _ in range(50):
            slope, curvature = (
                rows.average(partial(_at, derivative, intercept))
                for derivative in (self.loss.slope, self.loss.curvature)
            )
            if not np.isfinite([intercept, slope, curvature]).all() or curvature <= 0:
                raise InputError(
                    "The offset is too far from zero to predict from. It is added to the score, "
                    "so for an exposure, give its logarithm."
                )
            step = float(np.clip(slope / curvature, -1, 1))
            if abs(step) < 1e-12:
                break
            intercept -= step
        return intercept

    def constant_loss(self, intercepts: Array, rows: Rows) -> float:
        return rows.average(partial(_at, self.loss.value, intercepts[0]))

    def typical_curvature(self, targets: Targets) -> float:
        mean = np.asarray(targets.mean)
        return float(self.loss.curvature(self.link(mean), mean))

    def baseline(self, rows: Rows) -> Array:
        """Return the prediction for a row whose offset is zero."""
        if rows.targets.has_offset:
            return self.activation(self.null_intercepts(rows))
        return np.array([rows.targets.mean])

    def errors(self, scores: Array, y: Array) -> Array:
        return 2 * self.values(scores, y)

    def tally(
        self, scores: Array, y: Array, weight: Array, offset: Array | None, baseline: Array
    ) -> Tally:
        naive = self.link(baseline) + (np.zeros(len(y)) if offset is None else offset)
        model_misses, naive_misses = (
            self._misses(compared, y) for compared in (scores, naive[:, None])
        )
        return RegressionTally.of(model_misses, naive_misses, y - baseline[0], weight)

    def _misses(self, scores: Array, y: Array) -> list[Array]:
        return [self.predict(scores) - y, self.errors(scores, y)]

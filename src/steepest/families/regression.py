"""What the families that predict a quantity share. Their loss is half of a row's deviance."""

from __future__ import annotations

from functools import partial

import numpy as np

from steepest.errors import InputError
from steepest.families.base import Array, Family, Observed, Rows
from steepest.families.metrics import RegressionTally, Tally
from steepest.families.offsets import beside_offset, best_intercept
from steepest.families.targets import Targets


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
            [best_intercept(self, rows, intercept) if rows.targets.has_offset else intercept]
        )

    def constant_loss(self, intercepts: Array, rows: Rows) -> float:
        return rows.average(partial(beside_offset, self.loss.value, intercepts[0]))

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

    def tally(self, scores: Array, rows: Observed, baseline: Array) -> Tally:
        y, weight, offset = rows.y, rows.weights, rows.offset
        naive = self.link(baseline) + (np.zeros(len(y)) if offset is None else offset)
        model_misses, naive_misses = (
            self._misses(compared, y) for compared in (scores, naive[:, None])
        )
        return RegressionTally.of(model_misses, naive_misses, y - baseline[0], weight)

    def _misses(self, scores: Array, y: Array) -> list[Array]:
        return [self.predict(scores) - y, self.errors(scores, y)]

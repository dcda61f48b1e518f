"""What Cox and conditional logistic regression share: exp(score) compares a row with others."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from steepest.families.base import Array, Observed, Rows
from steepest.families.joint import JointFamily
from steepest.families.metrics import Metrics, Tally
from steepest.families.risk_sets import RiskSets
from steepest.families.targets import Targets


@dataclass(frozen=True)
class ScoredRows:
    scores: Array
    y: Array
    weights: Array
    offset: Array | None
    start: Array | None
    stop: Array | None
    stratum: Array | None

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts))
        return cls(*(None if same[0] is None else np.concatenate(same) for same in columns))  # type: ignore[arg-type]


@dataclass(frozen=True)
class RiskTally(Tally):
    """Rows are compared across blocks, so they are kept until the tally is `closed`."""

    family: RelativeRisk
    open_rows: list[ScoredRows]
    # The events' weight, the loss, the baseline's loss, the pairs in the right order, all pairs.
    closed_sums: Array = field(default_factory=lambda: np.zeros(5))

    def __add__(self, other: Self) -> Self:
        rows, weight = self.rows + other.rows, self.weight + other.weight
        sums = self.closed_sums + other.closed_sums
        return type(self)(rows, weight, self.family, self.open_rows + other.open_rows, sums)

    @cached_property
    def _sums(self) -> Array:
        if not self.open_rows:
            return self.closed_sums
        rows = ScoredRows.joined(self.open_rows)
        sets = self.family.likelihood(rows)
        if not len(sets.order):
            return self.closed_sums
        scores = rows.scores[sets.order]
        naive = np.zeros(len(scores)) if rows.offset is None else rows.offset[sets.order]
        return self.closed_sums + _sums(sets, scores, sets.at(scores).value, sets.at(naive).value)

    def closed(self) -> Self:
        return type(self)(self.rows, self.weight, self.family, [], self._sums)

    def metrics(self) -> Metrics:
        """The loss itself grows with the rows at risk, so only its gain can be compared."""
        events, loss, naive_loss, right, pairs = self._sums.tolist()
        return {"concordance": _share(right, pairs), "gain": _share(naive_loss - loss, events)}

    def baseline_metrics(self) -> Metrics:
        return {"concordance": 0.5, "gain": 0.0}


def _sums(sets: RiskSets, scores: Array, loss: float, naive_loss: float) -> Array:
    return np.array([sets.event_weight, loss, naive_loss, *sets.concordance(scores)])


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 and np.isfinite(part) else None


class RelativeRisk(JointFamily):
    error_name = "mean deviance"
    main_metric = "concordance"
    is_relative = True
    scales_sandwiches = False

    @abstractmethod
    def likelihood(self, rows: Observed) -> RiskSets: ...

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def activation(self, z: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(z)

    def activation_slope(self, z: Array) -> Array:
        return self.activation(z)

    def predict(self, scores: Array) -> Array:
        return self.activation(scores[:, 0])

    def typical_curvature(self, targets: Targets) -> float:
        return max(targets.mean, 1e-6)

    def baseline(self, rows: Rows) -> Array:
        return np.ones(1)

    def residuals(self, scores: Array, rows: Observed) -> Array:
        """Return each row's events, less those that the model expects of it among these rows."""
        sets, residuals = self.likelihood(rows), np.zeros(len(scores))
        if len(sets.order):
            residuals[sets.order] = -sets.at(scores[sets.order, 0]).slopes / sets.weights
        return residuals

    def errors(self, scores: Array, y: Array) -> Array:
        return np.zeros(len(y))  # no part of the loss belongs to one row

    def errors_among(self, scores: Array, rows: Observed) -> Array:
        """Share the deviance of these rows equally among them."""
        sets = self.likelihood(rows)
        loss = sets.at(scores[sets.order, 0]).value if len(sets.order) else 0.0
        return np.full(len(scores), 2 * loss / max(rows.weights.sum(), 1e-300))

    def tally_of_bound(
        self, scores: Array, loss: float, null_loss: float, targets: Targets
    ) -> Tally:
        assert isinstance(self.bound, RiskSets)
        sums = _sums(self.bound, scores, loss, null_loss)
        return RiskTally(targets.rows, targets.weight, type(self)(), [], sums)

    def tally(self, scores: Array, rows: Observed, baseline: Array) -> Tally:
        arrays = rows.y, rows.weights, rows.offset, rows.start, rows.stop, rows.stratum
        kept = ScoredRows(scores[:, 0], *arrays)
        return RiskTally(len(scores), float(rows.weights.sum()), self, [kept])

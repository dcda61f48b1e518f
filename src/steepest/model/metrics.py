"""How well predictions match targets, added up a block at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np
from scipy import special

from steepest.data.block import Array
from steepest.data.design import Design
from steepest.data.source import merged
from steepest.model.prediction import Predictor

Metrics = dict[str, float | None]

_EXACT_SCORES = 1 << 21  # past this many, scores are ranked in bins so that memory stays flat
_BINS = 8192
_MOST_RANKED = 20
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Judge:
    """`naive` is the prediction that ignores X: the training mean, or each class's share."""

    naive: Array

    @classmethod
    def of(cls, design: Design) -> Judge:
        targets = design.targets
        shares = targets.class_weights / targets.weight
        return cls(shares if design.n_classes else np.array([targets.mean]))

    def tally(self, predictor: Predictor, scores: Array, y: Array, weight: Array) -> Tally | None:
        if not len(y):
            return None
        if predictor.kind == "linear":
            errors, misses = scores[:, 0] - y, self.naive[0] - y
            parts = (errors**2, np.abs(errors), misses**2, np.abs(misses), misses)
            return Tally(len(y), weight.sum(), np.array([weight @ part for part in parts]))
        labels, classes = y.astype(np.intp), len(self.naive)
        cells = labels * classes + predictor.classes(scores)
        confusion = np.bincount(cells, weight, classes**2).reshape(classes, classes)
        loss, calibration = math.nan, None
        if predictor.kind == "logistic":
            logs = predictor.log_probabilities(scores)
            loss = -weight @ logs[np.arange(len(y)), labels]
            calibration = _calibration(np.exp(logs), labels, weight)
            scores = logs if classes > 2 else scores
        exact = None
        if classes <= _MOST_RANKED:
            hits = labels[:, None] == (np.arange(classes) if classes > 2 else 1)
            exact = [(scores.copy(), hits, weight.copy())]
        return Tally(len(y), weight.sum(), np.array([loss]), confusion, calibration, exact)

    def baseline(self, tally: Tally) -> Metrics:
        if tally.confusion is None:
            return tally.regression(*tally.sums[2:4])
        shares = tally.confusion.sum(axis=1) / tally.weight
        loss = _known(-special.xlogy(shares, self.naive).sum() + 0 * tally.sums[0])
        return {"accuracy": float(shares[self.naive.argmax()]), "log_loss": loss, "auc": 0.5}


def _calibration(chances: Array, labels: Array, weight: Array) -> Array:
    """For each band of probability: its weight, and its sums of probabilities and of outcomes."""
    claimed = chances.argmax(axis=1) if chances.shape[1] > 2 else np.ones_like(labels)
    chance = chances[np.arange(len(labels)), claimed]
    band = np.minimum((chance * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    parts = (weight, weight * chance, weight * (labels == claimed))
    return np.array([np.bincount(band, part, CALIBRATION_BINS) for part in parts])


def _counts(ranks: Array, hits: Array, weight: Array, size: int) -> Array:
    """[score, whether the row is of its class, rank] → weight."""
    each = (np.bincount(rank + size * hit, weight, 2 * size) for rank, hit in zip(ranks.T, hits.T))
    return np.array(list(each)).reshape(-1, 2, size)


def _binned(scores: Array, hits: Array, weight: Array) -> Array:
    bins = (np.clip(np.arcsinh(scores), -7.99, 7.99) + 8) * (_BINS / 16)
    return _counts(bins.astype(np.intp), hits, weight, _BINS)


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


@dataclass(frozen=True)
class Tally:
    rows: int
    weight: float
    sums: Array
    confusion: Array | None = None  # [true class, predicted class]
    calibration: Array | None = None
    exact: list[tuple[Array, Array, Array]] | None = None
    binned: Array | None = None

    def __add__(self, other: Tally) -> Tally:
        both = Tally(*merged([tuple(vars(self).values()), tuple(vars(other).values())]))
        if not both.exact or both.rows * both.exact[0][0].shape[1] <= _EXACT_SCORES:
            return both
        return replace(
            both, exact=None, binned=merged([both.binned, *starmap(_binned, both.exact)])
        )

    def regression(self, squares: float, absolute: float) -> Metrics:
        spread = self.sums[2] - self.sums[4] ** 2 / self.weight
        return {
            "r2": _known(1 - squares / spread) if spread > 1e-14 * self.sums[2] else None,
            "rmse": _known(math.sqrt(squares / self.weight)),
            "mae": _known(absolute / self.weight),
        }

    def roc(self) -> dict[int, Array]:
        """For each class that has one: the false and true positive rates, as two rows."""
        counts = self.binned
        if self.exact:
            scores, hits, weight = map(np.concatenate, zip(*self.exact))
            ranks = np.array([np.unique(column, return_inverse=True)[1] for column in scores.T]).T
            counts = _counts(ranks, hits, weight, ranks.max() + 1)
        if counts is None:
            return {}
        above = np.pad(counts[..., ::-1].cumsum(axis=-1), [(0, 0), (0, 0), (1, 0)])
        first = len(above) == 1
        return {k + first: part / part[:, -1:] for k, part in enumerate(above) if part[:, -1].all()}

    def metrics(self) -> Metrics:
        if self.confusion is None:
            return self.regression(*self.sums[:2])
        areas = [np.trapezoid(true, false) for false, true in self.roc().values()]
        return {
            "accuracy": float(self.confusion.trace() / self.confusion.sum()),
            "log_loss": _known(self.sums[0] / self.weight),
            "auc": float(np.mean(areas)) if areas else None,
        }

"""How well predictions match targets, as sums that can be added up a block at a time."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Self

import numpy as np
from scipy import special

from steepest.sums import merged

Array = np.ndarray
Metrics = dict[str, float | None]

TITLES = {
    "concordance": "concordance",
    "gain": "log-likelihood gained per event",
    "deviance": "mean deviance",
    "pinball": "pinball loss",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "auc": "AUC",
    "rps": "ranked probability score",
    "precision": "precision",
    "recall": "recall",
    "average_precision": "avg. precision",
}
_EXACT_SCORES = 1 << 21  # past this many, scores are ranked in bins so that memory stays flat
_BINS = 8192
_MOST_RANKED = 20  # classes
CALIBRATION_BINS = 10


def finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


@dataclass(frozen=True)
class Tally(ABC):
    rows: int
    weight: float

    @abstractmethod
    def __add__(self, other: Self) -> Self: ...

    @abstractmethod
    def metrics(self) -> Metrics: ...

    @abstractmethod
    def baseline_metrics(self) -> Metrics:
        """Return the same metrics as `metrics` does, for the prediction that ignores X."""

    def closed(self) -> Self:
        """Return the tally with its rows never to be compared with any that are added later."""
        return self


@dataclass(frozen=True)
class RegressionTally(Tally):
    """`own` and `naive` hold sums of the squared error, the absolute error and the deviance."""

    own: Array
    naive: Array
    spread: Array  # the sums of y − baseline and of its square, from which R² needs the variance

    @classmethod
    def of(cls, own: list[Array], naive: list[Array], spread: Array, weight: Array) -> Self:
        """Tally the rows.

        `own` and `naive` each hold every row's error and then, if there is one, its deviance.
        """

        def summed(errors: Array, *deviance: Array) -> Array:
            return np.array([weight @ part for part in (errors**2, np.abs(errors), *deviance)])

        about = np.array([weight @ spread, weight @ spread**2])
        return cls(len(weight), weight.sum(), summed(*own), summed(*naive), about)

    def __add__(self, other: Self) -> Self:
        return type(self)(*merged([tuple(vars(self).values()), tuple(vars(other).values())]))

    def metrics(self) -> Metrics:
        return self._metrics(*self.own)

    def baseline_metrics(self) -> Metrics:
        return self._metrics(*self.naive)

    def _metrics(self, squares: float, absolute: float, deviance: float | None = None) -> Metrics:
        scatter = self.spread[1] - self.spread[0] ** 2 / self.weight
        varies = scatter > 1e-14 * self.spread[1]
        metrics = {
            "r2": finite_or_none(round(1 - squares / scatter, 14) + 0.0) if varies else None,
            "rmse": finite_or_none(math.sqrt(squares / self.weight)),
            "mae": finite_or_none(absolute / self.weight),
        }
        if deviance is not None:
            metrics["deviance"] = finite_or_none(deviance / self.weight)
        return metrics


class QuantileTally(RegressionTally):
    """The pinball loss takes the place of the deviance."""

    def _metrics(self, squares: float, absolute: float, deviance: float | None = None) -> Metrics:
        metrics = super()._metrics(squares, absolute, deviance)
        metrics["pinball"] = metrics.pop("deviance")
        return metrics


@dataclass(frozen=True)
class ClassTally(Tally):
    log_loss: float  # NaN for a model that gives no probabilities
    confusion: Array  # [true class, predicted class]
    calibration: Array | None
    exact: list[tuple[Array, Array, Array]] | None  # scores, hits and weights, for the AUC
    binned: Array | None  # the same in bins, once there are too many to keep
    shares: Array  # of each class in the training rows, which is the baseline

    @classmethod
    def of(
        cls,
        labels: Array,
        predicted: Array,
        rankings: Array,
        log_probabilities: Array | None,
        weight: Array,
        shares: Array,
    ) -> Self:
        """Tally the rows.

        `rankings` are higher for rows more likely to be in a class: for two, the second.
        """
        classes = len(shares)
        loss = math.nan
        calibration = None
        exact = None
        confusion = np.bincount(labels * classes + predicted, weight, classes**2)
        if log_probabilities is not None:
            loss = -weight @ log_probabilities[np.arange(len(labels)), labels]
            calibration = _calibration(np.exp(log_probabilities), labels, weight)
        if classes <= _MOST_RANKED:
            hits = labels[:, None] == (np.arange(classes) if classes > 2 else 1)
            exact = [(rankings.copy(), hits, weight.copy())]
        confusion = confusion.reshape(classes, classes)
        return cls(len(labels), weight.sum(), loss, confusion, calibration, exact, None, shares)

    def __add__(self, other: Self) -> Self:
        sums = merged(tuple(vars(tally).values()) for tally in (self, other))
        both = replace(type(self)(*sums), shares=self.shares)
        if not both.exact or both.rows * both.exact[0][0].shape[1] <= _EXACT_SCORES:
            return both
        binned = merged([both.binned, *starmap(_binned, both.exact)])
        return replace(both, exact=None, binned=binned)

    def roc(self) -> dict[int, Array]:
        """Return each class's false and true positive rates as two rows, if it has a curve."""
        counts = self.binned
        if self.exact:
            scores, hits, weight = map(np.concatenate, zip(*self.exact))
            counts = _counts_by_rank(scores, hits, weight)
        if counts is None:
            return {}
        above = np.pad(counts[..., ::-1].cumsum(axis=-1), [(0, 0), (0, 0), (1, 0)])
        first = 1 if len(above) == 1 else 0
        return {k: part / part[:, -1:] for k, part in enumerate(above, first) if part[:, -1].all()}

    def metrics(self) -> Metrics:
        curves = self.roc()
        areas = [np.trapezoid(true, false) for false, true in curves.values()]
        metrics = {
            "accuracy": float(self.confusion.trace() / self.confusion.sum()),
            "log_loss": finite_or_none(self.log_loss / self.weight),
            "auc": float(np.mean(areas)) if areas else None,
        }
        if len(self.shares) > 2:
            return metrics
        (_, alarms), (misses, hits) = self.confusion
        metrics["precision"] = float(hits / (hits + alarms)) if hits + alarms else None
        metrics["recall"] = float(hits / (hits + misses)) if hits + misses else None
        metrics["average_precision"] = None
        if curves:
            false, true = curves[1] * self.confusion.sum(axis=1, keepdims=True)
            precisions = true[1:] / np.maximum(true[1:] + false[1:], 1e-300)
            metrics["average_precision"] = float(np.diff(true) @ precisions / true[-1])
        return metrics

    def flagged_from(self, rankings: Array) -> Array | None:
        """Return the weight of each of two classes that ranks at least as high as each value."""
        if self.exact:
            scores, hits, weight = (np.concatenate(part).ravel() for part in zip(*self.exact))
            return np.array(
                [np.bincount(hits, weight * (scores >= least), 2) for least in rankings]
            )
        if self.binned is None:
            return None
        return np.array([self.binned[0, :, first:].sum(axis=1) for first in _bins_of(rankings)])

    def baseline_metrics(self) -> Metrics:
        here = self.confusion.sum(axis=1) / self.weight
        loss = None
        if math.isfinite(self.log_loss):
            loss = finite_or_none(-special.xlogy(here, self.shares).sum())
        commonest = int(self.shares.argmax())
        metrics = {"accuracy": float(here[commonest]), "log_loss": loss, "auc": 0.5}
        if len(here) > 2:
            return metrics
        share = float(here[1])
        precision = share if commonest else None
        return metrics | {
            "precision": precision,
            "recall": float(commonest),
            "average_precision": share,
        }


def _calibration(chances: Array, labels: Array, weight: Array) -> Array:
    """Return each probability band's weight, and its sums of probabilities and of outcomes."""
    claimed = chances.argmax(axis=1) if chances.shape[1] > 2 else np.ones_like(labels)
    chance = chances[np.arange(len(labels)), claimed]
    band = np.minimum((chance * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    parts = (weight, weight * chance, weight * (labels == claimed))
    return np.array([np.bincount(band, part, CALIBRATION_BINS) for part in parts])


def _counts(ranks: Array, hits: Array, weight: Array, size: int) -> Array:
    """Return the weight of the rows, indexed by [class, whether the row is of that class, rank]."""
    by_class = (
        np.bincount(rank + size * hit, weight, 2 * size) for rank, hit in zip(ranks.T, hits.T)
    )
    return np.array(list(by_class)).reshape(-1, 2, size)


def _counts_by_rank(scores: Array, hits: Array, weight: Array) -> Array:
    if scores.shape[1] > 1 or not (weight == 1).all():
        ranks = np.array([np.unique(column, return_inverse=True)[1] for column in scores.T]).T
        return _counts(ranks, hits, weight, ranks.max() + 1)
    # Sorting the scores is many times quicker than finding the order that sorts them.
    distinct, rows = np.unique(scores, return_counts=True)
    of_class = np.sort(scores.ravel().compress(hits.ravel()))
    in_class = np.bincount(np.searchsorted(distinct, of_class), minlength=len(distinct))
    return np.array([[rows - in_class, in_class]], np.float64)


def _bins_of(scores: Array) -> Array:
    return ((np.clip(np.arcsinh(scores), -7.99, 7.99) + 8) * (_BINS / 16)).astype(np.intp)


def _binned(scores: Array, hits: Array, weight: Array) -> Array:
    return _counts(_bins_of(scores), hits, weight, _BINS)

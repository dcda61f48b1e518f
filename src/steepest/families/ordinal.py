"""Regression of ordered classes: the chance of class k or below is F(threshold k − score)."""

from __future__ import annotations

import copy
import itertools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, special

from steepest import symbolic
from steepest.errors import InputError
from steepest.families.base import Array, Observed
from steepest.families.classifier import ProbabilityClassifier
from steepest.families.joint import Departures, JointFamily, Likelihood, Point, squares
from steepest.families.links import Probit
from steepest.families.metrics import ClassTally, Metrics, Tally
from steepest.symbolic import Expression

MOST_CLASSES = 100
_MOST_TESTED = 2000  # further coefficients, in the test of proportional odds
_MOST_APART, _FEWEST_APART = 10, 50  # classes, and rows in each, for that test to free them all
_MOST_STEPS = 100


class Latent(ABC):
    """The distribution F of the noise that is added to the score. It is symmetric about 0."""

    variance: float

    @abstractmethod
    def quantile(self, chance: Array) -> Array: ...

    @abstractmethod
    def exported(self, x: Expression) -> Expression: ...

    @abstractmethod
    def log_below(self, x: Array) -> Array: ...

    @abstractmethod
    def log_density(self, x: Array) -> Array: ...

    @abstractmethod
    def bend(self, x: Array) -> Array:
        """Return the slope of the log of the density."""

    def log_between(self, lower: Array, upper: Array) -> Array:
        """Return log(F(upper) − F(lower)), from the tail in which that keeps its digits."""
        near, far = (
            self.log_below(np.minimum(*ends)) for ends in ((upper, -lower), (lower, -upper))
        )
        with np.errstate(all="ignore"):
            return np.asarray(near + np.log(-np.expm1(far - near)))

    def end(self, distances: Array) -> tuple[Array, Array, Array]:
        """Return log F, its slope and minus its curvature, for a class that has only one end."""
        logs = self.log_below(distances)
        slopes = np.exp(self.log_density(distances) - logs)
        return logs, slopes, slopes * (slopes - self.bend(distances))

    def band(self, scores: Array, lower: float, upper: float) -> tuple[Array, ...]:
        """Return the rows' log chances, and the derivatives of their loss in the two thresholds.

        Those are its slopes in the lower and the upper, its curvatures in each, and then in both.
        """
        zeros = np.zeros(len(scores))
        if lower == -math.inf:
            logs, slopes, curvatures = self.end(upper - scores)
            return logs, zeros, -slopes, zeros, curvatures, zeros
        if upper == math.inf:
            logs, slopes, curvatures = self.end(scores - lower)
            return logs, slopes, zeros, curvatures, zeros, zeros
        return self._inner_band(scores, lower, upper)

    def _inner_band(self, scores: Array, lower: float, upper: float) -> tuple[Array, ...]:
        low, high = lower - scores, upper - scores
        logs = self.log_between(low, high)
        down, up = (np.exp(self.log_density(end) - logs) for end in (low, high))
        return (
            logs,
            down,
            -up,
            down * (down + self.bend(low)),
            up * (up - self.bend(high)),
            -down * up,
        )


class LogisticNoise(Latent):
    variance = math.pi**2 / 3

    def quantile(self, chance: Array) -> Array:
        return special.logit(chance)

    def exported(self, x: Expression) -> Expression:
        return symbolic.sigmoid(x)

    def log_below(self, x: Array) -> Array:
        return special.log_expit(x)

    def log_density(self, x: Array) -> Array:
        return special.log_expit(x) + special.log_expit(-x)

    def bend(self, x: Array) -> Array:
        return -np.tanh(x / 2)

    def end(self, distances: Array) -> tuple[Array, Array, Array]:
        small = np.exp(-np.abs(distances))
        large = 1 / (1 + small)
        logs = np.minimum(distances, 0) - np.log1p(small)
        small *= large
        return logs, np.where(distances > 0, small, large), small * large

    def _inner_band(self, scores: Array, lower: float, upper: float) -> tuple[Array, ...]:
        """The chance is σ(upper − z)·σ(z − lower), times a factor that every row shares."""
        above, down, bend_down = self.end(scores - lower)
        below, up, bend_up = self.end(upper - scores)
        factor = -math.expm1(lower - upper)
        pull = math.exp(lower - upper) / factor
        bend = pull / factor
        logs, both = above + below + math.log(factor), np.full(len(scores), -bend)
        return logs, down + pull, -up - pull, bend_down + bend, bend_up + bend, both


class NormalNoise(Latent):
    variance = 1.0

    def quantile(self, chance: Array) -> Array:
        return special.ndtri(chance)

    def exported(self, x: Expression) -> Expression:
        return Probit().exported(x)

    def log_below(self, x: Array) -> Array:
        return special.log_ndtr(x)

    def log_density(self, x: Array) -> Array:
        return -(x**2 + math.log(2 * math.pi)) / 2

    def bend(self, x: Array) -> Array:
        return -x


_NOISES = {"logit": LogisticNoise(), "probit": NormalNoise()}


class CumulativeLikelihood(Likelihood):
    """The likelihood with the best thresholds for the scores. Its rows are in order of class."""

    def __init__(self, family: Ordinal, rows: Observed) -> None:
        counted = np.flatnonzero(rows.weights > 0)
        self.order = counted[np.argsort(rows.y[counted].astype(np.int16), kind="stable")]
        self.starts, self.weights = np.zeros(1, np.intp), rows.weights[self.order]
        self.noise = family.noise
        sizes = np.bincount(rows.y[counted].astype(np.intp), minlength=family.n_classes)
        if not sizes.all():
            raise InputError(
                "A class has no row to learn its threshold from. Join it to a neighbouring class."
            )
        self.firsts = np.cumsum(sizes) - sizes
        self.classes = [slice(first, first + size) for first, size in zip(self.firsts, sizes)]
        shares = np.add.reduceat(self.weights, self.firsts).cumsum() / self.weights.sum()
        self.plain_thresholds = family.link(shares[:-1])

    def at(self, scores: Array) -> Bands:
        """Find the thresholds by Newton's method. They start as if the scores were more noise."""
        spread = math.sqrt(1 + scores.var() / self.noise.variance)
        here = Bands(self, scores, self.plain_thresholds * spread + scores.mean())
        for _ in range(_MOST_STEPS):
            step = here.step()
            if not np.abs(step).max() > 1e-12 * (1 + np.abs(here.thresholds).max()):
                break
            for length in 0.5 ** np.arange(40):
                thresholds = here.thresholds + length * step
                if (np.diff(thresholds) > 0).all():
                    there = Bands(self, scores, thresholds)
                    if there.value <= here.value * (1 + 1e-12):
                        break
            else:
                break
            has_stalled, here = not there.value < here.value, there
            if has_stalled:
                break
        return here

    def rivals(self, moves: Array) -> Array:
        of_class_below = np.append(-np.inf, np.maximum.reduceat(moves, self.firsts)[:-1])
        return np.repeat(of_class_below, np.diff(self.firsts, append=len(moves)))


class Bands(Point):
    """The loss at given thresholds. Each class's rows depend on the two at its ends."""

    def __init__(self, rows: CumulativeLikelihood, scores: Array, thresholds: Array) -> None:
        self.rows, self.scores, self.thresholds = rows, scores, thresholds
        ends = [-math.inf, *thresholds.tolist(), math.inf]
        self.parts = [
            rows.noise.band(scores[own], ends[k], ends[k + 1]) for k, own in enumerate(rows.classes)
        ]
        sums = [[rows.weights[own] @ part for part in band] for own, band in self._by_class()]
        logs, lower, upper, in_lower, in_upper, in_both = np.array(sums).T
        self.value = float(-logs.sum()) if np.isfinite(logs).all() else math.inf
        self.gradient = lower[1:] + upper[:-1]
        beside = np.diag(in_both[1:-1], 1)
        self.own_hessian = np.diag(in_lower[1:] + in_upper[:-1]) + beside + beside.T

    def _by_class(self) -> list[tuple[slice, tuple[Array, ...]]]:
        return list(zip(self.rows.classes, self.parts))

    @cached_property
    def _inverse_root(self) -> Array:
        """A threshold between separated classes has no curvature, and is then left alone."""
        scale = np.sqrt(np.maximum(self.own_hessian.diagonal(), 1e-300))
        values, vectors = linalg.eigh(np.nan_to_num(self.own_hessian / scale / scale[:, None]))
        return np.asarray(
            vectors / np.sqrt(np.where(values > 1e-15, values, np.inf)) / scale[:, None]
        )

    def step(self) -> Array:
        return np.asarray(-self._inverse_root @ (self._inverse_root.T @ self.gradient))

    @cached_property
    def slopes(self) -> Array:  # type: ignore[override]
        return -np.concatenate([band[1] + band[2] for band in self.parts]) * self.rows.weights

    @cached_property
    def curvatures(self) -> Array:  # type: ignore[override]
        own = [band[3] + band[4] + 2 * band[5] for band in self.parts]
        return np.asarray(np.concatenate(own) * self.rows.weights)

    def _across(self, X: Array) -> Array:
        """Return minus the Hessian's block for the thresholds and the weights."""
        across = np.zeros((len(self.parts) + 1, X.shape[1]))
        for k, (own, band) in enumerate(self._by_class()):
            across[k : k + 2] += ((np.array(band[3:5]) + band[5]) * self.rows.weights[own]) @ X[own]
        return across[1:-1]

    def explained(self, X: Array) -> Array:
        along = self._inverse_root.T @ self._across(X)
        return np.asarray(along.T @ along)

    def threshold_moves(self, X: Array) -> tuple[Array, Array]:
        root = self._inverse_root
        return root @ (root.T @ self._across(X)), root

    def row_gradients(self, X: Array) -> Array:
        in_thresholds = np.zeros((len(X), len(self.parts) + 1))
        for k, (own, band) in enumerate(self._by_class()):
            in_thresholds[own, k], in_thresholds[own, k + 1] = band[1:3]
        in_weights = X * (self.slopes / self.rows.weights)[:, None]
        return np.hstack([in_weights, in_thresholds[:, 1:-1]])

    def _contrasts(self) -> Array:
        """Return the ways in which a coefficient may differ, with a column for each threshold.

        A small class cannot bear coefficients of its own, which would make the test far too
        eager. They then change in a straight line with the share of the rows below the threshold.
        """
        sizes = np.add.reduceat(self.rows.weights, self.rows.firsts)
        rows = np.diff(self.rows.firsts, append=len(self.rows.weights))
        is_counted = not (self.rows.weights % 1).any()
        if len(sizes) <= _MOST_APART and (sizes if is_counted else rows).min() >= _FEWEST_APART:
            return np.eye(len(sizes) - 1)[1:]
        return np.asarray(sizes.cumsum()[None, :-1] / sizes.sum())

    def departures(self, X: Array, inverse: Array) -> Departures | None:
        """Let the coefficients differ between the thresholds."""
        count, width = len(self.thresholds), X.shape[1]
        if count < 2 or not 0 < count * width <= _MOST_TESTED:
            return None
        # Each threshold is taken as a separate function of x and a constant.
        terms, gradient = np.column_stack([X, np.ones(len(X))]), np.zeros((count + 2, width + 1))
        for k, (own, band) in enumerate(self._by_class()):
            gradient[k : k + 2] += (np.array(band[1:3]) * self.rows.weights[own]) @ terms[own]
        information = self._expected_information(terms)

        contrasts, slopes = self._contrasts(), np.eye(width + 1, width)
        constants = np.kron(np.eye(count), np.eye(width + 1)[:, -1:])
        fitted = np.hstack([np.tile(slopes, (count, 1)), constants])
        fitted /= np.sqrt(np.maximum((fitted * (information @ fitted)).sum(axis=0), 1e-300))
        further = np.kron(contrasts.T, slopes)
        across = further.T @ information @ fitted
        explained = across @ linalg.pinvh(fitted.T @ information @ fitted) @ across.T
        left = further.T @ information @ further - explained
        return Departures(contrasts @ gradient[1:-1, :-1], left)

    def _expected_information(self, terms: Array) -> Array:
        """The observed information would make the test far too eager for a small group."""
        noise, weights, count = self.rows.noise, self.rows.weights, len(self.thresholds)
        ends = [-math.inf, *self.thresholds.tolist(), math.inf]
        matrix = np.zeros((count + 2, terms.shape[1]) * 2)
        of_class_below = np.zeros(len(terms))
        for k in range(count + 1):
            logs, lower, upper, *_ = noise.band(self.scores, ends[k], ends[k + 1])
            chances = weights * np.exp(logs)
            if k:
                matrix[k, :, k] = squares(terms, chances * lower**2 + of_class_below)
            if 0 < k < count:
                matrix[k, :, k + 1] = matrix[k + 1, :, k] = -squares(
                    terms, -chances * lower * upper
                )
            of_class_below = chances * upper**2
        return matrix[1:-1, :, 1:-1].reshape(count * terms.shape[1], -1)


@dataclass(frozen=True)
class OrderedTally(ClassTally):
    """Adds the squared errors of the cumulative probabilities, so that a far miss costs more."""

    ranked: float = 0.0

    def metrics(self) -> Metrics:
        return super().metrics() | {"rps": float(self.ranked / self.weight)}

    def baseline_metrics(self) -> Metrics:
        seen = (self.confusion.sum(axis=1) / self.weight).cumsum()[:-1]
        claimed = self.shares.cumsum()[:-1]
        error = np.mean(seen * (1 - claimed) ** 2 + (1 - seen) * claimed**2)
        return super().baseline_metrics() | {"rps": float(error)}


class Ordinal(JointFamily, ProbabilityClassifier):
    title = "Ordinal logistic regression"
    main_metric = "log_loss"
    link_name = "logit"
    ratio: str | None = "odds"
    assumption = "proportional odds"
    if_not_proportional = "differs between the thresholds, so its coefficient is an average of them"
    proportional_cure = "--model logistic gives each class its own coefficients."
    is_ordered = True
    n_classes = 0

    @property
    def noise(self) -> Latent:
        return _NOISES[self.link_name]

    def variant(self, loss: str, n_classes: int) -> Self:
        if n_classes > MOST_CLASSES:
            raise InputError(
                f"The target has {n_classes} classes, and ordinal regression takes {MOST_CLASSES}. "
                "Join some of them, or use --model linear."
            )
        other = copy.copy(self)
        other.n_classes = n_classes
        return other

    def with_link(self, name: str) -> Self:
        if name not in _NOISES:
            raise InputError(f"Ordinal regression has no {name!r} link. Use 'logit' or 'probit'.")
        other = copy.copy(self)
        if name == "probit":
            other.link_name, other.title, other.ratio = name, "Ordinal probit regression", None
            other.assumption = "parallel slopes"
        return other

    def with_thresholds(self, thresholds: tuple[float, ...]) -> Self:
        other = self.variant("", len(thresholds) + 1)
        other.thresholds = thresholds
        return other

    def is_one_against_rest(self, n_classes: int) -> bool:
        return False

    def likelihood(self, rows: Observed) -> CumulativeLikelihood:
        return CumulativeLikelihood(self, rows)

    def describe_separation(self, columns: str, complete: bool, is_proved: bool) -> str:
        return ProbabilityClassifier.describe_separation(self, columns, complete, is_proved)

    # From scores to predictions. The activation is F.

    def link(self, mean: Array) -> Array:
        return self.noise.quantile(mean)

    def activation(self, z: Array) -> Array:
        return np.exp(self.noise.log_below(z))

    def activation_slope(self, z: Array) -> Array:
        return np.exp(self.noise.log_density(z))

    def log_probabilities(self, scores: Array) -> Array:
        ends = np.array([-np.inf, *self.thresholds, np.inf]) - scores
        return self.noise.log_between(ends[:, :-1], ends[:, 1:])

    def log_probability(self, z: Array, y: Array) -> Array:
        ends, labels = np.array([-np.inf, *self.thresholds, np.inf]), y.astype(np.intp)
        return self.noise.log_between(ends[labels] - z, ends[labels + 1] - z)

    def predict(self, scores: Array) -> Array:
        return self.log_probabilities(scores).argmax(axis=1)

    def probability_slopes(self, scores: Array) -> Array:
        """Return each probability's slopes in the score, and then in each threshold."""
        count = len(self.thresholds)
        signs = np.eye(count + 1, count) - np.eye(count + 1, count, -1)
        slopes = self.activation_slope(np.array(self.thresholds) - scores)[:, None, :] * signs
        return np.concatenate([-slopes.sum(axis=2, keepdims=True), slopes], axis=2)

    def residuals(self, scores: Array, rows: Observed) -> Array:
        """Return the chance of a class below the row's own, less that of one above it."""
        ends, labels = np.array([-np.inf, *self.thresholds, np.inf]), rows.y.astype(np.intp)
        z = scores[:, 0]
        return self.activation(ends[labels] - z) - self.activation(z - ends[labels + 1])

    def exported_activation(self, z: Expression) -> Expression:
        return self.noise.exported(z)

    def exported_probabilities(self, scores: list[Expression]) -> list[Expression]:
        below = [
            self.exported_activation(threshold - scores[0]).named("cumulative probability")
            for threshold in self.thresholds
        ]
        between = [upper - lower for lower, upper in itertools.pairwise(below)]
        return [below[0], *between, 1 - below[-1]]

    def exported_prediction(self, scores: list[Expression]) -> Expression:
        return super().exported_prediction(self.exported_probabilities(scores))

    def tally(self, scores: Array, rows: Observed, baseline: Array) -> Tally:
        logs, labels = self.log_probabilities(scores), rows.y.astype(np.intp)
        rankings = logs if self.n_classes > 2 else scores
        tally = ClassTally.of(labels, logs.argmax(axis=1), rankings, logs, rows.weights, baseline)
        is_below = labels[:, None] <= np.arange(len(self.thresholds))
        misses = np.exp(logs[:, :-1]).cumsum(axis=1) - is_below
        return OrderedTally(**vars(tally), ranked=float((rows.weights @ misses**2).mean()))


FAMILY = Ordinal()

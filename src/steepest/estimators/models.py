"""The four estimators. Each is a loss, and a way to turn scores into predictions."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

from sklearn.base import ClassifierMixin, RegressorMixin

from steepest.data.block import Array
from steepest.estimators.base import PARAMETERS, LinearModel
from steepest.estimators.inputs import is_dask
from steepest.model.prediction import Predictor
from steepest.model.summary import Summary
from steepest.solvers.descent import GradientDescent

_CLASSIFIER_PARAMETERS = f"""{PARAMETERS}    class_weight : dict, "balanced" or None
        Multiplies the weight of each row by its class's.
"""


def _flat(_: Predictor, scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _labelled(classes: Any, predictor: Predictor, scores: Array) -> Any:
    return classes[predictor.classes(scores)]


class _Scored:
    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or a classifier's accuracy. Dask rows are scored where they are."""
        if not is_dask(X):
            return float(super().score(X, y, sample_weight))  # type: ignore[misc]
        from steepest.estimators.distributed import score

        return score(self, X, y, sample_weight)


class _Summarized(LinearModel):
    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        robust: bool | str = False,
        level: float = 0.95,
    ) -> Summary:
        """Coefficients, standard errors and intervals, given the rows that were fitted.

        `robust` allows for unequal variance: True, or one of "HC0" to "HC3".
        """
        return self._summary(X, y, sample_weight, robust, level)


class LinearRegression(_Scored, RegressorMixin, _Summarized):
    __doc__ = f"""Least squares, ridge, the lasso and the elastic net: loss (z − y)² / 2.
    {PARAMETERS}"""
    _kind = "linear"

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows, to equal one fit to them all. With gradient descent, run an epoch on them."""
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        return self._apply(X, _flat)


class _Classifier(_Scored, ClassifierMixin, LinearModel):
    def __init__(
        self,
        *,
        alpha: Any = 0.0,
        l1_ratio: float = 0.0,
        degree: Any = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | GradientDescent = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.__dict__.update(_arguments(locals()))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch over these rows. Give `classes` at first, unless the rows show them all."""
        return self._partial_fit(X, y, sample_weight, classes)

    def decision_function(self, X: Any) -> Any:
        """Positive for the second class. With more than two, a column for each class."""
        return self._apply(X, _flat)

    def predict(self, X: Any) -> Any:
        return self._apply(X, partial(_labelled, getattr(self, "classes_", None)))


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    """scikit-learn reads parameters from the signature, so each class spells its own out."""
    return {name: value for name, value in given.items() if name != "self"}


class LogisticRegression(_Classifier, _Summarized):
    __doc__ = f"""Cross-entropy of σ(z), or of the softmax when there are more than two classes.
    {_CLASSIFIER_PARAMETERS}    loss : "log" or "squared"
        "squared" is (σ(z) − y)² / 2, which is not convex.
    """
    _kind = "logistic"

    def __init__(
        self,
        *,
        loss: str = "log",
        alpha: Any = 0.0,
        l1_ratio: float = 0.0,
        degree: Any = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | GradientDescent = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.__dict__.update(_arguments(locals()))

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`."""
        return self._apply(X, Predictor.probabilities)

    def predict_log_proba(self, X: Any) -> Any:
        return self._apply(X, Predictor.log_probabilities)


class Adaline(_Classifier, _Summarized):
    __doc__ = f"""Least squares on labels coded 0 and 1, deciding at z = 0.5. By batch descent.
    {_CLASSIFIER_PARAMETERS}"""
    _kind = "adaline"


class Perceptron(_Classifier):
    __doc__ = f"""Rosenblatt's rule: after each mistake, w ← w − rate·(ŷ − y)·x.
    {_CLASSIFIER_PARAMETERS}"""
    _kind = "perceptron"

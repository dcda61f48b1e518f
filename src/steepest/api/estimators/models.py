"""The estimators. Each is a family, with the methods that scikit-learn expects of its kind."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags

from steepest.api.estimators.base import LinearModel
from steepest.api.estimators.inputs import is_dask
from steepest.api.estimators.labels import accuracy
from steepest.api.estimators.pairing import require_same_order
from steepest.api.estimators.partial import IncrementalModel
from steepest.api.estimators.rows import Given
from steepest.api.estimators.targets import SeveralTargets
from steepest.data.block import Array
from steepest.errors import InputError
from steepest.families import family_named
from steepest.families.base import Family
from steepest.families.classifier import Classifier
from steepest.fitting.solvers.descent import GradientDescent
from steepest.inference.errors import ErrorOptions
from steepest.inference.summary import Summary
from steepest.options import ESTIMATORS

_PARAMETERS = """
    Parameters
    ----------
    alpha : float, list of float or "cv"
        The strength of the penalty. A list, or "cv", chooses it by 5-fold cross-validation.
    l1_ratio : float or list of float
        The share of the penalty that is L1: 0 is ridge and 1 is the lasso.
    degree : int, list of int or "cv"
        Fit every monomial of the columns up to this degree.
    fit_intercept : bool
    standardize : bool
        Penalise each weight times its column's standard deviation, so that units do not matter.
    solver : str or GradientDescent
        "auto", "exact", "newton", "lbfgs", "batch", "sgd" or "minibatch".
    max_iter : int or None
        The most epochs or iterations. None leaves it to the solver.
    tol : float, "auto" or None
        How near its minimum the objective must come, relatively. "auto" is 1e-8, or 1e-3 for
        stochastic descent. None runs exactly `max_iter` epochs, without a warning.
    random_state : int, RandomState or None
        Seeds shuffling, random starts and folds. None draws a new seed for each fit.
    n_jobs : int or None
        Threads; None is every core. It never changes the result.
    warm_start : bool
        Start each fit from the last one's weights.
    cv : int, splitter, list of (train, test) or None
        The folds that choose alpha and its kin, as in scikit-learn. None is five shuffled folds.
    scoring : str, callable or None
        What those folds compare, as in scikit-learn. None is the model's own loss.
"""
_REGRESSION_PARAMETERS = f"""{_PARAMETERS}    positive : bool
        Keep every coefficient at zero or above.
"""
_LINK = """    link : str or None
        "log" or "identity"; or for probabilities also "logit", "probit" or "cloglog". None is the
        model's own.
"""
_CLASSIFIER_PARAMETERS = f"""{_PARAMETERS}    class_weight : dict, "balanced" or None
        Multiplies the weight of each row by its class's.
"""


def _predicted(family: Family, scores: Array) -> Array:
    return family.predict(scores)


def _labelled(classes: Array, family: Family, scores: Array) -> Array:
    return np.asarray(classes[family.predict(scores)])


def _decision(family: Classifier, scores: Array) -> Array:
    return family.decision(scores[:, 0] if scores.shape[1] == 1 else scores)


class _Scored:
    def score(self: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R², or a classifier's accuracy. Dask rows are scored where they are."""
        if not is_dask(X):
            require_same_order(X=X, y=y, sample_weight=sample_weight)
            if is_classifier(self):
                return accuracy(self.predict(X), y, sample_weight)
            return float(super().score(X, y, sample_weight))  # type: ignore[misc]
        metrics = self._tally(X, Given(y, sample_weight)).metrics()
        figure = metrics["accuracy" if self._labels.names else "r2"]
        return math.nan if figure is None else float(figure)


class _Summarized(LinearModel):
    def summary(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        robust: bool | str = False,
        level: float = 0.95,
        weight_kind: str | None = None,
        cluster: Any = None,
        hac: int | None = None,
        margins: bool = False,
        classical: bool = False,
    ) -> Summary:
        """Return coefficients, standard errors and intervals, given the rows that were fitted.

        The kind of error follows the evidence in the rows, and `classical` asks for R's instead.
        `robust` allows for unequal variance: True, or one of "HC0" to "HC3".
        `weight_kind` is "count", "precision" or "sampling". By default, small whole weights count.
        `cluster` is one column of labels or two, and `hac` is the lags of Newey and West's errors.
        `margins` asks for each column's average marginal effect.
        """
        options = ErrorOptions(robust, weight_kind, hac, classical=classical)
        return self._summary(X, Given(y, sample_weight), options, cluster, level, margins)


class LinearRegression(_Scored, RegressorMixin, SeveralTargets, _Summarized):
    __doc__ = f"""Least squares, ridge, the lasso and the elastic net: loss (z − y)² / 2.
    {_REGRESSION_PARAMETERS}"""
    _kind = "linear"

    def __init__(
        self,
        *,
        positive: bool = False,
        alpha: float | str | ArrayLike = 0.0,
        l1_ratio: float | ArrayLike = 0.0,
        degree: int | str | Iterable[int] = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | GradientDescent = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        warm_start: bool = False,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.positive = positive
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.cv = cv
        self.scoring = scoring

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows, to equal one fit to them all. With gradient descent, run an epoch on them."""
        return self._partial_fit(X, Given(y, sample_weight))

    def predict(self, X: Any) -> Any:
        return self._apply(X, _predicted)


class _GeneralizedRegression(RegressorMixin, IncrementalModel):
    """This regression's score reaches its prediction through a link, and may have an offset."""

    # Where scikit-learn routes metadata, an offset that is given reaches these without being asked.
    __metadata_request__fit: ClassVar = {"offset": True}
    __metadata_request__partial_fit: ClassVar = {"offset": True}
    __metadata_request__predict: ClassVar = {"offset": True}
    __metadata_request__score: ClassVar = {"offset": True}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = not np.all(family_named(self._kind).accepts(-np.ones(1)))
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        validation: Any = None,
        *,
        offset: ArrayLike | None = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model. `offset` is added to each row's score, like the log of an exposure.

        `validation` is (X, y), or (X, y, offset). Its loss is traced, and can stop a descent.
        """
        return self._fit_all(X, Given(y, sample_weight, offset), validation, groups)

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Run one epoch of gradient descent over these rows."""
        return self._partial_fit(X, Given(y, sample_weight, offset))

    def predict(self, X: Any, *, offset: ArrayLike | None = None) -> Any:
        """Return the expected target. With `offset=0`, that is for one unit of exposure."""
        return self._apply(X, _predicted, offset)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Return D², the share of the deviance that the model explains, or R² for Huber's."""
        tally = self._tally(X, Given(y, sample_weight, offset))
        if "deviance" not in tally.metrics():
            return math.nan if (r2 := tally.metrics()["r2"]) is None else r2
        deviance = tally.metrics()["deviance"]
        null = tally.baseline_metrics()["deviance"]
        return 1 - deviance / null if deviance is not None and null else math.nan

    def summary(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        robust: bool | str = False,
        level: float = 0.95,
        weight_kind: str | None = None,
        cluster: Any = None,
        hac: int | None = None,
        margins: bool = False,
        classical: bool = False,
    ) -> Summary:
        """Return coefficients, standard errors and intervals, given the rows that were fitted.

        The kind of error follows the evidence in the rows, and `classical` asks for R's instead.
        `robust` allows for a variance other than the family's: True, or one of "HC0" to "HC3".
        `weight_kind` is "count", "precision" or "sampling". By default, small whole weights count.
        `cluster` is one column of labels or two, and `hac` is the lags of Newey and West's errors.
        `margins` asks for each column's average marginal effect.
        """
        options = ErrorOptions(robust, weight_kind, hac, classical=classical)
        return self._summary(X, Given(y, sample_weight, offset), options, cluster, level, margins)


class _LinkedRegression(_GeneralizedRegression):
    def __init__(
        self,
        *,
        link: str | None = None,
        positive: bool = False,
        alpha: float | str | ArrayLike = 0.0,
        l1_ratio: float | ArrayLike = 0.0,
        degree: int | str | Iterable[int] = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | GradientDescent = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        warm_start: bool = False,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.link = link
        self.positive = positive
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.cv = cv
        self.scoring = scoring


class PoissonRegression(_LinkedRegression):
    __doc__ = f"""Poisson regression, for counts: the prediction is exp(z).
    {_REGRESSION_PARAMETERS}{_LINK}"""
    _kind = "poisson"


class NegativeBinomialRegression(_LinkedRegression):
    __doc__ = f"""For counts that vary more than Poisson's: the prediction is exp(z).

    The shape `theta_` is estimated by maximum likelihood.
    {_REGRESSION_PARAMETERS}{_LINK}"""
    _kind = "negbin"
    theta_: float


class GammaRegression(_LinkedRegression):
    __doc__ = f"""Gamma regression, for positive and skewed amounts: the prediction is exp(z).
    {_REGRESSION_PARAMETERS}{_LINK}"""
    _kind = "gamma"


class BinomialRegression(_LinkedRegression):
    __doc__ = f"""Logistic regression of proportions. Give the trials as `sample_weight`.
    {_REGRESSION_PARAMETERS}{_LINK}"""
    _kind = "binomial"


class HuberRegression(_GeneralizedRegression):
    __doc__ = f"""{family_named("huber").__doc__}{_REGRESSION_PARAMETERS}"""
    _kind = "huber"
    scale_: float

    def __init__(
        self,
        *,
        positive: bool = False,
        alpha: float | str | ArrayLike = 0.0,
        l1_ratio: float | ArrayLike = 0.0,
        degree: int | str | Iterable[int] = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | GradientDescent = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        warm_start: bool = False,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.positive = positive
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.cv = cv
        self.scoring = scoring


class TweedieRegression(_GeneralizedRegression):
    __doc__ = f"""{family_named("tweedie").__doc__}{_REGRESSION_PARAMETERS}{_LINK}    power : float
        The variance goes as the mean to this power.
    """
    _kind = "tweedie"

    def __init__(
        self,
        *,
        power: float = 1.5,
        link: str | None = None,
        positive: bool = False,
        alpha: float | str | ArrayLike = 0.0,
        l1_ratio: float | ArrayLike = 0.0,
        degree: int | str | Iterable[int] = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | GradientDescent = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        warm_start: bool = False,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.power = power
        self.link = link
        self.positive = positive
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.cv = cv
        self.scoring = scoring


class QuantileRegression(_Scored, RegressorMixin, _Summarized):
    __doc__ = f"""{family_named("quantile").__doc__}{_PARAMETERS}    quantile : float
        The share of the rows that lie below the fit.
    """
    _kind = "quantile"

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float | str | ArrayLike = 0.0,
        l1_ratio: float | ArrayLike = 0.0,
        degree: int | str | Iterable[int] = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        warm_start: bool = False,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.cv = cv
        self.scoring = scoring

    @property
    def _shape(self) -> float:
        return self.quantile

    def predict(self, X: Any) -> Any:
        return self._apply(X, _predicted)


class _Classifier(_Scored, ClassifierMixin, IncrementalModel):
    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        alpha: float | str | ArrayLike = 0.0,
        l1_ratio: float | ArrayLike = 0.0,
        degree: int | str | Iterable[int] = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | GradientDescent = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        warm_start: bool = False,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.class_weight = class_weight
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.cv = cv
        self.scoring = scoring

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Run an epoch on these rows. Give `classes` at first, unless the rows show them all."""
        return self._partial_fit(X, Given(y, sample_weight), classes)

    def decision_function(self, X: Any) -> Any:
        """Return each row's score, which is positive for the second class.

        With more than two classes, there is a column for each.
        """
        return self._apply(X, _decision)

    def predict(self, X: Any) -> Any:
        return self._apply(X, partial(_labelled, getattr(self, "classes_", np.empty(0))))


class _ProbabilityClassifier(_Classifier, _Summarized):
    def predict_proba(self, X: Any) -> Any:
        """Return each row's probabilities, with a column for each of `classes_`."""
        return self._apply(X, lambda family, scores: family.probabilities(scores))

    def predict_log_proba(self, X: Any) -> Any:
        return self._apply(X, lambda family, scores: family.log_probabilities(scores))


class LogisticRegression(_ProbabilityClassifier):
    __doc__ = f"""Cross-entropy of σ(z), or of the softmax when there are more than two classes.
    {_CLASSIFIER_PARAMETERS}{_LINK}    loss : "log" or "squared"
        "squared" is (σ(z) − y)² / 2, which is not convex.
    firth : bool
        Firth's penalty, which gives finite coefficients even if the classes are separated.
    """
    _kind = "logistic"

    def __init__(
        self,
        *,
        loss: str = "log",
        link: str | None = None,
        firth: bool = False,
        class_weight: Mapping[Any, float] | str | None = None,
        alpha: float | str | ArrayLike = 0.0,
        l1_ratio: float | ArrayLike = 0.0,
        degree: int | str | Iterable[int] = 1,
        fit_intercept: bool = True,
        standardize: bool = False,
        solver: str | GradientDescent = "auto",
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        warm_start: bool = False,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.loss = loss
        self.link = link
        self.firth = firth
        self.class_weight = class_weight
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.degree = degree
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.cv = cv
        self.scoring = scoring


class OrdinalRegression(_Scored, ClassifierMixin, _Summarized):
    """Regression of ordered classes. The chance of class k or below is F(threshold k − w·x).

    The classes are numbers, or a pandas categorical that is ordered. `thresholds_` has the signs
    of R's `MASS::polr`.

    Parameters
    ----------
    link : "logit" or "probit"
        F is the logistic function, or the normal distribution.

    The other parameters are those of `LogisticRegression`.
    """

    _kind = "ordinal"
    degree, fit_intercept, solver = 1, True, "auto"

    def __init__(
        self,
        *,
        link: str = "logit",
        alpha: float | str | ArrayLike = 0.0,
        l1_ratio: float | ArrayLike = 0.0,
        standardize: bool = False,
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        cv: Any = None,
        scoring: str | Callable[..., float] | None = None,
    ) -> None:
        self.link = link
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.cv = cv
        self.scoring = scoring

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def _problem(self, X: Any, y: Any) -> NoReturn:
        raise InputError(
            "OrdinalRegression has no gradient descent to explain or draw. For its pictures, use "
            'fit_table(..., model="ordinal").report(path).'
        )

    @property
    def thresholds_(self) -> Array:
        return np.array(self._predictor.thresholds)

    def predict(self, X: Any) -> Any:
        """Return each row's likeliest class."""
        return self._apply(X, partial(_labelled, getattr(self, "classes_", np.empty(0))))

    def predict_proba(self, X: Any) -> Any:
        """Return each row's probabilities, with a column for each of `classes_`."""
        return self._apply(X, lambda family, scores: family.probabilities(scores))


class Adaline(_Classifier, _Summarized):
    __doc__ = f"""Least squares on labels coded 0 and 1, deciding at z = 0.5. By batch descent.
    {_CLASSIFIER_PARAMETERS}"""
    _kind = "adaline"


class Perceptron(_Classifier):
    __doc__ = f"""Rosenblatt's rule: after each mistake, w ← w − rate·(ŷ − y)·x.
    {_CLASSIFIER_PARAMETERS}"""
    _kind = "perceptron"


for _name in ESTIMATORS:
    globals()[_name].__module__ = "steepest"  # so that pickles name only its public home

"""What the rest of steepest may ask of a family.

A new family extends `regression.Regression` or `classifier.ProbabilityClassifier`, and
overrides only what differs.

Here z is one score for each row, and `scores` is a matrix with a column for each score
that the model has: one, or one for each class.
"""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol, cast

import numpy as np
from scipy import special

from steepest.families.metrics import Tally
from steepest.families.targets import Targets
from steepest.symbolic import Expression

Array = np.ndarray
SATURATED = 1e-200  # a curvature below which a row adds nothing to any sum, whatever its x


class Loss(Protocol):
    """A loss is a NamedTuple.

    `value` and `slope` are compiled, and also run as they are on NumPy arrays.
    """

    @property
    def bound(self) -> float:
        """Return the largest that the curvature can be, or infinity. Safe rates come from it."""

    def value(self, z: Array, y: Array) -> Array:
        """Return each row's loss.

        It is never negative, since the gap is measured relative to it.
        """

    def slope(self, z: Array, y: Array) -> Array: ...

    def curvature(self, z: Array, y: Array) -> Array:
        """Return each row's curvature, which is never negative."""


class Rows(Protocol):
    """This is what a family may know of the rows that it is fitted to. It never sees X."""

    @property
    def targets(self) -> Targets: ...

    def average(self, function: Callable[[Array, Array], Array]) -> float:
        """Return the weighted mean of function(offset, y). Without an offset, it is given zeros."""

    def median(self, function: Callable[[Array, Array], Array], share: float = 0.5) -> float:
        """Return the weighted median of function(offset, y), or the quantile at another `share`."""

    def sum_with_weights(self, function: Callable[[Array, Array], Array]) -> float:
        """Return Σ function(y, weight), over the rows whose weight is above zero."""


class Observed(Protocol):
    """This is what was observed of each of some rows, besides X. A block is one."""

    @property
    def y(self) -> Array: ...

    @property
    def weights(self) -> Array: ...

    @property
    def offset(self) -> Array | None: ...

    @property
    def start(self) -> Array | None: ...

    @property
    def stop(self) -> Array | None: ...

    @property
    def stratum(self) -> Array | None: ...


class Products(Protocol):
    """This takes cross-products of a block's rows, each with a 1 appended for the intercept."""

    @property
    def is_mostly_zeros(self) -> bool: ...

    def weighted_by(self, factors: Array) -> Array:
        """Return Σ weight·factor·xxᵀ."""

    def roots(self, part: slice) -> Array:
        """Return √weight·x, with a column for each of the rows in `part`."""


class Formulas(NamedTuple):
    """These say how `explain` writes a family's arithmetic. h is the activation of the score z."""

    activation: str
    loss: str
    outer: str  # ∂loss/∂h
    inner: str  # ∂h/∂z


class Goodness(NamedTuple):
    """These are the figures under a table of coefficients. None is one that does not apply."""

    r2: float | None = None
    log_likelihood: float | None = None


_loss_classes: dict[str, str] = {}


class Family(ABC):
    title: str
    loss: Loss
    formulas: Formulas
    error_name: str  # of `errors`, as it appears on an axis
    main_metric: str  # the key of the metric that the report draws for each fold

    classifies = False
    gives_probabilities = False
    n_scores = 1
    link_name = ""  # "logit", "log" or "identity", if another link may take its place
    predicts_probability = False  # or a proportion
    takes_exposure = False  # whether the link is the log, so that an exposure multiplies the mean

    default_solver = "auto"
    is_quadratic = False  # whether the loss is (z − y)²/2, for which cross-products are enough
    is_smooth = True  # whether it has a curvature, and a minimum to measure a gap from
    is_piecewise_linear = False  # if so, its minimum is that of a linear programme
    is_convex = True
    has_bounded_slope = False  # if so, gradient descent cannot blow up
    takes_any_score = True  # if not, some scores give an impossible mean and an infinite loss
    can_separate = False  # whether the minimum can lie at infinity

    estimates_dispersion = False  # if so, tests use t and not z
    ratio: str | None = None  # what exp(coefficient) is a ratio of: "odds", "rate" or "risk"
    why_no_errors: str | None = None
    extra_parameters = 0  # besides the weights, for AIC and BIC
    has_likelihood = True  # by which two nested fits can be compared
    baseline_name = "the mean"
    takes_firth = False
    models_counts = False
    has_one_information = True  # whether a sandwich takes the same curvatures as classical errors
    default_weight_kind: str | None = None
    scales_sandwiches = True  # whether robust and clustered errors have a factor for small samples

    # These differ only in the families of `joint.py`.
    is_joint = False
    is_relative = False  # whether a prediction only compares its row with the mean row
    is_ordered = False  # whether the classes have an order
    thresholds: tuple[float, ...] = ()  # between those classes, once they are fitted
    independent_unit: str | None = None  # what a stratum is, if its rows are one observation
    prediction_name = ""  # if a prediction is not of the target itself
    pair_in_words = ""  # completes "the model picks out ...", to explain the concordance
    assumption = ""  # that is tested for each term, such as "proportional hazards"
    if_not_proportional = proportional_cure = ""  # what its failure means, and what to do

    def __init_subclass__(cls) -> None:
        # Numba tells NamedTuples apart by their names, and would run the wrong family's code.
        if "loss" in vars(cls):
            kind = type(cls.loss)
            if _loss_classes.setdefault(kind.__name__, kind.__module__) != kind.__module__:
                raise TypeError(f"Two families have a loss named {kind.__name__}. Rename one.")

    @property
    def suits_newton(self) -> bool:
        """Say whether it is fitted for its one minimum, and not for the path of its descent."""
        return self.is_smooth and self.is_convex and self.default_solver == "auto"

    def variant(self, loss: str, n_classes: int) -> Family:
        """Return the family to use for this `loss` option and number of classes."""
        return self

    def with_link(self, name: str) -> Family | None:
        """Return the family with this link, or None to leave that to `relinked.py`."""
        return None

    def with_thresholds(self, thresholds: tuple[float, ...]) -> Family:
        return self

    # A number in the loss that is not a weight, such as a threshold. Most families have none.

    shape_name = ""
    estimates_shape = False
    fewest_rows_for_shape = 1  # a smaller chunk of `partial_fit` says nothing about the shape

    def with_shape(self, shape: float) -> Family:
        return self

    def best_shape(self, fitted: Rows) -> float:
        """Return the best shape, given rows whose offsets are their fitted scores.

        Only a family that `estimates_shape` has one.
        """
        raise NotImplementedError

    def why_no_result(self, fitted: Rows) -> str | None:
        """Say why a fit with the estimated shape means nothing, if it does not."""
        return None

    def is_one_against_rest(self, n_classes: int) -> bool:
        return n_classes > 2 and self.n_scores == 1

    # From scores to predictions.

    @abstractmethod
    def link(self, mean: Array) -> Array:
        """Return the score at which the model predicts this mean, or this probability."""

    @abstractmethod
    def activation(self, z: Array) -> Array:
        """Return the mean or the probability at the score z. This is the inverse of `link`."""

    @abstractmethod
    def activation_slope(self, z: Array) -> Array: ...

    @abstractmethod
    def predict(self, scores: Array) -> Array:
        """Return, for each row, a number or the number of a class."""

    def probabilities(self, scores: Array) -> Array:
        """Return a column of probabilities for each class, if the family `gives_probabilities`."""
        raise NotImplementedError

    def probability_slopes(self, scores: Array) -> Array:
        """Return each probability's slope in the score and the thresholds, if it `is_ordered`."""
        raise NotImplementedError

    # These give the predictions as expressions, for export.

    def exported_activation(self, z: Expression) -> Expression:
        """Return the activation as an expression.

        NumPy's simple functions accept an expression, so this seldom needs overriding.
        """
        return cast(Expression, self.activation(cast(Array, z)))

    def exported_prediction(self, scores: list[Expression]) -> Expression:
        return self.exported_activation(scores[0])

    def exported_probabilities(self, scores: list[Expression]) -> list[Expression]:
        return []

    # The loss and its derivatives. Only a family with several scores overrides these.

    def values(self, scores: Array, y: Array) -> Array:
        return self.loss.value(scores[:, 0], y)

    def slopes(self, scores: Array, y: Array) -> Array:
        return self.loss.slope(scores, y[:, None])

    def is_mistaken(self, scores: Array, y: Array) -> Array:
        """Mark the rows that a classifier puts on the wrong side."""
        return np.asarray((scores[:, 0] >= 0) != (y > 0))

    def curvatures(self, scores: Array, y: Array) -> Array:
        return self.loss.curvature(scores, y[:, None])

    def require_possible(self, fitted: Rows, margin: float = 1e-6) -> None:
        """Refuse scores within a relative `margin` of the end of their range, if it has one."""
        assert self.takes_any_score

    def working_curvatures(self, scores: Array, y: Array) -> Array:
        """Return the weights for a step by least squares, which divides each slope by its own."""
        return self.curvatures(scores, y)

    def hessian(self, scores: Array, y: Array, products: Products) -> Array:
        return products.weighted_by(self.curvatures(scores, y)[:, 0])

    def own_curvatures(self, scores: Array, y: Array) -> Array:
        """Return the diagonal of each row's Hessian in its scores."""
        return self.curvatures(scores, y)

    def slope_changes(self, scores: Array, y: Array, moves: Array) -> Array:
        """Return each row's Hessian in its scores, times a change of those scores."""
        return self.curvatures(scores, y) * moves

    def move_sizes(self, moves: Array, curvatures: Array) -> Array:
        """Return how far a change of scores moves each row, unless it has no curvature left."""
        return np.where(curvatures[:, 0] > SATURATED, np.abs(moves[:, 0]), 0.0)

    def first_score(self, scores: Array, y: Array) -> tuple[Array, Array, Array]:
        """Return, for `explain`, the activation of the first score, its slope, and its target."""
        return self.activation(scores[:, 0]), self.activation_slope(scores[:, 0]), y

    # The model that ignores X.

    @abstractmethod
    def null_intercepts(self, rows: Rows) -> Array:
        """Return the best intercept of each score when every coefficient is zero."""

    @abstractmethod
    def constant_loss(self, intercepts: Array, rows: Rows) -> float:
        """Return the mean loss when every coefficient is zero."""

    @abstractmethod
    def typical_curvature(self, targets: Targets) -> float: ...

    @abstractmethod
    def baseline(self, rows: Rows) -> Array:
        """Return the prediction that metrics are compared with: a mean, or each class's share."""

    # The targets that it accepts.

    accepted = ""  # completes "The target must be ..."

    def accepts(self, y: Array) -> Array | bool:
        """Say, for each finite target, whether the loss is defined there."""
        return True

    # Separation: a direction in which the weights can go on for ever, lowering the loss.

    def escape_signs(self, y: Array) -> Array:
        """Return 1 for a row whose loss keeps falling as z rises, −1 if as z falls, and else 0."""
        return np.zeros_like(y)

    def gains(self, moves: Array, y: Array) -> Array:
        """Return what a change of scores gains each row, however often it is repeated.

        A negative gain is harm.
        """
        signs = self.escape_signs(y)[:, None]
        return np.where(signs == 0, -np.abs(moves), signs * moves)

    def at_limit(self, separated: Array, y: Array) -> Array:
        """Return scores with no curvature where `separated`, which has their shape, and else 0."""
        return np.where(separated, 40 * self.escape_signs(y)[:, None], 0.0)

    def describe_separation(self, columns: str, complete: bool, is_proved: bool) -> str:
        """Describe a separation to the user.

        `columns` lists those to blame, and `complete` says whether every row is separated.
        """
        return f"Some rows are separated by {columns}, so there is no finite optimum."

    # Judging a fit.

    @abstractmethod
    def errors(self, scores: Array, y: Array) -> Array:
        """Return, for each row, what cross-validation compares when it chooses an option."""

    def errors_among(self, scores: Array, rows: Observed) -> Array:
        """Return the `errors`, for a caller that has all that was observed of the rows."""
        return self.errors(scores, rows.y)

    def residuals(self, scores: Array, rows: Observed) -> Array:
        """Return what the model leaves of each row's target, in which to look for patterns."""
        if scores.shape[1] == 1:
            return rows.y - self.activation(scores[:, 0])
        missed = self.predict(scores) != rows.y
        return np.asarray(missed - missed.mean())

    @abstractmethod
    def tally(self, scores: Array, rows: Observed, baseline: Array) -> Tally:
        """Return the sums from which the metrics of these rows come."""

    def saturated_log_likelihood(self, y: Array) -> Array:
        """Return the constant by which a row's log-likelihood differs from minus its loss."""
        return np.zeros_like(y)

    def information(self, scores: Array, y: Array) -> Array:
        """Return the curvatures that standard errors come from. R uses their expected values."""
        return self.curvatures(scores, y)

    @property
    def has_own_information(self) -> bool:
        return type(self).information is not Family.information

    @property
    def has_one_curvature(self) -> bool:
        """Say whether steps by least squares and every kind of error take the same curvatures."""
        has_own_steps = type(self).working_curvatures is not Family.working_curvatures
        return not has_own_steps and self.for_errors(False) is self.for_errors(True) is self

    def for_errors(self, is_sandwich: bool) -> Family:
        """Return the same family, with its `information` as its curvatures."""
        if not self.has_own_information:
            return self
        other = copy.copy(self)
        other.curvatures = self.information  # type: ignore[method-assign]
        return other

    def pearson(self, z: Array, y: Array) -> Array:
        """Return each row's squared residual, over the variance that the family gives it."""
        return np.nan_to_num(self.loss.slope(z, y) ** 2 / self.information(z[:, None], y)[:, 0])

    def dispersion(self, fitted: Rows, count: float, freedom: float) -> float:
        """Return what the inverse Hessian is scaled by to give the covariance."""
        return fitted.average(self.pearson) * count / freedom if self.estimates_dispersion else 1.0

    def can_be_overdispersed(self, fitted: Rows) -> bool:
        """Say whether the rows could vary more than the family allows, as it fixes the variance."""
        return False

    def count_variance(self, z: Array) -> Array:
        """Return the variance of one count or one trial, in a family that can be overdispersed."""
        raise NotImplementedError

    def why_no_scale(self, fitted: Rows) -> str | None:
        """Say why the family's own variance cannot be that of this target, if it plainly cannot."""
        return None

    takes_precision = False  # whether `quantiles` can have a row's variance fall with its weight

    def quantiles(
        self, chance: float, z: Array, error: Array, dispersion: Array, freedom: float
    ) -> Array:
        """Return quantiles of a new observation, given its dispersion and its score's error.

        By default they are of the mean, and `predict` says so.
        """
        return self.activation(z + special.stdtrit(freedom, chance) * error)

    def goodness(self, loss: float, null_loss: float, count: float, rows: Rows) -> Goodness:
        """Judge a fit from its mean loss and the null model's, over `count` observations."""
        saturated = rows.average(lambda _, y: self.saturated_log_likelihood(y))
        r2 = 1 - loss / null_loss if null_loss else math.nan
        return Goodness(r2=r2, log_likelihood=count * (saturated - loss))

"""The automatic model as scikit-learn estimators, which take raw frames."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from steepest.api.estimators import inputs
from steepest.api.estimators.labels import accuracy
from steepest.api.estimators.pairing import require_same_order
from steepest.api.fit_table import fit_table
from steepest.data.block import Array
from steepest.errors import InputError
from steepest.families import family_named
from steepest.reading.formats.part import distinct
from steepest.reading.labels import label_of, name_of

_ABOUT = """

    X may hold numbers, labels, dates, free text and gaps. After `fit`, `model_` is what `fit_table`
    returns: print it to read the model, or call its `report`, `explain` or `export`.
    """


class _Automatic(BaseEstimator):
    categorical: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _frame(self, X: Any, learn: bool = False) -> pd.DataFrame:
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if not hasattr(X, "iloc"):
            X = check_array(X, dtype=None, ensure_all_finite="allow-nan")
        validate_data(self, X, reset=learn, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return pd.DataFrame(X).set_axis(names, axis=1).reset_index(drop=True)

    def _fit(self, frame: pd.DataFrame, y: Any, name: Any, weights: Any, **options: Any) -> Self:
        target, weight = distinct([str(name or "y"), "weight"], frame.columns)
        if weights is not None:
            frame = frame.assign(**{weight: inputs.as_weights(weights, len(frame))})
            options["weight"] = weight
        frame = frame.assign(**{target: y})
        self.model_ = fit_table(
            frame, target, auto=True, cv=0, categorical=self.categorical, **options
        )
        self.formula_ = self.model_.formula
        return self

    def _new_rows(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        return self._frame(X)


class AutoRegressor(RegressorMixin, _Automatic):
    __doc__ = f"""A curve for each number, shrunk levels for each label, and the pairs that matter.
    {_ABOUT}
    Parameters
    ----------
    model : str
        The family, such as "linear", "poisson", "gamma" or "tweedie".
    categorical : list of str or None
        Columns of numbers that are really labels.
    """

    def __init__(self, *, model: str = "linear", categorical: Any = None) -> None:
        self.model, self.categorical = model, categorical

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        frame = self._frame(X, learn=True)
        family = family_named(self.model)
        if family.classifies:
            raise InputError(f"model={self.model!r} predicts classes. Use AutoClassifier.")
        values = inputs.as_vector(y, len(frame), type(self).__name__)
        values = inputs.as_target(values, family)
        return self._fit(frame, values, getattr(y, "name", None), sample_weight, model=self.model)

    def predict(self, X: Any) -> Array:
        frame = self._new_rows(X)
        return self.model_.predict(frame)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))


class AutoClassifier(ClassifierMixin, _Automatic):
    __doc__ = f"""Logistic regression on curves, shrunk levels and the pairs that matter.
    {_ABOUT}
    Parameters
    ----------
    categorical : list of str or None
        Columns of numbers that are really labels.
    """

    def __init__(self, *, categorical: Any = None) -> None:
        self.categorical = categorical

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        frame = self._frame(X, learn=True)
        values = inputs.as_vector(y, len(frame), type(self).__name__)
        classes = inputs.classes_in(values)
        if len(classes) < 2:
            raise InputError("y has only one class, and a classifier needs two or more.")
        names = _names_of(classes)
        numbers = inputs.class_numbers(values, classes).astype(np.intp)
        labels = pd.Categorical.from_codes(numbers, names)
        self._fit(frame, labels, getattr(y, "name", None), sample_weight, model="logistic")
        self.classes_, self._places = classes, [names.index(n) for n in self.model_.classes or ()]
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probabilities, with a column for each of `classes_`."""
        frame = self._new_rows(X)
        chances = np.zeros((len(frame), len(self.classes_)))
        chances[:, self._places] = self.model_.predict_proba(frame)
        return chances

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        require_same_order(X=X, y=y, sample_weight=sample_weight)
        return accuracy(self.predict(X), y, sample_weight)


def _names_of(classes: Array) -> list[str]:
    """Return the classes' own names, unless one repeats, or is empty and so looks like a gap."""
    names = [name_of(label_of(label)) for label in classes]
    is_safe = all(names) and len(set(names)) == len(names)
    return names if is_safe else [f"class {k}" for k in range(len(names))]


AutoRegressor.__module__ = AutoClassifier.__module__ = "steepest"  # for pickles

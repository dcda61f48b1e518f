"""Several targets at once: a model of its own for each column of y."""

from __future__ import annotations

import copy
from typing import Any, Self

import numpy as np
from scipy import sparse

from steepest.api.estimators.partial import IncrementalModel
from steepest.api.estimators.rows import Given
from steepest.data.block import Array
from steepest.errors import InputError


def columns_of(y: Any) -> list[Any] | None:
    """Return the columns of y, or None if it is a single target."""
    if y is None or sparse.issparse(y):
        return None
    y = y if hasattr(y, "shape") else np.asarray(y)
    if len(y.shape) != 2 or y.shape[1] < 2:
        return None
    return [y.iloc[:, k] if hasattr(y, "iloc") else y[:, k] for k in range(y.shape[1])]


class SeveralTargets(IncrementalModel):
    """This fits a model to each target.

    `estimators_` has each target's model, with its trace, its curves and its summary.
    """

    estimators_: list[Self]

    def _fit_all(self, X: Any, given: Given, validation: Any, groups: Any) -> Self:
        if not (columns := columns_of(given.y)):
            return super()._fit_all(X, given, validation, groups)
        models = self._models(len(columns))
        held = validation and columns_of(validation[1])
        for k, (model, y) in enumerate(zip(models, columns)):
            watched = (validation[0], held[k]) if held else validation
            model._fit_all(X, given._replace(y=y), watched, groups)
        return self._gather(models)

    def _partial_fit(self, X: Any, given: Given, classes: Any = None) -> Self:
        columns = columns_of(given.y)
        count = len(getattr(self, "estimators_", [self]))
        if hasattr(self, "coef_") and len(columns or [given.y]) != count:
            raise InputError(f"y had {count} columns in the first call. Give the same, or use fit.")
        if not columns:
            return super()._partial_fit(X, given)
        pairs = zip(self._models(len(columns)), columns)
        return self._gather([model._partial_fit(X, given._replace(y=y)) for model, y in pairs])

    def _models(self, count: int) -> list[Self]:
        """Return a model for each target. They are copies, so that a failure spoils nothing."""
        earlier = getattr(self, "estimators_", [])
        if len(earlier) != count:
            return [self._draft() for _ in range(count)]
        return [copy.copy(model).set_params(**self.get_params(deep=False)) for model in earlier]

    def _gather(self, models: list[Self]) -> Self:
        draft, first = self._draft(), models[0]
        self.__dict__.clear()
        self.__dict__.update(vars(draft), estimators_=models)
        for name in ("coef_", "intercept_", "alpha_", "l1_ratio_", "degree_", "n_iter_"):
            values = [getattr(model, name) for model in models]
            if name != "coef_" or len(set(map(len, values))) == 1:  # degrees may differ
                setattr(self, name, np.array(values))
        self.outcome_ = min(
            (model.outcome_ for model in models), key=lambda o: o.status == "converged"
        )
        for name in vars(first).keys() & {"n_features_in_", "feature_names_in_"}:
            setattr(self, name, getattr(first, name))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_") or hasattr(self, "estimators_")

    def _apply(self, X: Any, finish: Any, offset: Any = None) -> Any:
        if not hasattr(self, "estimators_"):
            return super()._apply(X, finish, offset)
        return np.stack([model._apply(X, finish) for model in self._current_models()], axis=1)

    def _current_models(self) -> list[Self]:
        """Return copies of the targets' models with this model's `coef_` and `intercept_`.

        Those attributes may have been set by hand.
        """
        models = [copy.copy(estimator) for estimator in self.estimators_]
        for k, model in enumerate(models):
            model.intercept_ = np.broadcast_to(self.intercept_, len(models))[k]
            if hasattr(self, "coef_"):
                model.coef_ = self.coef_[k]
        return models

    @property
    def term_names_(self) -> list[str]:
        """Return the terms' names, for the highest degree if the targets chose different ones."""
        if not hasattr(self, "estimators_"):
            return super().term_names_
        return max((model.term_names_ for model in self.estimators_), key=len)

    @property
    def feature_importances_(self) -> Array:
        if not hasattr(self, "estimators_"):
            return super().feature_importances_
        importances = [model.feature_importances_ for model in self._current_models()]
        return np.asarray(np.linalg.norm(importances, axis=0))

    def _require_one_target(self) -> None:
        if hasattr(self, "estimators_"):
            raise InputError("This model has several targets. Ask one of its estimators_ instead.")

"""Turns what a user passes to an estimator into the engine's rows, and remembers how."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from steepest.api.estimators import inputs
from steepest.api.estimators.categories import Categories
from steepest.api.estimators.labels import Labels
from steepest.api.estimators.pairing import require_same_order
from steepest.api.estimators.rows import Arrays, Given, GivenRows, MemoryRows
from steepest.data.block import Array
from steepest.data.design import Design, column_names
from steepest.data.features import Sources
from steepest.data.storages.base import Storage
from steepest.errors import InputError, listing
from steepest.fitting.recipe import Recipe


class ConvertsInput(BaseEstimator):
    n_jobs: int | None
    classes_: Array
    class_weight: Any = None
    _categories: Categories | None = None
    _needs_offset = False

    def _require_offset(self, offset: Any) -> None:
        if self._needs_offset and offset is None:
            raise InputError(
                "This model was fitted with an offset, so pass offset= here too. For the rate at "
                "one unit of exposure, pass offset=0. scikit-learn's cross-validation passes it "
                "to score only after sklearn.set_config(enable_metadata_routing=True), and never "
                "to predict."
            )

    def _matrix(self, X: Any, learn: bool = False) -> Any:
        X = inputs.as_frame(X)
        named = hasattr(X, "columns") or hasattr(self, "feature_names_in_")
        heading = inputs.heading_of(X)
        if (
            named and not learn
        ):  # names are checked first, since a wrong one explains any later error
            validate_data(self, heading, reset=False, skip_check_array=True, ensure_2d=False)
        matrix = X if inputs.is_dask(X) or self._categories else inputs.as_storage(X)
        if learn:
            if named:
                validate_data(self, heading, skip_check_array=True, ensure_2d=False)
            self.n_features_in_ = matrix.shape[1]
        elif matrix.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if self._categories and not inputs.is_dask(X):  # Dask's workers encode their own rows
            return self._categories.encode(matrix, learn)
        return matrix

    def _encoder(self, is_training: bool) -> Callable[[Any], Storage] | None:
        if not self._categories:
            return None
        return partial(self._categories.encode, is_training=is_training)

    @property
    def _names(self) -> list[str] | None:
        """Return the names of the columns that `_matrix` gives."""
        names = list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        if not self._categories:
            return names
        return self._categories.names(list(column_names(names, self.n_features_in_)))

    @property
    def _sources(self) -> Sources:
        return self._categories.sources if self._categories else ()

    def _rows(self, X: Any, given: Given, learn: bool = False) -> GivenRows:
        require_same_order(X=X, **given._asdict())
        if learn:
            self._needs_offset = given.offset is not None
        self._require_offset(given.offset)
        X, owner = self._matrix(X, learn), type(self).__name__
        if inputs.is_dask(X):
            from steepest.api.estimators.distributed import DaskRows

            return DaskRows(X, given, owner, self._encoder(learn))
        return MemoryRows(Arrays.checked(X, given, owner), self.n_jobs)

    def _design(
        self,
        X: Any,
        given: Given,
        recipe: Recipe,
        learn: bool = False,
        classes: ArrayLike | None = None,
        more_to_come: bool = False,
    ) -> Design:
        if learn:
            X = inputs.as_frame(X)
            if categories := Categories.learn(
                X, given.sample_weight, recipe.fit_intercept, more_to_come
            ):
                self._categories = categories
        rows, family = self._rows(X, given, learn), recipe.family
        if learn:
            self._labels = Labels.learn(rows, family, self.class_weight, classes)
            self._labels = self._labels.in_order_of(given.y) if family.is_ordered else self._labels
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"classes differs from the first call's: {listing(self.classes_)}.")
        source = rows.source(partial(self._labels.encode, family))
        return Design(
            source, len(self._labels.names or ()), names=self._names, sources=self._sources
        )

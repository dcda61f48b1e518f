"""A classifier's labels and class weights, or a regression's lack of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score

from steepest.api.estimators.inputs import (
    as_target,
    as_vector,
    as_weights,
    class_numbers,
    classes_in,
    codes_of,
)
from steepest.api.estimators.rows import Arrays, GivenRows
from steepest.arguments import is_number, is_word, require
from steepest.data.block import Array, Block
from steepest.errors import InputError, listing
from steepest.families.base import Family


@dataclass(frozen=True)
class Labels:
    classes: Array | None = None
    weights: Array | None = None

    @classmethod
    def learn(
        cls, rows: GivenRows, family: Family, class_weight: object, classes: ArrayLike | None
    ) -> Labels:
        if not family.classifies:
            return cls()
        labels_by_part = (
            [np.asarray(classes)] if classes is not None else rows.each(_classes_with_weight)
        )
        labels_by_part = [part for part in labels_by_part if len(part)]
        if not labels_by_part:
            raise InputError("Every row has weight zero. Give at least one a weight above zero.")
        classes = classes_in(np.concatenate(labels_by_part))
        if len(classes) < 2:
            raise InputError(
                f"y has only one class, {listing(classes)}, and a classifier needs two or more. "
                "With partial_fit, list them all in classes=."
            )
        return cls(classes, _class_weights(class_weight, classes, rows))

    def in_order_of(self, y: object) -> Labels:
        """Return the classes from the lowest, which a categorical `y` must say if they are text."""
        assert self.classes is not None
        kind, labels = getattr(y, "dtype", None), self.classes.tolist()
        if getattr(kind, "ordered", False) or type(kind).__name__ == "Enum":
            declared = list(getattr(kind, "categories", ()))
            return Labels(self.classes[np.argsort(list(map(declared.index, labels)))])
        if len(labels) > 2 and isinstance(labels[0], str):
            raise InputError(
                f"The classes {listing(labels)} are words, and nothing says what their order is. "
                "Give y as numbers, or as pandas.Categorical(y, [lowest, ...], ordered=True)."
            )
        return self

    @property
    def names(self) -> list[str] | None:
        return None if self.classes is None else [str(label) for label in self.classes]

    def encode(self, family: Family, arrays: Arrays) -> Block:
        X, y, weight, offset, cluster = arrays
        if self.classes is None:
            return Block(X, as_target(y, family), weight, offset, cluster=cluster)
        numbers = _numbered(self.classes, arrays)
        if self.weights is not None:
            weight = self.weights[numbers.astype(np.intp)] * (1.0 if weight is None else weight)
        return Block(X, numbers, weight, offset, cluster=cluster)


def accuracy(predicted: Array, y: ArrayLike, sample_weight: ArrayLike | None) -> float:
    """Return the weighted share of predictions that are right.

    scikit-learn's own measure refuses numbers and booleans that are stored as objects.
    """
    labels = as_vector(y, len(predicted), "score")
    if labels.dtype != object and predicted.dtype != object:
        return float(accuracy_score(labels, predicted, sample_weight=sample_weight))
    is_text = [isinstance(values[0], str) for values in (classes_in(labels), predicted)]
    if is_text[0] != is_text[1]:
        raise InputError("y and the classes mix text with numbers. Give y as it was given to fit.")
    is_right = codes_of(labels) == codes_of(predicted)
    return float(np.average(is_right, weights=as_weights(sample_weight, len(labels))))


def _numbered(classes: Array, arrays: Arrays) -> Array:
    y, weight = arrays.y, arrays.weight
    if weight is not None and not weight.all():  # absent rows may have labels of their own
        y = np.where(weight > 0, y, classes[:1])
    return class_numbers(y, classes)


def _classes_with_weight(arrays: Arrays) -> Array:
    return classes_in(arrays.y if arrays.weight is None else arrays.y[arrays.weight > 0])


def _weight_by_class(classes: Array, arrays: Arrays) -> Array:
    return np.bincount(_numbered(classes, arrays).astype(np.intp), arrays.weight, len(classes))


def _class_weights(class_weight: object, classes: Array, rows: GivenRows) -> Array | None:
    if class_weight is None:
        return None
    if is_word(class_weight, "balanced"):
        totals = np.sum(rows.each(partial(_weight_by_class, classes)), axis=0)
        return np.asarray(totals.mean() / totals)
    usable = isinstance(class_weight, Mapping) and all(
        is_number(w, 0) for w in class_weight.values()
    )
    require(usable, "class_weight", class_weight, 'None, "balanced" or a dict of weights from 0')
    assert isinstance(class_weight, Mapping)
    labels = classes.tolist()
    # A fold may lack a class, so a spare key is a mistake only if some class has no key.
    if (spare := set(class_weight) - set(labels)) and set(labels) - set(class_weight):
        raise InputError(
            f"class_weight names {listing(spare)}, but the classes are {listing(labels)}."
        )
    return np.array([class_weight.get(label, 1.0) for label in labels], np.float64)

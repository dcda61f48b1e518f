"""Adaline: least squares on labels coded 0 and 1."""

from __future__ import annotations

import numpy as np

from steepest.families.base import Array
from steepest.families.classifier import Classifier
from steepest.families.linear import LeastSquares


class Adaline(LeastSquares, Classifier):
    title = "Adaline"
    default_solver = "batch"
    threshold = 0.5

    def errors(self, scores: Array, y: Array) -> Array:
        coded = y[:, None] if scores.shape[1] == 1 else y[:, None] == np.arange(scores.shape[1])
        return ((scores - coded) ** 2).sum(axis=1)


FAMILY = Adaline()

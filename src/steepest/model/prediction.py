"""From weights and rows to scores, probabilities and classes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from scipy import special

from steepest.data.block import Array, Block, Matrix
from steepest.data.design import require_finite_values
from steepest.data.features import Monomials
from steepest.data.source import MemorySource
from steepest.data.threads import serial_blas
from steepest.kernels.losses import CrossEntropy, sigmoid
from steepest.objective.curvature import scores_of


@dataclass(frozen=True)
class Predictor:
    kind: str
    loss: str
    degree: int
    weights: Array
    origin: tuple[float, ...] = ()  # of the monomials that the weights multiply

    def features(self, n_columns: int) -> Monomials:
        return Monomials(n_columns, self.degree, self.origin)

    def scores(
        self, X: Matrix, names: Sequence[str] | None = None, n_jobs: int | None = 1
    ) -> Array:
        """A column for each row of weights. Adaline's have 0.5 taken off, to decide at zero."""
        features = self.features(X.shape[1])

        def score(block: Block) -> list[Array]:
            require_finite_values(block.X, names)
            return [scores_of(features.expand(block.X), self.weights)]

        source = MemorySource(Block(X, np.empty(X.shape[0])), n_jobs)
        source.row_size = features.row_size(source)
        with nullcontext() if source.is_small else serial_blas():
            scores = np.concatenate(source.total(score))
        return scores - 0.5 if self.kind == "adaline" else scores

    def classes(self, scores: Array) -> Array:
        return (scores[:, 0] >= 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(1)

    def log_probabilities(self, scores: Array) -> Array:
        if scores.shape[1] == 1:
            return special.log_expit(np.hstack([-scores, scores]))
        return special.log_softmax(scores if self.loss == "log" else special.log_expit(scores), 1)

    def probabilities(self, scores: Array) -> Array:
        if scores.shape[1] == 1:
            return sigmoid(np.hstack([-scores, scores]))
        return np.exp(self.log_probabilities(scores))

    def row_losses(self, scores: Array, y: Array) -> Array:
        """What cross-validation compares: squared error, log loss, or else the error rate."""
        if self.kind == "linear":
            return (scores[:, 0] - y) ** 2
        if self.kind == "logistic" and scores.shape[1] == 1:
            return CrossEntropy().value(scores[:, 0], y)
        labels = y.astype(np.intp)
        if self.kind == "logistic":
            return -self.log_probabilities(scores)[np.arange(len(y)), labels]
        if self.kind == "adaline":
            coded = (
                y[:, None] if scores.shape[1] == 1 else labels[:, None] == range(scores.shape[1])
            )
            return ((scores + 0.5 - coded) ** 2).sum(axis=1)
        return (self.classes(scores) != labels).astype(np.float64)

"""From weights and rows to scores. The family turns those into predictions."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.design import require_finite_values
from steepest.data.features import Monomials, Sources
from steepest.data.source import MemorySource
from steepest.data.storages.base import Storage
from steepest.data.threads import serial_blas
from steepest.families import family_named
from steepest.families.base import Family
from steepest.families.classifier import Classifier
from steepest.families.metrics import Tally


@dataclass(frozen=True)
class Predictor:
    kind: str
    loss: str
    degree: int
    weights: Array
    origin: tuple[float, ...] = ()  # of the monomials that the weights multiply
    sources: Sources = ()
    shape: float | None = None
    link: str | None = None
    threshold: float | None = None  # the probability from which the second class is predicted
    thresholds: tuple[float, ...] = ()  # between ordered classes

    @property
    def family(self) -> Family:
        family = family_named(self.kind, self.loss, len(self.weights), self.shape, self.link)
        if self.threshold is None or not isinstance(family, Classifier):
            return family.with_thresholds(self.thresholds)
        return family.with_threshold(self.threshold)

    def features(self, n_columns: int) -> Monomials:
        return Monomials(n_columns, self.degree, self.origin, self.sources)

    def scores(
        self, rows: Block, names: Sequence[str] | None = None, n_jobs: int | None = 1
    ) -> Array:
        """Return a column of scores for each row of weights.

        Only X and the offset of `rows` are used.
        """
        features = self.features(rows.X.shape[1])

        def score(block: Block) -> list[Array]:
            require_finite_values(block.X, names)
            return [features(block).scores(self.weights)]

        source = MemorySource(rows, n_jobs)
        source.row_size = features.row_size(source)
        with nullcontext() if source.is_small else serial_blas():
            return np.concatenate(source.total(score))

    def tally(self, baseline: Array, block: Block) -> Tally | None:
        block = block.counted()
        if not len(block):
            return None
        return self.family.tally(self.scores(block), block, baseline)


def unlabelled(X: Storage, offset: Array | None = None) -> Block:
    """Return a block of rows to predict for, whose targets are left unset."""
    return Block(X, np.empty(X.shape[0]), offset=offset)

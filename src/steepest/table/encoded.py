"""The rows encoded once, for the whole fit and for each fold that would encode them alike."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from steepest.data.design import NARROW, Design
from steepest.data.moments import Moments
from steepest.data.source import Source
from steepest.fitting.validation.folds import Folds
from steepest.formula.encoder import Encoder
from steepest.table.dataset import Dataset


@dataclass(frozen=True)
class Encoded:
    dataset: Dataset
    encoder: Encoder
    folds: Folds  # of the encoded rows. For least squares, they have their moments

    @classmethod
    def of(cls, dataset: Dataset, encoder: Encoder) -> Encoded | None:
        """Encode the rows once, or return None if each fold must learn its own terms."""
        folds, roles = dataset.folds, dataset.loaded.roles
        learns = dataset.has_gaps or roles.formula or dataset.has_calls or not dataset.columns
        has_labels = any(term.labels for term in encoder.terms)
        if learns or not folds.numbers or (has_labels and folds.excluded):
            return None
        folds = replace(folds, source=dataset.encoded(encoder, folds.source))
        if dataset.recipe.is_least_squares and len(encoder.names) < NARROW:
            folds = folds.with_moments(folds.source)
        return cls(dataset, encoder, folds)

    def whole(self) -> Design:
        return self._design(self.folds.training(), Moments.joined(self.folds.moments))

    def without(self, number: int) -> Design | None:
        """Return the design without one fold, or None if some level is only in that fold."""
        folds = self.folds
        others = (moments for k, moments in zip(folds.numbers, folds.moments) if k != number)
        design = self._design(folds.training(number), Moments.joined(others))
        for term in (term for term in self.encoder.terms if term.labels):
            shares = design.spread()[0][self.encoder.groups[term.name]]
            has_every_level = len(term.labels) == len(shares) or shares.sum() < 1 - 1e-12
            if not (has_every_level and np.all(shares > 1e-12)):
                return None
        return design

    def _design(self, training: Source, moments: Moments | None) -> Design:
        design = self.dataset.design_of(self.encoder, training).named(self.encoder.names)
        return design.with_moments(moments) if moments else design

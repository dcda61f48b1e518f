"""A model that has been trained on some of a dataset's rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from steepest.data.design import Design
from steepest.data.source import Source
from steepest.fitting.effects.absorbed import Absorbed
from steepest.fitting.mixed.marginal import Marginal
from steepest.fitting.outcome import Fit
from steepest.fitting.reml import Reml
from steepest.fitting.two_stages import TwoStages
from steepest.formula.encoder import Encoder
from steepest.inference.inference import Inference
from steepest.inference.instruments import InstrumentedInference
from steepest.inference.joint import inference_class
from steepest.inference.marginal import MarginalInference
from steepest.notes import Note
from steepest.table.dataset import Dataset
from steepest.table.error_options import error_options
from steepest.table.scorer import Scorer


@dataclass(frozen=True)
class Trained:
    encoder: Encoder
    design: Design
    fit: Fit
    rows: Source  # the parsed rows that took part
    absorbed: Absorbed | None = None
    aliased: Sequence[str] = ()  # the terms that were left out because earlier ones determine them
    reml: Reml | None = None  # if some terms have penalties of their own
    stages: TwoStages | None = None  # if some have instruments. `design` is then the second stage's

    @property
    def scorer(self) -> Scorer:
        predictor = self.fit.predictor
        if not self.absorbed:
            return Scorer(self.encoder, predictor)
        weights = np.append(predictor.weights[0, :-1], self.absorbed.intercept)[None]
        return Scorer(self.encoder, replace(predictor, weights=weights), self.absorbed.all_effects)

    @property
    def scorer_in_fold(self) -> Scorer:
        """Return a scorer with only the fixed effects that were estimated.

        A level may be constant in a fold only because the rows that vary are held out.
        """
        return replace(self.scorer, effects=self.absorbed.effects if self.absorbed else None)

    @property
    def size(self) -> int:
        """Return the number of coefficients, with any fixed effects in place of the intercept."""
        return self.fit.weights.size + (self.absorbed.rank - 1 if self.absorbed else 0)

    def inference(self, dataset: Dataset) -> Inference:
        options = error_options(dataset, self.encoder, self.absorbed)
        if self.stages:
            return InstrumentedInference(self.stages, self.design, self.fit, options, self.absorbed)
        reml, classes = self.reml, dataset.classes
        if reml and not self.absorbed and (marginal := Marginal.of_shrunk_labels(reml)):
            return MarginalInference(self.design, self.fit, classes, options, reml, marginal)
        kind = inference_class(self.fit)
        return kind(self.design, self.fit, classes, options, self.absorbed, reml)

    def notes(self) -> Iterator[Note]:
        """Yield what the user should know of this kind of model's estimates."""
        return iter(())

    @property
    def freedoms(self) -> dict[str, float]:
        """Return the effective degrees of freedom of each term that has a penalty of its own."""
        return self.reml.by_term() if self.reml else {}

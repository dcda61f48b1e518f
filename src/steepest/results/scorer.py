"""From parsed rows to scores."""

from __future__ import annotations

from dataclasses import dataclass, replace

from steepest.data.block import Array, Block
from steepest.families.metrics import Tally
from steepest.model.levels import Effects
from steepest.model.prediction import Predictor
from steepest.terms.encoder import Encoder


@dataclass(frozen=True)
class Scorer:
    encoder: Encoder
    predictor: Predictor
    effects: Effects | None = None

    def encoded(self, block: Block) -> Block:
        """With any fixed effects added to its offset."""
        block = self.encoder.for_prediction(block)
        if not self.effects:
            return block
        return replace(
            block, offset=self.effects.of(block) + (0.0 if block.offset is None else block.offset)
        )

    def scores(self, block: Block) -> Array:
        return self.predictor.scores(self.encoded(block))

    def tally(self, baseline: Array, block: Block) -> Tally | None:
        block = block.counted()
        if not len(block):
            return None
        return self.predictor.family.tally(
            self.scores(block), block.y, block.weights, block.offset, baseline
        )

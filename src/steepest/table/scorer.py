"""From parsed rows to scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.storages.base import Storage
from steepest.families.metrics import Tally
from steepest.fitting.effects.levels import Effects
from steepest.fitting.prediction import Predictor
from steepest.formula.encoder import Encoder
from steepest.reading.formats.part import distinct


@dataclass(frozen=True)
class Scorer:
    encoder: Encoder
    predictor: Predictor
    effects: Effects | None = None

    def encoded(self, block: Block) -> Block:
        """Return the block encoded, with any fixed effects added to its offset."""
        block = self.encoder.for_prediction(block)
        if not self.effects:
            return block
        return replace(
            block, offset=self.effects.of(block) + (0.0 if block.offset is None else block.offset)
        )

    def scores(self, block: Block) -> Array:
        return self.predictor.scores(self.encoded(block))

    @cached_property
    def groups(self) -> dict[str, Array]:
        """Return the places of each term's coefficients. A `degree` adds products of terms."""
        encoder = self.encoder
        if self.predictor.degree == 1:
            return encoder.groups
        owners = {j: title for title, columns in encoder.groups.items() for j in columns.tolist()}
        by_title: dict[str, list[int]] = {}
        for k, factors in enumerate(self.predictor.features(len(encoder.names)).factors()):
            by_title.setdefault(":".join(dict.fromkeys(owners[j] for j in factors)), []).append(k)
        return {title: np.array(columns) for title, columns in by_title.items()}

    def parts(self, block: Block) -> dict[str, Array]:
        """Return each term's part, with a column for each score. The parts add up to `scores`."""
        weights = self.predictor.weights
        rows = self.encoder.for_prediction(block)
        X = self.predictor.features(rows.X.shape[1]).expand(rows.X)
        by_term = np.array(
            [parts_of(X, coefficients, list(self.groups.values())) for coefficients in weights]
        ).T
        others = {
            "offset": block.offset,
            "fixed effects": self.effects.of(block) if self.effects else None,
        }
        extra = {name: values[:, None] for name, values in others.items() if values is not None}
        names = distinct(["intercept", *self.groups, *extra])
        return dict(
            zip(names, [np.tile(weights[:, -1], (len(block), 1)), *by_term, *extra.values()])
        )

    def tally(self, baseline: Array, block: Block) -> Tally | None:
        block = block.counted()
        if not len(block):
            return None
        return self.predictor.family.tally(self.scores(block), block, baseline)


def parts_of(X: Storage, coefficients: Array, groups: Sequence[Array]) -> Array:
    """Return what each group of columns adds to each row's score."""
    columns = np.concatenate([np.empty(0, np.intp), *groups])
    owners = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    spread = sparse.csr_array((coefficients[columns], (columns, owners)), (X.shape[1], len(groups)))
    return np.asarray((X.csr() @ spread).toarray() if X.is_sparse else X.dense() @ spread)

"""Takes some of the training rows with their residuals, in which to look for patterns."""

from __future__ import annotations

from steepest.data.block import Array
from steepest.formula.terms.base import Column
from steepest.table.dataset import Dataset
from steepest.table.loading.sampling import sampled_rows
from steepest.table.trained import Trained

_MOST_STRAIGHT = 40  # columns


class Sample:
    """Some runs of the parsed training rows, and what the trained model leaves of their targets."""

    def __init__(self, dataset: Dataset, trained: Trained) -> None:
        self.trained, self.rows = trained, sampled_rows(trained.rows)
        used = {term.name for term in trained.encoder.terms}
        self.columns = [column for column in dataset.columns if column.reader.name in used]
        scores = trained.scorer.scores(self.rows)
        self.residuals = trained.fit.predictor.family.residuals(scores, self.rows)

    def values(self, place: int) -> Array:
        return self.rows.X.column(place)

    def straight_columns(self) -> list[Column]:
        """Return the first of the columns of numbers that are fitted as straight lines."""
        groups = self.trained.encoder.groups
        straight = []
        for column in self.columns:
            is_plain = not (column.call or column.reader.holds_labels)
            if is_plain and column.reader.name in groups:
                straight.append(column)
        return straight[:_MOST_STRAIGHT]

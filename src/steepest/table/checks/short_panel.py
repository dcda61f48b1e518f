"""Looks for a logistic model with too few rows for each of its fixed effects."""

from __future__ import annotations

from collections.abc import Iterator

from steepest.notes import Note, Option
from steepest.table.checks.evidence import Evidence

_SHORT_PANEL = 20  # rows for each fixed effect


def short_panel(evidence: Evidence) -> Iterator[Note]:
    """Warn of the bias that is known as the incidental parameter problem of Neyman and Scott."""
    trained = evidence.trained
    if trained.absorbed and trained.fit.recipe.family.classifies:
        rows = trained.design.targets.rows / trained.absorbed.rank
        if rows < _SHORT_PANEL:
            yield Note(
                f"With about {rows:.0f} rows for each fixed effect, logistic coefficients come out "
                f"too far from zero, very roughly by {1 / max(rows - 1, 1):.0%}.",
                "A linear model of the 0s and 1s has no such bias: {}.",
                (Option("model", "linear"),),
                topic="short panel",
            )

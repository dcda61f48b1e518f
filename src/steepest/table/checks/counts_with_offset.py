"""Looks for counts with an offset that were fitted by linear regression."""

from __future__ import annotations

from collections.abc import Iterator

from steepest.notes import Note, Option
from steepest.table.checks.evidence import Evidence


def counts_with_offset(evidence: Evidence) -> Iterator[Note]:
    """Suggest a Poisson model, since a formula pasted from R's `glm` leaves its family behind."""
    dataset = evidence.dataset
    is_default = not dataset.options.model and dataset.recipe.is_least_squares
    is_count = all(value >= 0 and value % 1 == 0 for value in dataset.counts.targets)
    if is_default and is_count and "offset" in dataset.loaded.parser.roles:
        yield Note(
            "The target looks like counts and the formula has an offset, but this is a linear "
            "regression.",
            "For a model of rates, pass {}.",
            (Option("model", "poisson"),),
            topic="formula",
        )

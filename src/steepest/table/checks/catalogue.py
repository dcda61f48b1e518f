"""Lists the checks that follow a fit's assessment, and runs them in order.

To add one, give it a file with a function that takes `Evidence` and yields notes, and put that
function in `CHECKS`. A note is shown as a caution if it has a severity, or if `ranking` lists its
topic.

Two checks, `rare_classes` and `leak`, need no assessment. The pipeline calls them itself, straight
after training.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from steepest.notes import Note
from steepest.table.checks.curves import curves
from steepest.table.checks.evidence import Evidence
from steepest.table.checks.false_quantities import false_quantities
from steepest.table.checks.flattering_folds import flattering_folds
from steepest.table.checks.missing_codes import missing_codes
from steepest.table.checks.near_dependence import near_dependence
from steepest.table.checks.short_panel import short_panel
from steepest.table.checks.skew import skew
from steepest.table.checks.worse_than_baseline import worse_than_baseline


class Check(NamedTuple):
    run: Callable[[Evidence], Iterator[Note]]
    unless: str | None = None  # it is skipped if an earlier check gave a note with this topic


CHECKS = (
    Check(missing_codes),
    Check(false_quantities),
    # A fitted 999 bends the residuals too, and has its own cure.
    Check(curves, unless="missing codes"),
    Check(skew, unless="missing codes"),
    Check(short_panel),
    Check(near_dependence),
    Check(worse_than_baseline),
    Check(flattering_folds),
)


def run_checks(evidence: Evidence) -> list[Note]:
    """Return the notes of the checks, in the order of `CHECKS`."""
    notes: list[Note] = []
    for check in CHECKS:
        topics = {note.topic for note in notes}
        if check.unless not in topics:
            notes.extend(check.run(evidence))
    return notes

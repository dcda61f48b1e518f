"""Lists the checks that follow a fit's assessment, and runs them in order.

To add one, give it a file with a function that takes `Evidence` and yields notes, and put that
function in `CHECKS`. A note is shown as a caution if it has a severity, or if `ranking` lists its
topic.

Two checks, `rare_classes` and `leak`, need no assessment. The pipeline calls them itself, straight
after training.
"""

from __future__ import annotations

from steepest.notes import Note
from steepest.table.checks.curves import curves
from steepest.table.checks.evidence import Evidence
from steepest.table.checks.held_shapes import held_shapes
from steepest.table.checks.near_dependence import near_dependence
from steepest.table.checks.proportionality import proportionality
from steepest.table.checks.short_panel import short_panel
from steepest.table.checks.skew import skew
from steepest.table.checks.worse_than_baseline import worse_than_baseline

CHECKS = (
    curves,
    held_shapes,
    skew,
    short_panel,
    proportionality,
    near_dependence,
    worse_than_baseline,
)


def run_checks(evidence: Evidence) -> list[Note]:
    return [note for check in CHECKS for note in check(evidence)]

"""Looks for whole numbers that were fitted as quantities, but are row numbers or codes."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
from scipy import special

from steepest.data.block import Array
from steepest.notes import Note, Option
from steepest.table.checks.evidence import Evidence
from steepest.table.checks.sample import Sample
from steepest.table.trained import Trained

_CODE_NAME = re.compile(
    r"(?i)(.*[\W_])?(zip|zipcode|postcode|fips|code|id|region|district|county|state|race|ethnicity|"
    r"occupation|industry|religion|marital|type|category|site|store|weekday|season|cluster)"
)
_STEP_NAME = re.compile(
    r"(?i)t|x|n|.*(time|day|week|month|year|quarter|period|trial|step|age|rank|order).*"
)


def false_quantities(evidence: Evidence) -> Iterator[Note]:
    """Give at most one note for each column, in the order of the columns."""
    dataset, sample = evidence.dataset, evidence.sample
    for column in sample.columns:
        name = column.reader.name
        profile = dataset.profile.column(column.place)
        is_plain = not column.call and name in sample.trained.encoder.groups
        if not (is_plain or column.is_automatic):
            continue
        if not column.reader.holds_amounts or profile.is_binary:
            continue
        if profile.low % 1 or profile.high % 1:
            continue
        values = sample.values(column.place)
        present = ~np.isnan(values)
        if (values[present] % 1).any():
            continue
        levels, places = np.unique(values[present], return_inverse=True)
        span = profile.high - profile.low + 1
        counts_rows = profile.low <= 1 and profile.rows <= span <= 1.3 * profile.rows
        if len(levels) == len(values) >= 20 and counts_rows:
            if len(sample.columns) > 1 and not (column.is_chosen or _STEP_NAME.fullmatch(name)):
                yield Note(
                    f"{name!r} looks like a row number, from {profile.low:.0f} to "
                    f"{profile.high:.0f}, but was fitted as a quantity.",
                    "Unless it measures something, pass {}.",
                    (Option("drop", name),),
                    columns=(name,),
                    topic="row numbers",
                )
        elif is_plain and 2 < len(levels) <= len(values) / 2:
            why = _why_codes(name, levels, places, sample, present)
            if not why:
                continue
            yield Note(
                f"{name!r} was fitted as a quantity, but its whole numbers may be codes: {why}.",
                "If they are, pass {}.",
                (Option("categorical", name),),
                columns=(name,),
                topic="integer codes",
            )


def _why_codes(
    name: str, levels: Array, places: Array, sample: Sample, present: Array
) -> str | None:
    """Return the reason to think that a column holds codes, or None if there is none."""
    if _CODE_NAME.fullmatch(name):
        return "its name suggests so"
    # Codes are mostly 1, 2, 3... or 101, 102, 103..., or they go up in tens.
    is_in_ones = levels[0] % 100 <= 1 and len(levels) > 0.7 * np.ptp(levels)
    is_in_tens = not (levels % 10).any()
    if not (is_in_ones or is_in_tens) or len(levels) > min(60, len(places) / 5):
        return None
    residuals = sample.residuals[present] - sample.residuals[present].mean()
    counts = np.bincount(places)
    means = np.bincount(places, residuals) / counts
    between = counts @ means**2
    total = residuals @ residuals
    extra = len(levels) - 2
    if not total > between > 0.1 * total:
        return None
    freedom = len(places) - len(levels)
    if special.fdtrc(extra, freedom, between / extra / ((total - between) / freedom)) > 1e-6:
        return None
    # A quantity's effect may curve, but it seldom turns back and forth.
    effects = means + _slope(sample.trained, name) * levels
    common = counts >= 5
    steps = np.diff(effects[common])
    noise = np.sqrt((total - between) / freedom / counts[common])
    signs = np.sign(steps[np.abs(steps) > 3 * np.hypot(noise[1:], noise[:-1])])
    turns = np.count_nonzero(np.diff(signs))
    turns_needed = 1 if len(levels) <= 4 else 2
    if turns >= turns_needed:
        return "its effect goes up and down from one value to the next"
    return None


def _slope(trained: Trained, name: str) -> float:
    """Return the prediction's slope in a column, or zero unless the prediction is the score."""
    fit = trained.fit
    if not fit.recipe.is_least_squares or not len(trained.encoder.groups[name]):
        return 0.0
    return float(fit.plain_weights[0, trained.encoder.groups[name][0]])

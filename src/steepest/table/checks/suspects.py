"""Looks for numbers that are fitted as quantities, but are not: codes and row numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

from steepest.data.block import Array, Block
from steepest.errors import counted
from steepest.notes import Note, Option
from steepest.reading.profile import Profile
from steepest.table.checks.sample import Sample
from steepest.table.dataset import Dataset
from steepest.table.trained import Trained

_HIGH_CODE = re.compile(r"9|9+[789]|9{2,}\.9+|8{3,}|7{3,}")
_LOW_CODE = re.compile(r"-([1-9]0*|9+[78]?(\.9+)?|8{2,}|7{2,}|32768)")
_CODE_NAME = re.compile(
    r"(?i)(.*[\W_])?(zip|zipcode|postcode|fips|code|id|region|district|county|state|race|ethnicity|"
    r"occupation|industry|religion|marital|type|category|site|store|weekday|season|cluster)"
)
_STEP_NAME = re.compile(
    r"(?i)t|x|n|.*(time|day|week|month|year|quarter|period|trial|step|age|rank|order).*"
)


def missing_codes(dataset: Dataset, profile: Profile) -> Iterator[Note]:
    """A value at one end of a column, far from the rest, that is spelt like a code."""
    numeric = [
        each
        for each in dataset.columns
        if each.reader.holds_amounts and each.reader.name not in dataset.loaded.roles.computed
    ]
    names = {each.place: each.reader.name for each in numeric}
    readers = dataset.loaded.parser.features
    names |= {
        j: readers[j].name
        for j in range(len(dataset.loaded.features), len(readers))
        if readers[j].holds_amounts
    }
    names = {j: name for name, j in {name: j for j, name in names.items()}.items()}
    ends = {j: (profile.low[j], profile.high[j]) for j in names}
    rows = dataset.folds.training()
    if dataset.target.holds_amounts and not dataset.classes:
        lows, highs = rows.total(_target_ends)
        names[-1], ends[-1] = dataset.target.name, (min(lows), max(highs))
    suspects = [
        (j, value)
        for j, pair in ends.items()
        for value, pattern in zip(pair, (_LOW_CODE, _HIGH_CODE))
        if pattern.fullmatch(f"{value:.15g}")
    ]
    if not suspects:
        return
    for (j, value), found in zip(suspects, rows.total(partial(_beside, suspects))):
        count, others, (lows, highs) = found[0], found[1], found[2:]
        if others >= 5 and _stands_apart(value, count, others, min(lows), max(highs)):
            yield Note(
                f"{names[j]!r} is {value:.15g} in {counted(count, 'row')}, while its other values "
                f"run from {min(lows):.6g} to {max(highs):.6g}. That looks like a code for a "
                "missing value, but it was fitted as a number.",
                "If it is one, pass {}.",
                (Option("na_values", f"{value:.15g}"),),
                columns=(names[j],),
                topic="missing codes",
            )


def _target_ends(block: Block) -> tuple[list[float], list[float]]:
    y = block.y[block.weights > 0]
    return [y.min(initial=np.inf)], [y.max(initial=-np.inf)]


def _beside(suspects: list[tuple[int, float]], block: Block) -> tuple[object, ...]:
    """For each: its count, and the count and the ends of the values that are not codes."""
    found, block = [], block.counted()
    for j, code in suspects:
        values = block.y if j < 0 else block.X.dense()[:, j]
        # Surveys have several codes in a row, such as 997, 998 and 999, or −7, −8 and −9.
        near = 2 if abs(code) >= 97 or -9 <= code <= -7 else 0
        others = values[np.abs(values - code) > near]
        ends = [others.min(initial=np.inf)], [others.max(initial=-np.inf)]
        found.append((int(np.count_nonzero(values == code)), len(others), *ends))
    return tuple(found)


def _stands_apart(code: float, count: int, others: int, low: float, high: float) -> bool:
    width, gap = high - low, max(low - code, code - high)
    if not width:  # a column with two values is fitted alike, whatever they are
        return False
    if code < 0 <= low and count > 1 and width > 10 and code != -1:
        return True
    if code == -1:  # a scale may well start there
        return low >= 0 and width > 10 and count >= max(3, 0.02 * others) and low > 0.01 * width
    if abs(code) <= 9:
        return count > 1 and gap >= max(3, 0.75 * width)
    return gap > (0.75 if count > 1 else 3) * width


def columns(dataset: Dataset, sample: Sample) -> Iterator[Note]:
    for column in sample.columns:
        name = column.reader.name
        found = dataset.profile.column(column.place)
        is_plain = not column.call and name in sample.trained.encoder.groups
        if not (is_plain or column.is_automatic):
            continue
        if not column.reader.holds_amounts or found.is_binary or found.low % 1 or found.high % 1:
            continue
        values = sample.values(column.place)
        present = ~np.isnan(values)
        if (values[present] % 1).any():
            continue
        levels, places = np.unique(values[present], return_inverse=True)
        counts_rows = (
            found.low <= 1 and found.rows <= found.high - found.low + 1 <= 1.3 * found.rows
        )
        if len(levels) == len(values) >= 20 and counts_rows:
            if len(sample.columns) > 1 and not (column.is_chosen or _STEP_NAME.fullmatch(name)):
                yield Note(
                    f"{name!r} looks like a row number, from {found.low:.0f} to {found.high:.0f}, "
                    "but was fitted as a quantity.",
                    "Unless it measures something, pass {}.",
                    (Option("drop", name),),
                    columns=(name,),
                    topic="row numbers",
                )
        elif (
            is_plain
            and 2 < len(levels) <= len(values) / 2
            and (why := _why_codes(name, levels, places, sample, present))
        ):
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
    if _CODE_NAME.fullmatch(name):
        return "its name suggests so"
    # Codes are mostly 1, 2, 3... or 101, 102, 103..., or they go up in tens.
    is_numbered = (levels[0] % 100 <= 1 and len(levels) > 0.7 * np.ptp(levels)) or not (
        levels % 10
    ).any()
    if not is_numbered or len(levels) > min(60, len(places) / 5):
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
    if turns >= (1 if len(levels) <= 4 else 2):
        return "its effect goes up and down from one value to the next"
    return None


def _slope(trained: Trained, name: str) -> float:
    """Of the prediction. It is taken as zero unless that is the score itself."""
    fit = trained.fit
    if not fit.recipe.is_least_squares or not len(trained.encoder.groups[name]):
        return 0.0
    return float(fit.plain_weights[0, trained.encoder.groups[name][0]])

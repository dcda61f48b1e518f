"""Looks for codes for a missing value, such as 999, that were fitted as numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from steepest.data.block import Block
from steepest.errors import counted
from steepest.notes import Note, Option
from steepest.table.checks.evidence import Evidence
from steepest.table.dataset import Dataset

_HIGH_CODE = re.compile(r"9|9+[789]|9{2,}\.9+|8{3,}|7{3,}")
_LOW_CODE = re.compile(r"-([1-9]0*|9+[78]?(\.9+)?|8{2,}|7{2,}|32768)")
_TARGET = -1  # stands for the target among the places of the columns


def missing_codes(evidence: Evidence) -> Iterator[Note]:
    """Say so if a value at one end of a column is far from the rest and spelt like a code."""
    dataset, profile = evidence.dataset, evidence.profile
    names = _columns_of_amounts(dataset)
    ends = {j: (profile.low[j], profile.high[j]) for j in names}
    rows = dataset.folds.training()
    if dataset.target.holds_amounts and not dataset.classes:
        lows, highs = rows.total(_target_ends)
        names[_TARGET] = dataset.target.name
        ends[_TARGET] = min(lows), max(highs)
    suspects = [
        (j, value)
        for j, pair in ends.items()
        for value, pattern in zip(pair, (_LOW_CODE, _HIGH_CODE))
        if pattern.fullmatch(f"{value:.15g}")
    ]
    if not suspects:
        return
    summaries = rows.total(partial(_beside, suspects))
    for (j, value), (count, others, lows, highs) in zip(suspects, summaries):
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


def _columns_of_amounts(dataset: Dataset) -> dict[int, str]:
    """Return the name of each column of amounts by its place, with no name given twice."""
    names = {}
    for column in dataset.columns:
        if column.reader.holds_amounts and column.reader.name not in dataset.loaded.roles.computed:
            names[column.place] = column.reader.name
    readers = dataset.loaded.parser.features
    for place in range(len(dataset.loaded.features), len(readers)):
        if readers[place].holds_amounts:
            names[place] = readers[place].name
    last_places = {name: place for place, name in names.items()}
    return {place: name for name, place in last_places.items()}


def _target_ends(block: Block) -> tuple[list[float], list[float]]:
    y = block.y[block.weights > 0]
    return [y.min(initial=np.inf)], [y.max(initial=-np.inf)]


def _beside(suspects: list[tuple[int, float]], block: Block) -> tuple[object, ...]:
    """Return each suspect's count, and the count and ends of the values that are not codes."""
    block = block.counted()
    summaries = []
    for j, code in suspects:
        values = block.y if j == _TARGET else block.X.dense()[:, j]
        # Surveys have several codes in a row, such as 997, 998 and 999, or −7, −8 and −9.
        near = 2 if abs(code) >= 97 or -9 <= code <= -7 else 0
        others = values[np.abs(values - code) > near]
        ends = [others.min(initial=np.inf)], [others.max(initial=-np.inf)]
        summaries.append((int(np.count_nonzero(values == code)), len(others), *ends))
    return tuple(summaries)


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
    if count > 1:
        return gap > 0.75 * width
    return gap > 3 * width

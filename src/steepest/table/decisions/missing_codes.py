"""Finds numbers such as −999 that stand for a missing value.

A candidate is spelt like a code and lies well outside its column's other values. The target then
has its say: a real value continues the trend of the others, and a missing one does not.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.source import Source
from steepest.data.storages.dense import Dense
from steepest.errors import InputError, counted
from steepest.notes import Note, Option, decision
from steepest.reading.profile import Profile
from steepest.table.loading.planning import Loaded

_PILE = 8  # rows. So many at one value, with none near it, need no wide gap to stand apart
_TARGET = -1  # stands for the target among the places of the columns
_NINES = [10**digits - less for digits in range(2, 11) for less in (1, 2, 3)]
_REPEATED = [int(digit * length) for digit in "78" for length in range(3, 9)]
_WITH_DECIMALS = [
    float(f"{'9' * whole}.{'9' * part}") for whole in range(2, 6) for part in (1, 2, 3)
]
_HIGH = [8, 9, *_NINES, *_REPEATED, *_WITH_DECIMALS]
_ROUND = [first * 10**zeros for first in (1, 2, 9) for zeros in range(2, 7)]
_CODES = np.unique([*_HIGH, *(-code for code in (*_HIGH, *_ROUND, 1, 7, 8, 77, 88, 999.25, 32768))])


class _Others(NamedTuple):
    """These sum up a column's values that are not spelt like codes, with their targets."""

    rows: float
    low: float
    high: float
    mean: float
    slope: float  # of the target in the column
    correlation: float
    target_mean: float
    target_spread: float

    def line_at(self, value: float) -> float:
        return self.target_mean + self.slope * (value - self.mean)


class _Candidate(NamedTuple):
    value: float
    rows: int
    target_mean: float


def missing_codes(loaded: Loaded, profile: Profile) -> tuple[dict[str, list[float]], list[Note]]:
    """Return the codes of each column that plainly has some, with a note of each decision.

    Stop where it is not plain, or where the column is the target or is in a written formula.
    """
    names = _columns_to_search(loaded, profile)
    codes, notes = {}, []
    summaries = loaded.source.total(partial(_summed, list(names))) if names else ()
    for (place, name), sums in zip(names.items(), summaries):
        others, candidates = _apart(*sums)
        verdicts = {
            candidate: _is_missing(candidate, others, place != _TARGET) for candidate in candidates
        }
        suspects = [candidate for candidate, verdict in verdicts.items() if verdict is not False]
        if not suspects:
            continue
        values = ",".join(f"{candidate.value:.15g}" for candidate in suspects)
        seen = (
            f"{name!r} is {values.replace(',', ' or ')} in "
            f"{counted(sum(candidate.rows for candidate in suspects), 'row')}, while its other "
            f"values run from {others.low:.6g} to {others.high:.6g}"
        )
        if None in verdicts.values() or not _is_ours(loaded, name):
            raise InputError(
                f"{seen}. That looks like a code for a missing value. If it is one, pass "
                f"--na-values {values}. If it is a real value, pass --numeric {name!r}."
            )
        codes[name] = [candidate.value for candidate in suspects]
        cause = f"{seen}, so that is read as missing."
        notes.append(decision(cause, "{} keeps it.", Option("numeric", name), columns=(name,)))
    return codes, notes


def with_gaps(loaded: Loaded, codes: Mapping[str, list[float]]) -> Source:
    readers = enumerate(loaded.parser.features)
    by_place = {place: codes[reader.name] for place, reader in readers if reader.name in codes}
    return loaded.source.map(partial(_blanked, by_place))


def _blanked(codes: Mapping[int, list[float]], block: Block) -> Block:
    X = block.X.dense().copy(order="K")
    for place, values in codes.items():
        X[np.isin(X[:, place], values), place] = np.nan
    return replace(block, X=Dense(X))


def _is_ours(loaded: Loaded, name: str) -> bool:
    roles = loaded.roles
    features = [feature for feature in roles.features if feature.name == name]
    return bool(features) and name not in roles.inputs and all(map(roles.is_left_to_us, features))


def _columns_to_search(loaded: Loaded, profile: Profile) -> dict[int, str]:
    """Return by their places the columns of amounts that begin or end with such a number."""
    roles, places = loaded.roles, {}
    for place, reader in enumerate(loaded.parser.features):
        if (
            reader.holds_amounts
            and np.isin([profile.low[place], profile.high[place]], _CODES).any()
        ):
            places[reader.name] = place
    target = loaded.parser.roles["target"]
    if target.holds_amounts and len(loaded.counts.targets) > 2:
        lows, highs = loaded.source.total(_target_ends)
        if np.isin([min(lows), max(highs)], _CODES).any():
            places[target.name] = _TARGET
    settled = {*roles.numbers, *roles.computed, *roles.only_tested}
    return {place: name for name, place in places.items() if name not in settled}


def _target_ends(block: Block) -> tuple[list[float], list[float]]:
    y = block.y[block.weights > 0]
    return [y.min(initial=np.inf)], [y.max(initial=-np.inf)]


def _summed(places: list[int], block: Block) -> tuple[object, ...]:
    """For each column, sum the rows and targets of each code, and the moments of the other rows."""
    block, summaries = block.counted(), []
    for place in places:
        values = block.y if place == _TARGET else block.X.column(place)
        nearest = np.minimum(np.searchsorted(_CODES, values), len(_CODES) - 1)
        is_code = _CODES[nearest] == values
        by_code = [
            np.bincount(nearest[is_code], part, len(_CODES)) for part in (None, block.y[is_code])
        ]
        is_other = ~is_code & ~np.isnan(values)
        rows = np.array([np.ones(is_other.sum()), values[is_other], block.y[is_other]])
        ends = [rows[1].min(initial=np.inf)], [rows[1].max(initial=-np.inf)]
        summaries.append((np.array(by_code), rows @ rows.T, *ends))
    return tuple(summaries)


def _apart(
    by_code: Array, products: Array, lows: list[float], highs: list[float]
) -> tuple[_Others, list[_Candidate]]:
    """Return the ordinary values' summary, and the codes that stand well outside their range."""
    rows, low, high = products[0, 0], min(lows), max(highs)
    means = products[0] / max(rows, 1)
    scatter = products / max(rows, 1) - np.outer(means, means)
    spreads = np.sqrt(np.maximum(scatter.diagonal(), 1e-300))
    correlation = float(np.clip(scatter[1, 2] / spreads[1] / spreads[2], -1, 1))
    slope = correlation * spreads[2] / spreads[1]

    candidates = [
        _Candidate(float(_CODES[k]), int(by_code[0, k]), by_code[1, k] / by_code[0, k])
        for k in np.flatnonzero(by_code[0])
    ]
    apart = []
    # A code that is near the others is one of them, and may bring the next one near too.
    for candidate in sorted(candidates, key=lambda candidate: abs(candidate.value - means[1])):
        if rows >= 5 and _stands_apart(candidate, low, high):
            apart.append(candidate)
        else:
            low, high = min(low, candidate.value), max(high, candidate.value)
    others = _Others(rows, low, high, means[1], slope, correlation, means[2], spreads[2])
    apart = [candidate for candidate in apart if _stands_apart(candidate, low, high)]
    # A survey's 8 means "don't know" only beside its 9.
    has_nine = any(candidate.value == 9 for candidate in apart)
    return others, sorted(candidate for candidate in apart if candidate.value != 8 or has_nine)


def _stands_apart(candidate: _Candidate, low: float, high: float) -> bool:
    code, width = candidate.value, high - low
    gap = max(low - code, code - high)
    if not width > 0:  # a column with two values is fitted alike, whatever they are
        return False
    if gap == 1 and code > 0:  # it is the next whole number, as the year 97 is after 96
        return False
    if code < 0 <= low and candidate.rows > 1 and width > 10:
        # A scale may well start at −1.
        return code != -1 or (candidate.rows >= 3 and low >= max(1, 0.01 * width))
    if abs(code) <= 9:
        return candidate.rows > 1 and gap >= max(3, 0.75 * width)
    if candidate.rows >= _PILE and gap >= 10:
        return gap > 0.25 * width
    return gap > (0.75 if candidate.rows > 1 else 3) * width


def _is_missing(candidate: _Candidate, others: _Others, has_trend: bool) -> bool | None:
    """Say whether a value that stands apart is a code for a gap, or None if that is not plain."""
    code, width = candidate.value, others.high - others.low
    edge = others.high if code > others.high else others.low
    is_far = abs(code - edge) > 3 * width
    is_trend_clear = has_trend and abs(others.correlation) * math.sqrt(others.rows) > 4
    # Both are measured from the average target, in the direction that the trend would take it.
    promised = abs(others.line_at(code) - others.target_mean)
    shown = (candidate.target_mean - others.target_mean) * np.sign(others.slope * (code - edge))
    noise = others.target_spread / math.sqrt(candidate.rows)
    is_trend_clear &= promised > 4 * noise
    if is_trend_clear and shown > promised / 2:
        return False
    at_edge = abs(others.line_at(edge) - others.target_mean)
    if is_far and is_trend_clear and code > 0 and shown > at_edge + 2 * noise:
        return None  # its rows go on past all the others, as they would along a curve
    if is_far or (code <= -7 and others.low >= 0):
        return True

    # A long tail may well be cut off at a round ceiling, or reach a price such as 999.
    has_long_tail = code > edge > 0 and edge - others.mean > 4 * (others.mean - others.low)
    if is_trend_clear and shown < 3 * noise:
        return True
    if has_long_tail or (is_trend_clear and shown > 4 * noise):
        return False
    return True if code in (-1, 8, 9) else None

"""Says which columns of some new rows differ from the training rows, and how.

A change counts only if it is both too large for chance and large enough to matter. The first
keeps a small batch quiet, and the second a huge one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from steepest.data.block import Array, Block
from steepest.data.lookup import Lookup
from steepest.errors import InputError
from steepest.table.questions.rows import AskedRows
from steepest.table.scenarios import Scenarios, Variable
from steepest.table.stored.schema import Saved
from steepest.table.stored.summaries import ColumnSummary

_FALSE_ALARMS = 0.04  # the chance of any, for fresh rows from the same source
_KINDS = 4  # of test on each column, which share that chance
_SHIFT = 0.07  # the share of the rows that must have moved. For a normal column, 0.18 deviations
_GAPS, _STRANGERS = 0.05, 0.02  # the same for gaps, and for new levels or values out of range


class Drift(NamedTuple):
    column: str
    has_drifted: bool
    size: float  # the share of the rows that its largest change involves
    p: float  # of that change, allowing for the number of tests
    change: str


class _Change(NamedTuple):
    size: float
    least: float
    p: float
    words: str


def drift_in(saved: Saved, source: object, options: Mapping[str, Any]) -> list[Drift]:
    """Return a verdict on each column, worst first."""
    if not saved.summaries:
        raise InputError(
            "This model keeps no summary of its training rows, as it has no named columns or an "
            "earlier steepest saved it. If so, fit it again."
        )
    rows = AskedRows(saved, source, {**options, "missing": "impute"}, None)
    scenarios = Scenarios(rows.scorer, rows.parser.features, saved.expressions, False)
    variables = {variable.name: variable for variable in scenarios.variables()}
    columns = [_Column(saved, summary, variables.get(summary.name)) for summary in saved.summaries]
    tallies = rows.total(lambda block: tuple(map(partial(_Column.tally, block=block), columns)))
    if tallies is None:
        raise InputError("There is no row to compare. Give some.")

    verdicts, tests = [], _KINDS * len(columns)
    for column, tally in zip(columns, tallies):
        changes = [c._replace(p=min(1.0, c.p * tests)) for c in column.changes(tally, rows)]
        alarms = [c for c in changes if c.p < _FALSE_ALARMS and c.size >= c.least]
        worst = max(alarms or changes, key=lambda change: change.size)
        words = "; ".join(change.words for change in alarms)
        verdicts.append(Drift(column.summary.name, bool(alarms), worst.size, worst.p, words))
    return sorted(verdicts, key=lambda verdict: (not verdict.has_drifted, -verdict.size))


class _Column:
    def __init__(self, saved: Saved, summary: ColumnSummary, variable: Variable | None) -> None:
        self.saved, self.summary, self.variable = saved, summary, variable
        self.effects = [effect.name for effect in saved.absorbed]
        levels = len(variable.levels) if variable else 0
        is_known = variable or summary.name in self.effects
        if not is_known or (not summary.edges and len(summary.counts) != levels):
            raise InputError(f"The model's summary of {summary.name!r} is damaged. Fit it again.")

    def tally(self, block: Block) -> Array:
        """Count the gaps, then the rows in each bin or level, with strangers before and after."""
        if self.variable:
            values = self.variable.values_in(block)
        else:
            assert block.absorbed is not None and self.saved.effects
            place = self.effects.index(self.summary.name)
            values = block.absorbed[:, place]
        is_gap = np.isnan(values)
        places: Array
        if self.summary.edges:
            places = np.searchsorted(self.summary.edges, values, "right")
        elif self.variable:
            places = Lookup(self.variable.codes).places(values) + 1
        else:
            assert self.saved.effects
            places = self.saved.effects.places(block)[place] >= 0
        counts = np.bincount(places[~is_gap], minlength=max(len(self.summary.counts), 1) + 2)
        return np.append(is_gap.sum(), counts)

    def changes(self, tally: Array, rows: AskedRows) -> Iterator[_Change]:
        summary, gaps, (below, *inside, above) = self.summary, tally[0], tally[1:]
        total, present, known = tally.sum(), tally[1:].sum(), summary.rows - summary.gaps
        now, before, p = _compared(gaps, total, summary.gaps, summary.rows)
        yield _Change(
            abs(now - before), _GAPS, p, f"{_share(now)} are gaps, against {_share(before)}"
        )
        if not present:
            return

        # A fresh row is beyond all the others about twice in as many rows as there were.
        usual = min(2 if summary.edges else summary.lone_levels, known)
        now, before, p = _compared(below + above, present, usual, known)
        if summary.edges:
            words = f"{_share(now)} are outside {self._shown(0)} to {self._shown(-1)}"
        else:
            words = f"{_share(now)} have new levels{self._examples(rows)}"
        yield _Change(max(now - before, 0.0), _STRANGERS, p, words)

        counts = np.array(inside)
        if summary.edges:
            counts[0], counts[-1] = counts[0] + below, counts[-1] + above
            yield self._shift(counts)
        elif summary.counts and counts.any():
            yield from self._levels(counts)

    def _shift(self, counts: Array) -> _Change:
        """Find the edge at which the shares below differ most, as Kolmogorov and Smirnov do."""
        before, now = (np.cumsum(part) / sum(part) for part in (self.summary.counts, counts))
        k = int(np.abs(now - before).argmax())
        size, rows = (
            float(abs(now[k] - before[k])),
            1 / (1 / counts.sum() + 1 / sum(self.summary.counts)),
        )
        words = "the levels' shares have changed"
        if self.summary.edges:
            how = "lower" if now[k] > before[k] else "higher"
            edge = self._shown(k + 1)
            words = f"{how}: {_share(now[k])} are below {edge}, against {_share(before[k])}"
        return _Change(size, _SHIFT, 2 * math.exp(-2 * rows * size**2), words)

    def _levels(self, counts: Array) -> Iterator[_Change]:
        assert self.variable
        trained = np.array(self.summary.counts)
        k = int(np.abs(counts / counts.sum() - trained / trained.sum()).argmax())
        now, before, p = _compared(counts[k], counts.sum(), trained[k], trained.sum())
        words = f"{_share(now)} are {self.variable.levels[k]!r}, against {_share(before)}"
        yield _Change(abs(now - before), _SHIFT, p * len(counts), words)
        if abs(now - before) < _SHIFT:  # many small levels can move together
            yield self._shift(counts)

    def _shown(self, place: int) -> str:
        edge = self.summary.edges[place]
        if self.variable and self.variable.reader.kind == "date":
            return str(np.datetime64(round(edge * 86400), "s").astype("datetime64[D]"))
        return f"{edge:.8g}"

    def _examples(self, rows: AskedRows) -> str:
        if not self.variable:
            return ""
        known, labels = set(self.variable.codes.tolist()), rows.labels(self.summary.name).items()
        names = [repr(name) for code, name in labels if not (code in known or math.isnan(code))]
        return f", such as {', '.join(names[:3])}" if names else ""


def _compared(count: int, rows: int, earlier: int, earlier_rows: int) -> tuple[float, float, float]:
    """Return two shares, and Fisher's exact p of so large a difference."""
    chances = stats.hypergeom(rows + earlier_rows, count + earlier, rows)
    p = 2 * min(chances.cdf(count), chances.sf(count - 1))
    return count / rows, earlier / earlier_rows, float(p)


def _share(share: float) -> str:
    return f"{share:.0%}" if not 0 < share < 0.01 else f"{share:.2%}"

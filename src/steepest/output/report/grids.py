"""The values of a column at which a picture asks the model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axis import Axis

from steepest.data.block import Array, Block
from steepest.output.naming import title_of
from steepest.output.pictures.common import literal
from steepest.output.report.pictures import mark_dates
from steepest.table.scenarios import Variable
from steepest.table.stored.schema import Saved

_MOST_LEVELS = 16


class Grid(NamedTuple):
    variable: Variable
    values: Array  # at which the model is asked
    labels: list[str]  # of those, if they are levels
    seen: Array  # in the rows
    title: str

    @classmethod
    def of(
        cls, saved: Saved, variable: Variable, rows: Block, points: int, trim: float = 0.0
    ) -> Grid:
        title = title_of(saved, variable.name)
        seen = rows.X.dense()[:, variable.place]
        seen = seen[~np.isnan(seen)] if not np.isnan(seen).all() else np.zeros(1)
        if not variable.levels:
            values = np.unique(seen)
            if len(values) > 2:
                low, high = np.quantile(seen, [trim, 1 - trim])
                low, high = (low, high) if low < high else values[[0, -1]]
                values = np.linspace(low, high, points)
            return cls(variable, values, [], seen, title)
        codes, ordered = variable.codes, np.sort(seen)
        counts = np.searchsorted(ordered, codes, "right") - np.searchsorted(ordered, codes)
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        return cls(variable, codes[shown], [variable.levels[k] for k in shown], seen, title)

    @property
    def name(self) -> str:
        return literal(self.title)

    @property
    def places(self) -> Array:
        """Return the position of each value along an axis."""
        return np.arange(len(self.values)) if self.labels else self.values

    def shown(self, value: float) -> str:
        is_date = self.variable.reader.is_time
        return str(np.datetime64(int(value), "D")) if is_date else f"{value:,.4g}"

    def mark(self, axis: Axis, longest: int = 24) -> None:
        if self.labels:
            shown = (
                label
                if len(label) <= longest
                else f"{label[: longest // 2]}…{label[1 - longest // 2 :]}"
                for label in self.labels
            )
            axis.set_ticks(self.places, list(map(literal, shown)), fontsize="small")
        elif self.variable.reader.is_time:
            mark_dates(axis)
        elif len(self.values) <= 2:
            axis.set_ticks(self.values)

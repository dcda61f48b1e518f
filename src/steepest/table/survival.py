"""A Cox model's chance that a row is still without its event, at given times."""

from __future__ import annotations

import numpy as np

from steepest.data.block import Array, Block
from steepest.errors import InputError, counted
from steepest.table.stored.schema import Saved


class Survival:
    def __init__(self, saved: Saved, times: object) -> None:
        """Without `times`, they are ten that divide the training rows' events evenly."""
        if not (saved.comparisons and saved.comparisons.hazards):
            raise InputError(
                f"{saved.predictor.family.title} has no times. Survival curves need a formula such "
                "as 'Surv(time, event) ~ x'."
            )
        hazards = saved.comparisons.hazards
        if times is None:
            times = np.unique(np.quantile(hazards.times, np.arange(1, 11) / 10, method="lower"))
        self.times = _checked(times)
        self.places = {tuple(key): place for place, key in enumerate(hazards.keys)}
        self.logs = np.vstack([hazards.at(self.times), np.full(len(self.times), np.nan)])
        self.unknown_strata = self.too_late = 0

    def of(self, rows: Block, scores: Array) -> Array:
        """Return a column for each time. It is NaN where the training rows say nothing."""
        places = np.zeros(len(rows), np.intp)
        if rows.stratum is not None:
            places[:] = [self.places.get(tuple(key), -1) for key in rows.stratum.tolist()]
        logs = self.logs[places]
        self.unknown_strata += int(np.count_nonzero(places < 0))
        self.too_late += int(np.count_nonzero(np.isnan(logs).any(axis=1) & (places >= 0)))
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(-np.exp(logs + scores)))

    @property
    def notes(self) -> list[str]:
        causes = {
            "in a stratum that had no event in training": self.unknown_strata,
            "at a time past the training rows' follow-up": self.too_late,
        }
        return [
            f"There is no chance of survival for {counted(rows, 'row')} {why}."
            for why, rows in causes.items()
            if rows
        ]


def _checked(times: object) -> Array:
    try:
        values = np.atleast_1d(
            np.array(times.split(",") if isinstance(times, str) else times, float)
        )
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise InputError(f"--times must be numbers, such as 180,365, and not {times!r}.")
    return values

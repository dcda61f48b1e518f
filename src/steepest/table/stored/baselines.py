"""The fields of a model file that hold thresholds, strata and baseline hazards."""

from __future__ import annotations

from typing import Annotated

import msgspec
import numpy as np

from steepest.data.block import Array
from steepest.reading.label_reader import LabelReader
from steepest.reading.labellings import AnyLabelling


class Thresholds(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    values: list[float]
    # A root of their covariance, whose columns are those of the weights' root in `Uncertainty`.
    root: list[list[float]] = []

    def suits(self, classes: int, columns: int) -> bool:
        is_rising = len(self.values) == classes - 1 and bool((np.diff(self.values) > 0).all())
        return is_rising and list(map(len, self.root)) in ([], [columns] * len(self.values))


class StratumColumn(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    labelling: AnyLabelling

    def reader(self) -> LabelReader:
        return LabelReader(self.name, labelling=self.labelling, is_key=True)


class Hazards(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The cumulative hazard of a row whose score is 0, as a run of steps for each stratum."""

    keys: list[list[float]]  # of each stratum, with one for each of its columns
    steps: list[Annotated[int, msgspec.Meta(ge=1)]]  # how many each stratum has
    ends: list[float]  # of each stratum's follow-up
    times: list[float]
    logs: list[float]  # of the cumulative hazard, from each time on

    def suits(self, columns: int) -> bool:
        return (
            0 < len(self.keys) == len(self.steps) == len(self.ends)
            and sum(self.steps) == len(self.times) == len(self.logs)
            and all(len(key) == columns for key in self.keys)
        )

    def at(self, times: Array) -> Array:
        """Return each stratum's log cumulative hazards, which are NaN past its follow-up."""
        cuts = np.cumsum(self.steps)[:-1]
        runs = zip(np.split(np.array(self.times), cuts), np.split(np.array(self.logs), cuts))
        logs = [np.append(-np.inf, own)[np.searchsorted(at, times, "right")] for at, own in runs]
        return np.where(times <= np.array(self.ends)[:, None], logs, np.nan)


class Comparisons(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Says which rows a Cox or conditional logistic model compares with each other."""

    start: str | None
    stop: str | None
    strata: list[StratumColumn]
    events: int  # in the training rows that had others to be compared with
    informative_strata: int
    hazards: Hazards | None = None

    @property
    def times(self) -> dict[str, str]:
        roles = {"start": self.start, "stop": self.stop}
        return {role: name for role, name in roles.items() if name is not None}

"""The column after the bar of a random effect, such as `g` in `(1 + t | g)`."""

from __future__ import annotations

from typing import ClassVar

import msgspec

from steepest.formula.terms.base import Column, Term
from steepest.formula.terms.shrunk import Shrunk
from steepest.reading.profile import ColumnProfile

GROUP = "(group)"  # a function that no formula can spell


class Group(Shrunk, tag="group", frozen=True):
    covariance: int = 0  # numbers the formula's random terms, each of which has its own
    # For the first column of `a:b`: the combinations in the training rows, with a row of levels'
    # places for each column.
    combinations: list[list[int]] = msgspec.field(default_factory=list)

    functions: ClassVar = {GROUP: ("covariance",)}
    is_grouping: ClassVar = True

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        assert column.call
        levels = super().learn(column, profile)
        return msgspec.structs.replace(levels, covariance=int(column.call.settings["covariance"]))

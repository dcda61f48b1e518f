"""The kinds of standard error that a user can ask for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral

from steepest.arguments import is_flag, is_number, is_word, require
from steepest.data.block import Array
from steepest.errors import InputError
from steepest.fitting.effects.absorbed import Absorbed
from steepest.inference.clusters import Clustered, Grouping, key_in
from steepest.inference.sandwich import ROBUST_KINDS, Sandwich, Unequal
from steepest.inference.serial import MAX_LAGS, NeweyWest
from steepest.inference.weights import WEIGHT_KINDS

_MOST_FOR_LEVERAGE = 50_000_000  # entries of the root of the fixed effects' covariance
_MOST_UNASKED = 2e7  # multiplications, for the leverages of fixed effects


@dataclass(frozen=True)
class ErrorOptions:
    """What the user asked for, and what is known of how the rows came about."""

    robust: bool | str = False
    weight_kind: str | None = None
    hac: int | None = None
    clusters: Sequence[str] = ()  # the names of the columns of `Block.cluster`
    class_weights: Array | None = None
    classical: bool = False
    groupings: Sequence[Grouping] = ()  # by which the rows may be alike
    time: str | None = None  # the name of `Block.time`
    is_ordered: bool = False  # whether the user said that the rows come in the order of time
    is_weight_kind_ours: bool = False  # whether it was worked out, and not given
    settled: Sandwich | None = None  # the one that was chosen for another fit of the same rows
    is_selected: bool = False  # whether the terms were chosen by looking at these rows

    def __post_init__(self) -> None:
        robust, hac = self.robust, self.hac
        usable = is_flag(robust) or is_word(robust, *ROBUST_KINDS)
        require(usable, "robust", robust, f"True, False or one of {list(ROBUST_KINDS)}")
        usable = self.is_weight_kind_ours or is_word(self.weight_kind or "count", *WEIGHT_KINDS)
        require(usable, "weight_kind", self.weight_kind, f"one of {list(WEIGHT_KINDS)}")
        require(is_flag(self.classical), "classical", self.classical, "True or False")
        usable = hac is None or (isinstance(hac, Integral) and is_number(hac, 0, MAX_LAGS))
        require(usable, "hac", hac, f"a whole number of lags from 0 to {MAX_LAGS:,}")
        if len(self.clusters) > 2 or (self.clusters and hac is not None):
            raise InputError(
                "Errors can be clustered one way or two, or be Newey and West's. Choose one of "
                "those."
            )
        if self.classical and (self.names_a_sandwich or self.weight_kind == "sampling"):
            raise InputError(
                "--classical errors cannot also be robust, clustered or serial, or allow for "
                "sampling weights. Leave one of them out."
            )

    @property
    def names_a_sandwich(self) -> bool:
        return bool(self.robust or self.clusters or self.hac is not None or self.settled)

    @property
    def names_variances(self) -> bool:
        """Say whether the user has told how the rows vary, by giving their precisions."""
        return self.weight_kind == "precision" and not self.is_weight_kind_ours

    def sandwich(self, absorbed: Absorbed | None, is_scaled: bool) -> Sandwich:
        """Return the sandwich that was named. A plain robust one is HC1 if it `is_scaled`."""
        rank = absorbed.rank if absorbed else 0
        if self.settled:
            return self.settled
        if self.clusters:
            groupings = [
                Grouping(name, partial(key_in, "cluster", k))
                for k, name in enumerate(self.clusters)
            ]
            return Clustered(groupings, absorbed.levels.sizes if absorbed else ())
        if self.hac is not None:
            return NeweyWest(int(self.hac), self.time, rank)
        if not isinstance(self.robust, str):
            return Unequal("HC1" if is_scaled or absorbed else "HC0", rank)
        if not (absorbed and Unequal(self.robust).uses_leverage):
            return Unequal(self.robust, rank)
        if absorbed.shared_levels * absorbed.levels.count > _MOST_FOR_LEVERAGE:
            raise InputError(
                "HC2 and HC3 need each row's leverage. For that, the number of all levels "
                "times the number outside the largest fixed effect can be at most "
                f"{_MOST_FOR_LEVERAGE:,}. Use HC1."
            )
        return Unequal(self.robust, rank, absorbed.variances)


def best_robust(absorbed: Absorbed | None, has_leverages: bool, rows: int) -> Unequal:
    """Return HC3, which holds in small samples, or HC1 where leverages cannot be had cheaply."""
    if not absorbed:
        return Unequal("HC3" if has_leverages else "HC1")
    work = absorbed.shared_levels * max(rows, absorbed.shared_levels * absorbed.levels.count / 20)
    if has_leverages and work <= _MOST_UNASKED:
        return Unequal("HC3", absorbed.rank, absorbed.variances)
    return Unequal("HC1", absorbed.rank)

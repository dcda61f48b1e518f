"""What the rest of steepest may ask of a term.

A term stands for one column of the table, and may fill several columns of X. Its fields are what
it learnt from the training rows, and are saved in the model file as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np

from steepest.arguments import is_number, require
from steepest.data.block import Array, Block
from steepest.errors import InputError
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.pieces import Piece
from steepest.notes import Note
from steepest.reading.columns import Reader
from steepest.reading.profile import ColumnProfile
from steepest.reading.spellings import Spellings
from steepest.reading.symbols import Symbol

MISSING = "(missing)"


@dataclass(frozen=True)
class Call:
    """A call of a function in a formula, such as `ns(age, df=4)`."""

    written: str
    function: str
    settings: Mapping[str, Any]
    sides: int = 0  # of the surface, if it is one side of one

    @property
    def is_axis(self) -> bool:
        return bool(self.sides)

    def whole(self, name: str, default: int | None, least: int, most: int) -> int:
        value = self.settings.get(name, default)
        usable = is_number(value, least, most) and value % 1 == 0
        require(
            usable, f"In {self.written}, {name}", value, f"a whole number from {least} to {most}"
        )
        return int(value)


@dataclass(frozen=True)
class Column:
    """A column of the table, and what is known of it from all the rows."""

    reader: Reader
    place: int  # in the parsed blocks
    spellings: Spellings
    labels: Mapping[float, str]  # the usual spelling of each code, if it holds labels
    is_chosen: bool  # whether the user asked for it by name
    call: Call | None = None  # if a formula says what to make of it
    order: Sequence[str] = ()  # its levels, in the order that was declared or that they sort in
    set_aside: Sequence[Array] = ()  # its values in the rows that were dropped for a gap
    values: Callable[[], Array] = lambda: np.empty(0)  # those of the training rows, without gaps
    texts: Callable[[], list[str]] = list  # the same, if it holds free text
    spelt: str = ""  # how a formula writes it
    is_told_labels: bool = False  # whether the user said that it is labels
    is_automatic: bool = False  # whether --auto decides what becomes of it
    counts_copies: bool = False  # whether a row's weight is how many of `values` it gives


class Oddity(NamedTuple):
    """New rows that differ from the training rows in one way."""

    kind: str
    rows: int
    examples: tuple[str, ...] = ()


class Term(msgspec.Struct, frozen=True, dict=True, tag_field="kind", forbid_unknown_fields=True):
    name: str
    has_missing: bool  # whether a column of X marks the rows that lack a value

    # The functions by which a formula asks for it, each with the names of its settings in order.
    functions: ClassVar[dict[str, tuple[str, ...]]] = {}
    reads_labels: ClassVar[bool] = False
    takes_labels: ClassVar[bool] = False  # whether a column may be labels, though it need not be
    reads_text: ClassVar[bool] = False
    is_penalised: ClassVar[bool] = False
    is_grouping: ClassVar[bool] = False  # whether it follows the bar of a random effect

    @property
    def title(self) -> str:
        """Return what a formula calls the term. `name` is that of the column which it reads."""
        return self.name

    @property
    def labels(self) -> Sequence[str]:
        """Return the term's levels, if it has any."""
        return ()

    @property
    def is_switch(self) -> bool:
        """Return whether the term's column held only 0 and 1, with no values between them."""
        return False

    def is_unseen(self, values: Array) -> Array:
        """Mark the values that are no level of the training rows, if the term shrinks levels."""
        return np.zeros(len(values), bool)

    @property
    def magnitude(self) -> float:
        """Return about how large the term's columns of X get."""
        return 1.0

    def spans(self, other: Term) -> bool:
        """Return whether the term's columns can make any effect that those of `other` can."""
        return other.title == self.title and type(other) is type(self)

    @classmethod
    def learn(cls, column: Column, profile: ColumnProfile) -> Term:
        raise NotImplementedError

    def reader(self) -> Reader:
        """Return the reader of the term's column in new rows."""
        raise NotImplementedError

    @property
    def own_names(self) -> list[str]:
        """Return the names of the term's columns in X, without the one that marks gaps."""
        raise NotImplementedError

    @property
    def names(self) -> list[str]:
        return [*self.own_names, f"{self.name}={MISSING}"] if self.has_missing else self.own_names

    @property
    def widths(self) -> list[int]:
        """Return the width of each piece that `encode` gives."""
        return [piece.width for piece in self.encode(np.zeros(1))]

    @property
    def binary_columns(self) -> list[bool]:
        """Return, for each of `names`, whether it takes only two values."""
        return [True] * len(self.names)

    def without_baseline(self) -> Self | None:
        """Return the term with columns that add up to 1, to stand in for an intercept.

        Return None if it cannot have such columns.
        """
        return None

    @property
    def is_identity(self) -> bool:
        """Return whether values with no gaps go into X just as they are."""
        return False

    def cells(self, parsed: Block, place: int) -> Array:
        """Return the term's column of a parsed block, in the form that `encode` takes."""
        return parsed.X.column(place)

    def pieces(self, parsed: Block, place: int) -> list[Piece]:
        """Encode the term's column of a parsed block."""
        return self.encode(self.cells(parsed, place))

    def encode(self, values: Array) -> list[Piece]:
        """Return the term's columns of X, in the order of `names`. A gap in `values` is NaN."""
        raise NotImplementedError

    def exported(self, column: Symbol) -> Basis:
        """Return the columns of X that `encode` gives, as expressions."""
        raise InputError(
            f"The term {self.title} cannot be exported. Fit without it, by --drop or a --formula."
        )

    def describe(self, column: Column, profile: ColumnProfile) -> Iterator[Note]:
        """Yield the decisions about this column that the user should know about."""
        return iter(())

    def oddities(self, values: Array, spellings: Spellings) -> Iterator[Oddity]:
        if not self.has_missing:
            yield Oddity("missing", int(np.isnan(values).sum()))

    def is_usual(self, value: float) -> bool:
        """Say quickly whether one value is sure to have no `oddities`."""
        return value in self._codes

    @cached_property
    def _codes(self) -> set[float]:
        return set(map(self.reader().code, self.labels))

    def describe_oddity(self, oddity: Oddity) -> str:
        raise NotImplementedError

    def mentions(self, cells: set[str]) -> bool:
        """Return whether any cell is plainly one of its values, and so not a column's name."""
        return False

    @property
    def is_complete(self) -> bool:
        """Return whether the fields make sense. In a damaged file, they may not."""
        return bool(self.names)

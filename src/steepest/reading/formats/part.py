"""What every format gives: named columns, a chunk of rows at a time."""

from __future__ import annotations

import codecs
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pyarrow as pa

from steepest.arguments import is_flag, is_word, require
from steepest.data.storages.base import Storage
from steepest.errors import InputError

MAX_COLUMNS = 50_000
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass
class ReadOptions:
    """None leaves a matter to be worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int | None = None
    drop_lines: Sequence[int] = ()
    sheet: str | int | None = None
    date_format: str | None = None
    na_values: Sequence[str] = ()
    quote: str | None = None

    def __post_init__(self) -> None:
        mark = self.separator = _SEPARATORS.get(str(self.separator), self.separator)
        usable = mark is None or (isinstance(mark, str) and len(mark) == 1 and mark not in '"\n\r')
        require(usable, "--separator", mark, "one character, 'tab' or 'space'")
        usable = self.decimal is None or is_word(self.decimal, ".", ",")
        require(usable, "--decimal", self.decimal, "'.' or ','")
        require(self.header is None or is_flag(self.header), "header", self.header, "True or False")
        self.quote = "none" if self.quote in ("", False) else self.quote
        usable = self.quote is None or is_word(self.quote, "none", '"', "'")
        require(usable, "--quote", self.quote, "none, or a single or double quotation mark")
        skip = self.skip_rows
        usable = skip is None or (isinstance(skip, Integral) and skip >= 0)
        require(usable, "--skip-rows", skip, "a whole number from 0")
        lines = listed(self.drop_lines)
        require(all(map(str.isdecimal, lines)), "--drop-lines", self.drop_lines, "line numbers")
        self.drop_lines, self.na_values = [int(line) for line in lines], listed(self.na_values)
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"--encoding {self.encoding} is unknown. Try cp1252 or utf-16."
            ) from None
        self.encoding = codecs.lookup(self.encoding).name


def listed(items: object) -> list[str]:
    """From a list, from one item, or from text with commas between the items."""
    if isinstance(items, str):
        items = items.split(",")
    each = () if items is None else items if isinstance(items, Iterable) else [items]
    return [text for item in each if (text := str(item).strip())]


@dataclass(frozen=True)
class Cells:
    columns: dict[int, pa.Array]  # by their place in the part
    lines: np.ndarray  # where each row is, for messages
    origin: str  # "data.csv, line"
    blank: Sequence[int] = ()  # the lines of empty rows, which were passed over
    sparse: Storage | None = None  # the values of a LIBSVM file

    def place(self, row: int) -> str:
        return f"{self.origin} {self.lines[row]}"

    def only(self, place: int) -> Cells:
        """Just this column, at place 0."""
        return Cells({0: self.columns[place]}, self.lines, self.origin)

    def rows(self, kept: np.ndarray) -> Cells:
        columns = {j: column.filter(kept) for j, column in self.columns.items()}
        sparse = self.sparse and self.sparse.rows(kept)
        return replace(self, columns=columns, lines=self.lines[kept], sparse=sparse)


# Parses the columns asked for, on any thread. True marks one whose text is expected to be numbers.
Chunk = Callable[[Mapping[int, bool]], Cells]


class Part(ABC):
    """One file, sheet or frame."""

    name: str
    names: list[str]
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()  # notes on cells that may not be what the user thinks
    number = 0  # its place among the table's parts
    has_header = True
    is_sparse = False
    is_on_cluster = False  # whether its `pieces` are Dask tasks that make them
    is_typed = False  # whether a program wrote it, so that it has no titles or totals
    separator = ","
    row_word = "line"  # what a message calls the place of a row

    def read_as_trained(self, was_text: Mapping[str, bool]) -> None:  # noqa: B027
        """For a format that can give a column either as codes or as their labels."""

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]: ...

    def read_first_row(self, as_header: bool) -> None:  # noqa: B027
        """Overrule the guess at whether there is a header, in a format that leaves one."""

    def first_row(self) -> Sequence[str]:
        return self.names

    def pieces(self) -> Sequence[Part]:
        """Parts with the same rows between them, for workers to read side by side."""
        return [self]

    def name_columns(self, names: Iterable[str]) -> None:
        given = [" ".join(name.split()) or f"column{j}" for j, name in enumerate(names, 1)]
        require_few_columns(len(given), self.name)
        self.names = distinct(given)
        for old, new in zip(given, self.names):
            if old != new:
                self.notes = [*self.notes, f"A second column named {old!r} is called {new!r}."]


def require_few_columns(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save wider data in LIBSVM format, or pass an array to an estimator."
        )


def distinct(names: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """With a number added to each repeat."""
    used = set(taken)
    reserved = set(names)
    result = []
    counts = dict[str, int]()
    for name in names:
        new = name
        while new in used or (new != name and new in reserved):
            counts[name] = counts.get(name, 1) + 1
            new = f"{name}_{counts[name]}"
        used.add(new)
        result.append(new)
    return result

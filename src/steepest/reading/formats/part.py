"""What every format gives: named columns, a chunk of rows at a time."""

from __future__ import annotations

import codecs
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from steepest.arguments import is_flag, is_word, require
from steepest.data.storages.base import Storage
from steepest.errors import InputError
from steepest.options import Reading
from steepest.reading.arrays import as_arrow

MAX_COLUMNS = 50_000
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass
class ReadOptions(Reading):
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
    """Make a list of text from a list, from one item, or from items with commas between them."""
    if isinstance(items, str):
        items = items.split(",")
    entries = () if items is None else items if isinstance(items, Iterable) else [items]
    return [text for item in entries if (text := str(item).strip())]


ValueLabels = Mapping[Any, str]  # the name of each code, as Stata, SPSS and SAS keep them


@dataclass(frozen=True)
class Cells:
    columns: dict[int, pa.Array]  # by their place in the part
    lines: np.ndarray  # where each row is, for messages
    origin: str  # "data.csv, line"
    blank: Sequence[int] = ()  # the lines of empty rows, which were passed over
    sparse: Storage | None = None  # the values of a LIBSVM file
    is_typed: bool = False  # whether a program wrote each cell with its type, so none is a slip
    value_labels: Mapping[int, ValueLabels] = field(default_factory=dict)  # by place

    def place(self, row: int) -> str:
        return f"{self.origin} {self.lines[row]}"

    def texts(self, place: int) -> list[str]:
        """Return the column as a user would see it, with any value labels."""
        names = self.value_labels.get(place, {})
        cells = self.columns[place].to_pylist()
        if names and all(cell is None or cell in names for cell in cells):
            cells = [names.get(cell) for cell in cells]
        return ["" if cell is None else str(cell) for cell in cells]

    def only(self, place: int) -> Cells:
        """Return just this column, at place 0."""
        return self.moved({0: place})

    def moved(self, places: Mapping[int, int]) -> Cells:
        """Return the cells with their columns moved.

        `places` maps each new place to the present one.
        """
        labels = self.value_labels
        return replace(
            self,
            columns={new: self.columns[old] for new, old in places.items()},
            value_labels={new: labels[old] for new, old in places.items() if old in labels},
            sparse=None,
        )

    def rows(self, kept: np.ndarray) -> Cells:
        columns = {j: column.filter(as_arrow(kept)) for j, column in self.columns.items()}
        sparse = self.sparse and self.sparse.rows(kept)
        return replace(self, columns=columns, lines=self.lines[kept], sparse=sparse)


# Parses the columns asked for, on any thread. True marks one whose text is expected to be numbers.
Chunk = Callable[[Mapping[int, bool]], Cells]


class Part(ABC):
    """A part is one file, sheet or frame of a table."""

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
    stored_names: Mapping[str, str] = {}  # how the source itself spells a name that was tidied
    titles: Mapping[str, str] = {}  # the longer name that the file gives a column, if any
    value_labels: Mapping[int, ValueLabels] = {}  # by the column's place
    labelled_names: Sequence[str] = ()  # the columns in which every value has a label
    index_names: Sequence[str] = ()  # columns that a frame was indexed by, which are not features
    has_numbered_columns = False  # whether they are labelled by integers, as a frame's may be

    def keep_as_numbers(self, names: Collection[str]) -> None:  # noqa: B027
        """Give these columns as the numbers that are stored, even if they are shown as dates."""

    def prefer_names(self, names: Collection[str]) -> None:  # noqa: B027
        """Of several header rows, take the one that has these names."""

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]: ...

    def as_one_chunk(self, most_rows: int) -> Chunk | None:
        """Return all the rows at once, if they are in memory already and are not too many."""
        return None

    def read_first_row(self, as_header: bool) -> None:  # noqa: B027
        """Overrule the guess at whether there is a header, in a format that leaves one."""

    def first_row(self) -> Sequence[str]:
        return self.names

    def pieces(self) -> Sequence[Part]:
        """Return parts with the same rows between them, for workers to read side by side."""
        return [self]

    def name_columns(self, names: Iterable[str]) -> None:
        names = list(names)
        given = [" ".join(name.split()) or f"column{j}" for j, name in enumerate(names, 1)]
        require_few_columns(len(given), self.name)
        self.names = distinct(given)
        self.stored_names = {
            new: old
            for old, tidy, new in zip(names, given, self.names)
            if old and old != tidy == new
        }
        for old, new in zip(given, self.names):
            if old != new:
                self.notes = [*self.notes, f"A second column named {old!r} is called {new!r}."]


def loose_name(name: str) -> str:
    """Return the form in which names are matched, without letter case, spaces and the like."""
    return re.sub(r"^# (?=.)|[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())


def require_few_columns(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save wider data in LIBSVM format, or pass an array to an estimator."
        )


def distinct(names: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the names, with a number added to each that is a repeat or is `taken`."""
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

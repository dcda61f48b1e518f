"""Turns parsed blocks into the X of a model. An encoder is learnt at fit, and saved."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.features import Sources
from steepest.data.lookup import searched
from steepest.data.source import Source
from steepest.data.storages.base import Storage
from steepest.data.storages.columns import Columns
from steepest.data.storages.csr import Csr, csr_view
from steepest.errors import counted, listing
from steepest.formula.terms.base import Column, Term
from steepest.formula.terms.basis import Basis
from steepest.formula.terms.penalised import Effect
from steepest.formula.terms.pieces import Numbers, Piece, side_by_side, with_averages
from steepest.notes import Note
from steepest.reading.columns import NumberReader, Reader
from steepest.reading.formats.part import distinct
from steepest.reading.profile import Profile
from steepest.reading.symbols import Symbol
from steepest.symbolic import filled


@dataclass(frozen=True)
class RandomTerm:
    """Some effects that vary by group, and share a covariance matrix."""

    grouping: str
    levels: list[str]
    effects: list[str]
    titles: list[str]  # of the encoder's `groups` that hold it
    columns: Array  # of X, with a row for each effect and a column for each level
    groups_of: Callable[[Block], Array]  # each parsed row's level, or −1 for an unseen one
    values_of: Callable[[Block], Array]  # what each effect is multiplied by in each parsed row


class Encoder(ABC):
    terms: Sequence[Term] = ()
    places: Sequence[int] = ()
    indices: list[int] | None = None  # for LIBSVM rows, which have no terms
    products: Sequence[Sequence[tuple[int, bool]]] = ()  # these two are for a formula
    omitted: Sequence[int] = ()

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Return the names of the columns of X."""

    @property
    @abstractmethod
    def groups(self) -> dict[str, Array]:
        """Map each column of the table to the columns of X that come from it."""

    @property
    def members(self) -> dict[str, list[Term]]:
        """Map each of `groups` to the terms that are multiplied to make it."""
        return {term.title: [term] for term in self.terms}

    @property
    def effects(self) -> dict[str, Effect]:
        """Return those of `groups` that have a penalty of their own."""
        return {}

    @property
    def random_terms(self) -> list[RandomTerm]:
        return []

    @property
    def random_columns(self) -> Array:
        parts = (term.columns.ravel() for term in self.random_terms)
        return np.concatenate([np.empty(0, np.intp), *parts])

    def faults(self) -> list[str]:
        """Return the ways in which the terms contradict each other, as in a damaged file."""
        return []

    @abstractmethod
    def only(self, kept: Sequence[int]) -> Encoder:
        """Return an encoder with just these of its `groups`."""

    @abstractmethod
    def encode(self, parsed: Block) -> Storage: ...

    def for_prediction(self, block: Block) -> Block:
        """Encode new rows, which may have levels that the encoder does not know."""
        return self(block)

    def without(self, columns: Sequence[int]) -> Encoder:
        """Return an encoder that leaves out these columns of X, such as aliased ones."""
        raise NotImplementedError

    def with_omitted(self) -> Encoder:
        """Return an encoder that keeps the columns of X which this one leaves out."""
        return self

    @property
    def sources(self) -> Sources:
        """Return, for each column of X, its term and whether it takes only two values.

        The monomials of a degree need this.
        """
        return ()

    @abstractmethod
    def applied_to(self, source: Source) -> Source: ...

    @abstractmethod
    def describe(self, columns: Sequence[Column], profile: Profile) -> Iterator[Note]: ...

    @abstractmethod
    def exported(self, read: Callable[[Reader], Symbol]) -> list[tuple[list[Basis], Array]]:
        """Return the bases that are multiplied to make each of `groups`, with an array.

        The array has an axis for each basis. It holds the column of X that each combination fills,
        or −1 for none.
        """

    def __call__(self, block: Block) -> Block:
        return replace(block, X=self.encode(block))


@dataclass(frozen=True)
class TermEncoder(Encoder):
    terms: Sequence[Term] = ()
    places: Sequence[int] = ()  # of each term's column in the parsed blocks
    has_gaps: bool = True  # False promises that no value is missing, which spares looking

    @cached_property
    def names(self) -> list[str]:
        return distinct([name for term in self.terms for name in term.names], taken=["intercept"])

    @cached_property
    def groups(self) -> dict[str, Array]:
        ends = np.cumsum([0, *(len(term.names) for term in self.terms)])
        return {term.name: np.arange(*ends[k : k + 2]) for k, term in enumerate(self.terms)}

    @cached_property
    def sources(self) -> Sources:
        return tuple(
            (k, is_binary) for k, term in enumerate(self.terms) for is_binary in term.binary_columns
        )

    @property
    def uses_codes(self) -> bool:
        """Return whether there are so many levels that X should hold codes, and not dummies."""
        return len(self.names) > max(200, 8 * self.row_size)

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def row_size(self) -> int:
        return len(self.terms)

    @property
    def is_identity(self) -> bool:
        return not self.has_gaps and all(term.is_identity for term in self.terms)

    def only(self, kept: Sequence[int]) -> Encoder:
        terms = [self.terms[k] for k in kept]
        places = [self.places[k] for k in kept]
        return replace(self, terms=terms, places=places)

    def applied_to(self, source: Source) -> Source:
        row_size = self.row_size if self.uses_codes else None
        return source.map(self, self.width, row_size, self.uses_codes)

    def encode(self, parsed: Block) -> Storage:
        if self.is_identity:
            is_whole = len(self.places) == parsed.X.shape[1]
            return parsed.X if is_whole else parsed.X.columns(np.array(self.places))
        pieces = self._pieces(parsed)
        numbers = [piece.values for piece in pieces if isinstance(piece, Numbers)]
        if parsed.X.is_by_column and len(numbers) == len(pieces) and not self.uses_codes:
            return Columns(numbers, len(parsed))  # which copies nothing
        return self._joined(pieces, len(parsed))

    def for_prediction(self, block: Block) -> Block:
        if self.is_identity:
            return self(block)
        pieces = self._pieces(block)
        return replace(block, X=with_averages(self._joined(pieces, len(block)), pieces))

    def _pieces(self, parsed: Block) -> list[Piece]:
        by_term = (term.pieces(parsed, place) for term, place in zip(self.terms, self.places))
        return list(itertools.chain(*by_term))

    def exported(self, read: Callable[[Reader], Symbol]) -> list[tuple[list[Basis], Array]]:
        return [([t.exported(read(t.reader()))], self.groups[t.name]) for t in self.terms]

    def _joined(self, pieces: list[Piece], rows: int) -> Storage:
        return side_by_side(pieces, rows, self.uses_codes)

    def describe(self, columns: Sequence[Column], profile: Profile) -> Iterator[Note]:
        unused = {column.place: column for column in columns}
        used = [unused.pop(place) for place in self.places]
        if names := tuple(column.reader.name for column in unused.values()):
            text = f"Left out {listing(names, 20)}: constant in all {profile.rows:,} rows."
            yield Note(text, columns=names, topic="left out")
        for term, column in zip(self.terms, used):
            yield from term.describe(column, profile.column(column.place))


class IndexEncoder(Encoder):
    """Encodes LIBSVM rows. X has a column for each index that the training rows use."""

    indices: list[int]

    def __init__(self, indices: list[int]) -> None:
        self.indices, self.known = indices, np.array(indices)

    @cached_property
    def names(self) -> list[str]:
        return [f"column{index}" for index in self.indices]

    @cached_property
    def groups(self) -> dict[str, Array]:
        return dict(zip(self.names, np.arange(len(self.indices))[:, None]))

    def only(self, kept: Sequence[int]) -> Encoder:
        return IndexEncoder([self.indices[k] for k in kept])

    def applied_to(self, source: Source) -> Source:
        return source.map(self, len(self.indices))

    def encode(self, parsed: Block) -> Storage:
        X, known = parsed.X.csr(), self.known
        if known[-1] <= 4 * len(X.indices):  # a table is quicker than a search, if it is small
            table = np.full(known[-1] + 2, -1, np.int32)
            table[known] = np.arange(len(known))
            columns = table.take(X.indices, mode="clip")
        else:
            columns = searched(X.indices, known).astype(np.int32)
        if (stored := columns >= 0).all():
            return Csr(csr_view(X.data, columns, X.indptr, len(known)))
        starts = np.append(0, stored.cumsum())[X.indptr]
        shape = (X.shape[0], len(known))
        return Csr(sparse.csr_array((X.data[stored], columns[stored], starts), shape))

    def exported(self, read: Callable[[Reader], Symbol]) -> list[tuple[list[Basis], Array]]:
        values = (filled(read(NumberReader(name)).value, 0) for name in self.names)
        return [([Basis.of([value])], np.array([j])) for j, value in enumerate(values)]

    def describe(self, columns: Sequence[Column], profile: Profile) -> Iterator[Note]:
        if (unused := self.indices[-1] - len(self.indices)) > 0:
            yield Note(f"Left out {counted(unused, 'column')} that no row uses.")

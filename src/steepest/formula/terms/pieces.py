"""The columns of X that a term fills, and how they are put side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from steepest.data.block import Array
from steepest.data.storages.averaged import Averaged
from steepest.data.storages.base import Storage
from steepest.data.storages.codes import Codes
from steepest.data.storages.columns import Columns
from steepest.data.storages.csr import Csr, csr_view
from steepest.data.storages.dense import Dense

UNKNOWN = -2  # the code of a level that training never saw


class Numbers(NamedTuple):
    """One column of X."""

    values: Array
    width: int = 1


class Indicators(NamedTuple):
    """`width` columns of X, of which at most one is 1 in each row."""

    codes: Array  # which one; or −1 for none, or UNKNOWN
    width: int
    shares: Array | None = None  # if given, a row whose code is UNKNOWN takes these values
    values: Array | None = None  # for each row, in place of the 1
    averaged: sparse.csr_array | None = None  # in place of `shares`: each such row's own values

    def matrix(self, rows: Array) -> sparse.csr_array:
        """Return these rows as a sparse matrix. They must include all the unknown ones."""
        codes = self.codes[rows]
        values = np.ones(len(rows)) if self.values is None else self.values[rows]
        known = np.flatnonzero(codes >= 0)
        indicators = sparse.csr_array(
            (values[known], (known, codes[known])), (len(rows), self.width)
        )
        if not (filling := self.filling()):
            return indicators
        return sparse.csr_array(indicators + filling[0][rows] @ filling[1])

    def filling(self) -> tuple[sparse.csr_array, sparse.csr_array] | None:
        """Return two matrices whose product has the values of the unknown rows, if any."""
        rows = np.flatnonzero(self.codes == UNKNOWN)
        if not len(rows) or (self.shares is None and self.averaged is None):
            return None
        averages = sparse.csr_array([self.shares]) if self.averaged is None else self.averaged
        places = np.arange(len(rows)) % averages.shape[0]
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, places)), (len(self.codes), averages.shape[0])
        ), averages


class Entries(NamedTuple):
    """`width` columns of X, of which each row fills the same small number."""

    codes: Array  # which ones, in rising order along each row
    values: Array
    width: int
    averages: tuple[sparse.csr_array, sparse.csr_array] | None = None  # as `Indicators.filling`

    def filling(self) -> tuple[sparse.csr_array, sparse.csr_array] | None:
        return self.averages

    def averaged_over(self, labels: Indicators) -> Entries:
        """Multiply each column by each level. An unknown level stands for the average of them."""
        crossed = self.times(as_entries(labels))
        if not len(rows := np.flatnonzero(labels.codes == UNKNOWN)) or labels.shares is None:
            return crossed
        starts = np.arange(len(rows) + 1) * self.codes.shape[1]
        own = sparse.csr_array(
            (self.values[rows].ravel(), self.codes[rows].ravel(), starts), (len(rows), self.width)
        )
        marks = sparse.eye_array(len(self.codes), format="csr")[rows].T.tocsr()
        return crossed._replace(averages=(marks, sparse.kron(labels.shares[None], own, "csr")))

    def times(self, other: Entries) -> Entries:
        """Multiply each column of this by each of the other. This one varies faster."""
        shape = len(self.codes), self.codes.shape[1] * other.codes.shape[1]
        codes = self.codes[:, None] + self.width * other.codes[..., None]
        values = self.values[:, None] * other.values[..., None]
        return Entries(codes.reshape(shape), values.reshape(shape), self.width * other.width)


class Bag(NamedTuple):
    """`width` columns of X, of which each row fills any number."""

    matrix: sparse.csr_array
    width: int


Piece = Numbers | Indicators | Entries | Bag


def as_entries(piece: Piece) -> Entries:
    """Convert a piece to `Entries`. An unknown level is left as zeros."""
    if isinstance(piece, Numbers):
        return Entries(np.zeros((len(piece.values), 1), np.int32), piece.values[:, None], 1)
    if isinstance(piece, Indicators):
        values = np.where(piece.codes < 0, 0.0, 1.0 if piece.values is None else piece.values)
        return Entries(np.maximum(piece.codes, 0)[:, None], values[:, None], piece.width)
    assert isinstance(piece, Entries)
    return piece


def in_slots(pieces: Sequence[Piece], rows: int) -> Csr:
    """Join pieces so that each one's entries, even zeros, are at the same places in every row.

    That is the layout that `additive.products` works on. Any bags must come last.
    """
    bags = [piece.matrix for piece in pieces if isinstance(piece, Bag)]
    entries = [as_entries(piece) for piece in pieces[: len(pieces) - len(bags)]]
    slots = np.cumsum([0, *(piece.codes.shape[1] for piece in entries)])
    width = 0
    codes = np.empty((slots[-1], rows), np.int32)
    values = np.empty((slots[-1], rows))
    for piece, start, stop in zip(entries, slots, slots[1:]):
        np.add(piece.codes.T, width, out=codes[start:stop], casting="unsafe")
        values[start:stop], width = piece.values.T, width + piece.width
    X = csr_view(values.T.ravel(), codes.T.ravel(), np.arange(rows + 1) * slots[-1], width)
    return Csr(sparse.hstack([X, *bags], "csr") if bags else X)


def product(first: Piece, second: Piece) -> Piece:
    """Multiply each column of one piece by each of the other. The first varies faster, as in R."""
    if isinstance(first, Numbers) and isinstance(second, Numbers):
        return Numbers(first.values * second.values)
    if isinstance(first, Entries) and isinstance(second, Indicators):
        return first.averaged_over(second)
    if isinstance(first, Entries):
        return first.times(as_entries(second))
    a, b = map(_as_indicators, (first, second))
    is_unknown = (a.codes == UNKNOWN) | (b.codes == UNKNOWN)
    codes = np.where((a.codes < 0) | (b.codes < 0), -1, a.codes + a.width * b.codes)
    values = a.values if b.values is None else b.values if a.values is None else a.values * b.values
    averaged = None
    if len(rows := np.flatnonzero(is_unknown)):
        tiled = sparse.kron(np.ones((1, b.width)), a.matrix(rows), "csr")
        averaged = sparse.csr_array(
            tiled.multiply(sparse.kron(b.matrix(rows), np.ones((1, a.width)), "csr"))
        )
    return Indicators(
        np.where(is_unknown, UNKNOWN, codes), a.width * b.width, None, values, averaged
    )


def _as_indicators(piece: Piece) -> Indicators:
    if isinstance(piece, Numbers):
        return Indicators(np.zeros(len(piece.values), np.intp), 1, values=piece.values)
    assert isinstance(piece, Indicators)
    return piece


def side_by_side(pieces: Sequence[Piece], rows: int, as_codes: bool) -> Storage:
    """Join the pieces into one X. An unknown level is left as zeros."""
    numbers, places, labels, scaled, width = [], [], [], [], 0
    for piece in pieces:
        if isinstance(piece, Numbers):
            numbers.append(piece.values)
            places.append(width)
        elif (piece := _as_indicators(piece)).values is not None:
            known = np.flatnonzero(piece.codes >= 0)
            scaled.append((piece.values[known], known, piece.codes[known] + width))
        else:
            labels.append((piece.codes, width))
        width += piece.width
    codes = np.empty((rows, len(labels)), np.int32, order="F")
    for column, (own, start) in zip(codes.T, labels):
        np.add(own, start, out=column, casting="unsafe")
        column |= column.dtype.type(-1) * (own < 0)
    X: Storage = Codes(Columns(numbers, rows).dense(), np.array(places, np.intp), codes, width)
    if scaled:
        values, at, columns = map(np.concatenate, zip(*scaled))
        X = Csr(
            sparse.csr_array(
                X.csr() + sparse.csr_array((values, (at, columns)), X.shape)
            ).sorted_indices()
        )
    return X if as_codes else Dense(X.dense())


def with_averages(X: Storage, pieces: Sequence[Piece]) -> Storage:
    """Return X with each unknown level filled in by the average of the known ones."""
    marks, averages, start = [], [], 0
    for piece in pieces:
        if isinstance(piece, Indicators | Entries) and (filling := piece.filling()):
            marks.append(filling[0])
            averages.append(filling[1] @ sparse.eye_array(piece.width, X.shape[1], k=start))
        start += piece.width
    if not marks:
        return X
    filled = Averaged(X, sparse.hstack(marks, "csr"), sparse.vstack(averages, "csr"))
    return filled if X.is_sparse else Dense(filled.dense())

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
from steepest.data.storages.csr import Csr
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
        """Those rows, which must include all the unknown ones."""
        codes, values = (
            self.codes[rows],
            np.ones(len(rows)) if self.values is None else self.values[rows],
        )
        known = np.flatnonzero(codes >= 0)
        found = sparse.csr_array((values[known], (known, codes[known])), (len(rows), self.width))
        if not (filling := self.filling()):
            return found
        return sparse.csr_array(found + filling[0][rows] @ filling[1])

    def filling(self) -> tuple[sparse.csr_array, sparse.csr_array] | None:
        """Two matrices whose product has the values of the unknown rows, if there are any."""
        rows = np.flatnonzero(self.codes == UNKNOWN)
        if not len(rows) or (self.shares is None and self.averaged is None):
            return None
        averages = sparse.csr_array([self.shares]) if self.averaged is None else self.averaged
        places = np.arange(len(rows)) % averages.shape[0]
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, places)), (len(self.codes), averages.shape[0])
        ), averages


Piece = Numbers | Indicators


def product(first: Piece, second: Piece) -> Piece:
    """Each column of one times each of the other. The first varies faster, as in R."""
    if isinstance(first, Numbers) and isinstance(second, Numbers):
        return Numbers(first.values * second.values)
    a, b = (
        Indicators(np.zeros(len(each.values), np.intp), 1, values=each.values)
        if isinstance(each, Numbers)
        else each
        for each in (first, second)
    )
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


def side_by_side(pieces: Sequence[Piece], rows: int, as_codes: bool) -> Storage:
    """An unknown level is left as zeros."""
    numbers, places, codes, scaled, width = [], [], [], [], 0
    for piece in pieces:
        if isinstance(piece, Numbers):
            numbers.append(piece.values)
            places.append(width)
        elif piece.values is not None:
            known = np.flatnonzero(piece.codes >= 0)
            scaled.append((piece.values[known], known, piece.codes[known] + width))
        else:
            codes.append(np.where(piece.codes < 0, -1, piece.codes + width))
        width += piece.width
    by_row = (
        np.ascontiguousarray(np.array(columns, dtype).reshape(len(columns), rows).T)
        for columns, dtype in ((numbers, np.float64), (codes, np.int32))
    )
    X: Storage = Codes(next(by_row), np.array(places, np.intp), next(by_row), width)
    if scaled:
        values, at, columns = map(np.concatenate, zip(*scaled))
        X = Csr(
            sparse.csr_array(
                X.csr() + sparse.csr_array((values, (at, columns)), X.shape)
            ).sorted_indices()
        )
    return X if as_codes else Dense(X.dense())


def with_averages(X: Storage, pieces: Sequence[Piece]) -> Storage:
    """X with each unknown level filled in."""
    marks, averages, start = [], [], 0
    for piece in pieces:
        if isinstance(piece, Indicators) and (filling := piece.filling()):
            marks.append(filling[0])
            averages.append(filling[1] @ sparse.eye_array(piece.width, X.shape[1], k=start))
        start += piece.width
    if not marks:
        return X
    filled = Averaged(X, sparse.hstack(marks, "csr"), sparse.vstack(averages, "csr"))
    return filled if X.is_sparse else Dense(filled.dense())

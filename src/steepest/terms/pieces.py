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


Piece = Numbers | Indicators


def side_by_side(pieces: Sequence[Piece], rows: int, as_codes: bool) -> Storage:
    """An unknown level is left as zeros."""
    numbers, places, codes, width = [], [], [], 0
    for piece in pieces:
        if isinstance(piece, Numbers):
            numbers.append(piece.values)
            places.append(width)
        else:
            codes.append(np.where(piece.codes < 0, -1, piece.codes + width))
        width += piece.width
    by_row = (
        np.ascontiguousarray(np.array(columns, dtype).reshape(len(columns), rows).T)
        for columns, dtype in ((numbers, np.float64), (codes, np.int32))
    )
    X = Codes(next(by_row), np.array(places, np.intp), next(by_row), width)
    return X if as_codes else Dense(X.dense())


def with_averages(X: Storage, pieces: Sequence[Piece]) -> Storage:
    """X with each unknown level filled in."""
    marks, averages, start = [], [], 0
    for piece in pieces:
        if isinstance(piece, Indicators) and piece.shares is not None and UNKNOWN in piece.codes:
            marks.append(piece.codes == UNKNOWN)
            averages.append(np.pad(piece.shares, (start, X.shape[1] - start - piece.width)))
        start += piece.width
    if not marks:
        return X
    filled = Averaged(
        X,
        *(
            sparse.csr_array(each, dtype=np.float64)
            for each in (np.array(marks).T, np.array(averages))
        ),
    )
    return filled if X.is_sparse else Dense(filled.dense())

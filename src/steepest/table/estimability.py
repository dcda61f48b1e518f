"""Finds what the training rows cannot settle, such as the mean of a cell that has no rows.

Where some columns depend on others, the weights can move in a flat direction with no change in
the fit. Anything that would change along it is an accident of the order of the terms.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from steepest.data.block import Array, Block
from steepest.data.design import NARROW, Design
from steepest.fitting.factor import BlockedMatrix, Factor
from steepest.formula.encoder import Encoder
from steepest.table.stored.schema import Saved
from steepest.table.stored.uncertainty import FlatDirection

_RANK_TOLERANCE = 1e-11


def flat_directions(design: Design, encoder: Encoder, has_intercept: bool) -> list[FlatDirection]:
    """Return the flat directions of the unpenalised columns. `encoder` omits none."""
    penalised = [encoder.groups[title] for title in encoder.effects]
    columns = np.setdiff1d(np.arange(design.width), np.concatenate([[], *penalised]))
    if not 0 < len(columns) <= NARROW:
        return []
    width = design.width
    if penalised:
        design = Design(design.source.map(partial(_only, columns), len(columns)))
    moments = design.measure_moments()
    mean = moments.mean[:-1] * has_intercept
    scatter = moments.about(np.append(mean, 0.0))[:-1, :-1]
    is_constant = scatter.diagonal() <= 1e-24 * moments.weight * mean**2
    scatter[is_constant] = scatter[:, is_constant] = 0
    lengths = np.sqrt(np.where(is_constant, moments.weight, scatter.diagonal()))

    is_label = np.zeros(width, bool)
    for title, terms in encoder.members.items() if encoder.products else ():
        is_label[encoder.groups[title]] = all(term.labels for term in terms)
    directions = []
    factor = Factor(BlockedMatrix.whole(scatter), tolerance=_RANK_TOLERANCE)
    for changes in factor.flat_directions().T:
        moves = np.abs(changes) * lengths
        used = np.flatnonzero(moves > 1e-7 * moves.max())
        places = [*columns[used].tolist(), width]
        size = moves.max() / math.sqrt(moments.weight)  # of the largest column's part of a score
        changes = np.append(changes[used], -mean[used] @ changes[used]) / size
        is_of_labels = bool(is_label[columns[used]].all())
        directions.append(FlatDirection(places, changes.tolist(), is_of_labels))
    return directions


def _only(columns: Array, block: Block) -> Block:
    return replace(block, X=block.X.columns(columns))


def as_matrix(directions: Sequence[FlatDirection], width: int) -> sparse.csc_array:
    """Return a column for each direction, and a row for each of `width` terms and the intercept."""
    changes = np.concatenate([[], *(direction.changes for direction in directions)])
    places = np.array([place for direction in directions for place in direction.places], np.intp)
    starts = np.cumsum([0, *(len(direction.places) for direction in directions)])
    return sparse.csc_array((changes, places, starts), (width + 1, len(directions)))


def in_empty_cells(saved: Saved, parsed: Block) -> Array:
    """Mark the rows whose levels were each seen in training, but whose combination is unsettled."""
    directions = [direction for direction in saved.flat_directions if direction.is_of_labels]
    if not directions or not len(parsed):
        return np.zeros(len(parsed), bool)
    X = saved.encoder.with_omitted().encode(parsed).csr()
    matrix = as_matrix(directions, X.shape[1])
    constant = matrix[[-1]].toarray()[0]
    is_unsettled = np.zeros(len(parsed), bool)
    for k, change in enumerate(constant):
        is_unsettled |= np.abs(X @ matrix[:-1, [k]].toarray()[:, 0] + change) > 1e-6
    # An unseen level has the average effect, which is a rule of its own.
    for place, term in enumerate(saved.features):
        if term.labels:
            codes = list(map(term.reader().code, term.labels))
            is_unsettled &= np.isin(parsed.X.column(place), codes)
    return is_unsettled

"""Finds the few crossings that are worth a close look, by score tests on their simplest shapes."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from steepest.data.block import Array, Block
from steepest.formula.terms.penalised import Penalised
from steepest.formula.terms.pieces import as_entries
from steepest.table.auto.crossing import AxisOf

Places = tuple[int, ...]
_MOST = {2: 30, 3: 12}  # by the number of columns
_LEAST_SIZE = {2: 0.0, 3: 3.0}  # of a score test, in standard deviations above chance
_MOST_EXTENDED = 12  # pairs, to which a third column may be added
_PAIR_SHAPES = ((0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0))


class Shortlist:
    def __init__(
        self, places: Sequence[int], axis_of: AxisOf, parsed: Block, copies: Array
    ) -> None:
        self.places, self.copies = places, copies.astype(np.float32)
        columns = []
        for place in places:
            term = axis_of(place, 2, 0)
            assert isinstance(term, Penalised)
            entries = as_entries(term.encode(term.cells(parsed, place))[0])
            mixing = term.sorted_contrasts[0][:, : 12 if term.labels else 4].astype(np.float32)
            columns.append(
                np.einsum("ns,nsk->nk", entries.values.astype(np.float32), mixing[entries.codes])
            )
        self.shapes = np.hstack(columns)
        self.starts = _starts(columns)

    def threshold(self, sides: int) -> float:
        """Return twice the log likelihood that the best of so many crossings gains by chance."""
        return max(math.log(math.comb(len(self.places), sides)), 2.0) + 2

    def pairs(self, pulls: Array, bends: Array, taken: Collection[Places]) -> list[Places]:
        singles = [(place,) for place in self.places]
        return self._best(singles, self._sizes(self.shapes, self.starts, pulls, bends), taken)

    def triples(self, pulls: Array, bends: Array, taken: Collection[Places]) -> list[Places]:
        """Try each third column with the first pairs that were `taken`."""
        pairs = [places for places in taken if len(places) == 2][:_MOST_EXTENDED]
        if not pairs:
            return []
        by_place = dict(zip(self.places, np.hsplit(self.shapes, self.starts[1:])))
        products = [_products(by_place[a], by_place[b]) for a, b in pairs]
        sizes = self._sizes(np.hstack(products), _starts(products), pulls, bends)
        return self._best(pairs, sizes, taken)

    def _sizes(self, shapes: Array, starts: Array, pulls: Array, bends: Array) -> Array:
        """Test each run of `shapes` times each column, in standard deviations above chance."""
        squares, own_squares = shapes**2, self.shapes**2
        statistics = counts = np.zeros(1)
        for pull, bend in zip(pulls.astype(np.float32), bends.astype(np.float32)):
            spread = (bend + pull**2 / self.copies) / 2
            variances = (squares * spread[:, None]).T @ own_squares
            usual = np.outer(spread @ squares, spread @ own_squares) / spread.sum()
            is_seen = variances > 1e-5 * usual
            sums = (shapes * pull[:, None]).T @ self.shapes
            statistics = statistics + np.where(is_seen, sums**2 / variances, 0)
            counts = counts + is_seen
        statistics, counts = (
            np.add.reduceat(np.add.reduceat(by_shape, starts, 0), self.starts, 1)
            for by_shape in (statistics, counts)
        )
        return np.asarray((statistics - counts) / np.sqrt(2 * np.maximum(counts, 1)))

    def _best(
        self, bases: Sequence[Places], sizes: Array, taken: Collection[Places]
    ) -> list[Places]:
        """Return the crossings with the largest `sizes`, each of a base and one more column."""
        sides, best = len(bases[0]) + 1, dict[Places, None]()
        for flat in np.argsort(-sizes, None, "stable").tolist():
            if len(best) == _MOST[sides] or not sizes.flat[flat] > _LEAST_SIZE[sides]:
                break
            base, column = divmod(flat, len(self.places))
            places = tuple(sorted({*bases[base], self.places[column]}))
            if len(places) == sides and places not in taken:
                best[places] = None
        return list(best)


def _starts(runs: Sequence[Array]) -> Array:
    return np.cumsum([0, *(run.shape[1] for run in runs[:-1])])


def _products(first: Array, second: Array) -> Array:
    chosen = [(i, j) for i, j in _PAIR_SHAPES if i < first.shape[1] and j < second.shape[1]]
    return np.column_stack([first[:, i] * second[:, j] for i, j in chosen])

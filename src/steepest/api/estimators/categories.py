"""A frame's categorical columns, each of which has a term for every level but the first."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steepest.api.estimators.inputs import as_storage, as_weights, is_dask
from steepest.data.features import Sources
from steepest.data.storages.base import Storage
from steepest.errors import DataWarning, InputError, counted, listing
from steepest.formula.terms.pieces import (
    UNKNOWN,
    Indicators,
    Numbers,
    Piece,
    side_by_side,
    with_averages,
)
from steepest.reading.labels import label_of


def is_categorical(kind: object) -> bool:
    return str(kind).startswith(("category", "Categorical", "Enum"))


def _in_pandas(X: Any) -> Any:
    if not hasattr(X, "columns"):
        raise InputError("The model was fitted to a frame with categorical columns. Pass a frame.")
    return X if hasattr(X, "iloc") else X.to_pandas()


def _weights_by_level(places: list[int], frame: Any, sample_weight: Any) -> list[dict[Any, float]]:
    """Return the weight of each level of each column in `places`, in the column's own order.

    None is the level of a gap, and comes last.
    """
    weights, tallies = as_weights(sample_weight, len(frame)), []
    for j in places:
        column = frame.iloc[:, j].cat
        levels = [*column.categories.tolist(), None]
        sums = np.bincount(column.codes.to_numpy(np.intp) + 1, weights, minlength=len(levels))
        tallies.append(dict(zip(levels, np.roll(sums, -1).tolist())))
    return tallies


def _merged(tallies: Sequence[dict[Any, float]]) -> dict[Any, float]:
    """Add up the partitions' weights by level.

    If each partition found its own levels, they are sorted, as pandas would have had them.
    """
    levels = list(dict.fromkeys(level for tally in tallies for level in tally if level is not None))
    if any(list(tally)[:-1] != levels for tally in tallies):
        levels.sort(key=lambda level: (isinstance(level, str), level))
    return {level: sum(tally.get(level, 0.0) for tally in tallies) for level in [*levels, None]}


@dataclass(frozen=True)
class Categories:
    levels: dict[int, list[Any]]  # by the column's place. None is the level of a gap
    shares: dict[int, list[float]]  # of the training rows
    whole: int | None  # the column that keeps its first level, in place of an intercept
    width: int  # of the frame

    @classmethod
    def learn(
        cls, X: Any, sample_weight: Any, has_intercept: bool, keeps_unused: bool
    ) -> Categories | None:
        kinds = getattr(X, "dtypes", ()) if hasattr(X, "columns") else ()
        if not (places := [j for j, kind in enumerate(kinds) if is_categorical(kind)]):
            return None
        if is_dask(X):
            from steepest.api.estimators.distributed import for_each_partition

            parts = for_each_partition(partial(_weights_by_level, places), X, sample_weight)
        else:
            parts = [_weights_by_level(places, _in_pandas(X), sample_weight)]
        levels, shares = {}, {}
        for j, tallies in zip(places, zip(*parts)):
            weights = _merged(tallies)
            kept = [
                n for n, weight in weights.items() if weight or (keeps_unused and n is not None)
            ]
            total = sum(weights.values()) or 1.0
            levels[j], shares[j] = kept, [weights[level] / total for level in kept]
        return cls(levels, shares, None if has_intercept else places[0], len(X.columns))

    def _with_terms(self, j: int) -> slice:
        return slice(int(j != self.whole), None)

    @property
    def sources(self) -> Sources:
        """Return each term's column, and whether the term is only ever 0 or 1."""
        sizes = {j: len(levels[self._with_terms(j)]) for j, levels in self.levels.items()}
        return tuple((j, j in sizes) for j in range(self.width) for _ in range(sizes.get(j, 1)))

    def names(self, columns: list[str]) -> list[str]:
        level_names = {
            j: [f"{columns[j]}={'(missing)' if n is None else n}" for n in ns[self._with_terms(j)]]
            for j, ns in self.levels.items()
        }
        return [name for j, column in enumerate(columns) for name in level_names.get(j, [column])]

    def encode(self, X: Any, is_training: bool) -> Storage:
        frame, pieces = _in_pandas(X), list[Piece]()
        for j in range(self.width):
            if j in self.levels:
                pieces.append(self._indicators(j, frame.iloc[:, j], is_training))
            else:
                pieces.append(Numbers(as_storage(frame.iloc[:, [j]]).dense()[:, 0]))
        if not (width := sum(piece.width for piece in pieces)):
            raise InputError(
                "X has only categorical columns of one level, so nothing to learn from."
            )
        as_codes = width > max(200, 8 * self.width)
        return with_averages(side_by_side(pieces, len(frame), as_codes), pieces)

    def _indicators(self, j: int, column: Any, is_training: bool) -> Indicators:
        """Return column j as indicators.

        A level that training never saw gets the average effect.
        """
        kept = self._with_terms(j)
        values = column.astype("category").cat
        known = {label_of(level): k - kept.start for k, level in enumerate(self.levels[j])}
        labels = map(label_of, [*values.categories.tolist(), None])
        places = [known.get(label, UNKNOWN) for label in labels]
        codes = np.array(places)[values.codes.to_numpy()]
        # In training, only rows of weight zero can have such a level.
        if not is_training and (is_unseen := codes == UNKNOWN).any():
            warnings.warn(
                f"{column.name!r} has a level unseen in training (such as "
                f"{listing(column[is_unseen].unique().tolist(), 3)}) in "
                f"{counted(int(is_unseen.sum()), 'row')}, given the training rows' average effect.",
                DataWarning,
                stacklevel=2,
            )
        shares = np.array(self.shares[j][kept])
        return Indicators(codes, len(shares), shares)

"""scikit-learn's splitters and scorers, for choosing alpha and its kin."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import metrics, model_selection
from sklearn.utils import _safe_indexing

from steepest.api.estimators.inputs import is_dask
from steepest.api.estimators.rows import Given
from steepest.data.block import Array, Block
from steepest.data.folds import FOLDS
from steepest.data.source import Source
from steepest.data.splits import Listed
from steepest.errors import InputError
from steepest.fitting.prediction import Predictor
from steepest.fitting.validation.curves import FoldError

MAX_CELLS = 200_000_000  # splits times rows


def listed_splits(cv: Any, X: Any, y: Any, groups: Any, classifies: bool, seed: int) -> Listed:
    if is_dask(X):
        raise InputError("cv, groups and scoring need rows in memory. Leave them out for Dask.")
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        cv = model_selection.GroupKFold(cv or min(FOLDS, len(np.unique(groups))))
    elif cv is None:
        kind = model_selection.StratifiedKFold if classifies else model_selection.KFold
        cv = kind(FOLDS, shuffle=True, random_state=seed)
    counts, rows = [], np.arange(len(y))
    for pair in model_selection.check_cv(cv, y, classifier=classifies).split(X, y, groups):
        counts.append([np.bincount(rows[side], minlength=len(y)).astype(np.int16) for side in pair])
        if len(counts) * len(y) > MAX_CELLS:
            raise InputError(f"cv makes over {len(counts) - 1:,} splits of these rows. Use fewer.")
    if not counts or not np.any(counts, axis=2).all():
        raise InputError("cv must make splits that each have rows to fit and rows to test.")
    learnt, held = np.swapaxes(counts, 0, 1)
    return Listed(learnt, held)


def numbered(source: Source, split: Listed) -> Source:
    return source.with_folds(RowNumbers()).with_split(split)


class RowNumbers:
    """This plan of folds gives each row its own number, which a `Listed` split needs."""

    def counts(self, block: Block) -> Counter[float]:
        return Counter({0.0: len(block)})

    def folds_of(self, block: Block, before: Counter[float]) -> dict[str, Array]:
        return {"fold": before[0.0] + np.arange(len(block))}


def error_by_scorer(
    scoring: Any, split: Listed, X: Any, given: Given, holding: Callable[[Predictor], Any]
) -> FoldError:
    """Return a function that gives minus a candidate's score on a split's held-out rows.

    `holding` makes a fitted estimator of a candidate.
    """
    scorer = metrics.get_scorer(scoring)
    X = X.tocsr() if hasattr(X, "tocsr") else X

    @functools.lru_cache(1)
    def held_out(number: int) -> tuple[list[Any], dict[str, Any]]:
        rows = np.repeat(np.arange(split.held.shape[1]), split.held[number])
        weights, extras = given.sample_weight, {}
        if weights is not None:
            extras["sample_weight"] = np.broadcast_to(weights, split.held.shape[1])[rows]
        return [_safe_indexing(X, rows), np.asarray(given.y)[rows]], extras

    if given.offset is not None:
        raise InputError("A scorer cannot pass an offset to predict. Leave out scoring.")

    def error(number: int, candidate: Predictor) -> float:
        rows, extras = held_out(number)
        try:
            return -float(scorer(holding(candidate), *rows, **extras))
        except TypeError as refusal:
            if not (extras and "sample_weight" in str(refusal)):
                raise
        # This scorer takes no weights, so it sees each row that counts once.
        counts = np.flatnonzero(extras["sample_weight"])
        return -float(scorer(holding(candidate), *(_safe_indexing(part, counts) for part in rows)))

    return error

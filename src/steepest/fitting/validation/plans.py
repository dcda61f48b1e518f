"""Chooses how rows go to folds, so that no fold is predicted from a copy of itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.data.folds import FOLDS, TEST, FoldPlan, KeyedPlan, mixed
from steepest.data.keys import bits_of
from steepest.data.source import Source
from steepest.data.splits import Counted, Forward, Grouped
from steepest.errors import InputError

_MOST_COMPARED = 2_000_000  # rows. Past this, a copy or two in the training set hardly helps
_MOST_KEYS = 100_000  # past this, neighbouring groups or moments are taken together
_FIRST_LOOKS = (2, 16)  # columns


@dataclass(frozen=True)
class Assigned:
    source: Source
    count: int  # of the outer folds. There may be fewer than were asked for
    copies: int = 0  # how many rows repeat an earlier one, and were kept in its fold


def shuffled(source: Source, plan: FoldPlan, weights_count: bool = True) -> Assigned:
    """Deal rows to folds at random. If `weights_count`, a whole weight k acts as k equal rows.

    Where identical columns always come with an identical target, the rows are copies of one
    observation, and stay together. Otherwise they are different observations that happen to agree,
    as in a table of counts, and are dealt out like any others.
    """
    count = plan.outer_folds or 0
    is_counted = weights_count and _has_counts(source)
    if source.n_rows <= _MOST_COMPARED and (is_counted or _may_repeat(source)):
        by_columns, keys, y = map(np.concatenate, source.total(_keys_and_targets))
        distinct, first = np.unique(keys, return_index=True)
        copies = len(keys) - len(distinct)
        least = 20 if plan.stratified else 5
        if len(distinct) < least or len(np.unique(by_columns)) < 0.9 * len(distinct):
            if is_counted:
                dealt = source.with_folds(replace(plan, test_share=0.0))
                return Assigned(dealt.with_split(Counted(count or FOLDS, plan.test_share)), count)
        elif copies >= 0.02 * len(keys):
            plan = _at_most(plan, len(distinct))
            order = np.argsort(first)
            dealt_in_order = plan.assign(y[first[order]], None, Counter())
            folds = {name: numbers[np.argsort(order)] for name, numbers in dealt_in_order.items()}
            keyed = KeyedPlan(_row_keys, distinct, folds)
            return Assigned(source.with_folds(keyed), plan.outer_folds or 0, copies)
    return Assigned(source.with_folds(plan), count)


def count_copies(source: Source) -> int:
    """Count the rows that `shuffled` would take as copies, where that costs little."""
    if source.n_rows > _MOST_COMPARED // 20:
        return 0
    return shuffled(source, FoldPlan(0, False), False).copies if _may_repeat(source) else 0


def is_table_of_counts(source: Source) -> bool:
    """Say whether rows look like the cells of a contingency table.

    There, no row repeats another, but the same columns come with each of the targets.
    """
    if source.n_rows > _MOST_COMPARED:
        return False
    by_columns, keys, y = map(np.concatenate, source.total(_keys_and_targets))
    is_discrete = len(np.unique(y)) <= len(y) / 2
    return is_discrete and len(np.unique(keys)) == len(keys) >= len(np.unique(by_columns)) / 0.75


def by_group(source: Source, plan: FoldPlan, name: str) -> Assigned:
    key_of = partial(_group_keys, plan.seed)
    keys, rows = _distinct(source, key_of)
    if len(keys) < 2 + bool(plan.test_share and plan.outer_folds):
        raise InputError(f"{name!r} has too few values to hold any out. Choose another --cv-group.")
    # The keys are in random order, so the first few make a fair test set.
    tested = max(1, round(len(keys) * plan.test_share)) if plan.test_share else 0
    tested = min(tested, len(keys) - 1 - bool(plan.outer_folds))
    plan = _at_most(plan, len(keys) - tested)
    order = tested + np.argsort(-rows[tested:], kind="stable")
    folds = {name: np.full(len(keys), TEST, np.int8) for name in ("fold", "inner_fold")}
    # Dealing from the largest group down keeps the folds of about equal size.
    dealt = FoldPlan(plan.seed, False, plan.outer_folds).assign(
        np.zeros(len(order)), None, Counter()
    )
    for level in folds:
        folds[level][order] = dealt[level]
    folds["inner_fold"][:tested] = 0
    grouped = source.with_folds(KeyedPlan(key_of, keys, folds))
    return Assigned(grouped.with_split(Grouped(f", by {name}")), plan.outer_folds or 0)


def forward(source: Source, plan: FoldPlan, name: str | None) -> Assigned:
    """Predict later rows from earlier. Without the `name` of a time, their own order is used."""
    times = _times if name else _lines
    moments, rows = _distinct(source, times)
    if len(moments) < 2 + bool(plan.test_share and plan.outer_folds):
        raise InputError(
            f"{name or 'order'!r} has too few values to go forward by. Choose another --cv-time."
        )
    elapsed = (rows.cumsum() - rows) / rows.sum()
    end = len(moments)
    if plan.test_share:
        end = int(np.clip(np.searchsorted(elapsed, 1 - plan.test_share - 1e-12), 1, end - 1))
    count = min(plan.outer_folds or 0, end - 1)
    timed = source.with_folds(
        KeyedPlan(times, moments, {"fold": np.arange(len(moments), dtype=np.int32)})
    )
    return Assigned(timed.with_split(Forward(elapsed, count, end)), count)


def _at_most(plan: FoldPlan, count: int) -> FoldPlan:
    return replace(plan, outer_folds=plan.outer_folds and min(plan.outer_folds, count))


def _times(block: Block) -> Array:
    assert block.time is not None
    return block.time


def _lines(block: Block) -> Array:
    assert block.line is not None
    return block.line


def _group_keys(seed: int, block: Block) -> Array:
    assert block.group is not None
    return mixed(bits_of(block.group) ^ mixed(np.array([seed], np.uint64)))


@dataclass(frozen=True)
class _Histogram:
    keys: Array
    rows: Array

    def __add__(self, other: _Histogram) -> _Histogram:
        keys, places = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        rows = np.bincount(places, np.concatenate([self.rows, other.rows]))
        if len(keys) <= _MOST_KEYS:
            return _Histogram(keys, rows)
        # Keep the keys at which the running count passes each of many equal steps.
        totals = rows.cumsum()
        kept = np.unique(np.searchsorted(totals, np.linspace(0, totals[-1], _MOST_KEYS // 2)))
        return _Histogram(keys[kept], np.diff(totals[kept], prepend=0))


def _distinct(source: Source, key_of: Callable[[Block], Array]) -> tuple[Array, Array]:
    """Return the sorted keys, and how many rows have each."""
    histogram = source.total(
        lambda block: _Histogram(*np.unique(key_of(block)[block.weights > 0], return_counts=True))
    )
    return histogram.keys, histogram.rows


def _has_counts(source: Source) -> bool:
    fractional, several = source.total(
        lambda block: (
            (0, 0)
            if block.weight is None
            else (np.count_nonzero(block.weight % 1), np.count_nonzero(block.weight > 1))
        )
    )
    return bool(several and not fractional)


def _may_repeat(source: Source) -> bool:
    """Say whether rows may repeat.

    It takes quick looks at the target and the first few columns, which settle most tables.
    """
    for columns in _FIRST_LOOKS:
        keys = np.concatenate(source.total(partial(_first_keys, columns)))
        keys.sort()
        if np.count_nonzero(keys[1:] == keys[:-1]) < 0.02 * len(keys):
            return False
    return True


def _first_keys(columns: int, block: Block) -> list[Array]:
    if not block.X.is_sparse and block.X.shape[1] > columns:
        block = Block(block.X.columns(np.arange(columns)), block.y, block.weight)
    return [_row_keys(block.counted())]


def _column_keys(block: Block) -> Array:
    """Return a hash of each row of X."""
    if block.X.is_sparse:
        X = block.X.csr()
        hashes = mixed(bits_of(X.data) ^ mixed(X.indices.astype(np.uint64)))
        sums = np.append(np.uint64(0), np.where(X.data == 0, np.uint64(0), hashes).cumsum())
        return np.asarray(np.diff(sums[X.indptr]))
    values = block.X.dense()
    for keys in (block.absorbed, block.stratum):
        values = values if keys is None else np.hstack([values, keys])
    bits = bits_of(np.where(np.isnan(values), np.inf, values))
    bits ^= bits >> np.uint64(32)
    return np.asarray(bits @ (mixed(np.arange(bits.shape[1], dtype=np.uint64)) | np.uint64(1)))


def _row_keys(block: Block) -> Array:
    return _with_target(_column_keys(block), block)


def _with_target(keys: Array, block: Block) -> Array:
    keys = keys + mixed(bits_of(block.y))
    for values in (block.offset, block.start, block.stop):
        keys = keys if values is None else mixed(keys) + bits_of(values)
    return keys


def _keys_and_targets(block: Block) -> tuple[list[Array], list[Array], list[Array]]:
    block = block.counted()
    by_columns = _column_keys(block)
    return [by_columns], [_with_target(by_columns, block)], [block.y]

"""Dask arrays and frames as the rows of an estimator."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from steepest.api.estimators import inputs
from steepest.api.estimators.rows import Arrays, Given, Result
from steepest.data.block import Array, Block
from steepest.data.cluster import ClusterSource, Partitions
from steepest.data.storages.base import Storage
from steepest.data.storages.dense import Dense
from steepest.errors import InputError
from steepest.fitting.prediction import Predictor, unlabelled

Encode = Callable[[Any], Storage] | None  # for a frame that has categorical columns
_PREFIX = "steepest's own "  # for the columns that are added to a frame


def _by_rows(X: Any) -> Any:
    if len(X.shape) != 2:
        raise InputError("X must be two-dimensional, with a row for each sample.")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def _tasks(collection: Any) -> list[Any]:
    return list(np.ravel(collection.to_delayed()))


def _beside(X: Any, values: Any, name: str) -> Iterable[Any]:
    """Return `values`, cut into partitions where X is cut."""
    if values is None or np.isscalar(values):
        return itertools.repeat(values)
    lazy = inputs.is_dask(values)
    counted = isinstance(X, da.Array) and not np.isnan(X.shape[0])
    if lazy and not counted and values.npartitions == X.npartitions:
        return _tasks(values)
    if not lazy:
        values = da.from_array(np.asarray(values), chunks=-1)
    elif not isinstance(values, da.Array):
        values = values.to_dask_array(lengths=True)
    elif np.isnan(values.shape[0]):
        values = values.compute_chunk_sizes()
    sizes = X.chunks[0] if counted else dask.compute(*map(dask.delayed(len), _tasks(X)))
    if values.size != sum(sizes):
        raise InputError(f"X has {sum(sizes):,} rows but {name} has {values.size:,} values.")
    return _tasks(values.ravel().rechunk((tuple(sizes),)))


def _side_by_side(X: Any, given: dict[str, Any]) -> tuple[list[Any], list[Iterable[Any]]]:
    """Return the partitions of X, and the matching part of each of `given`.

    After a merge or a shuffle, the order of a frame's rows differs from one computation to the
    next, and two selections from one read of Parquet may be cut differently. So Dask frames are
    computed once, together, before anything is paired.
    """
    lazy = {name: values for name, values in given.items() if inputs.is_dask(values)}
    if hasattr(X, "columns") and lazy and not any(isinstance(v, da.Array) for v in lazy.values()):
        if parts := _joined(X, lazy):
            pick = dask.delayed(_picked, pure=False)
            columns = [
                [pick(part, _PREFIX + name) for part in parts]
                if name in lazy
                else _beside(X, values, name)
                for name, values in given.items()
            ]
            return [pick(part, list(X.columns)) for part in parts], columns
        X, *computed = dask.persist(X, *lazy.values())
        given = given | dict(zip(lazy, computed))
    return _tasks(X), [_beside(X, values, name) for name, values in given.items()]


def _joined(X: Any, lazy: dict[str, Any]) -> list[Any] | None:
    """Return the partitions of one frame with all the columns, if they come from the same rows."""
    from dask.dataframe.dask_expr._expr import are_co_aligned

    series = {n: v[v.columns[0]] if v.ndim == 2 and v.shape[1] == 1 else v for n, v in lazy.items()}
    if not are_co_aligned(X.expr, *(column.expr for column in series.values())):
        return None
    return _tasks(X.assign(**{_PREFIX + name: column for name, column in series.items()}))


def _picked(frame: Any, columns: str | list[str]) -> Any:
    return frame[columns]


def for_each_partition(
    function: Callable[[Any, Any], Result], X: Any, weights: Any
) -> list[Result]:
    """Return function(partition, its rows' weights) for each partition of a frame."""
    parts, (weight_parts,) = _side_by_side(X, {"sample_weight": weights})
    return list(dask.compute(*map(dask.delayed(function, pure=False), parts, weight_parts)))


def _storage(encode: Encode, X: Any) -> Storage:
    if encode:
        return encode(X)
    return inputs.as_storage(X) if X.shape[0] else Dense(np.empty(X.shape))


def _checked(owner: str, encode: Encode, k: int, X: Any, *given: Any) -> tuple[int, Arrays]:
    with _in_partition(k):
        return k, Arrays.checked(_storage(encode, X), Given(*given), owner)


@contextmanager
def _in_partition(k: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In partition {k}: {error}") from error


def _applied(function: Callable[[Arrays], Result], part: tuple[int, Arrays]) -> Result:
    with _in_partition(part[0]):
        return function(part[1])


class DaskRows:
    def __init__(self, X: Any, given: Given, owner: str, encode: Encode) -> None:
        if given.y is None:
            inputs.as_vector(None, 0, owner)
        X = _by_rows(X)
        check = dask.delayed(partial(_checked, owner, encode), pure=False)
        parts, columns = _side_by_side(X, given._asdict())
        self.parts = Partitions(list(map(check, range(len(parts)), parts, *columns)))

    def each(self, function: Callable[[Arrays], Result]) -> list[Result]:
        return list(self.parts.each(partial(_applied, function)))

    def source(self, encode: Callable[[Arrays], Block]) -> ClusterSource:
        source = ClusterSource(self.parts.mapped([partial(_applied, encode)] * len(self.parts)))
        if not source.n_rows:
            raise InputError("X has no rows.")
        return source


def lazily(
    X: Any,
    offset: Any,
    predictor: Predictor,
    finish: Callable[[Array], Array],
    names: list[str] | None,
    encode: Encode,
) -> da.Array:
    """Return a Dask array of finish(scores), with a chunk for each of X's."""

    def predict(part: Any, offset: Any) -> Array:
        rows = unlabelled(_storage(encode, part), inputs.as_offset(offset, part.shape[0]))
        return finish(predictor.scores(rows, names))

    X = _by_rows(X)
    like = finish(np.empty((0, len(predictor.weights))))
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    tasks = map(dask.delayed(predict, pure=False), _tasks(X), _beside(X, offset, "offset"))
    return da.concatenate(
        [
            da.from_delayed(task, (size, *like.shape[1:]), meta=like)
            for task, size in zip(tasks, sizes)
        ]
    )

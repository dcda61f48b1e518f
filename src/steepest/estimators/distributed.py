"""Dask arrays and frames as the rows of an estimator."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from steepest.data.block import Array, Block
from steepest.data.cluster import ClusterSource, Partitions
from steepest.data.design import Design
from steepest.errors import InputError
from steepest.estimators import inputs
from steepest.estimators.labels import Labels
from steepest.model.metrics import Judge
from steepest.model.prediction import Predictor


def _by_rows(X: Any) -> Any:
    if len(X.shape) != 2:
        raise InputError("X must be two-dimensional, with a row for each sample.")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def _tasks(collection: Any) -> list[Any]:
    return list(np.ravel(collection.to_delayed()))


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    """`values`, cut where X is."""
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


def _matrix(X: Any) -> Any:
    return inputs.as_matrix(X) if X.shape[0] else np.empty(X.shape)


def _checked(owner: str, k: int, X: Any, y: Any, weight: Any) -> tuple[Any, ...]:
    """A partition's number, and its X, y and weights."""
    rows = X.shape[0]
    with _in_partition(k):
        return k, _matrix(X), inputs.as_vector(y, rows, owner), inputs.as_weights(weight, rows)


@contextmanager
def _in_partition(k: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In partition {k}: {error}") from error


def _applied(function: Callable[..., Any], first: int, part: tuple[Any, ...]) -> Any:
    with _in_partition(part[0]):
        return function(*part[first:])


class DaskRows:
    def __init__(self, X: Any, y: Any, weight: Any, owner: str) -> None:
        if y is None:
            inputs.as_vector(y, 0, owner)
        X = _by_rows(X)
        weights = [None] * X.npartitions if weight is None else _beside(X, weight, "sample_weight")
        check = dask.delayed(partial(_checked, owner), pure=False)
        places = range(len(weights))
        self.parts = Partitions(list(map(check, places, _tasks(X), _beside(X, y, "y"), weights)))

    def each(self, function: Callable[[Array, Array | None], Any]) -> list[Any]:
        return list(self.parts.each(partial(_applied, function, 2)))

    def source(self, build: Callable[..., Block]) -> ClusterSource:
        source = ClusterSource(self.parts.mapped([partial(_applied, build, 1)] * len(self.parts)))
        if not source.n_rows:
            raise InputError("X has no rows.")
        return source


def lazily(X: Any, predictor: Predictor, finish: Any, names: list[str] | None) -> Any:
    """A Dask array of finish(predictor, scores), with a chunk for each of X's."""

    def predict(part: Any) -> Any:
        return finish(predictor, predictor.scores(_matrix(part), names))

    X, like = _by_rows(X), finish(predictor, np.empty((0, len(predictor.weights))))
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    task = dask.delayed(predict, pure=False)
    return da.concatenate(
        [
            da.from_delayed(task(part), (size, *like.shape[1:]), meta=like)
            for part, size in zip(_tasks(X), sizes)
        ]
    )


def score(model: Any, X: Any, y: Any, weight: Any) -> float:
    model.predict(X)  # lazy, so this only checks the model and the columns
    predictor, labels = model._fit.predictor, Labels(model._labels.classes)
    source = DaskRows(X, y, weight, "score").source(
        lambda X, *rest: Block(X, *labels.encode(*rest))
    )
    judge = Judge.of(Design(source, len(labels.names or ())))
    found = source.total(lambda b: judge.tally(predictor, predictor.scores(b.X), b.y, b.weights))
    figure = found.metrics()["accuracy" if labels.names else "r2"]
    return np.nan if figure is None else float(figure)

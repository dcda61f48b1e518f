"""Looks for a positive, skewed target whose log may fit better."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from steepest.data.block import Array
from steepest.notes import Note, Option
from steepest.reading.syntax import quoted
from steepest.table.checks.evidence import Evidence


def skew(evidence: Evidence) -> Iterator[Note]:
    dataset = evidence.dataset
    y, name = evidence.sample.rows.y, dataset.target.name
    is_plain = dataset.recipe.is_least_squares and name not in dataset.loaded.roles.computed
    if not (dataset.options.auto and is_plain and y.min() > 0 and y.std()):
        return
    own, logged = _skewness(y), _skewness(np.log(y))
    if own > 1 and abs(logged) < own / 2:
        yield Note(
            f"{name!r} is positive and skewed, so a few large values weigh heavily.",
            "Its log may fit better: add {}.",
            (Option("formula", f"'log({quoted(name)}) ~ .'"),),
        )


def _skewness(values: Array) -> float:
    scores = (values - values.mean()) / values.std()
    return float(np.mean(scores**2 * scores))

"""Tells the standard errors what a table knows of its rows: their groups, times and weights."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.fitting.effects.absorbed import Absorbed
from steepest.formula.encoder import Encoder
from steepest.inference.clusters import Grouping, key_in
from steepest.inference.errors import ErrorOptions
from steepest.table.dataset import Dataset

_MOST_LABELS = 2  # columns, of which those with the most levels are the likeliest subjects


def error_options(dataset: Dataset, encoder: Encoder, absorbed: Absorbed | None) -> ErrorOptions:
    groupings = {grouping.name: grouping for grouping in _groupings(dataset, encoder, absorbed)}
    return replace(dataset.error_options, groupings=list(groupings.values()))


def _groupings(dataset: Dataset, encoder: Encoder, absorbed: Absorbed | None) -> Iterator[Grouping]:
    """Yield the columns by which rows may be alike. A later one stands for an earlier namesake."""
    labels = [term for term in encoder.terms if term.labels and term.title in encoder.groups]
    for name, keys in dataset.loaded.groups.items():
        yield Grouping(name, keys, any(term.name == name for term in labels))
    if absorbed:
        for k in absorbed.levels.numbers.order:
            name = "^".join(dataset.loaded.roles.absorbed[k])
            yield Grouping(name, partial(key_in, "absorbed", k), True)
    elif dataset.recipe.degree == 1:
        for term in sorted(labels, key=lambda term: -len(term.labels))[:_MOST_LABELS]:
            numbers = np.zeros(len(encoder.names))
            columns = encoder.groups[term.title]
            numbers[columns] = 1 + np.arange(len(columns))
            yield Grouping(term.name, partial(_level_of, numbers), True, columns.tolist())


def _level_of(numbers: Array, block: Block) -> Array:
    return block.X.times(numbers)

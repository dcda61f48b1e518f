"""Finds columns that are multiples of each other, or nearly, without a square matrix."""

from __future__ import annotations

from functools import partial

import numpy as np

from steepest.data.block import Array, Block
from steepest.fitting.objective.objective import Objective


def proportional_columns(objective: Objective, tolerance: float) -> list[Array]:
    """Find groups of columns that differ by about `tolerance` standard deviations, or less.

    Once they are standardised, such columns have the same product with any vector, up to its
    sign. So the columns are sorted by their products with random vectors, and each is compared
    with its neighbours.
    """
    design = objective.design
    mean = design.spread()[0] if objective.fit_intercept else np.zeros(design.width)
    spread = np.sqrt(design.mean_squares(centred=objective.fit_intercept))
    varying = np.flatnonzero(spread)
    products = design.total(partial(_random_products, mean - objective.shift), objective.source)
    sketches = np.abs(products[varying]) / spread[varying, None] / np.sqrt(design.targets.weight)
    groups = [np.arange(len(varying))]
    for sketch in sketches.T:
        groups = [run for group in groups for run in _runs(group, sketch, tolerance)]
    return sorted((np.sort(varying[group]) for group in groups), key=min)


def _runs(group: Array, values: Array, tolerance: float) -> list[Array]:
    """Return the runs of two or more members whose values follow each other closely."""
    group = group[np.argsort(values[group], kind="stable")]
    edges = np.flatnonzero(np.diff(values[group], prepend=-np.inf, append=np.inf) > tolerance)
    return [group[edges[k] : edges[k + 1]] for k in np.flatnonzero(np.diff(edges) > 1)]


def _random_products(centre: Array, block: Block) -> Array:
    rng = np.random.default_rng([len(block), *block.y[:8].view(np.uint64).tolist()])
    vectors = rng.standard_normal((len(block), 4)) * np.sqrt(block.weights)[:, None]
    return block.X.transposed_times(vectors) - np.outer(centre, vectors.sum(axis=0))

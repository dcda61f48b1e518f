"""Wald tests of linear hypotheses, such as that all of a column's levels have no effect."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, special

from steepest.data.block import Array
from steepest.data.storages.base import times_transpose
from steepest.errors import InputError, listing, nearest
from steepest.fitting.objective.geometry import cholesky


class Test(NamedTuple):
    statistic: float  # F where a variance was estimated, and otherwise chi-squared
    df: int
    p: float

    @classmethod
    def of(cls, chi_squared: float, df: int, freedom: float) -> Test:
        """Make the test for a chi-squared. `freedom` is the t statistics' degrees of freedom."""
        if not df or math.isnan(chi_squared):
            return cls(math.nan, df, math.nan)
        chi_squared = max(chi_squared, 0.0)
        if math.isinf(freedom):
            return cls(chi_squared, df, float(special.chdtrc(df, chi_squared)))
        return cls(chi_squared / df, df, float(special.fdtrc(df, freedom, chi_squared / df)))


def wald(values: Array, root: Array) -> tuple[float, int]:
    """Return chi-squared and its degrees of freedom, for estimates with covariance root·rootᵀ."""
    lengths = np.linalg.norm(root, axis=1)
    if not len(values) or not lengths.all():
        return math.nan if len(values) else 0.0, len(values)
    used = np.flatnonzero(root.any(axis=0))
    values, root = values / lengths, root[:, used[0] : used[-1] + 1] / lengths[:, None]
    if factorisation := cholesky(times_transpose(root), 1e-8):
        whitened = linalg.solve_triangular(factorisation[0], values, trans="T", check_finite=False)
        return float(whitened @ whitened), len(values)
    vectors, sizes, _ = linalg.svd(root, full_matrices=False)
    is_free = sizes > 1e-10 * sizes[0]
    return float(np.sum((values @ vectors[:, is_free] / sizes[is_free]) ** 2)), int(is_free.sum())


def contrasts(hypothesis: Any, names: Sequence[str]) -> Array:
    """Turn a hypothesis into a matrix with a column for each name: see `Summary.test`."""
    rows = (
        [hypothesis]
        if isinstance(hypothesis, str | Mapping) or not np.iterable(hypothesis)
        else list(hypothesis)
    )
    rows = [{row: 1.0} if isinstance(row, str) else row for row in rows]
    if unknown := [
        name for row in rows if isinstance(row, Mapping) for name in row if name not in names
    ]:
        raise InputError(
            f"There is no term {listing(unknown)}. {nearest(unknown[0], names, 'The terms')}"
        )
    rows = [
        [row.get(name, 0.0) for name in names] if isinstance(row, Mapping) else row for row in rows
    ]
    matrix = np.atleast_2d(np.array(rows, np.float64))
    if matrix.shape[1:] != (len(names),):
        raise InputError(
            f"Each row of the hypothesis needs {len(names)} numbers, one for each of "
            f"{listing(names)}."
        )
    return matrix


def term_tests(
    weights: Array,
    roots: Array,
    is_known: Array,
    groups: Mapping[str, Array],
    members: Mapping[str, frozenset[str]],
    freedom: float,
    own_test: Callable[[Array], tuple[float, int] | None],
) -> dict[str, Test]:
    """Test each term given all the others, except the interactions that contain it (type II).

    `roots` has a direction for each of its first axis, shaped like `weights`.
    """

    def joint(columns: Array) -> tuple[float, int]:
        df = len(columns) * max(1, len(weights) - 1)
        if not is_known[:, columns].all():
            return math.nan, df
        test = own_test(columns) or wald(
            weights[:, columns].ravel(),
            roots[:, :, columns].reshape(len(roots), weights[:, columns].size).T,
        )
        return test if test[1] == df else (math.nan, df)  # there are too few clusters for so many

    tests = {}
    interactions = [name for name in groups if len(members[name]) > 1]
    for name, columns in groups.items():
        above = np.concatenate(
            [
                columns[:0],
                *(
                    groups[interaction]
                    for interaction in interactions
                    if members[name] < members[interaction]
                ),
            ]
        )
        both, larger = joint(np.concatenate([columns, above]))
        rest, smaller = joint(above)
        tests[name] = Test.of(both - rest, larger - smaller, freedom)
    return tests

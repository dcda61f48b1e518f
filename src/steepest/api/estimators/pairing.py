"""Rows are paired by position. This refuses pandas objects whose indexes pair them otherwise."""

from __future__ import annotations

import itertools
from typing import Any

from steepest.api.estimators.inputs import is_dask
from steepest.errors import InputError


def require_same_order(**arrays: Any) -> None:
    """Stop if any two of these have indexes that put the same rows in different orders.

    Either order may be the right one, since a plain 0, 1, 2... may be labels, or only what a scaler
    or `reset_index` left. Nor would it do to reorder the rows here, because scikit-learn's
    splitters and metrics would still go by position.
    """
    indexes = {
        name: values.index
        for name, values in arrays.items()
        if hasattr(values, "iloc") and not is_dask(values)
    }
    for (first, ours), (second, theirs) in itertools.combinations(indexes.items(), 2):
        if _disagree(ours, theirs):
            raise InputError(
                f"{first} and {second} have the same index labels in different orders. If the "
                f"labels are right, pass {second}.loc[{first}.index]. If the positions are, pass "
                f"{second}.to_numpy()."
            )


def _disagree(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    shared, also_shared = first[first.isin(second)], second[second.isin(first)]
    if len(shared) == len(also_shared) == len(first):
        return not shared.equals(also_shared)
    # Whole numbers may be a reset index, or a fold of one, and then share labels only by chance.
    may_be_reset = first.dtype.kind in "iu" or second.dtype.kind in "iu"
    return not (may_be_reset or shared.unique().equals(also_shared.unique()))

"""The first rows that `partial_fit` is given, while they are too few to go on from.

A few rows misjudge the spreads of the columns and the target, and only a squared loss recovers from
the steps that follow. So the rows are kept, and the fit starts afresh on all of them.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace

import numpy as np

from steepest.data.block import Block, joined
from steepest.data.design import Design
from steepest.data.storages.csr import Csr
from steepest.families.base import Family

_FEWEST_TARGETS = 50  # that are not zero, or not the commonest class
_MOST_KEPT_ROWS = 5000


def with_first_rows(design: Design, earlier: Block | None, is_first: bool) -> Block | None:
    """Return this chunk joined to all the earlier rows, if those were too few to go on from."""
    block = design.inputs.whole() if is_first or earlier else None
    if block is None or earlier is None:
        return block
    return joined([earlier, _in_full(block)])


def kept_if_too_few(rows: Block, family: Family) -> Block | None:
    usual = np.bincount(rows.y.astype(np.intp)).argmax() if family.classifies else 0
    is_too_few = np.count_nonzero(rows.y != usual) < _FEWEST_TARGETS and len(rows) < _MOST_KEPT_ROWS
    return _in_full(rows) if is_too_few else None


def _in_full(block: Block) -> Block:
    """Return a copy of the block, in a form that every chunk shares."""
    offset = np.zeros(len(block)) if block.offset is None else block.offset.copy()
    return Block(Csr(block.X.csr().copy()), block.y.copy(), block.weights.copy(), offset=offset)


def with_usable_mean(design: Design, family: Family) -> Design:
    """Return the design, with a mean target that the link can take.

    A chunk of rare counts may be all zeros. Its start and rate then assume half a count.
    """
    targets = design.targets
    with np.errstate(divide="ignore"):
        if family.classifies or np.isfinite(family.link(np.asarray(targets.mean))):
            return design
    exposure = (targets.weight + 1) * math.exp(targets.mean_offset or 0.0)
    other = copy.copy(design)
    mean = abs(targets.mean - min(0.5, 0.5 / exposure))
    other.targets = replace(targets, mean=mean, mean_offset=None)
    return other

"""Draws some of a table's rows, in runs, so that their order can be studied too."""

from __future__ import annotations

from functools import partial

from steepest.data.block import Block, in_runs, joined
from steepest.data.source import Source

_VALUES = 400_000
_MOST_ROWS = 20_000
_RUN = 50


def sampled_rows(source: Source) -> Block:
    size = max(500, min(_MOST_ROWS, _VALUES / max(1, source.row_size)))
    return joined(source.total(partial(_runs, max(1, int(source.n_rows // size)))))


def _runs(step: int, block: Block) -> list[Block]:
    return [in_runs(block, _RUN, step)]

"""Runs the parser over a table, and keeps the blocks in memory, on disk or on a cluster."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

import numpy as np

from steepest.data.block import Block
from steepest.data.source import Source
from steepest.data.spill import stored
from steepest.data.threads import thread_count
from steepest.progress import announce
from steepest.reading.parser import Parser
from steepest.reading.rows import Counts
from steepest.reading.table import Table
from steepest.table.options import FitOptions, budget_of

Rows = tuple[Source, Counts, int]  # the last is a digest, by which a checkpoint knows its data


def load_locally(table: Table, parser: Parser, options: FitOptions) -> Rows:
    counts = Counts()
    digest = 0
    budget = budget_of(options.memory)
    room = 0 if options.checkpoint else budget // 64  # a stored digest is of the usual chunks

    def blocks() -> Iterator[Block]:
        nonlocal digest
        threads = min(thread_count(None), max(1, budget >> 27))  # each holds a few chunks
        for part in table.parts:
            for parsed in parser.read(part, threads, room):
                counts.include(parsed.counts)
                digest = digest_of(parsed.block, digest) if options.checkpoint else 0
                assert counts.profile
                announce("pass", f"Read {counts.profile.rows:,} rows")
                yield parsed.block

    return stored(blocks(), budget), counts, digest


def digest_of(block: Block, digest: int = 0) -> int:
    others = block.offset, block.absorbed, block.stratum, block.start, block.stop
    for array in (block.y, block.weights, *block.X.buffers(), *others):
        if array is not None:
            digest = zlib.crc32(np.ascontiguousarray(array).data, digest)
    return digest

"""Has the workers of a Dask cluster read the files."""

from __future__ import annotations

import copy
import functools
import itertools
import operator
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from steepest.data.block import Block, joined
from steepest.errors import InputError, needing
from steepest.reading.formats.part import Part
from steepest.reading.parser import Parser
from steepest.reading.rows import Counts
from steepest.reading.table import Table
from steepest.reading.totals import TotalsCheck
from steepest.table.loading.loader import Rows, digest_of

with needing("dask", "--scheduler"):
    import dask
    from dask.distributed import Client

    from steepest.data.cluster import ClusterSource, Partitions

_TIMEOUT = 10  # seconds


@contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        client = Client(address, timeout=_TIMEOUT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address, and that "
            "the scheduler is running."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * _TIMEOUT)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no workers. Start some.") from None
        try:
            yield
        except BaseException as error:
            if client.status == "running" and "scheduler-connection-lost" not in str(error):
                raise
            raise InputError(
                f"Lost the scheduler at {address}. Restart it and run again."
            ) from error


class _Piece(NamedTuple):
    block: Block | None
    counts: Counts
    check: TotalsCheck | None


def _read(parser: Parser, part: Part, is_last: bool) -> _Piece:
    counts = Counts()
    blocks = []
    check = parser.totals_check(part)
    for parsed in parser.read_piece(part, 1, check):
        counts.include(parsed.counts)
        blocks.append(parsed.block)
    if check and not is_last:
        check.last = None  # only a file's last rows are looked at again
    return _Piece(joined(blocks) if blocks else None, counts, check)


def _facts(piece: _Piece) -> tuple[Counts, int | None]:
    return piece.counts, None if piece.block is None else digest_of(piece.block)


def _check_totals(*pieces: TotalsCheck) -> None:
    functools.reduce(lambda earlier, check: copy.copy(check).after(earlier), pieces).finish()


def load_on_cluster(table: Table, parser: Parser, has_checkpoint: bool) -> Rows:
    """Read the table in pieces on the workers.

    A checkpoint knows its data by a digest of each text file, so with one those stay whole.
    """
    by_part = [[p] if has_checkpoint and not p.is_typed else p.pieces() for p in table.parts]
    read = Partitions(
        [
            dask.delayed(partial(_read, parser), pure=False)(piece, k == len(pieces))
            for pieces in by_part
            for k, piece in enumerate(pieces, 1)
        ]
    )
    counts, digests, tasks = Counts(), [], iter(read.parts)
    for piece_counts, digest in read.each(_facts):
        counts.include(piece_counts)
        digests.append(digest)
    checked = []
    for part, pieces in zip(table.parts, by_part):
        part_tasks = list(itertools.islice(tasks, len(pieces)))
        if parser.totals_check(part):
            checks = [read.submit(operator.attrgetter("check"), task) for task in part_tasks]
            checked.append(read.submit(_check_totals, *checks))
    read.gather(checked)
    read.parts = [part for part, digest in zip(read.parts, digests) if digest is not None]
    source = ClusterSource(read.mapped([operator.attrgetter("block")] * len(read)))
    return source, counts, zlib.crc32(repr(digests).encode())

"""Has the workers of a Dask cluster read the files."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from steepest.data.block import Block, joined
from steepest.errors import InputError
from steepest.reading.formats.part import Part
from steepest.reading.parser import Parser
from steepest.reading.rows import Counts
from steepest.reading.table import Table
from steepest.tables.loader import Rows, digest_of

try:
    import dask
    from dask.distributed import Client

    from steepest.data.cluster import ClusterSource, Partitions
except ImportError as error:
    raise InputError('--scheduler needs Dask. Install steepest with its "dask" extra.') from error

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


def _read(parser: Parser, part: Part) -> tuple[Block | None, Counts]:
    counts, blocks = Counts(), []
    for parsed in parser.read(part, threads=1):
        counts.include(parsed.counts)
        blocks.append(parsed.block)
    return joined(blocks) if blocks else None, counts


def _facts(read: tuple[Block | None, Counts]) -> tuple[Counts, int | None]:
    return read[1], None if read[0] is None else digest_of(read[0])


def load_on_cluster(table: Table, parser: Parser) -> Rows:
    pieces = [piece for part in table.parts for piece in part.pieces()]
    read = Partitions(
        [dask.delayed(partial(_read, parser, piece), pure=False)() for piece in pieces]
    )
    counts, digests = Counts(), []
    for each, digest in read.each(_facts):
        counts.include(each)
        digests.append(digest)
    read.parts = [part for part, digest in zip(read.parts, digests) if digest is not None]
    source = ClusterSource(read.mapped([operator.itemgetter(0)] * len(read)))
    return source, counts, zlib.crc32(repr(digests).encode())

"""Has the workers of a Dask cluster read the files."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from steepest.data.block import Block, joined
from steepest.data.source import Source
from steepest.errors import InputError
from steepest.tables.coding import Census, Coder
from steepest.tables.formats.part import Part
from steepest.tables.loading import digest_of
from steepest.tables.table import Table

try:
    import dask
    from dask.distributed import Client

    from steepest.data.cluster import ClusterSource, Partitions
except ImportError as error:
    raise InputError('--scheduler needs Dask. Install steepest with its "dask" extra.') from error

_PATIENCE = 10  # seconds


@contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address, and that "
            "the scheduler is running."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * _PATIENCE)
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


def _read(coder: Coder, part: Part) -> tuple[Block | None, Census]:
    census, blocks = Census(), []
    for coded in coder.read(part, threads=1):
        census.include(coded.census)
        blocks.append(coded.block)
    return joined(blocks) if blocks else None, census


def _facts(read: tuple[Block | None, Census]) -> tuple[Census, int | None]:
    return read[1], None if read[0] is None else digest_of(read[0])


def load_on_cluster(table: Table, coder: Coder) -> tuple[Source, Census, int]:
    pieces = [piece for part in table.parts for piece in part.pieces()]
    read = Partitions(
        [dask.delayed(partial(_read, coder, piece), pure=False)() for piece in pieces]
    )
    census, digests = Census(), []
    for each, digest in read.each(_facts):
        census.include(each)
        digests.append(digest)
    read.parts = [part for part, digest in zip(read.parts, digests) if digest is not None]
    source = ClusterSource(read.mapped([operator.itemgetter(0)] * len(read)))
    return source, census, zlib.crc32(repr(digests).encode())

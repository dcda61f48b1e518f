"""A file's bytes as runs of whole lines."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from steepest.errors import InputError
from steepest.reading.formats.part import ReadOptions

MAX_LINE = 16_000_000
RUN = 1 << 22  # characters
Opener = Callable[[], AbstractContextManager[BinaryIO]]

# By how the compressed bytes start.
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda raw: pa.CompressedInputStream(raw, "zstd"),
}


@dataclass(frozen=True)
class Run:
    data: bytes  # UTF-8, with each line ended by \n
    first: int  # the number of its first line
    count: int


@dataclass(frozen=True)
class Stream:
    name: str
    opener: Opener
    encoding: str
    span: tuple[int, int] | None = None  # its bytes, if it is only a piece of the file
    first: int = 1  # the number of its first line

    def runs(self, size: int = RUN, quote: str = '"') -> Iterator[Run]:
        first, rest = self.first, b""
        for piece in self.pieces(size):
            try:
                data = rest + piece.encode()
            except UnicodeEncodeError as error:
                line = first + rest.count(b"\n") + piece.count("\n", 0, error.start)
                raise self._undecodable(f", line {line}") from None
            if len(data) > MAX_LINE and not 0 <= data.find(b"\n", len(rest)) <= MAX_LINE:
                raise InputError(
                    f"{self.name}, line {first} is longer than the limit of {MAX_LINE:,} "
                    "characters. Check that the file is a table with a line for each row."
                )
            cut = _last_boundary(data, quote.encode())
            if cut:
                count = np.count_nonzero(np.frombuffer(data, np.uint8, cut) == ord("\n"))
                yield Run(data[:cut], first, int(count))
                first += int(count)
            rest = data[cut:]
        if rest:
            rest = rest.removesuffix(b"\n") + b"\n"
            yield Run(rest, first, rest.count(b"\n"))

    def pieces(self, size: int) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self.opener() as raw:
                if self.span:
                    raw.seek(self.span[0])
                    stream: Any = io.BytesIO(raw.read(self.span[1] - self.span[0]))
                else:
                    stream = _unpacked(raw)
                # A bad byte is kept as a surrogate, so that its line can be named.
                text = io.TextIOWrapper(stream, encoding, "surrogateescape")
                while piece := text.read(size):
                    yield piece
        except UnicodeError:
            raise self._undecodable("") from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
            raise InputError(
                f"Cannot read {self.name}: {error}. Check or copy it again."
            ) from error

    def split(self, size: int, quote: str) -> list[Stream]:
        """Split the file into pieces of about `size` bytes, if it is plain UTF-8 text."""
        pieces, start, line, rest = [], 0, 1, b""
        with self.opener() as raw:
            if self.encoding != "utf-8" or _unpacked(raw) is not raw:
                return [self]
            while more := raw.read(size):
                data = rest + more
                cut = _last_boundary(data, quote.encode()) if len(more) == size else len(data)
                if not cut or data.count(b"\r", 0, cut) != data.count(b"\r\n", 0, cut):
                    return [self]  # a lone carriage return also ends a line
                pieces.append(replace(self, span=(start, start + cut), first=line))
                start = start + cut
                line = line + data.count(b"\n", 0, cut)
                rest = data[cut:]
        last = [replace(self, span=(start, start + len(rest)), first=line)] if rest else []
        return [*pieces, *last]

    def _undecodable(self, where: str) -> InputError:
        return InputError(
            f"{self.name}{where} is not {self.encoding} text. Name its encoding with --encoding: "
            "files from Windows are usually cp1252 or utf-16."
        )


@dataclass(frozen=True)
class File:
    """This is a file whose format is not yet known."""

    name: str
    opener: Opener
    options: ReadOptions
    path: Path | None = (
        None  # `name` leaves out its folder, since a model keeps notes that quote it
    )

    @cached_property
    def magic(self) -> bytes:
        with self.opener() as stream:
            return stream.read(64)

    @property
    def text(self) -> Stream:
        return Stream(self.name, self.opener, self.options.encoding)

    @cached_property
    def opening(self) -> str:
        return next(self.text.pieces(256), "")

    @cached_property
    def head(self) -> str:
        """Return the file's first few hundred lines."""
        head = b""
        for run in self.text.runs(1 << 18):
            head += run.data
            lines = run.first + run.count - (self.options.skip_rows or 0)
            if lines > 300 or (lines > 4 and len(head) > 1 << 20):
                break
        if head.count(0) > len(head) / 10:
            raise InputError(
                f"{self.name} is not text, nor in a format that steepest reads. If it is text, "
                "try --encoding utf-16."
            )
        return head.decode()


def _unpacked(raw: BinaryIO) -> Any:
    start = raw.read(8)
    raw.seek(0)
    return next((unpack(raw) for mark, unpack in _UNPACKERS.items() if re.match(mark, start)), raw)


def _last_boundary(data: bytes, quote: bytes) -> int:
    """Return the last line end outside quotes, or the very last if a stray quote hides that."""
    last = cut = data.rfind(b"\n") + 1
    quotes = data.count(quote, 0, cut) if quote and quote in data else 0
    for _ in range(1000):
        if quotes % 2 == 0:
            return cut if cut or len(data) < MAX_LINE / 2 else last
        earlier = data.rfind(b"\n", 0, cut - 1) + 1
        quotes = quotes - data.count(quote, earlier, cut)
        cut = earlier
    return last

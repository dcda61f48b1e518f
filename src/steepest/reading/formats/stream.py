"""A file's bytes as runs of whole lines."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

import numpy as np

from steepest.errors import InputError
from steepest.reading.formats.part import ReadOptions

MAX_LINE = 16_000_000
RUN = 1 << 22  # characters
Opener = Callable[[], BinaryIO]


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

    def runs(self, size: int = RUN, quote: str = '"') -> Iterator[Run]:
        first, rest = 1, b""
        for piece in self._pieces(size):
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

    def _pieces(self, size: int) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self.opener() as raw:
                packed = raw.read(2) == b"\x1f\x8b"
                raw.seek(0)
                stream = gzip.GzipFile(fileobj=raw) if packed else raw
                # A bad byte is kept as a surrogate, so that its line can be named.
                text = io.TextIOWrapper(stream, encoding, "surrogateescape")
                while piece := text.read(size):
                    yield piece
        except UnicodeError:
            raise self._undecodable("") from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"Cannot read {self.name}: {error}. Check or copy it again."
            ) from error

    def _undecodable(self, where: str) -> InputError:
        return InputError(
            f"{self.name}{where} is not {self.encoding} text. Name its encoding with --encoding: "
            "files from Windows are usually cp1252 or utf-16."
        )


@dataclass(frozen=True)
class File:
    """A file whose format is not yet known."""

    name: str
    opener: Opener
    options: ReadOptions

    @cached_property
    def magic(self) -> bytes:
        with self.opener() as stream:
            return stream.read(64)

    @property
    def text(self) -> Stream:
        return Stream(self.name, self.opener, self.options.encoding)

    @cached_property
    def head(self) -> str:
        """Its first few hundred lines."""
        head = b""
        for run in self.text.runs(1 << 18):
            head += run.data
            lines = run.first + run.count - (self.options.skip_rows or 0)
            if lines > 300 or (lines > 4 and len(head) > 1 << 20):
                break
        if head.count(0) > len(head) / 10:
            raise InputError(
                f"{self.name} is not text, Parquet or a workbook. If it is, try --encoding utf-16."
            )
        return head.decode()


def _last_boundary(data: bytes, quote: bytes) -> int:
    """The last line end that is outside quotes, or the very last if a stray quote hides that."""
    last = cut = data.rfind(b"\n") + 1
    quotes = data.count(quote, 0, cut) if quote in data else 0
    for _ in range(1000):
        if quotes % 2 == 0:
            return cut if cut or len(data) < MAX_LINE / 2 else last
        earlier = data.rfind(b"\n", 0, cut - 1) + 1
        quotes, cut = quotes - data.count(quote, earlier, cut), earlier
    return last

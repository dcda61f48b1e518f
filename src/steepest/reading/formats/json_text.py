"""Walks through JSON of any size, holding only a piece of its text at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

import msgspec

from steepest.errors import InputError
from steepest.reading.formats.stream import MAX_LINE, Stream

_PIECE = 1 << 19  # characters
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SCALAR = rf'(?:{_STRING}|[^\s,:"\[\]{{}}]++)'
# By the bracket that they are in: a run of members that are not containers, each with its comma.
_SCALARS = {
    "[": re.compile(rf"(?:\s*+{_SCALAR}\s*+,)++"),
    "{": re.compile(rf"(?:\s*+{_STRING}\s*+:\s*+{_SCALAR}\s*+,)++"),
}
_CLOSERS = {"[": "]", "{": "}"}
_SPACE = re.compile(r"\s*")
_DECODER, _STRICT = json.JSONDecoder(), msgspec.json.Decoder()
UNREAD = object()  # stands for a list or an object that comes next in the text


class JsonText:
    def __init__(self, stream: Stream) -> None:
        self.name, self.pieces = stream.name, stream.pieces(_PIECE)
        self.text, self.place = "", 0
        self.counted, self.lines = 0, 1  # `lines` is the number of the line that `counted` is on

    @property
    def line(self) -> int:
        self.lines += self.text.count("\n", self.counted, self.place)
        self.counted = self.place
        return self.lines

    def _read_more(self) -> bool:
        if not (piece := next(self.pieces, "")):
            return False
        self.lines = self.line
        self.text, self.place, self.counted = self.text[self.place :] + piece, 0, 0
        return True

    def peek(self) -> str:
        """Return the next character that is not a space, or "" at the end."""
        while True:
            self.place = _SPACE.match(self.text, self.place).end()  # type: ignore[union-attr]
            if self.place < len(self.text) or not self._read_more():
                return self.text[self.place : self.place + 1]

    def value(self) -> Any:
        """Read the next value whole."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.place)
            except (ValueError, RecursionError) as error:
                if len(self.text) - self.place > MAX_LINE:
                    self.refuse(f"a row is damaged, or is over {MAX_LINE:,} characters long")
                if not self._read_more():
                    self.refuse(getattr(error, "msg", str(error)))
                continue
            # A number near the end of a piece may go on in the next.
            if end + 3 < len(self.text) or not self._read_more():
                self.place = end
                return value

    def numbered_values(self) -> Iterator[tuple[int, Any]]:
        """Yield each value to the end of the text, with the line that it starts on."""
        while self.peek():
            end = max(self.text.rfind("\n"), self.place)
            first, lines = self.line, self.text[self.place : end].split("\n")
            try:
                values = list(map(_STRICT.decode, lines))
            except (msgspec.DecodeError, ValueError, RecursionError):
                # Python's own parser is slower, but takes NaN and values that span lines.
                last = first + len(lines)
                while self.peek() and self.line < last:
                    yield self.line, self.value()
            else:
                self.place = end
                yield from enumerate(values, first)

    def members(self) -> Iterator[tuple[str | None, Any]]:
        """Yield the key and value of each member of the next list or object.

        A member that is itself one comes as `UNREAD`, and the caller must then read it.
        """
        opener = self._take("[{")
        while self.peek() != _CLOSERS[opener]:
            if run := _SCALARS[opener].match(self.text, self.place):
                scalars = self._decoded(opener + run[0][:-1] + _CLOSERS[opener])
                self.place = run.end()
                yield from scalars.items() if opener == "{" else ((None, v) for v in scalars)
                continue
            key = None
            if opener == "{":
                key = str(self.value())
                self._take(":")
            yield key, UNREAD if self.peek() in ("[", "{") else self.value()
            if self.peek() != _CLOSERS[opener]:
                self._take(",")
        self.place += 1

    def whole_members(self) -> Iterator[tuple[str | None, Any]]:
        return ((key, self.value() if v is UNREAD else v) for key, v in self.members())

    def skip(self) -> None:
        """Pass over the next list or object."""
        is_list = self.peek() == "["
        for _, member in self.whole_members() if is_list else self.members():
            if member is UNREAD:
                self.skip()

    def _decoded(self, text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError as error:
            self.refuse(getattr(error, "msg", str(error)))

    def _take(self, marks: str) -> str:
        mark = self.peek()
        if not mark or mark not in marks:
            self.refuse(f"it has {mark!r} in place of {marks[0]!r}" if mark else "it ends early")
        self.place += 1
        return mark

    def refuse(self, fault: str) -> NoReturn:
        raise InputError(
            f"{self.name} is not whole JSON from line {self.line} ({fault}). Correct it, or save "
            "it again."
        )

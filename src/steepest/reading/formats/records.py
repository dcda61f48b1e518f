"""JSON: an object on each line, or a document with a table somewhere in it.

Any row may bring a new key, so the rows are parsed once, into batches in a temporary file.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import ipc

from steepest.errors import InputError, listing
from steepest.reading.formats.columnar import column_of
from steepest.reading.formats.json_tables import Document, Row
from steepest.reading.formats.json_text import JsonText
from steepest.reading.formats.lazy import Copy
from steepest.reading.formats.part import Cells, Chunk, Part, require_few_columns
from steepest.reading.formats.stream import File

_PLAIN = {str, int, float, bool, type(None)}
_BATCH_CELLS = 1 << 17
_MOST_INNER_KEYS = 200  # an inner object with more, of which each row has few, is no set of columns
_SPARSEST, _SMALL = 50, 4_000_000  # cells for each value, in a table of over that many cells


def recognise(file: File) -> Part | None:
    if not re.match(r'\s*(\{\s*"|\[\s*(\{\s*["}]|\[))', file.opening):
        return None
    document = Document.of(file.text, file.options.sheet)
    if document is None:
        return Records(file.name, "line", JsonText(file.text).numbered_values())
    part = Records(file.name, "row", enumerate(document.rows(), 1))
    part.notes = [*document.notes, *part.notes]
    return part


class Records(Part):
    is_typed = True

    def __init__(self, name: str, row_word: str, rows: Iterator[tuple[int, Any]]) -> None:
        self.name, self.row_word, self.copy = name, row_word, Copy()
        self.keys: dict[str, None] = {}
        self.inner_keys: dict[str, set[str]] = {}  # by the key of the object that has them
        self.varying: list[str] = []  # the inner objects whose keys differ from row to row
        self.last_of_first_row: list[str] = []
        self.starts: list[int] = []  # of the batches in the file
        self.rows = self.values = 0
        with open(self.copy.path, "wb") as spill:
            for lines, batch in self._batches(rows):
                self._write(spill, lines, batch)
        # The last column is the default target, so a key that only later rows have must not be it.
        self.stored = sorted(self.keys, key=lambda key: key in self.last_of_first_row)
        self.name_columns(self.stored)
        if self.varying:
            self.notes = [*self.notes, f"Left out {listing(self.varying)}: its keys vary by row."]

    def _batches(self, rows: Iterator[tuple[int, Any]]) -> Iterator[tuple[list[int], list[Row]]]:
        """Yield batches of flattened rows, with their lines.

        A batch is cut short if its rows have many different keys, since each is a column.
        """
        lines: list[int] = []
        batch: list[Row] = []
        keys: set[str] = set()
        characters = 0
        for line, row in rows:
            if not isinstance(row, dict):
                raise InputError(
                    f"{self.name}, {self.row_word} {line} is not a JSON object, nor a list like "
                    "the first. Correct it."
                )
            if not _PLAIN.issuperset(map(type, row.values())):
                row = dict(self._flattened(row, ""))
            keys.update(row)
            lines.append(line)
            batch.append(row)
            if len(batch) % 16 == 1:
                characters += 16 * sum(len(value) for value in row.values() if type(value) is str)
            if len(batch) * max(4, len(keys)) >= _BATCH_CELLS or characters > 64 * _BATCH_CELLS:
                yield lines, batch
                lines, batch, keys, characters = [], [], set(), 0
        if batch:
            yield lines, batch

    def _flattened(self, record: Row, prefix: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
        for key, value in record.items():
            name = prefix + key
            if not isinstance(value, dict) or depth > 50:
                yield name, [] if isinstance(value, list | dict) else value
            elif name not in self.varying:
                seen = self.inner_keys.setdefault(name, set())
                seen.update(value)
                if len(seen) > max(_MOST_INNER_KEYS, _SPARSEST * len(value)) and value:
                    self.varying.append(name)
                else:
                    yield from self._flattened(value, f"{name}.", depth + 1)

    def _write(self, spill: BinaryIO, lines: list[int], batch: list[Row]) -> None:
        left_out = tuple(f"{name}." for name in self.varying)
        keys = dict.fromkeys(itertools.chain.from_iterable(batch))
        self.keys = {key: None for key in self.keys | keys if not key.startswith(left_out)}
        if not self.rows:
            self.last_of_first_row = [key for key in batch[0] if key in self.keys][-1:]
        self.rows, self.values = self.rows + len(batch), self.values + sum(map(len, batch))
        require_few_columns(len(self.keys), self.name)
        if self.rows * len(self.keys) > max(_SMALL, _SPARSEST * self.values):
            raise InputError(
                f"The first {self.rows:,} rows of {self.name} have {len(self.keys):,} different "
                f"keys, and each has under 1 in {_SPARSEST} of them, which is the limit. Give the "
                "rows the same keys, or save them in LIBSVM format."
            )
        names = [key for key in keys if key in self.keys]
        try:
            columns = [column_of([row.get(name) for row in batch]) for name in names]
            table = pa.Table.from_arrays([pa.array(lines), *columns], ["", *names])
        except UnicodeError:
            raise InputError(
                f"{self.name} has text that cannot be decoded. Name its encoding with --encoding."
            ) from None
        self.starts.append(spill.tell())
        with ipc.new_stream(spill, table.schema) as writer:
            writer.write_table(table)

    def chunks(self) -> Iterator[Chunk]:
        step = max(16, 4 * _BATCH_CELLS // max(1, len(self.stored)))
        with self.copy.open() as spill:
            for start in self.starts:
                spill.seek(start)
                for batch in ipc.open_stream(spill).read_all().to_batches(step):
                    yield partial(self._cells, batch)

    def _cells(self, batch: pa.RecordBatch, wanted: Mapping[int, bool]) -> Cells:
        lines, *present = batch.columns
        by_key = dict(zip(batch.schema.names[1:], present))
        absent = pa.nulls(len(batch))
        columns = {j: by_key.get(self.stored[j], absent) for j in wanted}
        return Cells(columns, np.from_dlpack(lines), f"{self.name}, {self.row_word}", is_typed=True)

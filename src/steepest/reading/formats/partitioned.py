"""A file in folders such as `year=2024/`, whose names give columns that the file itself lacks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from steepest.files import is_partition
from steepest.reading.formats.part import Cells, Chunk, Part

_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_partitions(part: Part, path: Path) -> Part:
    folders = list(itertools.takewhile(is_partition, path.parents))[::-1]
    pairs = (map(unquote, folder.name.split("=", 1)) for folder in folders)
    values = {name: value for name, value in pairs if name not in part.names}
    return Partitioned(part, values) if values and part.has_header and not part.is_sparse else part


class Partitioned(Part):
    """The folders' columns come first, so that the last column is still the file's own."""

    def __init__(self, part: Part, values: Mapping[str, str]) -> None:
        self.part, self.values, self.names = part, values, [*values, *part.names]
        self.name, self.notes, self.doubts = part.name, part.notes, part.doubts
        self.stored_names, self.index_names = part.stored_names, part.index_names
        self.labelled_names = part.labelled_names
        self.value_labels = {j + len(values): labels for j, labels in part.value_labels.items()}
        self.is_typed, self.separator, self.row_word = part.is_typed, part.separator, part.row_word

    def chunks(self) -> Iterator[Chunk]:
        return (partial(self._cells, chunk) for chunk in self.part.chunks())

    def _cells(self, chunk: Chunk, wanted: Mapping[int, bool]) -> Cells:
        count = len(self.values)
        cells = chunk(
            {j - count: is_numeric for j, is_numeric in wanted.items() if j >= count} or {0: False}
        )
        cells = cells.moved({j + count: j for j in cells.columns})
        columns = dict(cells.columns)
        for j, value in enumerate(self.values.values()):
            columns[j] = pa.repeat("" if value == _NULL else value, len(cells.lines))
        return replace(cells, columns={j: columns[j] for j in wanted})

    def pieces(self) -> Sequence[Part]:
        pieces = [Partitioned(piece, self.values) for piece in self.part.pieces()]
        for piece in pieces:
            piece.number = self.number
        return pieces

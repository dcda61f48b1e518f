"""Arrow's own files, which Feather files are, and its streams."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa
from pyarrow import ipc

from steepest.errors import InputError
from steepest.reading.formats.columnar import Columnar
from steepest.reading.formats.part import Part
from steepest.reading.formats.stream import File, Opener

_FILE, _STREAM = b"ARROW1", b"\xff\xff\xff\xff"


def recognise(file: File) -> Part | None:
    return Arrow(file.name, [file.opener]) if file.magic.startswith((_FILE, _STREAM)) else None


class Arrow(Columnar):
    def __init__(self, name: str, openers: Sequence[Opener]) -> None:
        """The files have the same columns, but may differ in their types."""
        self.name, self.openers = name, openers
        self.stored = self.take_columns(next(self._read(openers[0])).schema)

    def _read(self, opener: Opener) -> Iterator[pa.RecordBatch]:
        """Yield the file's batches, after an empty one that gives the names."""
        try:
            with opener() as stream:
                is_file = stream.read(len(_FILE)) == _FILE
                stream.seek(0)
                reader = ipc.open_file(stream) if is_file else ipc.open_stream(stream)
                fields = [(name, pa.null()) for name in reader.schema.names]
                yield pa.RecordBatch.from_pylist([], pa.schema(fields, reader.schema.metadata))
                yield from (
                    map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
                )
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"Cannot read {self.name} as Arrow: {error}. Copy it again."
            ) from error

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        for opener in self.openers:
            for batch in self._read(opener):
                for start in range(0, len(batch), rows):
                    yield batch.select(self.stored).slice(start, rows)

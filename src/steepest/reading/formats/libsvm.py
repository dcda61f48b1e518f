"""LIBSVM: on each line a label, and then index:value for each value that is not zero."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steepest.data.storages.csr import Csr, csr_view
from steepest.errors import InputError
from steepest.reading.formats.part import Cells, Chunk, Part, ReadOptions
from steepest.reading.formats.stream import File, Run, Stream

WIDTH = 2**31 - 1  # of the rows as read, since the largest index is not known until the end
_ROW = re.compile(r"[^\s:]+(\s+qid:\d+)?(\s+\d+:[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)*")
_UNLABELLED = re.compile(r"(?m)^[ \t]*(?=\d+:)")  # as rows to predict may be


def recognise(file: File) -> Part | None:
    if file.options.separator or not _is_libsvm(file.head):
        return None
    return Libsvm(file.text, file.options)


def _is_libsvm(head: str) -> bool:
    lines = [line.partition("#")[0].strip() for line in head[:100_000].split("\n")[:30]]
    lines = [_UNLABELLED.sub("? ", line) if line.count(":") > 1 else line for line in lines]
    rows = [line for line in lines if ":" in line and _ROW.match(line).end() > line.find(":")]  # type: ignore[union-attr]
    plain = [
        row for row in rows if "," not in row.partition(" ")[2] and not re.search(r":\d+:", row)
    ]
    return 2 * len(plain) > sum(len(line.split()) > 1 for line in lines) > 0


class Libsvm(Part):
    is_sparse = True
    is_typed = True

    def __init__(self, stream: Stream, options: ReadOptions) -> None:
        self.stream, self.name, self.names, self.options = stream, stream.name, ["label"], options

    def chunks(self) -> Iterator[Chunk]:
        return (partial(self._cells, run) for run in self.stream.runs())

    def _cells(self, run: Run, _: Mapping[int, bool]) -> Cells:
        text = run.data.decode()
        if "#" in text or "qid:" in text:
            text = re.sub(r"#.*|qid:\d+", "", text)
        rows = pc.ascii_trim_whitespace(pa.array(text.split("\n")[:-1]))
        if pc.any(pc.match_substring_regex(rows, r"^\d+:")).as_py():
            rows = pc.replace_substring_regex(rows, r"^(\d+:)", r"? \1")
        lines = run.first + np.arange(run.count)
        kept = (pc.binary_length(rows).to_numpy() > 0) & (lines > (self.options.skip_rows or 0))
        kept &= ~np.isin(lines, self.options.drop_lines)
        rows, lines = rows.filter(kept), lines[kept]
        words = pc.ascii_split_whitespace(rows)
        labels = pc.list_element(words, 0)
        entries = pc.list_slice(words, 1)
        pairs = pc.split_pattern(entries.flatten(), ":", max_splits=1)
        if (row := pc.index(pc.match_substring(labels, ","), True).as_py()) >= 0:
            raise InputError(
                f"{self.name}, line {lines[row]} has several labels, {labels[row].as_py()!r}. A "
                "model predicts one label, so make a file for each."
            )
        try:
            columns = pc.list_element(pairs, 0).cast(pa.int32()).to_numpy()
            values = pc.list_element(pairs, 1).cast(pa.float64()).to_numpy()
            usable = np.isfinite(values).all() and ((columns >= 0) & (columns < WIDTH)).all()
        except pa.ArrowInvalid:
            usable = False
        if not usable or pc.any(pc.match_substring(labels, ":")).as_py():
            line = next(line for line, row in zip(lines, rows.to_pylist()) if not _is_row(row))
            raise InputError(
                f"{self.name}, line {line} is not a label followed by index:value pairs, with "
                f"finite values and indices below {WIDTH:,}. Correct it, or pass --drop-lines "
                f"{line}."
            )
        X = csr_view(values.copy(), columns.copy(), entries.offsets.to_numpy().copy(), WIDTH)
        X.sort_indices()
        if not X.has_canonical_format:
            row = next(
                k for k, r in enumerate(np.split(X.indices, X.indptr[1:])) if 0 in np.diff(r)
            )
            raise InputError(f"{self.name}, line {lines[row]} gives an index twice. Keep one.")
        return Cells({0: labels}, lines, f"{self.name}, line", sparse=Csr(X))


def _is_row(text: str) -> bool:
    pairs = (word.split(":") for word in text.split()[1:])
    return bool(_ROW.fullmatch(text)) and all(
        int(j) < WIDTH and np.isfinite(float(v)) for j, v in pairs
    )

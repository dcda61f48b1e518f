"""Reads and writes the model file: versioned JSON that holds only data."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec

from steepest.errors import InputError
from steepest.files import replacing
from steepest.table.stored.migrations import VERSION, Json, migrated
from steepest.table.stored.schema import FORMAT, Saved

MAX_BYTES = 500_000_000


class _Header(msgspec.Struct):
    format: str
    version: int


def write(saved: Saved, path: str | os.PathLike[str]) -> None:
    data = msgspec.json.format(msgspec.json.encode(saved), indent=1) + b"\n"
    _require_small(len(data), path)
    with replacing(path) as stream:
        stream.write(data)


def read(path: str | os.PathLike[str]) -> Saved:
    try:
        _require_small(os.path.getsize(path), path)
        return from_json(msgspec.json.decode(Path(path).read_text("utf-8-sig")), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _damaged(path, str(error)) from error


def from_json(model: Json, path: object) -> Saved:
    header = msgspec.convert(model, _Header)
    if header.format != FORMAT or header.version < 1:
        raise _damaged(path, "its format or version is unknown")
    if header.version > VERSION:
        raise InputError(
            f"{path} has format version {header.version}, from a later steepest. This one reads "
            f"up to version {VERSION}: upgrade it."
        )
    try:
        model = migrated(model)
    except (KeyError, TypeError, AttributeError) as error:
        raise _damaged(path, f"a field is missing or of the wrong type ({error})") from error
    saved = msgspec.convert(model, Saved)
    if fault := next(saved.faults(), None):
        raise _damaged(path, fault)
    return saved


def _damaged(path: object, fault: str) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a steepest model: {fault}. Fit it again, or restore a copy."
    )


def _require_small(size: int, path: object) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} takes {size:,} bytes, and a model file's limit is {MAX_BYTES:,}. Use fewer "
            "terms."
        )

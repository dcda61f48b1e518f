"""Finds the files that a user names, and writes a file whole, but never over one of those."""

from __future__ import annotations

import glob
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from steepest.errors import InputError

FileId = tuple[int, int]  # a device and an inode, which every name and link of a file share


def expanded(source: object) -> Iterator[object]:
    """Yield each file of any folder or pattern in `source`, and its other items as they are."""
    for item in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(item, str | os.PathLike):
            yield item
        elif os.path.isdir(path := os.path.expanduser(item)):
            yield from _files_in(Path(path))
        elif os.path.exists(path):
            yield path
        else:
            yield from sorted(filter(os.path.isfile, glob.glob(path, recursive=True))) or [path]


def is_partition(folder: Path) -> bool:
    """Say whether a folder holds one part of a table, as one named like `year=2024` does."""
    return "=" in folder.name[1:]


def _files_in(folder: Path) -> Iterator[str]:
    for path in sorted(folder.iterdir()):
        if path.is_dir() and is_partition(path):
            yield from _files_in(path)
        elif path.is_file() and path.name[0] not in "._":
            yield str(path)


def file_ids(*sources: object) -> set[FileId]:
    """Identify the files that the sources name. "-" names any that standard input comes from."""
    ids: set[FileId] = set()
    for source in sources:
        for path in expanded(source):
            if isinstance(path, str):
                ids |= _ids_at(0 if path == "-" else path)
    return ids


def _ids_at(path: str | os.PathLike[str] | int) -> set[FileId]:
    """Return a set holding the identity of the file at `path`.

    The set is empty for a pipe or a device, since writing to one destroys nothing.
    """
    with suppress(OSError, ValueError):
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return {(status.st_dev, status.st_ino)}
    return set()


def require_writable(outputs: Iterable[str | os.PathLike[str] | None], inputs: set[FileId]) -> None:
    """Refuse any output that is an input, is named twice or has no place to be written.

    Call this before any work, so that a long fit is not lost to a slip in a path.
    """
    taken = set()
    for path in filter(None, outputs):
        real = os.path.realpath(path)
        if _ids_at(path) & inputs:
            raise InputError(f"{path} is an input, and would be overwritten. Choose another name.")
        if real in taken and not real.startswith("/dev/"):
            raise InputError(f"{path} is named for two outputs. Choose another name for one.")
        if os.path.isdir(real) or not os.path.isdir(os.path.dirname(real)):
            raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
        taken.add(real)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a draft that takes the place of `path` only if the block ends without an error."""
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or device is not replaced
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        draft = target.with_name(f".steepest-{secrets.token_hex(6)}.part")
        try:
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged. "
            "Check that the folder exists, can be written to and has free space."
        ) from error

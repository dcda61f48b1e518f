"""Lets a learner's code read the files around it, and keeps whatever it writes away from them.

The code runs in a temporary mirror of the file system, made of links to the real entries. Just
before Python changes a path there, each link along that path is replaced by a copy.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import io
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

# A compiled library writes without telling Python, so small files are copied from the start.
_LARGEST_COPY, _ALL_COPIES = 4_000_000, 64_000_000  # bytes
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Each audit event that changes files, with the places of its paths and of their folders' handles.
_CHANGES: dict[str, dict[int, int | None]] = {
    "os.chmod": {0: 2},
    "os.link": {0: 2, 1: 3},
    "os.mkdir": {0: 2},
    "os.remove": {0: 1},
    "os.rename": {0: 2, 1: 3},
    "os.rmdir": {0: 1},
    "os.symlink": {1: 2},
    "os.truncate": {0: None},
    "os.utime": {0: 3},
    "shutil.rmtree": {0: 1},
    "sqlite3.connect": {0: None},
}
# The functions whose absolute paths are led into the mirror, with how many paths each takes.
_REDIRECTED = {
    (builtins, "open"): 1,
    (io, "open"): 1,
    (os, "mkdir"): 1,
    (os, "remove"): 1,
    (os, "unlink"): 1,
    (os, "rename"): 2,
    (os, "replace"): 2,
}


class Mirror:
    def __init__(self, root: Path) -> None:
        self.root = root
        # The code runs in this thread, and in any that it starts.
        self.bystanders = set(threading.enumerate()) - {threading.current_thread()}
        # The mirror's own copying raises audit events too, so it marks itself as busy.
        self.busy = threading.local()

    def place_of(self, path: str | os.PathLike[str]) -> Path:
        absolute = Path(os.path.abspath(path))
        if absolute.is_relative_to(self.root):
            return absolute
        drive = self.root / (absolute.drive.strip(":\\") or "files")
        if not drive.exists():
            _fill(drive, Path(absolute.anchor))
        return drive.joinpath(*absolute.parts[1:])

    def detach(self, place: Path) -> None:
        """Replace each link on the way to `place`, so that a change there reaches nothing real."""
        for step in [*reversed(place.parents), place]:
            if step.is_relative_to(self.root) and step.is_symlink():
                real = Path(os.path.realpath(step))
                step.unlink()
                if real.is_dir():
                    _fill(step, real)
                elif real.is_file():
                    shutil.copyfile(real, step)

    def working_folder(self, folder: Path) -> Path:
        """Return a folder that shows what is in `folder`, and whatever else the current one has."""
        place = self.place_of(folder)
        self.detach(place)
        _fill(place, Path.cwd())
        room = _ALL_COPIES
        for entry in sorted(place.iterdir()):
            with contextlib.suppress(OSError):
                if entry.is_file() and (size := entry.stat().st_size) <= min(room, _LARGEST_COPY):
                    self.detach(entry)
                    room -= size
        return place

    @property
    def confines_caller(self) -> bool:
        is_learner = threading.current_thread() not in self.bystanders
        return is_learner and not getattr(self.busy, "is_set", False)

    @contextlib.contextmanager
    def _unconfined(self) -> Iterator[None]:
        self.busy.is_set = True
        try:
            yield
        finally:
            self.busy.is_set = False

    def before_change(self, path: str) -> None:
        if not Path(os.path.abspath(path)).is_relative_to(self.root):
            raise PermissionError(f"{path} is not changed while the code is being checked")
        with self._unconfined():
            self.detach(self.place_of(path))

    def redirected(self, function: Callable[..., Any], count: int) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if not self.confines_caller:
                return function(*arguments, **keywords)
            with self._unconfined():
                paths = [
                    self.place_of(path) if _is_file_path(path) and os.path.isabs(path) else path
                    for path in arguments[:count]
                ]
            return function(*paths, *arguments[count:], **keywords)

        return call


def _fill(folder: Path, real: Path) -> None:
    """Link to each entry of `real` that `folder` lacks."""
    folder.mkdir(exist_ok=True)
    with contextlib.suppress(PermissionError):
        for entry in real.iterdir():
            with contextlib.suppress(OSError):
                (folder / entry.name).symlink_to(entry)


def _is_file_path(path: object) -> bool:
    """Say whether this is the path of a file that could be lost.

    Handles, devices and SQLite's databases in memory are not.
    """
    if not isinstance(path, str | os.PathLike):
        return False
    name = os.fsdecode(path)
    return name not in ("", ":memory:", os.devnull) and not name.startswith("/dev/std")


_mirrors: list[Mirror] = []  # This holds the mirror in use, if there is one.
_refused: set[str] = set()  # These audit events are refused for now.


@contextlib.contextmanager
def offline() -> Iterator[None]:
    """Refuse downloads and other programs, which a script's top level may start."""
    _refused.update(("socket.connect", "socket.getaddrinfo", "os.system", "subprocess.Popen"))
    try:
        yield
    finally:
        _refused.clear()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _refused and _mirrors and _mirrors[-1].confines_caller:
        raise PermissionError("The network and other programs are not used during a check")
    if not _mirrors or (event != "open" and event not in _CHANGES):
        return
    if not _mirrors[-1].confines_caller or (event == "open" and not arguments[2] & _WRITING):
        return
    for place, handle in _CHANGES.get(event, {0: None}).items():
        path = arguments[place]
        path = os.fsdecode(path) if isinstance(path, bytes) else path
        # Only rmtree gives a folder's handle. It never follows a link, and was itself audited.
        is_in_tree = handle is not None and arguments[handle] not in (None, -1)
        if _is_file_path(path) and not is_in_tree:
            _mirrors[-1].before_change(os.fspath(path))


@functools.cache
def _listen() -> None:
    """Add the audit hook, and only once, because a hook can never be removed."""
    sys.addaudithook(_audit)


@contextlib.contextmanager
def mirrored(folder: str | os.PathLike[str]) -> Iterator[Mirror]:
    """Confine this thread and new ones inside the block, with `folder` as the working folder."""
    _listen()
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="steepest-"))).resolve()
        mirror = Mirror(root)
        stack.enter_context(contextlib.chdir(mirror.working_folder(Path(folder).resolve())))
        (root / "temporary").mkdir()
        stack.enter_context(mock.patch.object(tempfile, "tempdir", str(root / "temporary")))
        for (module, name), count in _REDIRECTED.items():
            redirected = mirror.redirected(getattr(module, name), count)
            stack.enter_context(mock.patch.object(module, name, redirected))
        _mirrors.append(mirror)
        stack.callback(_mirrors.remove, mirror)
        yield mirror

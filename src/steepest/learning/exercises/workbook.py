"""The learner's folder. Their files are written once, and all that we rewrite is kept apart."""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from steepest.errors import InputError
from steepest.files import replacing
from steepest.learning.exercises.catalogue import EXERCISES, Exercise


@dataclass(frozen=True)
class Workbook:
    folder: Path

    @classmethod
    def at(cls, folder: str | None) -> Workbook:
        """With no folder named, use this one if it has exercises, and otherwise `exercises`."""
        if folder:
            return cls(Path(folder).expanduser())
        is_inside = any(os.path.exists(exercise.file) for exercise in EXERCISES)
        return cls(Path("." if is_inside else "exercises"))

    def write_missing(self) -> list[Exercise]:
        """Write each exercise that has no file, and return those that were written."""
        written = []
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for exercise in EXERCISES:
                path = self.folder / exercise.file
                # The mode "x" refuses to open anything that exists, even a broken link.
                with contextlib.suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
                    file.write(exercise.starter)
                    written.append(exercise)
                if not path.is_file():
                    raise InputError(f"{path} is not a file. Move it, and a new one is written.")
        except OSError as error:
            raise InputError(
                f"Cannot write the exercises in {self.folder}: {error.strerror}. Name a folder "
                "that you can write to, as in: steepest learn my-exercises"
            ) from error
        return written

    def versions(self) -> dict[str, tuple[int, int]]:
        """Return something that changes whenever a Python file in the folder is saved."""
        versions = {}
        for path in self.folder.glob("*.py"):
            with contextlib.suppress(OSError):  # An editor may be replacing it at this moment.
                status = path.stat()
                versions[path.name] = status.st_mtime_ns, status.st_size
        return versions

    def next_hints(self, exercise: Exercise) -> list[str]:
        """Return the hints that were shown before and one more, and remember how many that is."""
        path = self._feedback / "hints.json"
        try:
            counts = {file: int(count) for file, count in json.loads(path.read_bytes()).items()}
        except (OSError, ValueError, TypeError, AttributeError):
            counts = {}  # If the record is lost, the hints only begin again.
        counts[exercise.file] = min(max(counts.get(exercise.file, 0), 0) + 1, len(exercise.hints))
        self._write_feedback(path, json.dumps(counts).encode())
        return exercise.hints[: counts[exercise.file]]

    def show_picture(self, picture: bytes | None) -> Path | None:
        """Save the picture and return its path. With none, remove the last, which is now stale."""
        path = self._feedback / "picture.png"
        if picture is None:
            if path.is_file():
                path.unlink()
            return None
        self._write_feedback(path, picture)
        return path

    @property
    def _feedback(self) -> Path:
        return self.folder / "steepest-feedback"

    def _write_feedback(self, path: Path, content: bytes) -> None:
        self._feedback.mkdir(exist_ok=True)
        with replacing(path) as stream:
            stream.write(content)

"""Saves a run now and then, so that a killed fit can go on to the very same bits."""

from __future__ import annotations

import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from steepest.errors import InputError
from steepest.files import replacing
from steepest.objective import Objective
from steepest.solvers.history import History
from steepest.solvers.state import State

_LEAST_SECONDS = 0.5
_WORK_PER_SAVE = 20
_LISTS = ("moves", "bends", "loss", "validation_loss", "rate", "updates", "weights", "epochs")


class Folder:
    """A job's runs always come in the same order, so each is known by its number."""

    def __init__(self, path: Path) -> None:
        self.path, self.runs, self.resumed = path, 0, 0
        self.due = time.monotonic() + _LEAST_SECONDS


_folder: ContextVar[Folder | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpointing(path: Path) -> Iterator[Folder]:
    folder = Folder(path)
    token = _folder.set(folder)
    try:
        yield folder
    finally:
        _folder.reset(token)


@contextmanager
def unsaved() -> Iterator[None]:
    """For a run that a resumed job might skip, which would upset the numbering."""
    token = _folder.set(None)
    try:
        yield
    finally:
        _folder.reset(token)


class Checkpoint:
    """One run's file. Outside `checkpointing` it does nothing."""

    def __init__(self) -> None:
        self.folder, self.saved = _folder.get(), False
        if self.folder:
            self.folder.runs += 1
            self.path = self.folder.path / f"run-{self.folder.runs}.npz"

    def restore(self, objective: Objective) -> tuple[State, History] | None:
        if not self.folder or not self.path.exists():
            return None
        parts: dict[str, dict[str, Any]] = {"state": {}, "memory": {}, "history": {}, "anchor": {}}
        try:
            with np.load(self.path, allow_pickle=False) as arrays:
                for key, array in arrays.items():
                    part, name = key.split(".")
                    value = array if array.ndim else array.item()
                    parts[part][name] = list(value) if part != "state" and name in _LISTS else value
            restored = State(**parts["state"], memory=parts["memory"]), History(**parts["history"])
        except (OSError, ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"The checkpoint {self.path} is damaged ({error}). Delete it and run again."
            ) from error
        if anchor := parts["anchor"]:
            objective.anchor = anchor["point"], anchor["height"], anchor["slope"]
        self.folder.resumed += 1
        return restored

    def offer(self, objective: Objective, state: State, history: History, last: bool) -> None:
        """Save if it is time, spending at most about a twentieth of the run on saving."""
        if not self.folder or not (time.monotonic() >= self.folder.due or (last and self.saved)):
            return
        began = time.monotonic()
        parts = {
            "state": vars(state) | {"memory": None},
            "memory": state.memory,
            "history": vars(history),
            "anchor": dict(zip(("point", "height", "slope"), objective.anchor or ())),
        }
        arrays: dict[str, Any] = {
            f"{part}.{name}": np.asarray(value)
            for part, values in parts.items()
            for name, value in values.items()
            if value is not None
        }
        with replacing(self.path) as stream:
            np.savez(stream, **arrays)
        now = time.monotonic()
        self.folder.due, self.saved = (
            now + max(_LEAST_SECONDS, _WORK_PER_SAVE * (now - began)),
            True,
        )

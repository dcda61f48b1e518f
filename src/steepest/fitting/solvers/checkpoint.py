"""Saves a run now and then, so that a killed job can go on and reach the very same bits."""

from __future__ import annotations

import copy
import itertools
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from steepest.errors import InputError
from steepest.files import replacing
from steepest.fitting.objective import Objective
from steepest.fitting.solvers.history import History
from steepest.fitting.solvers.state import State

_LEAST_SECONDS = 0.5
_WORK_PER_SAVE = 20
_STATE = ("weights", "value", "gap", "epoch", "mistakes", "updates", "rate", "escape")
_LISTS = ("moves", "bends", "loss", "validation_loss", "rate", "updates", "weights", "epochs")


@dataclass
class _Timer:
    due: float


class Checkpoints:
    """The folder for a job's runs. Each run's file is named after its place in the job."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self.place = folder, "run"
        self.timer = _Timer(time.monotonic() + _LEAST_SECONDS)

    def within(self, part: str) -> Checkpoints:
        """Return the checkpoints for one part of the job, such as "fold2".

        No two runs may have the same parts.
        """
        inner = copy.copy(self)
        inner.place = f"{self.place}-{part}"
        return inner

    def for_run(self) -> Checkpoint:
        return Checkpoint(self.folder and self.folder / f"{self._name()}.npz", self.timer)

    def _name(self) -> str:
        return self.place


class NumberedCheckpoints(Checkpoints):
    """The checkpoints of format version 1, which numbers runs in the order that they start."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.numbers = itertools.count(1)

    def _name(self) -> str:
        return f"run-{next(self.numbers)}"


NO_CHECKPOINTS = Checkpoints(None)


class Checkpoint:
    """One run's file. Without a path it does nothing."""

    def __init__(self, path: Path | None, timer: _Timer) -> None:
        self.path, self.timer, self.was_saved = path, timer, False

    def restore(self, objective: Objective) -> tuple[State, History] | None:
        if not self.path or not self.path.exists():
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
        return restored

    def offer(self, objective: Objective, state: State, history: History, is_last: bool) -> None:
        """Save if it is time, spending at most about a twentieth of the job on saving."""
        began = time.monotonic()
        if not self.path or not (began >= self.timer.due or (is_last and self.was_saved)):
            return
        parts = {
            "state": {name: getattr(state, name) for name in _STATE},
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
        self.timer.due = now + max(_LEAST_SECONDS, _WORK_PER_SAVE * (now - began))
        self.was_saved = True

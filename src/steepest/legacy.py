"""Lets pickles made by release 319286c find the classes that they name in modules since removed."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each removed module: its classes, and the module and name that each has now. None marks a
# class whose values are only read, by the `__setstate__` of whatever holds it.
_MOVED: dict[str, dict[str, str | None]] = {
    "steepest.model.summary": {"Summary": "inference.summary.Summary"},
    "steepest.model.inference": {"Uncertainty": "inference.covariance.Covariance"},
    "steepest.model.metrics": {"Tally": None},
    "steepest.tables.schema": dict.fromkeys(["Saved", "Target", "Score", "Centred", "Training"]),
    "steepest.tables.encoding": dict.fromkeys(["Number", "Date", "Category", "Encoding"]),
    "steepest.tables.exhibits": {"Exhibits": None},
    "steepest.tables.judging": {"Scorer": None},
}


class Record:
    """Stands in for a class that no longer exists, and keeps the values that it was built from."""

    def __init__(self, *values: object) -> None:
        self.values = values


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for name, home in _MOVED[module.__name__].items():
            if home is None:
                setattr(module, name, type(name, (Record,), {}))
            else:
                place, _, new_name = f"steepest.{home}".rpartition(".")
                setattr(module, name, getattr(importlib.import_module(place), new_name))


def install() -> None:
    sys.meta_path.append(_Finder())

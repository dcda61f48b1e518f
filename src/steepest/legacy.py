"""Lets the pickles of earlier releases find the classes that they name in modules since removed."""

from __future__ import annotations

import importlib
import sys
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# The modules whose classes a pickle may name, and where those classes are now.
_MOVED = {
    "checking.findings": "learning.checking.findings",
    "checking.results": "learning.checking.results",
    "estimators.analysis": "api.estimators.analysis",
    "estimators.labels": "api.estimators.labels",
    "estimators.models": "api.estimators.models",
    "model.incremental": "fitting.incremental",
    "model.inference": "inference.covariance",
    "model.outcome": "fitting.outcome",
    "model.prediction": "fitting.prediction",
    "model.recipe": "fitting.recipe",
    "model.summary": "inference.summary",
    "solvers.descent": "fitting.solvers.descent",
    "solvers.history": "fitting.solvers.history",
    "solvers.state": "fitting.solvers.state",
    "tables.model": "api.table_model",
    "teaching.conventions": "learning.conventions",
    "teaching.explanation": "learning.explanation",
}
_RENAMED = {("model.inference", "Uncertainty"): "Covariance"}
# The values of these modules' classes are only read, by the `__setstate__` of whatever holds them.
_GONE = ("model.metrics", "tables.schema", "tables.encoding", "tables.exhibits", "tables.judging")
_MODULES = {f"steepest.{name}" for name in (*_MOVED, *_GONE)}
_PACKAGES = {name.rpartition(".")[0] for name in _MODULES}


class Record:
    """Stands in for a class that no longer exists, and keeps the values that it was built from."""

    def __init__(self, *values: object) -> None:
        self.values = values


def _class_in(module: str, name: str) -> type:
    if not name[:1].isupper():
        raise AttributeError(name)
    if module in _GONE:
        return type(name, (Record,), {})
    home = importlib.import_module(f"steepest.{_MOVED[module]}")
    moved: type = getattr(home, _RENAMED.get((module, name), name))
    return moved


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name not in _MODULES | _PACKAGES:
            return None
        return ModuleSpec(name, self, is_package=name in _PACKAGES)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in _MODULES:
            former = module.__name__.removeprefix("steepest.")
            vars(module)["__getattr__"] = partial(_class_in, former)


def install() -> None:
    sys.meta_path.append(_Finder())

"""A class or function to be checked: its parameters, its helpers, and the numbers written in it."""

from __future__ import annotations

import contextlib
import dis
import inspect
import re
import types
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any
from unittest import mock

import numpy as np

from steepest.learning.checking.loading import Script

REQUIRED = inspect.Parameter.empty
_TRAINERS = (
    "fit|train|learn|teach",
    r".*(fit|train|learn|teach).*",
    r".*(descen[dt]|ascent|optimi[sz]e|solve|sgd|gd).*|run",
    r".*(update|step|epoch).*",
)
_PREDICTORS = ("predict|classify", r"(get_?|make_?)?(pred|classif|guess|infer)(?!.*prob).*")


def parameters_of(function: Any, skip: int = 0) -> dict[str, Any]:
    """With their defaults."""
    found = list(inspect.signature(function).parameters.values())[skip:]
    return {p.name: p.default for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def methods_of(kind: type) -> dict[str, types.FunctionType]:
    """Those written beside it, and not those of a library's base class."""
    own = (each for each in reversed(kind.__mro__) if each.__module__ == kind.__module__)
    members = {
        name: getattr(member, "__func__", member)
        for each in own
        for name, member in vars(each).items()
    }
    return {name: member for name, member in members.items() if inspect.isfunction(member)}


def _named(patterns: tuple[str, ...], names: Mapping[str, Any]) -> Iterator[str]:
    return (name for pattern in patterns for name in names if re.fullmatch(pattern, name.lower()))


def trainer_of(kind: type) -> str | None:
    """Failing a usual name, it is the only method that has a loop and stores something."""
    methods = {
        name: each
        for name, each in methods_of(kind).items()
        if not re.match("__|plot|show|pred", name)
    }
    loops = [
        name
        for name, each in methods.items()
        if {"FOR_ITER", "STORE_ATTR"} <= {step.opname for step in dis.get_instructions(each)}
    ]
    inherited = "fit" if callable(getattr(kind, "fit", None)) else None
    return next(_named(_TRAINERS, methods), loops[0] if len(loops) == 1 else inherited)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _nested(each)


class Code:
    def __init__(self, target: Any, script: Script | None = None) -> None:
        self.target = target
        self.script = script
        self.is_class = inspect.isclass(target)
        self.name: str = getattr(target, "__name__", type(target).__name__)
        self.trainer = trainer_of(target) if self.is_class else None
        self.methods = methods_of(target) if self.is_class else {}
        self.predictor = next(_named(_PREDICTORS, self.methods), None)
        roots = list(self.methods.values()) or [inspect.unwrap(target)]
        self.roots = [each for each in roots if inspect.isfunction(each)]
        self.globals: dict[str, Any] = self.roots[0].__globals__ if self.roots else {}
        self.making = parameters_of(target) if self.is_class else {}
        self.fitting = parameters_of(target) if not self.is_class else {}
        if self.trainer:
            is_bound = inspect.isfunction(inspect.getattr_static(target, self.trainer))
            self.fitting = parameters_of(getattr(target, self.trainer), is_bound)

    @cached_property
    def siblings(self) -> dict[str, types.FunctionType]:
        """The functions that are written beside it."""
        return {
            name: each
            for name, each in self.globals.items()
            if inspect.isfunction(each) and each.__globals__ is self.globals
        }

    @cached_property
    def functions(self) -> list[types.FunctionType]:
        """Its own, and the helpers that they name."""
        found = list(self.roots)
        for function in found:
            for name in (name for code in _nested(function.__code__) for name in code.co_names):
                found += [each] if (each := self.siblings.get(name)) and each not in found else []
        return found

    def instructions(self, *kinds: str) -> set[str]:
        """The names that it uses in one of these ways."""
        codes = (code for each in self.functions for code in _nested(each.__code__))
        return {
            step.argval
            for code in codes
            for step in dis.get_instructions(code)
            if step.opname in kinds
        }

    @property
    def has_loop(self) -> bool:
        return any(
            "BACKWARD" in step.opname for each in self.roots for step in dis.get_instructions(each)
        )

    @cached_property
    def may_shuffle(self) -> bool:
        """If not, there is no need to try every order of the rows, which is slow."""
        names = self.instructions(
            "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD", "LOAD_DEREF", "LOAD_CONST"
        )
        words = " ".join(each for each in names if isinstance(each, str)).lower()
        return bool(
            re.search("rand|rng|shuff|permut|sample|choice|batch|loader|revers|sort|order", words)
        )

    @cached_property
    def column_names(self) -> list[str]:
        """Words that may be those of its author's own table, in the order in which it uses them."""
        import pandas as pd

        steps = (step for each in self.functions for step in dis.get_instructions(each))
        words = (
            s.argval
            for s in steps
            if s.opname in ("LOAD_ATTR", "LOAD_CONST") and isinstance(s.argval, str)
        )
        return [
            w
            for w in dict.fromkeys(words)
            if w.isidentifier() and not (hasattr(pd.DataFrame, w) or hasattr(np, w))
        ]

    @cached_property
    def read_globals(self) -> set[str]:
        return self.instructions("LOAD_GLOBAL")

    def _holders(self) -> Iterator[tuple[Any, str, Any]]:
        """Each place outside its functions' bodies that may hold a setting, and what is there."""
        yield from (
            (self.globals, name, self.globals.get(name)) for name in sorted(self.read_globals)
        )
        yield from (
            (self.target, name, value)
            for name, value in (vars(self.target).items() if self.is_class else ())
        )

    @cached_property
    def numbers(self) -> list[float]:
        """Those that are written in it, among which a fixed rate or count of epochs must be."""
        found = [value for _, _, value in self._holders()]
        for each in self.functions:
            found += [
                *(each.__defaults__ or ()),
                *(c for code in _nested(each.__code__) for c in code.co_consts),
            ]
        return list(
            {
                (type(each), abs(each)): abs(each) for each in found if type(each) in (int, float)
            }.values()
        )

    @contextlib.contextmanager
    def with_numbers(self, changes: list[tuple[float, Any]]) -> Iterator[None]:
        """For a while, each of these numbers is another, wherever it is written."""

        def changed(value: Any) -> Any:
            if isinstance(value, types.CodeType):
                return value.replace(co_consts=tuple(map(changed, value.co_consts)))
            new = next(
                (new for old, new in changes if type(value) is type(old) and abs(value) == old),
                None,
            )
            return value if new is None else new if value > 0 else -new

        with contextlib.ExitStack() as stack:
            for each in self.functions if changes else ():
                stack.callback(setattr, each, "__code__", each.__code__)
                stack.callback(setattr, each, "__defaults__", each.__defaults__)
                each.__code__, each.__defaults__ = (
                    changed(each.__code__),
                    tuple(map(changed, each.__defaults__ or ())),
                )
            for holder, name, value in list(self._holders()) if changes else ():
                if (new := changed(value)) is not value:
                    is_module = holder is self.globals
                    stack.enter_context(
                        mock.patch.dict(holder, {name: new})
                        if is_module
                        else mock.patch.object(holder, name, new)
                    )
            yield

"""A class or function to be checked: its parameters, its helpers, and the numbers written in it."""

from __future__ import annotations

import contextlib
import dis
import inspect
import re
import types
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import Any
from unittest import mock

import numpy as np

from steepest.learning.checking.loading import Script
from steepest.learning.checking.problems import Form
from steepest.learning.checking.sandbox import Crash

REQUIRED = inspect.Parameter.empty
_TRAINERS = (
    "fit|train|learn|teach",
    r".*(fit|train|learn|teach).*",
    r".*(desc|ascent|optimi[sz]e|solve|sgd|gd).*|run",
    r".*(update|step|epoch).*",
)
_PREDICTORS = ("predict|classify", r"(get_?|make_?)?(pred|classif|guess|infer)(?!.*prob).*")


def parameters_of(function: Any, skip: int = 0) -> dict[str, Any]:
    """Return the default of each parameter, by name."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def methods_of(kind: type) -> dict[str, types.FunctionType]:
    """Return the methods written in the class's own module, and not those of a library's base."""
    bases = (base for base in reversed(kind.__mro__) if base.__module__ == kind.__module__)
    members = {
        name: getattr(member, "__func__", member)
        for base in bases
        for name, member in vars(base).items()
    }
    return {name: member for name, member in members.items() if inspect.isfunction(member)}


def _named(patterns: tuple[str, ...], names: Mapping[str, Any]) -> Iterator[str]:
    return (name for pattern in patterns for name in names if re.fullmatch(pattern, name.lower()))


def _has_loop(function: types.FunctionType) -> bool:
    return any("BACKWARD" in step.opname for step in dis.get_instructions(function))


def trainer_of(kind: type) -> str | None:
    """Return the name of the method that trains.

    Failing a usual name, it is the only method that has a loop and stores something.
    """
    methods = {
        name: method
        for name, method in methods_of(kind).items()
        if not re.match("__|plot|show|pred", name)
    }
    loops = [
        name
        for name, method in methods.items()
        if _has_loop(method) and "STORE_ATTR" in {s.opname for s in dis.get_instructions(method)}
    ]
    inherited = "fit" if callable(getattr(kind, "fit", None)) else None
    return next(_named(_TRAINERS, methods), loops[0] if len(loops) == 1 else inherited)


def nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested(constant)


class Code:
    # These are known only of a loop that was watched in its script.
    is_lifted = has_velocity = False
    form: Form | None = None
    targets: set[float] | None = None

    def __init__(self, target: Any, script: Script | None = None, name: str = "") -> None:
        self.target = target
        self.script = script
        self.is_class = inspect.isclass(target)
        self.name: str = name or getattr(target, "__name__", type(target).__name__)
        self.trainer = trainer_of(target) if self.is_class else None
        self.methods = methods_of(target) if self.is_class else {}
        self.predictor = next(_named(_PREDICTORS, self.methods), None)
        roots = list(self.methods.values()) or [inspect.unwrap(target)]
        self.roots = [root for root in roots if inspect.isfunction(root)]
        self.globals: dict[str, Any] = self.roots[0].__globals__ if self.roots else {}
        self.making = parameters_of(target) if self.is_class else {}
        self.fitting = parameters_of(target) if not self.is_class else {}
        if self.trainer:
            is_bound = inspect.isfunction(inspect.getattr_static(target, self.trainer))
            self.fitting = parameters_of(getattr(target, self.trainer), is_bound)

    @cached_property
    def siblings(self) -> dict[str, types.FunctionType]:
        """Return the functions that are written beside the code, by name."""
        return {
            name: value
            for name, value in self.globals.items()
            if inspect.isfunction(value) and value.__globals__ is self.globals
        }

    @cached_property
    def functions(self) -> list[types.FunctionType]:
        """List the code's own functions, and the helpers that they name."""
        reached = list(self.roots)
        for function in reached:
            for name in (name for code in nested(function.__code__) for name in code.co_names):
                reached += (
                    [helper]
                    if (helper := self.siblings.get(name)) and helper not in reached
                    else []
                )
        return reached

    def instructions(self, *kinds: str) -> set[str]:
        """Return the names or operators that the code uses in any of these kinds of instruction."""
        codes = (code for function in self.functions for code in nested(function.__code__))
        return {
            step.argrepr if step.opname == "BINARY_OP" else step.argval
            for code in codes
            for step in dis.get_instructions(code)
            if step.opname in kinds
        }

    @property
    def has_loop(self) -> bool:
        return any(map(_has_loop, self.roots))

    @cached_property
    def words(self) -> str:
        """Return the names and strings that the code uses, in lower case."""
        names = self.instructions(
            "LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD", "LOAD_DEREF", "LOAD_CONST"
        )
        return " ".join(name for name in names if isinstance(name, str)).lower()

    @property
    def may_shuffle(self) -> bool:
        """Say whether to try every order of the rows, which is slow."""
        pattern = "rand|rng|shuff|permut|sample|choice|batch|loader|revers|sort|order"
        return bool(re.search(pattern, self.words))

    @cached_property
    def column_names(self) -> list[str]:
        """List the words that may name columns of the author's own table, in order of use."""
        import pandas as pd

        steps = (step for function in self.functions for step in dis.get_instructions(function))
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

    def is_to_blame(self, crash: Crash) -> bool:
        """Say whether the code would have crashed whatever it had been given."""
        if re.match("NotImplementedError", crash.said) or "gone from NumPy" in str(crash):
            return True
        if re.match(r"AttributeError: module '(numpy|math|random)\b", crash.said):
            return True
        if re.search(r"(?<!np)\.shape\(.*'tuple' object is not callable", str(crash)):
            return True
        if name := re.match(r"NameError: name '(\w+)'", crash.said):
            script = self.script
            return not script or not (
                script.faults or {name[1], "*"} & script.bound or script.is_notebook
            )
        if name := re.match(
            rf"AttributeError: '{self.name}' object has no attribute '(\w+)'", crash.said
        ):
            return name[1] not in self.instructions("STORE_ATTR") and len(self.target.__mro__) == 2
        return False

    def holders(self) -> Iterator[tuple[Any, str, Any]]:
        """Yield each place outside the functions' bodies that may hold a setting, and its value."""
        yield from (
            (self.globals, name, self.globals.get(name)) for name in sorted(self.read_globals)
        )
        yield from (
            (self.target, name, value)
            for name, value in (vars(self.target).items() if self.is_class else ())
        )

    @cached_property
    def numbers(self) -> list[float]:
        """List the numbers written in the code, which must include any fixed rate or epochs."""
        return self.numbers_besides(())

    def numbers_besides(self, parameters: Container[str]) -> list[float]:
        """List the numbers written in the code, other than the defaults of these parameters."""
        values = [value for _, _, value in self.holders()]
        for function in self.functions:
            values += [v for name, v in parameters_of(function).items() if name not in parameters]
            values += [value for code in nested(function.__code__) for value in code.co_consts]
        numbers = [abs(value) for value in values if type(value) in (int, float)]
        return list({(type(number), number): number for number in numbers}.values())

    @contextlib.contextmanager
    def with_numbers(self, changes: list[tuple[float, Any]]) -> Iterator[None]:
        """Replace each old number with its new one, wherever it is written, inside the block."""

        def changed(value: Any) -> Any:
            if isinstance(value, types.CodeType):
                return value.replace(co_consts=tuple(map(changed, value.co_consts)))
            new = next(
                (new for old, new in changes if type(value) is type(old) and abs(value) == old),
                None,
            )
            return value if new is None else new if value > 0 else -new

        with contextlib.ExitStack() as stack:
            for function in self.functions if changes else ():
                stack.callback(setattr, function, "__code__", function.__code__)
                stack.callback(setattr, function, "__defaults__", function.__defaults__)
                function.__code__, function.__defaults__ = (
                    changed(function.__code__),
                    tuple(map(changed, function.__defaults__ or ())),
                )
            for holder, name, value in list(self.holders()) if changes else ():
                if (new := changed(value)) is not value:
                    is_module = isinstance(holder, dict)
                    stack.enter_context(
                        mock.patch.dict(holder, {name: new})
                        if is_module
                        else mock.patch.object(holder, name, new)
                    )
            yield

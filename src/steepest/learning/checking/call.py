"""One way of calling the code, by which it can be run for any rate and number of epochs."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np

from steepest.learning.checking.code import REQUIRED, Code, parameters_of
from steepest.learning.checking.problems import Array, Form, Learnt, Problem
from steepest.learning.checking.results import Found, Reading, as_numbers, numbers_in
from steepest.learning.checking.roles import Roles, plain
from steepest.learning.checking.sandbox import Crash, Sandbox

_GLOBAL_DATA = {
    r"x(s|train|data|b)?|features|inputs": "X",
    r"y(s|train|data)?|labels|targets?": "y",
}


class _Epochs(int):
    """This count of epochs never gives less than 1 when it is divided.

    Otherwise a progress line every `epochs // 10` would divide by zero in our short runs.
    """

    def __floordiv__(self, other: int) -> int:
        return max(1, int(self) // other)

    def __truediv__(self, other: int) -> float:
        return max(1, int(self) / other)


@dataclass(frozen=True)
class Pace:
    """A pace says how the rate and the epochs are set, where no parameter does that."""

    # These are the numbers in the code that stand for the rate, the epochs and the batch size.
    rate: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    # This is "while" to stop the code's loop, or "epoch" or "row" if a call does only that much.
    loop: str = ""
    lag: int = 0  # The lag is added to the epochs, to allow for a loop such as range(1, epochs).


@dataclass(frozen=True)
class Call:
    code: Code
    roles: Roles
    form: Form
    sandbox: Sandbox
    # These are passed to the parameters that take a function.
    functions: Mapping[str, Any] = field(default_factory=dict)
    pace: Pace = field(default_factory=Pace)
    reading: Reading | None = None
    reads_locals: bool = False  # Locals are read if the function only prints what it has learnt.

    @property
    def name(self) -> str:
        return self.code.name

    @property
    def has_rate(self) -> bool:
        return "rate" in self.roles or self.pace.rate is not None

    @property
    def has_epochs(self) -> bool:
        return "epochs" in self.roles or bool(self.pace.epochs or self.pace.loop)

    @property
    def has_batches(self) -> bool:
        return "batch_size" in self.roles or self.pace.batch_size is not None

    @property
    def momentum(self) -> float:
        """Return the momentum to pass, which is switched on even if its default is 0."""
        default = (self.code.making | self.code.fitting).get(self.roles.names.get("momentum", ""))
        return default if isinstance(default, float) and 0.3 <= default < 1 else 0.9

    @property
    def constants(self) -> list[float]:
        """List the numbers that its steps may depend on, besides the rate."""
        passed = {*self.roles.names.values(), *self.roles.fixed}
        numbers = {*self.code.numbers_besides(passed), *filter(None, self.roles.fixed.values())}
        numbers |= {self.momentum} if "momentum" in self.roles else set()
        return sorted(numbers - {self.pace.rate, 0})

    @property
    def untried(self) -> list[str]:
        """List the numeric parameters that stay at their defaults."""
        used = {*self.roles.names.values(), *self.roles.fixed}
        return [
            name
            for name, value in (self.code.making | self.code.fitting).items()
            if type(value) in (int, float)
            and value
            and name not in used
            and not re.search("verbos|print|log|every|thresh", name)
        ]

    def _values(self, problem: Problem, epochs: int) -> dict[str, Any]:
        form, (rows, width) = self.form, problem.X.shape
        table: Any = np.column_stack([np.ones((rows, int(form.has_ones))), problem.X, problem.y])
        table = form.held(table) if "table" in self.roles else None
        if (
            form.container == "frame"
            and table is not None
            and len(self.code.column_names) == table.shape[1]
        ):
            table.columns = self.code.column_names
        # By custom, a parameter called C is the inverse of the penalty.
        is_inverse = self.roles.names.get("penalty") == "C"
        return {
            "X": form.X_of(problem.X),
            "y": form.y_of(problem.y),
            "table": table,
            "rate": problem.rate,
            "epochs": _Epochs(epochs),
            "batch_size": problem.batch_size,
            "penalty": 1 / problem.penalty if is_inverse else problem.penalty,
            "weights": form.start_of(np.zeros(width + 1)),
            "bias": 0.0,
            "width": width + form.has_ones,
            "rows": rows,
            "seed": 1,
            "momentum": self.momentum,
        }

    @contextlib.contextmanager
    def _prepared(self, values: dict[str, Any], epochs: int) -> Iterator[None]:
        """Put our settings in place of the code's fixed ones, and our data in place of globals."""
        code = self.code
        pace = self.pace
        turns = itertools.count()
        changes = [
            (old, new)
            for old, new in (
                (pace.rate, values["rate"]),
                (pace.epochs, _Epochs(epochs)),
                (pace.batch_size, values["batch_size"]),
            )
            if old
        ]
        # A number this close to e is e, rounded.
        changes += [(number, math.e) for number in code.numbers if 2.7 < number < 2.73]
        names: dict[str, Any] = (
            {"_another_epoch": lambda: next(turns) < epochs} if pace.loop == "while" else {}
        )
        if code.script and not code.is_lifted:
            names |= {
                n: values[role]
                for n in code.script.bound
                for pattern, role in _GLOBAL_DATA.items()
                if re.fullmatch(pattern, plain(n))
            }
            arrays = {
                n: v
                for n in code.read_globals
                if isinstance(v := code.globals.get(n), np.ndarray | list)
            }
            names = copy.deepcopy(arrays) | names
        with mock.patch.dict(code.globals, names) if code.script else contextlib.nullcontext():
            for size in code.script.sizes if code.script and not code.is_lifted else ():
                with contextlib.suppress(Exception):
                    exec(size, code.globals)
            with code.with_numbers(changes):
                yield

    def observe(self, problem: Problem, epochs: int, share: float = 1.0) -> tuple[Found, Any]:
        """Run the code, and return every number that it gives back or keeps, and its model."""
        epochs = max(0, epochs + self.pace.lag)
        code = self.code
        values = self._values(problem, epochs)
        names = self.roles.names
        given = {name: values[role] for role, name in names.items()} | copy.deepcopy(
            dict(self.roles.fixed)
        )
        given |= {
            name: function or _gradient_on(problem, self.form)
            for name, function in self.functions.items()
        }

        def train() -> tuple[Found, Any]:
            model = (
                code.target(**{n: given[n] for n in code.making if n in given})
                if code.is_class
                else None
            )
            method = getattr(model, str(code.trainer)) if code.is_class else code.target
            numbers = Found()
            for part in self._parts(values, epochs):
                returned = _called(
                    method,
                    {n: part.get(n, given[n]) for n in code.fitting if n in given},
                    self.reads_locals,
                )
                kept = {"self": model, "returned": None if returned is model else returned}
                kept |= (
                    {f"given.{names['weights']}": given[names["weights"]]}
                    if "weights" in names and returned is None
                    else {}
                )
                numbers = {
                    p: array
                    for place, value in kept.items()
                    for p, array in numbers_in(value, place)
                }
                given.update(self._carried(numbers, given))
            has_methods = hasattr(returned, "predict") if numbers else False
            return numbers, returned if model is None and has_methods else model

        with self._prepared(values, epochs):
            return self.sandbox.run(train, share)

    def _parts(self, values: dict[str, Any], epochs: int) -> Iterator[dict[str, Any]]:
        """Yield, for each call of the code, the arguments that differ."""
        names = self.roles.names
        for _ in range(epochs if self.pace.loop in ("epoch", "row") else 1):
            if self.pace.loop == "row":
                yield from (
                    {names["X"]: x, names["y"]: y} for x, y in zip(values["X"], values["y"])
                )
            else:
                yield {}

    def _carried(self, numbers: Found, given: dict[str, Any]) -> dict[str, Any]:
        """Return the weights that one step gave back, as arguments for the next."""
        learnt = (
            self.reading and self.pace.loop in ("epoch", "row") and self.reading.of(numbers, None)
        )
        carried = {}
        for role, new in (("weights", learnt.weights), ("bias", learnt.bias)) if learnt else ():
            if role in self.roles and new is not None:
                old = given[name := self.roles.names[role]]
                carried[name] = (
                    new.item()
                    if isinstance(old, float)
                    else new.tolist()
                    if isinstance(old, list)
                    else new
                )
        return carried

    def run(self, problem: Problem, epochs: int) -> Learnt:
        assert self.reading
        if learnt := self.reading.of(*self.observe(problem, epochs)):
            return learnt
        raise Crash("What it learnt is not in the same place each time.", None, "lost")

    def predictor(self, learnt: Learnt, method: str | None = None) -> Any:
        """Return the model's method that predicts, or None if it has none that takes only rows."""
        function: Any = getattr(learnt.model, method or self.code.predictor or "predict", None)
        defaults = parameters_of(function) if callable(function) else {}
        required = [name for name, default in defaults.items() if default is REQUIRED]
        if required[1:] == ["threshold"] and "exp" in self.code.words.split():
            return functools.partial(function, threshold=0.5)  # It is one of probabilities.
        return function if len(required) == 1 else None

    def predict_at_once(self, learnt: Learnt, X: Array) -> Any:
        """Return whatever the predictor gives when it is passed all the rows together."""
        with self._prepared(self._values(self.form.problems[0], 1), 1):
            return self.sandbox.run(lambda: self.predictor(learnt)(self.form.X_of(X)))

    def predict(self, learnt: Learnt, X: Array, method: str | None = None) -> Array | None:
        """Predict each row. Return None if there is no `predictor`, or it gives no numbers."""
        if not (function := self.predictor(learnt, method)):
            return None
        form = self.form

        def each() -> Array | None:
            # The predictor may take only one row at a time.
            with contextlib.suppress(ValueError, TypeError, IndexError, AttributeError):
                given = function(form.X_of(X))
                whole = _labels(given)
                # It gave something other than numbers, such as the classes' names.
                if whole is None and np.shape(given) == (len(X),):
                    return None
                if (
                    whole is not None
                    and whole.size in (len(X), 2 * len(X))
                    and len(X) in whole.shape
                ):
                    return whole.reshape(len(X), -1) if whole.shape[0] == len(X) else whole.T
            rows = np.column_stack([np.ones((len(X), int(form.has_ones))), X])
            return _labels([function(row[0] if form.is_flat else form.held(row)) for row in rows])

        with self._prepared(self._values(form.problems[0], 1), 1):
            predictions = self.sandbox.run(each)
        return None if predictions is None else np.asarray(predictions.reshape(len(X), -1)[:, -1])


def _called(function: Any, arguments: dict[str, Any], reads_locals: bool) -> Any:
    if not reads_locals:
        return function(**arguments)
    final_locals: dict[str, Any] = {}

    def watch(frame: FrameType, event: str, _: object) -> None:
        if event == "return" and frame.f_code is function.__code__:
            final_locals.update(
                (name, value) for name, value in frame.f_locals.items() if name not in arguments
            )

    sys.setprofile(watch)  # The profiler is set for this thread alone.
    try:
        function(**arguments)
    finally:
        sys.setprofile(None)
    return final_locals


def _labels(value: Any) -> Array | None:
    """Convert predictions to numbers, counting True and False in a list as labels."""
    if isinstance(value, list):
        value = [float(label) if isinstance(label, bool) else label for label in value]
    return as_numbers(value)


def _gradient_on(problem: Problem, form: Form) -> Callable[[Any], Array]:
    """Return the gradient function of least squares, for code that minimises what it is given."""
    X, y = problem.X, problem.y
    return lambda w: (X.T @ (X @ np.ravel(w) - y) / len(y)).reshape(np.shape(w))

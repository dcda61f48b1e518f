"""Calls a class, an object or a function that trains a model, without changing it."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.arguments import is_number
from steepest.errors import InputError, listing

# `alpha` is the rate in many courses, so it is the penalty only if the rate has another name.
_SETTINGS = {
    "rate": ["rate", "learning_rate", "lr", "eta", "step_size", "alpha"],
    "epochs": [
        *("epochs", "n_epochs", "num_epochs", "iterations", "n_iterations", "num_iterations"),
        *("n_iter", "n_iters", "num_iters", "max_iter", "max_iterations", "steps"),
    ],
    "penalty": ["penalty", "lam", "lambda_", "l2", "reg", "alpha"],
}


@dataclass(frozen=True)
class Trainer:
    """`code` is an object with a method that trains it, or else a function of X and y."""

    code: Any
    name: str
    method: str | None

    @classmethod
    def of(cls, code: Any) -> Trainer:
        if inspect.isclass(code):
            if missing := _required(code, 0):
                raise InputError(
                    f"{code.__name__} needs a value for {listing(missing)}. Pass a model that you "
                    f"have made, as in {code.__name__}({missing[0]}=...)."
                )
            code = code()
        for method in "fit", "train":
            if callable(getattr(code, method, None)):
                trainer = cls(code, type(code).__name__, method)
                break
        else:
            if not callable(code):
                raise InputError(
                    "Pass one of steepest's estimators, an object with a method fit(X, y), or a "
                    f"function of X and y that returns its weights, and not {type(code).__name__}."
                )
            name = getattr(getattr(code, "func", code), "__name__", "<")
            trainer = cls(code, "Your function" if name.startswith("<") else name, None)
        if missing := _required(trainer._function(code), 2):
            raise InputError(
                f"{trainer.name} is called with X and y alone, but it also needs "
                f"{listing(missing)}. Give those defaults, or pass a function that supplies them, "
                f"such as functools.partial(function, {missing[0]}=...)."
            )
        return trainer

    def _function(self, code: Any) -> Callable[..., Any]:
        return getattr(code, self.method) if self.method else code

    def train(self, X: Any, y: Any) -> Any:
        """Train a copy on copies of the rows, and return that copy or the function's result."""
        code = copy.deepcopy(self.code) if self.method else self.code
        with (
            contextlib.redirect_stdout(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            try:
                result = self._function(code)(copy.deepcopy(X), copy.deepcopy(y))
            except Exception as error:
                raise InputError(
                    f"{self.name} stopped with {type(error).__name__}: {error}. It is given X and "
                    "y just as you passed them, so first make it run on those by itself."
                ) from error
        return code if self.method else result

    def _settings(self) -> dict[str, Any]:
        if self.method:
            return dict(getattr(self.code, "__dict__", {}))
        return {name: parameter.default for name, parameter in _parameters(self.code).items()}

    def _name_of(self, role: str) -> str | None:
        taken = self._name_of("rate") if role == "penalty" else None
        settings = self._settings()
        return next((name for name in _SETTINGS[role] if name in settings and name != taken), None)

    def setting(self, role: str) -> float | None:
        """Return the rate, the epochs or the penalty, if it is a number under a usual name."""
        value: Any = self._settings().get(self._name_of(role) or "")
        return float(value) if is_number(value) else None

    def with_setting(self, role: str, value: float) -> Trainer:
        name = self._name_of(role)
        if name is None:
            raise InputError(
                f"This picture changes the {role} of {self.name}, so that must be "
                f"{'an attribute' if self.method else 'a parameter'} with a name such as "
                f"{' or '.join(_SETTINGS[role][:3])}."
            )
        if not self.method:
            return Trainer(functools.partial(self.code, **{name: value}), self.name, None)
        code = copy.copy(self.code)
        vars(code)[name] = value
        return Trainer(code, self.name, self.method)


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # Compiled code may have no signature.
        return {}


def _required(function: Callable[..., Any], given: int) -> list[str]:
    """Return the parameters that still need a value after the first few are given one."""
    return [
        name
        for name, parameter in list(_parameters(function).items())[given:]
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]

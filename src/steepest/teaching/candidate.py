"""Works out how to call someone's class or function, and where it keeps what it learns."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from steepest.data.block import Array
from steepest.errors import InputError, listing
from steepest.teaching.sandbox import guarded

# Names are compared in lower case, without underscores. Earlier spellings win.
ARGUMENTS = {
    "rate": r"(learn(ing)?|l)?rate|eta0?|lr|step(size)?|alpha|gamma|mu|a|r|l",
    "epochs": r"(n|num|max|noof|number(of)?|total)?(iter(ation)?s?|epochs?|steps|passes|rounds)"
    r"|n|t",
    "batch_size": r"(mini)?batch(size|sz|len)?|bs|mb(size)?",
    "penalty": r"(l2|reg|ridge)?(lam(b?da|bd|b)?|lmbda?|lmb)(reg|param|val|l2)?|l2(penalty|reg)?"
    r"|reg(ulari[sz]ation)?(strength|param|coef|rate)?|penalty|weightdecay|strength|shrinkage|alpha|c",
    "X": r"x(train|data)?|features|inputs|data",
    "y": r"y(train|data)?|labels|targets?|outputs",
    "seed": r"(random)?(state|seed)",
    "width": r"(n|num|noof)?(features?|inputs?|dims?)(size|dim|count)?|d",
    "weights": r"(init(ial)?|start)?(w|weights?|theta|beta|coefs?|params)(0|in|init)?",
    "bias": r"(init(ial)?|start)?(b|bias|intercept)(0|in|init)?",
    "on": r"(fit|use|add)(intercept|bias)",
    "off": r"tol(erance)?|momentum|(lr)?decay(rate)?|standardi[sz]e|normali[sz]e|earlystopping",
}
RESULTS = {
    "weights": r"w|weights?|coefs?|coefficients?|thetas?|betas?|param(eter)?s|slope|m|w1|b1",
    "bias": r"b|bias|intercept|w0|b0|theta0|beta0|c|offset",
    "losses": r"(train(ing)?)?(loss(es)?|costs?|mse|j)(hist(ory)?|list|s|curve)?|history",
}
Parts = list[tuple[object, Array]]  # what the code returned: each as it was, and as an array
_TRAINERS, _PREDICTORS = ("fit", "train", "learn"), ("predict", "classify")


@dataclass(frozen=True)
class Problem:
    X: Array
    y: Array
    rate: float
    batch_size: int = 3
    penalty: float = 0.7


@dataclass(frozen=True)
class Learnt:
    weights: Array  # in whatever shape the code left them
    bias: Array | None
    losses: Array | None
    model: Any


class _Epochs(int):
    """So that a progress line every `epochs // 10` does not divide by zero in our short runs."""

    def __floordiv__(self, other: int) -> int:
        return max(1, int(self) // other)

    def __truediv__(self, other: int) -> float:
        return max(1, int(self) / other)


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _spelt(pattern: str, names: list[str]) -> str | None:
    """The name that the earliest alternative of the pattern matches."""
    alternatives = re.findall(r"(?:[^|()]|\((?:[^()]|\([^()]*\))*\))+", pattern)
    return next((n for each in alternatives for n in names if re.fullmatch(each, _plain(n))), None)


def _numbers(value: Any) -> Array | None:
    try:
        return (
            None if value is None or isinstance(value, str | bool) else np.array(value, np.float64)
        )
    except (TypeError, ValueError):
        return None


def _parameters(function: Callable[..., Any], skip: int) -> dict[str, Any]:
    found = list(inspect.signature(function).parameters.values())[skip:]
    return {p.name: p.default for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


class Candidate:
    def __init__(self, code: Any, names: Mapping[str, str], seconds: float) -> None:
        if not (inspect.isclass(code) or inspect.isroutine(code)) and any(
            hasattr(code, t) for t in _TRAINERS
        ):
            code = type(code)
        if not callable(code):
            raise InputError(f"check needs a class or a function, not a {type(code).__name__}.")
        self.code, self.names, self.seconds = code, names, seconds
        self.name = getattr(code, "__name__", type(code).__name__)
        self.is_flat = False  # whether it wants a single x as a vector
        self.trainer, self.making, self.settable = None, dict[str, Any](), dict[str, Any]()
        if inspect.isclass(code):
            self.trainer = next((name for name in _TRAINERS if hasattr(code, name)), None)
            if not self.trainer:
                raise InputError(f"{self.name} has no fit(X, y) method. Add one, or name it train.")
            self.making = _parameters(code, 0)
        required = [name for name, v in self.making.items() if v is inspect.Parameter.empty]
        self.holds_data = all(_spelt(ARGUMENTS[role], required) for role in "Xy")
        trainer, selves = (getattr(code, self.trainer), 1) if self.trainer else (code, 0)
        second = list(_parameters(trainer, selves + 1))[:1]
        # A second parameter that is already an option means rows that end in their target.
        self.joins_target = any(_spelt(ARGUMENTS[role], second) for role in ("rate", "epochs"))
        self.joins_target &= len("".join(second)) > 1
        given = 0 if self.holds_data else 1 if self.joins_target else 2
        self.fitting = _parameters(trainer, selves + given)
        self.places: dict[tuple[int, bool], int] = {}  # of the weights, among what it returns
        self.roles = self._roles()
        if self.trainer and not {"rate", "epochs"} <= self.roles.keys():  # they may be attributes
            self.settable = self._numeric_attributes()
            self.roles = self._roles()

    def _numeric_attributes(self) -> dict[str, Any]:
        arguments = self._arguments(self.making, Problem(np.ones((3, 3)), np.ones(3), 0.1), 1)
        made = guarded(lambda: self.code(**arguments), self.seconds)
        return {k: v for k, v in vars(made).items() if isinstance(v, Real) and len(k) > 1}

    def _roles(self) -> dict[str, str]:
        defaults = self.settable | self.making | self.fitting
        roles = self._roles_by_name(defaults)
        self._guess_other_roles(roles)
        needed = [
            n
            for n, v in defaults.items()
            if v is inspect.Parameter.empty and n not in roles.values()
        ]
        if needed:
            raise InputError(
                f"Cannot tell what to pass as {listing(needed)}. Give it a default, or name its "
                "role with --rate, --epochs, --batch-size or --penalty."
            )
        return roles

    def _roles_by_name(self, defaults: dict[str, Any]) -> dict[str, str]:
        roles = {
            role: name
            for role, name in self.names.items()
            if role in ARGUMENTS and role not in RESULTS
        }
        if unknown := set(roles.values()) - defaults.keys():
            raise InputError(
                f"{self.name} has no parameter {listing(unknown)}. It has {listing(defaults)}."
            )
        for role, pattern in ARGUMENTS.items():
            free = [
                n for n, v in defaults.items() if n not in roles.values() and not isinstance(v, str)
            ]
            if role in ("weights", "bias", "width", "X", "y"):  # supplied only where they must be
                free = [name for name in free if defaults[name] is inspect.Parameter.empty]
            if role not in roles and (name := _spelt(pattern, free)):
                roles[role] = name
        if "epochs" not in roles and "penalty" not in roles and roles.get("rate") == "alpha":
            roles["penalty"] = roles.pop("rate")  # a closed form has no rate
        return roles

    def _guess_other_roles(self, roles: dict[str, str]) -> None:
        """From the numeric parameters that are left. Any that remain are `untried`."""
        self.untried = {
            name: value
            for name, value in (self.making | self.fitting).items()
            if isinstance(value, float | int)
            and not isinstance(value, bool)
            and name not in roles.values()
            and not re.fullmatch(ARGUMENTS["off"] + "|.*(verbos|print|log|every).*", _plain(name))
        }
        if "ridge" in self.name.lower() and "penalty" not in roles and len(self.untried) == 1:
            roles["penalty"] = self.untried.popitem()[0]
        counts = [name for name, v in self.untried.items() if isinstance(v, int) and v >= 10]
        if "rate" in roles and "epochs" not in roles and len(counts) == 1:
            roles["epochs"] = counts[0]
            del self.untried[counts[0]]

    def _arguments(
        self, accepted: Mapping[str, Any], problem: Problem, epochs: int
    ) -> dict[str, Any]:
        width = problem.X.shape[1]
        values = vars(problem) | {
            "X": problem.X.copy(),
            "y": problem.y.copy(),
            "epochs": _Epochs(epochs),
            "seed": 1,
            "width": width,
            "bias": 0.0,
            "on": True,
            "off": 0,
        }
        if self.roles.get("penalty") == "C":  # by custom, the inverse of a strength
            values["penalty"] = 1 / problem.penalty
        values["weights"] = 0.0 if self.is_flat else np.zeros(width)
        given = {name: values[role] for role, name in self.roles.items() if name in accepted}
        return given | {
            n: 0 for n, v in accepted.items() if v and re.fullmatch(ARGUMENTS["off"], _plain(n))
        }

    def run(self, problem: Problem, epochs: int) -> Learnt:
        X, y = (problem.X[:, 0] if self.is_flat else problem.X).copy(), problem.y.copy()

        data = [np.column_stack([X, y])] if self.joins_target else [X, y]

        def train() -> tuple[Any, Any]:
            given = self._arguments(self.fitting, problem, epochs)
            if not self.trainer:
                return None, self.code(*data, **given)
            model = self.code(**self._arguments(self.making, problem, epochs))
            for name, value in self._arguments(self.settable, problem, epochs).items():
                setattr(model, name, value)
            return model, getattr(model, self.trainer)(*([] if self.holds_data else data), **given)

        model, returned = guarded(train, self.seconds)
        if model is None and hasattr(returned, "__dict__"):
            model = returned
        named = dict(returned) if isinstance(returned, Mapping) else {}
        if hasattr(returned, "_asdict"):
            named = returned._asdict()
        elif model is not None:
            slots = {name: getattr(model, name, None) for name in getattr(model, "__slots__", ())}
            named |= getattr(model, "__dict__", slots)
        parts = [*named.values(), *(returned[:1] if isinstance(returned, tuple) else ())]
        for inner in [part for part in parts if isinstance(part, Mapping)]:
            named = {str(key): value for key, value in inner.items()} | named
        learnt = self._by_name(named, model, problem) or self._by_shape(returned, model, problem)
        if learnt is None:
            raise InputError(
                f"Cannot find what {self.name} learnt. Return the weights, keep them as w_, "
                "weights or coef_, or name them with --weights and --bias."
            )
        return learnt

    def _by_name(self, named: dict[str, Any], model: Any, problem: Problem) -> Learnt | None:
        arrays = {
            k: a
            for k, v in named.items()
            if (a := _numbers(v)) is not None and k not in self.making
        }
        width, found = problem.X.shape[1], {}
        for role, pattern in RESULTS.items():
            names = [k for k, a in arrays.items() if role != "weights" or a.size >= width]
            name = self.names.get(role) or _spelt(pattern, names)
            if name and name not in arrays:
                raise InputError(
                    f"{self.name} has no numbers named {name!r}. It has {listing(arrays)}."
                )
            found[role] = arrays.pop(name) if name else None
        if found["weights"] is None:  # the one vector of the right length
            likely = [a for a in arrays.values() if a.ndim and a.size in (width, width + 1)]
            found["weights"] = likely[0] if len(likely) == 1 else None
        return (
            None
            if found["weights"] is None
            else Learnt(found["weights"], found["bias"], found["losses"], model)
        )

    def _by_shape(self, returned: Any, model: Any, problem: Problem) -> Learnt | None:
        """From w, or from some order of w, b and a list of losses."""
        width, whole = problem.X.shape[1], _numbers(returned)
        if whole is not None and not isinstance(returned, tuple) and whole.size >= width:
            return Learnt(whole, None, None, model)
        if not isinstance(returned, tuple | list):
            return None
        # A whole number is a count of epochs or mistakes, unless it is a bias that stayed at 0.
        kept = [part for part in returned if not (isinstance(part, int) and part)]
        parts = [(raw, array) for raw in kept if (array := _numbers(raw)) is not None]
        found = self._weights_among(parts, width)
        if found is None:
            return None
        weights, lone, others = found
        series = (a for raw, a in others if a.ndim == 1 and (isinstance(raw, list) or a.size > 1))
        return Learnt(weights, lone[0] if lone else None, next(series, None), model)

    def _weights_among(self, parts: Parts, width: int) -> tuple[Array, list[Array], Parts] | None:
        """The weights, the single numbers that might be a bias, and the other parts."""
        lone = [array for raw, array in parts if array.size == 1 and not isinstance(raw, list)]
        if self.is_flat and len(lone) > 1:
            return np.array([a.item() for a in lone[:2]]), [], parts
        # The first run is of one epoch, when a list of losses cannot be as long as w.
        sizes = (width, width + 1)
        fitting = [k for k, (_, a) in enumerate(parts) if a.ndim and len(a) in sizes]
        fitting += [k for k, (_, a) in enumerate(parts) if a.size in sizes]
        if not fitting:
            return None
        place = self.places.setdefault((width, self.is_flat), fitting[0])
        weights, others = parts[place][1], parts[:place] + parts[place + 1 :]
        return weights, [a for a in lone if a is not weights and weights.size == width], others

    def predict(
        self, learnt: Learnt, X: Array, methods: tuple[str, ...] = _PREDICTORS
    ) -> Array | None:
        method = next((getattr(learnt.model, m) for m in methods if hasattr(learnt.model, m)), None)
        if method is None:
            return None
        rows = X[:, 0] if self.is_flat else X

        def each() -> Array:
            try:
                whole = np.array(method(rows.copy()), np.float64)
                if whole.size >= len(rows):
                    return whole
            except (ValueError, TypeError, IndexError):
                pass  # it may take one row at a time; if that fails too, its error is the one shown
            return np.array([method(row.copy()) for row in rows], np.float64)

        return np.asarray(guarded(each, self.seconds).reshape(len(rows), -1)[:, -1])

"""Finds the weights, the bias and the losses among whatever the code returned or kept."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.learning.checking.problems import Array, Learnt
from steepest.learning.checking.roles import plain

Found = dict[str, Array]  # Each array is keyed by where it was, such as "returned.0" or "self.w_".
_WEIGHTS = (
    r"w|weights?|coefs?|coefficients?|thetas?|betas?|param(eter)?s|slope|m(curr.*)?|w1|b1|.*(weight"
    r"|theta|coef).*"
)
_BIAS = r"b(curr.*)?|.*(bias|intercept).*|w0|b0|theta0|beta0|c|offset"
_LOSSES = r".*(loss|cost|mse|hist).*|j"
_NEITHER = (
    r".*(loss|cost|mse|err|acc|score|grad|mean|std|rate|iter|epoch|time|tol|predic).*|j|d[wb]"
    r"|[xy](train)?|lr|eta"
)


def as_numbers(value: Any) -> Array | None:
    if value is None or isinstance(value, str | bytes | bool | Mapping):
        return None
    try:
        if isinstance(value, list | tuple):
            parts = [as_numbers(element) for element in value[:5000]]
            return (
                None if any(numbers is None for numbers in parts) else np.array(parts, np.float64)
            )
        return np.array(value.detach() if hasattr(value, "detach") else value, np.float64)
    except (TypeError, ValueError, RuntimeError):
        return None


def numbers_in(value: Any, place: str, depth: int = 0) -> Iterator[tuple[str, Array]]:
    whole = as_numbers(value)
    if whole is not None and not (
        isinstance(value, tuple)
        and len({np.shape(element) for element in value}) == 1
        and whole.ndim > 1
    ):
        if not isinstance(value, tuple):
            yield place, whole
        if whole.size > 5 or not isinstance(value, tuple | list) or depth:
            return
    if hasattr(value, "named_parameters"):
        yield from (
            (f"{place}.{name}", parameter.detach().numpy().astype(np.float64))
            for name, parameter in value.named_parameters()
        )
    if hasattr(value, "_asdict") or isinstance(value, Mapping):
        parts = dict(value._asdict() if hasattr(value, "_asdict") else value)
    elif isinstance(value, tuple) or (isinstance(value, list) and whole is None):
        parts = dict(enumerate(value)) if len(value) <= 12 else {}
    elif (
        whole is None
        and not isinstance(value, type)
        and (hasattr(value, "fit") or not callable(value) or not depth)
    ):
        slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
        parts = getattr(value, "__dict__", slots) if type(value).__name__ != "module" else {}
    else:
        parts = {}
    for name, part in list(parts.items())[:200] if depth < 2 else ():
        yield from numbers_in(part, f"{place}.{name}", depth + 1)


def _is(pattern: str, place: str) -> bool:
    return bool(re.fullmatch(pattern, plain(place.rpartition(".")[2])))


def is_named_as_learnt(name: str) -> bool:
    return _is(_WEIGHTS, name) or _is(_BIAS, name)


@dataclass(frozen=True)
class Reading:
    """A reading is one guess at where the code keeps its weights, bias and losses."""

    weights: tuple[str, ...]  # There is one array, or a number for each weight.
    bias: str | None
    losses: str | None
    is_history: bool = False  # In a history, `weights` has a row for each epoch.
    is_bias_certain: bool = True

    def of(self, numbers: Found, model: Any) -> Learnt | None:
        if not all(place in numbers for place in self.weights):
            return None
        parts = [numbers[place] for place in self.weights]
        weights = parts[0] if len(parts) == 1 else np.array([part.ravel()[0] for part in parts])
        bias = None if self.bias is None else numbers.get(self.bias, np.zeros(()))
        if self.is_history and not len(weights):
            return None
        return Learnt(
            weights[-1] if self.is_history else weights,
            bias,
            numbers.get(self.losses or ""),
            model,
            self.is_bias_certain,
        )


def readings(
    short: Found, long: Found, other: Found, width: int, told: Mapping[str, str]
) -> list[Reading]:
    """List the possible readings, likeliest first.

    The runs are of one epoch, of three, and of three with other targets.
    """
    steady = [p for p in long if p in short and short[p].shape == long[p].shape]
    is_learnt = {
        p: p not in other or not np.array_equal(long[p], other[p], equal_nan=True) for p in long
    }
    grown = [p for p in long if p not in steady and long[p].size]
    losses = next(
        (p for p in sorted(grown, key=lambda p: not _is(_LOSSES, p)) if long[p].ndim == 1), None
    )

    def may_be_learnt(place: str) -> bool:
        """Say whether the value here depends on the targets, or is zero.

        A perceptron's steps can cancel, and leave its bias at zero in each of these runs.
        """
        return is_learnt[place] or not long[place].any()

    def likeliest(role: str, pattern: str, places: list[str]) -> list[str]:
        if role in told:
            return [p for p in long if p.rpartition(".")[2] == told[role]]
        places = [
            p
            for p in places
            if _is(pattern, p)
            or not (_is(_NEITHER, p) or (p.startswith("self") and not may_be_learnt(p)))
        ]
        return sorted(
            places, key=lambda p: (p.startswith("given"), not is_learnt[p], not _is(pattern, p))
        )

    # A count of the epochs is no weight.
    singles = [
        p
        for p in steady
        if long[p].size == 1
        and not (short[p] in (0, 1, 2) and long[p] == short[p] + 2 and not is_learnt[p])
    ]
    biases = likeliest("bias", _BIAS, [p for p in steady if p in singles or _is(_BIAS, p)])
    arrays = likeliest(
        "weights",
        _WEIGHTS,
        [p for p in steady if long[p].size in (width, width + 1) and (long[p].ndim or width == 1)],
    )
    candidates = []
    for place in arrays[:3]:
        others = [
            p for p in biases if p != place and not (p.startswith("given") and not is_learnt[p])
        ]
        if long[place].size > width:
            others = (
                [
                    p
                    for p in others
                    if _is(_BIAS, p) and is_learnt[p] and long[p].item() not in long[place]
                ]
                if all(long[p].size == 1 for p in others)
                else []
            )
        candidates += [Reading((place,), p, losses, False, _is(_BIAS, p)) for p in others[:3]]
        # A named number that does not depend on the targets may be only a setting.
        if all(not (p[-1].isdigit() or is_learnt[p] or _is(_BIAS, p)) for p in others):
            candidates.insert(len(candidates) - len(others[:3]), Reading((place,), None, losses))
    numbers = (
        likeliest("weights", ".*", [p for p in singles if is_learnt[p] or p.startswith("returned")])
        if "weights" not in told
        else []
    )
    # Each weight may be a number of its own, with the bias before them or after, or with none.
    named = [place for place in numbers if is_named_as_learnt(place)]
    choices = () if candidates else (named, numbers)
    for places, size in itertools.product(choices, (width + 1, width)):
        for k in range(min(2, len(places) - size + 1) if width > 1 else 0):
            if (reading := Reading(tuple(places[k : k + size]), None, losses)) not in candidates:
                candidates += [reading] * (size > width or len(places) == size)
    candidates += [
        Reading((p,), None, losses, True)
        for p in grown
        if long[p].ndim > 1 and long[p][0].size in (width, width + 1)
    ][:1]
    misshapen = (p for p in steady if _is(_WEIGHTS, p) or p in ("returned", "returned.0"))
    return candidates or [
        Reading((p,), next((b for b in biases if b != p), None), losses)
        for p in itertools.islice(misshapen, 1)
    ]

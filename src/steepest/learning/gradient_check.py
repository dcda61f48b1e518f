"""Compares any gradient with finite differences of its loss."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steepest.arguments import require
from steepest.errors import InputError, counted
from steepest.text import aligned, for_terminal, html_table, number

Array = np.ndarray
_TOLERANCE = 1e-5  # A gradient may differ by this share, besides the error of the measurement.
_NUDGES = 10.0 ** -np.arange(2, 15)  # These are shares of the weight, or of 1 if that is larger.
_SHOWN = 20


@dataclass(frozen=True, repr=False)
class GradientCheck:
    """The result of `check_gradient`. Print it, or read `ok`. Its arrays have the shape of `w`."""

    ok: bool
    gradient: Array
    finite_difference: Array
    agrees: Array
    message: str

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        table = aligned(self._table(), last_is_text=True)
        return for_terminal(f"{table}\n\n{textwrap.fill(self.message, 100)}")

    def _repr_html_(self) -> str:
        return f"{html_table(self._table())}<p>{html.escape(self.message)}</p>"

    def _table(self) -> list[list[str]]:
        """In a long table, the weights that disagree are the ones that are kept."""
        places = list(np.ndindex(self.agrees.shape))
        kept = sorted(sorted(places, key=lambda place: self.agrees[place])[:_SHOWN])
        rows = [["weight", "your gradient", "finite difference", "agree"]]
        for place in kept:
            figures = (
                number(float(values[place]), 6)
                for values in (self.gradient, self.finite_difference)
            )
            rows.append([_name(place), *figures, "yes" if self.agrees[place] else "no"])
        if len(kept) < len(places):
            rows.append([f"and {len(places) - len(kept):,} more", "", "", ""])
        return rows


class _Slope(NamedTuple):
    value: float
    error: float
    bend: float  # This is half of the difference between the slopes on the two sides.


def check_gradient(
    loss: Callable[[Any], Any], gradient: Callable[[Any], ArrayLike], w: ArrayLike
) -> GradientCheck:
    """Compare `gradient(w)` with the slopes that are measured by nudging each weight of `loss`.

    `w` is a number or an array of any shape, and is not changed. The size of the nudge is found
    for each weight, so the units of the loss and of the weights do not matter.
    """
    for name, function in ("loss", loss), ("gradient", gradient):
        if not callable(function):
            raise InputError(
                f"{name} must be a function of the weights, and not its result. If yours takes "
                f"the data too, pass something like lambda w: my_{name}(X, y, w)."
            )
    weights = _numbers(w, "w")
    require(weights.size and np.isfinite(weights).all(), "w", w, "one or more finite numbers")
    here = _loss_at(loss, weights)
    if not np.isfinite(here):
        raise InputError(f"The loss at w is {here}, so it has no slope there. Try smaller weights.")
    if not np.isclose(_loss_at(loss, weights), here, rtol=1e-12, atol=0):
        raise InputError(
            "The loss gives another number each time, so its slope cannot be measured. Fix its "
            "batch of rows, or its random seed."
        )
    given = _numbers(gradient(weights.copy()[()]), "The gradient")
    if given.squeeze().shape != weights.squeeze().shape:
        raise InputError(
            f"The gradient has the shape {given.shape}, but w has {weights.shape}. It needs one "
            "number for each weight. Look for a missing sum over the rows, or a missing .T."
        )
    given = given.reshape(weights.shape)
    slopes = [_measure(loss, weights, place, here) for place in np.ndindex(weights.shape)]
    measured, error, corner = (np.reshape(values, weights.shape) for values in zip(*slopes))
    allowed = _TOLERANCE * np.abs(measured) + 10 * error + corner
    agrees = np.asarray(np.abs(given - measured) <= allowed)
    if agrees.all():
        message = _agreement(measured, error, corner)
    else:
        message = _disagreement(given, measured, agrees, allowed)
    return GradientCheck(bool(agrees.all()), given, measured, agrees, message)


def _numbers(values: Any, what: str) -> Array:
    try:
        if values is not None:
            return np.array(values, dtype=float)
    except (TypeError, ValueError):
        pass
    if values is None:
        raise InputError(f"{what} is None. A function gives that if it ends without a return.")
    raise InputError(
        f"{what} must be a number or one array of numbers. Join weights and a bias into one "
        "array, as np.append(w, b) does."
    )


def _loss_at(loss: Callable[[Any], Any], weights: Array) -> float:
    value = _numbers(loss(weights.copy()[()]), "The loss")  # [()] makes a lone weight a number.
    if value.size != 1:
        raise InputError(
            f"The loss must be one number, but it has the shape {value.shape}. Take its mean or "
            "its sum over the rows."
        )
    return value.item()


def _measure(
    loss: Callable[[Any], Any], weights: Array, place: tuple[int, ...], here: float
) -> _Slope:
    """Measure one slope with ever smaller nudges, and keep the measurement that is surest.

    A large nudge is misled by the curve of the loss, and a small one by rounding. The first
    error shows as a change from one nudge to the next. The bend that is returned is zero unless
    it stays as the nudge shrinks, which is the mark of a corner.
    """
    best = earlier = _Slope(np.nan, np.inf, 0.0)
    for nudge in _NUDGES * max(abs(weights[place]), 1.0):
        slope = _central_difference(loss, weights, place, here, nudge)
        error = slope.error + abs(slope.value - earlier.value)
        if error < best.error:
            is_corner = slope.bend > max(earlier.bend / 2, 100 * error)
            best = _Slope(slope.value, error, slope.bend if is_corner else 0.0)
        if best.error <= _TOLERANCE / 100 * abs(best.value) or slope.error >= best.error:
            break
        earlier = slope
    if np.isinf(best.error):
        raise InputError(
            f"The loss is not finite beside {_name(place)} = {weights[place]:g}, so its slope "
            "cannot be measured. Check at weights further inside the range that it allows."
        )
    return best


def _central_difference(
    loss: Callable[[Any], Any], weights: Array, place: tuple[int, ...], here: float, nudge: float
) -> _Slope:
    """The error that is returned is only that of rounding."""
    sides = []
    with np.errstate(all="ignore"):
        for move in nudge, -nudge:
            moved = weights.copy()
            moved[place] += move
            try:
                sides.append(_loss_at(loss, moved))
            except (ValueError, ArithmeticError):  # The nudge has left the range of a log or root.
                sides.append(np.nan)
        is_single = all(float(np.float32(value)) == value for value in (here, *sides))
    up, down = sides
    if not np.isfinite(sides).all():
        return _Slope(np.nan, np.nan, 0.0)
    precision = float(np.finfo(np.float32).eps if is_single else np.finfo(np.float64).eps)
    rounding = precision * max(abs(up), abs(down)) / nudge
    return _Slope((up - down) / (2 * nudge), rounding, abs(up - 2 * here + down) / (2 * nudge))


def _name(place: tuple[int, ...]) -> str:
    return f"w{list(place)}" if place else "w"


def _agreement(measured: Array, error: Array, corner: Array) -> str:
    words = "The gradient agrees with the loss."
    if corner.any():
        words += (
            " The loss has a corner here, where any slope between those of its two sides is "
            "allowed. Check at other weights too."
        )
    elif (np.abs(measured) <= 100 * error).all():
        words += " But the loss is flat here, which proves little. Check at other weights too."
    return words


def _disagreement(given: Array, measured: Array, agrees: Array, allowed: Array) -> str:
    wrong = int(np.sum(~agrees))
    words = f"The gradient is wrong for {wrong:,} of {counted(agrees.size, 'weight')}."
    if not np.isfinite(given).all():
        return f"{words} It is not finite, so look for an overflow or a division by zero."
    ratio = float(np.sum(given * measured) / (np.sum(measured**2) or 1))
    is_multiple = ratio != 0 and (np.abs(given - ratio * measured) <= abs(ratio) * allowed).all()
    size = abs(ratio)
    causes = []
    if is_multiple and ratio < 0:
        causes.append(
            "Its sign is reversed. A gradient points uphill, so its error is output − y, and the "
            "minus belongs in the update."
        )
    if is_multiple and np.isclose(size, [2, 0.5], rtol=1e-3).any():
        causes.append(
            f"It is {'twice' if size > 1 else 'half'} the right size. The derivative of a square "
            "has a factor 2, which a half in the loss cancels."
        )
    elif is_multiple and given.size > 1 and not np.isclose(size, 1, rtol=1e-3):
        multiple = number(size, 4) if size > 1 else f"1/{number(1 / size, 4)}"
        causes.append(
            f"Every slope is {multiple} times the right size. If that comes from the number of "
            "rows, then one of the loss and the gradient is a sum, and the other a mean."
        )
    if not causes and wrong < agrees.size:
        causes.append("The others agree, so look at what is special about those, such as a bias.")
    return " ".join([words, *causes])

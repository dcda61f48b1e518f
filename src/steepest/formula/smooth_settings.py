"""Which of mgcv's and scam's settings of `s()` are honoured. The rest are refused."""

from __future__ import annotations

from steepest.errors import InputError
from steepest.formula.terms import SHAPED
from steepest.reading.expressions import constant
from steepest.reading.syntax import Node

# These differ only in how they compute an ordinary smooth curve, so one curve serves for all.
_ORDINARY = ("tp", "ts", "cr", "cs", "ps", "bs")
_SHAPES = {"mpi": "increasing", "mpd": "decreasing", "cc": "cyclic", "cp": "cyclic"}


def setting_of(call: Node, name: str) -> Node | None:
    keywords = (part for part in call.parts if part.kind == "keyword" and part.value == name)
    return next((keyword.parts[0] for keyword in keywords), None)


def _bases(call: Node) -> list[object]:
    basis = setting_of(call, "bs")
    names = [] if basis is None else constant(basis)
    return names if isinstance(names, list) else [names]


def asks_for_levels(call: Node) -> bool:
    """Return whether a call of `s` has bs='re', and refuse a basis that is not offered."""
    settings = [part for part in call.parts if part.kind == "keyword"]
    if len({part.value for part in settings}) < len(settings):
        raise InputError(f"{call.written!r} gives a setting twice. Keep one.")
    if _bases(call) == ["re"]:
        if len(call.parts) > 2:
            raise InputError(
                f"In {call.written!r}, bs='re' takes one column and no other setting: there are "
                "no random slopes. Write re(group) for shrunk levels, or s(x, group) for a curve "
                "for each."
            )
        return True
    for name in _bases(call):
        if name not in (*_ORDINARY, *_SHAPES):
            raise InputError(
                f"In {call.written!r}, the basis {name!r} is not offered. Leave bs out, or give "
                f"one of {', '.join(_ORDINARY)} for an ordinary curve; mpi, mpd, cc or cp for an "
                "increasing, decreasing or cyclic one; or re for shrunk levels."
            )
    return False


def shape_asked_for(call: Node) -> str | None:
    """Return the shape that a call of `s` asks for, by `shape` or by `bs`."""
    shapes = {_SHAPES[str(name)] for name in _bases(call) if name in _SHAPES}
    if (given := setting_of(call, "shape")) is not None:
        if given.kind != "text" or given.value not in SHAPED:
            raise InputError(
                f"In {call.written!r}, shape must be 'increasing', 'decreasing' or 'cyclic', in "
                "quotes."
            )
        shapes.add(given.value)
    if len(shapes) > 1:
        raise InputError(f"{call.written!r} asks for two shapes. Keep one.")
    if setting_of(call, "period") and shapes != {"cyclic"}:
        raise InputError(f"In {call.written!r}, period needs shape='cyclic'. Add it.")
    return next(iter(shapes), None)

"""Which of mgcv's settings of `s()` are honoured. The rest are refused."""

from __future__ import annotations

from steepest.errors import InputError
from steepest.reading.expressions import constant
from steepest.reading.syntax import Node

# These differ only in how they compute an ordinary smooth curve, so one curve serves for all.
_ORDINARY = ("tp", "ts", "cr", "cs", "ps", "bs")


def asks_for_levels(call: Node) -> bool:
    """Return whether a call of `s` has bs='re', and refuse a basis that is not offered."""
    settings = [part for part in call.parts if part.kind == "keyword"]
    if len({part.value for part in settings}) < len(settings):
        raise InputError(f"{call.written!r} gives a setting twice. Keep one.")
    basis = next((constant(part) for part in settings if part.value == "bs"), _ORDINARY[0])
    if basis == "re":
        if len(call.parts) > 2:
            raise InputError(
                f"In {call.written!r}, bs='re' takes one column and no other setting. Write "
                "(0 + x | group) for random slopes, or s(x, group) for a curve for each."
            )
        return True
    for name in basis if isinstance(basis, list) else [basis]:
        if name not in _ORDINARY:
            raise InputError(
                f"In {call.written!r}, the basis {name!r} is not offered: a curve cannot be made "
                f"monotone or cyclic, or constrained in any other way. Leave bs out, or give one "
                f"of {', '.join(_ORDINARY)} for an ordinary curve, or re for shrunk levels."
            )
    return False

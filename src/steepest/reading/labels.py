"""What a label is: a typed value, with a name to show and a code to compute with.

Dummies, fixed effects, clusters, classes, the estimators and export all use this one definition.
"""

from __future__ import annotations

import datetime
import functools
import hashlib
import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

EXACT = 2**53  # every whole number below this has a float64 of its own
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)
_LONGEST_FLOAT32 = 10  # digits. A float32 that needs more as a float64 is showing its rounding


@dataclass(frozen=True)
class Moment:
    """A moment is an instant. Its zone changes how it is shown, and not which instant it is."""

    nanoseconds: int  # since 1970
    offset: datetime.timedelta | None = field(default=None, compare=False)

    def __str__(self) -> str:
        seconds, fraction = divmod(self.nanoseconds, 10**9)
        shown = _EPOCH + datetime.timedelta(seconds=seconds)
        if self.offset:
            shown = shown.astimezone(datetime.timezone(self.offset))
        elif not self.nanoseconds % (86400 * 10**9):
            return shown.date().isoformat()
        text = shown.isoformat(" ")
        return text[:19] + _fraction(fraction) + (text[19:] if self.offset else "")


@dataclass(frozen=True)
class Span:
    """A span is a duration, or a time of day as the duration since midnight."""

    nanoseconds: int

    @classmethod
    def of_days(cls, days: float) -> Span:
        return cls(1000 * round(days * 86400e6))

    def __str__(self) -> str:
        seconds, fraction = divmod(abs(self.nanoseconds), 10**9)
        sign = "-" if self.nanoseconds < 0 else ""
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return sign + clock + _fraction(fraction)


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds:09}".rstrip("0").rstrip(".")


# True and False are among the ints, and equal 1 and 0.
Label = str | int | float | Moment | Span


def label_of(value: Any) -> Label | None:
    """Equal values give equal labels, whatever their type, unit or width. A gap gives None."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        import pandas as pd

        value = pd.Series([value])[0]  # NumPy's own conversion turns nanoseconds into an int
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int):
        return value
    if (value != value) is not False:  # NaN, NaT and pandas' NA differ from themselves
        return None
    if isinstance(value, float | Decimal):
        return _number(value)
    if isinstance(value, datetime.date):
        return _moment(value)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value, datetime.UTC) - _EPOCH
    if isinstance(value, datetime.timedelta):
        return Span(1000 * (value // _MICROSECOND) + getattr(value, "nanoseconds", 0))
    return str(value)


def _number(value: float | Decimal) -> int | float:
    if math.isfinite(value) and value == int(value):
        return int(value)
    number = float(value)
    # A spreadsheet keeps only 15 digits of a float32 that was widened.
    if abs(number) < EXACT and math.isclose(narrow := np.float32(number), number, rel_tol=1e-14):
        is_widened = len(Decimal(repr(number)).as_tuple().digits) > _LONGEST_FLOAT32
        return float(str(narrow)) if is_widened else number
    return number


def _moment(value: datetime.date) -> Moment:
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    since = value.replace(tzinfo=value.tzinfo or datetime.UTC) - _EPOCH
    return Moment(
        1000 * (since // _MICROSECOND) + getattr(value, "nanosecond", 0), value.utcoffset()
    )


def name_of(label: Label | None) -> str:
    if isinstance(label, bool):
        return str(label).lower()
    return "" if label is None else str(label)


def code_of(label: Label | None) -> float:
    """Return a number that is the same on every thread and machine, with nothing shared by them.

    A number is its own code, and a time's is its count of microseconds. Text, and anything that a
    float64 cannot hold, gets a whole number of 53 bits from a hash of its name. Among 100,000 such
    labels, two share a code about once in two million columns.
    """
    if label is None:
        return math.nan
    if isinstance(label, Moment | Span):
        if not label.nanoseconds % 1000:
            return float(label.nanoseconds // 1000)
        label = str(label.nanoseconds)
    if not isinstance(label, str) and abs(label) < EXACT:
        return float(label)
    return _hashed(name_of(label))


@functools.lru_cache(1 << 14)  # the same labels are asked for at each step of a fit
def _hashed(name: str) -> float:
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return float(int.from_bytes(digest) >> 11)

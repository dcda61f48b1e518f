"""The Gregorian calendar and time zones in plain arithmetic, which serves arrays and export."""

from __future__ import annotations

import functools
import re
from datetime import datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from steepest.errors import InputError
from steepest.symbolic import choose, stepped

_DAY = 86400  # seconds
_TICKS = 100_000  # in a second. A count of days is exact to well within one
_FIRST, _LAST = -25567 * _DAY, 47482 * _DAY  # the starts of 1900 and 2100


def _quotient(a: Any, b: float) -> Any:
    return np.floor(a / b)  # NumPy's // is ten times slower on floats


def remainder(a: Any, b: Any) -> Any:
    return a - b * np.floor(a / b)


def first_day(year: Any) -> Any:
    """Return the first of January of the year, in days since 1970."""
    before = year - 1
    leap_days = _quotient(before, 4) - _quotient(before, 100) + _quotient(before, 400)
    return 365 * before + leap_days - 719162


def year_of(days: Any) -> Any:
    guess = _quotient(days + 719162, 365.2425) + 1  # it is out by a year at most
    later = days >= first_day(guess + 1)
    earlier = days < first_day(guess)
    return choose((later, guess + 1), (earlier, guess - 1), otherwise=guess)


def _from_march(days: Any) -> tuple[Any, Any]:
    """Return the day and month of a year that starts in March, so that a leap day comes last."""
    year = year_of(days + 306)  # of the next January
    day = np.floor(days) + 306 - first_day(year)
    return day, _quotient(5 * day + 2, 153)


def day_of_month(days: Any) -> Any:
    day, month = _from_march(days)
    return day - _quotient(153 * month + 2, 5) + 1


def days_from(year: Any, month: Any, day: Any) -> Any:
    """Return the date as days since 1970."""
    months = 12 * year + month + 9  # counted from a March
    start = first_day(_quotient(months, 12)) - 306
    return start + _quotient(153 * remainder(months, 12) + 2, 5) + day - 1


def month_of(days: Any) -> Any:
    return remainder(_from_march(days)[1] + 2, 12) + 1


def day_of_year(days: Any) -> Any:
    return np.floor(days) - first_day(year_of(days)) + 1


def weekday_of(days: Any) -> Any:
    """Return the day of the week, where Monday is 1."""
    return remainder(np.floor(days) + 3, 7) + 1


def hour_of(days: Any) -> Any:
    return np.floor(remainder(days, 1) * 24 + 1e-7)


def on_clock(days: Any, zone: str) -> Any:
    """Move instants to what a clock in that zone shows. No database needs to know the zone."""
    if not zone:
        return days
    changes, offsets = _changes_of_clock(zone)
    ticks = np.floor(days * (_DAY * _TICKS) + 0.5)
    return (ticks + stepped(days, changes, offsets) * _TICKS) / (_DAY * _TICKS)


def zone_named(name: str) -> tzinfo | None:
    try:
        is_offset = re.fullmatch(r"[-+]\d\d:?\d\d", name)
        return datetime.strptime(name, "%z").tzinfo if is_offset else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"The time zone {name!r} is unknown here. Install tzdata, or convert the times to a "
            "zone such as 'Europe/Paris'."
        ) from None


@functools.cache
def _changes_of_clock(name: str) -> tuple[list[float], list[float]]:
    """Return the days at which the zone's offset changes, and its seconds before and after each."""
    zone = zone_named(name)

    def offset_at(second: int) -> float:
        offset = datetime.fromtimestamp(second, zone).utcoffset()
        return offset.total_seconds() if offset else 0.0

    changes, offsets, step = [], [offset_at(_FIRST)], 3 * _DAY
    for after in range(_FIRST, _LAST, step):
        if offset_at(after) != offsets[-1]:
            before = after - step
            while after - before > 1:
                middle = (before + after) // 2
                is_early = offset_at(middle) == offsets[-1]
                before, after = (middle, after) if is_early else (before, middle)
            changes.append(after / _DAY)
            offsets.append(offset_at(after))
    return changes, offsets

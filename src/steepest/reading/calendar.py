"""The Gregorian calendar in plain arithmetic, since SQL and ONNX share no functions for dates."""

from __future__ import annotations

from typing import Any

import numpy as np

from steepest.symbolic import choose


def first_day(year: Any) -> Any:
    """Of January, in days since 1970."""
    before = year - 1
    return 365 * before + before // 4 - before // 100 + before // 400 - 719162


def year_of(days: Any) -> Any:
    guess = (days + 719162) // 365.2425 + 1  # it is out by a year at most
    later = days >= first_day(guess + 1)
    earlier = days < first_day(guess)
    return choose((later, guess + 1), (earlier, guess - 1), otherwise=guess)


def _from_march(days: Any) -> tuple[Any, Any]:
    """The day of a year that starts in March, so that a leap day comes last, and its month."""
    year = year_of(days + 306)  # of the next January
    day = np.floor(days) + 306 - first_day(year)
    return day, (5 * day + 2) // 153


def day_of_month(days: Any) -> Any:
    day, month = _from_march(days)
    return day - (153 * month + 2) // 5 + 1


def days_from(year: Any, month: Any, day: Any) -> Any:
    """Since 1970."""
    months = 12 * year + month + 9  # counted from a March
    return first_day(months // 12) - 306 + (153 * (months % 12) + 2) // 5 + day - 1


def month_of(days: Any) -> Any:
    return (_from_march(days)[1] + 2) % 12 + 1


def day_of_year(days: Any) -> Any:
    return np.floor(days) - first_day(year_of(days)) + 1

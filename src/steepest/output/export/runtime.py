"""The functions that are copied into an exported module. They use only the standard library."""

from __future__ import annotations

import bisect
import datetime
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

nan, inf = math.nan, math.inf
NO_LABEL = 1e300  # stands for text that is no number, in a column whose labels are numbers
GAPS = {"", "?", "na", "n/a", "nan", "null", "none"}
TRUTHS = {"true": 1.0, "false": 0.0}
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)  # noqa: UP017


def cell(row: Mapping[str, Any], name: str) -> Any:
    if name not in row:
        raise ValueError(f"The row has no {name!r}. For a gap, give it the value None.")
    value = row[name]
    return None if (value != value) is not False else value  # NaN differs from itself


def number(row: Mapping[str, Any], name: str) -> float:
    value = cell(row, name)
    word = value.strip().lower() if isinstance(value, str) else None
    if value is None or word in GAPS:
        return nan
    try:
        result = TRUTHS[word] if word in TRUTHS else float(value)
    except (TypeError, ValueError):
        result = inf
    if not math.isfinite(result):
        raise ValueError(f"{name!r} is {value!r}, which is not a plain, finite number.")
    return result


def numbered(row: Mapping[str, Any], name: str) -> float:
    try:
        return number(row, name)
    except ValueError:
        cell(row, name)
        return NO_LABEL


def stored_number(row: Mapping[str, Any], name: str) -> float:
    return nan if isinstance(cell(row, name), str) else numbered(row, name)


def duration(row: Mapping[str, Any], name: str) -> float:
    """Return a duration, or a time of day, in days."""
    value = cell(row, name)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds() / 86400
    if ":" not in (text := str(value).strip()):
        return number(row, name)
    parts = map(float, text.removeprefix("-").split(":"))
    seconds = float(sum(map(operator.mul, parts, (3600, 60, 1))))
    return (-seconds if text.startswith("-") else seconds) / 86400


def date(row: Mapping[str, Any], name: str) -> float:
    """Return the days since 1970. A time with no zone is taken as UTC."""
    value = cell(row, name)
    if value is None or str(value).strip().lower() in GAPS:
        return nan
    try:
        moment = datetime.datetime.fromisoformat(str(value).strip().replace("Z", "+00:00"))
    except ValueError:
        raise ValueError(f"{name!r} is {value!r}, which is not a date like 2024-03-01.") from None
    return (moment.replace(tzinfo=moment.tzinfo or EPOCH.tzinfo) - EPOCH).total_seconds() / 86400


def exact_label(row: Mapping[str, Any], name: str) -> str:
    value = cell(row, name)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def label(row: Mapping[str, Any], name: str) -> str:
    return exact_label(row, name).strip()


def any_case(row: Mapping[str, Any], name: str) -> str:
    return label(row, name).lower()


def filled(value: float, filling: float) -> float:
    return filling if math.isnan(value) else value


def choose(*parts: Any) -> Any:
    """Return the value after the first condition that holds, or else the last value."""
    for place in range(0, len(parts) - 1, 2):
        if parts[place]:
            return parts[place + 1]
    return parts[-1]


def span_of(knots: Sequence[float], value: float) -> int:
    """Count the knots up to the value. A gap comes after every span."""
    return len(knots) + 1 if math.isnan(value) else bisect.bisect_right(knots, value)


def dot(numbers: Sequence[float], factors: Sequence[float]) -> float:
    return float(sum(map(operator.mul, numbers, factors)))


def exp(value: float) -> float:
    return inf if value > 709.78 else math.exp(value)


def power(base: float, exponent: float) -> float:
    try:
        return nan if math.isnan(base) else math.pow(base, exponent)
    except (OverflowError, ValueError):
        return nan


def floor(value: float) -> float:
    return float(math.floor(value)) if math.isfinite(value) else value


def class_named(names: Sequence[Any], place: float) -> Any:
    return None if math.isnan(place) else names[int(place)]


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None

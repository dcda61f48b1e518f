"""Stata, SPSS and SAS store a time as a number, and only its display format says what it counts."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa

_SECOND, _DAY = 10**6, 86400 * 10**6  # microseconds
_FROM_1960, _FROM_1582 = np.datetime64("1960-01-01", "us"), np.datetime64("1582-10-14", "us")
_MOST_MICROSECONDS = 12_000 * 366 * _DAY

# For each program: a pattern of formats, the unit that they count, and the moment that they count
# from, which is None for a duration. The first pattern that matches is taken.
_FORMATS: dict[str, list[tuple[str, int, np.datetime64 | None]]] = {
    "Stata": [
        (r"%-?t[cC][Hh]{1,2}:MM(:SS(\.s+)?)?(_?[ap]\.?m\.?)?", 1000, None),
        (r"%-?t[cC].*", 1000, _FROM_1960),
        (r"%-?t?d.*", _DAY, _FROM_1960),
    ],
    "SPSS": [
        (r"[DM]?TIME[\d.]*", _SECOND, None),
        (r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", _SECOND, _FROM_1582),
    ],
    "SAS": [
        (r"(TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|([BE]|IS)8601T[MZ])[\d.]*", _SECOND, None),
        (
            r"(DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)"
            r"|([BE]|IS)8601D[TNZX])[\d.]*",
            _SECOND,
            _FROM_1960,
        ),
        (
            r"(DATE|NLDATE|JULIAN|MONYY|YYMON|(WEEK|WORD)DAT[EX]|([BE]|IS)8601DA"
            r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?)[\d.]*",
            _DAY,
            _FROM_1960,
        ),
    ],
}
_STATA_PERIOD = re.compile(r"%-?t([wmqh]).*")
_MONTHS = {"m": 1, "q": 3, "h": 6}


def as_times(numbers: np.ndarray, program: str, display: str) -> pa.Array | None:
    """Convert numbers to the times or durations that their display format says they are.

    Return None if the format is not one of times, or the numbers are too large to be times.
    """
    is_gap = np.isnan(numbers)
    numbers = np.where(is_gap, 0.0, numbers)
    largest = np.abs(numbers).max(initial=0)
    if program == "Stata" and (period := _STATA_PERIOD.fullmatch(display)) and largest < 1e5:
        return pa.array(_starts(numbers.astype(np.int64), period[1]), mask=is_gap)
    for pattern, unit, origin in _FORMATS[program]:
        if re.fullmatch(pattern, display, re.IGNORECASE) and largest * unit < _MOST_MICROSECONDS:
            whole = np.floor(numbers)
            spans = whole.astype(np.int64) * unit + np.rint((numbers - whole) * unit).astype(
                np.int64
            )
            if origin is not None:
                return pa.array(origin + spans.astype("m8[us]"), mask=is_gap)
            # A format that shows only the clock may still hide a whole date behind it.
            is_clock = program == "Stata" or display.upper().startswith("TOD")
            return pa.array((spans % _DAY if is_clock else spans).astype("m8[us]"), mask=is_gap)
    return None


def _starts(periods: np.ndarray, kind: str) -> np.ndarray:
    """Return the moment at which each of Stata's periods starts.

    Each of its years has 52 weeks, of which the last is a day or two longer.
    """
    if kind != "w":
        return (np.datetime64("1960-01") + periods * _MONTHS[kind]).astype("M8[us]")
    years, weeks = np.divmod(periods, 52)
    return ((np.datetime64("1960") + years).astype("M8[D]") + 7 * weeks).astype("M8[us]")
